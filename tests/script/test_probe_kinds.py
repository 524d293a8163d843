"""Each kind of probe fires with its arguments, and those on one event run in the script's order."""

import re

import pytest

APP = """
    #include <sys/sdt.h>
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    int work(int number) { DTRACE_PROBE1(app, mark, number); return number + 1; }
    int main(void) {
        static volatile char pages[1 << 20];
        work(4);
        syscall(SYS_getpgid, 0x7ffffff0);
        for (int i = 0; i < sizeof(pages); i += 4096) pages[i] = 1;
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;) ;
    }"""

MARK = 0x7ffffff0


def trace(sonde, app, probes):
    """Gives each probe three times, and the lines that they print."""
    text = "\n".join(f'{probe} {{ printf("{name} {turn} %d\\n", {value}) }}'
                     for turn in range(3) for name, (probe, value, _) in probes.items())
    lines = sonde.run("script", "-e", text, "--", app, check=True).stdout.splitlines()
    for name, (_, _, expected) in probes.items():
        assert [line for line in lines if line.startswith(f"{name} ")] == [
            f"{name} {turn} {expected}" for turn in range(3)]


@pytest.mark.core
def test_user_probes_and_tracepoints(sonde, program):
    app = program(APP)
    trace(sonde, app, {
        "uprobe": (f"u:{app}:work", "arg0", 4),
        "uretprobe": (f"ur:{app}:wor*", "retval", 5),
        "usdt": (f"U:{app}::mark", "arg0", 4),
        "tracepoint": (f"t:raw_syscalls:sys_enter /args.args[0] == {MARK}/", "args->args[0]", MARK),
        "raw": ("rt:vmlinux:sched_process_exec", "args.p == curtask && arg0 == (uint64)curtask", 1),
    })


@pytest.mark.vm("6.1", "6.12", "7.3")
def test_kernel_functions(sonde, program):
    trace(sonde, program(APP), {
        "syscall": ("tracepoint:syscalls:sys_enter_getpgi?", "args.pid", MARK),
        "kprobe": ("k:vmlinux:find_task_by_vpid", "arg0", MARK),
        "registers": ('k:find_task_by_vpid+0 /reg("sp")/', "arg0", MARK),
        "kretprobe": ("kr:find_task_by_vpid", "retval", 0),
        "glob": ("kr:__*_sys_getpgi[d]", "retval", -3),
        "fentry": ("kfunc:find_task_by_vpid", "args->vnr", MARK),
        "fexit": ("fexit:vmlinux:find_task_by_vpid", "args.vnr + (retval != 0)", MARK),
    })


@pytest.mark.vm
@pytest.mark.core
def test_samples_and_iterators(sonde, program):
    app = program(APP)
    done = sonde.run("script", "-e", """
        profile:hz:997 { @profile[comm] = count() }
        software:faults:1 { @faults[comm] = count() }
        iter:task /ctx.task.pid == 1/ { @first = count() }
        iter:task_file /ctx.task.pid == cpid && ctx.fd == 1/ { @files = count() }""", "--", app,
                     check=True)
    counts = {name: int(count) for name, count in re.findall(r"(.*): (\d+)", done.stdout)}
    assert counts["@profile[app]"] > 0 and counts["@faults[app]"] >= 256
    assert counts["@first"] == counts["@files"] == 1
    assert all(name.endswith(("[app]", "[sonde]")) for name in counts if "[" in name)


