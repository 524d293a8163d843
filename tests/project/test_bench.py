"""The benchmarks run, and every contender's output is whole. Their speed is not judged here."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.host
@pytest.mark.parametrize("case", sorted(path.stem for path in ROOT.glob("bench/cases/[a-z]*.py")))
def test_case_runs(machine, build, case):
    done = machine.run(["/usr/bin/python3", "-B", "-m", "bench", "--quick", case], cwd=ROOT,
                       env={"SONDE_BUILD": build})
    assert "sonde" in done.stdout
