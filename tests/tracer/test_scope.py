"""Whom a run traces, inside PID namespaces and outside."""

import json
import re
import signal

import pytest

NOBODY = 65534


def test_a_command_is_traced_with_its_descendants_and_nobody_else(machine, sonde, app, hit, serve,
                                                                  numbers):
    stranger = serve(machine.spawn(app))
    tracing = sonde.start("trace", hit, run=["sh", "-c", f"{app}; exit 3"])
    server = serve(tracing.process)
    stranger.ask("main", 99)
    for number, verb in enumerate(["main", "old", "new", "child"]):
        last = server.ask(verb, number)
    server.end()
    events = tracing.wait(status=3)
    assert numbers(events) == [0, 1, 2, 3]
    assert [event["pid"] for event in events] == [server.pid] * 3 + [last]


def test_a_command_is_traced_from_its_one_execve(sonde):
    events = sonde.trace('t:raw_syscalls:sys_enter "%d", args->id',
                         't:sched:sched_process_exec "%s", args->filename',
                         run="true", env={"PATH": "/nowhere:/tmp:/usr/bin"})
    assert [event["event"] for event in events[:2]] == ["sys_enter", "sched_process_exec"]
    assert events[1]["message"] == "/usr/bin/true"


def test_a_process_is_traced_in_all_its_threads_until_it_ends(machine, sonde, app, hit, serve,
                                                              numbers):
    server, stranger = serve(machine.spawn(app)), serve(machine.spawn(app))
    whole = sonde.start("trace", "-p", server.pid, hit)
    thread = sonde.start("trace", "-L", server.old_thread, hit)
    stranger.ask("main", 99)
    for number, verb in enumerate(["main", "old", "new"]):
        server.ask(verb, number)
    server.end()
    assert numbers(whole.wait()) == [0, 1, 2]
    assert [(event["tid"], event["message"]) for event in thread.wait()] == [
        (server.old_thread, "1")]


@pytest.mark.host
def test_children_are_followed_unless_told_otherwise(machine, sonde, app, serve):
    server = serve(machine.spawn(app))
    calls = "syscalls", "-e", "exit_group", "-p", server.pid
    family, alone = sonde.start(*calls), sonde.start(*calls, "--no-inherit")
    child = server.ask("child")
    server.end()
    assert {event["pid"] for event in family.wait()} == {child, server.pid}
    assert {event["pid"] for event in alone.wait()} == {server.pid}


@pytest.mark.host
def test_only_the_chosen_cpus_are_traced(machine, sonde, app, serve):
    server = serve(machine.spawn(app))
    server.ask("cpu", 0)
    tracing = sonde.start("syscalls", "-e", "exit_group", "-C", "1", "-p", server.pid)
    server.ask("child")
    server.ask("cpu", 1)
    child = server.ask("child")
    calls = [event for event in tracing.stop() if "signal" not in event]
    assert {(event["pid"], event["cpu"]) for event in calls} == {(child, 1)}


@pytest.mark.vm
def test_a_reused_pid_is_not_followed(machine, sonde, app, hit, serve, numbers):
    tracing = sonde.start("trace", hit, run=app)
    server = serve(tracing.process)
    child = server.ask("child", 1)
    stranger = machine.sh(f"""
        echo {child - 1} >/proc/sys/kernel/ns_last_pid
        {app} <<<'main 2'; true""")
    assert stranger.stdout.split()[0] == str(child)
    server.end()
    assert numbers(tracing.wait()) == [1]


@pytest.mark.vm
def test_a_user_or_a_cgroup_is_picked_out_of_the_whole_system(machine, sonde, app, hit, numbers):
    group = "/sys/fs/cgroup/scope-test"
    machine.sh(f"mkdir -p {group}/in/below {group}/beside; cp {app} /run/workload")
    hit = hit.replace(str(app), "/run/workload")
    user, cgroup = sonde.start("trace", "--uid", NOBODY, hit), sonde.start(
        "trace", "-c", f"{group}/in", hit)
    machine.sh(f"""
        /run/workload <<<'main 1'
        setpriv --reuid {NOBODY} /run/workload <<<'main 2'
        enter() {{ (echo 0 >{group}/$1/cgroup.procs; /run/workload <<<"main $2"); }}
        enter in 3; enter in/below 4; enter beside 5
        rmdir {group}/in/below {group}/beside""")
    assert numbers(user.stop()) == [2]
    assert numbers(cgroup.stop()) == [3, 4]


@pytest.mark.vm
@pytest.mark.thorough("6.12")
def test_sonde_leaves_itself_out_unless_asked(machine, sonde):
    probe = "t:syscalls:sys_enter_epoll_wait"
    without, including = sonde.start("trace", probe), sonde.start("trace", "-S", probe)
    machine.wait_until(lambda: f'"pid":{including.process.pid},' in without.output.read_text()
                       and f'"pid":{including.process.pid},' in including.output.read_text())
    assert without.process.pid not in {event["pid"] for event in without.stop()}
    including.stop()


