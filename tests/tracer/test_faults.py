"""What sonde does when it is killed, starved or not allowed, and what `doctor` says of it."""

import random
import signal
import stat
import time

import pytest

from harness.tracer import Sonde

NOBODY = 65534


def with_capabilities(*names):
    capabilities = ",".join(["-all", *(f"+{name}" for name in names)])
    return ["setpriv", "--bounding-set", capabilities, "--inh-caps", capabilities]


def one_message(process, *parts):
    (line,) = [line for line in process.stderr.splitlines() if line.startswith("sonde:")]
    assert process.returncode == 1 and all(part in line for part in parts), process


@pytest.mark.vm
def test_sigkill_at_any_moment_leaves_nothing(machine, sonde, app, hit):
    arguments = ["trace", "-o", "/dev/null", hit, "vfs_read", "t:sched:sched_switch", "--",
                 app, "flood", 2, 500]
    began = time.monotonic()
    sonde.run(*arguments, check=True)
    length, seeded = time.monotonic() - began, random.Random(8)
    others = [["syscalls", "-o", "/dev/null"], ["record", "-o", "run", "-U", hit, "sys:write"]]
    for words in [arguments] * 6 + [[*other, *arguments[-5:]] for other in others]:
        machine.run(["timeout", "--foreground", "-s", "KILL", f"{seeded.random() * length:.3f}",
                     sonde.path, *words], check=False)

    def leftovers():
        return machine.sh("""
            { bpftool prog; bpftool map; } | grep sonde_ || true
            bpftool link
            cat /sys/kernel/debug/kprobes/list /sys/kernel/tracing/enabled_functions
            pgrep -a 'sonde|workload' || true""").stdout

    machine.wait_until(lambda: not leftovers(), "the kernel to let go")
    running = sonde.start("trace", hit)
    assert "sonde_" in leftovers()
    running.stop()


@pytest.mark.host
def test_a_command_that_is_still_held_dies_with_sonde(machine, sonde, hit, scratch):
    # With the pipe full, sonde waits to write its header while the command is held.
    process = machine.spawn(["sh", "-c", f"""
        mkfifo full; exec 3<>full; head -c 65536 /dev/zero >&3
        exec {sonde.path} trace '{hit}' -- touch ran >&3"""])
    held = machine.wait_until(lambda: machine.run(
        ["pgrep", "-x", "-P", process.pid, "sonde"], check=False).stdout.strip())
    process.signal(signal.SIGKILL)
    machine.wait_until(lambda: machine.run(
        ["grep", "-s", "State:.[^Z]", f"/proc/{held}/status"], check=False).returncode)
    assert not (scratch / "ran").exists()


@pytest.mark.host
def test_a_second_signal_ends_the_wait_for_a_stalled_reader(machine, sonde, app, hit, serve):
    server = serve(machine.spawn(app))
    process = sonde.spawn("trace", "-p", server.pid, hit)
    process.wait_for_output("^PID")
    process.pause()
    server.ask("burst", 20000)

    def ended():
        process.signal(signal.SIGINT)
        return machine.run(["grep", "-s", "State:.[^Z]", f"/proc/{process.pid}/status"],
                           check=False).returncode

    machine.wait_until(ended)
    process.resume()
    assert process.wait() == -signal.SIGINT


@pytest.mark.host
def test_every_low_limit_on_descriptors_works_or_is_named(machine, sonde, app, hit):
    for limit in range(8, 64):
        process = machine.run(["prlimit", f"--nofile={limit}", sonde.path, "trace", hit, "--",
                               app, "flood", 1, 1], check=False)
        if process.returncode == 0:
            break
        one_message(process, "Too many open files")
    assert limit > 8 and " hit " in process.stdout
    soft = machine.run(["prlimit", "--nofile=10:1024", sonde.path, "trace", hit, "--",
                        app, "flood", 1, 1])
    assert " hit " in soft.stdout


@pytest.mark.host
def test_a_full_disk_is_an_error_and_the_command_finishes(sonde, app, hit):
    process = sonde.run("trace", "--format", "json", "-o", "/dev/full", hit, "--", "sh", "-c",
                        f"{app} flood 1 5000; echo finished")
    assert process.returncode == 1 and process.stdout == "finished\n"
    assert process.stderr.count("/dev/full: No space left on device") == 1


