"""The manual's programs in Python and C run as they stand, with a real process for 1234."""

import re
import shutil
import signal

import pytest
from pages import PAGES, ROOT, server_build, shown_programs

pytestmark = [pytest.mark.host, pytest.mark.thorough]

PYTHON = "/usr/bin/python3"


def python_of(name):
    return shown_programs(ROOT / "docs" / name, "python")


@pytest.fixture
def python(machine, sonde, importable, scratch):
    """Runs a program in a folder that has the pages' recording."""
    sonde.run("record", "-o", "run1", "sys:*", "--", "cat", "/etc/passwd", check=True)
    environment = {**importable, "MPLCONFIGDIR": scratch, "MPLBACKEND": "agg"}
    return lambda *blocks: machine.run([PYTHON, "-c", "\n".join(blocks)], env=environment).stdout


def test_no_other_page_has_programs():
    """The one in testing.md is a test itself."""
    assert {page.stem for page in PAGES if shown_programs(page, "(?:c|python)")} == {
        "c-api", "output", "python", "python-results", "testing", "tracecruncher"}


def test_events_in_python(python):
    output = python(*python_of("python.md"), 'print(*table["filename"])')
    assert re.search(r"^ls \d{4,}$", output, re.M) and " /etc/passwd" in output
    assert re.search(r"^openat .*'/root/x'", output, re.M)


def test_results_in_python(machine, python, program, scratch):
    shutil.copy(server_build(program), scratch)
    server = machine.spawn(["./server"])
    server.write("1" * 900)
    server.wait_for_output("served")
    blocks = [block.replace("pid=1234", f"pid={server.pid}")
              for block in python_of("python-results.md")]
    output = python("import sonde", *blocks)
    assert "helper_run [server]" in output and re.search(r"^ +search \d+$", output, re.M)
    assert re.search(r"^\d+ +git +-1 ENOENT", output, re.M)
    assert "helper_run" in (scratch / "server.html").read_text()
    assert (scratch / "sizes.png").read_bytes().startswith(b"\x89PNG")


def test_the_exact_bytes_of_a_json_field(sonde):
    (event,) = sonde.syscalls("-e", "rmdir", "--no-exits", "--no-signals", status=1,
                              run=["sh", "-c", r"""exec rmdir "$(printf '50%%\377')" """])
    names = {}
    exec("\n".join(["import urllib.parse", *python_of("output.md")]), names)
    assert names["field_bytes"](event, "pathname") == b"50%\xff"


def test_the_c_library(machine, program, build, importable):
    loop, report = shown_programs(ROOT / "docs/c-api.md", "c")
    folder = build / "src/api"
    app = program(f"""
        #include <inttypes.h>
        #include <stdio.h>
        #include <sonde.h>
        void report(struct sonde *sonde, struct sonde_error *error) {{ {report} }}
        int main(void) {{ {loop} }}""",
                  ["-Werror", f"-I{ROOT}/include", folder / "libsonde.so", f"-Wl,-rpath,{folder}"])
    done = machine.run([app], env=importable)
    assert re.search(r"^\d+$", done.stdout, re.M) and not done.stderr


@pytest.mark.vm("6.12")
def test_tracecruncher(machine, importable):
    opens, waits = python_of("tracecruncher.md")
    output = machine.run([PYTHON, "-c", opens], env=importable).stdout
    assert re.search(r"^\d+ '/etc/hostname'$", output, re.M)

    imports = opens.partition("\n\n")[0]
    reading = machine.spawn([PYTHON, "-uc", f"{imports}\n{waits}"], env=importable)
    for _ in range(8):
        machine.spawn(["sh", "-c", "while :; do /bin/true; done"])
    reading.wait_for_output(r"waited: .*delta_T=\d{4,}")
    reading.signal(signal.SIGINT)
    assert reading.wait() in (0, -signal.SIGINT)
