from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def workload(program):
    source = (Path(__file__).parent / "workload.c").read_text()
    return program(source, "-O2 -fomit-frame-pointer", name="workload")
