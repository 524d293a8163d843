"""The CPU time that a user probe adds to a call, by how the function begins and ends."""

from functools import partial

from ..framework import SONDE, Argv, Bench, Broken, Figures, bpftrace

UNIT = "ns of CPU a call"
# The functions of programs/shapes.c, with the targets for an entry and for a timed call.
SHAPES = {"endbr_push": (1 / 5, 1), "push": (None, None), "checked": (None, None),
          "store": (None, None)}


def run(bench: Bench) -> None:
    app, calls = bench.compile("shapes"), bench.size(200_000)

    def figures(argv: Argv) -> Figures:
        done = bench.execute(argv)
        if argv[0] != app and str(calls) not in done.stdout.read_text().split():
            raise Broken(f"the count is not {calls}: {done.stdout.read_text()[-200:]}")
        return {UNIT: done.reported("cpu_s") / calls * 1e9}

    for name, (entry_target, pair_target) in list(SHAPES.items())[:1 if bench.quick else None]:
        place, command = f"{app}:{name}", [str(app), str(calls), name]
        pair = (f"uprobe:{place} {{ @start[tid] = nsecs; }} uretprobe:{place} /@start[tid]/ "
                "{ @calls = count(); @time = sum(nsecs - @start[tid]); delete(@start[tid]); }")
        print(f" {name}")
        contenders: dict[str, Argv] = {
            "untraced": [app, *command[1:]],
            "sonde": [SONDE, "trace", f"{place} count()", "--", *command],
            "bpftrace": bpftrace(f"uprobe:{place} {{ @ = count(); }}", *command),
            "sonde pair": [SONDE, "trace", f"r:{place} count(), sum($latency)", "--", *command],
            "bpftrace pair": bpftrace(pair, *command),
        }
        bench.measure({who: partial(figures, argv) for who, argv in contenders.items()})
        bench.compare(UNIT, "sonde", "bpftrace", entry_target, beyond="untraced")
        bench.compare(UNIT, "sonde pair", "bpftrace pair", pair_target, beyond="untraced")
