"""The time added to a system call that is not traced, or not selected."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from ..framework import PAUSE_S, SONDE, Argv, Bench, Broken, Figures, started

UNIT = "ns a call"
COPIES = 8


@contextmanager
def attached(tracer: Argv) -> Iterator[None]:
    """The tracer's own command only echoes, which shows that it is attached."""
    with started([*tracer, "/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 bufsize=0) as traced:
        assert traced.stdin and traced.stdout
        traced.stdin.write(b"\n")
        if traced.stdout.readline() != b"\n":
            raise Broken("the tracer did not start")
        yield
        traced.communicate()
    if traced.returncode:
        raise Broken(f"the tracer's status is {traced.returncode}")


def judge_by_copies(bench: Bench, ours: str) -> None:
    """The target allows less than a shared machine's noise, but several copies' excess stands out.

    They share the cost of the tracepoints themselves, so that comes from the single program.
    """
    names = "no tracer", "pid test", f"{COPIES} × pid test", f"{COPIES} × {ours}"
    if not bench.results.keys() >= set(names):
        return
    none, one, floors, sondes = ([turn[UNIT] for turn in bench.results[name]] for name in names)
    added = statistics.median(one) - statistics.median(none)
    title = f"  {ours} / pid test, added {UNIT}, from the excess of {COPIES} copies:"
    if added <= 0:
        print(title, "lost in the noise")
        return
    bench.conclude(title, [1 + (a - b) / COPIES / added for a, b in zip(sondes, floors)], 1.1)


def run(bench: Bench) -> None:
    app: Argv = [bench.compile("access"), str(bench.size(500_000))]
    floor: Argv = [bench.compile("floor", "-lbpf"), bench.compile("floor.bpf", "-c")]
    sonde: Argv = [SONDE, "syscalls", "-o", bench.folder / "output"]

    def under(tracer: Argv, copies: int) -> Figures:
        return {UNIT: bench.execute([*list(tracer) * copies, *app]).loop_ns()}

    def beside(tracer: Argv, copies: int) -> Figures:
        with ExitStack() as tracers:
            for _ in range(copies):
                tracers.enter_context(attached(tracer))
            time.sleep(PAUSE_S)
            figures = under([], 0)
        return figures

    tracers = {
        "pid test": partial(beside, floor),
        "sonde, other": partial(beside, [*sonde, "--"]),
        "sonde, -e": partial(under, [*sonde, "-e", "mount,execve", "--"]),
    }
    bench.measure({"no tracer": partial(under, [], 0)}
                  | {name: partial(tracer, 1) for name, tracer in tracers.items()}
                  | {f"{COPIES} × {name}": partial(tracer, COPIES)
                     for name, tracer in tracers.items()}, repeats=45)
    for ours in "sonde, other", "sonde, -e":
        bench.compare(UNIT, ours, "pid test", beyond="no tracer")
        judge_by_copies(bench, ours)
