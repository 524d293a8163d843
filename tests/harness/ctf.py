"""Reads recordings with babeltrace2, the independent judge of what sonde writes."""

import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bt2  # type: ignore

LOSS = re.compile(r"WARNING: Tracer discarded (\d+) events? between ")
PACKET_HEAD_BITS = 84 * 8


@dataclass
class CtfEvent:
    name: str
    time: int  # nanoseconds since the Epoch
    cpu: int
    context: dict[str, Any]
    fields: dict[str, Any]


def plain(field: Any, in_variant: bool = False) -> Any:
    """A field as Python values, without the lengths of sequences."""
    if field is None:
        return {}
    if isinstance(field, bt2._StructureFieldConst):
        return {name: plain(part, in_variant) for name, part in field.items()
                if not ((in_variant or name.startswith("_"))
                        and re.search(r"_length(_\d+)?$", name))}
    if isinstance(field, bt2._VariantFieldConst):
        return plain(field.selected_option, True) or []
    if isinstance(field, bt2._ArrayFieldConst):
        return [plain(part, in_variant) for part in field]
    return field._value


def packets(stream: Path) -> list[tuple[int, ...]]:
    """A stream file's packets as a CTF reader walks them, in the columns of LTTng's index."""
    data, offset = stream.read_bytes(), 0
    found: list[tuple[int, ...]] = []
    while offset < len(data):
        stream_id, instance, begin, end, content, size, number, discarded = struct.unpack_from(
            "<I7Q", data, offset + 20)
        found.append((offset, size, content, begin, end, discarded, stream_id, instance, number))
        offset += size // 8
    return found


def streams(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("**/kernel/*"))
            if path.is_file() and path.name != "metadata"]


def check_packets(folder: Path) -> None:
    """Each stream of a recording that has ended has a true index, and suits Trace Compass."""
    assert streams(folder)
    for stream in streams(folder):
        found = packets(stream)
        assert (stream.parent / f"index/{stream.name}.idx").read_bytes() == struct.pack(
            ">4I", 0xc1f1dcc1, 1, 1, 72) + b"".join(struct.pack(">9Q", *row) for row in found)
        has_events = [content > PACKET_HEAD_BITS for _, _, content, *_ in found[1:]]
        assert has_events == sorted(has_events, reverse=True), f"{stream}: events follow a void"
    assert len(list(folder.glob("**/index/*"))) == len(streams(folder))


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
