"""memleak and fdleak, on programs without frame pointers that leak a known amount."""

import re

import pytest

HEAD = r"""
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <malloc.h>
    #include <pthread.h>
    #include <stdlib.h>
    #include <sys/eventfd.h>
    #include <sys/socket.h>
    #include <unistd.h>
    #define KEPT __attribute__((noipa)) void
    void *volatile kept;
    volatile long huge = 1L << 60, sink;
"""

MEMORY = HEAD + r"""
    KEPT leak_before_exec(void) { kept = malloc(999999); }
    KEPT leak_malloc(void) { kept = malloc(100); }
    KEPT leak_calloc(void) { kept = calloc(7, 11); }
    KEPT leak_moved(void) { kept = malloc(5); }
    KEPT leak_realloc(void) { kept = realloc(kept, 300000); }
    KEPT leak_from_null(void) { kept = 0; kept = realloc(kept, 41); }
    KEPT leak_unmoved(void) { kept = malloc(13); sink = !realloc(kept, huge); }
    KEPT leak_posix(void) { void *block; sink = posix_memalign(&block, 64, 640); kept = block; }
    KEPT leak_aligned(void) { kept = aligned_alloc(8, 24); kept = memalign(256, 1000); }
    KEPT leak_nothing(void) {
        kept = malloc(huge);
        kept = malloc(50), free(kept);
        kept = malloc(60), kept = realloc(kept, 0);
    }
    KEPT leak_handed_over(void) { kept = malloc(70); }
    void *release(void *block) { free(block); return 0; }
    int main(int argc, char **argv) {
        pthread_t thread;
        if (argc == 1) leak_before_exec(), execl(argv[0], argv[0], "again", NULL);
        for (int i = 0; i < 20; i++) leak_malloc(), leak_nothing();
        leak_calloc(), leak_moved(), leak_realloc(), leak_from_null(), leak_unmoved();
        leak_posix(), leak_aligned(), leak_handed_over();
        pthread_create(&thread, 0, release, kept), pthread_join(thread, 0);
    }"""

DESCRIPTORS = HEAD + r"""
    int pair[2];
    KEPT leak_at_exec(void) { sink = open("/", O_CLOEXEC); }
    KEPT leak_past_exec(void) { sink = open("/", 0); }
    KEPT leak_open(void) { sink = open("/", 0); }
    KEPT leak_half_pipe(void) { sink = pipe(pair); close(pair[0]); }
    KEPT leak_pair(void) { sink = socketpair(AF_UNIX, SOCK_STREAM, 0, pair); }
    KEPT leak_copy(void) { sink = fcntl(0, F_DUPFD, 40); sink = fcntl(0, F_GETFL); }
    KEPT leak_replaced(void) { sink = eventfd(0, 0); }
    KEPT leak_dup2(void) { sink = dup2(0, sink); }
    KEPT leak_nothing(void) {
        sink = open("/no/such/file", 0);
        close(socket(AF_UNIX, SOCK_DGRAM, 0));
        sink = dup2(0, 50), close_range(50, 60, 0);
    }
    int main(int argc, char **argv) {
        if (argc == 1) {
            sink = fcntl(0, F_GETFD), leak_past_exec();
            for (int i = 0; i < 15; i++) leak_at_exec();
            execl(argv[0], argv[0], "again", NULL);
        }
        for (int i = 0; i < 5; i++) leak_open();
        leak_half_pipe(), leak_pair(), leak_copy(), leak_replaced(), leak_dup2(), leak_nothing();
    }"""


def leaks(sonde, program, tool, source):
    """The total for each leak_ function that main() calls."""
    app = program(source, "-O2 -fomit-frame-pointer")
    run = sonde.run("tool", tool, "--top=50", "--", app, check=True)
    assert re.fullmatch(r"Attached \d+ probes\n", run.stderr)
    totals = {}
    for stack, amount in re.findall(r"^@\w+\[app, *\n(.*?)\]: (\d+)", run.stdout, re.M | re.S):
        if caller := re.search(r"leak_(\w+)\+\d+\s+main\+", stack):
            totals[caller[1]] = totals.get(caller[1], 0) + int(amount)
    return totals


@pytest.mark.core
def test_memleak_gives_the_bytes_outstanding_by_stack(sonde, program):
    assert leaks(sonde, program, "memleak", MEMORY) == {
        "malloc": 2000, "calloc": 77, "realloc": 300000, "from_null": 41, "unmoved": 13,
        "posix": 640, "aligned": 1024}


def test_fdleak_gives_the_open_descriptors_by_stack(sonde, program):
    assert leaks(sonde, program, "fdleak", DESCRIPTORS) == {
        "past_exec": 1, "open": 5, "half_pipe": 1, "pair": 2, "copy": 1, "dup2": 1}
