"""Makes data frames. pandas is imported only when one is asked for."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

from ._sonde import Event

OWN_COLUMNS = {"time", "cpu", "pid", "tid", "comm", "event", "message", "ret", "error",
               "duration_ns", "aggregate", "value", "cut"}


def frame(rows: Sequence[dict[str, Any]], columns: Iterable[str] = ()) -> Any:
    """`columns` come first, and are there even without rows. `time` is in nanoseconds."""
    pandas = import_module("pandas")
    data = {}
    for name in dict.fromkeys([*columns, *(name for row in rows for name in row)]):
        cells = [row.get(name) for row in rows]
        numbers = [cell for cell in cells if type(cell) is int]
        dtype = None if cells else "object"
        # Left to itself, pandas makes floats of integers with gaps, and so rounds large ones.
        if numbers and len(numbers) < len(cells):
            is_whole = len(numbers) + cells.count(None) == len(cells)
            fits = -2**63 <= min(numbers) and max(numbers) < 2**63
            dtype = "Int64" if is_whole and fits else "object"
        data[name] = pandas.Series(cells, dtype=dtype)
    if "time" in columns:
        data["time"] = pandas.to_datetime(data["time"], unit="ns")
    return pandas.DataFrame(data)


def prefixed(prefix: str, values: dict[str, Any] | None) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in (values or {}).items()}


def row_of_event(event: Event) -> dict[str, Any]:
    row = {"time": event.time_ns, "cpu": event.cpu, "pid": event.pid, "tid": event.tid,
           "comm": event.comm, "event": event.event}
    for name, value in (event.keys or event.fields or event._own_keys).items():
        row[f"fields.{name}" if name in OWN_COLUMNS else name] = value
    for name in "message", "ret", "error", "duration_ns", "value", "kstack", "ustack":
        if (value := getattr(event, name)) is not None:
            row[name] = value
    if event.aggregate:
        row["aggregate"] = event.name or event.aggregate
    if event.cut:
        row["cut"] = event.cut
    for name in "paths", "context", "why":
        row |= prefixed(name, getattr(event, name))
    return row


def frame_of_events(events: Iterable[Event]) -> Any:
    return frame([row_of_event(event) for event in events],
                 ["time", "cpu", "pid", "tid", "comm", "event"])
