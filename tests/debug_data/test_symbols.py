"""Functions keep their names, whatever compilers, linkers and strippers have done to a file."""

import re
import struct

import pytest

from harness.probing import messages, refusal

pytestmark = pytest.mark.host

GO = """package main
    IMPORT
    //go:noinline
    func part(n int) int { return n + 1 }
    func main() { println(part(6)) }"""


def remove_sections(path):
    """Does what sstrip does to the ELF header."""
    data = bytearray(path.read_bytes())
    data[0x28:0x30], data[0x3c:0x40] = bytes(8), bytes(4)
    path.write_bytes(data)
    return path


def forget_start_of_text(path):
    """Makes the table of a Go program like that of Go 1.26."""
    data = bytearray(path.read_bytes())
    (header,) = [match.start() for match in re.finditer(rb"[\xf0\xf1]\xff\xff\xff\0\0.\x08", data)
                 if 0 < struct.unpack_from("Q", data, match.start() + 8)[0] < 100_000]
    data[header + 24:header + 32] = bytes(8)
    copy = path.with_name("newer")
    copy.write_bytes(data)
    return copy


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_stripped_go_program_from_an_external_linker(sonde, program, linker):
    app = program(GO.replace("IMPORT", 'import "C"'), [
        "-buildmode=pie", f"-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld={linker}"],
        language="go")
    assert messages(sonde.trace(f'{app}:main.part "%d", arg1', run=app)) == ["main.part 6"]


def test_go_table_without_the_start_of_the_text(sonde, program):
    app = program(GO.replace("IMPORT", ""), ["-ldflags=-s -w"], language="go")
    # This Go's runtime would refuse to run the changed file.
    listed = sonde.run("list", f"{forget_start_of_text(app)}:main.par*").stdout
    assert "main.part" in listed


def test_go_program_without_sections(sonde, program):
    app = remove_sections(program(GO.replace("IMPORT", ""), ["-ldflags=-s -w"], language="go"))
    assert messages(sonde.trace(f'{app}:main.part "%d", arg1', run=app)) == ["main.part 6"]


def test_stripped_go_function_is_not_doubled_by_its_wrapper(sonde, program):
    app = program(GO.replace("IMPORT", ""), ["-ldflags=-s -w"], language="go")
    # The runtime's first assembly calls this once, with argc.
    events = sonde.trace(f'{app}:runtime.args "%d", (int)arg1', run=[app, "a", "b"])
    assert messages(events) == ["runtime.args 3"]


@pytest.mark.parametrize("hashes", ["gnu", "sysv"])
def test_library_without_sections_has_its_exports_and_unwind_tables(sonde, program, hashes):
    library = program("""
        __attribute__((noipa)) int inner(int n) { return n + 1; }
        int outer(int n) { return inner(n) * 2; }""", f"-O2 -Wl,--hash-style={hashes}", shared=True)
    app = program("int outer(int); int main(void) { return outer(4) != 10; }", [library])
    remove_sections(library)
    events = sonde.trace("-U", f'{library}:outer "%d", arg1', f'{library}:inner "%d", arg1',
                         run=app)
    assert messages(events) == ["outer 4", "inner 4"]
    assert [frame["symbol"] for frame in events[1]["ustack"][:3]] == ["inner", "outer", "main"]


def test_packed_program_is_refused_as_such(sonde, program):
    app = remove_sections(program("int main(void) {}"))
    data = bytearray(app.read_bytes())
    data[0x3f0:0x3f4] = b"UPX!"
    app.write_bytes(data)
    assert "packed by UPX" in refusal(sonde, f"{app}:main")


def test_suffixes_that_only_make_a_name_unique(sonde, program):
    suffixes = [".llvm.123", ".lto_priv.0", ".__uniq.42", ".__uniq.42.llvm.7", ".12", ".cfi"]
    source = "".join(f"""
        void plain{i}(int) __asm__("work{suffix}"); void plain{i}(int) {{}}
        void mangled{i}(int) __asm__("_ZN3net4workEi{suffix}"); void mangled{i}(int) {{}}
        """ for i, suffix in enumerate(suffixes))
    calls = "".join(f"plain{i}({i}), mangled{i}({i});" for i in range(len(suffixes)))
    app = program(f"""{source}
        void cold(int) __asm__("work.cold.1"); void cold(int) {{}}
        int main() {{ {calls} cold(99); }}""", "-g0", language="c++")
    events = sonde.trace("-U", f'{app}:work "%d", arg1', f'{app}:net::work "%d", arg1', run=app)
    assert messages(events) == [
        f"{name} {i}" for i in range(len(suffixes)) for name in ("work", "net::work")]
    assert [event["ustack"][0]["symbol"] for event in events[1::2]] == [
        f"net::work{suffix}" for suffix in suffixes]


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_function_with_a_version_for_each_processor(sonde, program, compiler):
    app = program("""
        __attribute__((target_clones("avx2", "default"))) int sum(int n) { return n + 1; }
        int main(void) { return sum(6) != 7; }""", "-O1", compiler=compiler)
    assert [event["message"] for event in sonde.trace(f'{app}:sum "%d", arg1', run=app)] == ["6"]
    events = sonde.trace(f'{app}:su* "%d", arg1', run=app)
    assert [event["message"] for event in events if "resolver" not in event["event"]] == ["6"]


def test_helpers_that_the_compiler_makes_are_not_the_function(sonde, program):
    app = program("""
        __attribute__((target("default"))) int pick(int n) { return n; }
        __attribute__((target("sse2"))) int pick(int n) { return n; }
        volatile int sink;
        void spread(int n) {
            #pragma omp parallel num_threads(2)
            sink = n;
        }
        int main() { spread(pick(4) + 1); }""", "-fopenmp", language="c++")
    events = sonde.trace(f'{app}:pick "%d", arg1', f'{app}:spread "%d", arg1', run=app)
    assert [event["message"] for event in events] == ["4", "5"]


def test_rust_methods_in_either_mangling(sonde, program):
    symbols = [
        "_ZN4shop4Cart3add17h0123456789abcdefE",
        "_RNvMCs1_4shopNtB2_4Cart3add",
        "_ZN42_$LT$shop..Cart$u20$as$u20$shop..Price$GT$5total17h0123456789abcdefE",
        "_RNvXCs1_4shopNtB2_4CartNtB2_5Price5total",
        "_RNvMCs1_4shopINtB2_3BoxlE4open.llvm.123",
        "_ZN4shop4more28_$LT$impl$u20$shop..Cart$GT$3add17h0123456789abcdefE",
    ]
    source = "".join(f'void f{i}(int) __asm__("\\"{symbol}\\""); void f{i}(int n) {{}}'
                     for i, symbol in enumerate(symbols))
    app = program(source + "int main() { f0(0), f1(1), f2(2), f3(3), f4(4), f5(5); }", "-g0")

    def hits(name):
        return messages(sonde.trace(f'{app}:"{name}" "%d", arg1', run=app))

    for name in "shop::Cart::add", "<shop::Cart>::add", "Cart::add":
        assert hits(name) == [
            "shop::Cart::add 0", "shop::Cart::add 1", "shop::more::<impl shop::Cart>::add 5"]
    assert hits("shop::Box::open") == ["shop::Box<i32>::open 4"]
    total = "<shop::Cart as shop::Price>::total"
    for name in total, "shop::Cart::total", "shop::Price::total", "Cart::total":
        assert hits(name) == [f"{total} 2", f"{total} 3"]
