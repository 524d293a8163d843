"""Checks of `import sonde`. test_library.py runs each in an interpreter of its own."""

import ast
import asyncio
import gc
import json
import logging
import os
import re
import resource
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import sonde

APP, SONDE = os.environ["WORKLOAD"], os.environ["SONDE"]
WORK = f"{APP}:work"


@contextmanager
def raises(kind, text):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind}")


def traced(*probes, part=3, **options):
    with sonde.trace(*probes, command=[APP, str(part)], **options) as events:
        return list(events)


def called(**options):
    with sonde.syscalls(command=[APP, "calls"], **options) as events:
        return list(events)


def returning(events):
    return [event for event in events if event.ret is not None]


def record(*probes, part="calls"):
    done = subprocess.run([SONDE, "record", "-o", "run", *probes, "--", APP, str(part)])
    assert done.returncode == 3
    return Path("run")


@contextmanager
def server():
    with subprocess.Popen([APP, "serve"], stdin=subprocess.PIPE, bufsize=0) as process:
        yield process


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def check_attributes_are_the_keys_of_json():
    events = called(decode_fds=True, user_stack=True, kernel_stack=True) + traced(
        f'{WORK} "%s %v %U", text, *point, ctx->{"ip" if "x86" in os.uname().machine else "pc"}',
        f"r:{WORK} retval, $latency", f"{WORK} hist(n) by $comm", string_size=2)
    seen = set()
    for event in events:
        line = json.loads(event.json().replace(r"\\xff", r"\udcff"))
        line.pop("bytes", None)
        for key, value in line.items():
            # Buffers hold any bytes.
            if r"\\x" not in event.json().replace(r"\\xff", ""):
                assert getattr(event, key) == value, (key, event)
                seen.add(key)
    assert seen >= {"time", "cpu", "pid", "tid", "comm", "event", "message", "fields", "ret",
                    "error", "duration_ns", "paths", "kstack", "ustack", "cut", "signal",
                    "aggregate", "keys", "value"}, seen
    (missing,) = [event for event in events if event.error == "ENOENT" and event.event == "openat"]
    assert os.fsencode(missing.fields["filename"]) == b"/none/\xff"
    assert json.loads(missing.json())["bytes"] == {"fields": {"filename": "/none/%ff"}}
    assert missing.message is missing.context is None and not missing.compat and missing.cut == []
    assert missing.time.endswith(f"{missing.time_ns % 10**9:09}Z")
    with raises(AttributeError, "nothing"):
        missing.nothing


def check_values_and_status():
    with sonde.trace(f"{WORK} n, text, *point", command=[Path(APP), "3"]) as events:
        assert not events.ended
        assert [event.fields for event in events] == [
            {"n": n, "text": text, "*point": {"x": n, "y": -n}}
            for n, text in enumerate(["hello", None, "hello"])]
        assert events.ended and events.lost == 0 and events.wait() == 3
        assert list(events) == []
    assert events.wait() == 3
    with raises(sonde.UsageError, "closed"):
        next(events)
    assert sonde.__version__ in subprocess.check_output([SONDE, "--version"], text=True)


