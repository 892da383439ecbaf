"""Finds the stored terms that match each element: sources propose terms, and each is judged."""

import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple, Protocol, cast

import numpy as np
from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.lookups import looked_up
from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.groups import is_phrase
from enfold.engine.matching.links import RULES, Links
from enfold.engine.matching.lookup import FeatureIndex, TermLookup
from enfold.engine.matching.pairs import GRID, Pair
from enfold.engine.matching.rulebook import relation_of
from enfold.engine.matching.text.folding import DOTTED_I, undotted
from enfold.engine.matching.vetoes import SAME_VECTOR
from enfold.engine.vocabulary import Vocabulary
from enfold.index import neighbours
from enfold.index.geometry import cosines
from enfold.schema.arrays import Array

CACHED_LINKS = 4_000_000
CACHED_INDEXES = 3  # Each choice of typos, lexicons and ignore_amounts has one.
LINK_BYTES = 64  # with its copies in a query and its floor
PRODUCTS_AT_ONCE = 1 << 22  # in one call of FAISS, which the budget cannot stop
_JUDGED_AT_ONCE = 32
_LINKS_PER_ENTRY = 50  # that take as much memory as an entry of the cache does
_NO_TERMS = np.zeros(0, np.int32)


class TermVectors(Protocol):
    """The vectors of a collection's terms."""

    vectors: Array
    readable: Array

    def meanings(self, keys: Sequence[str]) -> Sequence[tuple[Array, bool]]:
        """Each key's vector, stored or not, and whether the model could read it."""


class Asked(NamedTuple):
    key: str
    threshold: float  # the least similarity; unused for tokens


class _Meaning(NamedTuple):
    vector: Array
    readable: bool
    near: Array  # the terms that FAISS proposes


