"""Dominance and scans for a batch of searches, done ahead of them on the GPU."""

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from enfold.engine import budget
from enfold.engine.protocols import Query
from enfold.engine.search.closest import SCANNED_PER_VERIFIED
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan
from enfold.engine.search.screen import Screen
from enfold.engine.search.stand_ins import resolve
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.layout import Layout
from enfold.index.planes import sliced
from enfold.schema.arrays import DeviceVerdict
from enfold.schema.errors import InvalidInput, TooCostly

if TYPE_CHECKING:
    from enfold.model.gpu.dominance import DeviceCodes

LEAST_ROWS = 4096  # of a segment. Smaller ones come and go with writes, and stay on the CPU.
LEAST_VECTORS = 16_384  # likewise, for a scan
MOST_TERMS = 1 << 18  # of a floor. A kernel reads them all, and no deadline can stop it.
MOST_VERDICTS = 1 << 27  # searches × sets, that wait in memory
MOST_SEARCHES = 256

_codes: WeakKeyDictionary[Layout, "DeviceCodes"] = WeakKeyDictionary()
_turn = threading.Lock()  # Chunks are sized by the free memory, so batches take turns.


def _verdicts(layout: Layout, screens: list[Screen], device: str) -> list[DeviceVerdict]:
    from enfold.model.gpu.device import choose_device
    from enfold.model.gpu.dominance import Bounds, DeviceCodes, Planes

    bounds = [
        Bounds(floor, need)
        if ceiling is None
        else Bounds(floor, need, None if floor is None else spare, ceiling, missing * ceiling.slack)
        for floor, need, spare, ceiling, missing in screens
    ]
    with _turn:
        if layout not in _codes:
            _codes[layout] = DeviceCodes(Planes(*sliced(layout)), choose_device(device))
        return _codes[layout].verdicts(bounds)


def _matcher(plan: Plan, query: Query, snapshot: Snapshot) -> Matcher | None:
    """None if the search is left to do its own dominance."""
    request = plan.request
    if request.closest or request.min_recall < 1:  # These find their tolerance as they go.
        return None
    try:
        matcher = resolve(plan, snapshot, query).matcher(snapshot, plan.goal, request.verify)
    except (InvalidInput, TooCostly):  # The search will say so itself, in its turn.
        return None
    floor = matcher.screen.floor
    return None if floor and floor.coordinates.size > MOST_TERMS else matcher


def _needs_scan(plan: Plan, made: Matcher | Query, long: Sequence[Segment]) -> bool:
    """A ranking does, and a search for which dominance has left too many sets."""
    if plan.goal.within or plan.request.min_recall < 1 or not plan.request.verify:
        return False
    if not isinstance(made, Matcher):
        return plan.request.closest
    verdicts, passed = made.verdicts or {}, 0
    for segment in long:
        verdict = verdicts.get(segment.layout)
        passed += bitmaps.count(verdict.passed) if verdict else len(segment.seq)
    return passed * SCANNED_PER_VERIFIED > sum(len(segment.seq) for segment in long)


def _scanned(
    plans: Sequence[Plan], made: Sequence[Matcher | Query], snapshot: Snapshot, device: str
) -> Iterator[Matcher | Query]:
    """The same, with the scans of the large segments done for those that need them."""
    scanner, segments = snapshot.kind.scanner, (part.segment for part in snapshot.parts)
    long = [at for at in segments if at.sketch and len(at.rows.elements.values) >= LEAST_VECTORS]
    if not (scanner and long):
        yield from made
        return
    queries = [one.query if isinstance(one, Matcher) else one for one in made]
    chosen = {
        at: query
        for at, query in enumerate(queries)
        if scanner.can_bound(query) and _needs_scan(plans[at], made[at], long)
    }
    scanned = scanner.scanned_ahead(list(chosen.values()), long, device)
    for at, one in enumerate(made):
        query = next(scanned) if at in chosen else queries[at]
        yield one._replace(query=query) if isinstance(one, Matcher) else query


def screened(
    plans: Sequence[Plan], queries: Sequence[Query], snapshot: Snapshot, device: str
) -> Iterator[Matcher | Query]:
    """For each plan, a matcher that has its verdicts on the large segments; or else its query."""
    step = min(MOST_SEARCHES, max(1, MOST_VERDICTS // max(1, snapshot.count)))
    large = [part.segment.layout for part in snapshot.parts if len(part.segment.seq) >= LEAST_ROWS]
    for start in range(0, len(plans), step):
        places = range(start, min(start + step, len(plans)))
        made = ((at, _matcher(plans[at], queries[at], snapshot)) for at in places)
        matchers = {at: matcher for at, matcher in made if matcher}
        screens = [matcher.screen for matcher in matchers.values()]
        with budget.current().paused():  # Torch may have to load, and the kernel to compile.
            by_layout = {layout: _verdicts(layout, screens, device) for layout in large if screens}
        for number, (at, matcher) in enumerate(matchers.items()):
            verdicts = {layout: found[number] for layout, found in by_layout.items()}
            matchers[at] = matcher._replace(verdicts=verdicts)
        made_ahead = [matchers.get(at, queries[at]) for at in places]
        yield from _scanned([plans[at] for at in places], made_ahead, snapshot, device)
