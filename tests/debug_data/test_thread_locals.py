"""A thread-local variable is the copy of the thread that fires, wherever the linker has put it."""

import pytest

LIBRARY = """
    #include <sys/sdt.h>
    __thread long exported = 1;
    static __thread int hidden[2] = { 2, 3 };
    __attribute__((noinline)) void inside(void) { asm volatile("" : : "r"(hidden) : "memory"); }
    void library_set(int n) {
        exported = n + 1, hidden[1] = n + 2;
        inside();
        STAP_PROBE2(library, set, exported, hidden[1]);
    }"""

PROGRAM = """
    #include <dlfcn.h>
    #include <fcntl.h>
    #include <pthread.h>
    #include <sys/sdt.h>
    __thread int counter = -1;
    __thread struct { char tag; long deep[2]; } aligned __attribute__((aligned(64)));
    void (*set)(int);
    __attribute__((noinline)) void step(int n) {
        static __thread volatile short calls;
        calls += n;
        asm volatile("" : : : "memory");
        STAP_PROBE2(app, step, counter, aligned.deep[1]);
    }
    void *work(void *n) {
        counter = (long)n, aligned.deep[1] = counter * 2;
        step(counter), step(counter), set(counter);
        return 0;
    }
    int main(int count, char **words) {
        pthread_t thread;
        set = dlsym(dlopen(words[1], RTLD_NOW), "library_set");
        work((void *)10);
        pthread_create(&thread, 0, work, (void *)20);
        pthread_join(thread, 0);
        open("/no/such/file", O_RDONLY);
    }"""


def values(events, name):
    return [list(event["fields"].values()) for event in events if event["event"] == name]


def on_host(*flags):
    return pytest.param(*flags, marks=pytest.mark.host)


@pytest.mark.parametrize("flags, model", [
    pytest.param("-O2", "-ftls-model=global-dynamic", marks=[pytest.mark.vm, pytest.mark.thorough]),
    on_host("-O2", "-ftls-model=global-dynamic"),
    on_host("-O0 -no-pie", "-ftls-model=initial-exec"),
    on_host("-O2 -gsplit-dwarf", "-mtls-dialect=gnu2")])
def test_each_thread_has_its_own_copy(sonde, program, flags, model):
    library = program(LIBRARY, ["-O2", model], shared=True)
    app = program(PROGRAM, flags)
    events = sonde.trace(f"{app}:step counter, aligned.deep[1], calls",
                         f"r:{library}:inside exported, hidden[1]",
                         f"u:{app}:app:step arg1, arg2", f"u:{library}:set arg1, arg2",
                         run=[app, library])
    assert values(events, "step") == [
        row for n in (10, 20) for calls in (0, n) for row in ([n, 2 * n, calls], [n, 2 * n])]
    assert values(events, "inside") == values(events, "set") == [[11, 12], [21, 22]]


@pytest.mark.host
def test_errno_and_variables_of_other_files(sonde, program):
    library = program(LIBRARY, "-O2", shared=True)
    app = program("""
        #include <fcntl.h>
        extern __thread long exported;
        void mark(void) {}
        int main(void) { exported = 77, mark(), open("/no/such/file", O_RDONLY); }""", [library])
    events = sonde.trace(f"{app}:mark exported", 'r:c:open (path ~ "/no/*") errno', run=app)
    assert values(events, "mark") == [[77]] and values(events, "open") == [[2]]


@pytest.mark.host
def test_a_block_that_the_thread_does_not_have_yet_is_a_fault(sonde, program):
    library, app = program(LIBRARY, "-O2", shared=True), program(PROGRAM, "-O2")
    events = sonde.trace(f"{library}:library_set exported", run=[app, library])
    assert values(events, "library_set") == [[None], [None]]
