"""Histograms and synthetic events, both of which the kernel makes with `hist` triggers."""

import re
from collections.abc import Mapping, Sequence

from . import _tracefs
from ._events import Event
from ._instances import Owned, mark_0_4_script
from ._tracefs import tfs_error

# The kernel's modifier for each way to show a key, and its names. A row's number names it too.
_KEY_TYPES = [
    ("", "normal", "n"), (".hex", "hex", "h"), (".sym", "sym"), (".sym-offset", "sym_offset", "so"),
    (".syscall", "syscall", "sc"), (".execname", "execname", "e"), (".log2", "log", "l"),
    (".usecs", "usecs", "u"),
]
_DIRECTIONS = [(".ascending", "a", "asc", "ascending"), (".descending", "d", "desc", "descending")]
_WAITING_STARTS_MAX = 16384


def _modifier(table: Sequence[Sequence[str]], choice: str | int, what: str) -> str:
    for number, (modifier, *names) in enumerate(table):
        if choice == number or str(choice).lower() in names:
            return modifier
    raise tfs_error(f"Invalid {what} {choice!r}: give one of {', '.join(row[1] for row in table)}")


def _word(name: str) -> str:
    """Keeps a name from adding parts to a trigger."""
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise tfs_error(f"Invalid name {name!r}: it may hold only letters, digits and '_'")
    return name


class _Source:
    """An event that a trigger is set on."""

    def __init__(self, system: str, name: str) -> None:
        self.name = f"{_word(system)}.{_word(name)}"
        self.folder = f"events/{system}/{name}"
        self.types: dict[str, str] = {}
        for declared, field, length, size, signed in re.findall(
                r"field:(.*?)(\w+)(\[\w*\])?;\s+offset:\d+;\s+size:(\d+);\s+signed:(\d)",
                _tracefs.file_read(None, f"{self.folder}/format")):
            if "char" in declared and (length or "[]" in declared):
                self.types[field] = f"char {{}}[{size if length else ''}]"
            elif not length:
                self.types[field] = f"{'us'[int(signed)]}{8 * int(size)} {{}}"

    def declare(self, field: str, name: str) -> str:
        """Return the declaration of a synthetic event's field that can hold one of this event."""
        if field not in self.types:
            raise tfs_error(f"Failed to find a number or string {field!r} in event {self.name}; "
                            f"it has {', '.join(self.types)}")
        return self.types[field].format(_word(name))

    def trigger(self, instance: str | None, text: str) -> None:
        _tracefs.file_write(instance, f"{self.folder}/trigger", text, append=True)


class tracefs_hist(Owned):
    """A histogram of an event's fields. It lasts until `close()`, or as long as its instance."""

    def __init__(self, source: _Source, axes: Mapping[str, str | int], name: str | None) -> None:
        mark_0_4_script()
        self._source = source
        self._keys = {_word(key): _modifier(_KEY_TYPES, type, "type") for key, type in axes.items()}
        self._name = name and _word(name)
        self._values: list[str] = []
        self._order: dict[str, str] = {}

    def _objects(self) -> list[tuple[str, bool]]:
        return []

    def add_value(self, value: str) -> None:
        """Add up a field in each bin, besides counting the hits."""
        self._values.append(_word(value))

    def sort_keys(self, keys: str | Sequence[str]) -> None:
        """Sort the bins by one or two keys or values."""
        for key in [keys] if isinstance(keys, str) else keys:
            if key not in [*self._keys, *self._values, "hitcount"]:
                raise tfs_error(f"Failed to sort by {key!r}: it is neither a key nor a value")
            self._order.setdefault(key, "")

    def sort_key_direction(self, sort_key: str, direction: str | int) -> None:
        """Choose the direction of one of the `sort_keys`."""
        if sort_key not in self._order:
            raise tfs_error(f"Failed to set the direction of {sort_key!r}: call sort_keys() first")
        self._order[sort_key] = _modifier(_DIRECTIONS, direction, "direction")

    def _text(self) -> str:
        parts = {
            "keys": ",".join(key + modifier for key, modifier in self._keys.items()),
            "vals": ",".join(self._values),
            "sort": ",".join(key + direction for key, direction in self._order.items()),
            "name": self._name,
        }
        return "hist" + "".join(f":{part}={text}" for part, text in parts.items() if text)

    def start(self, instance: str | None = None) -> None:
        """Set the histogram up, and begin to count."""
        self._source.trigger(instance, self._text())

    def stop(self, instance: str | None = None) -> None:
        """Pause the counting."""
        self._source.trigger(instance, f"{self._text()}:pause")

    def resume(self, instance: str | None = None) -> None:
        """Go on counting."""
        self._source.trigger(instance, f"{self._text()}:cont")

    def clear(self, instance: str | None = None) -> None:
        """Empty the bins."""
        self._source.trigger(instance, f"{self._text()}:clear")

    def read(self, instance: str | None = None) -> str:
        """Return the kernel's table. Its last lines say how many hits found no room."""
        return _tracefs.file_read(instance, f"{self._source.folder}/hist")

    def close(self, instance: str | None = None) -> None:
        """Remove the histogram."""
        self._source.trigger(instance, f"!{self._text()}")


def hist(system: str, event: str, key: str | None = None, type: str | int = "normal",
         axes: Mapping[str, str | int] | None = None, name: str | None = None) -> tracefs_hist:
    """Describe a histogram by one field, `key`, or by several, `axes`."""
    if bool(key) == bool(axes):
        raise tfs_error("Failed to create histogram: give either 'key' or 'axes'")
    return tracefs_hist(_Source(system, event), axes or {key or "": type}, name)


