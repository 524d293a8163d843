"""Every event arrives, in order and at once, or is counted as lost."""

import json
import re
import signal

import pytest

from harness.tracer import Sonde


def in_time_order(events):
    times = [event["time"] for event in events]
    return times == sorted(times)


def test_threads_that_take_turns_come_out_in_turn(sonde, app, hit, numbers):
    events = sonde.trace(hit, f'{app}:hit_odd "%ld", arg1', run=[app, "turns", 2, 250])
    assert numbers(events) == list(range(500))
    assert {event["cpu"] for event in events} == {0, 1}
    assert in_time_order(events)


@pytest.mark.vm("6.12")
def test_the_rings_of_eight_cpus_merge(machine, boot, build, scratch, app, hit, numbers):
    sonde = Sonde(boot(machine.name, cpus=8), build / "sonde", scratch)
    turns = sonde.trace(hit, f'{app}:hit_odd "%ld", arg1', run=[app, "turns", 8, 50])
    assert numbers(turns) == list(range(400))
    assert [event["cpu"] for event in turns] == list(range(8)) * 50

    flood = sonde.trace(hit, run=[app, "flood", 8, 2000])
    assert in_time_order(flood)
    for cpu in range(8):
        assert numbers(event for event in flood if event["cpu"] == cpu) == list(range(2000))


@pytest.mark.host
def test_each_of_many_cpus_has_its_own_ring(machine, build, scratch, app, hit):
    """sonde alone is told of 40 CPUs, which takes it past the rings that programs name."""
    machine.write(scratch / "online", "0-39\n")
    done = machine.run([
        "unshare", "-m", "sh", "-ec",
        'mount --bind "$0" /sys/devices/system/cpu/online; exec "$@"', scratch / "online",
        build / "sonde", "trace", "--format", "json", "-o", scratch / "events", hit,
        "--", "sh", "-c", f"{app} flood 2 30; cat /proc/$PPID/fdinfo/* 2>/dev/null; exit 0"])
    assert len(re.findall(r"^map_type:\s*27$", done.stdout, re.M)) == 40
    events = [json.loads(line) for line in machine.read(scratch / "events").splitlines()]
    assert sorted(event["cpu"] for event in events if "fields" in event) == [0] * 30 + [1] * 30


def test_a_burst_before_the_exit_is_whole(sonde, app, hit, numbers):
    assert numbers(sonde.trace(hit, run=[app, "flood", 1, 10000])) == list(range(10000))


@pytest.mark.parametrize("number", [
    signal.SIGINT,
    pytest.param(signal.SIGTERM, marks=pytest.mark.host),
    pytest.param(signal.SIGHUP, marks=pytest.mark.host),
])
def test_a_burst_before_a_signal_is_whole(machine, sonde, app, hit, serve, numbers, number):
    server = serve(machine.spawn(app))
    tracing = sonde.start("trace", "-p", server.pid, hit)
    # Stopped, sonde has read none of the burst when the signal comes.
    tracing.process.signal(signal.SIGSTOP)
    server.ask("burst", 5000)
    tracing.process.signal(number)
    tracing.process.signal(signal.SIGCONT)
    assert numbers(tracing.wait()) == list(range(5000))
    assert server.ask("main") == server.pid


def test_with_a_tiny_buffer_delivered_and_lost_add_up(machine, sonde, app, hit):
    calls = 10000 if machine.is_vm else 500000
    events = sonde.trace("-b", 1, hit, run=[app, "flood", 2, calls], lost=None)
    assert events.summary["lost"] > 0
    assert len(events) + events.summary["lost"] == 2 * calls
    assert f"{events.summary['lost']} events were lost" in events.stderr
    assert events.summary["lost_by"] == {"buffer_full": events.summary["lost"]}
    assert in_time_order(events)


def test_behind_a_stalled_reader_delivered_and_lost_add_up(machine, sonde, app, hit, serve):
    server = serve(machine.spawn(app))
    process = sonde.spawn("trace", "--format", "json", "--buffer-size", "64k",
                          "-p", server.pid, hit)
    sonde.wait_until_attached(process)
    process.pause()
    server.ask("burst", 20000)
    server.end()
    process.resume()
    assert process.finish() == 0
    *events, last = map(json.loads, process.stdout.splitlines())
    assert last["summary"]["lost"] > 0
    assert len(events) + last["summary"]["lost"] == 20000


@pytest.mark.host
def test_default_buffers_hold_a_long_run(sonde, app, hit, numbers):
    """It passes the end of a ring several times."""
    assert numbers(sonde.trace(hit, run=[app, "flood", 1, 300000])) == list(range(300000))


def ring_sizes(machine, pid):
    text = machine.run(["sh", "-c", f"cat /proc/{pid}/fdinfo/* 2>/dev/null; exit 0"]).stdout
    sizes = re.findall(r"^map_type:\s*27\n.*\n.*\nmax_entries:\s*(\d+)", text, re.M)
    return sorted(map(int, sizes))


