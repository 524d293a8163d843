"""Functions with random parameters print them, and sonde shows the same values or none."""

import random
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.host, pytest.mark.thorough]

RUSTUP = Path.home() / ".cargo/bin/rustc"
FUNCTIONS = 40

# A type, and a value of it. K is a number that is known only at run time, or a constant.
RUST_TYPES = [
    ("u8", "K as u8"), ("i32", "-K as i32"), ("i64", "K"), ("bool", "K % 2 == 0"), ("&i64", "&(K)"),
    ("&str", '&"abcdefgh"[(K % 8) as usize..]'), ("String", "(K).to_string()"),
    ("Vec<i64>", "vec![K, 2]"), ("&[i64]", "&[K, 1, 2]"), ("Box<i64>", "Box::new(K)"),
    ("Option<i32>", "Some(K as i32)"), ("Option<i64>", "Some(K)"),
    ("(u8, i64)", "(K as u8, K + 1)"),
    ("Option<String>", "Some((K).to_string())"), ("Result<i64, u8>", "Err(K as u8)"),
    ("(i64, i64, i64)", "(K, 1, K + 2)"), ("[i64; 2]", "[K, K + 1]"), ("i128", "K as i128"),
    ("(i32, i32, i32)", "(K as i32, 1, 2)"),
]
CPP_TYPES = [
    ("int", "-K"), ("long", "K"), ("short", "short(K)"), ("string", "to_string(K)"),
    ("const string &", "to_string(K)"), ("string_view", 'string_view("abcdefgh", K % 8 + 1)'),
    ("vector<long>", "{ K, 2 }"), ("optional<int>", "int(K)"), ("optional<long>", "K"),
    ("two", "{ K, K + 1 }"), ("three", "{ K, 1, K + 2 }"),
]
CPP_PRELUDE = r"""
    #include <cstdio>
    #include <optional>
    #include <string>
    #include <vector>
    using namespace std;
    #define APART __attribute__((noinline))
    struct two { long a, b; };
    struct three { long a, b, c; };
    APART void put(const int &v) { printf("|%d", v); }
    APART void put(const short &v) { printf("|%d", v); }
    APART void put(const long &v) { printf("|%ld", v); }
    APART void put(const string &v) { printf("|\"%s\"", v.c_str()); }
    APART void put(const string_view &v) { printf("|\"%.*s\"", (int)v.size(), v.data()); }
    APART void put(const vector<long> &v) { printf("|[%ld, %ld]", v[0], v[1]); }
    APART void put(const two &v) { printf("|{a: %ld, b: %ld}", v.a, v.b); }
    APART void put(const three &v) { printf("|{a: %ld, b: %ld, c: %ld}", v.a, v.b, v.c); }
    template <class T> APART void put(const optional<T> &v) { put(v.value()); }
    """


def signatures(types):
    """For each function, its parameters' types and values, and the ones that it prints."""
    generator = random.Random(1)
    for _ in range(FUNCTIONS):
        chosen = generator.choices(types, k=generator.randint(1, 9))
        numbers = [f"({generator.choice(['n', 'n', 'n', '1'])} + {generator.randrange(10, 99)}L)"
                   for _ in chosen]
        yield ([kind for kind, _ in chosen],
               ", ".join(value.replace("K", number) for (_, value), number in zip(chosen, numbers)),
               sorted(generator.sample(range(len(chosen)),
                                       max(1, len(chosen) - generator.randrange(2)))))


def compare(sonde, scratch, app, prefix, types):
    for kind in "", "r:":
        # A return probe keeps only so many words.
        shown = slice(-5 if kind else 0, None)
        probes = [f'{kind}{app}:{prefix}f{number} "{"|%v" * len(used[shown])}", '
                  + ", ".join(f"p{index}" for index in used[shown])
                  for number, (_, _, used) in enumerate(signatures(types))]
        own = sonde.run("trace", "-o", scratch / "out", *probes, "--", app).stdout.splitlines()
        lines = (scratch / "out").read_text().splitlines()[1:]
        assert len(own) == len(lines) == FUNCTIONS
        pairs = [(number, *pair) for number, (wanted, got) in enumerate(zip(own, lines))
                 for pair in zip(wanted.split("|")[1:][shown], got.split("|")[1:], strict=True)]
        # By its return, the function has freed a Box, which is then only an address.
        mark = "<.*?>|0x[0-9a-f]+" if kind and types is RUST_TYPES else "<.*?>"
        assert [(number, wanted, got) for number, wanted, got in pairs if not re.fullmatch(
            ".+".join(map(re.escape, re.split(mark, got))), wanted)] == [], kind
        assert sum(wanted == got for _, wanted, got in pairs) > len(pairs) / 2


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("compiler", ["/usr/bin/rustc", RUSTUP], ids=["debian", "rustup"])
def test_rust(sonde, program, scratch, compiler, level):
    if not Path(compiler).exists():
        pytest.skip("there is no such compiler")
    source = calls = ""
    for number, (kinds, arguments, used) in enumerate(signatures(RUST_TYPES)):
        parameters = ", ".join(f"p{index}: {kind}" for index, kind in enumerate(kinds))
        body = "".join(f'print!("|{{:?}}", p{index});' for index in used)
        source += f'#[inline(never)] fn f{number}({parameters}) {{ print!("{number}"); {body} '
        source += "println!() }\n"
        calls += f"f{number}({arguments.replace('L)', 'i64)')});\n"
    app = program("int main(void) {}")
    (scratch / "app.rs").write_text(
        f"{source} fn main() {{ let n = std::env::args().count() as i64; {calls} }}")
    subprocess.run([compiler, "-g", "-Awarnings", f"-Copt-level={level}", "-o", app,
                    scratch / "app.rs"], check=True)
    compare(sonde, scratch, app, "app::", RUST_TYPES)


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O2"), ("clang++", "-O0"), ("clang++", "-O2"),
    ("clang++", "-O2 -fno-omit-frame-pointer")])
def test_cpp(sonde, program, scratch, compiler, flags):
    source, calls = CPP_PRELUDE, ""
    for number, (kinds, arguments, used) in enumerate(signatures(CPP_TYPES)):
        parameters = ", ".join(f"{kind} p{index}" for index, kind in enumerate(kinds))
        body = "".join(f"put(p{index});" for index in used)
        source += f"{'static' * (number % 2)} APART void f{number}({parameters}) "
        source += f'{{ printf("{number}"); {body} puts(""); }}\n'
        calls += f"f{number}({arguments});\n"
    app = program(f"{source} int main(int n, char **) {{ {calls} }}", f"{flags} -std=c++17 -w",
                  compiler=compiler)
    compare(sonde, scratch, app, "", CPP_TYPES)
