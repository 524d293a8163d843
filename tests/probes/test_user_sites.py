"""A probe in a program lands on the code that was meant, and leaves the program unharmed."""

import re

import pytest

from harness.probing import address_of, messages, refusal, tool


def test_one_liners_from_bccs_manual(sonde, program):
    app = program("""
        #include <fcntl.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        void *work(void *unused) { return 0; }
        int main(void) {
            pthread_t thread;
            open("/absent/plain", 0);
            open("/absent/marked", 42);
            pthread_create(&thread, 0, work, (void *)77);
            pthread_join(thread, 0);
            printf("%lx", (long)malloc(12345));
        }""")
    events = sonde.trace('c:open (arg2 == 42) "%s %d", arg1, arg2',
                         'r:c:malloc (retval) "%x", retval',
                         'pthread:pthread_create "%U %d", arg3, arg4', run=app)
    seen = messages(events)
    assert [line for line in seen if line.startswith("open")] == ["open /absent/marked 42"]
    assert f"malloc {events.stdout}" in seen
    assert [line for line in seen if re.fullmatch(r"pthread_create work\b.* 77", line)]
    assert "pthread_create has moved from libpthread.so.0 into libc.so.6" in events.stderr
    assert "probe pthread:pthread_create" in refusal(sonde, "u:pthread:libpthread:pthread_create")


def test_an_indirect_function_fires_on_calls_and_not_on_its_resolver(sonde, program):
    app = program("""
        #include <string.h>
        int main(void) {
            char copy[64], text[] = "marked text";
            for (int i = 0; i < 3; i++) {
                memcpy(copy, text, 11);
                if (strlen(text) != 11 || strchr(text, 'x') != text + 9)
                    return 1;
            }
        }""", "-fno-builtin")
    probes = [f'c:{name} (STRCMP("marked", {text})) "%s", {text}'
              for name, text in (("memcpy", "arg2"), ("strlen", "arg1"), ("strchr", "arg1"))]
    assert messages(sonde.trace(*probes, run=app)) == [
        "memcpy marked text", "strlen marked text", "strchr marked text"] * 3


@pytest.mark.host
def test_a_strangers_resolver_is_read_and_never_run_by_sonde(sonde, program, scratch):
    library = program("""
        #include <fcntl.h>
        #include <unistd.h>
        int slow(int x) { return x + 1; }
        static int fast(int x) { return x + 2; }
        static int choice = 1;
        static void *resolve(void) { return choice ? fast : slow; }
        int pick(int) __attribute__((ifunc("resolve")));
        __attribute__((constructor)) static void start(void) {
            write(open("loads", O_WRONLY | O_CREAT | O_APPEND, 0600), "x", 1);
        }""", shared=True)
    app = program("int pick(int); int main(void) { return pick(5) - 7; }", [library])
    events = sonde.trace(f'r:{library}:pick "%d %d", x, retval', run=app)
    assert messages(events) == ["pick 5 7"]
    assert (scratch / "loads").read_text() == "x"


@pytest.mark.core
def test_addresses_that_differ_from_file_offsets(sonde, program):
    library = program("int far(int x) { return x; }", "-Wl,-Ttext-segment=0x700000", shared=True)
    app = program("int far(int); int near(int x) { return far(x + 1); } "
                  "int main(void) { near(4); }", ["-no-pie", library])
    events = sonde.trace(f"{app}:near x", f"{library}:far x", run=app)
    assert messages(events) == ["near x=4", "far x=5"]
    assert messages(sonde.trace(f"{app}:{address_of(app, 'near'):#x} x", run=app)) == ["near x=4"]


