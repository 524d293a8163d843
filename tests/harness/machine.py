"""Machines that run commands, each through its own copy of agent.c, and their processes."""

import enum
import itertools
import os
import re
import shlex
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import images

T = TypeVar("T")
Word = str | bytes | int | Path
Command = str | Path | Sequence[Word]

STREAMS = {"stdin": 0, "stdout": 1, "stderr": 2}
HEADER = struct.Struct("<IIiI")
# What a probe costs depends on the load, so sonde speaks of it only to tests that ask.
ENVIRONMENT = {"PATH": images.PATH, "HOME": "/root", "LANG": "C.UTF-8",
               "SONDE_MAX_OVERHEAD": "0"} | {
    name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}


class Kind(enum.IntEnum):
    SPAWN, DATA, CLOSE, PAUSE, RESUME, SIGNAL, EXIT, END, SWEEP = range(9)


class Failure(AssertionError):
    """A command failed or hung, or its machine died."""


def words(command: Command) -> list[str]:
    """A lone string or path is a program's name, not a line for a shell."""
    parts = [command] if isinstance(command, (str, Path)) else command
    return [str(part) if isinstance(part, int) else os.fsdecode(part) for part in parts]


def shortened(text: str, limit: int = 6000) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit // 2]}\n[{len(text) - limit} more characters]\n{text[-limit // 2:]}"


class Process:
    """A program on a machine. Bytes of its output that are not UTF-8 become surrogates."""

    def __init__(self, machine: "Machine", job: int, argv: list[str]) -> None:
        self.machine, self.job, self.argv = machine, job, argv
        self.pid = 0
        self.returncode: int | None = None  # -N after signal N
        self.output = {1: bytearray(), 2: bytearray()}
        self.closed: set[int] = set()
        self._read = {1: 0, 2: 0}

    @property
    def stdout(self) -> str:
        return self.output[1].decode(errors="surrogateescape")

    @property
    def stderr(self) -> str:
        return self.output[2].decode(errors="surrogateescape")

    def __repr__(self) -> str:
        state = "running" if self.returncode is None else f"status {self.returncode}"
        text = f"$ {shortened(shlex.join(self.argv), 2000)}\n[{self.machine.name}: {state}]\n"
        for name, output in ("stdout", self.stdout), ("stderr", self.stderr):
            if output:
                text += f"[{name}]\n{shortened(output).rstrip()}\n"
        return text.encode(errors="backslashreplace").decode().replace("\x1b", "\\x1b")

    def write(self, data: str | bytes) -> None:
        self.machine.send(Kind.DATA, self.job, 0, os.fsencode(data))

    def close(self, stream: str) -> None:
        """Closes our end of "stdin", "stdout" or "stderr"."""
        self.machine.send(Kind.CLOSE, self.job, STREAMS[stream])
        if stream != "stdin":
            self._await(lambda: STREAMS[stream] in self.closed, f"{stream} to close", None)

    def pause(self, stream: str = "stdout") -> None:
        """Stops reading, so that the pipe fills."""
        self.machine.send(Kind.PAUSE, self.job, STREAMS[stream])

    def resume(self, stream: str = "stdout") -> None:
        self.machine.send(Kind.RESUME, self.job, STREAMS[stream])

    def signal(self, number: int = signal.SIGINT, group: bool = False) -> None:
        """With `group`, its descendants get the signal too, as from a terminal."""
        self.machine.send(Kind.SIGNAL, self.job, -number if group else number)

    def wait(self, timeout: float | None = None) -> int:
        """Waits for the exit. What it wrote before that has then arrived."""
        self._await(lambda: self.returncode is not None, "the exit", timeout)
        assert self.returncode is not None
        return self.returncode

    def finish(self, timeout: float | None = None) -> int:
        """Waits for the exit, and until no descendant holds its output open."""
        status = self.wait(timeout)
        self._await(lambda: {1, 2} <= self.closed, "the end of the output", timeout)
        self.machine.send(Kind.END, self.job)
        return status

    def wait_for_output(self, pattern: str, stream: str = "stdout",
                        timeout: float | None = None) -> re.Match[str]:
        """Waits until the output so far matches. ^ and $ match at each line."""
        def search() -> re.Match[str] | None:
            match = re.search(pattern, getattr(self, stream), re.MULTILINE)
            if not match and STREAMS[stream] in self.closed:
                raise Failure(f"{stream} ended without {pattern!r}:\n{self}")
            return match

        return self._await(search, f"{pattern!r} on {stream}", timeout)

    def lines(self, stream: str = "stdout", timeout: float | None = None) -> Iterator[str]:
        """Yields each line as it comes, without its newline, and never twice."""
        number = STREAMS[stream]
        output = self.output[number]
        while True:
            start = self._read[number]
            self._await(lambda: output.find(b"\n", start) >= 0 or number in self.closed,
                        f"a line on {stream}", timeout)
            self._read[number] = end = output.find(b"\n", start) + 1 or len(output)
            if end == start:
                return
            yield output[start:end].decode(errors="surrogateescape").removesuffix("\n")

    def _await(self, condition: Callable[[], T | None], what: str, timeout: float | None) -> T:
        return self.machine.await_news(condition, lambda: f"{what} of:\n{self}", timeout)


