"""Ignoring case, İ is i. Case folding keeps its dot, and stored keys were made that way."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.pairs import Grounds, Pair
from enfold.engine.matching.text.folding import undotted
from enfold.engine.matching.text.reading import ReadText


def grounds(pair: Pair) -> Iterable[Grounds]:
    same = pair.criteria.ignore_case and undotted(pair.wanted.key) == undotted(pair.had.key)
    return [Grounds("spelling", 0)] if same else ()


def propose(asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
    plain = undotted(asked.key)
    return [*lookup.terms([plain]), *lookup.dotted.get(plain, ())]
