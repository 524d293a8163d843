"""Runs contenders in turns, checks that their output is whole, and compares their figures."""

import math
import os
import re
import shlex
import statistics
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench/programs"
SONDE = Path(os.environ.get("SONDE_BUILD") or ROOT / "build").resolve() / "sonde"
BPFTRACE = shlex.split(os.environ.get("SONDE_BPFTRACE") or "bpftrace")
STRACE = shlex.split(os.environ.get("SONDE_STRACE") or "strace")
# Attaching to a tracepoint straight after a detach waits for a grace period.
PAUSE_S = 0.2
PATIENCE_S = 600

Argv = Sequence[str | Path]
Figures = dict[str, float]


class Broken(Exception):
    """A contender failed or dropped work, so that its figures would mean nothing."""


@dataclass
class Run:
    seconds: float
    stdout: Path
    stderr: str
    ended: float  # on the monotonic clock
    cpu_seconds: float  # of the command and all that it waited for

    def loop_ns(self) -> float:
        """The time for each call that a workload of programs/ measured around its own loop."""
        return self.reported("ns_per_call")

    def reported(self, name: str) -> float:
        match = re.search(rf"{name}=([\d.]+)", self.stderr)
        if not match:
            raise Broken(f"the workload did not finish: {self.stderr[-500:]}")
        return float(match[1])


