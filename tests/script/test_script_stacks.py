"""Stacks as a script's values: whole without frame pointers, and one row for equal ones."""

import re

import pytest

APP = r"""
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define KEPT __attribute__((noipa))
    volatile int sink;
    KEPT void *grab(size_t size) { void *block = malloc(size); sink++; return block; }
    KEPT void drop(void *block) { free(block); sink++; }
    KEPT void done(void) { sink++; }
    KEPT void deep(int n) { volatile char pad[4000]; *pad = 1; n ? deep(n - 1) : done(); sink++; }
    /* Its locals look like other return addresses at each call. */
    KEPT void leaky(int i) { void *volatile noise = (char *)done + i % 5; grab(100); sink++; }
    KEPT void tidy(void) { drop(grab(7)); sink++; }
    KEPT void rare(void) { grab(3); sink++; }
    KEPT void left(int n) { deep(n); sink++; }
    KEPT void right(int n) { deep(n); sink--; }
    int main(int argc, char **argv) {
        int child = fork();
        for (int i = 0; i < 50; i++) leaky(i), tidy();
        if (!child) _exit(0);
        wait(0);
        rare();
        if (argc > 1) left(atoi(argv[1])), right(atoi(argv[1])); else done();
        sink++;
        return 0;
    }"""


@pytest.fixture(scope="module")
def app(program):
    return program(APP, "-O2 -fomit-frame-pointer")


def rows(text, name):
    """The value of each row of a map whose key is a stack, with the names of its frames."""
    return [(re.findall(r"^ +([^\s+]+)", key, re.M), int(value))
            for key, value in re.findall(rf"^@{name}\[(\n.*?)\]: (\d+)$", text, re.M | re.S)]


@pytest.fixture(scope="module")
def output(sonde, app):
    done = sonde.run("script", "-qe", """
        uprobe:APP:grab { @calls[ustack] = count(); @added[ustack(2)] += arg0; }
        uprobe:APP:grab { @depths[len(ustack)] = count(); }
        uretprobe:APP:grab { @stack[pid, retval] = ustack; @size[pid, retval] = arg0; }
        uprobe:APP:drop { delete(@stack, (pid, arg0)); delete(@size, (pid, arg0)); }
        uprobe:APP:done {
            for ($kv : @stack) {
                @leaked[$kv.1] = sum(@size[$kv.0]);
                delete(@size, $kv.0);
                delete(@stack, $kv.0);
            }
            printf("<%s><%s><%s>\\n", ustack(2), ustack(perf, 1), ustack(raw, 1));
            printf("depth %03d %d\\n", len(ustack(2)), len(ustack));
            printf("kernel<%s>\\n", kstack);
        }""".replace("APP", str(app)), "--", app)
    assert not done.stderr
    return done.stdout


def test_outstanding_bytes_are_summed_by_stack(output):
    leaked = rows(output, "leaked")
    assert [(frames[:2], frames[-1], size) for frames, size in leaked] == [
        (["rare", "main"], "_start", 3), (["leaky", "main"], "_start", 10000)]


def test_equal_stacks_share_a_row_whatever_their_locals_and_process(output):
    assert sorted((frames[:3], count) for frames, count in rows(output, "calls")) == [
        (["grab", "leaky", "main"], 100), (["grab", "rare", "main"], 1),
        (["grab", "tidy", "main"], 100)]
    assert rows(output, "added") == [
        (["grab", "rare"], 3), (["grab", "tidy"], 700), (["grab", "leaky"], 10000)]


def test_len_counts_the_frames_that_are_printed(output):
    depth, = {len(frames) for frames, _ in rows(output, "calls")}
    assert re.findall(r"@depths.*", output) == [f"@depths[{depth}]: 201"]
    assert f"depth 002 {depth - 1}\n" in output


def test_each_mode_has_its_layout(output, app):
    assert re.search(
        rf"<\n {{8}}done\+0\n {{8}}main\+\d+\n><\n\t(\w+) done\+0 \({app}\)\n><\n\1\n>", output)
    assert "kernel<\n>" in output


@pytest.mark.thorough("6.12")
def test_deep_stacks_are_whole_and_differ_by_their_outermost_frames(sonde, app):
    done = sonde.run("script", "-qe", f"uprobe:{app}:done {{ @deep[ustack] = count() }}",
                     "--", app, "60")
    assert sorted((frames[:64], frames[-1], count) for frames, count in rows(done.stdout, "deep")
                  ) == [(["done", *["deep"] * 61, side, "main"], "_start", 1)
                        for side in ("left", "right")]


@pytest.mark.host
def test_a_stack_that_is_cut_says_so(sonde, app):
    frames = sonde.run("script", "-qe", f'uprobe:{app}:done {{ print(ustack); exit() }}',
                       "--", app, "400").stdout.split()
    assert frames[0] == "done+0" and frames[-1] == "[truncated]"
    assert {frame.split("+")[0] for frame in frames[1:-1]} == {"deep"}


@pytest.mark.thorough
def test_a_stack_can_be_taken_in_loops_of_any_depth(sonde, app):
    loops = "".join(f"for ($i{depth} : 0..@one) {{" for depth in range(4))
    done = sonde.run("script", "-qe", f"""uprobe:{app}:rare {{
        @one = 1; {loops} @in[ustack(2)] = count(); }}}}}}}} }}""", "--", app, check=True)
    assert rows(done.stdout, "in") == [(["rare", "main"], 1)]


@pytest.mark.vm
def test_kernel_probes_name_their_function_and_both_stacks(sonde, app):
    done = sonde.run("script", "-qe", """
        kprobe:kernel_wait4 { @kernel[kstack] = count(); @user[ustack] = count(); @f[0] = ksym(0); }
        kprobe:kernel_wait4, kprobe:kernel_clone { @f[1] = func; @each[func, probe] = count(); }
        kretprobe:kernel_clone { @back[func] = count(); @returned[kstack(1)] = count(); }
        tracepoint:sched:sched_process_fork { @forked[kstack(1)] = count(); @by[ustack] = count(); }
        tracepoint:syscalls:sys_enter_wait4 { @call[ustack] = count(); }
    """, "--", app)
    (kernel, _), = rows(done.stdout, "kernel")
    assert kernel[0] == "kernel_wait4" and any("sys_wait4" in frame for frame in kernel)
    assert rows(done.stdout, "forked") == [(["kernel_clone"], 1)]
    for name in "user", "by", "call":
        (frames, count), = rows(done.stdout, name)
        assert count == 1 and "main" in frames and frames[-1] == "_start"
    assert {"@f[1]: kernel_wait4", "@back[kernel_clone]: 1",
            "@each[kernel_clone, kprobe:kernel_clone]: 1",
            "@each[kernel_wait4, kprobe:kernel_wait4]: 1"} <= set(done.stdout.splitlines())


@pytest.mark.host
def test_the_config_chooses_lines_and_mangled_names(sonde, program):
    app = program("""extern "C" void done() {}
                     inline __attribute__((always_inline)) void inner() { done(); }
                     void outer(int) { inner(); }
                     int main() { outer(1); }""", language="c++")

    def stack(config):
        return sonde.run("script", "-qe", f"""config = {{ {config} }}
            u:{app}:done {{ print(ustack(2)) }}""", "--", app, check=True).stdout

    assert re.fullmatch(r"\s+done\+0\s+outer\S*\+\d+\s+", stack(""))
    assert "_Z5outeri+" in stack("cpp_demangle = false")
    assert re.search(r"\[inlined] inner\S*@\S+:2\s+outer\S*\+\d+@\S+:3",
                     stack("show_debug_info = true"))
