"""Runs the tracing examples of trace-cruncher 0.4.1 as they are.

TRACE_CRUNCHER names a folder with that release's source. sched_wakeup.py is left out: it traces
nothing, and reads trace-cmd's files through KernelShark.
"""

import os
import shutil
import signal
from pathlib import Path

import pytest

EXAMPLES = Path(os.environ["TRACE_CRUNCHER"]) / "examples"
STATE = """
    cd /sys/kernel/tracing
    cat dynamic_events set_event set_event_pid current_tracer tracing_on trace_clock
    cat events/{kmem/kmalloc,sched/sched_{waking,switch},syscalls/sys_{enter,exit}_openat}/trigger
    ls instances
    [ ! -d /run/sonde/ledger ] || ls -A /run/sonde/ledger"""

# It opens a file, and sleeps as a real-time thread, which two of the examples filter for.
WORKLOAD = """
    #include <fcntl.h>
    #include <sched.h>
    #include <unistd.h>
    int twice(int n) { return 2 * n; }
    int main(int count, char **words) {
        char path[] = "/etc/hostname";
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
        do close(open(path, O_RDONLY)), usleep(twice(50000)); while (count > 1);
    }"""

pytestmark = pytest.mark.vm("6.12")


@pytest.fixture(scope="module")
def app(program):
    return program(WORKLOAD)


@pytest.fixture
def start(machine, importable, scratch):
    def start(name, *arguments):
        shutil.copy(EXAMPLES / name, scratch)
        return machine.spawn(["/usr/bin/python3", "-u", name, *arguments], env=importable)

    before = machine.sh(STATE).stdout
    yield start
    assert machine.sh(STATE).stdout == before


def output(process):
    assert (process.wait(), process.stderr) == (0, "")
    return process.stdout


@pytest.mark.parametrize("name", ["eprobe.py", "kprobe_open.py", "syscall_trace.py"])
def test_one_that_runs_a_command(start, app, name):
    assert "/etc/hostname" in output(start(name, app))


@pytest.mark.parametrize("name", ["hist.py", "hist_oop.py"])
def test_a_histogram(start, name):
    assert "bytes_alloc:" in output(start(name, "2"))
    shown = [output(start(name, word)) for word in "start stop show continue clear close".split()]
    assert "[paused]" in shown[2]


@pytest.mark.parametrize("name, sign", [
    ("start_tracing.py", "sched_switch"), ("synth.py", "synth_wakeup.*prio=98"),
    ("synth_oop.py", "synth_wakeup.*prio=98"), ("user_trace.py", "twice")])
def test_one_that_runs_until_it_is_interrupted(start, machine, app, name, sign):
    sleeper = machine.spawn([app, "again"])
    process = start(name, *([str(sleeper.pid)] if name == "user_trace.py" else []))
    process.wait_for_output(sign)
    process.signal(signal.SIGINT)
    output(process)
