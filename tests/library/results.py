"""Checks of the results of profiles, threads, why, trees, scripts and tables in Python."""

import gzip
import json
import logging.handlers
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import sonde

APP, SONDE = os.environ["SUBJECT"], os.environ["SONDE"]
CALLS = [APP, "calls"]


def command_json(*words):
    done = subprocess.run([SONDE, words[0], "--format", "json", "-o", "out.json", *words[1:]])
    assert done.returncode in (0, 3)
    return [json.loads(line) for line in Path("out.json").read_text().splitlines()]


def refused(kind, text, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind} with {text}")


def check_nothing_heavy_is_imported_until_it_is_used():
    histogram = sonde.script("begin { @ = hist(5); }").maps["@"]
    assert histogram.buckets == [(4, 7, 1)]
    assert not {"matplotlib", "pandas", "numpy"} & set(sys.modules)


def check_a_profile_has_stacks_and_saves_each_format():
    profile = sonde.profile(command=[APP, "time"], wall=True, wakers=True, hz=499)
    assert profile.wait() == 3 and profile.lost == 0

    def weight(function, state):
        return sum(stack.weight_us for stack in profile.stacks if stack.state == state
                   and sonde.Frame(function, APP, "user") in stack.frames)

    assert weight("spin", "running") and weight("rest", "asleep")
    assert any(stack.waker for stack in profile.stacks if stack.comm == "subject")
    for name in "p.folded", "p.html", "p.pb.gz", "p.txt":
        profile.save(Path(name))
    profile.save("plain", "folded")
    folded = Path("p.folded").read_text()
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == profile.weight_us
    assert Path("plain").read_text() == folded and Path("plain").stat().st_mode & 0o77 == 0
    assert b"spin" in gzip.decompress(Path("p.pb.gz").read_bytes())
    assert "<script" in Path("p.html").read_text() and "spin" in Path("p.html").read_text()
    assert Path("p.txt").read_text() == str(profile) and "FUNCTION" in str(profile)
    frame = profile.to_dataframe()
    assert frame.weight_us.sum() == profile.weight_us and "spin" in set(frame.function)
    refused(sonde.UsageError, ".html", profile.save, "p.svg")
    refused(sonde.UsageError, "only one", sonde.profile, command=CALLS, off_cpu=True, wall=True)


def check_threads_name_whom_they_wait_for_as_the_command_does():
    with subprocess.Popen([APP, "deadlock"]) as process:
        try:
            limit = time.monotonic() + 60
            while not (look := sonde.threads(pid=process.pid)).deadlocks:
                assert time.monotonic() < limit, look
            *expected, summary = command_json("threads", "-p", str(process.pid))
        finally:
            process.kill()
    assert look.deadlocks == summary["summary"]["deadlocks"] and len(look) == 2
    assert "deadlock" in str(look).lower()
    for thread, row, other in zip(look, expected, reversed(look.threads)):
        assert thread.waits_for == sonde.Wait(**row.pop("waits_for"))
        assert (thread.waits_for.kind, thread.waits_for.tid) == ("mutex", other.tid)
        assert row == {key: getattr(thread, key) for key in row}
    frame = look.to_dataframe()
    assert list(frame["waits_for.tid"]) == list(frame.tid)[::-1] and list(frame.deadlock) == [0, 0]


def check_why_gives_the_failed_calls():
    with sonde.why(command=CALLS, event="openat", error="ENOENT", max_probes=50) as events:
        failures = [event for event in events if event.fields["filename"] == "/none/such"]
    assert [event.error for event in failures] == ["ENOENT"] * 3
    # A kernel without function probes gives no origins.
    assert all(event.why == json.loads(event.json()).get("why") for event in failures)
    with sonde.why(command=CALLS, event="openat", max_probes=50) as events:
        frame = events.to_dataframe()
    assert list(frame[frame.filename == "/none/such"].ret) == [-2] * 3
    assert {f"why.{key}" for key in failures[0].why or {}} <= set(frame)


