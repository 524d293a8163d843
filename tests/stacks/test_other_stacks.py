"""A stack goes on through deep recursion and other stacks, and a runtime's switch is named."""

import pytest

from harness.probing import tool


def names(event):
    return [frame.get("symbol") for frame in event["ustack"] if not frame.get("inlined")]


def is_cut(event):
    return "ustack" in event.get("cut", [])


@pytest.fixture(scope="module")
def stacks(sonde, program):
    app = program(r"""
        #include <pthread.h>
        #include <signal.h>
        #include <stdlib.h>
        #include <ucontext.h>
        #define KEPT __attribute__((noipa))
        volatile int sink;
        KEPT void leaf(int n) { sink = n; }
        KEPT void deep(int n, int label) {
            volatile char room[400];
            *room = 1;
            if (n) deep(n - 1, label); else leaf(label);
            sink = *room;
        }
        KEPT void *thread(void *unused) { deep(1500, 2); return unused; }
        KEPT void handler(int number) { leaf(3); sink++; }
        KEPT void interrupted(void) { raise(SIGUSR1); sink++; }
        KEPT void fiber(void) { leaf(4); sink++; }
        KEPT void vast(void) { volatile char room[2 << 20]; *room = 1; leaf(5); sink = *room; }
        int main(void) {
            ucontext_t here, there;
            pthread_t other;
            deep(1500, 1);
            pthread_create(&other, 0, thread, 0);
            pthread_join(other, 0);
            sigaltstack(&(stack_t){ .ss_sp = malloc(65000), .ss_size = 65000 }, 0);
            sigaction(SIGUSR1,
                      &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK }, 0);
            interrupted();
            getcontext(&there);
            there.uc_stack = (stack_t){ .ss_sp = malloc(65000), .ss_size = 65000 };
            there.uc_link = &here;
            makecontext(&there, fiber, 0);
            swapcontext(&here, &there);
            vast();
        }""", "-O2 -fomit-frame-pointer")
    return {e["message"]: e for e in sonde.trace("-U", f'{app}:leaf "%d", arg1', run=app)}


@pytest.mark.parametrize("case, first", [("1", "main"), ("2", "thread")])
def test_deep_stack_is_whole(stacks, case, first):
    assert names(stacks[case])[:1503] == ["leaf"] + ["deep"] * 1501 + [first]
    assert not is_cut(stacks[case])


def test_handler_on_its_own_stack_leads_to_what_it_interrupted(stacks):
    stack = names(stacks["3"])
    assert stack[:2] == ["leaf", "handler"] and stack[stack.index("interrupted") + 1] == "main"
    assert not is_cut(stacks["3"])


def test_fiber_ends_at_its_first_function(stacks):
    assert names(stacks["4"])[:2] == ["leaf", "fiber"] and len(names(stacks["4"])) == 3
    assert not is_cut(stacks["4"])


def test_stack_beyond_reach_says_that_it_is_cut(stacks):
    assert names(stacks["5"]) == ["leaf", "vast"] and is_cut(stacks["5"])


@pytest.mark.host
def test_deep_stack_is_recorded_whole(sonde, program):
    app = program("""void leaf(void) {}
        void deep(int n) { if (n) deep(n - 1); else leaf(); }
        int main(void) { deep(3000); }""")
    assert sonde.run("record", "-o", "kept", "-U", f"{app}:leaf", "--", app).returncode == 0
    (event,) = sonde.json("report", "kept")
    assert names(event).count("deep") == 3001 and not is_cut(event)


@pytest.mark.host
def test_go_runtime_and_c_lead_back_to_the_goroutine(sonde, program):
    app = program("""package main
        // __attribute__((noinline)) void in_c(void) { __asm__(""); }
        import "C"
        var kept []byte
        //go:noinline
        func grow(n int) int {
            var room [64]int
            if n > 0 { room[n&63] = grow(n - 1) }
            return room[1]
        }
        //go:noinline
        func work() { C.in_c(); kept = make([]byte, 77<<20); grow(100) }
        func main() { work() }""", language="go")
    events = sonde.trace("-U", f"{app}:in_c", f"{app}:runtime.(*mheap).allocSpan",
                         f"{app}:runtime.copystack", run=app)
    ours = [e for e in events if "main.work" in names(e)]
    assert not any(map(is_cut, ours))
    assert {tuple(names(e)[-3:]) for e in ours} == {
        ("main.main", "runtime.main", "runtime.goexit.abi0")}
    met = {(name or "").removesuffix(".abi0") for e in ours for name in names(e)}
    assert met >= {"in_c", "runtime.asmcgocall", "runtime.systemstack", "runtime.morestack"}


@pytest.mark.host
@pytest.mark.thorough
def test_one_line_names_the_switch_that_node_needs(sonde):
    script = "function busy() { for (let i = 0; i < 5; i++) process.getuid() } busy()"
    probe = "t:syscalls:sys_enter_getuid"
    assert sonde.trace("-U", probe, run=["node", "--always-sparkplug", "-e", script]).stderr.count(
        "--perf-basic-prof") == 1
    events = sonde.trace("-U", probe, run=["node", "--perf-basic-prof",
                                           "--interpreted-frames-native-stack", "-e", script])
    tool("rm", f"/tmp/perf-{events[-1]['pid']}.map")
    assert "--perf-basic-prof" not in events.stderr
    assert any("busy" in (name or "") for event in events for name in names(event))
