"""Whichever allocation fails, sonde gives the right answer or an error, and never crashes."""

import itertools

import pytest

from harness.sanitizers import NO_LEAK_CHECK

pytestmark = pytest.mark.host

# Fails allocation number FAIL_AT or, without that, the first whose innermost callers are not yet
# in the file TRIED. With IN_SESSION, it is one of the process that `session create` forks. At its
# exit, the process writes to the file OUTCOME whether it got as far as a failure.
FAILING = r"""
    #include <dlfcn.h>
    #include <errno.h>
    #include <execinfo.h>
    #include <fcntl.h>
    #include <pthread.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    static long armed, failed, left = -1, tried[9999], tried_count;

    static void arm(void) {
        int file = open(getenv("TRIED"), O_RDONLY);

        tried_count = read(file, tried, sizeof(tried)) / sizeof(*tried);
        close(file);
        left = atol(getenv("FAIL_AT") ?: "-1");
        armed = getpid();
    }
    __attribute__((constructor)) static void start(void) {
        backtrace((void *[1]){}, 1); /* the first call allocates */
        if (!strcmp(program_invocation_short_name, "sonde"))
            getenv("IN_SESSION") ? (void)pthread_atfork(0, 0, arm) : arm();
    }
    __attribute__((destructor)) static void end(void) {
        if (armed == getpid())
            write(open(getenv("OUTCOME"), O_WRONLY), failed ? "failed\n" : "spared\n", 7);
    }
    static int is_new_place(void) {
        void *frames[5];
        long key = 0;

        /* Where a file is loaded changes all but the low bits. */
        for (int count = backtrace(frames, 5); count--;)
            key = key * 4099 + ((long)frames[count] & 0xfff);
        for (int i = 0; i < tried_count; i++)
            if (tried[i] == key)
                return 0;
        return write(open(getenv("TRIED"), O_WRONLY | O_APPEND | O_CLOEXEC), &key, sizeof(key)) > 0;
    }
    /* ASan asks this in each new thread, and gives up if it fails. */
    static __thread int is_spared;
    int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
        is_spared = 1;
        int result = ((typeof(&pthread_getattr_np))dlsym(RTLD_NEXT, __func__))(thread, attributes);
        is_spared = 0;
        return result;
    }
    #define WRAP(name, parameters, arguments) void *name parameters { \
        static void *(*real) parameters; \
        real = real ?: dlsym(RTLD_NEXT, #name); \
        if (armed == getpid() && !failed && !is_spared && (left < 0 ? is_new_place() : !left--)) \
            return failed = 1, errno = ENOMEM, NULL; \
        return real arguments; }
    WRAP(malloc, (size_t size), (size))
    WRAP(calloc, (size_t count, size_t size), (count, size))
    WRAP(realloc, (void *old, size_t size), (old, size))"""

WORK = """
    #include <unistd.h>
    void work(const char *text) { access(text, F_OK); }
    int main(void) { work("/marker"); }"""


@pytest.fixture
def app(program):
    # No debug data: libdw 0.188 itself uses a hash table whose allocation it does not check.
    return program(WORK, "-g0")


@pytest.fixture
def turns(program, scratch):
    """Yields a number and an environment for each failure in turn, and last for a run with none."""
    failing = program(FAILING, "-D_GNU_SOURCE -fwrapv", shared=True)
    outcome, tried = scratch / "outcome", scratch / "tried"
    tried.touch()

    def each():
        for turn in itertools.count():
            outcome.write_text("")
            # The frames that a failure leaves do not free their temporaries.
            yield turn, {"LD_PRELOAD": failing, "OUTCOME": outcome, "TRIED": tried, **NO_LEAK_CHECK}
            assert outcome.read_text(), f"no orderly exit at turn {turn}"
            if outcome.read_text() == "spared\n":
                print(turn, "failures")
                assert turn > 10
                return

    return each()


def succeeded(done):
    if done.returncode:
        assert done.returncode == 1 and done.stderr.startswith("sonde: "), done
    return not done.returncode


@pytest.mark.parametrize("words", [
    ["trace", '{app}:work(char *text) (text ~ "/m*") text', "--", "{app}"],
    pytest.param(["syscalls", "-o", "-", "-e", "*access*", "--", "{app}"],
                 marks=pytest.mark.thorough),
    ["report", "run"],
], ids=lambda words: words[0])
def test_each_allocation_fails_in_turn(sonde, app, turns, words):
    sonde.run("record", "-o", "run", f"{app}:work(char *text)", "--", app, check=True)
    refusals = 0
    for turn, env in turns:
        done = sonde.run(*(word.format(app=app) for word in words),
                         env={**env, "FAIL_AT": turn})
        if succeeded(done):
            assert done.stdout.count('"/marker"') == 1, turn
        else:
            refusals += 1
    assert not done.returncode and refusals > 10


def check_recording(sonde, folder, is_whole):
    """After a failure there may be none, or one without the event, but never a damaged one."""
    if is_whole or list(folder.glob("kernel/channel*")):
        assert sonde.run("report", folder, check=True).stdout.count('"/marker"') in (is_whole, 1)


def test_each_place_that_allocates_fails_in_a_recorder(sonde, app, turns, scratch):
    for turn, env in turns:
        folder = scratch / f"run{turn}"
        done = sonde.run("record", "-o", folder, f"{app}:work(char *text)", "--", app, env=env)
        check_recording(sonde, folder, succeeded(done))
    assert not done.returncode


@pytest.mark.thorough
def test_each_place_that_allocates_fails_in_a_session(machine, sonde, app, turns, scratch):
    for turn, env in turns:
        folder = scratch / f"run{turn}"
        # The namespace keeps the list of threads short, and the session tracks only its shell.
        done = machine.run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", f"""
            ask() {{ {sonde.path} session "$@"; }}
            mkfifo {folder}.go
            (read _ <{folder}.go; exec {app}) & worker=$!
            IN_SESSION=1 LD_PRELOAD=$PRELOAD {sonde.path} session create one -o {folder} &&
                ask track -k --pid $worker &&
                ask enable-event -k --spec '{app}:work(char *text)' work &&
                ask start && echo >{folder}.go && wait && ask destroy
            status=$?
            [ $status = 0 ] || ask destroy -a >/dev/null
            while grep -qs '(sonde) [^Z]' /proc/[0-9]*/stat; do sleep 0.01; done
            [ $status = 0 ] || ask list >/dev/null
            exit $status"""], check=False, env={
                **env, "LD_PRELOAD": "", "PRELOAD": env["LD_PRELOAD"],
                "SONDE_SESSION_DIR": scratch / "sessions"})
        if not succeeded(done) and "died" in done.stderr:
            assert "memory" in done.stderr, done
        check_recording(sonde, folder, not done.returncode)
    assert not done.returncode
