"""Real programs get the same lines from sonde as from strace. Run with -s to see the share."""

import difflib
import re

import pytest

pytestmark = pytest.mark.host

TALK = """
import os, select, socket
with socket.create_server(("127.0.0.1", 0)) as server:
    with socket.create_connection(server.getsockname()) as client:
        peer, _ = server.accept()
        client.sendall(b"ping")
        select.select([peer], [], [])
        peer.sendmsg([peer.recv(16), b"!"])
        poll = select.poll()
        poll.register(client)
        poll.poll(1000)
        assert client.recvmsg(16)[0] == b"ping!"
one, other = socket.socketpair()
socket.send_fds(one, [b"x"], [0])
socket.recv_fds(other, 1, 1)
"""
PROGRAMS = {
    "ls": ["ls", "-lRn", "tree"],
    "find": ["find", "tree", "-type", "f", "-size", "-2"],
    "grep": ["grep", "-r", "two", "tree"],
    "tar": ["tar", "--numeric-owner", "-cf", "out/tree.tar", "tree"],
    "cp": ["cp", "-a", "tree/sub", "out"],
    "gzip": ["gzip", "-k", "out/text"],
    "git": ["git", "-C", "tree", "--no-optional-locks", "status"],
    "bash": ["bash", "-c", "trap 'echo got' USR1; kill -USR1 $$; x=$(<tree/a); /bin/echo $x"],
    "gcc": ["/usr/bin/gcc", "-S", "-o", "out/a.s", "a.c"],
    "perl": ["perl", "-e", "opendir D, 'tree'; print -s for readdir D; select $a, $a, $a, .001"],
    "python": ["/usr/bin/python3", "-sB", "-c", "import json, os; print(list(os.walk('tree')))"],
    "sockets": ["/usr/bin/python3", "-sB", "-c", TALK],
}
PREPARE = """mkdir -p tree/sub && cd tree && echo one >a && echo two >sub/b && ln -s a link &&
    git init -q && touch -d yesterday a && git add a && echo 'int a;' >../a.c"""
RESET = "rm -rf out && mkdir out && seq 1000 >out/text && touch -d 2020-01-01 out/text"

# Without chance in their addresses and hashes, programs allocate alike in each run.
REPEATABLE = ["env", "-i", "PATH=/usr/bin:/bin", "PYTHONHASHSEED=0", "PERL_HASH_SEED=0", "setarch",
              "-R"]

# What differs between any two runs: addresses, times, ids and what is drawn or counted anew.
MASKS = [
    r"\b0x[0-9a-f]{7,}",
    r" /\* (\d{4}-\S+|\d+\.\d+ s) \*/",
    r"(?<=tv_sec=)\d+|(?<=tv_[nu]sec=)\d+|(?<=_[us]time=)\d+|(?<=[_ ]c[us]time=)\d+",
    r"(?<=htons\()\d+|(?<=pipe:\[)\d+",
    r'(?<=getrandom\()"[^"]*"',
    r"(?<=f_[bf]free=)\d+|(?<=f_bavail=)\d+",
    r"(?<=uptime=)\d+|(?<=loads=)\[.*?\]|(?<=freeram=)\d+|(?<=sharedram=)\d+|(?<=bufferram=)\d+",
    r"(?<=procs=)\d+|(?<=freeswap=)\d+",
]

# What strace has come to show since the version that Debian 12 has, and how that shows it.
SINCE_6_1 = [(r"\brseq\(\{.*\}, 32,", "rseq(#, 0x20,"), (r"data=#\}", "data={u32=#, u64=#}}")]


def lines_of(files, ids, older):
    """The lines of all threads, masked, and without what setarch did."""
    text = "".join(path.read_text() for path in files)
    mask = re.compile("|".join([*MASKS, rf"\b({'|'.join(ids)})\b"]))
    lines = []
    for line in text[text.rfind("personality(") + 1:].splitlines()[1:]:
        line, masked = mask.subn(lambda found: "" if "/*" in found[0] else "#", line)
        for pattern, before in SINCE_6_1 if older else []:
            line = re.sub(pattern, before, line)
        lines.append(re.sub(r"\) +=", ") =", line) if masked else line)
    return lines


def compare(machine, sonde, judge, scratch, name, flags):
    runs, ids = [], set()
    for side, tracer in [("theirs", judge.argv), ("ours", [sonde.path, "strace"])]:
        folder = scratch / "logs" / name / side
        folder.mkdir(parents=True)
        machine.sh(RESET)
        machine.run([*tracer, *flags, "-ff", "-o", folder / "log", *REPEATABLE, *PROGRAMS[name]])
        runs.append(sorted(folder.iterdir(), key=lambda path: int(path.suffix[1:])))
    # Both sides are masked by the ids of both, for an id may equal some size.
    for path in runs[0] + runs[1]:
        ids |= {path.suffix[1:], *re.findall(r"getp(?:pid|grp)\(\) += (\d+)", path.read_text())}
    logs = [lines_of(runs[0], ids, False), lines_of(runs[1], ids, judge.version < (7, 0))]
    matcher = difflib.SequenceMatcher(None, *logs, autojunk=False)
    for tag, their_start, their_end, our_start, our_end in matcher.get_opcodes():
        if tag != "equal":
            print(*[f"{name} - {line}" for line in logs[0][their_start:their_end]],
                  *[f"{name} + {line}" for line in logs[1][our_start:our_end]], sep="\n")
    return sum(block.size for block in matcher.get_matching_blocks()), max(map(len, logs))


def test_99_in_100_lines_are_the_same(machine, sonde, judge, scratch):
    machine.sh(PREPARE)
    counts = {name: compare(machine, sonde, judge, scratch, name, []) for name in PROGRAMS}
    same, lines = map(sum, zip(*counts.values()))
    print(counts, f"{same} of {lines} lines: {same / lines:.2%}")
    assert lines > 2000 and same >= 0.99 * lines


@pytest.mark.parametrize("flags", ["-y", "-x -s 100", "-xx -n -a 60", "-s 4", "-z -e %file,close",
                                   "-Z", "-e read=3 -e write=all -e trace=read,write"])
def test_flags_change_lines_alike(machine, sonde, judge, scratch, flags):
    machine.sh(PREPARE)
    same, lines = compare(machine, sonde, judge, scratch, "cp", flags.split())
    assert lines > 10 and same >= 0.97 * lines
