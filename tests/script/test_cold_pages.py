"""A probe on a system call's entry reads strings from pages that were never touched."""

import re
from collections import Counter

import pytest

APP = r"""
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    static void *cold(const void *bytes, size_t size) {
        int fd = memfd_create("cold", MFD_CLOEXEC);
        write(fd, bytes, size);
        return mmap(0, size, PROT_READ, MAP_PRIVATE, fd, 0);
    }
    #define COLD(text) cold(text, sizeof(text))
    int main(int argc, char **argv) {
        if (argc > 1) return 0;
        syscall(SYS_mkdirat, -1, COLD("cold"), 1);
        syscall(SYS_mkdirat, -1, "warm", 2);
        syscall(SYS_mkdirat, -1, COLD("cold"), 3);
        syscall(SYS_mkdirat, -1, 0x10000, 4);
        syscall(SYS_nanosleep, cold(&(struct timespec){ 0, 50000000 }, 16), 0);
        execl(argv[0], "app", COLD("word"), NULL);
    }"""


@pytest.fixture(scope="module")
def app(program):
    return program(APP)


@pytest.fixture(scope="module")
def done(sonde, app):
    return sonde.run("script", "-qe", r"""
        t:syscalls:sys_exit_mkdirat { printf("exit %s\n", @name[tid]); delete(@name, tid); }
        t:syscalls:sys_enter_mkdirat {
            @hits++;
            printf("enter %d %s\n", args.mode, str(args.pathname));
            $path = args.pathname;
            @name[tid] = str($path, 5);
            @count[str($path)] = count();
        }
        t:syscalls:sys_enter_mkdirat /str(args.pathname) == "cold"/ { @modes = sum(args.mode); }
        t:syscalls:sys_enter_nanosleep { @start = nsecs; @asked = args.rqtp.tv_nsec; }
        t:syscalls:sys_exit_nanosleep { @slept = nsecs - @start; }
        t:syscalls:sys_enter_execve { join(args.argv); }""", "--", app, check=True)


def test_a_cold_string_is_printed_and_kept_before_the_exits_probe(done):
    assert re.findall(r"^e[nx].*", done.stdout, re.M) == [
        "enter 1 cold", "exit cold", "enter 2 warm", "exit warm", "enter 3 cold", "exit cold",
        "enter 4 ", "exit "]


def test_it_serves_as_a_key_and_in_a_predicate_and_each_hit_counts_once(done):
    assert {"@count[cold]: 2", "@count[warm]: 1", "@count[]: 1", "@hits: 4", "@modes: 4"} <= set(
        done.stdout.splitlines())


def test_only_the_wild_pointer_is_reported(done):
    assert re.findall(r"line (\d+): (\d+) value", done.stderr)[:4] == [
        ("5", "1"), ("7", "1"), ("8", "1"), ("10", "1")]
    assert "Lost" not in done.stderr


def test_the_time_is_that_of_the_entry(done):
    assert "@asked: 50000000" in done.stdout
    assert int(re.search(r"@slept: (\d+)", done.stdout)[1]) >= 50_000_000


def test_an_exec_has_its_cold_words(machine, done):
    if machine.name == "6.1":
        assert "line 13: 1 value could not be read" in done.stderr
    else:
        assert "app word" in done.stdout.splitlines() and "line 13" not in done.stderr


@pytest.mark.parametrize("action, text", [
    ("@p[tid] = args.pathname; print(str(@p[tid])); delete(@p, tid);", "cold"),
    ("@p[1] = 1; if (has_key(@p, 1)) { print(str(args.pathname)); } delete(@p, 1);", "cold"),
    ("@n += 2; @n++; if (@n == 3) { print(str(args.pathname)); }", "cold"),
    ("print(str(1 + (uint64)args.pathname));", "old")], ids=["kept", "found", "added", "sum"])
@pytest.mark.thorough("6.1", "6.12")
def test_the_way_to_a_cold_string_may_lead_through_maps_and_sums(sonde, app, action, text):
    script = f"t:syscalls:sys_enter_mkdirat /args.mode == 1/ {{ {action} }}"
    done = sonde.run("script", "-qe", script, "--", app, check=True)
    assert (done.stdout.splitlines()[0], done.stderr) == (text, "")


