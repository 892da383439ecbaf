"""From the matches of each segment to what the reply needs.

A collector looks at one segment at a time. What it gives is plain data that holds no segment,
and merges with what it gave for others, wherever those were searched.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

from enfold.engine.search.execute import Found
from enfold.engine.segments.snapshot import Part, Snapshot

Collected = TypeVar("Collected")


class Collector(Protocol[Collected]):
    def collect(self, place: int, part: Part, found: Found) -> Collected:
        """`place` is the part's, in its snapshot."""

    def merge(self, several: Sequence[Collected]) -> Collected:
        """Of any number, also none, and in any order."""


def collect(
    collector: Collector[Collected], snapshot: Snapshot, found: Sequence[Found]
) -> Collected:
    if len(found) == 1:
        return collector.collect(0, snapshot.parts[0], found[0])
    return collector.merge(list(map(collector.collect, range(len(found)), snapshot.parts, found)))


class Funnel(NamedTuple):
    """How many sets were left after each stage."""

    sets: int = 0
    prefiltered: int = 0
    dominated: int = 0
    matched: int = 0

    @property
    def leakage(self) -> float:
        return (self.dominated - self.matched) / max(1, self.sets - self.matched)


class Counts:
    def collect(self, place: int, part: Part, found: Found) -> Funnel:
        candidates = found.candidates
        return Funnel(part.sets, candidates.prefiltered, candidates.passed, found.total)

    def merge(self, several: Sequence[Funnel]) -> Funnel:
        return Funnel(*map(sum, zip(*several, strict=True)))
