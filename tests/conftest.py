"""The fixtures, markers and options that docs/testing.md describes."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import images
from harness.guest import Guest
from harness.machine import Failure, Machine
from harness.programs import Programs, folder_in
from harness.sanitizers import NO_LEAK_CHECK, Reports
from harness.tracer import Sonde

CHECKOUT = Path(__file__).resolve().parent.parent
KERNELS = ["host", *images.KERNELS]
NEWEST = KERNELS[-1]
TEST_TIMEOUT = 600
MACHINES = pytest.StashKey[list]()
LEFT_OUT = pytest.StashKey[Counter]()
REPORTED_PROCESSES = 8


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", choices=KERNELS,
                     help="run only the tests of this kernel; may be repeated")
    parser.addoption("--arch", choices=images.ARCHES, default=images.NATIVE.debian,
                     help="run the core tests in guests of another architecture")
    parser.addoption("--thorough", action="store_true",
                     help="also run the tests marked thorough, and all tests on the newest kernel")


def pytest_configure(config):
    config.stash[MACHINES] = []
    config.stash[LEFT_OUT] = Counter()


def kernel_of(item):
    return item.callspec.params.get("machine", "host") if hasattr(item, "callspec") else "host"


def arch_of(config):
    return images.ARCHES[config.getoption("arch")]


def kernels_for(item):
    if arch_of(item.config) != images.NATIVE:
        # Any test that is named runs too, even one that is marked for the host.
        named = item.config.getoption("file_or_dir") or item.config.getoption("keyword")
        return images.KERNELS if named or item.get_closest_marker("core") else []
    if "machine" not in item.fixturenames:
        return ["host"]
    # The nearest marker decides, so that one test can differ from its module.
    for marker in item.iter_markers():
        if marker.name == "host":
            return ["host"]
        if marker.name == "vm":
            if not set(marker.args) <= set(images.KERNELS):
                raise pytest.UsageError(f"{item.nodeid}: unknown kernel in {marker.args}")
            return marker.args or images.KERNELS
    return KERNELS


def reason_to_leave_out(item):
    """Why a run without --thorough has no time for this test, or None."""
    if any(kernel_of(item) in (mark.args or KERNELS) for mark in item.iter_markers("thorough")):
        return "marked thorough"
    vm = item.get_closest_marker("vm")
    named = [*(vm.args if vm else []), *(item.config.getoption("kernel") or [])]
    if kernel_of(item) == NEWEST and NEWEST not in named and not item.get_closest_marker("core"):
        return f"on Linux {NEWEST} and not marked core"
    return None


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("kernel") or KERNELS
    items[:] = [item for item in items
                if kernel_of(item) in kernels_for(item) and kernel_of(item) in chosen]
    if not config.getoption("thorough"):
        left_out = config.stash[LEFT_OUT]
        left_out.update(filter(None, map(reason_to_leave_out, items)))
        items[:] = [item for item in items if not reason_to_leave_out(item)]
        # Under xdist only the workers collect, and the controller prints.
        getattr(config, "workeroutput", {})["left_out"] = dict(left_out)
    written = {id(item): index for index, item in enumerate(items)}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(kernel_of(item)))
    yield
    items.sort(key=lambda item: (KERNELS.index(kernel_of(item)), written[id(item)]))


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    node.config.stash[LEFT_OUT] |= Counter(getattr(node, "workeroutput", {}).get("left_out"))


def pytest_terminal_summary(terminalreporter, config):
    for reason, count in config.stash[LEFT_OUT].items():
        terminalreporter.write_line(f"left out: {count} tests {reason}; --thorough runs them")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    marker = item.get_closest_marker("timeout")
    seconds = marker.args[0] if marker else TEST_TIMEOUT

    def expire(*_):
        raise Failure(f"the test took more than {seconds} s")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    yield
    signal.alarm(0)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    for machine in item.config.stash[MACHINES] if report.failed else []:
        processes = list(machine.processes.values())[-REPORTED_PROCESSES:]
        if processes:
            report.sections.append((f"commands on {machine.name}", "\n".join(map(str, processes))))
        if console := machine.console():
            report.sections.append((f"console of {machine.name}", console[-6000:]))


@pytest.fixture(scope="session")
def shared_folder():
    """Has the same path and contents on every machine."""
    folder = Path(tempfile.mkdtemp(prefix="sonde-")).resolve()
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(shared_folder):
    """Each test takes its own. What is left at the end came from the end of a fixture."""
    reports = Reports(shared_folder / "sanitizers")
    yield reports
    if text := reports.take():
        pytest.fail(text, pytrace=False)


@pytest.fixture(scope="session")
def build(request):
    """The build folder under test."""
    arch = arch_of(request.config)
    usual = CHECKOUT / ("build" if arch == images.NATIVE else f"build-{arch.debian}")
    return Path(os.environ.get("SONDE_BUILD") or usual).resolve()


@pytest.fixture(scope="session")
def guest_options(request, shared_folder):
    """A guest of another architecture has a root of its own, which lacks the checkout."""
    arch = arch_of(request.config)
    return {"arch": arch, "shares": [shared_folder, *([] if arch == images.NATIVE else [CHECKOUT])]}


@pytest.fixture(scope="session", params=KERNELS)
def machine(request, shared_folder, guest_options):
    name = request.param
    machine = Machine() if name == "host" else Guest(name, **guest_options)
    machine.cwd = shared_folder
    request.config.stash[MACHINES].append(machine)
    yield machine
    request.config.stash[MACHINES].remove(machine)
    machine.stop()


@pytest.fixture
def boot(request, guest_options, scratch):
    """Makes guests of the test's own: boot("6.12", cpus=8, kernel_args="lockdown=integrity")."""
    machines = request.config.stash[MACHINES]

    def make(series, **options):
        guest = Guest(series, **guest_options, **options)
        guest.cwd = scratch
        machines.append(guest)
        request.addfinalizer(guest.stop)
        request.addfinalizer(lambda: machines.remove(guest))
        return guest

    return make


@pytest.fixture(autouse=True)
def scratch(request, shared_folder, sanitizer_reports):
    """The test's own folder, where its commands start. They are killed when it ends."""
    folder = folder_in(shared_folder)
    machine = request.getfixturevalue("machine") if "machine" in request.fixturenames else None
    if machine:
        earlier = set(machine.processes)
        machine.cwd = folder
    yield folder
    if machine:
        machine.cwd = shared_folder
        machine.end([process for job, process in machine.processes.items() if job not in earlier])
    shutil.rmtree(folder, ignore_errors=True)
    if text := sanitizer_reports.take():
        pytest.fail(text, pytrace=False)


@pytest.fixture
def tmp_path(scratch):
    """pytest's own would be out of a guest's reach."""
    return scratch


@pytest.fixture(scope="session")
def program(request, shared_folder):
    return Programs(shared_folder, arch_of(request.config))


@pytest.fixture(scope="session")
def sonde(machine, build, shared_folder):
    return Sonde(machine, build / "sonde", shared_folder)


@pytest.fixture(scope="module")
def importable(build):
    """The environment in which Python imports the packages."""
    extension, = (build / "python/tracecruncher").glob("_tracefs.*.so")
    needed = subprocess.check_output(["ldd", extension], text=True)
    variables = {"PYTHONPATH": build / "python"}
    # AddressSanitizer must be loaded first, and Python itself frees little at exit.
    if sanitizer := re.search(r"=> (\S*libasan\S*)", needed):
        variables |= {"LD_PRELOAD": sanitizer[1], **NO_LEAK_CHECK}
    return variables
