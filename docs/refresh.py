"""Runs the tutorial and the case studies, and puts what they print into their pages.

It also draws the README's picture from a run of the tour. `./dev pages [PAGE...]` starts it. The
sentences around the output are not rewritten, so read them again afterwards.
"""

import html
import re
import sys
from pathlib import Path

from harness.machine import Machine
from harness.pages import CHECKOUT, Reader, Step, steps_of

PICTURE = CHECKOUT / "docs/pictures/tour.svg"
PAGES = [CHECKOUT / "docs/tutorial.md", *sorted(CHECKOUT.glob("docs/cases/*.md")), PICTURE]

# Frames of the kernel, of the C library or without a name. The pages have "..." for a run of them.
DULL_FRAMES = re.compile(r"(^ {8}(\S+ \[(kernel|libc\.so\.6)\]|\[unknown\] |_start\+0x).*\n)+",
                         re.MULTILINE)

# The first pattern that matches a line of the picture gives its colour.
COLOURS = {r"^#": "#8b949e", r"^\$": "#7ee787", r"<- |waits for|ENOENT": "#ffa657", r"": "#e6edf3"}
COLUMN, ROW, MARGIN = 7.9, 18, 16


def tidied(output: str) -> str:
    lines = DULL_FRAMES.sub("        ...\n", output).strip("\n").splitlines()
    return "".join(line.rstrip() + "\n" for line in lines)


def refresh_page(page: Path, reader: Reader) -> None:
    text = page.read_text()
    outputs = [(step, reader.take(step)) for step in steps_of(text)]
    for step, output in reversed(outputs):
        if not step.is_setup:
            text = text[:step.span[0]] + tidied(output) + text[step.span[1]:]
    page.write_text(text)


def terminal_picture(lines: list[str]) -> str:
    width = round(max(map(len, lines)) * COLUMN) + 2 * MARGIN
    height = len(lines) * ROW + 2 * MARGIN
    picture = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
               f'viewBox="0 0 {width} {height}" font-size="13" '
               'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
               '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>']
    for number, line in enumerate(lines):
        colour = next(colour for pattern, colour in COLOURS.items() if re.search(pattern, line))
        if line:
            picture.append(f'<text x="{MARGIN}" y="{MARGIN + 13 + number * ROW}" fill="{colour}" '
                           f'xml:space="preserve">{html.escape(line, quote=False)}</text>')
    return "\n".join([*picture, "</svg>\n"])


def refresh_picture(reader: Reader) -> None:
    tour = tidied(reader.take(Step("examples/tour.sh", "", (0, 0), is_setup=True)))
    # The last paragraph only points to the tutorial.
    PICTURE.write_text(terminal_picture(tour.rpartition("\n\n")[0].splitlines()))


def main() -> None:
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        machine = Machine()
        try:
            reader = Reader(machine, CHECKOUT / "build", Path("/tmp"))
            if page == PICTURE:
                refresh_picture(reader)
            else:
                refresh_page(page, reader)
        finally:
            machine.stop()


if __name__ == "__main__":
    main()
