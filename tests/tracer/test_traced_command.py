"""A traced command runs as it would without sonde."""

import re
import signal
from pathlib import Path

import pytest

pytestmark = pytest.mark.host

SELF_PORTRAIT = """
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <fcntl.h>
    #include <unistd.h>
    #include <sys/resource.h>
    int main(int argc, char **argv, char **environment) {
        struct sigaction action;
        struct rlimit limit;
        sigset_t mask;
        while (*argv) puts(*argv++);
        while (*environment) puts(*environment++);
        sigprocmask(SIG_SETMASK, 0, &mask);
        for (int i = 1; i < 32; i++) {
            sigaction(i, 0, &action);
            printf("signal %d: %d %p\\n", i, sigismember(&mask, i), action.sa_handler);
        }
        for (int fd = 0; fd < 1024; fd++)
            if (fcntl(fd, F_GETFL) >= 0) printf("fd %d: %x\\n", fd, fcntl(fd, F_GETFL));
        for (int i = 0; i < RLIM_NLIMITS; i++)
            getrlimit(i, &limit), printf("limit %lu %lu\\n", limit.rlim_cur, limit.rlim_max);
        printf("leads a group: %d, terminal: %d\\n", getpgrp() == getpid(), isatty(1));
        return 42;
    }"""


@pytest.mark.parametrize("setting", [
    "env",
    "exec <&- 2>&-; env",
    "exec 7</dev/null <&-; ulimit -Sn 100; env --ignore-signal=PIPE,HUP,CHLD,INT "
    "--block-signal=USR1,TERM",
])
@pytest.mark.parametrize("subcommand", ["trace {app}:main -o /dev/null", "syscalls -o /dev/null",
                                        "record sys:getpid -o run"])
def test_it_has_the_same_surroundings(machine, sonde, program, setting, subcommand):
    app = program(SELF_PORTRAIT)
    tracer = f"{sonde.path} {subcommand.format(app=app)} --"
    plain, traced = (machine.sh(f"{setting} {prefix} {app} 'a b' '' || echo status $?")
                     for prefix in ("", tracer))
    assert traced.stdout == plain.stdout
    assert plain.stdout.endswith("status 42\n")


