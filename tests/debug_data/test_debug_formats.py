"""However a toolchain stores debug data, sonde reads it or names it as the cause."""

import pytest

from harness.probing import messages, refusal, tool

pytestmark = pytest.mark.host

FILES = {
    "job.h": "struct job { long pad; int id; }; int load(struct job job, int width);",
    "main.cc": """#include "job.h"
        int unused(int n) { for (int i = 0; i < n; i++) n += load({}, i); return n; }
        int main(int one, char **) { return load({ 0, one + 6 }, one + 639) != 1287; }""",
    "load.cc": """#include "job.h"
        volatile int sink = 5;
        static inline __attribute__((always_inline)) void put(int n) { sink = n; }
        __attribute__((noinline, used)) int load(job job, int width) {
            put(width);
            int twice = sink * 2;
            sink = twice;
            return twice + job.id;
        }""",
}


def build(scratch, compiler, flags):
    for name, text in FILES.items():
        (scratch / name).write_text(text)
    for name in "main", "load":
        tool(compiler, "-g", "-O1", "-w", *flags.split(), "-c", scratch / f"{name}.cc",
             "-o", scratch / f"{name}.o")
    tool(compiler, "-O1", *flags.split(), scratch / "main.o", scratch / "load.o",
         "-o", scratch / "app")
    return scratch / "app"


def check(sonde, app):
    events = sonde.trace(f"{app}:main one", f"{app}:load job.id, width, sink", f"{app}:put n",
                         f"{app}:load.cc@7 twice", run=app)
    assert sorted(messages(events)) == [
        "load job.id=7 width=640 sink=5", "load twice=1280", "main one=1", "put n=640"]


COLLECTED = "-ffunction-sections -Wl,--gc-sections"


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-gz=zlib"), ("g++", "-gz=zlib-gnu"), ("g++", "-gdwarf64"), ("clang++", "-gdwarf64"),
    ("clang++", "-gdwarf64 -gdwarf-4"), ("clang++", "-gdwarf64 -gz=zlib"),
    ("g++", "-fdebug-types-section"), ("g++", "-fdebug-types-section -gdwarf-4"),
    ("clang++", "-fdebug-types-section"),
    ("clang++", "-gsplit-dwarf"), ("g++", "-gdwarf-2"), ("g++", "-flto"),
    ("clang++", "-flto=thin -fuse-ld=lld"), ("g++", COLLECTED),
    ("g++", f"{COLLECTED} -fuse-ld=gold"), ("clang++", f"{COLLECTED} -fuse-ld=lld"),
    ("g++", f"{COLLECTED} -fuse-ld=mold")])
def test_debug_data_is_read(sonde, scratch, compiler, flags):
    check(sonde, build(scratch, compiler, flags))


@pytest.mark.parametrize("compiler, version, packer", [
    ("g++", 4, "dwp"), ("clang++", 4, "llvm-dwp"), ("clang++", 5, "llvm-dwp")])
def test_a_package_is_read_and_a_missing_one_named(sonde, scratch, compiler, version, packer):
    app = build(scratch, compiler, f"-gsplit-dwarf -gdwarf-{version}")
    parts = [scratch / "main.dwo", scratch / "load.dwo"]
    tool(packer, "-o", scratch / "app.dwp", *parts)
    for part in parts:
        part.unlink()
    check(sonde, app)
    package = (scratch / "app.dwp").read_bytes()
    (scratch / "app.dwp").write_bytes(package[:len(package) // 2])
    for probe in "load width", "load.cc@7":
        assert "main.dwo, which is missing" in refusal(sonde, f"{app}:{probe}")


def test_split_type_units_are_read_or_named(sonde, scratch):
    app = build(scratch, "g++", "-gsplit-dwarf -fdebug-types-section")
    done = sonde.run("trace", f"{app}:load job.id", "--", app, check=False)
    assert "job.id=7" in done.stdout or "-fdebug-types-section" in done.stderr


@pytest.mark.parametrize("mode", [0o755, 0o777], ids=["mapped", "read"])
def test_zstd_is_read_and_its_damage_named(sonde, scratch, mode):
    app = build(scratch, "g++", "")
    tool("objcopy", "--compress-debug-sections=zstd", app)
    app.chmod(mode)
    check(sonde, app)
    magic = b"\x28\xb5\x2f\xfd"
    assert magic in app.read_bytes()
    app.write_bytes(app.read_bytes().replace(magic, bytes(4)))
    assert "is damaged" in refusal(sonde, f"{app}:load width")


@pytest.mark.parametrize("compiler, flags", [("g++", "-g1"), ("clang++", "-gline-tables-only")])
def test_lines_alone_are_used_and_named(sonde, scratch, compiler, flags):
    app = build(scratch, compiler, flags)
    assert len(sonde.trace(f"{app}:load.cc@7", f"{app}:put", run=app)) == 2
    assert "has lines but no variables" in refusal(sonde, f"{app}:load width")


def test_a_table_of_lines_that_cannot_be_read_is_named(sonde, scratch):
    app = build(scratch, "g++", "")
    (scratch / "junk").write_bytes(b"\xfe" * 4096)
    tool("objcopy", f"--update-section=.debug_line={scratch / 'junk'}", app)
    assert "cannot read the lines" in refusal(sonde, f"{app}:load.cc@7")
