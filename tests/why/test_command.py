"""What `sonde why` does on any kernel: selection, counts, seccomp and bad input."""
import re

import pytest

pytestmark = pytest.mark.host

APP = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    fsync(99);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter });
    fsync(99);
    for (int i = 0; i < 3; i++)
        chdir("/no/\\033[such");
    chdir("/");
    return 7;
}"""


def test_only_the_call_that_seccomp_refused_is_blamed_on_it(sonde, program):
    events = sonde.json("why", "-e", "fsync,chdir", run=program(APP), status=7)
    assert [(e["event"], e["error"], e.get("why", {}).get("denied_by")) for e in events] == [
        ("fsync", "EBADF", None), ("fsync", "EPERM", "seccomp")] + [("chdir", "ENOENT", None)] * 3
    assert ("no function probes" in events.stderr) == ("why" not in events[0])


@pytest.mark.core
@pytest.mark.vm
def test_the_origin_is_found_on_every_kernel_and_machine(sonde, program):
    app = program('#include <fcntl.h>\n#include <sys/stat.h>\n'
                  'int main(void) { mkdirat(AT_FDCWD, "/dev", 0); }')
    (event,) = sonde.json("why", "-e", "mkdirat", "--max-probes", "20", run=app)
    origin = "lookup_one_qstr_excl" if sonde.machine.name == "7.3" else "filename_create"
    assert (event["error"], event["why"]["origin"]) == ("EEXIST", origin)


@pytest.mark.parametrize("error", ["ENOENT", " -enoent", "2"])
def test_text_shows_each_selected_failure_once_with_a_count(sonde, program, error):
    text = sonde.run("why", "-e", "fsync,chdir", f"--error={error}", "--", program(APP)).stderr
    (line,) = re.findall(r"^\w+\(.*", text, re.M)
    assert re.fullmatch(r'chdir\(filename: "/no/.*such"\) = -1 ENOENT .* 3 times', line)
    assert "\033" not in text and "the last time" not in text


def test_text_shows_the_last_of_like_failures_too(sonde):
    text = sonde.run("why", "-e", "chdir", "--", "sh", "-c", "cd /no/a; cd /no/b; cd /no/c").stderr
    assert re.search(r'^chdir\(filename: "/no/a"\) .* 3 times$', text, re.M)
    assert text.endswith('  the last time: chdir(filename: "/no/c")\n')


def test_a_missing_interpreter_or_loader_is_named(sonde, program, scratch):
    foreign = program("int main(void) {}", ["-Wl,--dynamic-linker=/no/ld.so"])
    for name, head in ("crlf", b"#!/bin/sh\r\n"), ("nested", f"#! {foreign} -x\n".encode()):
        (scratch / name).write_bytes(head)
        (scratch / name).chmod(0o755)
    command = ["sh", "-c", f"./crlf; {foreign}; ./nested; ./absent; :"]
    events = sonde.json("why", "-e", "execve", run=command)
    assert [e.get("why", {}).get("missing_interpreter") for e in events] == [
        "/bin/sh\r", "/no/ld.so", "/no/ld.so", None]
    assert "  missing interpreter: /bin/sh\\r\n" in sonde.run("why", "--", *command).stderr
    assert "'/bin/sh\\r' is missing; the script's lines" in sonde.run("why", "./crlf").stderr


@pytest.mark.parametrize("flags, message", [
    (["--error", "O_CREAT"], "no error 'O_CREAT'"),
    (["--error", "0"], "no error '0'"),
    (["--error", "EPERM,EIO"], "one error"),
    (["-o", "why.pftrace"], "use text or json"),
])
def test_bad_options_are_refused(sonde, flags, message):
    refused = sonde.run("why", *flags, "--", "true")
    assert refused.returncode == 2 and message in refused.stderr
