"""A machine with many possible CPUs and few online ones, as virtual machines often are."""

import re

import pytest

from harness.tracer import Sonde

RINGBUF, ARRAYS = "27", ("2", "6")
MAPS = ["sh", "-c", "cat /proc/$PPID/fdinfo/* 2>/dev/null; exit 0"]


# Later kernels let possible_cpus only lower the number.
@pytest.mark.vm("6.1")
@pytest.mark.thorough
def test_memory_follows_online_cpus_and_later_ones_are_served(machine, boot, build, scratch,
                                                              workload):
    guest = boot(machine.name, cpus=2, kernel_args="maxcpus=1 possible_cpus=240")
    sonde = Sonde(guest, build / "sonde", scratch)
    assert guest.read("/sys/devices/system/cpu/possible").strip() == "0-239"
    assert guest.read("/sys/devices/system/cpu/online").strip() == "0"

    probes = [f"{workload}:{name}" for name in ("heavy", "light", "long_nap")]
    for command in ["trace", "-U", *probes], ["profile", "--wall"]:
        held = sonde.run(*command, "-o", "output", "--", *MAPS, check=True).stdout
        maps = re.findall(r"^map_type:\s*(\d+)$.*?^memlock:\s*(\d+)$", held, re.M | re.S)
        # This kernel's memlock leaves out a ring's pages, and takes every hash to be full.
        assert [kind for kind, _ in maps].count(RINGBUF) == 1
        assert 0 < sum(int(size) for kind, size in maps if kind in ARRAYS) < 8 << 20

    held = sonde.run("trace", "-U", probes[0], "-o", "output", "--", "sh", "-c",
                     "grep perf_event /proc/$PPID/maps", check=True).stdout
    rings = re.findall(r"^(\w+)-(\w+)", held, re.M)
    assert 0 < sum(int(end, 16) - int(start, 16) for start, end in rings) < 10 << 20

    online = "echo 1 >/sys/devices/system/cpu/cpu1/online"
    work = f"taskset -c 1 {workload} spin 1500 100"
    events = sonde.trace("-U", probes[0], run=["sh", "-ec", f"{online}; {work}"])
    assert [(one["cpu"], one["ustack"][1]["symbol"]) for one in events] == [(1, "main")] * 10

    shell = guest.spawn(["sh", "-ec", f"read go; {work}; read end"])
    tracing = sonde.start("profile", "-p", shell.pid)
    guest.sh(f"echo 0 >/sys/devices/system/cpu/cpu1/online; {online}")
    tracing.process.wait_for_output("CPU 1 came online", stream="stderr")
    shell.write(b"\n")
    shell.wait_for_output("trips")
    samples = tracing.stop()
    assert [gap["cause"] for gap in samples.summary["gaps"]] == ["cpu_online"]
    assert sum(one["cpu"] == 1 and "heavy" in str(one["ustack"]) for one in samples) > 10
