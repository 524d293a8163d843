"""A line fires once each time that the program passes it."""

from collections import Counter
import pytest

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
