"""Probes on kernel functions: where they land, what they read, and the forms of old manuals."""
import os
import re

import pytest

pytestmark = pytest.mark.vm

WORKLOAD = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char buffer[30000];

int main(void)
{
    struct sockaddr_in6 dns = { AF_INET6, htons(53), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    struct timespec pause = { 0, 123456 };
    int on = 1, pair[2], fd = open((char[]){ "made" }, O_CREAT | O_RDWR, 0641);
    int server = socket(AF_INET6, SOCK_DGRAM, 0), client = socket(AF_INET6, SOCK_DGRAM, 0);
    int inet = socket(AF_INET, SOCK_DGRAM, 0);
    long result;

    open((char[]){ "absent" }, O_RDONLY);
    read(fd, buffer, 20000);
    read(fd, buffer, 20001);
    syscall(SYS_nanosleep, &pause, NULL);
    mmap(NULL, 77777, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(SYS_ia32_dup2), "b"(-7), "c"(99) : "memory");
    setsockopt(inet, IPPROTO_IP, IP_RECVTTL, &on, sizeof(on));
    setsockopt(client, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    listen(inet, 1);
    lseek(fd, 0, 99);

    if (bind(server, (void *)&dns, sizeof(dns)) || connect(client, (void *)&dns, sizeof(dns)))
        return 1;
    send(client, "query", 5, 0);
    socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
    send(pair[0], buffer, 1234, 0);
    close(pair[1]);
    printf("%d %d\n", fd, inet);
    return setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS);
}
"""

# Each starts its message with a word of its own, so that one run serves many tests.
PROBES = {
    "open": 'do_sys_open "%s", arg2',
    "open_flags": 'do_sys_open (filename == "made") "%d %x %o", arg1, arg3, mode',
    "opened": 'r::do_sys_open "%llx", retval',
    "read": 'sys_read (arg3 > 20000) "%d", arg3',
    "sleep": 'p::SyS_nanosleep(struct timespec *ts) "%lld", ts->tv_nsec',
    "no_memory": 'r::__kmalloc (retval == 0) "%lx", retval',
    "memory": 'r::__kmalloc (retval) "%lx", retval',
    "dns": 'udpv6_sendmsg(struct sock *sk) (sk->sk_dport == 13568) "%d", arg3',
    "dropped": 'kfree_skb "%d", skb->len',
    "users": 'mntns_install "%d", $task->fs->users',
    "option": 'sys_setsockopt(int fd, int level)(level == 0) "%d", fd',
    "mmap": '__x64_sys_mmap (len == 77777) "%d %d", arg4, (int)arg5',
    "ia32": '__ia32_sys_dup2 "%d %d", (int)arg1, newfd',
    "named": 'vfs_read (count > 20000) "%s", file->f_path.dentry->d_name.name',
    "negative": 'r::sock_no_listen (retval < 0) "%d", retval',
    "invalid": 'r::__x64_sys_lseek (retval < 0) "%d", retval',
    "clone": 'finish_task_switch "%lx", arg1',
    "glob": 'vfs_rea* (count == 20001) "%d", count',
}


@pytest.fixture(scope="module")
def kallsyms(machine):
    table = {}
    names = "__kmalloc|ibt_save|vfs_read|load_elf_phdrs|shmem_aops|finish_task_switch"
    for line in machine.run(["grep", "-E", f" ({names})$", "/proc/kallsyms"]).lines():
        address, _, name = line.split()[:3]
        table.setdefault(name, []).append(int(address, 16))
    return table


@pytest.fixture(scope="module")
def run(sonde, program):
    app = program(WORKLOAD, "-DSYS_ia32_dup2=63")
    probes = [probe.replace('"%', f'"{word} %', 1) for word, probe in PROBES.items()]
    return sonde.trace(*probes, run=app)


def said(events, word):
    return [e["message"].split(" ", 1)[1] for e in events if e["message"].startswith(word + " ")]


def test_do_sys_open_has_the_arguments_that_it_had(run):
    assert {"made", "absent"} <= set(said(run, "open"))
    large_file = 0o100000
    assert said(run, "open_flags") == [f"-100 {os.O_CREAT | os.O_RDWR | large_file:x} 641"]
    assert {run.stdout.split()[0], "fffffffffffffffe"} <= set(said(run, "opened"))
    assert run.stderr.count("do_sys_openat2") == 1


def test_old_names_of_system_calls(run):
    assert said(run, "read") == ["20001"]
    assert said(run, "sleep") == ["123456"]
    assert said(run, "option") == [run.stdout.split()[1]]
    for successor in "__x64_sys_read", "__x64_sys_nanosleep", "__kernel_timespec":
        assert successor in run.stderr


def test_kmalloc_under_either_name(run, kallsyms):
    assert said(run, "memory") and not said(run, "no_memory")
    assert ("__kmalloc_noprof" in run.stderr) == ("__kmalloc" not in kallsyms)


def test_member_that_is_only_a_macro(run):
    assert said(run, "dns") == ["5"]


def test_kfree_skb_gets_the_skb_wherever_its_successor_has_it(run):
    assert "1234" in said(run, "dropped")


def test_current_task(run):
    assert said(run, "users") == ["1"]


def test_system_call_wrappers_have_the_calls_arguments(run):
    assert said(run, "mmap") == [f"{0x4022} -1"]
    assert said(run, "ia32") == ["-7 99"]


def test_parameters_by_name(run):
    assert said(run, "named") == ["made"]
    assert said(run, "glob") == ["20001"]


def test_negative_results_keep_their_sign(run):
    assert said(run, "negative") == ["-95"]
    assert said(run, "invalid") == ["-22"]


def test_arguments_of_a_clone_are_not_passed_off_as_right(run, kallsyms):
    assert "finish_task_switch" not in kallsyms
    events = [e for e in run if e["event"] == "finish_task_switch"]
    assert events and all(e["fields"]["arg1"] is None for e in events)
    assert re.search(r"finish_task_switch\.isra\.\d+ .* moved", run.stderr)


def test_functions_of_one_name_are_all_probed(sonde, program, kallsyms):
    narrow = program("""
        .globl _start
        _start: mov $1, %eax; xor %ebx, %ebx; int $0x80
        """, "-m32 -nostdlib -static", language="asm")
    events = sonde.trace('load_elf_phdrs "%K", ctx->ip', "-K", run=["sh", "-c", f"exec {narrow}"])
    entries = sorted(kallsyms["load_elf_phdrs"])
    hit = {max(a for a in entries if a <= int(e["kstack"][0]["addr"], 16)) for e in events}
    assert len(entries) == 2 and hit == set(entries)


def test_namesake_that_cannot_be_probed_does_not_stop_the_others(sonde):
    # Two of them belong to the kernel's own tracing.
    events = sonde.trace("s_next", run=["head", "-n", "50", "/proc/kallsyms"])
    (gap,) = events.summary["gaps"]
    assert events and gap["cause"] == "not_attached" and gap["message"] in events.stderr
    assert re.search(r"2 of the \d kernel functions of that name .* notrace", gap["message"])

    first = sonde.trace("-M", "1", "s_next", run=["head", "-n", "50", "/proc/kallsyms"])
    assert len(first) == 1 and "incomplete" not in first.summary


@pytest.mark.parametrize("cpu", [0, 1])
def test_per_cpu_variable_is_this_cpus(sonde, cpu):
    events = sonde.trace('do_mkdirat "%d %d %d", runqueues.cpu, runqueues.curr->pid, $cpu',
                         run=["taskset", "-c", str(cpu), "mkdir", "made"])
    assert [event["message"] for event in events] == [f"{cpu} {events[0]['tid']} {cpu}"]


def test_top_frame_is_the_probed_instruction(sonde, kallsyms):
    offset = 9 if "ibt_save" in kallsyms else 5
    events = sonde.trace("-K", 'vfs_read "0"', 'vfs_rea? "0"', f'vfs_read+{offset} "{offset}"',
                         run=["cat", "/proc/uptime"])
    assert {event["message"] for event in events} == {"0", str(offset)}
    for event in events:
        top = event["kstack"][0]
        assert (top["symbol"], top["offset"]) == ("vfs_read", int(event["message"]))


def test_offsets_and_addresses(sonde, program, kallsyms):
    app = program("""
        #include <unistd.h>
        int main(void) { static char b[0x4321]; read(-1, b, 1); read(0, b, sizeof(b)); }""")
    # The first instruction after the call that ftrace patches, which follows any endbr64.
    offset = 9 if "ibt_save" in kallsyms else 5
    (address,) = kallsyms["vfs_read"]
    events = sonde.trace(
        f'vfs_read+{offset:#x} (ctx->dx == 0x4321) "register %lx", ctx->dx',
        f'vfs_read+{offset} (count == 0x4321) "named %lx", count',
        f'{address:#x} (count == 0x4321) "entry %lx", count',
        f'{address + offset:#x} (ctx->dx == 0x4321) "inside %lx", ctx->dx',
        run=["sh", "-c", f"exec {app} </dev/null"])
    assert sorted(e["message"] for e in events) == [
        "entry 4321", "inside 4321", "named 4321", "register 4321"]
    assert {e["event"] for e in events} == {"vfs_read"}
    assert events.stderr.count("may no longer hold") == 1


@pytest.mark.vm("6.1", "6.12")  # later kernels have no __account_cfs_rq_runtime
def test_modules_disks_uprobes_and_quotas(sonde, machine, program, scratch, kallsyms):
    app = program("int main(void) {}")
    machine.sh("modprobe loop; truncate -s 1M /dev/shm/disk; losetup /dev/loop5 /dev/shm/disk")
    tracer = sonde.start(
        "trace",
        't:block:block_rq_complete "sectors %d", args->nr_sector',
        'lo_ioctl "loop %d", ((struct loop_device *)bdev->bd_disk->private_data)->lo_number',
        'r::lo_ioctl (cmd == 0x4c01) "cleared %d", retval',
        'p::uprobe_register(struct inode *inode) "operations %llx", inode->i_mapping->a_ops',
        'p::__account_cfs_rq_runtime(struct cfs_rq *cfs_rq) "quota %d", cfs_rq->runtime_remaining')
    machine.sh(f"""
        dd if=/dev/loop5 of=/dev/null bs=12288 count=1 iflag=direct
        losetup -d /dev/loop5
        cp {app} /dev/shm/app
        cd /sys/kernel/tracing
        echo p:old/liner /dev/shm/app:0x1000 >>uprobe_events
        echo 1 >events/old/liner/enable; echo 0 >events/old/liner/enable
        echo -:old/liner >>uprobe_events
        cd /sys/fs/cgroup
        echo +cpu >cgroup.subtree_control; mkdir quota; echo 50000 100000 >quota/cpu.max
        sh -c 'echo $$ >quota/cgroup.procs; /bin/true; /bin/true'
        rmdir quota; echo -cpu >cgroup.subtree_control; rm /dev/shm/app /dev/shm/disk""")
    events = tracer.stop()
    assert "24" in said(events, "sectors")
    assert set(said(events, "loop")) == {"5"} and set(said(events, "cleared")) == {"0"}
    assert said(events, "operations") == [f"{kallsyms['shmem_aops'][0]:x}"]
    quotas = [int(text) for text in said(events, "quota")]
    assert quotas and max(quotas) <= 50_000_000


def test_cgroup_with_several_functions(sonde, machine, program):
    app = program("""
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            syscall(SYS_nanosleep, &(struct timespec){ 0, 1 }, 0);
            if (fork()) wait(0);
        }""")
    group = "/sys/fs/cgroup/sleepers"
    machine.sh(f"mkdir {group}")
    tracer = sonde.start("trace", "-c", group, "__x64_sys_nanosleep", "__x64_sys_clone")
    machine.run([app])
    inside = machine.sh(f"echo $$ >{group}/cgroup.procs; exec {app}")
    events = tracer.stop()
    machine.sh(f"rmdir {group}")
    assert [(e["event"], e["pid"]) for e in events] == [
        ("__x64_sys_nanosleep", inside.pid), ("__x64_sys_clone", inside.pid)]


@pytest.mark.parametrize("probe, cause", [
    ("kfree_skb+0x12", r"offset .* successor, (kfree_skb_reason|sk_skb_reason_drop)"),
    # Later kernels describe its parameters.
    pytest.param("finish_task_switch prev", r"'prev' is not known .* use arg1",
                 marks=pytest.mark.vm("6.1", "6.12")),
    ("vfs_read (jiffies)", r"give its type, as in \*\(long \*\)&jiffies"),
    ("exc_int3", r"exc_int3 exists, but .* blacklist"),
    ("ftrace_ops_test", r"ftrace_ops_test exists, but .* notrace"),
    ("vfs_read+6", r"vfs_read\+0x6: no instruction starts there"),
])
def test_refusals_name_their_cause(sonde, kallsyms, probe, cause):
    if "ibt_save" not in kallsyms:
        probe, cause = probe.replace("+6", "+2"), cause.replace("0x6", "0x2")
    result = sonde.run("trace", probe, "--", "true")
    assert result.returncode == 1 and re.search(cause, result.stderr)


def test_stacks_as_keys_start_at_the_function(sonde):
    rows = sonde.trace("vfs_read count() by $kstack", run=["cat", "/proc/uptime"])
    assert rows and {row["keys"]["$kstack"][0]["symbol"] for row in rows} == {"vfs_read"}


def test_glob_leaves_out_what_cannot_be_probed(sonde):
    events = sonde.trace("*_int3", "ksys_rea?", run=["cat", "/proc/uptime"])
    assert "ksys_read" in {event["event"] for event in events}
    assert re.search(r"left out|cannot be probed", events.stderr)


REFUSED = '#include <unistd.h>\nint main(void) { return !access("/no", 6); }'


@pytest.mark.core
def test_the_return_of_a_glob_finds_its_entry(sonde, program):
    (event,) = sonde.trace('r::do_faccessa* "%d %d %d", mode, retval, $latency > 0',
                           run=program(REFUSED, ["-static"]))
    assert event["message"] == "6 -2 1"


@pytest.mark.vm("7.3")
def test_a_glob_has_all_the_registers_that_a_name_has(sonde, program):
    def segment(target):
        (event,) = sonde.trace(f'{target} "%x", ctx->cs', run=program(REFUSED, ["-static"]))
        return event["message"]

    assert segment("do_faccessa*") == segment("do_faccessat") == "10"


def test_kernel_stacks_hold_the_callers_and_nothing_of_the_tracer(sonde, program):
    app = program("""
        #include <fcntl.h>
        #include <unistd.h>
        int main(void) { char b[77]; return read(open("/dev/zero", O_RDONLY), b, 77) != 77; }""")
    events = sonde.trace("-K", "vfs_read (count == 77)", "r::vfs_read (retval == 77)",
                         "r::ksys_read (retval == 77)", "read_zero", "read_iter_zero", run=app)
    stacks = [[frame.get("symbol") for frame in e["kstack"]] for e in events]
    assert len(stacks) == 4
    assert stacks[0][:2] == ["vfs_read", "ksys_read"]
    assert stacks[1][1:3] == ["vfs_read", "ksys_read"]
    for stack in stacks:
        assert "do_syscall_64" in stack and len(set(stack)) == len(stack)
        assert not [name for name in stack if not name or "bpf" in name or "trampoline" in name]
