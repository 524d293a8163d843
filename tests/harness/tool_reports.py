"""What must agree between two tracers' reports of one run of a workload.

Both saw the same processes, so ids, ports and addresses must be equal. Only what each tracer
measures for itself may differ: times, samples, and counts of what the whole machine does.
"""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

# The workload's processes get ids from here on, and nothing else does.
FIRST_PID = 30000

CLOCK = r"\d\d:\d\d:\d\d(?:\.\d+)?"
BUCKET = r"^([\[(].*?[])]) +(\d+) \|[@ ]*\|\n"
HISTOGRAM = rf"^(@\w*(?:\[[^]]*\])?): *\n((?:{BUCKET})+)"
COUNT = r"(@\w*(?:\[.*\])?): (?:count |\{ \.count = )?(\d+).*\n"


class Report(NamedTuple):
    """What a tool printed before the workload began, and from then on."""
    before: str
    after: str

    def heading(self) -> list[str]:
        """The lines before the first event, since an event starts with a number or is a map."""
        lines = [line for line in self.before.splitlines() if not line.startswith("Attach")]
        return list(itertools.takewhile(lambda line: not re.match(r" *[\d@]|Lost|$", line), lines))


class Rule(Protocol):
    def shown(self, report: Report) -> object:
        """What the report says of the workload. It is empty if that is nothing."""

    def check(self, ours: Report, theirs: Report) -> None:
        ...


def is_near(a: float, b: float, share: float, slack: float = 0) -> bool:
    return abs(a - b) <= share * max(a, b) + slack


def prose(text: str) -> list[str]:
    """The lines that are neither maps nor times."""
    rest = re.sub(f"{HISTOGRAM}|{COUNT}", "\n", text, flags=re.M)
    return sorted({re.sub(CLOCK, "TIME", line) for line in rest.splitlines()} - {""})


def digits_zeroed(found: re.Match[str]) -> str:
    return re.sub(r"\d", "0", found[0])


def group_masked(found: re.Match[str]) -> str:
    line = found.string
    return f"{line[found.start():found.start(1)]}#{line[found.end(1):found.end()]}"


@dataclass
class Lines:
    """The lines are equal but for the time of day, and for the first group of each pattern."""
    pid: int | None = None  # the column that tells the workload's lines from the tracers' own
    masked: str | None = None
    duration: str | None = None  # masked too, but its sums must be near each other
    slack: float = 50  # in the unit of the duration
    in_order: bool = True

    def kept(self, report: Report) -> list[str]:
        def is_foreign(line: str) -> bool:
            word = "" if self.pid is None else "".join(line.split()[self.pid:self.pid + 1])
            return word.isdigit() and int(word) < FIRST_PID
        lines = map(str.rstrip, report.after.splitlines())
        return [line for line in lines if line and not is_foreign(line)]

    def shown(self, report: Report) -> list[str]:
        lines = [re.sub(CLOCK, digits_zeroed, line) for line in self.kept(report)]
        for pattern in filter(None, [self.duration, self.masked]):
            lines = [re.sub(pattern, group_masked, line) for line in lines]
        return lines if self.in_order else sorted(lines)

    def check(self, ours: Report, theirs: Report) -> None:
        assert self.shown(ours) == self.shown(theirs)
        if self.duration:
            a, b = (sum(float(found[1]) for line in self.kept(report)
                        if (found := re.search(self.duration, line))) for report in (ours, theirs))
            assert is_near(a, b, 0.5, self.slack), (a, b)


def label_of(text: str) -> str:
    """0.17 writes a linear bucket of one value as [3, 4), where 0.27 and sonde write [3]."""
    ends = re.fullmatch(r"\[(\d+), (\d+)\)", text)
    return f"[{ends[1]}]" if ends and int(ends[1]) + 1 == int(ends[2]) else text


def histograms(text: str) -> dict[str, dict[str, int]]:
    """Adds up those of one key: bpftrace has a function's name once for each process."""
    total: dict[str, Counter[str]] = {}
    for found in re.finditer(HISTOGRAM, text, re.M):
        for label, count in re.findall(BUCKET, found[2], re.M):
            total.setdefault(found[1], Counter())[label_of(label)] += int(count)
    return dict(total)


def counts(text: str) -> Counter[str]:
    """Adds up the printings of each key. Of stats(), it takes the count."""
    total: Counter[str] = Counter()
    for key, count in re.findall(COUNT, text, re.M):
        total[key] += int(count)
    return total


def lower_bound(label: str) -> int:
    low = re.match(r"\[(\d+)([KMG]?)", label)
    return int(low[1]) << 10 * " KMG".index(low[2] or " ") if low else 0


def median(buckets: dict[str, int]) -> int:
    """The lower bound of the bucket that holds it."""
    return statistics.median_low(
        lower_bound(label) for label, count in buckets.items() for _ in range(count))


@dataclass
class Latencies:
    """Histograms with equal keys and counts, whose medians are at most two buckets apart."""
    share: float = 0  # by how much the counts may differ
    slack: int = 2  # what the other tracer's probes may add, in the histogram's unit

    def shown(self, report: Report) -> dict[str, dict[str, int]]:
        return histograms(report.after)

    def check(self, ours: Report, theirs: Report) -> None:
        a, b = self.shown(ours), self.shown(theirs)
        assert sorted(a) == sorted(b)
        for key in a:
            assert is_near(sum(a[key].values()), sum(b[key].values()), self.share), key
            assert is_near(median(a[key]), median(b[key]), 0.75, self.slack), key
        assert counts(ours.after) == counts(theirs.after)
        assert prose(ours.after) == prose(theirs.after)


@dataclass
class Samples:
    """The bucket that the workload fills has as many samples, within a fifth."""
    bucket: str

    def shown(self, report: Report) -> dict[str, int]:
        return {key: buckets[self.bucket] for key, buckets in histograms(report.after).items()
                if buckets.get(self.bucket)}

    def check(self, ours: Report, theirs: Report) -> None:
        a, b = self.shown(ours), self.shown(theirs)
        assert a.keys() == b.keys() and all(is_near(a[key], b[key], 0.2) for key in a), (a, b)
        assert prose(ours.after) == prose(theirs.after)


@dataclass
class Counts:
    """The counts are equal, except those of keys that the tracers and the harness add to.

    Of a key that is printed again and again, the largest count is the one with the workload.
    """
    near: Sequence[str] = ()  # keys that are mostly the workload's
    only: str = ""  # a pattern for the keys that are the workload's alone

    def shown(self, report: Report) -> dict[str, int]:
        rising = sorted((int(count), key) for key, count in re.findall(COUNT, report.after, re.M))
        return {key: count for count, key in rising
                if count and (key in self.near or re.search(self.only, key))}

    def check(self, ours: Report, theirs: Report) -> None:
        a, b = self.shown(ours), self.shown(theirs)
        assert a.keys() == b.keys()
        for key in a:
            assert is_near(a[key], b[key], 0.1 if key in self.near else 0), (key, a[key], b[key])
        assert prose(ours.after) == prose(theirs.after)


class Readings:
    """A value that changes more slowly than it is read goes through the same steps."""

    def shown(self, report: Report) -> list[str]:
        return [line for line, _ in itertools.groupby(Lines().shown(report))]

    def check(self, ours: Report, theirs: Report) -> None:
        a, b = self.shown(ours), self.shown(theirs)
        # Only one of the tracers may have seen the first step, or the last.
        assert any(len(x) > 1 and x in (b, b[1:], b[:-1], b[1:-1])
                   for x in (a, a[1:], a[:-1], a[1:-1])), (a, b)
