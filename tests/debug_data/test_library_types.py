"""The strings, containers and enums of C++, Rust and Go print as the values that they stand for."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness.probing import refusal

pytestmark = pytest.mark.host

SOURCES = Path(__file__).parent / "values"
LARGE = "a text that is too long to lie inside the object"
JOB = {"name": "build", "id": 7, "steps": [1, 2]}


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)


def fields(events, name):
    return [list(event["fields"].values()) for event in events if event["event"].endswith(name)]


def lines(sonde, folder, probes, app):
    """What each event prints, and the program's output. A recording must print the same."""
    done = sonde.run("record", "-o", folder / "trace", *probes, "--", app)
    sonde.run("trace", "-o", folder / "live", *probes, "--", app)

    def messages(text):
        found = re.findall(r"^.* app +(\S+) +(.*)$", text, re.MULTILINE)
        return [re.sub(r"0x[0-9a-f]+", "ADDRESS", " ".join(parts)) for parts in found]

    live = messages((folder / "live").read_text())
    assert live and messages(sonde.run("report", folder / "trace").stdout) == live
    return live, done.stdout.splitlines()


@pytest.fixture(scope="module", params=[
    "g++ -O0", "clang++ -O2", thorough("g++ -O2"), thorough("clang++ -O0"),
    thorough("clang++ -O0 -stdlib=libc++"), thorough("clang++ -O2 -stdlib=libc++")])
def cpp(program, request):
    compiler, *flags = request.param.split()
    return program((SOURCES / "library.cc").read_text(), ["-std=c++20", *flags], compiler=compiler)


def test_cpp_containers_print_what_they_hold(sonde, cpp, scratch):
    probes = [f"{cpp}:texts small, after, large, view",
              f"{cpp}:vectors numbers, words, none, jobs, many",
              f"{cpp}:optionals some, none, text",
              f"{cpp}:pointers *unique, *shared, empty, *empty, *weak",
              f"{cpp}:others pair, span, tree, *custom, binary"]
    events = sonde.trace(*probes, run=cpp)
    assert fields(events, "texts") == [["short", 3, LARGE, "text"], ["", 1, LARGE, ""]]
    assert fields(events, "vectors") == [[[10, -20, 30], ["one", LARGE], [], [JOB], ["x"] * 16]]
    assert fields(events, "optionals") == [[5, "nullopt", "here"]]
    assert fields(events, "pointers") == [[JOB, JOB, "0x0", None, JOB]]
    assert [event.get("cut") for event in events[2:]] == [["many"], None, None, ["tree", "binary"]]
    assert lines(sonde, scratch, probes[2:], cpp)[0][::2] == [
        'optionals some=5 none=nullopt text="here"',
        'others pair=["left", "right"] span=[1, 2] tree={id: 1, below: [{id: 2, below: [{id: 3, '
        'below: [{id: 4, below: [...]}]}]}]} *custom=7 binary="ab"...']


def test_cpp_containers_in_expressions(sonde, cpp):
    events = sonde.trace(
        f'{cpp}:texts (small == "short" && large ~ "*object" && view != "tex") len(large), '
        "small.size(), view[1], view[4], large.empty()",
        f'{cpp}:vectors (words[1] ~ "a text*") numbers[len(numbers) - 2], numbers[3], numbers[-1], '
        "none.empty(), many[39], jobs[0].steps[1], jobs[0].work::Named::name",
        f'{cpp}:optionals (text == "here") *some + 1, *none, none.has_value(), text->size()',
        f"{cpp}:pointers (unique && empty == nullptr) unique->id, shared->Named::name, "
        "shared.get() == weak.get()",
        f'{cpp}:others pair[1], span[1], binary == "ab", len(binary)',
        f'r:{cpp}:texts (after == 3) small', run=cpp)
    assert fields(events, "") == [
        [48, 5, ord("e"), None, False], ["short"], [-20, None, None, True, "x", 2, "build"],
        [6, None, False, 4], [7, "build", 1], ["right", 2, 0, 5]]
    assert ".has_value()" in refusal(sonde, f"{cpp}:optionals (some == 5)")
    assert "cannot call clear()" in refusal(sonde, f"{cpp}:texts large.clear()")


