"""The commands of `sonde session` that do not depend on the kernel. Each tracks one workload."""

import re
import subprocess
from xml.etree import ElementTree

import pytest
from harness.ctf import check_packets
from harness.sessions import MARKS, events_in, marks_in, named

pytestmark = pytest.mark.host


@pytest.fixture
def create(shell, worker):
    def create(arguments, then=""):
        return shell(f"lttng create {arguments}; lttng track -k --pid {worker.pid}\n{then}")
    return create


def test_clear_and_a_disabled_channel_leave_out_their_events(create, shell, worker, sonde, scratch):
    create("-o out", f"lttng enable-channel -k channel0 -C 8k; lttng {MARKS}; lttng start")
    worker.mark(1)
    shell("lttng rotate --no-wait")
    worker.mark(2, 2000)
    shell("lttng stop; lttng start; lttng clear")
    worker.mark(3)
    assert "[disabled]" in shell("lttng disable-channel -k channel0; lttng status").stdout
    worker.mark(4)
    shell("lttng enable-channel -k channel0")
    worker.mark(5)
    assert shell("lttng -q destroy --no-wait").stdout == ""
    assert marks_in(events_in(scratch / "out/kernel")) == [3, 5]
    assert marks_in(events_in(scratch / "out/archives")) == [1]
    assert sonde.json("report", "out").summary == {"events": 3, "lost": 0}
    check_packets(scratch / "out")


def test_regenerate_dumps_again_and_leaves_a_sound_recording(create, shell, worker, sonde, scratch):
    create("-o out", f"lttng {MARKS}; lttng start")
    worker.mark(1)
    before = (scratch / "out/kernel/metadata").read_text()
    shell("lttng regenerate metadata; lttng regenerate statedump")
    worker.mark(2)
    shell("lttng destroy")
    names = [event.name for event in events_in(scratch / "out", dump=True)
             if event.name in ("mark", "lttng_statedump_start")]
    assert names == ["lttng_statedump_start", "mark"] * 2
    offset = re.compile(r"offset = .*")
    assert offset.findall(before) != offset.findall((scratch / "out/kernel/metadata").read_text())
    assert sonde.json("report", "out").summary == {"events": 2, "lost": 0}


def test_schedules_rotate_and_lose_nothing(create, shell, machine, worker, scratch):
    def archives():
        return list(scratch.glob("out/archives/*"))

    create("-o out", f"lttng {MARKS}; lttng start; lttng clear; lttng enable-rotation --size 20k")
    worker.mark(1, 10)
    shell("lttng view")
    assert not archives()
    worker.mark(11, 5000)
    machine.wait_until(archives)
    shell("lttng view; lttng disable-rotation --size")
    by_size = len(archives())
    shell("lttng enable-rotation --timer 50ms")
    worker.mark(5001)
    machine.wait_until(lambda: len(archives()) > by_size + 2)
    assert "already" in shell("lttng enable-rotation --timer 1s", check=False).stderr
    shell("lttng destroy")
    assert marks_in(events_in(scratch / "out")) == list(range(1, 5002))


def test_snapshots_have_outputs_a_size_and_a_mode_for_each_channel(create, shell, worker, scratch):
    create("--snapshot --no-output", f"""
        lttng enable-channel -k newest --subbuf-size 64k --num-subbuf 4
        lttng enable-channel -k oldest --subbuf-size 16k --num-subbuf 2 --discard
        lttng {MARKS} -c newest
        lttng enable-event -c oldest --spec 'sys:lseek offset' early
        lttng start""")
    worker.mark(1, 20000)
    assert "no snapshot output" in shell("lttng snapshot record", check=False).stderr
    listed = shell("""
        lttng snapshot add-output -n whole file://$PWD/a; lttng snapshot record
        lttng snapshot del-output 1
        lttng snapshot add-output -m 100k b; lttng snapshot record; lttng snapshot list-output
    """).stdout
    assert listed.endswith(f"[2] snapshot-2: {scratch}/b (max size: 102400 bytes)\n")
    assert "limited to 1024" in shell("lttng snapshot record -m 1k", check=False).stderr

    (whole,), (small,) = scratch.glob("a/whole-*"), scratch.glob("b/snapshot-2-*")
    judged = subprocess.run(["babeltrace2", whole], capture_output=True, text=True, check=True)
    early = [int(number) for number in re.findall(r"early: .*offset = (\d+)", judged.stdout)]
    assert early == list(range(1, len(early) + 1)) and 1000 < len(early) < 20000
    assert f"discarded {20000 - len(early)} events" in judged.stderr
    assert 50 << 10 < sum(path.stat().st_size for path in small.rglob("*")
                          if path.is_file()) <= 100 << 10
    judged = subprocess.run(["babeltrace2", small], capture_output=True, text=True, check=True)
    marks = [int(number) for number in re.findall(r"mark: .*offset = (\d+)", judged.stdout)]
    assert marks == list(range(marks[0], 20001))


