"""The time that a printed tracepoint with a string adds to each hit."""

from ..framework import SONDE, Bench, bpftrace


def run(bench: Bench) -> None:
    app, calls = bench.compile("access"), bench.size(1_000_000)
    event = "syscalls:sys_enter_faccessat"
    script = (f"tracepoint:{event} /pid == cpid/ {{ printf("
              '"%-7d %-7d %-15s sys_enter_faccessat %s\\n", pid, tid, comm, '
              "str(args->filename)); }")
    bench.measure({
        "untraced": lambda: {"ns a call": bench.execute([app, str(calls)]).loop_ns()},
        "sonde": lambda: bench.loop(
            [SONDE, "trace", f't:{event} "%s", args->filename', "--", app, str(calls)], calls,
            "/etc/hostname"),
        "bpftrace": lambda: bench.loop(bpftrace(script, app, calls), calls, "/etc/hostname", True),
    })
    bench.compare("ns a call", "sonde", "bpftrace", at_most=1 / 3, beyond="untraced")
