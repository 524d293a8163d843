"""When events reach the disk, and which do if it falls behind."""

import re
import subprocess
import time

import pytest
from harness.ctf import check_packets
from harness.sessions import MARKS

pytestmark = pytest.mark.host

# A disk that stands still while the file `stalled` exists, and is full while `full` does.
DISK = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int exists(const char *name)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s/%s", getenv("DISK"), name);
    return !access(path, F_OK);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off_t offset)
{
    while (exists("stalled"))
        usleep(1000);
    return exists("full") ? (errno = ENOSPC, -1) : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

ssize_t pwrite(int, const void *, size_t, off_t) __attribute__((alias("pwrite64")));
"""
SMALL = "--subbuf-size 16k --num-subbuf 4"


@pytest.fixture
def create(shell, program, worker, scratch):
    def create(then):
        shell(f"""(export DISK={scratch} LD_PRELOAD={program(DISK, shared=True)}
                   export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0; lttng create -o out)
                  lttng track -k --pid {worker.pid}\n{then}\nlttng start""")
    yield create
    (scratch / "stalled").unlink(missing_ok=True)


def judged(folder, name):
    """The marks that babeltrace2 reads, and how many events it says are missing."""
    done = subprocess.run(["babeltrace2", folder], capture_output=True, text=True, check=True)
    return ([int(number) for number in re.findall(rf" {name}: .*offset = (\d+)", done.stdout)],
            sum(map(int, re.findall(rf'discarded (\d+) event.*/{name}_\d', done.stderr))))


def counted(shell):
    found = re.search(r"(\d+) recorded, (\d+) lost", shell("lttng status").stdout)
    return int(found[1]) + int(found[2])


@pytest.mark.parametrize("files", ["", "--tracefile-size 32k"])
def test_each_channel_drops_by_its_mode(create, shell, machine, worker, sonde, scratch, files):
    create(f"""lttng enable-channel -k idle
               lttng enable-channel -k newest --overwrite {SMALL} {files}
               lttng enable-channel -k oldest --discard --subbuf-size 64k {files}
               lttng enable-event -c newest --spec 'sys:lseek offset' newest
               lttng enable-event -c oldest --spec 'sys:lseek offset' oldest""")
    (scratch / "stalled").touch()
    for last in range(2000, 30001, 2000):
        worker.mark(last - 1999, last)
        machine.wait_until(lambda: counted(shell) == 2 * last)
    (scratch / "stalled").unlink()
    told = shell("lttng destroy").stderr

    newest, overwritten = judged(scratch / "out", "newest")
    oldest, discarded = judged(scratch / "out", "oldest")
    assert newest[-2000:] == list(range(28001, 30001)) and newest == sorted(set(newest))
    assert oldest[:10000] == list(range(1, 10001)) and oldest == sorted(set(oldest))
    assert len(newest) + overwritten == len(oldest) + discarded == 30000
    assert f"{overwritten} events were lost: the disk fell behind" in told
    assert sonde.json("report", "out", lost=None).summary == {
        "events": len(newest) + len(oldest), "lost": overwritten + discarded,
        "lost_by": {"overwritten": overwritten, "buffer_full": discarded}}
    check_packets(scratch / "out")


def test_a_disk_that_keeps_up_gets_everything(create, shell, worker, scratch):
    create(f"lttng enable-channel -k mark --overwrite; lttng {MARKS} -c mark")
    worker.mark(1, 100)
    shell("lttng clear")
    worker.mark(101, 20000)
    shell("lttng rotate; lttng regenerate metadata; lttng stop; lttng start")
    worker.mark(20001, 30000)
    assert shell("lttng destroy").stderr == ""
    assert judged(scratch / "out/archives", "mark") == (list(range(101, 20001)), 0)
    assert judged(scratch / "out/kernel", "mark") == (list(range(20001, 30001)), 0)


def test_a_write_that_fails_in_the_background_is_told(create, shell, worker, sonde, scratch):
    create(f"lttng enable-channel -k mark --overwrite; lttng {MARKS} -c mark")
    worker.mark(1)
    shell("lttng view; touch full")
    worker.mark(2)
    done = shell("lttng destroy", check=False)
    assert done.returncode == 1 and "No space left on device" in done.stderr
    assert judged(scratch / "out", "mark") == ([1], 0)
    assert '"incomplete":true' in sonde.run("report", "out", "--format", "json").stdout


@pytest.mark.parametrize("mode", ["discard", "overwrite"])
def test_the_switch_timer_bounds_the_wait_for_the_file(create, worker, scratch, mode):
    """By the best of many waits, since a busy machine can hold up any one."""
    create(f"lttng enable-channel -k c --{mode} --switch-timer 8ms; lttng {MARKS} -c c")
    file, waits = scratch / "out/kernel/c_0", []
    for number in range(1, 40):
        size, start = file.stat().st_size, time.monotonic()
        worker.process.write(f"{number}\n")
        while file.stat().st_size == size:
            time.sleep(0.0005)
        waits.append(time.monotonic() - start)
    assert sorted(waits)[len(waits) // 4] < 0.008
