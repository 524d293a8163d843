"""User probes that differ only in their place share a program, and each still speaks for itself."""

import re

import pytest

COUNT = 70
# Calls fN(N, "text") N times, and with NULL for the text in f3. Then it lists sonde's programs.
APP = "#include <stdlib.h>\n" + "".join(
    f'__attribute__((noipa)) int f{n}(int n, char *s) {{ asm(""); return n + 100; }}\n'
    for n in range(COUNT)) + "int main(int argc, char **argv) {\n" + "".join(
    f'for (int i = 0; i < {n}; i++) f{n}({n}, {0 if n == 3 else "argv[1]"});\n'
    for n in range(COUNT)) + "}"
SHOW_PROGRAMS = "grep -h prog_type /proc/$PPID/fdinfo/* >&2; exit 0"


@pytest.fixture(scope="module")
def app(program):
    return program(APP, "-O2")


def trace(sonde, app, probes):
    """Gives the events, and how many programs the probes took."""
    def run(*args):
        events = sonde.trace(*args, run=["sh", "-c", f"{app} text; {SHOW_PROGRAMS}"])
        return events, len(re.findall(r"^prog_type:\s*2$", events.stderr, re.M))

    # Where there are kprobes, the guard of copied code has a program of the same type.
    others = run(f"{app}:f0")[1] - 1
    events, programs = run(*probes)
    return events, programs - others


def test_each_has_its_own_name_format_and_silence(sonde, app):
    probes = [f'{app}:f{n} "{n}: %d", (int)arg1' for n in range(5)]
    probes += [f'r:{app}:f{n} "{n} gave %d", (int)retval' for n in (2, 1)]
    events, programs = trace(sonde, app, probes)
    assert [(event["event"], event["message"]) for event in events] == [
        ("f1", "1: 1"), ("f1", "1 gave 101"), *[("f2", "2: 2"), ("f2", "2 gave 102")] * 2,
        *[("f3", "3: 3")] * 3, *[("f4", "4: 4")] * 4]
    assert re.findall(r"(\w+) never fired", events.stderr) == ["f0"]
    assert programs == 2


@pytest.mark.parametrize("end, tables",
                         [(6, 1), pytest.param(COUNT, 2, marks=pytest.mark.thorough)])
def test_each_has_its_own_count(sonde, app, end, tables):
    events, programs = trace(sonde, app, [f"{app}:f{n} count()" for n in range(1, end)])
    assert [(row["event"], row["value"]) for row in events] == [
        (f"f{n}", n) for n in range(1, end)]
    assert programs == tables


@pytest.mark.host
def test_a_fault_is_counted_for_its_own_probe(sonde, app):
    probes = [f"{app}:f{n} (*(char *)arg2 == 't') arg1" for n in (2, 3, 4)]
    events, programs = trace(sonde, app, probes)
    assert [event["event"] for event in events] == ["f2"] * 2 + ["f4"] * 4
    (gap,) = events.summary["gaps"]
    assert f"{app}:f3: the predicate could not be read in 3 hits" in gap["message"]
    assert programs == 1


@pytest.mark.host
def test_probes_that_differ_in_a_constant_do_not_share(sonde, app):
    probes = [f'{app}:f1 (STRCMP("tent", arg2))', f'{app}:f2 (STRCMP("text", arg2))',
              f"{app}:f4 (arg1 == 3)", f"{app}:f5 (arg1 == 5)"]
    events, programs = trace(sonde, app, probes)
    assert [event["event"] for event in events] == ["f2"] * 2 + ["f5"] * 5
    assert programs == 4


@pytest.mark.host
def test_intervals_add_up_for_each(sonde, program):
    app = program("""
        #include <unistd.h>
        __attribute__((noipa)) void one(void) { asm(""); }
        __attribute__((noipa)) void two(void) { asm(""); }
        int main(void) { for (int i = 0; i < 60; i++) one(), two(), two(), usleep(10000); }""")
    rows = sonde.trace("--interval", "40ms", f"{app}:one count()", f"{app}:two count()", run=app)
    for name, calls in ("one", 60), ("two", 120):
        counts = [row["value"] for row in rows if row["event"] == name]
        assert sum(counts) == calls and len(counts) > 2
