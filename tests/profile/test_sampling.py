"""Workloads that know where their time goes, and the samples that sonde takes of them."""

import json
import math
import re
import signal

import pytest


def names(sample):
    return [frame.get("symbol") for frame in (sample["ustack"] or []) + (sample["kstack"] or [])]


def under(samples, function=None, event=None):
    return [one for one in samples if one["event"] != "wakeup" and event in (None, one["event"])
            and function in (None, *names(one))]


def weight(samples, function=None, event=None):
    return sum(one["fields"]["weight_us"] for one in under(samples, function, event))


def near(samples, expected):
    """Within five standard deviations, if each sample had been drawn by itself."""
    weights = [one["fields"]["weight_us"] for one in samples]
    return abs(sum(weights) - expected) <= 5 * math.sqrt(sum(one**2 for one in weights))


def profile(sonde, *args, **options):
    """Some kernels leave out a switch now and then, which sonde counts as lost."""
    samples = sonde.json("profile", *args, lost=None, **options)
    assert set(samples.summary.get("lost_by", [])) <= {"skipped", "switch_missed"}
    assert samples.summary["lost"] <= 3 + len(samples) / 50
    return samples


@pytest.mark.core
def test_known_shares_of_cpu_come_out(sonde, workload):
    samples = sonde.json("profile", "--hz", "499", run=[workload, "shares", "75", "1200"])
    assert {one["fields"]["weight_us"] for one in samples} == {2004}
    heavy, light = under(samples, "heavy"), under(samples, "light")
    count = len(heavy + light)
    assert count > 30 and abs(len(heavy) - 0.75 * count) <= 5 * math.sqrt(count * 0.75 * 0.25)
    # An emulated CPU that is kept waiting misses its timer, while the thread's clock runs on.
    assert sonde.machine.is_vm or near(heavy + light, 1_200_000)
    assert all(names(one)[len(one["ustack"]) - 1] == "_start" for one in under(samples, "heavy"))


@pytest.mark.host
def test_kernel_frames_are_joined_to_the_call_that_entered_them(sonde):
    folded = sonde.run("profile", "--hz", "999", "--format", "folded", "--", "dd",
                       "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=40", check=True).stdout
    assert re.search(r"^dd;.*;\w*read(_\[i\])?;(\w*syscall_cancel\w*(_\[i\])?;)*(\w+_\[k\];)+"
                     r"vfs_read_\[k\];.* \d+$", folded, re.MULTILINE)


@pytest.mark.core
@pytest.mark.parametrize("walk", ["dwarf", pytest.param("fp", marks=pytest.mark.thorough)])
def test_each_sleep_of_a_quiet_program_has_its_exact_length(sonde, workload, walk):
    samples = profile(sonde, "--off-cpu", "--call-graph", walk, run=[workload, "mixed"])
    assert {one["event"] for one in samples} == {"asleep"}
    naps = under(samples, "clock_nanosleep")
    told = json.loads(samples.stdout)
    for nap, name, asked in zip(naps, ["long_nap", "short_nap"], [600_000, 200_000]):
        least = asked * (0.3 if sonde.machine.is_vm else 0.9)
        assert least <= nap["fields"]["weight_us"] <= told[name]
        assert walk == "fp" or name in names(nap)
        assert "hrtimer_nanosleep" in names(nap) or nap["kstack"] is None
    assert len(naps) == 2


@pytest.mark.host
def test_wall_time_adds_up_to_the_time_that_passed(sonde, workload):
    rival = sonde.machine.spawn(["taskset", "-c", "0", workload, "spin", "30000", "0"])
    samples = profile(sonde, "--wall", "--hz", "499", run=["taskset", "-c", "0", workload, "mixed"])
    rival.signal(signal.SIGKILL)
    ours = [one for one in under(samples, "main") if one["comm"] == "workload"]
    told = json.loads(samples.stdout)
    assert weight(ours) == pytest.approx(told["all"], rel=0.15)
    assert weight(ours, "heavy", "runnable") > 50_000
    assert 300_000 < weight(ours, "long_nap", "asleep") <= told["long_nap"]


@pytest.mark.host
@pytest.mark.thorough
def test_a_busy_service_is_sampled_at_a_bounded_rate_and_without_bias(sonde, workload):
    samples = profile(sonde, "--wall", run=["taskset", "-c", "0", workload, "busy", "3000"])
    told = json.loads(samples.stdout)
    assert len(under(samples, event="asleep")) < 700 + 400 * 3.5 < 2 * told["trips"]
    for function in "long_nap", "short_nap":
        assert near(under(samples, function), told[function])
    assert near(under(samples, "echo"), told["all"])


def test_threads_that_sleep_from_before_the_start_until_after_the_end_count(sonde, workload):
    app = sonde.machine.spawn([workload, "idle", "20"])
    app.wait_for_output("ready")
    sonde.machine.wait_until(lambda: "R" not in sonde.machine.sh(
        f"cut -d' ' -f3 /proc/{app.pid}/task/*/stat").stdout)
    samples = profile(sonde, "--off-cpu", "--for", "0.5s", "-p", app.pid)
    assert [one["fields"]["weight_us"] for one in samples] == [500_000] * 21
    assert len(under(samples, "idle")) == 20 and len(under(samples, "await")) == 1
    assert "vfs_read" in names(under(samples, "await")[0])


@pytest.mark.parametrize("function", ["await", pytest.param("stop_self",
                                                            marks=pytest.mark.thorough)])
