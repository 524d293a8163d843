"""`sonde record` writes what babeltrace2 and `sonde report` both read back, whatever happens."""

import json
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest
from harness.ctf import check_packets, ctf_events, ctf_text
from harness.sanitizers import NO_LEAK_CHECK

FIXTURE = Path(__file__).parents[1] / "fixtures/recording-1"

VALUES = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum colour { RED, GREEN = 5 };
struct point { int x; unsigned flag : 3; char tag[4]; };

int keywords(int event, long align, const char *string, enum colour stream, struct point *p)
{
    return -22;
}

void outer(const char *text) { keywords(-1, 1L << 40, text, GREEN, &(struct point){ 3, 5, "ab" }); }

int main(void)
{
    char text[400] = "quote\" \x1b[2J", missing[] = "/no/such file";
    struct stat status;

    prctl(PR_SET_NAME, "odd\nname");
    outer(text);
    outer((char *)16);
    memset(text, 'x', sizeof(text) - 1);
    outer(text);
    syscall(SYS_openat, AT_FDCWD, missing, O_RDONLY | O_CLOEXEC, 0);
    syscall(SYS_fstat, 0, &status);
    syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 300000000 }, 0);
    syscall(999, 1, 2, 3, 4, 5, 6);
    return 3;
}
"""

# Makes `hit` run as often as each line of its input says, and then answers.
HITS = r"""
#include <stdio.h>
void hit(long number) {}
int main(void)
{
    for (long count, number = 0; scanf("%ld", &count) == 1; puts("done"), fflush(stdout))
        while (count--)
            hit(number++);
}
"""

CALLS = r"""
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void)
{
    char path[] = "/etc/hostname";

    for (long count; scanf("%ld", &count) == 1; puts("done"), fflush(stdout))
        while (count--)
            syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
}
"""


def nanoseconds(event):
    whole, fraction = event["time"].rstrip("Z").split(".")
    second = datetime.fromisoformat(whole).replace(tzinfo=timezone.utc)
    return int(second.timestamp()) * 10**9 + int(fraction)


def report(sonde, *args, status=0):
    done = sonde.run("report", *args)
    assert done.returncode == status, done
    return done


def numbers(text):
    return [int(number) for number in re.findall(r"number ?= ?(\d+)", text)]


@pytest.fixture
def values(sonde, program, scratch):
    """A recording of probes and calls, with the program's file gone."""
    app, folder = program(VALUES), scratch / "run"
    probes = f"{app}:keywords event, align, string, stream, *p, p->x", f"r:{app}:keywords"
    done = sonde.run("record", "-o", folder, *probes, "sys:*", "--", app)
    assert done.returncode == 3, done
    app.unlink()
    return folder


def test_babeltrace_and_report_find_the_values(sonde, values):
    theirs, ours = ctf_events(values), sonde.json("report", values)
    probes = [event for event in theirs if event.name == "keywords"]
    assert probes[0].fields == {
        "event": -1, "align": 1 << 40, "string": 'quote" \x1b[2J', "stream": 5,
        "p": {"x": 3, "flag": 5, "tag": "ab"}, "p_x": 3, "sonde_fault": 0, "sonde_cut": 0}
    assert [(one.fields["sonde_fault"], one.fields["sonde_cut"]) for one in probes] == [
        (0, 0), (4, 0), (0, 4)]
    mine = [event for event in ours if "align" in event["fields"]]
    assert mine[0]["fields"] == {"event": -1, "align": 1 << 40, "string": 'quote" \x1b[2J',
                                 "stream": "GREEN", "*p": {"x": 3, "flag": 5, "tag": "ab"},
                                 "p->x": 3}
    assert mine[1]["fields"]["string"] is None and mine[2]["cut"] == ["string"]
    assert mine[2]["fields"]["string"] == probes[2].fields["string"]
    assert {event["comm"] for event in mine} == {"odd\nname"}
    assert [one.fields["retval"] for one in theirs if one.name == "keywords_exit"] == [-22] * 3

    starts = [event for event in theirs if not event.name.startswith("syscall_exit")]
    assert sorted((one.time, one.cpu, one.context["tid"]) for one in starts) == sorted(
        (nanoseconds(one), one["cpu"], one["tid"]) for one in ours)
    assert [one.fields["ret"] for one in theirs if one.name.startswith("syscall_exit")] == [
        int(one["ret"], 16) if isinstance(one["ret"], str) else one["ret"]
        for one in ours if one.get("ret") is not None]
    last = {event.name: event.fields for event in theirs}
    assert list(last["syscall_entry_openat"].items())[:4] == [
        ("dfd", -100), ("filename", "/no/such file"), ("flags", os.O_CLOEXEC), ("mode", 0)]
    assert list(last["syscall_exit_openat"].items())[0] == ("ret", -2)
    assert "st_mode" in str(last["syscall_exit_newfstat"])
    assert list(last["syscall_entry_unknown"].items())[:2] == [
        ("id", 999), ("args", [1, 2, 3, 4, 5, 6])]
    assert list(last["syscall_exit_unknown"].items())[:2] == [("id", 999), ("ret", -38)]


