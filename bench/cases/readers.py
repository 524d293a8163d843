"""Recording from two filled rings, by one thread and by two."""

import shutil

from ..framework import SONDE, Bench, Figures, count_lines, delivered


def run(bench: Bench) -> None:
    app, calls = bench.compile("fill", "-pthread"), bench.size(1_400_000)
    folder = bench.folder / "recording"

    def record(cpus: str) -> Figures:
        """sonde starts no thread when it may run on only one CPU."""
        shutil.rmtree(folder, ignore_errors=True)
        done = bench.execute(["taskset", "-c", cpus, SONDE, "record", "-o", folder, "--buffer-size",
                              str(max(190 * calls, 2**20)), "sys:faccessat", "--", app, str(calls)])
        seconds = done.ended - done.reported("filled_s")
        seen = count_lines(bench.execute([SONDE, "report", folder]).stdout, '"/etc/hostname"')
        return {"million calls a second": 2e-6 * calls / seconds} | delivered(seen, 2 * calls)

    one, two = "sonde, one thread", "sonde, two threads"
    bench.measure({one: lambda: record("0"), two: lambda: record("0,1")})
    bench.compare("million calls a second", one, two, at_most=1 / 1.8)

    def report(cpus: str) -> Figures:
        """Two virtual CPUs may be one core, where not even separate processes run twice as fast."""
        script = f'for cpu in {cpus}; do taskset -c $cpu "$0" report -o "$1.$cpu" "$1" & done; wait'
        seconds = bench.execute(["sh", "-c", script, SONDE, folder]).seconds
        for cpu in cpus.split():
            delivered(count_lines(folder.with_suffix(f".{cpu}"), '"/etc/hostname"'), 2 * calls)
        return {"million calls a second": 2e-6 * calls * len(cpus.split()) / seconds}

    one, two = "one process", "two that share nothing"
    bench.measure({one: lambda: report("0"), two: lambda: report("0 1")})
    bench.compare("million calls a second", one, two)
