"""Real programs make the same calls under sonde as under strace, with the same arguments."""

import math
import re
import stat

import pytest

pytestmark = pytest.mark.host

TALK = """
import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    with socket.create_connection(server.getsockname()) as client:
        peer, _ = server.accept()
        client.sendall(b"ping")
        peer.sendmsg([peer.recv(16), b"!"])
        assert client.recvmsg(16)[0] == b"ping!"
"""
PROGRAMS = {
    "ls": ["ls", "-lRn", "tree"],
    "tar": ["tar", "--numeric-owner", "-cf", "out.tar", "tree"],
    "git": ["git", "-C", "tree", "--no-optional-locks", "status"],
    "python": ["/usr/bin/python3", "-sB", "-c", "import json, os; print(list(os.walk('tree')))"],
    "sockets": ["/usr/bin/python3", "-sB", "-c", TALK],
}

# Without chance in their addresses and hashes, programs allocate alike in each run.
REPEATABLE = ["env", "PYTHONHASHSEED=0", "setarch", "-R"]
RESULTS_BY_CHANCE = {"getpid", "gettid", "getppid", "set_tid_address"}
MEMBERS_BY_CHANCE = re.compile(r"tv_\w+|uptime|loads|\w+ram|freeswap|procs|f_[bf]free|f_bavail")
PATHS = {"filename", "pathname", "path", "oldname", "newname"}
FLAGS = {"flags", "flag", "prot", "mode", "whence", "cmd", "op", "dfd", "family", "type", "how",
         "sig", "resource", "level", "optname", "behavior", "advice", "option"}


def arguments_split(text):
    """At the commas that are in no string or bracket."""
    parts, depth = [""], 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|.', text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part]


def strace_calls(text):
    found = re.findall(r"^(\w+)\((.*)\) += (\S+)(?: (E[A-Z]+))?", text, re.M)
    return [(name, arguments_split(arguments), error or (None if result == "?" else number(result)))
            for name, arguments, result, error in found]


def number(text):
    return int(text, 8 if re.fullmatch(r"0\d+", text) else 0)


def same_flags(ours, theirs):
    """sonde leaves out prefixes, and names nothing that is zero unless it is a choice."""
    ours = str(ours).replace("0x0", "0").split("|")
    theirs = [flag for flag in theirs.split("|") if flag != "AT_STATX_SYNC_AS_STAT"] or ["0"]
    if theirs[0].startswith("FUTEX"):
        return "FUTEX_" + "_".join(ours[:2]).removesuffix("_FLAG") == theirs[0]
    return len(ours) == len(theirs) and all(
        any(flag.endswith(own) for flag in theirs) for own in ours)


def members_compare(ours, theirs):
    """Asserts that a struct has all the members that strace shows, and counts those compared."""
    if isinstance(ours, list) and theirs.startswith("[{"):
        return sum(map(members_compare, ours, arguments_split(theirs[1:-1])))
    if not isinstance(ours, dict) or not theirs.startswith("{") or "family" in ours:
        return 0
    compared = 0
    for member in arguments_split(theirs[1:theirs.rindex("}")]):
        name, _, text = member.partition("=")
        if name == "..." or MEMBERS_BY_CHANCE.fullmatch(name):
            continue
        value = ours[name]
        if isinstance(value, (dict, list)):
            compared += members_compare(value, text)
            continue
        if name.endswith("_mode"):
            parts = [getattr(stat, part, None) or number(part) for part in text.split("|")]
            assert number(str(value)) == sum(parts), (name, theirs)
        elif re.fullmatch(r"-?\d+(\*1024)?|0x\w+", text):
            assert number(str(value)) == math.prod(map(number, text.split("*"))), (name, theirs)
        elif re.fullmatch(r'"[\w./!-]*"', text):
            assert f'"{value}"' == text, (name, theirs)
        elif name.endswith(("_flags", "events", "_level", "_handler")):
            assert same_flags(value, text), (name, theirs)
        else:
            continue
        compared += 1
    return compared


@pytest.fixture(params=PROGRAMS)
def runs(request, machine, sonde, scratch):
    machine.sh("""mkdir -p tree/sub && cd tree && echo one >a && echo two >sub/b && ln -s a link &&
        git init -q && git add a && touch -d yesterday a ../out.tar""")
    argv = REPEATABLE + PROGRAMS[request.param]
    machine.run(["strace", "-s", "4096", "-o", scratch / "strace", *argv])
    ours = [event for event in sonde.syscalls("--no-inherit", run=argv) if "fields" in event]
    theirs = strace_calls((scratch / "strace").read_text())
    return (ours[[event["event"] for event in ours].index("personality"):],
            theirs[[call[0] for call in theirs].index("personality"):])


def test_same_calls_paths_flags_and_results_and_no_more_addresses(runs):
    ours, theirs = runs
    assert [event["event"] for event in ours] == [name for name, _, _ in theirs]
    compared, members, undecoded = 0, 0, set()
    for event, (name, arguments, result) in zip(ours, theirs):
        if name not in RESULTS_BY_CHANCE:
            assert event.get("error", event.get("ret")) == result, (event, arguments)
        # Outputs of a failed call are left out, and then the positions differ.
        if len(event["fields"]) != len(arguments):
            arguments = [text for text in arguments if not text.startswith("0x")]
        for (field, value), text in zip(event["fields"].items(), arguments):
            if field in PATHS and text != "NULL":
                assert f'"{value}"' == text, (event, arguments)
            elif field in FLAGS:
                assert same_flags(value, text), (event, arguments)
            elif re.fullmatch("0x[0-9a-f]+", str(value)) and text[0] in '{["':
                undecoded.add((name, field))
            compared += field in PATHS | FLAGS
            members += members_compare(value, text)
    assert compared > 50 and members > 10
    assert undecoded == set()
