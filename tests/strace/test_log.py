"""The structure of the log: threads, cut calls, signals, exits, times, and where it goes."""

import os
import re
import signal

import pytest

# The parent is asleep in read() before the child writes, and that comes before the child's fault.
FAMILY = r"""
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    int ends[2];
    char path[64], byte;
    pipe(ends);
    sprintf(path, "/proc/%d/stat", getpid());
    if (!fork()) {
        for (char state = 0; state != 'S'; usleep(1000)) {
            FILE *file = fopen(path, "r");
            fscanf(file, "%*d %*s %c", &state);
            fclose(file);
        }
        write(ends[1], "a", 1);
        write(ends[1], "b", 1);
        *(volatile int *)8 = 0;
    }
    read(ends[0], &byte, 1);
    wait(NULL);
    read(-1, (void *)0x1234, 5);
    return 3;
}
"""
THREADS = r"""
#include <pthread.h>
#include <unistd.h>
void *run(void *path) { write(-2, "", 0); if (path) execl(path, "true", NULL); return NULL; }
int main(int count, char **words) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, words[1]);
    pthread_join(thread, NULL);
    write(-3, "", 0);
}
"""
# It ends, by the signal that it is given or by exit(), once its two other threads sleep in calls.
SLEEPERS = r"""
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>
volatile int tids[2], polled;
struct epoll_event event;
void *poller(void *none) { tids[0] = gettid(); epoll_pwait(polled, &event, 1, -1, NULL); }
void *waiter(void *none) { tids[1] = gettid(); sigsuspend(&(sigset_t){}); }
int main(int count, char **words) {
    char path[64];
    polled = epoll_create1(0);
    for (int i = 0; i < 2; i++) {
        pthread_create(&(pthread_t){ 0 }, NULL, i ? waiter : poller, NULL);
        for (int call = -1; call != (i ? SYS_rt_sigsuspend : SYS_epoll_pwait); usleep(1000)) {
            sprintf(path, "/proc/self/task/%d/syscall", tids[i]);
            FILE *file = fopen(path, "r");
            if (file) { fscanf(file, "%d", &call); fclose(file); }
        }
    }
    kill(getpid(), atoi(words[1]));
}
"""


@pytest.fixture
def strace(sonde, scratch):
    def run(*args, status=0):
        done = sonde.run("strace", "-o", scratch / "log", *args)
        assert done.returncode == status, done.stderr
        return (scratch / "log").read_text()
    return run


@pytest.mark.core
def test_a_call_that_another_thread_interrupts_is_cut_and_resumed(strace, program):
    log = strace("-f", "-T", "-e", "trace=read,write", program(FAMILY, "-w"), status=3)
    parent, child = re.search(r"^(\d+) +read\(3 <unfinished \.\.\.>\n(\d+) ", log, re.M).groups()
    assert parent != child
    assert re.search(rf'^{parent} +<\.\.\. read resumed>, "a", 1\) += 1 <\d+\.\d{{6}}>$', log, re.M)
    assert re.search(rf"^{child} +--- SIGSEGV {{si_signo=SIGSEGV, .*si_addr=0x8}} ---\n", log, re.M)
    assert re.search(rf"^{child} +\+\+\+ killed by SIGSEGV( \(core dumped\))? \+\+\+$", log, re.M)
    assert re.search(r"read\(-1, 0x1234, 5\) += -1 EBADF \(Bad file descriptor\) <", log)
    assert log.endswith(f"{parent:<5} +++ exited with 3 +++\n")
    assert log.count("<unfinished ...>") == log.count(" resumed>")


@pytest.mark.parametrize("number", [0, signal.SIGKILL, signal.SIGTERM])
def test_a_call_that_its_process_ends_has_no_result(strace, program, number):
    run = ["-f", "-a0", "-e", "epoll_pwait,rt_sigsuspend",
           program(SLEEPERS, "-w -D_GNU_SOURCE"), str(int(number))]
    log = strace("-T", *run, status=-number)
    assert re.findall(r"\) = (.*)", log) == ["?", "?"]
    assert "<... epoll_pwait resumed> <unfinished ...>) = ?" in log
    if not number:
        assert "epoll_pwait" not in strace("-Z", *run) + strace("-c", *run)


@pytest.mark.core
def test_a_fatal_signal_says_who_sent_it(strace, program):
    log = strace("-e", "kill", "sh", "-c", "kill $$", status=-signal.SIGTERM)
    pid = re.match(r"kill\((\d+)", log)[1]
    assert f"--- SIGTERM {{si_signo=SIGTERM, si_code=SI_USER, si_pid={pid}, si_uid=0}} ---" in log
    app = program("#include <unistd.h>\n"
                  "int main(void) { int p[2]; pipe(p); close(p[0]); return write(p[1], p, 1); }")
    assert "{si_signo=SIGPIPE, si_code=SI_USER, si_pid=" in strace(app, status=-signal.SIGPIPE)


