"""`sonde report --table`: aggregates over a recording."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ._frames import frame
from ._histogram import Histogram
from ._result import Result
from ._sonde import Events, read


@dataclass(frozen=True)
class Row:
    """The `values` of the aggregates for one event's name and `keys`, in one interval."""

    event: str
    time_ns: int | None
    keys: dict[str, Any]
    values: dict[str, Any]


class Table(Result):
    """The `rows` of a table, in the command's order."""

    def __init__(self, events: Events, has_intervals: bool) -> None:
        super().__init__(events)
        self.rows: list[Row] = []
        # The aggregates of a row come one after another, and the first of them starts the next.
        for event in events:
            name, keys, value = event.name or event.aggregate or "", event.keys or {}, event.value
            if not self.rows or name == next(iter(self.rows[-1].values)):
                time = event.time_ns if has_intervals else None
                self.rows.append(Row(event.event, time, keys, {}))
            if isinstance(value, list):
                value = Histogram(value, ", ".join([name, event.event, *map(str, keys.values())]))
            self.rows[-1].values[name] = value

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def to_dataframe(self) -> Any:
        """A column for each key and each aggregate; with an interval, `time` too."""
        own = ["time", "event"] if self.rows and self.rows[0].time_ns else ["event"]
        rows = []
        for row in self:
            cells = {f"fields.{name}" if name in own else name: value
                     for name, value in [*row.keys.items(), *row.values.items()]}
            rows.append({name: row.time_ns if name == "time" else row.event for name in own}
                        | cells)
        return frame(rows, own)


def table(folder: str | os.PathLike[str], aggregates: str, /, *, interval: float | None = None,
          top: int | None = None, **options: Any) -> Table:
    """Compute aggregates such as 'count(), p99($latency) by $comm' over a recording."""
    with read(folder, table=aggregates, interval=interval, top=top, **options) as events:
        return Table(events, bool(interval))
