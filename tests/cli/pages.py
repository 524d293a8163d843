"""The pages of the manual, the commands that they show, and the server that those trace."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
SYNOPSIS = re.compile(r"\[(OPTION|-e CALLS)|…")
FENCED = re.compile(r"^```\w*\n(.*?)^```", re.S | re.M)


def is_whole(command):
    """Whether a shell would run it, rather than ask for another line."""
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return True


def shown_programs(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def shown_commands(page):
    """Each command of sonde in a block of code, without "sonde", and the lines that follow it."""
    for block in FENCED.findall(page.read_text()):
        for alias in re.findall(r"^alias (\w+)='sonde \1'", block, re.M):
            block = re.sub(f"^{alias} ", f"sonde {alias} ", block, flags=re.M)
        for part in re.split(r"^(?:[$#] )?(?:sudo )?sonde ", block, flags=re.M)[1:]:
            command, *rest = part.replace("\\\n", " ").split("\n")
            while rest and not is_whole(command):
                command += "\n" + rest.pop(0)
            yield command, "\n".join(rest)


def server_build(program):
    parse = "int parse(const char *token, int depth) {" + "\n" * 71 + "return depth; }"
    source = Path(__file__).with_name("cookbook_server.c").read_text()
    return program(source, "-w", name="server", files={"parse.c": parse})
