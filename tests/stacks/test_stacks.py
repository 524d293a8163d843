"""User stacks, and the names of addresses whose process or library has gone."""
import json
import subprocess

import pytest

from harness.sanitizers import reusing_memory

CHAIN = r"""
#include <stdlib.h>
#define KEPT __attribute__((noipa))
volatile int sink;
KEPT void leaf(int n) { sink = n; }
KEPT void middle(int n) { volatile char room[9000]; room[0] = 1; leaf(n); sink = room[0]; }
KEPT void outer(int n) { middle(n); sink++; }
"""
MAIN = "int main(void) { outer(1); return 0; }"
BARE = "-O2 -fomit-frame-pointer"
WHOLE = ["leaf", "middle", "outer", "main"]


def names(event):
    return [frame.get("symbol") for frame in event["ustack"]]


def is_cut(event):
    return "ustack" in event.get("cut", [])


@pytest.mark.core
def test_stack_without_frame_pointers_has_every_caller(sonde, program):
    app = program(CHAIN + MAIN, BARE)
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    assert names(event)[:4] == WHOLE and names(event)[-1] == "_start"
    assert event["ustack"][0]["offset"] == 0 and event["ustack"][0]["module"] == str(app)
    assert not is_cut(event)


@pytest.fixture(scope="module")
def odd_stacks(sonde, program):
    app = program(CHAIN + r"""
        #include <alloca.h>
        #include <pthread.h>
        #include <signal.h>
        #include <sys/wait.h>
        #include <unistd.h>
        KEPT void handler(int number) { leaf(1); sink++; }
        KEPT void *thread(void *unused) { leaf(2); return unused; }
        KEPT int compare(const void *a, const void *b) { leaf(3); return 0; }
        KEPT void huge(void) { volatile char room[100000]; room[0] = 1; leaf(4); sink = room[0]; }
        KEPT void deep(int n) { if (n) deep(n - 1); else leaf(5); sink++; }
        KEPT void aligned(int n) {
            volatile char fixed[8] __attribute__((aligned(256))), *more = alloca(n);
            *more = *fixed = 1; leaf(6); sink = *fixed;
        }
        KEPT void hooked(int n) { if (n) hooked(n - 1); else leaf(7); sink++; }
        KEPT void forked(void) { leaf(8); _exit(0); }
        KEPT _Noreturn void fatal(void) { leaf(9); exit(0); }
        KEPT void ends_in_call(void) { fatal(); }
        int main(void) {
            pthread_t other;
            signal(SIGUSR1, handler);
            raise(SIGUSR1);
            pthread_create(&other, 0, thread, 0);
            pthread_join(other, 0);
            qsort((int[]){ 1, 2 }, 2, sizeof(int), compare);
            huge(); deep(4000); aligned(40); hooked(2);
            if (!fork()) forked();
            wait(0);
            ends_in_call();
        }""", BARE + " -falign-functions=1")
    events = sonde.trace("-U", f'{app}:leaf "%d", arg1', f'r:{app}:hooked "returned"', run=app)
    return {event["message"]: event for event in events}


@pytest.mark.parametrize("case, start", [
    ("1", ["leaf", "handler"]),
    ("3", ["leaf", "compare"]),
    ("6", ["leaf", "aligned", "main"]),
    ("7", ["leaf", "hooked", "hooked", "hooked", "main"]),
    ("8", ["leaf", "forked", "main"]),
    ("9", ["leaf", "fatal", "ends_in_call", "main"]),
    ("returned", ["main"]),
], ids=["signal", "through-libc", "realigned", "return-probes", "fork", "noreturn", "at-return"])
def test_odd_frames_unwind_to_the_start(odd_stacks, case, start):
    stack = names(odd_stacks[case])
    assert stack[:len(start)] == start and "main" in stack and stack[-1] == "_start"
    assert not is_cut(odd_stacks[case])


def test_stack_of_a_thread_is_whole(odd_stacks):
    assert names(odd_stacks["2"])[:2] == ["leaf", "thread"] and not is_cut(odd_stacks["2"])


def test_stack_goes_through_a_large_frame_and_says_if_it_has_too_many(odd_stacks):
    assert names(odd_stacks["4"])[:3] == ["leaf", "huge", "main"] and not is_cut(odd_stacks["4"])
    assert names(odd_stacks["5"]) == ["leaf"] + ["deep"] * 3071 and is_cut(odd_stacks["5"])


def test_stack_from_the_kernel_reaches_the_start_of_a_stripped_program(sonde):
    events = sonde.trace("-U", 't:syscalls:sys_enter_openat (args->filename == "/dev/null")',
                         run=["cat", "/dev/null"])
    (event,) = events
    assert "__libc_start_main" in names(event) and not is_cut(event)


@pytest.mark.host
def test_stack_in_the_dynamic_linker_is_whole(sonde):
    event = sonde.trace("-U", "t:syscalls:sys_enter_openat", run=["true"])[0]
    assert "/ld-" in event["ustack"][-1]["module"] and not is_cut(event)


