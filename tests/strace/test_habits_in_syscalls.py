"""What `sonde syscalls` has for someone who comes from strace."""

import re
import time

import pytest

pytestmark = pytest.mark.host


@pytest.mark.parametrize("flags, hint", [
    ("-f", "followed anyway"), ("-tt", "--time-of-day"), ("-t", "--time-of-day"), ("-c", "-s here"),
    ("-s 100", "--string-size"), ("-s100", "--string-size"), ("-e signal=none", "--no-signals"),
    ("-Z", "--failure"), ("-k", "-U"), ("-C", "-S"), ("-qq", "--no-signals"),
    ("-v", "--no-abbrev"),
])
def test_a_flag_of_straces_gets_its_spelling(sonde, flags, hint):
    done = sonde.run("syscalls", *flags.split(), "true")
    assert done.returncode == 2 and hint in done.stderr and "'sonde strace'" in done.stderr


def test_time_of_day_has_microseconds(sonde):
    before = time.time()
    lines = sonde.run("syscalls", "--time-of-day", "true", env={"TZ": "UTC"}).stderr
    clock = re.match(r"(\d\d):(\d\d):(\d\d\.\d{6}) \(", lines)
    hours, minutes, seconds = map(float, clock.groups())
    assert (3600 * hours + 60 * minutes + seconds - before) % 86400 < time.time() - before


@pytest.mark.parametrize("flags, marks", [("--no-signals", ["+++"]), ("--no-exits", ["---"])])
def test_signals_and_exits_can_be_hidden(sonde, flags, marks):
    done = sonde.run("syscalls", flags, "-e", "kill", "sh", "-c", "trap : USR1; kill -USR1 $$")
    assert re.findall(r"(---|\+\+\+)$", done.stderr, re.M) == marks


def test_the_summary_ends_with_its_total(sonde):
    text = sonde.run("syscalls", "-s", "sh", "-c", "/bin/true; :").stderr
    rows = re.findall(r"^   \w+ +(\d+) +(\d+) ", text, re.M)
    calls, errors = (sum(map(int, column)) for column in zip(*rows))
    assert re.search(rf"\n Total: {calls} calls, {errors} errors? and [\d.]+ msec in 2 threads\n$",
                     text)


@pytest.mark.parametrize("inside", [[], ["unshare", "-pf"]])
def test_process_tree_shows_who_ran_what(sonde, scratch, inside):
    (scratch / "job").write_text("env A=b sleep 0.2; (exit 3); /bin/sh -c 'kill $$'; exit 0")
    text = sonde.run("syscalls", "--process-tree", "-o", "-", *inside, "sh", "job").stdout
    rows = re.findall(r"^ +([\d.]+) +([\d.]+) +(\d+)  (.*)", text, re.M)[bool(inside):]
    indent = "  " * bool(inside)
    assert [row[3].removeprefix(indent) for row in rows] == [
        "sh job", "  env A=b sleep 0.2", "    sleep 0.2", "  (sh)  [exited with 3]",
        '  /bin/sh -c "kill $$"  [killed by SIGTERM]']
    assert rows[1][2] == rows[2][2] and 200 <= float(rows[2][1]) <= float(rows[0][1])
