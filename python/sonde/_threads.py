"""`sonde threads`: what every thread is doing now, and whom it waits for."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ._frames import frame, prefixed
from ._result import Result, drain
from ._sonde import Event, Events, _start


@dataclass(frozen=True)
class Wait:
    """What a thread waits for. The members are those of `waits_for` in JSON."""

    kind: str
    type: str | None = None
    address: str | None = None
    path: str | None = None
    pid: int | None = None
    tid: int | None = None
    comm: str | None = None
    pids: list[int] | None = None
    timed: bool = False
    owner_gone: bool = False


@dataclass(frozen=True)
class Thread:
    """One thread. `event` is the system call that it is in, if any."""

    pid: int
    tid: int
    comm: str
    state: str
    event: str | None
    fields: dict[str, Any]
    paths: dict[str, str]
    waits_for: Wait | None
    frozen_fs: str | None
    kstack: list[dict[str, Any]] | None
    ustack: list[dict[str, Any]] | None
    cut: list[str]


def thread_of(event: Event) -> Thread:
    context = event.context or {}
    wait = context.get("waits_for")
    return Thread(event.pid, event.tid, event.comm, context["state"],
                  None if event.event == "thread" else event.event, event.fields,
                  event.paths or {}, Wait(**wait) if wait else None, context.get("frozen_fs"),
                  event.kstack, event.ustack, event.cut)


class Threads(Result):
    """One look at `threads`. Each of the `deadlocks` has the thread ids of a cycle, in order."""

    def __init__(self, events: Events, taken: Iterable[Event]) -> None:
        super().__init__(events)
        self._text = events._report("text").decode()
        self.threads: list[Thread] = []
        cycles: dict[int, list[int]] = {}
        for event in taken:
            if event.event == "deadlock":
                cycles.setdefault(event.fields["number"], []).append(event.tid)
            elif event.context:
                self.threads.append(thread_of(event))
        self.deadlocks = list(cycles.values())

    def __str__(self) -> str:
        return self._text

    def __iter__(self) -> Iterator[Thread]:
        return iter(self.threads)

    def __len__(self) -> int:
        return len(self.threads)

    def to_dataframe(self) -> Any:
        """A row for each thread. `deadlock` is an index into `deadlocks`."""
        cycles = {tid: index for index, cycle in enumerate(self.deadlocks) for tid in cycle}
        rows = []
        for thread in self:
            row = asdict(thread)
            row |= {"deadlock": cycles.get(thread.tid)}
            wait = row.pop("waits_for")
            rows.append(row | prefixed("waits_for", wait))
        return frame(rows, ["pid", "tid", "comm", "state", "event", "deadlock", "waits_for.kind",
                            "waits_for.pid", "waits_for.tid"])


def threads(**options: Any) -> Threads:
    """Look at threads as `sonde threads` does."""
    with _start("threads", **options) as events:
        return Threads(events, drain(events, options))
