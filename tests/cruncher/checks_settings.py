"""Instances, tracers, events, filters, options and process lists."""

import os

import tracecruncher.ftracepy as ft

from support import NO_FILE, WORKLOAD, collect, instance_with, path, raises, read, values


def check_instances_are_made_listed_and_destroyed():
    assert ft.dir() == ft.instance_dir() == "/sys/kernel/tracing"
    assert ft.create_instance(name="zeta") == "zeta"
    assert ft.create_instance("alpha beta", False) == "alpha beta"
    made_up = ft.create_instance(tracing_on=False)
    assert ft.get_all_instances() == ["alpha beta", made_up, "zeta"]
    assert ft.instance_dir(instance="zeta") == path("instances/zeta")
    assert [read("tracing_on", name) for name in ft.get_all_instances()] == ["0", "0", "1"]
    assert "[mono]" in read("trace_clock", "zeta")

    ft.destroy_instance(name="zeta")
    assert not os.path.exists(path("instances/zeta"))
    for name in "zeta", "foreign":
        with raises(ft.tfs_error, "Unable to destroy trace instances", name):
            ft.destroy_instance(name)
    for name in made_up, "foreign", "all":
        with raises(ft.tfs_error, "Failed to create new trace instance", name):
            ft.create_instance(name)
    ft.destroy_instance("All")
    assert ft.get_all_instances() == [] and os.listdir(path("instances")) == ["foreign"]


def check_an_unknown_instance_is_a_tfs_error_everywhere():
    calls = {
        (): "instance_dir available_tracers set_current_tracer get_current_tracer tracing_ON "
            "available_event_systems enable_event disable_event event_is_enabled enable_events "
            "disable_events tracing_OFF is_tracing_ON supported_options enabled_options read_trace",
        ("x",): "available_system_events enable_option disable_option option_is_set "
                "clear_kprobe_filter enable_kprobe disable_kprobe kprobe_is_enabled",
        ("x", "y"): "clear_event_filter set_kprobe_filter",
        ("x", "y", "z"): "set_event_filter",
        (1,): "set_event_pid set_ftrace_pid hook2pid",
        ("builtins", "print"): "iterate_trace",
        ("true", "builtins", "print"): "trace_shell_process",
        (("true",), "builtins", "print"): "trace_process",
    }
    for arguments, names in calls.items():
        for name in names.split():
            with raises(ft.tfs_error, "Failed to find instance 'nowhere'"):
                getattr(ft, name)(*arguments, instance="nowhere")


def check_no_name_reaches_outside_its_directory():
    for name in "..", ".", "../events", "foreign/..", "a\nb":
        for argument, call in [
            ("name", ft.create_instance), ("instance", ft.tracing_OFF),
            ("option", ft.disable_option), ("option", ft.option_is_set),
            ("system", ft.available_system_events),
            ("system", lambda name: ft.clear_event_filter(name, "sched_switch")),
            ("event", lambda name: ft.set_event_filter("sched", name, "prev_pid == 1")),
            ("event", ft.clear_kprobe_filter), ("event", ft.unregister_kprobe),
        ]:
            with raises(ft.tfs_error, f"'{argument}' must"):
                call(name)
    with raises(ft.tfs_error, "Failed to enable/disable event"):
        ft.enable_event(system="../instances/foreign/events", event="sched")
    assert read("set_event", "foreign") == ""


def check_tracers():
    instance = instance_with()
    assert set(ft.available_tracers()) == set(read("available_tracers").split()) - {"nop"}
    assert "function" in ft.available_tracers(instance=instance)
    with open(path("set_ftrace_filter", instance), "w") as file:
        file.write("do_sys_openat2")
    ft.set_current_tracer(tracer="function", instance=instance)
    assert ft.get_current_tracer(instance=instance) == "function"
    assert ft.get_current_tracer() == "nop"

    pairs = collect([WORKLOAD, "open", "/none/x"], instance)
    assert [event.name() for event, _ in pairs] == ["function"] * 2
    assert len(set(values(pairs, "ip"))) == 1

    ft.set_current_tracer("", instance)
    ft.set_current_tracer()
    assert read("current_tracer", instance) == "nop"
    with raises(ft.tfs_error, "Tracer 'zero' is not available."):
        ft.set_current_tracer("zero")


def check_listing_of_systems_and_events():
    listed = [line.split(":") for line in read("available_events").split()]
    assert set(ft.available_event_systems()) >= {system for system, _ in listed} | {"ftrace"}
    assert ft.available_event_systems(instance="foreign") == ft.available_event_systems()
    expected = sorted(name for system, name in listed if system == "sched")
    assert ft.available_system_events("sched") == expected
    assert ft.available_system_events(system="sched", instance="foreign") == expected
    with raises(ft.tfs_error, "'zero'"):
        ft.available_system_events("zero")
    with raises(TypeError, "missing", "argument", "'system'"):
        ft.available_system_events(instance="foreign")


