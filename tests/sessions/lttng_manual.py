"""Runs the examples of LTTng 2.13's manual pages, and has its schemas judge the XML.

LTTNG_TOOLS names a folder into which Debian's lttng-tools and liblttng-ctl0 are unpacked, and that
also holds mi-lttng-4.1.xsd from LTTng's source. It needs man and xmllint.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

TOOLS = Path(os.environ["LTTNG_TOOLS"])
OTHER_DOMAIN = re.compile(r"--(userspace|jul|log4j|python)\b|--type=(user|python)\b")
RELAY = re.compile(r"(net|tcp)://|--live")

# An example gets a new session, unless it is one of these, and then whatever its words need.
SESSIONLESS = re.compile(r"lttng (create|add-trigger|remove-trigger|list --kernel)")
NEEDS = {
    "disable-channel": "lttng enable-channel -k my-channel,little,box",
    "disable-event": "lttng enable-event -k --syscall pipe2,eventfd",
    "disable-rotation": "lttng enable-rotation --timer 1h --size 1G",
    r"list .*channel0": "lttng enable-channel -k channel0",
    r"lttng (start|stop|clear|rotate|regenerate|view|snapshot record)":
        "lttng enable-channel -k channel0",
    r"lttng (stop|clear|rotate|regenerate|view|snapshot record)": "lttng start",
    r"add-output": "lttng snapshot del-output 1",
    r"load": "lttng save; lttng save -o /path/to/sessions\n"
             "cp /path/to/sessions/my-session.lttng /path/to/sessions.lttng; lttng destroy",
    r"remove-trigger": "lttng add-trigger --name my-trigger --type kernel --name sched_process_exit"
                       " --action notify",
    r"track .*1728": "for pid in 1728 3775; do [ -d /proc/$pid ] || {\n"
                     "echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid; sleep 9999 >&- 2>&- & }\n"
                     "done; lttng track -k --pid 1728,3775",
    r"usb_disconnect": "modprobe usbcore",
}
PRELUDE = """
mkdir -p /path
echo mireille:x:1234:1234::/:/bin/sh >>/etc/passwd
printf '#!/bin/sh\\ntest -f "$3/kernel/metadata"' >/usr/bin/my-reader; chmod +x /usr/bin/my-reader
"""
CLEAN_UP = """
lttng destroy -a
for name in $(ls $SONDE_SESSION_DIR/.triggers); do lttng remove-trigger $name; done
rm -rf $LTTNG_HOME /path/*
"""


def examples():
    for page in sorted(TOOLS.glob("usr/share/man/man1/lttng-*.1.gz")):
        text = subprocess.run(["man", "-l", page], capture_output=True, text=True, check=True,
                              env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"}).stdout
        text = re.sub(r"\\\n\s*", "", text.partition("\nEXAMPLES\n")[2])
        for command in re.findall(r"^\s*[$#] (lttng .*)", text, re.MULTILINE):
            # This page has the name of its opposite in its examples, which LTTng refuses too.
            if "enable-rotation" in page.name:
                command = command.replace("disable-rotation", "enable-rotation")
            yield command


def script_for(number, command):
    name = "monk" if "monk" in command else "my-session"
    mode = "--snapshot" if "lttng snapshot" in command else ""
    lines = ["true" if SESSIONLESS.match(command) else f"lttng create {name} {mode}"]
    lines += [setup for words, setup in NEEDS.items() if re.search(words, command)]
    setup = "\n".join(lines)
    return (f"({setup}\n) >setup-{number} 2>&1\n"
            f"({command}) >output-{number} 2>&1; echo $? >status-{number}\n"
            f"({CLEAN_UP}) >/dev/null 2>&1\n")


@pytest.mark.vm("6.12")
@pytest.mark.timeout(1200)
def test_the_kernel_examples_run(machine, build, scratch):
    found = list(examples())
    kernel = [command for command in found if not OTHER_DOMAIN.search(command)]
    local = [command for command in kernel if not RELAY.search(command)]
    (scratch / "script").write_text(
        f'cp {build}/sonde /dev/shm/; lttng() {{ /dev/shm/sonde session "$@"; }}\n'
        "export SONDE_SESSION_DIR=/dev/shm/examples LTTNG_HOME=/dev/shm/home\n"
        + PRELUDE + "".join(script_for(*example) for example in enumerate(local)))
    machine.run(["sh", "script"], timeout=1200)

    failed = {command: (scratch / f"output-{number}").read_text()
              for number, command in enumerate(local)
              if (scratch / f"status-{number}").read_text() != "0\n"}
    print(f"\n{len(found)} examples: {len(found) - len(kernel)} of other domains, "
          f"{len(kernel) - len(local)} for a relay daemon, "
          f"{len(local) - len(failed)} of the other {len(local)} ran")
    # An emulated CPU counts no cache misses.
    failed = {command: output for command, output in failed.items()
              if "this machine has no counter for perf:cpu:cache-misses" not in output}
    assert len(local) > 50 and not failed, "\n".join(map(": ".join, failed.items()))


@pytest.mark.host
def test_the_schemas_take_the_xml(shell, machine, app, scratch):
    def judge(schema, path):
        (found,) = TOOLS.rglob(schema)
        done = subprocess.run(["xmllint", "--noout", "--schema", found, path], text=True,
                              capture_output=True)
        assert done.returncode == 0, done.stderr

    pid = machine.spawn([app]).pid
    trigger = f"add-trigger --pid {pid} --condition event-rule-matches"
    commands = [
        "create a -o a", f"track -k --pid {pid}", "track -k --uid 0", "untrack -k --gid --all",
        "track -k --gid --all", "enable-channel -k c,d --switch-timer 1000",
        "disable-channel -k d", "enable-event -k -c c sched_switch -f 'prev_prio < 3'",
        "enable-event -k --syscall read,close", "disable-event -k --syscall close",
        "enable-event -k --userspace-probe marker:mark f", "enable-event --spec sys:dup s",
        "enable-event -k --userspace-probe sdt:marker:app:marked u",
        "add-context -k -t procname -t callstack-kernel", "enable-rotation --timer 1h --size 1G",
        "start", "rotate", "clear", "regenerate metadata", "regenerate statedump",
        "metadata regenerate", "status", "list a", "list a --domain", "stop",
        "create b --snapshot -o b", f"track -k --pid {pid}", "enable-event -k --syscall read",
        "start", "snapshot record", "snapshot del-output 1", "snapshot add-output -m 1M b",
        "snapshot list-output", "list", "save -o saved", "set-session a", "disable-rotation --size",
        f"{trigger} --type syscall:exit --name read --action notify --action stop-session a",
        f"{trigger} --type kernel --name sched_switch --action snapshot-session b -m 1M "
        "--rate-policy once-after:999", f"{trigger} --spec sys:dup --action start-session a",
        f"{trigger} --type kernel:uprobe --location marker:mark --action rotate-session a",
        f"{trigger} --type kernel:uprobe --location sdt:marker:app:marked --action notify",
        "list-triggers", "remove-trigger trigger0", "destroy -a", "load -i saved a",
        "list -k --fields", "list -k --syscall"]
    for number, command in enumerate(commands):
        shell(f"lttng --mi xml {command} >answer-{number}.xml")
        judge("mi-lttng-4.1.xsd", scratch / f"answer-{number}.xml")
    for name in "ab":
        judge("session.xsd", scratch / f"saved/{name}.lttng")
    print(f"\n{len(commands)} answers and 2 saved sessions are valid")
