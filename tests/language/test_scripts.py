"""Statements, variables, maps, strings and loops compute what they say."""

import random
import re

import pytest

from harness import scripts

APP = """
    #include <pthread.h>
    struct point { int x; char tag[4]; long y; };
    void once(long number, const char *text, struct point *point) {}
    int often(long number) { return number * 2; }
    void *run(void *unused) { for (int i = 0; i < 5000; i++) often(i); return 0; }
    int main(int argc, char **argv) {
        pthread_t threads[4];
        once(7, "seven", &(struct point){ -3, "full", 9 });
        for (int i = 0; i < 4 && argc > 1; i++) pthread_create(&threads[i], 0, run, 0);
        for (int i = 0; i < 4 && argc > 1; i++) pthread_join(threads[i], 0);
    }"""


@pytest.fixture
def script(sonde, program):
    app = program(APP)

    def run(text, *arguments, check=True):
        text = text if "APP" in text else f"uprobe:APP:once {{ {text} }}"
        return sonde.run("script", "-qe", text.replace("APP", str(app)), "--", app, *arguments,
                         check=check)
    return run


@pytest.mark.thorough("6.12")
@pytest.mark.parametrize("seed", range(2))
def test_results_equal_those_of_a_model(sonde, program, seed):
    rng, count = random.Random(seed), 60
    calls = [(number, rng.choice([0, 1, 6, -5]), rng.getrandbits(63), rng.choice(scripts.WORDS))
             for _ in range(2) for number in range(count)]
    app = program("".join(f"void site{number}(long a, long b, const char *text) {{}}\n"
                          for number in range(count))
                  + "int main(void) {" + "".join('site%d(%d, %d, "%s");' % call for call in calls)
                  + "}")
    leaves = [scripts.Code(f"(int64){name}", name) for name in ("arg0", "arg1")]
    probes = [scripts.Writer(rng, leaves, [scripts.Code("str(arg2)", "text")])
              .probe(f"uprobe:{app}:site{number}") for number in range(count)]
    model = scripts.Model()
    for number, *arguments in calls:
        model.hit(probes[number], *arguments)

    text = "\n".join([*(probe.script for probe in probes),
                      f"uprobe:{app}:main {{ {scripts.DECLARATIONS} }}"])
    done = sonde.run("script", "-e", text, "--", app)
    assert not done.returncode, done.stderr
    lines = done.stdout.replace("\n\n\n@", "\n@").splitlines()
    assert len(model.out) > 100
    assert [line for line in lines if line[0] != "@"] == model.out
    assert sorted(line for line in lines if line[0] == "@") == sorted(model.rows())


def test_probes_share_maps_and_lose_no_update(script):
    done = script("""
        uretprobe:APP:often /has_key(@number, tid)/ {
            @right += retval == @number[tid] * 2;
            delete(@number[tid]);
        }
        uprobe:APP:often, uprobe:APP:once /arg0 != 7/ { @number[tid] = arg0; @calls++; }
        uprobe:APP:often { @odd[arg0 & 1] = sum(arg0 + 0x7000000000000000); }""", "threads")
    assert done.stdout.splitlines() == [
        "", "", "@calls: 19996", f"@odd[0]: {24990000 + 10000 * 0x7000000000000000}",
        f"@odd[1]: {25000000 + 10000 * 0x7000000000000000}", "@right: 19996"]
    assert done.stderr == ""


@pytest.mark.vm("7.3")
def test_a_hit_that_is_preempted_by_another_keeps_its_own_values(sonde, program):
    app = program("""
        #define _GNU_SOURCE
        #include <pthread.h>
        #include <sched.h>
        #include <stdio.h>
        #include <unistd.h>
        volatile int ended;
        void hit(long number) {}
        void *interrupt(void *unused) {
            sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
            for (int i = 0; i < 500; i++) usleep(1000), hit(1);
            ended = 1;
            return 0;
        }
        int main(void) {
            pthread_t thread;
            long count = 0;
            sched_setaffinity(0, sizeof(long), (cpu_set_t *)&(long){ 1 });
            pthread_create(&thread, 0, interrupt, 0);
            for (; !ended; count++) hit(2);
            fprintf(stderr, "%ld", count);
        }""")
    done = sonde.run("script", "-qe", f"""uprobe:{app}:hit {{
        {"@[arg0, tid == pid, arg0 * 3] = count();" * 10} }}""", "--", app, check=True)
    assert sorted(filter(None, done.stdout.splitlines())) == [
        "@[1, false, 3]: 5000", f"@[2, true, 6]: {10 * int(done.stderr)}"]


