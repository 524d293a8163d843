"""Events, probes and histograms as objects, above `ftracepy`.

The names that start with `tc_`, and the functions that describe their fields, are those of
trace-cruncher 0.4.1. `event` and the classes for kprobes are those of July 2021.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _instances
from . import ftracepy as ft

# The fetch of each field by its name, as the kernel's kprobe_events has it.
Fields = dict[str, str]

_DEFAULT_ARRAY_SIZE = 10
_POINTER_SIZE = struct.calcsize("P")
_NIL = "(nil)"


def _indices(size: int) -> range:
    return range(_DEFAULT_ARRAY_SIZE if size < 0 else size)


def _string_type(usr_space: bool) -> str:
    return "ustring" if usr_space else "string"


def _fetches(fields: Fields) -> str:
    return " ".join(f"{name}={fetch}" for name, fetch in fields.items())


def kprobe_add_raw_field(name: str, probe: str, fields: Fields | None = None) -> Fields:
    """Add a field whose fetch is written as in kprobe_events to `fields`, or to a new set."""
    fields = {} if fields is None else fields
    fields[name] = probe
    return fields


def kprobe_add_arg(name: str, param_id: int, param_type: str,
                   fields: Fields | None = None) -> Fields:
    """Add a parameter's value. Parameters count from 1, and a type is `u32`, `x64` or the like."""
    return kprobe_add_raw_field(name, f"$arg{param_id}:{param_type}", fields)


def kprobe_add_ptr_arg(name: str, param_id: int, param_type: str, offset: int = 0,
                       fields: Fields | None = None) -> Fields:
    """Add the value that lies `offset` bytes from where a parameter points."""
    return kprobe_add_raw_field(name, f"{offset:+}($arg{param_id}):{param_type}", fields)


def kprobe_add_string_arg(name: str, param_id: int, offset: int = 0, usr_space: bool = False,
                          fields: Fields | None = None) -> Fields:
    """Add the string that starts `offset` bytes from where a parameter points."""
    return kprobe_add_ptr_arg(name, param_id, _string_type(usr_space), offset, fields)


def kprobe_add_array_arg(name: str, param_id: int, param_type: str, offset: int = 0, size: int = -1,
                         fields: Fields | None = None) -> Fields:
    """Follow each pointer of an array parameter into the fields `name0`, `name1` and so on."""
    fields = {} if fields is None else fields
    for index in _indices(size):
        pointer = f"+{index * _POINTER_SIZE}($arg{param_id})"
        fields[f"{name}{index}"] = f"{offset:+}({pointer}):{param_type}"
    return fields


def kprobe_add_string_array_arg(name: str, param_id: int, offset: int = 0, usr_space: bool = False,
                                size: int = -1, fields: Fields | None = None) -> Fields:
    """Add an array of strings, such as `argv`. See `parse_record_array_field`."""
    return kprobe_add_array_arg(name, param_id, _string_type(usr_space), offset, size, fields)


def eprobe_add_ptr_field(name: str, target_field: str, field_type: str, offset: int = 0,
                         fields: Fields | None = None) -> Fields:
    """Add the value that lies `offset` bytes from where a field of the probed event points."""
    return kprobe_add_raw_field(name, f"{offset:+}(${target_field}):{field_type}", fields)


def eprobe_add_string_field(name: str, target_field: str, offset: int = 0, usr_space: bool = False,
                            fields: Fields | None = None) -> Fields:
    """Add the string that starts `offset` bytes from where a field of the probed event points."""
    return eprobe_add_ptr_field(name, target_field, _string_type(usr_space), offset, fields)


def local_tep() -> ft.tep_handle:
    """Return a handle with the formats of all of this machine's events."""
    handle = ft.tep_handle()
    handle.init_local(ft.dir())
    return handle


