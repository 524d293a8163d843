"""The time added to each faccessat(), decoded to a file."""

import shutil
from functools import partial

from ..framework import SONDE, Argv, Bench, Figures, count_lines, delivered, with_tracefs


def run(bench: Bench) -> None:
    app, output = bench.compile("access"), bench.folder / "output"
    floor: Argv = [bench.compile("floor", "-lbpf"), bench.compile("floor.bpf", "-c")]
    # The slow peers get fewer calls; every figure is for one call.
    many, few = bench.size(1_000_000), bench.size(100_000)

    def trace(tracer: Argv, calls: int, *texts: str, may_lose: bool = False) -> Figures:
        output.unlink(missing_ok=True)
        done = bench.execute([*tracer, "--", app, str(calls)])
        seen = count_lines(output, *texts)
        return {"ns a call": done.loop_ns()} | delivered(seen, calls, may_lose)

    def record() -> Figures:
        folder = bench.folder / "recording"
        shutil.rmtree(folder, ignore_errors=True)
        done = bench.execute([SONDE, "syscalls", "--format", "ctf", "-o", folder, app, str(many)])
        seen = count_lines(bench.execute([SONDE, "report", folder]).stdout, *decoded)
        return {"ns a call": done.loop_ns()} | delivered(seen, many)

    def discard() -> Figures:
        done = bench.execute([*floor, app, str(many)])
        return {"ns a call": done.loop_ns()} | delivered(int(done.stdout.read_text()), many)

    decoded = "faccessat", '"/etc/hostname"'
    sonde: Argv = [SONDE, "syscalls", "-o", output]
    bench.measure({
        "untraced": lambda: {"ns a call": bench.execute([app, str(many)]).loop_ns()},
        "floor": discard,
        "sonde": partial(trace, sonde, many, *decoded),
        "sonde, JSON": partial(trace, [*sonde, "--format", "json"], many, *decoded),
        "sonde, CTF": record,
        "strace": partial(trace, ["strace", "-o", output], few, *decoded),
        "perf trace": partial(trace, with_tracefs(["perf", "trace", "-o", output]), few,
                              "faccessat(dfd", may_lose=True),
    }, repeats=9)
    for ours in "sonde", "sonde, JSON", "sonde, CTF":
        for theirs, target in ("floor", 1.3), ("strace", 1 / 30), ("perf trace", 1 / 10):
            bench.compare("ns a call", ours, theirs, at_most=target, beyond="untraced")
