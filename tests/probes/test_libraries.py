"""A library's name means the file that the traced program really uses."""

import os
import random
import shutil
import struct

import pytest

from harness.probing import messages, refusal, tool
from harness.sanitizers import NO_LEAK_CHECK, reusing_memory

CALLER = """
    #include <stdio.h>
    int which(void);
    int main(void) { puts("ready"), fflush(stdout), getchar(); printf("%d", which()); }"""
PROBE = 'r:pick:which "%d", retval'


def library(program, number, folder, padding=""):
    """Each copy has its function at another offset, so that the wrong file cannot pass."""
    built = program(f"{padding} int which(void) {{ return {number}; }}", "-Wl,-soname,libpick.so.1",
                    shared=True, name="libpick.so.1")
    folder.mkdir(parents=True, exist_ok=True)
    return shutil.copy(built, folder)


@pytest.mark.host
@pytest.mark.parametrize("flags, variables, folders", [
    ("--disable-new-dtags", {"LD_LIBRARY_PATH": "env"}, ["own", "env"]),
    ("--enable-new-dtags", {"LD_LIBRARY_PATH": "absent:env"}, ["own", "env"]),
    ("--enable-new-dtags", {}, ["own", "own/glibc-hwcaps/x86-64-v2", "own/glibc-hwcaps/x86-64-v9"]),
    ("--disable-new-dtags", {"LD_PRELOAD": "env/libpick.so.1"}, ["own", "env"]),
])
def test_a_short_name_follows_the_linker(sonde, program, scratch, flags, variables, folders):
    copies = [library(program, number, scratch / folder) for number, folder in enumerate(folders)]
    app = shutil.copy(program(CALLER, [copies[0], f"-Wl,{flags},-rpath,$ORIGIN/own"]), scratch)
    done = sonde.run("trace", "-o", "rows", PROBE, "--", app, env=variables, input="\n")
    assert (scratch / "rows").read_text().split()[-2:] == ["which", done.stdout.split()[-1]]


@pytest.mark.host
def test_a_name_means_the_version_that_the_program_was_linked_to(sonde, program, scratch):
    (scratch / "versions").write_text("OLD { global: which; local: *; }; NEW { which; } OLD;")
    both = program("""
        __attribute__((symver("which@OLD"))) int before(void) { return 1; }
        __attribute__((symver("which@@NEW"))) int after(void) { return 2; }""",
                   f"-Wl,--version-script={scratch}/versions", shared=True)
    source = "int which(void); int main(void) { which(); }"
    new = program(source, [both])
    old = program(source + '__asm__(".symver which, which@OLD");', [both])
    probe = f'r:{both}:which%s "%%d", retval'
    assert messages(sonde.trace(probe % "", run=new)) == ["which 2"]
    assert messages(sonde.trace(probe % "", run=old)) == ["which 1"]
    assert messages(sonde.trace(probe % "@OLD", run=["env", old])) == ["which 1"]


@pytest.mark.host
def test_a_probe_that_cannot_fire_says_why(sonde, program):
    source = "#include <stdlib.h>\nint main(void) { return rand() < 0; }"
    static, rival = program(source, "-static"), program(source + "int rand(void) { return 4; }")
    assert "is linked statically" in sonde.trace("c:rand", run=static).stderr
    assert f"calls of rand go to the one in {rival}" in sonde.trace("c:rand", run=rival).stderr


@pytest.mark.host
def test_a_program_is_found_on_the_path(sonde, program):
    app = program("int main(int count) { return 0; }", name="rare-name")
    done = sonde.run("trace", "rare-name:main count", "--", "env", app, "x",
                     env={"PATH": f"{app.parent}:/usr/bin"})
    assert "count=2" in done.stdout


def traced_by_pid(sonde, running, *probes):
    tracer = sonde.start("trace", "-p", running.pid, *probes)
    running.write("\n")
    running.wait()
    return messages(tracer.wait())