def test_cpp_containers_are_keys_and_values_of_scripts(sonde, cpp):
    rows = sonde.trace(f"{cpp}:texts count() by large",
                       f"{cpp}:vectors count() by numbers, words", run=cpp)
    assert [(row["keys"], row["value"]) for row in rows] == [
        ({"large": LARGE}, 2), ({"numbers": [10, -20, 30], "words": ["one", LARGE]}, 1)]
    script = f"""uprobe:{cpp}:vectors {{
        printf("%s %d %d\\n", (*args.words)[0], len(*args.words), (*args.numbers)[1]); }}"""
    assert "one 2 -20\n" in sonde.run("script", "-e", script, "-c", cpp).stdout


GDB_VALUES = """
import json

def plain(value):
    value = value.referenced_value() if value.type.code == gdb.TYPE_CODE_REF else value
    printer = gdb.default_visualizer(value)
    if printer and hasattr(printer, "children"):
        parts = [plain(part) for _, part in printer.children()]
        return parts if "vector" in str(value.type).split("<")[0] else (parts or ["nullopt"])[0]
    return printer.to_string().value().string(length=printer.to_string().length) \\
        if printer else int(value)

for function, names in PROBES.items():
    gdb.Breakpoint(function, temporary=True)
for i, names in enumerate(PROBES.values()):
    gdb.execute("continue" if i else "run")
    print("values", json.dumps([plain(gdb.parse_and_eval(name)) for name in names]))
"""


def test_cpp_containers_agree_with_gdb(sonde, program, scratch):
    app = program((SOURCES / "library.cc").read_text(), ["-std=c++20", "-O0"], compiler="g++")
    probes = {"texts": ["small", "large", "view"], "vectors": ["numbers", "words", "none"],
              "optionals": ["some", "none", "text"]}
    (scratch / "values.py").write_text(f"PROBES = {probes}\n{GDB_VALUES}")
    judged = subprocess.run(["gdb", "-nx", "-batch", "-x", scratch / "values.py", app], text=True,
                            capture_output=True, check=True)
    events = sonde.trace(*(f"{app}:{name} {', '.join(probes[name])}" for name in probes), run=app)
    assert [fields(events, name)[0] for name in probes] == [
        json.loads(line) for line in re.findall("^values (.*)", judged.stdout, re.MULTILINE)]


RUSTUP = Path.home() / ".cargo/bin/rustc"


@pytest.fixture(scope="module", params=[
    "/usr/bin/rustc 0", "/usr/bin/rustc 2", thorough("rustup 0"), thorough("rustup 2")])
def rust(program, request):
    compiler, level = request.param.split()
    if compiler == "rustup" and not RUSTUP.exists():
        pytest.skip("rustup has installed no compiler")
    app = program("int main(void) {}")
    subprocess.run([RUSTUP if compiler == "rustup" else compiler, "-g", f"-Copt-level={level}",
                    "-o", app, SOURCES / "library.rs"], check=True)
    return app, level != "0"


def test_rust_values_print_as_the_program_prints_them(sonde, rust, scratch):
    app, _ = rust
    printed, own = lines(sonde, scratch, [
        f"{app}:texts owned, part, boxed", f"{app}:lists numbers, slice, words, none",
        f"{app}:choices result, text, boxed, nested, shape",
        f'{app}:owners "Job %v %v %v", boxed, counted, shared'], app)
    assert printed == [line.replace("{ ", "{").replace(" }", "}") for line in own[:7]]