def find_event_id(system: str, event: str) -> int:
    """Return the kernel's number for an event, or raise `tep_error`."""
    missing = ft.tep_error(f"Failed to find event {event!r} in system {system!r}")
    if any("/" in name or name in ("", ".", "..") for name in (system, event)):
        raise missing
    try:
        with open(f"{ft.dir()}/events/{system}/{event}/format", "rb") as file:
            file.readline()  # the name; not every event has a file for its id alone
            return int(file.readline().removeprefix(b"ID:"))
    except (OSError, ValueError) as error:
        raise missing from error


class event:
    """An event of the kernel. One that is not `static` need not exist yet."""

    def __init__(self, system: str, name: str, static: bool = True) -> None:
        self.system = system
        self.name = name
        self.evt_id = find_event_id(system, name) if static else -1

    def id(self) -> int:
        """Return the number that `tep_event.id()` gives, or -1 for an unregistered probe."""
        return self.evt_id

    def enable(self, instance: str | None = None) -> None:
        """Record the event in an instance."""
        ft.enable_event(instance, self.system, self.name)

    def disable(self, instance: str | None = None) -> None:
        """Stop recording the event in an instance."""
        ft.disable_event(instance, self.system, self.name)

    def set_filter(self, filter: str, instance: str | None = None) -> None:
        """Record the event only when the filter holds."""
        ft.set_event_filter(self.system, self.name, filter, instance)

    def clear_filter(self, instance: str | None = None) -> None:
        """Remove the filter."""
        ft.clear_event_filter(self.system, self.name, instance)


class kprobe_base(event):
    """An event in the system `tcrunch`, on the kernel function `func`."""

    def __init__(self, name: str, func: str = "") -> None:
        super().__init__(ft.tc_event_system(), name, static=False)
        self.func = func

    def set_function(self, name: str) -> None:
        """Choose the function, before `register()`."""
        self.func = name

    def unregister(self) -> None:
        """Disable the probe in every instance, and remove it."""
        ft.unregister_kprobe(self.name)
        self.evt_id = -1


class kprobe(kprobe_base):
    """A probe on a function's entry. Add its fields, then `register()` it.

    Parameters count from 1, and types are those of kprobe_events, such as `u32`, `s64` or `x64`.
    """

    def __init__(self, name: str, func: str = "") -> None:
        super().__init__(name, func)
        self.fields: Fields = {}

    def add_raw_field(self, name: str, probe: str) -> None:
        """Add a field whose fetch is written as in kprobe_events."""
        self.fields[name] = probe

    def add_arg(self, name: str, param_id: int, param_type: str) -> None:
        """Add a parameter's value."""
        kprobe_add_arg(name, param_id, param_type, self.fields)

    def add_ptr_arg(self, name: str, param_id: int, param_type: str, offset: int = 0) -> None:
        """Add the value that lies `offset` bytes from where a parameter points."""
        kprobe_add_ptr_arg(name, param_id, param_type, offset, self.fields)

    def add_string_arg(
        self, name: str, param_id: int, offset: int = 0, usr_space: bool = False
    ) -> None:
        """Add the string that starts `offset` bytes from where a parameter points."""
        self.add_ptr_arg(name, param_id, _string_type(usr_space), offset)

    def add_array_arg(
        self, name: str, param_id: int, param_type: str, offset: int = 0, size: int = -1
    ) -> None:
        """Follow each pointer of an array parameter into the fields `name0`, `name1` and so on."""
        kprobe_add_array_arg(name, param_id, param_type, offset, size, self.fields)

    def add_string_array_arg(
        self, name: str, param_id: int, offset: int = 0, usr_space: bool = False, size: int = -1
    ) -> None:
        """Add an array of strings, such as `argv`. See `parse_record_array_field`."""
        self.add_array_arg(name, param_id, _string_type(usr_space), offset, size)

    def register(self) -> None:
        """Define the probe in the kernel, until `unregister()` or the end of this process."""
        ft.register_kprobe(self.name, self.func, _fetches(self.fields))
        self.evt_id = find_event_id(self.system, self.name)


