"""`sonde script` and `sonde tool`: a script's maps, and what it has printed."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias
from urllib.parse import unquote

from ._frames import frame
from ._histogram import Histogram
from ._result import Result, drain
from ._sonde import Events, NotFoundError, ProbeError, _start

Word: TypeAlias = str | int | os.PathLike[str]


@dataclass(frozen=True)
class Repeated:
    """The key of a row that reads the same as an earlier one. `number` starts at 2."""

    key: Any
    number: int


class Map(dict[Any, Any]):
    """A script's map. A key of several parts is a tuple."""

    def to_dataframe(self) -> Any:
        """A row for each key, or for each bucket of its histogram."""
        rows = []
        for key, value in self.items():
            key = key.key if isinstance(key, Repeated) else key
            keys = ({f"key{index}": part for index, part in enumerate(key)}
                    if isinstance(key, tuple) else {"key": key})
            if isinstance(value, Histogram):
                rows += [keys | bucket._asdict() for bucket in value.buckets]
            elif isinstance(value, dict) and not keys.keys() & value.keys():
                rows.append(keys | value)
            else:
                rows.append(keys | {"value": value})
        return frame(rows, [] if rows else ["key", "value"])


def decoded(value: Any, is_key: bool = False) -> Any:
    if isinstance(value, str):
        return unquote(value, errors="surrogateescape")
    if isinstance(value, dict) and not is_key:
        return {name: decoded(member) for name, member in value.items()}
    if isinstance(value, (list, dict)):
        parts = value.values() if isinstance(value, dict) else value
        return tuple(decoded(part, is_key) for part in parts)
    return value


def distinct(key: Any, taken: Map) -> Any:
    """Two keys can read the same, as two addresses in one function do. Neither row may be lost."""
    return next(candidate for number in count(1)
                if (candidate := key if number == 1 else Repeated(key, number)) not in taken)


def contents(listing: dict[str, Any]) -> Any:
    found = Map()
    for key, value in listing["rows"]:
        key = decoded(key, is_key=True)
        if listing["type"] == "hist":
            parts = ", ".join(map(str, key if isinstance(key, tuple) else [key]))
            value = Histogram(value, listing["name"] + (f"[{parts}]" * listing["has_keys"]))
        else:
            value = decoded(value)
        found[distinct(key, found)] = value
    return found if listing["has_keys"] else found[None]


class Script(Result):
    """The `output` of a script, its `maps` as last printed, and every map that it `printed`."""

    def __init__(self, events: Events) -> None:
        super().__init__(events)
        self.output = events._report("text").decode(errors="surrogateescape")
        self.maps: dict[str, Any] = {}
        self.printed: list[tuple[str, Any]] = []
        for listing in map(json.loads, events._report("maps").splitlines()):
            name = listing["name"]
            if listing["rows"]:
                self.maps[name] = contents(listing)
                self.printed.append((name, self.maps[name]))
            elif listing["has_keys"]:
                self.maps.setdefault(name, Map())

    def __str__(self) -> str:
        return self.output


def word_of(value: Word) -> str:
    if isinstance(value, int):
        return str(value).lower()
    return os.fspath(value)


def run(command: str, target: str, parameters: Iterable[Word], named: Mapping[str, Word] | None,
        options: dict[str, Any]) -> Script:
    words = [f"{name}={word_of(value)}" for name, value in (named or {}).items()]
    with _start(command, target, parameters=[*map(word_of, parameters)] or None,
                named=words or None, **options) as events:
        drain(events, options)
        return Script(events)


def text_of(path: os.PathLike[str]) -> str:
    try:
        with open(path, "rb") as file:
            text = file.read()
    except FileNotFoundError:
        raise NotFoundError(f"there is no script {os.fspath(path)}") from None
    if b"\0" in text:
        raise ProbeError(f"{os.fspath(path)} holds a NUL, so it is not a script in UTF-8")
    return os.fsdecode(text)


def script(program: str | os.PathLike[str], /, *parameters: Word,
           named: Mapping[str, Word] | None = None, unsafe: bool = False,
           include_dir: Word | Iterable[Word] | None = None, **options: Any) -> Script:
    """Run a program in bpftrace's language. A string is its text, and a Path its file."""
    if isinstance(program, os.PathLike):
        program, options["file"] = text_of(program), program
    return run("script", program, parameters, named,
               options | {"unsafe": unsafe, "include_dir": include_dir})


def tool(name: str, operand: Word | None = None, /, *, named: Mapping[str, Word] | None = None,
         **options: Any) -> Script:
    """Run a built-in script. `named` has its own options, such as {"failure": True}."""
    return run("tool", name, [] if operand is None else [operand], named, options)
