"""The flags of `sonde syscalls`, and its text."""

import re
import statistics

import pytest

SMALL = r"""
    #include <fcntl.h>
    #include <sys/syscall.h>
    #include <sys/wait.h>
    #include <time.h>
    #include <unistd.h>
    int main(void) {
        char buffer[8];

        close(open("made", O_CREAT | O_WRONLY, 0600));
        read(open("./made", O_RDONLY), buffer, 8);
        syscall(SYS_faccessat, AT_FDCWD, "gone", F_OK);
        syscall(SYS_faccessat, AT_FDCWD, 0, F_OK);
        syscall(SYS_faccessat, AT_FDCWD, 16, F_OK);
        for (int i = 1; i < 4; i++)
            syscall(SYS_nanosleep, &(struct timespec){ 0, i * 40000000 }, 0);
        if (!fork())
            _exit(getppid() < 0);
        wait(0);
        write(-1, "0123456789", 10);
        return 7;
    }"""


@pytest.fixture
def app(program):
    return program(SMALL, "-w")


def names(events):
    return [event["event"] for event in events if "fields" in event]


@pytest.mark.host
def test_lines_are_those_of_perf_trace(sonde, app):
    done = sonde.run("syscalls", "--string-size", "4", "-e", "faccessat,write,exit_group", app)
    assert (done.returncode, done.stdout) == (7, "")
    form = r"[ \d]{6}\.\d{3} \((?:[ \d]{2,}\.\d{3} ms| {9})\): app/\d+ (.*)"
    lines = [re.fullmatch(form, line)[1] for line in done.stderr.splitlines()]
    assert [line for line in lines if "SIGCHLD" not in line] == [
        'faccessat(dfd: CWD, filename: "gone", mode: F_OK) = -1 ENOENT (No such file or directory)',
        "faccessat(dfd: CWD, filename: NULL, mode: F_OK) = -1 EFAULT (Bad address)",
        "faccessat(dfd: CWD, filename: 0x10, mode: F_OK) = -1 EFAULT (Bad address)",
        "exit_group(error_code: 0) = ?", "+++ exited with 0 +++",
        'write(fd: -1, buf: "0123"..., count: 10) = -1 EBADF (Bad file descriptor)',
        "exit_group(error_code: 7) = ?", "+++ exited with 7 +++"]


@pytest.mark.host
@pytest.mark.parametrize("flags, wanted", [
    (["-e", "*sleep, getppid"], {"nanosleep", "getppid"}),
    (["-e", "trace=getppid", "-e", "write"], {"getppid", "write"}),
    (["-e", "%process,!wait4"], {"execve", "clone", "exit_group"}),
    (["-e", "!%file,%desc,%memory,%process,set_*,*prctl,rseq,prlimit64,rt_sigprocmask"],
     {"nanosleep", "getppid"}),
    (["-e", "getppid,write", "--no-inherit"], {"write"}),
    (["-e", "!%file", "--failure"], {"write"}),
    (["-P", "made"], {"openat", "close", "read"}),
    (["-P", "gone"], {"faccessat"}),
    (["--max-events", "1"], {"execve"}),
    (["-e", "trace=execve", "-e", "trace=exit_group"], {"execve", "exit_group"}),
    (["-u", "nobody", "--user", "root"], set()),
])
def test_selection(sonde, app, flags, wanted):
    events = sonde.syscalls(*flags, run=app, status=7)
    assert set(names(events)) == wanted
    assert not any("paths" in event for event in events)


@pytest.mark.core
def test_filter_failure_and_duration(sonde, app):
    created = sonde.syscalls("-e", "open*", "--filter", "flags & O_CREAT", run=app, status=7)
    assert [event["fields"]["filename"] for event in created if "fields" in event] == ["made"]
    failed = sonde.syscalls("--failure", "-e", "faccessat,*sleep,read", run=app, status=7)
    assert [event["error"] for event in failed if "fields" in event][-3:] == [
        "ENOENT", "EFAULT", "EFAULT"] and set(names(failed)) == {"faccessat"}
    slow = [event for event in sonde.syscalls("--duration", "79", run=app, status=7)
            if "fields" in event]
    assert min(event["duration_ns"] for event in slow) >= 79e6
    assert {80_000_000, 120_000_000} <= {
        event["fields"]["rqtp"]["tv_nsec"] for event in slow if event["event"] == "nanosleep"}


