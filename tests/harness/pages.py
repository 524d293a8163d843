"""Follows a page of the manual as a reader would: all of its commands, in one shell.

A block marked `sh` is set-up, which must succeed. In one marked `console`, each command comes after
"$ " and is followed by its output.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .images import PATH
from .machine import Failure, Machine

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass
class Step:
    command: str
    shown: str  # The output in the page.
    span: tuple[int, int]  # Where in the page that is.
    is_setup: bool = False


def is_whole(command: str) -> bool:
    """A command goes on while a quote is open, or after a backslash."""
    try:
        shlex.split(command.removesuffix("\n"))
    except ValueError:
        return False
    return True


def steps_of(page: str) -> Iterator[Step]:
    for block in BLOCK.finditer(page):
        if block[1] == "sh":
            yield Step(block[2].strip(), "", block.span(2), is_setup=True)
            continue
        for step in re.finditer(r"^\$ (.*\n(?:(?!\$ ).*\n)*)", block[2], re.MULTILINE):
            command, *output = step[1].splitlines(keepends=True)
            while not is_whole(command):
                command += output.pop(0)
            start, end = (block.start(2) + place for place in step.span(1))
            yield Step(command.strip(), "".join(output), (start + len(command), end))


class Reader:
    """A root shell that starts in the checkout, and has the sonde of `build` on its PATH."""

    def __init__(self, machine: Machine, build: Path, temporary: Path) -> None:
        self.machine = machine
        self.shell = machine.spawn(["env", "-u", "SONDE_MAX_OVERHEAD", "bash"], cwd=CHECKOUT,
                                   env={"PATH": f"{build}:{PATH}", "TMPDIR": temporary})

    def take(self, step: Step) -> str:
        """Runs the step, and returns what it wrote to either stream."""
        on_error = "echo \"failed: $BASH_COMMAND\"" if step.is_setup else ""
        output = self._run(f"trap '{on_error}' ERR\n{step.command}")
        if step.is_setup and re.search(r"^failed: ", output, re.MULTILINE):
            raise Failure(f"the set-up failed:\n{output}")
        if step.command.endswith("&") and not step.is_setup:
            self._wait_until_job_rests()
        return output

    def _run(self, command: str) -> str:
        self.shell.write(f"{{ {command}\n}} </dev/null 2>&1; printf '\\0\\n'\n")
        output = ""
        for line in self.shell.lines():
            if line.endswith("\0"):
                return output + line[:-1]
            output += line + "\n"
        raise Failure(f"the shell ended:\n{self.shell}")

    def _wait_until_job_rests(self) -> None:
        """A person types the next command only after a job has got as far as it can."""
        def rests() -> bool:
            first, second = (self._run("grep -E '^State|ctxt' /proc/$!/task/*/status")
                             for _ in range(2))
            return first == second and set(re.findall(r"State:\s(\w)", first)) == {"S"}

        self.machine.wait_until(rests, "the job to come to rest")
