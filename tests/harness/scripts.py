"""Writes random probes in bpftrace's language, each beside a Python model of what it does."""

import random
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Code(NamedTuple):
    script: str
    model: str


def join(script: str, model: str, *parts: Code) -> Code:
    return Code(script.format(*(part.script for part in parts)),
                model.format(*(part.model for part in parts)))


def wrap(value: int, bits: int = 64, signed: bool = True) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if signed and value >> bits - 1 else value


def divide(a: int, b: int) -> int:
    return b and wrap(abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1))


def step(store: dict[Any, int], key: Any, amount: int, gives_old: bool) -> int:
    old = store.get(key, 0)
    store[key] = wrap(old + amount)
    return old if gives_old else store[key]


AGGREGATES: dict[str, Callable[[list[int]], int]] = {
    "count": len, "sum": sum, "min": min, "max": max,
    "avg": lambda values: divide(sum(values), len(values))}

# Each map's key and value: i is an integer, s a string, and t a tuple of the two.
MAPS = {"@ints": "ii", "@names": "is", "@by_name": "si", "@pairs": "ti", "@tuples": "it"}
ZEROS = {"i": "0", "s": "''", "t": "(0, '')"}
WORDS = ["", "a", "ab", "eight ch", "eight chars", "text", "x" * 70]
OPERATORS = {
    **{f"({{}} {op} {{}})": f"wrap({{}} {op} {{}})" for op in "+-*&|^"},
    **{f"({{}} {op} {{}})": f"int({{}} {op} {{}})" for op in ("<", "<=", "==", "!=", ">")},
    "({} && {})": "int(bool({} and {}))", "({} || {})": "int(bool({} or {}))",
    "({} << ({} & 63))": "wrap({} << ({} & 63))",
    "({} >> ({} & 63))": "wrap({} % 2**64 >> ({} & 63))",
    "({} / (((int64)arg0 + {}) & 3))": "divide({}, (arg0 + {}) & 3)",
    "((uint64){} < (uint64){})": "int({} % 2**64 < {} % 2**64)"}

# Gives every map its type, and is never reached.
DECLARATIONS = """
    if (!pid) {
        @ints[1] = 1; @names[1] = ""; @by_name[""] = 1; @pairs[1, ""] = 1; @tuples[1] = (1, "");
        @count[1] = count(); @sum[1] = sum(1); @min[1] = min(1); @max[1] = max(1); @avg[1] = avg(1);
    }"""


