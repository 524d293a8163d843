"""Types at real shells on a terminal, presses Tab, and looks at the line."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from harness.images import PATH

SCRIPTS = Path(__file__).resolve().parents[2] / "cli/completion"

# Each set-up makes Ctrl-T print the line between marks, and clear it.
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], rf"""
        . /usr/share/bash-completion/bash_completion; . {SCRIPTS}/sonde.bash;
        bind -x '"\C-t": printf "<%s<%s>%s>" "" "$READLINE_LINE" ""; READLINE_LINE='"""),
    "zsh": (["zsh", "-f"], rf"""
        fpath=({SCRIPTS} $fpath); autoload compinit; compinit -u -D;
        show() {{ printf "<%s<%s>%s>" "" "$BUFFER" ""; BUFFER=; }};
        zle -N show; bindkey -e; bindkey '^T' show"""),
}


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, build, program):
    app = program("void only_function(void) {} int main(void) { only_function(); }")
    (app.parent / "results.json").touch()
    (app.parent / "sessions").mkdir(0o700)
    (app.parent / "sessions/nightly").mkdir()
    argv, setup = SHELLS[request.param]
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(["setsid", "--ctty", *argv], stdin=theirs, stdout=theirs,
                             stderr=theirs, cwd=app.parent,
                             env={"PATH": f"{build}:{PATH}", "TERM": "dumb", "HOME": app.parent,
                                  "SONDE_SESSION_DIR": app.parent / "sessions"})
    os.close(theirs)

    def send(keys, until):
        os.write(ours, keys.encode())
        seen = ""
        while not (match := re.search(until, seen)):
            assert select.select([ours], [], [], 120)[0], seen
            seen += os.read(ours, 65536).decode(errors="replace")
        return match

    send(" ".join(setup.split()) + "; PS1=ready$((6 * 7))\n", "ready42")
    yield lambda line: send(f"{line}\t\x14", "<<(.*)>>")[1]
    shell.kill()
    shell.wait()
    os.close(ours)


@pytest.mark.parametrize("typed, completed", [
    ("sonde tra", "sonde trace"),
    ("sonde session cr", "sonde session create"),
    ("sonde man", "sonde man"),
    ("sonde trace --form", "sonde trace --format"),
    ("sonde trace --format js", "sonde trace --format json"),
    ("sonde trace --format=js", "sonde trace --format=json"),
    ("sonde trace -o res", "sonde trace -o results.json"),
    ("sonde report res", "sonde report results.json"),
    ("sonde trace vfs_statf", "sonde trace vfs_statfs"),
    ("sonde trace r::vfs_statf", "sonde trace r::vfs_statfs"),
    ("sonde trace t:sched:sched_swi", "sonde trace t:sched:sched_switch"),
    ("sonde trace sys:pivot_r", "sonde trace sys:pivot_root"),
    ("sonde trace r:c:getloada", "sonde trace r:c:getloadavg"),
    ("sonde trace './app:only_f", "sonde trace './app:only_function'"),
    ("sonde trace ./ap", "sonde trace ./app"),
    ("sonde list t:sched:sched_swi", "sonde list t:sched:sched_switch"),
    ("sonde syscalls -e pivot_r", "sonde syscalls -e pivot_root"),
    ("sonde syscalls -e read,pivot_r", "sonde syscalls -e read,pivot_root"),
    ("sonde syscalls -e %me", "sonde syscalls -e %memory"),
    ("sonde syscalls -e trace=pivot_r", "sonde syscalls -e trace=pivot_root"),
    ("sonde strace -e trace=pivot_r", "sonde strace -e trace=pivot_root"),
    ("sonde tree ./app:only_f", "sonde tree ./app:only_function"),
    ("sonde script res", "sonde script results.json"),
    ("sonde why --error EACC", "sonde why --error EACCES"),
    ("sonde trace --context host,con", "sonde trace --context host,container"),
    ("sonde trace --user nobo", "sonde trace --user nobody"),
    ("sonde session add-context -t procn", "sonde session add-context -t procname"),
    ("sonde session enable-event sched_swi", "sonde session enable-event sched_switch"),
    ("sonde session enable-event --syscall piv", "sonde session enable-event --syscall pivot_root"),
    ("sonde session stop ni", "sonde session stop nightly"),
    ("sonde session enable-event -s ni", "sonde session enable-event -s nightly"),
    ("sonde syscalls -e read sha512s", "sonde syscalls -e read sha512sum"),
    ("sonde trace c:open -- sha512s", "sonde trace c:open -- sha512sum"),
    ("sonde trace c:open -- cat res", "sonde trace c:open -- cat results.json"),
])
def test_tab_completes(complete, typed, completed):
    assert complete(typed).rstrip() == completed