@pytest.mark.parametrize("flags", [(), ("--max-events", "999")], ids=["kernel", "joined"])
def test_the_summary_agrees_with_the_calls(sonde, app, flags):
    events = sonde.syscalls("-S", "--errno-summary", *flags, "-e", "nanosleep,faccessat,getppid",
                            run=app, status=7)
    rows = {row["syscall"]: row for row in events if "syscall" in row}
    times = [event["duration_ns"] for event in events if event.get("event") == "nanosleep"]
    sleeps = rows["nanosleep"]
    assert (sleeps["calls"], sleeps["total_ns"], sleeps["min_ns"], sleeps["max_ns"]) == (
        3, pytest.approx(sum(times), 0.2), pytest.approx(min(times), 0.2),
        pytest.approx(max(times), 0.2))
    middle = sleeps["total_ns"] - sleeps["min_ns"] - sleeps["max_ns"]
    assert sleeps["stddev_ns"] == pytest.approx(
        statistics.stdev([sleeps["min_ns"], middle, sleeps["max_ns"]]), abs=1)
    assert rows["faccessat"]["errnos"][0] == {"error": "EFAULT", "count": 2}
    assert rows["getppid"]["tid"] != sleeps["tid"]


@pytest.mark.host
def test_the_text_of_the_summary(sonde, app):
    text = sonde.run("syscalls", "--errno-summary", "-e", "nanosleep,faccessat", app).stderr
    assert re.search(r"Summary of events:\n\n app \(\d+\), 6 calls, 100.0%\n\n"
                     r" +syscall +calls +errors +total +min +avg +max +stddev\n.*\n.*\n"
                     r" +nanosleep +3 +0( +\d+\.\d{3}){4} +\d+\.\d\d%\n"
                     r" +faccessat +3 +3 .*\n\t+EFAULT: 2\n\t+ENOENT: 1\n"
                     r"\n Total: 6 calls, 3 errors and [\d.]+ msec in 1 thread\n$", text), text


def test_a_hang_is_shown_even_if_it_began_before_tracing(machine, sonde, program):
    hung = machine.spawn([program(r"""
        #include <unistd.h>
        int main(void) { char b[9]; write(1, "ready\n", 6); read(0, b, 9); read(0, b, 8); }""")])
    hung.wait_for_output("ready")
    tracer = sonde.spawn("syscalls", "-y", "-e", "read", "-o", "-", "-p", hung.pid)
    for count, data in (9, "one"), (8, "two"):
        tracer.wait_for_output(rf"/{hung.pid} read\(fd: 0<pipe:\[\d+\]>, count: {count}\) \.\.\.")
        hung.write(data)
        tracer.wait_for_output(rf' \.\.\. \[continued\]: read\(\)\) = 3 {{buf: "{data}"}}')
    assert tracer.wait() == 0
    assert len(tracer.stdout.splitlines()) == 5


@pytest.mark.core
def test_stacks_reach_main_with_every_other_part_linked_too(sonde, app):
    events = sonde.syscalls("--call-graph", "dwarf", "--failure", "-yS", "-e", "write",
                            "--filter", 'buf ~ "01*9*" && count * fd < 0 || count == 10',
                            run=app, status=7)
    (call,) = (event for event in events if "fields" in event)
    frames = [frame.get("symbol", "") for frame in call["ustack"]]
    # Newer glibc makes the call in functions that write() calls.
    assert [name for name in frames if "syscall_cancel" not in name][1] == "main"


@pytest.mark.host
def test_a_late_string_reaches_the_entry_in_a_recording(machine, sonde, workload, scratch):
    sonde.run("syscalls", "-e", "faccessat", "--format", "ctf", "-o", scratch / "run", "--",
              workload("awkward"), check=True)
    text = machine.run(["babeltrace2", scratch / "run"]).stdout
    assert re.search(r'syscall_entry_faccessat: .* filename = "/not/touched"', text)


@pytest.mark.vm
def test_the_whole_system_by_cpu_and_cgroup(machine, sonde, app):
    group = "/sys/fs/cgroup/calls"
    machine.sh(f"mkdir -p {group}")
    tracing = sonde.start("syscalls", "-a", "-G", group, "-C", "1", "-e", "faccessat")
    for script in ("taskset -c 1", f"echo $$ >{group}/cgroup.procs; taskset -c 0",
                   f"echo $$ >{group}/cgroup.procs; taskset -c 1"):
        machine.sh(f"{script} {app}", check=False)
    gone = [event for event in tracing.stop() if event.get("fields", {}).get("filename") == "gone"]
    assert [event["cpu"] for event in gone] == [1]


@pytest.mark.host
@pytest.mark.parametrize("flags, message", [
    (["-e", "opnat"], "no system call matches 'opnat'; did you mean 'openat'?"),
    (["-e", "%files"], "the classes are %file, %desc"),
    (["-e", ""], "the list of system calls is empty"),
    (["-p", "1x"], "-p and --tid do not go with a command"),
    (["-s", "--max-events", "3"], "use -S"),
    (["--format", "folded"], "needs stacks"),
])
def test_misuse_is_refused(sonde, flags, message):
    done = sonde.run("syscalls", *flags, "--", "true")
    assert done.returncode == 2 and message in done.stderr
