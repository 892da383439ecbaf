"""Dominance and scans for a batch of searches, done before them on the GPU.

The rows that pass there become a search's scope, so the pass on the CPU reads only those.
"""

import threading
from collections.abc import Iterator, Sequence
from itertools import compress, islice, zip_longest
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from enfold.engine import budget
from enfold.engine.kinds.vectors import scanner
from enfold.engine.protocols import Query
from enfold.engine.search.bounds import bounds_of
from enfold.engine.search.closest import SCANNED_PER_VERIFIED
from enfold.engine.search.prepare import Search
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.index import bitmaps
from enfold.index.layout import Layout
from enfold.index.planes import sliced
from enfold.schema.arrays import Array, Bounds
from enfold.schema.errors import TooCostly

if TYPE_CHECKING:
    from enfold.model.gpu.dominance import DeviceCodes

LEAST_ROWS = 4096  # of a segment. Smaller ones come and go with writes, and stay on the CPU.
LEAST_VECTORS = 16_384  # likewise, for a scan
MOST_TERMS = 1 << 18  # of a floor. A kernel reads them all, and no deadline can stop it.
MOST_VERDICTS = 1 << 27  # searches × sets, that wait in memory
MOST_SEARCHES = 256

_codes: WeakKeyDictionary[Layout, "DeviceCodes"] = WeakKeyDictionary()
_turn = threading.Lock()  # Chunks are sized by the free memory, so batches take turns.


def _passing(layout: Layout, tests: Sequence[Bounds], device: str) -> list[Array]:
    from enfold.model.gpu import dominance
    from enfold.model.gpu.device import choose_device

    with _turn:
        if layout not in _codes:
            planes = dominance.Planes(*sliced(layout))
            _codes[layout] = dominance.DeviceCodes(planes, choose_device(device))
        return _codes[layout].passing(tests)


def _bounds(search: Search, snapshot: Snapshot) -> Bounds | None:
    """None if the search is left to do all its own dominance."""
    request = search.plan.request
    if request.closest or request.min_recall < 1:  # These find their tolerance as they go.
        return None
    try:
        bounds = bounds_of(snapshot.coder, search.query, search.goal)
    except TooCostly:  # The search will say so itself, in its turn.
        return None
    if bounds.floor and bounds.floor.coordinates.size > MOST_TERMS:
        return None
    # As in the pass, a floor comes before a ceiling only where it asks for several pairs.
    return bounds._replace(floor=None, need=0) if bounds.ceiling and bounds.need < 2 else bounds


def _needs_scan(search: Search, long: dict[int, Part]) -> bool:
    """A ranking does, and a search for which dominance has left too many sets."""
    if search.goal.within or search.plan.request.min_recall < 1 or not search.verifies:
        return False
    if not search.scope:
        return search.plan.request.closest
    scopes = ((part, search.scope[number]) for number, part in long.items())
    passed = sum(part.sets if rows is None else bitmaps.count(rows) for part, rows in scopes)
    return passed * SCANNED_PER_VERIFIED > sum(part.sets for part in long.values())


def _scanned(searches: Sequence[Search], snapshot: Snapshot, device: str) -> Iterator[Search]:
    """With the scans of the large segments done for those that need them."""
    scanned, chosen = iter(list[Query]()), []
    long = {
        number: part
        for number, part in enumerate(snapshot.parts)
        if part.segment.sketch and len(part.segment.rows.elements.values) >= LEAST_VECTORS
    }
    if long:
        chosen = [scanner.can_bound(one.query) and _needs_scan(one, long) for one in searches]
        queries = [search.query for search in compress(searches, chosen)]
        scanned = scanner.scanned_on_gpu(queries, [part.segment for part in long.values()], device)
    for search, is_chosen in zip_longest(searches, chosen):
        search.query = next(scanned) if is_chosen else search.query
        yield search


def screened(searches: Iterator[Search], snapshot: Snapshot, device: str) -> Iterator[Search]:
    step = min(MOST_SEARCHES, max(1, MOST_VERDICTS // max(1, snapshot.count)))
    while some := list(islice(searches, step)):
        tests = [(one, bounds) for one in some if (bounds := _bounds(one, snapshot))]
        by_part: list[Sequence[Array | None]] = []
        with budget.current().paused():  # Torch may have to load, and the kernel to compile.
            for segment, _, _ in snapshot.parts if tests else ():
                is_large = len(segment.seq) >= LEAST_ROWS
                asked = (segment.layout, [bounds for _, bounds in tests], device)
                by_part.append(_passing(*asked) if is_large else [None] * len(tests))
        for number, (search, _) in enumerate(tests):
            search.scope = [passed[number] for passed in by_part]
        yield from _scanned(some, snapshot, device)
