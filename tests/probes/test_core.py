"""One pass through all that depends on the architecture: registers, call numbers and frames."""

import pytest

pytestmark = pytest.mark.core

APP = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <unistd.h>

struct pair { long first, second; };
volatile long total = 5;

__attribute__((noipa)) int many(char a, short b, int c, long d, const char *e, unsigned f, long g,
                                long h, long i, int j)
{
    total += a + b + c + d + *e + f + g + h + i + j;
    return -22;
}
__attribute__((noipa)) long by_value(struct pair pair, double real, int after)
{
    return pair.first + pair.second + real + after;
}
__attribute__((noipa)) void leaf(void) { total++; }
__attribute__((noipa)) void middle(void) { leaf(); close(-77); total++; }
__attribute__((noipa)) void outer(void) { middle(); total++; }

int main(int argc, char **argv)
{
    struct stat status;
    char path[] = "/no/such/file";

    many(1, -2, 3, -4, "five", 6, 7, 8, 9, -10);
    by_value((struct pair){ 11, 12 }, 0.5, 13);
    DTRACE_PROBE4(app, point, argc, -7, total * 0 + 42, path);
    outer();
    getenv("CORE_VARIABLE");
    openat(AT_FDCWD, path, O_WRONLY | O_DIRECTORY | O_NOFOLLOW);
    mmap((void *)0x10000, 8192, PROT_READ, MAP_PRIVATE, 99, 0x20000);
    fstatat(AT_FDCWD, argv[0], &status, 0);
    return 0;
}
"""


@pytest.fixture(scope="module")
def app(program):
    return program(APP, "-O2")


def messages(events):
    return [event["message"] for event in events]


def symbols(stack):
    return [frame.get("symbol") for frame in stack]


def test_user_probes(sonde, app):
    events = sonde.trace(
        f'{app}:many "%d %d %d %ld %s %u %ld %ld %ld %d", a, b, c, d, e, f, g, h, i, j',
        f'r:{app}:many "%d from %s", retval, e',
        f'{app}:by_value "%ld %ld %d", pair.first, pair.second, after',
        f'u:{app}:point "%d %d %ld %s", arg1, arg2, arg3, arg4',
        'c:getenv (STRCMP("CORE_", arg1)) "%s", arg1', run=app)
    assert messages(events) == ["1 -2 3 -4 five 6 7 8 9 -10", "-22 from five", "11 12 13",
                                "1 -7 42 /no/such/file", "CORE_VARIABLE"]


def test_tracepoints_and_system_call_probes(sonde, app):
    events = sonde.trace(
        't:sched:sched_process_exec "%s", args->filename',
        'sys:close (fd == -77) "%d", fd',
        'r:sys:openat (filename == "/no/such/file") "%d", retval', run=app)
    assert messages(events) == [str(app), "-77", "-2"]


@pytest.mark.vm
def test_kernel_probes_and_stacks(sonde, app):
    entry, result = sonde.trace(
        "-K", 'do_sys_openat2 (filename == "/no/such/file") "%d %s", dfd, filename',
        'r::do_sys_openat2 (filename == "/no/such/file") "%d", retval', run=app)
    assert messages([entry, result]) == ["-100 /no/such/file", "-2"]
    probed, caller, *_ = symbols(entry["kstack"])
    assert probed == "do_sys_openat2" and caller.endswith("_sys_openat")


def test_user_stacks(sonde, app):
    entry, result, call = sonde.trace("-U", f"{app}:leaf", f"r:{app}:by_value",
                                      "sys:close (fd == -77)", run=app)
    entry, result = sorted([entry, result], key=lambda event: event["event"] != "leaf")
    assert symbols(entry["ustack"])[:4] == ["leaf", "middle", "outer", "main"]
    assert "main" in symbols(result["ustack"])[:2]
    # Newer glibc makes the call in functions that close() calls.
    frames = [name for name in symbols(call["ustack"]) if "syscall_cancel" not in name]
    assert frames[1:4] == ["middle", "outer", "main"]


def test_system_calls(sonde, app):
    *_, opened, mapped, status, _exit = sonde.syscalls("-e", "openat,mmap,newfstatat", run=app)
    assert (opened["fields"]["filename"], opened["error"]) == ("/no/such/file", "ENOENT")
    assert set(opened["fields"]["flags"].split("|")) == {"WRONLY", "DIRECTORY", "NOFOLLOW"}
    assert list(mapped["fields"].values()) == ["0x10000", 8192, "READ", "PRIVATE", 99, "0x20000"]
    assert status["fields"]["statbuf"]["st_size"] == app.stat().st_size


def test_a_recording_reads_back(sonde, app):
    sonde.run("record", "-o", "saved", f"{app}:many j", "--", app, check=True)
    (event,) = sonde.json("report", "saved")
    assert event["fields"] == {"j": -10}
