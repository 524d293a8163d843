"""The time added to a system call that is not traced, or not selected."""

import subprocess
import time

from ..framework import PAUSE_S, SONDE, Argv, Bench, Broken, Figures, started


def run(bench: Bench) -> None:
    app: Argv = [bench.compile("access"), str(bench.size(500_000))]
    floor: Argv = [bench.compile("floor", "-lbpf"), bench.compile("floor.bpf", "-c")]
    sonde: Argv = [SONDE, "syscalls", "-o", bench.folder / "output"]

    def alone(argv: Argv) -> Figures:
        return {"ns a call": bench.execute(argv).loop_ns()}

    def beside(tracer: Argv) -> Figures:
        """The tracer's own command only echoes, which shows that it is attached."""
        with started([*tracer, "/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                     bufsize=0) as traced:
            assert traced.stdin and traced.stdout
            traced.stdin.write(b"\n")
            if traced.stdout.readline() != b"\n":
                raise Broken("the tracer did not start")
            time.sleep(PAUSE_S)
            figures = alone(app)
            traced.communicate()
        if traced.returncode:
            raise Broken(f"the tracer's status is {traced.returncode}")
        return figures

    bench.measure({
        "no tracer": lambda: alone(app),
        "pid test": lambda: beside(floor),
        "sonde, other": lambda: beside([*sonde, "--"]),
        "sonde, -e": lambda: alone([*sonde, "-e", "mount", "--", *app]),
    }, repeats=45)
    for ours in "sonde, other", "sonde, -e":
        bench.compare("ns a call", ours, "pid test", at_most=1.1, beyond="no tracer")
