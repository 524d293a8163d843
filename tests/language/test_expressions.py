"""Expressions mean in the kernel what they mean to gcc."""

import random
import re

import pytest

TYPES = ["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"]
EDGES = [0, 1, 2, 7, 127, 128, 255, 32767, 32768, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1,
         2**63, 2**64 - 1]
WORDS = 8


def leaf(rng):
    if rng.random() < 0.2:
        value = rng.choice(EDGES)
        forms = [f"{value:#x}", f"{value}u", f"{value}ul"] + [f"{value}", f"{value}l"] * (
            value < 2**63)
        return rng.choice(forms)
    if rng.random() < 0.3:
        return f"({rng.choice(TYPES)})arg{rng.randint(2, 6)}"
    return f"(({rng.choice(TYPES)} *)arg1)[{rng.randrange(WORDS)}]"


def expression(rng, depth):
    """A tree that is full down to `depth`, and free of what C leaves undefined."""
    if not depth:
        return leaf(rng)
    left, right = expression(rng, depth - 1), expression(rng, depth - 1)
    kind = rng.choices(["plain", "compare", "divide", "shift", "unary", "choose"],
                       [10, 2, 3, 2, 3, 1])[0]
    if kind == "plain":
        return f"({left} {rng.choice('++--**^^&|')} {right})"
    if kind == "compare":
        return f"({left} {rng.choice(['<', '<=', '>', '>=', '==', '!=', '&&', '||'])} {right})"
    if kind == "divide":
        return f"({left} {rng.choice('/%')} {rng.choice('+-')}(({right} & 1023) + 2))"
    if kind == "shift":
        return f"({left} {rng.choice(['<<', '>>'])} ({right} & 31))"
    if kind == "unary":
        prefix = rng.choice(["-", "~", "!", *(f"({name})" for name in TYPES)])
        return f"({prefix}{left} ^ {right})"
    return f"({leaf(rng)} & 1 ? {left} : {right})"


def unbracketed(rng):
    """Only precedence and associativity say what this means."""
    operators = ["+", "-", "*", "&", "|", "^", "<", ">=", "==", "!=", "&&", "||"]
    return " ".join([leaf(rng), *(f"{rng.choice(operators)} {leaf(rng)}" for _ in range(6))])


@pytest.fixture(scope="module")
def cases():
    rng = random.Random(20261225)
    groups = [[expression(rng, depth) for depth in (1, 2, 2, 3, 4, 6)] + [unbracketed(rng)]
              for _ in range(6)]
    inputs = [[rng.choice([rng.getrandbits(64), rng.choice(EDGES), -rng.choice(EDGES) % 2**64])
               for _ in range(WORDS + 5)] for _ in range(12)]
    return groups, inputs


def judge(groups, inputs):
    shows = "".join(f"SHOW({text});" for group in groups for text in group)
    rows = ",".join("{" + ",".join(f"{word}ul" for word in row) + "}" for row in inputs)
    return f"""
        #include <stdint.h>
        #include <stdio.h>
        #define SHOW(e) printf((typeof(+(e)))-1 < 0 ? "%ld " : "%lu ", (long)(e))
        void site(long arg1, long arg2, long arg3, long arg4, long arg5, long arg6) {{ {shows} }}
        uint64_t rows[][{WORDS + 5}] = {{ {rows} }};
        int main(void) {{
            for (int i = 0; i < {len(inputs)}; i++) {{
                uint64_t *rest = rows[i] + {WORDS};
                site((long)rows[i], rest[0], rest[1], rest[2], rest[3], rest[4]);
                puts("");
            }}
        }}"""


def probes_of(app, groups):
    return [f'{app}:site "{index}{" %v" * len(group)}", {", ".join(group)}'
            for index, group in enumerate(groups)]


def test_random_expressions_agree_with_gcc(sonde, program, cases):
    groups, inputs = cases
    app = program(judge(groups, inputs), "-w -fwrapv")
    events = sonde.trace(*probes_of(app, groups), run=app)

    texts = [text for group in groups for text in group]
    lines = events.stdout.splitlines()
    assert len(lines) == len(inputs) and len(events) == len(inputs) * len(groups)
    for call, line in enumerate(lines):
        hits = sorted([int(word) for word in event["message"].split()]
                      for event in events[call * len(groups):][:len(groups)])
        ours = [value for hit in hits for value in hit[1:]]
        assert list(zip(texts, ours)) == list(zip(texts, map(int, line.split())))


def test_random_predicates_agree_with_gcc(sonde, program, cases):
    """A test compiles to jumps, which is other code than that for its value."""
    rng = random.Random(7)
    tests = [f"{expression(rng, 1)} < {expression(rng, 1)} {rng.choice(['&&', '||'])} "
             f"!({unbracketed(rng)}) {rng.choice(['&&', '||'])} {expression(rng, 2)} & 1"
             for _ in range(12)]
    app = program(judge([tests], cases[1]), "-w -fwrapv")
    events = sonde.trace(*(f'{app}:site ({test}) "{index} %lu", arg1'
                           for index, test in enumerate(tests)), f'{app}:site "all %lu", arg1',
                         run=app)

    words = [event["message"].split() for event in events]
    calls = [row for name, row in words if name == "all"]
    expected = {(str(index), row) for row, line in zip(calls, events.stdout.splitlines())
                for index, truth in enumerate(line.split()) if truth == "1"}
    assert 0 < len(expected) < len(tests) * len(calls)
    assert {(name, row) for name, row in words if name != "all"} == expected


@pytest.mark.host
def test_the_random_expressions_are_deep_enough_to_spill(sonde, program, cases):
    app = program(judge(*cases), "-w -fwrapv")

    def slots(probe):
        listing = sonde.run("trace", "--ebpf", probe, check=True).stdout
        return len(set(re.findall(r"= \*\(u64 \*\)\(r10 (-\d+)\)", listing)))

    assert slots(f"{app}:site arg1 + arg2") == 0
    assert max(map(slots, probes_of(app, cases[0]))) >= 4


def test_signs_and_short_circuits_are_those_of_c(sonde, program):
    app = program("""
        struct point { int x; };
        void site(struct point *p, int seven, int two, unsigned one, int zero) {}
        int main(void) { site(0, -7, 2, 1, 0); site(&(struct point){ 1 }, -7, 2, 1, 0); }""")
    events = sonde.trace(
        f'{app}:site (p != 0 && p->x == 1) "%d %d %d %d", seven / two, seven % two, '
        "(seven - 1) >> one, seven < one",
        f'{app}:site (p == 0) "%d %d %d %d", -7 / 2, -7 % 2, -8 >> 1, -1 < 1u',
        f'{app}:site (!p) "%d %d %d %d", seven / zero, p->x, p ? p->x : 5, 1.5ms + 2KiB',
        run=app)
    assert sorted(event["message"] for event in events) == [
        "-3 -1 -4 0", "-3 -1 -4 0", "<fault> <fault> 5 1502048"]
    assert "predicate" not in events.stderr


def test_a_predicate_that_faults_is_false_and_counted(sonde, program):
    app = program("void site(int *p) {} int main(void) { site(0); site(0); site(&(int){ 1 }); }")
    events = sonde.trace(f"{app}:site (*p != 2) *p", run=app)
    assert [event["fields"] for event in events] == [{"*p": 1}]
    assert "the predicate could not be read in 2 hits" in events.stderr
    (gap,) = events.summary["gaps"]
    assert events.summary["incomplete"]
    assert (gap["cause"], gap["hits"]) == ("unreadable_predicate", 2)
