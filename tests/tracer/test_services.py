"""A service is one target: its processes old and new, its unit or its container."""

import json

import pytest

LIBRARY = "long serve(long number) { return number; }"

# Each line of input has one process call serve(): the master, an old or a new worker.
MASTER = r"""
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/prctl.h>
    #include <unistd.h>
    long serve(long);
    void handle(long number) { serve(number); }
    static int inboxes[9][2], count = 1;
    static void answer(long number) { printf("%ld\n", number), fflush(stdout); }
    static void hire(int generations) {
        long number, self = count++;
        pipe(inboxes[self]);
        if (fork()) return;
        while (--generations) if (fork()) pause();
        answer(getpid());
        while (read(inboxes[self][0], &number, sizeof(number)) > 0) {
            if (number < 0) _exit(0);
            handle(number), answer(number);
        }
    }
    int main(void) {
        char verb;
        long number;
        while (scanf(" %c %ld", &verb, &number) == 2) {
            if (verb == 'h') hire(number);
            else if (verb == '0') handle(number), answer(number);
            else write(inboxes[verb - '0'][1], &number, sizeof(number));
        }
    }"""


class Master:
    def __init__(self, process):
        self.process, self.pid, self.lines = process, process.pid, process.lines()

    def ask(self, line):
        self.process.write(line + "\n")
        return int(next(self.lines))


@pytest.fixture
def library(program):
    return program(LIBRARY, shared=True, name="libserve.so")


@pytest.fixture
def master(program, library):
    return program(MASTER, [library], name="master")


def test_descendants_old_and_new_are_traced(machine, sonde, master, numbers):
    first, second, stranger = (Master(machine.spawn(master)) for _ in range(3))
    first.ask("h 1"), first.ask("h 2"), stranger.ask("h 1"), second.ask("0 0")
    arguments = "trace", f'{master}:handle "%ld", number', "-p", f"{first.pid},{second.pid}"
    family, alone = sonde.start(*arguments), sonde.start(*arguments, "--no-inherit")
    first.ask("h 1"), stranger.ask("1 99")
    for number, who in enumerate([first] * 4):
        who.ask(f"{number} {number}")
    second.ask("0 4")
    events = family.stop()
    assert numbers(events) == [0, 1, 2, 3, 4] and "incomplete" not in events.summary
    assert "tracing 5 processes: 2 named and 3 descendants" in events.stderr
    assert numbers(alone.stop()) == [0, 4]


@pytest.mark.host
def test_tracing_goes_on_while_a_descendant_lives(machine, sonde, master, numbers):
    parent = machine.spawn(["sh", "-c", f"exec 3<&0; {master} <&3 & wait"])
    server = Master(parent)
    server.ask("0 0")
    tracing = sonde.start("trace", f'{master}:handle "%ld", number', "-p", parent.pid)
    machine.sh(f"kill {parent.pid}; sleep 0.2")
    server.ask("0 1")
    parent.close("stdin")
    assert numbers(tracing.wait()) == [1]


def code_is_changed(machine, pid, library):
    """A breakpoint gives the process a private copy of a page of the library's code."""
    mappings = machine.read(f"/proc/{pid}/smaps").split("VmFlags")
    (code,) = [text for text in mappings if str(library) in text and " r-xp " in text]
    return int(code.split("Anonymous:")[1].split()[0]) > 0


def test_a_library_is_probed_in_the_target_alone(machine, sonde, master, library, numbers):
    server, stranger = Master(machine.spawn(master)), Master(machine.spawn(master))
    old = server.ask("h 1")
    stranger.ask("0 0")
    tracing = sonde.start("trace", "-p", server.pid, 'libserve.so:serve "%ld", number',
                          'r:libserve.so:serve "%ld", retval + 10')
    new = server.ask("h 1")
    tracing.process.wait_for_output(f"ms of the new process {new}", "stderr")
    for number in range(3):
        server.ask(f"{number} {number}")
    assert [code_is_changed(machine, pid, library) for pid in (old, new, stranger.pid)] == [
        True, True, False]
    events = tracing.stop()
    assert numbers(events) == [0, 10, 1, 11, 2, 12]
    (gap,) = events.summary["gaps"]
    assert gap["cause"] == "new_process" and gap["begin"] < gap["end"]


