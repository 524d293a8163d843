"""`sonde session`, judged by babeltrace2. Sessions trace everyone, so they need a guest."""

import json
import re
import subprocess
from datetime import datetime, timedelta

import pytest
from harness.ctf import check_packets
from harness.sessions import MARKS, events_in, marks_in, named

# A session traces the whole system. What does not depend on the kernel runs in one guest only.
pytestmark = pytest.mark.vm


def process_of(status):
    return int(re.search(r"Process: (\d+)", status).group(1))


def test_a_script_of_lttng_commands_records_every_kind_of_event(
        shell, sonde, machine, scratch, app):
    kallsyms = machine.sh(
        "grep -E ' ((do|filename)_unlinkat|vfs_unlink|__x64_sys_unlink)$' /proc/kallsyms")
    address = {name: int(at, 16) for at, _, name in map(str.split, kallsyms.stdout.splitlines())}
    (unlinkat,) = (name for name in address if name.endswith("_unlinkat"))
    done = shell(f"""
        lttng create demo --output=out
        lttng enable-event --kernel 'sched_process_e*',sched_process_exec,'*itimer_state' \\
            --filter '$ctx.procname == "marker"'
        lttng enable-event -k --syscall lseek,unlink,newfstat,newfstatat \\
            -f '$ctx.procname == "mark*"'
        lttng enable-event -k --probe vfs_unlink by_symbol
        lttng enable-event -k --probe 0{address['vfs_unlink']:o} by_address
        lttng enable-event -k --function {unlinkat} gone
        lttng enable-event -k --function:entry __x64_sys_unlink entered
        lttng enable-event -k --userspace-probe=marker:mark in_user
        (cd {app.parent}; lttng enable-event -k --userspace-probe=sdt:./marker:app:marked noted
         lttng enable-event -k --spec './marker:mark (number > 41) number * 2' doubled)
        lttng add-context -k -t pid -t procname
        lttng start
        marker 41 42 victim
        lttng stop
        lttng view >viewed
        lttng destroy
    """)
    assert done.stderr == ""
    everything = events_in(scratch / "out", dump=True)
    events = [event for event in everything if event.get("procname") == "marker"]
    unordered = re.compile("fstat|itimer|in_user|doubled|by_")
    assert [event.name for event in events if not unordered.search(event.name)] == [
        "sched_process_exec", *["noted", "syscall_entry_lseek", "syscall_exit_lseek"] * 2,
        "syscall_entry_unlink", "entered", "gone_entry", "gone_exit", "syscall_exit_unlink",
        "sched_process_exit"]
    assert len(named(events, "timer_itimer_state")) == 1
    # Which of them the dynamic linker calls depends on its version.
    assert named(events, "syscall_entry_newfstat") + named(events, "syscall_entry_newfstatat")

    (execution,) = named(events, "sched_process_exec")
    assert (execution["filename"], execution["tid"]) == (str(app), execution["pid"])
    assert marks_in(events) == [41, 42]
    assert [event["ret"] for event in named(events, "syscall_exit_lseek")] == [-9, -9]
    assert named(events, "syscall_entry_unlink")[0]["pathname"] == "victim"
    assert [event["number"] for event in named(events, "in_user")] == [41, 42]
    assert [list(event.values())[3] for event in named(events, "doubled")] == [84]

    # A probe on an entry may sit after its endbr64.
    for name, symbol in [("by_symbol", "vfs_unlink"), ("by_address", "vfs_unlink"),
                         ("gone_entry", unlinkat), ("gone_exit", unlinkat),
                         ("entered", "__x64_sys_unlink")]:
        (event,) = named(events, name)
        assert list(event)[:4] == ["cpu_id", "pid", "procname", "ip"]
        assert event["ip"] - address[symbol] in (0, 4)
    (entry,), (leaving,) = named(events, "gone_entry"), named(events, "gone_exit")
    assert entry["parent_ip"] == leaving["parent_ip"]
    assert 0 < entry["parent_ip"] - address["__x64_sys_unlink"] < 256
    assert named(events, "entered")[0]["parent_ip"] >> 48 == 0xffff

    assert 1 in [event["tid"] for event in named(everything, "lttng_statedump_process_state")]
    assert (scratch / "viewed").read_text() == sonde.run("report", "out").stdout
    assert "victim" in (scratch / "viewed").read_text()


