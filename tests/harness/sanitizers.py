"""Collects what ASan and UBSan report, from processes whose status and output nobody may see."""

import os
from pathlib import Path

from .machine import ENVIRONMENT

# For a sonde under ptrace, which the leak checker needs for itself, or one that leaks by design.
NO_LEAK_CHECK = {"LSAN_OPTIONS": "detect_leaks=0"}


def reusing_memory() -> dict[str, str]:
    """The environment for measuring growth: ASan holds freed memory back unless it is told."""
    return {"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"]
            + ":quarantine_size_mb=0:thread_local_quarantine_size_kb=0:malloc_context_size=0"}


class Reports:
    """Sends the reports of every process that starts from now on to a new folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        folder.chmod(0o1777)
        options = {
            # Tests preload libraries of their own, and expect a huge allocation to be refused.
            "ASAN_OPTIONS": f"log_path={folder}/report:handle_abort=1:verify_asan_link_order=0:"
                            "allocator_may_return_null=1",
            # Beside ASan, gcc's UBSan writes only to standard error. ASan reports its abort.
            "UBSAN_OPTIONS": f"log_path={folder}/report:abort_on_error=1",
        }
        for name, value in options.items():
            os.environ[name] = ENVIRONMENT[name] = f"{value}:{os.environ.get(name, '')}"

    def take(self) -> str:
        """The reports that came since the last call."""
        text = ""
        for file in sorted(self.folder.iterdir()):
            text += file.read_text(errors="replace")
            file.unlink()
        return text