@pytest.mark.host
def test_output_is_for_its_owner_and_follows_no_planted_link(machine, sonde, hit, scratch):
    machine.sh(f"""
        mkdir -m 1777 shared; mkdir secrets; echo precious >secrets/file
        ln -s ../secrets/file shared/link; ln -s ../secrets shared/folder
        ln secrets/file shared/hard; touch shared/file; mkfifo shared/fifo
        chown -h {NOBODY} shared/link shared/folder shared/file shared/fifo
        mkdir shared/theirs; ln -s ../../secrets/file ../../secrets shared/theirs
        touch shared/theirs/empty; chown -hR {NOBODY} shared/theirs
        ln -s link shared/onward; ln -s loop shared/loop
        ln -s ../own shared/mine; seq 1000 >old; cp old own; chmod 644 old own""")
    for path in ("link", "folder/file", "hard", "file", "fifo", "onward", "theirs/file",
                 "theirs/secrets/file", "theirs/empty"):
        one_message(sonde.run("trace", "-o", f"shared/{path}", hit, "--", "true"), "another user")
    one_message(sonde.run("record", "-o", "shared/theirs/secrets/run", hit, "--", "true"),
                "another user")
    one_message(sonde.run("trace", "-o", "shared/loop", hit, "--", "true"), "Too many levels")
    assert (scratch / "secrets/file").read_text() == "precious\n"

    for path in "shared/new", "shared/theirs/new", "shared/mine", "old":
        sonde.run("trace", "-o", path, hit, "--", "true", check=True)
        assert stat.S_IMODE((scratch / path).stat().st_mode) == 0o600
        assert (scratch / path).read_text().split() == ["PID", "TID", "COMM", "FUNC", "-"]
    assert "PID" in sonde.run("trace", "-o", "/dev/stdout", hit, "--", "true").stdout


@pytest.mark.host
def test_no_file_of_sondes_stands_in_for_a_closed_stream(machine, sonde, hit, scratch):
    # This only looks: `-o /dev/stdout` would overwrite whichever program had taken the number.
    machine.sh(f"{sonde.path} trace -o events '{hit}' -- "
               "sh -c 'cd /proc/$PPID/fd; readlink 0 1 2 >$OLDPWD/streams' <&- >&- 2>&-")
    assert (scratch / "streams").read_text().split() == ["/"] * 3


@pytest.mark.host
def test_a_missing_capability_is_named(machine, sonde, hit):
    for prefix, parts in [
        (with_capabilities("dac_override"), ["lacks CAP_BPF and CAP_PERFMON;", "sudo"]),
        (with_capabilities("dac_override", "bpf"), ["lacks CAP_PERFMON;"]),
        (with_capabilities("dac_override", "perfmon"), ["lacks CAP_BPF;"]),
        (["unshare", "--map-root-user"], ["user namespace"]),
    ]:
        one_message(machine.run([*prefix, sonde.path, "trace", hit, "--", "true"], check=False),
                    *parts)
        doctor = machine.run([*prefix, sonde.path, "doctor"], check=False)
        assert doctor.returncode == 1 and parts[0] in doctor.stdout


def test_bpf_and_perfmon_are_enough_where_the_kernel_agrees(machine, sonde, app, hit):
    limited = [*with_capabilities("bpf", "perfmon"), sonde.path]
    calls = machine.run([*limited, "syscalls", "-e", "exit_group", "--", "true"])
    assert "exit_group(" in calls.stderr

    user = machine.run([*limited, "trace", hit, "--", app, "flood", 1, 1], check=False)
    if machine.name == "6.1":
        one_message(user, "CAP_SYS_ADMIN")
    else:
        assert user.returncode == 0 and " hit " in user.stdout, user

    if machine.name == "6.12":
        one_message(machine.run([*limited, "trace", "-U", "sys:exit_group", "--", "true"],
                                check=False), "CAP_SYS_ADMIN", "perf_event_paranoid")
        assert "CAP_SYSLOG" in machine.run(
            [*limited, "trace", "-K", "sys:exit_group", "--", "true"]).stderr


