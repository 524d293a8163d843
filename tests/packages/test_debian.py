"""The Debian packaging agrees with the rest of the checkout. installs.py tries the packages."""

import re
from pathlib import Path

from harness.cross import packages

CHECKOUT = Path(__file__).resolve().parents[2]


def test_build_depends_are_the_build_group():
    control = (CHECKOUT / "debian/control").read_text()
    field = re.search(r"^Build-Depends:(.*(\n .*)*)", control, re.MULTILINE)[1]
    depends = {item.split()[0] for item in field.split(",") if item.strip()}
    # Debian's policy leaves out what build-essential brings.
    assert depends - {"debhelper-compat", "dh-sequence-python3"} == {
        line.split()[0] for line in packages("build")} - {"gcc", "libc6-dev"}
