"""libsonde, the Python package sonde, and their examples."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness.programs import folder_in
from harness.sanitizers import reusing_memory

pytestmark = pytest.mark.host

ROOT = Path(__file__).parents[2]
HERE = ROOT / "tests/library"
PYTHON = "/usr/bin/python3"
CHECKS = re.findall(r"^def check_(\w+)", (HERE / "checks.py").read_text(), re.MULTILINE)
RESULTS = re.findall(r"^def check_(\w+)", (HERE / "results.py").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def workload(program):
    return program((HERE / "workload.c").read_text(), name="workload")


@pytest.fixture(scope="module")
def subject(program):
    return program((HERE / "subject.c").read_text(), name="subject")


@pytest.fixture(scope="module")
def client(program, build, importable):
    """Builds and runs a C program as its user would: with the flags that pkg-config gives."""
    folder = build / "src/api"
    flags = subprocess.check_output(
        ["pkg-config", f"--define-variable=libdir={folder}",
         f"--define-variable=includedir={ROOT / 'include'}", "--cflags", "--libs",
         build / "meson-private/sonde.pc"], text=True).split()

    def command(source):
        app = program(source.read_text(), ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror",
                                           *flags, f"-Wl,-rpath,{folder}"])
        return ["env", f"LD_PRELOAD={importable.get('LD_PRELOAD', '')}", app]

    return command


@pytest.mark.parametrize("check", CHECKS)
def test_python(machine, sonde, importable, workload, check):
    measuring = reusing_memory() if check == "nothing_leaks" else {}
    machine.run([PYTHON, "-X", "dev", HERE / "checks.py", f"check_{check}"],
                env={**importable, **measuring, "WORKLOAD": workload, "SONDE": sonde.path})


@pytest.fixture(scope="module")
def results(machine, sonde, importable, subject, shared_folder):
    """Each check's traceback, or None. They share an interpreter, since pandas loads slowly."""
    folder = folder_in(shared_folder)
    done = machine.run([PYTHON, "-X", "dev", HERE / "results.py", folder],
                       env={**importable, "SUBJECT": subject, "SONDE": sonde.path,
                            "MPLCONFIGDIR": folder, "MPLBACKEND": "agg"}, timeout=240)
    return json.loads((folder / "outcomes.json").read_text()), done


@pytest.mark.timeout(300)
@pytest.mark.parametrize("check", RESULTS)
def test_python_results(results, check):
    outcomes, done = results
    assert outcomes[check] is None, f"{outcomes[check]}\n{done}"


def test_c_runs_the_other_commands(machine, client, subject):
    done = machine.run([*client(HERE / "commands.c"), subject])
    assert (done.stdout, done.stderr) == ("", "")


def test_c_reads_the_same_live_and_recorded(machine, sonde, client, workload):
    probe = f'{workload}:work "%d %s", n, text'
    assert sonde.run("record", "-o", "run", probe, "--", workload, "2").returncode == 3
    done = machine.run([*client(HERE / "client.c"), probe, workload, "run"])
    version, *rows = map(json.loads, done.stdout.splitlines())
    assert version in sonde.run("--version").stdout
    assert [row[0] for row in rows] == ["0 hello", "1 <fault>"] * 2
    for *values, time, event in rows:
        assert values == [event[key] for key in ("message", "event", "comm", "cpu", "pid", "tid")]
        assert event["time"].endswith(f"{time % 10**9:09}Z")


def test_the_library_exports_its_header_and_nothing_else(build):
    library = build / "src/api/libsonde.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    declared = re.findall(r"^\w.*\b(sonde_\w+)\(", (ROOT / "include/sonde.h").read_text(), re.M)
    newer = [f"sonde_{name}" for name in """event_double event_may_be incomplete losses_json profile
        report script threads tool tree why""".split()]
    assert set(re.findall(r" [^A] (.*)", symbols)) == {
        f"{name}@@SONDE_{int(name in newer)}" for name in declared}
    assert "[libsonde.so.0]" in subprocess.check_output(["readelf", "-d", library], text=True)
    used = "".join(path.read_text() for path in (HERE / "client.c", HERE / "commands.c",
                                                 ROOT / "examples/failed_opens.c"))
    assert not [name for name in declared if f"{name}(" not in used]


def test_the_c_example_prints_failed_opens(machine, client, workload):
    done = machine.run([*client(ROOT / "examples/failed_opens.c"), workload, "calls"], check=False)
    assert done.returncode == 3, done
    assert re.search(r"^\d+ /none/\\xff: No such file or directory\n\Z", done.stdout, re.M)


def test_the_plot_example_saves_a_png(machine, sonde, importable, scratch):
    sonde.run("record", "-o", "run", "sys:read (count == 77)", "--", "dd", "if=/dev/zero",
              "of=/dev/null", "bs=77", "count=100", check=True)
    done = machine.run([ROOT / "examples/plot_read_latency.py", "run", "latency.png"],
                       env={**importable, "MPLCONFIGDIR": scratch})
    assert done.stdout.startswith("100 reads, median ")
    assert (scratch / "latency.png").read_bytes().startswith(b"\x89PNG")
