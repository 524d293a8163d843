"""A user stack is right at every instruction, wherever the unwind tables are, and without any."""

import re

import pytest

from harness.probing import tool

pytestmark = pytest.mark.host

CHAIN = """
    #define KEPT __attribute__((noinline))
    volatile int sink;
    KEPT int last(int n) { return sink = n; }
    KEPT int leaf(int n) { volatile int room[40]; room[n] = last(n); return last(room[n] + n); }
    KEPT int middle(int n) { return leaf(n) * 2 + n; }
    int main(int one, char **words) { return middle(one) != 5; }"""
NO_TABLES = "-O2 -g0 -fno-asynchronous-unwind-tables"


def names(event):
    return [frame.get("symbol") for frame in event["ustack"]]


def is_cut(event):
    return "ustack" in event.get("cut", [])


def at_each_instruction(sonde, app, function, listed=None):
    listing = tool("objdump", f"--disassemble={function}", listed or app)
    addresses = re.findall(r"^ +([0-9a-f]+):\t.*\t", listing, re.M)
    events = sonde.trace("-U", *(f"{app}:0x{address}" for address in addresses), run=app)
    assert len(events) >= 8
    return events


@pytest.mark.parametrize("place", ["own", "zlib", "zlib-gnu", "separate"])
def test_tables_only_in_debug_frame(sonde, program, place):
    # The realigned stack is beyond what the code alone would tell.
    app = program(CHAIN.replace("return leaf", "_Alignas(64) volatile int a = n; return a * leaf"),
                  NO_TABLES + " -g")
    if place == "separate":
        tool("objcopy", "--only-keep-debug", "--compress-debug-sections", app, f"{app}.debug")
        tool("objcopy", "--strip-all", f"--add-gnu-debuglink={app}.debug", app)
    elif place != "own":
        tool("objcopy", f"--compress-debug-sections={place}", app)
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    assert names(event)[:3] == ["leaf", "middle", "main"] and not is_cut(event)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O2", NO_TABLES + " -fno-omit-frame-pointer"],
                         ids=["tables", "frame-pointers"])
def test_every_instruction_of_a_c_function(sonde, program, compiler, flags):
    app = program(CHAIN, flags, compiler=compiler)
    for event in at_each_instruction(sonde, app, "leaf"):
        assert names(event)[:3] == ["leaf", "middle", "main"] and not is_cut(event)


def test_rules_of_a_discarded_function_are_not_applied_to_others(sonde, program):
    unused = 'void unused(void) { volatile int room[99]; *room = 1; __asm__(".skip 9000"); }\n'
    app = program(unused + CHAIN, NO_TABLES + " -g -ffunction-sections -Wl,--gc-sections "
                  "-mno-red-zone -fno-toplevel-reorder")
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    assert names(event)[:3] == ["leaf", "middle", "main"]


def test_no_caller_is_skipped_in_code_without_tables_or_frame_pointers(sonde, program):
    keeps_one = '__attribute__((optimize("no-omit-frame-pointer"))) int main'
    app = program(CHAIN.replace("int main", keeps_one), NO_TABLES)
    for event in at_each_instruction(sonde, app, "leaf"):
        stack = names(event)[:3]
        assert stack == ["leaf", "middle", "main"][:len(stack)]
        assert len(stack) == 3 or is_cut(event)


def test_every_instruction_of_a_stripped_go_function(sonde, program):
    app = program("""package main
        //go:noinline
        func last(n int) int { return n }
        //go:noinline
        func leaf(n int) int { var room [4]int; room[n&3] = last(n); return room[1] }
        //go:noinline
        func middle(n int) int { return leaf(n) + 1 }
        func main() { middle(1) }""", language="go")
    stripped = app.with_name("stripped")
    tool("strip", "--keep-symbol=leaf", "-o", stripped, app)
    for event in at_each_instruction(sonde, stripped, "main.leaf", listed=app):
        assert not is_cut(event)
        assert names(event) == [
            "main.leaf", "main.middle", "main.main", "runtime.main", "runtime.goexit"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["", "-fno-omit-frame-pointer", "-O0", "-fstack-protector-all"])
def test_callers_with_neither_tables_nor_symbols(sonde, program, compiler, flags):
    app = program(CHAIN, f"{NO_TABLES} -no-pie {flags}", compiler=compiler)
    stripped = app.with_name("stripped")
    tool("strip", "--keep-symbol=leaf", "-o", stripped, app)
    for event in at_each_instruction(sonde, stripped, "leaf", listed=app):
        named = tool("addr2line", "-f", "-e", app, *(f["addr"] for f in event["ustack"][:3]))
        assert named.split()[::2] == ["leaf", "middle", "main"] and not is_cut(event)