@pytest.mark.host
def test_a_further_capability_is_named_where_it_is_needed(machine, sonde, app, hit, serve):
    limited = [*with_capabilities("bpf", "perfmon"), sonde.path, "trace"]
    server = serve(machine.spawn(app))
    one_message(machine.run([*limited, "-p", server.pid, hit], check=False), "CAP_SYS_PTRACE")
    assert "CAP_DAC_READ_SEARCH" in machine.run(
        [*limited, "--context", "container", "sys:exit_group", "--", "true"]).stderr


@pytest.mark.host
def test_a_kernel_without_btf_is_named(machine, sonde, hit):
    process = machine.run(["unshare", "--mount", "sh", "-c",
                           'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-",
                           sonde.path, "trace", hit, "--", "true"], check=False)
    one_message(process, "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.vm
def test_lockdown_is_named(machine, boot, build, scratch, hit):
    locked = boot(machine.name, kernel_args="lockdown=confidentiality")
    sonde = Sonde(locked, build / "sonde", scratch)
    one_message(sonde.run("trace", hit, "--", "true"), "locked down")
    locked.sh("mount -t securityfs none /sys/kernel/security")
    one_message(sonde.run("trace", hit, "--", "true"), "locked down")


@pytest.mark.thorough
def test_a_kernel_that_is_too_old_is_named(boot, build, scratch, hit):
    sonde = Sonde(boot("5.10"), build / "sonde", scratch)
    for command in ["trace", hit], ["syscalls"], ["record", "-o", "recording"]:
        one_message(sonde.run(*command, "--", "true"), "too old", "6.1")


@pytest.mark.vm
def test_doctor_tells_what_the_kernel_has(machine, sonde):
    def answers(process):
        return {line[:14].strip(): line[14:] for line in process.stdout.splitlines()[1:]}

    rows = answers(sonde.run("doctor", check=True))
    lacking = {name for name, answer in rows.items() if not answer.startswith("yes")}
    assert {"BTF", "uprobes", "kprobes", "fentry", "tracefs"} <= rows.keys()
    assert lacking == ({"uprobe_multi", "kprobe_multi", "missed hits"} if machine.name == "6.1"
                       else set())
    assert sonde.run("doctor", "--clean", check=True).stdout == "nothing was left behind\n"

    hidden = machine.run(["unshare", "--mount", "sh", "-c",
                          'mount -t tmpfs none /sys/devices/kprobe && exec "$@"', "-",
                          sonde.path, "doctor"])
    assert "CONFIG_KPROBE_EVENTS" in answers(hidden)["kprobes"]

    refused = machine.run(["unshare", "--mount", "sh", "-c",
                           'mount -t tmpfs none /sys/devices/kprobe && exec "$@"', "-",
                           sonde.path, "trace", "vfs_read ctx->ip", "--", "true"], check=False)
    assert refused.returncode == 1 and refused.stderr.count("CONFIG_KPROBE") == 1


@pytest.mark.vm("6.12")
def test_doctor_removes_what_a_killed_script_left(machine, sonde, importable):
    script = ("import os, tracecruncher.ftracepy as ft; "
              "ft.register_kprobe('left', 'vfs_read', 'count=$arg3'); os.kill(os.getpid(), 9)")
    machine.run(["/usr/bin/python3", "-c", script], env=importable, check=False)
    assert "tcrunch/left" in machine.read("/sys/kernel/tracing/kprobe_events")
    done = sonde.run("doctor", "--clean", check=True)
    assert "tcrunch/left" in done.stdout + done.stderr
    assert "tcrunch/left" not in machine.read("/sys/kernel/tracing/kprobe_events")


@pytest.mark.vm("6.12")
def test_cpus_come_and_go_while_tracing(machine, sonde):
    online = "/sys/devices/system/cpu/cpu1/online"
    machine.write(online, "0")
    try:
        events = sonde.trace("-U", "sys:chdir filename", run=["sh", "-c", f"""
            cd /usr; echo 1 >{online}; taskset 2 sh -c 'cd /etc'; echo 0 >{online}; cd /var"""])
    finally:
        machine.write(online, "1")
    assert [(event["cpu"], event["fields"]["filename"]) for event in events] == [
        (0, "/usr"), (1, "/etc"), (0, "/var")]
