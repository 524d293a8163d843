"""Installs sonde in each way and traces with it. Run by `./dev package --check`.

Everything is installed in a guest, whose changes are thrown away, with the checkout hidden.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import images

CHECKOUT = Path(__file__).resolve().parents[2]
DIST = CHECKOUT / "build/dist"
SERIES = images.USUAL_KERNEL

pytestmark = pytest.mark.timeout(3600)

PYTHON_USER = """
import sonde, tracecruncher.ftracepy as ft
assert "sched" in ft.available_event_systems()
with sonde.trace("t:sched:sched_process_exec args->filename", command=["/bin/true"]) as events:
    print(*(event.fields["args->filename"] for event in events))
"""

C_USER = """
#include <sonde.h>
#include <stdio.h>

int main(void)
{
    const char *probes[] = { "t:sched:sched_process_exec", NULL }, *argv[] = { "true", NULL };
    struct sonde_options options = { .size = sizeof(options), .command = argv };
    const struct sonde_event *event;
    struct sonde *sonde;

    if (sonde_trace(probes, &options, &sonde) || sonde_start(sonde))
        return 1;
    while (!sonde_next(sonde, -1, &event) && event)
        puts(sonde_event_comm(event));
    sonde_close(sonde);
}
"""


def run(*argv, cwd=None):
    subprocess.run(argv, cwd=cwd, check=True)


@pytest.fixture
def guest(boot):
    guest = boot(SERIES)
    guest.run(["mount", "-t", "tmpfs", "nothing", CHECKOUT])
    return guest


def check_command(guest, command="sonde"):
    def trace(*args):
        text = guest.run([command, *args, "--format", "json", "-o", "-", "--",
                          "ls", "/etc/empty"], check=False).stdout
        return [json.loads(line) for line in text.splitlines()]

    guest.run(["mkdir", "/etc/empty"])
    calls = trace("syscalls", "-e", "openat")
    assert "/etc/empty" in [call["fields"]["filename"] for call in calls if "fields" in call]
    opens = trace("trace", "-K", "-U", 'do_sys_openat2 (filename == "/etc/empty") "%s", filename')
    assert opens[0]["message"] == "/etc/empty" and opens[0]["ustack"]
    assert opens[0]["kstack"][0]["symbol"] == "do_sys_openat2"
    script = 'tracepoint:sched:sched_process_exec { @[str(args.filename)] = count(); }'
    counted = guest.run([command, "script", "-e", script, "--", "/bin/true"])
    assert "@[/bin/true]: 1" in counted.stdout
    assert "/bin/true" in guest.run([command, "tool", "execsnoop", "--", "/bin/true"]).stdout
    guest.run([command, "profile", "--hz", "499", "-o", "/spin.html", "--",
               "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"])
    assert "<script" in guest.read("/spin.html")


def check_python(guest, python):
    assert guest.run([python, "-c", PYTHON_USER]).stdout == "/bin/true\n"


def check_whole(guest, prefix):
    assert guest.sh("command -v sonde").stdout == f"{prefix}/bin/sonde\n"
    check_command(guest)
    check_python(guest, "/usr/bin/python3")
    guest.write("user.c", C_USER)
    assert guest.sh("cc user.c $(pkg-config --cflags --libs sonde); ./a.out").stdout == "true\n"
    assert "--failure" in guest.run(["man", "sonde-syscalls"]).stdout
    guest.sh(". /usr/share/bash-completion/bash_completion; __load_completion sonde")
    guest.run(["zsh", "-fc", "autoload +X _sonde"])


def test_meson_install(guest, build, scratch):
    run("meson", "install", "--quiet", "-C", build, "--destdir", scratch / "stage")
    guest.sh("cp -R stage/usr/local /usr; ldconfig")
    check_whole(guest, "/usr/local")


def test_debian_packages(guest, scratch):
    packages = [shutil.copy(path, scratch) for path in DIST.glob("*.deb")]
    guest.run(["dpkg", "--no-triggers", "--path-include=*", "--install", *packages])
    check_whole(guest, "/usr")


def test_pip_install_from_git(guest, scratch):
    # The build tools are Debian's, so that no index is needed.
    run(sys.executable, "-m", "venv", "--system-site-packages", scratch / "venv")
    run(scratch / "venv/bin/pip", "install", "--no-index", "--no-build-isolation",
        "--config-settings=setup-args=-Doptimization=0", f"git+file://{CHECKOUT}")
    check_command(guest, scratch / "venv/bin/sonde")
    check_python(guest, scratch / "venv/bin/python")


def test_static_command_needs_only_a_kernel(boot, scratch):
    root = scratch / "root"
    for folder in "bin", "etc":
        (root / folder).mkdir(parents=True)
    images.unpack("busybox-static", scratch, suite=images.DEBIAN_12)
    shutil.copy(scratch / "bin/busybox", root / "bin")
    shutil.copy(DIST / "sonde", root / "bin")
    guest = boot(SERIES, root=root)
    guest.run(["busybox", "--install", "-s", "/bin"])
    check_command(guest)
    guest.run(["sonde", "record", "-o", "/saved", "t:sched:sched_process_exec", "--", "true"])
    assert "/bin/true" in guest.run(["sonde", "report", "/saved"]).stdout
