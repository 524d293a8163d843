"""
Trace Compass's own reader must find the events that babeltrace2 finds, and its analyses must
find what a known workload did.

TRACE_COMPASS names a folder that has Trace Compass's jars, and those that they need, below it.
"""

import os
import re
import signal
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness.ctf import ctf_events

HERE = Path(__file__).parent
JARS = ("*tracecompass.*.core*", "*tracecompass.*.parser*", "*antlr*runtime*", "*guava*",
        "*eclipse?osgi*", "*equinox?*", "*eclipse?core?*", "*commons?lang3*", "*gson*")

HITS = r"""
#include <stdio.h>
#include <unistd.h>
int main(void)
{
    for (long count; scanf("%ld", &count) == 1; puts("done"), fflush(stdout))
        while (count--)
            getpgid(0);
}
"""


# Two processes compute on one CPU. Then the child sleeps, and tells what the scheduler has counted.
PHASES = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
int main(void)
{
    long ran, waited;
    cpu_set_t one = {};

    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    int child = fork();
    while (clock() < CLOCKS_PER_SEC / 2)
        for (volatile int i = 0; i < 1000000; i++)
            ;
    if (child)
        return wait(NULL) < 0;
    usleep(700000);
    fscanf(fopen("/proc/self/schedstat", "r"), "%ld %ld", &ran, &waited);
    printf("%d %ld %ld\n", getpid(), ran, waited);
}
"""


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    root, classes = Path(os.environ["TRACE_COMPASS"]), tmp_path_factory.mktemp("classes")
    jars = [jar for name in JARS for jar in root.rglob(f"{name}.jar")]
    path = ":".join(map(str, [classes, *jars]))
    subprocess.run(["javac", "-cp", path, "-d", classes, *HERE.glob("*.java")], check=True)
    return lambda *words: subprocess.check_output(
        ["java", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={classes}", "-cp", path, *words],
        text=True)


@pytest.fixture(scope="module")
def analyse(java):
    """Gives each attribute's history, as pairs of a value and its nanoseconds."""
    def run(*words):
        histories = defaultdict(list)
        for path, length, value in re.findall(r"(.*)\t\d+\t(\d+)\t(.*)", java("Analyse", *words)):
            histories[path].append((value, int(length)))
        return histories

    return run


@pytest.fixture(scope="module")
def compare(java):
    def run(trace):
        # Unlike babeltrace2, it gives a name as the metadata quotes it.
        lines = re.sub(r'\\(["\\])', r"\1", java("ListEvents", trace))
        found = [line.split(" ", 1) for line in lines.splitlines() if "Lost event" not in line]
        expected = ctf_events(trace, dump=True)
        assert len(found) == len(expected) > 0
        offset = expected[0].time - int(found[0][0])
        assert Counter((int(time) + offset, name) for time, name in found) == Counter(
            (event.time, event.name) for event in expected)
        print(f"{trace.parent.name}: {len(found)} events")

    return run


@pytest.mark.host
def test_calls_stacks_and_the_scheduler(sonde, scratch, compare):
    sonde.run("record", "-o", "run", "-U", "sys:*", "t:sched:*", "--", "sh", "-c",
              "ls -l /usr/lib; sleep 1; ls /", check=True)
    compare(scratch / "run/kernel")


@pytest.mark.host
def test_vectors_and_messages(sonde, program, scratch, compare):
    app = program("""
        #define _GNU_SOURCE
        #include <sys/socket.h>
        #include <sys/uio.h>
        int main(void) {
            char byte, control[64];
            struct iovec vectors[100];
            struct mmsghdr messages[50];
            int ends[2], on = 1;

            socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends);
            setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
            for (int i = 0; i < 100; i++) {
                vectors[i] = (struct iovec){ &byte, 1 };
                messages[i / 2] = (struct mmsghdr){ { .msg_iov = vectors, .msg_iovlen = 2 } };
                writev(1, vectors, i);
            }
            sendmmsg(ends[0], messages, 50, 0);
            messages[0].msg_hdr.msg_control = control;
            messages[0].msg_hdr.msg_controllen = sizeof(control);
            recvmmsg(ends[1], messages, 50, 0, 0);
        }""")
    sonde.run("record", "-o", "run", "sys:*", "--", app, check=True)
    compare(scratch / "run/kernel")


@pytest.mark.host
def test_a_killed_recorder(sonde, machine, program, scratch, compare):
    recorder = sonde.spawn("record", "-o", "run", "sys:getpgid", "--", program(HITS))
    recorder.write("10000\n")
    machine.wait_until(lambda: sonde.run("report", "run").stdout.count("getpgid") == 10000)
    recorder.signal(signal.SIGKILL)
    recorder.close("stdin")
    recorder.wait()
    compare(scratch / "run/kernel")


@pytest.mark.host
def test_random_schemas_with_losses(build, tmp_path, compare):
    subprocess.run([build / "tests/unit/recording", tmp_path], check=True)
    for name in "01":
        compare(tmp_path / name / "kernel")


@pytest.mark.host
def test_the_kernel_analysis_finds_a_threads_states(sonde, program, scratch, analyse):
    done = sonde.run("record", "-o", "run", "sys:*", "t:sched:sched_switch", "t:sched:sched_wak*",
                     "t:sched:sched_process_*", "t:irq:*", "t:irq_vectors:local_timer_*", "--",
                     program(PHASES, name="phases"), check=True)
    child, ran, waited = map(int, done.stdout.split())
    found = analyse("kernel", scratch / "run/kernel", f"Threads/{child}")
    history, spent = found[f"Threads/{child}"], Counter()
    for state, length in history:
        spent[state] += length
    print(f"the scheduler: ran {ran}, waited {waited}; Trace Compass: {dict(spent)}")

    assert spent["RUN"] + spent["RUN_SYTEMCALL"] + spent["INTERRUPTED"] == pytest.approx(ran, 0.1)
    assert spent["RUN"] > spent["RUN_SYTEMCALL"] > 0 and spent["INTERRUPTED"] > 0
    assert spent["WAIT_CPU"] == pytest.approx(waited, 0.1)
    assert max(length for state, length in history
               if state == "WAIT_BLOCKED") == pytest.approx(700e6, 0.1)
    assert "phases" in dict(found[f"Threads/{child}/Exec_name"])
    assert dict(found[f"Threads/{child}/System_call"])["clock_nanosleep"] >= 700e6


@pytest.mark.vm("6.12")
def test_the_disk_analysis_counts_sectors(sonde, machine, scratch, analyse):
    machine.sh("modprobe loop; truncate -s 1M /run/disk; losetup /dev/loop0 /run/disk")
    recorder = sonde.spawn("record", "-o", "run", "t:block:*")
    sonde.wait_until_attached(recorder)
    machine.sh("dd if=/dev/zero of=/dev/loop0 bs=4k count=5 oflag=direct;"
               "dd if=/dev/loop0 of=/dev/null bs=4k count=3 iflag=direct; losetup -d /dev/loop0")
    recorder.signal(signal.SIGINT)
    assert recorder.wait() == 0
    disk = f"Disks/{7 << 20}"
    last = {path: history[-1][0]
            for path, history in analyse("disks", scratch / "run/kernel", disk).items()}
    assert [last[disk + part] for part in ("", "/sectors_written", "/sectors_read")] == [
        "loop0", "40", "24"]
