"""A user probe moves to where it costs less, and sees just what it would have seen in its place."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness.probing import tool

EXACT = "--exact-address"
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()

# Where each entry probe belongs, in bytes from the start, if it reads only the first argument.
ENTRIES = {"pushes": 4, "makes_room": 13, "jumps_on": 6, "changes_argument": 0, "loops_to_entry": 7,
           "loops_past_entry": 0, "entered_from_afar": 0, "switches": 0, "reads_memory": 0,
           "writes_memory": 0}
OTHERS = ["checks_result", "ends_with_nop", "has_long_nop", "enters_midway"]
BRANCHES = [f"if_{condition}" for condition in CONDITIONS]

# Calls each function, and prints where its code differs from the file's.
MAIN = r"""
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define DECLARE(name) long name(long, int *);
SHAPES(DECLARE) BRANCHES(DECLARE)
extern const unsigned char __executable_start[];
static sigjmp_buf back;

static void recover(int signal) { siglongjmp(back, 1); }

static void show(const char *name, const unsigned char *code)
{
    unsigned char file[32];

    pread(open("/proc/self/exe", O_RDONLY), file, sizeof(file), code - __executable_start);
    for (int i = 0; i < sizeof(file); i++)
        if (code[i] != file[i])
            printf("%s+%d=%x\n", name, i, code[i]);
}

int main(void)
{
    int word = 0;

    signal(SIGSEGV, recover);
    for (volatile long n = 0; n < 4; n++) {
#define CALL(name) if (!sigsetjmp(back, 1)) name(n, n % 2 ? NULL : &word);
        SHAPES(CALL)
    }
    /* Carry, parity, zero, sign and overflow. */
    for (long n = 0; n < 32; n++) {
        long flags = (n & 1) | (n & 2) << 1 | (n & 12) << 4 | (n & 16) << 7;
#define BRANCH(name) name(flags, NULL);
        BRANCHES(BRANCH)
    }
#define SHOW(name) show(#name, (const void *)name);
    SHAPES(SHOW) BRANCHES(SHOW)
    fflush(stdout);
    if (!fork())
        _exit(has_long_nop(0, NULL));
    return wait(&word) < 0 || word;
}
"""


@pytest.fixture(scope="module")
def shapes(program):
    lists = {"SHAPES": [*ENTRIES, *OTHERS], "BRANCHES": BRANCHES}
    macros = "".join(f"#define {name}(X) {' '.join(f'X({one})' for one in names)}\n"
                     for name, names in lists.items())
    source = Path(__file__).with_name("shapes.S").read_text()
    return program(macros + MAIN, "-w", files={"shapes.S": source})


def seen(events):
    """All of each event that two runs of a program have in common."""
    varying = {"time", "pid", "tid", "cpu"}
    return [{key: value for key, value in event.items() if key not in varying} for event in events]


def both(sonde, *args, run):
    """With no randomness in the addresses, so that those can be compared too."""
    return [sonde.json(*args, *flags, run=["setarch", "-R", *run]) for flags in ([], [EXACT])]


def probed(events, name):
    """The offsets of the bytes that the kernel has changed in a function."""
    return [int(offset) for offset in re.findall(rf"^{name}\+(\d+)", events.stdout, re.MULTILINE)]


@pytest.mark.host
def test_entries_move_where_they_may_and_see_the_same(sonde, shapes):
    probes = [f"{shapes}:{name} arg1, ctx->ip, ctx->sp, *(long *)ctx->sp, written"
              for name in ENTRIES]
    moved, exact = both(sonde, "trace", "-U", *probes, run=[shapes])
    assert {name: probed(moved, name)[0] for name in ENTRIES} == ENTRIES
    assert {probed(exact, name)[0] for name in ENTRIES} == {0}
    assert seen(moved) == seen(exact)
    # Two of the calls of reads_memory end at its first instruction, and jumps_on enters pushes.
    assert len(moved) == 4 * (len(ENTRIES) + 1)
    assert all(event["ustack"][1]["symbol"] == "main" for event in moved)


def test_returns_move_back_and_see_the_same(sonde, shapes):
    names = ["checks_result", "ends_with_nop", "jumps_on", "loops_to_entry", "loops_past_entry"]
    probes = [f"r:{shapes}:{name} arg1, retval, ctx->ip, ctx->sp" for name in names]
    moved, exact = both(sonde, "trace", "-U", *probes, f"r:{shapes}:if_* retval", run=[shapes])
    assert seen(moved) == seen(exact)
    assert len(moved) == 4 * len(names) + 32 * len(BRANCHES)
    for name, before, after in ("checks_result", 16, 10), ("ends_with_nop", 11, 6), ("if_le", 9, 7):
        assert before in probed(exact, name) and before not in probed(moved, name)
        assert after in probed(moved, name)
    # The jump before its return runs three times in a call.
    assert probed(moved, "loops_past_entry")[:2] == probed(exact, "loops_past_entry")[:2]


@pytest.mark.host
def test_probes_keep_their_order(sonde, shapes):
    """The second reads what the first could move past, and the third lies in another's way."""
    probes = [f"{shapes}:{place} {value}" for place, value in [
        ("jumps_on", "arg1"), ("jumps_on", "ctx->r10 * 0 + ctx->r10 % 1"), ("makes_room+4", "1"),
        ("makes_room", "2"), ("pushes", "ctx->flags & 0x200")]]
    moved, exact = both(sonde, "trace", *probes, run=[shapes])
    assert seen(moved) == seen(exact)
    assert probed(moved, "jumps_on")[0] == probed(moved, "pushes")[0] == 0
    assert probed(moved, "makes_room") == [0, 13]