class StandIns:
    def __init__(self, vocabulary: Vocabulary, texts: TermVectors | None = None) -> None:
        self._vocabulary, self._texts = vocabulary, texts
        self._lock = threading.Lock()
        self._dotted: dict[str, list[int]] = {}
        self._searched_for_dots = 0
        self._indexes: LRUCache[Hashable, FeatureIndex] = LRUCache(CACHED_INDEXES)
        self._links: dict[tuple[tuple[str, float], str], Links] = {}
        self._cached = 0  # links

    def dotted(self) -> Mapping[str, Sequence[int]]:
        """The terms that have a dotted i, by their undotted keys."""
        keys = self._vocabulary.keys
        if self._searched_for_dots < len(keys):
            budget.current().check_may_wait()
            with self._lock:
                start, new = self._searched_for_dots, keys[self._searched_for_dots :]
                for term, key in enumerate(new if DOTTED_I in "".join(new) else (), start):
                    if DOTTED_I in key:
                        self._dotted.setdefault(undotted(key), []).append(term)
                self._searched_for_dots += len(new)
        return self._dotted

    def of(
        self, elements: Sequence[tuple[str, float]], criteria: Criteria, known: int
    ) -> list[Links]:
        """The links of each element, as `Asked`, among the first `known` terms."""
        context = f"{known} {criteria.key}"  # A string is hashed only once.
        cached = map(self._links.get, zip(elements, repeat(context)))
        found = dict(zip(elements, cached, strict=True))
        unseen = [Asked(*asked) for asked, links in found.items() if links is None]
        looked_up("stand_ins", len(found) - len(unseen), len(unseen))
        if new := sorted(unseen, key=lambda asked: asked.threshold):
            budget.current().check_may_wait()
            aliased = (min(known, criteria.aliases.largest_group(asked.key)) for asked in new)
            budget.current().check_pairs(sum(aliased), LINK_BYTES)  # Refuse before searching.
            lookup, count = self._lookup(criteria, known), 0
            for asked, meaning in zip(new, self._meanings(new, criteria, known), strict=True):
                found[asked] = links = self._find(asked, meaning, lookup, criteria, known)
                budget.current().check_pairs(count := count + len(links.terms), LINK_BYTES)
                self._keep((asked, context), links)
        listed = cast(list[Links], list(map(found.__getitem__, elements)))
        budget.current().check_pairs(sum([len(links.terms) for links in listed]), LINK_BYTES)
        return listed

    def _keep(self, key: tuple[Asked, str], links: Links) -> None:
        """A full cache is emptied, so that reading it needs no lock and no bookkeeping."""
        with self._lock:
            if self._cached > CACHED_LINKS:
                self._links, self._cached = {}, 0
            self._links[key] = links
            self._cached += _LINKS_PER_ENTRY + len(links.terms)

    def _lookup(self, criteria: Criteria, known: int) -> TermLookup:
        vocabulary = self._vocabulary
        with self._lock:
            if (index := self._indexes.get(criteria.reader_key)) is None:
                index = self._indexes[criteria.reader_key] = FeatureIndex(vocabulary.keys)

            is_first = len(self._indexes) == 1

        def caught_up() -> FeatureIndex:
            if index.size < known and is_first:
                # One index serves every later request, so this request does not pay for it.
                with budget.current().paused(), budget.Budget():
                    index.catch_up(criteria.reader, known)
            index.catch_up(criteria.reader, known)
            return index

        return TermLookup(vocabulary.term_of, self.dotted(), caught_up, criteria.stored_wants)

    def _meanings(
        self, elements: Sequence[Asked], criteria: Criteria, known: int
    ) -> Iterator[_Meaning | None]:
        """Each element's vector and near terms. `elements` must be sorted by threshold."""
        if self._texts is None:
            yield from [None] * len(elements)
            return
        embedded = self._texts.meanings([asked.key for asked in elements])
        if criteria.purpose == "staples" or not known:
            yield from (_Meaning(vector, readable, _NO_TERMS) for vector, readable in embedded)
            return
        step = max(1, min(256, PRODUCTS_AT_ONCE // known))
        for start in range(0, len(elements), step):
            chunk = embedded[start : start + step]
            queries = np.stack([vector for vector, _ in chunk])
            stored = self._texts.vectors[:known]
            near = neighbours.range_search(queries, stored, elements[start].threshold)
            for place, (vector, readable) in enumerate(chunk):
                yield _Meaning(vector, readable, near.row(place))

    def _find(
        self,
        asked: Asked,
        meaning: _Meaning | None,
        lookup: TermLookup,
        criteria: Criteria,
        known: int,
    ) -> Links:
        budget.current().check_time()
        reading = criteria.reader.read(asked.key)
        proposed = relation_of(criteria).propose(reading, lookup, criteria)
        by_rules = [term for term in proposed if term < known]
        if meaning is None or self._texts is None:
            terms = np.array(sorted(by_rules), np.int32)
            return self._judged(
                asked, criteria, terms, np.ones(len(terms)), np.zeros(len(terms), bool)
            )
        terms = np.array(sorted({*by_rules, *meaning.near.tolist()}), np.int32)
        found = cosines(meaning.vector, self._texts.vectors, terms)
        similar = (found >= asked.threshold) & self._texts.readable[terms] & meaning.readable
        if criteria.purpose != "closest":
            return self._judged(asked, criteria, terms, found, similar)
        # The whole vocabulary may be near, and only two vetoes apply: few pairs need judging.
        listed, reader = criteria.forbidden, criteria.reader
        partners = listed.grouped_with(listed.listed_as(reading, reader))
        forms = (lookup.forms_of(reader.read(key)) for key in filter(is_phrase, partners))
        forbidden = set(lookup.terms(partners)).union(*forms)
        doubtful = np.isin(terms, [*by_rules, *forbidden]) | (found >= SAME_VECTOR)
        sure = similar & ~doubtful
        rules = np.full(np.count_nonzero(sure), RULES.index("similarity"), np.uint8)
        judged = self._judged(asked, criteria, terms[doubtful], found[doubtful], similar[doubtful])
        return Links.join(
            [judged, Links(terms[sure], np.round((1 - found[sure]) / GRID) * GRID, rules)]
        )

    def _judged(
        self, asked: Asked, criteria: Criteria, terms: Array, found: Array, similar: Array
    ) -> Links:
        read, judge, keys = criteria.reader.read, relation_of(criteria).judge, self._vocabulary.keys
        reading, kept, distances, rules = read(asked.key), [], [], []
        pairs = zip(terms.tolist(), found.tolist(), similar.tolist(), strict=True)
        for count, (term, cosine, is_similar) in enumerate(pairs, 1):
            if count % _JUDGED_AT_ONCE == 0:
                budget.current().check_time()
            stored = read(keys[term])
            wanted, had = (stored, reading) if criteria.stored_wants else (reading, stored)
            ruling = judge(Pair(wanted, had, criteria, cosine, is_similar))
            if ruling.matches:
                kept.append(term)
                distances.append(ruling.distance)
                rules.append(RULES.index(ruling.by))
        return Links(np.array(kept, np.int32), np.array(distances, float), np.array(rules, "u1"))
