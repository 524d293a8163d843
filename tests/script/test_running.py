"""A script starts, acts, prints and ends as bpftrace's do, whatever its command line."""

import json
import os
import re
import shutil
import signal

import pytest

APP = """
    #include <pthread.h>
    #include <stdlib.h>
    #include <unistd.h>
    void words(char **list) {}
    void tick(long number) {}
    void *run(void *count) { for (long i = 0; i < (long)count; i++) tick(i); return 0; }
    int main(int argc, char **argv) {
        pthread_t threads[2];
        words(argv + 1);
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, run, (void *)atol(argv[1]));
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
        return 7;
    }"""


def bar(label, count, length):
    return f"{label:<16}{count:>8} |{'@' * length:<52}|"


MAPS = """begin {
    @avg[1] = avg(40); @avg[2] = avg(20);
    @fine["k"] = hist(4000, 2); @fine["k"] = hist(5000, 2);
    @hist = hist(-4); @hist = hist(1); @hist = hist(1); @hist = hist(3);
    @linear = lhist(1, 5, 27, 10); @linear = lhist(26, 5, 27, 10);
    @name["b"] = "a"; @name["a"] = "z";
    @part[1, (2, "x")] = (a = true, b = (1, "y"));
    @stats = stats(4); @stats = stats(7);
    @wide = 9007199254740993;
}"""


@pytest.mark.host
def test_maps_are_printed_as_text(sonde):
    done = sonde.run("script", "-e", MAPS, check=True)
    assert done.stderr == "Attached 1 probe\n"
    assert done.stdout.splitlines() == [
        "", "", "@avg[2]: 20", "@avg[1]: 40",
        "@fine[k]:", bar("[3584, 4K)", 1, 52), bar("[4K, 5K)", 1, 52), "",
        "@hist:", bar("(..., 0)", 1, 26), bar("[0]", 0, 0), bar("[1]", 2, 52),
        bar("[2, 4)", 1, 26), "",
        "@linear:", bar("(..., 5)", 1, 52), bar("[5, 15)", 0, 0), bar("[15, 25)", 0, 0),
        bar("[25, ...)", 1, 52), "",
        "@name[a]: z", "@name[b]: a", "@part[1, (2, x)]: { .a = true, .b = (1, y) }",
        "@stats: { .count = 2, .average = 5, .total = 11 }", "@wide: 9007199254740993"]


@pytest.mark.host
def test_maps_are_printed_as_json(sonde):
    lines = sonde.run("script", "-f", "json", "-e", MAPS, check=True).stdout.splitlines()
    assert [json.loads(line)["type"] for line in lines] == [
        "attached_probes", "stats", "hist", "hist", "hist", "map", "map", "stats", "map"]
    assert lines[2] == ('{"type": "hist", "data": {"@fine": {"k": [{"min": 3584, "max": 4095, '
                        '"count": 1},{"min": 4096, "max": 5119, "count": 1}]}}}')
    assert lines[6:] == [
        '{"type": "map", "data": {"@part": {"1,(2,x)": {"a": true, "b": [1,"y"]}}}}',
        '{"type": "stats", "data": {"@stats": {"count": 2, "average": 5, "total": 11}}}',
        '{"type": "map", "data": {"@wide": "9007199254740993"}}']


