"""What the checks share. They run inside a guest, where importing pytest takes too long."""

import contextlib
import os
import subprocess
import sys
import time
import types

import tracecruncher.ftracepy as ft

WORKLOAD = os.environ["WORKLOAD"]
LEDGER = "/run/sonde/ledger"
NO_FILE = 999
FOREIGN_KPROBES = ["tcrunch/foreign", "other/foreign"]
# The function that opens a struct filename, and how many pointers to the path that starts with.
# The newer one is also called for the workload's last path, which cannot be read.
FILE_OPEN, PATH_COPIES, LAST_LOOKUP = (
    ("do_filp_open", 2, -1) if os.uname().release.startswith("6.") else ("do_file_open", 1, -2))

plugin = sys.modules["plugin"] = types.ModuleType("plugin")


def read(file, instance=None):
    """Reads tracefs without the module under test."""
    with open(path(file, instance)) as stream:
        return stream.read().strip()


def write(file, text, instance=None):
    with open(path(file, instance), "w") as stream:
        stream.write(text)


def path(file, instance=None):
    return "/sys/kernel/tracing/" + (f"instances/{instance}/" if instance else "") + file


def shell(script):
    subprocess.run(["sh", "-ec", script], cwd=path(""), check=True)


def foreign_kprobes_make():
    shell("".join(f"echo 'p:{name} vfs_rmdir' >>kprobe_events\n" for name in FOREIGN_KPROBES))


@contextlib.contextmanager
def raises(kind, *fragments):
    try:
        yield
    except kind as error:
        assert all(fragment in str(error) for fragment in fragments), str(error)
    else:
        raise AssertionError(f"no {kind.__name__}")


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def instance_with(*events):
    instance = ft.create_instance(tracing_on=False)
    for event in events:
        ft.enable_event(instance, *event.split("/"))
    return instance


def collect(argv, instance):
    """The (event, record) pairs of a command."""
    pairs = []
    plugin.callback = lambda event, record: pairs.append((event, record))
    assert ft.trace_process(argv, "plugin", instance=instance) is None
    return pairs


def values(pairs, *fields):
    rows = [tuple(event.parse_record_field(record, field) for field in fields)
            for event, record in pairs]
    return rows if len(fields) > 1 else [value for value, in rows]


def script(text):
    """Starts another interpreter, with `ft` imported."""
    text = "import os, sys, tracecruncher.ftracepy as ft\n" + text
    return subprocess.Popen([sys.executable, "-S", "-c", text], text=True, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
