"""An object prints all of its members, and none that it does not have."""

import pytest

from harness.probing import tool

pytestmark = pytest.mark.host


@pytest.mark.parametrize("compiler, flags", [("gcc", "-O0"), ("gcc", "-O2 -gdwarf-4"),
                                             ("clang", "-O0 -fstandalone-debug")])
def test_members_of_virtual_and_hidden_bases(sonde, program, scratch, compiler, flags):
    app = program("""
        struct Root { int root = 6; };
        struct Named : virtual Root { int id = 7; };
        struct Left : virtual Named { int side = 1; };
        struct Right : virtual Named { int side = 2, own = 4; };
        struct Both : Left, Right { int own = 3; __attribute__((noinline)) void use(Right *); };
        void Both::use(Right *right) { asm volatile("" :: "r"(this), "r"(right) : "memory"); }
        struct Old { int size = 1; };
        struct New : Old { int size = 2; } plain;
        Both pair[2];
        int main() { Both both; both.use(&both); }""", f"{flags} -lstdc++",
                  compiler=compiler, language="c++")
    probe = f"{app}:Both::use *this, id, right->root, this->Right::side, plain, pair"
    (event,) = sonde.trace(probe, run=app)
    whole, *single, pair = event["fields"].values()
    for both in whole, *pair:
        assert {name: value for name, value in both.items() if "vptr" not in name} == {
            "Left::side": 1, "Right::side": 2, "Right::own": 4, "own": 3, "id": 7, "root": 6}
    assert single == [7, 6, 2, {"Old::size": 1, "size": 2}]


@pytest.mark.parametrize("level", ["0", "2"])
def test_a_rust_enum_shows_the_variant_in_use(sonde, scratch, level):
    (scratch / "app.rs").write_text("""
        fn black_box<T: Copy>(it: T) -> T { unsafe { std::ptr::read_volatile(&it) } }
        pub enum Shape { Dot, Line(i32), Box { wide: u8, high: u64 } }
        #[inline(never)]
        fn show(shape: &Shape, name: &Option<&str>) { black_box((shape, name)); }
        #[inline(never)]
        fn pass(first: i64, pair: (u8, u64), big: [u64; 4], wide: u128, last: i64) {
            black_box((first, pair, big, wide, last));
        }
        fn main() {
            show(&Shape::Dot, &None);
            show(&Shape::Line(-4), &Some("four"));
            show(&Shape::Box { wide: 2, high: 3 }, &None);
            pass(black_box(11), black_box((1, 2)), black_box([0; 4]), black_box(5), black_box(33));
        }""")
    app = scratch / "app"
    tool("rustc", "-g", f"-Copt-level={level}", "-Awarnings", "-o", app, scratch / "app.rs")
    probes = f"{app}:app::show *shape, *name, shape.Line.__0", f"{app}:app::pass first, last"
    events = sonde.trace(*probes, run=app)
    assert [list(event["fields"].values()) for event in events] == [
        [{"Dot": {}}, {"None": {}}, None],
        [{"Line": {"__0": -4}}, {"Some": {"__0": "four"}}, -4],
        [{"Box": {"wide": 2, "high": 3}}, {"None": {}}, None], [11, 33]]
    sonde.run("record", "-o", scratch / "trace", *probes, "--", app)
    assert "*shape=Line(-4) " in sonde.run("report", scratch / "trace").stdout


@pytest.mark.parametrize("flags", ["-g0", "-g1"])
def test_a_global_of_unknown_type_is_an_integer_and_says_so(sonde, program, flags):
    app = program("double ratio = 1.5; int count = -2; int main(void) {}", ["-g0", flags])
    done = sonde.run("trace", f"{app}:main (count < 0) count, *(double *)&ratio", "--", app)
    assert "count=-2 *(double *)&ratio=1.5" in done.stdout
    assert "the type of count is not known" in done.stderr
