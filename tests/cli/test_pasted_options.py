"""Typographic dashes and quotes in a command line are named, and no word is changed."""

import pytest

pytestmark = pytest.mark.host


@pytest.mark.parametrize("line, mark", [
    ("syscalls –e openat -- true", "–"),
    ("syscalls —failure -- true", "—"),
    ("syscalls -–failure -- true", "–"),
    ("syscalls --errno–summary -- true", "–"),
    ("syscalls -e openat — true", "—"),
    ("syscalls -e “openat” -- true", "“"),
    ("syscalls -e ‘!read’ -- true", "‘"),
    ("syscalls -C 0–1 -- true", "–"),
    ("syscalls --format=“json” -- true", "“"),
    ("syscalls --filter “ret<0” -- true", "“"),
    ("trace sys:read −M 1 -- true", "−"),
    ("report “run”", "“"),
    ("session list –k", "–"),
    ("–version", "–"),
])
def test_a_mark_is_named_once(sonde, line, mark):
    done = sonde.run(*line.split())
    assert done.returncode and done.stderr.count(f"{mark} is a typographic") == 1, done


def test_file_names_and_the_commands_words_stay_as_they_are(sonde):
    done = sonde.run("record", "-o", "–run", "sys:write", "--", "echo", "–n", "“a”", check=True)
    assert done.stdout == "–n “a”\n" and "typographic" not in done.stderr
    assert "write(" in sonde.run("report", "–run", check=True).stdout
    done = sonde.run("report", "Ann’s run – old")
    assert done.returncode == 1 and "typographic" not in done.stderr

    done = sonde.run("syscalls", "-P", "“a”", "-e", "openat", "touch", "“a”", check=True)
    assert '"“a”"' in done.stderr and "“a” is taken with its quotes" in done.stderr