def check_options_of_probes():
    def numbers(**options):
        return [event.fields["n"] for event in traced(f"{WORK} n", **options)]

    assert numbers(filter="n > 0", name=None) == [1, 2]
    assert numbers(max_events=2) == [0, 1]
    assert numbers(msg_filter="n=2") == [2]
    assert numbers(name="workl") == [0, 1, 2] and numbers(name="other") == []
    assert numbers(uid=0) == [0, 1, 2] and numbers(uid=12345, user="root") == []
    assert sorted(numbers(part="fork")) == [0, 1] and numbers(part="fork", no_inherit=True) == [1]
    cpu = min(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cpu})
    assert numbers(cpu=str(cpu)) == [0, 1, 2]
    (row,) = traced(f'{WORK} "same"', aggregate=True)
    assert (row.keys, row.value) == ({"message": "same"}, 3)
    assert len(traced(f'{WORK} (STRCMP("{{0x68, 0x65}}", text))', bin_cmp=True)) == 2
    for walked in "dwarf", "fp":
        (event,) = traced(WORK, part=1, user_stack=True, call_graph=walked, max_stack=2,
                          sym_file_list=[APP], inlined=True, max_probes=1)
        assert [frame["symbol"] for frame in event.ustack] == ["work", "main"]
    Path("limits.h").write_text("#define LIMIT 2\n")
    assert len(traced(f"{WORK} (n < LIMIT)", include="./limits.h")) == 2
    with sonde.syscalls(command="true", user="nobody", event="exit_group", uid=65534) as events:
        assert next(events).event == "exit_group"
    with raises(sonde.Error, "/none"):
        called(cgroup="/none")
    with raises(sonde.Error, "/none"):
        traced(WORK, cgroup_path="/none")
    with raises(sonde.UsageError, "buffer_size"):
        traced(WORK, buffer_pages=2**30)
    with raises(sonde.Error, "/none"):
        traced("vfs_read@+1", vmlinux="/none")


def check_options_of_system_calls():
    def names(**options):
        return [event.event for event in returning(called(**options))]

    assert names(event="bind,kill") == ["bind", "kill"]
    assert names(event="bind,kill", failure=True) == ["bind"]
    assert names(event="kill,*sleep", duration=250) == ["clock_nanosleep"]
    assert names(path="/dev/null", event="read,close,kill") == ["read", "close"]
    assert names(filter='filename ~ "/none*"', event="%file") == ["openat"]
    assert called(event="bind", call_graph="dwarf")[0].ustack[1]["symbol"] == "calls_make"
    (row,) = called(event="bind", summary=True)
    assert (row.syscall, row.calls, row.errors) == ("bind", 1, 1)
    assert any("EBADF" in row.json() for row in called(event="bind", errno_summary=True))
    both = called(event="bind", with_summary=True)
    assert both[0].error == "EBADF" and both[-1].calls == 1


def check_a_sum_past_64_bits():
    (row,) = traced(f"{WORK} sum(0xffffffffffffffff)")
    assert row.value == len(traced(WORK)) * (2**64 - 1) > 2**64


def check_a_running_process_and_stopping():
    for key in "pid", "tid":
        with server() as process, sonde.trace(f"{WORK} count()", f"{WORK} text",
                                              **{key: [process.pid]}) as events:
            assert events.poll() == [] and events.poll(timeout=0.01) == []
            process.stdin.write(b"x")
            (event,) = events.poll(None)
            assert (event.pid, event.fields) == (process.pid, {"text": "served"})
            events.stop()
            assert [row.value for row in events] == [1] and events.wait() is None
    with sonde.trace(f"{WORK} count()", command=[APP, "hang"], end_command=True,
                     interval=0.05) as events:
        assert next(events).value == 1
    with sonde.syscalls(pid=os.getpid(), include_self=True, event="getppid") as events:
        parent = os.getppid()
        assert next(events).ret == parent


def check_several_aggregates():
    probe = f"{WORK} count(), high = p99(n), stats(n), lhist(n, 0, 4, 2), hist(n, 2) by value=n>0"
    rows = traced(probe, top=1)
    assert [(row.aggregate, row.name, row.value) for row in rows[:3]] == [
        ("count()", None, 2), ("p99(n)", "high", 2),
        ("stats(n)", None, {"count": 2, "average": 1, "total": 3})]
    assert [row.value for row in rows[3:]] == [
        [{"min": low, "max": low + width, "count": 1} for low in lows]
        for lows, width in [((0, 2), 1), ((1, 2), 0)]]
    with sonde.trace(probe, command=[APP, "3"], top=1) as events:
        columns = events.columns("work")
    assert list(columns["aggregate"][:3]) == ["count()", "high", "stats(n)"]
    # The first run's memory has been freed and used again by now.
    assert list(columns["value"]) == [row.value for row in rows] and rows[1].name == "high"
    assert list(columns["fields.value"]) == [1] * 5


