"""A profile as a table, as folded stacks and for pprof; recorded, and compared with another."""

import re
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.host

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def tool(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=True, **options)
    assert done.stderr == ""
    return done.stdout


def folded_weight(text, function, column=-1):
    return sum(int(line.split()[column]) for line in text.splitlines()
               if re.search(rf";{function}[; ]", line))


def row(table, function):
    return next(line.split() for line in table.splitlines() if f"  {function} [" in line)


@pytest.fixture(scope="module")
def recordings(sonde, workload, shared_folder):
    """Two runs of two copies of a program, neither of which is there any more."""
    for name, share in ("before", "75"), ("after", "25"):
        copy = shared_folder / f"build-{name}" / "workload"
        copy.parent.mkdir()
        shutil.copy(workload, copy)
        sonde.run("record", "--profile", "cpu", "--hz", "499", "-o", shared_folder / name, "--",
                  copy, "shares", share, "1200", check=True)
        copy.unlink()
    return shared_folder / "before", shared_folder / "after"


@pytest.fixture(scope="module")
def folded(sonde, recordings):
    return sonde.run("report", recordings[0], "--format", "folded", check=True).stdout


def test_a_recorded_profile_is_reported_as_a_table_of_shares(sonde, recordings, folded):
    table = sonde.run("report", recordings[0], check=True).stdout
    total = sum(map(int, re.findall(r" (\d+)\n", folded)))
    share = 100 * folded_weight(folded, "heavy") / total
    own = 100 * sum(map(int, re.findall(r";main (\d+)\n", folded))) / total
    assert share == pytest.approx(75, abs=10) and own < 2
    assert row(table, "heavy")[1] == f"{share:.1f}%" and row(table, "main")[0] == f"{own:.1f}%"
    assert table.splitlines()[3].endswith("spin [workload]")


def test_a_part_of_a_recording_is_described_by_its_own_length(sonde, recordings):
    table = sonde.run("report", recordings[0], "--begin", "0.2s", "--end", "0.7s", check=True)
    assert " over 500.0ms;" in table.stdout


def test_babeltrace_reads_a_recorded_profile(sonde, recordings):
    assert tool("babeltrace2", recordings[0]).count("weight_us = 2004") == len(
        sonde.json("report", recordings[0]))


def test_flamegraph_pl_reads_folded_stacks(folded):
    assert f"heavy ({folded_weight(folded, 'heavy'):,} samples" in tool("perl", FLAMEGRAPH_PL,
                                                                        input=folded)


def test_pprof_reads_the_same_weights(sonde, recordings, folded, scratch):
    sonde.run("report", recordings[0], "-o", "x.pb.gz", check=True)
    top = tool("go", "tool", "pprof", "-top", "-unit", "us", scratch / "x.pb.gz")
    assert top.startswith("File: workload\n")
    assert "Type: cpu" in top and "0 lost" in tool("go", "tool", "pprof", "-comments",
                                                   scratch / "x.pb.gz")
    for function in "heavy", "light", "main":
        assert re.search(rf" {folded_weight(folded, function)}us +\S+ +{function}\n", top), top


def test_lines_and_inlined_functions_reach_the_formats_that_have_them(sonde, recordings, folded,
                                                                      scratch):
    assert folded_weight(folded, r"heavy;spin_\[i\]") > 0.9 * folded_weight(folded, "heavy")
    sonde.run("report", recordings[0], "-o", "x.pb.gz", check=True)
    assert re.search(r" spin \S+\.c:(29|30)\n", tool("go", "tool", "pprof", "-top", "-lines",
                                                     scratch / "x.pb.gz"))


def test_code_with_no_name_shows_its_file_and_where_its_function_starts(sonde, workload, scratch):
    tool("strip", "-o", scratch / "bare", workload)
    starts = {name: int(address, 16) for address, name in
              re.findall(r"^(\w+) [tT] (\w+)$", tool("nm", workload), re.M)}
    command = ["--", "./bare", "shares", "50", "400"]
    live = sonde.run("profile", "--format", "folded", *command).stdout
    sonde.run("record", "--profile", "cpu", "-o", "bare.trace", *command, check=True)
    for text in live, sonde.run("report", "bare.trace", "--format", "folded").stdout:
        for name in "heavy", "light":
            assert f";[bare+{starts['main']:#x}];[bare+{starts[name]:#x}] " in text


def test_any_events_with_stacks_make_a_pprof_file_and_a_flame_graph(sonde, workload, scratch):
    for output in "x.pb.gz", "x.html":
        sonde.run("trace", "-U", f"{workload}:heavy", "-o", output, "--", workload, "spin", "1",
                  "1", check=True)
    assert re.search(r" 10 +100% .* heavy\n", tool("go", "tool", "pprof", "-top",
                                                   scratch / "x.pb.gz"))
    assert "10 events over" in (scratch / "x.html").read_text()
    refused = sonde.run("trace", f"{workload}:heavy", "-o", "x.html", "--", "true")
    assert refused.returncode == 2 and "flamegraph needs stacks" in refused.stderr