@pytest.mark.host
def test_probe_all_misses_nothing_of_a_brief_child(machine, sonde, master, library, numbers):
    script = f"read go; for n in 1 2 3 4 5; do echo 0 $n | {master}; done"
    shell = machine.spawn(["sh", "-c", script])
    arguments = "trace", "-p", shell.pid, f'{library}:serve "%ld", number'
    everywhere, bound = sonde.start(*arguments, "--probe-all"), sonde.start(*arguments)
    shell.write("\n")
    events = everywhere.wait()
    assert numbers(events) == [1, 2, 3, 4, 5] and "incomplete" not in events.summary
    assert "of 7 more new processes" in bound.wait().summary["gaps"][-1]["message"]


@pytest.mark.host
def test_a_name_means_every_file_that_the_target_has_mapped(machine, sonde, program, master,
                                                            numbers):
    other = program(LIBRARY + " int more;", shared=True, name="libserve.so")
    idle = machine.spawn(["sleep", "1000"])
    servers = [Master(machine.spawn(app)) for app in (master, master, program(MASTER, [other]))]
    for server in servers:
        server.ask("0 0")
    pids = ",".join(str(process.pid) for process in (idle, *servers))
    tracing = sonde.start("trace", "-p", pids, 'serve:serve "%ld", number')
    for number, server in enumerate(servers):
        server.ask(f"0 {number}")
    assert numbers(tracing.stop()) == [0, 1, 2]


@pytest.mark.host
def test_for_ends_the_tracing_and_not_the_command(sonde, master, numbers):
    tracing = sonde.start("trace", "--for", "2s", f'{master}:handle "%ld", number', run=master)
    server = Master(tracing.process)
    server.ask("0 1")
    tracing.process.wait_for_output("waiting for", "stderr")
    server.ask("0 2")
    tracing.process.close("stdin")
    assert numbers(tracing.wait()) == [1]


@pytest.mark.host
def test_record_needs_no_probe(sonde):
    sonde.run("record", "-o", "run", "--", "sh", "-c", "sleep 0.01; true", check=True)
    assert {event["event"] for event in sonde.json("report", "run")} >= {
        "execve", "clock_nanosleep", "sched_switch", "sched_process_fork", "sched_process_exit"}


@pytest.mark.host
def test_a_kernel_thread_has_no_calls_or_user_code(machine, sonde):
    if machine.read("/proc/2/comm") != "kthreadd\n":
        pytest.skip("no kernel thread is visible in this PID namespace")
    for arguments in ["syscalls"], ["trace", "c:malloc"], ["trace", "sys:read"]:
        assert "is a kernel thread" in sonde.run(*arguments, "-p", 2, "--no-inherit").stderr


def container_id(digit):
    return digit * 12 + "0" * 52


CGROUPS = {
    "system.slice/web.service/workers": ["--unit=web", "--unit=web.service"],
    f"system.slice/docker-{container_id('a')}.scope": ["--container=db", "--container=aaaa"],
    f"machine.slice/libpod-{container_id('b')}.scope/container": ["--container=cache"],
    f"machine.slice/libpod-conmon-{container_id('b')}.scope": [],
    f"kubepods.slice/pod1.slice/cri-containerd-{container_id('c')}.scope": [
        "--container=api", f"--container=containerd://{container_id('c')}"],
    f"kubepods/pod2/crio-{container_id('d')}": ["--container=proxy"],
    "default/plain": ["--container=plain"],
    "lxc.payload.box/system.slice/web.service": ["--container=box"],
    "machine.slice/machine-my\\x2dvm.scope/payload": ["--container=my-vm"],
}
TASKS = "/run/containerd/io.containerd.runtime.v2.task"
STATE_FILES = {
    f"/var/lib/docker/containers/{container_id('a')}/config.v2.json": {
        "ID": container_id("a"), "Name": "/db"},
    f"/var/lib/docker/containers/{container_id('e')}/config.v2.json": {
        "ID": container_id("e"), "Name": "/stopped"},
    "/var/lib/containers/storage/overlay-containers/containers.json": [
        {"id": container_id("b"), "names": ["cache"]}],
    f"{TASKS}/k8s.io/{container_id('c')}/config.json": {
        "annotations": {"io.kubernetes.cri.container-name": "api"}},
    f"{TASKS}/default/plain/config.json": {},
    f"/run/containers/storage/overlay-containers/{container_id('d')}/userdata/config.json": {
        "annotations": {"io.kubernetes.container.name": "proxy"}},
}


