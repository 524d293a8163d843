"""Each part of the language of scripts means what it means to bpftrace."""

import os

import pytest

from harness import peer_scripts

PREAMBLE = r"""
#include <linux/sched.h>
#define TWICE(x) ((x) * 2)
#define LIMIT 21 // a comment
#ifndef BPFTRACE_HAVE_BTF
#error this is not read
#elif LIMIT > 20 && defined(TWICE)
#define CHOSEN 1
#else
#define CHOSEN 2
#endif
enum colour { RED, GREEN = 5, BLUE };
struct pair { short low; unsigned char bytes[2]; int high; };
config = { unstable_typeinfo = enable }
macro show(x) { print(x); }
macro one() { 1 }
macro add(a, b) { a + b }
macro bump($x) { $x += 1; }
macro store(@m, value) { @m = value; }
macro squared(x) { let $x = x; $x * $x }
macro as(type, value) { (type)value }
macro describe(x) { if comptime (typeinfo(x).base_type == "string") { x[0] } else { x + 1 } }
"""
VALUES = """
    $i8 = (int8)-100; $u8 = (uint8)200; $u32 = (uint32)4000000000; $i64 = (int64)-7;
    $u64 = (uint64)18000000000000000000; $yes = true; $small = 100; $text = "abc";
    $p = (int32 *)64;"""

# Statements that end in a value, and how that prints.
CASES = [
    ("(1_000, 2e3, 0x1f, 017, 5ul)", "(1000, 2000, 31, 15, 5)"),
    ("(1ns, 2us, 3ms, 1s, 1m, 1h, 1d)",
     "(1, 2000, 3000000, 1000000000, 60000000000, 3600000000000, 86400000000000)"),
    (r'"\x41\101\\\""', 'AA\\"'),
    ("(1 - 2, ~0, 1 << 63, -7 / 2, -7 >> 1)", f"(-1, {2**64 - 1}, {2**63}, -3, -4)"),
    ("(1 + 2 * 3, 1 | 2 ^ 3 & 4, 1 << 2 + 1, 1 < 2 == true)", "(7, 3, 8, true)"),
    ("($u8 + $u8, $u8 - 201, $u32 * 2, $u8 << 4)", "(400, -1, 8000000000, 3200)"),
    ("($u64 + 1, $u64 - 1)", f"({18 * 10**18 + 1}, {18 * 10**18 - 1 - 2**64})"),
    ("($u64 / $small, $u64 / (int8)$small, $i64 >> 60)", f"({18 * 10**16}, {18 * 10**16}, 15)"),
    ("(~$u8, -$u8, ~$u32, -$i64, !$u8)", "(55, 56, 294967295, 7, false)"),
    ("($u64 > $small, $u64 > $i64, $u32 > $i8, $u64 > 0)", "(true, false, true, true)"),
    ("($yes + 1, $yes && $u8, $yes == 2, (bool)$text, (int8)$yes)", "(2, true, false, true, 1)"),
    ("((uint8)$i8, (int8)$u8, (uint64)$i8 >> 56, (uint16)$u32)", "(156, -56, 255, 10240)"),
    ("$a = (uint8)255; $a++; $b = (uint8)0; $b--; ($a, $b)", "(256, -1)"),
    ("$a = 0; $a = $u64; $b = (int8)1; $b = $u8; ($a, $b)", f"({18 * 10**18}, 200)"),
    ("let $a: uint8 = 255; $a++; let $b: int64; ($a, $b)", "(0, 0)"),
    ("$a = 10; $b = $a--; $c = --$a; ($a, $b, $c)", "(8, 10, 8)"),
    ("($p + 1, $p - 2, $p == 64, (uint64)$p)", "(0x44, 0x38, true, 64)"),
    ("$a = (int32)5; $q = &$a; *$q", "5"),
    ('($text == "abc", $text != "ab", $text[1], $small ? "yes" : "no")', "(true, true, 98, yes)"),
    ('$t = (1, "a", (2, 3)); ($t.2.1, $t[1], $t == (1, "a", (2, 3)), (4,))', "(3, a, true, (4))"),
    ('$r = (n = 1, s = "x"); $r = (s = "long", n = 300); ($r.n, $r.s)', "(300, long)"),
    ("$a = (uint8[4])$u32; ($a[3], (uint32)$a)", "(238, 4000000000)"),
    ("$a = (uint8[4])$u32; $a[$u8 & 3 | 1]", "40"),
    ('(int8[])"ab"', "[97,98,0]"),
    ("if ($i8 > 0) { 1 } else if ($u8) { 2 } else { 3 }", "2"),
    ("(0 ?: 5, 3 ?: 5, $small ?: 1, $small - 100 ?: 0 ?: 7)", "(5, 3, 100, 7)"),
    ('(str("hello", 3), str("hello", 9), str($text, 3))', "(hel, hello, ab)"),
    ("$n = 0; unroll(3) { $n += 2; } $n", "6"),
    ("$n = 0; for ($i : 0..10) { if ($i == 2) { continue; } if ($i == 5) { break; } $n += $i; } $n",
     "8"),
    ("@f[1] = 5; let $v; $found = (find(@f, 1, $v), find(@f, 2, $v)); delete(@f, 1); ($found, $v)",
     "((true, false), 5)"),
    ("(one, one(), add(1, $small), squared(add(1, 2)), as(typeof(uint8), $i8))",
     "(1, 1, 101, 9, 156)"),
    ("$x = 3; bump($x); store(@s, squared($x)); $y = @s; delete(@s); ($x, $y)", "(4, 16)"),
    ("(describe($text), describe($small))", "(97, 101)"),
    ("(GREEN, (enum colour)6, RED + 1)", "(GREEN, BLUE, 1)"),
    ("(LIMIT, CHOSEN, (int8)BLUE)", "(21, 1, 6)"),
    ("(sizeof(uint32 *[10]), sizeof($u32), sizeof(struct pair), offsetof(struct pair, high))",
     "(80, 4, 8, 4)"),
    ('(sizeof((1, $u64, "ab")), (typeof($u8))$i8)', "(24, 156)"),
    ("(typeinfo($u8 + 1).full_type, typeinfo($yes ? $u8 : $i8).full_type, typeinfo($p).base_type)",
     "(uint64, int16, pointer)"),
    ("(curtask.pid == curtask->pid, (*curtask).tgid == curtask.group_leader.pid)", "(true, true)"),
]

