"""One script under sonde and under bpftrace: start to exit, a map update and a printf."""

from functools import partial
from pathlib import Path

from ..framework import SONDE, Argv, Bench, Figures, bpftrace, count_lines, delivered

UNIT = "ns a call"


def scripts(app: Path, name: str) -> tuple[str, str]:
    return (f'uprobe:{app}:{name} {{ printf("%d %s number=%d\\n", pid, comm, arg0); }}',
            f"uprobe:{app}:{name} {{ @[tid, comm] = count(); }}")


def run(bench: Bench) -> None:
    app, calls = bench.compile("calls"), bench.size(1_000_000)
    printing, counting = scripts(app, "work")

    def sonde(script: str, *command: str | Path | int) -> Argv:
        return [SONDE, "script", "-e", script, "-c", " ".join(map(str, command))]

    def start(argv: Argv) -> Figures:
        mounting = bench.mounting_seconds(argv)
        done = bench.execute(argv)
        delivered(count_lines(done.stdout, "number=0"), 1)
        return {"ms": (done.seconds - mounting) * 1000, "MB at peak": bench.peak_megabytes(argv)}

    whole = f"{printing} {counting} END {{ clear(@); }}"
    bench.measure({"sonde start": partial(start, sonde(whole, app, 1)),
                   "bpftrace start": partial(start, bpftrace(whole, app, 1))}, repeats=11)
    bench.compare("ms", "sonde start", "bpftrace start", at_most=1 / 10)
    bench.compare("MB at peak", "sonde start", "bpftrace start", at_most=1 / 4)

    def hits(app: Path, name: str, printing: str, counting: str) -> None:
        print(f" {name}")
        bench.measure({
            "untraced": lambda: {UNIT: bench.execute([app, str(calls), name]).loop_ns()},
            "sonde map": lambda: bench.counted(sonde(counting, app, calls, name), calls),
            "bpftrace map": lambda: bench.counted(bpftrace(counting, app, calls, name), calls),
            "sonde printf": lambda: bench.loop(sonde(printing, app, calls, name), calls, "number="),
            "bpftrace printf":
                lambda: bench.loop(bpftrace(printing, app, calls, name), calls, "number=", True),
        })
        bench.compare(UNIT, "sonde map", "bpftrace map", at_most=1.1, beyond="untraced")
        bench.compare(UNIT, "sonde printf", "bpftrace printf", at_most=1 / 3, beyond="untraced")

    # Both tracers have the first instruction of `work` single-stepped, and that of `push` emulated.
    hits(app, "work", printing, counting)
    if bench.quick:
        return
    shapes = bench.compile("shapes")
    hits(shapes, "push", *scripts(shapes, "push"))
    # This is how functions begin on Ubuntu and Fedora. Only sonde moves its probe to the push.
    hits(shapes, "endbr_push", *scripts(shapes, "endbr_push"))
    # With no trap, the tracers' own work is most of what they add.
    event = "tracepoint:syscalls:sys_enter_faccessat /pid == cpid/"
    hits(bench.compile("access"), "tracepoint",
         f'{event} {{ printf("%d %s number=%d\\n", pid, comm, args.mode); }}',
         f"{event} {{ @[tid, comm] = count(); }}")
