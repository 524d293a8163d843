"""Start to exit with a command that ends at once, and the exit alone with many probes."""

from collections.abc import Callable
from functools import partial

from ..framework import SONDE, Argv, Bench, Figures, bpftrace, count_lines, delivered


def run(bench: Bench) -> None:
    app, many = bench.compile("calls"), bench.compile("functions")

    def start(argv: Argv, text: str, made: int = 1) -> Figures:
        mounting = bench.mounting_seconds(argv)
        done = bench.execute(argv)
        delivered(count_lines(done.stdout, text), made)
        return {"ms": (done.seconds - mounting) * 1000, "MB at peak": bench.peak_megabytes(argv)}

    def trace(*probes: str, command: Argv = (app, "1")) -> Argv:
        return [SONDE, "trace", *probes, "--", *command]

    probe = f'{app}:work "number=%d", arg1'
    script = f'uprobe:{app}:work {{ printf("number=%d\\n", arg0); }}'
    bench.measure({
        "sonde": partial(start, trace(probe), "number=0"),
        "syscalls": partial(start, [SONDE, "syscalls", "-o", "-", "--", "true"], "exit_group("),
        "typed by BTF": partial(start, trace(f"{app}:work $task->fs->users"), "users=1"),
        "libc by name": partial(start, trace("c:getenv name"), 'name="GAP_NS"'),
        "bpftrace": partial(start, bpftrace(script, app, 1), "number=0"),
    }, repeats=25)
    for ours, target in ("sonde", 20), ("syscalls", 10), ("typed by BTF", 10), ("libc by name", 1):
        bench.compare("ms", ours, "bpftrace", at_most=1 / target)
    bench.compare("ms", "syscalls", "sonde", at_most=1.3)
    bench.compare("MB at peak", "sonde", "bpftrace", at_most=1 / 4)

    def memory(tracer: Callable[[Argv], Argv]) -> Figures:
        return {"MB with maps": bench.peak_megabytes(tracer([app, "1"]))
                + bench.map_megabytes(tracer)}

    bench.measure({
        "sonde": partial(memory, lambda command: trace(probe, command=command)),
        "bpftrace": partial(memory, lambda command: bpftrace(script, *command)),
    }, repeats=3)
    bench.compare("MB with maps", "sonde", "bpftrace", at_most=1 / 10)

    def leave(count: int) -> Figures:
        done = bench.execute(trace(*(f"{many}:work{10 + n}" for n in range(count)), command=[many]))
        delivered(count_lines(done.stdout, "work"), count)
        return {"ms to exit": (done.ended - done.reported("ended_s")) * 1000,
                "ms in all": done.seconds * 1000}

    bench.measure({"1 probe": partial(leave, 1), "50 probes": partial(leave, 50)}, repeats=25)
    bench.compare("ms to exit", "50 probes", "1 probe", at_most=2)
    if {"1 probe", "50 probes"} <= bench.results.keys():
        bench.conclude("  ms for each further probe:", [
            (many["ms in all"] - one["ms in all"]) / 49
            for one, many in zip(bench.results["1 probe"], bench.results["50 probes"])], 0.1)
