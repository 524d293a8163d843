"""Trees of a program's functions: their shape, their values, and what leaves the kernel."""

import json
import random
import re
import shutil
import signal

import pytest

from trees import check_times, every_call, named, outline

LIBRARY = """
#include <sys/syscall.h>
#include <unistd.h>
static int twice(int n) { return 2 * n; }
static void *choose(void) { return twice; }
int doubled(int n) __attribute__((ifunc("choose")));
int store(const char *key) { return syscall(SYS_close, -1) + (key[0] == 'k'); }
"""

SHAPES = """
#include <setjmp.h>
#include <stdlib.h>
#define KEEP __attribute__((noipa))
int doubled(int n), store(const char *key);
volatile int sink;
static jmp_buf back;

KEEP int leaf(int n) { return n + 1; }
KEEP void empty(void) {}
KEEP int fib(int n) { return n < 2 ? n : (sink = fib(n - 1), n = sink + fib(n - 2), sink = n); }
KEEP int tail_end(int n) { sink = leaf(n); return -sink; }
KEEP int tail_start(int n) { return tail_end(n + 1); }
KEEP int is_odd(int n);
KEEP int is_even(int n) { return n ? is_odd(n - 1) : 1; }
KEEP int is_odd(int n) { return n ? is_even(n - 1) : 0; }
KEEP void jump(void) { leaf(0); longjmp(back, 1); }
KEEP void dive(void) { jump(); sink++; }
KEEP int recover(void) { if (!setjmp(back)) dive(); sink = leaf(5); return 7; }
KEEP int pointed(int n) { return n * 3; }
int (*volatile pointer)(int) = pointed;
KEEP int dispatch(int n) { return pointer(n) + 1; }

KEEP int work(int n, const char *name)
{
    empty();
    sink = fib(3);
    sink = tail_start(n);
    sink = is_even(3);
    sink = recover();
    sink = dispatch(n);
    sink = doubled(n);
    sink = store(name);
    return -n;
}
KEEP void quit(void) { leaf(1); _Exit(0); }
int main(void) { leaf(9); work(4, "key"); leaf(9); quit(); }
"""

