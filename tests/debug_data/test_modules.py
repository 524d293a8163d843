"""A loaded module's lines, locals and globals come from its own DWARF."""

import subprocess
from pathlib import Path

import pytest

SOURCE = """#include <linux/module.h>
static struct { int calls; long total; } tally = { 40, 1000 }; void msleep(unsigned);
static noinline int add(const char *text, const struct kernel_param *unused)
{
    int amount = simple_strtol(text, NULL, 10) * 3;
    tally.calls++, msleep(1);
    asm volatile("nop" : : "r"(amount) : "memory");
    WRITE_ONCE(tally.total, tally.total + amount);
    return 0;
}
static const struct kernel_param_ops ops = { .set = add };
module_param_cb(amount, &ops, NULL, 0200);
MODULE_LICENSE("GPL");
"""


@pytest.mark.vm("6.1")
@pytest.mark.thorough
def test_lines_locals_and_globals_of_a_module(machine, sonde, scratch):
    headers = Path("/usr/src") / f"linux-headers-{machine.run(['uname', '-r']).stdout.strip()}"
    if not headers.exists():
        pytest.skip("the headers of the guest's kernel are not installed")
    (scratch / "counter.c").write_text(SOURCE)
    (scratch / "Makefile").write_text("obj-m := counter.o\n")
    subprocess.run(["make", "-s", "-C", headers, f"M={scratch}", "modules"], check=True)
    machine.run(["insmod", scratch / "counter.ko"])
    try:
        events = sonde.trace("counter.c@8 amount, tally.calls", "add@+5 amount, tally.total",
                             run=["sh", "-c", "echo 7 > /sys/module/counter/parameters/amount"])
        (hit,) = sonde.trace("-K", "counter.c@8",
                             run=["sh", "-c", "echo 7 > /sys/module/counter/parameters/amount"])
        (call,) = sonde.trace("-K", "msleep",
                              run=["sh", "-c", "echo 7 > /sys/module/counter/parameters/amount"])
    finally:
        machine.run(["rmmod", "counter"])
    assert sorted(list(event["fields"].values()) for event in events) == [[21, 41], [21, 1000]]
    frames = [next(frame for frame in event["kstack"] if frame["symbol"] == "add")
              for event in (hit, call)]
    assert [(Path(frame["file"]).name, frame["line"]) for frame in frames] == [
        ("counter.c", 8), ("counter.c", 6)]