@pytest.mark.host
@pytest.mark.parametrize("text, expected, status", [
    ("end { print(3) } BEGIN { print(1) } begin { print(2) }", "1\n2\n3\n\n\n", 0),
    ("begin { exit(3); print(1) } begin { print(2) } END { print(4) }", "4\n\n\n", 3),
    ("begin { exit(3) } end { exit(4) } end { print(1) }", "\n\n", 4),
    ('begin { assert(1, "a"); print(1); assert(0, "b"); print(2) }', "1\n\n\n", 1),
    ("begin { for ($i : 0..99) { @ = $i; if ($i == 50) { exit(1) } } }", "\n\n@: 50\n", 1),
    ("i:ms:2 { @++ } interval:20ms { exit() } interval:hz:100 { @h++ }", "\n\n@: 10\n@h: 1\n", 0),
    ("begin { @[1] = 30; @[2] = 10; @[3] = 20; print(len(@)); print(@, 2, 10); clear(@) }",
     "3\n@[3]: 2\n@[1]: 3\n\n\n", 0),
    ("begin { @a[1] = sum(5); @b = 2; @c = count(); print(@a); zero(@a); zero(@b); clear(@c) }",
     "@a[1]: 5\n\n\n@a[1]: 0\n@b: 0\n", 0),
    ("begin { @a = count(); print(@a); clear(@a); print(@a); print(@b); print(@c); print(@d); "
     'print(@e); print(@f); if (!pid) { @b = min(1); @c = avg(1); @d = "a"; @e = hist(1); '
     "@f[1] = 1 } }", "@a: 1\n@a: 0\n@b: 0\n@c: 0\n@d: \n\n\n", 0),
    ("begin { @a = count(); print(@a); if (pid) { return } clear(@a) }", "@a: 1\n\n\n@a: 1\n", 0),
    ('begin { cat("/proc/sys/kernel/%s", "ostype"); time("%%\\n") }', "Linux\n%\n\n\n", 0),
    ("config = { print_maps_on_exit = false } begin { @ = 1 }", "\n\n", 0),
])
def test_what_a_script_prints_and_returns(sonde, text, expected, status):
    done = sonde.run("script", "-q", "-e", text)
    assert (done.stdout, done.returncode) == (expected, status), done.stderr


def test_a_series_shows_its_last_intervals(sonde):
    done = sonde.run("script", "-qf", "json", "-e", """
        begin { for ($i : 1..5) {
            @sum = tseries($i, 1000d, 3, "sum");
            @last = tseries($i, 1000d, 3);
            @min[1] = tseries(-$i, 1000d, 3, "min");
        } }""", check=True)
    last, least, total = (json.loads(line)["data"] for line in done.stdout.splitlines())
    assert [[point["value"] for point in series] for series in
            (last["@last"], least["@min"]["1"], total["@sum"])] == [[4], [-4], [10]]


@pytest.mark.host
@pytest.mark.parametrize("earlier_maps", [0, 12])
def test_a_series_takes_a_burst_of_keys_and_joins_its_cpus(sonde, program, earlier_maps):
    app = program("""
        #include <sched.h>
        void take(int value) {}
        int main(void) {
            cpu_set_t all, one;
            sched_getaffinity(0, sizeof(all), &all);
            for (int value = 1, cpu = 0; value <= 4; cpu = (cpu + 1) % CPU_SETSIZE) {
                CPU_ZERO(&one);
                CPU_SET(cpu, &one);
                if (CPU_ISSET(cpu, &all) && !sched_setaffinity(0, sizeof(one), &one))
                    take(value++);
            }
        }""", "-D_GNU_SOURCE")
    earlier = "".join(f"@m{n} = 1; clear(@m{n}); " for n in range(earlier_maps))
    done = sonde.run("script", "-qf", "json", "-e", f"""begin {{ {earlier} }} uprobe:{app}:take {{
        for ($i : 0..20000) {{ @sum[$i] = tseries(arg0, 1000d, 2, "sum"); }}
        @last = tseries(arg0, 1000d, 2);
    }}""", "--", app, check=True)
    last, total = (json.loads(line)["data"] for line in done.stdout.splitlines())
    assert [point["value"] for point in last["@last"]] == [4]
    assert [point["value"] for series in total["@sum"].values() for point in series] == [10] * 20000


@pytest.mark.vm("6.1", "6.12")
def test_a_probe_with_too_many_maps_is_told_so(sonde):
    writes = "".join(f"@m{n}[pid] = 1; " for n in range(70))
    run = sonde.run("script", "-e", f"t:sched:sched_process_exit {{ {writes} }}", "--", "true")
    assert run.returncode == 1 and "needs more maps than this kernel allows" in run.stderr


