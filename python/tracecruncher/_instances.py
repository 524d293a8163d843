"""Instances as objects, and the ownership that decides what is removed at exit."""

import glob
import os

from . import _tracefs

# Whether the script has used a name that only trace-cruncher 0.4.1 has. There Ctrl-C makes a
# tracing call return, where otherwise it raises KeyboardInterrupt.
is_0_4_script = False


def mark_0_4_script() -> None:
    global is_0_4_script
    is_0_4_script = True


class Owned:
    """Something in tracefs that goes when this process exits, unless it is detached."""

    def _objects(self) -> list[tuple[str, bool]]:
        """The name of each part in the ledger, and whether it is an instance."""
        raise NotImplementedError

    def _set_attached(self, attached: bool) -> None:
        for name, is_instance in self._objects():
            _tracefs.object_set_owned(name, is_instance, attached)

    def _is_attached(self) -> bool:
        return all(_tracefs.object_is_owned(*part) for part in self._objects())


class tracefs_instance(str, Owned):
    """A trace buffer with its own events and settings. As a string, it is the instance's name."""

    def _objects(self) -> list[tuple[str, bool]]:
        return [(self, True)]

    def dir(self) -> str:
        """Return the instance's directory."""
        return _tracefs.instance_dir(self)

    def reset(self) -> None:
        """Drop the records, the tracer, the events, their filters and triggers, and the pids."""
        _tracefs.set_current_tracer("nop", self)
        _tracefs.disable_event(self)
        # What is still enabled has triggers. One stays while another reads its variables.
        for _ in range(2):
            for event in _tracefs.file_read(self, "set_event").split():
                _tracefs.file_write(self, f"events/{event.replace(':', '/')}/trigger", "")
        for filter in glob.glob("events/*/*/filter", root_dir=self.dir()):
            if _tracefs.file_read(self, filter) != "none":
                _tracefs.file_write(self, filter, "0")
        for file in "set_event_pid", "set_ftrace_pid", "trace", "error_log":
            if os.path.exists(f"{self.dir()}/{file}"):
                _tracefs.file_write(self, file, "")
        _tracefs.tracing_ON(self)

    def delete(self) -> None:
        """Remove the instance, whoever made it."""
        _tracefs.object_remove(self, True)


def create_instance(name: str | None = None, tracing_on: bool = True) -> tracefs_instance:
    """Make an instance that lasts until this process exits."""
    return tracefs_instance(_tracefs.create_instance(name, tracing_on))


def find_instance(name: str) -> tracefs_instance:
    """Return an instance that exists. If another process made it, it stays at exit."""
    mark_0_4_script()
    if not name:
        raise _tracefs.tfs_error("Failed to find trace instance: 'name' is empty")
    _tracefs.instance_dir(name)
    return tracefs_instance(name)


def available_instances() -> list[tracefs_instance]:
    """Return everyone's instances."""
    return [tracefs_instance(name) for name in sorted(os.listdir(f"{_tracefs.dir()}/instances"))]


def attach(object: Owned) -> None:
    """Have an instance or an event removed when this process exits."""
    object._set_attached(True)


def detach(object: Owned) -> None:
    """Let an instance or an event outlive this process."""
    object._set_attached(False)


def is_attached(object: Owned) -> bool:
    """Return whether an instance or an event is removed when this process exits."""
    return object._is_attached()
