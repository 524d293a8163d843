"""From the start to the first event of a running process, beside bcc's trace."""

import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from ..framework import SONDE, Argv, Bench, Broken, Figures, started, with_tracefs


def merge(target: Path, sources: list[Path]) -> None:
    """Links what only one tree has, and goes into the folders that several have."""
    if len(sources) == 1 or not sources[0].is_dir():
        target.symlink_to(sources[0])
        return
    target.mkdir()
    for name in {path.name for source in sources for path in source.iterdir()}:
        merge(target / name, [source / name for source in sources
                              if os.path.lexists(source / name)])


def kernel_headers(folder: Path) -> Path:
    """bcc compiles against headers in one tree, and for a user probe any kernel's will do."""
    build = max(path for path in Path("/usr/src").glob("linux-headers-*")
                if (path / "include/generated").is_dir())
    common = build.with_name(build.name.rsplit("-", 1)[0] + "-common")
    merge(folder, [build, common])
    return folder


def attach(bench: Bench, argv: Argv) -> Figures:
    """The tracer is killed, since bcc 0.26 does not leave after the events that -M asks for."""
    mounting = bench.mounting_seconds(argv)
    start = time.monotonic() + mounting
    with started(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as tracer:
        assert tracer.stdout
        line = b""
        try:
            for line in tracer.stdout:
                if b"number=0" in line:
                    took = time.monotonic() - start
                    status = Path(f"/proc/{tracer.pid}/status").read_text()
                    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
                    return {"ms": took * 1000, "MB at peak": peak / 1024}
        finally:
            tracer.kill()
    raise Broken(f"no event; the last line is {line!r}")


def run(bench: Bench) -> None:
    app, headers = bench.compile("ticks"), kernel_headers(bench.folder / "headers")
    with subprocess.Popen([app]) as process:
        arguments = "-p", str(process.pid), f'{app}:work "number=%d", arg1'
        bcc = with_tracefs(["env", f"BCC_KERNEL_SOURCE={headers}", "PYTHONUNBUFFERED=1",
                            "trace-bpfcc", *arguments])
        try:
            bench.measure({"sonde": partial(attach, bench, [SONDE, "trace", *arguments]),
                           "bcc": partial(attach, bench, bcc)})
        finally:
            process.kill()
    for unit in "ms", "MB at peak":
        bench.compare(unit, "sonde", "bcc")
