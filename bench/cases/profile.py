"""What a profile costs its target and the machine, and whether its memory grows with time."""

import re
from functools import partial

from ..framework import SONDE, Argv, Bench, Broken, Figures

UNIT = "ns a call"
OWN = "% of a CPU for each busy one"
STEPS = 400_000  # about five seconds
# For ten times the run, this is taken as flat memory.
SAME = 1.2


def run(bench: Bench) -> None:
    compute, handoffs = bench.compile("compute"), bench.compile("handoffs", "-pthread")
    peak = bench.folder / "peak"

    def plain(app: Argv) -> Figures:
        return {UNIT: bench.execute(app).loop_ns()}

    def profiled(flags: Argv, app: Argv) -> Figures:
        done = bench.execute(["/usr/bin/time", "-f", "%M", "-o", peak, SONDE, "profile", *flags,
                              "--", *app])
        busy = done.reported("cpu_s")
        counts = re.search(r"(\d+) samples? over .*; (\d+) cut, (\d+) lost",
                           done.stdout.read_text())
        if not counts:
            raise Broken("there is no profile")
        samples, cut, lost = map(int, counts.groups())
        # A short run may have a few samples more or less, by chance.
        if samples - cut < 0.9 * 99 * busy - 10 or lost > samples / 100 + 3:
            raise Broken(f"{busy:.2f} s of CPU gave {counts[0]}")
        return {UNIT: done.loop_ns(), OWN: 100 * (done.cpu_seconds - busy) / busy,
                "MB": int(peak.read_text()) / 1024}

    def computing(steps: int) -> Argv:
        # On one CPU, since each CPU's ring counts as memory only once it has been used.
        return ["taskset", "-c", "0", compute, str(max(bench.size(steps), 20_000))]

    bench.measure({"no tracer": partial(plain, computing(STEPS)),
                   "sonde": partial(profiled, [], computing(STEPS))}, repeats=11)
    bench.compare(UNIT, "sonde", "no tracer", at_most=1.01)

    bench.measure({"sonde, 10 ×": partial(profiled, [], computing(10 * STEPS))}, repeats=2)
    bench.judge(OWN, "sonde, 10 ×", at_most=2)
    bench.compare("MB", "sonde, 10 ×", "sonde", at_most=SAME)

    waking: Argv = ["taskset", "-c", "0", handoffs, str(bench.size(1_000_000))]
    bench.measure({"hand-offs": partial(plain, waking),
                   "--off-cpu": partial(profiled, ["--off-cpu"], waking),
                   "--wall": partial(profiled, ["--wall", "--wakers"], waking)})
    for name in "--off-cpu", "--wall":
        bench.compare(UNIT, name, "hand-offs")
