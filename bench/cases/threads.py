"""One look at 1,000 threads that wait for a mutex, with both stacks and the owner for each."""

import re
from functools import partial
from subprocess import PIPE

from ..framework import SONDE, Bench, Broken, Figures, count_lines, delivered, started


def run(bench: Bench) -> None:
    count = bench.size(1_000)

    with started([bench.compile("crowd", "-pthread"), str(count)], stdin=PIPE, stdout=PIPE) as app:
        if not app.stdout or not app.stdout.readline():
            raise Broken("the threads did not start")

        def look(form: str) -> Figures:
            done = bench.execute([SONDE, "threads", "--format", form, "-p", str(app.pid)])
            if form == "json":
                delivered(count_lines(done.stdout, '"kind":"mutex"', '"contend"'), count)
            else:
                delivered(len(set(re.findall(r" crowd/(\d+)", done.stdout.read_text()))), count + 1)
            return {"ms": done.seconds * 1000, "ms of CPU": done.cpu_seconds * 1000}

        bench.measure({"sonde": partial(look, "text"), "sonde, JSON": partial(look, "json")})
    for name in "sonde", "sonde, JSON":
        bench.judge("ms", name, at_most=1000)
