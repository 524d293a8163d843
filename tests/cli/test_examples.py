"""The commands of the reference pages run, in each page's order, and show what the page shows.

They run in a guest, since many of them trace the whole machine.
"""

import re
import shutil
import signal
from pathlib import Path

import pytest
from pages import ROOT, SYNOPSIS, server_build, shown_commands

from harness.images import PATH
from harness.probing import tool

# These have tests of their own.
LESSONS = "cookbook", "tutorial"
COMMANDS = {page.stem: commands for page in sorted(ROOT.glob("docs/*.md"))
            if page.stem not in LESSONS
            and (commands := [shown for shown in shown_commands(page)
                              if not SYNOPSIS.search(shown[0])])}

# By a part of a command, what both its output and the page's copy of that must match.
ANSWERS = {
    "doctor": r"uprobes +yes +user functions and USDT probes",
    "'vfs_read*'": r"vfs_read\(struct file \*file, char \*buf, size_t count, loff_t \*pos\)",
    "list t:sched": r"char prev_comm\[16\]\n +pid_t prev_pid",
    "--max-overhead 5": r"took off ./calls:work [\d.]+ s into the run(.*\n)+count\(\)\n +\d+",
    "report run1 --failure": r'make/\d+ access\(filename: "/etc/ld.so.preload", mode: R_OK\)',
    "-e openat,read --table": r"FUNC +\$comm +count\(\) +max\(\$latency\)\n(.*\n)*openat +make +\d",
    "server:cache_add": r"@bytes\[server,\s+cache_add\+0\s+handle\+\d+\s+main\+\d+\s+\]: 3680",
    "uprobe:c:malloc": r"Attached 2 probes(.*\n)*@bytes\[sleep\]:\n(.*\n)*\[\d+, \d+\) +\d+ \|@",
    "view --follow": r"following session 'demo' until it is destroyed",
    "strace -f -T": r'\[pid +\d+\] write\(1, "hi\\n", 3\) += 3 <0\.\d+>(.*\n)+.*exited with 3',
    "--process-tree": r"env LANG=C gcc -c a.c\n(.*\n)+.* as --64 .*\n.* \(sh\) +\[exited with 1\]",
    "threads -p": r"Deadlock: none of these threads can go on.\n.* waits for the mutex at .* held",
    "funclatency": r"@nsecs\[config_load\]:\n\[\w+, \w+\) +\d+ \|@",
    "memleak -- ": r"@bytes\[server,\s+cache_add\+\d+\s[^]]*_start\+\d+\s+\]: \d+",
    "request->url, retval": r'handle +request->url="/gone" retval=-2 \(ENOENT\)',
    "max($latency) by $comm' -- sh": r"\$comm +count\(\) +sum\(retval\) .*\n(.*\n)*cat +\d+ +\d+",
    "flagz": r"'flagz' is not known in openat; did you mean 'flags'\?\n.*\n +\^~~~~",
    "tree './server": r"\* handle\((.*\n)+.* usleep\(useconds: 20000\) = 0\n.* sys:clock_nanosleep",
    "--snapshot-on": r"wrote slow/snapshot-\d+-\d+-0",
    "report slow/": r"clock_nanosleep\(.* 130000000\}\) = 0\n.* trigger\(request=60 \$latency=",
    "list-triggers": r"- name: slow\n(.*\n)+ +snapshot-session demo, once-per:10s: \d done",
    "app::find": r'find +name="some text" id=1 retval=Ok\(2\)\n.* retval=Err\(NotFound\)',
    "why -e": r"tcp_set_congestion_control += -ENOENT +the error began here",
}

# Those that do not end with status 0: the traced command's own, a mistake's, or Ctrl-C's.
STATUSES = {"exit 3": 3, "(false)": 1, "flagz": 1, "getname_flags@": 1,
            "--follow": -signal.SIGINT}

# What a page takes for granted before a command.
BEFORE = {
    "report run1 --failure": "[ -d run1 ] || sonde record -o run1 'sys:*' t:sched:sched_switch "
                             "-- make",
    "report after": "cp -r before after",
    "start --unit": "sonde session create demo -o next; sonde session enable-event -k --syscall -a",
    "disable-rotation": "sonde session stop",
    "session load": "sonde session destroy",
    "app::find": "cp find app",
    "sys:fsync": "cp calls app",
    "./configure": "cp /bin/true configure",
}

