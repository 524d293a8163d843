"""The manual's links lead somewhere, and sonde takes the options that the manual gives it."""

import re
import shlex
from itertools import takewhile

import pytest
from pages import FENCED, PAGES, ROOT, SYNOPSIS, shown_commands

# Should a command get past its options, it then has no right to trace.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for link in re.findall(r"\]\(([^)\s:]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page.resolve(), anchor


def test_every_link_resolves():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert len(found) > 100
    assert [f"{name}: {file.name}#{anchor}" for name, file, anchor in found
            if not file.exists() or anchor and anchor not in anchors(file)] == []


def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in links(page) if file != page.resolve()}
    assert {page.resolve() for page in PAGES if page.parent != ROOT} - linked == set()


def test_the_architecture_names_real_files():
    named = re.findall(r"`([\w/*]+\.(?:bpf\.c|[ch]|md)|[\w/]+/)`",
                       (ROOT / "docs/architecture.md").read_text())
    files = [path for top in ("src", "cli", "include", "python", "tests", "docs")
             for path in (ROOT / top, *(ROOT / top).rglob("*"))]
    assert len(named) > 100
    assert [name for name in set(named) if not any(path.match(name) for path in files)] == []


def words_of(command):
    """Up to the first pipe or redirection."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split = True
    return list(takewhile(lambda word: not re.fullmatch("[|&;<>]+", word), lexer))


def complaint(sonde, machine, command):
    """sonde parses options until it meets --help, which goes before any command to be traced."""
    words = words_of(command)
    child = re.match(r"command (\d+)", sonde.run("complete", "--", *words, "").stdout)
    own = takewhile("--".__ne__, words[:int(child[1])] if child else words)
    done = machine.run([*POWERLESS, sonde.path, *own, "--help"], check=False)
    return done.stderr if done.returncode else None


@pytest.mark.host
def test_every_command_is_understood(sonde, machine):
    commands = {command for page in PAGES for command, _ in shown_commands(page)
                if not SYNOPSIS.search(command)}
    assert len(commands) > 100
    assert "unknown option" in complaint(sonde, machine, "strace -f --no-such-option make")
    complaints = {command: complaint(sonde, machine, command) for command in commands}
    assert {command: text for command, text in complaints.items() if text} == {}