class kretval_probe(kprobe_base):
    """A probe on a function's return. Its field `arg1` is `$retval`, untyped."""

    def register(self) -> None:
        """Define the probe in the kernel, until `unregister()` or the end of this process."""
        ft.register_kretprobe(self.name, self.func)
        self.evt_id = find_event_id(self.system, self.name)


def parse_record_array_field(
    event: ft.tep_event, record: ft.tep_record, field: str, size: int = -1
) -> list[Any]:
    """Return the fields `field0`, `field1` and so on, up to the first that is `'(nil)'`."""
    names = event.field_names()
    values: list[Any] = []
    for index in _indices(size):
        name = f"{field}{index}"
        if index and name not in names:
            break
        value = event.parse_record_field(record, name)
        if value == _NIL:
            break
        values.append(value)
    return values


kprobe_parse_record_array_field = parse_record_array_field


class tc_event(event):
    """An event of the kernel. One that is not `static` need not exist yet."""

    def __init__(self, system: str, name: str, static: bool = True) -> None:
        super().__init__(system, name, static)
        _instances.mark_0_4_script()


class _tc_probe(tc_event):
    """A probe in the system `tcrunch`, which is defined in the kernel as long as it lives."""

    def __init__(self, evt: ft.tracefs_dynevent, fields: Fields) -> None:
        super().__init__(evt.system(), evt.event(), static=False)
        self.evt, self.fields = evt, fields
        self.register()

    def register(self) -> None:
        """Define the probe in the kernel, unless it is defined."""
        if self.evt_id < 0:
            self.evt.register()
            self.evt_id = find_event_id(self.system, self.name)


class tc_kprobe(_tc_probe):
    """A probe on a kernel function's entry, with the fields of `kprobe_add_arg` and its kin."""

    def __init__(self, name: str, func: str, fields: Fields) -> None:
        super().__init__(ft.kprobe(name, func, _fetches(fields)), fields)
        self.func = func


class tc_kretval_probe(_tc_probe):
    """A probe on a kernel function's return. Its field `arg1` is `$retval`, untyped."""

    def __init__(self, name: str, func: str) -> None:
        super().__init__(ft.kretprobe(name, func), {})
        self.func = func


class tc_eprobe(_tc_probe):
    """A probe on another event, with the fields of `eprobe_add_ptr_field` and its kin."""

    def __init__(self, name: str, target_event: event, fields: Fields) -> None:
        super().__init__(
            ft.eprobe(name, target_event.system, target_event.name, _fetches(fields)), fields)
        self.target_event = target_event


def short_kprobe_print(tep: ft.tep_handle, events: Iterable[event]) -> None:
    """Leave the probe's address out of what `tep.info()` prints for these events."""
    for probe in events:
        tep.short_kprobe_print(probe.system, probe.name)


class tc_hist:
    """A histogram in the instance NAME_inst, which goes with this object unless it is detached."""

    def __init__(self, name: str, event: event, axes: Mapping[str, str | int],
                 weights: str | Sequence[str] | None, sort_keys: str | Sequence[str] | None,
                 sort_dir: Mapping[str, str | int] | None, find: bool = False) -> None:
        self.name = name
        self.hist = ft.hist(event.system, event.name, axes=axes, name=name)
        for weight in [weights] if isinstance(weights, str) else weights or []:
            self.hist.add_value(weight)
        self.hist.sort_keys(sort_keys or [])
        for key, direction in (sort_dir or {}).items():
            self.hist.sort_key_direction(key, direction)
        self.inst = ft.find_instance(f"{name}_inst") if find else ft.create_instance(f"{name}_inst")
        self.trigger = f"{self.inst.dir()}/events/{event.system}/{event.name}/trigger"
        if not find:
            self.hist.stop(self.inst)  # sets it up, paused

    def __del__(self) -> None:
        if hasattr(self, "inst") and self.is_attached():
            self.inst.delete()

    def __repr__(self) -> str:
        with open(self.trigger) as file:
            return file.read().rstrip()

    def __str__(self) -> str:
        return self.data()

    def start(self) -> None:
        """Begin to count, or go on."""
        self.hist.resume(self.inst)

    resume = start

    def stop(self) -> None:
        """Pause the counting."""
        self.hist.stop(self.inst)

    def data(self) -> str:
        """Return the kernel's table."""
        return self.hist.read(self.inst)

    def clear(self) -> None:
        """Empty the bins."""
        self.hist.clear(self.inst)

    def detach(self) -> None:
        """Let the histogram outlive this process, for `find_hist`."""
        ft.detach(self.inst)

    def attach(self) -> None:
        """Have the histogram go with this object."""
        ft.attach(self.inst)

    def is_attached(self) -> bool:
        """Return whether the histogram goes with this object."""
        return ft.is_attached(self.inst)