@contextmanager
def started(argv: Argv, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that is killed if it hangs. A wait with a time-out would poll, and so be late."""
    with subprocess.Popen(argv, **options) as process:
        signal.signal(signal.SIGALRM, lambda *_: process.kill())
        signal.alarm(PATIENCE_S)
        yield process
    signal.alarm(0)


def with_tracefs(argv: Argv) -> Argv:
    """For peers that need tracefs. The mount is private, so the machine stays as it was."""
    script = 'cd /sys/kernel; [ -e tracing/events ] || mount -t tracefs tracefs tracing; exec "$@"'
    return ["unshare", "-m", "sh", "-ec", script, "sh", *argv]


def bpftrace(script: str, *command: str | Path | int, flags: Argv = ()) -> Argv:
    return with_tracefs([*BPFTRACE, *flags, "-e", script, "-c", " ".join(map(str, command))])


def count_lines(path: Path, *texts: str) -> int:
    """Counts the lines that hold all of the texts."""
    wanted = [text.encode() for text in texts]
    with path.open("rb") as lines:
        return sum(all(text in line for text in wanted) for line in lines)


def delivered(seen: int, made: int, may_lose: bool = False) -> Figures:
    """A peer's losses are reported beside its time. sonde's fail the case."""
    if not seen or seen > made or (seen < made and not may_lose):
        raise Broken(f"{seen} events of {made} in the output")
    return {"% lost": 100 * (made - seen) / made}


def show(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float]) -> str:
    return f"{show(statistics.median(values))} [{show(min(values))}, {show(max(values))}]"


def confidence(values: Sequence[float]) -> str:
    """Where the median lies, by the sign test. With few rounds that is the whole spread."""
    outside = int(len(values) / 2 - 0.98 * math.sqrt(len(values)) - 0.5)
    if outside < 1:
        return ""
    ordered = sorted(values)
    return f", with 95% confidence {show(ordered[outside])} to {show(ordered[-1 - outside])}"


class Bench:
    def __init__(self, folder: Path, quick: bool, short: bool) -> None:
        self.folder, self.quick, self.short = folder, quick, short
        self.failed = False
        self.results: dict[str, list[Figures]] = {}

    def size(self, full: int) -> int:
        return max(full // (200 if self.quick else 5 if self.short else 1), 1)

    def compile(self, name: str, *flags: str) -> Path:
        """Builds programs/NAME.c. The file is private, so probes on it touch nobody else."""
        target = self.folder / name
        compiler = ["gcc", "-D_GNU_SOURCE"]
        if name.endswith(".bpf"):
            compiler = ["clang", "-target", "bpf", f"-I/usr/include/{os.uname().machine}-linux-gnu"]
        subprocess.run([*compiler, "-O2", "-g", "-Wall", "-Wextra", "-Werror", "-o", str(target),
                        str(PROGRAMS / f"{name}.c"), *flags], check=True)
        return target

    def execute(self, argv: Argv) -> Run:
        stdout, stderr = self.folder / "stdout", self.folder / "stderr"
        with stdout.open("wb") as out, stderr.open("wb") as err:
            start, cpu_before = time.monotonic(), sum(os.times()[2:4])
            with started(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err) as process:
                status = process.wait()
            seconds = time.monotonic() - start
        run = Run(seconds, stdout, stderr.read_text(errors="replace"), start + seconds,
                  sum(os.times()[2:4]) - cpu_before)
        if status:
            raise Broken(f"status {status}: {run.stderr[-500:].strip()}")
        return run

    def loop(self, argv: Argv, made: int, text: str, may_lose: bool = False) -> Figures:
        """Runs a workload under a tracer that prints one line with `text` for each call."""
        done = self.execute(argv)
        seen = count_lines(done.stdout, text)
        return {"ns a call": done.loop_ns()} | delivered(seen, made, may_lose)

    def counted(self, argv: Argv, made: int) -> Figures:
        """The same for a tracer that prints only how many calls there were."""
        done = self.execute(argv)
        if str(made) not in done.stdout.read_text().split():
            raise Broken(f"the count is not {made}: {done.stdout.read_text()[-200:]}")
        return {"ns a call": done.loop_ns()}

    def mounting_seconds(self, argv: Argv) -> float:
        """The shell that mounts tracefs is not a peer's cost."""
        return self.execute(with_tracefs(["true"])).seconds if argv[0] != SONDE else 0

    def peak_megabytes(self, argv: Argv) -> float:
        """Through time(1), since a child of this interpreter would start at its size."""
        report = self.folder / "peak"
        self.execute(["/usr/bin/time", "-f", "%M", "-o", report, *argv])
        return int(report.read_text()) / 1024

    def map_megabytes(self, tracer: Callable[[Argv], Argv]) -> float:
        """What the kernel holds for a tracer's BPF objects, of which its own size shows little."""
        script = self.folder / "maps.sh"
        script.write_text("cat /proc/$PPID/fdinfo/* 2>/dev/null; exit 0\n")
        text = self.execute(tracer(["/bin/sh", script])).stdout.read_text()
        sizes = re.findall(r"^memlock:\s*(\d+)", text, re.MULTILINE)
        if not sizes:
            raise Broken("the tracer holds no BPF object")
        return sum(map(int, sizes)) / 2**20

    def measure(self, contenders: Mapping[str, Callable[[], Figures]], repeats: int = 5) -> None:
        """Each contender runs once a round, and returns its figures by their unit."""
        results: dict[str, list[Figures]] = {name: [] for name in contenders}
        for turn in range(1 if self.quick else min(repeats, 5) if self.short else repeats):
            for name in list(results)[::-1 if turn % 2 else 1]:
                time.sleep(PAUSE_S)
                try:
                    results[name].append(contenders[name]())
                except Broken as why:
                    print(f"  {name:<14} FAILED: {why}")
                    self.failed = True
                    del results[name]
                    self.results.pop(name, None)
        for name, rounds in results.items():
            print(f"  {name:<14}", *(f"{spread([figures[unit] for figures in rounds])} {unit}"
                                     for unit in rounds[0]), sep="   ", flush=True)
        self.results |= results

    def compare(self, unit: str, ours: str, theirs: str, at_most: float | None = None,
                beyond: str | None = None) -> None:
        """Prints the ratio, round by round; with `beyond`, of what each adds to that contender."""
        if not {ours, theirs, beyond or ours} <= self.results.keys():
            return

        def values(name: str) -> list[float]:
            base = statistics.median(one[unit] for one in self.results[beyond]) if beyond else 0
            return [one[unit] - base for one in self.results[name]]

        title = f"  {ours} / {theirs}, {'added ' if beyond else ''}{unit}:"
        if min(statistics.median(values(name)) for name in (ours, theirs)) <= 0:
            print(title, "lost in the noise")
            return
        # A round in which the peer seems to add nothing counts against sonde.
        ratios = [a / b if b > 0 else math.inf for a, b in zip(values(ours), values(theirs))]
        self.conclude(title, ratios, at_most)

    def judge(self, unit: str, name: str, at_most: float) -> None:
        """The same for a figure that needs no peer."""
        if name in self.results:
            self.conclude(f"  {name}, {unit}:", [one[unit] for one in self.results[name]], at_most)

    def conclude(self, title: str, values: Sequence[float], at_most: float | None) -> None:
        verdict = ""
        if at_most is not None and not self.quick:
            met = statistics.median(values) <= at_most
            verdict = f"; target at most {at_most:.3g}: {'met' if met else 'MISSED'}"
        print(title, spread(values) + confidence(values) + verdict, flush=True)
