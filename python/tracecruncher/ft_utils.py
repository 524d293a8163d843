"""Events and kprobes as objects, above `ftracepy`."""

import struct
from typing import Any

from . import ftracepy as ft

_DEFAULT_ARRAY_SIZE = 10
_POINTER_SIZE = struct.calcsize("P")
_NIL = "(nil)"


def _indices(size: int) -> range:
    return range(_DEFAULT_ARRAY_SIZE if size < 0 else size)


def _string_type(usr_space: bool) -> str:
    return "ustring" if usr_space else "string"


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
        self.fields: dict[str, str] = {}

    def add_raw_field(self, name: str, probe: str) -> None:
        """Add a field whose fetch is written as in kprobe_events."""
        self.fields[name] = probe

    def add_arg(self, name: str, param_id: int, param_type: str) -> None:
        """Add a parameter's value."""
        self.add_raw_field(name, f"$arg{param_id}:{param_type}")

    def add_ptr_arg(self, name: str, param_id: int, param_type: str, offset: int = 0) -> None:
        """Add the value that lies `offset` bytes from where a parameter points."""
        self.add_raw_field(name, f"{offset:+}($arg{param_id}):{param_type}")

    def add_string_arg(
        self, name: str, param_id: int, offset: int = 0, usr_space: bool = False
    ) -> None:
        """Add the string that starts `offset` bytes from where a parameter points."""
        self.add_ptr_arg(name, param_id, _string_type(usr_space), offset)

    def add_array_arg(
        self, name: str, param_id: int, param_type: str, offset: int = 0, size: int = -1
    ) -> None:
        """Follow each pointer of an array parameter into the fields `name0`, `name1` and so on."""
        for index in _indices(size):
            pointer = f"+{index * _POINTER_SIZE}($arg{param_id})"
            self.add_raw_field(f"{name}{index}", f"{offset:+}({pointer}):{param_type}")

    def add_string_array_arg(
        self, name: str, param_id: int, offset: int = 0, usr_space: bool = False, size: int = -1
    ) -> None:
        """Add an array of strings, such as `argv`. See `parse_record_array_field`."""
        self.add_array_arg(name, param_id, _string_type(usr_space), offset, size)

    def register(self) -> None:
        """Define the probe in the kernel, until `unregister()` or the end of this process."""
        fetches = [f"{name}={fetch}" for name, fetch in self.fields.items()]
        ft.register_kprobe(self.name, self.func, " ".join(fetches))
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
