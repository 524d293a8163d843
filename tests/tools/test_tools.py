"""Each tool against a workload with a known answer, while a bystander does the same work."""

import re
import signal
from pathlib import Path

import pytest

from harness.programs import folder_in

CONFINED = {"execsnoop": ["--all"], "exitsnoop": [], "opensnoop": [], "statsnoop": [],
            "filetop": ["--interval", "0"], "syscount": ["--time"], "capable": [],
            "tcpaccept": [], "funclatency": ["{app}:nap"]}
# Their probes run in every task, so they stay off the host.
UNCONFINED = {name: [] for name in "killsnoop oomkill biolatency biosnoop tcpconnect tcplife "
              "tcpretrans tcpdrop".split()} | {"runqlat": ["--by-process"]}
PREPARE = """
    modprobe null_blk nr_devices=1 irqmode=2 completion_nsec=3000000
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir -p /sys/fs/cgroup/small
    echo 8M >/sys/fs/cgroup/small/memory.max"""


class Observed:
    """What each tool printed, and as attributes what the workload said of itself."""

    def __init__(self, workload, outputs):
        self.__dict__ = dict(line.split() for line in workload.stdout.splitlines())
        self.outputs = outputs

    def rows(self, tool, first=0):
        return [line.split()[first:] for line in self.outputs[tool].splitlines()[1:] if line]


@pytest.fixture(scope="module")
def app(program):
    return program((Path(__file__).parent / "workload.c").read_text())


def observe(sonde, app, tools, target):
    machine = sonde.machine
    if machine.is_vm:
        machine.sh(PREPARE)
    argv = [app, *(["/dev/nullb0"] if machine.is_vm else [])]
    bystander, workload = (machine.spawn(argv, cwd=folder_in(app.parent)) for _ in range(2))
    workload.wait_for_output("ready")
    whom = target(workload.pid)
    running = {}
    # Each is stopped until the work is done, since many idle readers keep an emulated CPU busy.
    for name, words in tools.items():
        running[name] = tool = sonde.spawn(
            "tool", name, *(word.format(app=app) for word in words), *whom)
        tool.wait_for_output("Attached", "stderr")
        sonde.wait_until_attached(tool)
        tool.signal(signal.SIGSTOP)
    for process in bystander, workload:
        process.write("\n")
        assert process.wait() == 0, process
    for tool in running.values():
        tool.signal(signal.SIGCONT)
        if "-p" not in whom:
            tool.signal()
        assert tool.wait() == 0, tool
        # Linux 7.3 skips a probe while another is preempted on that CPU, in whichever process.
        remarks = [line for line in tool.stderr.splitlines() if line.startswith("sonde:")]
        assert all("the kernel skips a probe" in line or "what carries this output" in line
                   for line in remarks), tool
    return Observed(workload, {name: tool.stdout for name, tool in running.items()})


@pytest.fixture(scope="module")
def seen(sonde, app):
    tools = CONFINED | (UNCONFINED if sonde.machine.is_vm else {})
    earlier = set(sonde.machine.processes)
    try:
        return observe(sonde, app, tools, lambda pid: ["-p", str(pid)])
    except BaseException:
        sonde.machine.end([process for job, process in sonde.machine.processes.items()
                           if job not in earlier])
        raise


def histograms(text):
    """For each key, the count of each bucket by its lower bound."""
    units = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
    return {key: {int(low) * units[unit]: int(count) for low, unit, count
                  in re.findall(r"^\[(\d+)([KMG]?).*?[])] +([1-9]\d*) \|", rows, re.M)}
            for key, rows in re.findall(r"^@\w+\[?(.*?)\]?: *\n((?:[\[(].*\n)+)", text, re.M)}


def test_execsnoop_shows_execveat_with_its_words_and_the_failed_attempt(seen):
    lines = [line.split(None, 4)[1:] for line in seen.outputs["execsnoop"].splitlines()[1:] if line]
    assert lines == [[seen.exec, seen.ready, "/no/such/program", "failed: ENOENT"],
                     [seen.exec, seen.ready, "/bin/true", r'true "two words" "" "new\nline"']]


def test_exitsnoop_has_one_line_for_each_process(seen):
    rows = seen.rows("exitsnoop", 1)
    ends = {row[0]: " ".join(row[4:]) for row in rows}
    assert len(ends) == len(rows) == (7 if hasattr(seen, "hog") else 5)
    assert [ends[pid] for pid in (seen.threads, seen.sleeper, seen.ready)] == [
        "exit 7", "SIGTERM", "exit 0"]


def test_opensnoop_shows_openat2_and_keeps_a_name_on_its_line(seen):
    rows = [row[2:] for row in seen.rows("opensnoop") if row[0] == seen.ready][:4]
    fd = int(seen.fd)
    assert rows == [[str(fd - 2), "-", "data"], [str(fd - 1), "-", "copy"],
                    [seen.fd, "-", "./data"], ["-1", "ENOENT", r"missing\nfile"]]