class Writer:
    """`integers` and `strings` are what the probe's target offers."""

    def __init__(self, rng: random.Random, integers: Sequence[Code], strings: Sequence[Code]):
        self.rng, self.leaves = rng, {"i": integers, "s": strings}
        self.variables: list[tuple[str, str, bool]] = []  # name, kind, whether it is writable
        self.names = self.loops = 0

    def declare(self, kind: str, writable: bool = True) -> Code:
        self.names += 1
        self.variables.append((f"v{self.names}", kind, writable))
        return Code(f"$v{self.names}", f"V['v{self.names}']")

    def variable(self, kind: str, to_write: bool = False) -> str | None:
        names = [name for name, own, writable in self.variables
                 if own == kind and (writable or not to_write)]
        return self.rng.choice(names) if names else None

    def leaf(self, kind: str) -> Code:
        rng, name = self.rng, self.variable(kind)
        if name and rng.random() < 0.6:
            return Code(f"${name}", f"V['{name}']")
        if kind == "t":
            return join("({}, {})", "({}, {})", self.leaf("i"), self.leaf("s"))
        if rng.random() < 0.5:
            return rng.choice(self.leaves[kind])
        if kind == "s":
            return Code(*[f'"{rng.choice(WORDS)}"'] * 2)
        return Code(*[f"({rng.choice([0, 1, 2, 3, -1, 200, -70000, 2**31, 2**62 + 5])})"] * 2)

    def key(self, kind: str) -> Code:
        """Keys are few, so that reads find what was written."""
        small = join("({} & 3)", "({} & 3)", self.value("i", 1))
        return {"i": small, "s": self.leaf("s"),
                "t": join("({}, {})", "({}, {})", small, self.leaf("s"))}[kind]

    def element(self, kind: str) -> tuple[str, Code]:
        name = self.rng.choice([name for name, kinds in MAPS.items() if kinds[1] == kind])
        return name, self.key(MAPS[name][0])

    def value(self, kind: str, depth: int = 2) -> Code:
        rng = self.rng
        choice = rng.randrange(14 if kind == "i" else 6) if depth else 0
        if choice < 2:
            return self.leaf(kind)
        if choice == 2:
            return join("({0} ? {1} : {2})", "({1} if {0} else {2})", self.value("i", depth - 1),
                        self.value(kind, depth - 1), self.value(kind, depth - 1))
        if choice == 3 and depth > 1:
            name, key = self.element(kind)
            return join(f"{name}[{{}}]", f"M['{name}'].get({{}}, {ZEROS[kind]})", key)
        if kind == "t":
            return join("({}, {})", "({}, {})", *(self.value(part, depth - 1) for part in "is"))
        if choice == 4 or kind == "s":
            index = "is".index(kind)
            return join(f"({{}}).{index}", f"{{}}[{index}]", self.value("t", depth - 1))
        return self.integer(choice, depth)

    def integer(self, choice: int, depth: int) -> Code:
        rng, name = self.rng, self.variable("i", to_write=True)
        if choice == 5:
            kind, op = rng.choice("st"), rng.choice(["==", "!="])
            return join(f"({{}} {op} {{}})", f"int({{}} {op} {{}})",
                        self.value(kind, depth - 1), self.value(kind, depth - 1))
        if choice == 6:
            bits, signed = rng.choice([8, 16, 32]), rng.random() < 0.5
            return join(f"(({'u' * (not signed)}int{bits}){{}})", f"wrap({{}}, {bits}, {signed})",
                        self.value("i", depth - 1))
        if choice == 7 and name:
            return rng.choice([Code(f"${name}++", f"step(V, '{name}', 1, True)"),
                               Code(f"(--${name})", f"step(V, '{name}', -1, False)")])
        if choice == 8 and depth > 1:
            name, key = self.element("i")
            kind = rng.choice(list(AGGREGATES))
            return rng.choice([
                join(f"(int64)has_key({name}, {{}})", f"int({{}} in M['{name}'])", key),
                join(f"{name}[{{}}]++", f"step(M['{name}'], {{}}, 1, True)", key),
                join(f"(int64)@{kind}[{{}}]", f"total('{kind}', {{}})", self.key("i"))])
        return join(*rng.choice(list(OPERATORS.items())), self.value("i", depth - 1),
                    self.value("i", depth - 1))

    def block(self, depth: int, count: int = 0) -> Code:
        outer = len(self.variables)
        parts = [self.statement(depth) for _ in range(count or self.rng.randint(1, 3))]
        del self.variables[outer:]
        return Code("{ " + " ".join(part.script for part in parts) + " }",
                    textwrap.indent("\n".join(part.model for part in parts), " "))

    def loop(self, depth: int) -> Code:
        rng, outer = self.rng, len(self.variables)
        ends = rng.choice([(Code("1", "1"), Code("4", "4")), (Code("0", "0"), Code("9", "9")),
                           (Code("(-1)", "-1"), self.key("i"))])
        counter = self.declare("i", writable=False)
        self.loops += 1
        body = self.block(depth - 1)
        self.loops -= 1
        del self.variables[outer:]
        if rng.random() < 0.7:
            return join("for ({0} : {1}..{2}) {3}", "for {0} in range({1}, {2}):\n{3}",
                        counter, *ends, body)
        return join("{0} = {1}; while ({0}++ < 2) {2}",
                    f"{{0}} = {{1}}\nwhile step(V, {counter.model[2:-1]}, 1, True) < 2:\n{{2}}",
                    counter, ends[0], body)

    def map_loop(self) -> Code:
        """A map has no order, so the loop only adds."""
        term = self.rng.choice([
            ("@ints", "$kv.0 * $kv.1", "k * v"), ("@count", "(int64)$kv.1", "len(v)"),
            ("@names", '$kv.1 == "ab"', "v == 'ab'"), ("@tuples", "$kv.1.0", "v[0]"),
            ("@pairs", '$kv.0.0 + ($kv.0.1 != "")', "k[0] + (k[1] != '')")])
        return join(f"{{0}} = 0; for ($kv : {term[0]}) {{{{ {{0}} += {term[1]}; }}}}",
                    f"{{0}} = wrap(sum({term[2]} for k, v in M['{term[0]}'].items()))",
                    self.declare("i"))

    def statement(self, depth: int) -> Code:
        rng = self.rng
        choice, kind = rng.randrange(14 if depth else 10), rng.choice("iist")
        if choice < 3:
            value, name = self.value(kind), self.variable(kind, to_write=True)
            target = Code(f"${name}", f"V['{name}']") if name and choice else self.declare(kind)
            return join("{} = {};", "{} = {}", target, value)
        if choice < 5:
            name, key = self.element(kind)
            if rng.random() < 0.2:
                return join(f"delete({name}, {{}});", f"M['{name}'].pop({{}}, 0)", key)
            return join(f"{name}[{{}}] = {{}};", f"M['{name}'].__setitem__({{}}, {{}})", key,
                        self.value(kind))
        if choice == 5:
            kind = rng.choice(list(AGGREGATES))
            value = Code("", "1") if kind == "count" else join("(int32){}", "wrap({}, 32)",
                                                               self.value("i"))
            return join(f"@{kind}[{{}}] = {kind}({{}});", f"take('{kind}', {{}}, {{}})",
                        self.key("i"), value)
        if choice == 6 and (name := self.variable("i", to_write=True)):
            op = rng.choice("+-*^|")
            return join(f"${name} {op}= {{}};", f"V['{name}'] = wrap(V['{name}'] {op} {{}})",
                        self.value("i"))
        if choice == 7:
            word = rng.choice(["break", "continue"] * 2 * bool(self.loops) + ["return"])
            return join(f"if (({{}} & 3) == 1) {{{{ {word}; }}}}", f"if {{}} & 3 == 1: {word}",
                        self.value("i"))
        if choice < 10:
            return join('printf("%lld|%s\\n", (int64){}, {});', "out.append('%d|%s' % ({}, {}))",
                        self.value("i"), self.value("s"))
        if choice == 10:
            return join("if ({}) {} else {}", "if {}:\n{}\nelse:\n{}", self.value("i"),
                        self.block(depth - 1), self.block(depth - 1))
        return self.map_loop() if choice == 11 else self.loop(depth)

    def probe(self, target: str) -> Code:
        """The model defines a function hit(arg0, arg1, text)."""
        test = self.value("i") if self.rng.random() < 0.2 else Code("1", "1")
        return join(f"{target} /{{}}/ {{}}",
                    "def hit(arg0, arg1, text):\n V = dict()\n if not {}: return\n{}", test,
                    self.block(3, self.rng.randint(3, 6)))


class Model:
    """The maps that probes share, and what they have printed."""

    def __init__(self) -> None:
        self.maps: dict[str, dict[Any, Any]] = {
            name: {} for name in [*MAPS, *(f"@{kind}" for kind in AGGREGATES)]}
        self.out: list[str] = []

    def take(self, kind: str, key: int, value: int) -> None:
        self.maps[f"@{kind}"].setdefault(key, []).append(value)

    def total(self, kind: str, key: int) -> int:
        return AGGREGATES[kind](self.maps[f"@{kind}"].get(key) or [0] * (kind != "count"))

    def hit(self, probe: Code, *arguments: Any) -> None:
        names: dict[str, Any] = {"M": self.maps, "out": self.out, "wrap": wrap, "step": step,
                                 "divide": divide, "take": self.take, "total": self.total}
        exec(probe.model, names)
        names["hit"](*arguments)

    def rows(self) -> list[str]:
        def text(value: Any, form: str) -> str:
            return form.format(*value) if isinstance(value, tuple) else str(value)

        return [f"{name}[{text(key, '{}, {}')}]: "
                + text(self.total(name[1:], key) if isinstance(value, list) else value, "({}, {})")
                for name, rows in self.maps.items() for key, value in rows.items()]
