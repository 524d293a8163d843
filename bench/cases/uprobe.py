"""What a million hits of a user probe cost the traced program, printed and counted."""

from ..framework import SONDE, Argv, Bench, bpftrace


def run(bench: Bench) -> None:
    app, calls = bench.compile("calls"), bench.size(1_000_000)

    def sonde(action: str) -> Argv:
        return [SONDE, "trace", f"{app}:work {action}", "--", app, str(calls)]

    # The same columns as sonde's.
    printing = (f'uprobe:{app}:work {{ printf("%-7d %-7d %-15s work             number=%d\\n", '
                "pid, tid, comm, arg0); }")
    bench.measure({
        "untraced": lambda: {"ns a call": bench.execute([app, str(calls)]).loop_ns()},
        "sonde": lambda: bench.loop(sonde('"number=%d", arg1'), calls, "number="),
        "sonde count": lambda: bench.counted(sonde("count()"), calls),
        "bpftrace": lambda: bench.loop(bpftrace(printing, app, calls), calls, "number=", True),
        "bpftrace count": lambda: bench.counted(
            bpftrace(f"uprobe:{app}:work {{ @ = count(); }}", app, calls), calls),
    })
    bench.compare("ns a call", "sonde", "bpftrace", at_most=1, beyond="untraced")
    bench.compare("ns a call", "sonde", "sonde count", at_most=1.25, beyond="untraced")
    bench.compare("ns a call", "sonde count", "bpftrace count", at_most=1, beyond="untraced")