@pytest.mark.host
def test_a_script_comes_from_a_file_or_the_input(sonde, machine, build, scratch):
    text = 'begin { print(($1, str($2), getopt("n", 1), getopt("on"))); warnf("w%d", 1) }\n'
    tool = scratch / "tool.bt"
    tool.write_text(f"#!{build}/sonde script\n{text}")
    tool.chmod(0o755)
    done = machine.run([tool, "5", "six", "--", "--n=7", "--on"])
    assert done.stdout == "(5, six, 7, true)\n\n\n"
    assert f"{tool}:2:61-76: WARNING: w1\n" in done.stderr
    done = machine.run([build / "sonde", "script", "-q", "--no-warnings", "-o", "out", "-", "1",
                        "x"], input=text)
    assert (done.stdout, done.stderr) == ("", "")
    assert (scratch / "out").read_text() == "(1, x, 1, false)\n\n\n"


@pytest.mark.host
def test_a_signal_runs_its_probe_and_ctrl_c_runs_the_end(sonde):
    run = sonde.spawn("script", "-e", 'self:signal:SIGUSR1 { printf("%d\\n", ++@) } end { @e = 1 }')
    run.wait_for_output("Attached 2 probes", stream="stderr")
    run.signal(signal.SIGUSR1)
    run.wait_for_output("1\n")
    run.signal(signal.SIGINT)
    run.wait()
    assert (run.stdout, run.returncode) == ("1\n\n\n@: 1\n@e: 1\n", 0)


@pytest.mark.host
def test_sigusr1_without_a_probe_loses_no_map(sonde):
    run = sonde.spawn("script", "-e", "interval:10ms { @ticks = 1; print(2) }")
    run.wait_for_output("2\n")
    run.signal(signal.SIGUSR1)
    run.wait_for_output(f"(2\n){{{run.stdout.count('2') + 10}}}")
    run.signal(signal.SIGINT)
    assert run.wait() == 0 and run.stdout.endswith("@ticks: 1\n")


@pytest.mark.host
def test_the_two_kinds_of_command(sonde, program, scratch):
    app = program(APP)
    text = f"u:{app}:words {{ join(arg0, \"|\"); print(pid == cpid) }}"
    done = sonde.run("script", "-qe", text, "-c", f"{app} 0 'a b'  c")
    assert (done.stdout, done.returncode) == ("0|a b|c\ntrue\n\n\n", 0)
    done = sonde.run("script", "-qe", text, "--", app, *"0" * 17)
    assert (done.stdout, done.returncode) == ("0|" * 16 + "..\ntrue\n\n\n", 7)

    done = sonde.run("script", "-qe", "i:1ms { print(cpid); exit(2) }", "-c", "sleep 1000")
    assert done.returncode == 2 and not os.path.exists(f"/proc/{int(done.stdout)}")
    for how in ["-c", "touch ran"], ["--", "touch", "ran"]:
        assert sonde.run("script", "-e", "begin { exit(5) }", *how).returncode == 5
    done = sonde.run("script", "--dry-run", "-e", "begin { print(1) }", "--", "touch", "ran")
    assert (done.stdout, done.returncode) == ("", 0)
    assert not (scratch / "ran").exists()


@pytest.mark.host
def test_a_process_is_traced_alone_until_it_ends(sonde, machine, program):
    app = program("""
        #include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void work(void) {}
        int main(void) { puts("ready"); fflush(stdout); getchar(); fork(); work(); wait(0); }""")
    for flags, count in ([], 1), (["--inherit", "--probe-all"], 2):
        target = machine.spawn([app])
        target.wait_for_output("ready")
        run = sonde.spawn("script", *flags, "-p", str(target.pid), "-e",
                          f"u:{app}:work {{ @ = count() }}")
        run.wait_for_output("Attached", stream="stderr")
        target.write("\n")
        run.wait()
        assert (run.stdout, run.returncode) == (f"\n\n@: {count}\n", 0)


@pytest.mark.host
def test_traced_text_stays_text_in_a_command(sonde, program, scratch):
    app, word = program(APP), "a  'b\"; touch ran; $(touch ran) *"
    text = (f"u:{app}:words {{ $word = str(*(int8 **)(arg0 + 8)); "
            """system("printf '[%%s]' %s \\"%s\\" '%s' %d", $word, $word, $word, 4) }""")
    assert "needs --unsafe" in sonde.run("script", "-e", text, "--", app, "0", word).stderr
    done = sonde.run("script", "--unsafe", "-qe", text, "--", app, "0", word)
    assert done.stdout == f"[{word}]" * 3 + "[4]\n\n\n" and not (scratch / "ran").exists()


