"""The workload that the tests of the runtime share."""

from pathlib import Path

import pytest


class Server:
    """The workload as it answers requests: by itself, or as the command of a sonde."""

    def __init__(self, process):
        self.process, self.lines = process, process.lines()
        self.pid, self.old_thread = map(int, self._answer().split())

    def _answer(self):
        return next(line for line in self.lines if line.replace(" ", "").isdigit())

    def ask(self, verb, number=0):
        self.process.write(f"{verb} {number}\n")
        return int(self._answer())

    def end(self):
        self.process.close("stdin")


@pytest.fixture
def app(program):
    return program(Path(__file__).with_name("workload.c").read_text(), name="workload")


@pytest.fixture
def hit(app):
    return f'{app}:hit "%ld", arg1'


@pytest.fixture
def serve():
    return Server


@pytest.fixture
def numbers():
    return lambda events: [int(event["message"]) for event in events]