@pytest.mark.host
def test_layout_is_lttngs_and_private(values):
    metadata = (values / "kernel/metadata").read_text()
    assert metadata.startswith("/* CTF 1.8 */")
    for entry in ('domain = "kernel"', 'tracer_name = "lttng-modules"', "tracer_major = 2",
                  'trace_name = "run"', f'kernel_release = "{os.uname().release}"',
                  'producer = "sonde '):
        assert entry in metadata
    assert {f"channel0_{cpu}" for cpu in os.sched_getaffinity(0)} < set(
        os.listdir(values / "kernel"))
    check_packets(values)
    assert not [path for path in [values, *values.rglob("*")] if path.stat().st_mode & 0o077]


@pytest.mark.host
def test_report_selects_and_summarises(sonde, values, scratch):
    def names(*flags):
        return [event["event"] for event in sonde.json("report", values, *flags)]

    everything = sonde.json("report", values)
    (sleep,) = [event for event in everything if event["event"] == "nanosleep"]
    failed = sonde.json("report", values, "--failure", "-e", "%file")
    assert failed[-1]["fields"]["filename"] == "/no/such file"
    assert all(event["ret"] < 0 for event in failed)
    assert names("-e", "keywords,nanosleep") == ["keywords"] * 6 + ["nanosleep"]
    assert not {"keywords", "mmap"} & set(names("-e", "!keywords,mmap"))
    assert names("--duration", "299", "-e", "nanosleep,fstat") == ["nanosleep"]
    assert names("-P", "/no/such file") == ["openat"]
    assert names("--filter", 'filename == "/no/such file"') == ["openat"]
    assert names("--max-events", "2") == [event["event"] for event in everything[:2]]
    assert names("-p", "1") == [] and len(names("-t", str(sleep["tid"]))) == len(everything)
    assert len(names("-C", str(sleep["cpu"]))) == sum(
        event["cpu"] == sleep["cpu"] for event in everything)
    # The call ends after the range, and is whole all the same.
    assert sonde.json("report", values, "--begin", sleep["time"], "--end", sleep["time"]) == [sleep]
    assert names("--begin", "0.25s")[-2:] == ["syscall_999", "exit_group"]
    assert names("--begin", "1000") == []
    assert re.search(r"nanosleep +1 +0 ", report(sonde, values, "-s").stdout)
    assert 'openat(dfd: CWD, filename: "/no/such file", flags: RDONLY|CLOEXEC) = -1 ENOENT' in (
        report(sonde, values).stdout)
    assert report(sonde, values, "--style", "columns").stdout.startswith("PID ")
    assert "nanosleep" in {one["name"] for one in json.loads(
        report(sonde, values, "--format", "perfetto").stdout)["traceEvents"]}

    report(sonde, values, "-e", "nanosleep", "--format", "ctf", "-o", scratch / "part")
    assert sonde.json("report", scratch / "part") == [sleep]
    assert len(ctf_events(scratch / "part")) == 2
    for flags, status, message in (
            (["-e", "opnat"], 2, "openat"), (["--begin", "noon"], 2, "'noon'"),
            (["--begin", "2", "--end", "1"], 2, "before"), (["-u", "0"], 2, "add-context"),
            (["-p", "x"], 2, "'x'"), (["--context", "moon"], 2, "'moon'"),
            ([scratch / "none"], 1, "No such file"), (["/usr/share/misc"], 1, "no recording")):
        assert message in report(sonde, values, *flags, status=status).stderr


