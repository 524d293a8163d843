"""Aggregates are exact, whatever their keys."""

import collections
import re
import time

import pytest

VALUES = [(name, value) for name in ("ant", "bee") for value in (-5, 0, 1, 3, 900)] + [("ant", 7)]

WORK = """
    #include <pthread.h>
    void work(const char *name, int value) {}
    void *run(void *unused) { for (int i = 0; i < 50; i++) { %s } return 0; }
    int main(void) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, run, 0);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    }""" % "".join(f'work("{name}", {value});' for name, value in VALUES)


def tables(rows):
    found = collections.defaultdict(dict)
    for row in rows:
        found[row["aggregate"]][tuple(row.get("keys", {}).values())] = row["value"]
    return found


def test_each_aggregate_is_exact(sonde, program):
    app = program(WORK)
    actions = ["count()", "sum(value) by name", "avg(value * 10) by name, $comm",
               "min(value) by name", "max(-value - 10)", "max((unsigned)value)",
               "hist(value) by value > 3", "sum(1) by (char *)0"]
    found = tables(sonde.trace(*(f"{app}:work {action}" for action in actions), run=app))
    assert found == {
        "count()": {(): 1100},
        "sum(value)": {("ant",): 90600, ("bee",): 89900},
        "avg(value * 10)": {("ant", "app"): 1510, ("bee", "app"): 1798},
        "min(value)": {("ant",): -5, ("bee",): -5},
        "max(-value - 10)": {(): -5},
        "max((unsigned)value)": {(): 2**32 - 5},
        "hist(value)": {
            (0,): [{"min": -2**63, "max": -1, "count": 200}, {"min": 0, "max": 0, "count": 200},
                   {"min": 1, "max": 1, "count": 200}, {"min": 2, "max": 3, "count": 200}],
            (1,): [{"min": 4, "max": 7, "count": 100}, {"min": 512, "max": 1023, "count": 200}]},
        "sum(1)": {(None,): 1100}}


LARGE = """
    void work(unsigned long big, long low, long swing) {}
    int main(void) {
        for (int i = 0; i < 40; i++)
            work(18000000000000000000ul + i, -9000000000000000000l - i,
                 i < 20 ? 9000000000000000000l : -8999999999999999999l);
    }"""


@pytest.mark.parametrize("keys", ["", " by $ustack"], ids=["kernel", "user space"])
def test_sums_past_64_bits_are_exact(sonde, program, keys):
    app = program(LARGE)
    sums = {"big": sum(18 * 10**18 + i for i in range(40)),
            "low": -sum(9 * 10**18 + i for i in range(40)), "swing": 20}
    rows = sonde.trace(*(f"{app}:work {kind}({name}){keys}" for name in sums
                         for kind in ("sum", "avg")), run=app)
    assert {row["aggregate"]: row["value"] for row in rows} == {
        **{f"sum({name})": total for name, total in sums.items()},
        "avg(big)": 18 * 10**18 + 19, "avg(low)": -9 * 10**18 - 19, "avg(swing)": 0}


@pytest.mark.host
def test_a_sum_past_64_bits_is_exact_as_text(sonde, program):
    app = program(LARGE)
    probe = f"{app}:work sum(big * (big % 40 < 39) + 1) by big % 40 < 39"
    total = sum(18 * 10**18 + i + 1 for i in range(39))
    table = sonde.run("trace", probe, "--", app, check=True).stdout.splitlines()[-2:]
    assert [line.split() for line in table] == [["1", str(total)], ["0", "1"]]
    assert len(table[0]) == len(table[1])
    folded = sonde.run("trace", "--format", "folded", probe, "--", app, check=True).stdout
    assert folded.splitlines() == ["0;work 1", f"1;work {total}"]


@pytest.mark.host
@pytest.mark.parametrize("flags, expected", [
    (["-M", "7"], {"ant": 5, "bee": 2}), (["-f", "bee"], {"bee": 500}), (["-n", "nobody"], {}),
    (["-n", "app", "-f", "bee", "-M", "9"], {"bee": 9})])
def test_selection_applies_to_the_hits_of_an_aggregate(sonde, program, flags, expected):
    app = program(WORK.replace("i < 2;", "i < 1;").replace("i < 50", "i < 100"))
    rows = sonde.trace(*flags, f"{app}:work count() by name", run=app)
    assert {row["keys"]["name"]: row["value"] for row in rows} == expected


def test_stacks_are_keys(sonde, program):
    app = program("""
        #include <unistd.h>
        void work(int size) { getppid(); }
        void often(void) { work(1); }
        void seldom(void) { work(50); }
        int main(void) { for (int i = 0; i < 9; i++) often(); seldom(); }""")
    rows = sonde.trace(f"{app}:work sum(size) by $ustack", "sys:getppid count() by $kstack",
                       run=app)
    assert [(row["keys"]["$ustack"][1]["symbol"], row["value"]) for row in rows
            if "$ustack" in row["keys"]] == [("seldom", 50), ("often", 9)]
    (kernel,) = [row for row in rows if "$kstack" in row["keys"]]
    assert kernel["value"] == 10
    assert any("syscall" in frame.get("symbol", "").lower() for frame in kernel["keys"]["$kstack"])


