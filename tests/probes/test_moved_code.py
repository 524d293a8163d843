"""A program that runs a copy of its code is unharmed, and the user hears what cannot be seen."""

import os
import platform
import signal

import pytest

from harness.probing import messages

MOVER = r"""
    #define _GNU_SOURCE
    #include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define RW (PROT_READ | PROT_WRITE)
    #define RX (PROT_READ | PROT_EXEC)
    #define HUGE (2 << 20)
    __attribute__((noipa, aligned(4096), section("hot"))) int twice(int n) { return 2 * n; }
    __attribute__((noipa, section("hot"))) int thrice(int n) { return 3 * n; }
    asm(".pushsection hot, \"ax\"; .balign 4096; .skip 4096; .popsection");
    static char *fresh(void *at, size_t size, int protection) {
        return mmap(at, size, protection, MAP_PRIVATE | MAP_ANON | (at ? MAP_FIXED : 0), -1, 0);
    }
    static char *copied(int protection) { return memcpy(fresh(0, 4096, protection), twice, 4096); }
    static void move(char *copy) { mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, twice); }
    int main(int count, char **words) {
        int (*call)(int) = twice;
        char *copy;
        printf("%d ready\n", twice(1)), fflush(stdout);
        if (count > 2) getchar();
        if (!strcmp(words[1], "remap")) {
            mprotect(copy = copied(RW), 4096, RX), move(copy);
        } else if (!strcmp(words[1], "writable")) {
            move(copied(RW | RX));
        } else if (!strcmp(words[1], "back")) {
            copy = copied(RW);
            mprotect(memcpy(fresh(twice, 4096, RW | RX), copy, 4096), 4096, RX);
        } else if (!strcmp(words[1], "beside")) {
            mprotect(call = (void *)copied(RW), 4096, RX);
        } else if (!strcmp(words[1], "shared")) {
            int file = memfd_create("code", 0);
            copy = (char *)((size_t)fresh(0, 2 * HUGE, PROT_NONE) / HUGE * HUGE + HUGE);
            ftruncate(file, HUGE);
            if (!fork()) {
                mmap(copy, HUGE, RW, MAP_SHARED | MAP_FIXED, file, 0);
                munmap(memcpy(copy, twice, 4096), HUGE), _exit(0);
            }
            wait(0);
            mmap(twice, 4096, RX, MAP_PRIVATE | MAP_FIXED, file, 0);
        } else if (!strcmp(words[1], "forked")) {  /* The fork write-protects the copy. */
            copy = copied(RW);
            if (!fork()) _exit(0);
            wait(0);
            mprotect(copy, 4096, RX), move(copy);
        } else if (!strcmp(words[1], "stay")) {
            mprotect(twice, 4096, RW | RX);
            ((volatile char *)twice)[4000] = 0;
            mprotect(twice, 4096, RX);
        }
        printf("%d %d moved\n", call(21), thrice(2)), fflush(stdout);
        if (count > 2) getchar();
    }"""
TOLD = "calls in the copy cannot be seen"


@pytest.mark.parametrize("way", ["remap", "writable", "back", "beside", "shared", "forked"])
def test_copied_code_runs_and_the_user_is_told(sonde, program, way):
    app = program(MOVER)
    events = sonde.trace(f'{app}:t[wh]*ice "%d", n', f'r:{app}:twice "=%d", retval', run=[app, way])
    assert events.stdout == "2 ready\n42 6 moved\n"
    assert messages(events)[:2] == ["twice 1", "twice =2"]
    assert TOLD in events.stderr
    assert [gap["cause"] for gap in events.summary["gaps"]] == ["code_moved"]


