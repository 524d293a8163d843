"""No call goes unseen because another task was preempted inside one of sonde's programs."""

import pytest

CALLS = 1500


@pytest.mark.vm("7.3")
@pytest.mark.parametrize("arguments", [
    ["syscalls", "-e", "getpriority"],
    ["syscalls", "-e", "getpriority", "--filter", "which == 77 && retval == -22"],
    ["trace", 'r:sys:getpriority (retval == -22) "%d", which'],
], ids=["decoded", "filtered", "probe"])
def test_tasks_that_preempt_each_other_lose_no_call(sonde, workload, arguments):
    events = sonde.json(*arguments, run=[workload("crowd"), str(CALLS)])
    assert sum("getpriority" in event.get("event", "") for event in events) == 3 * CALLS