def check_an_event_loop_can_wait():
    async def first(events):
        found = asyncio.Queue()
        asyncio.get_running_loop().add_reader(
            events, lambda: [found.put_nowait(event) for event in events.poll()])
        return await found.get()

    with sonde.trace(f"{WORK} text", command=[APP, "hang"], end_command=True) as events:
        assert asyncio.run(first(events)).fields == {"text": "hanging"}
    assert events.wait() == 128 + signal.SIGTERM


def check_waiting_lets_threads_and_signals_in():
    with sonde.trace(WORK, command=[APP, "hang"], end_command=True) as events:
        next(events)
        for wait in (lambda: next(events)), events.wait, (lambda: events.columns("work")):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            with raises(KeyboardInterrupt, ""):
                wait()
    for way in "stop", "close":
        with sonde.trace(WORK, command=[APP, "hang"], end_command=True) as events:
            next(events)
            timer = threading.Timer(0.5, getattr(events, way))
            timer.start()
            assert list(events) == []
            timer.join()


def check_the_command_outlives_its_handle():
    script = ["sh", "-c", "read line <gate; exit 7"]
    os.mkfifo("gate")
    with raises(ZeroDivisionError, ""), sonde.syscalls(command=script) as events:
        raise ZeroDivisionError
    with open("gate", "w") as gate:
        gate.write("\n")
    assert events.wait() == 7

    pid = next(sonde.syscalls(command=script)).pid
    with open("gate", "w") as gate:
        gate.write("\n")
    while os.path.exists(f"/proc/{pid}"):  # until it is reaped
        os.sched_yield()


def check_tracing_ends_on_time_although_nobody_reads():
    with sonde.syscalls(pid=os.getpid(), event="getppid", for_=0.5) as events:
        os.getppid()
        threading.Event().wait(1.5)
        os.getppid()
        assert len(list(events)) == 1


def check_a_service_is_one_target():
    with raises(sonde.Error, "unit"):
        sonde.syscalls(unit="no-such-unit", pid=os.getpid())
    with raises(sonde.Error, "container"):
        sonde.syscalls(container="no-such-container", pid=os.getpid())
    # The shell asks for its parent as it starts, which is before a probe could be bound to it.
    with sonde.trace("c:getppid", pid=os.getpid(), probe_all=True) as events:
        child = os.posix_spawn("/bin/sh", ["sh", "-c", ":"], {})
        os.waitpid(child, 0)
        events.stop()
        assert {event.pid for event in events} == {child}


def check_the_command_gets_default_signals():
    with sonde.syscalls(command=["sh", "-c", "kill -PIPE $$"], event="kill") as events:
        assert events.wait() == 128 + signal.SIGPIPE


def check_a_status_that_the_kernel_discards_is_not_made_up():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with sonde.syscalls(command=["true"], event="kill") as events:
        assert events.wait() is None


def check_the_limit_on_descriptors_stays_the_scripts():
    limit = 200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    with server() as process:
        with sonde.trace(WORK, pid=process.pid), sonde.syscalls(
                command=["sh", "-c", "exit $(ulimit -n)"], event="kill") as events:
            assert events.wait() == limit[0]
        with sonde.trace(WORK, pid=process.pid, user_stack=True):
            pass
    assert resource.getrlimit(resource.RLIMIT_NOFILE) == limit


def check_a_forked_child_leaves_the_trace_alone():
    with server() as process, sonde.trace(WORK, pid=process.pid) as events:
        if not os.fork():
            with raises(sonde.UsageError, "forked"):
                events.poll()
            events.close()
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        process.stdin.write(b"x")
        assert next(events).event == "work"


def check_losses_and_notes_are_told():
    said = []
    logging.getLogger("sonde").addFilter(lambda entry: said.append(entry.getMessage()))
    with sonde.trace(f"{WORK} n", f"{APP}:signal_take", command=[APP, "20000"],
                     buffer_size=4096) as events:
        events.wait()
        assert len(list(events)) + events.lost == 20000 and events.lost
    assert events.losses == {"lost": events.lost, "lost_by": {"buffer_full": events.lost}}
    assert not events.incomplete and any("a buffer was full" in note for note in said)
    assert f"events lost: {events.lost}" in said and any("signal_take" in note for note in said)


