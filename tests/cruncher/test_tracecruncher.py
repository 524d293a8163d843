"""The tracecruncher package.

Python starts slowly in an emulated guest, so one interpreter there runs all the checks of
cruncher/checks_*.py, each as a test of its own.
"""

import ast
import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CHECKS = ROOT / "tests/cruncher"
PYTHON = "/usr/bin/python3"


def checks():
    for file in sorted(CHECKS.glob("checks_*.py")):
        for name in re.findall(r"^def (check_\w+)", file.read_text(), re.MULTILINE):
            yield pytest.param(f"{file.stem} {name}", id=name.removeprefix("check_"))


@pytest.fixture(scope="module")
def environment(importable, program):
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libtracefs"], text=True)
    library = [ROOT / "src/linux/tracefs_ledger.c", *(ROOT / "src/base").glob("*.c")]
    return {
        **importable,
        "WORKLOAD": program((CHECKS / "workload.c").read_text(), "-static", name="workload"),
        "SWEEP": program((CHECKS / "sweep.c").read_text(),
                         ["-D_GNU_SOURCE", "-I", ROOT / "src", *library, *flags.split()]),
    }


@pytest.fixture(scope="module")
def worker(machine, environment):
    process = machine.spawn([PYTHON, "-S", CHECKS / "worker.py"], env=environment)
    process.owes_an_answer = False
    yield process
    if process.owes_an_answer:
        machine.stop()  # its tracefs is in no state for other tests
    else:
        process.close("stdin")
        assert process.finish() == 0, process


@pytest.mark.vm
@pytest.mark.thorough("6.1")
@pytest.mark.parametrize("check", checks())
def test_that(worker, check):
    assert not worker.owes_an_answer, "an earlier check hung or crashed"
    worker.owes_an_answer = True
    worker.write(check + "\n")
    lines = []
    for line in worker.lines():
        lines.append(line)
        if line in ("check passed", "check failed"):
            worker.owes_an_answer = False
            break
    if lines != ["check passed"]:
        pytest.fail("\n".join(lines) + worker.stderr, pytrace=False)


@pytest.fixture
def example(machine, environment):
    def run(name, *command):
        state = "cd /sys/kernel/tracing; cat kprobe_events; ls instances"
        script = f'({state}); echo ====; "$@"; echo ====; ({state})'
        done = machine.run(["sh", "-ec", script, "sh", ROOT / "examples" / name, *command],
                           env=environment)
        before, output, after = done.stdout.split("====\n")
        assert before == after and not done.stderr
        return output.splitlines()

    return run


@pytest.mark.vm
@pytest.mark.thorough("6.1")
def test_the_open_example_prints_file_flags_and_mode(example, environment):
    # The kernel adds O_LARGEFILE, 0x8000, to O_WRONLY | O_CREAT.
    assert example("kprobe_open.py", environment["WORKLOAD"], "open", "/none/a\nb") == [
        r"'/none/a\nb' flags=0x8041 mode=0o640", "'(nil)' flags=0x8000 mode=0o0"]


@pytest.mark.vm
@pytest.mark.thorough("6.1")
def test_the_execve_example_prints_each_argv(example):
    lines = example("kprobe_execve.py", "sh", "-c", "/bin/true 'a b' c; :")
    assert [ast.literal_eval(line.split(" ", 1)[1]) for line in lines] == [
        ["sh", "-c", "/bin/true 'a b' c; :"], ["/bin/true", "a b", "c"]]


@pytest.mark.vm
@pytest.mark.thorough("6.1")
def test_the_return_probe_example_counts_outcomes(example, environment):
    lines = example("kretprobe_open.py", environment["WORKLOAD"], "open", "/dev/null")
    assert [line.split() for line in lines] == [["1", "opened"], ["1", "EFAULT"]]


@pytest.mark.host
def test_the_stubs_match_the_extension(machine, importable):
    script = """if True:
        import inspect, json, tracecruncher._tracefs as ft
        members = {**vars(ft), **vars(ft.tep_handle), **vars(ft.tep_event), **vars(ft.tep_record)}
        print(json.dumps({name: str(inspect.signature(value)).replace(", /", "")
                          for name, value in members.items()
                          if inspect.isroutine(value) and name[0] != "_"}))"""
    actual = machine.run([PYTHON, "-c", script], env=importable).stdout
    stubs = {}
    for node in ast.walk(ast.parse((ROOT / "python/tracecruncher/_tracefs.pyi").read_text())):
        if isinstance(node, ast.FunctionDef):
            for argument in node.args.args:
                argument.annotation = None
            stubs[node.name] = f"({ast.unparse(node.args)})"
    assert json.loads(actual) == stubs


@pytest.mark.host
def test_the_package_is_installed_where_python_looks(machine, build):
    places = json.loads((build / "meson-info/intro-installed.json").read_text()).values()
    files = [Path(place) for place in places if Path(place).parent.name == "tracecruncher"]
    assert {file.name.split(".cpython")[0] for file in files} == {
        "_tracefs", "py.typed",
        *(file.name for file in (ROOT / "python/tracecruncher").glob("*.py*"))}
    searched = machine.run([PYTHON, "-c", "import site; print(*site.getsitepackages())"]).stdout
    assert {str(file.parent.parent) for file in files} <= set(searched.split())