@pytest.mark.core
def test_a_long_nop_needs_no_trap_where_that_is_safe(sonde, machine, program):
    """It follows a USDT probe's nop in a function whose variable is below the stack pointer."""
    if machine.arch.machine != "x86_64":
        pytest.skip("only x86 has long nops")
    app = program(r"""
        #include <errno.h>
        #include <stdio.h>
        #include <sys/sdt.h>
        #include <sys/wait.h>
        #include <unistd.h>
        asm(".macro nops; .byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0; .endm");
        #undef _SDT_NOP
        #define _SDT_NOP nops
        long leaf(long n) { volatile long kept = n; DTRACE_PROBE1(app, point, kept); return kept; }
        int main(void)
        {
            const unsigned char *code = (const void *)leaf;
            int status = leaf(1) + leaf(2) + leaf(3) - 6;

            while (code[2] != 0x2e && code[2] != 0x8d) code++;
            printf("%x %d\n", code[0], syscall(336) < 0 && errno == EPROTO);
            fflush(stdout);
            if (status || !fork())
                _exit(status + leaf(4) - 4);
            return wait(&status) < 0 || status;
        }""")
    moved, exact = both(sonde, "trace", "-U", f"u:{app}:point arg1, ctx->ip", run=[app])
    assert seen(moved) == seen(exact) and len(moved) == 4
    assert moved.stdout in ("90 1\n", "cc 0\n") and exact.stdout.startswith("cc")


@pytest.mark.host
def test_scripts_see_the_same(sonde, shapes):
    script = f"""uprobe:{shapes}:pushes, uprobe:{shapes}:makes_room {{
            printf("%s %lx %lx %lx %d %s\\n", func, reg("ip"), reg("sp"), sarg0 * 0, arg0, ustack);
        }}
        uretprobe:{shapes}:checks_result {{ printf("%s %d %s\\n", func, retval, ustack); }}"""
    moved, exact = (
        sonde.run("script", *flags, "-e", script, "--", "setarch", "-R", shapes, check=True).stdout
        for flags in ([], [EXACT]))
    assert "pushes+4=cc" in moved and "pushes+0=cc" in exact
    moved, exact = (sorted(line for line in text.splitlines() if "=" not in line)
                    for text in (moved, exact))
    assert moved == exact and sum(line.startswith("makes_room") for line in moved) == 4


@pytest.mark.host
def test_recordings_hold_the_same(sonde, shapes, scratch):
    reports = []
    for name, flags in ("moved", []), ("exact", [EXACT]):
        sonde.run("record", *flags, "-U", "-o", scratch / name, f"{shapes}:makes_room arg1",
                  f"r:{shapes}:checks_result retval", "--", "setarch", "-R", shapes, check=True)
        reports.append([event for event in seen(sonde.json("report", scratch / name))
                        if "ustack" in event])
    assert reports[0] == reports[1] and len(reports[0]) == 8


