"""Counting the calls of the 100 functions of libc that `find -ls` calls most."""

import json
import re
import shutil
import subprocess
from collections import Counter
from functools import partial

from ..framework import SONDE, Argv, Bench, Broken, Figures, bpftrace

UNIT = "ns of CPU a call"


def run(bench: Bench) -> None:
    # A copy, so that nobody else runs into the probes.
    libc = shutil.copy(subprocess.check_output(["gcc", "-print-file-name=libc.so.6"],
                                               text=True).strip(), bench.folder)
    report = bench.compile("cpu_report", "-shared", "-fPIC")
    tree = "/usr/include/linux/can" if bench.quick else "/usr/include"
    # find sorts a table by the bytes of addresses, so its calls repeat only if those do.
    command = ["/usr/bin/setarch", "-R", "/usr/bin/env", "-i", f"LD_LIBRARY_PATH={bench.folder}",
               f"LD_PRELOAD={report}", "/usr/bin/find", tree, "-fls", "/dev/null"]

    # Both tracers are given addresses, since bpftrace would probe the resolver of strlen.
    survey = bench.execute([SONDE, "trace", "--format", "json", "--exact-address",
                            f"{libc}:* count() by ctx->ip", "--", *command])
    rows = [row for row in map(json.loads, survey.stdout.open()) if "event" in row]
    symbols = subprocess.check_output(["nm", "-D", libc], text=True)
    (malloc,) = re.findall(r"^(\w+) . malloc@", symbols, re.MULTILINE)
    (base,) = (row["keys"]["ctx->ip"] - int(malloc, 16) for row in rows if row["event"] == "malloc")
    counts: Counter[int] = Counter()
    for row in rows:
        counts[row["keys"]["ctx->ip"] - base] += row["value"]
    hottest = dict(counts.most_common(3 if bench.quick else 100))
    calls = sum(hottest.values())
    script = ", ".join(f"uprobe:{libc}:{address:#x}" for address in hottest) + " { @ = count(); }"

    def figures(argv: Argv) -> Figures:
        done = bench.execute(argv)
        if argv != command and f"@: {calls}\n" not in done.stdout.read_text():
            raise Broken(f"the count is not {calls}: {done.stdout.read_text()[-200:]}")
        return {UNIT: done.reported("cpu_s") / calls * 1e9}

    print(f"  {calls} calls of {len(hottest)} functions")
    bench.measure({
        "untraced": partial(figures, command),
        "sonde": partial(figures, [SONDE, "script", "-e", script, "--", *command]),
        "bpftrace": partial(figures, bpftrace(script, *command, flags=["--unsafe"])),
    }, repeats=3)
    bench.compare(UNIT, "sonde", "bpftrace", at_most=1 / 2, beyond="untraced")
