"""A return probe follows a call of a user function to its end, however that is reached."""

import re
import shutil

import pytest

from harness.probing import messages, tool
from harness.sanitizers import NO_LEAK_CHECK

APART = "#define APART __attribute__((noipa))\n"


@pytest.mark.core
def test_tail_jumps_keep_the_result_and_the_parameters(sonde, program):
    library = program(APART + """
        APART static int inner(int n) { return n * 2; }
        int elsewhere(int n) { return inner(n + 1); }""", "-O2", shared=True)
    app = program(APART + """
        int elsewhere(int);
        APART int last(int n) { return n + 1; }
        APART int middle(int n) { return last(n * 10); }
        APART int first(int n) { return n ? middle(n + 1) : -5; }
        APART int imported(int n) { return elsewhere(n + 100); }
        APART int thunk(int n) { return last(n); }
        APART void nothing(void) {}
        int main(void) {
            first(1), last(7), first(0), middle(3), imported(1), elsewhere(9), thunk(4), nothing();
        }""", ["-O2", library])
    events = sonde.trace(*(f"r:{app}:{name} n, retval" for name in ("first", "imported", "thunk")),
                         f"r:{app}:nothing $latency > 0", run=app)
    assert messages(events) == ["first n=1 retval=21", "first n=0 retval=-5",
                                "imported n=1 retval=204", "thunk n=4 retval=5",
                                "nothing $latency > 0=1"]


@pytest.mark.host
@pytest.mark.parametrize("flags", ["", "-fno-plt", "-fcf-protection -Wl,-z,ibtplt", "-static",
                                   "-no-pie -fno-pie"])
def test_a_tail_jump_is_followed_into_an_indirect_function(sonde, program, scratch, flags):
    shutil.copy(tool("gcc", "-print-file-name=libc.so.6").strip(), scratch)
    app = program(APART + """
        #include <string.h>
        APART size_t measure(const char *text) { return strlen(text + 1); }
        int main(void) { return measure("three") + measure("a") != 4; }""",
                  f"-O2 {flags} -Wl,-rpath,{scratch}")
    assert messages(sonde.trace(f"r:{app}:measure retval", run=app)) == [
        "measure retval=4", "measure retval=0"]


@pytest.mark.core
def test_a_jump_through_a_pointer_returns_in_the_caller(sonde, program):
    app = program(APART + """
        #include <unistd.h>
        APART int slow(int n) { usleep(20000); return n + 1; }
        APART int dispatch(int (*step)(int), int n) { return step(n); }
        int (*volatile unknown)(int (*)(int), int) = dispatch;
        int main(void) { return dispatch(slow, 1) + unknown(slow, 2) + dispatch(slow, 3) != 9; }""",
                  "-O2")
    events = sonde.trace("-U", f"r:{app}:dispatch n, retval, $latency > 19ms", run=app)
    assert [list(event["fields"].values()) for event in events] == [
        [1, 2, 1], [2, None, None], [3, 4, 1]]
    assert [event["ustack"][0]["symbol"] for event in events] == ["main"] * 3
    assert "1 calls ended in a jump through a pointer" in events.stderr


@pytest.mark.host
def test_a_chain_of_pointer_jumps_is_reported_as_its_outermost_call(sonde, program):
    app = program(APART + """
        APART int dispatch(int (*step)(int), int n) { return step(n); }
        APART int again(int n) { return n > 1 ? dispatch(again, n - 1) : 7; }
        int main(void) { return dispatch(again, 3) - 7; }""", "-O2")
    done = sonde.run("script", "-qe", f"uretprobe:{app}:dispatch {{ print(retval) }}", "--", app,
                     check=True)
    assert done.stdout.split() == ["7"] and "Lost 2 events" in done.stderr


DISPATCH = APART + """
    APART int dispatch(int (*step)(int), int n) { return step(n); }
    APART int wrapper(int (*step)(int), int n) { return dispatch(step, n + 1); }
    APART int outer(int (*step)(int), int n) { return wrapper(step, n + 1); }
    APART int maybe(int (*step)(int), int n) { return n < 0 ? step(n) + 1 : dispatch(step, n); }
    int (*next_step)(int);
    APART int next(void) { return dispatch(next_step, 0); }"""

