"""A shell in which `lttng` is `sonde session`."""

import os

import pytest
from harness.sessions import WORKLOAD


@pytest.fixture(scope="module")
def app(program):
    return program(WORKLOAD, name="marker")


class Worker:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def mark(self, first, last=None):
        self.process.write(f"{first}\n" if last is None else f"{first}:{last}\n")
        self.process.wait_for_output(f"done {first if last is None else last}\n")


@pytest.fixture
def worker(machine, app):
    worker = Worker(machine.spawn(["taskset", "1", app]))
    worker.mark(0)
    return worker


@pytest.fixture
def registry(scratch):
    """Sockets and locks need a file system of the guest's own."""
    return f"/dev/shm/sessions-{os.getpid()}-{scratch.name[-20:]}"


@pytest.fixture
def shell(machine, build, app, registry):
    """Runs a script in which `lttng` is sonde. Sessions and triggers that are left are ended."""
    def run(script, check=True):
        prelude = (f'set -e; export SONDE_SESSION_DIR={registry} PATH="{app.parent}:$PATH"\n'
                   f'lttng() {{ {build}/sonde session "$@"; }}\n')
        return machine.run(["sh", "-c", prelude + script], check=check)

    yield run
    run("""
        [ -z "$(ls $SONDE_SESSION_DIR)" ] || lttng destroy -a
        for name in $(ls $SONDE_SESSION_DIR/.triggers); do lttng remove-trigger $name; done
        rm -rf $SONDE_SESSION_DIR
    """)
