"""Probes as people type them: any spacing gives one result, and errors point at the fault."""

import pytest

pytestmark = pytest.mark.host

SOURCE = """
    struct inner { int count; };
    struct outer { struct inner *inner; unsigned flag:1; void *data; };
    int work(struct outer *outer, int count) { return count; }
    int main(void) { return work(&(struct outer){ &(struct inner){ 4 } }, 0); }"""


@pytest.mark.parametrize("rest, underlined, message", [
    (' "%x", outer->iner', "iner", "struct outer has no member 'iner'; did you mean 'inner'?"),
    (" cuont", "cuont", "did you mean 'count'?"),
    (" $pdi", "$pdi", "did you mean '$pid'?"),
    (" outer.flag", "outer", "write '->'"),
    (" *outer->data", "outer->data", "void pointer"),
    (" &outer->flag", "outer->flag", "bit-field"),
    (" (count = 1)", "=", "compare with =="),
    (" (count / 0)", "0", "division by zero"),
    (" (count << 32)", "32", "from 0 to 31"),
    (" (*outer)", "*outer", "this is struct outer"),
    (" (count > 1.5)", "1.5", "a fraction needs a unit"),
    (" (count > 10kb)", "10kb", "the units are"),
    (" (count > 99999999999999999999)", "99999999999999999999", "64 bits"),
    (" (count > 1", "", "expected ')'"),
    (" ((u33)count)", "u33", "the type 'u33' is not known"),
    (" retval", "retval", "only in a return probe"),
    (" $latency", "$latency", "only in a return probe"),
    (' "%s", count', "count", "a string is needed"),
    (' "%d %d", count', "%d", "no value follows"),
    (' "%d", count, outer', "outer", "no conversion left"),
    (' "%d %d", count outer', "outer", "expected ','"),
    (' "%d, count', '"', "never closed"),
    (" “%d”, count", "“", "typographic quote"),
    (' "%d”, count', "”", "typographic quote"),
    (" (count – 1)", "–", "typographic dash"),
    (" (outer->data ~ count)", "count", "a string in double quotes"),
    (" strr(outer)", "strr", "did you mean 'str'?"),
    (" 1 + count()", "count()", "an aggregate is the whole action"),
    (" $ustack", "$ustack", "-U prints"),
    ("(count > 1)", ">", "put a space before a predicate"),
    (" (int count)", "int", "a parameter list touches the target"),
])
def test_an_error_points_at_its_cause(sonde, program, rest, underlined, message):
    app = program(SOURCE)
    refused = sonde.run("trace", f"./app:work{rest}", "--", app, cwd=app.parent)
    assert refused.returncode == 1 and not refused.stdout
    first, text, caret = refused.stderr.splitlines()
    assert first.startswith("sonde: ") and message in first
    assert text[caret.index("^"):len(caret)] == underlined


@pytest.mark.parametrize("probe, message", [
    ("{app}:work (" + "(" * 300 + "1" + ")" * 300 + ")", "nest at most"),
    ("{app}:work (" + "-" * 300 + "1)", "nest at most"),
    ("{app}:work 1" + "+count" * 300, "nest at most"),
    ("{app}:work " + " " * 20000, "at most 16384 bytes"),
    ("{app}:work " + ",".join(["1"] * 60), "at most 52 values"),
    ("{app}:work (outer->data == \"" + "x" * 300 + '")', "at most 255 characters"),
    ("r:{app}:work+4", "whole function"),
    ("t:sched_switch", "t:CATEGORY:EVENT"),
    ("", "names no function"),
])
def test_past_a_limit_sonde_refuses(sonde, program, probe, message):
    app = program(SOURCE)
    refused = sonde.run("trace", probe.replace("{app}", str(app)), "--", app)
    assert refused.returncode == 1 and message in refused.stderr


def test_spacing_makes_no_difference(sonde, program):
    app = program(SOURCE)
    forms = [' (count == 0) "%d", outer->inner->count', '\t(count==0)"%d",outer->inner->count  ',
             '\r\n  ( count\n== 0 )\n\t"%d" ,\n outer -> inner -> count\n', '"%d", 4',
             '\u00a0(count == 0) \\\n "%d", (*arg1@user).inner[0].count',
             '(struct outer *o,int n)(n==0)"%d",o->inner->count']
    events = sonde.trace(*(f" {app}:work{form}" for form in forms), run=app)
    assert [event["message"] for event in events] == ["4"] * len(forms)


