"""Fitting a routine to a run's settings never changes what it does."""

import pytest


@pytest.mark.host
def test_random_functions_keep_their_results(machine, build):
    done = machine.run([build / "tests/tracer/specialise"])
    assert "PASSED  ] 2 test" in done.stdout + done.stderr
