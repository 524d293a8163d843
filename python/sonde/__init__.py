"""Trace a running Linux system, or read a recording.

    with sonde.trace('c:malloc (arg1 > 4096) arg1', command=["ls"]) as events:
        for event in events:
            print(event.comm, event.fields["arg1"])

    table = sonde.read("run1").columns("openat")
    sonde.profile(pid=1234, for_=10).save("profile.html")
"""

from ._histogram import Bucket, Histogram
from ._profile import Frame, Profile, Stack, profile
from ._result import Result
from ._script import Map, Repeated, Script, script, tool
from ._sonde import (Error, Event, Events, NotFoundError, PrivilegeError, ProbeError, UsageError,
                     __version__, read, syscalls, trace, why)
from ._table import Row, Table, table
from ._threads import Thread, Threads, Wait, threads
from ._tree import Call, Trees, tree

__all__ = ["Bucket", "Call", "Error", "Event", "Events", "Frame", "Histogram", "Map",
           "NotFoundError", "PrivilegeError", "ProbeError", "Profile", "Repeated", "Result", "Row",
           "Script", "Stack", "Table", "Thread", "Threads", "Trees", "UsageError", "Wait",
           "__version__", "profile", "read", "script", "syscalls", "table", "threads", "tool",
           "trace", "tree", "why"]