FILES = {
    "Makefile": "all:\n\t@echo built\n",
    "a.c": "int a;\n",
    "big.tar": "0123456789\n" * 100_000,
    "job.h": "struct job { int flags; const char *name; };\n#define URGENT 1\n",
    "slow.bt": 'begin { print(($1, str($2), getopt("slow", 1), getopt("verbose"))); }\n',
    "app.rs": """
        enum Failure { NotFound, Empty }
        fn find(name: &str, id: u32) -> Result<u32, Failure> {
            match (name, id) {
                ("", _) => Err(Failure::Empty),
                (_, 1) => Ok(2),
                _ => Err(Failure::NotFound),
            }
        }
        fn main() { let _ = (find("some text", 1), find("so", 2)); }""",
}


def lookup(table, command, default=None):
    return next((value for part, value in table.items() if part in command), default)


def test_every_output_on_the_pages_has_an_answer():
    shown = [(command, output) for commands in COMMANDS.values() for command, output in commands]
    assert [part for part in (*ANSWERS, *STATUSES, *BEFORE)
            if not any(part in command for command, _ in shown)] == []
    assert [command for command, output in shown if len(output.strip().splitlines()) > 1
            and not re.search(lookup(ANSWERS, command, "(?!)"), output)] == []


class Desk:
    """A folder with the programs and files that the pages name, and a server that runs."""

    def __init__(self, machine, sonde, build, scratch):
        self.machine, self.sonde, self.scratch = machine, sonde, scratch
        self.environment = {"PATH": f"{build}:{PATH}", "HOME": scratch}
        self.server = machine.spawn(["./server"])
        self.served = 0
        self.serve()
        self.run("git init -q", check=True)

    def run(self, script, **options):
        return self.machine.run(["bash", "-c", script], env=self.environment, **options)

    def serve(self):
        self.served += 1
        self.server.write("b")
        self.server.wait_for_output(rf"(served\n){{{self.served}}}")

    def follow(self, command):
        self.run(lookup(BEFORE, command, ""), check=True)
        command = re.sub(r"snapshot-\d+-\d+-0", "snapshot-*-0", command)
        for unit in re.findall(r"--unit (\w+)", command):
            group = f"/sys/fs/cgroup/system.slice/{unit}.service"
            self.run(f"mkdir -p {group}; echo {self.server.pid} >{group}/cgroup.procs", check=True)
        is_stuck = command.startswith("threads")
        target = self.machine.spawn(["./server", "stuck"]) if is_stuck else self.server
        command = re.sub(r"-p \d+", f"-p {target.pid}", command)
        if is_stuck:
            self.machine.wait_until(lambda: "Deadlock" in self.sonde.run(*command.split()).stdout)
        if not waits_for_ctrl_c(command):
            return self.run(f"sonde {command}", input="1", check=False)
        # No length of time is sure to be enough on a loaded machine.
        command = re.sub(r"--for \w+", "--for 3600s", command)
        tracing = self.machine.spawn(["bash", "-c", f"exec sonde {command}"], env=self.environment)
        if "--follow" in command:
            tracing.wait_for_output("following", stream="stderr")
        else:
            self.sonde.wait_until_attached(tracing)
        self.serve()
        tracing.signal(signal.SIGINT)
        tracing.wait()
        return tracing


def waits_for_ctrl_c(command):
    traces = re.match(r"trace|syscalls|profile|record|tree|tool \w|strace .*-p |"
                      r"session view --follow", command)
    return traces and not re.search(r" -- |--help|getname_flags@", command)


@pytest.mark.vm("6.12")
@pytest.mark.thorough
@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_of_a_page_run(machine, sonde, build, program, scratch, page):
    shutil.copy(server_build(program), scratch)
    app = program(Path(__file__).with_name("examples_app.c").read_text())
    for name in "app", "calls":
        shutil.copy(app, scratch / name)
    for name, text in FILES.items():
        (scratch / name).write_text(text)
    if page == "values":
        tool("rustc", "-g", "-Awarnings", "-o", scratch / "find", scratch / "app.rs")

    desk = Desk(machine, sonde, build, scratch)
    for command, _ in COMMANDS[page]:
        done = desk.follow(command)
        assert done.returncode == lookup(STATUSES, command, 0), done
        assert re.search(lookup(ANSWERS, command, ""), done.stderr + done.stdout), done
