"""What `sonde trace` prints: bcc's columns and flags, JSON, Perfetto and folded stacks."""

import json
import re
import time
from datetime import datetime

import pytest

pytestmark = pytest.mark.host

SOURCE = r"""
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FORMAT "%08x %-6d|%5s %% %c"

void show(unsigned a, int b, const char *c, int d) { printf(FORMAT "\n", a, b, c, d); }
void name(const char *path) {}
int leaf(int n) { return n * 2; }
int walk(int n) { return n ? walk(n - 1) + 1 : leaf(7); }

int main(void)
{
    show(0xbeef, -42, "ab", 'Z');
    walk(2);
    leaf(1);
    leaf(1);
    prctl(PR_SET_NAME, "fourteen bytes\xc3\xa9");
    name("a\n\"b\"\033[2J\xc2\x9b");
    fprintf(stderr, "pid=%d\n", getpid());
}
"""


@pytest.fixture(scope="module")
def app(program):
    return program(SOURCE, name="app")


@pytest.fixture
def trace(sonde, app, scratch):
    """Runs probes, in which @ stands for the program, and returns what sonde wrote."""
    def run(*args, **options):
        words = [arg.replace("@", f"{app}:") for arg in args]
        run.process = sonde.run("trace", "-o", "out", *words, "--", app, check=True, **options)
        run.pid = int(re.search(r"pid=(\d+)", run.process.stderr)[1])
        return (scratch / "out").read_text(encoding="utf-8")

    return run


def test_rows_are_bccs_and_formats_are_printfs(trace):
    text = trace('@show "%08x %-6d|%5s %% %c", arg1, arg2, arg3, arg4')
    row = "%-7s %-7s %-15s %-16s %s"
    assert text == "".join([row % ("PID", "TID", "COMM", "FUNC", "-\n"),
                            row % (trace.pid, trace.pid, "app", "show", trace.process.stdout)])


def test_the_header_has_no_dash_without_an_action(trace):
    header, row = trace("@show").splitlines()
    assert header.split() == ["PID", "TID", "COMM", "FUNC"]
    assert row.split()[2:] == ["app", "show"]


def test_hostile_names_stay_on_one_line(trace):
    probes = '@name "%s", arg1', "@name path"
    _, *rows = trace(*probes).split("\n")
    assert sorted(row[16:] for row in rows) == [
        "",
        r'fourteen bytes\xc3 name             a\n"b"\x1b[2J\xc2\x9b',
        r'fourteen bytes\xc3 name             path="a\n\"b\"\x1b[2J\xc2\x9b"']
    event, summary = map(json.loads, trace("--format", "json", probes[0]).splitlines())
    assert event["comm"] == r"fourteen bytes\xc3"
    assert event["message"] == event["fields"]["arg1"] == 'a\n"b"\033[2J\x9b'
    assert summary == {"summary": {"events": 1, "lost": 0}}


def test_time_and_cpu_columns(trace):
    def row(*flags):
        header, line = trace(*flags, "@show", env={"TZ": "UTC-3"}).splitlines()
        assert header.index("PID") == line.index(f" {trace.pid} ") + 1
        return header.split()[:-4], line.split()[:-4]

    before = time.time()
    heads, (relative, cpu) = row("-t", "-T", "-C")
    assert heads == ["TIME", "CPU"] and re.fullmatch(r"\d\.\d{6}", relative) and cpu.isdigit()
    assert float(relative) < time.time() - before
    _, (unix,) = row("-t", "-u")
    assert len(unix) == 17 and before < float(unix) < time.time()
    _, (clock,) = row("-T")
    assert clock in [time.strftime("%T", time.gmtime(second + 3 * 3600))
                     for second in range(int(before), int(time.time()) + 1)]
    stamp = json.loads(trace("--format", "json", "@show").splitlines()[0])["time"]
    assert re.fullmatch(r".*\.\d{9}Z", stamp)
    assert before < datetime.fromisoformat(stamp).timestamp() < time.time()


@pytest.mark.parametrize("flags, messages", [
    (["-n", "ap"], ["n=7", "n=1", "n=1"]),
    (["-n", "other"], []),
    (["-f", "=1"], ["n=1", "n=1"]),
    (["-M", "2"], ["n=7", "n=1"]),
    (["-f", "=1", "-M", "1"], ["n=1"]),
])
def test_selection(trace, flags, messages):
    assert [row.split()[-1] for row in trace(*flags, "@leaf n").splitlines()[1:]] == messages


def test_equal_messages_are_counted_the_largest_first(trace):
    assert trace("-A", "@leaf n").split("\n", 1)[1] == (
        "leaf n=1\n-->COUNT 2\n\nleaf n=7\n-->COUNT 1\n\n")