def test_rust_values_in_expressions(sonde, rust):
    app, _ = rust
    events = sonde.trace(
        f'{app}:texts (owned == "some text" && part ~ "te*") owned.len(), boxed[0]',
        f"{app}:lists numbers[1], len(slice), slice[2], words[1], none.is_empty()",
        f'{app}:choices (result == "Err") result, str(shape)',
        f"{app}:owners boxed.name, **shared + 1, counted.len()", run=app)
    assert fields(events, "") == [
        [9, ord("b")], [-20, 2, None, "some text", True], [{"Err": {"__0": "NotFound"}}, "Empty"],
        [{"Err": {"__0": "Denied"}}, "Named"], ["build", 9, 9]]
    rows = sonde.trace(f"{app}:choices count() by boxed", run=app)
    assert [(row["keys"]["boxed"], row["value"]) for row in rows] == [
        ({"None": {}}, 3), ({"Some": {"__0": -9}}, 1)]


def test_rust_returns_keep_their_parameters(sonde, rust, scratch):
    app, is_optimised = rust
    name = "" if is_optimised else "name, "
    printed, _ = lines(sonde, scratch, [f"r:{app}:find {name}id, retval",
                                        f"r:{app}:rename old, limit, id, retval"], app)
    names = ["", ""] if is_optimised else ['name="some text" ', 'name="so" ']
    assert printed == [
        f"find {names[0]}id=1 retval=Ok(2)", f"find {names[1]}id=2 retval=Err(NotFound)",
        "rename old=<owned by the function, which may have freed it> limit=Some(1) id=3 "
        'retval="some text-4"']


def test_rust_passes_and_returns_each_layout_where_sonde_looks(sonde, rust, scratch):
    app, is_optimised = rust
    # By their symbols, since by its name sonde cannot rule out that instances were merged.
    symbols = re.findall(r"\S+7library4echo\S+", subprocess.check_output(["nm", app], text=True))
    probes = [f'r:{app}:{symbol} "=%v=%v", value, retval' for symbol in symbols]
    done = sonde.run("trace", "-o", scratch / "out", *probes, "--", app)
    own = re.findall("^echo (.*)", done.stdout, re.MULTILINE)
    printed = re.findall("=(.*)=(.*)", (scratch / "out").read_text())
    assert len(printed) == len(own) > 30
    marked = [(wanted, got) for wanted, pair in zip(own, printed) for got in pair if got != wanted]
    assert [(wanted, got) for wanted, got in marked
            if not re.fullmatch(".+".join(map(re.escape, re.split("<.*?>", got))), wanted)] == []
    # A parameter that memcpy moves to its slot is not followed, and C can return arrays too.
    assert is_optimised or {wanted for wanted, _ in marked} <= {
        "[1, 2, 3]", "[4, 5]", "(Some(1), false)"}
    assert sum(result == wanted for wanted, (_, result) in zip(own, printed)) > len(own) / 2


@pytest.fixture(scope="module", params=["", thorough("-gcflags=-N -l"), thorough("-buildmode=pie")])
def go(program, request):
    return program((SOURCES / "library.go").read_text(), filter(None, [request.param]),
                   language="go")


def test_go_strings_slices_and_interfaces(sonde, go, scratch):
    printed, own = lines(sonde, scratch, [
        f"{go}:main.lists text, numbers, words, len(words), numbers[1]",
        f"{go}:main.others label, data, jobs", f"{go}:main.boxed value"], go)
    assert printed[:4] == [
        'main.lists text="some text" numbers=[10, -20, 30] words=["one", "two"] len(words)=2 '
        "numbers[1]=-20", 'main.lists text="" numbers=[] words=[] len(words)=0 numbers[1]=<fault>',
        'main.others label="label" data="GET /" jobs=[{Id: 7, Name: "build"}]',
        "main.boxed value=nil"]
    shown = [re.search('type: "(.*)", value: "?(.*?)"?}', line).groups() for line in printed[4:]]
    assert shown == [(kind, "ADDRESS" if "Job" in kind else value)
                     for _, kind, value in (line.split(" ", 2) for line in own[4:11])]


