"""A value in code that several functions share has its own type, or none."""

import re
import subprocess

import pytest

pytestmark = pytest.mark.host

TEMPLATES = """
    volatile long sink;
    template <class T> __attribute__((noinline))
    T show(T value, long id) { sink = id; return value; }
    extern "C" __attribute__((noinline)) long minus(long a, long b) { sink = a; return a - b; }
    extern "C" __attribute__((noinline)) long less(long b, long a) { sink = b; return b - a; }
    int main(int n, char **) {
        sink = show<int>(-n, 1); sink = show<unsigned>(-n, 2); sink = show<long>(-n, 3);
        sink = minus(n, 5); sink = less(n + 1, 7);
    }"""

GENERICS = """
    use std::ptr::read_volatile;
    #[inline(never)] fn show<T: Copy>(value: T, id: i16) -> T {
        unsafe { read_volatile(&id); read_volatile(&value) }
    }
    #[inline(never)] fn wrap<T: Copy>(value: T) -> T {
        let got = inner(value); unsafe { read_volatile(&got) }
    }
    #[inline(never)] fn inner<T: Copy>(value: T) -> T {
        unsafe { read_volatile(&value); read_volatile(&value) }
    }
    fn main() {
        let n = std::env::args().count() as i16;
        println!("{} {} {}", show(-n as i32, n), show(-n as u32, n + 1), show(-n as i64, n + 2));
        println!("{} {}", wrap(-n as i8), wrap(-n as u8));
    }"""


def values(events):
    return [list(event["fields"].values()) for event in events]


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_functions_that_the_linker_has_folded(sonde, program, linker):
    app = program(TEMPLATES, f"-O1 -ffunction-sections -fuse-ld={linker} -Wl,--icf=all",
                  compiler="g++")
    events = sonde.trace(f"r:{app}:show value, id, retval, arg1", run=app)
    assert values(events) == [[None, 1, None, None], [None, 2, None, None], [-1, 3, -1, -1]]
    assert "other types" in events.stderr
    # The second call is the one of less(), and the probe cannot tell it from the first.
    assert values(sonde.trace(f"{app}:less a, b", run=app))[1] in ([7, 2], [None, None])
    assert values(sonde.trace(f"{app}:minus a, b", run=app))[0] in ([1, 5], [None, None])
    assert values(sonde.trace(f"{app}:show(short value) value", run=app)) == [[-1]] * 3


@pytest.mark.parametrize("flags", ["-Copt-level=0", "-Copt-level=2",
                                   "-Copt-level=2 -Csymbol-mangling-version=v0"])
def test_instances_that_rustc_has_merged(sonde, program, scratch, flags):
    app = program("int main(void) {}")
    (scratch / "app.rs").write_text(GENERICS)
    subprocess.run(["/usr/bin/rustc", "-g", *flags.split(), "-o", app, scratch / "app.rs"],
                   check=True)
    events = sonde.trace(f"r:{app}:app::show value, id, retval", f"{app}:app::inner value", run=app)
    if flags.endswith("=0"):
        assert values(events) == [[-1, 1, -1], [2**32 - 1, 2, 2**32 - 1], [-1, 3, -1], [-1], [255]]
        return
    assert values(events) == [[None, 1, None], [None, 2, None], [-1, 3, -1], [None], [None]]
    kind, symbol = re.search(r"code of show<(.32)>.* its symbol, (\S+)", events.stderr).groups()
    assert values(sonde.trace(f"{app}:{symbol} value", run=app)) == [
        [-1 if kind == "i32" else 2**32 - 1]] * 2
