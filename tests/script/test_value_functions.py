"""A script's built-in values and value functions give what the workload is known to hold."""

import os
import re
import time

import pytest

APP = r"""
    #include <string.h>
    int counter = 41;
    char big[3000];
    unsigned char mac[] = { 1, 2, 0xab, 4, 5, 6 };
    long once(long number, const char *text, void *mac, const char *big, long five, long six,
              long seven, long eight) { return -5; }
    int main(void) {
        memset(big, 'x', sizeof(big) - 1);
        once(-7, "seven \033[2J\ttab", mac, big, 5, 6, 77, 88);
    }"""

# The arguments of a printf(), and what it prints.
CASES = [
    ('"%d %u %x %ld %lu", arg0, arg0, arg0, arg0, arg0', f"-7 {2**32 - 7} fffffff9 -7 {2**64 - 7}"),
    ('"%hhd %hu %c %o %#X 5%%", 300, 70000, 65, 8, 255', "44 4464 A 10 0XFF 5%"),
    ('"%CPU %d%|100%", 3', "%CPU 3%|100%"),
    ('"%gr %gr|%12gr|%d", 0, 0x80400dc0, 0x820, 1',
     "0 GFP_KERNEL_ACCOUNT|__GFP_ZERO|0x80000000|  GFP_ATOMIC|1"),
    ('"%4d|%-4d|%04d|%p|%p", 3, 3, 3, 255, 0', "   3|3   |0003|0xff|0"),
    ('"%3s|%-3s|%-5.3s|%s", "a", "b", str(arg1), (1, "c")', "  a|b  |sev  |(1, c)"),
    ('"%s %c", str(arg1), 27', "seven \\x1b[2J\ttab \\x1b"),
    (r'"\033[1m%s", "\033[m"', "\033[1m\033[m"),
    ('"%s|%s|%s|%s|", str(arg1, 3), str(arg1, arg4), str(arg1, 1), str(arg1, arg0)', "se|seve|||"),
    ('"%s", str(arg3)', "x" * 1023 + ".."),
    ('"%s", { $s = str(arg3); $s }', "x" * 1023 + ".."),
    ('"%s", str(arg3, arg4 * 1000)', "x" * 1023 + ".."),
    ('"%s", str(arg3 + 1976)', "x" * 1023),
    ('"%r|%rx|%rh", buf(arg1, 8), buf(arg1, 2), buf(arg1, arg4)',
     r"seven \x1b[|\x73\x65|73 65 76 65 6e"),
    ('"%r", { $b = buf(arg1, 20); $b = buf(arg1, 2); $b }', "se"),
    ('"%r", buf(arg3, 2000)', "x" * 1024 + ".."),
    ('"%d %d %d", strlen(str(arg1)), strlen(""), strlen(comm)', "14 0 3"),
    ('"%d %d", strncmp("abc", "abd", 2), strncmp("abc", "abd", 3)', "0 1"),
    ('"%d %d", strncmp(str(arg1), "seventy", arg4), strncmp("ab", "abc", 9)', "0 1"),
    ('"%d %d %d", strstr(str(arg1), "ven"), strstr("aaab", "aab"), strstr("a", "ab")', "2 1 -1"),
    ('"%d %d", strcontains(str(arg1), "tab"), strcontains(comm, "x")', "1 0"),
    ('"%d %d", memcmp("ab", "ac", 2), memcmp("ab", "ac", 1)', "-1 0"),
    ('"%s", str_concat(str(arg1, 4), "xyz")', "sevxyz"),
    ('"%s %s %s", ntop(0x0100007f), ntop(pton("fe80::1")), ntop(2, pton("1.2.3.4"))',
     "127.0.0.1 fe80::1 1.2.3.4"),
    ('"%s", macaddr(arg2)', "01:02:AB:04:05:06"),
    ('"%x %x %lx", bswap((uint16)0x1234), bswap((uint32)arg4), bswap(arg4)',
     "3412 5000000 500000000000000"),
    ('"%s|%s|%s", strerror(arg4), strerror(-2), strerror(999)',
     "Input/output error|No such file or directory|Unknown error"),
    ('"%s|%s|%s", signal_name(2), syscall_name(424), syscall_name(999)',
     "Interrupt|pidfd_send_signal|Unknown syscall"),
    ('"%s %s %s %s %s", comm, leader_comm, pcomm(), func, probetype', "app app sonde once uprobe"),
    ('"%s", probe', "uprobe:APP:once"),
    ('"%d %d %d %d", pid == cpid, pid() == tid(), has_cpid, ppid != pid', "1 1 1 1"),
    ('"%d %d", pid(init) == curtask->tgid, cpu < ncpus', "1 1"),
    ('"%d %d %s", uid, gid, username', "0 0 root"),
    ('"%d %d", elapsed < nsecs, nsecs(tai) > nsecs(monotonic)', "1 1"),
    ('"%d %d %d", jiffies > 0, (rand | rand | rand) != 0, usermode', "1 1 1"),
    ('"%d %s", *uaddr("counter"), usym(reg("PC"))', "41 once"),
    ('"%s %s", ksym(kaddr("vfs_read") + 1), ksym(5)', "vfs_read 0x5"),
    ('"%s", path(curtask->mm->exe_file->f_path)', "APP"),
    ('"%s", path(curtask->mm->exe_file->f_path, 5)', "/app"),
    ('"%d %d", is_err(arg0), is_err(arg1)', "1 0"),
    ('"%d%d%d%d%d", is_str("a"), is_integer(1), is_ptr(curtask), is_literal(pid), is_array(1)',
     "11100"),
    ('"%d %s", config.max_strlen, config.stack_mode', "1024 bpftrace"),
    ('"%d %d", config.max_probes, config.cpp_demangle', "1024 1"),
    ('"%d %d", kfunc_exist("vfs_read"), kfunc_exist("no_such")', "1 0"),
]