@pytest.mark.host
@pytest.mark.parametrize("text, expected", [
    ('printf("a"); printf("%d", arg0); printf("\\n\\n"); printf("%s", comm)', "a7\n\napp"),
    ('$p = *args.point; printf("%d %s %d", $p.x, $p.tag, $p.y)', "-3 full 9"),
    ('$t = args.point->tag; @[$t, $t == "full", $t == "ful"] = $t', "@[full, true, false]: full\n"),
    ('$r = (n = arg0, s = str(arg1)); $r = (n = $r.n + 1, s = "x"); @ = $r',
     "@: { .n = 8, .s = x }\n"),
    ('$t = ("a", "bcdefghijk"); $t = ($t.1, $t.0); @ = ($t, 1)', "@: ((bcdefghijk, a), 1)\n"),
    ('let $s; if (arg0) { $s = "set"; } let $x = { $y = 2; $y * 3 }; @[$s] = $x', "@[set]: 6\n"),
    ("@b = @a; @a = @a - 1; @c = 1; @c <<= 4; @c /= 2", "@a: -1\n@b: 0\n@c: 8\n"),
    ("if (!has_key(@seen, 1)) { @seen[1] = 5 }", "@seen[1]: 5\n"),
    ("$x = 0; $x = 0xffffffffffffffff; @x = $x; @y = 0x80000000 * 2",
     f"@x: {2**64 - 1}\n@y: {2**32}\n"),
    ("for ($i : 0..100) { @m[$i] = $i } for ($kv : @m) { if ($kv.1 != 42) { delete(@m, $kv.0) } }",
     "@m[42]: 42\n"),
    ("for ($a : 0..20) { for ($b : 0..20) { for ($c : 0..20) { for ($d : 0..20) {"
     " if (++@n == 12345) { return } } } } } @n = 0", "@n: 12345\n"),
    ('@ = str(arg1 ~ "s*" ? "yes" : "no") ~ "y?s";'
     ' @c = (char *)(comm ~ "a*" ? arg1 : 0) ~ "seven"',
     "@: 1\n@c: 1\n"),
    ("@[path(curtask->mm->exe_file) ~ \"*/app\"] = count() // one\n /* two */", "@[1]: 1\n"),
    ('$p = path(curtask->mm->exe_file); @ = $p ~ "/*/app"', "@: 1\n"),
])
def test_what_a_statement_gives(script, text, expected):
    done = script(text)
    expected = f"\n\n{expected}" if expected.startswith("@") else f"{expected}\n\n"
    assert (done.stdout, done.stderr) == (expected, "")


@pytest.mark.host
def test_a_histogram_has_its_buckets(script):
    lines = script("for ($i : 0..8) { @[comm] = hist($i) }").stdout.splitlines()[2:]
    assert lines[0] == "@[app]:"
    assert [re.match(r"(\S.*?[])]) +(\d+)", line).groups() for line in lines[1:-1]] == [
        ("[0]", "1"), ("[1]", "1"), ("[2, 4)", "2"), ("[4, 8)", "4")]


def test_what_goes_wrong_is_counted_by_line(script):
    done = script("""uprobe:APP:once {
        for ($i : 0..3) { @read = *(int64 *)arg0 + 5; }
        printf("[%s]\\n", str(arg0));
        for ($i : 0..65540) { @full[$i] = 1; }
        for ($kv : @full) { delete(@full, $kv.0); }
        while (arg0) { }
        @after = 1;
    }""")
    assert done.stdout == "[]\n\n\n@read: 5\n"
    notes = dict(re.findall(r"line (\d+): (\d+ \w+)", done.stderr))
    assert int(notes.pop("4").split()[0]) >= 4
    assert notes == {"2": "3 values", "3": "1 value", "6": "1 hit"}


@pytest.mark.host
@pytest.mark.parametrize("text, message, place", [
    ("$count = 1; @ = $cuont", "did you mean '$count'", "$cuont"),
    ("if (1) { let $x = 1; } @ = $x", "$x has not been assigned", "$x"),
    ("@start = 1; @ = @strat", "@strat is never given a value; did you mean '@start'", "@strat"),
    ("@b = @a; @a = nosuch", "'nosuch' is not known", "nosuch"),
    ('$x = 1; $x = "s"', "$x is an integer, but this is a string", '"s"'),
    ("@m[1] = 1; @m[1, 2] = 1", "the key of @m is an integer", "[1, 2]"),
    ("@m[1] = 1; @m = 1", "@m is used elsewhere with a key", "@m"),
    ("@m = count(); @m = sum(1)", "@m is a count() elsewhere", "sum(1)"),
    ("@m = hist(1); $x = @m", "no single value", "@m"),
    ("$x = count()", "an aggregate is assigned to a map", "count()"),
    ("for ($i : 0..3) { $i++ }", "belongs to its loop", "$i"),
    ("break", "not inside a loop", "break"),
    ("while (1) {" * 5 + "}" * 5, "nest at most 4 deep", "while (1) {}"),
    ("$x = 1 $y = 2", "expected ';'", "$y"),
    ("prinft(1, 2, 3, 4, 5)", "did you mean 'printf'", "prinft"),
    ('printf("%d", printf("x"))', "gives no value", 'printf("x")'),
    ('@ = (1, "a") == (1, 2)', "cannot be compared", '(1, "a") == (1, 2)'),
    ("{" * 300, "nest at most", "{"),
    ("/* open", "never closed", "/*"),
    ("begn { APP }", "did you mean 'begin'", "begn"),
])
def test_a_mistake_is_shown_where_it_is(script, text, message, place):
    done = script(text, check=False)
    *said, line, marks = done.stderr.splitlines()
    assert done.returncode == 1 and message in said[0]
    assert line[marks.index("^"):len(marks)] == place
