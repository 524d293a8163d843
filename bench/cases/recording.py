"""Recording each faccessat(), and printing the recording."""

import shutil

from ..framework import SONDE, Argv, Bench, Figures, count_lines, delivered


def run(bench: Bench) -> None:
    app, calls = bench.compile("access"), bench.size(1_000_000)
    folder, output = bench.folder / "recording", bench.folder / "output"
    decoded = "faccessat", '"/etc/hostname"'

    def record() -> Figures:
        shutil.rmtree(folder, ignore_errors=True)
        done = bench.execute([SONDE, "record", "-o", folder, "sys:*", "--", app, str(calls)])
        nanoseconds = done.loop_ns()
        size = sum(path.stat().st_size for path in folder.glob("*/*"))
        seen = count_lines(bench.execute([SONDE, "report", folder]).stdout, *decoded)
        return {"ns a call": nanoseconds, "bytes a call": size / calls} | delivered(seen, calls)

    def trace() -> Figures:
        done = bench.execute([SONDE, "syscalls", "-o", output, "--", app, str(calls)])
        return {"ns a call": done.loop_ns()} | delivered(count_lines(output, *decoded), calls)

    def read(reader: Argv) -> Figures:
        done = bench.execute([*reader, folder])
        return {"s": done.seconds} | delivered(count_lines(done.stdout, *decoded), calls)

    bench.measure({
        "untraced": lambda: {"ns a call": bench.execute([app, str(calls)]).loop_ns()},
        "sonde syscalls": trace,
        "sonde record": record,
    })
    bench.compare("ns a call", "sonde record", "sonde syscalls", at_most=1, beyond="untraced")
    bench.judge("bytes a call", "sonde record", at_most=38)
    bench.measure({
        "sonde report": lambda: read([SONDE, "report"]),
        "babeltrace2": lambda: read(["babeltrace2"]),
    }, repeats=3)
    bench.compare("s", "sonde report", "babeltrace2", at_most=1 / 3)