def test_events_come_and_go_while_running_and_the_others_miss_nothing(shell, scratch):
    shell("""
        lttng create -o out
        lttng enable-event -k --syscall lseek,getsid
        lttng start
        marker endless & trap "kill $!" EXIT
        lttng enable-event -k --syscall unlink
        marker one
        lttng disable-event -k --syscall getsid,unlink
        marker two
        lttng enable-event -k --function do_unlinkat gone
        marker three
        lttng disable-event -k gone
        marker four
        lttng enable-event -k --syscall unlink
        marker five
        lttng disable-event -k --all-events
        marker six
        lttng destroy
    """)
    events = events_in(scratch / "out")
    assert [event["pathname"] for event in named(events, "syscall_entry_unlink")] == ["one", "five"]
    assert len(named(events, "gone_entry")) == len(named(events, "gone_exit")) == 1
    marks = marks_in(events)
    assert len(marks) > 10 and marks == list(range(len(marks)))


def test_a_call_under_way_stays_one_call_while_events_change(shell, scratch):
    shell("""
        exec 7<>"$(f=/dev/shm/fifo$$; mkfifo $f; echo $f)"
        marker <&7 >answers & trap "kill $!; rm /dev/shm/fifo$$" EXIT
        ask() { echo $1 >&7; until grep -q "done $1" answers; do sleep 0.05; done; }
        lttng create -o out
        lttng enable-event -k --syscall read,lseek
        lttng track -k --vpid $!
        lttng start
        ask 1
        lttng disable-event -k --syscall lseek
        ask 2
        lttng enable-event -k --syscall lseek
        lttng disable-event -k --syscall read
        lttng enable-event -k --syscall read
        ask 3
        lttng destroy
    """)
    events = events_in(scratch / "out")
    assert marks_in(events) == [1, 3]
    reads = [(event.name, event.token) for event in events if event.name.endswith("_read")]
    second = reads.index(("syscall_entry_read", [token for name, token in reads
                                                 if name == "syscall_exit_read"][-2]))
    names, tokens = zip(*reads[second:second + 4])
    assert names == ("syscall_entry_read", "syscall_exit_read") * 2
    assert 0 != tokens[0] == tokens[1] != tokens[2] == tokens[3] != 0


def test_a_filtered_call_stays_one_call_while_its_filters_change(shell, scratch):
    shell("""
        exec 7<>"$(f=/dev/shm/fifo$$; mkfifo $f; echo $f)"
        marker <&7 >answers & trap "kill $!; rm /dev/shm/fifo$$" EXIT
        ask() { sleep 0.5; echo $1 >&7; until grep -q "done $1" answers; do sleep 0.05; done; }
        ask 0
        lttng create -o out
        lttng enable-event -k --syscall read -f 'fd == 0'
        lttng track -k --vpid $!
        lttng start
        ask 1
        lttng enable-event -k --syscall read -f 'fd == 9'
        ask 2
        lttng enable-event -k --syscall read
        ask 3
        lttng destroy
    """)
    names, tokens = zip(*((event.name, event.token)
                          for event in events_in(scratch / "out")))
    assert names == ("syscall_entry_read", "syscall_exit_read") * 3 + ("syscall_entry_read",)
    assert tokens[0:6:2] == tokens[1:6:2] and tokens[0] == 0


@pytest.mark.thorough
def test_a_function_gets_more_filters_and_no_hit_is_missed_or_doubled(shell, sonde, scratch):
    shell("""
        lttng create -o out
        enable() { lttng enable-event -k --probe __x64_sys_lseek seek -f "fd == 777 && $1"; }
        enable 'offset & 1'
        lttng start
        marker endless & trap "kill $!" EXIT
        enable 'offset & 2'
        enable 'offset >= 0'
        marker 1000000
        lttng destroy
    """)
    numbers = [event["offset"] for event in named(events_in(scratch / "out"), "seek")]
    numbers.remove(1000000)
    assert numbers == sorted(set(numbers))
    assert [number for number in numbers if number & 1] == list(range(1, numbers[-1] + 1, 2))
    assert "gaps" not in sonde.json("report", scratch / "out").summary


