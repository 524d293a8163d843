"""A line fires once each time that the program passes it."""

import re
from collections import Counter
import pytest

from harness.probing import tool

pytestmark = pytest.mark.host

SOURCE = """volatile long sink;
    #define RECORD(n) do { sink = n; if (n & 1) note(n); sink += 2; } while (0)
    static inline void note(int n) { sink ^= n; }
    static long sum(long weight, int count) {
        long total = 0;
        for (int j = 0; j < count; j++) {
            total += weight + j;
            if (total % 3 == 0)
                total++;
        }
        return total;
    }
    __attribute__((noipa)) void work(long *weights, int n) {
        for (int i = 0; i < n; i++) {
            RECORD(i);
            long square = sink * sink;
            square += sum(weights[i], i);
            sink = square;
        }
    }
    int main(void) { work((long[]){ 1, 2, 3, 4, 5, 6 }, 6); }"""


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O2", "-O2 -flto", "-Os -flto", "-O3"])
def test_a_line_fires_once_a_pass(sonde, program, flags):
    app = program(SOURCE, flags)
    passes = {"7": 15, "15": 6, "16": 6, "17": 6, "18": 6}
    events = sonde.trace(*(f'{app}:app.c@{line} "{line}"' for line in passes), run=app)
    assert Counter(event["message"] for event in events) == passes


LOOPS = """volatile long sink; long table[64];
__attribute__((weak)) long runtime(long *a, int n) {
    long total = 0;
    for (int i = 0; i < n; i++) {
        long v = a[i];
        total += v * 3;
        sink = total;
    }
    return total;
}
__attribute__((weak)) long fixed(long *a) {
    long total = 0;
    for (int i = 0; i < 8; i++) {
        total += a[i];
    }
    return total;
}
__attribute__((weak)) int pick(int n) {
    int r = 0;
    if (n > 3) {
        sink = n;
        r = n * 7;
    }
    else if (n == 1)
        r = sink;
    return r;
}
__attribute__((weak)) int spin(int n) {
    int k = n;
    while (sink < k)
        sink++;
    int j = 0;
    do {
        sink += j;
    } while (++j < n);
    return j;
}
__attribute__((weak)) void fill(long *a, int n) {
    for (int i = 0; i < n; i++)
        a[i] = i * 5 + 1;
}
__attribute__((weak)) long count(long *a, int n) {
    long c = 0;
    for (int i = 0; i < n; i++)
        if (a[i] & 1)
            c++;
    return c;
}
__attribute__((weak)) long down(long *w, int n) {
    long t = 0;
    for (int i = 0; i < n; i++) {
        int k = i;
        while (k > 0) {
            sink = t += w[i];
            k--;
        }
    }
    switch (n) {
    case 1: sink = 4; break;
    case 5: t = 9; break;
    default: sink = 2;
    }
    return t;
}
int main(void) {
    down(table, 5), down(table, 4);
    fill(table, 10); runtime(table, 10); fixed(table); count(table, 10);
    for (int i = 0; i < 5; i++) pick(i);
    sink = 0; spin(4);
    return 0;
}
"""
LINES = [3, 5, 6, 7, 9, 12, 14, 16, 19, 20, 21, 22, 24, 25, 26, 29, 31, 32, 34, 36, 40, 43,
         45, 46, 47, 54, 55, 63]


def counted(sonde, app, lines):
    """How often each line fired, and the lines about which sonde warned."""
    events = sonde.trace(*(f'{app}:app.c@{line} "{line}"' for line in lines), run=app)
    return (Counter(int(event["message"]) for event in events),
            {int(line) for line in re.findall(r"app.c:(\d+) may not fire once", events.stderr)})


def marked_lines(app):
    rows = (row.split() for row in tool("readelf", "--debug-dump=decodedline", app).splitlines())
    return {int(row[1]) for row in rows if row[-1:] == ["x"] and row[1].isdigit()}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O1"), ("gcc", "-O2"), ("gcc", "-O2 -funroll-loops"), ("gcc", "-O3"),
    ("clang", "-O2")])
def test_a_line_fires_as_in_unoptimised_code_or_warns(sonde, program, compiler, flags):
    truth, doubts = counted(sonde, program(LOOPS), LINES)
    assert not doubts
    app = program(LOOPS, flags, compiler=compiler)
    lines = marked_lines(app) & set(LINES)
    counts, doubts = counted(sonde, app, lines)
    wrong = {line for line in lines if counts[line] != truth[line]}
    assert wrong and wrong <= doubts
    assert len(doubts - wrong) <= len(lines) // 4


def test_each_copy_fires_where_a_function_opens_with_an_unrolled_loop(sonde, program):
    app = program("""volatile long sink;
        __attribute__((weak)) void eight(long n) {
            for (int i = 0; i < 8; i++)
                sink = n;
        }
        int main(void) { eight(1); }""", "-O2 -funroll-loops")
    assert counted(sonde, app, [4]) == ({4: 8}, set())
