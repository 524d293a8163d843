"""
Trace Compass's own reader must find the events that babeltrace2 finds.

TRACE_COMPASS names a folder that has Trace Compass's jars, and those that they need, below it.
"""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness.ctf import ctf_events

pytestmark = pytest.mark.host

HERE = Path(__file__).parent
JARS = ("*tracecompass.ctf.core*", "*tracecompass.ctf.parser*", "*tracecompass.common.core*",
        "*antlr*runtime*", "*guava*", "*eclipse?osgi*", "*equinox?common*", "*core?runtime*")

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


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    root, classes = Path(os.environ["TRACE_COMPASS"]), tmp_path_factory.mktemp("classes")
    jars = [jar for name in JARS for jar in root.rglob(f"{name}.jar")]
    path = ":".join(map(str, [classes, *jars]))
    subprocess.run(["javac", "-cp", path, "-d", classes, HERE / "ListEvents.java"], check=True)

    def run(trace):
        lines = subprocess.check_output(["java", "-cp", path, "ListEvents", trace], text=True)
        found = [line.split(" ", 1) for line in lines.splitlines() if "Lost event" not in line]
        expected = ctf_events(trace, dump=True)
        assert len(found) == len(expected) > 0
        offset = expected[0].time - int(found[0][0])
        assert Counter((int(time) + offset, name) for time, name in found) == Counter(
            (event.time, event.name) for event in expected)
        print(f"{trace.parent.name}: {len(found)} events")

    return run


def test_calls_stacks_and_the_scheduler(sonde, scratch, compare):
    sonde.run("record", "-o", "run", "-U", "sys:*", "t:sched:*", "--", "sh", "-c",
              "ls -l /usr/lib; sleep 1; ls /", check=True)
    compare(scratch / "run/kernel")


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


def test_a_killed_recorder(sonde, machine, program, scratch, compare):
    recorder = sonde.spawn("record", "-o", "run", "sys:getpgid", "--", program(HITS))
    recorder.write("10000\n")
    machine.wait_until(lambda: sonde.run("report", "run").stdout.count("getpgid") == 10000)
    recorder.signal(signal.SIGKILL)
    recorder.close("stdin")
    recorder.wait()
    compare(scratch / "run/kernel")


def test_random_schemas_with_losses(build, tmp_path, compare):
    subprocess.run([build / "tests/unit/recording", tmp_path], check=True)
    for name in "01":
        compare(tmp_path / name / "kernel")
