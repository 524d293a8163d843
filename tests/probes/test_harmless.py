"""Generated programs that leave their frames in every way behave the same under probes."""

import random
import shutil
from collections import Counter

from harness.probing import tool

FUNCTIONS = 14

PRELUDE = r"""
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <execinfo.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

typedef long step(long);
#define APART extern "C" __attribute__((noipa))

/* The judge's build says which calls have returned, and with what. */
#ifdef JUDGE
#define STEP(name) static step name##_body; \
    APART long name(long n) { \
        long result = name##_body(n); \
        fprintf(stderr, #name " %ld %ld\n", n, result); \
        return result; \
    } static long name##_body(long n)
#else
#define STEP(name) APART long name(long n)
#endif

struct Guard { long n; ~Guard() { printf("~%ld ", n); } };
struct Job { step *next; long n, result; };

/* Each of these runs a step, and takes one way of leaving it early. */
enum Way { THROW, JUMP, CANCEL, SWITCH };
static thread_local Way way;
static thread_local sigjmp_buf *jump_target;
static thread_local ucontext_t *fiber, *scheduler;
static thread_local Job *pending;

APART void leave_early(long n) {
    if (way == THROW) throw n;
    if (way == JUMP) siglongjmp(*jump_target, 1);
    if (way == CANCEL && n % 2) pthread_exit(0);
    if (way == CANCEL) pthread_cancel(pthread_self()), pthread_testcancel();
    ucontext_t *mine = fiber, *its_scheduler = scheduler;
    swapcontext(mine, its_scheduler);
    fiber = mine, scheduler = its_scheduler, way = SWITCH;
}
struct Taking {
    Way outer = way;
    Taking(Way inner) { way = inner; }
    ~Taking() { way = outer; }
};
APART long with_catch(step *next, long n) {
    Taking taking(THROW);
    try { return next(n) + 1; } catch (long thrown) { return thrown * 3; }
}
APART long with_jump(step *next, long n) {
    Taking taking(JUMP);
    sigjmp_buf here, *outer = jump_target;
    jump_target = &here;
    long result = sigsetjmp(here, 1) ? -n : next(n);
    jump_target = outer;
    return result;
}
APART void *thread_run(void *job) {
    way = CANCEL;
    ((Job *)job)->result = ((Job *)job)->next(((Job *)job)->n);
    return 0;
}
APART long with_thread(step *next, long n) {
    Job job = { next, n, 77 };
    pthread_t thread;
    pthread_create(&thread, 0, thread_run, &job);
    pthread_join(thread, 0);
    return job.result;
}
APART void job_run() {
    Job *job = pending;
    job->result = job->next(job->n);
    job->next = 0;
}
APART long with_fibers(step *next, long n) {
    Taking taking(SWITCH);
    ucontext_t home, fibers[2], *outer = fiber, *outer_scheduler = scheduler;
    Job jobs[2] = { { next, n }, { next, n + 1 } };
    for (ucontext_t &each : fibers) {
        getcontext(&each);
        each.uc_stack = { malloc(1 << 18), 0, 1 << 18 };
        each.uc_link = &home;
        makecontext(&each, job_run, 0);
    }
    for (int i = 0; jobs[0].next || jobs[1].next; i = !i) {
        pending = &jobs[i], fiber = &fibers[i], scheduler = &home;
        if (jobs[i].next) swapcontext(&home, &fibers[i]);
    }
    fiber = outer, scheduler = outer_scheduler;
    return jobs[0].result + jobs[1].result;
}

/* These run a step from inside the C library, through which it may leave. */
APART void handler(int) { job_run(); }
APART long in_handler(step *next, long n) {
    Job job = { next, n };
    pending = &job;
    int (*volatile send)(int) = raise;
    send(SIGUSR1);
    return job.result;
}
APART int compare(const void *, const void *) { job_run(); return 0; }
APART long in_sort(step *next, long n) {
    Job job = { next, n };
    char pair[2] = {};
    pending = &job;
    qsort(pair, 2, 1, compare);
    return job.result;
}
APART void stack_show() {
#ifndef JUDGE
    void *frames[200];
    printf("[%d] ", backtrace(frames, 200));
#endif
}
"""