@pytest.mark.host
def test_trees_hold_the_same(sonde, shapes):
    def shape(call):
        return call["event"], call.get("fields"), call.get("ret"), [*map(shape, call["calls"])]

    runs = both(sonde, "tree", f"{shapes}:jumps_on", "--max-overhead", "0", run=[shapes])
    assert [probed(run, "pushes")[0] for run in runs] == [4, 0]
    moved, exact = ([*map(shape, run)] for run in runs)
    assert moved == exact and [tree[3][0][3][0][0] for tree in moved] == ["helper"] * 4


@pytest.mark.host
@pytest.mark.parametrize("flags", ["-O0", "-O2 -fcf-protection"])
def test_lines_see_the_same(sonde, program, flags):
    source = """int total;
        __attribute__((noipa)) int add(int n) { return total += n; }
        __attribute__((noipa)) int work(int n)
        {
            for (int i = 0; i < n; i++) {
                add(i);
                if (i % 3)
                    add(n + 1);
            }
            return add(2) + 1;
        }
        int main(void) { return work(7) < 0; }"""
    app = program(source, flags)
    for line in 6, 7, 8, 10:
        moved, exact = both(sonde, "trace", f"{app}:app.c@{line} n, total, ctx->ip, ctx->sp",
                            run=[app])
        assert seen(moved) == seen(exact) and moved


WORKLOAD = r"""
#include <glob.h>
#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

static int compare(const void *a, const void *b) { return strcasecmp(*(char **)a, *(char **)b); }

int main(void)
{
    char *words[40], text[200];
    wchar_t wide[200];
    regex_t pattern;
    glob_t found;

    regcomp(&pattern, "[a-f]+[0-9]{2}", REG_EXTENDED);
    for (int i = 0; i < 40; i++) {
        time_t when = 86400L * 99 * i;
        double real;

        snprintf(text, sizeof(text), "%lx %g %*s", random(), pow(1.7, i) * sin(i), i, "x");
        sscanf(text, "%*s %lf", &real);
        strftime(strchr(text, 0), 60, "%c", gmtime(&when));
        mbstowcs(wide, text, 200);
        words[i] = realloc(strdup(text), wcslen(wide) + 9 * i + 1);
        printf("%d %s\n", regexec(&pattern, text, 0, NULL, 0), strtok(text, ".") ?: "");
    }
    qsort(words, 40, sizeof(*words), compare);
    glob("/usr/include/std*.h", 0, NULL, &found);
    return 0;
}
"""


def same_where_repeatable(moved, exact, again):
    """A register may hold a stack guard or a key of malloc's, which differ from run to run."""
    assert [event["event"] for event in moved] == [event["event"] for event in exact]
    rows = [list(map(json.dumps, seen(events))) for events in (moved, exact, again)]
    repeatable = [(ours, first) for ours, first, second in zip(*rows) if first == second]
    assert len(repeatable) > 0.8 * len(moved) > 1000
    assert [pair for pair in repeatable if pair[0] != pair[1]][:3] == []


@pytest.mark.host
@pytest.mark.parametrize("flags, probe", [
    ([], "{}:* arg1, arg2, ctx->ip, ctx->sp"),
    pytest.param(["-U"], "{}:* arg1, arg2", marks=pytest.mark.thorough),
    pytest.param([], "r:{}:* retval, ctx->ip, ctx->sp", marks=pytest.mark.thorough),
    pytest.param([], "{}:* ctx->ip, ctx->sp", marks=pytest.mark.thorough),
    pytest.param(["-U"], "r:{}:* arg1, retval", marks=pytest.mark.thorough),
])
def test_every_function_of_libc_and_libm_sees_the_same(sonde, program, scratch, flags, probe):
    app = program(WORKLOAD, "-fno-builtin -lm")
    copies = [shutil.copy(tool("gcc", f"-print-file-name={name}").strip(), scratch)
              for name in ("libc.so.6", "libm.so.6")]
    command = ["setarch", "-R", "env", f"LD_LIBRARY_PATH={scratch}", app]
    runs = [sonde.trace(*flags, *placement, "--buffer-size", "64M" if flags else "8M",
                        *(probe.format(copy) for copy in copies), run=command, lost=None)
            for placement in ([], [EXACT], [EXACT])]
    assert runs[0].stdout == runs[1].stdout and runs[0].summary == runs[1].summary
    same_where_repeatable(*runs)