# What only sonde takes or gets right, and what bpftrace needs a kernel's headers for.
OWN_CASES = [
    ("($i64 / 2, $i64 % 2, -$small, ~$i8)", "(-3, -1, -100, 99)"),
    ("TWICE(LIMIT + 1)", "44"),
    ('$n = 1; $m = $n++ ?: 9; ($m, $n, $text ?: "none", "" ?: "none")', "(1, 2, abc, none)"),
    ("$a = (uint8[])$u32; ($a == (uint8[4])$u32, $a == (uint8[4])7)", "(true, false)"),
    ("(AF_INET, TASK_UNINTERRUPTIBLE, ENOENT, O_CREAT, TCP_CLOSE + 0)", "(2, 2, 2, 64, 7)"),
    ("if ($yes) { $late = 1; } else { $late = 300; } $late", "1"),
    ("$n = 0; while ($n < 20) { $n += 3; } $n", "21"),
    ("$word = 0x0000000502010003; $s = (struct pair *)&$word; ($s.low, $s->bytes[1], $s.high)",
     "(3, 2, 5)"),
    ("container_of(&curtask->comm, struct task_struct, comm) == curtask", "true"),
]


def script_of(cases):
    prints = "\n".join(f"print({{ {text} }});" for text, _ in cases)
    return f"{PREAMBLE} begin {{ {VALUES} {prints} exit(); }}"


def paired(cases, output):
    return list(zip([text for text, _ in cases], filter(None, output.splitlines()), strict=True))


@pytest.mark.core
def test_what_each_construct_gives(sonde):
    done = sonde.run("script", "-q", "-e", script_of(CASES + OWN_CASES))
    assert paired(CASES + OWN_CASES, done.stdout) == CASES + OWN_CASES
    assert done.stderr == ""


@pytest.mark.host
@pytest.mark.thorough
@pytest.mark.skipif("SONDE_BPFTRACE" not in os.environ, reason="this needs bpftrace 0.27")
def test_bpftrace_gives_the_same():
    text = script_of(CASES).replace("#include <linux/sched.h>", "")
    assert paired(CASES, peer_scripts.judge().run("-e", text)) == CASES


@pytest.mark.host
def test_a_map_passed_as_an_expression_is_its_value(sonde):
    done = sonde.run("script", "-q", "-e", PREAMBLE + "begin { @m = 3; show(@m); exit(); }")
    assert done.stdout.split() == ["3", "@m:", "3"]


@pytest.mark.host
def test_parameters_become_literals(sonde):
    done = sonde.run("script", "-q", "-e", """interval:$4:1 {
        print(($1 + 1, str($2), str($2 + 1), str($1), $3, $#, $5, str($5) == ""));
        print((getopt("n", 1), getopt("name", "none"), getopt("on"), getopt("off")));
        exit();
    }""", "41", "hello", "0x10", "ms", "--", "--n=-20", "--on")
    assert done.stdout.splitlines()[:2] == ["(42, hello, ello, 41, 16, 4, 0, true)",
                                            "(-20, none, true, false)"]