def test_a_process_keeps_the_library_that_was_replaced_on_disk(sonde, machine, program, scratch):
    path = library(program, 1, scratch)
    newer = library(program, 2, scratch / "new", "int padding(int x) { return x * x; }")
    app = program(CALLER, [path])
    machine.sh(f"mkdir /dev/shm/{scratch.name} && cp {path} /dev/shm/{scratch.name}")
    path = f"/dev/shm/{scratch.name}/libpick.so.1"
    try:
        running = machine.spawn([app], env={"LD_LIBRARY_PATH": os.path.dirname(path)})
        running.wait_for_output("ready")
        machine.sh(f"rm {path} && cp {newer} {path}")
        assert traced_by_pid(sonde, running, PROBE, PROBE.replace("pick", path)) == ["which 1"] * 2
    finally:
        machine.run(["rm", "-r", os.path.dirname(path)])


def test_a_process_in_another_mount_namespace_has_its_own_files(sonde, machine, program, scratch):
    outer = library(program, 1, scratch / "lib")
    inner = library(program, 2, scratch / "inner", "int padding(int x) { return x * x; }")
    app = program(CALLER, [outer])
    running = machine.spawn(["unshare", "--mount", "sh", "-c",
                             f"mount -t tmpfs none lib && cp {inner} lib && exec {app}"],
                            env={"LD_LIBRARY_PATH": str(scratch / "lib")})
    running.wait_for_output("ready")
    assert traced_by_pid(sonde, running, PROBE, PROBE.replace("pick", outer)) == ["which 2"] * 2


@pytest.mark.host
def test_a_process_says_which_implementation_it_uses(sonde, machine, program):
    app = program("""
        #include <stdio.h>
        #include <string.h>
        int main(void) { puts("ready"), fflush(stdout), getchar(); return !strlen("marked"); }
        """, "-fno-builtin")
    running = machine.spawn([app], env={"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-AVX512VL"})
    running.wait_for_output("ready")
    assert traced_by_pid(sonde, running, 'c:strlen "%s", arg1') == ["strlen marked"]


HIDDEN = "static int hidden(int n) { return n; } int main(void) { hidden(3); }"


