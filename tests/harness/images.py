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
from datetime import date
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

MIRROR = "http://deb.debian.org"
# It has Linux 6.12 only among its security updates.
DEBIAN_12 = "bookworm"
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay"]


@dataclass(frozen=True)
class Series:
    """Where Debian keeps the builds of a kernel series."""
    suite: str
    packages: tuple[str, ...] = ("linux-image",)  # each is followed by the kernel's release


SERIES = {
    "5.10": Series("bullseye"),
    "6.1": Series(DEBIAN_12),
    "6.12": Series(DEBIAN_12),
    "7.3": Series("trixie-backports", ("linux-binary", "linux-base", "linux-modules")),
}
# The series that sonde supports, and the one to take where any will do.
KERNELS = ["6.1", "6.12", "7.3"]
USUAL_KERNEL = "6.12"


@dataclass(frozen=True)
class Arch:
    debian: str
    machine: str
    qemu: tuple[str, ...]
    emulated_cpu: str
    console: str

    @property
    def triplet(self) -> str:
        return f"{self.machine}-linux-gnu"


ARCHES = {
    "amd64": Arch("amd64", "x86_64", ("qemu-system-x86_64",),
                  "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt", "ttyS0"),
    "arm64": Arch("arm64", "aarch64", ("qemu-system-aarch64", "-M", "virt"),
                  "cortex-a72", "ttyAMA0"),
}
NATIVE = next(arch for arch in ARCHES.values() if arch.machine == platform.machine())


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


def digest(*parts: Path | str) -> str:
    data = [part.read_bytes() if isinstance(part, Path) else part.encode() for part in parts]
    return hashlib.sha256(b"".join(data)).hexdigest()[:12]


def apt(arch: Arch, suite: str = "") -> list[str]:
    """The options that give apt lists of its own, of a suite or else of this machine's sources."""
    def options(state: Path) -> list[str]:
        return [f"-o{setting}" for setting in (
            f"APT::Architecture={arch.debian}", f"APT::Architectures={arch.debian}",
            f"Dir::State::Lists={state}", f"Dir::Cache={state}", "Dir::State::Status=/dev/null",
            f"Dir::Etc::SourceList={state}/sources/list", "Debug::NoLocking=true",
            *([f"Dir::Etc::SourceParts={state}/partial"] if suite else []))]

    def update(state: Path) -> None:
        (state / "partial").mkdir()
        (state / "sources").mkdir()
        main = Path("/etc/apt/sources.list")
        sources = main.read_text() if main.exists() else ""
        if suite:
            sources = f"deb {MIRROR}/debian {suite} main\n"
        if suite == DEBIAN_12:
            sources += f"deb {MIRROR}/debian-security {suite}-security main\n"
        (state / "sources/list").write_text(sources)
        # One unreachable repository fails the update; the download tells whether it mattered.
        subprocess.run(["apt-get", *options(state), "-qq", "update"], capture_output=True)
        tool("apt-cache", *options(state), "show", f"linux-image-{arch.debian}")

    # The lists name versions that leave the archive, so they last only a day.
    return options(cached(f"apt-{suite or 'own'}-{arch.debian}-{date.today()}", update))


def agent(arch: Arch, compiler: str | Path = "gcc") -> Path:
    source = HERE / "agent.c"

    def build(folder: Path) -> None:
        tool(compiler, "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-static", "-s", source,
             "-o", folder / "agent")

    return cached(f"agent-{arch.debian}-{digest(source)}", build) / "agent"


def unpack(package: str, folder: Path, arch: Arch = NATIVE, suite: str = "") -> None:
    """Unpacks a package without installing it, so this machine's boot set-up stays as it is."""
    tool("apt-get", *apt(arch, suite), "-qq", "download", package, cwd=folder)
    (archive,) = folder.glob("*.deb")
    tool("dpkg-deb", "-x", archive, folder)
    archive.unlink()


def release(tree: Path) -> str:
    return next((tree / "lib/modules").iterdir()).name


def kernel(series: str, arch: Arch) -> Path:
    """A folder with boot/ and lib/modules/."""
    def fetch(folder: Path) -> None:
        where = SERIES[series]
        known = tool("apt-cache", *apt(arch, where.suite), "pkgnames", where.packages[0]).decode()
        builds = re.findall(rf"-({re.escape(series)}\.\d+(?:-\d+|\+deb\d+)-{arch.debian})$",
                            known, re.MULTILINE)
        if not builds:
            raise RuntimeError(f"apt finds no Linux {series} in Debian's {where.suite}")
        newest = max(builds, key=lambda build: [int(part) for part in re.findall(r"\d+", build)])
        for package in where.packages:
            unpack(f"{package}-{newest}", folder, arch, where.suite)
        # The newest packages keep everything under /usr.
        if (folder / "usr/lib/modules").exists():
            (folder / "lib").symlink_to("usr/lib")
            (folder / "boot").mkdir()
            (folder / f"lib/modules/{newest}/vmlinuz").rename(folder / f"boot/vmlinuz-{newest}")
        tool("depmod", "-b", folder, release(folder))

    return cached(f"linux-{series}-{arch.debian}", fetch)


def initramfs(tree: Path, arch: Arch, compiler: str | Path) -> Path:
    def build(folder: Path) -> None:
        root = folder / "root"
        unpack("busybox-static", folder, arch, DEBIAN_12)
        (root / "modules").mkdir(parents=True)
        (root / "bin").mkdir()
        shutil.copy(folder / "bin/busybox", root / "bin")
        shutil.copy(agent(arch, compiler), root / "agent")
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

    version = digest(HERE / "agent.c", HERE / "init.sh", release(tree))
    return cached(f"initramfs-{version}", build) / "initramfs"
