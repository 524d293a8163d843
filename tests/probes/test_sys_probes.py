"""The `sys` library: system calls in the probe language, with no kprobes."""

import pytest

OPENS = r"""
    #include <fcntl.h>
    #include <sys/mman.h>
    #include <time.h>
    #include <unistd.h>
    int main(void) {
        int fd = memfd_create("path", 0);

        write(fd, "/untouched.conf", 16);
        open("/missing.conf", O_RDONLY);
        open("/missing.txt", O_RDONLY);
        open(mmap(0, 4096, PROT_READ, MAP_PRIVATE, fd, 0), O_RDONLY);
        open("/dev/null", O_WRONLY | O_CREAT, 0640);
        nanosleep(&(struct timespec){ 0, 12345 }, 0);
    }"""


def test_parameters_by_name_at_entry_and_return(sonde, program):
    events = sonde.trace(
        'r:sys:openat (retval == -ENOENT && filename ~ "*.conf") "r %s", filename',
        'sys:openat (filename ~ "/un*") "p %s %d", filename, dfd',
        'sys:open* (flags & O_CREAT) "%v %o", flags, mode',
        'sys:clock_nanosleep "%lld", rqtp->tv_nsec', run=program(OPENS, "-D_GNU_SOURCE"))
    assert sorted(event["message"] for event in events) == [
        "12345", "WRONLY|CREAT 640", "p /untouched.conf -100", "r /missing.conf",
        "r /untouched.conf"]
    assert "predicate" not in events.stderr


def test_a_probe_with_no_action_prints_the_decoded_call(sonde, program):
    app = program(OPENS, "-D_GNU_SOURCE")
    events = sonde.trace('sys:openat (filename ~ "/*.conf")', run=app)
    assert [(event["fields"]["filename"], event["error"]) for event in events] == [
        ("/missing.conf", "ENOENT"), ("/untouched.conf", "ENOENT")]

    (event,) = sonde.trace("r:sys:openat (retval >= 0 && mode == 0640)", run=app)
    assert event["fields"]["filename"] == "/dev/null" and event["ret"] > 2


def test_a_filter_selects_the_calls_that_have_its_names(sonde, program):
    events = sonde.syscalls("--filter", 'filename ~ "/missing*" || filename ~ "/untou*"',
                            run=program(OPENS, "-D_GNU_SOURCE"))
    assert [event["fields"]["filename"] for event in events if "fields" in event] == [
        "/missing.conf", "/missing.txt", "/untouched.conf"]


def test_a_32_bit_call_is_found_by_its_name(sonde, program):
    app = program("#include <unistd.h>\nint main(void) { dup2(-5, 77); }", "-m32")
    (event,) = sonde.trace("r:sys:dup2 newfd, retval", run=app)
    assert event["fields"] == {"newfd": 77, "retval": -9}


@pytest.mark.host
def test_a_recording_takes_the_same_filter(sonde, program, scratch):
    app = program(OPENS, "-D_GNU_SOURCE")
    sonde.run("record", "-o", scratch / "run", "sys:*", "--", app, check=True)

    def names(predicate):
        return [event["fields"].get("filename", event["event"])
                for event in sonde.json("report", scratch / "run", "--filter", predicate)]

    assert names('filename ~ "*.conf" && retval == -ENOENT') == ["/missing.conf", "/untouched.conf"]
    assert names('flags & O_CREAT && filename[1] == \'d\' && $comm == "app"') == ["/dev/null"]
    assert names("rqtp->tv_nsec == 12345") == ["clock_nanosleep"]
    refused = sonde.run("report", scratch / "run", "--filter", "filenmae != 0")
    assert refused.returncode == 1 and "fits no event" in refused.stderr


@pytest.mark.host
@pytest.mark.parametrize("path, status", [("/bin/true", 0), ("/no/such/program", 1)])
def test_an_exec_has_its_path_from_an_untouched_page(machine, sonde, program, path, status):
    if b"btf_trace_sched_prepare_exec" not in machine.read_bytes("/sys/kernel/btf/vmlinux"):
        pytest.skip("nothing fires between an exec's read of its path and the new program")
    app = program(f"""
        #include <unistd.h>
        static const struct {{ char before[1 << 20], path[1 << 20]; }} cold = {{ "", "{path}" }};
        int main(void) {{ execl(cold.path, "name", NULL); return 1; }}""")
    events = sonde.trace('sys:execve "%s", filename', run=app, status=status)
    assert [event["message"] for event in events] == [str(app), path]
