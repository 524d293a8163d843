"""Every call comes out in its turn, or is counted as lost."""

import signal

import pytest


@pytest.fixture
def loops(workload):
    return workload("loops")


def numbers(events):
    return [-event["fields"]["pid"] for event in events if "fields" in event]


def serve(machine, loops):
    server = machine.spawn([loops, "serve"])
    server.wait_for_output("made 0")
    return server


def test_threads_that_take_turns_come_out_in_turn(sonde, loops):
    events = sonde.syscalls("-e", "getpgid,getsid", run=[loops, "turns", "2000"])
    assert numbers(events) == list(range(1, 2001))
    assert [event["event"] for event in events if "fields" in event] == ["getpgid", "getsid"] * 1000


def test_a_burst_before_the_exit_is_whole(sonde, loops):
    events = sonde.syscalls("-e", "getpgid", run=[loops, "burst", "10000"])
    assert numbers(events) == list(range(1, 10001))


def test_a_burst_before_ctrl_c_is_whole(machine, sonde, loops):
    server = serve(machine, loops)
    tracing = sonde.start("syscalls", "-e", "getpgid", "-p", server.pid)
    server.write("10000\n")
    server.wait_for_output("made 10000")
    assert numbers(tracing.stop()) == list(range(1, 10001))


@pytest.mark.parametrize("flags", [(), ("--failure",)], ids=["direct", "held"])
def test_delivered_and_lost_add_up_and_no_call_gets_another_result(machine, sonde, loops, flags):
    made = 20_000 if machine.is_vm else 1_000_000
    server = serve(machine, loops)
    tracing = sonde.start("syscalls", "-e", "getpgid", "--buffer-size", "4k", *flags,
                          "-p", server.pid)
    tracing.process.signal(signal.SIGSTOP)
    server.write("1000\n")
    server.wait_for_output("made 1000")
    tracing.process.signal(signal.SIGCONT)
    server.write(f"{made - 1000}\n")
    server.wait_for_output(f"made {made}")
    events = tracing.stop(lost=None)
    assert events.summary["lost"] > 0 and len(events) + events.summary["lost"] == made
    assert len(set(numbers(events))) == len(events)
    assert {event.get("ret") for event in events} <= {-3, None}


def test_the_summary_is_counted_in_the_kernel(machine, sonde, loops):
    made = 20_000 if machine.is_vm else 1_000_000
    (row,) = sonde.syscalls("-s", "-e", "getpgid", "--buffer-size", "4k",
                            run=[loops, "burst", str(made)])
    assert (row["syscall"], row["calls"], row["errors"]) == ("getpgid", made, made)
