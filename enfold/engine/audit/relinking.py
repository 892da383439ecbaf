"""A query's stand-ins by brute force: each stored term is judged, with no FAISS, index or cache."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from enfold.engine.kinds.choices import ChoiceQuery
from enfold.engine.kinds.terms.query import TermQuery
from enfold.engine.kinds.terms.text_model import TextModel
from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.matching.criteria import Criteria, criteria_of, purpose_of
from enfold.engine.matching.links import EQUAL, Links
from enfold.engine.matching.rulebook import Likeness, judge
from enfold.engine.matching.text.folding import undotted
from enfold.engine.protocols import FlatQuery, Query
from enfold.engine.storage import scans
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head
from enfold.schema.arrays import Array, Ragged

# Embedding a text again changes its last digits. This close to the threshold, the search is right.
UNDECIDABLE = 1e-5


def _unit_vectors(rows: Sequence[Any]) -> Array:
    vectors = np.array([np.frombuffer(row.vector, "<f4") for row in rows], np.float64)
    unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


class _Texts:
    def __init__(self, store: Store, head: Head, query: TermQuery, model: TextModel) -> None:
        self._query, keys = query, [element.key for element in query.elements]
        stored = scans.terms_named(store, head, keys)
        self._embedded = {row.key: (_unit_vectors([row])[0], row.readable) for row in stored}
        if new := sorted(set(keys) - self._embedded.keys()):
            self._embedded |= zip(new, zip(*model.embed(new), strict=True), strict=True)

    def matching(self, place: int, page: Sequence[Any], criteria: Criteria) -> list[int]:
        query, element = self._query, self._query.elements[place]
        vector, readable = self._embedded[element.key]
        cosines = _unit_vectors(page) @ vector
        searched = Ragged(query.offsets, query.links.terms).row(place)
        close = np.abs(cosines - element.threshold) < UNDECIDABLE
        found = np.isin([row.term for row in page], searched)
        reaches = np.where(close, found, cosines > element.threshold) & readable
        similar = reaches & np.array([row.readable for row in page], np.bool_)
        likenesses = map(Likeness, cosines.tolist(), similar.tolist())
        return [
            row.term
            for row, likeness in zip(page, likenesses, strict=True)
            if judge(element.key, row.key, criteria, likeness).matches
        ]


def _matching_tokens(key: str, page: Sequence[Any], criteria: Criteria) -> list[int]:
    # A vocabulary of tokens may be huge, and a token that no rule mentions matches only itself.
    plain, reader = undotted(key), criteria.reader
    mentioned = (
        row
        for row in page
        if undotted(row.key) == plain
        or row.key in criteria.aliases
        or (reader.concepts and reader.read(row.key).mentions)
    )
    return [row.term for row in mentioned if judge(key, row.key, criteria).matches]


def relinked(store: Store, head: Head, query: Query, pause: Callable[[], None]) -> Query:
    """The query with its stand-ins found afresh, all at distance 0: only matching is audited."""
    if isinstance(query, ChoiceQuery):
        return replace(query, flat=cast(FlatQuery, relinked(store, head, query.flat, pause)))
    if not isinstance(query, TermQuery):  # Vectors have no stand-ins to find.
        return query
    vocabulary, texts = query.kind.vocabulary, None
    if isinstance(vocabulary, TextVocabulary):
        texts = _Texts(store, head, query, vocabulary.model)
    question = query.question
    asked, staples = (
        criteria_of(question.rules, question.lexicon, question.within, purpose)
        for purpose in (purpose_of(question.field), "staples")
    )
    found: list[list[int]] = [[] for _ in query.elements]
    for page in scans.term_pages(store, head):
        for place, (element, terms) in enumerate(zip(query.elements, found, strict=True)):
            criteria = asked if place < query.size else staples
            if texts:
                terms += texts.matching(place, page, criteria)
            else:
                terms += _matching_tokens(element.key, page, criteria)
            pause()
    linked = [Links.at_zero(terms, EQUAL) for terms in found]
    return replace(query, equals=None, linked=linked)
