"""Strings, structs and the language's functions give the traced program's values."""

import fnmatch

import pytest

STRINGS = r"""
    #include <fcntl.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <unistd.h>
    void untouched(const char *text) {}
    void straddling(const char *text) {}
    void at_edge(const char *text) {}
    void lengthy(const char *text) {}
    void wild(const char *text) {}

    static char *mapped(int fd) { return mmap(0, 8192, PROT_READ, MAP_PRIVATE, fd, 0); }

    int main(void) {
        int fd = memfd_create("text", 0);
        char text[301] = "", *pages = mmap(0, 8192, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        ftruncate(fd, 8192);
        pwrite(fd, "/not/yet/touched", 16, 0);
        pwrite(fd, "/over/the/edge", 14, 4090);
        untouched(mapped(fd));
        straddling(mapped(fd) + 4090);
        munmap(pages + 4096, 4096);
        at_edge(strcpy(pages + 4090, "12345"));
        lengthy(memset(text, 'x', 256));
        lengthy(memset(text, 'x', 300));
        wild(pages + 4096);
    }"""


def test_strings_are_whole_or_say_why_not(sonde, program):
    app = program(STRINGS, "-D_GNU_SOURCE")
    names = ["untouched", "straddling", "at_edge", "lengthy", "wild"]
    events = sonde.trace(*(f'{app}:{name} "%s", arg1' for name in names), run=app)
    assert [(event["message"], event["fields"]["arg1"], event.get("cut")) for event in events] == [
        ("/not/yet/touched", "/not/yet/touched", None),
        ("/over/the/edge", "/over/the/edge", None),
        ("12345", "12345", None),
        ("x" * 256, "x" * 256, None),
        ("x" * 256 + "...", "x" * 256, ["arg1"]),
        ("<fault>", None, None)]

    events = sonde.trace("-Z", "512", f'{app}:lengthy "%s", arg1', run=app)
    assert [event["message"] for event in events] == ["x" * 256, "x" * 300]


def test_string_tests_agree_with_python(sonde, program):
    texts = ["", "a", "test", "tests", "tes", "/etc/ld.so.conf", "a.conf.d", "aaab", "[x]", "é*",
             "/" + "d" * 3000 + ".conf", "y" * 200]
    globs = ["*.conf", "*", "", "te?t*", "*a*a*b", "[!a-s]*", "[[]x]", "*.conf*d", "y" * 199 + "?"]
    tests = {f'text ~ "{glob}"': lambda text, glob=glob: fnmatch.fnmatchcase(text, glob)
             for glob in globs}
    tests |= {'text == "test"': lambda text: text == "test",
              '"" != text': lambda text: text != "",
              'text == "é*"': lambda text: text == "é*",
              'STRCMP("test", arg1)': lambda text: text.startswith("test"),
              '$comm == "app" && !($comm ~ "b*")': lambda text: True}
    calls = "".join(f'site("{text}");' for text in texts)
    app = program(f"void site(const char *text) {{}} int main(void) {{ {calls} }}")
    events = sonde.trace(f'{app}:site "{"%d" * len(tests)}", {", ".join(tests)}', run=app)
    assert [event["message"] for event in events] == [
        "".join(str(int(test(text))) for test in tests.values()) for text in texts]


@pytest.mark.host
def test_a_string_too_long_to_decide_is_a_fault(sonde, program):
    app = program("""
        #include <string.h>
        void site(const char *text) {}
        int main(void) { static char text[5001]; site(memset(text, 'x', 5000)); }""")
    (event,) = sonde.trace(f'{app}:site "%d %d %d", text ~ "*y", text ~ "*x*", text ~ "y*z"',
                           run=app)
    assert event["message"] == "<fault> 1 0"


@pytest.mark.host
def test_binary_compare_takes_every_byte(sonde, program):
    app = program("""
        void site(const int *value) {}
        int main(void) { site(&(int){ 0x6c }); site(&(int){ 0x100006c }); site(&(int){ 1 }); }""")
    events = sonde.trace("-B", f'{app}:site (STRCMP("{{0x6C, 0x00, 0x00, 0x00}}", value)) *value',
                         run=app)
    assert [event["fields"]["*value"] for event in events] == [0x6c]


