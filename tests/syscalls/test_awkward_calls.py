"""Calls on which tracers go wrong, emitted as they happen and held until their exits."""

import re

import pytest

pytestmark = [pytest.mark.core, pytest.mark.thorough("6.12")]


@pytest.fixture(scope="module", params=[(), ("--duration", "1ns"), ("-e", "!sync")],
                ids=["direct", "held", "selected"])
def flags(request):
    return request.param


@pytest.fixture(scope="module")
def scenes(flags, sonde, workload, scenes_of):
    return scenes_of(sonde.syscalls("-y", *flags, run=workload("awkward")))


def named(scene, *names):
    return [event for event in scene if event["event"] in names]


def test_paths_are_whole_wherever_they_lie(scenes):
    probes = named(scenes["strings"], "faccessat")
    assert [event["fields"]["filename"] for event in probes] == [
        "/not/touched", "12345", "x" * 4000, "y" * 4096, "", None, None]
    assert [event.get("cut") for event in probes] == [None] * 3 + [["filename"]] + [None] * 3
    assert [event["error"] for event in scenes["strings"][-3:]] == ["EFAULT"] * 3


def test_every_string_of_a_call(scenes):
    rename, link, symlink, mount = (event["fields"] for event in scenes["several"])
    assert [(call["oldname"], call["newname"]) for call in (rename, link, symlink)] == [
        ("a", "b"), ("c", "d"), ("e", "f")]
    assert mount == {"dev_name": "source", "dir_name": "target", "type": "tmpfs",
                     "flags": "RDONLY|NOSUID", "data": "size=1m"}


def test_unknown_numbers_show_six_raw_arguments(scenes):
    low, high = scenes["unknown"][:2]
    assert (low["event"], low["error"]) == ("syscall_500", "ENOSYS")
    assert low["fields"] == {f"arg{n}": hex(n) for n in range(1, 7)}
    assert (high["event"], high["fields"]["arg6"]) == ("syscall_9999", "0x" + "f" * 16)


def test_exec_has_its_path_and_arguments_whether_it_fails_or_not(scenes):
    assert [(event["fields"]["filename"], event["fields"]["argv"], event["ret"])
            for event in named(scenes["programs"], "execve")] == [
        ("/missing", ["missing", "one", ""], -2), ("/proc/self/exe", ["first", "late"], 0),
        ("/proc/self/exe", ["word"] * 299, 0), ("/proc/self/exe", ["from", "thread"], 0)]
    assert all(event["ret"] > 0 for event in named(scenes["programs"], "clone", "clone3"))


def test_a_process_whose_other_thread_executes_ends_once(sonde, program):
    app = program("""
        #include <pthread.h>
        #include <unistd.h>
        void *run(void *self) { execl(self, self, "again", NULL); return 0; }
        int main(int argc, char **argv) {
            pthread_t thread;
            if (argc > 1)
                return 7;
            pthread_create(&thread, 0, run, argv[0]);
            pause();
        }""")
    lines = sonde.run("syscalls", "-e", "execve", "--", app).stderr.splitlines()
    assert [line.split("+++")[1] for line in lines if "+++" in line] == [" exited with 7 "]


@pytest.mark.host
def test_an_exec_that_is_selected_alone_has_its_result(sonde, program, machine):
    """It ends with the number of execve, in the new program's ABI."""
    source = """
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            return argc > 1 && syscall(SYS_execveat, -100, argv[1], argv + 1, 0, 0);
        }"""
    crossings = [("-m32", ""), ("", "-m32")] if machine.arch.machine == "x86_64" else []
    for abis in [("", ""), *crossings]:
        events = sonde.syscalls("-e", "execveat", run=[program(source, flag) for flag in abis])
        assert [event["ret"] for event in named(events, "execveat")] == [0], abis


def test_an_argv_whose_pointers_were_unreadable_is_recovered_but_not_a_scripts(scenes):
    assert [(event["fields"]["argv"], event["ret"])
            for event in named(scenes["unseen lists"], "execve")] == [
        (["one", "two", "three"], 0), (["one", "two", "three"], 0), (None, 0)]


def test_a_signal_leaves_calls_paired(scenes):
    names = [event["event"] for event in scenes["signals"]]
    sleep, signal, handler, resume = scenes["signals"][names.index("nanosleep"):][:4]
    assert (sleep["error"], sleep["fields"]["rqtp"]) == (
        "ERESTART_RESTARTBLOCK", {"tv_sec": 1000, "tv_nsec": 0})
    assert 900 < sleep["fields"]["rmtp"]["tv_sec"] < 1000
    assert signal["signal"] == "SIGALRM" and "fields" not in signal
    assert handler["event"] == "getppid"
    assert (resume["event"], resume["fields"], resume["error"]) == (
        "rt_sigreturn", {"mask": "[]"}, "EINTR")


def test_deaths_name_their_real_signal(scenes):
    signals = [event for event in scenes["deaths"] if event.get("signal", "SIGCHLD") != "SIGCHLD"]
    assert [(event["signal"], event.get("si_addr")) for event in signals] == [
        ("SIGSEGV", "0x30"), ("SIGTERM", None)]
    assert [event["status"].split()[:3] for event in named(scenes["deaths"], "task_exit")] == [
        ["killed", "by", "SIGSEGV"], ["killed", "by", "SIGTERM"]]


def test_descriptors_are_named_as_they_were_at_the_call(scenes):
    folder, file = "/tmp/a/mounted", "/tmp/a/mounted/file"
    paths = [{name: re.sub(r"\[\d+\]", "[N]", path)
              for name, path in event.get("paths", {}).items()}
             for event in scenes["descriptors"]]
    assert paths == [
        {"dfd": folder, "ret": file}, {"fd": "pipe:[N]"},
        {"oldfd": file, "newfd": "pipe:[N]", "ret": file}, {"fd": file},
        {"oldfd": folder, "newfd": file, "ret": folder}, {"fd": folder}, {"dfd": "/tmp"},
        {"fd": file + " (deleted)"}, {}, {"filename": "/tmp"}, {"ret": "UNIX-STREAM:[N]"},
        {"ret": "anon_inode:[eventfd]"}, {"ret": "/memfd:memory (deleted)"},
        {"dfd": "/tmp/a", "ret": "uts:[N]"}, {"dfd": "/tmp/a", "ret": "/"}, {"fd": "pipe:[N]"}]
    assert named(scenes["deep"], "openat")[0]["paths"]["ret"] == "/tmp/a" + "/d" * 100


def test_a_call_that_seccomp_refuses_is_shown_but_has_no_duration(scenes, flags):
    assert [(call["fields"]["filename"], call["error"], "duration_ns" in call)
            for call in scenes["refused"]] == (
        [] if "--duration" in flags else [("/refused", "EPERM", False)])


def test_int_0x80_goes_by_the_table_of_i386(scenes, machine):
    if machine.arch.machine != "x86_64":
        assert "interrupt" not in scenes
        return
    call, after = scenes["interrupt"][:2]
    assert (call["event"], call["fields"], call["error"]) == (
        "access", {"filename": "/by/interrupt", "mode": "R_OK"}, "ENOENT")
    assert after["event"] == "getppid"