def test_statsnoop_shows_paths_and_not_descriptors(seen):
    assert [row[2:] for row in seen.rows("statsnoop") if row[0] == seen.ready] == [
        ["-", "data"], ["ENOENT", "absent"], ["-", "copy"], ["-", "."]]


def test_filetop_adds_up_the_bytes_that_were_moved(seen):
    rows = re.findall(r"^@(\w+)\[(\d+), app, /.*/(data|copy)\]: (\d+)",
                      seen.outputs["filetop"], re.M)
    assert rows == [("read", seen.ready, "data", "1250"), ("written", seen.ready, "copy", "50"),
                    ("written", seen.ready, "data", "1230")]


def test_syscount_counts_calls_errors_and_time(seen):
    rows = dict(line.split(": ") for line in seen.outputs["syscount"].splitlines() if line)
    assert (rows["@calls[getpgid]"], rows["@errors[getpgid, ESRCH]"]) == ("17", "5")
    assert int(rows["@ns[clock_nanosleep]"]) >= 10_000_000


def test_capable_shows_each_answer_once(seen):
    assert [row[2:] for row in seen.rows("capable", 1) if row[0] == seen.privileged] == [
        ["0", "CAP_SYS_CHROOT", "granted"], ["0", "CAP_SETUID", "granted"],
        ["1234", "CAP_SYS_CHROOT", "denied"]]


def test_funclatency_times_each_recursive_call(seen):
    (buckets,) = histograms(seen.outputs["funclatency"]).values()
    assert sum(buckets.values()) == 5
    assert min(buckets) >= 1 << 20 and max(buckets) >= 1 << 23  # 2 ms, and five times that


def test_tcpaccept_shows_both_families(seen):
    assert seen.rows("tcpaccept", 1) == [
        [seen.ready, "app", "127.0.0.1", seen.server4, "127.0.0.1", seen.client4],
        [seen.ready, "app", "::1", seen.server6, "::1", seen.client6]]


@pytest.mark.vm
def test_tcpconnect_shows_each_outcome(seen):
    rows = seen.rows("tcpconnect", 1)
    assert [[row[0], *row[4:6], row[7]] for row in rows] == [
        [seen.ready, "127.0.0.1", seen.server4, "ok"], [seen.ready, "::1", seen.server6, "ok"],
        [seen.ready, "127.0.0.1", seen.closed, "ECONNREFUSED"]]
    assert [row[2:4] for row in rows[:2]] == [["127.0.0.1", seen.client4], ["::1", seen.client6]]


@pytest.mark.vm
def test_tcplife_counts_only_the_bytes_of_data(seen):
    expected = []
    for host, client, server in (("127.0.0.1", seen.client4, seen.server4),
                                 ("::1", seen.client6, seen.server6)):
        expected += [[seen.ready, "app", host, client, host, server, "300", "4000"],
                     [seen.ready, "app", host, server, host, client, "4000", "300"]]
    assert sorted(row[:8] for row in seen.rows("tcplife")) == sorted(expected)


@pytest.mark.vm
def test_tcpretrans_agrees_with_the_sockets_own_count(seen):
    rows = seen.rows("tcpretrans", 1)
    assert {row[0] for row in rows} == {seen.ready}
    own = [row[2:] for row in rows if row[3] == seen.client6]
    assert len(own) == int(seen.retransmitted)
    assert own[0] == ["::1", seen.client6, "::1", seen.server6, "ESTABLISHED"]


@pytest.mark.vm
def test_tcpdrop_gives_the_reasons(seen):
    rows = seen.rows("tcpdrop", 1)
    filtered = [row[:5] for row in rows if row[-1] == "SKB_DROP_REASON_SOCKET_FILTER"]
    assert 2 <= len(filtered) <= int(seen.retransmitted)
    assert filtered[0] == ["::1", seen.client6, "::1", seen.server6, "-A--"]
    assert [row[2:5] for row in rows if row[-1] == "SKB_DROP_REASON_NO_SOCKET"
            and row[4] == "S---"] == [["127.0.0.1", seen.closed, "S---"]]


@pytest.mark.vm
def test_killsnoop_shows_what_became_of_each_signal(seen):
    assert [[row[0], row[2], row[3], row[5]] for row in seen.rows("killsnoop", 1)] == [
        [seen.ready, "SIGWINCH", seen.sleeper, "ignored"],
        [seen.ready, "SIGTERM", seen.sleeper, "sent"],
        [seen.ready, "SIGUSR1", seen.sleeper, "ESRCH"]]


