"""Kprobes, through ftracepy and through ft_utils."""

import errno
import os

import tracecruncher.ft_utils as tc
import tracecruncher.ftracepy as ft

from support import (FILE_OPEN, FOREIGN_KPROBES, LAST_LOOKUP, WORKLOAD, collect,
                     foreign_kprobes_make, instance_with, raises, read, values)

OPEN = [WORKLOAD, "open", "/none/file"]


def check_kprobes_are_registered_listed_and_removed():
    assert ft.tc_event_system() == "tcrunch"
    ft.register_kprobe(event="made", function="vfs_mkdir", probe="mode=$arg3:u16")
    ft.register_kretprobe("left", "vfs_mkdir")
    ft.register_kretprobe(event="typed", function="vfs_mkdir", probe="ret=$retval:s32")
    lines = ft.registered_kprobes()
    assert lines == read("kprobe_events").splitlines()
    assert lines[2] == "p:tcrunch/made vfs_mkdir mode=$arg3:u16"
    assert lines[3][0] == "r" and lines[3].endswith(":tcrunch/left vfs_mkdir arg1=$retval")
    assert lines[4].endswith(" ret=$retval:s32")

    ft.unregister_kprobe(event="left")
    assert ft.registered_kprobe_names() == [*FOREIGN_KPROBES, "tcrunch/made", "tcrunch/typed"]
    with raises(ft.tfs_error, "Failed to unregister kprobe 'left'"):
        ft.unregister_kprobe("left")
    ft.unregister_kprobe("ALL")
    assert ft.registered_kprobe_names() == FOREIGN_KPROBES


def check_only_force_touches_the_kprobes_of_others():
    with raises(ft.tfs_error, "Failed to register kprobe 'foreign'", "exists already"):
        ft.register_kprobe("foreign", "vfs_mkdir", "")
    with raises(ft.tfs_error, "another process"):
        ft.unregister_kprobe("foreign")
    ft.unregister_kprobe("foreign", force=True)
    assert ft.registered_kprobe_names() == ["other/foreign"]

    for function in "vfs_mkdir", "vfs_rmdir":
        ft.register_kprobe("twice", function, "")
    assert ft.registered_kprobe_names()[1:] == ["tcrunch/twice"] * 2
    ft.enable_event("foreign", "other")
    ft.unregister_kprobe(event="ALL", force=True)
    assert ft.registered_kprobes() == ft.registered_kprobe_names() == []
    foreign_kprobes_make()


def check_a_refused_probe_carries_the_kernels_reason():
    with raises(ft.tfs_error, "Failed to register kprobe 'bad'", "Invalid $-variable", "x=$zero"):
        ft.register_kprobe("bad", "vfs_mkdir", "x=$zero")
    with raises(ft.tfs_error, "Failed to register kretprobe 'bad'", "no_such_function"):
        ft.register_kretprobe("bad", "no_such_function")


def check_no_argument_adds_a_line_to_kprobe_events():
    extra = "\np:evil/probe vfs_rmdir"
    for argument, arguments in [
        ("event", ("a vfs_rmdir" + extra, "vfs_mkdir", "")), ("event", ("a/b", "vfs_mkdir", "")),
        ("event", ("", "vfs_mkdir", "")), ("event", ("a" * 64, "vfs_mkdir", "")),
        ("event", ("all", "vfs_mkdir", "")),
        ("function", ("a", "vfs_mkdir" + extra, "")), ("function", ("a", "", "vfs_mkdir")),
        ("function", ("a", "vfs_mkdir x=$arg1", "")),
        ("probe", ("a", "vfs_mkdir", "x=$arg1" + extra)), ("probe", ("a", "vfs_mkdir", "#x")),
    ]:
        for register in ft.register_kprobe, ft.register_kretprobe:
            with raises(ft.tfs_error, f"'{argument}'"):
                register(*arguments)
    assert ft.registered_kprobe_names() == FOREIGN_KPROBES


def check_kprobes_are_switched_and_filtered():
    ft.register_kprobe("opens", "do_sys_openat2", "file=+0($arg2):ustring")
    where = {"event": "opens", "instance": instance_with()}
    ft.enable_kprobe(**where)
    assert (ft.kprobe_is_enabled(**where), ft.kprobe_is_enabled("opens")) == ("1", "0")
    ft.set_kprobe_filter(filter='file ~ "/none/*"', **where)
    with raises(ft.tfs_error, "Failed to set kprobe filter", "Field not found"):
        ft.set_kprobe_filter(filter="zero == 1", **where)
    assert values(collect(OPEN, where["instance"]), "file") == ["/none/file"]
    ft.clear_kprobe_filter(**where)
    assert values(collect(OPEN, where["instance"]), "file") == ["/none/file", "(nil)"]
    ft.disable_kprobe(**where)
    assert ft.kprobe_is_enabled(**where) == "0"
    with raises(ft.tfs_error, "'zero'"):
        ft.enable_kprobe("zero")


