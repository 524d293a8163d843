"""`sonde profile`: where the time goes, as stacks and their weights."""

import json
import os
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ._frames import frame
from ._result import Result, drain
from ._sonde import Events, UsageError, _save, _start

FORMATS = "text", "folded", "flamegraph", "pprof"
SUFFIXES = {".txt": "text", ".folded": "folded", ".collapsed": "folded", ".html": "flamegraph",
            ".htm": "flamegraph", ".pb.gz": "pprof", ".pprof": "pprof"}


class Frame(NamedTuple):
    """A function, or a label such as a thread's name or "[truncated]"."""

    name: str
    module: str
    kind: Literal["user", "kernel", "label"]


@dataclass(frozen=True)
class Stack:
    """One distinct stack. `frames` start at the root, and the waker's at the innermost."""

    comm: str
    state: Literal["running", "asleep", "runnable"]
    frames: tuple[Frame, ...]
    waker: tuple[Frame, ...]
    weight_us: int
    samples: int


def stack_of(line: bytes) -> Stack:
    row = json.loads(line)
    thread, *frames = (Frame(**each) for each in row["frames"])
    return Stack(thread.name, row["state"], tuple(frames),
                 tuple(Frame(**each) for each in row["waker"]), row["weight_us"], row["samples"])


class Profile(Result):
    """The distinct `stacks`, the heaviest first. As a string it is the table of functions."""

    def __init__(self, events: Events) -> None:
        super().__init__(events)
        self._reports = {name: events._report(name) for name in FORMATS}
        self.stacks = sorted(map(stack_of, events._report("stacks").splitlines()),
                             key=lambda stack: -stack.weight_us)

    def __str__(self) -> str:
        return self._reports["text"].decode()

    @property
    def weight_us(self) -> int:
        """The microseconds of all stacks together."""
        return sum(stack.weight_us for stack in self.stacks)

    def save(self, path: str | os.PathLike[str],
             format: Literal["text", "folded", "flamegraph", "pprof"] | None = None) -> None:
        """Write a file for its owner alone. Without a format, the end of its name tells."""
        implied = [name for suffix, name in SUFFIXES.items()
                   if os.fspath(path).lower().endswith(suffix)]
        name = format or "".join(implied)
        if name not in self._reports:
            raise UsageError(f"give one of the formats {', '.join(FORMATS)}, "
                             f"or a name that ends in one of {', '.join(SUFFIXES)}")
        _save(path, self._reports[name])

    def to_dataframe(self) -> Any:
        """A row for each stack. `function` is its innermost frame that is no label."""
        return frame([{
            "comm": stack.comm,
            "state": stack.state,
            "function": next((each.name for each in reversed(stack.frames)
                              if each.kind != "label"), None),
            "frames": tuple(each.name for each in stack.frames),
            "waker": tuple(each.name for each in stack.waker),
            "weight_us": stack.weight_us,
            "samples": stack.samples,
        } for stack in self.stacks],
            ["comm", "state", "function", "frames", "waker", "weight_us", "samples"])


def profile(*, hz: int | None = None, off_cpu: bool = False, wall: bool = False,
            wakers: bool = False, **options: Any) -> Profile:
    """Sample stacks as `sonde profile` does."""
    with _start("profile", hz=hz, off_cpu=off_cpu, wall=wall, wakers=wakers, **options) as events:
        drain(events, options, keep=False)
        return Profile(events)