class Machine:
    """This machine. It starts when it is first used, and again if it has died."""

    name = "host"
    arch = images.NATIVE
    is_vm = False
    timeout = 120.0

    def __init__(self) -> None:
        self.cwd = Path.cwd()
        self.processes: dict[int, Process] = {}
        self.news = threading.Condition()
        self._jobs = itertools.count(1)
        self._sending = threading.Lock()
        self._link: socket.socket | None = None
        self._alive = False
        self._swept = False

    def __repr__(self) -> str:
        return f"<machine {self.name}>"

    def spawn(self, command: Command, *, env: Mapping[str, Word] | None = None,
              cwd: str | Path | None = None) -> Process:
        """Starts a program with pipes for its three streams. `env` adds to a plain environment."""
        self.start()
        argv = words(command)
        added = {name: words([value])[0] for name, value in (env or {}).items()}
        variables = [f"{name}={value}" for name, value in (ENVIRONMENT | added).items()]
        strings = os.fsencode("".join(f"{s}\0" for s in [cwd or self.cwd, *argv, *variables]))
        process = Process(self, next(self._jobs), argv)
        self.processes[process.job] = process
        self.send(Kind.SPAWN, process.job, len(argv), strings)
        self.await_news(lambda: process.pid, lambda: f"the start of:\n{process}")
        return process

    def run(self, command: Command, *, input: str | bytes = b"", check: bool = True,
            timeout: float | None = None, **options: Any) -> Process:
        """Runs a program to its end. With `check`, it must succeed."""
        process = self.spawn(command, **options)
        if input:
            process.write(input)
        process.close("stdin")
        if process.finish(timeout) and check:
            raise Failure(f"a command failed:\n{process}")
        return process

    def sh(self, script: str, **options: Any) -> Process:
        return self.run(["bash", "-ec", script], **options)

    def read_bytes(self, path: str | Path) -> bytes:
        return bytes(self.run(["cat", "--", path]).output[1])

    def read(self, path: str | Path) -> str:
        return self.run(["cat", "--", path]).stdout

    def write(self, path: str | Path, data: str | bytes, append: bool = False) -> None:
        self.run(["sh", "-c", 'cat >>"$0"' if append else 'cat >"$0"', path], input=data)

    def wait_until(self, condition: Callable[[], T | None], what: str = "a condition",
                   timeout: float | None = None) -> T:
        """Asks again and again, until the answer is true."""
        deadline = time.monotonic() + (timeout or self.timeout)
        while not (answer := condition()):
            if time.monotonic() > deadline:
                raise Failure(f"timed out waiting for {what}")
            time.sleep(0.05)
        return answer

    def end(self, processes: Sequence[Process]) -> None:
        """Kills these and every orphan. A machine that cannot do so is shut down."""
        for process in processes:
            self.send(Kind.END, process.job)
            self.processes.pop(process.job, None)
        if not self._alive or not processes:
            return
        self._swept = False
        self.send(Kind.SWEEP)
        try:
            self.await_news(lambda: self._swept, lambda: "killed processes to end")
        except Failure:
            self.stop()
            raise

    def console(self) -> str:
        return ""

    def start(self) -> None:
        if self._alive:
            return
        self.stop()
        link, theirs = socket.socketpair()
        with theirs:
            self._child = self._launch(theirs)
        self._link = link
        self._alive, self._swept = True, False
        self._receiver = threading.Thread(target=self._receive, args=[self._link], daemon=True)
        self._receiver.start()
        try:
            self.await_news(lambda: self._swept, lambda: "the machine to start")
            self._prepare()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if not self._link:
            return
        self._link.shutdown(socket.SHUT_RDWR)
        self._receiver.join()
        self._link.close()
        self._link = None
        # The agent kills what is left when it loses its link; a guest just loses its power.
        try:
            self._child.wait(0 if self.is_vm else self.timeout)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def send(self, kind: Kind, job: int = 0, value: int = 0, data: bytes = b"") -> None:
        with self._sending:
            try:
                if self._link:
                    self._link.sendall(HEADER.pack(kind, job, value, len(data)) + data)
            except ConnectionError:
                pass  # Whoever waits for the answer reports the death.

    def await_news(self, condition: Callable[[], T | None], what: Callable[[], str],
                   timeout: float | None = None) -> T:
        timeout = timeout or self.timeout
        deadline = time.monotonic() + timeout
        with self.news:
            while not (answer := condition()):
                left = deadline - time.monotonic()
                if not self._alive or left <= 0:
                    why = f"timed out after {timeout:g} s" if self._alive else f"{self} died"
                    console = self.console()
                    raise Failure(f"{why}, waiting for {what()}"
                                  + (f"\n[console]\n{shortened(console)}" if console else ""))
                self.news.wait(min(left, threading.TIMEOUT_MAX))
        return answer

    def _launch(self, link: socket.socket) -> "subprocess.Popen[bytes]":
        return subprocess.Popen([images.agent(images.NATIVE)], stdin=link.fileno(),
                                start_new_session=True)

    def _prepare(self) -> None:
        """What a machine does between its start and its first command."""

    def _receive(self, link: socket.socket) -> None:
        try:
            with link.makefile("rb") as incoming:
                while len(header := incoming.read(HEADER.size)) == HEADER.size:
                    kind, job, value, size = HEADER.unpack(header)
                    data = incoming.read(size)
                    with self.news:
                        self._take(kind, self.processes.get(job), value, data)
                        self.news.notify_all()
        except ConnectionError:
            pass
        with self.news:
            self._alive = False
            self.news.notify_all()

    def _take(self, kind: int, process: Process | None, value: int, data: bytes) -> None:
        if kind == Kind.SWEEP:
            self._swept = True
        elif process and kind == Kind.SPAWN:
            process.pid = value
        elif process and kind == Kind.DATA:
            process.output[value] += data
        elif process and kind == Kind.CLOSE:
            process.closed.add(value)
        elif process and kind == Kind.EXIT:
            process.returncode = os.waitstatus_to_exitcode(value)