@pytest.mark.thorough
@pytest.mark.vm("6.12")
def test_kernel_probes_are_saved_and_loaded_and_can_be_triggers(shell, scratch):
    shell("""
        lttng create s --snapshot -o out
        lttng enable-event -k --function do_unlinkat gone -f '$ctx.procname == "other"'
        lttng enable-event -k --probe vfs_unlink+0 inner
        lttng save -o .; lttng load --force -i s.lttng; lttng start
        lttng enable-event -k --function do_unlinkat gone -f '$ctx.procname == "marker"'
        lttng add-trigger --condition event-rule-matches --type kprobe --location vfs_unlink \\
            --filter '$ctx.procname == "marker"' --action snapshot-session s
        marker victim
        lttng remove-trigger trigger0
    """)
    (snapshot,) = scratch.glob("out/*")
    names = [event.name for event in events_in(snapshot)]
    assert names[-3:] == ["gone_entry", "inner", "gone_exit"]


@pytest.mark.vm("6.12")
def test_a_time_namespace_hides_no_event(shell, build, scratch):
    done = shell(f"""
        unshare --time --fork --monotonic=100000 {build}/sonde session create -o out
        lttng {MARKS}
        lttng start
        marker 7
        lttng rotate
        lttng destroy
    """)
    (archive,) = (scratch / "out/archives").iterdir()
    assert marks_in(events_in(archive)) == [7] and not done.stderr
    begin, end = (datetime.strptime(stamp, "%Y%m%dT%H%M%S")
                  for stamp in re.findall(r"\d+T\d+", archive.name))
    assert end - begin < timedelta(hours=1)


@pytest.mark.vm("6.12")
def test_filters_mean_what_they_mean_in_lttng(shell, scratch):
    done = shell("""
        lttng create -o out
        lttng enable-event -k --syscall lseek -f 'fd == 777 && offset & 6 == 2 && offset < 010'
        lttng enable-event -k --syscall 'lse*' -f 'offset == 3 || offset == 0x10'
        lttng enable-event -k --syscall lseek -f 'offset == 5 || nonesuch == 1'
        lttng enable-event -k --syscall openat -f 'filename == "a?*z" || filename == "star\\*"'
        lttng enable-event -k --syscall unlink -f 'ret < 0 && $ctx.uid == 0'
        lttng enable-event -k sched_process_exit -f 'comm == "mark*" && prio == 25 && tid > 1'
        lttng start
        marker 0:20 'a?bz' abz 'star*' start no/such
        nice -n 5 marker 99
        lttng destroy
    """)
    events = events_in(scratch / "out")
    assert marks_in(events) == [2, 3, 16]
    assert [event["filename"] for event in named(events, "syscall_entry_openat")] == [
        "a?bz", "star*"]
    assert [event["pathname"] for event in named(events, "syscall_entry_unlink")] == ["no/such"]
    assert [event["prio"] for event in named(events, "sched_process_exit")] == [25]
    assert done.stderr.count("\n") == 1 and "never true for 'lseek'" in done.stderr


def test_every_context_has_its_value(shell, scratch):
    done = shell("""
        lttng create -o out
        lttng enable-event -k --syscall lseek --filter 'fd == 777'
        lttng add-context -k $(lttng add-context --list | sed '/^perf:/d; s/^/-t /') >/dev/null
        lttng start
        nice -n 3 unshare --pid --fork setpriv --reuid 12 --regid 34 --clear-groups marker 1 &
        wait; echo "parent $! host $(uname -n)"
        lttng stop
        lttng view
    """)
    parent, host = re.search(r"parent (\d+) host (.*)", done.stdout).groups()
    (event,) = named(events_in(scratch / "out"), "syscall_entry_lseek")
    expected = dict(pid=event["tid"], tid=event["pid"], ppid=int(parent), vpid=1, vtid=1,
                    procname="marker", prio=23, nice=3, uid=12, gid=34, hostname=host)
    assert list(event.items())[1:12] == list(expected.items())
    assert event["pid"] > int(parent)
    assert re.search(r"callstack_kernel = \[ \[0\] = 0xFFFF.*callstack_user = \[ \[0\]", event.line)
    assert re.search(r"mark\+0x.*\n.*main\+0x", done.stdout)


