"""The harness keeps the promises that every other test leans on."""

import signal

import pytest

from harness.machine import Failure
from harness.tracer import Tracing


def test_streams_and_status_come_back_whole(machine):
    data = bytes(range(256)) * 4096
    done = machine.sh('cat; echo "$WORD" >&2; exit 3', input=data, env={"WORD": "é"}, check=False)
    assert (done.output[1], done.stderr, done.returncode) == (data, "é\n", 3)
    with pytest.raises(Failure, match="no-such-program"):
        machine.run("no-such-program")


def test_a_process_can_be_talked_to_and_signalled(machine):
    cat = machine.spawn("cat")
    assert machine.read(f"/proc/{cat.pid}/comm") == "cat\n"
    cat.write("one\ntwo\n")
    assert [next(cat.lines()), next(cat.lines())] == ["one", "two"]
    assert cat.wait_for_output("^t(.*)$")[1] == "wo"
    with pytest.raises(Failure, match="(?s)timed out.*two"):
        cat.wait(timeout=0.1)
    cat.signal(signal.SIGTERM)
    assert cat.wait() == -signal.SIGTERM

    yes = machine.spawn("yes")
    yes.pause()
    machine.wait_until(lambda: "pipe_write" in machine.read(f"/proc/{yes.pid}/wchan"))
    yes.close("stdout")
    assert yes.wait() == -signal.SIGPIPE


def test_what_a_process_leaves_behind_is_killed(machine):
    shell = machine.sh("setsid sleep 1000 >/dev/null 2>&1 & echo $!")
    alive = ["test", "-e", f"/proc/{int(shell.stdout)}"]
    machine.run(alive)
    machine.end([shell])
    assert machine.run(alive, check=False).returncode == 1


def test_scratch_is_the_same_on_both_sides(machine, scratch):
    file = scratch / "file"
    assert machine.run(["cat", "file"], check=False).returncode
    for text in "first", "other", "a longer one":
        file.write_text(text)
        assert machine.read(file) == text
    machine.write("file", "back")
    assert file.read_text() == "back"


@pytest.mark.vm
def test_guest_has_its_kernel_modules_and_uprobes(machine, program):
    assert machine.run(["uname", "-r"]).stdout.startswith(machine.name + ".")
    machine.sh("modprobe dummy; test -e /sys/module/dummy; modprobe -r dummy")

    app = program("void hit(void) {} int main(void) { hit(); hit(); hit(); }", "-pie -fPIE")
    profile = machine.sh(f"""
        libc=$(ldd {app} | awk '/libc.so/ {{ print $3 }}')
        cd /sys/kernel/tracing
        echo "p:own {app}:0x$(nm {app} | awk '/ hit$/ {{ print $1 }}')" >>uprobe_events
        echo "p:libc $libc:0x$(nm -D $libc | awk '/ exit@/ {{ print $1 }}')" >>uprobe_events
        echo 1 >events/uprobes/enable; {app}; echo 0 >events/uprobes/enable
        cat uprobe_profile; echo >uprobe_events; echo >trace""").stdout
    assert [line.split()[1:] for line in profile.splitlines()] == [["own", "3"], ["libc", "1"]]


@pytest.mark.vm("6.1")
def test_a_dead_guest_shows_its_console_and_boots_again(machine):
    with pytest.raises(Failure, match="(?s)died.*Kernel panic"):
        machine.write("/proc/sysrq-trigger", "c")
    assert machine.run(["echo", "again"]).stdout == "again\n"


@pytest.mark.host
def test_programs_in_each_language_run(machine, program):
    library = program("int seven(void) { return 7; }", shared=True)
    for app in (
        program("int seven(void); int main(void) { return seven(); }", [library]),
        program("int main() { try { throw 7; } catch (int n) { return n; } }", compiler="g++"),
        program('package main\nimport "os"\nfunc main() { os.Exit(7) }', language="go"),
        program('.data\n.globl n\nn: .long 7\n.section .note.GNU-stack,""\n', language="asm",
                files={"main.c": "extern int n; int main(void) { return n; }"}),
    ):
        assert machine.run(app, check=False).returncode == 7


@pytest.mark.host
@pytest.mark.parametrize("text, complaint", [
    ('{"time":"t"}\n', "does not end with a summary"),
    ('{"summary":{"events":0,"lost":1}}\n', "expected 0 lost"),
    ('{"time":"t"}\n{"summary":{"events":2,"lost":0}}\n', "1 events, but"),
])
def test_output_that_is_not_whole_fails_a_test(machine, scratch, text, complaint):
    (scratch / "out").write_text(text)
    with pytest.raises(Failure, match=complaint):
        Tracing(machine.run("true"), scratch / "out").wait()


def test_sonde_runs(sonde):
    assert sonde.run("--version").stdout.startswith("sonde ")
    assert sonde.run("--no-such-option").returncode == 2


@pytest.mark.host
@pytest.mark.parametrize("fault, report", [
    ("char *p = malloc(1); p[argc] = 0;", "heap-buffer-overflow"),
    ("argc += 0x7fffffff;", "add_overflow"),
    ("for (int i = 0; i < 9; i++) argv[0] = malloc(9);", "LeakSanitizer"),
], ids=["address", "undefined", "leak"])
def test_a_sanitizer_is_heard_from_a_silenced_process(machine, program, sanitizer_reports, fault,
                                                      report):
    app = program(f"#include <stdlib.h>\nint main(int argc, char **argv) {{ {fault} }}",
                  "-fsanitize=address,undefined -fno-sanitize-recover=all")
    machine.sh(f"{app} >/dev/null 2>&1 || true")
    assert report in sanitizer_reports.take()