def check_trees_nest_as_in_the_commands_json():
    def compare(call, row):
        assert (call.event, call.syscall) == (row["event"], row.get("syscall", False))
        assert (call.ret, call.incomplete) == (row["ret"], row.get("incomplete", []))
        assert call.fields.keys() == row["fields"].keys()
        for callee, inner in zip(call.calls, row["calls"], strict=True):
            assert call.start_ns <= callee.start_ns <= call.start_ns + call.duration_ns
            compare(callee, inner)

    trees = sonde.tree(f"{APP}:handle", command=CALLS, max_overhead=10000)
    *expected, _ = command_json("tree", "--max-overhead", "0", f"{APP}:handle", "--", *CALLS)
    for root, row in zip(trees, expected, strict=True):
        compare(root, row)
    assert [(root.fields, root.ret) for root in trees] == [({"n": n}, 202 * n - 1)
                                                           for n in (1, 2, 3)]
    assert os.fsencode(trees[0].calls[1].fields["name"]) == b"\xff%41"
    assert [call.error for call in trees[0].walk() if call.syscall] == ["ENOENT"]
    frame = trees.to_dataframe()
    assert set(frame.event[frame.parent[frame.event == "leaf"].astype(int)]) == {"handle"}
    assert frame.self_ns.sum() == sum(root.duration_ns for root in trees)

    def names(target="handle", **options):
        return [[call.event for call in root.walk()]
                for root in sonde.tree(f"{APP}:{target}", command=CALLS, max_overhead=10000,
                                       **options)]

    assert names(max_events=2, only="leaf", also="spin") == [["handle", "leaf", "leaf"]] * 2
    assert names("handle (n == 2)", depth=1, skip="leaf") == [["handle", "missing_open", "openat"]]
    assert names(min_time=60000) == []
    shallow, = sonde.tree(f"{APP}:main", command=CALLS, depth=1, max_overhead=10000)
    assert [call.incomplete for call in shallow.calls if call.event == "handle"] == [["deeper"]] * 3


def check_a_script_gives_typed_maps_and_the_commands_output():
    text = f"""uprobe:{APP}:leaf {{
        printf("%d\\n", arg0); @calls = count(); @by[str(arg1), arg0 > 10] = sum(arg0);
        @sizes[str(arg1)] = hist(arg0); @stats = stats(arg0); @line = lhist(arg0, 0, 200, 100);
        @big = (uint64)-1; @text = "18446744073709551615"; @gone[1] = 1; delete(@gone, 1);
        @where[usym(reg("ip"))] = count(); @where[usym(reg("ip") + 1)] = count();
    }}""".replace('reg("ip")', 'reg("pc")' if os.uname().machine == "aarch64" else 'reg("ip")')
    result = sonde.script(text, command=CALLS)
    printed = subprocess.run([SONDE, "script", "-q", "-e", text, "--", *CALLS], text=True,
                             stdout=subprocess.PIPE).stdout
    assert result.output == printed and result.wait() == 3
    maps, odd = result.maps, os.fsdecode(b"\xff%41")
    assert maps["@calls"] == 6 and maps["@by"] == {("a,b", False): 6, (odd, True): 600}
    assert (maps["@big"], maps["@text"], maps["@gone"]) == (2**64 - 1, str(2**64 - 1), {})
    assert maps["@stats"] == {"count": 6, "average": 101, "total": 606}
    assert maps["@where"].to_dataframe().value.sum() == 12
    assert maps["@sizes"]["a,b"].buckets == [(1, 1, 1), (2, 3, 2)]
    assert [bucket.label for bucket in maps["@line"].buckets] == ["0 – 99", "100 – 199", "≥ 200"]
    frame = maps["@sizes"].to_dataframe()
    assert list(frame) == ["key", "min", "max", "count"] and frame["count"].sum() == 6
    assert list(maps["@by"].to_dataframe()) == ["key0", "key1", "value"]


def check_a_script_takes_a_file_and_parameters_and_logs_its_warnings():
    Path("headers").mkdir()
    Path("headers/mine.h").write_text("#define MINE 7\n")
    Path("s.bt").write_bytes(b"""\xef\xbb\xbf#include <mine.h>\r
        begin { @a = $1 + MINE; print(@a); clear(@a); warnf("careful"); system("echo ran");\r
                printf("%s %d\\n", getopt("who", ""), getopt("loud")); }\r
        end { @b = 1; exit(4); }""")
    handler = logging.handlers.BufferingHandler(10)
    logging.getLogger("sonde").addHandler(handler)
    result = sonde.script(Path("s.bt"), 35, named={"who": "me", "loud": True}, unsafe=True,
                          include_dir="headers")
    logging.getLogger("sonde").removeHandler(handler)
    assert "ran\n" in result.output and "me 1\n" in result.output and result.wait() == 4
    assert [name for name, _ in result.printed][-1] == "@b" and result.maps["@b"] == 1
    assert [record.getMessage()[-16:] for record in handler.buffer] == ["WARNING: careful"]
    assert sonde.script("begin { @a = $1 + 7; }", 35).maps == {"@a": 42}
    refused(sonde.ProbeError, "^", sonde.script, "begin { nothing(); }")
    refused(sonde.Error, "unsafe", sonde.script, 'begin { system("true"); }')
    refused(sonde.NotFoundError, "none.bt", sonde.script, Path("none.bt"))
    refused(sonde.UsageError, "self:signal", sonde.script, "self:signal:SIGUSR1 { exit(); }")
    refused(sonde.UsageError, "does not apply to a script", sonde.script, "begin { }", hz=9)