def check_events_are_switched_by_any_choice_of_names():
    instance = instance_with()
    signals = ["signal:signal_deliver", "signal:signal_generate"]
    for names, expected in [
        ({"system": "signal"}, signals),
        ({"system": "signal", "event": "all"}, signals),
        ({"system": "signal", "event": "signal_[dg].*"}, signals),
        ({"system": "signal", "event": "signal_deliver"}, signals[:1]),
        ({"system": "ALL", "event": "signal_deliver"}, signals[:1]),
        ({"event": "signal_deliver"}, signals[:1]),
    ]:
        ft.enable_event(instance=instance, **names)
        assert sorted(read("set_event", instance).split()) == expected
        assert ft.event_is_enabled(instance=instance, **names) == "1"
        assert ft.event_is_enabled(instance, "signal") == ("1" if expected == signals else "X")
        assert (ft.event_is_enabled(instance), ft.event_is_enabled()) == ("X", "0")
        ft.disable_event(instance=instance, **names)
        assert ft.event_is_enabled(instance=instance, **names) == "0"
        assert read("set_event", instance) == ""
    for names in ["zero"], ["sched", "zero"], [None, "zero"]:
        with raises(ft.tfs_error, "Failed to enable/disable event", "'zero'"):
            ft.enable_event(instance, *names)
        with raises(ft.tfs_error, "Failed to locate event", "'zero'"):
            ft.event_is_enabled(instance, *names)


def check_lists_of_events():
    instance = instance_with()
    lists = {"systems": ["sched", "signal"], "events": [["sched_switch", "sched_waking"], ["all"]]}
    ft.enable_events(instance=instance, **lists)
    assert sorted(read("set_event", instance).split()) == [
        "sched:sched_switch", "sched:sched_waking", "signal:signal_deliver",
        "signal:signal_generate"]
    ft.disable_events(instance=instance, **lists)
    assert read("set_event", instance) == ""
    for events in [], ["all"]:
        ft.enable_events(instance, ("signal", "task"), *events)
        assert read("events/signal/enable", instance) == read("events/task/enable", instance) == "1"
        ft.disable_events(instance, events="all")
        assert read("set_event", instance) == ""

    for systems, events, message in [
        (["sched"], ["all"], 'Inconsistent "events" argument'),
        (["signal", "sched"], [["all"]], 'Inconsistent "events" argument'),
        (["signal", "sched"], [["all"], [1]], 'Inconsistent "events" argument'),
        ("sched", None, 'Inconsistent "systems" argument'),
        (None, ["sched_switch"], "Failed to enable events for unspecified system"),
        (["sched"], [["zero"]], "Failed to enable/disable event"),
        (["zero"], None, "Failed to enable/disable event"),
    ]:
        with raises(ft.tfs_error, message):
            ft.enable_events(instance, systems, events)
    assert read("set_event", instance) == ""


def check_filters_and_the_kernels_reason_for_a_refusal():
    instance = instance_with("syscalls/sys_enter_lseek")
    where = {"system": "syscalls", "event": "sys_enter_lseek", "instance": instance}
    ft.set_event_filter(filter=f"fd == {NO_FILE} && offset > 2", **where)
    with raises(ft.tfs_error, "Failed to set event filter", "Field not found", "zero == 1"):
        ft.set_event_filter(filter="zero == 1", **where)
    with raises(ft.tfs_error, "'filter' is empty"):
        ft.set_event_filter(filter="", **where)
    assert values(collect([WORKLOAD, "seek", "5"], instance), "offset") == [3, 4]
    ft.clear_event_filter(**where)
    assert read("events/syscalls/sys_enter_lseek/filter", instance) == "none"
    with raises(ft.tfs_error, "Field not found"):
        ft.set_event_filter("sched", "sched_switch", "zero == 1")
    assert read("events/sched/sched_switch/filter") == "none"


def check_the_switch():
    instance = instance_with()
    ft.tracing_ON(instance=instance)
    ft.tracing_OFF()
    assert (ft.is_tracing_ON(instance=instance), ft.is_tracing_ON()) == (True, False)
    assert (read("tracing_on", instance), read("tracing_on")) == ("1", "0")
    ft.tracing_OFF(instance=instance)
    ft.tracing_ON()
    assert ft.is_tracing_ON(instance) is False and ft.is_tracing_ON() is True


def check_process_lists():
    instance, me = instance_with(), os.getpid()
    ft.set_event_pid(pid=1, instance=instance)
    ft.set_event_pid([2, me], instance)
    ft.set_ftrace_pid(pid=[1], instance=instance)
    assert read("set_event_pid", instance).split() == ["1", "2", str(me)]
    assert read("set_ftrace_pid", instance) == "1"

    for fork, expected in ({"fork": True}, "1"), ({}, "1"), ({"fork": False}, "0"):
        ft.hook2pid(pid=3, instance=instance, **fork)
        assert read("options/event-fork", instance) == expected
        assert read("options/function-fork", instance) == expected
    assert read("set_ftrace_pid", instance).split() == ["1", "3"]
    for pid in "1", -1, [4, None], 1 << 70:
        with raises(ft.tfs_error, 'Failed to set PIDs for "set_event_pid"', "'pid'"):
            ft.set_event_pid(pid, instance)
    assert read("set_event_pid", instance).split() == ["1", "2", "3", str(me)]


def check_options():
    instance = instance_with()
    assert ft.supported_options(instance=instance) == sorted(os.listdir(path("options", instance)))
    before = ft.enabled_options(instance=instance)
    assert "overwrite" in before and "overwrite" in ft.enabled_options()
    assert ft.option_is_set(option="event-fork", instance=instance) is False
    ft.enable_option(option="event-fork", instance=instance)
    assert ft.option_is_set("event-fork", instance) is True and not ft.option_is_set("event-fork")
    assert ft.enabled_options(instance) == sorted([*before, "event-fork"])
    ft.disable_option(option="event-fork", instance=instance)
    assert read("options/event-fork", instance) == "0"
    assert "blk_classic" in ft.supported_options() and not ft.option_is_set("blk_classic", instance)
    with raises(ft.tfs_error, 'Failed to set option "no-opt"'):
        ft.enable_option("no-opt", instance)
    with raises(ft.tfs_error, '"no-opt"'):
        ft.option_is_set("no-opt", instance)