def test_a_go_error_is_its_text_where_that_is_data(sonde, go):
    events = sonde.trace(f'r:{go}:main.fail retval, retval != nil, retval ~ "*no such file*"',
                         run=go)
    own = re.findall("^fail (.*)", events.stdout, re.MULTILINE)
    errors, failed, matched = zip(*fields(events, ""))
    assert errors[:5] == ("nil", *own[1:5]) and errors[5]["type"] == "*main.computed"
    assert failed == (0, 1, 1, 1, 1, 1) and matched == (0, 0, 1, 1, 1, None)
    rows = sonde.trace(f"r:{go}:main.fail (which < 5) count() by retval", run=go)
    assert sorted(row["keys"]["retval"] for row in rows) == sorted(errors[:5])
    assert "only with nil" in refusal(sonde, f"{go}:main.boxed (value == 5)")


def test_a_class_by_value_is_read_in_a_function_that_makes_calls(sonde, program):
    """clang -O0 starts the location of such a parameter only after the entry."""
    app = program("""
        #include <string>
        static std::string add(std::string text, int n) { text.size(); return text + char(n); }
        int main() { add("some", 's'); }""", compiler="clang++")
    events = sonde.trace(f"{app}:add text, n", f"r:{app}:add text, retval", run=app)
    assert fields(events, "add") == [["some", ord("s")], ["some", "somes"]]


@pytest.mark.parametrize("level", [0, 2])
def test_rust_parameters_on_the_stack_or_never_passed(sonde, program, scratch, level):
    app = program("int main(void) {}")
    (scratch / "app.rs").write_text("""
        #[inline(never)] fn fixed(same: &u32, other: &u32) { println!("{:?} {:?}", same, other) }
        #[inline(never)]
        fn many(a: &str, b: &str, c: &str, last: u32) { println!("{a}{b}{c}{last}") }
        fn main() {
            let n = std::env::args().count() as u32;
            let text = &"abc"[n as usize..];
            fixed(&19, &n);
            many(text, text, text, n + 6);
        }""")
    compiler = RUSTUP if RUSTUP.exists() else "/usr/bin/rustc"
    subprocess.run([compiler, "-g", f"-Copt-level={level}", "-o", app, scratch / "app.rs"],
                   check=True)
    events = sonde.trace(f"{app}:app::fixed same, other", f"r:{app}:app::fixed same, other",
                         f"r:{app}:app::many c, last", run=app)
    assert fields(events, "") == [[19, 1], [19, 1], ["bc", 7]]


def test_parameters_after_one_that_clang_does_not_describe(sonde, program):
    app = program("""
        #include <string>
        #include <utility>
        int skip(int first, std::string unused, std::pair<int, int> both, int last) { return last; }
        int main() { skip(1, "text", { 2, 3 }, 4); }""", compiler="clang++")
    events = sonde.trace(f"{app}:skip first, both.second, last", f"r:{app}:skip last", run=app)
    assert fields(events, "skip") == [[1, 3, 4], [4]]
    (event,) = sonde.trace(f"{app}:skip arg2", "--inlined", run=app)
    assert event["fields"]["arg2"] in ("text", None)


def test_an_integer_of_128_bits_is_a_number(sonde, program, scratch):
    app = program("""
        struct sums { __int128 least; unsigned __int128 most; };
        void take(__int128 *n, struct sums *sums) {}
        int main(void) { take(&(__int128){ -5 }, &(struct sums){ (__int128)1 << 127, -1 }); }""")
    assert fields(sonde.trace(f"{app}:take *n, *sums", run=app), "take") == [
        [-5, {"least": -2**127, "most": 2**128 - 1}]]
    assert lines(sonde, scratch, [f"{app}:take sums->most"], app)[0] == [
        f"take sums->most={2**128 - 1}"]