REQUEST = r"""
    #include <arpa/inet.h>
    #include <stdbool.h>
    #include <sys/un.h>
    enum method { GET, PUT = 5 };
    struct flags { unsigned a:3; int b:7; struct { union { short deep; char low; }; }; };
    struct __attribute__((packed)) tight { char pad:5; long wide:62; };
    struct request {
        enum method method;
        const char *url, *body;
        char tag[4];
        struct flags flags;
        short ports[2];
        bool secure;
        double weight;
        void (*done)(void);
    };
    struct pair { int left; char *right; };
    void finish(void) {}
    void handle(struct request *request, struct tight *tight, struct pair pair) {}
    void dial(struct sockaddr *to, struct sockaddr_in6 *six, char *bytes, int size) {}
    int main(void) {
        struct request request = { PUT, "/a", 0, "abcd", { 5, -9, { { 300 } } }, { 80, -1 }, true,
                                   0.5, finish };
        struct sockaddr_in four = { AF_INET, htons(8080), { htonl(0x7f000001) } };
        struct sockaddr_in6 six = { AF_INET6, htons(53), .sin6_addr = in6addr_loopback };

        handle(&request, &(struct tight){ 1, -(1L << 60) - 3 }, (struct pair){ -4, "r" });
        handle(0, 0, (struct pair){});
        dial((struct sockaddr *)&four, &six, "a\0b\n", 4);
    }"""


def test_values_print_by_type(sonde, program):
    app = program(REQUEST)
    whole, null = sonde.trace(
        f"{app}:handle *request, request->flags.a, request->flags.b, request->flags.deep, "
        "tight->wide, pair, sizeof *request, &request->ports[1] - request->ports", run=app)
    assert whole["fields"] == {
        "*request": {"method": "PUT", "url": "/a", "body": None, "tag": "abcd",
                     "flags": {"a": 5, "b": -9, "deep": 300, "low": 44}, "ports": [80, -1],
                     "secure": True, "weight": 0.5, "done": "finish"},
        "request->flags.a": 5, "request->flags.b": -9, "request->flags.deep": 300,
        "tight->wide": -2**60 - 3, "pair": {"left": -4, "right": "r"}, "sizeof *request": 56,
        "&request->ports[1] - request->ports": 1}
    assert null["fields"]["*request"] is None and null["fields"]["request->flags.b"] is None


def test_functions_give_addresses_and_bytes(sonde, program):
    app = program(REQUEST)
    (event,) = sonde.trace(
        f'{app}:dial "%s %s %d %#x %s %s|%v", ntop(((struct sockaddr_in *)to)->sin_addr), '
        "ntop(six->sin6_addr), ntohs(six->sin6_port), ntohl(size), str(arg3 + 2), "
        "size ? \"yes\" : \"no\", to", run=app)
    start, address = event["message"].split("|")
    assert start == "127.0.0.1 ::1 53 0x4000000 b\n yes"
    assert "127.0.0.1" in address and "8080" in address

    (event,) = sonde.trace(f"{app}:dial buf(bytes, size), buf(bytes, 1), buf(bytes, -size)",
                           run=app)
    assert list(event["fields"].values()) == ["a\0b\n", "a", None]


@pytest.mark.host
def test_a_register_of_unknown_type_takes_its_width_from_the_format(sonde, program):
    app = program("""
        long site(long word) { return 0x5ffffffea; }
        int main(void) { site(0x1234567880000001); }""", "-g0")
    events = sonde.trace(f'{app}:site "%d %u %x %ld", arg1, arg1, arg1, arg1',
                         f'{app}:site(short count) (count == 1) "%d", count',
                         f"r:{app}:site (retval < 0)",
                         f'r:{app}:site ((int)retval < 0) "%d", retval',
                         run=app)
    assert sorted(event["message"] for event in events) == [
        f"-2147483647 2147483649 1234567880000001 {0x1234567880000001}", "-22", "1"]
    assert "write (int)retval" in events.stderr