@pytest.mark.host
def test_a_number_after_the_dashes_starts_more_parameters(sonde):
    done = sonde.run("script", "-qe", 'begin { print(($1, $2, $3, getopt("a"), getopt("b"))); }',
                     "one", "--", "--a", "-5", "--b", "three")
    assert done.stdout.strip() == "(one, -5, three, true, true)"


@pytest.mark.host
def test_test_and_bench_probes_do_not_run(sonde):
    done = sonde.run("script", "-e", """test:one { print(2); return 1; } bench:two { @ = 1; }
        begin, { print(1); return print(3); print(4); }""")
    assert (done.stdout.split(), done.stderr) == (["1", "3"], "Attached 1 probe\n")


@pytest.mark.host
def test_a_header_can_be_included_from_the_command_line(sonde, scratch):
    (scratch / "own.h").write_text("#define COUNT 4\nstruct own { int a[COUNT]; };\n")
    done = sonde.run("script", "--include", "linux/sched.h", "--include", "own.h", "-qe",
                     "begin { print(sizeof(struct own) + COUNT); }")
    assert done.stdout.split() == ["20"]


@pytest.mark.host
def test_the_version_names_the_language(sonde):
    assert sonde.run("script", "-V").stdout.startswith(
        sonde.run("--version").stdout.strip() + ", with the language of bpftrace v0.27")


@pytest.mark.host
def test_config_tells_each_rule_for_missing_probes(sonde):
    for rule in "error", "warn", "ignore", "fallback":
        done = sonde.run("script", "-qe", "begin { print(config.missing_probes); }",
                         env={"BPFTRACE_MISSING_PROBES": rule})
        assert done.stdout.split() == [rule]


@pytest.mark.host
def test_a_script_lists_its_named_parameters(sonde):
    done = sonde.run("script", "-e", 'begin { print(getopt("top", 5, "how many rows")); }',
                     "--", "--help")
    assert done.stdout.splitlines()[1].split(None, 1) == ["--top=NUMBER", "how many rows"]


@pytest.mark.host
def test_the_environment_overrides_the_config_block(sonde):
    text = "config = { max_strlen = 8 } BEGIN { print(default_str_length()); exit(); }"
    assert sonde.run("script", "-q", "-e", text).stdout.split() == ["8"]
    done = sonde.run("script", "-q", "-e", text, env={"BPFTRACE_STRLEN": "32"})
    assert done.stdout.split() == ["32"]


def test_a_declared_map_has_its_own_room(sonde):
    done = sonde.run("script", "-q", "-e", """
        config = { max_map_keys = 5 }
        let @few = hash(3);
        let @recent = lruhash(1000);
        begin {
            for ($i : 0..10) { @few[$i] = 1; }
            for ($i : 0..10) { @usual[$i] = 1; }
            for ($i : 0..5000) { @recent[$i] = 1; }
            for ($i : 0..10) { @series[$i] = tseries(1, 1000d, 1, "sum"); }
            exit();
        }""")
    assert (done.stdout.count("@few"), done.stdout.count("@usual")) == (3, 5)
    assert "@recent[4999]" in done.stdout and done.stdout.count("@recent") <= 1000
    assert "line 6: 7 updates" in done.stderr and "line 7: 5 updates" in done.stderr
    assert "line 8" not in done.stderr and "line 9: 5 updates" in done.stderr


@pytest.mark.host
def test_trouble_in_an_imported_file_is_placed_there(sonde, tmp_path):
    (tmp_path / "main.bt").write_text('import "more.bt";\nbegin { exit(); }\n')
    (tmp_path / "more.bt").write_text("\n\nbegin { @x = *(int8 *)8; }\n")
    done = sonde.run("script", tmp_path / "main.bt")
    assert "more.bt:3: 1 value could not be read" in done.stderr


@pytest.mark.host
@pytest.mark.parametrize("start, line_end", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_files_are_read_however_they_were_saved(sonde, tmp_path, start, line_end):
    files = {
        "main.bt": '#!/usr/bin/env bpftrace\n#include "limits.h"\nimport "more.bt";\n'
                   "begin { // comment\n print(greeting + BASE); exit(); }\n",
        "more.bt": 'import "more.bt";\nmacro greeting { sizeof(struct wide) }\n',
        "limits.h": "#define BASE \\\n 100 \nint skipped(void);\nstruct wide { long a[2]; };\n"}
    for name, text in files.items():
        (tmp_path / name).write_bytes((start + text.replace("\n", line_end)).encode())
    assert sonde.run("script", "-q", tmp_path / "main.bt").stdout.split() == ["116"]