@pytest.mark.host
def test_every_static_function_of_a_name_and_any_name_at_all(sonde, program):
    app = program("""
        static int twin(int a) { return a; }
        int other(void);
        void odd(void) __asm__("\\"größe*+1\\"");
        void odd(void) {}
        int main(void) { twin(1); other(); odd(); }""", name="a b:c\n(é)@3",
                  files={"other.c": "static int twin(long b) { return b; } "
                                    "int other(void) { return twin(2); }"})
    events = sonde.trace(f'"{app}":twin arg1', f'"{app}":"größe*+1"', run=[app])
    assert messages(events) == ["twin arg1=1", "twin arg1=2", "größe*+1"]


STEPS = """
    __asm__(".globl steps; .type steps, @function; steps:"
            "movabs $0x1122334455667788, %rax; add %rdi, %rax; ret;"
            "vpcmpeqb (%rdi), %ymm16, %k0; kmovd %k0, %eax; .byte 0x0f, 0x04; nop; ret;"
            ".size steps, . - steps;"
            ".globl locked; .type locked, @function; locked: lock incl (%rdi); ret;"
            ".size locked, . - locked");
    long steps(long);
    int main(void) { return steps(1) != 0x1122334455667789; }"""


def test_an_offset_must_start_an_instruction(sonde, program):
    app = program(STEPS)
    events = sonde.trace(f'{app}:steps+10 "%lx", ctx->ax', f'{app}:steps+0xd "%lx", ctx->ax',
                         run=app)
    assert messages(events) == ["steps 1122334455667788", "steps 1122334455667789"]
    assert "the nearest start at +0x0 and +0xa" in refusal(sonde, f"{app}:steps+3")


@pytest.mark.core
@pytest.mark.host
def test_a_glob_leaves_out_what_the_kernel_cannot_step(sonde, program):
    app = program(r"""
        #define STEP(name, code) \
            __asm__(".globl " #name "; .type " #name ", %function;" #name ":" code ";" \
                    ".size " #name ", . - " #name); void name(int *);
        #ifdef __aarch64__
        STEP(step_atomic, "1: ldxr w1, [x0]; .type step_inside, %function;"
                          "step_inside: add w1, w1, 1; stxr w2, w1, [x0]; cbnz w2, 1b; ret")
        STEP(step_odd, "ldr x1, 1f; ret; 1: .quad 0")
        STEP(step_float, "ldr s1, 1f; str s1, [x0]; ret; 1: .word 41")
        STEP(step_plain, "hint 34; ret")
        #else
        STEP(step_atomic, "lock incl (%rdi); ret")
        STEP(step_odd, "cs nop; ret")
        STEP(step_float, "movl $41, (%rdi); ret")
        STEP(step_plain, "nop; ret")
        #endif
        int main(void) {
            int n;
            step_float(&n), step_atomic(&n), step_odd(&n), step_plain(&n);
            return n != 42;
        }""")
    assert messages(sonde.trace(f"{app}:step_*", run=app)) == ["step_float", "step_plain"]
    for name in "step_atomic", "step_odd":
        assert "cannot probe the kind of instruction" in refusal(sonde, f"{app}:{name}")


@pytest.mark.host
def test_refusals_name_the_cause_and_the_way_out(sonde, program):
    app = program(STEPS + """
        #include <stdio.h>
        int counter;
        void handle(void) { puts(""); }""")
    bare = program("static int tiny(int x) { return x + 1; } "
                   "int main(int count) { return tiny(count); }", "-O2 -g0")
    start = address_of(app, "steps")
    for probe, words in {
        f"{app}:steps+15": "the nearest start at +0xe and +0x14",
        f"{app}:steps+26": "does not know the instruction",
        f"{app}:steps+99": "only 0x1c bytes long",
        f"{app}:{start + 1:#x}": f"start at {start:#x} and {start + 10:#x}",
        f"{app}:0x10": "has no code at 0x10",
        f"r:{app}:{start + 10:#x}": "takes a function's entry",
        f"{app}:locked": "cannot probe the kind of instruction",
        f"r:{app}:_start": "nowhere to return to",
        f"{app}:handel": "did you mean 'handle'?",
        f"{app}:counter": "is a variable",
        f"{app}:puts": "probe libc.so.6:puts",
        f"{app}:zz*": "matches 'zz*'",
        f"{bare}:tiny": "may have been inlined",
        f"{bare}:app.c@1": "build it with -g",
        "pthraed:pthread_create": "did you mean 'pthread'?",
        "/absent/app:main": "No such file",
        "/etc/passwd:main": "not an ELF program",
    }.items():
        assert words in refusal(sonde, probe), probe


