"""A query's stand-ins by brute force: from SQL, with no FAISS, word index or cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from enfold.engine.kinds.terms.query import EQUAL, Element, Links, TermQuery
from enfold.engine.kinds.terms.text_model import load_embedder
from enfold.engine.matching.words import NEGATED, PLAIN, Words
from enfold.engine.storage import scans
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head
from enfold.schema.arrays import Array, Ragged, offsets_of

# Embedding a text again changes its last digits. This close to the threshold, the search is right.
UNDECIDABLE = 1e-5


def _unit_vectors(rows: Sequence[Any]) -> Array:
    vectors = np.array([np.frombuffer(row.vector, "<f4") for row in rows], np.float64)
    unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


def _terms_agree(wanted: Words, held: Words) -> bool:
    if any(stem[0].isnumeric() and stem not in held.stems for stem in wanted.stems):
        return False
    if wanted.negation == PLAIN:
        return held.negation != NEGATED and set(held.denied).isdisjoint(wanted.stems)
    return held.negation != PLAIN


class _Meanings:
    """Which stored texts match a query's by similarity or by their words."""

    def __init__(self, store: Store, head: Head, query: TermQuery, device: str) -> None:
        self._query, keys = query, [element.key for element in query.elements]
        stored = scans.terms_named(store, head, keys)
        embedded = {row.key: (_unit_vectors([row])[0], row.readable) for row in stored}
        if new := sorted(set(keys) - embedded.keys()):
            vectors, readable = load_embedder(str(head.settings.text_model), device).embed(new)
            embedded |= zip(new, zip(vectors, readable, strict=True), strict=True)
        self._embedded = [embedded[key] for key in keys]

    def _by_words(self, wanted: Words, held: Sequence[Words]) -> list[bool]:
        question, stems = self._query.question, wanted.stems
        rule = question.rules.match_words
        if rule == "off" or not stems:
            return [False] * len(held)
        if rule == "suffix" or (rule == "auto" and question.within):
            return [words.stems[-len(stems) :] == stems for words in held]
        return [all(stem in words.stems for stem in stems) for words in held]

    def among(self, page: Sequence[Any]) -> Iterator[list[int]]:
        """The terms of this page, for each element in turn."""
        query, vectors = self._query, _unit_vectors(page)
        held = [Words.of(row.key) for row in page]
        terms, readable = np.array([(row.term, row.readable) for row in page]).T
        searched = Ragged(query.offsets, query.links.terms)
        for place, (vector, read) in enumerate(self._embedded):
            element = query.elements[place]
            wanted, margin = Words.of(element.key), vectors @ vector - element.threshold
            close = np.abs(margin) < UNDECIDABLE
            similar = np.where(close, np.isin(terms, searched.row(place)), margin > 0)
            matching = (similar & (readable & read > 0)) | self._by_words(wanted, held)
            yield [
                page[at].term
                for at in np.flatnonzero(matching).tolist()
                if not query.question.rules.strict_terms or _terms_agree(wanted, held[at])
            ]


def _partners(query: TermQuery, element: Element, groups: list[list[str]] | None) -> set[str]:
    keyed = ({query.kind.vocabulary.key(token) for token in group} for group in groups or ())
    return {key for keys in keyed if element.key in keys for key in keys} - {element.key}


def relinked(
    store: Store, head: Head, query: TermQuery, device: str, pause: Callable[[], None]
) -> TermQuery:
    """The query with its stand-ins found afresh, all at distance 0: only matching is audited."""
    rules = query.question.rules
    meanings = _Meanings(store, head, query, device) if rules.text_model else None
    same = [{asked.key} | _partners(query, asked, rules.aliases) for asked in query.elements]
    never = [_partners(query, asked, rules.never_match) for asked in query.elements]
    found: list[set[int]] = [set() for _ in query.elements]
    for page in scans.term_pages(store, head):
        term_of = {row.key: row.term for row in page}
        meant = meanings.among(page) if meanings else iter(())
        for place, terms in enumerate(found):
            terms.update(next(meant, ()), (term_of[key] for key in same[place] & term_of.keys()))
            terms.difference_update(map(term_of.get, never[place]))
            pause()
    links = Links.at_zero([term for terms in found for term in terms], EQUAL)
    return replace(query, offsets=offsets_of(list(map(len, found))), links=links, only_equals=False)