def test_attaching_shows_the_call_under_way_and_detaches(sonde, machine):
    cat = machine.spawn(["cat"])
    cat.write("ready\n")
    cat.wait_for_output("ready")
    tracing = sonde.spawn("strace", "-e", "read,write", "-p", cat.pid)
    tracing.wait_for_output(r"read\(0$", stream="stderr")
    cat.write("hi\n")
    tracing.wait_for_output(r"write.*\nread\(0$", stream="stderr")
    tracing.signal(signal.SIGINT)
    tracing.wait()
    assert re.sub(r"\d{3,}| (?= )", "", tracing.stderr.replace(f" {cat.pid} ", " N ")) == (
        'strace: Process N attached\nread(0, "hi\\n", ) = 3\nwrite(1, "hi\\n", 3) = 3\n'
        "read(0 <detached ...>\nstrace: Process N detached\n")


@pytest.mark.host
class TestOnAnyKernel:
    def test_standard_error_has_ids_only_while_there_are_several_threads(self, sonde, program):
        lines = sonde.run("strace", "-f", "-e", "write", program(THREADS)).stderr.splitlines()
        tid = re.fullmatch(r"strace: Process (\d+) attached", lines[0])[1]
        assert lines[1].startswith(f'[pid {tid:>5}] write(-2, "", 0)')
        assert lines[-1] == "+++ exited with 0 +++"

    def test_without_f_only_the_first_thread_is_shown(self, strace, program):
        assert strace("-a0", "-e", "write", program(THREADS)) == (
            'write(-3, "", 0) = -1 EBADF (Bad file descriptor)\n+++ exited with 0 +++\n')

    def test_a_thread_that_executes_takes_the_first_ones_id(self, strace, program):
        log = strace("-f", "-e", "execve", program(THREADS), "/bin/true")
        pid, tid = re.findall(r"^(\d+) +execve", log, re.M)
        assert [line.split(None, 1) for line in re.sub(" +=", " =", log).splitlines()[-3:]] == [
            [pid, f"+++ superseded by execve in pid {tid} +++"],
            [pid, "<... execve resumed>) = 0"], [pid, "+++ exited with 0 +++"]]

    def test_ff_gives_each_thread_a_file_of_whole_lines(self, sonde, program, scratch):
        assert sonde.run("strace", "-ff", "-o", "log", program(FAMILY, "-w")).returncode == 3
        one, other = (path.read_text() for path in scratch.glob("log.*"))
        both = one + other
        assert 'read(3, "a", 1)' in both and 'write(4, "b", 1)' in both
        assert "unfinished" not in both and both.count("+++\n") == 2

    def test_f_goes_on_until_the_last_descendant_ends(self, strace):
        log = strace("-f", "-e", "chdir", "sh", "-c",
                     "(while kill -0 $$ && ! grep -q ') Z' /proc/$$/stat; do :; done; sleep .1;"
                     " cd /usr) & exit 4", status=4)
        assert log.index("exited with 4") < log.index('chdir("/usr")')

    @pytest.mark.parametrize("flags, start", [
        ("-t", r"\d\d:\d\d:\d\d "), ("-tt", r"\d\d:\d\d:\d\d\.\d{6} "), ("-ttt", r"\d{10}\.\d{6} "),
        ("-r", r"     0\.000000 "), ("-t -r", r"[\d:]{8} \(\+     0\.000000\) "),
        ("--absolute-timestamps=format:unix,ms", r"\d{10}\.\d{3} "),
        ("-i", r"\[0000[0-9a-f]{12}\] "),
        ("--relative-timestamps=ns", r"     0\.000000000 "), ("--always-show-pid", r"\d+ +"),
    ])
    def test_what_stands_before_a_call(self, strace, flags, start):
        log = strace(*flags.split(), "-echdir", "sh", "-c", "cd /")
        assert re.match(start + r'chdir\("/"\)', log)

    @pytest.mark.parametrize("flags, kinds", [
        ("-e trace=/^chd -e signal=none", "chdir chdir +++"),
        ("--trace=chdir,?nothing -qq", "chdir chdir ---"),
        ("-e chdir,kill -e signal=!usr1 -Z", "chdir +++"),
        ("-e chdir,kill --signal=10 -z -e quiet=exit", "chdir kill ---"),
        ("-e chdir,exit_group -e status=unfinished -qqq -e s=none", "exit_group"),
        ("-e trace=none", "--- +++"), ("-e trace=chdir@32", "--- +++"),
        ("-P /nowhere -e signal=none", "chdir +++"), ("-e chdir --syscall-limit=1", "chdir"),
    ])
    def test_selection(self, strace, flags, kinds):
        log = strace(*flags.split(), "dash", "-c", "trap : USR1; cd /; cd /nowhere; kill -USR1 $$")
        assert re.findall(r"^(\w+|---|\+\+\+)", log, re.M) == kinds.split()

    def test_stacks_follow_their_call(self, strace, program):
        log = strace("-k", "-e", "write", program(THREADS, name="app"))
        # Newer glibc makes the call in a helper of write().
        assert re.search(r"^write.*\n( > .*syscall_cancel.*\n)*"
                         r" > /\S+/libc\.so\.6\(\w*write\+0x\w+\) \[0x\w+\]\n"
                         r"( > .*\n)* > /\S+/app\(main\+0x\w+\) \[0x\w+\]\n", log, re.M)

    def test_output_is_appended_or_piped(self, strace, sonde):
        strace("-e", "none", "true")
        assert strace("-A", "-e", "none", "false", status=1) == (
            "+++ exited with 0 +++\n+++ exited with 1 +++\n")
        assert sonde.run("strace", "-o", "|sleep .1; tr + x", "-e", "none", "true").stdout == (
            "xxx exited with 0 xxx\n")

    def test_the_command_gets_its_environment_and_user(self, sonde):
        done = sonde.run("strace", "-o/dev/null", "-u", "nobody", "-E", "A=1", "-E", "A=2", "-E",
                         "PATH", "-EHOME=/x", "perl", "-e", 'print "@ENV{A, PATH, HOME} $<"')
        assert done.stdout == "2  /x 65534"

    def test_sonde_dies_as_its_command_did(self, strace):
        log = strace("-e", "none", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        assert log.endswith("+++ killed by SIGTERM +++\n")

    @pytest.mark.parametrize("flags", ["-c -w -S name", "-Cf -S calls -U errors,calls"])
    def test_the_summary_has_straces_rows(self, strace, judge, machine, scratch, flags):
        argv = [*flags.split(), "-e", "%%stat,%file,close", "ls", "/nowhere", "/"]
        machine.run([*judge.argv, "-o", "theirs", *argv], check=False)

        def table(log):
            rows = log[re.search(r"^.* calls .*syscall\n", log, re.M).start():].splitlines()
            return [re.sub(r"^[ \d]{3}\.\d\d[ \d]{5}\.\d{6}[ \d]{12}", "", row) for row in rows]
        ours, theirs = table(strace(*argv, status=2)), table((scratch / "theirs").read_text())
        assert len(ours) > 5
        assert sorted(ours) == sorted(theirs) if "-U" in flags else ours == theirs

    @pytest.mark.parametrize("flag, row", [("-Z", "2 2 chdir"), ("-z", "1 chdir")])
    def test_the_summary_counts_what_is_selected(self, strace, flag, row):
        table = strace("-c", flag, "-Ucalls,errors", "-echdir",
                       "dash", "-c", "cd /x/y; cd /y/x; cd /")
        assert table.splitlines()[2].split() == row.split()

    @pytest.mark.parametrize("flags, words", [
        ("-e inject=open:error=EIO", "'inject' is not supported"), ("--fault=open", "'fault'"),
        ("-D", "'daemonize'"), ("-X raw", "'const-print-style'"), ("-e opne", "did you mean"),
        ("-e tarce=open", "did you mean 'trace'"), ("-e /(", "no regular expression"),
        ("-e signal=FOO", "no signal 'FOO'"), ("-e status=odd", "'odd' is not one of"),
        ("-ff -o |cat", "pipe"), ("-c -C", "do not go together"), ("-S size", "'size'"),
    ])
    def test_what_cannot_be_done_is_refused_by_name(self, sonde, scratch, flags, words):
        done = sonde.run("strace", *flags.split(), "touch", "ran")
        assert done.returncode == 2 and words in done.stderr and not (scratch / "ran").exists()


@pytest.mark.host
def test_a_log_on_standard_error_grows_at_once_and_loses_no_byte(sonde, machine, scratch):
    (scratch / "input").write_bytes(b"\1" * 2**20)
    (scratch / "script").write_text(
        "until grep -q ^chdir log; do cd .; sleep 0.05; done\n"
        "for i in 1 2 3 4 5 6 7 8; do cat input >&2; done\n")
    flags = machine.sh(f"exec 2>log; {sonde.path} strace -qq -f -e chdir,execve sh script; "
                       "grep flags /proc/$$/fdinfo/2").stdout
    log = (scratch / "log").read_bytes()
    assert log.startswith(b"execve(") and b"sonde:" not in log
    assert (log.count(b"\1"), log.count(b'["cat", "input"]')) == (8 * 2**20, 8)
    assert not int(flags.split()[1], 8) & os.O_APPEND


@pytest.mark.host
@pytest.mark.parametrize("selection", ["-e chdir", "-z", "-e chdir,exit_group"])
def test_an_exit_has_the_number_of_the_call_that_made_it(sonde, judge, machine, selection):
    words = ["-n", *selection.split(), "dash", "-c", "cd /"]
    ours, theirs = sonde.run("strace", *words).stderr, machine.run([*judge.argv, *words]).stderr
    assert ours.splitlines()[-2:] == theirs.splitlines()[-2:]


@pytest.mark.host
def test_a_signal_has_the_number_of_the_last_call_or_none(sonde):
    def numbers(*selection):
        log = sonde.run("strace", "-n", *selection, "dash", "-c", "cd /; kill -USR1 $$").stderr
        return [line[:6] for line in log.splitlines()[-3:]]

    kill, *others = numbers()
    assert others == [kill, kill] and numbers("-e", "chdir")[1:] == ["[   ?]"] * 2