SERVER = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
int parse(int id) { return id % 7; }
void fetch(void) { syscall(SYS_nanosleep, &(struct timespec){ 0, 400000000 }, 0); }
int lookup(int id) { if (id % 1000 == 777) fetch(); return id; }
int handle(int id) { return parse(id) + lookup(id) == 12 ? -1 : 0; }
int tiny(int n) { return n; }
int many(int count) { int sum = 0; while (count--) sum += tiny(count); return parse(sum); }
void *serve(void *first) { for (long i = 0; i < 1000; i++) handle((long)first + i); return 0; }
int main(int argc, char **argv)
{
    pthread_t other;

    if (argc > 1) {
        for (int i = 1; i < argc; i++)
            many(atoi(argv[i]));
        return 0;
    }
    puts("ready"), fflush(stdout), getchar();
    pthread_create(&other, 0, serve, (void *)1000);
    serve(0);
    pthread_join(other, 0);
}
"""

# The C library is shared with the whole machine, so its functions are left unprobed.
NO_LIBC = ["--skip", "syscall", "--skip", "*jmp*", "--skip", "_Exit"]


@pytest.fixture(scope="module")
def shapes(program):
    return program(SHAPES, ["-O2", program(LIBRARY, shared=True)])


@pytest.fixture(scope="module")
def server(program):
    return program(SERVER)


@pytest.fixture(scope="module")
def work(sonde, shapes):
    (tree,) = sonde.json("tree", f"{shapes}:work", *NO_LIBC, run=shapes)
    return tree


@pytest.mark.core
def test_recursion_tail_calls_jumps_pointers_and_libraries_keep_their_shape(work):
    assert [outline(call) for call in work["calls"]] == [
        "empty", "fib(fib(fib fib) fib)", "tail_start(tail_end(leaf))",
        "is_even(is_odd(is_even(is_odd)))", "recover(dive(jump(leaf)) leaf)", "dispatch(pointed)",
        "doubled", "store(sys:close)"]
    check_times(work)


@pytest.mark.core
def test_calls_have_typed_arguments_and_results(work):
    assert (work["fields"], work["ret"]) == ({"n": 4, "name": "key"}, -4)
    assert [(call["fields"]["n"], call["ret"]) for call in named(work, "fib")] == [
        (3, 2), (2, 1), (1, 1), (0, 0), (1, 1)]
    assert [named(work, name)[0]["ret"] for name in ("tail_start", "tail_end", "doubled")] == [
        -6, -6, 8]
    (close,) = named(work, "close")
    assert (list(close["fields"]), close["ret"]) == (["fd"], -9)


def test_only_the_calls_that_are_incomplete_say_so(work):
    assert {call["event"]: call["incomplete"] for call in every_call(work)
            if "incomplete" in call} == {
        "dive": ["unwound"], "jump": ["unwound"], "dispatch": ["pointer_calls"]}


@pytest.mark.host
@pytest.mark.parametrize("target, options, expected", [
    ("fib", [], ["fib(fib(fib fib) fib)"]),
    ("tail_start", [], ["tail_start(tail_end(leaf))"]),
    ("is_even", [], ["is_even(is_odd(is_even(is_odd)))"]),
    ("leaf (n == 9 && retval == 10)", [], ["leaf", "leaf"]),
    ("work", ["--only", "le*"], ["work(leaf leaf leaf)"]),
    ("recover", ["--skip", "dive"], ["recover(leaf leaf)"]),
    ("work", ["--min-time", "100s"], []),
    ("leaf", ["-M", "1", "--duration", "1ns", "--max-overhead", "0.5%"], ["leaf"]),
    ("leaf", ["-M", "1"], ["leaf"]),
])
def test_the_target_and_the_options_choose_the_calls(sonde, shapes, target, options, expected):
    trees = sonde.json("tree", f"{shapes}:{target}", *NO_LIBC, *options, run=shapes)
    assert list(map(outline, trees)) == expected


@pytest.mark.host
def test_min_time_keeps_only_the_slow_calls(sonde, program):
    app = program("""
        #include <unistd.h>
        void quick(void) {}
        void nap(void) { usleep(300000); }
        void serve(int naps) { quick(); if (naps) nap(); }
        int main(void) { serve(0); serve(1); }""")
    trees = sonde.json("tree", f"{app}:serve", "--min-time", "300", "--depth", "1", run=app)
    assert list(map(outline, trees)) == ["serve(nap(sys:clock_nanosleep))"]


@pytest.mark.host
def test_a_tree_that_depth_cuts_says_so(sonde, shapes):
    (tree,) = sonde.json("tree", f"{shapes}:fib", "--depth", "1", run=shapes)
    assert outline(tree) == "fib(fib fib)"
    assert [call.get("incomplete") for call in tree["calls"]] == [["deeper"], None]


@pytest.mark.host
def test_a_function_beyond_the_search_is_shown_only_if_it_is_named(sonde, program):
    app = program("int f10(void) { return 0; }" + "".join(
        f"int f{i}(void) {{ return f{i + 1}(); }}" for i in reversed(range(10))) + """
        int main(void) { return f0(); }""")
    (tree,) = sonde.json("tree", f"{app}:f0", run=app)
    (last,) = named(tree, "f8")
    assert (outline(last), last["incomplete"]) == ("f8", ["deeper"])
    (tree,) = sonde.json("tree", f"{app}:f0", "--also", "f10", run=app)
    assert outline(named(tree, "f8")[0]) == "f8(f10)"


@pytest.mark.host
def test_a_root_that_never_returns_is_still_shown(sonde, shapes):
    (tree,) = sonde.json("tree", f"{shapes}:quit", *NO_LIBC, run=shapes)
    assert (outline(tree), tree["incomplete"]) == ("quit(leaf sys:exit_group)", ["unfinished"])
    (tree,) = sonde.json("tree", f"{shapes}:jump", *NO_LIBC, run=shapes)
    assert (outline(tree), tree["incomplete"]) == ("jump(leaf)", ["unwound"])


@pytest.mark.host
def test_only_the_slow_requests_of_a_running_server_are_printed(machine, sonde, server):
    process = machine.spawn(server)
    process.wait_for_output("ready")
    tracing = sonde.spawn("tree", f"{server}:handle ($latency > 390ms)", *NO_LIBC,
                          "-p", process.pid)
    tracing.wait_for_output("TIME")
    process.write("\n")
    assert tracing.wait() == 0
    assert sorted(re.findall(r"\* handle\(id: (\d+)\) = 0", tracing.stdout)) == ["1777", "777"]
    assert re.findall(r"\* +([\w:]+)\(", tracing.stdout) == [
        "handle", "lookup", "fetch", "sys:nanosleep"] * 2
    assert len(re.findall(r"sys:nanosleep.*<- [\d.]+m?s here", tracing.stdout)) == 2
    assert "probes added about" in tracing.stdout
    assert "2 of 2000 calls of handle matched" in tracing.stderr


@pytest.mark.host
def test_rejected_trees_do_not_leave_the_kernel(machine, sonde, server):
    """The reader is stopped, and the buffer has room for a few dozen of the 2,000 trees."""
    process = machine.spawn(server)
    process.wait_for_output("ready")
    tracing = sonde.start("tree", f"{server}:handle (retval < 0)", *NO_LIBC, "--buffer-size", "16k",
                          "-p", process.pid)
    tracing.process.signal(signal.SIGSTOP)
    process.write("\n")
    process.wait()
    tracing.process.signal(signal.SIGCONT)
    assert [tree["fields"]["id"] for tree in tracing.wait()] == [6]


@pytest.mark.host
def test_a_tree_larger_than_its_log_arrives_whole_or_not_at_all(sonde, server):
    (tree,) = sonde.json("tree", f"{server}:many (count == 900)", "--max-overhead", "0",
                         run=[server, 700, 900, 800])
    assert [call["ret"] for call in named(tree, "tiny")] == list(reversed(range(900)))
    assert "incomplete" not in tree


@pytest.mark.host
def test_a_hot_callee_is_dropped_and_named(sonde, server):
    """With its probes left on, the loop would take minutes. A busy machine gives it little CPU."""
    trees = sonde.json("tree", f"{server}:many", "--max-overhead", "1", run=[server, 30_000_000, 5],
                       lost=None)
    assert [(outline(tree), "hot" in tree["incomplete"]) for tree in trees] == [
        ("many(parse)", True)] * 2
    assert "dropped tiny" in trees.stderr


@pytest.mark.host
def test_text_folds_repeats_and_the_other_formats_hold_the_same_calls(sonde, server):
    def output(*options):
        return sonde.run("tree", f"{server}:many", *options, "--", server, 50, check=True).stdout

    assert re.search(r"many\(count: 50\) = 0.*\n.* tiny x50, longest .*\n.* parse\(id: 1225\) = 0",
                     output())
    assert [line.split()[0] for line in output("--format", "folded").splitlines()] == [
        "many", "many;parse", "many;tiny"]
    slices = [each for each in json.loads(output("--format", "perfetto"))["traceEvents"]
              if each["ph"] == "X"]
    assert [each["name"] for each in slices] == ["many"] + ["tiny"] * 50 + ["parse"]
    assert all(0 < each["ts"] - slices[0]["ts"] < slices[0]["dur"] for each in slices[1:])


@pytest.mark.host
def test_exceptions_pass_through_the_probes(sonde, program):
    app = program("""
        namespace shop {
        int count(int n) { return n; }
        int check(int n) { if (count(n) % 2) throw n; return n; }
        int buy(int n) { return check(n) + 1; }
        int order(int n) { try { return buy(n); } catch (int) { return count(-1); } }
        }
        int main() { return shop::order(1) + shop::order(2) != 2; }""", language="c++")
    trees = sonde.json("tree", f"{app}:shop::order", "--only", "shop::*", run=app)
    assert [(outline(tree).replace("shop::", ""), tree["ret"]) for tree in trees] == [
        ("order(buy(check(count)) count)", -1), ("order(buy(check(count)))", 3)]
    assert named(trees[0], "shop::buy")[0]["incomplete"] == ["unwound"]


@pytest.mark.host
def test_an_exception_unwinds_a_virtual_tail_call_as_a_whole(sonde, program):
    app = program("""
        #define KEEP __attribute__((noipa))
        struct Base { virtual int get(int) = 0; };
        struct Odd : Base { int get(int n) override { if (n == 1) throw n; return n; } };
        KEEP int via(Base *base, int n) { return base->get(n); }
        KEEP int caught(int n) { return n; }
        KEEP int run(Base *base) {
            int sum = 0;
            for (int i = 0; i < 3; i++)
                try { sum += via(base, i); } catch (int n) { sum += caught(n); }
            return sum;
        }
        int main() { Odd odd; return run(&odd) != 3; }""", ["-O2", "-fno-devirtualize"],
                  language="c++")
    (tree,) = sonde.json("tree", f"{app}:run", "--skip", "_*", "--skip", "sys:*", run=app)
    assert outline(tree) == "run(via(Odd::get) via(Odd::get) caught via(Odd::get))"
    assert [call["ret"] for call in named(tree, "via")] == [0, None, 2]
    assert "unwound" in named(tree, "via")[1]["incomplete"]


@pytest.mark.host
def test_goroutines_keep_their_own_trees_while_their_stacks_grow(sonde, program):
    app = program("""
        package main
        import ("runtime"; "sync"; "syscall")
        //go:noinline
        func deep(id, n int) int {
            var pad [200]int
            pad[n] = id
            runtime.Gosched()
            if n == 0 { syscall.Close(1000 + id); return pad[0] }
            return deep(id, n-1) + pad[n]
        }
        //go:noinline
        func handle(id int) int { return deep(id, 9) }
        func main() {
            var all sync.WaitGroup
            for id := 0; id < 20; id++ {
                all.Add(1)
                go func(id int) { handle(id); all.Done() }(id)
            }
            all.Wait()
        }""", language="go")
    trees = sonde.json("tree", f"{app}:main.handle", "--only", "main.*", "--only", "sys:close",
                       run=app)
    assert sorted(tree["fields"]["id"] for tree in trees) == list(range(20))
    for tree in trees:
        number = tree["fields"]["id"]
        assert outline(tree) == "main.handle(" + "main.deep(" * 10 + "sys:close" + ")" * 11
        assert {call["fields"]["id"] for call in named(tree, "main.deep")} == {number}
        assert named(tree, "close")[0]["fields"]["fd"] == 1000 + number


def random_program(seed, count=25):
    seeded, text = random.Random(seed), "volatile int sink;\n"
    text += "".join(f"__attribute__((noipa)) int f{i}(int n);\n" for i in range(count))
    for i in range(count):
        calls = "".join(f"if ((n + {seeded.randrange(9)}) % 4) sink += f{callee}(n - 1); "
                        for callee in seeded.choices(range(count), k=seeded.randint(2, 3)))
        text += f"int f{i}(int n) {{ if (n > 0) {{ {calls} }} return sink; }}\n"
    return text + "int main(void) { f0(7); return 0; }\n"


@pytest.mark.host
@pytest.mark.parametrize("seed, level", [(1, "-O0"), (2, "-O2")])
def test_trees_agree_with_uftrace(machine, sonde, program, seed, level):
    assert shutil.which("uftrace")
    built_for_it = program(random_program(seed), [level, "-pg"])
    machine.run(["uftrace", "record", "--no-libcall", "--no-event", "-F", "f0", built_for_it])
    replay = machine.run(["uftrace", "replay", "-f", "none", "--no-comment", "--no-pager"]).stdout
    expected = [(len(indent) // 2, name)
                for indent, name in re.findall(r"(?m)^( *)(f\d+)\(", replay)]

    def flat(call, depth):
        return [(depth, call["event"])] + [
            each for callee in call["calls"] for each in flat(callee, depth + 1)]

    for app in built_for_it, program(random_program(seed), [level]):
        (tree,) = sonde.json("tree", f"{app}:f0", run=app)
        assert len(expected) > 30 and flat(tree, 0) == expected


@pytest.mark.host
@pytest.mark.parametrize("words, message", [
    ([], "name a function"),
    (["sys:read"], "sys_read"),
    (["t:sched:sched_switch"], "whole function"),
    (["APP:work n"], "only a predicate"),
    (["APP:work (nosuch > 1)"], "nosuch"),
    (["APP:work", "--also", "nosuch*"], "nosuch*"),
    (["APP:work", "--format", "ctf", "-o", "run"], "is not one of text, json, perfetto,"),
    (["APP:work", "-o", "run.ctf"], "cannot hold trees"),
])
def test_mistakes_are_named(sonde, shapes, words, message):
    process = sonde.run("tree", *(word.replace("APP", str(shapes)) for word in words), "--", shapes)
    assert process.returncode and message in process.stderr


@pytest.mark.host
@pytest.mark.parametrize("flags, outcome", [([], "untouched"), (["--probe-all"], "probed")])
def test_another_user_of_a_library_pays_nothing_for_a_tree_of_a_command(sonde, machine, program,
                                                                        flags, outcome):
    library = program("int leaf(int n) { return n + 1; }", "-shared -fPIC", name="libleaf.so")
    app = program("""
        #include <stdio.h>
        #include <string.h>
        int leaf(int);
        int root(void) { return leaf(1) + 1; }
        int main(void) {
            char before[16];
            memcpy(before, leaf, sizeof(before));
            puts("ready"), fflush(stdout);
            getchar();
            puts(memcmp(before, leaf, sizeof(before)) ? "code is probed" : "code is untouched");
            return root() - 3;
        }""", f"-fPIE -pie -Wl,--no-as-needed {library}")
    other = machine.spawn([app])
    other.wait_for_output("ready")
    traced = machine.spawn([sonde.path, "tree", *flags, f"{app}:root", "--", app])
    traced.wait_for_output("ready")
    other.write(b"\n")
    other.wait_for_output(f"code is {outcome}")
    traced.write(b"\n")
    traced.wait_for_output(r"leaf\(n: 1\) = 2")


@pytest.mark.host
def test_results_of_libc_have_their_types_and_none_is_taken_for_an_errno(sonde, program):
    app = program("""
        #include <fcntl.h>
        #include <string.h>
        int root(char *a) { return open("/no/such", 0) + (strcmp(a, "zz") > 0) + strlen(a) - 11; }
        int main(void) { root("abcdefghijk"); }""", "-O0 -g")
    text = sonde.run("tree", f"{app}:root", "--", app, check=True).stdout
    results = dict(re.findall(r" (\w+)\(.*\) = (.*?)(?:  .*)?$", text, re.M))
    assert (results["root"], results["open"], results["strlen"]) == ("-1", "-1", "11")
    assert re.fullmatch(r"-\d+", results["strcmp"])
