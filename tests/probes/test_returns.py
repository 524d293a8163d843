"""A return probe has the parameters and the time of its own call."""

import re

import pytest


def test_parameters_keep_their_entry_values_under_recursion_and_threads(sonde, program):
    app = program("""
        #include <pthread.h>
        #include <unistd.h>
        int total = 9;
        long descend(long id, int depth, long c, long d, long e, long f, long seventh) {
            usleep(2000);
            long below = depth ? descend(id, depth - 1, 0, 0, 0, 0, seventh + 1) : id * 100;
            id = depth = seventh = -1;
            return below + 1;
        }
        void *run(void *id) { descend((long)id, 4, 0, 0, 0, 0, 70); return 0; }
        void die(long id) { pthread_exit(0); }
        void *run_and_die(void *id) { die(0); return 0; }
        int main(void) {
            pthread_t threads[9];
            for (long i = 0; i < 9; i++)
                pthread_create(&threads[i], 0, i ? run : run_and_die, (void *)i);
            for (long i = 0; i < 9; i++)
                pthread_join(threads[i], 0);
        }""")
    events = sonde.trace(f"r:{app}:descend id, depth, seventh, total, retval, $latency",
                         f"r:{app}:die id", run=app)
    rows = sorted(list(event["fields"].values()) for event in events)
    assert [row[:5] for row in rows] == [[id, depth, 74 - depth, 9, id * 100 + depth + 1]
                                         for id in range(1, 9) for depth in range(5)]
    for inner, outer in zip(rows, rows[1:]):
        assert inner[5] >= 2_000_000
        assert inner[0] != outer[0] or outer[5] >= inner[5] + 2_000_000


@pytest.mark.vm
def test_kernel_return_has_latency_path_and_parameters(sonde, program, scratch):
    app = program("""
        #include <fcntl.h>
        #include <sys/stat.h>
        #include <unistd.h>
        int main(void) {
            char bytes[77];
            mkfifo("/run/slow", 0600);
            int fd = open("/run/slow", O_RDWR);
            if (!fork())
                return usleep(300000), write(fd, "abc", 3), 0;
            read(fd, bytes, sizeof(bytes));
            unlink("/run/slow");
        }""")
    events = sonde.trace(
        "r::vfs_read ($latency > 1ms && count == 77) path(file), count, retval",
        'r::vfs_read (path(file) ~ "/run/s*" && ctx->ax == 3) "by kretprobe %d %d", count, '
        "$latency > 1ms", run=app)
    assert sorted(event.get("message", "") for event in events) == ["", "by kretprobe 77 1"]
    assert {"path(file)": "/run/slow", "count": 77, "retval": 3} in [e["fields"] for e in events]


@pytest.mark.vm
def test_returns_that_a_kretprobe_misses_are_counted(sonde, program):
    app = program("""
        #include <pthread.h>
        #include <unistd.h>
        void *run(void *unused) { sleep(2); return 0; }
        int main(void) {
            pthread_t threads[200];
            for (int i = 0; i < 200; i++)
                pthread_create(&threads[i], 0, run, 0);
            for (int i = 0; i < 200; i++)
                pthread_join(threads[i], 0);
        }""")
    # Only a kretprobe has the saved registers.
    events = sonde.trace("r::hrtimer_nanosleep ctx->ax", run=app, lost=None)
    assert events.summary["lost"] > 0
    assert len(events) + events.summary["lost"] == 200


@pytest.mark.vm
def test_a_glob_checks_the_predicate_for_each_function(sonde, program):
    app = program("""
        #include <netinet/in.h>
        #include <netinet/tcp.h>
        int main(void) {
            setsockopt(socket(AF_INET, SOCK_STREAM, 0), IPPROTO_TCP, TCP_KEEPCNT, &(int){ -1 }, 4);
        }""")
    events = sonde.trace("r::tcp_se* (retval == -EINVAL) retval", run=app)
    assert [(event["event"], event["fields"]) for event in events] == [
        ("tcp_setsockopt", {"retval": -22})]
    (note,) = [line for line in events.stderr.splitlines() if "left out" in line]
    assert "does not fit" in note


@pytest.mark.vm("6.1")
def test_many_probes_one_by_one_need_consent(sonde):
    refused = sonde.run("trace", "r::tcp_* (retval == -EINVAL) retval", "--max-probes", "20", "--",
                        "true")
    assert refused.returncode == 1 and "pass --max-probes" in refused.stderr


def test_a_glob_over_user_functions_fits_each_one(sonde, program):
    app = program("""
        int get_int(void) { return -22; }
        long get_long(void) { return 0xffffffea; }
        void get_nothing(void) {}
        int main(void) { get_int(), get_long(), get_nothing(); }""")
    events = sonde.trace(f"r:{app}:get_* (retval == -EINVAL) retval", run=app)
    assert [(event["event"], event["fields"]["retval"]) for event in events] == [("get_int", -22)]
    assert "probing 2 places; 1 left out" in events.stderr


def test_deep_recursion_loses_no_return(sonde, program):
    app = program("""
        int bare(int n) { return n ? bare(n - 1) + 1 : 0; }
        int paired(int n) { return n ? paired(n - 1) + 1 : 0; }
        int main(void) { bare(99); paired(69); }""")
    events = sonde.trace(f"r:{app}:bare retval", f"r:{app}:paired n, retval", run=app)
    assert [event["fields"] for event in events] == [
        *({"retval": n} for n in range(100)), *({"n": n, "retval": n} for n in range(70))]


@pytest.mark.host
def test_only_a_result_that_can_be_a_negated_errno_is_named_as_one(sonde, program):
    libc = program("int resolve(void) { return -2; }", "-Wl,-soname,libc.so.99", shared=True)
    app = program("""
        typedef long status_t;
        int resolve(void);
        int failed(void) { return -1; }
        int invalid(void) { return -22; }
        status_t again(void) { return -2; }
        int main(void) { failed(), invalid(), again(), resolve(); }""", str(libc))
    probes = [f"r:{app}:{name} retval" for name in ("failed", "invalid", "again")]
    probes.append(f"r:{libc}:resolve retval")
    run = ["--", "env", f"LD_PRELOAD={libc}", app]
    live = sonde.run("trace", *probes, *run, check=True).stdout
    sonde.run("record", "-o", "run", *probes, *run, check=True)
    for text in live, sonde.run("report", "run", check=True).stdout:
        assert re.findall("retval=(.*)", text) == ["-1", "-22 (EINVAL)", "-2", "-2"]
    table = sonde.run("report", "run", "--table", "count() by retval", check=True).stdout
    assert re.findall(r"\(E\w+\)", table) == ["(EINVAL)"]