def check_ctrl_c_ends_a_run_that_has_no_end_and_nothing_stays_open():
    def interrupt():
        while not Path("ticked").exists():
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    before = os.listdir("/proc/self/fd")
    threading.Thread(target=interrupt, daemon=True).start()
    result = sonde.script("""interval:ms:50 { if (++@n == 10) { system("touch ticked"); } }
                             end { @done = 1; }""", unsafe=True)
    assert result.maps["@done"] == 1 and os.listdir("/proc/self/fd") == before


def check_tools_take_their_options_and_operand():
    opens = sonde.tool("opensnoop", command=CALLS, named={"failure": True}).output
    opens = opens.strip().splitlines()
    assert sum(line.endswith("/none/such") for line in opens) == 3
    assert all(" -1 " in line for line in opens[1:])
    assert sonde.tool("funclatency", f"{APP}:leaf", command=CALLS).maps["@nsecs"]["leaf"].count == 6
    refused(sonde.UsageError, "'opensnoop'", sonde.tool, "opensnop", command=CALLS)
    refused(sonde.UsageError, "or unit", sonde.tool, "fdleak", command=CALLS, named={"older": "1s"})
    refused(sonde.UsageError, "FUNCTION", sonde.tool, "funclatency", command=CALLS)
    refused(sonde.UsageError, "no operand", sonde.tool, "opensnoop", "x", command=CALLS)


def check_a_table_has_the_rows_of_report_and_its_histograms_plot():
    subprocess.run([SONDE, "record", "-o", "run", f"{APP}:leaf size", "sys:openat", "--", *CALLS])
    text = "n = count(), sum(size), hist(size) by size > 10"
    table = sonde.table("run", text, event="leaf")
    *expected, _ = command_json("report", "run", "-e", "leaf", "--table", text)
    assert [(row.keys, value) for row in table for value in row.values.values()] == [
        (row["keys"], sonde.Histogram(row["value"]) if row["aggregate"] == "hist(size)"
         else row["value"]) for row in expected]
    frame = table.to_dataframe()
    assert list(frame) == ["event", "size > 10", "n", "sum(size)", "hist(size)"]
    assert sorted(frame["sum(size)"]) == [6, 600]
    assert len(sonde.table("run", text, event="leaf", top=1)) == 1
    timed = sonde.table("run", "count()", event="leaf", interval=1000).to_dataframe()
    assert list(timed["count()"]) == [6] and timed.time[0].year >= 2020
    assert [event.value for event in sonde.read("run", event="leaf", table="count()")] == [6]
    refused(sonde.UsageError, "need a table", sonde.read, "run", top=1)

    mixed = sonde.read("run").to_dataframe()
    assert str(mixed["size"].dtype) == "Int64" and mixed["size"].sum() == 606

    row, = sonde.table("run", "hist(size) by $comm, $pid", event="leaf")
    axes = row.values["hist(size)"].plot()
    assert [(label.get_text(), bar.get_width())
            for label, bar in zip(axes.get_yticklabels(), axes.patches, strict=True)] == [
        ("1", 1), ("2 – 3", 2), ("4 – 63", 0), ("64 – 127", 1), ("128 – 255", 1), ("256 – 511", 1)]
    axes.figure.savefig("sizes.png")
    assert Path("sizes.png").read_bytes().startswith(b"\x89PNG")


def outcome(check):
    try:
        check()
    except Exception:
        return traceback.format_exc()


os.chdir(sys.argv[1])
Path("outcomes.json").write_text(json.dumps({
    name.removeprefix("check_"): outcome(check)
    for name, check in list(globals().items()) if name.startswith("check_")}))
