"""Generated calls for every row of the table, with valid and with odd arguments, beside strace."""

import platform
import random
import re
import struct
from pathlib import Path

import pytest
from notation import bare, compare_calls, number_of, split

pytestmark = [pytest.mark.host, pytest.mark.thorough,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86-64's numbers")]

HERE = Path(__file__).parent
TABLES = sorted((HERE.parents[1] / "src/sources/syscalls/table").glob("rows*.c"))
PLACE, PAGE, DATA_SIZE = 0x10000000, 0x1000, 0x10000
POINTER = re.compile(r"IN\b|OUT|INOUT|STRING|PATH|ADDRESS|TIMEOUT|ROOM|FD_SET|ENTRIES|ENVIRON")
UNFILTERED = {"uretprobe", "uprobe"}  # seccomp lets these through
ODD = [0, -1, -100, 0x7fffffff, 0x80000000, 0xdeadbeef, 0xfacefeed00000001, 1 << 40, 0xbad000]

# Where strace shows another number of bits than the kernel takes, the low ones have to agree.
WIDTHS = {"fcntl.2": 32, "readlinkat.3": 32, "socket.2": 32, "socketpair.2": 32, "ptrace.1": 32,
          "readlink.2": 32, "kcmp.3": 32, "umask.0": 16, "sysfs.0": 32, "sysfs.1": 32}


def rows():
    text = "".join(table.read_text() for table in TABLES)
    for kind, body in re.findall(r"^\t(CALL|BARE|VARIED|NAMED)\((.*(?:\n\t\t.*)*)\),$", text, re.M):
        words = split(body.replace("\n", " "), ",")
        if kind in ("VARIED", "NAMED"):
            del words[1]
        if words[1] != "NONE" and words[0] not in UNFILTERED:
            yield int(words[1]), kind == "VARIED", words[6:]


def pages(chance):
    """Zeros, text, small numbers of two widths, and pointers with lengths."""
    def words(code, choose):
        return b"".join(struct.pack(code, choose(i)) for i in range(PAGE // struct.calcsize(code)))
    return [bytes(PAGE), (b"some/text\0" * PAGE)[:PAGE],
            words("I", lambda i: chance.choice([0, 0, 1, 2, 3, 8, 16, 64])),
            words("Q", lambda i: chance.choice([0, 1, 2, 5, 32, 56, 128])),
            words("Q", lambda i: chance.randrange(9) if i % 2 else PLACE + PAGE)]


def generate():
    chance = random.Random(1)
    data = pages(chance)

    def pointer():
        return PLACE + PAGE * chance.randrange(len(data)) + 16 * chance.randrange(8)

    def valid(parameter):
        if POINTER.match(parameter) or (parameter.startswith("LONG_HEX") and chance.random() < .5):
            return pointer()
        return chance.choice([chance.randrange(4), chance.randrange(40), 1 << chance.randrange(8)])

    calls = []
    for number, is_varied, parameters in rows():
        for turn in range(80 if is_varied else 8 if parameters else 1):
            arguments = [chance.choice(ODD) if turn % 2 and chance.random() < .5 else valid(each)
                         for each in parameters]
            calls.append([number, *arguments, *[0] * (6 - len(arguments))])
    return len(calls), b"".join(data).ljust(DATA_SIZE, b"\0") + struct.pack(
        f"{1 + 7 * len(calls)}Q", len(calls), *(word % 2**64 for call in calls for word in call))


def refused(log):
    """With -X raw, strace prints nothing for statx's flags if they are 0."""
    return [line.replace(", , ", ", 0, ") for line in log.read_text().splitlines()
            if " = -1 EDOM " in line]


def is_excused(line, place, ours, theirs):
    if place in WIDTHS:
        return (number_of(ours) - number_of(theirs)) % 2**WIDTHS[place] == 0
    # For these requests strace skips `addr`, so that `data` takes its place.
    if place == "ptrace.2":
        return re.match(r"ptrace\(PTRACE_[GS]ET(FPX?)?REGS,", line)
    # Between flags that have no name and the permissions, strace leaves out the bar.
    return place in ("shmget.2", "semget.2", "msgget.1") and bare(ours).replace(" |", "") == theirs


def test_no_value_differs_from_straces(sonde, machine, judge, program, scratch):
    if judge.version < (7, 2):
        pytest.skip("an older strace lacks the newer calls; name another in SONDE_STRACE")
    count, content = generate()
    (scratch / "calls").write_bytes(content)
    command = [program((HERE / "refused.c").read_text()), scratch / "calls"]
    sonde.run("strace", "-o", scratch / "ours", *command, check=True)
    # Our names are held against strace's names, and our numbers against its numbers.
    for style in ("abbrev", "raw"):
        machine.run([*judge.argv, "-X", style, "-o", scratch / style, *command])
    logs = [refused(scratch / name) for name in ("ours", "abbrev", "raw")]
    assert [len(log) for log in logs] == [count] * 3
    findings = [compare_calls(ours, named) + compare_calls(ours, raw)
                for ours, named, raw in zip(*logs)]
    less = sum(any(finding[0] == "less" for finding in call) for call in findings)
    print(f"{less} of {count} calls ({less / count:.1%}) show less than strace")
    assert [finding for line, call in zip(logs[0], findings) for verdict, *finding in call
            if verdict == "differs" and not is_excused(line, *finding)] == []
    assert less < count / 4