def test_built_ins_describe_the_thread(sonde, program):
    app = program(r"""
        #include <pthread.h>
        #include <sched.h>
        #include <stdio.h>
        #include <unistd.h>
        void site(void) {}
        void *run(void *unused) {
            cpu_set_t one = {};
            CPU_SET(sched_getcpu(), &one);
            sched_setaffinity(0, sizeof(one), &one);
            pthread_setname_np(pthread_self(), "worker");
            setgid(77), setuid(66);
            site();
            printf("66 77 %d %d %d worker %d", gettid(), getpid(), sched_getcpu(), getpid());
            return 0;
        }
        int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); pthread_join(t, 0); }""",
                  "-D_GNU_SOURCE")
    events = sonde.trace(f'{app}:site "%d %d %d %d %d %s %d", $uid, $gid, $pid, $tgid, $cpu, '
                         "$comm, $task->tgid", run=app)
    assert [event["message"] for event in events] == [events.stdout]


def test_tracepoint_fields_lie_where_the_format_says(sonde, program):
    app = program("#include <stdio.h>\n#include <unistd.h>\n"
                  'int main(void) { printf("%d", getpid()); }')
    events = sonde.trace("t:sched:sched_process_exec args->filename, args->pid, args->old_pid",
                         't:sched:sched_process_exit (args->comm == "app") args->comm, args->prio',
                         run=app)
    pid = int(events.stdout)
    assert [list(event["fields"].values())[:3] for event in events][0] == [str(app), pid, pid]
    assert events[1]["fields"]["args->comm"] == "app" and 100 <= events[1]["fields"]["args->prio"]


def test_a_scheduler_event_is_kept_when_it_names_a_traced_task(sonde):
    events = sonde.trace("t:sched:sched_switch args->prev_pid, args->next_pid",
                         run=["sh", "-c", "echo $$; exec sleep 0.05"])
    pid, pairs = int(events.stdout), [list(event["fields"].values()) for event in events]
    assert all(pid in pair for pair in pairs)
    assert any(pair[0] == pid for pair in pairs) and any(pair[1] == pid for pair in pairs)


@pytest.mark.vm
def test_the_user_stack_of_an_untraced_task_is_not_read(sonde):
    shell = ["taskset", "-c", "0", "sh", "-c"]
    busy = sonde.machine.spawn([*shell, "echo busy; while :; do :; done"])
    busy.wait_for_output("busy")
    events = sonde.trace("-U", "t:sched:sched_switch", run=[*shell, "sleep 0.05; sleep 0.05"])
    others = [event for event in events if event["pid"] == busy.pid]
    assert others and not any("ustack" in event for event in others)
    assert any("ustack" in event for event in events)


WORDS = """
    #include <stddef.h>
    #include <time.h>
    long words(long a, long b, size_t c, const char *text) { return -5; }
    void ints(int a, int b) {}
    void times(struct timespec *shared, struct tm *own) {}
    int main(void) {
        char text[] = "on the stack";

        words(-1, 2, 3, text);
        ints(-3, -4);
        times(&(struct timespec){ 3, 4 }, &(struct tm){});
    }"""


@pytest.mark.host
@pytest.mark.parametrize("flags", ["-g0 -m32", "-g0", "-g -m32", "-g"])
def test_longs_and_registers_are_as_wide_as_the_program_has_them(sonde, program, flags):
    app = program(WORDS, flags)
    events = sonde.trace(
        f'{app}:words(long a, long b, size_t c) "list %ld %ld %zu %s", a, b, c, arg4',
        f'{app}:words (arg1 < 0 && arg4 ~ "on*") "bare %ld %s %s", arg1, arg4, buf(arg4, 2)',
        f'r:{app}:words (retval < 0) "result %ld", retval',
        f'{app}:ints "chosen %d", arg1 ? arg2 : 0', run=app)
    assert sorted(event["message"] for event in events) == [
        "bare -1 on the stack on", "chosen -4", "list -1 2 3 on the stack", "result -5"]


@pytest.mark.host
def test_a_kernel_type_that_stands_in_for_the_programs_is_named(sonde, program):
    app = program(WORDS, "-g0")
    events = sonde.trace(f'{app}:times(struct timespec *a, struct tm *b) "%ld", a->tv_nsec',
                         run=app)
    assert [event["message"] for event in events] == ["4"]
    assert "does not describe 'tm'" in events.stderr and "'timespec'" not in events.stderr