def test_a_probe_can_signal_its_process(sonde, program):
    app = program(APP)
    done = sonde.run("script", "--unsafe", "-e", f'u:{app}:words {{ signal("kill") }}', "--", app,
                     "1000000000")
    assert done.returncode == 128 + signal.SIGKILL


def test_print_and_clear_lose_no_update(sonde, machine, program):
    app = program(APP)
    calls, period = (1000, "50ms") if machine.is_vm else (100_000, "1ms")
    done = sonde.run("script", "-qe", f"""
        config = {{ max_map_keys = 16 }}
        u:{app}:tick {{ @count[arg0 % 3] = count(); @sum = sum(arg0); @plain++;
                        @walked[arg0 % 3]++; @set++; if ((int64)arg0 < 0) {{ @set = 0 }} }}
        i:{period} {{ for ($kv : @walked) {{ @most = max(len(@walked)) }}
                      print(@walked); clear(@walked); print(@set); zero(@set) }}
        i:{period} {{ print(@count); print(@sum); print(@plain); clear(@count); clear(@sum);
                      zero(@plain) }}""", "--", app, str(calls))
    rows = {name: [int(value) for value in re.findall(rf"@{name}.*: (\d+)", done.stdout)]
            for name in ("count", "sum", "plain", "walked", "set")}
    assert {name: sum(values) for name, values in rows.items()} == {
        "count": 2 * calls, "sum": calls * (calls - 1), "plain": 2 * calls,
        "walked": 2 * calls, "set": 2 * calls}


def test_a_loop_sees_a_map_after_each_print_and_clear(sonde):
    done = sonde.run("script", "-qe", """
        i:10ms /!len(@m)/ {
            @m[1] = ++@round;
            for ($kv : @m) { printf("saw %d\\n", $kv.1) }
            print(@m); clear(@m);
            if (@round == 3) { exit() }
        }""", check=True)
    assert re.findall(r"(?:saw|@m\[1]:) (\d)", done.stdout) == list("112233")


def test_comm_names_the_task_with_an_id(sonde, program):
    app = program(APP, name="a-long-name-to-cut")
    done = sonde.run("script", "-qe", f"""u:{app}:tick {{
        @[comm(pid), comm(tid) == comm, comm(ppid), comm(pid + 0x1000000), comm(0)] = count()
    }}""", "--", app, "1")
    assert done.stdout.split() == "@[a-long-name-to-, true, sonde, N/A, N/A]: 2".split()


@pytest.mark.host
def test_a_wildcard_probes_each_file_once(sonde, program, scratch):
    for name, source in ("one", APP), ("two", APP), ("other", "int main(void) {}"):
        shutil.copy(program(source), scratch / f"app-{name}")
    (scratch / "app-same").symlink_to("app-one")
    (scratch / "app-text").write_text("words")
    done = sonde.run("script", "-qe", "u:./app-*:words { @[probe] = count() }", "--",
                     "sh", "-c", "./app-one 0; ./app-two 0; ./app-same 0; ./app-other")
    assert done.stdout.strip().splitlines() == [
        "@[uprobe:./app-two:words]: 1", "@[uprobe:./app-one:words]: 2"]
    assert "no program or library matches" in sonde.run(
        "script", "-e", "u:./none*:words { }", "--", "true").stderr


@pytest.mark.host
def test_a_wildcard_with_no_folder_searches_the_files_of_the_target(sonde, program):
    text = "u:*:words { @words++ } u:libc*:pthread_create { @threads++ }"
    done = sonde.run("script", "-qe", text, "--", program(APP), "0")
    assert done.stdout.split() == "@threads: 2 @words: 1".split()
    assert "no program or library of the target matches 'none*'" in sonde.run(
        "script", "-e", "u:none*:words { }", "--", "true").stderr
    assert "needs its folder too" in sonde.run("script", "--ebpf", "-e", text).stderr


@pytest.mark.host
def test_a_function_listed_in_its_old_and_new_library_fires_once(sonde, program):
    done = sonde.run("script", "-qe", "u:libpthread:pthread_create, u:libc:pthread_create { @++ }",
                     "--", program(APP), "0")
    assert done.stdout.strip() == "@: 2"


