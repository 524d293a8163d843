"""Frames have the files, lines and inlined calls that addr2line gives, in every format."""

import re

import pytest

from harness.probing import tool

pytestmark = pytest.mark.host

HEADER = """void leaf(void);
extern volatile int sink;
static inline __attribute__((always_inline)) void inner(void) {
    leaf();
    sink++;
}
"""
SOURCE = """#include "inner.h"
volatile int sink;
__attribute__((noinline)) void leaf(void) { sink = 1; }
static inline __attribute__((always_inline)) void wrapper(void) {
    sink++;
    inner();
}
__attribute__((noinline)) void outer(void) {
    sink++;
    wrapper();
    sink++;
}
int main(void) {
    outer();
    return 0;
}
"""
PLACES = [("leaf", 3, False), ("inner", 4, True), ("wrapper", 6, True), ("outer", 10, False),
          ("main", 14, False)]


def build_app(program, flags="", compiler="gcc"):
    return program(SOURCE, f"-O2 {flags}", compiler=compiler, files={"inner.h": HEADER})


def places(stack):
    return [(f.get("symbol"), f.get("line"), f.get("inlined", False)) for f in stack]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-gdwarf-4"), ("gcc", "-flto"), ("clang", "")])
def test_lines_and_inlined_calls_are_those_of_addr2line(sonde, program, compiler, flags):
    app = build_app(program, f"-no-pie {flags}", compiler)
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    stack = event["ustack"][:5]
    assert places(stack) == PLACES
    calls = [hex(int(stack[index]["addr"], 16) - 1) for index in (3, 4)]
    # After link-time optimization, GNU's addr2line calls the file "<artificial>".
    judge = "llvm-addr2line" if flags == "-flto" else "addr2line"
    judged = tool(judge, "-f", "-i", "-e", app, stack[0]["addr"], *calls)
    assert re.findall(r"(\w+)\n(\S+):(\d+)", judged) == [
        (f["symbol"], f["file"], str(f["line"])) for f in stack]


def test_lines_from_a_separate_debug_file(sonde, program):
    app = build_app(program)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", app, f"{app}.debug")
    tool("objcopy", "--strip-debug", f"--add-gnu-debuglink={app}.debug", app)
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    assert places(event["ustack"][:5]) == PLACES


@pytest.mark.parametrize("packed", [False, True], ids=["dwo", "dwp"])
def test_lines_from_split_dwarf(sonde, scratch, packed):
    (scratch / "app.c").write_text(SOURCE)
    (scratch / "inner.h").write_text(HEADER)
    app = scratch / "app"
    tool("gcc", "-O2", "-gdwarf-4", "-gsplit-dwarf", "-o", app, scratch / "app.c")
    if packed:
        tool("dwp", "-e", app)
        (split,) = scratch.glob("*.dwo")
        split.unlink()
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    assert places(event["ustack"][:5]) == PLACES
    assert event["ustack"][2]["file"] == str(scratch / "app.c")


def test_stripped_go_has_the_frames_that_its_runtime_reports(sonde, program):
    app = program("""package main
        import ("fmt"; "runtime")
        //go:noinline
        func leaf() {
            pcs := make([]uintptr, 9)
            for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)]), true; more; {
                var f runtime.Frame
                f, more = frames.Next()
                fmt.Println(f.Function, f.File, f.Line)
            }
        }
        func inner() { leaf() }
        func wrapper() { inner() }
        func main() { wrapper() }""", language="go")
    tool("strip", app)
    events = sonde.trace("-U", f"{app}:main.leaf", run=app)
    stack = events[0]["ustack"][1:]
    assert [f"{f['symbol']} {f['file']} {f['line']}" for f in stack] == events.stdout.splitlines()
    assert [f["symbol"] for f in stack if f.get("inlined")] == ["main.inner", "main.wrapper"]


def test_text_line_keeps_its_start_and_max_stack_counts_real_frames(sonde, program):
    app = build_app(program)
    text = sonde.run("trace", "-U", "--max-stack", "2", f"{app}:leaf", "--", app).stdout
    frame = rf"^\s+(\w+)\+0x\w+ \[{app.name}\] at \S+:(\d+)( \(inlined\))?$"
    assert re.findall(frame, text, re.M) == [
        (name, str(line), " (inlined)" * inlined) for name, line, inlined in PLACES[:4]]
    assert "[truncated]" in text


def test_aggregate_and_recording_keep_the_lines_once_the_program_is_gone(sonde, program):
    app = build_app(program)
    (row,) = sonde.trace(f"{app}:leaf count() by $ustack", run=app)
    assert places(next(iter(row["keys"].values()))[:5]) == PLACES
    assert sonde.run("record", "-o", "kept", "-U", f"{app}:leaf", "--", app).returncode == 0
    app.unlink()
    (event,) = sonde.json("report", "kept")
    assert places(event["ustack"][:5]) == PLACES


def test_frame_with_no_name_has_its_offset_in_the_file(sonde, program):
    app = build_app(program, "-Wl,--export-dynamic-symbol=leaf")
    stripped = app.with_name("stripped")
    tool("strip", "-o", stripped, app)
    (event,) = sonde.trace("-U", f"{stripped}:leaf", run=stripped)
    frame = event["ustack"][2]
    assert "symbol" not in frame and frame["module"] == str(stripped)
    assert tool("addr2line", "-f", "-e", app, hex(frame["offset"] - 1)).split()[0] == "main"
    text = sonde.run("trace", "-U", f"{stripped}:leaf", "--", stripped).stdout
    assert f"[unknown] [stripped] offset {frame['offset']:#x}\n" in text


def test_frame_that_a_signal_interrupted_has_its_own_line(sonde, program):
    app = program("""#include <signal.h>
        #include <unistd.h>
        void handler(int number) { _exit(0); }
        int main(void) {
            signal(SIGILL, handler);
            __builtin_trap();
        }""")
    (event,) = sonde.trace("-U", f"{app}:handler", run=app)
    assert ("main", 6, False) in places(event["ustack"])


def test_huge_debug_data_is_read_only_when_asked_for(sonde, program, scratch):
    app = build_app(program, "-Wl,--build-id")
    with open(scratch / "zeros", "wb") as zeros:
        zeros.truncate(70 << 20)
    tool("objcopy", f"--add-section=.debug_macinfo={scratch}/zeros", app)
    tool("objcopy", "--compress-debug-sections", app)
    events = sonde.trace("-U", "t:syscalls:sys_enter_exit_group", run=app)
    assert f"pass -s {app}" in events.stderr
    (event,) = sonde.trace("-U", "-s", str(app), f"{app}:leaf", run=app)
    assert places(event["ustack"][:5]) == PLACES
