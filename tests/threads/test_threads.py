"""`sonde threads` says what each thread does and whom it waits for, in the scenes of waits.c."""

import re
import signal
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "waits.c").read_text()


@pytest.fixture(scope="module")
def app(program):
    return program(SOURCE, ["-w"])


@pytest.fixture(scope="module")
def stripped(program):
    return program(SOURCE, ["-w", "-O2", "-s"])


def start(machine, app, *scene):
    process = machine.spawn([app, *scene])
    process.wait_for_output("ready")
    return process


class Look:
    """The first look at which the named threads are all in the calls that they stay in."""

    def __init__(self, sonde, machine, args, waiting, deadlocks=0):
        def has_settled():
            self.rows = sonde.json("threads", *args)
            self.named = {row["comm"]: row for row in self.rows}
            self.deadlocks = self.rows.summary["deadlocks"]
            return len(self.deadlocks) >= deadlocks and all(
                "waits_for" in self.named.get(name, {}) for name in waiting) and all(
                row["state"] != "running" for row in self.rows)

        machine.wait_until(has_settled)

    def __getitem__(self, name):
        return self.named[name]

    def tids(self, *names):
        return sorted(self[name]["tid"] for name in names)


def symbols(stack):
    return [frame.get("symbol") for frame in stack]


MUTEXES = {"plain": None, "shared": None, "recursive": "recursive", "checking": "error-checking",
           "inherit": "priority-inheriting", "robust": "robust"}
FILES = {"flock": ("file-lock", "flock"), "posix": ("file-lock", "posix"),
         "ofd": ("file-lock", "ofd"), "full": ("pipe", "write"), "empty": ("pipe", "read"),
         "socket": ("socket", "read"), "child": ("child", None), "vfork": ("child", None)}


def check_mutexes(look):
    for name, kind in MUTEXES.items():
        wait = look[name]["waits_for"]
        assert (wait["kind"], wait.get("type"), wait["tid"]) == (
            "mutex", kind, look[f"{name}-owner"]["tid"]), name
        assert wait["address"] == look[name]["fields"]["uaddr"] and "timed" not in wait
    assert look["join"]["waits_for"]["kind"] == "join"
    assert look["join"]["waits_for"]["tid"] == look["join-owner"]["tid"]
    for name in "imitation", "semaphore", "condition":
        assert look[name]["event"].startswith("futex") and "waits_for" not in look[name], name
    assert look.deadlocks == []


@pytest.fixture(scope="module")
def scene(sonde, machine, app):
    process = machine.spawn(["sh", "-c", 'cd "$(mktemp -d -p /dev/shm)"; exec "$0" all', app])
    process.wait_for_output("ready")
    folder = machine.run(["readlink", f"/proc/{process.pid}/cwd"]).stdout.strip()
    look = Look(sonde, machine, ["-p", process.pid],
                [*MUTEXES, *FILES, "timed", "reader", "writer", "join", "abandoned"])
    switches = f"grep -h ctxt_switches /proc/{process.pid}/task/*/status"
    look.before = machine.sh(switches).stdout
    look.text = sonde.run("threads", "-p", process.pid, check=True).stdout
    look.after = machine.sh(switches).stdout
    process.signal(signal.SIGKILL)
    machine.run(["rm", "-r", folder])
    return look


@pytest.mark.core
def test_each_kind_of_mutex_names_its_owner_and_no_other_futex_does(scene):
    check_mutexes(scene)
    assert scene["timed"]["waits_for"]["timed"] is True
    assert scene["timed"]["waits_for"]["tid"] == scene["plain-owner"]["tid"]
    for name in "reader", "writer":
        wait = scene[name]["waits_for"]
        assert (wait["type"], wait["tid"]) == ("rwlock", scene["rwlock-owner"]["tid"])
    assert scene["abandoned"]["waits_for"]["owner_gone"] is True
    assert "tid" not in scene["abandoned"]["waits_for"]


@pytest.mark.core
def test_locks_pipes_sockets_and_children_name_just_the_other_process(scene):
    for name, kind in FILES.items():
        wait = scene[name]["waits_for"]
        assert (wait["kind"], wait.get("type")) == kind
        assert (wait["pid"], wait["comm"]) == (scene[f"{name}-owner"]["pid"], f"{name}-owner")
        assert "pids" not in wait, name