@pytest.mark.host
def test_a_refused_report_leaves_its_output_file_as_it_is(sonde, values, scratch):
    (scratch / "out").write_text("earlier")
    report(sonde, values, "-o", "out", "--filter", "fd ==", status=1)
    report(sonde, values, "-o", "out", "-P", "", status=2)
    assert (scratch / "out").read_text() == "earlier"


@pytest.mark.host
def test_lines_of_calls_can_have_unix_time(sonde, values):
    (sleep,) = sonde.json("report", values, "-e", "nanosleep")
    text = report(sonde, values, "-e", "nanosleep", "--timestamp", "--unix-timestamp").stdout
    assert abs(int(text.split()[0].replace(".", "")) - nanoseconds(sleep) // 1000) <= 1


@pytest.mark.host
@pytest.mark.parametrize("flags, calls", [
    (["-f", "/no/such"], ["openat"]), (["-f", "/no/such", "-M", "1"], ["openat"]),
    (["-n", "odd", "-M", "2"], ["openat", "exit_group"]),
])
def test_a_call_that_is_selected_for_a_recording_is_whole(sonde, program, flags, calls):
    sonde.run("record", "-o", "run", *flags, "sys:openat", "sys:exit_group", "--", program(VALUES))
    events = sonde.json("report", "run")
    assert [event["event"] for event in events] == calls and events[0]["error"] == "ENOENT"


@pytest.mark.host
def test_a_recorded_latency_is_the_duration_of_its_return(sonde, program, scratch):
    app = program("""
        #include <unistd.h>
        int nap(int ms) { return usleep(ms * 1000); }
        int main(void) { nap(0); nap(50); }""")
    sonde.run("record", "-o", "run", f"r:{app}:nap ms, $latency", "--", app, check=True)
    naps = [event["fields"] for event in sonde.json("report", "run")]
    longest = max(naps, key=lambda nap: nap["$latency"])
    least = sum(nap["$latency"] for nap in naps) // 2
    for flags in ["--duration", f"{least / 1e6:f}"], ["--filter", f"$latency > {least}"]:
        assert [event["fields"] for event in sonde.json("report", "run", *flags)] == [longest]
    timeline = json.loads(report(sonde, "run", "--format", "perfetto").stdout)["traceEvents"]
    assert [round(one["dur"] * 1000) for one in timeline if one["ph"] == "X"] == [
        nap["$latency"] for nap in naps]


@pytest.mark.host
def test_stacks_read_the_same_without_the_program_or_privileges(sonde, machine, program, scratch):
    app = program(VALUES)
    counter = "ctx->ip" if os.uname().machine == "x86_64" else "ctx->pc"
    probe = f'{app}:keywords "%d from %U", event, {counter}'
    live = sonde.run("trace", "-U", probe, "--", app).stdout
    counted = sonde.run("trace", "-A", "-U", probe, "--", app).stdout
    sonde.run("record", "-o", "run", "-U", probe, "--", app)
    app.unlink()
    shutil.copy(sonde.path, scratch)
    scratch.chmod(0o755)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./sonde", "report"]
    assert "chown" in machine.run([*nobody, "run"], check=False).stderr
    machine.sh("chown -R 65534 run")

    def without_ids(text):
        return re.sub(r"(?m)^\d+ +\d+ +", "", text)

    assert "from keywords" in live and "outer+0x" in live and "main+0x" in live
    assert without_ids(machine.run([*nobody, "run"]).stdout) == without_ids(live)
    assert machine.run([*nobody, "-A", "run"]).stdout == counted
    assert ";main;outer;keywords 3" in report(sonde, "run", "--format", "folded").stdout
    assert len(ctf_events(scratch / "run")[0].fields["callstack_user"]) > 3


@pytest.mark.host
def test_recordings_are_found_deep_down_and_behind_links(sonde, scratch):
    deep = "all/" + "down/" * 40 + "run"
    for folder in deep, f"{deep}/archives/first", "elsewhere":
        sonde.run("record", "-o", folder, "t:sched:sched_process_exec", "--", "true", check=True)
    for link, target in ("all/link", "elsewhere"), ("all/up", "."), ("elsewhere/loop", "elsewhere"):
        (scratch / link).symlink_to(scratch / target)
    assert len(sonde.json("report", "all")) == 3


@pytest.mark.host
def test_recordings_merge_by_real_time_with_their_hosts(sonde, machine, program, scratch):
    app = program(HITS)
    for name in "second", "first":
        machine.run(["unshare", "-u", "sh", "-ec", f'hostname {name}; exec "$@"', "sh", sonde.path,
                     "record", "-o", f"all/{name}", f"{app}:hit", "--", app], input="2")
    events = sonde.json("report", "all", "all/first", "--context", "host,boot")
    boot = machine.read("/proc/sys/kernel/random/boot_id").strip()
    shown = [event.get("context", event) for event in events]
    assert [(one["host"], one["boot"]) for one in shown] == (
        [("second", boot)] * 2 + [("first", boot)] * 2)
    assert [event.time for event in ctf_events(scratch / "all")] == list(map(nanoseconds, events))


@pytest.mark.host
def test_equal_pids_of_two_hosts_have_a_track_each(sonde, machine, program):
    app = program(HITS)
    for name in "web1", "web2":
        machine.run(["unshare", "-upf", "--mount-proc", "sh", "-ec", f'hostname {name}; exec "$@"',
                     "sh", sonde.path, "record", "-o", name, f"{app}:hit", "--", app], input="2")
    (pid,) = {event["pid"] for event in sonde.json("report", "web1", "web2")}
    text = report(sonde, "web1", "web2", "--context", "host", "--format", "perfetto").stdout
    assert {(one["args"]["context"]["host"], one["pid"], one["tid"])
            for one in json.loads(text)["traceEvents"] if one["name"] == "hit"} == {
                ("web1", pid, pid), ("web2", 1 << 23, 1 << 23)}


@pytest.mark.host
def test_argn_in_a_filter_is_the_calls_nth_parameter(sonde, program):
    app = program("""
        #include <sys/select.h>
        int main(void) { pselect(0, 0, 0, 0, &(struct timespec){ .tv_nsec = 7 }, 0); }""")
    sonde.run("record", "-o", "run", "sys:pselect6", "--", app, check=True)
    assert len(sonde.json("report", "run", "--filter", "arg4 == 0 && arg5->tv_sec == 0")) == 1


@pytest.mark.host
def test_dump_lists_the_traced_threads(sonde, machine, program, scratch):
    app = program(HITS, name="waiter")
    target = machine.spawn([app])
    target.write("0\n")
    target.wait_for_output("done")
    recorder = sonde.spawn("record", "-o", "run", "-p", target.pid, f"{app}:hit")
    sonde.wait_until_attached(recorder)
    recorder.signal(signal.SIGINT)
    assert recorder.wait() == 0
    start, thread, *others, end = ctf_events(scratch / "run", dump=True)

    def dumped(what, *keys):
        return {tuple(event.fields[key] for key in keys) for event in others
                if event.name == f"lttng_statedump_{what}"}

    def lines(script):
        return [line.split(" ", 1) for line in machine.sh(script).stdout.splitlines()]

    assert dumped("file_descriptor", "pid", "fd", "filename") == {
        (target.pid, int(fd), name)
        for fd, name in lines(f"find /proc/{target.pid}/fd -type l -printf '%f %l\\n'")}
    assert (0, os.O_RDONLY, 1) in dumped("file_descriptor", "fd", "flags", "fmode")
    assert dumped("block_device", "dev", "diskname") >= {
        (int(number), name) for number, name in lines(
            "awk 'NR > 2 { print $1 * 1048576 + $2, $4 }' /proc/partitions")}
    assert dumped("interrupt", "irq") >= {(int(path.split("/")[3]),) for path, in lines(
        "find /proc/irq -mindepth 2 -type d -printf '%h\\n'")}
    assert end.fields == {"descriptors_left_out": 0}
    assert (start.name, end.name) == ("lttng_statedump_start", "lttng_statedump_end")
    assert list(thread.fields) == "tid pid ppid name type mode submode status cpu".split()
    assert [thread.fields[key] for key in ("tid", "pid", "name", "status")] == [
        target.pid, target.pid, "waiter", 5]
    assert sonde.json("report", "run") == []


def test_fork_tells_threads_from_processes(sonde, program, scratch):
    app = program("""
        #include <pthread.h>
        #include <unistd.h>
        void *run(void *unused) { if (!vfork()) _exit(0); return 0; }
        int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); pthread_join(t, 0); }""")
    sonde.run("record", "-o", "run", "t:sched:sched_process_fork", "--", app, check=True)
    thread, process = [event.fields for event in ctf_events(scratch / "run")]
    assert thread["parent_pid"] == thread["child_pid"] != thread["child_tid"]
    assert process["parent_pid"] != process["parent_tid"] == thread["child_tid"]
    assert process["child_pid"] == process["child_tid"] != 0
    # An event is left out under any of its names.
    for names, count in [("sched:*", 2), ("!sched:*", 0), ("trace=!sched:*", 0),
                         ("sched:*,!sched_process_fork", 0), ("*,!sched:*", 0)]:
        assert len(sonde.json("report", "run", "-e", names)) == count, names


@pytest.mark.vm
def test_kernel_tracepoints_at_once(sonde, machine, scratch):
    machine.sh("modprobe loop; truncate -s 1M /run/disk; losetup /dev/loop0 /run/disk")
    recorder = sonde.spawn("record", "-o", "run", "--buffer-size", "16M", "t:sched:*", "t:irq:*",
                           "t:kmem:*", "t:block:*")
    sonde.wait_until_attached(recorder)
    machine.sh("dd if=/dev/zero of=/dev/loop0 count=1 oflag=direct; losetup -d /dev/loop0")
    recorder.signal(signal.SIGINT)
    assert recorder.wait() == 0, recorder

    events = ctf_events(scratch / "run", dump=True)
    last = {event.name: event.fields for event in events}
    assert {"irq_softirq_entry", "kmem_kmalloc", "kmem_mm_page_alloc", "block_rq_issue",
            "sched_waking"} <= last.keys()
    assert list(last["sched_switch"]) == (
        "prev_comm prev_tid prev_prio prev_state next_comm next_tid next_prio".split())
    assert list(last["sched_process_fork"])[:6] == (
        "parent_comm parent_tid parent_pid child_comm child_tid child_pid".split())
    assert list(last["sched_process_exec"])[:3] == ["filename", "tid", "old_tid"]
    assert last["sched_process_exit"]["prio"] == 20
    (write,) = [event for event in events
                if event.name == "block_bio_queue" and event.fields["comm"] == "dd"]
    assert [write.fields[key] for key in ("rwbs", "rwbs_text", "tid")] == [
        1 | 32, "WS", write.context["tid"]]
    assert {"dev": write.fields["dev"], "diskname": "loop0"} in [event.fields for event in events]
    assert ("kthreadd", 1) in {(event.fields["name"], event.fields["type"]) for event in events
                               if event.name == "lttng_statedump_process_state"}

    done = subprocess.run([sonde.path, "report", "--format", "json", scratch / "run"],
                          capture_output=True, check=True)
    *ours, summary = map(json.loads, done.stdout.splitlines())
    assert summary["summary"]["lost"] == ctf_text(scratch / "run")[1]
    assert b'"rwbs":"WS"' in done.stdout.replace(b" ", b"")
    theirs = {(event.time, event.cpu, event.name): event.fields for event in events
              if not event.name.startswith("lttng_")}
    assert len(theirs) == len(ours)
    for event in ours:
        (fields,) = [theirs[key] for prefix in ("", "irq_", "kmem_")
                     if (key := (nanoseconds(event), event["cpu"], prefix + event["event"]))
                     in theirs]
        for name, value in event["fields"].items():
            if event["event"].startswith("sched_"):
                value = value - 100 if name.endswith("prio") else value
                name = name.replace("pid", "tid") if name.replace("pid", "tid") in fields else name
            if isinstance(value, str) and isinstance(fields[name], int):
                value = int(value, 16) if re.fullmatch("0x[0-9a-f]+", value) else fields[name]
            assert fields[name] == value, (event, name)


def test_delivered_and_lost_add_up(sonde, machine, program, scratch):
    made = 20_000 if machine.is_vm else 1_000_000
    recorder = sonde.spawn("record", "-o", "run", "-b", "1", "sys:faccessat", "--", program(CALLS))
    sonde.wait_until_attached(recorder)
    recorder.signal(signal.SIGSTOP)
    recorder.write(f"{made // 2}\n")
    recorder.wait_for_output("done")
    recorder.signal(signal.SIGCONT)
    recorder.write(f"{made // 2}\n")
    recorder.close("stdin")
    assert recorder.wait() == 0, recorder
    check_packets(scratch / "run")
    text, lost = ctf_text(scratch / "run")
    assert lost > 0 and text.count("_faccessat: ") + lost == 2 * made
    assert f"{lost} events were lost" in recorder.stderr
    assert f"{lost} events were lost" in report(sonde, "run", "-s").stderr
    assert sonde.json("report", "run", "-s", lost=lost).summary["lost_by"] == {"buffer_full": lost}


@pytest.mark.host
def test_babeltrace_sees_empty_and_late_strings(sonde, program, scratch):
    app = program("""
        #include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            char full[] = "/full", empty[] = "";
            for (int i = 0; i < 200; i++)
                access(i % 3 ? full : empty, F_OK);
            access(mmap(0, 4096, PROT_READ, MAP_PRIVATE, open("path", O_RDONLY), 0), F_OK);
        }""")
    (scratch / "path").write_text("/untouched")
    sonde.run("record", "-o", "run", "sys:access", "--", app, check=True)
    assert [event.fields["filename"] for event in ctf_events(scratch / "run")
            if event.name == "syscall_entry_access"][-201:] == [
        "/full" if i % 3 else "" for i in range(200)] + ["/untouched"]


@pytest.mark.host
def test_babeltrace_reads_vectors_of_every_length(sonde, program, scratch):
    app = program("""
        #include <sys/uio.h>
        int main(void) {
            char byte = 7;
            struct iovec vectors[40];
            for (int i = 0; i < 40; i++)
                vectors[i] = (struct iovec){ &byte, 1 }, writev(1, vectors, i);
        }""")
    sonde.run("record", "-o", "run", "sys:writev", "--", app, check=True)
    assert [event.fields["vec"] for event in ctf_events(scratch / "run")
            if event.name == "syscall_entry_writev"] == [
        [{"iov_base": [7], "iov_len": 1}] * min(count, 32) for count in range(40)]


@pytest.mark.host
def test_a_call_takes_at_most_64_bytes(sonde, program, scratch):
    sonde.run("record", "-o", "run", "sys:faccessat", "--", program(CALLS), input="20000",
              check=True)
    assert len(sonde.json("report", "run")) == 20000
    assert sum(path.stat().st_size for path in scratch.glob("run/*/*")) <= 64 * 20000


def gap_causes(sonde, folder, *flags, status=0):
    summary = sonde.json("report", folder, *flags, status=status).summary
    assert summary.get("incomplete", False) == ("gaps" in summary)
    return [gap["cause"] for gap in summary.get("gaps", [])]


def test_recording_of_a_killed_sonde_opens(sonde, machine, program, scratch):
    app = program(HITS)
    recorder = sonde.spawn("record", "-o", "run", f"{app}:hit", "--", app)
    recorder.write("100\n")
    recorder.wait_for_output("done")
    machine.wait_until(lambda: len(numbers(sonde.run("report", "run").stdout)) == 100)
    recorder.signal(signal.SIGKILL)
    recorder.close("stdin")
    recorder.wait()
    assert numbers(report(sonde, "run").stdout) == list(range(100))
    assert numbers(ctf_text(scratch / "run")[0]) == list(range(100))
    assert gap_causes(sonde, "run") == ["no_end"]
    assert "incomplete: run has no end" in report(sonde, "run").stderr


@pytest.mark.host
def test_recording_opens_between_any_two_writes(sonde, machine, program, scratch):
    app = program(HITS)
    counts = set()
    for write in range(8, 16):
        folder = scratch / str(write)
        machine.run(["strace", "-o", "/dev/null", "-e", "trace=pwrite64", "-e",
                     f"inject=pwrite64:signal=KILL:when={write}", sonde.path, "record", "-o",
                     folder, f"{app}:hit", "--", app], input="60000", check=False,
                    env=NO_LEAK_CHECK)
        found = numbers(report(sonde, folder).stdout)
        assert found == numbers(ctf_text(folder)[0])
        counts.add(len(found))
    assert len(counts) > 1 and min(counts) < 60000


@pytest.mark.host
@pytest.mark.parametrize("limit, message", [
    ("mount -t tmpfs -o size=700k tmpfs disk", "No space left on device"),
    ("ulimit -f 1200", "File too large")])
def test_full_disk_stops_the_recording(sonde, machine, program, scratch, limit, message):
    app = program(HITS)
    script = f'mkdir disk; {limit}; "$@"; status=$?; cp -r disk/run .; exit $status'
    done = machine.run(["unshare", "-m", "sh", "-c", script, "sh", sonde.path, "record", "-o",
                        "disk/run", f"{app}:hit", "--", app], input="200000", check=False)
    assert done.returncode == 1 and done.stderr.count(message) == 1, done
    assert "disk/run/" in done.stderr and done.stdout == "done\n"
    found = numbers(report(sonde, "run").stdout)
    assert 1000 < len(found) < 200000 and found == numbers(ctf_text(scratch / "run")[0])
    assert gap_causes(sonde, "run") in (["failed"], ["no_end"])


@pytest.mark.host
def test_nothing_is_overwritten_or_reached_through_a_link(sonde, program, scratch):
    app = program(HITS)

    def record(folder):
        return sonde.run("record", "-o", folder, f"{app}:hit", "--", app, input="1")

    for name in "empty", "victim", "trap", "shared":
        (scratch / name).mkdir()
    (scratch / "shared").chmod(0o1777)
    for link in "link", "trap/kernel", "shared/planted":
        (scratch / link).symlink_to(scratch / "victim")
    os.lchown(scratch / "shared/planted", 65534, 65534)
    assert record("empty/").returncode == 0
    before = {path: path.read_bytes() for path in scratch.glob("empty/*/*")
              if path.is_file()}
    for folder, message in (("empty", "already holds"), ("link", "symbolic link"),
                            ("trap", "already holds"), ("shared/planted/x", "another user")):
        done = record(folder)
        assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
    assert before == {path: path.read_bytes() for path in scratch.glob("empty/*/*")
                      if path.is_file()}
    assert not os.listdir(scratch / "victim")


@pytest.mark.host
def test_damage_gives_the_events_before_it(sonde, program, scratch):
    app = program(HITS)
    cpu = min(os.sched_getaffinity(0))
    sonde.run("record", "-o", "run", f"{app}:hit", "--", "taskset", "-c", cpu, app, input="2000",
              check=True)
    stream = scratch / f"run/kernel/channel0_{cpu}"
    whole = stream.read_bytes()
    middle = len(whole) // 2
    for damaged in whole[:middle], whole[:middle] + b"\xff" * 8 + whole[middle + 8:]:
        stream.write_bytes(damaged)
        done = report(sonde, "run", status=1)
        found = numbers(done.stdout)
        assert 800 < len(found) < 1200 and found == list(range(len(found)))
        offset = re.search(rf"run/kernel/channel0_{cpu}: offset (\d+): ", done.stderr)
        assert middle - 512 <= int(offset[1]) <= middle
        assert gap_causes(sonde, "run", status=1) == ["damaged"]
    stream.unlink()
    assert gap_causes(sonde, "run", status=1) == ["damaged"]
    report(sonde, "run", "--format", "ctf", "-o", "copy", status=1)
    assert gap_causes(sonde, "copy") == ["damaged_original"]
    assert "incomplete: " in report(sonde, "copy").stderr
    stream.write_bytes(whole)
    catalog = scratch / "run/sonde/catalog.jsonl"
    catalog.write_text(catalog.read_text().replace('{"class":{"name":"hit"', "{?"))
    assert "catalog.jsonl: offset " in report(sonde, "run", status=1).stderr
    catalog.unlink()
    os.mkfifo(catalog)
    assert "not a regular file" in report(sonde, "run", status=1).stderr


@pytest.mark.host
def test_a_gap_is_recorded_and_copied(sonde, program):
    app = program(HITS)
    sonde.run("record", "-o", "run", f"{app}:hit (*(int *)number == 1)", "--", app, input="3",
              check=True)
    sonde.run("report", "run", "--format", "ctf", "-o", "copy", check=True)
    for folder in "run", "copy":
        events = sonde.json("report", folder)
        (gap,) = events.summary["gaps"]
        assert (gap["cause"], gap["hits"]) == ("unreadable_predicate", 3)
        assert gap["message"] in events.stderr


@pytest.mark.host
def test_progress_shows_on_a_terminal_only(sonde, program, scratch):
    app = program(HITS)
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([sonde.path, "record", "-o", scratch / "run", f"{app}:hit", "--", app],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=theirs,
                          bufsize=0, env={"TERM": "xterm"}) as recorder:
        os.close(theirs)
        recorder.stdin.write(b"7\n")
        while b" 7 events, 0 lost, " not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert sonde.run("record", "-o", "quiet", f"{app}:hit", "--", app, input="7").stderr == ""
    assert report(sonde, "run").stderr == ""


@pytest.mark.host
@pytest.mark.parametrize("flag, has_progress", [("-s", True), ("-S", False)])
def test_progress_shows_unless_lines_go_to_the_terminal(sonde, machine, program, values, flag,
                                                        has_progress):
    hurried_clock = program("""
        #include <time.h>
        int clock_gettime(clockid_t clock, struct timespec *now) {
            static time_t seconds;
            *now = (struct timespec){ ++seconds };
            return 0;
        }""", shared=True)
    line = f"LD_PRELOAD={hurried_clock} {sonde.path} report {flag} {values}"
    shown = machine.run(["script", "-qec", line, "/dev/null"],
                        env={"TERM": "xterm", "ASAN_OPTIONS": "verify_asan_link_order=0"}).stdout
    assert "Summary" in shown and bool(re.search(r"read \d+% of", shown)) == has_progress


def leaves(value):
    if isinstance(value, (dict, list)):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in leaves(part)]
    return [value]


