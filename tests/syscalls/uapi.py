"""The constants of a set of kernel headers, with the values that the compiler gives them."""

import re
import subprocess


def compile_c(include, source, *options):
    return subprocess.run(
        ["gcc", "-w", f"-I{include}", f"-I{include}/x86_64-linux-gnu", "-xc", "-", *options],
        input=source, text=True, capture_output=True, check=True).stdout


def constants(include, headers, pattern):
    """The macros and enumerators whose whole names match, in the order of the headers."""
    prelude = "".join(f"#include <{header}>\n" for header in headers)
    text = compile_c(include, prelude, "-E", "-dD", "-P")
    found = []
    for macro, enum in re.findall(r"^#define (\w+) +\S|\benum\s*\w*\s*\{([^}]*)\}", text, re.M):
        found += [macro] if macro else re.findall(r"(?:^|,)\s*(\w+)", re.sub("#.*", "", enum))
    names = [name for name in dict.fromkeys(found) if re.fullmatch(pattern, name)]
    words = compile_c(include, prelude + "".join(
        f"long long value_{name} __attribute__((section(\".data\"))) = {name};\n" for name in names
    ), "-S", "-o-")
    return {name: int(value) if kind == "quad" else 0 for name, kind, value in re.findall(
        r"^value_(\w+):\s+\.(quad|zero)\s+(\S+)", words, re.M)}
