"""What the tests of probes in programs share."""

import json
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .tracer import Sonde


def tool(*argv: str | Path) -> str:
    """Runs one of the host's programs, and returns its output."""
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def address_of(path: Path, name: str) -> int:
    rows = (line.split() for line in tool("nm", "--defined-only", path).splitlines())
    return next(int(row[0], 16) for row in rows if row[-1] == name)


def messages(events: Iterable[Mapping[str, Any]]) -> list[str]:
    """Each event's name, and its message or else its fields, with their values as JSON."""
    def words(event: Mapping[str, Any]) -> list[str]:
        if "message" in event:
            return [event["message"]]
        return [f"{name}={json.dumps(value)}" for name, value in event.get("fields", {}).items()]

    return [" ".join([event["event"], *words(event)]) for event in events]


def refusal(sonde: Sonde, probe: str, *flags: str) -> str:
    """What sonde says about a probe that it must refuse."""
    done = sonde.run("trace", *flags, probe, "--", "true", check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr
