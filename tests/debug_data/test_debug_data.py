"""With DWARF, a variable has its right value, or says why it has none."""

import os
import pytest

from harness.probing import messages, refusal, tool

pytestmark = pytest.mark.host

BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-O2 -gdwarf-4"), ("gcc", "-O2 -flto"),
          ("clang", "-O0 -gdwarf-4"), ("clang", "-O2"), ("gcc", "-O2 -gsplit-dwarf")]

SHAPES = """
    #include <stdbool.h>
    #define APART __attribute__((noinline, used))
    #define KEEP(value) __asm__ volatile("" :: "g"(value) : "memory")
    enum colour { RED, GREEN = -2 };
    struct bits { unsigned a : 3; int b : 7; struct { union { short inner; char raw[2]; }; }; };
    struct pair { int x; char tag; long y; };
    struct mixed { double real; long whole; };
    struct big { long words[2][2]; };
    static int calls = 40;
    APART int fail(void) { volatile int code = -22; return code; }
    APART void show(struct bits *bits, enum colour colour, bool flag) {
        KEEP(bits); KEEP(colour); KEEP(flag);
        calls++;
    }
    APART struct pair swap(struct pair pair, float real, struct mixed mixed) {
        KEEP(real * mixed.real + mixed.whole);
        return (struct pair){ pair.y, pair.tag, pair.x };
    }
    APART struct big many(int a, struct big big, int b, int c, int d, struct pair late, int e,
                          char f) {
        KEEP(b + c + d + late.y + e + f);
        big.words[1][0] += a;
        return big;
    }
    int main(int one) {
        struct bits bits = { 5, -9, { { 300 } } };
        struct pair pair = { -1, 't', 1L << 40 };
        KEEP(fail());
        show(&bits, GREEN, one);
        KEEP(swap((struct pair){ one, 'u', 2 }, 0.5, (struct mixed){ 1.5, 6 }).x);
        KEEP(many(one, (struct big){ { { 1, 2 }, { 3, 4 } } }, 2, 3, 4, pair, 5, -6).words[1][0]);
        KEEP(&calls);
    }"""


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_parameters_and_results_of_every_shape(sonde, program, compiler, flags):
    app = program(SHAPES, flags + " -w", compiler=compiler)
    events = sonde.trace(
        f'r:{app}:fail (retval < 0) "%d", retval',
        f"{app}:show (colour == GREEN) bits->a, bits->b, bits->inner, colour, flag, calls",
        f"r:{app}:swap pair.x, pair.y, real, mixed.whole, retval.x, retval.y",
        f"r:{app}:many a, big.words[1][1], arg5, late.y, e, (int)f, retval.words[1][0]", run=app)
    assert [list(event["fields"].values()) for event in events] == [
        [-22], [5, -9, 300, "GREEN", True, 40], [1, 2, None, 6, 2, 1],
        [1, 4, 4, 1 << 40, 5, -6, 4]]
    assert "floating-point register" in sonde.run("trace", f"{app}:swap real", "--", app).stdout


INLINED = """
    volatile int sink;
    static inline __attribute__((always_inline)) void always(int n) {
        int doubled = n * 2;
        sink = doubled;
        sink = n;
    }
    void sometimes(int n) { sink = n; }
    static __attribute__((noinline)) int trimmed(int unused, int fixed, int *at) {
        return sink = fixed + *at;
    }
    int main(int one) {
        void (*volatile apart)(int) = sometimes;
        always(one);
        always(7);
        sometimes(one + 1);
        apart(3);
        int eight = one + 7, nine = one + 8;
        return trimmed(sink, 5, &eight) + trimmed(sink, 5, &nine) - 27;
    }"""


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_inlined_copies_fire_too(sonde, program, compiler, flags):
    app = program(INLINED.replace("int one", "int one, char **words"), flags, compiler=compiler)
    events = sonde.trace(f"{app}:always n", f"{app}:sometimes n", run=app)
    assert messages(events) == ["always n=1", "always n=7", "sometimes n=2", "sometimes n=3"]
    assert messages(sonde.trace(f"{app}:always@+3 n", run=app)) == ["always n=1", "always n=7"]
    # The compiler drops two parameters of this one, so the registers hold something else.
    for event in sonde.trace(f"{app}:trimmed arg1, arg2", run=app):
        assert event["fields"]["arg1"] in (None, 3, 13) and event["fields"]["arg2"] in (None, 5)


@pytest.mark.parametrize("linkage", ["", "static"])
def test_an_argument_that_clang_does_not_pass_is_not_shown(sonde, program, linkage):
    app = program(linkage + """
        __attribute__((noinline)) int second(int unused, int used) { return used * used; }
        int main(int one, char **words) { return second(77, one) + second(77, one + 1) - 5; }
        """, "-O2", compiler="clang")
    events = sonde.trace(f"{app}:second unused, used", run=app)
    assert [event["fields"]["used"] for event in events] == [1, 2]
    assert {event["fields"]["unused"] for event in events} <= {None, 77}


def test_a_function_that_gcc_split_fires_once_and_keeps_its_lines(sonde, program):
    app = program("""int puts(const char *), printf(const char *, ...);
        int report(int n) {
            if (__builtin_expect(n < 5, 1))
                return 0;
            printf("%d", n), puts("a"), printf("%d", n + 1), puts("b"), printf("%d", n + 2);
            printf("%d", n * 3), puts("c"), printf("%d", n * 4), puts("d"), printf("%d", n * 5);
            return n;
        }
        int (*volatile apart)(int) = report;
        int first(int n) { return report(n) + report(n + 5); }
        int main(int one) { first(one); apart(7); apart(2); }""", "-O2")
    assert "report.part.0" in tool("nm", app)
    for place, passes in (("report", [1, 6, 7, 2]), ("report@+4", [6, 7])):
        events = sonde.trace(f"{app}:{place} n", run=app)
        assert [event["fields"]["n"] for event in events] == passes


def test_without_dwarf_moved_arguments_and_inlining_are_named(sonde, program):
    app = program(INLINED.replace("apart(3);", ""), "-O2 -g0")
    events = sonde.trace(f"{app}:trimmed arg2", f"{app}:sometimes", run=app)
    assert [event["fields"] for event in events] == [{"arg2": None}] * 2
    assert "inlined" in events.stderr


def test_places_that_do_not_exist_are_explained(sonde, program):
    app = program(INLINED, "-O2")
    for probe, words in {
        f"r:{app}:always": "inlined wherever it is called",
        f"{app}:app.c@2": "the nearest is at @3",
        f"{app}:main@+40": "the nearest is at @+",
        f"{app}:apq.c@4": "did you mean 'app.c'?",
        f"{app}:always dubled": "did you mean 'doubled'?",
        f"r:{app}:sometimes retval": "returns void",
        f"{app}:sometimes arg2": "has 1 parameter",
    }.items():
        assert words in refusal(sonde, probe), probe


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_slot_that_is_not_yet_written_is_not_read(sonde, program, compiler):
    app = program("""int add(int a) {
            int sum = a + 1;
            return sum;
        }
        int main(void) { add(1), add(5); }""", compiler=compiler)
    events = sonde.trace(f"{app}:app.c@1 a, sum", f"{app}:add+1 a", f"{app}:add@+2 a, sum", run=app)
    assert [list(event["fields"].values()) for event in events] == [
        [1, None], [None], [1, 2], [5, None], [None], [5, 6]]


def test_a_value_that_is_gone_comes_from_the_caller_or_says_so(sonde, program):
    app = program("""
        __attribute__((noipa)) void clobber(void) {}
        __attribute__((noipa)) int forget(int n) {
            clobber();
            return 0;
        }
        int (*volatile unknown)(int) = forget;
        int main(int one) { forget(41); forget(one); unknown(3); return one - 1; }""", "-O2")
    events = sonde.trace(f"{app}:forget@+2 n", run=app)
    assert [event["fields"]["n"] for event in events] == [41, 1, None]


def test_globals_are_read_where_the_dynamic_linker_put_them(sonde, program):
    library = program("""
        int shared = 1;
        static const char *own = "library";
        void peek(void) { static int visits = 30; visits += shared + !own; }""", shared=True)
    app = program("""
        extern int shared;
        static const char *own = "program";
        void peek(void);
        int main(void) { shared = 2; peek(); return !own; }""", [library])
    events = sonde.trace(f"{app}:main own, shared", f"{library}:peek own, shared, visits", run=app)
    assert messages(events) == ['main own="program" shared=1',
                                'peek own="library" shared=2 visits=30']


def test_a_struct_that_one_file_only_declares_is_found_in_another(sonde, program):
    app = program("struct secret; struct secret *make(void); void use(struct secret *it) {} "
                  "int main(void) { use(make()); }", files={
                      "secret.c": "struct secret { long pad; int key; } one = { 0, 9 }; "
                                  "struct secret *make(void) { return &one; }"})
    assert messages(sonde.trace(f"{app}:use it->key, one.key", run=app)) == [
        "use it->key=9 one.key=9"]


def test_a_name_that_files_define_differently_is_refused(sonde, program, scratch):
    app = program("""
        struct node; struct shared;
        void use(struct node *node, struct shared *shared, void *any) {}
        int main(void) { long zeros[4] = {}; use((void *)zeros, (void *)zeros, zeros); }""", files={
        "shared.h": "struct shared { int same; }; typedef struct shared shared_t; enum { ON = 1 };",
        **{f"{name}.c": f"""#include "shared.h"
            struct node {{ long pad[{size}], value; }} node_{name}; enum {{ IDLE = {size} }};
            typedef struct {{ char text[{size}]; }} job_t; job_t job_{name};
            shared_t shared_{name} = {{ ON + IDLE }};""" for name, size in (("a", 1), ("b", 2))}})
    for value, name in {"node->value": "node", "((job_t *)any)->text": "job_t",
                        "IDLE": "IDLE"}.items():
        assert f"'{name}' has several definitions" in refusal(sonde, f"{app}:use any, {value}")
    (scratch / "node.h").write_text("struct node { long pad[2], value; };")
    (event,) = sonde.trace("-I", "node.h", f"{app}:use node->value, shared->same, "
                           "((shared_t *)any)->same, ON", run=app)
    assert list(event["fields"].values()) == [0, 0, 0, 1]


def test_a_programs_own_names_hide_the_constants_of_linux(sonde, program, scratch):
    app = program("""
        enum which { P_NONE, P_SOME, P_ALL };
        int GETVAL = 77;
        void pick(enum which which) {}
        int main(void) { pick(P_ALL); }""")
    (scratch / "own.h").write_text("#define MSG_MORE 3\n")
    for flags, more in ([], 0x8000), (["-I", "own.h"], 3):
        (event,) = sonde.trace(*flags, f"{app}:pick (which == P_ALL) GETVAL, MSG_MORE, O_CREAT",
                               run=app)
        assert list(event["fields"].values()) == [77, more, os.O_CREAT]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_aligned_structs_and_crowded_unions_keep_later_arguments_in_place(sonde, program, compiler):
    app = program("""
        #define FULL long a, long b, long c, long d, long e, long f, long g, long h, long i
        struct __attribute__((aligned(16))) whole { long x, y, z; };
        struct part { _Alignas(16) long x; };
        struct crowd { union { char a[8], b[8], c[8], d[8], e[8], f[8], g[8], h[8]; }; long x; };
        void whole(FULL, struct whole s, long last) {}
        void part(FULL, struct part s, long last) {}
        void crowd(struct crowd s, long last) {}
        int main(void) {
            whole(1, 2, 3, 4, 5, 6, 7, 8, 9, (struct whole){ 10 }, 11);
            part(1, 2, 3, 4, 5, 6, 7, 8, 9, (struct part){ 10 }, 11);
            crowd((struct crowd){ .x = 10 }, 11);
        }""", compiler=compiler)
    probes = (f"{app}:{name} s.x, last" for name in ("whole", "part", "crowd"))
    events = sonde.trace(*probes, run=app)
    assert [list(event["fields"].values()) for event in events] == [[10, 11]] * 3


