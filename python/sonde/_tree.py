"""`sonde tree`: the calls beneath each call of a function."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ._frames import frame
from ._result import Result, drain
from ._sonde import Event, Events, _start

COLUMNS = ["depth", "pid", "tid", "comm", "event", "syscall", "start_ns", "duration_ns", "self_ns",
           "probes_ns", "fields", "ret", "error", "incomplete"]


@dataclass(frozen=True)
class Call:
    """A call and its `calls`, with the members that it has in JSON."""

    event: str
    syscall: bool
    may_be: list[str] | None
    time_ns: int
    pid: int
    tid: int
    comm: str
    depth: int
    start_ns: int
    duration_ns: int
    probes_ns: int
    fields: dict[str, Any]
    cut: list[str]
    ret: Any
    error: str | None
    incomplete: list[str]
    calls: list["Call"] = field(default_factory=list, repr=False)

    @property
    def self_ns(self) -> int:
        """The time that none of its `calls` took."""
        return max(self.duration_ns - sum(call.duration_ns for call in self.calls), 0)

    def walk(self) -> Iterator["Call"]:
        """This call and all beneath it, each before its callees."""
        waiting = [self]
        while waiting:
            call = waiting.pop()
            yield call
            waiting += reversed(call.calls)


def call_of(event: Event, root: Call | None) -> Call:
    context, fields = event.context or {}, dict(event.fields)
    result = fields.pop("$retval", event.ret)
    return Call(event.event, event._is_syscall, event.may_be, event.time_ns, event.pid, event.tid,
                event.comm, context["depth"], event.time_ns - root.time_ns if root else 0,
                event.duration_ns or 0, context["probes_ns"], fields, event.cut, result,
                event.error, [mark for mark in context["incomplete"].split("|") if mark != "0"])


class Trees(Result):
    """The root of each of the `trees`, in the order in which they came."""

    def __init__(self, events: Events, taken: Iterable[Event]) -> None:
        super().__init__(events)
        self.trees: list[Call] = []
        callers: list[Call] = []
        for event in taken:
            del callers[(event.context or {})["depth"]:]
            call = call_of(event, callers[0] if callers else None)
            (callers[-1].calls if callers else self.trees).append(call)
            callers.append(call)

    def __iter__(self) -> Iterator[Call]:
        return iter(self.trees)

    def __len__(self) -> int:
        return len(self.trees)

    def __getitem__(self, index: int) -> Call:
        return self.trees[index]

    def to_dataframe(self) -> Any:
        """A row for each call. `tree` is its root's index, and `parent` its caller's row."""
        rows: list[dict[str, Any]] = []
        for index, root in enumerate(self):
            callers: list[int] = []
            for call in root.walk():
                del callers[call.depth:]
                rows.append({"tree": index, "parent": callers[-1] if callers else None,
                             "time": call.time_ns}
                            | {name: getattr(call, name) for name in COLUMNS})
                callers.append(len(rows) - 1)
        return frame(rows, ["tree", "parent", "time", *COLUMNS])


def tree(target: str, /, *, depth: int | None = None, min_time: float | None = None,
         only: str | Iterable[str] | None = None, skip: str | Iterable[str] | None = None,
         also: str | Iterable[str] | None = None, max_overhead: int | None = None,
         **options: Any) -> Trees:
    """Trace the calls beneath a function as `sonde tree` does."""
    with _start("tree", target, depth=depth, min_time=min_time, only=only, skip=skip, also=also,
                max_overhead=max_overhead, **options) as events:
        return Trees(events, drain(events, options))