def split(app, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", app, debug)
    tool("strip", app)


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
@pytest.mark.host
def test_a_debug_link_is_followed_only_to_the_same_build(sonde, program, flags):
    app, other = program(HIDDEN, flags), program("int first(void) {}" + HIDDEN, flags)
    debug = app.parent / ".debug/app.debug"
    split(app, debug)
    tool("objcopy", f"--add-gnu-debuglink={debug}", app)
    assert messages(sonde.trace(f"{app}:hidden n", run=app)) == ["hidden n=3"]
    split(other, debug)
    assert "symbol stripped" in refusal(sonde, f"{app}:hidden")
    debug.unlink()
    os.mkfifo(debug)
    assert "symbol stripped" in refusal(sonde, f"{app}:hidden")


def test_a_debug_file_is_found_by_build_id(sonde, machine, build, program, scratch):
    app = program(HIDDEN, "-Wl,--build-id=0xabcdef0123456789")
    split(app, scratch / "debug/.build-id/ab/cdef0123456789.debug")
    done = machine.run(["unshare", "--mount", "sh", "-c", "mount --bind debug /usr/lib/debug && "
                        f"{build}/sonde trace '{app}:hidden n' -- {app}"])
    assert "n=3" in done.stdout


@pytest.mark.host
def test_a_debuginfod_server_is_asked_when_the_user_names_one(sonde, program, scratch):
    app = program(HIDDEN, "-Wl,--build-id=0xabcdef0123456789")
    split(app, scratch / "server/buildid/abcdef0123456789/debuginfo")
    done = sonde.run("trace", f"{app}:hidden n", "--", app, env={
        "DEBUGINFOD_URLS": f"file://{scratch}/server", "DEBUGINFOD_CACHE_PATH": f"{scratch}/cache"})
    assert "n=3" in done.stdout


@pytest.mark.host
def test_mini_debug_info_has_symbols(sonde, program, scratch):
    app = program(HIDDEN, "-g0")
    split(app, scratch / "mini")
    tool("xz", scratch / "mini")
    tool("objcopy", f"--add-section=.gnu_debugdata={scratch}/mini.xz", app)
    assert messages(sonde.trace(f'{app}:hidden "%d", arg1', run=app)) == ["hidden 3"]


@pytest.mark.host
def test_a_separate_debug_file_is_opened_only_when_a_name_needs_it(sonde, machine, build, scratch):
    def opens_debug_file(probe):
        machine.run(["strace", "-o", "calls", "-e", "openat", build / "sonde", "trace", probe,
                     "--", "true"], env=NO_LEAK_CHECK)
        return "/usr/lib/debug/" in (scratch / "calls").read_text()

    assert not opens_debug_file('c:open (arg2 & O_CREAT) "%s", (char *)arg1')
    assert not opens_debug_file('r:c:open(const char *path) (retval < 0) path')
    assert opens_debug_file("c:open file")


@pytest.mark.host
def test_damaged_files_are_refused_or_read_without_a_crash(sonde, program, scratch):
    whole = program("""
        #include <sys/sdt.h>
        struct node { struct node *next; int bits : 3; enum { A, B } kind; } list;
        static inline int step(struct node *at) { STAP_PROBE1(app, step, at); return at->bits; }
        __attribute__((noinline)) int walk(struct node *at, int n) {
            for (int i = 0; i < n; i++) n -= step(at);
            return n;
        }
        int main(int count) { return walk(&list, count); }""", "-O2").read_bytes()
    os.mkfifo(scratch / "fifo")
    assert "not a regular file" in refusal(sonde, f"{scratch}/fifo:main")
    chance = random.Random(1)
    statuses = set()
    for number in range(120):
        damaged = bytearray(whole[:chance.randrange(len(whole))] if number % 20 == 0 else whole)
        filled = [at for at, byte in enumerate(damaged) if byte]
        for at in chance.sample(filled, min(len(filled), chance.choice([2, 8, 40]))):
            damaged[at] = chance.choice([0, 0xff, chance.randrange(256)])
        (scratch / "damaged").write_bytes(damaged)
        for probes in (["r:./damaged:walk *at, n, list, B", "./damaged:step *at"],
                       ["./damaged:app.c@6 n, at->next", "u:./damaged:step arg1"]):
            done = sonde.run("trace", "--ebpf", *probes, check=False)
            assert done.returncode in (0, 1), number
            statuses.add(done.returncode)
    assert statuses == {0, 1}


@pytest.mark.host
@pytest.mark.parametrize("section", [None, ".symtab", ".strtab", ".dynsym", ".text", ".eh_frame",
                                     ".debug_info", ".note.gnu.build-id", ".gnu_debuglink"])
def test_a_huge_library_costs_little_memory(sonde, machine, program, scratch, section):
    """The file is a terabyte, mostly a hole, and one of its sections may claim nearly all of it."""
    library = program("int which(void) { return 7; }", shared=True)
    app = program("int which(void); int main(void) { which(); }", [library])
    if section == ".gnu_debuglink":
        debug = library.with_name("library.debug")
        split(library, debug)
        tool("objcopy", "--remove-section=.note.gnu.build-id", f"--add-gnu-debuglink={debug}",
             library)
        os.truncate(debug, 1 << 40)
    elif section:
        image = bytearray(library.read_bytes())
        table, count, names = struct.unpack_from("<Q12xHH", image, 0x28)
        heads = [table + 64 * index for index in range(count)]
        strings, = struct.unpack_from("<Q", image, heads[names] + 24)
        head, = [at for at in heads if image.startswith(
            section.encode() + b"\0", strings + struct.unpack_from("<I", image, at)[0])]
        struct.pack_into("<Q", image, head + 32, 24 << 35)
        library.write_bytes(image)
    os.truncate(library, 1 << 40)
    # A file that others can change is read, and not mapped.
    for mode in 0o755, 0o777:
        library.chmod(mode)
        done = machine.run(["/usr/bin/time", "-o", "cost", "-f", "%M", sonde.path, "trace", "-U",
                            f'r:{library}:which "got %d", retval', f"{library}:which", "--", app],
                           check=False,
                           env=reusing_memory() if "ASAN_OPTIONS" in os.environ else {})
        assert int((scratch / "cost").read_text().split()[-1]) < 256 * 1024, "KiB at the peak"
        if done.returncode:
            assert section and done.returncode == 1 and str(library) in done.stderr, done
        else:
            assert "got 7" in done.stdout
