"""Several aggregates in one table, their names, percentiles, and histograms of other scales."""

import collections
import fractions
import math
import random

import pytest

WORK = """
    void work(const char *name, int value) {}
    int main(void) {
        for (int i = -3; i < 20; i++) work("ant", i);
        for (int i = 0; i < 5; i++) work("bee", 100 * i);
        work("cat", 7);
    }"""

FEED = """
    #include <pthread.h>
    #include <stdio.h>
    long values[20000][2], count;
    void take(long kind, long value) {}
    void *run(void *first) {
        for (long i = (long)first; i < count; i += 2) take(values[i][0], values[i][1]);
        return 0;
    }
    int main(void) {
        pthread_t other;
        while (scanf("%ld %ld", &values[count][0], &values[count][1]) == 2) count++;
        pthread_create(&other, 0, run, (void *)1);
        run(0);
        pthread_join(other, 0);
    }"""

PLACES = pytest.mark.parametrize("flags", [[], ["-n", "app"]], ids=["kernel", "user space"])


def feed(lists):
    return "".join(f"{kind} {value}\n" for kind, values in enumerate(lists) for value in values)


def buckets(value):
    return [(bucket["min"], bucket["max"], bucket["count"]) for bucket in value]


@pytest.mark.host
def test_several_aggregates_are_one_table(sonde, program):
    app = program(WORK)
    done = sonde.run("trace", f"{app}:work count(), mean = avg(value), p50(value) by who = name",
                     "--", app, check=True)
    assert done.stdout.splitlines()[-5:] == [
        "work:",
        "who  count()  mean  p50(value)",
        "ant       23     8           8",
        "bee        5   200         200",
        "cat        1     7           7"]


