"""Calls that began before tracing or outlast it, and what -P selects live and in a recording."""

import json
import re
import signal
import time

import pytest


def wait_for_state(machine, process, state):
    machine.wait_until(lambda: f"State:\t{state}" in machine.read(f"/proc/{process.pid}/status"))


@pytest.fixture
def hang(machine, workload):
    def start(how, state="S", flags=""):
        process = machine.spawn([workload("hangs", flags), how])
        process.wait_for_output("ready")
        wait_for_state(machine, process, state)
        return process
    return start


def calls(events):
    return [event for event in events if "fields" in event]


def watch(sonde, process, *flags, seconds=0.4):
    tracing = sonde.start("syscalls", *flags, "-p", process.pid)
    time.sleep(seconds)
    return tracing.stop()


def report(sonde, folder, *flags):
    text = sonde.run("report", folder, "--format", "json", *flags, check=True).stdout
    return [json.loads(line) for line in text.splitlines()][:-1]


@pytest.mark.parametrize("flags, shown", [
    (["--duration", "100"], True),
    (["--duration", "100000"], False),
    (["--filter", 'fd == 0 && $comm == "hangs"'], True),
    (["--filter", "fd == 1"], False),
    (["--filter", "$latency > 100ms"], True),
    (["--filter", "retval == 1"], False),
    (["--failure"], False),
], ids=str)
def test_a_hang_is_judged_by_what_is_known_of_it(sonde, hang, flags, shown):
    found = calls(watch(sonde, hang("read"), "-e", "read", *flags))
    assert [(call["fields"]["count"], call.get("ret")) for call in found] == [(1, None)] * shown


@pytest.mark.parametrize("flags", [("--duration", "150"), ("--filter", "fd == 0"),
                                   ("--filter", "retval == 1 && count == 1")], ids=str)
def test_a_hang_that_ends_is_one_call_and_the_next_is_another(sonde, hang, flags):
    hung = hang("read")
    tracing = sonde.start("syscalls", "-e", "read", *flags, "-p", hung.pid)
    for _ in range(2):
        time.sleep(0.7)
        hung.write("x")
    time.sleep(0.5)
    found = calls(tracing.stop())
    assert [call.get("ret") for call in found] == [1, 1] + [None] * ("retval" not in flags[1])
    assert "duration_ns" not in found[0] and found[1]["duration_ns"] > 3e8


@pytest.mark.host
def test_a_slow_call_is_shown_while_it_lasts_with_the_same_values(sonde, workload):
    tracer = sonde.spawn("syscalls", "-e", "sendmsg", "--duration", "1", "-o", "-", "--",
                         workload("hangs"), "sendmsg")
    held = tracer.wait_for_output(r'(sendmsg\(.*"tail".*\)) \.\.\.')[1]
    direct = sonde.spawn("syscalls", "-e", "sendmsg", "-o", "-", "--", workload("hangs"), "sendmsg")
    assert held == direct.wait_for_output(r"(sendmsg\(.*\)) \.\.\.")[1]


@pytest.mark.parametrize("flags", [(), ("--max-events", "9")], ids=["kernel", "joined"])
def test_the_summary_has_the_unfinished_call(sonde, hang, flags):
    (row,) = (row for row in watch(sonde, hang("read"), "-S", *flags) if "syscall" in row)
    assert (row["syscall"], row["calls"]) == ("read", 0) and 1e8 < row["unfinished_ns"] < 6e10


@pytest.mark.core
@pytest.mark.parametrize("how, state, mode", [("read", "S", "dwarf"), ("vfork", "D", "dwarf"),
                                              ("read", "S", "fp")])
def test_a_hang_has_both_stacks(machine, sonde, hang, how, state, mode):
    hung = hang(how, state, "-O0 -fno-omit-frame-pointer")
    tracing = sonde.start("trace", "-K", "-U", "--call-graph", mode, "sys:*", "-p", hung.pid)
    time.sleep(0.4)
    (call,) = (event for event in tracing.stop() if event["tid"] == hung.pid)
    assert "main" in [frame.get("symbol") for frame in call["ustack"]]
    judge = re.findall(r"\] (\S+)\+", machine.read(f"/proc/{hung.pid}/stack"))
    assert [frame["symbol"] for frame in call["kstack"]][-3:] == judge[-3:]
    hung.close("stdin")


def test_a_stopped_process_is_in_no_call(machine, sonde, hang):
    hung = hang("read")
    hung.signal(signal.SIGSTOP)
    wait_for_state(machine, hung, "T")
    assert calls(watch(sonde, hung)) == []


@pytest.mark.host
def test_a_hang_is_seen_under_a_debugger(machine, sonde, hang):
    hung = hang("read")
    machine.spawn(["strace", "-p", hung.pid]).wait_for_output(r"read\(0", "stderr")
    wait_for_state(machine, hung, "S")
    (call,) = calls(watch(sonde, hung, "--call-graph", "dwarf"))
    assert "main" in [frame.get("symbol") for frame in call["ustack"]]


@pytest.mark.host
def test_a_recording_has_the_hang(machine, sonde, hang, scratch):
    hung = hang("select")
    recorder = sonde.spawn("record", "-o", scratch / "run", "sys:*", "-p", hung.pid)
    sonde.wait_until_attached(recorder)
    time.sleep(0.6)
    recorder.signal()
    assert recorder.wait() == 0
    pipe = machine.run(["readlink", f"/proc/{hung.pid}/fd/0"]).stdout.strip()
    for flags in [], ["--duration", "100"], ["-P", pipe], ["--filter", "n == 1"]:
        (call,) = report(sonde, scratch / "run", *flags)
        assert (call["event"], call["fields"]["inp"]) == ("pselect6", [0])
    assert report(sonde, scratch / "run", "--duration", "100000") == []
    assert report(sonde, scratch / "run", "-s")[0]["unfinished_ns"] > 1e8


@pytest.mark.core
def test_a_path_selects_what_strace_selects(machine, sonde, workload, scratch):
    file = scratch / "file"
    machine.write(file, "text")

    def run(*command):
        machine.run(["sh", "-c", f'exec "$@" 3<{file}', "sh", *command, workload("hangs"), "use"])

    run("strace", "-qq", "-o", scratch / "judge", "-P", file)
    judge = re.findall(r"^(\w+)\(", machine.read(scratch / "judge"), re.M)
    assert judge.count("pselect6") == judge.count("epoll_ctl") == 2
    run(sonde.path, "syscalls", "--format", "json", "-o", scratch / "live", "-P", file, "--")
    live = calls(map(json.loads, machine.read(scratch / "live").splitlines()))
    assert [call["event"] for call in live] == judge
    for folder, flags in ("plain", []), ("named", ["-y"]):
        run(sonde.path, "record", *flags, "-o", scratch / folder, "sys:*", "--")
        saved = report(sonde, scratch / folder, "-P", file)
        assert [call["event"] for call in saved] == judge
        assert any("paths" in call for call in saved) == bool(flags)
