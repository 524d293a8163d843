"""Runs each tool that comes with bpftrace under sonde and under bpftrace, over one workload.

BPFTRACE_TOOLS names the folder of the tools, and SONDE_BPFTRACE the command of their bpftrace if
that is not the one on the PATH. It needs mkfs.xfs and openssl. A tool is skipped if bpftrace cannot
run it or is known to be wrong, or if neither tracer reports anything.
"""

import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import peer_scripts
from harness.tool_reports import (FIRST_PID, Counts, Latencies, Lines, Readings, Report, Rule,
                                  Samples)

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1200)]

HERE = Path(__file__).parent
TOOLS = Path(os.environ["BPFTRACE_TOOLS"])

PREPARE = """
    modprobe null_blk nr_devices=1 irqmode=2 completion_nsec=45000000
    modprobe brd rd_nr=1 rd_size=8192
    modprobe -a loop raid0 xfs zram

    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/small
    echo 8M >/sys/fs/cgroup/small/memory.max

    echo 16M >/sys/block/zram0/disksize
    mkswap /dev/zram0

    mkdir /run/work /run/xfs
    truncate -s 300M /run/xfs.img
    losetup /dev/loop0 /run/xfs.img
    mkfs.xfs /dev/loop0

    echo md0 >/sys/module/md_mod/parameters/new_array
    cd /sys/block/md0/md
    echo none >metadata_version; echo raid0 >level; echo 1 >raid_disks; echo 65536 >chunk_size
    cat /sys/block/ram0/dev >new_dev; echo 0 >dev-ram0/slot; echo 8192 >dev-ram0/size
    echo active >array_state"""

GENERAL = "echo | $workload /dev/nullb0"
XFS = "mount /dev/loop0 ../xfs; (cd ../xfs; $scenes files; $scenes syncs); umount ../xfs"
# Both ends live until the test ends, since bpftrace names only the functions of live processes.
TLS = """
    exec >/dev/null 2>&1
    sleep 600 | openssl s_server -accept 127.0.0.1:4433 -cert $key >server &
    until grep -qs ACCEPT server; do sleep 0.5; done
    (echo hello; sleep 600) | openssl s_client -connect 127.0.0.1:4433 &
    until grep -qs hello server; do sleep 0.5; done
    rm server; sleep 1"""
ELAPSED, LAST = r"^(\d+ *) ", r"( +[\d.]+)$"


class Case(NamedTuple):
    workload: str
    rule: Rule
    # bpftrace loses what is counted between a print() and its clear(), so it must not print then.
    stops_tracers: bool = False


CASES = {
    "bashreadline": Case(r"printf 'echo one\n\n: two  words\n' | bash --norc -i", Lines()),
    "biolatency": Case(GENERAL, Latencies()),
    "biolatency-kp": Case(GENERAL, Latencies()),
    "biosnoop": Case(GENERAL, Lines(masked=ELAPSED, duration=LAST)),
    "biostacks": Case(GENERAL, Latencies(slack=100_000)),
    "bitesize": Case(GENERAL, Lines()),
    "capable": Case(GENERAL, Lines(pid=2, in_order=False)),
    "cpuwalk": Case("$scenes spins 4", Samples("[1]")),
    "dcsnoop": Case("$scenes hosts; cat /proc/self/comm", Lines(pid=1, masked=ELAPSED)),
    # No word is empty: bpftrace's join() would stop there, and sonde's goes on.
    "execsnoop": Case("env true 'two words'; ! /no/such/program; /bin/true {1..15}",
                      Lines(pid=1, masked=r"^(\d+ +) ")),
    "gethostlatency": Case("$scenes hosts", Lines(duration=r"scenes( +\d+)")),
    "killsnoop": Case(f"{GENERAL}; $scenes signals", Lines(pid=1)),
    "loads": Case("$scenes spins 11", Readings()),
    "mdflush": Case("$scenes flushes /dev/md0", Lines()),
    "naptime": Case("$scenes naps", Lines(pid=3)),
    "oomkill": Case(GENERAL, Lines(masked=r"loadavg: ([\d.]+ [\d.]+ [\d.]+ \d+/\d+ \d+)$")),
    "opensnoop": Case(GENERAL, Lines(pid=0)),
    "pidpersec": Case("$scenes forks", Counts(near=["@"]), stops_tracers=True),
    "runqlat": Case("$scenes switches", Latencies(share=0.1)),
    "runqlen": Case("$scenes spins 4", Samples("[3]")),
    "setuids": Case("$scenes uids", Lines()),
    "ssllatency": Case(TLS, Latencies(slack=400)),
    "sslsnoop": Case(TLS, Lines(masked=ELAPSED, duration=r"openssl( +\d+)", in_order=False)),
    "statsnoop": Case(GENERAL, Lines(pid=0)),
    "swapin": Case("swapon /dev/zram0; $scenes swaps; swapoff /dev/zram0", Counts(),
                   stops_tracers=True),
    "syncsnoop": Case("$scenes syncs", Lines()),
    "syscount": Case("$scenes calls", Lines()),
    "tcpaccept": Case(GENERAL, Lines()),
    "tcpconnect": Case(GENERAL, Lines()),
    "tcpdrop": Case("$scenes drops", Lines()),
    "tcplife": Case(GENERAL, Lines(duration=LAST)),
    "tcpretrans": Case(GENERAL, Lines()),
    "tcpsynbl": Case(f"{GENERAL}; $scenes backlog", Lines()),
    "threadsnoop": Case("$scenes threads", Lines(masked=r"^(\d+ +) ")),
    # 0.27 cuts a buffer at 1,020 bytes with no mark, and sonde at 1,024 with one.
    "undump": Case("$scenes messages $long", Lines(pid=2, masked=r" \w{1020}(\w{4}\.\.|)$")),
    "vfscount": Case(XFS, Counts(only="vfs_(mkdir|rmdir|symlink|link|rename|trunc|falloc|fsync)")),
    "vfsstat": Case(XFS, Counts(near=["@[vfs_read]", "@[vfs_write]", "@[vfs_open]"],
                                only="fsync|create"), stops_tracers=True),
    "writeback": Case(XFS, Lines(duration=LAST)),
    "xfsdist": Case(XFS, Latencies(slack=50)),
}

