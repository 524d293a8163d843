"""Values behind further pointers, i386's blocks, and the files of descriptors inside values."""

import platform
import re
from pathlib import Path

import pytest
from notation import compare_calls

pytestmark = pytest.mark.host

HERE = Path(__file__).parent
ABIS = ["native", "-m32"] if platform.machine() == "x86_64" else ["native"]


@pytest.fixture(scope="module", params=ABIS)
def deep(request, program):
    return program((HERE / "deep.c").read_text(),
                   f"-D_GNU_SOURCE -w {request.param.replace('native', '')}", name="deep",
                   files={"scene.h": (HERE.parent / "syscalls/scene.h").read_text()})


def calls_of(text):
    return [line for line in text[text.index('write(-2, "descriptors"'):].splitlines()
            if re.fullmatch(r"\w+\(.*\) += [-\d].*", line)]


@pytest.fixture(scope="module")
def log(sonde, deep):
    return sonde.run("strace", "-y", "-v", deep, check=True).stderr


def assert_has(log, *patterns):
    """In a pattern, * stands for anything within a line."""
    assert [pattern for pattern in patterns
            if not re.search(re.escape(pattern).replace(r"\*", ".*"), log)] == []


def test_descriptors_inside_values_are_named(log):
    assert_has(
        log, "pipe2([3<pipe:[*]>, 4<pipe:[*]>], 0)", "[5<socket:[*]>, 6<socket:[*]>]) = 0",
        "([{fd=4<pipe:[*]>, events=POLLOUT}, {fd=-1}, {fd=99, events=POLLIN}, {fd=5<socket:[",
        "(7, NULL, [4<pipe:[*]> 6<socket:[*]>], NULL, NULL, NULL) = 2 (out [4 6])",
        "sendmmsg(5*, [{msg_hdr={*cmsg_data=[3<pipe:[*]>, 4<pipe:[*]>]*}, msg_len=5}, {msg_hdr={",
        "recvmsg(6*cmsg_data=[7<pipe:[*]>, 8<pipe:[*]>]", "aio_fildes=3</tmp/file>",
        "fds=[4</>, IORING_REGISTER_FILES_SKIP]",
        "io_uring_register(3, IORING_REGISTER_CLOCK|IORING_REGISTER_USE_REGISTERED_RING, {")


def test_pointers_inside_structs_are_followed(log):
    assert_has(
        log, "insns=[{code=BPF_ALU64|BPF_K|BPF_MOV, *imm=0x7}, {code=BPF_STX|BPF_W|BPF_MEM, ",
        "info={type=BPF_MAP_TYPE_ARRAY, id=*, key_size=4, value_size=8, max_entries=2, "
        "map_flags=0}",
        "info={type=BPF_PROG_TYPE_FLOW_DISSECTOR, id=", "prog_ids=[*], prog_cnt=4 => 1",
        "nr=4}, [{si_signo=SIGUSR1, si_code=SI_USER, ", "args=[0, 0x2, 0x3, 0x4, 0x5, 0x6]",
        "NT_PRSTATUS, {iov_base={*}, iov_len=1024 => ", '"enc=raw", "ab", "def")',
        'aio_buf=[{iov_base="ab", iov_len=2}, {iov_base="cde", iov_len=3}]',
        "addrs=[0x10, 0x20], cookies=[0x11, 0x21]", "ref_ctr_offsets=[0x31], cookies=[0x32]",
        "area_ptr={addr=0x1000, len=8192, *region_ptr={user_addr=NULL, size=9, ",
        "region_uptr={user_addr=0x1000, size=7, flags=IORING_MEM_REGION_TYPE_USER, ",
        "personality(PER_LINUX|ADDR_NO_RANDOMIZE) = 0 (PER_LINUX)")


def test_lists_behind_pointers_are_followed(log):
    assert_has(
        log, 'cnt=3, syms=["vfs_read", NULL, "vfs_write"], addrs=NULL',
        'jited_prog_len=64 => *, jited_prog_insns="\\x*, xlated_prog_len=64 => 24, '
        "xlated_prog_insns=[{code=BPF_ALU64|BPF_K|BPF_MOV, *|BPF_EXIT, *}], load_time=",
        "xlated_prog_len=8 => 24, xlated_prog_insns=[{code=BPF_ALU64|*imm=0x7}, ...]",
        "QUERY_OPCODES, *QUERY_SCQ, *QUERY_ZCRX, *QUERY_ZCRX_EVENT, *}, next_entry=0x",
        "query_data={event_flags=0x3, stats_size=16, stats_off_alignment=8}, next_entry=NULL}, 1)")
    assert len(re.findall(r"nr_map_ids=4 => 1, map_ids=\[\d+\]", log)) == 2


@pytest.mark.parametrize("deep", ABIS[1:], indirect=True)
def test_the_old_structs_of_ipc_say_what_the_new_ones_do(log):
    for kind, member in ("msg", "qnum=1, msg_qbytes=999"), ("sem", "nsems=3"), ("shm", "nattch=1"):
        *_, old, new = re.findall(rf"^{kind}ctl\(.*IPC_STAT, (.*)\) += 0", log, re.M)
        # Old process ids have 16 bits.
        assert old == re.sub(r"(?<=pid=)\d+", lambda pid: str(int(pid[0]) & 0xffff), new)
        assert f"{kind}_{member}" in old
        assert_has(log, f" IPC_SET, *{{{kind}_perm={{uid=5, gid=6, mode=0640}}")
    assert_has(log, " IPC_INFO, {msgpool=", " SEM_INFO, *{semmap=", " IPC_INFO, {shmmax=")


