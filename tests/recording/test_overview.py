"""`sonde report --overview` says what a recording holds, and agrees with the full report."""

import json
from collections import Counter
from pathlib import Path

import pytest

pytestmark = pytest.mark.host

FORMAT_1 = Path(__file__).parents[1] / "fixtures/recording-1"
FAMILY = r"""
    #include <pthread.h>
    #include <sys/prctl.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void *hit(void *unused) { return 0; }
    int main(void) {
        pthread_t thread;
        if (!fork())
            prctl(PR_SET_NAME, "odd\n\033[2J"), hit(0), _exit(0);
        wait(0), hit(0), usleep(200000);
        pthread_create(&thread, 0, hit, 0), pthread_join(thread, 0);
    }"""


def overview_of(sonde, *args):
    """The overview, once it has been checked against the events themselves."""
    events = sonde.json("report", *args, lost=None)
    first, last = map(json.loads, sonde.run(
        "report", *args, "--overview", "--format", "json").stdout.splitlines())
    overview, counts = first["overview"], Counter()
    for row in overview["counts"]:
        counts[row["event"]] += row["events"]
    assert last == {"summary": events.summary}
    assert counts == Counter(event["event"] for event in events)
    assert {row["pid"]: row["events"] for row in overview["processes"]} == Counter(
        event["pid"] for event in events)
    assert all(overview["begin"] <= event["time"] <= overview["end"] for event in events)
    return overview


def test_an_overview_has_the_span_processes_and_counts(sonde, program):
    app = program(FAMILY)
    sonde.run("record", "-o", "trace", f"{app}:hit", f"r:{app}:hit", "sys:wait4", "--", app)
    overview = overview_of(sonde, "trace")
    assert overview["duration_ns"] > 200_000_000
    assert [(row["comm"], row["threads"]) for row in overview["processes"]] == [
        (app.name, 2), ("odd\n\033[2J", 1)]
    assert [tuple(row.values()) for row in overview["counts"]] == [
        ("hit", "probe", 3), ("hit", "return", 3), ("wait4", "syscall", 1)]
    assert len(overview_of(sonde, "trace", "-e", "wait4")["counts"]) == 1
    text = sonde.run("report", "trace", "--overview").stdout
    assert "Events     7\nProcesses  2\nLost       0\nGaps       0\n" in text
    assert "\033" not in text and "3  return      hit" in text


def test_format_1_has_an_overview(sonde):
    assert len(overview_of(sonde, FORMAT_1)["processes"]) == 2


def test_an_overview_shows_gaps(sonde, program, scratch):
    app = program(FAMILY)
    sonde.run("record", "-o", "trace", f"{app}:hit", "--", app)
    catalog = scratch / "trace/sonde/catalog.jsonl"
    catalog.write_text("".join(catalog.read_text().splitlines(keepends=True)[:-1]))
    overview_of(sonde, "trace")
    assert "Gaps       1\n  no_end: " in sonde.run("report", "trace", "--overview").stdout


@pytest.mark.parametrize("flags", ["-s", "--format perfetto"])
def test_an_overview_refuses_other_summaries_and_formats(sonde, flags):
    done = sonde.run("report", FORMAT_1, "--overview", *flags.split(), check=False)
    assert done.returncode and "--overview is" in done.stderr
