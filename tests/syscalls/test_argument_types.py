"""Every integer parameter has the width and sign that the kernel declares.

A program makes each call with odd bits in every register, under a seccomp filter that refuses it.
"""

import platform
import re
from pathlib import Path

import pytest

TABLE = "".join(path.read_text() for path in sorted(
    (Path(__file__).parents[2] / "src/sources/syscalls/table").glob("rows*.c")))
X86 = platform.machine() == "x86_64"
REGISTERS = [0xfedcba98_fffff0fe | position << 8 for position in range(6)]

INNER_NAMES = {"stat": "newstat", "fstat": "newfstat", "lstat": "newlstat", "uname": "newuname",
               "umount2": "umount", "sendfile": "sendfile64"}
TYPES = {name: (bits, signed) for bits, signed, names in [
    (16, False, "umode_t"),
    (32, True, "int,__s32,pid_t,clockid_t,timer_t,mqd_t,key_t,key_serial_t,rwf_t"),
    (32, False, "unsigned,unsigned int,u32,__u32,uid_t,gid_t,qid_t,enum landlock_rule_type"),
    (64, True, "long,off_t,loff_t"),
    (64, False, "unsigned long,size_t,u64,__u64,aio_context_t"),
] for name in names.split(",")}

# The kernel takes a descriptor as any type and cuts it to 32 bits. Programs know it as an int.
DESCRIPTORS = set(re.findall(r"\bFD\((\w+)\)", TABLE)) - {"arg", "arg3"}  # only for some commands
# The calls of i386 that no 64-bit format file describes under their own name.
I386_TWINS = {"waitpid": "wait4", "_llseek": "lseek", "_newselect": "select", "mmap2": "mmap",
              "ugetrlimit": "getrlimit", "fstatat64": "newfstatat", "fadvise64_64": "fadvise64",
              "sigaction": "rt_sigaction", "signal": "rt_sigaction", "readdir": "getdents",
              "sigprocmask": "rt_sigprocmask", "oldfstat": "fstat"}
# The rest of i386's own parameters are unsigned words, such as the halves of an offset.
I386_INTS = {("waitpid", "pid"), ("nice", "increment"), ("socketcall", "call"), ("ipc", "call"),
             ("ipc", "first"), ("ipc", "second")}

SOURCE = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    static const int numbers[] = { %s };
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16),
        BPF_JUMP(BPF_JMP | BPF_JEQ, (unsigned)%d, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 133),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }))
        return 1;
    for (unsigned i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
        syscall(numbers[i], %s);
    return 0;
}
"""


@pytest.fixture(scope="module")
def declared(machine):
    """The types of each call's parameters, by name."""
    formats = machine.sh("""unshare -m sh -c 'cd /sys/kernel
        mountpoint -q tracing || mount -t tracefs tracefs tracing
        cat tracing/events/syscalls/sys_enter_*/format'""").stdout
    return {text.split()[0]: {name: kind.replace("const ", "") for kind, name in re.findall(
                r"field:(.*?) ?(\w+);", text.partition("__syscall_nr")[2])}
            for text in formats.split("name: sys_enter_")[1:]}


def rows(column):
    """The number and the parameters of each call that has any."""
    found = re.findall(r"^\t(?:CALL\((\w+)|VARIED\((\w+), \w+), (\w+), (\w+), (\w+),(.*)",
                       TABLE.replace("\n\t\t", " "), re.M)
    # What stands beside a parameter has no register of its own.
    return {row[0] or row[1]: (row[2 + column], re.findall(
                r"[A-Z]\(([a-z_]\w*)", re.sub(r"BESIDE\(\w+", "", row[5])))
            for row in found if row[2 + column] != "NONE"}


def expected_type(declared, calls, call, name, compat):
    """(bits, signed), or None for a pointer and for a call that this kernel lacks."""
    twin = call
    if compat and INNER_NAMES.get(call, call) not in declared:
        twin = I386_TWINS.get(call, re.sub(r"(32|_time64|64)$", "", call))
    parameters = declared.get(INNER_NAMES.get(twin, twin), {})
    kind = parameters.get(name)
    if kind is None:
        own = compat and (parameters or call not in rows(0))
        return (32, (call, name) in I386_INTS or name in DESCRIPTORS) if own else None
    if "*" in kind or kind.startswith("cap_user"):
        return None
    if name in DESCRIPTORS and call != "close_range":
        return 32, True
    # Where one word holds all of an offset, the kernel makes a loff_t of it.
    if name == "pos_l" and not compat:
        return 64, True
    if compat and kind in ("uid_t", "gid_t") and call + "32" in calls:
        return 16, False
    bits, signed = TYPES[kind]
    return min(bits, 32 if compat else 64), signed


def agrees(shown, register, bits, signed):
    value = register % 2**bits
    if isinstance(shown, int):
        return shown == value - signed * 2**bits
    if re.fullmatch(r"0x[0-9a-f]+|0[0-7]+", shown):
        return int(shown, 16 if "x" in shown else 8) == value
    # Flags: the bits that have no name are the register's, and reach the upper half of the type.
    rest = int(shown.rpartition("|")[2], 16)
    # clone has a name for every bit of the upper half of 32, of which the last is IO.
    return rest & ~value == 0 and (rest >> bits // 2 != 0 or bits == 32 and "|IO|" in shown)


@pytest.mark.parametrize("compat", [False, True] if X86 else [False], ids="compat={}".format)
def test_integers_have_the_kernels_width_and_sign(sonde, program, declared, compat):
    calls = rows(1 if compat else 0 if X86 else 2)
    app = program(SOURCE % (", ".join(number for number, _ in calls.values()), REGISTERS[0] % 2**32,
                            ", ".join(f"(long){value:#x}" for value in REGISTERS)),
                  "-m32" if compat else "")
    events = [event for event in sonde.syscalls(run=app) if event.get("error") == "EHWPOISON"]
    assert [event["event"] for event in events] == list(calls)
    compared, wrong = 0, []
    for event in events:
        call = event["event"]
        for name, register in zip(calls[call][1], REGISTERS):
            kind = expected_type(declared, calls, call, name, compat)
            shown = event["fields"].get(name)
            if kind and shown is not None:
                compared += 1
                if not agrees(shown, register, *kind):
                    wrong.append((call, name, shown, kind))
    assert not wrong, str(wrong)
    assert compared > 550
