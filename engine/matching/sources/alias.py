"""An element matches its aliases."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.pairs import Grounds, Pair
from enfold.engine.matching.shelf import Shelf
from enfold.engine.matching.words import Reading


def grounds(pair: Pair) -> Iterable[Grounds]:
    are_aliases = pair.criteria.aliases.are_partners(pair.wanted.key, pair.had.key)
    return [Grounds("alias", 0)] if are_aliases else ()


def propose(asked: Reading, shelf: Shelf, criteria: Criteria) -> Iterable[int]:
    return shelf.terms(criteria.aliases.beside([asked.key]))
