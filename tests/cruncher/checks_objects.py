"""The interface of trace-cruncher 0.4.1: objects, histograms, synthetic events and user probes."""

import re
import signal
import subprocess

import tracecruncher.ft_utils as tc
import tracecruncher.ftracepy as ft
from tracecruncher import _tracefs

from support import (NO_FILE, WORKLOAD, collect, instance_with, path, raises, read, script, values,
                     wait_until)

OPEN = [WORKLOAD, "open", "/none/\x1b[2J"]


def check_instances_are_objects():
    instance = ft.create_instance("mine")
    assert instance.dir() == path("instances/mine") and ft.is_attached(instance)
    assert ft.available_instances() == ["foreign", "mine"]
    assert not ft.is_attached(ft.find_instance("foreign"))
    with raises(ft.tfs_error, "does not exist"):
        ft.find_instance("none")
    ft.enable_events({"signal": ["signal_deliver"], "task": ["all"]}, instance)
    ft.disable_events(instance=instance, events={"task": ["all"]})
    assert read("set_event", instance) == "signal:signal_deliver"
    ft.set_event_filter("signal", "sig == 2", "signal_deliver", instance)
    assert read("events/signal/signal_deliver/filter", instance) == "sig == 2"
    with raises(ft.tfs_error):
        ft.set_event_filter(system="signal", event="signal_deliver", filter="none == 1",
                            instance=instance)
    assert "none == 1" in ft.error_log(instance)
    ft.clear_error_log(instance)
    assert ft.error_log(instance) == "(nil)"
    ft.hist("task", "task_rename", key="pid").start(instance)
    instance.reset()
    assert not read("set_event", instance)
    assert read("events/signal/signal_deliver/filter", instance) == "none"
    instance.delete()
    assert ft.available_instances() == ["foreign"]


def check_only_detached_objects_outlive_their_script():
    child = script("""
kept, gone = ft.kprobe("kept", "vfs_mkdir", ""), ft.kprobe("gone", "vfs_mkdir", "")
ft.detach(kept)
kept.register()
gone.register()
ft.detach(ft.create_instance("kept"))
pair = ft.synth("pair", "syscalls", "sys_enter_openat", "syscalls", "sys_exit_openat",
                "common_pid", "common_pid")
pair.add_start_fields(["filename"])
pair.register()
name = ft.eprobe("name", "synthetic", "pair", "name=+0($filename):ustring")
name.register()
name.enable(ft.create_instance(tracing_on=False))
watched = ft.create_instance("watched", tracing_on=False)
print("ready", flush=True)
ft.read_trace(watched)
print("returned")""")
    assert child.stdout.readline() == "ready\n", child.communicate()
    wait_until(lambda: read("tracing_on", "watched") == "1")
    assert [event.event() for event in ft.available_dynamic_events("eprobe synthetic")] == [
        "pair", "name"]
    child.send_signal(signal.SIGINT)
    assert child.communicate() == ("returned\n", "")
    assert ft.available_instances() == ["foreign", "kept"]
    left = [event for event in ft.available_dynamic_events() if event.event() != "foreign"]
    assert [(event.system(), event.event(), event.address()) for event in left] == [
        ("tcrunch", "kept", "vfs_mkdir")]
    left[0].unregister()
    ft.attach(ft.find_instance("kept"))


def check_probes_print_their_records():
    fields = tc.kprobe_add_string_arg("file", 2, usr_space=True)
    tc.kprobe_add_ptr_arg("mode", 3, "u64", 8, fields)
    probe = tc.tc_kprobe("open", "do_sys_openat2", fields)
    entered = tc.tc_eprobe("entered", tc.tc_event("syscalls", "sys_enter_openat"),
                           tc.eprobe_add_string_field("file", "filename", usr_space=True))
    instance = ft.create_instance(tracing_on=False)
    assert probe.evt.is_enabled(instance) == "0" and not probe.evt.is_enabled(instance)
    probe.enable(instance)
    entered.enable(instance)
    probe.evt.set_filter("mode != 0", instance)
    assert probe.evt.is_enabled(instance) and probe.evt.get_filter(instance) == "mode != 0"
    first, second, _ = collect(OPEN, instance)
    assert [first[0].id(), second[0].id()] == [entered.id(), probe.id()]
    tep = ft.tep_handle()
    assert tep.info(*first).strip() == r'file="/none/\x1b[2J"'
    assert re.fullmatch(r'\(\w+\) file="/none/\\x1b\[2J" mode=416', tep.info(*second))
    tc.short_kprobe_print(tep, [probe])
    assert tep.info(*second) == r' file="/none/\x1b[2J" mode=416'
    process = tep.process(*second)
    assert re.fullmatch(rf"\S+-{second[0].get_pid(second[1])}", process)
    assert f"{process} cpu={second[1].CPU()} open: " in tep.event_record(*second)


