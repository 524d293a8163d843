"""No call goes unseen because another task was preempted inside one of sonde's programs."""

import re

import pytest

CALLS = 1500


@pytest.mark.vm("7.3")
@pytest.mark.thorough
@pytest.mark.parametrize("arguments", [
    ["syscalls", "-e", "getpriority"],
    ["syscalls", "-e", "getpriority", "--filter", "which == 77 && retval == -22"],
    ["trace", 'r:sys:getpriority (retval == -22) "%d", which'],
], ids=["decoded", "filtered", "probe"])
def test_tasks_that_preempt_each_other_lose_no_call(sonde, workload, arguments):
    events = sonde.json(*arguments, run=[workload("crowd"), str(CALLS)])
    assert sum("getpriority" in event.get("event", "") for event in events) == 3 * CALLS


@pytest.mark.host
def test_the_way_around_preemption_gives_the_same_events(machine, build, scratch, workload):
    """sonde goes by the command line, so this hides a `preempt=none` there."""
    machine.write(scratch / "cmdline", "quiet\n")
    machine.run(["unshare", "-m", "sh", "-ec", 'mount --bind "$0" /proc/cmdline; exec "$@"',
                 scratch / "cmdline", build / "sonde", "syscalls", "-y", "-e", "getpriority",
                 "--filter", "which == 77", "-o", scratch / "calls", "--", workload("crowd"), "9"])
    text = machine.read(scratch / "calls")
    assert len(re.findall(r"getpriority\(.*who: 5\) = -1 EINVAL", text)) == 27, text
    assert text.count("+++ exited with 0 +++") == 4