def check_errors():
    before = descriptors()
    for kind, text, call in [
        (sonde.ProbeError, "^", lambda: traced(f"{WORK} nn")),
        (sonde.NotFoundError, "not found", lambda: sonde.syscalls(command=["no-such-command"])),
        (sonde.NotFoundError, "none", lambda: sonde.read("none")),
        (sonde.UsageError, "at least one probe", traced),
        (sonde.UsageError, "'failure' does not apply", lambda: traced(WORK, failure=True)),
        (sonde.UsageError, "empty list", lambda: sonde.syscalls(pid=[])),
        (sonde.UsageError, "pid must be from 1", lambda: sonde.syscalls(pid=0)),
        (sonde.UsageError, "not both", lambda: traced(WORK, pid=os.getpid())),
        (sonde.UsageError, "aggregate", lambda: traced(WORK, interval=1)),
        (sonde.UsageError, "duration", lambda: called(duration=float("nan"))),
        (TypeError, "did you mean 'command'", lambda: sonde.trace(WORK, comand=["true"])),
        (TypeError, "max_events must be an integer", lambda: traced(WORK, max_events="1")),
        (TypeError, "command must be a string", lambda: sonde.syscalls(command=["true", 1])),
        (ValueError, "null", lambda: traced("a\0b")),
        (TypeError, "Event", sonde.Event),
    ]:
        with raises(kind, text):
            call()
    assert descriptors() == before
    os.setuid(65534)
    with raises(sonde.PrivilegeError, "root"):
        sonde.syscalls(pid=os.getpid())


def check_a_recording_reads_as_report_does():
    run = record("sys:*", f"{APP}:signal_take", "-U")
    pid = next(sonde.read(run)).pid
    assert not list(sonde.read(run, tid=pid + 1))
    with raises(sonde.UsageError, "no such event was recorded"):
        sonde.read(run, event="bind,wrok")
    for flags, options in [
        ([], {}),
        (["--failure", "-e", "%file"], {"failure": True, "event": "%file"}),
        (["--duration", "250"], {"duration": 250}),
        (["--filter", "fd == -1"], {"filter": "fd == -1"}),
        (["--max-events", "2"], {"max_events": 2}),
        (["-s"], {"summary": True}),
        (["--begin", "0.2", "--end", "900"], {"begin": 0.2, "end": 900}),
        (["-e", "signal_take,bind", "-p", str(pid)], {"event": "signal_take,bind", "pid": pid}),
    ]:
        report = subprocess.check_output([SONDE, "report", run, "--format", "json", *flags])
        lines = [event.json() for event in list(sonde.read(run, **options))]
        assert lines and lines == report.decode().splitlines()[:-1], flags
    with raises(sonde.UsageError, "descriptor"):
        sonde.read(run).fileno()


def check_a_damaged_recording_gives_its_events_first():
    run = record(f"{WORK} n", part=1000)
    stream = max(run.glob("kernel/channel0_*"), key=lambda path: path.stat().st_size)
    os.truncate(stream, stream.stat().st_size - 100)
    numbers = []
    with raises(sonde.Error, stream.name):
        for event in sonde.read(run):
            numbers.append(event.fields["n"])
    assert numbers and numbers[0] == 0


