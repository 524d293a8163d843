"""A workload for `sonde session`, and what babeltrace2 reads in its recordings."""

import re
import subprocess
from pathlib import Path
from typing import Any

# Each number, from the arguments or else from standard input, goes to mark(), a USDT probe and
# lseek(). FIRST:LAST stands for a range, and "endless" counts up until the program is killed.
# A negative number takes so many milliseconds.
WORKLOAD = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

void mark(long number)
{
    DTRACE_PROBE1(app, marked, number);
    if (number < 0)
        usleep(-number * 1000);
    lseek(777, number, SEEK_SET);
}

int main(int argc, char **argv)
{
    long first, last;

    alarm(0);
    for (int i = 1; i < argc; i++) {
        for (first = 0; !strcmp(argv[i], "endless"); usleep(500))
            mark(first++);
        int count = sscanf(argv[i], "%ld:%ld", &first, &last);
        if (!count)
            close(open(argv[i], O_CREAT | O_WRONLY, 0600)), unlink(argv[i]);
        for (long number = first; count && number <= (count == 2 ? last : first); number++)
            mark(number);
    }
    while (argc == 1 && scanf("%ld", &first) == 1) {
        if (scanf(":%ld", &last) != 1)
            last = first;
        while (first < last)
            mark(first++);
        mark(first);
        printf("done %ld\n", first);
        fflush(stdout);
    }
}
"""

MARKS = "enable-event --spec 'sys:lseek (fd == 777) offset' mark"
FIELD = re.compile(r'(\w+) = ("(?:[^"\\]|\\.)*"|-?\w+|\(.*?container = -?\w+)')


class Event(dict[str, Any]):
    """The scalar fields and contexts of one line of babeltrace2's, in their order."""

    def __init__(self, line: str) -> None:
        ((self.name, rest),) = re.findall(r"^\[.*?\] (?:\S+ )?(\S+): (.*)", line)
        self.line = line
        self.token: int | None = None  # of a system call
        for key, text in FIELD.findall(rest):
            self.setdefault(key, re.sub(r"\\(.)", r"\1", text[1:-1]) if text[0] == '"'
                            else int(text.split()[-1], 0))


def tokens_fill(events: list[Event]) -> None:
    """By the manual's rule for a call with no `call_token`, in a recording of one channel."""
    latest: dict[int, int] = {}
    for event in events:
        if call := re.match(r"(?:compat_)?syscall_(entry|exit)_", event.name):
            implied = latest.get(event["cpu_id"], 0) + (2 if call[1] == "entry" else 0)
            event.token = latest[event["cpu_id"]] = event.get("call_token", implied % 2**32)


def events_in(folder: Path, dump: bool = False) -> list[Event]:
    judge = subprocess.run(["babeltrace2", "--no-delta", folder], capture_output=True, text=True,
                           errors="replace")
    assert (judge.returncode, judge.stderr) == (0, ""), judge.stderr
    events = list(map(Event, judge.stdout.splitlines()))
    tokens_fill(events)
    return [event for event in events if dump or not event.name.startswith("lttng_statedump")]


def named(events: list[Event], name: str) -> list[Event]:
    return [event for event in events if event.name == name]


def marks_in(events: list[Event]) -> list[int]:
    return [event["offset"] for event in events
            if event.name == "mark" or (event.name == "syscall_entry_lseek" and event["fd"] == 777)]
