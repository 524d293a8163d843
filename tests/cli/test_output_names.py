"""The name of the output chooses its format, or is refused."""

import gzip
import json

import pytest

pytestmark = pytest.mark.host

SPINS = """
    #include <time.h>
    void begin(void) {}
    int main(void) { begin(); while (clock() < CLOCKS_PER_SEC / 50) {} }"""


def objects(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("command", [["profile", "--hz", "999"], ["syscalls", "-e", "execve"],
                                     ["tool", "execsnoop"]], ids=lambda words: words[0])
def test_json_is_written_to_a_file_of_that_name(sonde, program, scratch, command):
    sonde.run(*command, "-o", "x.json", "--", program(SPINS), check=True)
    assert len(objects(scratch / "x.json")) >= 2


def test_each_ending_gives_what_its_format_does(sonde, program, scratch):
    app = program(SPINS)
    sonde.run("trace", "-U", f"{app}:begin", "-o", "run.ctf", "--", app, check=True)
    for ending, name in [("JSONL", "json"), ("folded", "folded"), ("htm", "flamegraph"),
                         ("pprof", "pprof"), ("pftrace", "perfetto"), ("log", "text")]:
        sonde.run("report", "run.ctf", "-o", f"x.{ending}", check=True)
        sonde.run("report", "run.ctf", "--format", name, "-o", "x.svg", check=True)
        implied, named = ((scratch / each).read_bytes() for each in (f"x.{ending}", "x.svg"))
        assert implied == named
        assert b"begin" in (gzip.decompress(named) if name == "pprof" else named)


@pytest.mark.parametrize("command, name, advice", [
    (["trace", "-U", "c:exit"], "x.svg", "FILE.html"),
    (["syscalls"], "x.csv", "FILE.json"),
    (["profile"], "x.folded.gz", "compressor"),
    (["profile"], "x.pb", "FILE.pb.gz"),
    (["tool", "opensnoop"], "x.html", "text or json"),
])
def test_a_name_that_promises_something_else_is_refused(sonde, scratch, command, name, advice):
    done = sonde.run(*command, "-o", name, "--", "true")
    assert done.returncode == 2 and advice in done.stderr and not (scratch / name).exists()


@pytest.mark.parametrize("name", ["x.csv", "x.html", "x.json"])
def test_a_script_prints_what_it_likes_to_any_name(sonde, scratch, name):
    sonde.run("script", "-q", "-o", name, "-e", r'begin { printf("a,b\n"); exit(); }', check=True)
    assert (scratch / name).read_text().strip() == "a,b"