def test_a_sleep_that_began_before_the_start_ends_with_its_own_stack(sonde, workload, function):
    app = sonde.machine.spawn([workload, "idle", "0", str(int(function == "stop_self"))])
    app.wait_for_output("ready")
    sonde.machine.wait_until(lambda: ") R" not in sonde.machine.read(f"/proc/{app.pid}/stat"))
    tracing = sonde.start("profile", "--off-cpu", "-p", app.pid)
    sonde.machine.sh("sleep 0.2")
    app.write(b"x") if function == "await" else app.signal(signal.SIGCONT)
    sonde.machine.wait_until(lambda: "nanosleep" in sonde.machine.read(f"/proc/{app.pid}/wchan"))
    samples = tracing.stop(lost=None)
    assert weight(samples, function) >= 200_000 and weight(samples, "long_nap") > 0


def test_wakers_are_the_thread_that_wrote_and_the_timer(sonde, workload):
    folded = sonde.run("profile", "--off-cpu", "--wakers", "--format", "folded", "--", workload,
                       "wake", check=True).stdout
    for pattern in (r";echo;await;.*;--;.*;ring_bell;main;.*;workload",
                    r";long_nap;.*;--;.*hrtimer_wakeup_\[k\];.*;\[interrupt\]"):
        assert sum(map(int, re.findall(pattern + r" (\d+)\n", folded))) > 200_000, folded


@pytest.mark.host
def test_cut_and_lost_samples_are_counted_and_said(sonde, workload, scratch):
    run = sonde.run("profile", "--hz", "499", "--max-stack", "20", "--", workload, "deep",
                    check=True)
    total, cut = map(int, re.search(r"in (\d+) samples .*; (\d+) cut, 0 lost", run.stdout).groups())
    assert cut > 0.8 * total and f"{cut} of {total} samples have a cut stack" in run.stderr
    assert "[truncated]" in run.stdout

    run = sonde.run("profile", "--hz", "999", "--buffer-size", "4k", "--", workload, "deep",
                    check=True)
    lost = int(re.search(r"(\d+) lost", run.stdout)[1])
    assert lost > 100 and f"{lost} events were lost: a buffer was full" in run.stderr


@pytest.mark.host
def test_the_start_of_a_command_has_no_frames_of_the_tracer(sonde):
    """So many arguments keep the kernel in execve for several samples."""
    samples = sonde.json("profile", "--hz", "999", run=["true", *["x"] * 150_000], lost=None)
    starting = [one for one in samples if one["comm"] == "sonde" and one["kstack"]]
    assert starting and all(one["ustack"] == [] and "cut" not in one for one in starting)


@pytest.mark.host
def test_an_empty_profile_points_to_wall_time(sonde, workload):
    app = sonde.machine.spawn([workload, "idle"])
    sonde.machine.wait_until(lambda: "pipe" in sonde.machine.read(f"/proc/{app.pid}/wchan"))
    run = sonde.run("profile", "--for", "0.1s", "-p", app.pid, check=True)
    assert run.stdout.startswith("0 samples") and "wall time" in run.stderr


@pytest.mark.host
def test_a_process_outside_the_target_is_not_sampled(sonde, workload):
    sonde.machine.spawn([workload, "busy", "5000"])
    samples = profile(sonde, "--wall", run=["sleep", "0.3"])
    assert samples and "workload" not in {one["comm"] for one in samples}


@pytest.mark.vm("6.12")
def test_the_whole_machine_and_a_cgroup_are_profiled(sonde, workload, machine):
    group = "/sys/fs/cgroup/profiled"
    machine.sh(f"mkdir {group}")
    inside = machine.spawn(["sh", "-c", f"echo $$ >{group}/cgroup.procs; exec {workload} idle 2"])
    outside = machine.spawn([workload, "spin", "60000", "0"])
    inside.wait_for_output("ready")
    everyone = profile(sonde, "--wall", "--for", "1s")
    assert {inside.pid, outside.pid, 2} <= {one["pid"] for one in everyone}
    assert not {"sonde", "swapper/0", "swapper/1"} & {one["comm"] for one in everyone}
    assert all(not one["ustack"] and "cut" not in one for one in everyone if one["pid"] == 2)
    assert {one["pid"] for one in profile(sonde, "--wall", "--for", "1s", "--cgroup", group)} == {
        inside.pid}


@pytest.mark.host
@pytest.mark.parametrize("args, message", [
    (["profile", "--wakers"], "off-CPU or wall"),
    (["profile", "--wall", "--off-cpu"], "only one of"),
    (["profile", "-o", "x.svg"], "FILE.html"),
    (["profile", "--hz", "0"], "--hz"),
    (["record", "-o", "run", "--hz", "10"], "go with --profile"),
])
def test_options_that_make_no_sense_are_refused(sonde, args, message):
    run = sonde.run(*args, "--", "true")
    assert run.returncode == 2 and message in run.stderr


@pytest.mark.host
def test_a_sample_in_the_return_from_a_signal_handler_has_its_whole_stack(sonde, program):
    app = program("""
        #include <signal.h>
        void handle(int number) {}
        int main(void) { signal(SIGUSR1, handle); for (int i = 0; i < 50000; i++) raise(SIGUSR1); }
        """)
    samples = sonde.json("profile", "--hz", "2999", run=app)
    returns = [one for one in samples if "rt_sigreturn" in str(one["kstack"])]
    # For a few instructions the kernel has restored the stack pointer but not yet the rest.
    assert returns and len(under(returns, "main")) >= 0.9 * len(returns) - 1
