"""A machine that is a stock Debian kernel in QEMU, with the host's files and no network."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import cross, images
from .machine import Machine

# Without a cache of names, sizes or contents, each side sees the other's changes at once.
SHARE_OPTIONS = "trans=virtio,version=9p2000.L,msize=512000,cache=mmap"


def virtfs(tag: str, folder: Path, *options: str) -> list[str]:
    path = str(folder).replace(",", ",,")
    return ["-virtfs", ",".join(["local", f"path={path}", f"mount_tag={tag}",
                                 "security_model=none", "multidevs=remap", *options])]


class Guest(Machine):
    """`shares` are writable and have the same path on both sides. Other writes are thrown away."""

    is_vm = True
    timeout = 240.0

    def __init__(self, series: str, *, shares: Sequence[Path] = (), cpus: int = 2,
                 memory: str = "2G", kernel_args: str = "", arch: images.Arch = images.NATIVE,
                 root: Path | None = None, kvm: bool = False) -> None:
        super().__init__()
        self.name = series
        self.shares, self.cpus, self.memory = shares, cpus, memory
        self.kernel_args, self.arch = kernel_args, arch
        self.is_foreign = arch != images.NATIVE
        self.root = root or (cross.root(arch) if self.is_foreign else Path("/"))
        # KVM can be present and still hang, as under some nested hypervisors.
        self.kvm = (kvm or os.environ.get("SONDE_KVM") == "1") and not self.is_foreign
        self._log = tempfile.TemporaryFile("a+b")

    def console(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace").replace("\r", "")

    def _launch(self, link: socket.socket) -> "subprocess.Popen[bytes]":
        tree = images.kernel(self.name, self.arch)
        compiler = (cross.compilers(self.arch) if self.is_foreign else Path("/usr/bin")) / "gcc"
        argv: list[str | Path] = [
            "setpriv", "--pdeathsig", "KILL", *self.arch.qemu,
            "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot",
            # With a thread for each CPU, QEMU 7.2 can run a breakpoint that the kernel has just
            # patched out of its own code, and the guest panics.
            "-accel", "kvm" if self.kvm else "tcg,thread=single",
            "-cpu", "host" if self.kvm else self.arch.emulated_cpu,
            "-smp", str(self.cpus), "-m", self.memory,
            "-kernel", tree / f"boot/vmlinuz-{images.release(tree)}",
            "-initrd", images.initramfs(tree, self.arch, compiler),
            "-append", f"console={self.arch.console} quiet panic=-1 oops=panic mitigations=off "
                       f"no_timer_check cryptomgr.notests {self.kernel_args}",
            "-serial", "stdio",
            "-device", "virtio-serial-pci",
            "-chardev", f"socket,id=link,fd={link.fileno()}",
            "-device", "virtserialport,chardev=link",
            *virtfs("root", self.root, "readonly=on"),
            *virtfs("modules", tree / "lib/modules", "readonly=on"),
        ]
        for index, share in enumerate(self.shares):
            argv += virtfs(f"share{index}", share)
        self._log.seek(0)
        self._log.truncate(0)
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log,
                                pass_fds=[link.fileno()], start_new_session=True)

    def _prepare(self) -> None:
        for index, share in enumerate(self.shares):
            self.run(["/run/busybox", "mkdir", "-p", share], cwd="/")
            self.run(["/run/busybox", "mount", "-t", "9p", "-o", SHARE_OPTIONS, f"share{index}",
                      share], cwd="/")
