"""A mistake in a script, or a part of the language that sonde lacks, is named and pointed at."""

import pytest

pytestmark = pytest.mark.host


@pytest.mark.parametrize("text, message, place", [
    ("$x = 1.5", "a fraction needs a unit", "1.5"),
    ("$x = 1e30", "does not fit in 64 bits", "1e30"),
    ("$x = pid << 64", "a count from 0 to 63", "64"),
    ("$x = pid / 0", "division by zero", "0"),
    ("$x = comm + 1", "this is a string", "comm"),
    ('$x = pid ? 1 : "a"', "one arm is an integer and the other a string", 'pid ? 1 : "a"'),
    ('$x = (int8 *)1 == "a"', "str() reads the string", '(int8 *)1 == "a"'),
    ("if (pid = 1) {}", "compare with ==", "(pid = 1)"),
    ("$x = 0; if ($x = 1) {}", "compare with ==", "="),
    ("let $x: uint16 = -1", "declared as uint16", "-1"),
    ("let $x: uint8 = pid", "declared as uint8", "pid"),
    ("$x = (1, 2)[2]", "from 0 to 1", "2"),
    ("$x = curtask.comm[16]", "from 0 to 15", "16"),
    ("$x = (uint8[2])pid", "another size", "(uint8[2])pid"),
    ("$x = (struct file)pid", "cast an address to a pointer", "(struct file)pid"),
    ("$x = nsecs.low", "cast it", "nsecs"),
    ("$x = curtask.prioo", "did you mean 'prio'", "prioo"),
    ("$x = (struct task_strcut *)0", "did you mean 'task_struct'", "struct task_strcut"),
    ("if comptime (pid) {}", "known before the script runs", "pid"),
    ("unroll(101) {}", "from 1 to 100", "unroll(101)"),
    ("for ($i = 0; $i < 3; $i++) {}", "for ($i : FIRST..END)", "="),
    ("@a = 1; $x = &@a", "not supported", "&@a"),
    ("$x = ()", "not supported", "("),
    ("macro m() { @x++ } begin { m() }", "add @x to the parameters", "@x"),
    ("macro m() { $x } begin { $x = 1; m() }", "none of its parameters", "$x"),
    ("macro m($x) { $x } begin { m(1) }", "do not fit the macro m($x)", "m(1)"),
    ("macro m() { m() } begin { m() }", "calls itself", "m()"),
    ("fn f(): void {} begin {}", "write a macro", "fn"),
    ('import "a.bpf.c"; begin {}', "no BPF C", '"a.bpf.c"'),
    ("config = { max_strln = 1 } begin {}", "did you mean 'max_strlen'", "max_strln"),
    ("let @a = array(1); begin {}", "lruhash", "array"),
    ("struct a { struct a self; } begin { $x = sizeof(struct a) }", "is not known", "struct a"),
    ("struct a { char c:9; } begin { $x = (struct a *)0 }", "wide enough", "char"),
    ("# a comment\nbegin {}", "a comment starts with //", "# a comment"),
    ("#ifdef X\nbegin {}", "no #endif", "#ifdef X"),
    ('begin {\n print(\u201chi\u201d) }', "line 2", "\u201c"),
])
def test_a_mistake_is_shown_where_it_is(sonde, text, message, place):
    done = sonde.run("script", "-e", text if "begin" in text else f"begin {{ {text} }}",
                     check=False)
    *said, line, marks = done.stderr.splitlines()
    assert done.returncode == 1 and message in said[0]
    assert line[marks.index("^"):len(marks)] == place


def doubling(first, form, last):
    return "\n".join([first, *(form.format(n + 1, n) for n in range(60)), last])


@pytest.mark.parametrize("text", [
    "begin {}" + " " * 262144,
    "begin { $x = " + "(" * 50000 + " }",
    "begin { $x = " + "1 + pid + " * 20000 + "1 }",
    "begin { $x = " + "(int8)" * 20000 + "1 }",
    "begin { $x = " + "sizeof(" * 20000 + " }",
    "begin { " + "unroll(100) { " * 8 + "@++" + " }" * 9,
    "struct a { " * 20000,
    "#if 1\n" * 20000,
    doubling("#define D0 1", "#define D{0} D{1} + D{1}", "begin { $x = D60 }"),
    doubling("macro m0() { pid }", "macro m{0}() {{ m{1}() + m{1}() }}", "begin { $x = m60() }"),
    "macro d(x) { x + x } begin { $x = " + "d(" * 60 + "pid" + ")" * 60 + " }",
    doubling("begin { $t0 = (1, 2);", "$t{0} = ($t{1}, $t{1});", "}"),
], ids=range(12))
def test_a_script_past_a_limit_is_refused(sonde, tmp_path, text):
    (tmp_path / "large.bt").write_text(text)
    done = sonde.run("script", tmp_path / "large.bt", check=False)
    said = done.stderr.splitlines()[0]
    assert done.returncode == 1 and ("at most" in said or "bytes" in said)