CALLER = APART + """
    #include <stdio.h>
    #include <unistd.h>
    #ifdef __x86_64__
    #define IS_PROBED(after) (((volatile unsigned char *)after)[-5] == 0xcc)
    #else
    #define IS_PROBED(after) (((volatile unsigned *)after)[-1] == 0xd42000a0)
    #endif
    int dispatch(int (*step)(int), int n), wrapper(int (*step)(int), int n);
    int outer(int (*step)(int), int n), maybe(int (*step)(int), int n), next(void);
    extern int (*next_step)(int);
    int tenfold(int n) { return 10 * n; }
    """


@pytest.mark.host
@pytest.mark.parametrize("flags", ["", "-fno-plt", "-Wl,-Bsymbolic", "-fno-semantic-interposition",
                                   "-fcf-protection -Wl,-z,ibtplt"])
def test_the_callers_of_wrappers_are_probed_from_the_start(sonde, program, flags):
    library = program(DISPATCH, f"-O2 {flags}", shared=True, name="libdispatch.so")
    app = program(CALLER + "int main(void) { outer(tenfold, 1), wrapper(tenfold, 1); }", [library])
    assert messages(sonde.trace(f"r:{library}:dispatch retval", run=app)) == [
        "dispatch retval=30", "dispatch retval=20"]


@pytest.mark.core
def test_a_program_that_loads_the_library_is_probed_before_it_calls(sonde, program):
    """It is not the command. The second of its calls is where the first returns to."""
    library = program(DISPATCH, "-O2", shared=True, name="libdispatch.so")
    app = program(CALLER + """
        int count(int n) { static int calls; return ++calls; }
        APART void calls(void) { next(); next(); outer(tenfold, 1); }
        APART int is_probed(void) {
            int traps = 0;
            for (char *place = (char *)calls + 5; place < (char *)is_probed + 5; place++)
                traps += IS_PROBED(place);
            return traps >= 5;
        }
        int main(void) {
            while (!is_probed())
                usleep(1000);
            usleep(500000);
            next_step = count;
            calls();
        }""", ["-fno-toplevel-reorder", library])
    done = sonde.run("script", "-qe", f"uretprobe:{library}:dispatch {{ print(retval) }}",
                     "--", "sh", "-c", f"{app}; exit", check=True)
    assert done.stdout.split() == ["1", "2", "30"]
    assert "lost" not in done.stderr.lower()


@pytest.mark.host
def test_another_tracers_return_probe_does_not_hide_the_caller(machine, sonde, program):
    library = program(DISPATCH, "-O2", shared=True, name="libdispatch.so")
    app = machine.spawn([program(CALLER + """
        int main(void) { puts("ready"), fflush(stdout), getchar(), outer(tenfold, 1); }""",
                                 [library])])
    app.wait_for_output("ready")
    other = machine.spawn(["bpftrace", "-p", app.pid, "-e", f"""
        BEGIN {{ printf("on\\n"); }} i:ms:10 {{ printf("on\\n"); }}
        uretprobe:{library}:dispatch {{ printf("got %d\\n", retval); }}"""])
    other.wait_for_output("on\non\n")
    tracing = sonde.start("trace", f"r:{library}:dispatch retval", "-p", app.pid)
    app.write("\n")
    assert messages(tracing.wait()) == ["dispatch retval=30"]
    other.wait_for_output("got 30")


@pytest.mark.host
def test_a_wrapper_that_is_left_by_a_long_jump_hides_no_later_call(sonde, program):
    library = program(DISPATCH, "-O2", shared=True, name="libdispatch.so")
    app = program(CALLER + """
        #include <setjmp.h>
        jmp_buf back;
        int leave(int n) { longjmp(back, 1); }
        int (*volatile unknown)(int (*)(int), int) = dispatch;
        int main(int argc, char **argv) {
            if (!setjmp(back))
                maybe(leave, -1), puts("not reached");
            if (argc == 1)
                unknown(tenfold, 4);
        }""", [library])
    probe = f"r:{library}:dispatch retval"
    assert [event["fields"] for event in sonde.trace(probe, run=app)] == [{"retval": None}]
    assert "never fired" in sonde.trace(probe, run=[app, "idle"]).stderr


@pytest.mark.host
def test_overwriting_a_program_that_only_might_call_leaves_the_probe_on(sonde, program):
    library = program(DISPATCH, "-O2", shared=True, name="libdispatch.so")
    source = CALLER + """
        APART void call(void) { dispatch(tenfold, 1); }
        int main(int argc, char **argv) {
            for (char *place = (char *)call + 5; !IS_PROBED(place); usleep(100))
                place = place < (char *)main ? place + 1 : (char *)call + 5;
            usleep(200000);
            if (argc > 1)
                call();
        }"""
    idle, busy = (program(source, ["-fno-toplevel-reorder", library]) for _ in range(2))
    events = sonde.trace(f"r:{library}:dispatch retval",
                         run=["sh", "-c", f"{idle}; cp /bin/true {idle}; {busy} calls"], lost=None)
    assert messages(events) == ["dispatch retval=10"] and "overwritten" in events.stderr


