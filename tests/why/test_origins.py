"""`sonde why` names the function in which each error began, as the kernel's source has it."""
import re

import pytest
from origins import CASES, SOURCE

pytestmark = pytest.mark.vm("6.1", "6.12")

FEW = ["mkdir_existing", "mkdir_long_name", "mkdir_frozen", "unshare_mounts"]
MODPROBE = "/proc/sys/kernel/modprobe"
STUB = re.compile(r"__(x64|arm64|do|se)_sys_\w+")


def explain(sonde, machine, program, names, *flags):
    """The event of each named failure."""
    app = program(SOURCE)
    calls = ",".join({CASES[name].call for name in names} | {"chdir"})
    # With no modprobe, __request_module() gives an ENOENT that "congestion" must see through.
    modprobe = machine.sh(f"modprobe overlay; cat {MODPROBE}; echo >{MODPROBE}").stdout
    try:
        events = sonde.json("why", "-e", calls, *flags, run=[app, *names])
    finally:
        machine.write(MODPROBE, modprobe)
    found = {marker["fields"]["filename"].removeprefix("/case/"): event
             for marker, event in zip(events, events[1:]) if marker["event"] == "chdir"}
    assert {name: (event["event"], event["error"]) for name, event in found.items()} == {
        name: (CASES[name].call, CASES[name].error) for name in names}
    return found


def assert_on_the_path(name, why):
    steps = iter(CASES[name].chain)
    assert why["origin"] == why["path"][-1]
    for function in why["path"]:
        assert STUB.fullmatch(function) or any(function in step for step in steps), (name, why)
    for note in "capability", "denied_by":
        assert why.get(note) in (None, CASES[name].notes.get(note)), (name, why)


def is_right(name, why, symbols):
    """Whether it is the chain's deepest function that has a symbol, and all else is named."""
    deepest = [step for step in CASES[name].chain if step & symbols][-1]
    return why["origin"] in deepest and CASES[name].notes.items() <= why.items()


def probes(machine):
    return machine.sh("cd /sys/kernel; cat debug/kprobes/list tracing/enabled_functions").stdout


@pytest.fixture(scope="module", autouse=True)
def probes_are_gone_afterwards(machine):
    yield
    machine.wait_until(lambda: not probes(machine), timeout=900)


@pytest.fixture(scope="module")
def few(sonde, machine, program):
    if machine.name == "6.1":
        return explain(sonde, machine, program, FEW, "--max-probes", "40")
    return explain(sonde, machine, program, FEW + ["congestion"], "--max-probes", "1000")


def test_no_function_is_off_the_path(few):
    for name, event in few.items():
        assert_on_the_path(name, event["why"])


def test_an_error_pointer_is_followed(few):
    assert few["mkdir_existing"]["why"]["origin"] == "filename_create"


@pytest.mark.vm("6.12")
def test_an_error_is_followed_past_later_calls(few):
    assert few["mkdir_frozen"]["why"]["origin"] in CASES["mkdir_frozen"].chain[-1]


def test_an_error_that_is_passed_as_an_argument_began_where_it_was_made(few):
    assert "filename_create" not in few["mkdir_long_name"]["why"]["path"]
    assert "getname" in few["mkdir_long_name"]["why"]["origin"]


def test_a_missing_capability_is_named(few):
    why = few["unshare_mounts"]["why"]
    assert (why["origin"], why["capability"]) == ("unshare_nsproxy_namespaces", "CAP_SYS_ADMIN")
    assert (why["last_call"], why["last_result"]) == ("ns_capable", "false")


@pytest.mark.vm("6.12")
def test_a_handled_error_behind_indirect_calls_does_not_mislead(few):
    assert few["congestion"]["why"]["origin"] == "tcp_set_congestion_control"


@pytest.mark.thorough
def test_a_repeated_failure_is_traced_further(sonde, machine, program, scratch):
    app = program("""
        #include <stdio.h>
        #include <sys/stat.h>
        int main(void) { do mkdir("/", 0); while (getchar() == 'x'); }""")
    tracer = sonde.spawn("why", "-e", "mkdir", "--max-probes", "2", "-o", "out", "--", app)
    tracer.wait_for_output("must happen again", stream="stderr")
    tracer.write("x\n")
    tracer.wait()
    first, second = machine.read(f"{scratch}/out").split("\n\n")
    assert re.search(r"_sys_mkdir  = -EEXIST .* or below\n  unsure: .* seen again", first)
    assert "  filename_create" in second


@pytest.mark.thorough
def test_sigkill_leaves_no_probe(sonde, machine):
    machine.wait_until(lambda: "mkdir" not in probes(machine))
    tracer = sonde.spawn("why", "-e", "mkdir", "--max-probes", "20", "--", "cat")
    machine.wait_until(lambda: "filename_create" in probes(machine))
    tracer.signal(9)
    machine.wait_until(lambda: not probes(machine))


@pytest.mark.thorough
@pytest.mark.vm("6.12")
def test_the_whole_table(sonde, machine, program):
    listed = machine.sh("modprobe overlay; cut -d' ' -f3 /proc/kallsyms | grep -v ^__pfx").stdout
    symbols = set(re.findall(r"^\w+", listed, re.M))
    found = explain(sonde, machine, program, list(CASES))
    for name, event in found.items():
        assert_on_the_path(name, event["why"])
    short = {name: event["why"] for name, event in found.items()
             if not is_right(name, event["why"], symbols)}
    print(f"{len(CASES) - len(short)} of {len(CASES)} right", *short.items(), sep="\n")
    assert len(short) <= len(CASES) // 10
    for why in short.values():
        assert "unsure" in why
