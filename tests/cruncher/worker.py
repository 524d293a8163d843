"""Runs the check that each line of its input names, and sees that tracefs is then as it was."""

import gc
import importlib
import os
import sys
import traceback
import warnings

import tracecruncher.ftracepy as ft
from tracecruncher import _instances

from support import FOREIGN_KPROBES, LEDGER, foreign_kprobes_make, path, read, shell

SETTINGS = ["kprobe_events", "dynamic_events", "trace_clock",
            "tracing_on", "current_tracer", "trace_options", "set_event",
            "set_event_pid", "set_event_notrace_pid", "set_ftrace_pid", "set_ftrace_notrace_pid"]


def state():
    return {"instances": sorted(os.listdir(path("instances"))),
            "ledger": os.listdir(LEDGER) if os.path.exists(LEDGER) else [],
            "descriptors": sorted(os.listdir("/proc/self/fd")),
            **{file: read(file) for file in SETTINGS}}


def run(module, name):
    before = state()
    try:
        getattr(importlib.import_module(module), name)()
    finally:
        gc.collect()
        _instances.is_0_4_script = False
        ft.destroy_all_instances()
        ft.unregister_kprobe("ALL")
    after = state()
    changed = {key: (before[key], after[key]) for key in before if before[key] != after[key]}
    assert not changed
    assert all(name in after["kprobe_events"] for name in FOREIGN_KPROBES)


def main():
    warnings.simplefilter("error")
    foreign_kprobes_make()
    shell("mkdir instances/foreign")
    for line in sys.stdin:
        try:
            run(*line.split())
            print("check passed", flush=True)
        except Exception as error:
            report = traceback.TracebackException.from_exception(error, capture_locals=True)
            print(*(text[:3000] for text in report.format()), "check failed", sep="\n", flush=True)
    shell("rmdir instances/foreign\n"
          + "".join(f"echo -:{name} >>kprobe_events\n" for name in FOREIGN_KPROBES))


main()
