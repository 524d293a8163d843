"""Whichever allocation fails, sonde gives the right answer or an error, and never crashes."""

import pytest

FAILING = r"""
    #include <dlfcn.h>
    #include <errno.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    static long left = -1;

    __attribute__((constructor)) static void start(void) {
        if (!strcmp(program_invocation_short_name, "sonde"))
            left = atol(getenv("FAIL_AT"));
    }
    __attribute__((destructor)) static void end(void) {
        if (left >= 0)
            write(2, "none failed\n", 12);
    }
    #define WRAP(name, parameters, arguments) void *name parameters { \
        static void *(*real) parameters; \
        real = real ?: dlsym(RTLD_NEXT, #name); \
        return left >= 0 && !left-- ? errno = ENOMEM, NULL : real arguments; }
    WRAP(malloc, (size_t size), (size))
    WRAP(calloc, (size_t count, size_t size), (count, size))
    WRAP(realloc, (void *old, size_t size), (old, size))"""

WORK = """
    #include <unistd.h>
    void work(const char *text) { access(text, F_OK); }
    int main(void) { work("/marker"); }"""


@pytest.mark.host
@pytest.mark.parametrize("words", [
    ["trace", '{app}:work(char *text) (text ~ "/m*") text', "--", "{app}"],
    ["syscalls", "-o", "-", "-e", "*access*", "--", "{app}"],
    ["report", "run"],
], ids=lambda words: words[0])
def test_each_allocation_fails_in_turn(sonde, program, words):
    # No debug data: libdw 0.188 itself uses a hash table whose allocation it does not check.
    app, failing = program(WORK, "-g0"), program(FAILING, "-D_GNU_SOURCE", shared=True)
    sonde.run("record", "-o", "run", f"{app}:work(char *text)", "--", app, check=True)
    refusals = 0
    for turn in range(20000):
        done = sonde.run(*(word.format(app=app) for word in words),
                         env={"LD_PRELOAD": failing, "FAIL_AT": str(turn)})
        if done.returncode:
            assert done.returncode == 1 and done.stderr.startswith("sonde: "), turn
            refusals += 1
        else:
            assert done.stdout.count('"/marker"') == 1, turn
        if "none failed" in done.stderr:
            break
    assert "none failed" in done.stderr and not done.returncode and refusals > 10
