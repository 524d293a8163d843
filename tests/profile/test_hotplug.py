"""A CPU that comes online during a run is served like the others. Until then, there is a gap."""

import pytest

pytestmark = [pytest.mark.vm, pytest.mark.thorough]

ONLINE = "/sys/devices/system/cpu/cpu1/online"
BRIEF = "void leaf(void) {} int main(void) { leaf(); }"


@pytest.fixture
def offline(machine):
    machine.write(ONLINE, "0")
    yield
    machine.write(ONLINE, "1")


def test_stacks_of_a_command_are_whole_at_once(sonde, program, offline):
    app = program(BRIEF)
    events = sonde.trace("-U", f"{app}:leaf",
                         run=["sh", "-ec", f"echo 1 >{ONLINE}; taskset -c 1 {app}"])
    assert [(one["cpu"], one["ustack"][1]["symbol"]) for one in events] == [(1, "main")]
    assert "incomplete" not in events.summary


def test_each_arrival_is_one_gap(machine, sonde, program, offline):
    """Some checks fall within a CPU's start, and some while its clock stands still."""
    app = program(BRIEF)
    runs = [sonde.start("trace", "-U", f"{app}:leaf") for _ in range(3)]
    for turn in range(1, 21):
        machine.sh(f"echo 0 >{ONLINE}; echo 1 >{ONLINE}")
        for run in runs:
            machine.wait_until(lambda r=run, n=turn: r.process.stderr.count("came online") >= n)
    assert [len(run.stop().summary["gaps"]) for run in runs] == [20] * 3


def test_stacks_of_everyone_and_samples_of_a_script_follow_it(machine, sonde, program, offline):
    app = program(BRIEF)
    stacks = sonde.start("trace", "-U", f"{app}:leaf")
    script = sonde.spawn("script", "-e", 'profile:hz:20 /cpu == 1/ { printf("tick\\n"); }')
    sonde.wait_until_attached(script)
    for turn in 1, 2:
        machine.sh(f"echo 0 >{ONLINE}; echo 1 >{ONLINE}")
        for process in stacks.process, script:
            machine.wait_until(lambda p=process, n=turn: p.stderr.count("CPU 1 came online") == n)
        # It has gone before sonde could look at it in /proc.
        machine.sh(f"kill -STOP {stacks.process.pid}; taskset -c 1 {app};"
                   f"kill -CONT {stacks.process.pid}")
        ticks = script.stdout.count("tick")
        busy = machine.spawn(["taskset", "-c", "1", "sh", "-c", "while :; do :; done"])
        machine.wait_until(lambda before=ticks: script.stdout.count("tick") > before + 2)
        busy.signal(9)
    events = stacks.stop()
    assert [(one["cpu"], one["ustack"][1]["symbol"]) for one in events] == [(1, "main")] * 2
    assert [gap["cause"] for gap in events.summary["gaps"]] == ["cpu_online"] * 2