def check_a_histogram_counts_a_known_workload():
    def bins():
        return re.findall(rf"fd: +{NO_FILE} }} hitcount: +(\d+) +offset: +(\d+)", hist.data())

    hist = tc.create_hist("seeks", tc.tc_event("syscalls", "sys_enter_lseek"), {"fd": "n"},
                          ["offset"], ["offset"], {"offset": "desc"})
    for action, expected in [(hist.stop, []), (hist.start, [("5", "10")]),
                             (hist.stop, [("5", "10")]), (hist.resume, [("10", "20")]),
                             (hist.clear, [("5", "10")])]:
        action()
        subprocess.run([WORKLOAD, "seek", "5"], check=True)
        assert bins() == expected
    assert "sort=offset.descending" in repr(hist)
    with raises(ft.tfs_error, "Invalid name"):
        ft.hist("syscalls", "sys_enter_lseek", key="fd:pause")
    with raises(ft.tfs_error, "Invalid type", "sym_offset"):
        ft.hist("syscalls", "sys_enter_lseek", key="fd", type="symbol")


def check_a_synthetic_event_joins_two():
    start = tc.synth_event_item(tc.tc_event("syscalls", "sys_enter_lseek"), "common_pid",
                                ["offset"])
    end = tc.synth_event_item(tc.tc_event("syscalls", "sys_exit_lseek"), "common_pid", ["ret"])
    joined = tc.tc_synth("seek", tc.synth_field_rename(start, "offset", "wanted"), end, [
        tc.synth_field_deltaT(hd=True), tc.synth_field_sum("sum", "offset", "__syscall_nr"),
        tc.synth_field_delta_start("less", "fd", "__syscall_nr")], match_name="pid")
    instance = instance_with("syscalls/sys_exit_lseek")
    joined.enable(instance)
    pairs = collect([WORKLOAD, "seek", "3"], instance)
    number = values([pair for pair in pairs if pair[0].id() != joined.id()], "__syscall_nr")[0]
    pairs = [pair for pair in pairs if pair[0].id() == joined.id()]
    assert values(pairs, "wanted", "sum", "less") == [
        (offset, offset + number, NO_FILE - number) for offset in range(3)]
    assert values(pairs, "pid") == values(pairs, "common_pid")
    assert all(0 < time < 10**11 for time in values(pairs, "delta_T"))
    with raises(ft.tfs_error, "'ofset'", "whence"):
        joined.synth.add_start_fields(["ofset"])


def check_user_probes_see_entries_and_returns():
    offset = dict(_tracefs.file_functions(WORKLOAD))["twice"]
    instance = ft.create_instance(tracing_on=False)
    probes = [ft.uprobe("entry", WORKLOAD, offset), ft.uretprobe("end", WORKLOAD, offset,
                                                                 "result=$retval:s32")]
    for probe in probes:
        probe.register()
        probe.enable(instance)
    pairs = collect([WORKLOAD, "twice", "-3"], instance)
    assert [event.name() for event, _ in pairs] == ["entry", "end"] * 2
    assert values(pairs[1::2], "result") == [-6, -12]
    assert not ft.available_dynamic_events("uretprobe")  # the kernel's would harm the program
    with raises(ft.tfs_error, "no function starts"):
        ft.uretprobe("inside", WORKLOAD, offset + 1).register()

    child = script(f"""
trace = ft.user_trace(argv=[{WORKLOAD!r}, "twice", "1"])
trace.add_function("main")
trace.add_function("twic?")
trace.add_ret_function("twice")
instance = ft.create_instance(tracing_on=False)
trace.enable(instance, wait=True)
print(open(instance.dir() + "/trace").read())""")
    output, errors = child.communicate()
    assert not errors and re.findall(r"\d: (\w+):", output) == ["main", *["twice", "r_twice"] * 2]


def check_wait_ends_by_time_and_can_kill():
    with subprocess.Popen(["sleep", "1000"]) as sleeper:
        ft.wait(pids=[sleeper.pid], time=10)
        assert sleeper.poll() is None
        ft.wait(pids=[sleeper.pid], kill=True, time=10)
        ft.wait(signals=[], pids=[sleeper.pid])
    assert sleeper.returncode == -signal.SIGTERM
