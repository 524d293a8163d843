"""A printed probe on a kernel function, under Linux 6.12 in QEMU: only the ratio means much."""

import re
import shlex
from functools import partial

from ..framework import ROOT, SONDE, Bench, Broken, Figures, delivered


def run(bench: Bench) -> None:
    app, calls, repeats = str(bench.compile("access")), bench.size(100_000), 1 if bench.quick else 3
    script = ('kprobe:do_faccessat /pid == cpid && arg2 == 0/ { printf("%-7d %-7d %-15s '
              'do_faccessat     number=%d\\n", pid, tid, comm, arg0); }')
    commands = {
        "untraced": [app, str(calls)],
        "sonde": [str(SONDE), "trace", 'do_faccessat (mode == 0) "number=%d", dfd', "--", app,
                  str(calls)],
        "bpftrace": ["bpftrace", "-e", script, "-c", f"{app} {calls}"],
    }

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
        whole = delivered(int(found[2]), calls, name == "bpftrace") if name != "untraced" else {}
        return {"ns a call": float(found[1])} | whole

    bench.measure({name: partial(result, name) for name in commands}, repeats)
    bench.compare("ns a call", "sonde", "bpftrace", beyond="untraced")
