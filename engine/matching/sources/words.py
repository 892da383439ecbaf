"""A text matches those that hold all its words, or end with them."""

from collections.abc import Iterable

from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.pairs import ANY_DISTANCE, Grounds, Pair
from enfold.engine.matching.shelf import Shelf
from enfold.engine.matching.words import Reading


def grounds(pair: Pair) -> Iterable[Grounds]:
    wanted, had, rule = pair.wanted.words.stems, pair.had.words.stems, pair.criteria.match_words
    if rule == "off" or not wanted:
        return ()
    holds = had[-len(wanted) :] == wanted if rule == "suffix" else set(wanted).issubset(had)
    return [Grounds("words", ANY_DISTANCE)] if holds else ()


def propose(asked: Reading, shelf: Shelf, criteria: Criteria) -> Iterable[int]:
    if criteria.match_words == "off" or not asked.words.stems:
        return ()
    return set.intersection(*map(shelf.indexed().holding, asked.words.stems))