def test_a_small_ring_grows_behind_a_stalled_reader(machine, sonde, app, hit, serve, numbers):
    """The burst is of 72-byte records with a header of 8, so it needs most of the full ring."""
    calls = 40000 if machine.is_vm else 100000
    server = serve(machine.spawn(["taskset", "-c", 0, app]))
    process = sonde.spawn("trace", "--format", "json", "--no-inherit", "-p", server.pid, hit)
    sonde.wait_until_attached(process)
    first = ring_sizes(machine, process.pid)
    assert set(first) == {2 << 20}
    process.pause()
    server.ask("burst", calls)
    grown = ring_sizes(machine, process.pid)
    server.end()
    process.resume()
    assert process.finish() == 0
    *events, last = map(json.loads, process.stdout.splitlines())
    assert last["summary"]["lost"] == 0
    assert numbers(events) == list(range(calls))
    assert grown == [*first, 8 << 20]


def test_two_hundred_sleepers_all_return(sonde, app, numbers):
    events = sonde.trace(f'r:{app}:nap "%ld", retval', run=[app, "sleep", 200, 0])
    assert sorted(numbers(events)) == list(range(200))


@pytest.mark.vm
def test_two_hundred_sleepers_in_the_kernel_return_or_are_counted(sonde, program):
    app = program("""
        #include <pthread.h>
        #include <unistd.h>
        static void *nap(void *unused) { sleep(2); return unused; }
        int main(void) {
            pthread_t threads[200];
            for (int i = 0; i < 200; i++) pthread_create(&threads[i], 0, nap, 0);
            for (int i = 0; i < 200; i++) pthread_join(threads[i], 0);
        }""")
    events = sonde.trace("r::hrtimer_nanosleep", run=app, lost=None)
    assert len(events) + events.summary["lost"] == 200


def test_a_pipe_gets_each_line_at_once_and_may_close(machine, sonde, app, hit, serve):
    server = serve(machine.spawn(app))
    process = sonde.spawn("trace", "-p", server.pid, hit)
    process.wait_for_output("^PID")
    for number in 101, 102:
        server.ask("main", number)
        process.wait_for_output(rf"hit +{number}$")
    process.close("stdout")
    assert process.wait() == 0
    assert process.stderr == ""


@pytest.mark.host
def test_the_command_outlives_a_closed_pipe(sonde, hit):
    process = sonde.spawn("trace", hit, "--", "sh", "-c", "read line; exit 6")
    process.wait_for_output("^PID")
    process.close("stdout")
    process.wait_for_output("waiting for 'sh'", "stderr")
    process.write("\n")
    assert process.finish() == 6


@pytest.mark.vm
def test_the_whole_system_does_not_feed_on_a_pipeline_or_a_terminal(machine, sonde, program):
    marker = program("""
        #include <unistd.h>
        int main(void) { for (int i = 0; i < 20; i++) write(-1, "", 0), usleep(50000); }""",
                     name="marker")
    line = (f"{sonde.path} trace -M 20 t:syscalls:sys_enter_write"
            " | grep --line-buffered . | cat")
    process = machine.spawn(["script", "-qec", line, "/dev/null"])
    process.wait_for_output("^PID")
    machine.run(["sh", "-c", f"while kill -0 {process.pid} 2>&-; do {marker}; done"])
    assert process.finish() == 0
    note, *_ = [line for line in process.stdout.splitlines() if "not tracing" in line]
    writers = {line.split()[2] for line in process.stdout.splitlines() if line[:1].isdigit()}
    assert "marker" in writers
    for reader in "grep", "cat", "script":
        assert reader in note and reader not in writers


@pytest.mark.vm("6.12")
def test_the_whole_system_does_not_feed_on_a_pager(machine, sonde, program, scratch):
    marker = program('#include <unistd.h>\nint main(void) { write(-1, "", 0); }', name="marker")
    line = f"{sonde.path} trace t:syscalls:sys_enter_write 2>notes | less; echo status $PIPESTATUS"
    terminal = machine.spawn(["script", "-qec", line, "/dev/null"],
                             env={"TERM": "xterm", "SHELL": "/bin/bash", "LINES": 10})
    terminal.wait_for_output("PID")
    # less writes each line as it comes, and its prompt once the screen is full.
    machine.run(marker)
    terminal.wait_for_output("marker")
    machine.sh(f"for _ in {{1..20}}; do {marker}; done")
    terminal.wait_for_output("^:")
    terminal.write("q")
    terminal.wait_for_output(r"status \d+")
    assert terminal.finish() == 0 and "status 0" in terminal.stdout
    writers = {line.split()[2] for line in terminal.stdout.splitlines() if line[:1].isdigit()}
    assert writers == {"marker"} and "less" in (scratch / "notes").read_text()


@pytest.mark.host
def test_a_time_namespace_does_not_shift_or_hold_events(machine, sonde, app, hit, serve):
    server = serve(machine.spawn(app))
    for offset in "-20", "100000":
        process = machine.spawn(["unshare", "--time", "--fork", f"--monotonic={offset}",
                                 sonde.path, "trace", "-t", "-M", 1, "-p", server.pid, hit])
        process.wait_for_output("^TIME")
        server.ask("main", 7)
        assert 0 <= float(process.wait_for_output(r"^(\S+) .* 7$")[1]) < machine.timeout
        assert process.finish() == 0
