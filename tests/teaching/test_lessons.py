"""The tutorial and the case studies can be followed, and show what their sentences say.

The case studies need the packages of the group [thorough].
"""

import re

import pytest

from harness.pages import CHECKOUT, Reader, steps_of

pytestmark = pytest.mark.host

QUIET = r"\A\Z"
EXPLAINED = r"Buffers: shared hit=\d+"

# For each command of a page in turn, what both its output and the page's copy of that must match.
ANSWERS = {
    "tutorial.md": [
        r'ld\.so\.preload(.*\n)+.*"cup w/ lid\.receipt".* ENOENT',
        r'filename="cup w/ lid\.receipt"\n(.*\n)+ +print_receipt\S+ \[shop\] at \S*shop\.c:\d+',
        r"shop:handle_order\(struct order \*order\) -> int",
        r'\*order=\{id: 42, item: "cup w/ lid", quantity: 3\}',
        r"FUNCTION\n.* find_customer \[shop\]",
        r"asleep(.*\n)+.* ask_supplier \[shop\]",
        r"hist\(\$latency\)\n(.*\n)+\[(\d{3}\.\d+ms|[\d.]+s), .*\) +[1-9] \|",
        r"tea +99 .*\nteapot +1 +(\d{3}\.?\d*ms|[\d.]+s)",
        QUIET,
        r'\* +price_of\(item: "teapot"\).*\n.*\* +ask_supplier(.*\n)+.*nanosleep.* here',
        QUIET,
        QUIET,
        r"(?s)Deadlock.*held by refunds/(?=.* sell\S+ \[shop\] at)(?=.* refund\S+ \[shop\] at)",
        QUIET,
        r"print_receipt[^]]*\]: 20\n",
        r"50 orders, 1 failed",
        r"openat +5\d .*\nclose +4\d ",
    ],
    "cases/nginx.md": [
        r"hello",
        r"timed out",
        r"^0 error\.log",
        r"in write\(.*\n +waits to write to the full pipe .*access\.pipe.* process flock/\d+",
        r"waits for a flock on .*archive\.lock, held by process backup/\d+",
        QUIET,
        r"hello",
    ],
    "cases/redis.md": [
        r"usec_per_call=\d\d",
        r" lpFind \[redis-",
        r"(?s)(?=.*user:9000 +20000 )(?=.*theme +2 )",
        r"listpack",
        r"100000",
        r"OK",
        r"0",
        r"hashtable",
        r"OK",
        r"usec_per_call=\d\.",
    ],
    "cases/postgres.md": [
        r"@written\[\d+, postgres, .*/pgsql_tmp/.*\]: \d{7}",
        r"LogicalTape(.*\n)+ +tuplesort_(.*\n)+ +standard_ExecutorRun",
        r"\n\n@bytes\[SELECT count\(DISTINCT customer\) FROM orders;\]: \d+\n(?!@)",
        QUIET,
        EXPLAINED + r".*temp read=\d+ written=\d+",
        EXPLAINED + r"(?!.*temp)",
    ],
}
CASES = sorted(f"cases/{page.name}" for page in CHECKOUT.glob("docs/cases/*.md"))


def steps_in(page):
    return list(steps_of((CHECKOUT / "docs" / page).read_text()))


@pytest.mark.parametrize("page", ["tutorial.md", *CASES])
def test_the_page_shows_the_answers(page):
    steps = [step for step in steps_in(page) if not step.is_setup]
    for step, answer in zip(steps, ANSWERS[page], strict=True):
        assert re.search(answer, step.shown), step.command


@pytest.mark.parametrize("page", ["tutorial.md", *(pytest.param(case, marks=pytest.mark.thorough)
                                                   for case in CASES)])
def test_a_reader_gets_the_answers(machine, build, scratch, page):
    reader, answers = Reader(machine, build, scratch), iter(ANSWERS[page])
    for step in steps_in(page):
        output = reader.take(step)
        assert step.is_setup or re.search(next(answers), output), f"$ {step.command}\n{output}"