# Here sonde must report the workload, and 0.17 is no judge of how.
MISREPORTED_BY_0_17 = {
    "runqlen": "takes `$n > 0 ? $n - 1 : 0` for $n if that has 32 bits",
    "threadsnoop": "probes libpthread, whose functions have moved into libc",
}


@pytest.fixture(scope="module")
def judge():
    return peer_scripts.judge()


@pytest.fixture(scope="module")
def variables(machine, program, shared_folder, judge):
    """Prepares the guest, and gives what the workloads' commands refer to."""
    machine.sh(PREPARE)
    key = shared_folder / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-subj", "/CN=localhost", "-out", key,
                    "-keyout", key], check=True, capture_output=True)
    return {"workload": program((HERE.parent / "tools/workload.c").read_text(), name="workload"),
            "scenes": program((HERE / "scenes.c").read_text(), name="scenes"), "key": key,
            # 0.17 cuts a buffer at 64 bytes.
            "long": 1500 if judge.is_recent else 60}


def start(machine, command, **options):
    """Returns once it has attached or failed. The tracers get one CPU, the workload the other."""
    def is_settled():
        # 0.17 announces its probes before it attaches them, and prints nothing more until it has.
        return process.returncode is not None or re.search(
            r"^Attached \d|^Attaching .*\n.", f"{process.stderr}\n{process.stdout}", re.M)

    process = machine.spawn(["taskset", "-c", "0", *command], **options)
    machine.wait_until(is_settled, f"{command} to attach", timeout=600)
    return process


def kernel_headers(machine):
    """A guest's modules have no link to the headers, which a few of 0.17's tools include."""
    folder = Path("/lib/modules", machine.read("/proc/sys/kernel/osrelease").strip())
    return {f"BPFTRACE_KERNEL_{name.upper()}": (folder / name).resolve()
            for name in ("source", "build") if (folder / name).exists()}


def output_when_quiet(process):
    """The whole lines so far, once no more come or, from a tool that never rests, after 3 s."""
    for _ in range(6):
        size = len(process.stdout)
        time.sleep(0.5)
        if len(process.stdout) == size:
            break
    return process.stdout[:process.stdout.rfind("\n") + 1]


def observe(sonde, judge, variables, tool, case):
    """Gives sonde's report and bpftrace's. sonde runs only while bpftrace does."""
    machine = sonde.machine
    machine.write("/proc/sys/kernel/ns_last_pid", "1000")
    theirs = start(machine, [*judge.command, tool], env=kernel_headers(machine))
    ours = start(machine, [sonde.path, "script", tool])
    if theirs.returncode is not None:
        pytest.skip(f"bpftrace cannot run {tool.name}, and sonde "
                    f"{'can' if ours.returncode is None else 'cannot'}: {theirs.stderr[:300]}")
    # 0.17 starts even if none of the functions in a list exists, and sonde does not.
    assert ours.returncode is None or "could not attach probe" in theirs.stderr, ours
    tracers = (ours, theirs) if ours.returncode is None else (theirs,)
    if case.stops_tracers:
        # At its first function's name sonde reads /proc/kallsyms, and bpftrace counts those reads.
        machine.read("/proc/uptime")
        time.sleep(4)
    heads = [output_when_quiet(tracer) for tracer in tracers]
    for tracer in tracers if case.stops_tracers else ():
        tracer.signal(signal.SIGSTOP)
    machine.sh(f"echo {FIRST_PID} >/proc/sys/kernel/ns_last_pid\n"
               'taskset -c 1 bash -ec "$commands"\n'
               "echo 2000 >/proc/sys/kernel/ns_last_pid",
               env=variables | {"commands": case.workload}, cwd="/run/work")
    for tracer in tracers if case.stops_tracers else ():
        tracer.signal(signal.SIGCONT)
    for tracer in tracers:
        output_when_quiet(tracer)
        if case.stops_tracers:
            time.sleep(2)
        tracer.signal()
        assert tracer.wait() == 0, tracer
    reports = [Report(head, tracer.stdout[len(head):]) for head, tracer in zip(heads, tracers)]
    if ours not in tracers:
        assert not case.rule.shown(*reports), ours
        pytest.skip(f"bpftrace reports nothing with {tool.name}, and {ours.stderr}")
    return reports


@pytest.mark.parametrize("tool", sorted(TOOLS.glob("*.bt")), ids=lambda path: path.stem)
def test_a_tool_reports_what_it_does_under_bpftrace(sonde, judge, variables, tool):
    case = CASES[tool.stem]
    ours, theirs = observe(sonde, judge, variables, tool, case)
    assert ours.heading() == theirs.heading()
    if not judge.is_recent and tool.stem in MISREPORTED_BY_0_17:
        assert case.rule.shown(ours)
        pytest.skip(f"bpftrace 0.17 {MISREPORTED_BY_0_17[tool.stem]}")
    if not case.rule.shown(ours) and not case.rule.shown(theirs):
        pytest.skip(f"neither tracer reports the workload with {tool.name}")
    case.rule.check(ours, theirs)
