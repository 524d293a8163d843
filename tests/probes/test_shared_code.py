"""Calls of one function are never passed off as another's, although the two share their code."""

import platform

import pytest

from harness.probing import messages

TWINS = """
    #define BODY { for (int i = 0; i < n; i++) sink += i * n; return sink; }
    volatile int sink;
    STORAGE __attribute__((noinline)) int price(int n) BODY
    STORAGE __attribute__((noinline)) int weight(int n) BODY
    int main(int count, char **words) { return price(count) + weight(count + 1) < 0; }"""
LINKER = "-O1 -ffunction-sections -fuse-ld=gold -Wl,--icf=all -DSTORAGE="

# The sizes tell the judge which function was called.
COPIER = """
    #include <string.h>
    char to[2048], from[2048];
    void *(*volatile pointer)(void *, const void *, size_t);
    int main(void) {
        for (int i = 0; i < 3; i++) memcpy(to, from, 1001);
        for (int i = 0; i < 5; i++) memmove(to, from, 1002);
        pointer = memmove;
        pointer(to, from, 1003);
    }"""
OURS = "(arg3 > 1000 && arg3 < 1004)"
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="callers are told on x86-64")


@pytest.mark.host
@pytest.mark.parametrize("flags", [LINKER, LINKER + " -g0", "-O2 -DSTORAGE=static"])
def test_a_folded_function_carries_every_name(sonde, program, flags):
    app = program(TWINS, flags)
    events = sonde.trace(f"{app}:price", run=app)
    assert [(e["event"], e["may_be"]) for e in events] == [("price", ["price", "weight"])] * 2


@pytest.mark.host
def test_a_function_that_gcc_turned_into_a_jump_keeps_its_direct_calls(sonde, program):
    app = program("""
        #include <stdio.h>
        #define STEP(limit) if (sum > limit) sum += printf("%d %d " #limit, sum, i);
        #define BODY { int sum = 1; for (int i = 0; i < n; i++) { STEP(9) STEP(7) STEP(5) STEP(3) \\
                       STEP(2) STEP(0) } return sum; }
        int price(int n) BODY
        int weight(int n) BODY
        int (*volatile pointer)(int) = weight;
        int main(void) { price(1); weight(2); pointer(3); }""", "-O2")
    events = sonde.trace(f"{app}:weight n", run=app)
    assert [(e["fields"]["n"], e["may_be"]) for e in events] == [
        (n, ["weight", "price"]) for n in (1, 2, 3)]


@pytest.mark.host
def test_python_has_the_names(sonde, machine, program, importable):
    app = program(TWINS, LINKER)
    sonde.run("record", "-o", "kept", f"{app}:weight", f"{app}:main", "--", app)
    script = "import sonde; print(*(event.may_be for event in sonde.read('kept')))"
    done = machine.run(["/usr/bin/python3", "-c", script], env=importable)
    assert done.stdout == "None ['weight', 'price'] ['weight', 'price']\n"


@pytest.mark.host
def test_the_names_are_in_text_tables_and_recordings(sonde, program, scratch):
    app = program(TWINS, LINKER)
    assert "weight|price" in sonde.run("trace", f"{app}:weight", "--", app).stdout
    assert "weight|price" in sonde.run("trace", f"{app}:weight count()", "--", app).stdout
    sonde.run("record", "-o", scratch / "kept", f"{app}:weight", "--", app)
    events = sonde.json("report", scratch / "kept")
    assert [e["may_be"] for e in events] == [["weight", "price"]] * 2


@pytest.mark.host
@pytest.mark.parametrize("alias, flags", [("cost", ""), ("__price64", "-g0")])
def test_an_alias_is_the_same_function(sonde, program, alias, flags):
    app = program(f"""int price(int n) {{ return n; }}
                      int {alias}(int) __attribute__((alias("price")));
                      int main(void) {{ return {alias}(0) + !__builtin_malloc(4321); }}""", flags)
    events = sonde.trace(f"{app}:price", "c:malloc (arg1 == 4321)", run=app)
    assert events and not any("may_be" in event for event in events)


@x86
@pytest.mark.parametrize("flags",
                         ["", "-fno-plt", "-fcf-protection -Wl,-z,ibtplt,-z,now", "-no-pie"])
def test_the_call_site_tells_memcpy_from_memmove(sonde, program, flags):
    app = program(COPIER, "-fno-builtin " + flags)
    rows = sonde.trace(f"c:memcpy {OURS} count() by arg3", run=app)
    assert sorted((r["event"], *r["keys"].values(), r["value"], r.get("may_be")) for r in rows) == [
        ("memcpy", 1001, 3, None), ("memcpy", 1003, 1, ["memcpy", "memmove"])]


@x86
@pytest.mark.host
@pytest.mark.parametrize("kind", ["", "r:"])
def test_a_glob_gives_each_call_once_under_its_own_name(sonde, program, kind):
    app = program(COPIER, "-fno-builtin")
    events = sonde.trace(f'{kind}c:mem[cm][po][yv]* {OURS} "%d", arg3', run=app)
    assert messages(events[:8]) == ["memcpy 1001"] * 3 + ["memmove 1002"] * 5
    assert [sorted(e.get("may_be", [])) for e in events] == [[]] * 8 + [["memcpy", "memmove"]]
