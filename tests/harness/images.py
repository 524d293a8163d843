"""Fetches stock kernels and builds what a guest boots from, once, into ~/.cache/sonde."""

import fcntl
import hashlib
import lzma
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Each series and the Debian package that depends on its newest build.
KERNELS = {"6.1": "linux-image-{arch}", "6.12": "linux-image-6.12-{arch}"}
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay"]


@dataclass(frozen=True)
class Arch:
    debian: str
    compiler: str
    qemu: tuple[str, ...]
    emulated_cpu: str
    console: str


ARCHES = {
    "x86_64": Arch("amd64", "x86_64-linux-gnu-gcc", ("qemu-system-x86_64",),
                   "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt", "ttyS0"),
    "aarch64": Arch("arm64", "aarch64-linux-gnu-gcc", ("qemu-system-aarch64", "-M", "virt"),
                    "cortex-a72", "ttyAMA0"),
}
NATIVE = ARCHES[platform.machine()]


def tool(*argv: str | Path, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    done = subprocess.run(argv, cwd=cwd, input=stdin, capture_output=True,
                          env={**os.environ, "PATH": PATH, "LC_ALL": "C"})
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, argv))} failed:\n{os.fsdecode(done.stderr)}")
    return done.stdout


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """Returns a folder of the cache, which `fill` makes whole or not at all."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
                partial = Path(temporary, name)
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def agent(arch: Arch) -> Path:
    source = HERE / "agent.c"

    def build(folder: Path) -> None:
        tool(arch.compiler, "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-static", "-s", source,
             "-o", folder / "agent")

    return cached(f"agent-{arch.debian}-{digest(source)}", build) / "agent"


def unpack(package: str, folder: Path) -> None:
    """Unpacks a package without installing it, so this machine's boot set-up stays as it is."""
    tool("apt-get", "-qq", "download", package, cwd=folder)
    (archive,) = folder.glob("*.deb")
    tool("dpkg-deb", "-x", archive, folder)
    archive.unlink()


def release(tree: Path) -> str:
    return next((tree / "lib/modules").iterdir()).name


def kernel(series: str, arch: Arch) -> Path:
    """A folder with boot/ and lib/modules/."""
    def fetch(folder: Path) -> None:
        newest = f"{KERNELS[series].format(arch=arch.debian)}:{arch.debian}"
        depends = tool("apt-cache", "depends", newest).decode()
        package = re.search(r"Depends: (linux-image\S+)", depends)
        if not package:
            raise RuntimeError(f"apt does not know {newest}; is this Debian 12, and up to date?")
        unpack(package[1], folder)
        tool("depmod", "-b", folder, release(folder))

    return cached(f"linux-{series}-{arch.debian}", fetch)


def initramfs(tree: Path, arch: Arch) -> Path:
    def build(folder: Path) -> None:
        root = folder / "root"
        unpack(f"busybox-static:{arch.debian}", folder)
        (root / "modules").mkdir(parents=True)
        (root / "bin").mkdir()
        shutil.copy(folder / "bin/busybox", root / "bin")
        shutil.copy(agent(arch), root / "agent")
        shutil.copy(HERE / "init.sh", root / "init")

        order = tool("modprobe", "-d", tree, "-S", release(tree), "-a", "--show-depends",
                     *BOOT_MODULES).decode()
        for index, module in enumerate(dict.fromkeys(re.findall(r"insmod (.*\.ko\S*)", order))):
            data = Path(module).read_bytes()
            (root / f"modules/{index:02}.ko").write_bytes(
                lzma.decompress(data) if module.endswith(".xz") else data)

        names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
        (folder / "initramfs").write_bytes(
            tool("cpio", "--quiet", "-o", "-H", "newc", cwd=root, stdin=names.encode()))
        shutil.rmtree(root)

    version = digest(HERE / "agent.c", HERE / "init.sh", tree / f"boot/config-{release(tree)}")
    return cached(f"initramfs-{version}", build) / "initramfs"
