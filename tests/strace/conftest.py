"""The judge: the command in SONDE_STRACE, or else the strace on the PATH."""

import os
import re
import shlex

import pytest


class Judge:
    def __init__(self, machine):
        self.argv = shlex.split(os.environ.get("SONDE_STRACE", "strace"))
        version = re.search(r"version (\d+)\.(\d+)", machine.run([*self.argv, "-V"]).stdout)
        self.version = tuple(map(int, version.groups()))


@pytest.fixture(scope="module")
def judge(machine):
    return Judge(machine)