@pytest.mark.vm("6.1", "6.12", "7.3")
def test_only_the_tracers_own_doing_is_left_out(sonde):
    """sonde is kept busy until each kind of hit has landed on it."""
    done = sonde.run("script", "-qe", """
        begin { @me = pid }
        profile:hz:199 /pid == @me/ { @seen["sample"] = 1 }
        t:timer:hrtimer_expire_entry /pid == @me/ { @seen["timer"] = 1 }
        rt:softirq_entry /pid == @me/ { @seen["softirq"] = 1 }
        k:hrtimer_interrupt /pid == @me/ { @seen["function"] = 1 }
        t:sched:sched_switch /pid == @me/ { @seen["switch"] = 1 }
        rt:sys_enter, k:vfs_read, k:vfs_open+0 /pid == @me/ { @own[probe] = count() }
        i:10ms {
            cat("/dev/null");
            for ($i : 0..20000) { $spin = rand }
            if (len(@seen) == 5 || elapsed > 60s) { exit() }
        }""", check=True)
    assert set(re.findall(r"@seen\[(\w+)", done.stdout)) == {
        "sample", "timer", "softirq", "function", "switch"}
    assert "@own" not in done.stdout and "will miss" not in done.stderr


@pytest.mark.host
def test_args_is_a_record(sonde, program):
    app = program(APP)
    done = sonde.run("script", "--dwarf-pid", "1", "-qe", f"""
        u:{app}:work {{ print(args); @kept[tid] = args; }}
        ur:{app}:work {{ print(@kept[tid].number); delete(@kept, tid); }}
        t:syscalls:sys_enter_getpgid {{ $all = args; print($all.pid); }}""", "--", app, check=True)
    assert done.stdout.strip().splitlines() == ["{ .number = 4 }", "4", str(MARK)]


@pytest.mark.vm("6.1", "6.12")
@pytest.mark.thorough("6.1")
def test_a_sockets_cookie_is_the_one_that_its_owner_sees(sonde, program):
    app = program(r"""
        #include <stdio.h>
        #include <sys/socket.h>
        #include <unistd.h>
        int main(void) {
            int fd = socket(AF_INET, SOCK_STREAM, 0);
            unsigned long cookie;
            listen(fd, 1);
            getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ 8 });
            close(fd);
            fprintf(stderr, "own %lu\n", cookie);
        }""")
    done = sonde.run("script", "-qe", """
        kprobe:inet_listen { @before = socket_cookie(((struct socket *)arg0).sk); }
        fentry:inet_csk_listen_start { @made = socket_cookie(args.sk); }
        fexit:inet_csk_listen_start { $sk = args.sk; @same = socket_cookie($sk); }
        tracepoint:sock:inet_sock_set_state { @read = socket_cookie((struct sock *)args.skaddr); }
        end { @null = socket_cookie((struct sock *)0); }""", "--", app, check=True)
    own = re.search(r"own (\d+)", done.stderr)[1]
    assert done.stdout.split() == ["@before:", "0", "@made:", own, "@null:", "0", "@read:", own,
                                   "@same:", own]
    assert re.findall(r"line \d+: \d+", done.stderr) == ["line 2: 1"]


@pytest.mark.vm("6.1", "6.12", "7.3")
@pytest.mark.thorough
def test_override_names_what_the_kernel_lacks(sonde):
    done = sonde.run("script", "--unsafe", "-e", "kprobe:*_sys_getpgi[d] { override(-1) }",
                     "--", "true")
    assert done.returncode == 1 and "override() needs error injection" in done.stderr


@pytest.mark.host
def test_a_call_that_is_last_seen_at_its_jump_gives_no_wrong_result(sonde, program):
    app = program("""
        int work(int x) { return x + 1; }
        int (*volatile inner)(int) = work;
        __attribute__((noipa)) int outer(int x) { return inner(x); }
        int (*volatile unknown)(int) = outer;
        int main(void) { return outer(4) + unknown(4) - 10; }""", "-O2")

    def run(action):
        return sonde.run("script", "-qe", f"uretprobe:{app}:outer {{ {action} }}", "--", app,
                         check=True)

    for action, values in ("print(retval)", ["5"]), ("print(nsecs > 0)", ["true"]):
        done = run(action)
        assert done.stdout.split() == values and "returns were never seen" in done.stderr
    assert run("@ = count()").stdout.split() == ["@:", "2"]
