"""The code compiles for arm64. `./dev test --arch arm64` links and runs it, which takes longer."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from harness.images import PATH

CHECKOUT = Path(__file__).resolve().parents[2]
# The libraries' headers are the same for every architecture; libc's and the kernel's come first.
TARGET = ["--target=aarch64-linux-gnu", "-nostdlibinc", "-isystem/usr/aarch64-linux-gnu/include",
          "-idirafter/usr/include"]


def clang(*args, cwd):
    done = subprocess.run(["clang", "-fsyntax-only", *args], cwd=cwd, env={"PATH": PATH},
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.thorough
def test_every_source_compiles_for_arm64(build):
    commands = json.loads((build / "compile_commands.json").read_text())
    sources, flags = set(), {}
    for command in commands:
        source = (build / command["file"]).resolve()
        if source.is_relative_to(CHECKOUT / "src") or source.is_relative_to(CHECKOUT / "cli"):
            if "python" not in command["output"]:
                sources.add(str(source).replace("x86_64", "arm64"))
                flags |= {flag: 1 for flag in shlex.split(command["command"])
                          if flag.startswith(("-I", "-isystem", "-D", "-std"))}
    assert str(CHECKOUT / "src/arch/arm64.c") in sources
    clang(*TARGET, *flags, "-Werror=implicit-function-declaration", *sorted(sources), cwd=build)


def test_kernel_programs_compile_for_arm64():
    clang("--target=bpf", *TARGET[1:], "-D__TARGET_ARCH_arm64", "-Wall", "-Werror", "-Isrc",
          *sorted(CHECKOUT.glob("src/**/*.bpf.c")), cwd=CHECKOUT)