@pytest.mark.vm
def test_the_callers_in_running_programs_are_probed_from_the_start(machine, sonde, program):
    library = program(DISPATCH, "-O2", shared=True, name="libdispatch.so")
    source = CALLER + """
        int main(void) { puts("ready"), fflush(stdout), getchar(), outer(tenfold, NUMBER); }"""
    apps = [machine.spawn([program(source, [f"-DNUMBER={n}", library])]) for n in (1, 2)]
    for app in apps:
        app.wait_for_output("ready")
    tracing = sonde.start("trace", f"r:{library}:dispatch retval")
    for app in apps:
        app.write("\n")
        app.wait()
    assert messages(tracing.stop()) == ["dispatch retval=30", "dispatch retval=40"]


def plugged(program, library, source):
    """A command whose calls lie in a plugin, which no search of its files can find."""
    plugin = program(CALLER + source, [library], shared=True)
    return [program("""
        #include <dlfcn.h>
        int main(int argc, char **argv) {
            ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "run"))();
        }"""), plugin]


def library_loading_unseen(program):
    return program(DISPATCH, "-O2 -nostartfiles", shared=True, name="libdispatch.so")


@pytest.mark.host
def test_a_late_probe_does_not_take_a_wrappers_result_for_an_earlier_calls(sonde, program):
    """The first call asks for the probes. The second gets them, and never reaches the function."""
    library = library_loading_unseen(program)
    command = plugged(program, library, """
        char *place;
        static int act(int n) {
            while (n < 0 && !IS_PROBED(place))
                usleep(1000);
            place = __builtin_return_address(0);
            return 10 * n;
        }
        void run(void) { for (int n = 1; n > -2; n -= 2) maybe(act, n); }""")
    done = sonde.run("script", "-qe", f"uretprobe:{library}:dispatch {{ print(retval) }}",
                     "--", *command, check=True)
    assert not done.stdout.split() and "Lost 1 events" in done.stderr


@pytest.mark.host
def test_a_chain_from_a_late_caller_gives_true_events_and_counts_the_rest(sonde, program):
    """Each call of the chain takes a tenth of a second more than the next."""
    library = library_loading_unseen(program)
    command = plugged(program, library, """
        __attribute__((optimize("O2"))) static int again(int n) {
            do
                usleep(100000);
            while (!IS_PROBED(__builtin_return_address(0)));
            return n > 1 ? dispatch(again, n - 1) : 7;
        }
        void run(void) { for (int i = 0; i < 2; i++) dispatch(again, 3); }""")
    done = sonde.run("script", "-qe", f"""uretprobe:{library}:dispatch {{
        printf("%d,%d,%d ", arg1, retval, latency >= arg1 * 100ms)
    }}""", "--", *command, check=True)
    assert done.stdout.split() == ["1,7,1", "3,7,1"] and "Lost 4 events" in done.stderr


@pytest.mark.core
def test_a_caller_that_no_search_finds_is_probed_once_it_calls(sonde, program):
    """Its callee ends when the caller has its probes."""
    library = library_loading_unseen(program)
    # A copy for each run, since probes are removed only just after it.
    first, second = (plugged(program, library, """
        int await(int n) {
            while (!IS_PROBED(__builtin_return_address(0)))
                usleep(1000);
            usleep(50000);
            return 10 * n;
        }
        void run(void) { for (int n = 1; n <= 10; n++) dispatch(await, n); }""") for _ in range(2))
    events = sonde.trace(f"r:{library}:dispatch retval", run=first)
    results = [event["fields"]["retval"] for event in events]
    # Older kernels set a breakpoint some time before they attach its program.
    early = results.count(None)
    assert 1 <= early < 10 and results[early:] == list(range(10, 101, 10))[early:]
    done = sonde.run("script", "-qe", f"uretprobe:{library}:dispatch {{ print(retval) }}",
                     "--", *second, check=True)
    assert done.stdout.split() == [str(n) for n in range(10, 101, 10)]
    assert "lost" not in done.stderr.lower()