@pytest.mark.host
def test_a_32_bit_program_has_its_own_libc_and_convention(sonde, program):
    app = program("""
        #include <fcntl.h>
        struct pair { char *name; int n; };
        long long wide(char c, long long big, struct pair pair, double real, struct pair *more) {
            int local = pair.n * 2;
            return big + local;
        }
        int main(void) {
            struct pair pair = { "pair", 3 };
            open("/absent", 42);
            wide('x', -5000000000LL, pair, 1.5, &pair);
        }""", "-m32")
    events = sonde.trace('c:open "%s %d", arg1, arg2', f"{app}:app.c@6 local, pair.name",
                         f"r:{app}:wide big, pair.n, real, more->name, retval", run=app)
    assert messages(events) == [
        "open /absent 42", 'wide local=6 pair.name="pair"',
        'wide big=-5000000000 pair.n=3 real=1.5 more->name="pair" retval=-4999999994']


GO = """
    package main

    import "fmt"

    type point struct{ x, y int32; weight float64 }

    var total = 11

    //go:noinline
    func descend(depth int, label string, at point) (int, bool) {
        var padding [700]int
        padding[depth] = depth
        if depth == 0 {
            return padding[0], true
        }
        below, _ := descend(depth-1, label, at)
        return below + padding[depth], false
    }

    func main() {
        done := make(chan int)
        go func() { sum, _ := descend(60, "deep down"[:4], point{3, -4, 0.5}); done <- sum }()
        fmt.Print(<-done + total)
    }"""


