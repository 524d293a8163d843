"""--max-overhead takes off a probe that costs the target too much; without it, one line says so."""

import re

import pytest

# Calls hot() until its code is as in the file again.
APP = r"""
#include <stdio.h>

__attribute__((noipa)) void hot(void) {}
__attribute__((noipa)) void rare(int n) { asm(""); }

int main(void)
{
    const volatile unsigned char *code = (const void *)hot;
    long calls = 0;

    rare(1);
    for (; *code == 0xcc; calls++)
        hot();
    rare(2);
    fprintf(stderr, "calls=%ld\n", calls);
}
"""
UNSET = {"SONDE_MAX_OVERHEAD": ""}


@pytest.fixture(scope="module")
def app(program):
    return program(APP, "-O2 -fcf-protection=none")


def test_the_dearest_probe_is_taken_off_and_the_output_says_from_when(sonde, app):
    events = sonde.trace("--max-overhead", "1", f"{app}:rare arg1", f"{app}:hot count()", run=[app])
    (gap,) = events.summary["gaps"]
    assert gap["cause"] == "overhead" and f"{app}:hot" in gap["message"]
    assert events.stderr.count("took off") == 1
    assert [event["fields"]["arg1"] for event in events if event["event"] == "rare"] == [1, 2]
    (row,) = (event for event in events if event["event"] == "hot")
    assert 0 < row["value"] <= int(re.search(r"calls=(\d+)", events.stderr)[1])


@pytest.mark.host
@pytest.mark.parametrize("order", [1, -1])
def test_of_two_probes_that_share_a_program_only_the_dear_one_goes(sonde, app, order):
    probes = [f"{app}:rare count()", f"{app}:hot count()"][::order]
    events = sonde.trace("--max-overhead", "1", *probes, run=[app])
    (gap,) = events.summary["gaps"]
    assert f"{app}:hot" in gap["message"]
    assert [row["value"] for row in events if row["event"] == "rare"] == [2]


@pytest.mark.host
def test_several_dear_probes_do_not_each_get_the_whole_limit(sonde, program):
    names = [f"hot{number}" for number in range(8)]
    app = program("#include <unistd.h>\n" + "".join(
        f"__attribute__((noipa)) void {name}(void) {{}}" for name in names)
        + "int main(void) { nice(-15); for (int left = 1; left;) { left = 0;"
        + "".join(f"{name}(); left |= *(volatile char *){name} == -0x34;" for name in names)
        + "} }", "-O2 -w -fcf-protection=none")
    events = sonde.trace("--max-overhead", "1", *(f"{app}:{name} count()" for name in names),
                         run=[app])
    times = [re.search(r"\S+ s into", gap["message"])[0] for gap in events.summary["gaps"]]
    assert len(times) == 8 and len(set(times)) <= 4


@pytest.mark.host
def test_a_script_has_the_limit_too_and_the_environment_can_set_it(sonde, app):
    script = f"uprobe:{app}:hot {{ @hot = count(); }} uprobe:{app}:rare {{ @rare = count(); }}"
    process = sonde.spawn("script", "-e", script, "--", app, env={"SONDE_MAX_OVERHEAD": " 0.5%"})
    assert process.wait() == 0
    assert "@rare: 2" in process.stdout and "@hot: " in process.stdout
    assert re.search(r"took off \S+:hot .* allows 0.5%", process.stderr)


@pytest.mark.host
def test_without_a_limit_a_dear_probe_gets_one_line_and_stays(sonde, program):
    """Its thread takes most of a CPU even from a loaded machine."""
    app = program(r"""
        #include <pthread.h>
        #include <unistd.h>
        __attribute__((noipa)) void hot(void) {}
        static void *spin(void *unused) { for (;;) hot(); }
        int main(void)
        {
            pthread_t thread;
            char byte;

            nice(-15);
            pthread_create(&thread, NULL, spin, NULL);
            return read(0, &byte, 1);
        }""", "-O2 -w -fcf-protection=none")
    tracing = sonde.start("trace", f"{app}:hot count()", run=[app], env=UNSET)
    tracing.process.wait_for_output(r"hot costs the target about \d+% of its time", stream="stderr")
    tracing.process.close("stdin")
    events = tracing.wait()
    assert len(events.stderr.splitlines()) == 1 and "incomplete" not in events.summary


@pytest.mark.host
def test_a_cheap_probe_stays_and_gets_no_line(sonde, app):
    for flags in ["--max-overhead", "1"], []:
        events = sonde.trace(*flags, f"{app}:rare arg1", run=[app], env=UNSET)
        assert len(events) == 2 and "incomplete" not in events.summary
        assert events.stderr == "calls=0\n"


@pytest.mark.host
@pytest.mark.parametrize("text", ["-1", "100", "five", "nan", "5x", ""])
def test_a_limit_that_is_no_percentage_is_refused(sonde, app, text):
    done = sonde.run("trace", f"--max-overhead={text}", f"{app}:rare", "--", app)
    assert done.returncode and "is not a percentage" in done.stderr