def test_frames_follow_their_event(trace):
    _, _, *frames, blank = trace("-U", "@leaf (n == 7)").splitlines()
    names = [re.fullmatch(r" {8}(\w+)\+0x[0-9a-f]+ \[app\] at \S+\.c:\d+", frame)[1]
             for frame in frames[:5]]
    assert names == ["leaf", "walk", "walk", "walk", "main"] and not blank
    frame = trace("-U", "-a", "@leaf (n == 7)").splitlines()[2]
    assert re.fullmatch(r" {8}[ 0-9a-f]{16} leaf\+0x0 \[app\] at \S+\.c:\d+", frame)


def test_folded_stacks_of_events_and_of_aggregates(trace):
    def folds(*args):
        return [re.sub(r";.*;main;", ";main;", line)
                for line in trace("--format", "folded", *args).splitlines()]

    assert folds("-U", "@leaf") == ["app;main;leaf 2", "app;main;walk;walk;walk;leaf 1"]
    assert folds("@leaf sum(n) by $comm, $ustack") == [
        "app;main;leaf 2", "app;main;walk;walk;walk;leaf 7"]


def test_perfetto_nests_calls_as_slices(trace):
    events = json.loads(trace("--format", "perfetto", "@walk", "r:@walk", "@show"))["traceEvents"]
    assert {"ph": "M", "name": "thread_name", "pid": trace.pid, "tid": trace.pid,
            "args": {"name": "app"}} in events
    slices = [event for event in events if event["ph"] == "X"]
    assert [(one["name"], one["args"]["n"], one["args"]["return"]["retval"]) for one in slices] == [
        ("walk", 0, 14), ("walk", 1, 15), ("walk", 2, 16)]
    for inner, outer in zip(slices, slices[1:]):
        assert outer["ts"] < inner["ts"] < inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]
    assert [event["args"]["b"] for event in events if event["ph"] == "i"] == [-42]
    assert json.loads(trace("--format", "perfetto", "@leaf (n == 99)"))["traceEvents"] == []


def test_perfetto_joins_no_entry_to_the_return_of_another_call(trace):
    def phases(*probes):
        events = json.loads(trace("--format", "perfetto", *probes))["traceEvents"]
        return [event["ph"] for event in events if event["name"] == "walk"]

    assert phases("@walk (n == 2)", "r:@walk (n == 0)") == ["i", "i"]
    assert phases("@walk (n == 2)", "r:@walk (n == 2)") == ["X"]


def test_perfetto_shows_a_sleep_as_a_slice_and_as_a_gap_on_the_cpus(sonde, scratch):
    sonde.run("trace", "--format", "perfetto", "-o", "out", "sys:clock_nanosleep",
              "t:sched:sched_switch", "--", "sleep", "0.05", check=True)
    events = json.loads((scratch / "out").read_text())["traceEvents"]
    (sleep,) = [event for event in events if event["name"] == "clock_nanosleep"]
    assert sleep["dur"] >= 50_000 and sleep["args"]["ret"] == 0
    runs = [event for event in events if event["ph"] == "X" and event["name"] == "sleep"]
    assert runs and all(run["args"] == {"tid": sleep["tid"]} for run in runs)
    assert not any(run["ts"] < sleep["ts"] + 25_000 < run["ts"] + run["dur"] for run in runs)
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert all(tracks[run["tid"]].startswith("CPU ") for run in runs)


@pytest.mark.parametrize("args, cause", [
    (["--format", "folded", "@leaf"], "needs stacks"),
    (["--format", "folded", "@leaf hist(n)"], "one number for each stack"),
    (["--format", "perfetto", "@leaf count()"], "not aggregates"),
    (["--format", "perfetto", "-A", "@leaf"], "not aggregates"),
])
def test_a_format_that_cannot_hold_the_events_is_refused_at_once(sonde, app, args, cause):
    done = sonde.run("trace", *(arg.replace("@", f"{app}:") for arg in args), "--", app)
    assert done.returncode == 2 and cause in done.stderr and "pid=" not in done.stderr


@pytest.mark.parametrize("setting, redirection, has_colour", [
    ("", "", True), ("NO_COLOR=", "", True),
    ("NO_COLOR=1", "", False), ("TERM=dumb", "", False), ("", "| cat", False),
])
def test_colour_is_for_a_terminal_that_wants_it(sonde, machine, setting, redirection, has_colour):
    for words in "trace sys:exit_group", "syscalls -o - -e exit_group":
        line = f"env -u NO_COLOR TERM=xterm {setting} {sonde.path} {words} -- true {redirection}"
        shown = machine.run(["script", "-qec", line, "/dev/null"]).stdout
        assert "exit_group" in shown and ("\033[" in shown) == has_colour