MAIN = r"""
int main() {
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, 0);
    long sum = 0;
    for (auto *with : { with_catch, with_jump, with_thread, with_fibers })
        for (step *next : { step0, step1, step2, step5, step8 })
            printf("%ld\n", sum += with(next, sum % 97 + 100));
    return sum & 63;
}
"""


def generate(seed):
    """Gives a program's text, and the steps that end in a jump through a pointer."""
    choose = random.Random(seed)
    texts, by_pointer = [], set()
    for index in reversed(range(FUNCTIONS)):
        def later():
            return f"step{choose.randrange(index + 1, min(index + 6, FUNCTIONS))}"

        statements = [choose.choice([
            "Guard guard{ n };", "stack_show();", "",
            f"if (n % {choose.randint(2, 6)} == 0) leave_early(n);"])]
        ending = choose.choice(["return n * 3;", 'return strlen("some text" + (n & 7));'])
        if index < FUNCTIONS - 1:
            runner = choose.choice(["with_catch", "with_jump", "with_thread", "with_fibers",
                                    "in_handler", "in_sort"])
            statements += choose.choices([f"n += {runner}({later()}, n);",
                                          f"n ^= {later()}(n + 1);",
                                          "if (n % 5 == 1) leave_early(n);"], [4, 1, 2])
            pointer = f"static step *volatile to = {later()}; return to(n);"
            ending = choose.choice([ending, f"return {later()}(n + 2);",
                                    f"return {later()}(n) - 1;", pointer])
            if ending == pointer or any(name + "(n + 2)" in ending for name in by_pointer):
                by_pointer.add(f"step{index}")
        texts.append(f"STEP(step{index}) {{ {' '.join(statements)} {ending} }}")
    return "\n".join(["#include <initializer_list>", PRELUDE, *texts, MAIN]), by_pointer


def libc_probes(machine, libc):
    """Every function; where the kernel attaches one by one, those that these programs pass."""
    names = ["*"] if machine.name != "6.1" else [
        "qsort*", "raise", "pthread_kill", "swapcontext", "getcontext", "__sigsetjmp",
        "backtrace", "pthread_create", "pthread_cancel", "pthread_testcancel", "dl_iterate_phdr"]
    return [f"{kind}{libc}:{name} count()" for name in names for kind in ("", "r:")]


def check(sonde, machine, program, scratch, seed, flags):
    source, by_pointer = generate(seed)
    libc = shutil.copy(tool("gcc", "-print-file-name=libc.so.6").strip(), scratch)
    app = program(source, f"{flags} -fnon-call-exceptions -Wl,-rpath,{scratch}", language="c++")
    judge = program(source, "-DJUDGE -fnon-call-exceptions", language="c++")
    untraced = machine.run([app], check=False)
    assert untraced.returncode >= 0 and untraced.stdout.count("\n") == 20

    everything = [f"{app}:* count()", f"r:{app}:* max($latency)", *libc_probes(machine, libc)]
    traced = sonde.trace(*everything, run=["env", app], status=untraced.returncode, lost=None)
    assert traced.stdout == untraced.stdout

    events = sonde.trace(f'r:{app}:step* "%ld %ld", n, retval', run=app, status=untraced.returncode)
    seen = Counter(f"{event['event']} {event['message']}" for event in events)
    returned = Counter(machine.run([judge], check=False).stderr.splitlines())
    assert events.stdout == untraced.stdout and len(returned) > 20
    # A call that came through a pointer and leaves through another has no result to show.
    assert all(line.split()[0] in by_pointer and line.endswith("<fault>")
               for line in seen - returned)
    assert all(line.rsplit(" ", 1)[0] + " <fault>" in seen for line in returned - seen)


def test_programs_that_unwind_and_switch_stacks_are_unharmed(sonde, machine, program, scratch):
    # Each kernel gets programs of its own, and an emulated one has time for only one.
    cases = {"host": [(1, "-O2"), (2, "-O0"), (3, "-O2"), (4, "-Os")], "6.1": [(5, "-O2")]}
    for seed, flags in cases.get(machine.name, [(6, "-O2")]):
        check(sonde, machine, program, scratch, seed, flags)
