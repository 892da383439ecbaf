"""Dominance for a batch of searches, done ahead of them on the GPU."""

import threading
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from enfold.engine.kinds.base import Kind, Query
from enfold.engine.search.funnel import Screen, without_proof
from enfold.engine.search.search import Screened, Search
from enfold.engine.segments.snapshot import Snapshot
from enfold.index import bitmaps
from enfold.index.dense.lists import Lists
from enfold.index.layout import Candidates, Layout
from enfold.index.planes import sliced
from enfold.index.sparse.columns import Columns
from enfold.model.gpu.driver import names_gpu
from enfold.schema.arrays import Array
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest

if TYPE_CHECKING:
    from enfold.model.gpu.dominance import DeviceCodes, Verdict

LEAST_ROWS = 4096  # of a segment. Smaller ones come and go with writes, and stay on the CPU.
MOST_TERMS = 1 << 18  # of a floor. A kernel reads them all, and no deadline can stop it.
MOST_VERDICTS = 1 << 27  # searches × sets, that wait in memory
MOST_SEARCHES = 256

_codes: WeakKeyDictionary[Layout, "DeviceCodes"] = WeakKeyDictionary()
_turn = threading.Lock()  # Chunks are sized by the free memory, so batches take turns.


def _verdicts(layout: Columns | Lists, screens: list[Screen], device: str) -> list["Verdict"]:
    from enfold.model.gpu.device import choose_device
    from enfold.model.gpu.dominance import Bounds, DeviceCodes, Planes

    bounds = [
        Bounds(floor, need)
        if ceiling is None
        else Bounds(floor, need, None if floor is None else spare, ceiling, missing * ceiling.slack)
        for floor, need, spare, ceiling, missing, _ in screens
    ]
    with _turn:
        if layout not in _codes:
            _codes[layout] = DeviceCodes(Planes(*sliced(layout)), choose_device(device))
        return _codes[layout].verdicts(bounds)


class _Ahead:
    """A screen that has its verdicts on the large segments. It proves what the CPU's would."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self.verdicts: dict[Layout, Verdict] = {}

    def __call__(self, layout: Layout, allowed: Array) -> Candidates:
        if layout not in self.verdicts:
            return self._screen(layout, allowed)
        floor, need, _, ceiling, missing, proves = self._screen
        passed, doubtful, met = self.verdicts[layout]
        passed = passed & allowed
        if isinstance(layout, Lists) or (ceiling and (missing or not ceiling.exact_below)):
            return Candidates.unproven(bitmaps.count(allowed), passed)
        if ceiling:
            met = layout.arrays["sizes"]
        elif floor and need == len(floor.exact):
            met = bitmaps.NO_PLANES
        candidates = Candidates.split(allowed, passed, doubtful & passed, met)
        return candidates if proves else without_proof(candidates)


def _planned(request: SearchRequest, snapshot: Snapshot, kind: Kind) -> tuple[Query, Screen] | None:
    if request.closest or request.min_recall < 1:  # These find their tolerance as they go.
        return None
    try:
        query, screen = Search(request, snapshot, kind, 0).plan()
    except (InvalidInput, MemoryError):  # The search will say so itself, in its turn.
        return None
    return None if screen.floor and screen.floor.coordinates.size > MOST_TERMS else (query, screen)


def _on_gpu(
    requests: Sequence[SearchRequest], snapshot: Snapshot, kind: Kind, device: str
) -> Iterator[Screened | None]:
    step = min(MOST_SEARCHES, max(1, MOST_VERDICTS // max(1, snapshot.count)))
    for start in range(0, len(requests), step):
        plans = [_planned(request, snapshot, kind) for request in requests[start : start + step]]
        screens = [plan[1] for plan in plans if plan]
        ahead = list(map(_Ahead, screens))
        for segment, _, _ in snapshot.parts if screens else ():
            layout = segment.layout
            if len(segment.seq) >= LEAST_ROWS and isinstance(layout, Columns | Lists):
                for own, verdict in zip(ahead, _verdicts(layout, screens, device), strict=True):
                    own.verdicts[layout] = verdict
        yield from (plan and Screened(plan[0], ahead.pop(0)) for plan in plans)


def screened_ahead(
    requests: Sequence[SearchRequest], snapshot: Snapshot, kind: Kind, device: str
) -> Iterator[Screened | None]:
    """One for each request, in order: None where the search is left to do its own dominance."""
    return _on_gpu(requests, snapshot, kind, device) if names_gpu(device) else repeat(None)
