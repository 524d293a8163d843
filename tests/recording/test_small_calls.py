"""Calls are recorded in few bytes, and lose nothing by it."""

import pytest
from harness.sessions import events_in, named

OFFSETS = [0, -1, 32767, 32768, -32768, -32769, 65535, 65536, 2**40]

SEEKS = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int memfd_create(const char *name, unsigned flags);

int main(int argc, char **argv)
{
    char path[] = "/etc/hostname";

    dup2(memfd_create("file", 0), 77);
    for (int i = 2; i < argc; i++)
        syscall(SYS_lseek, 77, atol(argv[i]), SEEK_SET);
    for (int left = atoi(argv[1]); left; left--)
        syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
}
"""
CALLS = 20000


@pytest.fixture(scope="module")
def recording(sonde, program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "recording"
    sonde.run("record", "-o", folder, "sys:lseek", "sys:faccessat", "--",
              program(SEEKS, name="seeks"), str(CALLS), *map(str, OFFSETS))
    return folder


@pytest.mark.host
def test_numbers_at_the_edges_of_16_bits_read_back(sonde, recording):
    results = [offset if offset >= 0 else -22 for offset in OFFSETS]
    events = events_in(recording)
    assert [event["offset"] for event in named(events, "syscall_entry_lseek")] == OFFSETS
    assert [event["ret"] for event in named(events, "syscall_exit_lseek")] == results
    assert len({event.token for event in events}) == CALLS + len(OFFSETS)
    assert [event.token for event in events[::2]] == [event.token for event in events[1::2]]
    calls = [event for event in sonde.json("report", recording) if "fields" in event]
    assert [call["fields"]["offset"] for call in calls[:len(OFFSETS)]] == OFFSETS
    assert len(calls) == CALLS + len(OFFSETS)


@pytest.mark.host
def test_a_call_with_a_path_takes_38_bytes(recording):
    assert sum(path.stat().st_size for path in recording.glob("kernel/*_*")) <= 38 * CALLS