def test_a_saved_session_loads_as_it_was(create, shell, worker, scratch):
    create("s -o 'a <b> & c'", """
        lttng enable-channel -k c --subbuf-size 8k -C 1M -W 3 --switch-timer 2ms --output mmap
        lttng enable-event -k -c c --syscall lseek -f 'fd == 777 && offset < 5'
        lttng enable-event -k -c c --syscall close; lttng disable-event -k -c c close
        lttng enable-event -k -c off --userspace-probe marker:mark f
        lttng enable-event -k -c off --userspace-probe sdt:marker:app:marked u
        lttng enable-event -k -c off --spec 'sys:read "<%d>", fd' r
        lttng disable-channel -k off
        lttng add-context -k -c c -t procname -t callstack-kernel
        lttng enable-rotation --timer 1h --size 1G
        lttng start; lttng save -o first""")
    assert "--force" in shell("lttng save -o first", check=False).stderr
    assert "--force" in shell("lttng load -i first", check=False).stderr
    done = shell("lttng load --force -i first s; lttng save -o second")
    (folder,) = scratch.glob("a <b> & c-*")
    assert "holds a recording" in done.stderr
    worker.mark(3, 7)
    shell("lttng destroy")
    assert marks_in(events_in(folder)) == [3, 4]
    first, second = ((scratch / name / "s.lttng").read_text() for name in ("first", "second"))
    assert first == second.replace(folder.name[len("a <b> & c"):], "")
    assert ElementTree.fromstring(first).findtext(".//filter") == "fd == 777 && offset < 5"


SAVED = """\ufeff<?xml version="1.0" encoding="UTF-8"?>\r
<sessions><session><name> old </name><started>0</started><!-- by an older LTTng -->\r
<attributes><snapshot_mode>true</snapshot_mode></attributes>
<output><snapshot_outputs><output><name>n</name><max_size>18446744073709551615</max_size>
<consumer_output><enabled>true</enabled><destination><path>snaps</path></destination>
</consumer_output></output></snapshot_outputs></output>
<domains><domain><type>KERNEL</type><buffer_type>GLOBAL</buffer_type><channels><channel>
<name>k</name><overwrite_mode>OVERWRITE</overwrite_mode><output_type>MMAP</output_type>
<read_timer_interval>200000</read_timer_interval>
<events><event><name>of_another_kernel</name></event>EVENT</events></channel></channels>
<trackers><pid_tracker><targets><pid_target><pid>4000000</pid></pid_target></targets></pid_tracker>
</trackers></domain>
<domain><type>UST</type><buffer_type>PER_UID</buffer_type>
<channels><channel><name>u</name></channel></channels></domain></domains></session></sessions>
"""


def test_a_file_loads_whole_or_not_at_all_and_says_what_is_left_out(shell, scratch):
    (scratch / "old.lttng").write_text(SAVED.replace("EVENT", ""))
    done = shell("lttng load -i . old --override-name new; lttng status; lttng destroy")
    assert "new: [inactive snapshot]" in done.stdout and "Tracked pids: none" in done.stdout
    for warning in "UST domain", "of_another_kernel", "no process 4000000":
        assert warning in done.stderr
    for event, complaint in [
            ("<event>", "line 10: mismatched tag"),
            ("<event><type>WHAT</type></event>", "line 10: <type> cannot be 'WHAT'"),
            ("<event><type>SYSCALL</type><filter>fd ==</filter></event>", "fd =="),
            ("<a>" * 100, "nested too deeply")]:
        (scratch / "old.lttng").write_text(SAVED.replace("EVENT", event))
        done = shell("! lttng load -i old.lttng; lttng list")
        assert complaint in done.stderr and done.stdout == "No recording session\n"


def test_the_machine_interface_tells_of_state_and_failure(create, shell):
    def answer(command):
        text = shell(f"lttng --mi xml {command}", check=False).stdout
        return ElementTree.fromstring(re.sub(r' xmlns=".*?"', "", text))

    create("s --no-output")
    enabled = answer("enable-event -k --syscall lseek,lseeek -f 'fd < 3'")
    assert [event.findtext("success") for event in enabled.iter("event")] == ["true", "false"]
    assert enabled.findtext("success") == "false"
    listed = answer("list s")
    assert listed.findtext("output/sessions/session/name") == "s"
    assert listed.findtext(".//channel/events/event/filter_expression") == "fd < 3"
    assert listed.findtext("success") == "true"


