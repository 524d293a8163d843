"""The contexts that only sessions have: ids, namespaces, the scheduler's state, perf counters."""

import json
import platform
from xml.etree import ElementTree

import pytest
from harness.sessions import events_in, named

NAMESPACES = [f"{kind}_ns" for kind in "cgroup ipc mnt net pid time user uts".split()]
IDS = "uid euid suid gid egid sgid".split()
STATES = "preemptible migratable interruptible".split()

# Once it is tracked, it enters namespaces of every kind, and waits for its maps of ids.
CONTAINED = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

void mark(const char *text)
{
    lseek(777, *text, SEEK_SET);
}

int main(void)
{
    const char *kinds[] = { "cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts" };
    char path[64];
    struct stat status;

    setbuf(stdout, NULL);
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP))
        return 1;
    puts("ready");
    getchar();
    if (setresgid(4, 5, 6) || setresuid(1, 2, 3))
        return 1;
    for (int i = 0; i < 8; i++) {
        sprintf(path, "/proc/self/ns/%s", kinds[i]);
        stat(path, &status);
        printf("%s\"%s_ns\": %lu", i ? ", " : "{", kinds[i], status.st_ino);
    }
    printf(", \"vppid\": %d}\n", getppid());
    mark("a");
    usleep(1000);
}
"""


@pytest.mark.host
def test_ids_and_namespaces_in_recordings_and_filters(shell, machine, program, scratch):
    app = program(CONTAINED)
    worker = machine.spawn([app])
    worker.wait_for_output("ready")
    # The kernel keeps up to five ranges in place, and more elsewhere.
    (scratch / "uids").write_text("".join(f"{id} {100 + 10 * id} 1\n" for id in range(7)))
    types = ["vppid", *IDS, *(f"v{name}" for name in IDS), *NAMESPACES, *STATES, "need_reschedule"]
    shell(f"""
        cat uids >/proc/{worker.pid}/uid_map; echo 0 500 10 >/proc/{worker.pid}/gid_map
        lttng create -o out; lttng track -k --pid {worker.pid}
        lttng enable-event -k --syscall setresgid
        lttng enable-event -k --syscall lseek -f '$ctx.veuid == 2 && $ctx.preemptible'
        lttng enable-event -k --syscall clock_nanosleep -f '$ctx.egid != 505'
        lttng enable-event -k --userspace-probe {app}:mark mark -f '$ctx.sgid == 506'
        lttng enable-event -k sched_switch -f '!$ctx.preemptible && $ctx.vsuid == 3'
        lttng enable-event -k sched_process_exit
        lttng add-context -k -t {" -t ".join(types)}
        lttng start""")
    worker.write("\n")
    seen = json.loads(worker.wait_for_output("{.*}")[0])
    assert worker.wait() == 0
    shell("lttng destroy")

    events = events_in(scratch / "out")
    expected = {**seen, **dict(zip(IDS, (110, 120, 130, 504, 505, 506))),
                **{f"v{name}": number for number, name in enumerate(IDS, 1)}}
    for name in "syscall_entry_lseek", "syscall_exit_lseek", "mark":
        (event,) = named(events, name)
        assert list(event)[1:len(types) + 1] == types
        assert {key: event[key] for key in expected} == expected
        assert [event[key] for key in STATES] == [1, 1, 1]
    (unmapped,) = named(events, "syscall_entry_setresgid")
    assert (unmapped["euid"], unmapped["veuid"]) == (0, 65534)
    (changed,) = named(events, "syscall_exit_setresgid")
    assert (unmapped["egid"], changed["egid"]) == (0, 505)
    assert not named(events, "syscall_entry_clock_nanosleep")
    assert {(event["preemptible"], event["interruptible"])
            for event in named(events, "sched_switch")} == {(0, 0)}
    (end,) = named(events, "sched_process_exit")
    assert [end[key] for key in STATES] == [1, 0 if end.get("sonde_fault") else 1, -1]


@pytest.mark.vm
@pytest.mark.thorough
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there does a kprobe show them")
def test_the_state_of_the_cpu_in_kernel_functions(shell, worker, machine, scratch):
    """A system call runs with everything on, and the scheduler switches tasks with all off."""
    shell(f"""
        lttng create -o out; lttng track -k --pid {worker.pid}
        lttng enable-event -k --function __x64_sys_lseek free
        lttng enable-event -k --probe dequeue_task_fair locked
        lttng enable-event -k --probe __x64_sys_write kept -f '$ctx.interruptible == 1'
        lttng enable-event -k --probe __x64_sys_read dropped -f '!$ctx.preemptible'
        lttng add-context -k -t {" -t ".join(STATES)}
        lttng start""")
    worker.mark(1, 3)
    shell("lttng destroy")
    events = events_in(scratch / "out")

    def states(name):
        return {(event["preemptible"], event["interruptible"]) for event in named(events, name)}

    assert states("free_entry") == states("free_exit") == states("kept") == {(1, 1)}
    assert states("locked") == {(0, 0)}
    assert not states("dropped")
    assert all(event["migratable"] or event.get("sonde_fault") for event in named(events, "kept"))


@pytest.mark.host
def test_a_filter_does_not_take_the_letters_of_rwbs_for_its_number(shell):
    enable = "lttng enable-event -k block_rq_issue -f"
    assert shell(f"""lttng create --no-output; {enable} 'rwbs_text == "W*"'""").stderr == ""
    assert "never true" in shell(f"{enable} 'rwbs == 1'", check=False).stderr


# Once it has a line, it sleeps between two marks, and then shares its CPU with a busy child.
TIMED = r"""
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