def test_what_would_be_misread_is_refused_or_named(sonde, program):
    app = program("""
        #include <netinet/in.h>
        #ifdef __x86_64__
        __attribute__((ms_abi))
        #endif
        void foreign(long a) {}
        void use(int n, int m[n][n], struct sockaddr_in *to, char *name) {}
        int main(void) { use(2, (int[2][2]){ { 1, 2 }, { 3, 4 } }, 0, "app"); foreign(41); }""")
    assert "set at run time" in refusal(sonde, f"{app}:use m[1][0]")
    assert "whole socket address" in refusal(sonde, f"{app}:use ntop(to)")
    events = sonde.trace(f"{app}:use ($comm != name) m[0][1], ((int *)m)[n]", f"{app}:foreign a",
                         run=app)
    assert list(events[0]["fields"].values()) == [2, 3]
    assert events[1]["fields"]["a"] == 41
    assert "$comm != name compares two addresses" in events.stderr


def test_what_dwz_moved_to_a_shared_file_is_read(sonde, program, scratch):
    app, twin = program(SHAPES, "-O2"), program(SHAPES + "int more;", "-O2")
    tool("dwz", "-m", scratch / "common", app, twin)
    assert messages(sonde.trace(f"{app}:show bits->b", run=app)) == ["show bits->b=-9"]
    (scratch / "common").unlink()
    os.mkfifo(scratch / "common")
    assert "which dwz made" in refusal(sonde, f"{app}:show bits->b")


def test_libc_parameters_by_name_from_its_debug_package(sonde):
    events = sonde.trace("c:open file, oflag", run=["cat", "/dev/null"])
    assert messages(events) == ['open file="/dev/null" oflag=0']


def test_a_users_header_gives_types_and_macros(sonde, program, scratch):
    header = """
        #define SHIFT 4
        #define URGENT (1u << SHIFT)
        enum state { IDLE, BUSY };
        typedef struct job { char name[8]; u32 flags; enum state state; } job_t;"""
    (scratch / "job.h").write_text(header)
    (scratch / "broken.h").write_text("struct {")
    app = program("typedef unsigned u32;" + header + """
        #include <unistd.h>
        void submit(job_t *job) { write(-1, job, 1); }
        int main(void) { submit(&(job_t){ "slow" }); submit(&(job_t){ "fast", 16, BUSY }); }
        """, "-g0")
    events = sonde.trace(
        "-I", "job.h", "-I", "linux/sched.h", "-I", "kernel/sched/sched.h",
        f"{app}:submit(job_t *job) (job->flags & URGENT) job->name, job->state",
        "sys:write (((struct job *)buf)->state == BUSY) SHIFT", run=app)
    assert messages(events) == ['submit job->name="fast" job->state="BUSY"', "write SHIFT=4"]
    assert "cc cannot compile" in refusal(sonde, f"{app}:submit", "-I", "broken.h")
    assert "absent.h" in refusal(sonde, f"{app}:submit", "-I", "absent.h")


@pytest.mark.host
def test_a_kill_while_headers_compile_leaves_no_file(sonde, scratch):
    (scratch / "tmp").mkdir()
    (scratch / "cc").write_text("#!/bin/sh\nkill -KILL $PPID\n")
    (scratch / "cc").chmod(0o755)
    done = sonde.run("trace", "-I", "stdio.h", "c:puts EOF", "--", "/bin/true",
                     env={"PATH": scratch, "TMPDIR": scratch / "tmp"})
    assert done.returncode == -9 and not list((scratch / "tmp").iterdir())
