"""One script under sonde and under bpftrace: start to exit, a map update and a printf."""

from functools import partial
from pathlib import Path

from ..framework import SONDE, Argv, Bench, Figures, bpftrace, count_lines, delivered

UNIT = "ns a call"
GAP_NS = 20_000


def scripts(probe: str, number: str) -> tuple[str, str]:
    return (f'{probe} {{ printf("%d %s number=%d\\n", pid, comm, {number}); }}',
            f"{probe} {{ @[tid, comm] = count(); }}")


def run(bench: Bench) -> None:
    app, calls = bench.compile("calls"), bench.size(1_000_000)
    printing, counting = scripts(f"uprobe:{app}:work", "arg0")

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

    def hits(app: Path, name: str, probe: str, number: str = "arg0") -> None:
        printing, counting = scripts(probe, number)

        def idle(argv: Argv) -> Figures:
            return {UNIT: bench.execute(argv).loop_ns()}

        print(f" {name}, in a flood")
        command = app, str(calls), name
        bench.measure({
            "untraced": partial(idle, command),
            "bpftrace empty": partial(idle, bpftrace(f"{probe} {{ }}", *command)),
            "sonde map": lambda: bench.counted(sonde(counting, *command), calls),
            "bpftrace map": lambda: bench.counted(bpftrace(counting, *command), calls),
            "sonde printf": lambda: bench.loop(sonde(printing, *command), calls, "number="),
            "bpftrace printf":
                lambda: bench.loop(bpftrace(printing, *command), calls, "number=", True),
        })
        bench.compare(UNIT, "sonde map", "bpftrace map", at_most=1.1, beyond="untraced")
        bench.compare(UNIT, "sonde printf", "bpftrace printf", at_most=1 / 3, beyond="untraced")
        # The least that any tracer could reach.
        bench.compare(UNIT, "bpftrace empty", "bpftrace printf", beyond="untraced")

        # A reader that keeps up goes to sleep, and a tracer that wakes it pays for that each time.
        print(f" {name}, every {GAP_NS // 1000} µs")
        paced, made = ["env", f"GAP_NS={GAP_NS}"], calls // 20
        command = app, str(made), name
        bench.measure({
            "untraced": partial(idle, [*paced, *command]),
            "sonde printf":
                lambda: bench.loop([*paced, *sonde(printing, *command)], made, "number="),
            "bpftrace printf":
                lambda: bench.loop([*paced, *bpftrace(printing, *command)], made, "number=", True),
        })
        bench.compare(UNIT, "sonde printf", "bpftrace printf", at_most=1 / 3, beyond="untraced")

    # Both tracers have the first instruction of `work` single-stepped, and that of `push` emulated.
    hits(app, "work", f"uprobe:{app}:work")
    if bench.quick:
        return
    shapes = bench.compile("shapes")
    hits(shapes, "push", f"uprobe:{shapes}:push")
    # This is how functions begin on Ubuntu and Fedora. Only sonde moves its probe to the push.
    hits(shapes, "endbr_push", f"uprobe:{shapes}:endbr_push")
    # With no trap, the tracers' own work is most of what they add.
    hits(bench.compile("access"), "tracepoint",
         "tracepoint:syscalls:sys_enter_faccessat /pid == cpid/", "args.mode")
