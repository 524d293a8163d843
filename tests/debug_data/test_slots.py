"""In optimised code, LLVM gives a parameter whose address is taken only its slot on the stack.

The slot may start with another value or hold an address, and callers may not pass the parameter.
"""

import platform
import subprocess
from pathlib import Path

import pytest

from harness.probing import tool

pytestmark = [pytest.mark.host,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code is read")]

RUSTUP = Path.home() / ".cargo/bin/rustc"

# Each function gets a = (11, 12) and b = 21, and takes a's address after its statement.
C = """
    #include <stdlib.h>
    typedef struct { long x, y; } pair;
    __attribute__((noinline)) void keep(void *p) { __asm__ volatile("" :: "r"(p) : "memory"); }
    #define DEFINE(name, statement) LINKAGE __attribute__((noinline)) \\
        void name(pair a, long b) { statement; keep(&a); keep(&b); }
    DEFINE(plain, )
    DEFINE(fixed, )
    DEFINE(bumped, a.x++)
    DEFINE(swapped, a = ((pair){ a.y, a.x }))
    DEFINE(halved, a.y = b)
    DEFINE(copied, a = ((pair){ b, b }))
    DEFINE(literal, a = ((pair){ (long)"text", 4 }))
    DEFINE(later, a = ((pair){ rand(), rand() }))
    int main(int n, char **words) {
        pair a = { 10 + n, 11 + n };
        long b = 20 + n;
        plain(a, b); fixed((pair){ 11, 12 }, b); bumped(a, b); swapped(a, b); halved(a, b);
        copied(a, b); literal(a, b); later(a, b);
    }"""

RUST = """
    #![allow(unused)]
    #[inline(never)] fn keep<T>(p: &T) { unsafe { std::arch::asm!("/* {} */", in(reg) p) } }
    #[inline(never)] fn plain(a: i64, b: i64) { keep(&a); keep(&b) }
    #[inline(never)] fn fixed(a: i64, b: i64) { keep(&b); keep(&a) }
    #[inline(never)] fn bumped(mut a: i64, b: i64) { a += 1; keep(&a); keep(&b) }
    #[inline(never)] fn swapped(mut a: (i64, i64), b: i64) { a = (a.1, a.0); keep(&a); keep(&b) }
    #[inline(never)] fn copied(mut a: i64, b: i64) { a = b; keep(&a) }
    #[inline(never)] fn literal(mut a: &str, b: i64) { a = "other"; keep(&a); keep(&b) }
    #[inline(never)]
    fn later(mut a: i64, b: i64) { a = std::process::id() as i64; keep(&a); keep(&b) }
    fn main() {
        let n = std::env::args().count() as i64;
        let (a, b) = (10 + n, 20 + n);
        plain(a, b); fixed(11, b); bumped(a, b); swapped((a, a + 1), b); copied(a, b);
        literal(&"abc"[n as usize..], b); later(a, b);
    }"""


def check(sonde, app, prefix, allowed):
    """`allowed` has, for each function, the values of `a` that are right."""
    for kind in "", "r:":
        events = sonde.trace(*(f"{kind}{app}:{prefix}{name} a, b" for name in allowed), run=app)
        found = {event["event"].removeprefix(prefix): event["fields"] for event in events}
        for name, values in allowed.items():
            assert found[name]["a"] in values and found[name]["b"] == 21, (kind, name)


@pytest.mark.parametrize("linkage", ["static", "extern"])
def test_a_struct_of_c(sonde, program, linkage):
    app = program(C, f"-O2 -DLINKAGE={linkage}", compiler="clang")
    whole = {"x": 11, "y": 12}
    check(sonde, app, "", {
        **dict.fromkeys(["plain", "bumped", "swapped"], [whole]),
        "halved": [whole, {"x": 11, "y": None}],
        **dict.fromkeys(["fixed", "copied", "literal", "later"], [whole, None])})


@pytest.mark.parametrize("linkage", ["static", "extern"])
def test_a_struct_in_a_function_that_makes_no_frame(sonde, program, linkage):
    """Its slot is below the stack pointer, and DWARF may give that from the very entry."""
    app = program(C.replace("noinline)) void keep", "always_inline)) static void keep"),
                  f"-O2 -DLINKAGE={linkage}", compiler="clang")
    right = [{"x": 11, "y": 12}, {"x": 11, "y": None}, {"x": None, "y": 12}, None]
    check(sonde, app, "", {
        "plain": right[:1],
        **dict.fromkeys(["bumped", "swapped", "halved", "fixed", "copied", "literal"], right)})


@pytest.mark.parametrize("flags", ["-DLINKAGE=static", "-DLINKAGE=extern -flto -fuse-ld=lld"])
def test_a_register_that_the_optimiser_has_given_to_another_value(sonde, program, flags):
    """The functions read the registers in which the convention has `p` and `a.y`."""
    app = program("""typedef struct { long x, y; } pair;
        volatile long sink;
        LINKAGE __attribute__((noinline)) void pointed(long *p) { sink = *p; }
        LINKAGE __attribute__((noinline)) void halves(pair a, pair b) { sink = a.x; sink = b.y; }
        int main(int n, char **words) {
            long value = 40 + n;
            pointed(&value);
            halves((pair){ 10 + n, 11 + n }, (pair){ 20 + n, 21 + n });
        }""", f"-O3 {flags}", compiler="clang")
    pointed, halves = sonde.trace(f"{app}:pointed p", f"{app}:halves a.x, a.y, b.x, b.y", run=app)
    # Not every version of clang passes the value in place of the pointer.
    has_pointer = "(%rdi)" in tool("objdump", "--disassemble=pointed", app)
    assert (pointed["fields"]["p"] is not None) == has_pointer
    assert list(halves["fields"].values()) == [11, None, None, 22]


@pytest.mark.parametrize("compiler", [
    "/usr/bin/rustc", pytest.param(RUSTUP, marks=pytest.mark.thorough)], ids=["debian", "rustup"])
def test_the_values_of_rust(sonde, program, scratch, compiler):
    if not Path(compiler).exists():
        pytest.skip("there is no such compiler")
    app = program("int main(void) {}")
    (scratch / "app.rs").write_text(RUST)
    subprocess.run([compiler, "-g", "-O", "-o", app, scratch / "app.rs"], check=True)
    check(sonde, app, "app::", {
        "plain": [11], "fixed": [11], "bumped": [11], "swapped": [{"__0": 11, "__1": 12}, None],
        "copied": [11, None], "literal": ["bc", None], "later": [11, None]})


FAR = {"c++": """#include <cstdio>
    #include <string>
    __attribute__((noinline))
    void far(long a, long b, long c, long d, long e, long f, std::string text, long last) {
        printf("%ld %ld %ld %ld %ld %ld\\n", a, b, c, d, e, f);
        printf("%s %ld\\n", text.c_str(), last);
    }
    int main(int n, char **) { far(n, n, n, n, n, n, "text", n + 6); }""", "rust": """
    #[inline(never)]
    fn far(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, text: String, last: usize) {
        println!("{} {} {} {} {} {}", a, b, c, d, e, f);
        println!("{} {}", text, last);
    }
    fn main() {
        let n = std::env::args().count();
        far(n, n, n, n, n, n, "text".repeat(n), n + 6);
    }"""}


@pytest.mark.parametrize("language, flags", [
    ("c++", "-O2"), ("c++", "-O2 -fno-omit-frame-pointer"), ("rust", "-O")])
def test_a_value_whose_address_is_passed_on_the_stack(sonde, program, scratch, language, flags):
    """DWARF says that the slot holds the value."""
    if language == "rust":
        app, name = program("int main(void) {}"), "app::far"
        (scratch / "app.rs").write_text(FAR[language])
        subprocess.run(["/usr/bin/rustc", "-g", flags, "-o", app, scratch / "app.rs"], check=True)
    else:
        app, name = program(FAR[language], flags, compiler="clang++"), "far"
    events = sonde.trace(f"{app}:{name} text, last", f"{app}:{name}@+2 text", run=app)
    assert [event["fields"] for event in events] == [{"text": "text", "last": 7}, {"text": "text"}]
