"""Handles, events and records: their values, their lifetimes and their memory."""

import ctypes
import gc
import os
import sys

import tracecruncher.ft_utils as tc
import tracecruncher.ftracepy as ft

from support import (FILE_OPEN, LAST_LOOKUP, NO_FILE, PATH_COPIES, WORKLOAD, collect,
                     instance_with, plugin, raises, read, values, write)

PATH_ADDRESS = 0x7100000000
COMMON = ["common_type", "common_flags", "common_preempt_count", "common_pid"]


def check_handles_find_events():
    handle = ft.tep_handle()
    with raises(ft.tc_error, "init_local"):
        handle.get_event("sched", "sched_switch")
    handle.init_local(dir=ft.instance_dir("foreign"), systems=["signal", "task"])
    event = handle.get_event(system="signal", name="signal_deliver")
    assert event.name() == "signal_deliver"
    assert event.id() == int(read("events/signal/signal_deliver/id"))
    assert event.field_names() == [*COMMON, "sig", "errno", "code", "sa_handler", "sa_flags"]
    with raises(ft.tep_error, "'sched_switch'"):
        handle.get_event("sched", "sched_switch")
    with raises(ft.tfs_error, "Failed to get local events from 'no_dir'"):
        handle.init_local("no_dir", ["sched"])
    with raises(ft.tfs_error, 'Inconsistent "systems" argument'):
        handle.init_local(ft.dir(), 7)
    with raises(TypeError, "function missing required argument 'dir'"):
        handle.init_local(systems=["sched"])
    for kind in ft.tep_event, ft.tep_record:
        with raises(TypeError):
            kind()


def check_integers_keep_their_sign_and_width():
    types = ["u8", "s8", "u16", "s16", "u32", "s32", "x32", "u64", "s64"]
    ft.register_kprobe("opens", "do_sys_openat2", " ".join(f"{t}=+0($arg2):{t}" for t in types))
    pairs = collect([WORKLOAD, "open", b"\xfe" * 8 + b"/x"], instance_with("tcrunch/opens"))
    assert values(pairs, *types)[0] == tuple(
        int.from_bytes(b"\xfe" * (int(t[1:]) // 8), "little", signed=t[0] == "s") for t in types)


def check_pointers_arrays_and_bytes_that_are_not_utf8():
    ft.register_kprobe("opens", "do_sys_openat2",
                       "file=+0($arg2):ustring bytes=+0($arg2):u8[3] shorts=+0($arg2):s16[2]")
    ft.register_kprobe("lookup", FILE_OPEN, f"names=+0($arg2):string[{PATH_COPIES}] after=$comm")
    instance = instance_with("tcrunch/opens", "tcrunch/lookup", "syscalls/sys_enter_openat",
                             "syscalls/sys_exit_openat", "raw_syscalls/sys_enter",
                             "sched/sched_process_exec", "sched/sched_process_exit")
    ft.set_event_filter("raw_syscalls", "sys_enter", "id == 257", instance)  # openat
    name = b"/\xff\xfe\xc3\xa9/x"
    named = {}
    for pair in collect([WORKLOAD, "open", name], instance):
        named.setdefault(pair[0].name(), []).append(pair)

    assert values(named["opens"], "file") == [os.fsdecode(name), "(nil)"]
    assert values(named["opens"], "bytes", "shorts")[0] == ([47, 255, 254], [-209, -15362])
    assert values(named["lookup"], "names", "after")[LAST_LOOKUP] == (
        [os.fsdecode(name)] * PATH_COPIES, "workload")
    assert values(named["sys_enter_openat"], "dfd", "filename") == [(-100, PATH_ADDRESS), (-100, 8)]
    assert values(named["sys_exit_openat"], "ret") == [-2, -14]
    arguments = values(named["sys_enter"], "args")[0]
    assert len(arguments) == 6 and arguments[1:4] == [PATH_ADDRESS, os.O_WRONLY | os.O_CREAT, 0o640]
    assert values(named["sched_process_exec"], "filename") == [WORKLOAD]
    assert values(named["sched_process_exit"], "comm") == ["workload"]

    event, record = named["sched_process_exit"][0]
    assert event.get_pid(record=record) == event.parse_record_field(record=record, field="pid")
    with raises(ft.tep_error, "Failed to find field 'com'", "did you mean 'comm'"):
        event.parse_record_field(record, "com")
    with raises(ft.tep_error, "not a record of event 'sched_process_exit'"):
        event.parse_record_field(named["opens"][0][1], "pid")
    with raises(TypeError, "tep_record"):
        event.get_pid(event)


def check_markers_and_stacks_fill_their_record():
    instance = instance_with()
    marker = f"{ft.instance_dir(instance)}/trace_marker"
    assert values(collect(["sh", "-c", f"echo hello >{marker}"], instance), "buf") == ["hello\n"]
    ft.enable_event(instance, "sched", "sched_process_exit")
    ft.enable_option("stacktrace", instance)
    (size, frames), = values(collect([WORKLOAD, "seek", "0"], instance)[1:], "size", "caller")
    assert size > 1 and len(frames) >= size and all(frame >> 63 for frame in frames[:size])


def check_events_and_records_outlive_everything():
    ft.register_kprobe("opens", "do_sys_openat2", "file=+0($arg2):ustring")
    instance = instance_with("tcrunch/opens")
    handle = tc.local_tep()
    looked_up = handle.get_event("tcrunch", "opens")
    (event, record), _ = collect([WORKLOAD, "open", "/none/kept"], instance)
    collect([WORKLOAD, "open", "/none/over"], instance)
    handle.init_local(ft.dir(), ["signal"])
    del handle
    ft.destroy_all_instances()
    ft.unregister_kprobe("ALL")
    gc.collect()
    reused = [bytes([255]) * size for size in range(2000)]
    for each in event, looked_up:
        assert each.name() == "opens" and each.field_names()[-1] == "file"
        assert each.parse_record_field(record, "file") == "/none/kept"
    assert record.time() > 0 and record.CPU() in (0, 1) and reused


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in
                "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keep".split()]


def memory_in_use():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    gc.collect()
    return sys.getallocatedblocks(), mallinfo().uordblks


def check_nothing_leaks_over_100000_events():
    instance = instance_with("syscalls/sys_enter_lseek")
    write("buffer_size_kb", "8192", instance)
    seen = {"count": 0}

    def callback(event, record):
        assert event.parse_record_field(record, "offset") == seen["count"]
        assert event.parse_record_field(record, "fd") == NO_FILE
        seen.update(count=seen["count"] + 1, event=event, record=record,
                    rest=(event.get_pid(record), event.name(), record.time(), record.CPU()))

    def measure(count):
        seen["count"] = 0
        ft.trace_process([WORKLOAD, "seek", str(count)], "plugin", instance=instance)
        assert seen["count"] == count
        counts = [sys.getrefcount(each) for each in (seen["event"], seen["record"], callback)]
        return counts, sys.getrefcount(None), *memory_in_use()

    plugin.callback = callback
    before, after = measure(1000), measure(100_000)
    assert after[0] == before[0]
    assert abs(after[1] - before[1]) < 100 and after[2] - before[2] < 100
    assert after[3] - before[3] < 300_000  # the smallest leak for each event would be 3.2 MB
