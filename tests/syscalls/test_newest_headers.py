"""What the tables lack of the newest kernel's headers, and where they disagree with them."""

import re
from pathlib import Path

import pytest
import uapi
from harness import images

pytestmark = [pytest.mark.host, pytest.mark.thorough]

SOURCE = Path(__file__).parents[2] / "src"
TABLES = "".join(path.read_text() for path in [
    *SOURCE.glob("linux/names_*.c"), SOURCE / "linux/constants.c",
    *SOURCE.glob("sources/syscalls/table/rows*.c")])

# Headers, and their constants that a program passes to a call or gets from one. The patterns leave
# out masks, second spellings and sums of other flags.
FAMILIES = {
    "linux/fcntl.h": r"O_(?!ACCMODE|NDELAY).*|F_(SEAL_.*|[GS]ET(?!_FILE).*|DUPFD.*|OFD_.*|.*QUERY)"
                     r"|AT_(?!RENAME|STATX_SYNC).*|RESOLVE_.*|PIDFD_SELF_.*|FD_.*",
    "linux/mman.h": r"MAP_(?!HUGE_|TYPE|FILE|UNINITIALIZED).*|PROT_.*|MADV_.*|MREMAP_.*|MCL_.*"
                    r"|MS_.*|MLOCK_.*|PKEY_DISABLE_.*",
    "linux/fs.h": r"RWF_(?!SUPPORTED).*|RENAME_.*|SEEK_(?!MAX).*|SYNC_FILE_RANGE_(?!.*_AND_).*",
    "linux/stat.h": r"STATX_(?!_|ALL|BASIC).*",
    "linux/falloc.h": r"FALLOC_FL_(?!ALLOCATE).*",
    "linux/memfd.h": r"MFD_(?!HUGE_).*",
    "linux/close_range.h": r"CLOSE_RANGE_.*",
    "linux/sched.h": r"CLONE_(?!ARGS).*|UNSHARE_.*|SCHED_(?!FLAG_(ALL|KEEP_ALL|UTIL_CLAMP)$).*",
    "linux/random.h": r"GRND_.*",
    "linux/time.h": r"CLOCK_(?!SGI|AUX).*",
    "linux/prctl.h": r"PR_[GS]ET_(?!MM_|VMA_|PTRACER_)(?!.*_(FP|TAGGED|ENDIAN|UNALIGN)).*",
    "linux/capability.h": r"CAP_(?!LAST).*",
    "linux/ptrace.h": r"PTRACE_(O_(?!MASK).*|[GS]ET.*)",
    "linux/mount.h linux/fcntl.h":
        r"MOUNT_ATTR_(?!SIZE|RELATIME).*|MOVE_MOUNT_(?!_).*|FS(OPEN|PICK|MOUNT|CONFIG)_.*"
        r"|OPEN_TREE_.*|(STAT|LIST)MOUNT_.*",
    "linux/fanotify.h": r"FAN_(MARK_(?!INODE|IGNORE_SURV).*|REPORT_(?!DFID).*|CLASS_.*|MNT_.*)",
    "linux/bpf.h": r"BPF_(MAP|PROG)_TYPE_(?!.*DEPRECATED).*|BPF_(TRACE|LSM|TCX|NETKIT)_.*"
                   r"|BPF_(MAP|PROG|OBJ|BTF|LINK|TOKEN)_(?!TYPE|NAME|RUN|GET_INFO|ID)[A-Z_]+",
    "linux/perf_event.h": r"PERF_(TYPE|FLAG|FORMAT|COUNT_SW|ATTR_SIZE)_(?!MAX).*",
    "linux/io_uring.h": r"IORING_(OP|SETUP|FEAT|ENTER|(UN)?REGISTER)_"
                        r"(?!LAST|USE_|SRC_|DST_|FILES_SKIP).*|IOSQE_(?!.*_BIT).*",
    "linux/seccomp.h": r"SECCOMP_(FILTER_FLAG|SET_MODE|GET)_.*",
    "linux/landlock.h": r"LANDLOCK_.*",
    "linux/lsm.h": r"LSM_.*",
    "linux/keyctl.h": r"KEYCTL_(?!CAPS|MOVE_EXCL|SUPPORTS).*|KEY_SPEC_.*",
    "linux/mempolicy.h": r"MPOL_(DEFAULT|PREFERRED.*|BIND|.*INTERLEAVE|LOCAL)",
    "linux/pidfd.h": r"PIDFD_(NONBLOCK|THREAD|AUTOKILL|SIGNAL_.*)",
    "asm/socket.h": r"SO_(?!.*_(OLD|NEW)$|GET_FILTER|DETACH_BPF).*",
}


@pytest.fixture(scope="module")
def include(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headers")
    images.unpack("linux-libc-dev", folder, suite="trixie-backports")
    return folder / "usr/include"


def test_the_tables_have_every_constant_with_its_value(include):
    known = set(re.findall(r"\w+", TABLES))
    known |= {f"CAP_{word}" for word in known}  # a macro pastes these together
    given = {name: int(value, 0) for name, value in re.findall(
        r'(?:NEW\(|\{ ")(\w+)"?, (-?(?:0x[0-9a-f]+|[1-9]\d*|0))[,)]', TABLES)}
    lacking, wrong = {}, {}
    for headers, pattern in FAMILIES.items():
        constants = uapi.constants(include, headers.split(), pattern)
        assert constants, headers
        lacking |= {name: hex(value) for name, value in constants.items() if name not in known}
        wrong |= {name: (given[name], value) for name, value in constants.items()
                  if (given.get(name, value) - value) % 2**32}
    assert not wrong, wrong
    assert not lacking, "\n".join(f"{name} {value}" for name, value in lacking.items())


@pytest.mark.parametrize("column, header", [(0, "asm/unistd_64.h"), (1, "asm/unistd_32.h")])
def test_the_tables_have_every_call(include, column, header):
    ours = {(row[0], int(row[1 + column])) for row in re.findall(
        r"^\t(?:CALL|BARE|VARIED|NAMED)\((\w+),(?: [a-z]\w*,)? (\w+), (\w+),", TABLES, re.M)
        if row[1 + column] != "NONE"}
    theirs = {(name[5:], number)
              for name, number in uapi.constants(include, [header], "__NR_.*").items()}
    assert len(theirs) > 300
    assert not theirs - ours


def test_every_error_has_its_name(include, sonde, program):
    aliases = "WOULDBLOCK|DEADLOCK|FSBADCRC|FSCORRUPTED"
    errors = uapi.constants(include, ["asm/errno.h"], f"E(?!{aliases}).*")
    app = program((Path(__file__).parent / "errors.c").read_text())
    events = sonde.syscalls("-e", "getpgid", run=[app, str(max(errors.values()))])
    shown = {event["fields"]["pid"]: event.get("error")
             for event in events if event["event"] == "getpgid"}
    assert {name: shown[number] for name, number in errors.items() if shown[number] != name} == {}