def test_track_narrows_a_running_session(shell, machine, scratch, app):
    root = machine.spawn([app])
    user = machine.spawn(["setpriv", "--reuid=12", "--regid=34", "--clear-groups", app])
    nested = machine.spawn(["unshare", "--pid", "--fork", app])

    def step(number, script):
        shell(script)
        for index, process in enumerate([root, user, nested]):
            process.write(f"{number + index}\n")
            process.wait_for_output(f"done {number + index}")

    step(0, "true")
    step(10, f"lttng create -o out; lttng {MARKS}; lttng track -k --pid={root.pid}; lttng start")
    step(20, f"lttng track -k --pid {user.pid}")
    step(30, f"lttng untrack -k -p {root.pid}")
    step(40, "lttng untrack -k --pid --all")
    step(50, "lttng track -k --all --pid; lttng track -k --uid root")
    step(60, "lttng track -k --uid=12 --gid=34")
    step(70, "lttng track -k --uid --gid -a; lttng track -k --vpid 1")
    shell("lttng destroy")
    assert marks_in(events_in(scratch / "out")) == [10, 20, 21, 31, 50, 52, 61, 72]


@pytest.mark.vm("6.12")
def test_a_start_takes_the_targets_of_every_command(shell, machine, scratch, app):
    group = "/sys/fs/cgroup/system.slice/marks.service"
    outsider = machine.spawn([app])
    service = machine.spawn(
        ["sh", "-c", f"mkdir -p {group}; echo 0 >{group}/cgroup.procs; {app}; :"])

    def step(number, script):
        done = shell(script)
        for index, process in enumerate([service, outsider]):
            process.write(f"{number + index}\n")
            process.wait_for_output(f"done {number + index}")
        return done

    def has_stopped():
        return "[inactive]" in shell("lttng status").stdout

    step(0, f"lttng create -o out; lttng {MARKS}")
    assert "--unit marks" in step(10, "lttng start --unit marks; lttng status").stdout
    assert "stop it" in shell("lttng start --for 1s", check=False).stderr
    step(20, f"lttng stop; lttng start -p {service.pid} --no-inherit")
    shell("lttng stop; lttng start --for 1ms")
    machine.wait_until(has_stopped)
    step(30, "true")
    assert "1 named and 1 descendant" in step(40, f"lttng start -p {service.pid}").stderr
    assert "started with -p" in shell("lttng track -k --uid 0", check=False).stderr
    service.close("stdin")
    machine.wait_until(has_stopped)
    shell(f"lttng destroy; rmdir {group}")
    assert marks_in(events_in(scratch / "out")) == [10, 40]


@pytest.mark.vm("6.1")
def test_sessions_and_channels_keep_their_own_events(shell, scratch):
    done = shell(f"""
        lttng create first -o first
        lttng create second -o second
        lttng enable-channel -k -s first low --subbuf-size=64k --num-subbuf 4 --discard
        lttng enable-event -k -s first -c low --userspace-probe marker:mark m -f 'number < 3'
        lttng enable-event -k -s first -c high --userspace-probe marker:mark m -f 'number > 3'
        lttng add-context -k -s first -c high -t procname
        lttng {MARKS}
        lttng start --all
        marker 1:4
        lttng set-session first
        lttng stop
        marker 5
        lttng list
        lttng start
        marker 6
        lttng status
        lttng destroy -a
        lttng list
    """)
    first = named(events_in(scratch / "first"), "m")
    assert [(event["number"], "procname" in event) for event in first] == [
        (1, False), (2, False), (4, True), (6, True)]
    assert marks_in(events_in(scratch / "second")) == [1, 2, 3, 4, 5, 6]
    assert {"low_0", "high_0"} <= {path.name for path in (scratch / "first/kernel").iterdir()}
    assert re.search(r"first: \[inactive\]\n.*\n.*second: \[active\]", done.stdout)
    assert "Channel low: discard, 4 x 65536 bytes" in done.stdout
    assert done.stdout.endswith("No recording session\n")


