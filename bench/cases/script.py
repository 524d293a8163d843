"""One script under sonde and under bpftrace: start to exit, a map update and a printf."""

from functools import partial

from ..framework import SONDE, Argv, Bench, Figures, bpftrace, count_lines, delivered

UNIT = "ns a call"


def run(bench: Bench) -> None:
    app, calls = bench.compile("calls"), bench.size(1_000_000)
    printing = f'uprobe:{app}:work {{ printf("%d %s number=%d\\n", pid, comm, arg0); }}'
    counting = f"uprobe:{app}:work {{ @[tid, comm] = count(); }}"

    def sonde(script: str, count: int) -> Argv:
        return [SONDE, "script", "-e", script, "-c", f"{app} {count}"]

    def start(argv: Argv) -> Figures:
        mounting = bench.mounting_seconds(argv)
        done = bench.execute(argv)
        delivered(count_lines(done.stdout, "number=0"), 1)
        return {"ms": (done.seconds - mounting) * 1000, "MB at peak": bench.peak_megabytes(argv)}

    whole = f"{printing} {counting} END {{ clear(@); }}"
    bench.measure({"sonde start": partial(start, sonde(whole, 1)),
                   "bpftrace start": partial(start, bpftrace(whole, app, 1))}, repeats=11)
    bench.compare("ms", "sonde start", "bpftrace start", at_most=1 / 10)
    bench.compare("MB at peak", "sonde start", "bpftrace start", at_most=1 / 4)

    bench.measure({
        "untraced": lambda: {UNIT: bench.execute([app, str(calls)]).loop_ns()},
        "sonde map": lambda: bench.counted(sonde(counting, calls), calls),
        "bpftrace map": lambda: bench.counted(bpftrace(counting, app, calls), calls),
        "sonde printf": lambda: bench.loop(sonde(printing, calls), calls, "number="),
        "bpftrace printf":
            lambda: bench.loop(bpftrace(printing, app, calls), calls, "number=", True),
    })
    bench.compare(UNIT, "sonde map", "bpftrace map", at_most=1.1, beyond="untraced")
    bench.compare(UNIT, "sonde printf", "bpftrace printf", at_most=1 / 3, beyond="untraced")