def test_inside_a_pid_namespace_its_numbers_are_taken_and_shown(machine, sonde, app, hit, serve):
    # More processes than one node of the kernel's table of ids holds come first.
    server = serve(machine.spawn(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                                  f"echo 5000 >/proc/sys/kernel/ns_last_pid; {app}; sleep 1000"]))
    first = machine.run(["pgrep", "-P", server.process.pid]).stdout.strip()
    process = machine.spawn(["nsenter", "-t", first, "--pid", "--mount", sonde.path, "trace",
                             "-p", server.pid, hit])
    process.wait_for_output("^PID")
    server.ask("main", 1)
    server.ask("old", 2)
    server.end()
    assert process.finish() == 0
    assert [line.split()[:2] for line in process.stdout.splitlines()[1:]] == [
        ["5001", "5001"], ["5001", str(server.old_thread)]]


def test_a_nested_namespace_is_shown_with_sondes_numbers(machine, sonde, app, hit, scratch):
    nested = ["unshare", "--pid", "--fork", app]
    inner = machine.run(["unshare", "--pid", "--fork", sonde.path, "trace", "--format", "json",
                         "-o", scratch / "inner", hit, "--", "sh", "-c", 'echo $$; exec "$@"', "sh",
                         *nested], input="main 1\n")
    command, own = map(int, inner.stdout.split()[:2])
    assert own == 1
    assert json.loads((scratch / "inner").read_text().splitlines()[0])["pid"] == command + 1

    outer = sonde.trace(hit, run=nested, input="main 1\n")
    assert outer.stdout.split()[0] == "1"
    assert outer[0]["pid"] not in (0, 1)


@pytest.mark.vm
def test_a_task_outside_the_namespace_has_no_number(machine, sonde, app, hit):
    process = machine.spawn(["unshare", "--pid", "--fork", "--mount-proc", sonde.path, "trace",
                             "-M", 1, hit])
    process.wait_for_output("^PID")
    machine.run(["unshare", "--pid", "--fork", app], input="main 1\n")
    assert process.finish() == 0
    assert process.stdout.splitlines()[1].split()[:3] == ["0", "0", "workload"]


@pytest.mark.host
def test_a_bad_scope_is_named(machine, sonde, app, hit, serve):
    server = serve(machine.spawn(app))
    for arguments, message in [
        (["trace", hit, "-p", 4194303], "4194303"),
        (["trace", hit, "-p", server.old_thread], f"its process is {server.pid}"),
        (["trace", hit, "-p", server.pid, "--", "true"], "command"),
        (["trace", hit, "-p", server.pid, "-c", "/tmp"], "is not a cgroup"),
        (["trace", hit, "-p", server.pid, "--user", "nobody"], "no command"),
        (["trace", hit, "--user", "no such one", "--", "true"], "no user 'no such one'"),
        (["syscalls", "-C", "0,x", "--", "true"], "not a list of CPUs"),
        (["syscalls", "-C", "0-99999", "--", "true"], "no CPU 99999"),
    ]:
        process = sonde.run(*arguments)
        assert process.returncode in (1, 2) and message in process.stderr, process


@pytest.mark.host
def test_a_target_that_nothing_can_match_is_refused(machine, sonde, app, hit, serve):
    humble = serve(machine.spawn(["setpriv", "--reuid", NOBODY, "sh", "-c", "echo $$ $$; read x"]))
    parent = machine.spawn(["sh", "-c", "sleep 0.1 & echo $! $!; exec sleep 1000"])
    zombie = serve(parent).pid
    machine.wait_until(lambda: "zombie" in machine.read(f"/proc/{zombie}/status"))
    for arguments, message in [
        (["syscalls", "-u", "nobody", "true"], f"--user {NOBODY} runs it as that user"),
        (["syscalls", "-u", "root", "-p", humble.pid], "does not run as user 0"),
        (["syscalls", "-p", zombie], "zombie"),
        (["trace", hit, "-n", "a-name-that-is-too-long", "--", "true"], "'a-name-that-is-'"),
    ]:
        process = sonde.run(*arguments)
        assert process.returncode in (1, 2) and message in process.stderr, process
    changed = sonde.syscalls("-u", "nobody", "--user", "root", "-e", "execve",
                             run=["setpriv", "--reuid", NOBODY, "/bin/true"])
    assert [event["event"] for event in changed].count("execve") == 1
    unnamed = sonde.trace("-n", "other", hit, run=[app, "flood", 1, 1])
    assert "none of a thread whose name contains 'other'" in unnamed.stderr


