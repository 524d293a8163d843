"""sonde list, and what the search for kernel functions and tracepoints says when it fails."""
import re

import pytest

APP = """
#include <sys/sdt.h>
struct order { int id; };
long place_order(struct order *order, int count) { int total = count * 2; return total; }
void cancel_order(void) { STAP_PROBE1(shop, cancelled, 7); }
int main(void) {}
"""


def listed(sonde, *args):
    result = sonde.run("list", *args)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_glob_finds_functions_with_prototypes_and_tracepoints_with_fields(sonde):
    lines = listed(sonde, "[vs][fc][sh]*e[ax][de]*")
    assert "vfs_read(struct file *file, char *buf, size_t count, loff_t *pos) -> ssize_t" in lines
    assert "t:sched:sched_process_exec { char filename[], pid_t pid, pid_t old_pid }" in lines


@pytest.mark.host
def test_every_tracepoint_has_a_format_that_is_understood(sonde):
    lines = listed(sonde, "t:*:*")
    assert len(lines) > 500 and lines == sorted(lines, key=lambda line: line.split()[0])
    assert "t:raw_syscalls:sys_enter { long id, unsigned long args[6] }" in lines


@pytest.mark.host
def test_names_are_targets_as_typed(sonde):
    assert "r::vfs_read" in listed(sonde, "--names", "r::vfs_rea*")
    assert "t:sched:sched_switch" in listed(sonde, "--names", "t:sched")
    assert listed(sonde, "--names", "sys:openat*") == ["sys:openat", "sys:openat2"]


@pytest.mark.host
def test_file_has_functions_and_usdt_probes(sonde, program):
    app = program(APP)
    lines = listed(sonde, str(app))
    assert f"{app}:place_order(struct order *order, int count) -> long int" in lines
    assert f"{app}:cancel_order(void) -> void" in lines
    assert [line for line in lines if line.startswith(f"u:{app}:shop:cancelled")]


@pytest.mark.host
def test_one_place_has_its_variables(sonde, program):
    app = program(APP.replace("return total", "\nreturn total"), name="shop")
    lines = listed(sonde, f"{app}:place_order@+1")
    assert lines[1:] == ["    struct order *order", "    int count", "    int total"]
    assert "    char prev_comm[16]" in listed(sonde, "t:sched:sched_switch")


@pytest.mark.host
def test_listing_needs_no_privileges(machine, build, scratch):
    with open(build / "sonde", "rb") as binary:
        machine.write(scratch / "sonde", binary.read())
    result = machine.sh("chmod 755 . sonde; exec 3<sonde; setpriv --reuid 65534 --regid 65534 "
                        "--clear-groups /proc/self/fd/3 list 'vfs_rea*'")
    assert "vfs_read(struct file *file" in result.stdout


@pytest.mark.host
@pytest.mark.parametrize("target, cause", [
    ("vfs_raed", r"no function 'vfs_raed'; did you mean 'vfs_read'\?"),
    ("sys_opneat", r"did you mean '__\w+_sys_openat'\?"),
    ("list_for_each_entry", r"may be inlined, a macro"),
    ("sched_switch", r"is a tracepoint.*'t:\*:sched_switch'"),
    ("start_kernel", r"only while the kernel boots"),
    ("vfs_read+0x9999", r"vfs_read is only 0x\w+ bytes long"),
    ("do_sys_open+0x12", r"successor, do_sys_openat2"),
    ("0x1234", r"no kernel function lies at 0x1234"),
    ("no_such_*", r"no kernel function matches"),
    ("t:shed:nothing", r"no category .* did you mean 'sched'\?"),
    ("t:sched:sched_swich", r"did you mean 'sched_switch'\?"),
    ("t:task:sched_switch", r"did you mean 'sched:sched_switch'\?"),
    ("t:..:..", r"no category"),
])
def test_missing_places_say_why(sonde, target, cause):
    result = sonde.run("list", target)
    assert result.returncode == 1 and re.search(cause, result.stderr)