@pytest.mark.vm("6.12")
@pytest.mark.thorough
def test_a_hit_is_never_put_after_one_that_needs_its_map(sonde, app):
    done = sonde.run("script", "-qe", """
        t:syscalls:sys_enter_mkdirat { @mode[tid] = args.mode; @names[str(args.pathname)] = 1; }
        t:kmem:kmem_cache_alloc /@mode[tid]/ { @inside[@mode[tid]] = 1; }
        t:syscalls:sys_exit_mkdirat { delete(@mode, tid); }""", "--", app, check=True)
    assert sorted(re.findall(r"@inside\[(\d)", done.stdout)) == ["1", "2", "3", "4"]
    assert "values could not be read" in done.stderr


@pytest.mark.thorough
def test_every_kind_of_statement_takes_effect_once(sonde, app):
    done = sonde.run("script", "-qe", """
        let @seen = lruhash(1000);
        t:syscalls:sys_enter_mk* /strcontains(str(args.pathname), "col")/ {
            $began = nsecs(monotonic);
            while (@turns < args.mode) { @turns++; }
            for ($i : 0..args.mode) {
                for ($j : 0..@turns) { @stacks[ustack, kstack] = count(); @cells++; }
            }
            @seen[args.mode] = path(curtask.fs.root);
            for ($kv : @seen) { @walked++; }
            @deleted += (uint64)delete(@seen, 1);
            @series = tseries(1, 1h, 2, "sum");
            printf("%r %s\\n", buf(args.pathname, 4), comm);
            if (args.mode == 3) { exit(); }
        }
        end { clear(@stacks); clear(@series); }""", "--", app, check=True)
    assert done.stdout.split("\n") == [
        "cold app", "cold app", "", "", "@cells: 10", "@deleted: 1", "@seen[3]: /", "@turns: 3",
        "@walked: 2", ""]


@pytest.mark.vm("6.12")
@pytest.mark.thorough
def test_a_hit_whose_call_outlasts_the_script_counts_as_lost(sonde, program):
    app = program(APP.replace("0, 50000000", "3, 0"))
    done = sonde.run("script", "-qe", """
        t:syscalls:sys_enter_nanosleep { print(args.rqtp.tv_sec); }
        t:syscalls:sys_enter_nanosleep { exit(); }""", "--", app, check=True)
    assert not done.stdout.strip() and "Lost 1 events" in done.stderr


CROWD = r"""
    #include <linux/userfaultfd.h>
    #include <pthread.h>
    #include <sys/ioctl.h>
    #include <sys/mman.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static _Alignas(4096) char text[4096] = "slow";
    static void *call(void *path) { return (void *)syscall(SYS_mkdirat, -1, path, 1); }
    int main(void) {
        long page = (long)mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        long fd = syscall(SYS_userfaultfd, 0);
        pthread_t threads[100];
        struct uffd_msg fault;
        if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) ||
            ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register){ { page, 4096 }, 1 })) return 1;
        for (int i = 0; i < 100; i++) {
            pthread_create(&threads[i], 0, call, (void *)page);
            read(fd, &fault, sizeof(fault));
        }
        call((char[]){ "warm" });
        ioctl(fd, UFFDIO_COPY, &(struct uffdio_copy){ page, (long)text, 4096 });
        for (int i = 0; i < 100; i++) pthread_join(threads[i], 0);
    }"""


@pytest.mark.thorough("6.1", "6.12")
def test_every_string_is_read_while_many_threads_wait_for_a_page(sonde, program):
    done = sonde.run("script", "-qe", 't:syscalls:sys_enter_mkdirat { printf("<%s>", '
                     "str(args.pathname)); }", "--", program(CROWD), check=True)
    # Debian's 7.3 skips a program for all other tasks on a CPU while it is preempted there.
    skipped = re.search(r"(\d+) events? \w+ lost: the kernel skips", done.stderr)
    assert not done.stderr or (skipped and sonde.machine.name == "7.3")
    assert Counter(re.findall("<(.*?)>", done.stdout)) == {
        "warm": 1, "slow": 100 - (int(skipped[1]) if skipped else 0)}