@pytest.mark.vm("6.1")
def test_snapshots_and_trace_files_keep_the_newest_and_rotation_keeps_all(shell, scratch, sonde):
    shell(f"""
        lttng create flight --snapshot -o flight
        lttng enable-channel -k channel0 --overwrite --subbuf-size 8k --num-subbuf 2
        lttng {MARKS}
        lttng create bounded -o bounded
        lttng enable-channel -k channel0 --tracefile-size 8k --tracefile-count 3
        lttng {MARKS}
        lttng create rotated -o rotated
        lttng {MARKS}
        lttng start -a
        taskset 1 marker 1:3000
        lttng snapshot record -s flight -n early
        lttng rotate
        taskset 1 marker 3001:3010
        lttng stop -a
        lttng snapshot record -s flight elsewhere
        lttng destroy -a
    """)
    (early,), (late,) = scratch.glob("flight/early-*-0"), scratch.glob("elsewhere/snapshot-1-*-1")
    for folder, last in (early, 3000), (late, 3010), (scratch / "bounded", 3010):
        marks = marks_in(events_in(folder))
        assert 100 < len(marks) < 2000 and marks == list(range(marks[0], last + 1))
    sizes = [path.stat().st_size for path in scratch.glob("bounded/kernel/channel0_0_*")]
    assert len(sizes) == 3 and max(sizes) <= 8192

    (archive,) = scratch.glob("rotated/archives/*")
    assert marks_in(events_in(archive)) == list(range(1, 3001))
    assert marks_in(events_in(scratch / "rotated/kernel")) == list(range(3001, 3011))
    for name in "flight", "elsewhere", "bounded", "rotated":
        check_packets(scratch / name)
        summary = shell(f"{sonde.path} report {name} --format json | tail -n 1").stdout
        assert json.loads(summary)["summary"].keys() == {"events", "lost"}


@pytest.mark.vm("6.12")
def test_the_next_command_tells_of_a_killed_session(shell, machine, scratch, registry):
    shell(f"lttng create doomed -o out; lttng {MARKS}; lttng start; marker 7")
    status = shell("lttng status")
    # The session is still writing, so a look may meet half a packet.
    machine.wait_until(lambda: b"offset = 7" in subprocess.run(["babeltrace2", scratch / "out"],
                                                               capture_output=True).stdout)
    machine.sh(f"kill -KILL {process_of(status.stdout)}; flock {registry}/doomed/output true")

    told = shell("lttng stop", check=False)
    assert told.returncode == 1
    assert "session 'doomed' died" in told.stderr and str(scratch / "out") in told.stderr
    assert marks_in(events_in(scratch / "out")) == [7]

    # The name is free again, the recording is not, and SIGTERM is as good as destroy.
    again = shell(f"""
        ! lttng create doomed -o out
        lttng create doomed -o next; lttng {MARKS}; lttng start
        pid=$(lttng status | sed -n 's/.*Process: //p')
        exec 3<{registry}/doomed/output
        marker 8; kill -TERM $pid; flock 3
        lttng list
    """)
    assert again.stderr.count("\n") == 1 and "recording" in again.stderr
    assert marks_in(events_in(scratch / "next")) == [8]


@pytest.mark.vm("6.1")
def test_a_full_disk_stops_the_session_and_says_so(shell, scratch):
    done = shell(f"""
        mkdir small; mount -t tmpfs -o size=512k none small; trap 'umount -l small' EXIT
        lttng create -o small/out
        lttng enable-channel -k channel0 --subbuf-size 4M  # room for all, however slow the reader
        lttng {MARKS}; lttng start
        marker 1:60000
        if lttng stop; then exit 1; fi
        lttng destroy; cp -r small/out .
    """)
    assert "No space left on device; recording stops here" in done.stderr
    marks = marks_in(events_in(scratch / "out"))
    assert marks and marks == list(range(1, len(marks) + 1))


@pytest.mark.vm("6.1")
def test_bad_requests_are_refused_at_once_and_change_nothing(shell):
    refusals = {
        "create s": "there is a session 's' already",
        "start t": "there is no session 't'",
        "enable-event -k sched_swich,sched_wakeup": "did you mean 'sched_switch'?",
        "enable-event -k openat": "add --syscall",
        "enable-event -k --syscall opennat": "did you mean 'openat'?",
        "enable-event -k sched_switch -f 'prev_tid =='": "prev_tid ==\n",
        "enable-event -k sched_switch -f '$ctx.colour == 1'": "context 'colour'",
        "enable-event -k --probe vfs_unlinkk x": "did you mean 'vfs_unlink'?",
        "enable-event -k --probe vfs_unlink+1 x": "vfs_unlink",
        "enable-event -k --probe vfs_unlink+09 x": "octal",
        "enable-event -k --function vfs_unlink+010 x": "entry of a function",
        "enable-event -k --userspace-probe marker:nowhere x": "nowhere",
        "enable-event --spec 't:sched:sched_switch count()' x": "aggregates",
        "disable-event -k sched_switch": "no such event",
        "enable-channel -k big --subbuf-size 1G": "at most 1G",
        "add-context -k -t procnam": "did you mean 'procname'?",
        "untrack -k --pid 1": "not among those tracked",
        "track -k --pid 4000000": "no process 4000000",
        "snapshot record": "--snapshot",
        "view": "recorded nothing",
    }
    done = shell("lttng create s -o out\n" + "".join(
        f"if lttng {command}; then exit 1; fi; echo ==== >&2\n" for command in refusals
    ) + "lttng status")
    for expected, message in zip(refusals.values(), done.stderr.split("====\n")[:-1], strict=True):
        assert expected in message
    assert re.findall(r"(\S+) \(type", done.stdout) == ["sched_wakeup"]
    assert "Channel big" not in done.stdout


