"""Compiles the small programs that tests trace."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import cross
from .images import NATIVE, PATH, Arch
from .machine import Command, Failure, words

# Each language's suffix and usual compiler.
LANGUAGES = {"c": (".c", "gcc"), "c++": (".cc", "g++"), "asm": (".S", "gcc"), "go": (".go", "go")}
COMPILERS = {"g++": "c++", "clang++": "c++", "go": "go"}


def folder_in(parent: Path) -> Path:
    """A new folder that a program running as another user may enter."""
    folder = Path(tempfile.mkdtemp(prefix="", dir=parent))
    folder.chmod(0o755)
    return folder


class Programs:
    """Compiles each source once, and gives every caller a copy that it may probe or change."""

    def __init__(self, folder: Path, arch: Arch = NATIVE) -> None:
        self.folder = folder
        self.path = PATH if arch == NATIVE else f"{cross.compilers(arch)}:{PATH}"
        self._built: dict[str, Path] = {}

    def __call__(self, source: str, flags: Command = (), *, compiler: str | None = None,
                 name: str | None = None, language: str | None = None, shared: bool = False,
                 files: Mapping[str, str] | None = None) -> Path:
        """`flags` follow `-g -O0 -pthread`. `files` are more sources and headers, by name."""
        language = language or COMPILERS.get(compiler or "") or "c"
        suffix, usual = LANGUAGES[language]
        name = name or ("libapp.so" if shared else "app")
        extra = shlex.split(flags) if isinstance(flags, str) else words(flags)
        stem = name.split(".")[0]
        texts = {(stem if stem.isidentifier() else "app") + suffix: source, **(files or {})}
        sources = [file for file in texts if not file.endswith(".h")]

        if language == "go":
            argv = [compiler or usual, "build", "-o", name, *extra, *sources]
        else:
            argv = [compiler or usual, "-g", "-O0", "-pthread", "-o", f"./{name}", *sources,
                    *(["-shared", "-fPIC"] if shared else []), *extra]
        key = repr((argv, texts))
        if key not in self._built:
            self._built[key] = self._build(argv, texts) / name
        return Path(shutil.copy(self._built[key], folder_in(self.folder)))

    def _build(self, argv: list[str], texts: Mapping[str, str]) -> Path:
        folder = folder_in(self.folder)
        for file, text in texts.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(os.fsencode(text))
        done = subprocess.run(argv, cwd=folder, capture_output=True, errors="replace",
                              env={**os.environ, "PATH": self.path})
        if done.returncode:
            raise Failure(f"{shlex.join(argv)} failed:\n{done.stderr}")
        return folder