def agrees(written, read):
    if written.startswith("s"):
        return read.encode(errors="surrogateescape") == bytes.fromhex(written[1:])
    if written.startswith("f"):
        bits = struct.pack("<Q", int(written[1:]))
        return repr(read) in {repr(struct.unpack_from(kind, bits)[0]) for kind in ("<f", "<d")}
    return read % 2**64 == int(written)


def test_babeltrace_reads_random_schemas(build, tmp_path):
    subprocess.run(["ninja", "-C", build, "tests/unit/recording"], check=True, capture_output=True)
    subprocess.run([build / "tests/unit/recording", tmp_path], check=True)
    for name in "01":
        lost, *lines = (tmp_path / f"{name}.txt").read_text().splitlines()
        check_packets(tmp_path / name)
        assert ctf_text(tmp_path / name)[1] == int(lost)
        compared = 0
        for line, event in zip(lines, ctf_events(tmp_path / name), strict=True):
            time, *written = line.split()
            assert event.time == int(time) + 1700000000 * 10**9
            if written != ["?"]:
                assert not event.fields.pop("sonde_fault", 0) | event.fields.pop("sonde_cut", 0)
                read = leaves(event.fields)
                assert all(agrees(*pair) for pair in zip(written, read, strict=True)), line
                compared += len(read)
        assert compared > 5000