@pytest.mark.host
def test_perf_rb_pages_sizes_the_buffer(sonde):
    def loses(pages):
        return "Lost" in sonde.run("script", "-qe", f"""config = {{ perf_rb_pages = {pages} }}
            begin {{ for ($i : 0..1000) {{ printf("%d", $i) }} }}""").stderr

    assert loses(2) and not loses(256)


@pytest.mark.host
def test_every_event_is_printed_or_counted_as_lost(sonde):
    done = sonde.run("script", "-qf", "json", "--buffer-size", "64k", "-e",
                     'begin { for ($i : 0..50000) { printf("%d", $i) } exit(3) }')
    events = [json.loads(line) for line in done.stdout.splitlines()]
    lost = sum(event["count"] for event in events if event["type"] == "lost_events")
    assert lost and lost + sum(event["type"] == "printf" for event in events) == 50000
    assert done.returncode == 3


@pytest.mark.host
def test_missing_probes_are_an_error_unless_the_script_allows_them(sonde, program):
    app = program(APP)

    def run(text):
        done = sonde.run("script", "-qe", text.replace("APP", str(app)), "--", app, "0")
        return "@: 1" in done.stdout, "nosuch" in done.stderr

    assert run("u:APP:nosuch { } u:APP:words { @++ }") == (False, True)
    assert run("u:APP:nosuch, u:APP:words { @++ }") == (True, True)
    assert run("config = { missing_probes = error } u:APP:nosuch, u:APP:words { @++ }") == (
        False, True)
    assert run("config = { missing_probes = warn } u:APP:nosuch { } u:APP:words { @++ }") == (
        True, True)
    assert run("config = { missing_probes = ignore } u:APP:nosuch* { } u:APP:words { @++ }") == (
        True, False)


@pytest.mark.host
def test_probes_are_listed_as_a_script_names_them(sonde, program):
    app = program(APP)
    assert sonde.run("script", "-lv", f"u:{app}:w*s").stdout == (
        f"uprobe:{app}:words\n    char ** list\n")
    assert sonde.run("script", "-l", "software:*-clock").stdout == (
        "software:cpu-clock:\nsoftware:task-clock:\n")
    assert sonde.run("script", "-l", "-e", "i:s:1, BEGIN { }").stdout == "begin\ninterval:s:1\n"
    fields = sonde.run("script", "-lv", "t:sched:sched_process_exec").stdout
    assert "    pid_t old_pid\n" in fields


@pytest.mark.host
def test_the_static_probes_of_a_process_are_listed_and_probed(sonde, machine, program):
    app = program("""
        #include <stdio.h>
        #include <sys/sdt.h>
        int main(void) {
            puts("ready");
            fflush(stdout);
            int first = getchar();
            DTRACE_PROBE2(own, tick, first, (short)2);
        }""")
    target = machine.spawn([app])
    target.wait_for_output("ready")
    for words in [f"usdt:{app}"], ["usdt:*", "-p", target.pid], ["U:*:own:*", "-p", target.pid]:
        assert f"usdt:{app}:own:tick\n    int arg0\n    short arg1\n" in sonde.run(
            "script", "-lv", *words, check=True).stdout
    run = sonde.spawn("script", "-p", target.pid, "-e", "usdt:*:tick { print((arg0, arg1)) }")
    run.wait_for_output("Attached", "stderr")
    target.write("A")
    assert (run.wait(), run.stdout.strip()) == (0, "(65, 2)")


@pytest.mark.host
@pytest.mark.parametrize("text, message", [
    ("interval:s:0 { }", "a time above 0"),
    ("interval:99999999999999d { }", "a time above 0"),
    ("software:fault:1 { }", "there is no software:fault"),
    ("watchpoint:0x10:8:w { }", "'watchpoint' probes are not supported"),
    ("self:signal:SIGINT { }", "stops sonde"),
    ("begin { @[1] = 1; clear(@[1]) }", "takes a whole map"),
    ("begin { @ = tseries(1, 1s, 2); $x = @ }", "is a tseries()"),
    ("begin { print(@nothing) }", "@nothing"),
])
def test_a_mistake_is_named(sonde, text, message):
    done = sonde.run("script", "-e", text)
    assert done.returncode == 1 and message in done.stderr