@pytest.mark.host
def test_intervals_add_up_to_the_whole(sonde, program):
    app = program("""
        #include <unistd.h>
        void work(void) {}
        int main(void) {
            for (int i = 0; i < 20000; i++) { work(); if (i % 40 == 0) usleep(1000); }
        }""")
    rows = sonde.trace("--interval", "100ms", f"{app}:work count()", run=app)
    assert len(rows) > 1 and sum(row["value"] for row in rows) == 20000
    assert [row["time"] for row in rows] == sorted({row["time"] for row in rows})


@pytest.mark.host
def test_the_functions_of_a_glob_share_a_table(sonde, program):
    app = program("""
        void get_one(int n) {}
        void get_several(long n) {}
        int main(void) { get_several(7); get_one(7); get_several(7); get_several(10); }""")
    done = sonde.run("trace", f"{app}:get_* sum(n) by n", f"{app}:get_o* sum(n) by n", "--", app,
                     check=True)
    assert done.stdout.split("\n")[1:] == [
        "",
        "FUNC          n  sum(n)",
        "get_several   7      14",
        "get_several  10      10",
        "get_one       7       7",
        "",
        "get_one:",
        "n  sum(n)",
        "7       7",
        ""]


@pytest.mark.host
def test_the_tables_of_an_interval_start_with_the_time_of_day(sonde, program):
    app = program("void get_a(void) {} void get_b(void) {} int main(void) { get_a(); get_b(); }")
    began = int(time.time())
    done = sonde.run("trace", "--interval", "1000s", f"{app}:get_a count()",
                     f"{app}:get_a hist(1)", f"{app}:get_* count()", "--", app,
                     env={"TZ": "UTC"}, check=True)
    clocks = [time.strftime("%H:%M:%S", time.gmtime(second))
              for second in range(began, int(time.time()) + 1)]
    titles = re.findall(f"\n\n(?:{'|'.join(clocks)})(.*)", done.stdout)
    assert titles == [" get_a:", " get_a: hist(1)", ""]


@pytest.mark.host
def test_a_full_table_counts_what_it_turns_away(sonde, program):
    app = program("void work(int n) {} int main() { for (int i = 0; i < 140000; i++) work(i); }")
    rows = sonde.trace(f"{app}:work count() by n", run=app, lost=None)
    assert rows.summary["lost"] > 0 and len(rows) + rows.summary["lost"] == 140000
    assert "no room in the table" in rows.stderr and "--buffer-size" not in rows.stderr
    assert rows.summary["lost_by"] == {"table_full": rows.summary["lost"]}


BURST = """
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(void) { for (int i = 0; i < 40000; i++) syscall(SYS_getpgid, i % 20000); }"""


@pytest.mark.host
def test_a_burst_of_new_keys_outruns_the_memory_of_cpus_and_is_counted_whole(sonde, program):
    app, probe = program(BURST), "t:syscalls:sys_enter_getpgid"
    rows = sonde.trace(f"{probe} count(), p50(args->pid), hist(1) by args->pid", run=app)
    assert tables(rows)["count()"] == {(key,): 2 for key in range(20000)}
    assert all(abs(median - key) <= key / 100
               for (key,), median in tables(rows)["p50(args->pid)"].items())
    script = f"""{probe} {{ @spilled[args.pid] = hist(1); @read[args.pid] = hist(1); }}
                 end {{ print(len(@read)); }}"""
    done = sonde.run("script", "-qe", script, "--", app, check=True)
    assert done.stdout.startswith("20000\n") and not done.stderr
    assert re.findall(r"^\[1\] +(\d+) ", done.stdout, re.M) == ["2"] * 40000


@pytest.mark.host
def test_the_keys_of_a_burst_go_on_counting_in_a_full_table(sonde, program):
    app = program(BURST.replace("40000", "140000").replace("20000", "70000"))
    probe = "t:syscalls:sys_enter_getpgid"
    rows = sonde.trace(f"{probe} count(), hist(1) by args->pid", run=app, lost=None)
    counts = tables(rows)["count()"].values()
    assert set(counts) == {2} and sum(counts) + rows.summary["lost"] == 140000
    script = f"let @a = hash(8000); {probe} {{ @a[args.pid] = hist(1); }}"
    done = sonde.run("script", "-qe", script, "--", app, check=True)
    assert set(re.findall(r"^\[1\] +(\d+) ", done.stdout, re.M)) == {"2"}


@pytest.mark.host
def test_a_latency_histogram_has_units(sonde):
    done = sonde.run("trace", "r:sys:read hist($latency) by $comm", "--", "sh", "-c",
                     "(sleep 0.1; echo) | head -1", check=True)
    assert "head" in done.stdout and " ms" in done.stdout.replace("ms", " ms")


@pytest.mark.core
@pytest.mark.parametrize("flags", ["-U", "-K -U"])
def test_a_stack_as_the_key_changes_no_kind_of_value(sonde, program, flags):
    app = program("""
        void take(long n) {}
        int main(void) { for (long n = -20; n < 100; n++) take(n * n * n); }""")
    probes = [f"{app}:take {action}" for action in (
        "hist(n)", "lhist(n, -100, 1000, 100)", "stats(n)", "p99(n)", "min(n), max(n), avg(n)",
        "count(), sum(n), stats(n), hist(n)")]
    plain, keyed = ([row["value"] for row in sonde.trace(*words, *probes, run=app)]
                    for words in ([], flags.split()))
    assert keyed == plain and len(plain) == 11
    assert plain[2]["total"] == sum(n**3 for n in range(-20, 100))
