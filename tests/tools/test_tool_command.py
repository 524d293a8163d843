"""How `sonde tool` lists, shows and describes the tools, and what it says of mistakes."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.host

CHECKOUT = Path(__file__).parents[2]
SCRIPTS = {path.stem: path.read_text() for path in (CHECKOUT / "src/run/tools").glob("*.bt")}


def test_every_script_is_listed_shown_and_in_the_manual(sonde):
    listed = [line.split()[0] for line in sonde.run("tool", check=True).stdout.splitlines()]
    assert sorted(listed) == sorted(SCRIPTS)
    manual = (CHECKOUT / "docs/tools.md").read_text()
    for name, text in SCRIPTS.items():
        assert sonde.run("tool", "--show", name, check=True).stdout == text
        assert f"### {name}\n" in manual


def test_help_has_the_tools_own_options_and_operand(sonde):
    text = sonde.run("tool", "memleak", "--help", check=True).stdout
    for part in "--older TIME", "[ALLOCATOR] [-- COMMAND...]", "--unit NAME", "Each row has":
        assert part in text


def test_names_and_options_are_completed(sonde):
    assert "\nopensnoop\t" in sonde.run("complete", "--", "tool", "op").stdout
    assert "\n--failure\t" in sonde.run("complete", "--", "tool", "opensnoop", "--fa").stdout


@pytest.mark.parametrize("words, message", [
    ("opensnop", "did you mean 'opensnoop'?"),
    ("--show", "name a tool"),
    ("opensnoop --falure -- true", "did you mean '--failure'?"),
    ("opensnoop true", "a command to run goes after '--'"),
    ("fdleak -- --older=1s true", "--older=1s must go before '--'"),
    ("funclatency -- true", "expected FUNCTION"),
    ("memleak --top many -- true", "--top: 'many' is not a whole number"),
    ("memleak --top 1s -- true", "--top: '1s' is not a whole number"),
    ("memleak --top -1 -- true", "the least is 0"),
    ("biolatency --interval -1 -- true", "'-1' is not a time"),
    ("syscount --interval 500ms -- true", "500ms is not a whole number of seconds"),
])
def test_a_mistake_is_named(sonde, words, message):
    run = sonde.run("tool", *words.split())
    assert run.returncode == 2 and message in run.stderr


def test_a_shown_script_runs_as_the_tool_does(sonde, scratch):
    (scratch / "mine.bt").write_text(sonde.run("tool", "opensnoop", "--show").stdout)
    for words in ("script mine.bt -- --failure", "tool opensnoop --failure --"):
        run = sonde.run(*words.split(), "cat", "/dev/null", "/no/such/file")
        assert "ENOENT       /no/such/file\n" in run.stdout and "/dev/null" not in run.stdout


@pytest.mark.parametrize("age, is_shown", [("200", True), ("0.2s", True), ("10m", False)])
def test_an_age_may_have_a_unit(sonde, program, age, is_shown):
    app = program("#include <unistd.h>\nint main(void) { dup(1), usleep(300000); }")
    assert ("main+" in sonde.run("tool", "fdleak", "--older", age, "--", app).stdout) == is_shown


@pytest.mark.parametrize("tool, time, row", [
    ("syscount", "1", r"@calls\[openat\]"), ("filetop", "1s", r"@read\[\d+, cat, "),
    ("fdleak", "1000ms", r"\d\d:\d\d:\d\d")])
def test_an_interval_prints_while_the_target_runs(sonde, tool, time, row):
    run = sonde.spawn("tool", tool, "--interval", time, "--", "cat")
    run.wait_for_output(row)
    run.close("stdin")
    assert run.wait() == 0


def test_syscount_names_a_32_bit_call_by_its_own_table(sonde, program):
    app = program('''int main(void) { int n = 20; asm volatile("int $0x80" : "+a"(n)); }''')
    text = sonde.run("tool", "syscount", "--", app, check=True).stdout
    assert "@calls[getpid]: 1" in text and "writev" not in text  # which has 20 in 64-bit code
