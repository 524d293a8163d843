"""Whatever convention a function has, an argument shows its value or that it has none."""

import platform
import pytest

from harness.probing import tool

pytestmark = pytest.mark.host

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]
PRELUDE = """
    #ifdef __clang__
    #define APART __attribute__((noinline))
    #else
    #define APART __attribute__((noipa))
    #endif
    #define KEEP(value) __asm__ volatile("" :: "g"(value) : "memory")
    """
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86's own conventions")


def values(events):
    return [(event["event"], *event["fields"].values()) for event in events]


def check(sonde, app, names, without_first=()):
    """Each function takes `first` as 11 and `last` as 33, around whatever is being tried."""
    expected = [(name, None if name in without_first else 11, 33) for name in names]
    assert values(sonde.trace(*(f"{app}:{name} first, last" for name in names),
                              run=app)) == expected
    # A return probe reads its parameters at the very entry, where DWARF may not locate them.
    events = values(sonde.trace(*(f"r:{app}:{name} first, last" for name in names), run=app))
    assert len(events) == len(names)
    for name, first, last in events:
        assert first in (11, None) and last in (33, None), name


CLASSES = {
    "defaulted": "long v; defaulted() {} defaulted(const defaulted &o, int = 0) : v(o.v) {}",
    "two": "long v; two() {} two(const two &o, int extra) : v(o.v + extra) {}",
    "holder": "defaulted inner;",
    "empty": "",
    "hollow": "empty a[24];",
    "trivial": "long v, w; ~trivial() {}",
    "large": "long v[3];",
    "wide": "__int128 v;",
    "text": "std::string v;",
    "dynamic": "virtual void f() {}",
}


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_classes_do_not_shift_other_arguments(sonde, program, compiler, level):
    source = PRELUDE + "#include <string>\n#include <sstream>\n" + "".join(
        f"struct {'[[clang::trivial_abi]]' * (name == 'trivial')} {name} {{ {members} }};\n"
        for name, members in CLASSES.items())
    types = {name: name for name in CLASSES} | {"string": "std::string",
                                                "stream": "std::ostringstream"}
    calls = ""
    for name, kind in types.items():
        source += f"""
            APART void take_{name}(long first, {kind} it, long last) {{
                KEEP(first); KEEP(&it); KEEP(last);
            }}
            APART {kind} make_{name}(long first, long last) {{
                KEEP(first); KEEP(last);
                return {kind}();
            }}"""
        calls += f"take_{name}(11, {kind}(), 33); make_{name}(11, 33);"
    source += """
        struct top { long v = 0; };
        struct middle : virtual top { APART middle(long first, long last); };
        middle::middle(long first, long last) { KEEP(first); KEEP(last); KEEP(this); }
        struct bottom : middle { bottom() : middle(11, 33) {} };"""
    app = program(f"{source} int main() {{ {calls} bottom it; }}",
                  f"{level} -std=c++17 -w -lstdc++", compiler=compiler, language="c++")
    check(sonde, app, [f"{verb}_{name}" for name in types for verb in ("take", "make")])
    # The constructor for a base class has a hidden parameter, for its vtables.
    assert set(values(sonde.trace(f"{app}:middle::middle first, last", run=app))) == {
        ("middle::middle", 11, 33)}


def c_program(cases):
    """A case is the function's attributes and result, and its middle parameters and arguments."""
    source = PRELUDE + """
        struct __attribute__((packed)) packed { char c; long v; };
        struct __attribute__((aligned(32))) aligned { long v; };
        struct pair { long a, b; };
        struct big { long v[4]; };
        APART void old(first, a, b, c, d, e, f, g, h, i, last)
            long first, last; float a, b, c, d, e, f, g, h, i;
        { KEEP(first); KEEP(last); }
        """
    calls = "old(11L, 1., 2., 3., 4., 5., 6., 7., 8., 9., 33L);"
    for name, (heading, parameters, arguments) in cases.items():
        uses = "".join(f"KEEP(&{part.split()[-1]});" for part in parameters.split(",") if part)
        result = "" if heading.endswith("void") else "return (struct pair){ 1, 2 };"
        source += f"""APART {heading} {name}(long first, {parameters} long last) {{
            KEEP(first); KEEP(last); {uses} {result} }}\n"""
        calls += f"{name}(11, {arguments} 33);"
    return f"{source} int main(void) {{ {calls} }}"


