"""Every command of the README and the cookbook runs, and answers its question."""

import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

SERVER = r"""
    #include <arpa/inet.h>
    #include <fcntl.h>
    #include <netinet/tcp.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    struct request { const char *url; int size; };
    int parse(const char *token, int depth);
    int handle(struct request *request) { free(malloc(3 << 20)); return -parse(request->url, 2); }

    int main(void) {
        struct sockaddr_in address = { AF_INET, htons(8080), { htonl(INADDR_LOOPBACK) } };
        int listener = socket(AF_INET, SOCK_STREAM, 0), ends[2];
        char bytes[64];

        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
        bind(listener, (struct sockaddr *)&address, sizeof(address));
        listen(listener, 1);
        pipe(ends);
        signal(SIGUSR1, SIG_IGN);
        while (getchar() != EOF) {
            int file = open("/etc/passwd", O_RDONLY), client = socket(AF_INET, SOCK_STREAM, 0);

            read(file, bytes, sizeof(bytes));
            open("/etc/server.conf", O_RDONLY);
            unlink("/run/server.lock");
            raise(SIGUSR1);
            connect(client, (struct sockaddr *)&address, sizeof(address));
            setsockopt(client, IPPROTO_TCP, TCP_KEEPCNT, &(int){ -1 }, sizeof(int));
            write(client, "hello", 5);
            close(accept(listener, 0, 0)), close(client), close(file);
            if (!fork())
                usleep(200000), write(ends[1], "", 1), execl("/bin/true", "true", "child", NULL);
            read(ends[0], bytes, 7);
            wait(NULL);
            handle(&(struct request){ "/index", 9 });
            puts("served"), fflush(stdout);
        }
    }"""
PARSE = "int parse(const char *token, int depth) {" + "\n" * 71 + "return depth; }"

# What the output must match, by a part of the command.
ANSWERS = {
    "--failure -e %file": r"ld\.so\.preload.* ENOENT",
    "r:sys:openat filename": r'filename="/etc/passwd" flags=RDONLY retval=\d',
    '"*.conf"': r"server +openat +/etc/server\.conf",
    "unlink*": r'unlink\(pathname: "/run/server\.lock"',
    "$latency > 1ms": r'path\(file\)="pipe:\[\d+\]" count=7 retval=1',
    "sum(retval)": r"/etc/passwd +64",
    "do_sys_openat2": r"do_sys_openat2 +-2\n(.*\n)*.*__x64_sys_openat",
    "-e execve": r'argv: \["true", "child"\]',
    "-y -p": r"read\(fd: 0<.*\) \.\.\.",
    "--duration 1": r"read\(fd: \d+<pipe:.*count: 7\b",
    "syscalls -s": r"connect +1 +0",
    "signal_generate": r"10 to server",
    "count() by $kstack": r"pipe_read",
    "-e connect": r"connect\(.*8080",
    "r::tcp_": r"tcp_setsockopt +retval=-22",
    "tcp_sendmsg": r"127\.0\.0\.1 +8080 +5",
    "list ./server": r"struct request \*request",
    "*request": r'url: "/index", size: 9',
    "request->url": r'"/index" retval=-2',
    "parse.c@72": r'token="/index" depth=2',
    "handle hist": r"\[[\d.]+\w?s, .*\) +1 ",
    "-U 'c:malloc": r"arg1=3145728\n.*malloc.*\n.*handle.*\n.*main",
    "folded": r"main;handle;\w*malloc.* 3145728",
    "by $comm": r"server",
    "record -o": r"built",
    "perfetto": r'"name":"execve"',
    "c:open": r"cat +open +/etc/hostname 0",
}


def shown_commands():
    """Each line of a script but its comments, and each line after a prompt."""
    pages = (ROOT / "docs/cookbook.md").read_text() + (ROOT / "README.md").read_text()
    for kind, block in re.findall(r"```(\w*)\n(.*?)```", pages, re.S):
        yield from re.findall(r"^\$ (.*)" if kind == "console" else r"^([^#\n]+)", block, re.M)


SHOWN = list(dict.fromkeys(line.strip() for line in shown_commands()))
COMMANDS = [line.removeprefix("sonde ") for line in SHOWN if line.startswith("sonde ")]


def test_no_command_escapes_the_tests():
    assert len(COMMANDS) >= 25
    # The first is run below, and the second is this run.
    assert [line for line in SHOWN if not line.startswith("sonde ")] == ["./dev demo", "./dev test"]


@pytest.mark.host
def test_the_demo_traces_and_names_the_packages_on_another_distribution(machine, build, scratch):
    for name in "dev", "packages.txt":
        shutil.copy(ROOT / name, scratch)
    (scratch / "build").symlink_to(build)
    (scratch / "os-release").write_text("ID=fedora\n")
    # The build under test must stay as it is, so its tools do nothing.
    done = machine.run(["unshare", "--mount", "bash", "-ec", """
        mount --bind os-release /etc/os-release
        meson() { :; }; ninja() { :; }
        export -f meson ninja
        ./dev demo"""])
    assert re.search(r"equivalents of: .*\bclang .*\blibbpf-dev ", done.stderr)
    assert re.search(ANSWERS["c:open"], done.stdout)


@pytest.fixture(scope="module")
def server(program):
    app = program(SERVER, "-w", name="server", files={"parse.c": PARSE})
    (app.parent / "Makefile").write_text("all:\n\t@echo built\n")
    return app


@pytest.mark.vm("6.12")
@pytest.mark.parametrize("line", COMMANDS)
def test_command_answers_its_question(sonde, machine, server, line):
    (answer,) = [answer for part, answer in ANSWERS.items() if part in line]
    if " -- " in line or line.startswith(("list", "report")):
        done = sonde.run(*shlex.split(line), cwd=server.parent)
    else:
        running = machine.spawn([server])
        running.write("1")
        running.wait_for_output("served")
        done = sonde.spawn(*shlex.split(line.replace("1234", str(running.pid))), cwd=server.parent)
        sonde.wait_until_attached(done)
        if "-y -p" in line:
            done.wait_for_output(answer, stream="stderr")
        running.write("2")
        running.wait_for_output(r"served\nserved")
        done.signal(signal.SIGINT)
    assert done.wait() == 0
    saved = re.search(r"-o (\S+\.json)", line)
    output = machine.read(server.parent / saved[1]) if saved else done.stdout + done.stderr
    assert re.search(answer, output)