def test_probes_come_from_a_file_as_editors_save_it(sonde, program, scratch):
    app = program(SOURCE)
    lines = ["# Both ends of work()", "", f'{app}:work "in #%d", count  # the entry', "   ",
             f"r:{app}:work", "    (retval == 0)", "    # a comment inside", '\t"out %d", retval']
    (scratch / "probes").write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    events = sonde.trace("-F", scratch / "probes", run=app)
    assert [event["message"] for event in events] == ["in #0", "out 0"]

    (scratch / "probes").write_text(f"\n\n{app}:work cuont\n")
    assert "probes:3: 'cuont'" in sonde.run("trace", "-F", scratch / "probes", "--", app).stderr


@pytest.mark.host
def test_a_probe_in_a_file_goes_on_where_it_plainly_does(sonde, program, scratch):
    app = program(SOURCE)
    forms = ["    {}\n\tsum(2)", "{} sum(2)\nby count", "{} sum(2) by\ncount",
             "{} sum(2) by 1 +\n1"]
    (scratch / "probes").write_text("\n".join(form.format(f"{app}:work") for form in forms))
    assert [row["value"] for row in sonde.trace("-F", "probes", run=app)] == [2] * len(forms)

    (scratch / "probes").write_text(f"{app}:work\n\n  # why\n  count,\n  cuont\n")
    assert "probes:5: 'cuont'" in sonde.run("trace", "-F", "probes", "--", app).stderr


@pytest.mark.parametrize("words", [["%d,", "count"], ["(count", "==", "0)"], ["count,", "outer"]])
def test_a_probe_that_the_shell_split_is_named_as_that(sonde, program, words):
    app = program(SOURCE)
    refused = sonde.run("trace", f"{app}:work", *words, "--", app)
    assert refused.returncode == 2 and "single quotes" in refused.stderr


def test_a_probe_that_never_fired_says_so(sonde, program):
    app = program("void idle(void) {} void busy(int n) {} int main(void) { busy(1); }")
    events = sonde.trace(f"{app}:idle", f"{app}:busy (n == 2)", run=app)
    assert not events and f"{app}:idle never fired" in events.stderr
    assert "busy" not in events.stderr and "inlined" not in events.stderr


@pytest.mark.host
def test_without_debug_data_silence_may_come_from_inlining(sonde, program):
    app = program("void idle(void) {} int main(void) {}", "-g0")
    assert "only debug data (-g" in sonde.trace(f"{app}:idle", run=app).stderr


def test_the_comma_after_a_format_may_be_left_out(sonde, program):
    app = program(SOURCE)
    (event,) = sonde.trace(f'{app}:work "%d %d" outer->inner->count, count', run=app)
    assert event["message"] == "4 0"


@pytest.mark.parametrize("probe, advice", [
    ("/bin/sh", "PATH:FUNCTION"),
    ("./my app:work", "double quotes"),
    ("kretprobe:vfs_read", "r::FUNCTION"),
    ("k:vfs_read", "written FUNCTION"),
    ("tracepoint:sched:sched_switch", "t:CATEGORY:EVENT"),
    ("sched:sched_switch", "put t: in front"),
])
def test_a_target_in_another_form_is_shown_the_right_one(sonde, probe, advice):
    refused = sonde.run("trace", probe, "--", "true")
    assert refused.returncode == 1 and advice in refused.stderr


def test_kernel_headers_are_accepted_and_verbose_lists_the_program(sonde, program):
    app = program(SOURCE)
    headers = "-I", "linux/fs.h", "-I", "net/sock.h", "-I", "kernel/sched/sched.h"
    events = sonde.trace("-v", *headers, f"{app}:work count", run=app)
    assert [event["fields"] for event in events] == [{"count": 0}]
    listing = sonde.run("trace", "--ebpf", f"{app}:work count").stdout
    assert "work, at its entry:" in listing and listing in events.stderr


@pytest.mark.parametrize("text, flags, status, message", [
    ("{app}:work\n" * 1025, [], 2, "at most 1024 probes"),
    ("# filler\n" * 150_000, [], 1, "larger than the limit"),
    ("{app}:work str(outer), str(outer + 1), str(outer + 2)", ["-Z", "16384"], 1, "may take 40000"),
], ids=["probes", "file", "record"])
def test_past_a_limit_a_run_is_refused_in_little_memory(sonde, program, scratch, text, flags,
                                                        status, message):
    app = program(SOURCE)
    (scratch / "probes").write_text(text.format(app=app))
    refused = sonde.machine.run(["/usr/bin/time", "-f", "%M", sonde.path, "trace", *flags, "-F",
                                 scratch / "probes", "--", app], check=False)
    assert refused.returncode == status and message in refused.stderr
    assert int(refused.stderr.split()[-1]) < 200 * 1024