@PLACES
def test_each_aggregate_has_a_json_row_and_top_counts_keys(sonde, program, flags):
    app = program(WORK)
    rows = sonde.trace(*flags, "--top", "2", f"{app}:work s = sum(value), min(value), stats(value) "
                       "by who = name", run=app)
    assert list(rows) == [
        {**head, "event": "work", "keys": {"who": who}, "value": value}
        for who, total, least, count in [("bee", 1000, 0, 5), ("ant", 184, -3, 23)]
        for head, value in [({"aggregate": "sum(value)", "name": "s"}, total),
                            ({"aggregate": "min(value)"}, least),
                            ({"aggregate": "stats(value)"},
                             {"count": count, "average": total // count, "total": total})]]


@pytest.mark.host
def test_values_and_stacks_take_names(sonde, program):
    app = program(WORK)
    event, row, _ = sonde.trace(f"{app}:work (value == 400) who = name, half = value / 2, value",
                                f"{app}:work count(), p99(value) by stack = $ustack", "--top", "1",
                                run=app)
    assert event["fields"] == {"who": "bee", "half": 200, "value": 400}
    assert (row["keys"]["stack"][0]["symbol"], row["value"]) == ("work", 23)


@PLACES
def test_percentiles_are_within_a_hundredth(sonde, program, flags):
    app, seeded = program(FEED), random.Random(15)
    lists = [[draw() for _ in range(1200)] for draw in (
        lambda: seeded.randrange(100), lambda: int(seeded.lognormvariate(12, 3)),
        lambda: int(seeded.gauss(0, 1e6)), lambda: seeded.randrange(-2**63, 2**63),
        lambda: seeded.choice((-1, 1)) * seeded.getrandbits(seeded.randrange(1, 64)),
        lambda: seeded.choice((-2**63, -1, 0, 2**63 - 1)))] + [[-129]]
    shares = {"p1": "1", "p50": "50", "p90": "90", "p99.5": "99.5", "p999": "99.9", "p100": "100"}
    views = {"value": lambda value: value, "(unsigned long)value": lambda value: value % 2**64}
    action = ", ".join(f"{name}({view})" for name in shares for view in views)
    rows = sonde.trace(*flags, f"{app}:take {action} by kind", run=app, input=feed(lists))
    assert len(rows) == len(lists) * len(shares) * len(views)
    for row in rows:
        name, view = row["aggregate"][:-1].split("(", 1)
        values = sorted(map(views[view], lists[row["keys"]["kind"]]))
        exact = values[math.ceil(fractions.Fraction(shares[name]) / 100 * len(values)) - 1]
        assert abs(row["value"] - exact) * 100 <= abs(exact), row


@PLACES
def test_every_value_lies_in_its_bucket(sonde, program, flags):
    app, seeded = program(FEED), random.Random(16)
    values = [-2**63, 2**63 - 1, *range(-12, 70),
              *(seeded.getrandbits(seeded.randrange(1, 64)) for _ in range(300))]
    action = ", ".join([*(f"hist(value, {bits})" for bits in range(6)), "lhist(value, -10, 25, 10)",
                        "lhist((unsigned long)value, -10, 10, 10)", "lhist(value, 0, 50, 1)"])
    rows = sonde.trace(*flags, f"{app}:take {action}", run=app, input=feed([values]))

    def expected(bits):
        found = collections.Counter()
        for value in values:
            width = 2**max(value.bit_length() - 1 - bits, 0)
            start = value - value % width
            found[(start, start + width - 1) if value >= 0 else (-2**63, -1)] += 1
        return sorted((*bounds, count) for bounds, count in found.items())

    def counted(values, *edges):
        spans = [(start, end - 1, sum(start <= value < end for value in values))
                 for start, end in zip(edges, edges[1:])]
        return [span for span in spans if span[2]]

    assert [buckets(row["value"]) for row in rows] == [
        *map(expected, range(6)), counted(values, -2**63, -10, 0, 10, 20, 25, 2**63),
        counted([value % 2**64 for value in values], 0, 10, 2**64),
        counted(values, -2**63, *range(51), 2**63)]


@pytest.mark.host
def test_a_histogram_stands_under_its_row(sonde, program):
    app = program(WORK)
    done = sonde.run("trace", "--top", "1", f"{app}:work count(), lhist(value, 0, 16, 8) by name",
                     "--", app, check=True)
    assert [" ".join(line.split("|")[0].split()) for line in done.stdout.splitlines()[-8:-1]] == [
        "name count()", "ant 23", "lhist(value, 0, 16, 8):", "(..., 0) 3", "[0, 8) 8", "[8, 16) 8",
        "[16, ...) 4"]


@pytest.mark.host
def test_each_interval_has_its_own_top_and_percentiles(sonde, program):
    app = program("""
        #include <unistd.h>
        void work(int key, int value) {}
        int main(void) { work(1, 90); work(0, 0); usleep(900000); work(1, 5); work(0, 0); }""")
    rows = sonde.trace("--interval", "300ms", "--top", "1", f"{app}:work p100(value) by key",
                       run=app)
    assert [row["value"] for row in rows if row["keys"]["key"]] == [90, 5]
    assert len({row["time"] for row in rows}) == len(rows)


@pytest.mark.core
def test_the_widest_table_loads(sonde, program):
    app = program(WORK)
    action = ", ".join(f"lhist(value + {i}, 0, 2, 1), max(value + {i})" for i in range(8))
    rows = sonde.trace(f"{app}:work {action} by $comm", run=app)
    assert [row["value"] for row in rows][1::2] == list(range(400, 408))


def test_a_script_has_the_same_columns(sonde, program):
    app = program(WORK)
    done = sonde.run("script", "-e", f"uprobe:{app}:work {{ $v = (int32)arg1; @s = stats($v); "
                     "@l = lhist($v, 0, 500, 1); @h = hist($v, 5); }", "--", app, check=True)
    lines = [" ".join(line.split("|")[0].split()) for line in done.stdout.splitlines()]
    assert {"[7] 2", "[400] 1", "[400, 408) 1", "(..., 0) 3"} <= set(lines)
    assert "1191" in next(line for line in lines if line.startswith("@s"))


@pytest.mark.host
@pytest.mark.parametrize("action, message", [
    ("count(), value", "keys come after 'by'"), ("count(), p101(value)", "is no aggregate"),
    ("avgg(value) by name", "'avgg' is no aggregate"), ("hist(value, 6)", "from 0 to 5"),
    ("lhist(value, 0, 10)", "MIN, MAX, STEP"),
    ("lhist(value, 0, value, 1)", "constants"), ("lhist(value, 5, 5, 1)", "greater than MIN"),
    ("lhist(value, 0, 9, 0)", "at least 1"), ("lhist(value, 0, 1s, 1)", "at least 1000000"),
    ("hist(value, 5), hist(value, 5), hist(value, 5)", "4096 buckets"),
    ("count(), " * 16 + "count()", "at most 16"), ("a = count() by a = name", "called 'a' too"),
    ("value = 5", "compare with =="), ("(value = 5)", "compare with ==")])
def test_mistakes_are_named(sonde, program, action, message):
    app = program(WORK)
    done = sonde.run("trace", f"{app}:work {action}", "--", app)
    assert done.returncode and message in done.stderr