@pytest.mark.vm("6.12")
def test_a_cgroup_or_cpu_that_nothing_can_match_is_refused(machine, sonde):
    group, online = "/sys/fs/cgroup/vacant", "/sys/devices/system/cpu/cpu1/online"
    machine.sh(f"mkdir -p {group}; echo 0 >{online}")
    refusals = [sonde.run("syscalls", *arguments).stderr for arguments in
                (["-G", group, "true"], ["-G", group, "-p", 1], ["-C", 1, "true"])]
    machine.sh(f"echo 1 >{online}")
    for refusal, message in zip(refusals, ["would start in", "outside the cgroup", "offline"]):
        assert message in refusal
    assert "is empty" in sonde.start("syscalls", "-G", group).stop().stderr


ORPHANED_THREAD = r"""
    #include <pthread.h>
    #include <stdio.h>
    #include <unistd.h>
    void work(int byte) {}
    static void *worker(void *unused) {
        printf("%d\n", gettid());
        fflush(stdout);
        work(getchar());
        return 0;
    }
    int main(void) {
        pthread_t thread;

        pthread_create(&thread, 0, worker, 0);
        pthread_exit(0);
    }"""


def test_a_process_outlives_its_first_thread(machine, sonde, program):
    app = program(ORPHANED_THREAD, "-D_GNU_SOURCE")
    process = machine.spawn([app])
    process.wait_for_output(r"\d+\n")
    machine.wait_until(lambda: "zombie" in machine.read(f"/proc/{process.pid}/status"))
    tracers = [sonde.start("trace", "-U", flag, number, f"{app}:work byte")
               for flag, number in [("-p", process.pid), ("-L", int(process.stdout))]]
    process.write("A")
    for tracer in tracers:
        (event,) = tracer.wait()
        assert event["fields"] == {"byte": 65}
        assert [frame["symbol"] for frame in event["ustack"][:2]] == ["work", "worker"]


LEAVING_THREAD = r"""
    #include <dlfcn.h>
    #include <pthread.h>
    #include <stdio.h>
    void work(int byte) {}
    static void *worker(void *library) {
        for (int byte; (byte = getchar()) != EOF;)
            work(byte);
        ((void (*)(void))dlsym(dlopen(library, RTLD_NOW), "late"))();
        return 0;
    }
    int main(int argc, char **argv) {
        pthread_t thread;

        work(getchar());
        pthread_create(&thread, 0, worker, argv[1]);
        pthread_exit(0);
    }"""


def test_probes_keep_firing_after_the_first_thread_has_left(machine, sonde, program):
    app, library = program(LEAVING_THREAD), program("void late(void) {}", shared=True)
    process = machine.spawn([app, library])
    tracing = sonde.start("trace", "--no-inherit", "-p", process.pid, f'{app}:work "%c", byte',
                          f'r:{app}:work "back"', f'{library}:late "loaded late"')
    process.write("A")
    tracing.process.wait_for_output("attached again", "stderr")
    process.write("BC")
    process.close("stdin")
    assert [event["message"] for event in tracing.wait()] == [
        "A", "back", "B", "back", "C", "back", "loaded late"]


EXECUTING_THREAD = r"""
    #include <pthread.h>
    #include <stdio.h>
    #include <unistd.h>
    void work(int byte) {}
    void work_more(int byte) {}
    static void *again(void *path) { return execl(path, path, "again", NULL), NULL; }
    int main(int argc, char **argv) {
        pthread_t thread;

        work(getchar());
        if (argc > 1)
            return work_more('C'), 0;
        pthread_create(&thread, 0, again, argv[0]);
        pause();
    }"""


def test_probes_keep_firing_after_another_thread_has_executed(machine, sonde, program):
    app = program(EXECUTING_THREAD)
    process = machine.spawn([app])
    tracing, stalled = (sonde.start("trace", "--no-inherit", "-p", process.pid,
                                    f'{app}:work* "%c", arg1', f'r:{app}:work "back"')
                        for _ in range(2))
    stalled.process.signal(signal.SIGSTOP)
    process.write("A")
    tracing.process.wait_for_output("attached again", "stderr")
    process.write("B")
    events = tracing.wait()
    assert [event["message"] for event in events] == ["A", "back", "B", "back", "C"]
    assert events.summary["incomplete"] and len(events.summary["gaps"]) == 1
    assert all(gap["cause"] == "detached" and gap["end"] < events[2]["time"]
               for gap in events.summary["gaps"])
    stalled.process.signal(signal.SIGCONT)
    # If it was stopped in the middle of a tick, it attaches again before it sees the end.
    late = stalled.wait()
    assert len(re.findall("hits (since then|in between) are missing", late.stderr)) == 1
    assert [gap["cause"] for gap in late.summary["gaps"]] == ["detached"]