@pytest.mark.host
@pytest.mark.parametrize("flags", ["-O2", "-O2 -no-pie -fno-pie", "-O2 -m32", "-Os"])
def test_a_switch_is_no_tail_jump(sonde, program, flags):
    app = program(APART + """
        __attribute__((cold, noipa)) int rare(int n) { return n * 9; }
        APART int choose(unsigned n, int x) {
            switch (n) {
            case 0: return x + 1; case 1: return x * 7; case 2: return x ^ 5;
            case 3: return x << 3; case 4: return rare(x) + 1; case 5: return -x;
            }
            return 0;
        }
        APART int interpret(const char *code) {
            static void *const steps[] = { &&end, &&add, &&twice };
            int sum = 0;
            goto *steps[*code++];
            add: sum++; goto *steps[*code++];
            twice: sum *= 2; goto *steps[*code++];
            end: return sum;
        }
        int main(void) { for (int n = 0; n < 7; n++) choose(n, 2); interpret("\\1\\1\\2\\1"); }""",
                  flags)
    events = sonde.trace(f"r:{app}:choose retval", f"r:{app}:interpret retval", run=app)
    assert [event["fields"]["retval"] for event in events] == [3, 14, 7, 16, 19, -2, 0, 5]


@pytest.mark.host
def test_an_unwound_call_does_not_take_a_later_return(sonde, program):
    app = program(APART + """
        #include <setjmp.h>
        static jmp_buf back;
        APART int target(int n) { if (n == 2) longjmp(back, 1); return n; }
        APART int probed(int n) { return target(n + 1); }
        APART int by_pointer(int n) { static int (*volatile to)(int) = target; return to(n); }
        int main(void) {
            int (*volatile steps[])(int) = { probed, target, probed };
            for (volatile int i = 0; i < 3; i++)
                if (!setjmp(back))
                    steps[i](1 + i * 10);
            if (!setjmp(back))
                return by_pointer(2) + 1;
        }""", "-O2")
    events = sonde.trace(f"r:{app}:probed n, retval", f"r:{app}:by_pointer retval", run=app)
    assert messages(events) == ["probed n=21 retval=22"]


@pytest.mark.host
def test_assembly_that_loops_shares_code_and_runs_on(sonde, program):
    app = program("""
        long count_down(long), shares(long), shared(long), runs_on(long), maybe(long);
        int main(void) { count_down(3), shares(1), shared(2), runs_on(3), maybe(0), maybe(4); }""",
                  files={"code.S": """
        #define FUNCTION(name, ...) .globl name; .type name, @function; name: __VA_ARGS__; \\
            .size name, . - name
        FUNCTION(count_down, dec %rdi; jnz count_down; mov $77, %eax; ret)
        FUNCTION(shares, lea 100(%rdi), %rax; jmp 1f)
        FUNCTION(runs_on, add $10, %rdi)
        .p2align 4
        FUNCTION(shared, mov %rdi, %rax; 1: inc %rax; ret)
        FUNCTION(maybe, test %rdi, %rdi; jnz shared; mov $-1, %rax; ret)
        .section .note.GNU-stack"""})
    names = "count_down", "shares", "shared", "runs_on", "maybe"
    events = sonde.trace(*(f'r:{app}:{name}(long n) "%ld %ld", n, retval' for name in names),
                         run=app)
    assert sorted(messages(events)) == sorted([
        "count_down 3 77", "shares 1 102", "shared 2 3", "runs_on 3 14", "shared 13 14",
        "maybe 0 -1", "maybe 4 5", "shared 4 5"])
    assert messages(sonde.trace(f'{app}:count_down "%ld", arg1', run=app)) == ["count_down 3"]


@pytest.mark.host
def test_returns_that_no_probe_can_see_are_counted(sonde, program):
    usual = program("int chosen(int n) { return 1; }", shared=True, name="libusual.so")
    other = program("int chosen(int n) { return 2; }", shared=True, name="libother.so")
    app = program(APART + """
        int chosen(int), odd(int);
        APART int wrapper(int n) { return chosen(n); }
        APART int even(int n) { return n ? odd(n - 1) : 1; }
        APART int odd(int n) { return n ? even(n - 1) : 0; }
        int main(void) { wrapper(1), wrapper(2), even(4); }""", ["-O2", usual])
    # The command is env, so nothing says that another library will take the call.
    events = sonde.trace(f"r:{app}:wrapper retval", run=["env", f"LD_PRELOAD={other}", app], lost=2)
    assert events == []
    # Three calls of even() end in one return instruction.
    assert messages(sonde.trace(f"r:{app}:even n, retval", run=app, lost=2)) == [
        "even n=4 retval=1"]


