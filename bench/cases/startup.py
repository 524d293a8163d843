"""Start to exit, with a user probe on a command that ends at once."""

from ..framework import SONDE, Argv, Bench, Figures, count_lines, delivered, with_tracefs


def run(bench: Bench) -> None:
    app = bench.compile("calls")

    def start(argv: Argv, needs_tracefs: bool = False) -> Figures:
        # The shell that mounts tracefs is not the peer's cost.
        mounting = bench.execute(with_tracefs(["true"])).seconds if needs_tracefs else 0
        argv = with_tracefs(argv) if needs_tracefs else argv
        done = bench.execute(argv)
        delivered(count_lines(done.stdout, "number=0"), 1)
        return {"ms": (done.seconds - mounting) * 1000, "MB at peak": bench.peak_megabytes(argv)}

    script = f'uprobe:{app}:work {{ printf("number=%d\\n", arg0); }}'
    bench.measure({
        "sonde": lambda: start([SONDE, "trace", f'{app}:work "number=%d", arg1', "--", app, "1"]),
        "bpftrace": lambda: start(["bpftrace", "-e", script, "-c", f"{app} 1"], True),
    }, repeats=9)
    bench.compare("ms", "sonde", "bpftrace", at_most=1 / 20)
    bench.compare("MB at peak", "sonde", "bpftrace", at_most=1 / 4)