def test_a_socket_is_named_by_its_ends(sonde, machine, program):
    app = machine.spawn([program(r"""
        #include <arpa/inet.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
            struct sockaddr_in at = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
            int listener = socket(AF_INET, SOCK_STREAM, 0), own = socket(AF_INET, SOCK_STREAM, 0);
            bind(listener, (void *)&at, sizeof(at)), listen(listener, 1);
            getsockname(listener, (void *)&at, &(socklen_t){ sizeof(at) });
            connect(own, (void *)&at, sizeof(at));
            printf("%d\n", ntohs(at.sin_port)), fflush(stdout);
            return recv(own, &at, 1, 0);
        }""")])
    port = next(app.lines())
    row = machine.wait_until(lambda: next(
        (row for row in sonde.json("threads", "-p", app.pid) if row["event"] == "recvfrom"), None))
    assert row["waits_for"]["path"] == row["paths"]["fd"]
    assert re.fullmatch(rf"TCP:\[127\.0\.0\.1:\d+->127\.0\.0\.1:{port}\]", row["paths"]["fd"])


def test_a_row_has_the_state_the_decoded_call_and_both_stacks(scene):
    row = scene["flock"]
    assert (row["state"], row["event"], row["fields"]["cmd"]) == ("sleeping", "flock", "EX")
    assert row["paths"]["fd"].endswith("/flock")
    assert {"want_flock", "main"} <= set(symbols(row["ustack"]))
    assert any("sys_flock" in (name or "") for name in symbols(row["kstack"]))
    assert (scene["zombie"]["state"], scene["zombie"]["ustack"]) == ("zombie", [])
    assert scene["vfork"]["state"] == "disk"
    assert scene.rows.summary["threads"] == len(scene.rows)


def test_a_stack_of_many_pages_is_whole(scene):
    names = symbols(scene["deep"]["ustack"])
    assert names.count("deep") == 41 and "part_play" in names and "cut" not in scene["deep"]


def test_no_thread_is_woken(scene):
    assert scene.before == scene.after and scene.before.count("\n") > 50


def test_text_groups_equal_stacks_and_says_who_waits_for_whom(scene):
    (pool,) = [group for group in scene.text.split("\n\n") if " pool/" in group]
    assert pool.count(" pool/") == 5 and pool.count("part_play") == 1
    assert f"held by plain-owner/{scene['plain-owner']['tid']}\n" in scene.text
    assert f"open in process full-owner/{scene['full-owner']['pid']}\n" in scene.text
    assert "Deadlock" not in scene.text


@pytest.mark.host
def test_owners_are_found_with_no_symbol_at_all(sonde, machine, program):
    process = start(machine, program(SOURCE, ["-w", "-s", "-static"]), "mutexes")
    check_mutexes(Look(sonde, machine, ["-p", process.pid], [*MUTEXES, "join"]))


@pytest.mark.host
def test_owners_are_found_in_another_pid_namespace(sonde, machine, app):
    process = machine.spawn(["unshare", "--pid", "--kill-child", app, "mutexes"])
    process.wait_for_output("ready")
    check_mutexes(Look(sonde, machine, ["-p", process.pid], [*MUTEXES, "join"]))


@pytest.mark.parametrize("name, words", [
    ("two-mutexes", "waits for the mutex at 0x"),
    pytest.param("inheriting", "the priority-inheriting mutex at 0x", marks=pytest.mark.host),
    pytest.param("two-files", "waits for a flock on", marks=pytest.mark.host),
    pytest.param("unread", "waits to write to the full pipe", marks=pytest.mark.host)])
def test_a_deadlock_in_a_stripped_program_comes_first(sonde, machine, stripped, name, words):
    process = start(machine, stripped, name)
    look = Look(sonde, machine, ["-p", process.pid], ["left", "right"], deadlocks=1)
    assert [sorted(cycle) for cycle in look.deadlocks] == [look.tids("left", "right")]
    first = sonde.run("threads", "-p", process.pid, check=True).stdout.split("\n\n")[0]
    assert first.startswith("Deadlock") and words in first and first.count("\n") == 2