def test_a_fiber_may_return_on_another_thread(sonde, program):
    app = program(APART + """
        #include <pthread.h>
        #include <ucontext.h>
        static ucontext_t home, fiber;
        static char stack[65536];
        APART int pause_here(int id) { swapcontext(&fiber, &home); return id + 1; }
        static void body(void) { pause_here(41); setcontext(&home); }
        static void *resume(void *unused) { swapcontext(&home, &fiber); return unused; }
        int main(void) {
            pthread_t thread;
            getcontext(&fiber);
            fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
            makecontext(&fiber, body, 0);
            resume(0);
            pthread_create(&thread, 0, resume, 0);
            pthread_join(thread, 0);
        }""", "-O1")
    (event,) = sonde.trace(f"r:{app}:pause_here id, retval", run=app)
    assert event["fields"] == {"id": 41, "retval": 42} and event["tid"] != event["pid"]


@pytest.mark.host
def test_coroutines_that_share_a_stack_get_no_other_calls_values(sonde, program):
    app = program(APART + """
        #include <string.h>
        #include <ucontext.h>
        static ucontext_t home, routine[2];
        static char stack[16384], saved[2][sizeof(stack)];
        volatile int sink;
        APART int pause_here(int id) { swapcontext(&routine[id], &home); return id + 10; }
        APART void body(int id) { sink = pause_here(id) + id; }
        int main(void) {
            for (int turn = 0; turn < 4; turn++) {
                int id = turn % 2;
                memcpy(stack, saved[id], sizeof(stack));
                if (turn < 2) {
                    getcontext(&routine[id]);
                    routine[id].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
                    routine[id].uc_link = &home;
                    makecontext(&routine[id], (void (*)(void))body, 1, id);
                }
                swapcontext(&home, &routine[id]);
                memcpy(saved[id], stack, sizeof(stack));
            }
        }""", "-O2")
    assert messages(sonde.trace(f"r:{app}:pause_here id, retval", run=app)) == [
        "pause_here id=null retval=10", "pause_here id=1 retval=11"]


@pytest.mark.host
def test_both_sides_of_a_fork_return(sonde, program):
    app = program("""
        #include <sys/wait.h>
        #include <unistd.h>
        int split(void) { return fork() ? 1 : 2; }
        int main(void) { split(); wait(0); }""")
    assert sorted(messages(sonde.trace(f"r:{app}:split retval", run=app))) == [
        "split retval=1", "split retval=2"]


@pytest.mark.host
@pytest.mark.parametrize("flags", [[], ["--call-graph", "fp"]])
def test_the_stack_at_a_go_return_starts_with_the_caller(sonde, program, flags):
    app = program("""
        package main
        //go:noinline
        func inner(n int) int { var room [50]int; room[n] = n; println(room[n]); return room[2] }
        //go:noinline
        func outer(n int) int { return inner(n) + 1 }
        func main() { outer(2) }""", language="go")
    (event,) = sonde.trace("-U", *flags, f"r:{app}:main.inner", run=app)
    assert [frame["symbol"] for frame in event["ustack"][:2]] == ["main.outer", "main.main"]


REFUSES_ONCE = r"""
    #include <dlfcn.h>
    #include <errno.h>
    #include <linux/bpf.h>
    #include <stdio.h>
    #include <sys/syscall.h>
    long syscall(long number, long a, long b, long c, long d, long e, long f) {
        static int links;
        long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
        unsigned *words = (unsigned *)b;  /* The type is BPF_TRACE_UPROBE_MULTI; then a count. */
        if (number == SYS_bpf && a == BPF_LINK_CREATE && words[2] == 48 && words[12] > 1 &&
            ++links == 2)
            return fputs("refused", stderr), errno = EINVAL, -1;
        return real(number, a, b, c, d, e, f);
    }"""


@pytest.mark.host
def test_a_link_that_is_refused_half_way_leaves_no_second_probe(sonde, machine, program, scratch):
    app = program("""int get_a(int n) { return n; } int get_b(int n) { return n; }
                     int main(void) { return get_a(1) + get_b(2) - 3; }""")
    refuser = program(REFUSES_ONCE, "-D_GNU_SOURCE", shared=True)
    done = machine.run([sonde.path, "trace", f'r:{app}:get_* "got %d", n', "--", app],
                       env={"LD_PRELOAD": refuser, **NO_LEAK_CHECK})
    assert "refused" in done.stderr
    assert re.findall("got .*", done.stdout) == ["got 1", "got 2"]
