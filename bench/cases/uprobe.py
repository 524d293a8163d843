"""What a million printed events of a user probe cost the traced program."""

from ..framework import SONDE, Argv, Bench, Figures, count_lines, delivered, with_tracefs


def run(bench: Bench) -> None:
    app, calls = bench.compile("calls"), bench.size(1_000_000)

    def trace(argv: Argv, may_lose: bool = False) -> Figures:
        done = bench.execute(argv)
        seen = count_lines(done.stdout, "number=")
        return {"ns a call": done.loop_ns()} | delivered(seen, calls, may_lose)

    # The same columns as sonde's.
    script = (f'uprobe:{app}:work {{ printf("%-7d %-7d %-15s work             number=%d\\n", '
              "pid, tid, comm, arg0); }")
    bench.measure({
        "untraced": lambda: {"ns a call": bench.execute([app, str(calls)]).loop_ns()},
        "sonde": lambda: trace(
            [SONDE, "trace", f'{app}:work "number=%d", arg1', "--", app, str(calls)]),
        "bpftrace": lambda: trace(
            with_tracefs(["bpftrace", "-e", script, "-c", f"{app} {calls}"]), may_lose=True),
    })
    bench.compare("ns a call", "sonde", "bpftrace", at_most=1, beyond="untraced")