@pytest.fixture(scope="module")
def app(program):
    return str(program(APP))


def script_run(sonde, app, text, check=True):
    text = text.replace("PC", "ip" if os.uname().machine == "x86_64" else "pc")
    return sonde.run("script", "-qe", text.replace("APP", app), "--", app, check=check)


def cases_check(sonde, app, cases):
    """Several printfs build each line."""
    statements = [f'printf("{number}="); printf({arguments}); printf("\\n");'
                  for number, (arguments, _) in enumerate(cases)]
    done = script_run(sonde, app, "\n".join(
        "uprobe:APP:once {" + "\n".join(statements[start:start + 15]) + "}"
        for start in range(0, len(cases), 15)))
    printed = dict(re.findall(r"^(\d+)=(.*)$", done.stdout, re.M))
    assert not done.stderr
    assert [(arguments, printed.get(str(number))) for number, (arguments, _) in enumerate(cases)] \
        == [(arguments, text.replace("APP", app)) for arguments, text in cases]


@pytest.mark.host
def test_each_function_gives_its_value(sonde, app):
    cases_check(sonde, app, CASES)


@pytest.mark.host
def test_an_error_that_is_returned_counts_as_negative(sonde, app):
    done = script_run(sonde, app, """uretprobe:APP:once {
        @h = hist(retval); @l = lhist(retval, 0, 10, 5); @max = max(retval);
        @sum = sum(retval); @sum = sum(arg4 + 4); @stats = stats(retval); @stats = stats(arg4 + 4);
        @minus = sum(retval); @minus = sum(retval);
        unroll(3) { @large = sum((uint64)1 << 62); }
        unroll(5) { @wide = sum((uint64)1 << 62); }
        printf("%lu %lu %lu %lu\\n", @sum, @minus, @large, @wide);
    }""")
    assert [line.split("  ")[0] for line in done.stdout.splitlines() if line] == [
        f"4 {2**64 - 10} {3 * 2**62} 0", "@h:", "(..., 0)", "@l:", "(..., 0)",
        f"@large: {3 * 2**62}", f"@max: {2**64 - 5}", f"@minus: {2**64 - 10}",
        "@stats: { .count = 2, .average = 2, .total = 4 }", "@sum: 4", f"@wide: {5 * 2**62}"]
    assert "1 value could not be read or computed" in done.stderr


@pytest.mark.vm
@pytest.mark.thorough
def test_each_function_gives_its_value_on_older_kernels(sonde, app):
    cases_check(sonde, app, CASES)


