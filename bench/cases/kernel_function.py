"""A printed probe on a kernel function, under Linux 6.12 in QEMU: only the ratio means much."""

import shlex

from ..framework import ROOT, SONDE, Argv, Bench, Figures


def run(bench: Bench) -> None:
    app, calls = bench.compile("access"), bench.size(100_000)

    def guest(argv: Argv) -> Argv:
        script = f"{shlex.join(map(str, argv))} >/tmp/lines; grep number= /tmp/lines"
        return [ROOT / "dev", "vm", "-k", "6.12", "--", "sh", "-c", script]

    def loop(argv: Argv, may_lose: bool = False) -> Figures:
        return bench.loop(guest(argv), calls, "number=-100", may_lose)

    def script(kind: str, argument: str) -> Argv:
        text = (f'{kind}:do_faccessat /pid == cpid/ {{ printf("%-7d %-7d %-15s do_faccessat     '
                f'number=%d\\n", pid, tid, comm, {argument}); }}')
        return ["bpftrace", "-e", text, "-c", f"{app} {calls}"]

    sonde: Argv = [SONDE, "trace", 'do_faccessat (mode == 0) "number=%d", dfd', "--", app]
    bench.measure({
        "untraced": lambda: {"ns a call": bench.execute(
            [ROOT / "dev", "vm", "-k", "6.12", "--", app, str(calls)]).loop_ns()},
        "sonde": lambda: loop([*sonde, str(calls)]),
        "bpftrace": lambda: loop(script("kprobe", "arg0"), may_lose=True),
    }, repeats=3)
    bench.compare("ns a call", "sonde", "bpftrace", beyond="untraced")