@pytest.mark.host
def test_a_cycle_is_followed_out_of_the_target(sonde, machine, stripped):
    process = start(machine, stripped, "two-files")
    whole = Look(sonde, machine, ["-p", process.pid], ["left", "right"], deadlocks=1)
    half = sonde.json("threads", "-p", whole["left"]["pid"])
    assert [row["comm"] for row in half] == ["left"]
    assert half.summary["deadlocks"] == whole.deadlocks


@pytest.mark.host
@pytest.mark.parametrize("name", ["timed", "rescuable"])
def test_a_cycle_that_can_still_end_is_no_deadlock(sonde, machine, stripped, name):
    process = start(machine, stripped, name)
    assert Look(sonde, machine, ["-p", process.pid], ["left", "right"]).deadlocks == []


@pytest.mark.host
def test_a_deadlock_is_found_under_a_debugger(sonde, machine, stripped):
    process = start(machine, stripped, "two-mutexes")
    free = Look(sonde, machine, ["-p", process.pid], ["left", "right"], deadlocks=1)
    gdb = machine.spawn(["gdb", "-q", "-nx", "--readnever", "-p", process.pid, "-ex", "echo held"])
    gdb.wait_for_output("held")
    try:
        held = sonde.json("threads", "-p", process.pid)
    finally:
        gdb.close("stdin")
        gdb.wait()
    assert {row["state"] for row in held} == {"stopped"}
    assert held.summary["deadlocks"] == free.deadlocks
    assert [row["ustack"] for row in held] == [row["ustack"] for row in free.rows]


def test_a_running_thread_has_its_stack_and_so_has_a_stopped_one(sonde, machine, app):
    process = start(machine, app, "spin")

    def spinner_is(state):
        (row,) = [row for row in sonde.json("threads", "-p", process.pid) if row["comm"] == "spin"]
        return (row["state"], row["event"], symbols(row["ustack"] or [])[:3]) == (
            state, None, ["spin_inner", "spin", "part_play"])

    machine.wait_until(lambda: spinner_is("running"))
    process.signal(signal.SIGSTOP)
    machine.wait_until(lambda: spinner_is("stopped"))


@pytest.mark.vm
def test_a_frozen_file_system_is_named(sonde, machine, stripped):
    machine.sh("""set -e; modprobe -a loop ext4 crc32c_generic || true
        truncate -s 4M /run/cold.img; mkfs.ext4 -q -O ^has_journal,^metadata_csum /run/cold.img
        mkdir '/run/cold fs'; mount -o loop /run/cold.img '/run/cold fs'
        fsfreeze -f '/run/cold fs'""")
    try:
        process = start(machine, stripped, "mkdir", "/run/cold fs/new")
        machine.wait_until(lambda: "\tD" in machine.sh(
            f"grep State /proc/{process.pid}/task/*/status").stdout)
        main, row = sonde.json("threads", "-p", process.pid)
        text = sonde.run("threads", "-p", process.pid, check=True).stdout
    finally:
        machine.run(["fsfreeze", "-u", "/run/cold fs"])
    assert (row["state"], row["event"], row["frozen_fs"]) == ("disk", "mkdirat", "/run/cold fs")
    assert row["ustack"] and "frozen_fs" not in main
    assert "waits for the frozen file system /run/cold fs to be thawed" in text


@pytest.mark.host
def test_a_command_is_looked_at_after_a_time_and_runs_on(sonde, machine):
    run = sonde.spawn("threads", "--for", "50ms", "--", "sh", "-c", "read line; exit 3")
    run.wait_for_output("1 thread, ")
    run.write("go\n")
    assert run.wait() == 3

    ended = sonde.json("threads", "--for", "1000", run=["true"])
    assert ended == [] and "the command ended before the look" in ended.stderr
    untimed = sonde.run("threads", "--", "true")
    assert untimed.returncode == 2 and "--for" in untimed.stderr


@pytest.mark.host
def test_a_bare_process_id_gets_the_right_spelling(sonde):
    refused = sonde.run("threads", "1234")
    assert refused.returncode == 2 and "write -p 1234" in refused.stderr