@pytest.mark.host
def test_first_format_still_opens(sonde):
    """The fixture was recorded in format 1. It is never to be made again."""
    events = sonde.json("report", FIXTURE)
    assert events.summary == {"events": 9, "lost": 0}
    assert [event["event"] for event in events] == [
        "execve", *["draw"] * 4, "openat", "sched_process_fork", "execve", "wait4"]
    assert events[1]["fields"] == {
        "*p": {"x": 3, "flag": 5, "tag": "ab"}, "colour": "GREEN", "text": "/no/such/file"}
    assert [frame["symbol"] for frame in events[1]["ustack"][:2]] == ["draw", "main"]
    assert events[2]["message"] == "-22"
    assert events[3]["fields"] == {"*p": None, "colour": "RED", "text": None}
    assert (events[5]["fields"]["flags"], events[5]["error"]) == ("RDONLY|CLOEXEC", "ENOENT")
    assert events[6]["time"] == "2026-12-25T13:43:52.029322360Z"
    assert (events[7]["tid"], events[7]["comm"]) == (138, "app")
    assert events[7]["fields"]["argv"] == ["/no/such/file", "", "two"]
    assert len(ctf_events(FIXTURE)) == 13


@pytest.mark.host
def test_a_path_in_a_recording_without_names_of_descriptors_is_a_gap(sonde):
    events = sonde.json("report", "-P", "/no/such/file", FIXTURE)
    assert [gap["cause"] for gap in events.summary["gaps"]] == ["unnamed_descriptors"]
    assert "does not name the files of descriptors" in events.stderr
