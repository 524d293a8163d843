"""Every recipe of the cookbook answers its question. -s prints its output, for the page."""

import re
import shlex
import signal

import pytest
from pages import ROOT, server_build, shown_commands

RECIPES = dict(shown_commands(ROOT / "docs/cookbook.md"))

# What both the real output and the one on the page must match, by a part of the command.
ANSWERS = {
    "profile -p 1234\n": r"\d%.* compress \[server\]",
    "cpu.html": r"compress",
    "--off-cpu": r"ASLEEP IN\n(.*\n)*.*\d%.* helper_run: read ",
    "tree './server": r"\* handle\((.*\n)+.* search\((.*\n)+.* sys:clock_nanosleep",
    "--duration 1": r"\( *\d\d+\.\d+ ms\): server/\d+ clock_nanosleep\(.*: 20000000\}",
    "syscalls -s": r"connect +1 +0",
    "--process-tree": r"\d+ +make\n.*\d+ +echo built",
    "handle hist": r"\[[\d.]+\w?s, .*\) +\d ",
    "hist($latency) by $comm": r"server",
    "--top 5 'r:sys": r"p99.*\n(.*\n)*server +\d",
    "threads -p": r"Deadlock.*\n +server/\d+ waits for the mutex at \w+, held by server/",
    "-y -p": r"read\(fd: 0<.*\) \.\.\.",
    "count() by $kstack": r"pipe_read",
    "-e %file -- cat": r"ld\.so\.preload.* ENOENT",
    "why -e": r"do_tcp_setsockopt(.*\n)*.*-EINVAL +the error began here",
    "r::tcp_": r"tcp_setsockopt +retval=-22",
    "SIGSEGV": r"sig=11\n +handle\+\w+ \[server\] at \S+:\d+\n +main",
    "request->url, retval": r'"/gone" retval=-2',
    "strace": r'openat\(AT_FDCWD, "/etc/server\.conf", O_RDONLY\) += -1 ENOENT',
    "r:sys:openat filename": r'filename="/etc/passwd" flags=RDONLY retval=\d',
    '"*.conf"': r"server +openat +/etc/server\.conf",
    "unlink*": r'unlink\(pathname: "/run/server/old\.lock"',
    "$latency > 1ms": r'path\(file\)="pipe:\[\d+\]" count=7 retval=1',
    "sum(retval) by path": r"/etc/passwd +64",
    "do_sys_openat2": r"do_sys_openat2 +-2\n(.*\n)*.*__x64_sys_openat",
    "execsnoop": r"/bin/true +true child",
    "args->sig": r"10 to server",
    "tcpconnect": r"server +127\.0\.0\.1 +\d+ +127\.0\.0\.1 +\d+ +\d+ ok",
    "tcp_sendmsg": r"127\.0\.0\.1 +\d+ +5\b",
    "memleak": r"cache_add(.*\n)+\]: 3680",
    "fdleak": r"config_load(.*\n)+\]: 1\b",
    "-U 'c:malloc": r"arg1=3145728\n.*malloc.*\n.*search.*\n.*handle",
    "folded": r"main;handle;search;\w*malloc.* 3145728",
    "list ./server": r"struct request \*request",
    "*request": r'url: "/index", size: 512',
    "parse.c@72": r'token="/index" depth=2',
    "script": r"@bytes\[/index\]: 1536",
    "record -o run1": r"built",
    "report run1 --failure": r"make/\d+ .* ENOENT",
    "--table": r"openat +make +\d",
    "perfetto": r'"name":"execve"',
    "--snapshot-on": r"wrote slow/snapshot-",
}


def answer_of(line):
    (answer,) = [answer for part, answer in ANSWERS.items() if part in line + "\n"]
    return answer


def saved_file(line):
    return next(iter(re.findall(r"-o (\S+\.(?:json|html))", line)), None)


def where(line):
    """A guest is needed to trace everyone, to probe kernel functions or to know a kernel's pid."""
    is_confined = re.search(r"^(list|report) | -- | -p ", line)
    if is_confined and not re.search("^why |prev_pid", line):
        return [pytest.mark.host]
    return [pytest.mark.vm("6.12"), pytest.mark.thorough]


def test_the_page_shows_each_answer():
    assert sorted(map(answer_of, RECIPES)) == sorted(ANSWERS.values())
    assert [line for line, shown in RECIPES.items()
            if not saved_file(line) and not re.search(answer_of(line), shown)] == []


@pytest.fixture(scope="module")
def server(program):
    app = server_build(program)
    (app.parent / "Makefile").write_text("all:\n\t@echo built\n")
    return app


def run_beside_a_server(sonde, machine, server, line):
    running = machine.spawn([server])
    running.write("1")
    running.wait_for_output("served")
    # Ctrl-C ends it, since no length of time is sure to be enough on a loaded machine.
    words = shlex.split(re.sub(r"--for \w+", "--for 3600s", line.replace("1234", str(running.pid))))
    done = sonde.spawn(*words, cwd=server.parent)
    sonde.wait_until_attached(done)
    if "-y -p" in line:
        done.wait_for_output(answer_of(line), stream="stderr")
    if "SIGSEGV" in line:
        running.write("c")
        return done
    running.write("b" if line.startswith("profile -p") else "2")
    running.wait_for_output(r"served\nserved")
    if "--snapshot-on" in line:
        done.wait_for_output(answer_of(line), stream="stderr")
    done.signal(signal.SIGINT)
    return done


def run_on_a_deadlock(sonde, machine, server, line):
    words = line.replace("1234", str(machine.spawn([server, "stuck"]).pid)).split()
    machine.wait_until(lambda: "Deadlock" in sonde.run(*words).stdout)
    return sonde.run(*words)


@pytest.mark.parametrize("line", [pytest.param(line, marks=where(line), id=line.split("\n")[0])
                                  for line in RECIPES])
def test_recipe_answers_its_question(sonde, machine, server, scratch, line):
    folder = scratch if "run1" in line else server.parent
    if "run1" in line:
        (scratch / "Makefile").write_text((server.parent / "Makefile").read_text())
    if line.startswith("report"):
        (recording,) = [other for other in RECIPES if other.startswith("record -o run1")]
        sonde.run(*shlex.split(recording), check=True)

    if line.startswith("threads"):
        done = run_on_a_deadlock(sonde, machine, server, line)
    elif " -- " in line or line.startswith(("list", "report")):
        done = sonde.run(*shlex.split(line), cwd=folder)
    else:
        done = run_beside_a_server(sonde, machine, server, line)
    status = done.wait()
    print(f"\n$ sonde {line}\n{done.stdout}{done.stderr}")
    assert status == 0
    saved = saved_file(line)
    output = machine.read(folder / saved) if saved else done.stdout + done.stderr
    assert re.search(answer_of(line), output)
