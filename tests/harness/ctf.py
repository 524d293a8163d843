"""Reads recordings with babeltrace2, the independent judge of what sonde writes."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bt2  # type: ignore

LOSS = re.compile(r"WARNING: Tracer discarded (\d+) events? between ")


@dataclass
class CtfEvent:
    name: str
    time: int  # nanoseconds since the Epoch
    cpu: int
    context: dict[str, Any]
    fields: dict[str, Any]


def plain(field: Any) -> Any:
    """A field as Python values, without the lengths of sequences."""
    if field is None:
        return {}
    if isinstance(field, bt2._StructureFieldConst):
        return {name: plain(part) for name, part in field.items()
                if not (name.startswith("_") and re.search(r"_length(_\d+)?$", name))}
    if isinstance(field, bt2._ArrayFieldConst):
        return [plain(part) for part in field]
    return field._value


def ctf_text(folder: Path, *options: str) -> tuple[str, int]:
    """What the command prints, and how many events were lost. Any other warning is a failure."""
    done = subprocess.run(["babeltrace2", *options, folder], capture_output=True, text=True,
                          errors="surrogateescape")
    losses = [LOSS.match(line) for line in done.stderr.splitlines()]
    if done.returncode or not all(losses):
        raise AssertionError(f"babeltrace2 ended with {done.returncode}: {done.stderr[:3000]}")
    return done.stdout, sum(int(loss[1]) for loss in losses if loss)


def ctf_events(folder: Path, dump: bool = False) -> list[CtfEvent]:
    """The events of a recording that the command reads without complaint."""
    ctf_text(folder)
    return [CtfEvent(message.event.name, message.default_clock_snapshot.ns_from_origin,
                     int(message.event.packet.context_field["cpu_id"]),
                     plain(message.event.specific_context_field),
                     plain(message.event.payload_field))
            for message in bt2.TraceCollectionMessageIterator(str(folder))
            if isinstance(message, bt2._EventMessageConst)
            and (dump or not message.event.name.startswith("lttng_statedump"))]
