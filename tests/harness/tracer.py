"""Runs the sonde under test, and reads and checks its JSON."""

import json
import signal
from pathlib import Path
from typing import Any

from .machine import Command, Failure, Machine, Process, Word, words
from .programs import folder_in

# poll, ppoll and the epoll_wait family on x86-64, then on arm64.
POLLING_CALLS = {"x86_64": "7|271|232|281|441", "aarch64": "73|22|441"}


class Events(list[dict[str, Any]]):
    """Every object of a run but the summary, with what the process printed besides."""

    def __init__(self, process: Process, text: str) -> None:
        lines = text.split("\n")
        if lines.pop() or not lines or not lines[-1].startswith('{"summary":'):
            raise Failure(f"the JSON does not end with a summary: {text[-300:]!r}\n{process}")
        super().__init__(map(json.loads, lines))
        self.summary: dict[str, Any] = self.pop()["summary"]
        self.stdout, self.stderr = process.stdout, process.stderr
        self.process = process


class Tracing:
    """A sonde that is writing JSON to a file."""

    def __init__(self, process: Process, output: Path) -> None:
        self.process, self.output = process, output

    def stop(self, **expected: Any) -> Events:
        """Ends it as Ctrl-C does."""
        self.process.signal(signal.SIGINT)
        return self.wait(**expected)

    def wait(self, status: int = 0, lost: int | None = 0, timeout: float | None = None) -> Events:
        """Checks the exit status and the summary. `lost=None` allows any loss."""
        if self.process.wait(timeout) != status:
            raise Failure(f"expected status {status}:\n{self.process}")
        events = Events(self.process, self.output.read_bytes().decode())
        if lost is not None and events.summary["lost"] != lost:
            raise Failure(f"expected {lost} lost: {events.summary}\n{self.process}")
        plain = events and all("time" in row and "aggregate" not in row for row in events)
        if plain and events.summary["events"] != len(events):
            raise Failure(f"{len(events)} events, but the summary is {events.summary}")
        return events


class Sonde:
    """Keyword options that are not named here are those of Machine.run() and Machine.spawn()."""

    def __init__(self, machine: Machine, path: Path, folder: Path) -> None:
        self.machine, self.path, self._folder = machine, path, folder

    def run(self, *args: Word, check: bool = False, **options: Any) -> Process:
        return self.machine.run([self.path, *args], check=check, **options)

    def spawn(self, *args: Word, **options: Any) -> Process:
        return self.machine.spawn([self.path, *args], **options)

    def json(self, *args: Word, run: Command | None = None, input: str | bytes = b"",
             status: int = 0, lost: int | None = 0, timeout: float | None = None,
             **options: Any) -> Events:
        """Runs any subcommand to its end, on the command `run` if there is one."""
        tracing = self._spawn_json(args, run, options)
        tracing.process.write(input)
        tracing.process.close("stdin")
        return tracing.wait(status, lost, timeout)

    def trace(self, *args: Word, **options: Any) -> Events:
        return self.json("trace", *args, **options)

    def syscalls(self, *args: Word, **options: Any) -> Events:
        return self.json("syscalls", *args, **options)

    def start(self, *args: Word, run: Command | None = None, **options: Any) -> Tracing:
        """Starts any subcommand, and returns once its probes are attached."""
        tracing = self._spawn_json(args, run, options)
        self.wait_until_attached(tracing.process)
        return tracing

    def wait_until_attached(self, process: Process) -> None:
        """JSON has no header to wait for, but sonde polls only once it is waiting for events."""
        calls = POLLING_CALLS[self.machine.arch.machine]
        # Each new process would be thousands of events for a tracer of the whole machine.
        polling = self.machine.sh(f"""
            exec 3<> <(:)
            while read -r call _ </proc/{process.pid}/syscall; do
                case $call in {calls}) exit 0 ;; esac
                read -t 0.05 -u 3 || true
            done
            exit 1""", check=False)
        if polling.returncode:
            process.wait()
            raise Failure(f"sonde ended before it was ready:\n{process}")

    def _spawn_json(self, args: tuple[Word, ...], run: Command | None,
                    options: dict[str, Any]) -> Tracing:
        output = folder_in(self._folder) / "events.json"
        child = ["--", *words(run)] if run else []
        return Tracing(self.spawn(*args, "--format", "json", "-o", output, *child, **options),
                       output)
