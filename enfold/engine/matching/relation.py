"""A relation is a list of sources, each with the vetoes that may overrule it."""

from collections.abc import Sequence
from typing import NamedTuple

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.pairs import Pair, Source, Veto
from enfold.engine.matching.text.reading import ReadText

GRID = 2.0**-36  # Distances are multiples of this, so that their sums are exact in any order.


class Ruling(NamedTuple):
    """With a `veto`, `by` is the first rule that would have matched."""

    matches: bool
    by: By | None = None
    veto: str | None = None
    distance: float = 0.0


_NO_GROUNDS = Ruling(matches=False)


class Relation:
    def __init__(self, *routes: tuple[Source, Sequence[Veto]]) -> None:
        self._routes = routes

    def judge(self, pair: Pair) -> Ruling:
        ruling = _NO_GROUNDS
        for source, vetoes in self._routes:
            for grounds in source.grounds(pair):
                for veto in vetoes:
                    if veto.forbids(pair, grounds):
                        ruling = ruling if ruling.veto else Ruling(False, grounds.by, veto.NAME)
                        break
                else:
                    by = "similarity" if grounds.by == "words" and pair.is_similar else grounds.by
                    distance = min(round((1 - pair.cosine) / GRID) * GRID, grounds.most_distance)
                    return Ruling(True, by, None, distance)
        return ruling

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> set[int]:
        terms: set[int] = set()
        for source, _ in self._routes:
            terms.update(source.propose(asked, lookup, criteria))
        return terms