@pytest.mark.vm
def test_untraced_task_keeps_its_stack_to_itself(sonde):
    events = sonde.trace("-U", "t:sched:sched_switch args->prev_comm", run=["sleep", "0.1"])
    own = [e for e in events if e["comm"] == "sleep"]
    others = [e for e in events if e["pid"] != own[0]["pid"]]
    assert any("clock_nanosleep" in str(names(e)) for e in own)
    assert others and not any("ustack" in e for e in others)


@pytest.mark.host
def test_frame_pointer_walk_has_the_direct_caller(sonde, program):
    app = program(CHAIN + MAIN)
    (event,) = sonde.trace("-U", "--call-graph", "fp", f"{app}:leaf", run=app)
    assert names(event)[:4] == WHOLE


@pytest.mark.host
def test_32_bit_stack(sonde, program):
    app = program(CHAIN.replace("#include <stdlib.h>", "") + """
        KEPT void begin(void) { outer(1); __asm__("int $0x80" :: "a"(1), "b"(0)); }
        __asm__(".globl _start; .type _start, @function; _start: .cfi_startproc;"
                ".cfi_undefined eip; call begin; hlt; .cfi_endproc; .size _start, . - _start");
        """, BARE + " -m32 -nostdlib -static -fno-pic")
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    assert names(event) == ["leaf", "middle", "outer", "begin", "_start"] and not is_cut(event)


@pytest.mark.host
def test_cpp_frames_are_demangled(sonde, program):
    app = program("""
        extern "C" void leaf() {}
        namespace shop { template <class T> struct Cart { void add(T) { leaf(); } }; }
        int main() { shop::Cart<int>().add(1); }""", language="c++")
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    assert names(event)[:3] == ["leaf", "shop::Cart<int>::add", "main"]


def test_libraries_that_took_turns_at_one_address_keep_their_names(sonde, machine, program):
    first, second = (program(f"void {name}(void (*f)(void)) {{ f(); }}", shared=True)
                     for name in ("first", "second"))
    app = program(r"""
        #include <dlfcn.h>
        #include <stdio.h>
        void leaf(void) {}
        int main(int count, char **words) {
            puts("ready"); fflush(stdout); getchar();
            for (int i = 1; i < count; i += 2) {
                void *library = dlopen(words[i], RTLD_NOW);
                ((void (*)(void *))dlsym(library, words[i + 1]))(leaf);
                dlclose(library);
            }
        }""")
    target = machine.spawn([app, first, "first", second, "second", first, "first"])
    target.wait_for_output("ready")
    tracer = sonde.start("trace", "-U", "-p", str(target.pid), f"{app}:leaf")
    machine.sh(f"kill -STOP {tracer.process.pid}; rm {app}")
    target.write("\n")
    target.wait()
    machine.sh(f"kill -CONT {tracer.process.pid}")
    events = tracer.wait()
    assert [names(e)[:3] for e in events] == [
        ["leaf", name, "main"] for name in ("first", "second", "first")]
    assert len({e["ustack"][1]["addr"] for e in events}) == 1


@pytest.mark.vm
def test_whole_system_names_processes_old_and_new_after_they_exit(sonde, machine, program):
    app = program(CHAIN + r"""
        #include <stdio.h>
        int main(void) { puts("ready"); fflush(stdout); getchar(); outer(1); }""", BARE)
    old = machine.spawn([app])
    old.wait_for_output("ready")
    tracer = sonde.start("trace", "-U", f"{app}:leaf")
    machine.sh(f"kill -STOP {tracer.process.pid}")
    old.write("\n")
    old.wait()
    machine.run([app], input="\n")
    machine.sh(f"kill -CONT {tracer.process.pid}")
    assert [names(e)[:4] for e in tracer.stop()] == [WHOLE, WHOLE]


@pytest.mark.host
def test_program_in_another_mount_namespace(sonde, program, scratch):
    app = program("""
        #include <unistd.h>
        void contained(void) { getpgid(0); }
        int main(void) { contained(); }""")
    (scratch / "inside").mkdir()
    decoy = program("int main(void) {}")
    (scratch / "inside/app").write_bytes(decoy.read_bytes())
    # The shell stays until sonde has printed the event, as a container's first process would.
    script = (f"mount -t tmpfs none inside; cp {app} inside/app; inside/app;"
              "until grep -q getpgid events; do sleep 0.05; done")
    result = sonde.run("trace", "-U", "-o", "events",
                       't:syscalls:sys_enter_getpgid ($comm == "app")',
                       "--", "unshare", "-m", "sh", "-c", script)
    assert result.returncode == 0
    assert "contained+0x" in (scratch / "events").read_text()


