"""Runs workloads whose calls are divided into named scenes."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


def split_scenes(events):
    """A workload starts a scene by writing its name to the descriptor -2."""
    scenes, current = {}, []
    for event in events:
        if event["event"] == "write" and event["fields"]["fd"] == -2:
            current = scenes[event["fields"]["buf"]] = []
        else:
            current.append(event)
    return scenes


@pytest.fixture(scope="session")
def scenes_of():
    return split_scenes


@pytest.fixture(scope="session")
def workload(program):
    def build(name, flags=""):
        return program((HERE / f"{name}.c").read_text(), f"-D_GNU_SOURCE -w {flags}", name=name,
                       files={"scene.h": (HERE / "scene.h").read_text()})
    return build
