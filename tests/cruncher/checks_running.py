"""trace_process, trace_shell_process, iterate_trace and read_trace."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
import warnings

import tracecruncher.ftracepy as ft

from support import (NO_FILE, WORKLOAD, collect, instance_with, plugin, raises, read, script,
                     values, wait_until, write)

SEEKS = "syscalls/sys_enter_lseek"


def has_ended(pid):
    with open(f"/proc/{pid}/stat") as file:
        return file.read().rsplit(")")[-1].split()[0] == "Z"


def check_a_command_is_seen_from_its_execve_to_its_last_switch():
    instance = instance_with("raw_syscalls", "sched/sched_switch")
    ft.tracing_ON(instance)  # what others do before the command starts must not be delivered
    pairs = collect([WORKLOAD, "seek", "1"], instance)
    calls = [pair for pair in pairs if pair[0].name() != "sched_switch"]
    names = [event.name() for event, _ in calls]
    assert (names[0], names[-1]) == ("sys_enter", "sys_enter")
    assert values([calls[0], calls[-1]], "id") == [59, 231]  # execve, exit_group
    pid, = set(values(calls, "common_pid"))
    assert values(pairs[-1:], "prev_pid") == [pid]
    assert [read(file, instance) for file in ("tracing_on", "set_event_pid", "options/event-fork")
            ] == ["1", "", "0"]


def check_descendants_come_in_time_order_across_cpus():
    instance = instance_with(SEEKS)
    ft.set_event_filter(*SEEKS.split("/"), f"fd == {NO_FILE}", instance)
    pairs = collect(["sh", "-c", f"{WORKLOAD} hop 1000 & ({WORKLOAD} hop 1000; :); wait"], instance)
    times = [record.time() for _, record in pairs]
    assert times == sorted(times) and {record.CPU() for _, record in pairs} == {0, 1}
    offsets = {}
    for pid, offset in values(pairs, "common_pid", "offset"):
        offsets.setdefault(pid, []).append(offset)
    assert list(offsets.values()) == [list(range(1000))] * 2


def check_the_top_level_buffer_and_the_default_callback():
    offsets = []
    sys.modules["__main__"].callback = lambda *pair: offsets.extend(values([pair], "offset"))
    ft.enable_event(event="sys_enter_lseek")
    ft.trace_process(argv=[WORKLOAD, "seek", "2"])
    ft.trace_shell_process(process=f"{WORKLOAD} seek 3")
    ft.disable_event(event="sys_enter_lseek")
    assert offsets == [0, 1, 0, 1, 2]


def check_a_command_has_the_environment_signals_and_descriptors_of_any_other():
    report = "(env; grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd) >/run/{}"
    os.environ["SHELL"] = "/bin/bash"
    programs = []
    plugin.named = lambda *pair: programs.extend(values([pair], "filename"))
    ft.trace_shell_process(report.format("traced"), plugin="plugin", callback="named",
                           instance=instance_with("sched/sched_process_exec"))
    subprocess.run(["/bin/bash", "-c", report.format("plain")], check=True)
    del os.environ["SHELL"]
    with open("/run/traced") as traced, open("/run/plain") as plain:
        text = traced.read()
        assert text == plain.read() and f"WORKLOAD={WORKLOAD}" in text
    assert programs[0] == "/bin/bash"


def check_bad_commands_and_callbacks_are_named():
    for argv, fragments in [
        (["no-such-program"], ["Failed to exec 'no-such-program'", "PATH"]),
        (["/etc/passwd"], ["Failed to exec '/etc/passwd'", "Permission denied"]),
        ("ls", ["'argv'"]), ([], ["'argv'"]), (["ls", 1], ["'argv'"]), (["l\0s"], ["'argv'"]),
    ]:
        with raises(ft.tfs_error, *fragments):
            ft.trace_process(argv, "builtins", "print", "foreign")
    with raises(ft.tfs_error, "Failed to import plugin 'no_such_module'"):
        ft.trace_process(["true"], plugin="no_such_module")
    with raises(ft.tfs_error, "Failed to import callback from plugin 'os'", "'sep'"):
        ft.iterate_trace(plugin="os", callback="sep")
    with raises(ChildProcessError):
        os.wait()


def check_an_exception_or_ctrl_c_propagates_and_spares_the_command():
    instance = instance_with(SEEKS)
    ft.set_event_pid(1, instance)
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    for kind, callback in [(ZeroDivisionError, lambda *_: 1 / 0),
                           (SystemExit, lambda *_: sys.exit()),
                           (KeyboardInterrupt, lambda *_: timer.start())]:
        pids = []
        plugin.callback = lambda event, record, pids=pids, act=callback: (
            pids.append(event.get_pid(record)), act())[1]
        with raises(kind):
            ft.trace_process([WORKLOAD, "signalled", "1"], "plugin", "callback", instance)
        assert not has_ended(pids[0])
        os.kill(pids[0], signal.SIGUSR1)
        wait_until(lambda pid=pids[0]: not os.path.exists(f"/proc/{pid}"))
        with raises(ChildProcessError):
            os.wait()
        assert (read("tracing_on", instance), read("set_event_pid", instance)) == ("0", "1")


def check_every_event_is_delivered_or_reported_lost():
    instance, delivered = instance_with(SEEKS), []
    write("buffer_size_kb", "8", instance)

    def stall(event, record):
        if not delivered:
            os.kill(event.get_pid(record), signal.SIGUSR1)
            wait_until(lambda: has_ended(event.get_pid(record)))
        delivered.append(record)

    plugin.callback = stall
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ft.trace_process([WORKLOAD, "signalled", "5000"], "plugin", instance=instance)
    warning, = caught
    assert str(warning.message).startswith(f"{5001 - len(delivered)} events were lost")


def check_a_nested_pid_namespace_is_refused():
    text = "import tracecruncher.ftracepy as ft; ft.trace_process(['true'], 'os', 'abort')"
    done = subprocess.run(["unshare", "--pid", "--fork", sys.executable, "-S", "-c", text],
                          capture_output=True, text=True)
    assert "tfs_error" in done.stderr and "PID namespace" in done.stderr


@contextlib.contextmanager
def once_tracing(instance, action):
    """The thread runs only if the tracing call lets go of the GIL."""
    def wait_and_act():
        wait_until(lambda: read("tracing_on", instance) == "1")
        action()

    thread = threading.Thread(target=wait_and_act)
    thread.start()
    yield
    thread.join()
    assert (read("tracing_on", instance), read("set_event_notrace_pid", instance)) == ("0", "")


def check_iterate_trace_runs_until_the_callback_exits():
    instance = instance_with(SEEKS)
    ft.set_event_filter(*SEEKS.split("/"), f"fd == {NO_FILE}", instance)

    def run(last, status=None):
        def step(event, record):
            offsets.append(event.parse_record_field(record, "offset"))
            with raises(OSError):
                os.lseek(NO_FILE, 77, 0)  # the caller's own events are left out
            if offsets[-1] == last:
                sys.exit(status)

        plugin.step = step
        with once_tracing(instance, lambda: subprocess.run([WORKLOAD, "seek", str(last + 1)])):
            assert ft.iterate_trace(plugin="plugin", callback="step", instance=instance) is None

    offsets = []
    run(2)
    run(1, 0)
    with raises(SystemExit, "3"):
        run(0, 3)
    assert offsets == [0, 1, 2, 0, 1, 0]


def check_ctrl_c_in_iterate_trace_first_delivers_what_happened():
    instance, records = instance_with(SEEKS), {}
    ft.set_event_filter(*SEEKS.split("/"), f"fd == {NO_FILE}", instance)

    def seek_and_interrupt():
        with raises(OSError):
            os.lseek(NO_FILE, 5, 0)
        ft.disable_event(instance)  # the event must be found although it is no longer enabled
        os.kill(os.getpid(), signal.SIGINT)

    # Signals wait while a callback in C runs, so Ctrl-C cannot land inside this one.
    plugin.callback = records.__setitem__
    with once_tracing(instance, seek_and_interrupt), raises(KeyboardInterrupt):
        ft.iterate_trace("plugin", "callback", instance)
    assert values(records.items(), "offset") == [5]


def check_read_trace_prints_text_until_ctrl_c():
    instance, output = instance_with(), io.StringIO()

    def mark_and_interrupt():
        with open(f"{ft.instance_dir(instance)}/trace_marker", "wb") as marker:
            marker.write("é€ \x1b[2J ".encode() + b"\xff end")
        wait_until(lambda: "end\n" in output.getvalue())
        os.kill(os.getpid(), signal.SIGINT)

    with contextlib.redirect_stdout(output):
        with once_tracing(instance, mark_and_interrupt), raises(KeyboardInterrupt):
            ft.read_trace(instance=instance)
    assert output.getvalue().endswith("tracing_mark_write: é€ \\x1b[2J \\xff end\n")


def check_a_fork_in_the_callback_leaves_the_command_and_the_settings_alone():
    done = script(f"""
offsets = []
def callback(event, record):
    if not offsets:
        if not os.fork():
            sys.exit()
        os.wait()
        os.kill(event.get_pid(record), {int(signal.SIGUSR1)})
    offsets.append(event.parse_record_field(record, "offset"))
instance = ft.create_instance(tracing_on=False)
ft.enable_event(instance, "syscalls", "sys_enter_lseek")
ft.trace_process([{WORKLOAD!r}, "signalled", "2"], instance=instance)
print(offsets)
""")
    assert done.communicate() == ("[-1, 0, 1]\n", "")
