"""Random programs over integers, strings, tuples, maps and loops print what bpftrace prints."""

import pytest

from harness import peer_scripts

pytestmark = pytest.mark.host


def results(output):
    """bpftrace puts the rows of a map that have equal values in no particular order."""
    lines = [line for line in output.splitlines() if line]
    return ([line for line in lines if line[0] != "@"]
            + sorted(line for line in lines if line[0] == "@"))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough)
                                       for seed in range(1, 12))])
def test_programs_print_what_they_print_under_bpftrace(sonde, tmp_path, seed):
    judge, path, count = peer_scripts.judge(), tmp_path / "random.bt", 12
    if seed == 8 and not judge.is_recent:
        pytest.skip("bpftrace 0.17 loses a string in this one, where 0.27 agrees with sonde")
    path.write_text(peer_scripts.script(seed, count, judge.is_recent))
    expected = results(judge.run(str(path)))
    assert len(expected) > 8 * count
    done = sonde.run("script", "-q", path)
    assert (results(done.stdout), done.stderr) == (expected, "")
