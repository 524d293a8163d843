"""Probes on the functions of one program, and waiting for processes, signals or a time."""

import contextlib
import fnmatch
import itertools
import os
import re
import select
import shutil
import signal
import time as clock
import warnings
from collections.abc import Iterator, Sequence

from . import _tracefs
from ._instances import Owned, mark_0_4_script
from ._tracefs import tfs_error

_NAME_MAX = 56  # leaves room in an event's name for "r_" and a number
_serials = itertools.count()


class _Signalled(Exception):
    pass


def _signalled(*_: object) -> None:
    raise _Signalled


def wait(signals: Sequence[str] = ("SIGINT", "SIGTERM"), pids: Sequence[int] = (),
         kill: bool = False, time: int | None = None) -> None:
    """Wait for one of the signals, for the end of all the processes, or for `time` milliseconds.

    With `kill`, the processes that still run then get SIGTERM.
    """
    if unknown := set(signals) - set(signal.Signals.__members__):
        raise tfs_error(f"Failed to wait: there is no signal {unknown.pop()!r}")
    deadline = clock.monotonic() + time / 1000 if time else None
    running = set()
    with contextlib.ExitStack() as stack:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                running.add(pidfd := os.pidfd_open(pid))
                stack.callback(os.close, pidfd)
        with contextlib.suppress(_Signalled), contextlib.ExitStack() as handlers:
            for number in map(signal.Signals.__getitem__, signals):
                handlers.callback(signal.signal, number, signal.signal(number, _signalled))
            while (running or not pids) and (not deadline or clock.monotonic() < deadline):
                left = deadline and max(deadline - clock.monotonic(), 0)
                running -= set(select.select(running, [], [], left)[0])
        for pidfd in running if kill else ():
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGTERM)


@contextlib.contextmanager
def _held_child(program: str, argv: Sequence[str]) -> Iterator[int]:
    """Yields the id of a child, which becomes the command if the block ends without an error."""
    gate, key = os.pipe()
    if not (pid := os.fork()):
        try:
            os.close(key)
            for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores
                signal.signal(number, signal.SIG_DFL)
            if os.read(gate, 1):
                os.execv(program, list(argv))
        finally:
            os._exit(127)
    os.close(gate)
    with open(key, "wb") as release:
        yield pid
        release.write(b"1")


class py_utrace_context(Owned):
    """Probes on a program's functions: NAME at each entry, and r_NAME where each one ends."""

    def __init__(self, pid: int, argv: Sequence[str], follow_libs: bool) -> None:
        mark_0_4_script()
        self._pid, self._argv = pid, argv
        self._program = "" if pid else os.path.abspath(shutil.which(argv[0]) or argv[0])
        self._files = _tracefs.program_files(pid, self._program)[:None if follow_libs else 1]
        if not self._files:
            raise tfs_error(f"Failed to find a program to probe in {pid or argv[0]!r}")
        self._system = f"tc_uprobes_{os.getpid()}_{next(_serials)}"
        self._events: dict[tuple[str, int, bool], str] = {}  # by file, offset and is-return

    def _objects(self) -> list[tuple[str, bool]]:
        return [(f"{self._system}/{name}", False) for name in self._events.values()]

    def _define(self, function: str, file: str, offset: int, is_return: bool) -> bool:
        """Returns whether the event sees every call."""
        places, are_all = [offset], True
        if is_return:
            returns, tail_jumps, are_all = _tracefs.function_exits(file, offset)
            places = returns + tail_jumps
        name = "r_" * is_return + re.sub(r"\W", "_", function, flags=re.ASCII)[:_NAME_MAX]
        if name in self._events.values() or name.lower() == "all":
            name += f"_{len(self._events)}"
        for place in places:
            _tracefs.event_define("p", self._system, name, f"{file}:{place:#x}", "")
            self._events[file, offset, is_return] = name
        return are_all

    def _add(self, pattern: str, is_return: bool) -> None:
        found = {(file, offset): name for file in self._files
                 for name, offset in _tracefs.file_functions(file)
                 if fnmatch.fnmatchcase(name, pattern)}
        if not found:
            raise tfs_error(f"Failed to find function {pattern!r} in {', '.join(self._files)}")
        partial = [name for (file, offset), name in found.items()
                   if (file, offset, is_return) not in self._events
                   and not self._define(name, file, offset, is_return)]
        if partial:
            warnings.warn(f"no event tells when these leave by a computed or conditional jump: "
                          f"{', '.join(partial)}", RuntimeWarning, stacklevel=3)

    def add_function(self, fname: str) -> None:
        """Probe the entries of the functions whose names match a glob."""
        self._add(fname, False)

    def add_ret_function(self, fname: str) -> None:
        """Probe the returns and tail calls of the functions whose names match a glob."""
        self._add(fname, True)

    def _follow(self, threads: list[int], instance: str | None) -> None:
        _tracefs.hook2pid(threads, True, instance)
        _tracefs.enable_event(instance, self._system)
        _tracefs.tracing_ON(instance)

    def enable(self, instance: str | None = None, wait: bool = False,
               time: int | None = None) -> None:
        """Start tracing, and the command if there is one.

        With `wait` or `time`, return at its end, at a signal, or after so many milliseconds.
        """
        if not self._events:
            raise tfs_error("Failed to enable the trace: call add_function() first")
        if self._argv:
            with _held_child(self._program, self._argv) as self._pid:
                self._follow([self._pid], instance)
        else:
            self._follow([int(tid) for tid in os.listdir(f"/proc/{self._pid}/task")], instance)
        if wait or time:
            _wait(pids=[self._pid], time=time)

    def disable(self, instance: str | None = None) -> None:
        """Stop tracing. The process runs on."""
        _tracefs.disable_event(instance, self._system)


_wait = wait  # enable() has a parameter of that name


def user_trace(pid: int | None = None, argv: Sequence[str] | None = None,
               follow_libs: bool = False) -> py_utrace_context:
    """Prepare to trace the functions of a running process, or of a command."""
    if bool(pid) == bool(argv) or isinstance(argv, str):
        raise tfs_error("Failed to create a user trace: give either 'pid', or a list as 'argv'")
    return py_utrace_context(pid or 0, argv or [], follow_libs)