def create_hist(name: str, event: event, axes: Mapping[str, str | int],
                weights: str | Sequence[str] | None = None,
                sort_keys: str | Sequence[str] | None = None,
                sort_dir: Mapping[str, str | int] | None = None) -> tc_hist:
    """Make a histogram, which counts from its `start()`."""
    return tc_hist(name, event, axes, weights, sort_keys, sort_dir)


def find_hist(name: str, event: event, axes: Mapping[str, str | int],
              weights: str | Sequence[str] | None = None,
              sort_keys: str | Sequence[str] | None = None,
              sort_dir: Mapping[str, str | int] | None = None) -> tc_hist:
    """Return a histogram that `create_hist` made with the same arguments."""
    return tc_hist(name, event, axes, weights, sort_keys, sort_dir, find=True)


# The start or end of a synthetic event; and a computed field, as a method of tracefs_synth with
# its arguments.
SynthItem = dict[str, Any]
SynthField = tuple[str | bool, ...]


def synth_event_item(event: event, match: str, fields: Sequence[str] | None = None) -> SynthItem:
    """Describe the start or end of a synthetic event: the field to match, and those to keep."""
    kept = list(fields or [])
    return {"event": event, "match": match, "fields": kept, "field_names": [None] * len(kept)}


def synth_field_rename(event: SynthItem, field: str, name: str) -> SynthItem:
    """Give one of the kept fields another name in the synthetic event."""
    event["field_names"][event["fields"].index(field)] = name
    return event


def synth_field_deltaT(name: str = "delta_T", hd: bool = False) -> SynthField:
    """Describe the time between the events: in microseconds, or with `hd` in nanoseconds."""
    return "add_delta_T", name, hd


def synth_field_delta_start(name: str, start_field: str, end_field: str) -> SynthField:
    """Describe the start event's field less the end event's."""
    return "add_delta_start", name, start_field, end_field


def synth_field_delta_end(name: str, start_field: str, end_field: str) -> SynthField:
    """Describe the end event's field less the start event's."""
    return "add_delta_end", name, start_field, end_field


def synth_field_sum(name: str, start_field: str, end_field: str) -> SynthField:
    """Describe the sum of a field of each event."""
    return "add_sum", name, start_field, end_field


class tc_synth(tc_event):
    """A synthetic event, which is defined in the kernel as long as this object lives."""

    def __init__(self, name: str, start_event: SynthItem, end_event: SynthItem,
                 synth_fields: Sequence[SynthField] | None = None,
                 match_name: str | None = None) -> None:
        start, end = start_event["event"], end_event["event"]
        self.synth = ft.synth(name, start.system, start.name, end.system, end.name,
                              start_event["match"], end_event["match"], match_name)
        self.synth.add_start_fields(start_event["fields"], start_event["field_names"])
        self.synth.add_end_fields(end_event["fields"], end_event["field_names"])
        for method, *arguments in synth_fields or []:
            getattr(self.synth, str(method))(*arguments)
        self.synth.register()
        super().__init__("synthetic", name)

    def __repr__(self) -> str:
        return self.synth.repr()