C_CASES = {
    "packed": ("void", "struct packed p,", "(struct packed){},"),
    "aligned": ("void", "long a, long b, long c, long d, long e, long f, struct aligned p,",
                "1, 2, 3, 4, 5, 6, (struct aligned){},"),
    "complex": ("void", "_Complex long double z, long double x,", "1, 2,"),
    "paired": ("struct pair", "char c,", "1,"),
}
MICROSOFT = "__attribute__((ms_abi))"
X86_64_CASES = {
    "wide": ("void", "long a, long b, long c, long d, __int128 w,", "1, 2, 3, 4, 5,"),
    "spilled": ("void", "long a, long b, long c, long d, long e, long f, __int128 w,",
                "1, 2, 3, 4, 5, 6, 7,"),
    "microsoft": (f"{MICROSOFT} void", "", ""),
    "microsoft_big": (f"{MICROSOFT} struct pair", "struct big b, double d, int i,",
                      "(struct big){}, 1, 2,"),
}
I386_CASES = {
    "one": ("__attribute__((regparm(1))) void", "", ""),
    "three": ("__attribute__((regparm(3))) void", "char c,", "1,"),
    "fast": ("__attribute__((fastcall)) void", "int i,", "1,"),
}


@x86_only
@pytest.mark.parametrize("compiler, level", BUILDS)
@pytest.mark.parametrize("flags, more", [("", X86_64_CASES), ("-m32", I386_CASES)],
                         ids=["64", "32"])
def test_other_conventions_of_c(sonde, program, compiler, level, flags, more):
    cases = C_CASES | more
    app = program(c_program(cases), f"{level} {flags} -w", compiler=compiler)
    # clang 19 gives this parameter no location, and sonde does not read 32-bit code to find one.
    is_lost = flags == "-m32" and "first is optimized out" in tool(
        "gdb", "-nx", "-batch", "-ex", "info scope complex", app)
    assert not is_lost or (compiler, level) == ("clang", "-O2")
    check(sonde, app, ["old", *cases], ["complex"] if is_lost else [])


@x86_only
def test_a_static_32_bit_function_without_dwarf_has_no_wrong_argument(sonde, program):
    app = program("""volatile int sink;
        __attribute__((noinline)) static void own(int n) { sink = n; }
        __attribute__((noinline)) void shared(int n) { sink = -n; }
        int main(int count, char **words) { own(count + 6); shared(count + 6); }""", "-m32 -O2 -g0")
    done = sonde.run("trace", f"{app}:own arg1", f"{app}:shared arg1", "--", app)
    assert "perhaps in a register" in done.stdout + done.stderr
    assert done.stdout.count("arg1=7") == 1


@x86_only
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_probe_is_not_moved_into_a_loop(sonde, program, compiler):
    app = program(f"""{MICROSOFT} void count(int n) {{
            do
                n--;
            while (n);
        }}
        int main(void) {{ count(3); }}""", compiler=compiler)
    assert values(sonde.trace(f"{app}:count n", run=app)) in ([("count", 3)], [("count", None)])


@pytest.mark.parametrize("flags", [[], ["-gcflags=-N -l"]], ids=["optimised", "plain"])
def test_generics_closures_and_method_values_of_go(sonde, program, flags):
    app = program("""package main
        type Box[T any] struct{ held T }
        type Plain struct{ held int }
        //go:noinline
        func (box *Box[T]) Put(first T, last int) int { box.held = first; return last }
        //go:noinline
        func (box Box[T]) Get(first T, last int) int { return last }
        //go:noinline
        func (plain Plain) Add(first, last int) int { return plain.held + first + last }
        //go:noinline
        func pick[T int | int64](first T, _ string, last T) T { return last - first }
        //go:noinline
        func wrap[T int | int64](base T) func(T, T) T {
            return func(first T, last T) T { return base + first + last }
        }
        var bound = Plain{1}.Add
        func main() {
            box := &Box[int]{}
            box.Put(11, 33); box.Get(11, 33); bound(11, 33); pick(11, "", 33); wrap(1)(11, 33)
        }""", flags, language="go")
    events = sonde.trace(*(f"{app}:main.{name} first, last" for name in (
        "*shape*.Put", "*shape*.Get", "Plain.Add", "pick*shape*", "wrap*.func1")), run=app)
    assert [row[1:] for row in values(events)] == [(11, 33)] * 5
