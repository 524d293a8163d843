"""The time added to each faccessat(), decoded to a file."""

import shutil
from collections.abc import Callable
from functools import partial

from ..framework import SONDE, STRACE, Argv, Bench, Figures, count_lines, delivered, with_tracefs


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

    def record(calls: int) -> Figures:
        folder = bench.folder / "recording"
        shutil.rmtree(folder, ignore_errors=True)
        done = bench.execute([SONDE, "syscalls", "--format", "ctf", "-o", folder, app, str(calls)])
        seen = count_lines(bench.execute([SONDE, "report", folder]).stdout, *decoded)
        return {"ns a call": done.loop_ns()} | delivered(seen, calls)

    def discard(calls: int) -> Figures:
        done = bench.execute([*floor, app, str(calls)])
        # It has no second try at a path that it could not read. A loss only makes it look cheaper.
        seen = int(done.stdout.read_text())
        return {"ns a call": done.loop_ns()} | delivered(seen, calls, may_lose=True)

    decoded = "faccessat", '"/etc/hostname"'
    sonde: Argv = [SONDE, "syscalls", "-o", output]
    formats = "sonde", "sonde, JSON", "sonde, CTF"

    def fast_contenders(calls: int) -> dict[str, Callable[[], Figures]]:
        return {
            "untraced": lambda: {"ns a call": bench.execute([app, str(calls)]).loop_ns()},
            "floor": partial(discard, calls),
            "sonde": partial(trace, sonde, calls, *decoded),
            "sonde, JSON": partial(trace, [*sonde, "--format", "json"], calls, *decoded),
            "sonde, CTF": partial(record, calls),
        }

    bench.measure(fast_contenders(many) | {
        "strace": partial(trace, [*STRACE, "-o", output], few, *decoded),
        "perf trace": partial(trace, with_tracefs(["perf", "trace", "-o", output]), few,
                              "faccessat(dfd", may_lose=True),
    }, repeats=9)
    for ours in formats:
        for theirs, target in ("floor", None), ("strace", 1 / 30), ("perf trace", 1 / 10):
            bench.compare("ns a call", ours, theirs, at_most=target, beyond="untraced")

    # A shared machine's speed drifts by more than sonde adds to the floor. Many rounds even it out,
    # so it is these that the target is judged by.
    print("  In shorter rounds, five times as many:")
    contained = partial(trace, ["unshare", "-pf", "--mount-proc", *sonde], many // 4, *decoded)
    bench.measure(fast_contenders(many // 4) | {"in a namespace": contained}, repeats=45)
    bench.compare("ns a call", "in a namespace", "floor", beyond="untraced")
    for ours in formats:
        bench.compare("ns a call", ours, "floor", at_most=1.2, beyond="untraced")