@pytest.mark.vm
def test_older_verifiers_accept_lengths_that_vary(sonde, app):
    cases_check(sonde, app, [case for case in CASES if re.search(r", arg4|strcontains", case[0])])


@pytest.mark.host
def test_values_that_become_text_later_can_be_kept_in_maps(sonde, app):
    done = script_run(sonde, app, """uprobe:APP:once {
        @a[ntop(1), buf(arg1, 2), usym(reg("PC"))] = ksym(kaddr("vfs_read"));
        @b[username] = macaddr(arg2);
        @c[str(arg1)] = arg7;
    }
    uretprobe:APP:o*ce { @d[probe] = (int64)retval; }""")
    assert [line for line in done.stdout.splitlines() if line] == [
        "@a[1.0.0.0, se, once]: vfs_read", "@b[root]: 01:02:AB:04:05:06",
        "@c[seven \\x1b[2J\ttab]: 88", f"@d[uretprobe:{app}:once]: -5"]


@pytest.mark.host
def test_a_timestamp_is_the_time_of_day(sonde, app):
    before = time.time()
    done = script_run(sonde, app, """uprobe:APP:once {
        printf("%s %s", strftime("%s.%f", nsecs), strftime("%s.%f", nsecs(monotonic)));
    }""")
    first, second = map(float, done.stdout.split())
    assert before - 0.1 < first < time.time() + 0.1 and abs(second - first) < 60


@pytest.mark.vm
@pytest.mark.thorough
def test_each_cpu_has_its_own_copy_of_a_variable(sonde, app):
    done = script_run(sonde, app, """tracepoint:sched:sched_process_exit {
        printf("%d %d %d", ((struct rq *)percpu_kaddr("runqueues"))->cpu == cpu,
               ((struct rq *)percpu_kaddr("runqueues", 1))->cpu, !percpu_kaddr("runqueues", 99999));
    }""")
    assert done.stdout.strip() == "1 1 1"


@pytest.mark.vm
@pytest.mark.thorough
def test_a_cgroup_is_found_by_its_path_and_back(sonde, machine, app):
    folder = "/sys/fs/cgroup/library"
    machine.sh(f"mkdir {folder}")
    done = script_run(sonde, app, f"""uprobe:APP:once {{
        printf("%s %s", cgroup_path(cgroupid("{folder}")), cgroup_path(cgroup, "unified"));
    }}""")
    machine.sh(f"rmdir {folder}")
    assert done.stdout.split()[0] == "unified:/library"
    assert done.stdout.split()[1] == "unified:" + machine.read("/proc/self/cgroup")[3:].strip()


@pytest.mark.host
@pytest.mark.parametrize("text, message", [
    ('printf("%d", "a")', "%d takes an integer, but this is a string"),
    ('printf("%r", 1)', "%r takes what buf() gives"),
    ('printf("%gr", "a")', "an integer is needed"),
    ('printf("%y", 1)', "unknown conversion"),
    ("@ = socket_cookie(arg0)", "a struct sock * is needed here"),
    ("@ = hist(len(ustack))", "len(ustack) can be printed or be a key"),
    ("@ = len(ustack) > 3", "len(ustack) can be printed or be a key"),
    ("@ = len(ustack) == 3", "len(ustack) can be printed or be a key"),
    ("@ = ustack(build_id)", "build_id is not supported"),
    ("@ = nsecs(wall)", "boot, monotonic, tai or sw_tai is needed"),
    ("@ = elapsd", "did you mean 'elapsed'"),
    ("@ = retval", "retval exists only in"),
    ("@ = strlen(ksym(1))", "becomes text only when it is printed"),
    ("@ = kstack; @ = ustack", "@ is a value of type kstack, but this is a value of type ustack"),
    ('@ = kaddr("no_such")', "no symbol 'no_such'"),
    ('@ = pton("1.2.3")', "not an IPv4 or IPv6 address"),
    ("@ = buf(arg1)", "needs a length"),
    ('static_assert(1 > 2, "too small")', "too small"),
    ('fail("got %d", 3)', "got 3"),
])
def test_what_cannot_work_is_refused_by_name(sonde, app, text, message):
    done = script_run(sonde, app, f"uprobe:APP:once {{ {text} }}", check=False)
    assert done.returncode == 1 and message in done.stderr and "^" in done.stderr
