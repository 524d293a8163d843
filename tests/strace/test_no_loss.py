"""A slow reader costs no line, and a line that is lost all the same is marked."""

import re
import signal

import pytest

pytestmark = pytest.mark.host

WRITES = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    static char bytes[1000];
    puts("ready");
    fflush(stdout);
    getchar();
    for (int i = 0; i < atoi(words[1]); i++) {
        write(-2 - i, bytes, sizeof(bytes));
        if (i % 1000 == 0)
            usleep(atoi(words[2]));
    }
    fclose(fopen("done", "w"));
    write(1, "done", 4);
    getchar();
    write(-1, "", 0);
}
"""


def test_a_reader_that_waits_for_the_end_gets_every_line(sonde, program, scratch):
    """The calls are more than the rings hold, and their lines more than is kept in memory."""
    done = sonde.run("strace", "-xx", "-s", "1000", "-e", "write", "--buffer-size", "16M", "-o",
                     "|until [ -e done ]; do sleep .1; done; cut -d, -f1 >log",
                     program(WRITES, "-w"), 40000, 20000)
    assert (done.returncode, done.stderr) == (0, "")
    assert (scratch / "log").read_text().splitlines() == [
        "write(1", *(f"write({-2 - i}" for i in range(40000)), "write(1", "write(-1",
        "+++ exited with 0 +++"]


def test_lost_lines_are_counted_in_the_log(sonde, machine, program, scratch):
    tracing = sonde.spawn("strace", "-e", "write", "--buffer-size", "64k", "-o", "log",
                          program(WRITES, "-w"), 5000, 0)
    tracing.wait_for_output("ready")
    tracing.signal(signal.SIGSTOP)
    machine.wait_until(lambda: ") T " in machine.read(f"/proc/{tracing.pid}/stat"))
    tracing.write("\n")
    tracing.wait_for_output("done")
    tracing.signal(signal.SIGCONT)
    machine.wait_until(lambda: "lost" in machine.read(scratch / "log"))
    tracing.write("\n")
    tracing.wait()
    log = (scratch / "log").read_text()
    lost = sum(map(int, re.findall(r"^\+\+\+ lost (\d+) events? \(\w+\) \+\+\+$", log, re.M)))
    assert lost > 4000 and lost + log.count("write(") == 5003 and "lost" in tracing.stderr
    made = [1, *range(-2, -5002, -1), 1, -1]
    for missing, fd in re.findall(r"^<\.\.\. (\d+) calls? missing here|^write\((-?\d+)", log, re.M):
        assert missing or int(fd) == made[0]
        del made[:int(missing or 1)]
    assert not made


def test_a_full_disk_is_an_error(sonde):
    done = sonde.run("strace", "-o", "/dev/full", "true")
    assert done.returncode == 1 and "cannot write to /dev/full" in done.stderr
