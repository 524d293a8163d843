"""Dynamic events as objects: probes on the kernel, on programs and on other events."""

import contextlib
import os
import re

from . import _tracefs
from ._instances import Owned, mark_0_4_script
from ._tracefs import tfs_error

_KINDS = ("kprobe", "kretprobe", "uprobe", "uretprobe", "eprobe", "synthetic")
_RESULT_REGISTER = {"x86_64": "%ax", "aarch64": "%x0"}[os.uname().machine]


class State(str):
    """'1' or '0', as in an `enable` file. It is true only if it is '1'."""

    def __bool__(self) -> bool:
        return self == "1"


class Event(Owned):
    """An event that is defined by `register()`, and goes with this object unless it is detached."""

    def __init__(self, system: str, name: str) -> None:
        mark_0_4_script()
        self._system, self._name = system, name
        self._is_defined_here = False
        self._goes_at_exit = True

    def __del__(self) -> None:
        # An event that another still builds on is left for the process's exit.
        with contextlib.suppress(tfs_error):
            if self._is_defined_here and self._is_attached():
                self.unregister()

    def _objects(self) -> list[tuple[str, bool]]:
        return [(f"{self._system}/{self._name}", False)]

    def _exists(self) -> bool:
        return os.path.isdir(f"{_tracefs.dir()}/events/{self._system}/{self._name}")

    def _set_attached(self, attached: bool) -> None:
        self._goes_at_exit = attached
        if self._exists():
            super()._set_attached(attached)

    def _is_attached(self) -> bool:
        return super()._is_attached() if self._exists() else self._goes_at_exit

    def _define(self) -> None:
        raise NotImplementedError

    def register(self) -> None:
        """Define the event in the kernel."""
        if self._exists():
            raise tfs_error(f"Failed to register dynamic event '{self._name}': it exists already")
        try:
            self._define()
        except tfs_error:
            for part in reversed(self._objects()):
                if _tracefs.object_is_owned(*part):
                    _tracefs.object_remove(*part)
            raise
        self._is_defined_here = True
        self._set_attached(self._goes_at_exit)

    def unregister(self) -> None:
        """Disable the event in every instance, and remove it."""
        for part in reversed(self._objects()):
            _tracefs.object_remove(*part)
        self._is_defined_here = False

    def enable(self, instance: str | None = None) -> None:
        """Record the event in an instance."""
        _tracefs.enable_event(instance, self._system, self._name)

    def disable(self, instance: str | None = None) -> None:
        """Stop recording the event in an instance."""
        _tracefs.disable_event(instance, self._system, self._name)

    def is_enabled(self, instance: str | None = None) -> State:
        """Return whether an instance records the event."""
        return State(_tracefs.event_is_enabled(instance, self._system, self._name))

    def set_filter(self, filter: str, instance: str | None = None) -> None:
        """Record the event only when the filter holds."""
        _tracefs.set_event_filter(self._system, self._name, filter, instance)

    def get_filter(self, instance: str | None = None) -> str:
        """Return the filter, or 'none'."""
        return _tracefs.file_read(instance, f"events/{self._system}/{self._name}/filter")

    def clear_filter(self, instance: str | None = None) -> None:
        """Remove the filter."""
        _tracefs.clear_event_filter(self._system, self._name, instance)


class tracefs_dynevent(Event):
    """A probe of one of the kinds that `available_dynamic_events` lists."""

    def __init__(self, kind: str, system: str, name: str, place: str, fetches: str) -> None:
        super().__init__(system, name)
        self._kind, self._place, self._fetches = kind, place, fetches

    def event(self) -> str:
        """Return the event's name."""
        return self._name

    def system(self) -> str:
        """Return the event's system."""
        return self._system

    def address(self) -> str:
        """Return the function, file and offset, or event that is probed."""
        return self._place

    def probe(self) -> str:
        """Return the definitions of the event's fields."""
        return self._fetches

    def _define(self) -> None:
        if self._kind == "uretprobe":
            self._define_at_returns()
        else:
            letter = {"kretprobe": "r", "eprobe": "e"}.get(self._kind, "p")
            _tracefs.event_define(letter, self._system, self._name, self._place, self._fetches)

    def _define_at_returns(self) -> None:
        """The kernel's own return probe would replace return addresses, which kills a program
        that throws an exception or switches stacks."""
        file, offset = self._place.rsplit(":", 1)
        returns, tail_jumps, are_all = _tracefs.function_exits(file, int(offset, 0))
        if not are_all or not returns + tail_jumps or (tail_jumps and "$retval" in self._fetches):
            raise tfs_error(
                f"Failed to register uretprobe '{self._name}': no function starts at {offset} that "
                "ends only in its own return instructions; sonde.trace('r:…') follows tail calls")
        for place in returns + tail_jumps:
            _tracefs.event_define("p", self._system, self._name, f"{file}:{place:#x}",
                                  self._fetches.replace("$retval", _RESULT_REGISTER))


def _own(kind: str, name: str, place: str, fetches: str | None) -> tracefs_dynevent:
    return tracefs_dynevent(kind, _tracefs.tc_event_system(), name, place, fetches or "")


def kprobe(event: str, function: str, probe: str) -> tracefs_dynevent:
    """Describe a probe on a kernel function."""
    return _own("kprobe", event, function, probe)


def kretprobe(event: str, function: str, probe: str = "$retval") -> tracefs_dynevent:
    """Describe a probe on a kernel function's return."""
    return _own("kretprobe", event, function, probe)


def eprobe(event: str, target_system: str, target_event: str,
           fetch_fields: str) -> tracefs_dynevent:
    """Describe a probe on another event."""
    return _own("eprobe", event, f"{target_system}.{target_event}", fetch_fields)


def uprobe(event: str, file: str, offset: int, fetch_args: str | None = None) -> tracefs_dynevent:
    """Describe a probe on the instruction at an offset of a file."""
    return _own("uprobe", event, f"{os.path.abspath(file)}:{offset:#x}", fetch_args)


def uretprobe(event: str, file: str, offset: int,
              fetch_args: str | None = None) -> tracefs_dynevent:
    """Describe a probe on the return of the function that starts at an offset of a file."""
    return _own("uretprobe", event, f"{os.path.abspath(file)}:{offset:#x}", fetch_args)


def available_dynamic_events(type: str | None = None) -> list[tracefs_dynevent]:
    """Return everyone's dynamic events, or those of the kinds that `type` lists."""
    wanted = re.findall(r"\w+", type or "") or _KINDS
    if unknown := set(wanted) - set(_KINDS):
        raise tfs_error(f"Unknown type '{unknown.pop()}': the types are {', '.join(_KINDS)}")
    found: dict[tuple[str, str], tracefs_dynevent] = {}
    for letter, system, name, rest in re.findall(
            r"^([prse])\d*:(\w+)/(\w+)\s*(.*)", _tracefs.file_read(None, "dynamic_events"), re.M):
        place, _, fetches = ("", "", rest) if letter == "s" else rest.partition(" ")
        space = "u" if "/" in place else "k"
        kind = {"p": f"{space}probe", "r": f"{space}retprobe", "e": "eprobe", "s": "synthetic"}
        if kind[letter] in wanted:
            found.setdefault((system, name),
                             tracefs_dynevent(kind[letter], system, name, place, fetches))
    return list(found.values())