class tracefs_synth(Event):
    """An event that fires when an end event follows a start event whose matched field is equal.

    Its two triggers are in an instance of their own. So they go with it, and the kernel changes
    no other buffer's clock for them.
    """

    def __init__(self, name: str, start: _Source, end: _Source, start_match: str,
                 end_match: str) -> None:
        super().__init__("synthetic", name)
        start.declare(start_match, "match")
        end.declare(end_match, "match")
        self._start, self._end = start, end
        self._start_parts = [f"hist:keys={start_match}"]
        self._end_parts = [f"hist:keys={end_match}"]
        self._declarations: list[str] = []
        self._arguments: list[str] = []
        self._instance = f"tcrunch_synth_{_word(name)}"

    def _objects(self) -> list[tuple[str, bool]]:
        return [*super()._objects(), (self._instance, True)]

    def _save(self, parts: list[str], value: str) -> str:
        """Keep a value in a variable of one trigger. Each is read once, which unsets it."""
        variable = f"v{len(self._start_parts) + len(self._end_parts)}"
        parts.append(f"{variable}={value}")
        return f"${variable}"

    def _add(self, declaration: str, parts: list[str], value: str) -> None:
        self._declarations.append(declaration)
        self._arguments.append(self._save(parts, value))

    def _add_fields(self, source: _Source, parts: list[str], fields: Sequence[str],
                    names: Sequence[str | None] | None) -> None:
        if isinstance(fields, str) or (names and len(names) != len(fields)):
            raise tfs_error("Failed to add fields: give a list, and a name or None for each")
        for field, name in zip(fields, names or fields):
            self._add(source.declare(field, name or field), parts, field)

    def _add_computed(self, name: str, start_field: str, end_field: str, formula: str) -> None:
        as_start = self._start.declare(start_field, name)
        as_end = self._end.declare(end_field, name)
        value = formula.format(start=self._save(self._start_parts, start_field), end=end_field)
        # The kernel gives the result the type of the first operand.
        self._add(as_start if formula.startswith("{start}") else as_end, self._end_parts, value)

    def add_start_fields(self, fields: Sequence[str],
                         names: Sequence[str | None] | None = None) -> None:
        """Add fields of the start event. A name that is None leaves a field its own."""
        self._add_fields(self._start, self._start_parts, fields, names)

    def add_end_fields(self, fields: Sequence[str],
                       names: Sequence[str | None] | None = None) -> None:
        """Add fields of the end event. A name that is None leaves a field its own."""
        self._add_fields(self._end, self._end_parts, fields, names)

    def add_delta_start(self, name: str, start_field: str, end_field: str) -> None:
        """Add the start event's field less the end event's."""
        self._add_computed(name, start_field, end_field, "{start}-{end}")

    def add_delta_end(self, name: str, start_field: str, end_field: str) -> None:
        """Add the end event's field less the start event's."""
        self._add_computed(name, start_field, end_field, "{end}-{start}")

    def add_sum(self, name: str, start_field: str, end_field: str) -> None:
        """Add the sum of a field of each event."""
        self._add_computed(name, start_field, end_field, "{end}+{start}")

    def add_delta_T(self, name: str = "delta_T", hd: bool = False) -> None:
        """Add the time between the events: in microseconds, or with `hd` in nanoseconds."""
        now = "common_timestamp" if hd else "common_timestamp.usecs"
        self._add(f"u64 {_word(name)}", self._end_parts,
                  f"{now}-{self._save(self._start_parts, now)}")

    def _triggers(self) -> tuple[str, str]:
        settings = [f"size={_WAITING_STARTS_MAX}", "clock=mono"]
        action = f"onmatch({self._start.name}).trace({','.join([self._name, *self._arguments])})"
        return (":".join(self._start_parts + settings),
                ":".join(self._end_parts + settings + [action]))

    def _define(self) -> None:
        if not self._declarations:
            raise tfs_error(f"Failed to register synthetic event '{self._name}': it has no fields")
        if len(self._start_parts) == 1:
            # The kernel matches two events only through a variable that the end reads.
            key = self._start_parts[0].removeprefix("hist:keys=")
            self._save(self._end_parts, self._save(self._start_parts, key))
        type, rest = "; ".join(self._declarations).split(" ", 1)
        _tracefs.event_define("s", self._system, self._name, type, rest)
        _tracefs.create_instance(self._instance)
        _tracefs.file_write(self._instance, "buffer_size_kb", "8")
        for source, text in zip((self._start, self._end), self._triggers()):
            source.trigger(self._instance, text)

    def repr(self, event: bool = True, hist_start: bool = True, hist_end: bool = True) -> str:
        """Return the lines that define the event and its two triggers to the kernel."""
        start, end = self._triggers()
        lines = [(event, f"synth. event: s:synthetic/{self._name} {'; '.join(self._declarations)}"),
                 (hist_start, f"hist. start: {start}"), (hist_end, f"hist. end: {end}")]
        return "\n".join(line for wanted, line in lines if wanted)


def synth(name: str, start_sys: str, start_evt: str, end_sys: str, end_evt: str, start_match: str,
          end_match: str, match_name: str | None = None) -> tracefs_synth:
    """Describe a synthetic event. With `match_name`, the matched value is its first field."""
    event = tracefs_synth(name, _Source(start_sys, start_evt), _Source(end_sys, end_evt),
                          start_match, end_match)
    if match_name:
        event.add_end_fields([end_match], [match_name])
    return event
