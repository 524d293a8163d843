"""The table of system calls against the kernel's own descriptions."""

import re
import subprocess
from pathlib import Path

import pytest

TABLES = sorted((Path(__file__).parents[2] / "src/sources/syscalls/table").glob("rows*.c"))
INNER_NAMES = {"newstat": "stat", "newfstat": "fstat", "newlstat": "lstat", "newuname": "uname",
               "umount": "umount2", "sendfile64": "sendfile"}

ARM64_HEADER = "".join(f"#define __ARCH_WANT_{name}\n" for name in (
    "RENAMEAT", "NEW_STAT", "SET_GET_RLIMIT", "TIME32_SYSCALLS", "SYS_CLONE3", "MEMFD_SECRET",
)) + "#include <asm-generic/unistd.h>"


@pytest.mark.vm
def test_parameters_have_the_names_of_the_format_files(machine, sonde):
    ours = {name: re.findall(r"(\w+)(?:,|$)", parameters.replace("void", "", parameters == "void"))
            for name, parameters in re.findall(r"^sys:(\w+)\((.*)\)",
                                               sonde.run("list", "sys:*", check=True).stdout, re.M)}
    formats = machine.sh("cat /sys/kernel/tracing/events/syscalls/sys_enter_*/format").stdout
    theirs = {}
    for text in formats.split("name: sys_enter_")[1:]:
        name = INNER_NAMES.get(text.split()[0], text.split()[0])
        # Newer kernels add fields for what the parameters point to.
        theirs[name] = re.findall(r"field:(?!__data_loc).*?(\w+);",
                                  text.partition("__syscall_nr")[2])
    assert len(theirs) > 300
    if machine.name in ("6.1", "6.12"):
        theirs["bpf"] += ["uattr_common", "size_common"]
    assert {name: (ours.get(name), fields) for name, fields in theirs.items()
            if ours.get(name) != fields} == {}


def header_numbers(source):
    macros = dict(re.findall(r"#define (__NR\w+) (\w+)", subprocess.run(
        ["cpp", "-dM", "-I/usr/x86_64-linux-gnu/include"], input=source, text=True,
        capture_output=True, check=True).stdout))
    return {name[5:]: int(macros.get(value, value)) for name, value in macros.items()
            if name.startswith("__NR_") and name[5:] not in ("syscalls", "arch_specific_syscall")}


@pytest.mark.parametrize("column, source", enumerate([
    "#include <asm/unistd_64.h>", "#include <asm/unistd_32.h>", ARM64_HEADER]),
    ids=["x86-64", "i386", "arm64"])
def test_numbers_are_those_of_the_headers(column, source):
    rows = re.findall(r"^\t(?:CALL\((\w+)|BARE\((\w+)|(?:VARIED|NAMED)\((\w+), \w+)"
                      r", (\w+), (\w+), (\w+),",
                      "".join(table.read_text() for table in TABLES), re.M)
    ours = [("".join(row[:3]), int(row[3 + column])) for row in rows if row[3 + column] != "NONE"]
    assert len(ours) == len(dict(ours)) == len(set(dict(ours).values()))
    assert set(header_numbers(source).items()) <= set(ours)