RUNS_AT_ONCE = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    __attribute__((noipa, aligned(4096), section("hot"))) int twice(int n) { return 2 * n; }
    asm(".pushsection hot, \"ax\"; .balign 4096; .skip 4096; .popsection");
    int main(int count, char **words) {
        char *to = mmap(0, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
        int (*copy)(int) = memcpy(to + atoi(words[1]), twice, 4096);
        printf("%d %d\n", copy(21), twice(1));
    }"""


@pytest.mark.vm
@pytest.mark.skipif(platform.machine() != "x86_64", reason="traps are watched on x86-64")
@pytest.mark.parametrize("offset", [0, 1001])
def test_a_copy_that_runs_with_no_system_call_is_repaired_at_its_trap(sonde, program, offset):
    app = program(RUNS_AT_ONCE)
    events = sonde.trace(f'{app}:twice "%d", n', f'r:{app}:twice "=%d", retval', run=[app, offset])
    assert events.stdout == "42 2\n"
    assert messages(events) == ["twice 1", "twice =2"]
    assert TOLD in events.stderr


MOVES_ITS_HOST = r"""
    #include <string.h>
    #include <sys/auxv.h>
    #include <sys/mman.h>
    __attribute__((constructor)) static void move(void) {
        void *text = (void *)(getauxval(AT_ENTRY) & -4096);
        void *copy = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        mprotect(memcpy(copy, text, 4096), 4096, PROT_READ | PROT_EXEC);
        mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, text);
    }"""


@pytest.mark.host
def test_a_library_that_env_preloads_may_move_a_small_program(sonde, program):
    app = program("int twice(int n) { return 2 * n; } int main(void) { return twice(21); }")
    mover = program(MOVES_ITS_HOST, "-D_GNU_SOURCE", shared=True)
    events = sonde.trace(f"{app}:twice", run=["env", f"LD_PRELOAD={mover}", app], status=42)
    assert TOLD in events.stderr


def test_code_that_is_only_made_writable_keeps_its_probes(sonde, program):
    app = program(MOVER)
    events = sonde.trace(f'{app}:twice "%d", n', run=[app, "stay"])
    assert messages(events) == ["twice 1", "twice 21"]
    assert TOLD not in events.stderr


def test_a_process_that_is_not_traced_is_unharmed(sonde, machine, program):
    app = program(MOVER)
    run = sonde.start("trace", f"{app}:twice", run=["sleep", "600"])
    assert machine.run([app, "remap"]).stdout == "2 ready\n42 6 moved\n"
    assert TOLD not in run.stop(status=130).stderr


def test_without_leave_to_write_from_the_kernel_the_copy_is_repaired_from_outside(
        sonde, machine, program, build):
    if machine.name == "6.1":
        pytest.skip("user probes need CAP_SYS_ADMIN here")
    app = program(MOVER)
    done = machine.run(["setpriv", "--bounding-set", "-sys_admin", build / "sonde", "trace",
                        f"{app}:twice", "--", app, "remap"])
    assert "42 6 moved" in done.stdout
    assert TOLD in done.stderr


def test_a_process_that_moves_its_code_while_attached_and_before(sonde, machine, program):
    app = program(MOVER)
    process = machine.spawn([app, "back", "waits"])
    process.wait_for_output("ready")
    run = sonde.start("trace", "-p", process.pid, f"{app}:twice")
    process.write("\n")
    process.wait_for_output("42 6 moved")
    assert TOLD in run.stop().stderr

    late = sonde.run("trace", "-p", process.pid, f"{app}:twice")
    assert late.returncode != 0
    assert "has moved that code to anonymous memory" in late.stderr


@pytest.mark.host
def test_a_copy_is_a_gap_whichever_thread_or_cpu_makes_it(sonde, machine, program):
    app = program(MOVER.replace("int main(", "int work(") + r"""
        #include <pthread.h>
        static void *run(void *words) { work(3, words); return 0; }
        int main(int count, char **words) {
            pthread_t mover;
            pthread_create(&mover, 0, run, words), pthread_join(mover, 0);
        }""")
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    process = machine.spawn(["taskset", "-c", first, app, "remap"])
    process.wait_for_output("ready")
    machine.run(["taskset", "-pc", last, process.pid])
    runs = [sonde.start("trace", *scope, f"{app}:twice")
            for scope in (["--tid", process.pid], ["-p", process.pid, "--cpu", last])]
    process.write("\n")
    process.wait_for_output("42 6 moved")
    for run in runs:
        assert [gap["cause"] for gap in run.stop().summary["gaps"]] == ["code_moved"]


@pytest.mark.parametrize("scope", [pytest.param("pids", marks=pytest.mark.host),
                                   pytest.param("everyone", marks=pytest.mark.vm("6.12"))])
def test_a_copy_that_any_process_made_before_the_run_is_a_gap(sonde, machine, program, scope):
    app = program(MOVER)
    plain, moved = (machine.spawn([app, "remap", "waits"]) for _ in range(2))
    plain.wait_for_output("ready")
    moved.write("\n")
    moved.wait_for_output("42 6 moved")
    whom = ["-p", f"{plain.pid},{moved.pid}"] if scope == "pids" else []
    (gap,) = sonde.start("trace", *whom, f"{app}:twice").stop().summary["gaps"]
    assert gap["cause"] == "code_moved" and f"process {moved.pid} " in gap["message"]


# Only a kernel that lets the guard repair a copy lets the process go on without sonde.
@pytest.mark.vm("6.12")
@pytest.mark.thorough
def test_copies_that_sonde_could_not_be_told_of_are_counted(sonde, machine, program):
    app = program(MOVER.replace("int main(", "int unused(") + r"""
        int main(void) {
            puts("ready"), fflush(stdout), getchar();
            for (int i = 0; i < 1100; i++) mprotect(copied(RW), 4096, RX);
            puts("done"), fflush(stdout), getchar();
        }""")
    process = machine.spawn([app])
    process.wait_for_output("ready")
    run = sonde.start("trace", "-p", process.pid, f"{app}:twice")
    run.process.signal(signal.SIGSTOP)
    machine.wait_until(lambda: ") T " in machine.read(f"/proc/{run.process.pid}/stat"))
    process.write("\n")
    process.wait_for_output("done")
    run.process.signal(signal.SIGCONT)
    assert f"{1100 - 1024} checks for copies" in run.stop().summary["gaps"][-1]["message"]