def test_values_with_a_notation_of_their_own(log):
    assert_has(
        log, '[{iov_base="ab", iov_len=2}, {iov_base="cde", iov_len=3}], 2, 0) = 5\ncapset(',
        "{effective=1<<CAP_CHOWN|1<<CAP_KILL|1<<CAP_SYSLOG, permitted=1<<CAP_CHOWN, inheritable=0}",
        "socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_ARP))",
        'sll_protocol=htons(ETH_P_ARP), sll_ifindex=if_nametoindex("lo"), '
        "sll_hatype=ARPHRD_NETROM, sll_pkttype=PACKET_HOST, sll_halen=2, sll_addr=[00, 0xab]}",
        "{c_iflag=, c_oflag=*c_lflag=, c_line=N_TTY, c_cc=[[VINTR]=0x3, [VQUIT]=0, *, [18]=0]}",
        "sched_setaffinity(-1, 1, [0 2])", "|CLONE_PIDFD, parent_tid=0x8)")


def test_an_index_gets_no_name_of_a_file(log):
    assert_has(log, "target_fd=4, attach_type=BPF_XDP", "{src_fd=4, flags=IORING_REGISTER_SRC_")


def test_memory_that_a_call_did_not_write_is_not_shown(log):
    assert "prog_cnt=0 => 1" in log
    assert not re.search(r"xx|7878|2021161080", re.sub(r"0x[0-9a-f]{7,}(?<!7878)", "", log))


def test_json_and_recordings_have_the_files_of_members(sonde, deep, scratch):
    live, _ = [event for event in sonde.syscalls("-y", "-e", "pipe2", run=deep)
               if event["event"] == "pipe2"]
    assert [(each["fd"], each["path"][:5]) for each in live["paths"]["fildes"]] == [
        (3, "pipe:"), (4, "pipe:")]
    sonde.run("record", "-y", "-o", scratch / "calls", "sys:*", "--", deep, check=True)
    assert_has(sonde.run("report", scratch / "calls", check=True).stdout,
               "fildes: [3<pipe:[*]>, 4<pipe:[*]>]", "[{fd: 4<pipe:[*]>, events: OUT, ",
               '{iov_base: "cde", iov_len: 3}], aio_nbytes: 2')


@pytest.mark.parametrize("deep", ABIS[1:], indirect=True)
def test_the_calls_that_i386_multiplexes_have_their_own_lines(sonde, deep):
    lines = sonde.run("strace", "-qq", "-a0", "-e", "accept,recvfrom,msgrcv,select", "-e",
                      "signal=none", deep, check=True).stderr.splitlines()
    assert lines == [
        "accept(3, {sa_family=AF_UNIX}, [4 => 2]) = 5",
        'recv(5, "ping", 64, 0) = 4',
        'recvfrom(5, "abcde", 64, 0, NULL, NULL) = 5',
        "select(5, NULL, [4], NULL, NULL) = 1 (out [4])",
        'msgrcv(0, {msgp={mtype=7, mtext="hello"}, msgtyp=7}, 64, 0) = 5',
        'msgrcv(0, {mtype=7, mtext="hello"}, 64, 7, IPC_NOWAIT) = 5']


# strace shows stale memory for these, or a query's answer before it is there, or other arguments,
# or a file's name for what is no descriptor. It reads the old structs of ipc as the new ones, and
# i386's pointers to symbols as narrower than the kernel does.
UNLIKE = (r"STREAM_READ|prog_cnt=0|^msgrcv|REGISTER_QUERY|^sysfs|SRC_REGISTERED"
          r"|ctl\(.*, IPC_S(TAT|ET), |syms=\[|PROG_BIND_MAP")
FILE = re.compile(r"(?<=\w)<[^<>]+>")


@pytest.mark.thorough
@pytest.mark.parametrize("flags", ["-y", "-v"])
def test_no_value_differs_from_straces(sonde, judge, deep, scratch, flags):
    if judge.version < (7, 2):
        pytest.skip("an older strace lacks the newer calls; name another in SONDE_STRACE")
    # Both watch one run, so that even addresses and registers have to agree.
    sonde.run("strace", flags, "-ff", "-o", scratch / "ours", *judge.argv, flags, "-o",
              scratch / "theirs", deep, check=True)
    (ours,) = [text for text in map(Path.read_text, scratch.glob("ours.*"))
               if '\nwrite(-2, "descriptors"' in text]
    logs = [calls_of(text) for text in (ours, (scratch / "theirs").read_text())]
    assert len(logs[0]) == len(logs[1]) > 90
    pairs = [pair for pair in zip(*logs) if not re.search(UNLIKE, pair[0])]
    assert [pair for pair in pairs if FILE.findall(pair[0]) != FILE.findall(pair[1])] == []
    assert [finding for pair in pairs
            for finding in compare_calls(*(FILE.sub("", line) for line in pair))
            if finding[0] == "differs"] == []