@pytest.mark.vm
def test_oomkill_names_the_victim_and_its_size(seen):
    ((pid, name, anonymous, _, by, _),) = seen.rows("oomkill", 1)
    assert (pid, name, by) == (seen.hog, "hog", seen.hog)
    assert 6000 < int(anonymous) < 9000


@pytest.mark.vm
def test_biolatency_counts_requests_that_a_timer_completes(seen):
    found = histograms(seen.outputs["biolatency"])
    assert {key: sum(buckets.values()) for key, buckets in found.items()} == {
        "nullb0, write": 5, "nullb0, read": 3}
    assert min(min(buckets) for buckets in found.values()) >= 2048


@pytest.mark.vm
def test_biosnoop_names_the_submitter(seen):
    rows = seen.rows("biosnoop", 1)
    assert [row[:6] for row in rows] == [
        *([seen.ready, "app", "nullb0", "write", str(i * 128), "8192"] for i in range(5)),
        *([seen.ready, "app", "nullb0", "read", str(i * 8), "4096"] for i in range(3))]
    assert all(int(row[7]) >= 3000 and row[8] == "ok" for row in rows)


def check_turns(seen):
    found = histograms(seen.outputs["runqlat"])
    waits = sum(sum(buckets.values()) for key, buckets in found.items()
                if key.startswith(f"{seen.napper},"))
    # The child may be preempted again after the workload has read the kernel's count.
    assert 0 < int(seen.turns) <= waits <= int(seen.turns) + 2
    return sum("napper" in key for key in found)


@pytest.mark.vm
def test_runqlat_agrees_with_the_schedulers_own_count(seen):
    assert check_turns(seen) == 1


@pytest.mark.vm("7.3")
@pytest.mark.thorough
def test_a_cgroup_as_the_target_of_events_in_other_tasks(sonde, app):
    def target(pid):
        sonde.machine.sh(f"cd /sys/fs/cgroup; mkdir -p tools; echo {pid} >tools/cgroup.procs")
        return ["--cgroup", "/sys/fs/cgroup/tools"]

    seen = observe(sonde, app, {"runqlat": ["--by-process"], "biosnoop": []}, target)
    assert check_turns(seen) == 1
    assert [row[0] for row in seen.rows("biosnoop", 1)] == [seen.ready] * 8


@pytest.mark.vm("7.3")
@pytest.mark.thorough
def test_with_no_target_the_bystander_is_seen_too(sonde, app):
    seen = observe(sonde, app, UNCONFINED, lambda pid: [])
    assert check_turns(seen) == 2
    assert sum(histograms(seen.outputs["biolatency"])["nullb0, write"].values()) == 10
    for tool, rows in {"oomkill": 2, "tcpconnect": 6, "tcplife": 8, "biosnoop": 16}.items():
        assert len(seen.rows(tool)) == rows, tool
    assert seen.outputs["tcpdrop"].count("S---") == 2
    assert len({row[1] for row in seen.rows("tcpretrans")}) == 2


@pytest.mark.vm("7.3")
@pytest.mark.thorough
def test_funclatency_takes_a_kernel_function(sonde, app):
    seen = observe(sonde, app, {"funclatency": ["__*_sys_getpgid"]}, lambda pid: ["-p", str(pid)])
    (buckets,) = histograms(seen.outputs["funclatency"]).values()
    assert sum(buckets.values()) == 17


@pytest.mark.vm("7.3")
@pytest.mark.thorough
def test_tcpconnect_lists_what_still_waits_and_tcpretrans_its_syn(sonde, program):
    app = program(r"""
        #include <netinet/in.h>
        #include <unistd.h>
        int main(void) {
            struct sockaddr_in address = { AF_INET, htons(4567), { htonl(INADDR_LOOPBACK) } };
            int server = socket(AF_INET, SOCK_STREAM, 0);
            if (bind(server, (void *)&address, sizeof(address)) || listen(server, 0)) return 1;
            read(0, &server, 1);
            for (;;) connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address));
        }""")
    process = sonde.machine.spawn([app])
    connects, repeats = (sonde.spawn("tool", name, "-p", str(process.pid))
                         for name in ("tcpconnect", "tcpretrans"))
    for tool in connects, repeats:
        sonde.wait_until_attached(tool)
    process.write("\n")
    port = repeats.wait_for_output(r"app +127.0.0.1 +(\d+) +127.0.0.1 +4567 +SYN_SENT")[1]
    connects.signal()
    assert connects.wait() == 0
    assert re.search(rf"app +127.0.0.1 +{port} +127.0.0.1 +4567 +\d+ waiting", connects.stdout)


@pytest.mark.vm("7.3")
@pytest.mark.thorough
def test_memleak_refuses_to_slow_the_whole_machine(sonde):
    run = sonde.run("tool", "memleak")
    assert run.returncode == 2 and "name a target" in run.stderr