void mark(const char *text)
{
    lseek(777, *text, SEEK_SET);
}

int main(void)
{
    char text[] = "a"; /* in memory, since a probe with counters cannot wait for a page */

    getchar();
    mark(text);
    usleep(50000);
    ++*text;
    mark(text);

    int child = fork();

    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 100000; i++)
            ;
    if (child)
        kill(child, SIGKILL);
}
"""


@pytest.mark.host
def test_counters_count_and_are_saved(shell, machine, program, scratch):
    """The clock is the one counter that tells nothing about other processes."""
    app = program(TIMED)
    worker = machine.spawn(["taskset", "1", app])
    shell(f"""
        lttng create s -o out; lttng track -k --pid {worker.pid}
        lttng enable-event -k --syscall lseek -f 'fd == 777'
        lttng enable-event -k --spec '{app}:mark "%s", text' mark
        lttng enable-event -k 'sched_switch,*local_timer_exit'
        lttng add-context -k -t perf:cpu:cpu-clock -t perf:cpu-clock -t need_reschedule
        lttng save -o saved; lttng load --force -i saved; lttng start""")
    worker.write("\n")
    assert worker.wait() == 0
    shell("lttng destroy")
    saved = ElementTree.parse(scratch / "saved/s.lttng").find(".//context/perf")
    assert [part.text for part in saved] == ["1", "0", "perf_cpu_cpu_clock"]

    events = [event for folder in scratch.glob("out*/kernel") for event in events_in(folder)]
    for name in "mark", "syscall_entry_lseek", "syscall_exit_lseek":
        first, second = named(events, name)
        for clock in "perf_cpu_cpu_clock", "perf_cpu_clock":
            assert second[clock] - first[clock] >= 49e6
    assert [event["text"] for event in named(events, "mark")] == ["a", "b"]
    assert all(event["perf_cpu_clock"] for event in events)
    assert 0 in {event["need_reschedule"] for event in events}
    # The scheduler asks for the CPU in a timer interrupt, which only x86 has a tracepoint for.
    if platform.machine() == "x86_64":
        assert 1 in {event["need_reschedule"] for event in events if "timer" in event.name}
