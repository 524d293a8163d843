"""Histograms, as data frames and as plots."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from ._frames import frame


class Bucket(NamedTuple):
    """How many values lay from `min` to `max`, both included."""

    min: int
    max: int
    count: int  # type: ignore[assignment]

    @property
    def label(self) -> str:
        if self.min == self.max:
            return str(self.min)
        if self.min <= -2**63:
            return f"≤ {self.max}"
        return f"≥ {self.min}" if self.max >= 2**63 - 1 else f"{self.min} – {self.max}"


class Histogram:
    """The buckets that are not empty, in order. It can be made of an Event's `value`."""

    def __init__(self, buckets: Iterable[Mapping[str, int]], name: str = "") -> None:
        self.buckets = [Bucket(**bucket) for bucket in buckets]
        self.name = name

    def __repr__(self) -> str:
        return f"<sonde.Histogram of {self.count} values in {len(self.buckets)} buckets>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Histogram) and self.buckets == other.buckets

    @property
    def count(self) -> int:
        """How many values it has counted."""
        return sum(bucket.count for bucket in self.buckets)

    def to_dataframe(self) -> Any:
        """A row for each bucket."""
        return frame([bucket._asdict() for bucket in self.buckets], Bucket._fields)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw a bar for each bucket on matplotlib's axes, new ones by default, and return them."""
        if ax is None:
            _, ax = import_module("matplotlib.pyplot").subplots(layout="constrained")
        bars: list[Bucket] = []
        for bucket in self.buckets:
            # Without an empty bar between them, two distant peaks would look like one.
            if bars and bars[-1].max + 1 < bucket.min:
                bars.append(Bucket(bars[-1].max + 1, bucket.min - 1, 0))
            bars.append(bucket)
        ax.barh(range(len(bars)), [bar.count for bar in bars], **style)
        ax.set_yticks(range(len(bars)), [bar.label for bar in bars])
        ax.yaxis.set_inverted(True)
        ax.set_xlabel("count")
        # Between two dollar signs, matplotlib would look for mathematics.
        ax.set_title(self.name.encode(errors="backslashreplace").decode().replace("$", r"\$"))
        return ax
