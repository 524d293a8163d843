"""Long runs with default buffers: nothing is lost, time is linear and memory flat."""

from functools import partial

from ..framework import SONDE, Argv, Bench, Figures, count_lines, delivered

READER = "of the program's CPU time in the reader"
# For ten times the work, this is taken as linear time and flat memory.
SAME = 1.2


def run(bench: Bench) -> None:
    access, forks = bench.compile("access"), bench.compile("forks")
    peak = bench.folder / "peak"

    def trace(tracer: Argv, app: Argv, count: int, text: str) -> Figures:
        done = bench.execute(["/usr/bin/time", "-f", "%M", "-o", peak, SONDE, *tracer, "--", *app,
                              str(count)])
        delivered(count_lines(done.stdout, text), count)
        traced = done.reported("cpu_s")
        figures = {"µs each": done.seconds / count * 1e6, "MB": int(peak.read_text()) / 1024}
        if access in app:
            figures[READER] = done.cpu_seconds / traced - 1
        return figures

    # On one CPU, since each CPU's ring counts as memory only once it has been used.
    calls = partial(trace, ["syscalls", "-o", "-"], ["taskset", "-c", "0", access],
                    text='"/etc/hostname"')
    stacks = partial(trace, ["trace", "-U", f"{forks}:work"], [forks], text="__libc_start_main")
    bench.measure({
        "sonde 1M": partial(calls, bench.size(1_000_000)),
        "sonde 10M": partial(calls, bench.size(10_000_000)),
        "1,000 forks": partial(stacks, bench.size(1_000)),
        "10,000 forks": partial(stacks, bench.size(10_000)),
    }, repeats=3)
    for unit in "µs each", "MB":
        bench.compare(unit, "sonde 10M", "sonde 1M", at_most=SAME)
        bench.compare(unit, "10,000 forks", "1,000 forks", at_most=SAME)
    bench.judge(READER, "sonde 10M", at_most=1)
