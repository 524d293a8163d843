"""A printed probe on a kernel function, under Linux 6.12 in QEMU: only the ratio means much."""

import re
import shlex
from functools import partial

from ..framework import BPFTRACE, ROOT, SONDE, Bench, Broken, Figures, delivered


def run(bench: Bench) -> None:
    app, calls, repeats = str(bench.compile("access")), bench.size(100_000), 1 if bench.quick else 3

    def bpftrace(kind: str, mode: str, number: str) -> list[str]:
        script = (f'{kind}:do_faccessat /pid == cpid && {mode} == 0/ {{ printf("%-7d %-7d %-15s '
                  f'do_faccessat     number=%d\\n", pid, tid, comm, {number}); }}')
        return [*BPFTRACE, "-e", script, "-c", f"{app} {calls}"]

    commands = {
        "untraced": [app, str(calls)],
        "sonde": [str(SONDE), "trace", 'do_faccessat (mode == 0) "number=%d", dfd', "--", app,
                  str(calls)],
        "bpftrace kfunc": bpftrace("kfunc", "args->mode", "args->dfd"),
    }
    # Each start of bpftrace takes long under emulation.
    if not bench.quick:
        commands["bpftrace kprobe"] = bpftrace("kprobe", "arg2", "arg0")

    # All rounds share one boot, and are read afterwards.
    turn = "".join(f"echo {name} $({shlex.join(argv)} 2>&1 >/tmp/lines; "
                   "echo seen=$(grep -c number=-100 /tmp/lines));"
                   for name, argv in commands.items())
    done = bench.execute([ROOT / "dev", "vm", "-k", "6.12", "--", "sh", "-c", turn * repeats])
    lines = done.stdout.read_text().splitlines()

    def result(name: str) -> Figures:
        line = next(line for line in lines if line.startswith(name))
        lines.remove(line)
        found = re.search(r"ns_per_call=([\d.]+).* seen=(\d+)", line)
        if not found:
            raise Broken(line)
        whole = delivered(int(found[2]), calls, name != "sonde") if name != "untraced" else {}
        return {"ns a call": float(found[1])} | whole

    bench.measure({name: partial(result, name) for name in commands}, repeats)
    for peer in "bpftrace kfunc", "bpftrace kprobe":
        bench.compare("ns a call", "sonde", peer, beyond="untraced")