def check_columns():
    import numpy
    import pandas

    recording = sonde.read(record("sys:*"))
    opens = [event for event in recording if event.event == "openat"]
    os.chdir("/")
    table = recording.columns("openat")
    assert table["time"].astype("int64").tolist() == [event.time_ns for event in opens]
    for key in "cpu", "pid", "tid", "comm", "ret", "error", "duration_ns":
        assert table[key].tolist() == [getattr(event, key) for event in opens], key
    for key in "filename", "flags":
        assert table[key].tolist() == [event.fields[key] for event in opens]
    assert table["mode"].tolist() == [None] * (len(opens) - 1) + [0o600]
    assert table["ret"].dtype == numpy.int64 and table["ret"].flags.writeable
    frame = pandas.DataFrame(table)
    assert len(frame) == len(opens) and frame["mode"].count() == 1
    kills = recording.columns("kill")
    assert kills["fields.pid"].tolist() == kills["pid"].tolist()
    assert recording.columns("bind")["umyaddr"][0]["port"] == 80
    assert pandas.DataFrame(recording.columns("reboot")).empty and "cut" not in table
    with raises(sonde.NotFoundError, "did you mean 'openat'?"):
        recording.columns("opnat")
    for name in "syscall_entry_openat", "%file", "openat,close":
        with raises(sonde.NotFoundError, name):
            recording.columns(name)

    with sonde.trace(f"{WORK} (n == 0) arg1", f'{WORK} (n > 0) "%s", text', f"r:{WORK} retval",
                     command=[APP, "3"]) as events:
        table = events.columns("work")
    assert table["text"].tolist() == [None, None, None, None, "hello", None]
    assert table["retval"].tolist() == [None, 0, None, -1, None, -2]

    with sonde.trace(f'{WORK} "%s", text', command=[APP, "3"], string_size=3) as events:
        assert events.columns("work")["cut"].tolist() == [["text"], None, ["text"]]


def check_a_range_that_ends_at_the_start_is_empty():
    assert not list(sonde.read(record(WORK, part=3), end=0))


def check_numpy_is_needed_only_for_columns():
    sys.modules["numpy"] = None
    with sonde.trace(WORK, command=[APP, "1"]) as events:
        with raises(ImportError, "numpy"):
            events.columns("work")
        assert len(list(events)) == 1


def check_events_outlive_their_handle():
    before = descriptors()
    events = sonde.trace(f'{WORK} "%s", text', command=[APP, "1"], user_stack=True)
    (event,) = events
    del events
    gc.collect()
    assert descriptors() == before
    assert event.message == "hello" and event.ustack[1]["symbol"] == "main"
    assert '"symbol":"main"' in repr(event)


def check_nothing_leaks():
    run = record(f'{WORK} "%d %s %v", n, text, *point', part=100_000)
    names = [name for name in dir(sonde.Event) if name[0] != "_"]

    def read():
        count = 0
        for event in sonde.read(run):
            count += bool([getattr(event, name) for name in names] and event.json())
        assert count == len(sonde.read(run).columns("work")["*point"]) == 100_000
        del event
        gc.collect()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        return sys.getallocatedblocks(), sys.getrefcount(None), descriptors(), resident

    read()
    growth = [after - before for before, after in zip(read(), read())]
    assert abs(growth[0]) < 100 and abs(growth[1]) < 100 and growth[2] == 0, growth
    assert growth[3] < 3 << 20, growth


def check_the_stubs_match_and_every_keyword_is_checked():
    package = Path(sonde.__file__).parent
    stubs = ast.parse((package / "_sonde.pyi").read_text()).body
    declared = {node.name: node for node in stubs if hasattr(node, "name")}
    assert set(declared) == {name for name in dir(sonde._sonde) if name[:2] != "__"}
    assert {"__version__", *(name for name in dir(sonde) if name[0] != "_")} == set(sonde.__all__)
    for kind in sonde.Event, sonde.Events:
        assert {node.name for node in declared[kind.__name__].body if node.name[:2] != "__"} == {
            name for name in dir(kind) if name[:2] != "__"}
    table = (Path(__file__).parents[2] / "src/api/options.c").read_text()
    keywords = {argument.arg for name in ("trace", "syscalls", "read", "why")
                for argument in declared[name].args.kwonlyargs}
    for function in sonde.profile, sonde.tree, sonde.script, sonde.tool, sonde.table:
        keywords |= set(function.__kwdefaults__)
    # script() sets two more from its positional arguments.
    assert keywords | {"parameters", "file"} == {
        "buffer_pages", "cgroup_path", *re.findall(r'^\t[A-Z]+\("(\w+)"', table, re.MULTILINE)}
    used = Path(__file__).read_text() + Path(__file__).with_name("results.py").read_text()
    assert not [key for key in keywords if not re.search(rf'\b{key}=|"{key}"', used)]


globals()[sys.argv[1]]()