def test_its_status_is_given_as_a_shell_would(machine, sonde, hit, scratch):
    for name, text, mode in [("plain", "exit 5\n", 0o755), ("locked", "exit 0\n", 0o644),
                             ("orphan", "#!/no/such/shell\n", 0o755)]:
        (scratch / name).write_text(text)
        (scratch / name).chmod(mode)
    for command, status, message in [
        (["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1, ""),
        (["./plain"], 5, ""),
        (["plain"], 127, "put ./ before it"),
        (["no-such-command"], 127, "'no-such-command': command not found"),
        (["./locked"], 126, "Permission denied"),
        (["/tmp"], 126, "Is a directory"),
        (["./orphan"], 127, "its interpreter '/no/such/shell' is missing"),
    ]:
        process = sonde.run("trace", hit, "--", *command)
        assert process.returncode == status and message in process.stderr, process


def test_it_can_run_as_another_user(machine, sonde):
    events = sonde.trace("--user", "nobody", 't:syscalls:sys_enter_exit_group "%d", $uid',
                         run="id", cwd="/")
    assert events.stdout == machine.run(["id", "nobody"]).stdout
    assert [event["message"] for event in events] == ["65534"]


def test_it_runs_on_after_the_last_wanted_event(sonde, app, hit, serve, numbers):
    tracing = sonde.start("trace", "-M", 1, hit, run=["sh", "-c", f"{app}; exit 4"])
    server = serve(tracing.process)
    server.ask("main", 1)
    tracing.process.wait_for_output("waiting for 'sh'", "stderr")
    server.ask("main", 2)
    server.end()
    assert numbers(tracing.wait(status=4)) == [1]


def test_a_signal_for_sonde_reaches_it_even_when_it_is_stopped(machine, sonde, app, hit, serve,
                                                               numbers):
    tracing = sonde.start("trace", hit, run=app)
    server = serve(tracing.process)
    server.ask("main", 1)
    machine.sh(f"kill -STOP {server.pid}")
    tracing.process.signal(signal.SIGTERM)
    assert numbers(tracing.wait(status=128 + signal.SIGTERM)) == [1]


def test_the_output_is_finished_even_if_it_ignores_the_signal(sonde, app, hit, serve, numbers):
    tracing = sonde.start("trace", hit, run=["env", "--ignore-signal=INT", app])
    server = serve(tracing.process)
    server.ask("main", 1)
    tracing.process.signal(signal.SIGINT)
    tracing.process.wait_for_output("waiting for", "stderr")
    assert '"summary"' in tracing.output.read_text()
    server.end()
    assert numbers(tracing.wait()) == [1]


def test_ctrl_c_reaches_it_once_and_its_last_acts_are_traced(machine, sonde, program):
    app = program("""
        #include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        static volatile int count;
        void farewell(int number) { count++; }
        int main(void) {
            signal(SIGINT, farewell);
            puts(isatty(0) && tcgetpgrp(0) == getpgrp() ? "ready" : "no terminal");
            while (!count) usleep(1000);
            usleep(100000);
            return 10 + count;
        }""")
    process = machine.spawn(["script", "-qec", f"exec {sonde.path} trace {app}:farewell -- {app}",
                             "/dev/null"])
    process.wait_for_output("^ready")
    process.write("\x03")
    assert process.finish() == 11
    assert process.stdout.count("farewell") == 1


def test_ctrl_c_that_kills_it_stops_the_script_too(machine, sonde, hit, scratch):
    (scratch / "steps").write_text(
        f"{sonde.path} trace --format json -o events '{hit}' -- sh -c 'echo ready; exec cat'\n"
        "echo went on\n")
    process = machine.spawn(["script", "-qec", "exec env --default-signal bash steps", "/dev/null"])
    process.wait_for_output("^ready")
    process.write("\x03")
    assert process.finish() == 128 + signal.SIGINT
    assert "went on" not in process.stdout and '"summary"' in (scratch / "events").read_text()


def test_signals_that_it_handles_reach_it_once_and_do_not_kill_sonde(machine, sonde, program):
    app = program("""
        #include <signal.h>
        #include <stdio.h>
        int main(void) {
            sigset_t all;
            int number;
            sigfillset(&all), sigdelset(&all, SIGCONT), sigprocmask(SIG_SETMASK, &all, 0);
            puts("ready");
            while (!sigwait(&all, &number) && number != SIGTERM) {
                if (number == SIGALRM) kill(0, SIGUSR1);
                printf("got %d\\n", number);
            }
            return 9;
        }""")
    process = machine.spawn(["script", "-qec", f"exec {sonde.path} trace {app}:main -- {app}",
                             "/dev/null"])
    process.wait_for_output("^ready")
    tracer = machine.run(["pgrep", "-P", process.pid]).stdout.strip()
    process.write("\x1c")
    process.wait_for_output(f"got {signal.SIGQUIT:d}")
    for name, answer in ("USR2", signal.SIGUSR2), ("ALRM", signal.SIGUSR1):
        machine.sh(f"kill -{name} {tracer}")
        process.wait_for_output(f"got {answer:d}")
    machine.sh(f"kill -TERM {tracer}")
    assert process.finish() == 9
    assert process.stdout.count("got") == 4


def test_a_signal_for_the_whole_group_reaches_it_once(machine, sonde, program):
    app = program("""
        #include <signal.h>
        #include <stdio.h>
        int main(void) {
            sigset_t all;
            int number;
            sigfillset(&all), sigdelset(&all, SIGCONT), sigprocmask(SIG_SETMASK, &all, 0);
            setbuf(stdout, 0), puts("ready");
            while (!sigwait(&all, &number) && number != SIGTERM) printf("got %d\\n", number);
        }""")
    process = sonde.spawn("trace", "-o", "events", f"{app}:main", "--", app)
    process.wait_for_output("^ready")
    machine.sh(f"kill -STOP {process.pid}")  # so that a second signal cannot merge with the first
    process.signal(signal.SIGUSR1, group=True)
    process.wait_for_output(f"got {signal.SIGUSR1:d}")
    machine.sh(f"kill -CONT {process.pid}; kill -USR2 {process.pid}")
    process.wait_for_output(f"got {signal.SIGUSR2:d}")
    process.signal(signal.SIGTERM)
    assert process.finish() == 0 and process.stdout.count("got") == 2


def test_ctrl_z_stops_it_and_fg_goes_on(machine, sonde, app, hit, scratch):
    (scratch / "steps").write_text(
        f"set -m; {sonde.path} trace '{hit}' -- sh -c 'echo ready; read n; {app} flood 1 $n'\n"
        "echo stopped $?; fg\n")
    process = machine.spawn(["script", "-qec", "exec env --default-signal bash steps", "/dev/null"])
    process.wait_for_output("^ready")
    process.write("\x1a")
    process.wait_for_output(f"stopped {128 + signal.SIGTSTP}")
    process.write("3\n")
    assert process.finish() == 0
    assert sum(line[:1].isdigit() and " hit " in line for line in process.stdout.splitlines()) == 3


COPIER = r"""
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <string.h>
    #include <sys/sendfile.h>
    #include <unistd.h>
    enum { SIZE = 65536 };
    void step(void) {}
    static long copy(const char *how, int in, int *ends, long done) {
        static char bytes[SIZE];
        off_t at = 0;
        if (!strcmp(how, "copy_file_range")) return copy_file_range(in, &at, 1, 0, SIZE, 0);
        if (!strcmp(how, "sendfile")) return sendfile(1, in, &at, SIZE);
        if (!strcmp(how, "pwrite")) return pwrite(1, bytes, pread(in, bytes, SIZE, 0), done);
        return splice(ends[0], 0, 1, 0, splice(in, &at, ends[1], 0, SIZE, 0), 0);
    }
    int main(int argc, char **argv) {
        int in = open("input", O_RDONLY), ends[2];
        long start = lseek(1, 0, SEEK_CUR);
        pipe(ends);
        for (long i = 0; i < 1000; i++) {
            step();
            if (copy(argv[1], in, ends, start + i * SIZE) != SIZE) return 1;
            if (i % 10 == 0) usleep(500);
        }
    }"""


@pytest.mark.parametrize("call", ["copy_file_range", "sendfile", "splice", "pwrite"])
def test_no_byte_is_lost_in_a_file_that_both_write(machine, sonde, program, scratch, call):
    app = program(COPIER)
    (scratch / "input").write_bytes(b"\1" * 65536)
    machine.sh(f"TMPDIR={scratch} {sonde.path} trace {app}:step -- {app} {call} >out 2>&1")
    written = (scratch / "out").read_bytes()
    (scratch / "out").unlink()
    assert (written.count(b"\1"), written.count(b" step")) == (1000 * 65536, 1000)
    assert not list(scratch.glob("sonde-*"))


@pytest.mark.host
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_events_that_wait_for_a_shared_file_outlast_any_signal(machine, sonde, program, scratch,
                                                               ending):
    app = program("""
        #include <unistd.h>
        void step(void) {}
        int main(void) { for (int i = 0; i < 1000; i++) step(); read(0, &(char){ 0 }, 1); }""")
    # The file is replaced under the probe, which makes a warning in the middle of the run.
    process = machine.spawn(["env", "--default-signal", f"TMPDIR={scratch}", "sh", "-c",
                             f"exec {sonde.path} trace {app}:step -- {app} >out 2>&1"])

    def waiting():
        return "".join(path.read_text() for path in scratch.glob("sonde-*"))

    machine.wait_until(lambda: waiting().count(" step") == 1000)
    machine.sh(f"cp {app} new && mv new {app}")
    machine.wait_until(lambda: "replaced" in waiting())
    process.signal(getattr(signal, ending))
    process.close("stdin")
    process.finish()
    out = (scratch / "out").read_text()
    if ending == "SIGKILL":
        out = Path(re.search(r"events wait in (\S+)", out)[1]).read_text()
    else:
        assert not waiting()
    assert out.count(" step") == 1000 and out.count("replaced") == 1
