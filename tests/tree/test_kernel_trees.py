"""Trees of kernel functions, and what a killed `sonde tree` leaves behind."""

import json
import random
import re
import time

import pytest

from trees import check_times, named, outline

pytestmark = pytest.mark.vm

# After the first lookup the name is cached, so the kernel takes the same path each time.
WORKLOAD = """
#include <unistd.h>
int look(const char *path) { return access(path, F_OK); }
int main(void)
{
    for (int i = 0; i < 5; i++)
        look("/"), look("/nowhere");
}
"""

FUNCTION_GRAPH = """
cd /sys/kernel/tracing
trap 'echo funcgraph-irqs >trace_options; echo nop >current_tracer; echo >set_graph_function
      echo 0 >max_graph_depth' EXIT
echo do_faccessat >set_graph_function
echo {depth} >max_graph_depth
echo function_graph >current_tracer
echo nofuncgraph-irqs >trace_options
echo >trace
{app}
cat trace
"""

# What sonde leaves out of every tree.
PLUMBING = re.compile(r"_raw_.*lock|__rcu_read_|__cond_resched|rcu_all_qs|preempt_count_")


@pytest.fixture(scope="module")
def app(program):
    return program(WORKLOAD, ["-static"])


@pytest.fixture(scope="module")
def graphs(machine, app):
    machine.wait_until(lambda: not machine.read("/sys/kernel/tracing/enabled_functions"),
                       "earlier probes to go")
    return graph_outlines(machine.sh(FUNCTION_GRAPH.format(app=app, depth=3)).stdout)


@pytest.fixture(scope="module")
def failures(sonde, app):
    return sonde.json("tree", "do_faccessat (retval < 0)", "--depth", "2", run=app, lost=None)


def test_only_failed_calls_are_shown_with_typed_values(failures):
    assert [(tree["fields"]["filename"], tree["ret"]) for tree in failures] == [
        ("/nowhere", -2)] * 5
    assert named(failures[-1], "filename_lookup")[0]["ret"] == -2
    (outer,) = [call for call in failures[-1]["calls"] if call.get("ret") == -2]
    (inner,) = [call for call in outer["calls"] if call.get("ret") == -2]
    assert "deeper" in inner["incomplete"] and not inner["calls"]
    for tree in failures:
        check_times(tree)


def graph_outlines(text):
    """The outline of each outermost call in function_graph's output."""
    stack = [{"calls": []}]
    for name, opens, closes in re.findall(r"(?m)\| +(?:([\w.]+)\(\)( \{)?|(\}))", text):
        if closes:
            stack.pop()
            continue
        call = {"event": name, "calls": []}
        if not PLUMBING.match(name):
            stack[-1]["calls"].append(call)
        if opens:
            stack.append(call)
    return list(map(outline, stack[0]["calls"]))


@pytest.mark.thorough
def test_trees_agree_with_function_graph(graphs, failures):
    # An interrupt or an empty slab may add to any one call, so the commonest tree is compared.
    ours = list(map(outline, failures))
    commonest = max(ours, key=ours.count)
    assert "filename_lookup" in commonest and commonest in graphs


@pytest.mark.thorough
def test_sigkill_at_any_moment_leaves_no_probe(machine, sonde, app):
    def leftovers():
        return machine.sh("""
            { bpftool prog; bpftool map; } | grep sonde_ || true
            bpftool link
            cat /sys/kernel/debug/kprobes/list /sys/kernel/tracing/enabled_functions""").stdout

    seeded = random.Random(5)
    for target in "do_faccessat", f"{app}:look":
        words = ["tree", target, "--depth", "1", "-o", "/dev/null"]
        began = time.monotonic()
        running = sonde.start(*words[:-2])
        length = time.monotonic() - began
        assert "sonde_" in leftovers()
        running.process.signal(9)
        for _ in range(3):
            machine.run(["timeout", "--foreground", "-s", "KILL",
                         f"{seeded.uniform(0.5, 1) * length:.3f}", sonde.path, *words], check=False)
        machine.wait_until(lambda: not leftovers(), "the kernel to let go")
    machine.run(app)


READER = """
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    char text[8];
    for (int left = atoi(argv[1]), fd = open("/proc/version", 0); left--; usleep(200000))
        pread(fd, text, 8, 0);
}
"""


@pytest.mark.thorough
def test_the_target_of_a_pointer_is_found_and_then_its_callees(machine, sonde, program):
    reader = machine.spawn([program(READER, ["-static"]), "100000"])
    tracing = sonde.spawn("tree", "vfs_read", "--depth", "2", "--max-overhead", "0", "--format",
                          "json", "-p", str(reader.pid))
    tracing.wait_for_output('"seq_read_iter"')
    tracing.signal(2)
    tracing.wait()
    *trees, _ = map(json.loads, tracing.stdout.splitlines())
    reads = [call for tree in trees for call in tree["calls"] if call["event"].startswith("proc_")]
    assert [(call["event"], call["ret"]) for call in reads] == [
        ("proc_reg_read_iter", 8)] * len(trees)
    assert "deeper" in reads[0]["incomplete"] and not reads[0]["calls"]
    for call in reads:
        assert "deeper" in call["incomplete"] or named(call, "seq_read_iter")[0]["ret"] == 8
    assert "--also proc_reg_read_iter" in tracing.stderr and "refused" not in tracing.stderr


@pytest.mark.thorough
def test_a_named_target_of_a_pointer_has_its_callees_from_the_start(sonde, program):
    (tree,) = sonde.json("tree", "vfs_read", "--depth", "2", "--also", "proc_reg_read_iter",
                         run=[program(READER, ["-static"]), "1"], lost=None)
    (call,) = named(tree, "proc_reg_read_iter")
    assert [callee["ret"] for callee in named(call, "seq_read_iter")] == [8]
    assert "pointer_calls" in tree["incomplete"]