CLIENT = r"""
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Sends its input to a socket, and prints what comes back. */
int main(int argc, char **argv)
{
    struct sockaddr_un address = { AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    char bytes[4096];
    ssize_t size;

    strcpy(address.sun_path, argv[1]);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
        return perror("connect"), 1;
    fputs("connected\n", stderr);
    while ((size = read(0, bytes, sizeof(bytes))) > 0)
        send(fd, bytes, size, MSG_NOSIGNAL);
    while ((size = read(fd, bytes, sizeof(bytes))) > 0)
        write(1, bytes, size);
}
"""


@pytest.mark.vm("6.1")
def test_only_its_owner_reaches_a_session_and_no_client_holds_it_up(
        shell, machine, program, build, scratch, registry):
    client, control = program(CLIENT), f"{registry}/s/control"
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    shell(f"lttng create s -o out; lttng {MARKS}; lttng start; cp {build}/sonde /tmp/sonde-copy")

    stalled = machine.spawn([client, control])
    stalled.write('{"version":1,"verb":"destr')
    stalled.wait_for_output("connected", stream="stderr")
    for request, complaint in [("\xff\n", "not JSON"), ("x" * 300_000, "at most"),
                               ('{"version":1,"verb":"explode"}\n', "bad 'verb'")]:
        reply = machine.run([client, control], input=request).stdout
        assert complaint in json.loads(reply)["error"]["message"]

    for folder, command in (registry, "destroy"), ("", "create"), (f"{registry}-own", "create"):
        refused = machine.run([*nobody, "/tmp/sonde-copy", "session", command, "s"],
                              env={"SONDE_SESSION_DIR": folder}, check=False)
        assert refused.returncode == 1 and "root" in refused.stderr
    machine.sh(f"chmod 755 {registry} {registry}/s; chmod 777 {control}")
    assert machine.run([*nobody, client, control],
                       input='{"version":1,"verb":"destroy"}\n').stdout == ""

    shell("marker 5; lttng destroy")
    assert marks_in(events_in(scratch / "out")) == [5]


@pytest.mark.vm("6.1")
def test_list_names_events_as_lttng_does(shell):
    lines = shell("lttng list -k; lttng list -k --syscall").stdout.splitlines()
    assert "irq_softirq_entry (type: tracepoint) [irq:softirq_entry]" in lines
    assert "newuname (type: syscall) [64-bit]" in lines
    assert not [line for line in lines if line.startswith("sys_enter")]


@pytest.mark.host
@pytest.mark.parametrize("command, status, message", [
    ("start", 1, "there is no current session"),
    ("create ../up", 2, "the name of a session"),
    ("enable-event -u x", 2, "only the kernel domain"),
    ("enable-event -k", 2, "names of events or -a"),
    ("enable-event -k --probe vfs_read", 2, "expected a name"),
    ("enable-event -k --syscall --probe vfs_read x", 2, "one kind of event"),
    ("enable-event -k --userspace-probe sdt:a:b x", 2, "sdt:PATH:PROVIDER:NAME"),
    ("track -k --all", 2, "expected --pid"),
    ("stop one --all", 2, "name one session"),
])
def test_misuse_is_explained(shell, scratch, command, status, message):
    done = shell(f"SONDE_SESSION_DIR={scratch}/sessions; lttng {command}", check=False)
    assert done.returncode == status and message in done.stderr
