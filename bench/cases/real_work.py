"""How much longer real commands take with all their system calls traced to a file."""

from functools import partial

from ..framework import ROOT, SONDE, STRACE, Argv, Bench, Broken, Figures, count_lines, with_tracefs


def run(bench: Bench) -> None:
    output = bench.folder / "output"
    sources = sorted(ROOT.glob("src/base/*.c"))[:1 if bench.quick else None]
    commands: dict[str, Argv] = {
        "find": ["find", ROOT / "bench" if bench.quick else "/usr"],
        "tar": ["tar", "-cf", bench.folder / "tar", "-C", ROOT if bench.quick else "/usr",
                "bench" if bench.quick else "include"],
        "cc": ["gcc", "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/src", *sources, "-o",
               bench.folder / "built"],
    }
    tracers: dict[str, Argv] = {
        "sonde": [SONDE, "syscalls", "-o", output, "--"],
        "strace": [*STRACE, "-f", "-o", output, "--"],
        "perf trace": with_tracefs(["perf", "trace", "-o", output, "--"]),
    }

    def timed(tracer: Argv, command: Argv) -> Figures:
        output.write_text("")
        done = bench.execute([*tracer, *command])
        if SONDE in tracer and "lost" in done.stderr:
            raise Broken(done.stderr)
        # perf may lose any line, and its count shows that.
        if tracer and not count_lines(output, "(" if "perf" in tracer else "exit_group"):
            raise Broken("the output is not whole")
        return {"ms": done.seconds * 1000, "lines": count_lines(output)}

    for name, command in commands.items():
        bench.execute(command)
        bench.measure({name: partial(timed, [], command)} | {
            tracer: partial(timed, argv, command) for tracer, argv in tracers.items()}, repeats=5)
        for tracer in tracers:
            bench.compare("ms", tracer, name, 1.4 if (tracer, name) == ("sonde", "find") else None)
        # A call that blocks takes two lines, so the counts are close but need not be equal.
        bench.compare("lines", "strace", "sonde", at_most=1.01)