def check_static_events_as_objects():
    number = int(read("events/syscalls/sys_enter_lseek/id"))
    assert tc.find_event_id(system="syscalls", event="sys_enter_lseek") == number
    event, instance = tc.event(system="syscalls", name="sys_enter_lseek"), instance_with()
    assert event.id() == number and tc.event("no", "such", static=False).id() == -1
    event.enable(instance=instance)
    event.set_filter(filter="offset == 1", instance=instance)
    assert values(collect([WORKLOAD, "seek", "3"], instance), "offset") == [1]
    event.clear_filter(instance=instance)
    event.disable(instance=instance)
    assert read("events/syscalls/sys_enter_lseek/filter", instance) == "none"
    assert read("set_event", instance) == ""
    for system, name in ("sched", "zero"), ("sched/../sched", "sched_switch"):
        with raises(ft.tep_error, system, name):
            tc.event(system, name)


def check_each_kind_of_argument():
    probe, instance = tc.kprobe(name="opens"), instance_with()
    assert isinstance(probe, tc.kprobe_base) and isinstance(probe, tc.event)
    probe.set_function(name="do_sys_openat2")
    probe.add_raw_field(name="who", probe="$comm")
    probe.add_arg(name="dfd", param_id=1, param_type="s32")
    probe.add_ptr_arg(name="mode", param_id=3, param_type="x64", offset=8)
    probe.add_string_arg(name="tail", param_id=2, offset=6, usr_space=True)
    probe.add_string_arg("file", 2)
    probe.register()
    assert "tail=+6($arg2):ustring file=+0($arg2):string" in read("kprobe_events")
    probe.enable(instance)
    pairs = collect(OPEN, instance)
    assert {event.id() for event, _ in pairs} == {probe.id()}
    assert values(pairs, "who", "dfd", "mode", "tail", "file")[0] == (
        "workload", -100, 0o640, "file", "/none/file")


def check_arrays_of_pointers():
    # On x86-64 the wrapper's parameter is the saved registers, and the argv pointer is in si.
    raw = tc.kprobe("wrapper", func="__x64_sys_execve")
    for index in range(5):
        raw.add_raw_field(f"argv{index}", f"+0(+{8 * index}(+104($arg1))):ustring")

    # A struct filename starts with a pointer to the kernel's copy of the path.
    probe = tc.kprobe("lookup", FILE_OPEN)
    probe.add_string_array_arg(name="name", param_id=2, offset=1, usr_space=False, size=1)
    probe.add_array_arg(name="byte", param_id=2, param_type="u8", offset=2, size=1)
    probe.add_string_array_arg("many", 2, usr_space=True)
    assert [name for name in probe.fields if "many" in name] == [f"many{i}" for i in range(10)]
    assert probe.fields["many9"] == "+0(+72($arg2)):ustring"
    instance = instance_with()
    for each in raw, probe:
        each.register()
        each.enable(instance)

    first, *rest = collect(OPEN, instance)
    last = rest[LAST_LOOKUP]
    assert tc.parse_record_array_field(*first, "argv") == OPEN
    assert tc.parse_record_array_field(event=first[0], record=first[1], field="argv",
                                       size=2) == OPEN[:2]
    assert tc.parse_record_array_field(*last, "name") == ["none/file"]
    assert tc.parse_record_array_field(*last, "byte") == [ord("o")]
    with raises(ft.tep_error, "'zero0'"):
        tc.parse_record_array_field(*last, "zero")


def check_a_return_probe():
    probe, instance = tc.kretval_probe(name="opened", func="do_sys_openat2"), instance_with()
    probe.register()
    probe.enable(instance)
    results = values(collect(OPEN, instance), "arg1")
    assert [result % 2**32 for result in results] == [2**32 - errno.ENOENT, 2**32 - errno.EFAULT]
    # The register is unsigned, unless the kernel takes the function's type from BTF.
    assert (min(results) < 0) == ("field:u64 arg1" not in read("events/tcrunch/opened/format"))


def check_unregister_disables_everywhere_first():
    probe, gone = tc.kprobe("made", "vfs_mkdir"), instance_with()
    probe.add_arg("mode", 3, "u16")
    probe.register()
    probe.set_filter("mode == 1")
    probe.clear_filter()
    for instance in None, "foreign", gone:
        probe.enable(instance)
    probe.disable()
    probe.enable()
    ft.destroy_instance(gone)
    probe.unregister()
    assert probe.id() == -1 and not os.path.exists(ft.dir() + "/events/tcrunch/made")
