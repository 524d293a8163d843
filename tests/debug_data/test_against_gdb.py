"""sonde and gdb agree on each variable at each line of a sample program."""

import json
import re
import shutil

import pytest

from harness.probing import tool

SAMPLE = """\
#define APART __attribute__((noinline))
struct span { int start; short length; long weight; };
volatile long sink;
long total = 5;
static unsigned char small = 200;
static inline int clamp(int value, int limit) {
    int over = value - limit;
    sink = over;
    return over > 0 ? limit : value;
}
APART long weigh(struct span span, unsigned scale) {
    long weight = span.weight * scale;
    sink = weight;
    int end = span.start + span.length;
    sink = end;
    small += end;
    return weight + clamp(end, 9);
}
APART int digits(long number, int base) {
    int count = 0;
    const int sign = number < 0 ? -1 : 1;
    while (number) {
        int digit = number % base;
        sink = digit * sign;
        number /= base;
        count++;
    }
    return count;
}
APART long spill(int a, long b, short c, int d, int e, int f, int g, signed char h) {
    static int visits;
    int table[3] = { a, g, h };
    long first = digits(b, 10);
    long second = digits(first + c, 2);
    int half = d / 2, mask = e & f;
    sink = table[sink & 1] + ++visits;
    {
        long a = second - first;
        sink = a;
    }
    return first + second + g + h + half + mask;
}
int main(int count, char **words) {
    struct span span = { count + 2, -1, 1L << 33 };
    total += weigh(span, 3);
    span.length = 20;
    total += weigh(span, count);
    total += spill(count, -987 * count, 4 + count, -7 * count, 12 * count, 10, 70 + count, -count);
    total += spill(2, 31, 5, 6, 7, 8 + count, 9, 10);
    sink = total;
    return 0;
}
"""
LINES = [number for number, text in enumerate(SAMPLE.splitlines(), 1)
         if re.match(r" {4,}[a-z]", text) and not re.match(r" *(while|static)", text)]

# Stops at the very addresses that sonde chose, and notes each integer that is in scope there.
SCRIPT = """
import gdb, json
def leaves(name, value):
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_STRUCT:
        for field in kind.fields():
            yield from leaves(f"{name}.{field.name}", value[field])
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        yield from leaves(f"{name}[1]", value[1])
    elif kind.code == gdb.TYPE_CODE_INT:
        try:
            yield name, int(value)
        except gdb.error:
            yield name, None
gdb.execute("starti")
for address in ADDRESSES:
    gdb.execute(f"break *{address}")
stops = []
while gdb.execute("continue") or gdb.selected_inferior().pid:
    frame = gdb.selected_frame()
    block, functions, values = gdb.block_for_pc(frame.pc()), {}, {}
    while not block.is_static:
        for symbol in block:
            if symbol.is_variable or symbol.is_argument or symbol.is_constant:
                values = dict(leaves(symbol.name, symbol.value(frame))) | values
        if block.function:
            shared = {name: int(gdb.parse_and_eval(name)) for name in ("total", "small")}
            functions[block.function.name.split(".")[0]], values = shared | values, {}
        block = block.superblock
    stops.append([frame.pc(), functions])
json.dump(stops, open(OUTPUT, "w"))
"""


def by_line(events):
    lines = {}
    for event in events:
        line, *values = event["fields"].values()
        lines.setdefault(line, []).append((event["event"], values))
    return lines


@pytest.mark.host
@pytest.mark.parametrize("flags", [f"-O{o} -gdwarf-{v}" for o in (0, 2) for v in (4, 5)])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_variables_agree_with_gdb(sonde, program, scratch, compiler, flags):
    app = program(SAMPLE, flags + " -no-pie", compiler=compiler)
    listed = {line: sonde.run("list", f"{app}:app.c@{line}", check=False) for line in LINES}
    places = {line: f"{app}:app.c@{line}" for line in LINES if listed[line].returncode == 0}
    assert len(places) >= len(LINES) * (1 if "-O0" in flags else 0.7)
    probes = [f"{place} {line}, (long)ctx->ip" for line, place in places.items()]
    hits = by_line(sonde.trace(*probes, run=app))
    addresses = {values[0] for passes in hits.values() for _, values in passes}
    (scratch / "script.py").write_text(
        f"ADDRESSES, OUTPUT = {addresses}, '{scratch}/stops'\n{SCRIPT}")
    # A probe that is still being removed would take gdb's traps, so gdb gets a copy.
    tool("gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-x", scratch / "script.py",
         shutil.copy(app, scratch))
    stops = json.loads((scratch / "stops").read_text())

    expected, names = {}, {}
    for line, passes in hits.items():
        function, own = passes[0][0], {values[0] for _, values in passes}
        known = set(re.findall(r"\w+", listed[line].stdout)) | {"total", "small"}
        theirs = [functions.get(function) for address, functions in stops if address in own]
        assert len(theirs) == len(passes), line
        if all(theirs):
            expected[line] = theirs
            names[line] = [name for name in theirs[0] if re.match(r"\w+", name)[0] in known]
            assert "-O0" not in flags or len(names[line]) == len(theirs[0]), line
    probes = [f"{places[line]} {line}" + "".join(f", {name} + 0" for name in names[line])
              for line in names]
    ours = by_line(sonde.trace(*probes, run=app))

    # A variable that has not been assigned yet holds what the stack held, which differs by run.
    declared = {name: number for number, text in enumerate(SAMPLE.splitlines(), 1)
                for name in re.findall(r"^ +(?:const |struct )?\w+ (\w+)(?:\[3\])? = ", text)}
    declared["mask"] = declared["half"]
    agreed, lacking, wrong = 0, [], []
    for line in names:
        for (function, values), theirs in zip(ours[line], expected[line], strict=True):
            for name, value in zip(names[line], values, strict=True):
                word = re.match(r"\w+", name)[0]
                is_parameter = re.search(rf"{function}\([^)]*\b{word}\b[^)]*\) {{", SAMPLE)
                start = declared.get(word, 0)
                if line == start or (line < start and not is_parameter) or theirs.get(name) is None:
                    continue
                agreed += value == theirs[name]
                if value != theirs[name]:
                    (lacking if value is None else wrong).append((line, name, value, theirs[name]))
    assert not wrong
    assert not lacking
    assert agreed > 200
