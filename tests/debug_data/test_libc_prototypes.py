"""Results and arguments have their types in libraries that carry no debug data."""

import re
from pathlib import Path
import pytest

from harness.probing import messages, tool

pytestmark = pytest.mark.host

SOURCES = Path(__file__).parents[2] / "src" / "linux"
HEADERS = """arpa/inet assert ctype dirent dlfcn errno fcntl fnmatch getopt grp ifaddrs libintl
    locale malloc net/if netdb poll pthread pwd regex sched semaphore signal spawn stdio stdlib
    string sys/epoll sys/eventfd sys/file sys/inotify sys/ioctl sys/mman sys/mount sys/prctl
    sys/random sys/resource sys/select sys/sendfile sys/shm sys/signalfd sys/socket sys/stat
    sys/statfs sys/statvfs sys/sysinfo sys/time sys/timerfd sys/uio sys/utsname sys/wait sys/xattr
    syslog termios time unistd""".split()


def test_every_prototype_agrees_with_the_systems_headers(program):
    text = "".join(re.findall(r'^\t"(.*)"', (SOURCES / "libc_declarations.c").read_text(), re.M))
    declarations = text.split(";")[:-1]
    integers = re.findall(r'\{ "([\w ]+)", (\d), (true|false) \}', (SOURCES / "libc.c").read_text())
    assert len(declarations) > 400 and len(integers) > 20
    source = "".join(f"#include <{name}.h>\n" for name in HEADERS) + """
        typedef int compare_fn(const void *, const void *);
        typedef void handler_fn(int), *thread_fn(void *);\n"""
    for declaration in declarations:
        name = re.search(r"(\w+)\(", declaration)[1]
        # Naming the function first fails unless a header has declared it.
        source += f"#undef {name}\ntypedef typeof({name}) known_{name}; {declaration};\n"
        for part in re.split(r"[(,]", declaration[:-1]):
            kind = part.strip().rpartition(" ")[0]
            assert "*" in part or kind in ("", "void", "double", *(row[0] for row in integers))
    for name, size, is_signed in integers:
        source += (f"_Static_assert(sizeof({name}) == ({size} ?: sizeof(long)) && "
                   f'(({name})-1 < 0) == {int(is_signed == "true")}, "{name}");\n')
    program(source + "int main(void) {}", "-O1 -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 -w")


CALLS = """
    #include <fcntl.h>
    #include <time.h>
    #include <unistd.h>
    int main(void) {
        open("/absent", O_WRONLY), open("/dev/null", O_RDONLY);
        nanosleep(&(struct timespec){ 0, 5 }, 0);
        tcgetpgrp(-7);
    }"""


def test_libcs_functions_have_their_types(sonde, program):
    app = program(CALLS)
    events = sonde.trace("r:c:open (retval < 0) path, flags, retval",
                         "c:nanosleep duration->tv_nsec",
                         "r:c:tcgetpgrp (fd == -7) fd, retval", run=app)
    assert [list(event["fields"].values()) for event in events] == [
        ["/absent", 1, -1], [5], [-7, -1]]
    assert not events.stderr
    assert messages(sonde.trace('r:c:open (retval < 0) "%s %d %x", arg1, arg2, retval',
                                run=app)) == ["open /absent 1 ffffffff"]


def strip(library):
    debug = library.with_suffix(".debug")
    tool("objcopy", "--only-keep-debug", library, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library)
    return debug


def test_numbered_arguments_of_a_stripped_library_are_longs(sonde, program):
    library = program("int *pass(int *p, int n) { return p; }", shared=True)
    app = program("""
        #include <stdlib.h>
        #include <time.h>
        int *pass(int *, int);
        _Alignas(4096) int numbers[40] = { 1, 2, 3, 4 };
        int main(void) {
            pass(numbers + 1, 1 << 30), nanosleep(&(struct timespec){ 0, 5 }, 0);
            free(malloc(3UL << 30));
        }""", [library])
    strip(library)
    events = sonde.trace(
        f"r:{library}:pass (1) *(int *)(arg1 + 8), arg1 & 0xfff, arg2 * 8, "
        "*(int *)(retval + 4), arg3 & 0",
        "c:nanosleep (1) *(long *)(arg1 + 8)", "c:malloc (arg1 > 0 && arg1 > 1GiB) arg1", run=app)
    assert [list(event["fields"].values()) for event in events] == [
        [4, 4, 1 << 33, 3, 0], [5], [3 << 30]]


def test_only_a_name_starts_a_download_and_argn_opens_no_debug_file(sonde, program, scratch):
    library = program("int echo(int n) { return n; }", "-Wl,--build-id=0xabcdef0123456789",
                      shared=True)
    app = program("int echo(int); int main(void) { echo(3); }", [library])
    debug = strip(library)
    # Whoever opens this debug file gets a warning.
    (scratch / "link").write_bytes(b"absent\0" + bytes(20))
    served = scratch / "server/buildid/abcdef0123456789/debuginfo"
    served.parent.mkdir(parents=True)
    served.write_bytes(debug.read_bytes())
    tool("objcopy", f"--add-section=.gnu_debugaltlink={scratch}/link", debug)
    assert "dwz" not in sonde.trace(f"{library}:echo arg1", run=app).stderr
    assert "dwz" in sonde.trace(f"r:{library}:echo retval", run=app).stderr
    debug.unlink()
    servers = {"DEBUGINFOD_URLS": f"file://{scratch}/server",
               "DEBUGINFOD_CACHE_PATH": f"{scratch}/cache"}
    for probe, downloads in (f"{library}:echo arg1", False), (f"r:{library}:echo retval", False), (
            f"{library}:echo n", True):
        assert "=3" in sonde.run("trace", probe, "--", app, env=servers).stdout
        assert (scratch / "cache").exists() == downloads, probe


def test_a_library_is_typed_by_its_debug_file_or_still_has_a_sign(sonde, program, scratch):
    library = program("int fail(int code) { return code; } long wide(long n) { return n; }",
                      "-O2", shared=True)
    app = program("int fail(int); long wide(long); "
                  "int main(void) { fail(-3), fail(4), wide(-5), wide(0x180000000); }", [library])
    debug = strip(library)
    (event,) = sonde.trace(f"r:{library}:fail (retval < 0) code, retval", run=app)
    assert event["fields"] == {"code": -3, "retval": -3}
    debug.unlink()
    assert messages(sonde.trace(*(f'r:{library}:{name} (retval < 0) "%d", retval'
                                  for name in ("fail", "wide")), run=app)) == [
        "fail -3", "wide -5"]