@pytest.mark.core
def test_go_runs_on_while_its_stacks_grow(sonde, program):
    app = program(GO, language="go")
    events = sonde.trace(f"{app}:main.descend depth, label, at.y, total",
                         f"r:{app}:main.descend depth, retval.r0, retval.r1", run=app)
    assert events.stdout == "1841"
    assert [list(event["fields"].values()) for event in events] == [
        *([depth, "deep", -4, 11] for depth in range(60, -1, -1)),
        *([depth, depth * (depth + 1) // 2, depth == 0] for depth in range(61))]


@pytest.mark.core
@pytest.mark.host
def test_a_preempted_goroutine_passes_each_probe_once(sonde, program):
    app = program("""
        package main
        import "runtime"
        var total int
        //go:noinline
        func add(n int) {
            var padding [700]int
            padding[n] = n
            total += padding[n]
        }
        func main() {
            go func() { for { runtime.GC() } }()
            for n := 0; n < 500; n++ { add(n) }
        }""", language="go")
    events = sonde.trace(f"{app}:main.add n", f"{app}:main.add@+3 n", f"r:{app}:main.add n",
                         run=app)
    assert [event["fields"]["n"] for event in events] == sorted([*range(500)] * 3)


@pytest.mark.host
def test_stripped_go_still_has_its_functions(sonde, program):
    app = program(GO, ["-ldflags=-s -w"], language="go")
    events = sonde.trace(f"r:{app}:main.descend arg1, retval", run=app)
    assert [list(event["fields"].values()) for event in events] == [
        [depth, depth * (depth + 1) // 2] for depth in range(61)]


def test_exceptions_pass_through_a_return_probe(sonde, program):
    app = program("""
        #include <cstdio>
        #include <cstdlib>
        #define APART __attribute__((noipa))
        namespace shop {
        APART int price(int item) { if (item == 2) throw item; return item * 10; }
        APART int total(int item) { return price(item) + 1; }
        APART int forward(int item) { return price(item + 1); }
        APART int leave(const char *text) { return std::puts(text); }
        }
        int compare(const void *, const void *) { throw 7; }
        int main() {
            int pair[2] = {};
            for (int item = 1; item <= 3; item++)
                try { shop::total(item); } catch (int) { std::printf("caught "); }
            shop::forward(4);
            try { std::qsort(pair, 2, sizeof(int), compare); } catch (int) { shop::leave("too"); }
        }""", "-O2", language="c++")
    probes = [f"r:{app}:shop::{name} retval" for name in ("total", "forward", "leave")]
    events = sonde.trace(*probes, "r:c:qsort", run=app)
    assert events.stdout == "caught too\n"
    assert messages(events) == ["shop::total retval=11", "shop::total retval=31",
                                "shop::forward retval=50", "shop::leave retval=4"]


@pytest.mark.host
def test_exceptions_pass_through_a_c_library_that_ends_in_a_jump(sonde, program):
    library = program("""
        #include <stdio.h>
        #include <string.h>
        int then_print(void (*back)(void)) { back(); return puts("after"); }
        int only(int (*back)(void)) { return back(); }
        int order(const char *a, const char *b) { return strcmp(a, b); }""", "-O2", shared=True)
    app = program("""
        #include <cstdio>
        extern "C" int then_print(void (*)()), only(int (*)()), order(const char *, const char *);
        int main() {
            try { then_print([] { throw 1; }); } catch (int) { std::puts("one"); }
            try { only([]() -> int { throw 2; }); } catch (int) { std::puts("two"); }
            return order("a", "a");
        }""", str(library), language="c++")
    events = sonde.trace(f"r:{library}:then_print", f"r:{library}:only",
                         f"r:{library}:order retval", run=app)
    assert events.stdout == "one\ntwo\n"
    assert (events[-1]["event"], events[-1]["fields"]) == ("order", {"retval": 0})


@pytest.mark.host
def test_functions_that_use_their_return_address_still_work(sonde, program):
    app = program("""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <setjmp.h>
        #include <stdio.h>
        int main(void) {
            jmp_buf back;
            if (!setjmp(back))
                longjmp(back, 1);
            printf("%p", dlsym(RTLD_NEXT, "puts"));
        }""")
    events = sonde.trace('r:c:dlsym "0x%lx", retval', 'r:c:_setjmp "%d", retval', run=app)
    assert messages(events)[-2:] == ["_setjmp 0", f"dlsym {events.stdout}"]


@pytest.mark.host
def test_cpp_and_rust_functions_go_by_their_demangled_names(sonde, program):
    app = program("""
        #include <string>
        namespace net {
        struct Base { int id = 7; };
        struct Socket : Base {
            int send(int n) { return n; }
            int send(const char *text) { return 0; }
            std::string name(int n) { return "eth"; }
        };
        template <typename T> T twice(T x) { return x + x; }
        struct Owner { long held; ~Owner() {} };
        int take(Owner owner, int after) { return after; }
        }
        void legacy(int) __asm__("_ZN5tools4text5parse17h0123456789abcdefE");
        void legacy(int) {}
        void modern(int) __asm__("_RNvNtCs1234_5tools4text5print");
        void modern(int) {}
        int main() {
            net::Socket socket;
            socket.send(1), socket.send("two"), socket.name(3), net::twice(4), net::twice(5L);
            net::take({ 6 }, 7), legacy(8), modern(9);
        }""", language="c++")
    events = sonde.trace(f'{app}:"net::Socket::send(int)" this->id, n', f"{app}:net::S*::send",
                         f"{app}:net::Socket::name n", f"{app}:net::twice x",
                         f"{app}:net::take owner.held, after", f"{app}:tools::text::parse arg1",
                         f"{app}:tools::text::print arg1", run=app)
    assert sorted(messages(events)) == [
        "net::Socket::name n=3", "net::Socket::send", "net::Socket::send",
        "net::Socket::send this->id=7 n=1", "net::take owner.held=6 after=7",
        "net::twice<int> x=4", "net::twice<long> x=5", "tools::text::parse arg1=8",
        "tools::text::print arg1=9"]
    assert "did you mean 'net::take'?" in refusal(sonde, f"{app}:take")


USDT = r"""
    #define _SDT_HAS_SEMAPHORES 1
    #include <stdio.h>
    #include <sys/sdt.h>
    __attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;
    long table[3] = { 10, -20, 30 };
    int main(void) {
        int local = -7;
        puts("ready"), fflush(stdout), getchar();
        if (!shop_sale_semaphore)
            return 1;
        STAP_PROBE3(shop, sale, local, table[0], 5u);
        __asm__ volatile(STAP_PROBE_ASM(shop, sale, -4@%0 8@(%%rax,%%rdx,8) 4@$5)
                         :: "m"(local), "a"(table), "d"(2L));
        __asm__ volatile(STAP_PROBE_ASM(shop, sale, -1@%%ah -8@8+table(%%rip) 2@%%si)
                         :: "a"(0xfe01), "S"(0x1ffff));
    }"""
SALES = ["sale -7 10 5", "sale -7 30 5", "sale -2 -20 65535"]


def test_usdt_fires_at_every_site_behind_its_semaphore(sonde, machine, program):
    app = program(USDT)
    action = '"%d %d %d", arg1, arg2, arg3'
    command = ["sh", "-c", f"{app} </dev/null"]
    assert messages(sonde.trace(f"u:{app}:sale {action}", run=command)) == SALES

    running = machine.spawn([app])
    running.wait_for_output("ready")
    tracer = sonde.start("trace", "-p", running.pid, f"u:{app}:shop:sale {action}")
    running.write("\n")
    running.wait()
    assert messages(tracer.wait()) == SALES


@pytest.mark.core
def test_usdt_arguments_as_the_compiler_places_them(sonde, program):
    app = program("""
        #include <sys/sdt.h>
        int global = 4;
        __attribute__((noinline)) void fire(short n, const char *text, long *table) {
            STAP_PROBE5(shop, open, n, text, table[n + 3], global, -9);
        }
        int main(int count) { fire(-count - 1, "door", (long[]){ 1, 2 }); }""", "-O2")
    events = sonde.trace(f'u:{app}:op* "%d %s %d %d %d", arg1, arg2, arg3, arg4, arg5', run=app)
    assert messages(events) == ["open -2 door 2 4 -9"]


@pytest.mark.core
@pytest.mark.host
@pytest.mark.parametrize("flags", ["-O2", "-O2 -fdata-sections"])
def test_a_usdt_argument_is_never_taken_from_another_variable(sonde, program, flags):
    app = program("""
        #include <sys/sdt.h>
        int set = 4, unset;
        __attribute__((noipa)) void first(void) { STAP_PROBE1(shop, set, set); }
        __attribute__((noipa)) void second(void) { STAP_PROBE1(shop, unset, unset); }
        int main(void) { unset = 5, first(), second(); }""", flags)
    seen = messages(sonde.trace(f"u:{app}:*set arg1", run=app))
    # Two of arm64's nameless anchors in one page cannot be told apart.
    is_known = ":lo12:.LANCHOR" not in tool("readelf", "--notes", app)
    assert seen == (["set arg1=4", "unset arg1=5"] if is_known else
                    ["set arg1=null", "unset arg1=null"])


@pytest.mark.host
def test_usdt_mistakes_are_explained(sonde, program):
    app = program(USDT)
    assert "did you mean 'sale'?" in refusal(sonde, f"u:{app}:sael")
    assert "is 'shop', not 'shed'" in refusal(sonde, f"u:{app}:shed:sale")
    assert "shop:sale has no arg4" in refusal(sonde, f"u:{app}:sale arg4")
