"""Another architecture's files and compilers, unpacked from Debian's packages into the cache.

Nothing is installed: Debian's cross gcc conflicts with gcc-multilib, and a second architecture in
dpkg would be a lasting change to this machine. Run as a module, it prints Meson's cross file.
"""

import os
import shlex
import sys
from pathlib import Path

from .images import ARCHES, HERE, Arch, apt, cached, digest, tool, unpack

PACKAGES = HERE.parent.parent / "packages.txt"
COMPILER_PACKAGES = ["gcc-12-{triplet}", "cpp-12-{triplet}", "g++-12-{triplet}"]

CROSS_FILE = """\
[binaries]
c = '{tools}/gcc'
ar = '{tools}/ar'
strip = '{tools}/strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{root}'
pkg_config_libdir = ['{root}/usr/lib/{arch.triplet}/pkgconfig', '{root}/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = '{arch.machine}'
cpu = '{arch.machine}'
endian = 'little'
"""


def packages(group: str) -> list[str]:
    section = PACKAGES.read_text().partition(f"[{group}]\n")[2].partition("\n[")[0]
    return [line for line in section.splitlines() if line and not line.startswith("#")]


def root(arch: Arch) -> Path:
    """What programs are compiled against, and a guest's root."""
    wanted = sorted({name for name in packages("build") if name.startswith("lib")}
                    | set(packages("foreign")))

    def fetch(folder: Path) -> None:
        archives = folder / "archives"
        for name in "archives/partial", "usr/bin", "usr/sbin", "usr/lib":
            (folder / name).mkdir(parents=True)
        for name in "bin", "sbin", "lib":
            (folder / name).symlink_to(f"usr/{name}")
        tool("apt-get", *apt(arch), "-o", f"Dir::Cache::Archives={archives}", "-qq", "-y",
             "--download-only", "--no-install-recommends", "install", "?essential", *wanted)
        for archive in archives.glob("*.deb"):
            tool("tar", "-x", "--keep-directory-symlink", cwd=folder,
                 stdin=tool("dpkg-deb", "--fsys-tarfile", archive))
            archive.unlink()

        # The linker follows links from outside.
        for link in (folder / "usr/lib").rglob("*"):
            if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
                link.unlink()
                link.symlink_to(os.path.relpath(f"{folder}{target}", link.parent))
        # What the packages' own scripts would have done.
        (folder / "usr/bin/awk").symlink_to("mawk")
        for name in "passwd", "group":
            (folder / "etc" / name).symlink_to(f"../usr/share/base-passwd/{name}.master")

    return cached(f"root-{arch.debian}-{digest(' '.join(wanted))}", fetch)


def compilers(arch: Arch) -> Path:
    """A folder for PATH, where gcc, g++, clang, go and binutils work for `arch`."""
    def fetch(folder: Path) -> None:
        for package in COMPILER_PACKAGES:
            unpack(package.format(triplet=arch.triplet), folder)

    def write(folder: Path) -> None:
        for name, argv in commands.items():
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
            (folder / name).chmod(0o755)

    gcc = cached(f"gcc-{arch.debian}", fetch) / f"usr/bin/{arch.triplet}"
    binutils, sysroot = Path("/usr", arch.triplet, "bin"), root(arch)
    support = f"{sysroot}/usr/lib/gcc/{arch.triplet}/12"
    flags = [f"--sysroot={sysroot}", f"-B{binutils}", f"-B{support}",
             f"-B{sysroot}/usr/lib/{arch.triplet}"]
    c_headers = [f"-isystem{path}" for path in (
        f"{support}/include", f"{sysroot}/usr/include/{arch.triplet}", f"{sysroot}/usr/include")]
    cxx_headers = [f"-isystem{sysroot}/usr/include/{part}/c++/12" for part in (".", arch.triplet)]
    commands = {
        "gcc": [f"{gcc}-gcc-12", *flags, "-nostdinc", *c_headers],
        "g++": [f"{gcc}-g++-12", *flags, "-nostdinc", *cxx_headers, *c_headers],
        "clang": ["/usr/bin/clang", f"--target={arch.triplet}", flags[0]],
        "clang++": ["/usr/bin/clang++", f"--target={arch.triplet}", flags[0]],
        "go": ["env", f"GOARCH={arch.debian}", "/usr/bin/go"],
    } | {path.name: [str(path)] for path in sorted(binutils.iterdir())}
    return cached(f"compilers-{arch.debian}-{digest(repr(commands))}", write)


def cross_file(arch: Arch) -> Path:
    text = CROSS_FILE.format(tools=compilers(arch), root=root(arch), arch=arch)
    folder = cached(f"meson-{arch.debian}-{digest(text)}",
                    lambda folder: (folder / "cross.ini").write_text(text))
    return folder / "cross.ini"


if __name__ == "__main__":
    print(cross_file(ARCHES[sys.argv[1]]))