@pytest.mark.vm("6.12")
def test_units_and_containers_are_found_by_name(machine, sonde, master, numbers):
    machine.sh("mkdir -p " + " ".join(path.rsplit("/", 1)[0] for path in STATE_FILES))
    for path, state in STATE_FILES.items():
        machine.write(path, json.dumps(state))
    servers = {group: Master(machine.spawn(
        ["sh", "-c", f'mkdir -p "$0"; echo 0 >"$0/cgroup.procs"; exec {master}',
         f"/sys/fs/cgroup/{group}"])) for group in CGROUPS}
    for server in servers.values():
        server.ask("0 0")
    for group, options in CGROUPS.items():
        for option in options:
            said = sonde.run("syscalls", option, "--for", "1ms", "-e", "sync", check=True).stderr
            found = said.split("tracing 1 process in /sys/fs/cgroup/")[1].split()[0]
            assert group.startswith(found) and found.count("/") >= group.count("/") - 2, option

    tracing = sonde.start("trace", "--container", "db", 'serve:serve "%ld", number')
    for number, server in enumerate(servers.values()):
        server.ask(f"0 {number}")
    group = list(CGROUPS)[1]
    servers[group].process.close("stdin")
    servers[group].process.wait()
    machine.sh(f"rmdir /sys/fs/cgroup/{group}")
    events = tracing.wait()
    assert numbers(events) == [1] and "was removed" in events.stderr

    for option, message in [("--unit=wbe", "did you mean 'web.service'"),
                            ("--container=stopped", "no container 'stopped' is running"),
                            ("--container=cahce", "did you mean 'cache'")]:
        assert message in sonde.run("syscalls", option).stderr


@pytest.mark.vm("6.12")
def test_strace_takes_a_unit(machine, sonde):
    group = "/sys/fs/cgroup/system.slice/straced.service"
    service = machine.spawn(
        ["sh", "-c", f"mkdir -p {group}; echo 0 >{group}/cgroup.procs; echo up; "
                     "while sleep 0.1; do cd /inside; done 2>&-"])
    machine.spawn(["sh", "-c", "while sleep 0.1; do cd /outside; done 2>&-"])
    service.wait_for_output("up")
    tracing = sonde.spawn("strace", "--unit", "straced", "-e", "chdir", "--syscall-limit", "3")
    tracing.wait()
    assert [line.split()[:3] for line in tracing.stderr.splitlines() if "chdir" in line] == [
        ["[pid", f"{service.pid}]", 'chdir("/inside")']] * 3


@pytest.mark.vm("6.12")
def test_a_unit_is_followed_through_a_restart(machine, sonde, master, numbers):
    group = "/sys/fs/cgroup/system.slice/again.service"

    def start():
        server = Master(machine.spawn(
            ["sh", "-c", f"mkdir -p {group}; echo 0 >{group}/cgroup.procs; exec {master}"]))
        server.ask("0 0")
        return server

    server = start()
    tracing = sonde.start("trace", "--unit", "again", f'{master}:handle (number) "%ld", number')
    server.ask("0 1")
    server.process.close("stdin")
    server.process.wait()
    machine.sh(f"rmdir {group}")
    server = start()
    tracing.process.wait_for_output("was made again", "stderr")
    server.ask("0 2")
    events = tracing.stop()
    assert numbers(events) == [1, 2]
    assert [gap["cause"] for gap in events.summary["gaps"]] == ["new_cgroup"]
