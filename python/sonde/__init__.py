"""Trace a running Linux system, or read a recording.

    with sonde.trace('c:malloc (arg1 > 4096) arg1', command=["ls"]) as events:
        for event in events:
            print(event.comm, event.fields["arg1"])

    table = sonde.read("run1").columns("openat")
"""

from ._sonde import (Error, Event, Events, NotFoundError, PrivilegeError, ProbeError, UsageError,
                     __version__, read, syscalls, trace)

__all__ = ["Error", "Event", "Events", "NotFoundError", "PrivilegeError", "ProbeError",
           "UsageError", "__version__", "read", "syscalls", "trace"]
