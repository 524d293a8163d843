"""`sonde report --table` gives the table that the same expression gives in a live run."""

import math
from pathlib import Path

import pytest

pytestmark = pytest.mark.host

WORK = r"""
    #include <fcntl.h>
    #include <sys/prctl.h>
    #include <sys/wait.h>
    #include <unistd.h>
    enum mood { CALM, CROSS };
    struct job { int size; char tag[4]; };
    int work(const char *name, int value, enum mood mood, struct job *job) { return value % 3; }
    void both(int value) { work("bee", value, CROSS, 0); }
    int main(void) {
        for (int i = -3; i < 20; i++) work("ant", i * i * i, CALM, &(struct job){ i & 1, "abcd" });
        for (int i = 0; i < 5; i++) both(100 * i);
        work(0, 7, CALM, &(struct job){ 9, "x" });
        for (int i = 0; i < 6; i++) access(i % 3 ? "/none" : "/", i % 2 ? R_OK : F_OK);
        for (int i = 0; i < 3; i++) usleep(1000 * i), prctl(PR_SET_NAME, i ? "late" : "early");
    }"""


def same_rows(rows):
    """Without addresses, which differ from run to run, and in an order that ignores ties."""
    for row in rows:
        for name, key in row["keys"].items():
            if "stack" in name:
                row["keys"][name] = [(frame.get("symbol"), frame.get("offset")) for frame in key]
    return sorted(map(repr, rows))


@pytest.mark.parametrize("target, recorded, action", [
    ("APP:work", "", "count(), s = sum(value), min(value), p90(value), stats(value) by name, mood"),
    ("APP:work", "", "hist(value, 2), lhist(value, 0, 500, 100) by odd = value & 1, $comm"),
    ("APP:work", "", "max(value) by name[0], str(name + 1), $ustack"),
    ("APP:work", "job->size, job->tag", "count(), sum(job -> size * 2) by job->tag"),
    ("r:APP:work", "", "count() by retval"),
    ("t:task:task_rename", "", "count() by args->newcomm, args->oom_score_adj"),
    ("r:sys:*access*", "", "count(), min(retval) by filename, mode, retval")])
def test_a_recording_gives_the_live_table(sonde, program, target, recorded, action):
    app = program(WORK)
    target = target.replace("APP", str(app))
    live = sonde.trace(f"{target} {action}", run=app)
    sonde.run("record", "-o", "trace", "-U", f"{target.replace('r:sys', 'sys')} {recorded}", "--",
              app, check=True)
    replayed = sonde.json("report", "trace", "--table", action)
    assert len(live) > 1 and same_rows(replayed) == same_rows(live)


def test_latency_intervals_and_top_agree_with_the_events(sonde, program):
    app = program(WORK)
    sonde.run("record", "-o", "trace", "sys:*", f"{app}:work", f"r:{app}:work $latency", "--", app,
              check=True)
    chosen = ["report", "trace", "-e", "clock_nanosleep"]
    times = sorted(event["duration_ns"] for event in sonde.json(*chosen))
    total, median = sonde.json(*chosen, "--table", "sum($latency), p50($latency)")
    assert total["value"] == sum(times) and math.isclose(median["value"], times[1], rel_tol=0.01)

    rows = sonde.json(*chosen, "--table", "count()", "--interval", "1ms")
    assert sum(row["value"] for row in rows) == 3 and len({row["time"] for row in rows}) > 1

    done = sonde.run("report", "trace", "--table", "count()", "--top", "2", check=True)
    assert [line.split() for line in done.stdout.strip().splitlines()] == [
        ["FUNC", "count()"], ["work", "29"], ["work_exit", "29"]]

    done = sonde.run("report", "trace", "-e", "work", "--table", "count(), max($latency)")
    assert "29 events are left out that the aggregate does not fit" in done.stderr
    assert done.stdout.split()[-2] == "29" and done.stdout.split()[-1].endswith("s")

    done = sonde.run("report", "trace", "-e", "*access*", "--table", "count() by retval")
    assert "-2 (ENOENT)" in done.stdout
    rows = sonde.json("report", "trace", "-e", "close", "--table", "count() by fd_path")
    assert "/etc/ld.so.cache" in [row["keys"]["fd_path"] for row in rows]

    for flags, message in [
            (["--table", "count() by nosuch"], "fits no event"),
            (["--table", "count() by $ustack"], "record with -U"),
            (["--table", "count() by $uid"], "$uid was not recorded"),
            (["--table", "value"], "keys come after 'by'"),
            (["--table", "count()", "-s"], "summary of its own"),
            (["--table", "count()", "--format", "perfetto"], "perfetto"),
            (["--top", "1"], "need --table")]:
        done = sonde.run("report", "trace", *flags)
        assert done.returncode and message in done.stderr, flags


def test_format_1_is_aggregated(sonde):
    old = Path(__file__).parents[1] / "fixtures/recording-1"
    rows = sonde.json("report", old, "--table", "count()", lost=None)
    assert sum(row["value"] for row in rows) == len(sonde.json("report", old, lost=None)) > 0