def test_triggers_start_snapshot_rotate_and_stop_by_their_policies(
        create, shell, worker, app, scratch):
    def step(first, last=None):
        worker.mark(first, last)
        return shell("lttng list-triggers").stdout

    add = f"lttng add-trigger --pid {worker.pid}"
    create("flight --snapshot -o flight", f"lttng {MARKS}; lttng start")
    create("disk -o disk", f"""
        lttng {MARKS}
        {add} --name slow --spec 'r:{app}:mark (number < 0 && $latency > 100ms)' \\
            --action snapshot-session flight --name slow --rate-policy once-per:1h \\
            --action rotate-session disk --action stop-session nowhere
        {add} --condition event-rule-matches --type syscall:entry --name lseek -f 'fd == 777' \\
            --action start-session disk --rate-policy once-after:3 \\
            --action stop-session disk --rate-policy every:9 --action notify""")
    step(1, 3)
    step(4, 5)
    step(-150)
    step(7)
    step(-151)
    listed = step(9)
    step(10)
    assert "matches: 9, and 0 lost" in listed and "notify, every:1: 9 done" in listed
    assert "stop-session nowhere, every:1: 0 done, 2 failed" in listed
    done = shell("lttng remove-trigger slow; lttng remove-trigger trigger0; lttng list-triggers")
    assert "name:" not in done.stdout and "nowhere" in done.stderr
    shell("lttng destroy -a")

    (snapshot,) = scratch.glob("flight/slow-*")
    assert marks_in(events_in(snapshot)) == [1, 2, 3, 4, 5, -150]
    assert [marks_in(events_in(folder)) for folder in
            [*sorted(scratch.glob("disk/archives/*")), scratch / "disk/kernel"]] == [
        [4, 5, -150], [7, -151], [9]]


def test_record_keeps_the_last_moments_before_a_slow_call(sonde, app, scratch):
    done = sonde.run("record", "-o", "out", "sys:lseek", "--keep", "100ms", "--snapshot-on",
                     f"r:{app}:mark (number == -120 && $latency > 100ms)",
                     "--", app, "1", "-1000", "2:4", "-120")
    (snapshot,) = scratch.glob("out/snapshot-*")
    events = events_in(snapshot)
    assert 1 not in marks_in(events) and marks_in(events)[-1] == -120
    assert len(named(events, "trigger")) == 1 and snapshot.name in done.stderr

    done = sonde.run("record", "-o", "few", "sys:lseek", "--snapshot-on", "sys:lseek (offset > 2)",
                     "--rate-policy", "once-after:2", "--", app, "1:5")
    (snapshot,) = scratch.glob("few/snapshot-*")
    assert marks_in(events_in(snapshot))[:4] == [1, 2, 3, 4]
    assert "2 of 3 matches took no snapshot" in done.stderr


def test_a_viewer_follows_to_the_end_and_holds_nothing_up(
        create, shell, sonde, worker, registry, scratch):
    create("-o out", f"lttng {MARKS}; lttng start")
    worker.mark(1)
    viewer = sonde.spawn("session", "view", "--follow", env={"SONDE_SESSION_DIR": registry})
    viewer.wait_for_output("following", stream="stderr")
    worker.mark(2)
    viewer.wait_for_output("offset.*2")
    viewer.pause()
    worker.mark(3, 5000)
    shell("lttng stop; lttng start")
    worker.mark(5001)
    shell("lttng destroy")
    viewer.resume()
    viewer.wait()
    assert viewer.returncode == 0
    assert [int(n) for n in re.findall(r"offset\W+(\d+)", viewer.stdout)] == list(range(2, 5002))
    assert marks_in(events_in(scratch / "out")) == list(range(1, 5002))


BUSY = r"""
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

long mark(long number)
{
    return lseek(777, number, SEEK_SET);
}

int main(void)
{
    for (long number = 0;; number++) {
        mark(number);
        if (number % 8 == 0)
            usleep(2000), syscall(SYS_openat, 777, NULL, 0);
    }
}
"""


def test_filters_change_under_load_and_nothing_is_missed_or_doubled(
        shell, machine, program, scratch):
    busy = program(BUSY)
    process = machine.spawn([busy])
    done = shell(f"""
        lttng create -o out; lttng track -k --pid {process.pid}
        lttng enable-channel -k channel0 --subbuf-size 8M
        call() {{ lttng enable-event -k --syscall "$@"; }}
        function_() {{ lttng enable-event -k --userspace-probe {busy}:mark f "$@"; }}
        call lseek -f 'offset & 1'; call openat -f 'filename == "x"'; function_ -f 'number & 1'
        lttng start
        call 'lsee*' -f 'offset & 3'; function_ -f 'number & 3'
        call 'lse*' -f 'ret < 0 && offset & 7'; function_
        lttng disable-event -k 'lse*'
        lttng disable-event -k lseek
        call lseek,openat
        lttng disable-event -k 'lsee*'
        call 'lsee*' -f 'offset & 1'
        lttng disable-event -k lseek
        lttng destroy
    """)
    events = events_in(scratch / "out")
    assert done.stderr.count("\n") == 1 and "could not be read" in done.stderr
    for numbers in marks_in(events), [event["number"] for event in named(events, "f")]:
        odd = [number for number in numbers if number & 1]
        assert numbers == sorted(set(numbers)) and len(numbers) > len(odd) > 100
        assert odd == list(range(odd[0], odd[-1] + 1, 2))
    sides = "".join(event.name[9] for event in events if event.name.endswith("_lseek"))
    assert re.fullmatch("x?(nx)*n?", sides)
    assert named(events, "syscall_entry_openat"), "a filter that cannot be read rejects the call"