def test_two_profiles_are_compared(sonde, recordings, folded):
    before, after = recordings
    table = sonde.run("report", after, "--baseline", before, check=True).stdout
    assert float(row(table, "heavy")[1]) == pytest.approx(-50, abs=14)
    assert float(row(table, "light")[1]) == pytest.approx(50, abs=14)
    both = sonde.run("report", after, "--baseline", before, "--format", "folded", check=True).stdout
    assert folded_weight(both, "heavy", -2) == folded_weight(folded, "heavy")
    assert re.search(r"spin \(.*; \+\d+\.\d+%\)", tool("perl", FLAMEGRAPH_PL, input=both))


def test_sleeps_and_their_wakers_survive_a_recording_that_has_probes_too(sonde, workload):
    sonde.run("record", "--profile", "wall", "--wakers", "-U", f"{workload}:ring_bell", "-o", "run",
              "--", workload, "wake", check=True)
    assert "ring_bell" in {event["event"] for event in sonde.json("report", "run", lost=None)}
    table = sonde.run("report", "run", "--style", "profile", check=True).stdout
    assert "workload: ring_bell" in table.partition("WOKEN BY")[2]


def test_the_table_says_where_threads_slept_and_what_lacks_names(sonde, program):
    source = """
        #include <pthread.h>
        #include <time.h>
        void nap(void) {
            pthread_cond_t never = PTHREAD_COND_INITIALIZER;
            pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
            clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ 0, 2e8 }, 0);
            pthread_mutex_lock(&lock);
            pthread_cond_timedwait(&never, &lock, &(struct timespec){ time(0) + 1, 1e8 });
        }
        int main(int argc, char **argv) {
            for (volatile long i = 0; argc > 1 && i < 100000000; i++)
                ;
            nap();
        }"""
    table = sonde.run("profile", "--off-cpu", "--", program(source), check=True).stdout
    assert re.search(r"ASLEEP IN\n(.*\n)*.* nap: clock_nanosleep \[libc", table)
    assert " nap: pthread_cond_timedwait [libc" in table
    assert "no symbols" not in table
    table = sonde.run("profile", "--", program(source, "-s"), "busy", check=True).stdout
    assert "is in functions of app that have no symbols" in table and "ASLEEP" not in table


@pytest.mark.parametrize("flags", ["", "-static"])
def test_a_sleep_is_not_named_by_the_c_librarys_helpers(sonde, program, flags):
    app = program("""
        #include <pthread.h>
        #include <time.h>
        #include <unistd.h>
        pthread_barrier_t barrier;
        void *late(void *unused) { usleep(200000), pthread_barrier_wait(&barrier); return 0; }
        void meet(void) { pthread_barrier_wait(&barrier); }
        void nap(void) {
            pthread_cond_t never = PTHREAD_COND_INITIALIZER;
            pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
            pthread_mutex_lock(&lock);
            pthread_cond_timedwait(&never, &lock, &(struct timespec){ time(0) + 1, 1e8 });
        }
        int main(void) {
            pthread_barrier_init(&barrier, 0, 2);
            pthread_create(&(pthread_t){ 0 }, 0, late, 0);
            meet(), nap();
        }""", flags)
    table = sonde.run("profile", "--off-cpu", "--", app, check=True).stdout
    sleeps = table.partition("ASLEEP IN")[2]
    assert " pthread_barrier_wait [" in sleeps and " pthread_cond_timedwait [" in sleeps


@pytest.mark.parametrize("memory", ["MAP_SHARED, file", "MAP_SHARED | MAP_ANONYMOUS, -1"])
def test_no_debug_package_is_advised_for_generated_code(sonde, program, memory):
    app = program("""
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        __attribute__((section("spinning"))) void spin(void) {
            for (volatile long i = 0; i < 100000000; i++)
                ;
        }
        extern char __start_spinning[], __stop_spinning[];
        int main(void) {
            int file = memfd_create("code", 0);
            ftruncate(file, 4096);
            void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MEMORY, 0);
            memcpy(code, __start_spinning, __stop_spinning - __start_spinning);
            ((void (*)(void))code)();
        }""".replace("MEMORY", memory), "-D_GNU_SOURCE")
    table = sonde.run("profile", "--", app, check=True).stdout
    assert "(deleted)" in table and "debug package" not in table


def test_the_advice_on_names_is_for_the_file_and_not_for_the_hottest_function(sonde, program):
    spin = "void NAME(int n) { for (volatile long i = 0; i < n * 4000000L; i++); }\n"
    library = program("static " + spin.replace("NAME", "hot") + "void run(void) { hot(30); }",
                      "-s", shared=True)
    app = program("".join(spin.replace("NAME", f"step{n}") for n in range(12))
                  + "void run(void); int main(void) { run();"
                  + "".join(f"step{n}(10);" for n in range(12)) + "}", ["-s", library])
    assert "is in functions of app that" in sonde.run("profile", "--", app, check=True).stdout


def test_times_are_not_compared_with_counts(sonde, workload, recordings):
    sonde.run("record", "-U", f"{workload}:main", "-o", "run", "--", workload, "spin", check=True)
    run = sonde.run("report", "run", "--baseline", recordings[0])
    assert run.returncode == 2 and "cannot be compared with counts" in run.stderr