@pytest.mark.host
def test_symbols_from_another_file_by_build_id(sonde, program, scratch):
    app = program(CHAIN + MAIN, BARE + " -Wl,--build-id -Wl,--export-dynamic-symbol=leaf")
    stripped = scratch / "stripped"
    subprocess.run(["strip", "-o", stripped, app], check=True)
    (plain,) = sonde.trace("-U", f"{stripped}:leaf", run=stripped)
    (named,) = sonde.trace("-U", "-s", str(app), f"{stripped}:leaf", run=stripped)
    assert names(plain)[:4] == ["leaf", None, None, None] and not is_cut(plain)
    assert names(named)[:4] == WHOLE

    subprocess.run(["objcopy", "--only-keep-debug", app, scratch / "app.debug"], check=True)
    subprocess.run(["objcopy", "--add-gnu-debuglink=app.debug", stripped], check=True, cwd=scratch)
    (linked,) = sonde.trace("-U", f"{stripped}:leaf", run=stripped)
    assert names(linked)[:4] == WHOLE


def jit_event(sonde, program, body, flags=()):
    """`body` makes the perf map `path` and calls leaf() through the generated `code`."""
    app = program(r"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <sys/stat.h>
        #include <unistd.h>
        void leaf(void) {}
        void relay(void (*code)(void *)) { code(leaf); }
        int main(void) {
            /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
            void (*code)(void *) = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            char path[64];
            memcpy(code, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
            sprintf(path, "/tmp/perf-%d.map", getpid());
            BODY
        }""".replace("BODY", body), flags)
    (event,) = sonde.trace("-U", f"{app}:leaf", run=app)
    sonde.machine.run(["rm", f"/tmp/perf-{event['pid']}.map"])
    return event


@pytest.mark.host
def test_jit_frames_are_named_by_the_perf_map(sonde, program):
    event = jit_event(sonde, program, r"""
        FILE *map = fopen(path, "w");
        fprintf(map, "%lx 8 stale\nrubbish\n%p 8 JS:*render app.js:3\n", (long)code, code);
        fclose(map);
        code(leaf);""")
    assert names(event)[:3] == ["leaf", "JS:*render app.js:3", "main"] and not is_cut(event)


@pytest.mark.host
def test_a_time_namespace_hides_no_name_that_comes_later(sonde, program):
    app = program(r"""
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        void leaf(void) {}
        int main(void) {
            char path[64];
            sprintf(path, "/tmp/perf-%d.map", getpid());
            FILE *map = fopen(path, "w");
            for (int i = 0; i < 2; i++) {
                void (*code)(void *) = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                memcpy(code, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
                fprintf(map, "%p 8 made%d\n", code, i);
                fflush(map);
                code(leaf);
                getchar();
            }
            unlink(path);
        }""")
    tracing = sonde.machine.spawn(["unshare", "--time", "--fork", "--monotonic=100000", sonde.path,
                                   "trace", "--format", "json", "-U", f"{app}:leaf", "--", app])
    for count in 1, 2:
        tracing.wait_for_output("(?s)" + '"ustack".*' * count)
        tracing.write("\n")
    assert tracing.finish() == 0
    events = [json.loads(line) for line in tracing.stdout.splitlines() if '"ustack"' in line]
    assert [names(event)[:2] for event in events] == [["leaf", "made0"], ["leaf", "made1"]]


MANY = CHAIN + r"""
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    if (count == 1)
        return outer(1), 0;
    for (int round = 0; round < 2; round++) {
        for (int i = atoi(words[1]); i--; wait(0))
            if (!vfork())
                execl(words[0], words[0], NULL);
        printf("round %d\n", round); fflush(stdout);
        getchar();
    }
}"""


@pytest.mark.host
def test_one_stack_in_many_processes_is_one_row_and_memory_stays_flat(sonde, machine, program):
    app = program(MANY, BARE)
    tracer = sonde.spawn("trace", "--format", "folded", f"{app}:leaf count() by $ustack",
                         "--", app, "2500", env=reusing_memory())
    heap = []
    for number in range(2):
        tracer.wait_for_output(f"round {number}")
        heap.append(int(machine.read(f"/proc/{tracer.pid}/status").split("RssAnon:")[1].split()[0]))
        tracer.write("\n")
    tracer.wait()
    (row,) = [line for line in tracer.stdout.splitlines() if not line.startswith("round")]
    assert row.endswith(";main;outer;middle;leaf 5000")
    assert heap[1] - heap[0] < 500


@pytest.mark.host
@pytest.mark.parametrize("make", ["mkfifo(path, 0600)", "ftruncate(creat(path, 0600), 1L << 40)"],
                         ids=["fifo", "huge"])
def test_a_perf_map_that_cannot_be_read_only_leaves_its_frames_unnamed(sonde, program, make):
    event = jit_event(sonde, program, f"{make}; code(leaf);")
    assert [frame.get("symbol") for frame in event["ustack"][:3]] == ["leaf", None, "main"]


@pytest.mark.host
def test_huge_names_of_frames_are_cut_and_a_hole_in_a_perf_map_is_passed(sonde, program):
    event = jit_event(sonde, program, r"""
        FILE *map = fopen(path, "w");
        fseek(map, 1 << 20, SEEK_SET);
        fprintf(map, "\n%lx 8 %0100000d\n", (long)code, 0), fclose(map);
        relay(code);""", f"-Drelay={'x' * 9000}")
    assert [frame.get("symbol") for frame in event["ustack"][1:3]] == [
        letter * 8192 + "..." for letter in "0x"]
