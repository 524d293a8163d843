"""Writes random programs that must print the same under sonde and under bpftrace.

They keep clear of what bpftrace leaves undefined: dividing a negative number or by zero, and `-`
or `~` on a signed value of less than 64 bits.
"""

import os
import random
import re
import shlex
import subprocess
from typing import NamedTuple

NUMBERS = [0, 1, 2, 7, 100, 200, 40000, 2**31, 2**40 + 3, -1, -5, -300, -2**31]
WIDTHS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


class Judge(NamedTuple):
    command: list[str]
    is_recent: bool  # it has the types of 0.27, and not just the 64-bit integers of 0.17

    def run(self, *arguments: str) -> str:
        done = subprocess.run([*self.command, "-q", "--no-warnings", *arguments],
                              capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout


def judge() -> Judge:
    """The command in SONDE_BPFTRACE, which should be 0.27; or else the one on the PATH."""
    command = shlex.split(os.environ.get("SONDE_BPFTRACE", "bpftrace"))
    said = subprocess.run([*command, "--version"], capture_output=True, text=True, check=True)
    version = tuple(map(int, re.findall(r"\d+", said.stdout)[:2]))
    return Judge(command, version >= (0, 27))


class Writer:
    """One program. Its maps and its lines bear its number. A kind is i, s or t, their tuple."""

    def __init__(self, rng: random.Random, number: int, is_recent: bool):
        self.rng, self.number, self.is_recent = rng, number, is_recent
        self.variables: list[tuple[str, str, bool]] = []  # name, kind, whether it is writable
        self.names = self.loops = 0

    def map(self, kinds: str) -> str:
        return f"@p{self.number}_{kinds}"

    def declare(self, kind: str, writable: bool = True) -> str:
        self.names += 1
        self.variables.append((f"$v{self.names}", kind, writable))
        return f"$v{self.names}"

    def variable(self, kind: str, to_write: bool = False) -> str:
        return self.rng.choice([name for name, own, writable in self.variables
                                if own == kind and (writable or not to_write)])

    def word(self) -> str:
        # An old variable or map keeps the size of the first string that it is given.
        words = ["", "a", "ab", "eight ch", "eight chars"] if self.is_recent else ["abc", "abd"]
        return f'"{self.rng.choice(words)}"'

    def cast(self, value: str) -> str:
        return f"(({self.rng.choice(WIDTHS) if self.is_recent else 'int64'})({value}))"

    def key(self, kind: str) -> str:
        """Keys are few, so that reads find what was written."""
        small = f"(int64)({self.integer(0)} & 3)"
        return {"i": small, "s": self.variable("s"), "t": f"{small}, {self.variable('s')}"}[kind]

    def element(self) -> str:
        kind = self.rng.choice("ist")
        return f"{self.map(kind + 'i')}[{self.key(kind)}]"

    def operand(self, depth: int) -> str:
        """Two literals never meet, as bpftrace refuses a result that overflows."""
        if self.rng.random() < 0.3:
            return f"({self.rng.choice(NUMBERS)})"
        return self.integer(depth)

    def condition(self, depth: int) -> str:
        rng, choice = self.rng, self.rng.randrange(7 if depth else 5)
        if choice < 3:
            op = rng.choice(["<", "<=", "==", "!=", ">", ">="])
            return f"({self.integer(depth)} {op} {self.operand(0)})"
        if choice < 5:
            kind = rng.choice("st" if self.is_recent else "s")
            return f"({self.variable(kind)} {rng.choice(['==', '!='])} {self.value(kind, 0)})"
        if choice == 5:
            return f"(!{self.condition(depth - 1)})"
        return f"({self.condition(depth - 1)} {rng.choice(['&&', '||'])} {self.condition(0)})"

    def truth(self, depth: int) -> str:
        """bpftrace 0.23 casts true to -1, where 0.17 and 0.27 give 1."""
        value = f"((int64){self.condition(depth)})"
        return value if self.is_recent else f"({value} & 1)"

    def integer(self, depth: int) -> str:
        rng = self.rng
        if not depth:
            return f"{self.variable('t')}.0" if rng.random() < 0.1 else self.variable("i")
        first, second = self.integer(depth - 1), self.operand(depth - 1)
        value = rng.choice([
            *(f"({first} {op} {second})" for op in "+-*&|^"),
            f"({first} {rng.choice(['<<', '>>'])} ({self.integer(0)} & 31))",
            f"((uint64){first} {rng.choice('/%')} (uint64)(({self.integer(0)} & 15) + 1))",
            f"({rng.choice('-~')}({rng.choice(['int64', 'uint64'])}){first})",
            f"({self.condition(0)} ? {first} : {self.integer(0)})",
            self.truth(depth - 1), self.cast(first), self.element()])
        return value if self.is_recent else self.cast(value)

    def value(self, kind: str, depth: int = 2) -> str:
        if kind == "i":
            return self.integer(depth)
        if kind == "t":
            return f"({self.integer(min(depth, 1))}, {self.value('s', 0)})"
        choices = [self.word(), self.variable("s"), f"{self.variable('t')}.1"]
        if depth and self.is_recent:
            choices += [f"({self.condition(0)} ? {choices[0]} : {choices[1]})",
                        f"{self.map('is')}[{self.key('i')}]"]
        return self.rng.choice(choices)

    def block(self, depth: int) -> str:
        outer = len(self.variables)
        parts = [self.statement(depth) for _ in range(self.rng.randint(1, 3))]
        del self.variables[outer:]
        return "{ " + " ".join(parts) + " }"

    def loop(self, depth: int) -> str:
        rng, choice = self.rng, self.rng.randrange(4 if self.is_recent else 1)
        if choice == 0:
            return f"unroll({rng.randint(1, 3)}) {self.block(0)}"
        if choice == 1:
            # A map has no order, so this only adds.
            total = self.variable("i", to_write=True)
            return f"for ($kv : {self.map('ii')}) {{ {total} += $kv.0 * $kv.1; }}"
        ends = rng.choice(["0..3", "2..12", f"(-1)..({self.key('i')})"])
        counter = self.declare("i", writable=False)
        self.loops += 1
        body = self.block(depth - 1)
        self.loops -= 1
        self.variables.pop()
        return f"for ({counter} : {ends}) {body}"

    def statement(self, depth: int) -> str:
        rng = self.rng
        choice, kind = rng.randrange(13 if depth else 9), rng.choice("iiist")
        if choice < 2:
            value = self.value(kind)
            is_new = choice and self.is_recent
            return f"{self.declare(kind) if is_new else self.variable(kind, True)} = {value};"
        if choice == 2:
            name = self.variable("i", to_write=True)
            return rng.choice([f"{name}++;", f"{name}--;",
                               f"{name} {rng.choice('+-*^|&')}= {self.integer(1)};"])
        if choice == 3:
            return f"{self.element()} = {self.integer(2)};"
        if choice == 4:
            return rng.choice([f"{self.map('is')}[{self.key('i')}] = {self.value('s')};",
                               f"delete({self.element()});",
                               f"{self.map('count')}[{self.key('t')}] = count();",
                               f"{self.map('sum')} = sum((int64)({self.integer(1)} & 255));"])
        if choice == 5 and self.loops:
            return f"if {self.condition(0)} {{ {rng.choice(['break', 'continue'])}; }}"
        if choice < 9:
            return f"print(({self.number}, {self.value(kind)}));"
        if choice < 11:
            return f"if {self.condition(1)} {self.block(depth - 1)} else {self.block(depth - 1)}"
        return self.loop(depth)

    def program(self) -> str:
        rng = self.rng
        starts = [f"{self.declare('i')} = {self.cast(str(rng.choice(NUMBERS)))};" for _ in range(3)]
        if self.is_recent:
            # Were this assigned again, its sign would depend on bpftrace's order of inference.
            starts.append(f"{self.declare('i', writable=False)} = {rng.choice(NUMBERS)};")
        starts += [f"{self.declare('s')} = {self.word()};",
                   f"{self.declare('t')} = ($v1, {self.word()});"]
        starts += [f"{self.map(kind + 'i')}[{self.key(kind)}] = $v2;" for kind in "ist"]
        starts.append(f"{self.map('is')}[{self.key('i')}] = {self.word()};")
        body = [self.statement(2) for _ in range(6 if self.is_recent else 3)]
        ends = [f"print(({self.number}, {name}));" for name, _, _ in self.variables]
        return "\n    ".join(starts + body + ends)


def script(seed: int, count: int, is_recent: bool) -> str:
    """Many programs in one script, each of which runs once. 0.17 allows only one BEGIN."""
    rng = random.Random(seed)
    probes = [f"interval:ms:20 /@turn == {number}/ {{\n    "
              f"{Writer(rng, number, is_recent).program()}\n    @turn = {number + 1};\n}}"
              for number in range(count)]
    return "\n".join(["BEGIN { @turn = 0; }", *probes,
                      f"interval:ms:20 /@turn == {count}/ {{ exit(); }}"])
