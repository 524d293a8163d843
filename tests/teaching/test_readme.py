"""The README's set-up and tour work, and each command of its table answers its question."""

import html
import re
import shlex
import shutil

import pytest

from harness.pages import CHECKOUT, steps_of

pytestmark = pytest.mark.host

README = (CHECKOUT / "README.md").read_text()
TABLE = README.partition("| Question | Command |")[2].partition("\n\n")[0]
ROWS = [re.findall(r"`sonde ([^`]*)`", row.split(" | ")[1]) for row in TABLE.splitlines()[2:]]

# On a loaded machine, the first slow order can be one that has waited for a CPU.
TOUR = [r"\d{3}\.?\d*ms \* handle_order\(|\ds \* handle_order\(",
        r"shop/\d+ waits for the mutex at \w+, held by refunds/",
        r'"cup w/ lid\.receipt".* ENOENT']

LEAK = r"""
    #include <stdlib.h>
    #include <unistd.h>
    int main(void) { char byte; write(1, "up", 2); read(0, &byte, 1); return !malloc(4242); }"""

# By a part of a row's first command: the program's fault, and what the output must match.
ANSWERS = {
    "profile -- ": ("slow", r"find_customer \[app\]"),
    "--off-cpu": ("slow", r"ask_supplier \[app\]"),
    "hist(": ("failing", r"handle: hist.*\n\[.*\) +\d+ \|@"),
    "tree": ("open", r"\* +ask_supplier\(\)"),
    "threads": ("stuck", r"Deadlock"),
    "--failure": ("failing", r"lid\.receipt.* ENOENT"),
    "why": ("failing", r"lid\.receipt.* ENOENT.* 1 time"),
    "*request": ("failing", r'id: 42, item: "cup w/ lid"'),
    "memleak": ("leaking", r"@bytes\[app,\s+main\+[^]]*\]: 4242"),
    "opensnoop": ("failing", r"app +-1 ENOENT +cup w/ lid"),
    "record": ("failing", r"unlink(at)? +49 +0"),
    "strace": ("failing", r'openat\(AT_FDCWD, "cup w/ lid.* ENOENT'),
    "script": ("failing", r"@: 50"),
    "list": (None, r"app:handle\(struct request \*request\)"),
    "doctor": (None, r"uprobes +yes"),
}


def test_the_set_up_runs_the_tour_and_installs_sonde(machine, build, scratch):
    (setup,) = steps_of(README)
    for name in "dev", "packages.txt":
        shutil.copy(CHECKOUT / name, scratch)
    (scratch / "examples").symlink_to(CHECKOUT / "examples")
    (scratch / "build").symlink_to(build)
    (scratch / "os-release").write_text("ID=fedora\n")
    # The build under test and this machine must stay as they are. A bare system has no /bin/kill.
    done = machine.run(["unshare", "--mount", "bash", "-ec", f"""
        mount --bind os-release /etc/os-release
        mount -t tmpfs none /usr/local/bin
        mount --bind /bin/false /bin/kill
        meson() {{ :; }}; ninja() {{ :; }}; sudo() {{ "$@"; }}
        export -f meson ninja
        exec 2>&1
        {setup.command}
        command -v sonde && sonde --version"""])
    assert re.search(r"equivalents of: .*\bclang .*\blibbpf-dev ", done.stdout)
    assert re.search(r"^/usr/local/bin/sonde\nsonde \d", done.stdout, re.MULTILINE)

    picture = (CHECKOUT / "docs/pictures/tour.svg").read_text()
    pictured = html.unescape(re.sub(r"<[^>]*>", "", picture))
    for text in done.stdout, pictured:
        assert [answer for answer in TOUR if not re.search(answer, text)] == []
    assert re.search(r"ask_supplier\(\).*\n.* usleep\(.* here", pictured)
    commands = re.compile(r"^\$ .*", re.MULTILINE)
    assert commands.findall(pictured) == commands.findall(done.stdout)


def test_no_row_escapes_the_tests():
    assert len(ROWS) == len(ANSWERS) and all(ROWS)


@pytest.mark.parametrize("commands", ROWS, ids=[row[0] for row in ROWS])
def test_a_row_answers_its_question(sonde, machine, program, scratch, commands):
    ((fault, answer),) = [found for part, found in ANSWERS.items() if part in commands[0]]
    source = LEAK if fault == "leaking" else (CHECKOUT / "examples/shop.c").read_text()
    shutil.copy(program(source, "-Dhandle_order=handle -Dorder=request"), scratch)

    def output_of(command):
        done = sonde.run(*shlex.split(command), *([fault] if command.endswith(" ./app") else []))
        return done.stdout + done.stderr

    if fault == "stuck":
        command = commands[0].replace("1234", str(machine.spawn(["./app", fault]).pid))
        machine.wait_until(lambda: re.search(answer, output_of(command)), "the deadlock")
    elif fault == "open":
        app = machine.spawn(["./app", fault])
        machine.wait_until(lambda: "nanosleep" in machine.read(f"/proc/{app.pid}/wchan"), "a sleep")
        sonde.spawn(*shlex.split(commands[0].replace("1234", str(app.pid)))).wait_for_output(answer)
    elif fault == "leaking":
        app = machine.spawn(["./app"])
        app.wait_for_output("up")
        tool = sonde.spawn(*shlex.split(commands[0].replace("1234", str(app.pid))))
        sonde.wait_until_attached(tool)
        app.close("stdin")
        assert tool.wait() == 0 and re.search(answer, tool.stdout)
    else:
        assert re.search(answer, "".join(map(output_of, commands)))
