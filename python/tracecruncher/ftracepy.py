"""Instances, events, probes, histograms and their records, through tracefs.

Both of trace-cruncher's interfaces are here: that of July 2021 and that of its release 0.4.1.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from . import _instances, _tracefs
from ._events import (available_dynamic_events, eprobe, kprobe, kretprobe, tracefs_dynevent, uprobe,
                      uretprobe)
from ._instances import (attach, available_instances, create_instance, detach, find_instance,
                         is_attached, tracefs_instance)
from ._tracefs import (available_tracers, clear_kprobe_filter, destroy_all_instances,
                       destroy_instance, dir, disable_event, disable_kprobe, disable_option,
                       enable_event, enable_kprobe, enable_option, enabled_options,
                       event_is_enabled, get_all_instances, get_current_tracer, hook2pid,
                       instance_dir, is_tracing_ON, kprobe_is_enabled, option_is_set,
                       register_kprobe, register_kretprobe, registered_kprobe_names,
                       registered_kprobes, set_current_tracer, set_dir, set_event_pid,
                       set_ftrace_loglevel, set_ftrace_pid, set_kprobe_filter, supported_options,
                       tc_error, tc_event_system, tep_error, tep_event, tep_handle, tep_record,
                       tfs_error, trace_process, trace_shell_process, tracing_OFF, tracing_ON,
                       unregister_kprobe)
from ._triggers import hist, synth, tracefs_hist, tracefs_synth
from ._user_trace import py_utrace_context, user_trace, wait

__all__ = [
    "attach", "available_dynamic_events", "available_event_systems", "available_instances",
    "available_system_events", "available_tracers", "clear_error_log", "clear_event_filter",
    "clear_kprobe_filter", "create_instance", "destroy_all_instances", "destroy_instance", "detach",
    "dir", "disable_event", "disable_events", "disable_kprobe", "disable_option", "enable_event",
    "enable_events", "enable_kprobe", "enable_option", "enabled_options", "eprobe", "error_log",
    "event_is_enabled", "find_instance", "get_all_instances", "get_current_tracer", "hist",
    "hook2pid", "instance_dir", "is_attached", "is_tracing_ON", "iterate_trace", "kprobe",
    "kprobe_is_enabled", "kretprobe", "no_arg", "option_is_set", "py_utrace_context", "read_trace",
    "register_kprobe", "register_kretprobe", "registered_kprobe_names", "registered_kprobes",
    "set_current_tracer", "set_dir", "set_event_filter", "set_event_pid", "set_ftrace_loglevel",
    "set_ftrace_pid", "set_kprobe_filter", "supported_options", "synth", "tc_error",
    "tc_event_system", "tep_error", "tep_event", "tep_handle", "tep_record", "tfs_error",
    "trace_process", "trace_shell_process", "tracefs_dynevent", "tracefs_hist", "tracefs_instance",
    "tracefs_synth", "tracing_OFF", "tracing_ON", "unregister_kprobe", "uprobe", "uretprobe",
    "user_trace", "wait",
]


def no_arg() -> str:
    """Return what stands for an optional name that is left out."""
    return ""


def available_event_systems(instance: str | None = None, sort: bool = False) -> list[str]:
    """Return the names of the event systems, which are always sorted."""
    return _tracefs.available_event_systems(instance)


def available_system_events(system: str, instance: str | None = None,
                            sort: bool = False) -> list[str]:
    """Return the names of a system's events, which are always sorted."""
    return _tracefs.available_system_events(system, instance)


def _switch_events(switch: Callable[..., None], args: tuple[Any, ...],
                   kwargs: dict[str, Any]) -> None:
    def by_system(events: Mapping[str, list[str]], instance: str | None = None) -> None:
        _instances.mark_0_4_script()
        switch(instance, list(events), list(events.values()))

    if isinstance(kwargs.get("events", args[0] if args else None), Mapping):
        by_system(*args, **kwargs)
    else:
        switch(*args, **kwargs)


def enable_events(*args: Any, **kwargs: Any) -> None:
    """Enable events: `({system: [event, ...]}, instance)` or `(instance, systems, events)`."""
    _switch_events(_tracefs.enable_events, args, kwargs)


def disable_events(*args: Any, **kwargs: Any) -> None:
    """Disable events, chosen as for `enable_events`."""
    _switch_events(_tracefs.disable_events, args, kwargs)


def set_event_filter(system: str, event: str | None = None, filter: str | None = None,
                     instance: str | None = None) -> None:
    """Record an event, or a system's events, only when the filter holds.

    The filter may also come before the event: it has an operator, which no name has.
    """
    if event and re.search(r"[=<>&~]", event) and not re.search(r"[=<>&~]", filter or ""):
        event, filter = filter, event
    _tracefs.set_event_filter(system, "all" if event is None else event, filter or "", instance)


def clear_event_filter(system: str, event: str = "all", instance: str | None = None) -> None:
    """Remove the filter of an event, or of a system's events."""
    _tracefs.clear_event_filter(system, event, instance)


def _until_interrupted(trace: Callable[..., None], *args: str | None) -> None:
    try:
        trace(*args)
    except KeyboardInterrupt:
        if not _instances.is_0_4_script:
            raise


def read_trace(instance: str | None = None) -> None:
    """Print the trace as it happens, until Ctrl-C."""
    _until_interrupted(_tracefs.read_trace, instance)


def iterate_trace(plugin: str = "__main__", callback: str = "callback",
                  instance: str | None = None) -> None:
    """Call plugin.callback(event, record) for each event, until Ctrl-C or its sys.exit()."""
    _until_interrupted(_tracefs.iterate_trace, plugin, callback, instance)


def error_log(instance: str | None = None) -> str:
    """Return what the kernel has said of the commands that it refused, or '(nil)'."""
    return _tracefs.file_read(instance, "error_log") or "(nil)"


def clear_error_log(instance: str | None = None) -> None:
    """Empty the error log."""
    _tracefs.file_write(instance, "error_log", "")
