"""The words of a segment's documents as sets of tokens, so that dominance prunes for a word.

It is made from the texts when a search first needs it, and is not stored.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.kinds.documents.passages import Passages
from enfold.engine.kinds.terms.coders import DEFAULT_WIDTH, TOKEN_FAN, TermCoder
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.search.execute import matching_rows
from enfold.engine.search.plan import plan_search
from enfold.engine.search.prepare import prepare
from enfold.engine.segments.segment import Rows, Segment, records_of
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.engine.verdicts.deciding import mentions_in
from enfold.engine.verdicts.documents import Document
from enfold.engine.verdicts.judging import wording_of
from enfold.engine.verdicts.prose import stems_in
from enfold.engine.verdicts.words import Wording, criteria_for
from enfold.index import bitmaps
from enfold.model.encoders.table import TableEncoder
from enfold.schema.arrays import NO_COORDINATE, Array, Ragged, offsets_of
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

OWNERS = 3 * DEFAULT_WIDTH  # the commonest words. A document lights too many for fewer to prune.
KEPT_POINTS = 256
_TOKENS = Settings().completed()


class _Index(NamedTuple):
    words: Snapshot
    # By point and rules: the rows that have a cue, and whether each affirms it, once that is known.
    affirming: LRUCache[tuple[str, str], dict[int, bool | None]]


_indexes: WeakKeyDictionary[Segment, _Index] = WeakKeyDictionary()
_building, _lock = threading.Lock(), threading.Lock()


def _encoder(keys: Sequence[str], counts: Array) -> TableEncoder:
    owning = np.argsort(-counts, kind="stable")[:OWNERS]
    shape = TableEncoder(
        np.zeros((0, TOKEN_FAN), np.int32), len(owning), len(owning) + OWNERS, False
    )
    table = shape.hashed(keys)
    table[owning] = NO_COORDINATE
    table[owning, 0] = np.arange(len(owning))
    return replace(shape, table=table)


def _built(segment: Segment, like: Snapshot) -> Snapshot:
    term_of, sets, rows = dict[str, int](), [np.zeros(0, np.int32)], range(len(segment.seq))
    for row in rows:
        stems = stems_in(Passages.read(segment.record(row).spellings).text)
        sets.append(np.array([term_of.setdefault(stem, len(term_of)) for stem in stems], np.int32))
    words = Ragged(offsets_of(list(map(len, sets[1:]))), np.concatenate(sets))
    kind, counts = TokenKind(_TOKENS), np.bincount(words.values, minlength=len(term_of))
    kind.vocabulary.hold(dict(zip(term_of, term_of, strict=True)))
    coder = TermCoder(_encoder(list(term_of), counts), kind.vocabulary)
    nameless = records_of([""] * len(rows), (), ())
    part = Part.whole(Segment.build(Rows(segment.rows.seq.copy(), words, nameless), coder))
    head = like.head._replace(settings=_TOKENS, term_count=len(term_of))
    return Snapshot(head, kind, coder, True, (part,), frequencies=counts)


def _index_of(segment: Segment, snapshot: Snapshot) -> _Index:
    if (index := _indexes.get(segment)) is None:
        with budget.current().paused(), _building:
            if (index := _indexes.get(segment)) is None:
                index = _indexes[segment] = _Index(_built(segment, snapshot), LRUCache(KEPT_POINTS))
    return index


def _cued_rows(wording: Wording, words: Snapshot) -> Array:
    """No other row mentions the point, since `mentions_in` needs one of these cues."""
    if not (cues := wording.cues(words.kind.vocabulary.term_of.keys())):
        return np.zeros(0, np.int32)
    request = SearchRequest.model_construct(elements=sorted(cues), min_overlap=1, limit=0)
    search = replace(prepare(plan_search(request, words), words), keeps_matches=True)
    return matching_rows(search, words)[0]


def _joined(seqs: Iterator[Array]) -> Array:
    return np.concatenate([np.zeros(0, np.int64), *seqs])


class Mentioning(NamedTuple):
    """Gives the seqs of the documents that may mention a point, or with `verifies`, affirm it."""

    point: str
    rules: Settings
    verifies: bool

    def _seqs(self, part: Part, snapshot: Snapshot) -> Array:
        criteria, segment = criteria_for(self.rules, snapshot.lexicon), part.segment
        wording, index = wording_of(self.point, criteria), _index_of(segment, snapshot)
        with _lock:
            affirms = index.affirming.get(key := (self.point, criteria.key))
        if affirms is None:
            affirms = dict.fromkeys(_cued_rows(wording, index.words).tolist())
            with _lock:
                index.affirming[key] = affirms
        rows = np.array(list(affirms), np.int32)
        rows = rows[bitmaps.holds(part.live, rows)]
        if self.verifies:
            for row in [row for row in rows.tolist() if affirms[row] is None]:
                budget.current().check_time()
                mentions = mentions_in(Document(0, segment.record(row)), wording)
                affirms[row] = not all(mention.is_denied for mention in mentions)
            rows = rows[np.array([affirms[row] for row in rows.tolist()], bool)]
        return np.asarray(segment.rows.seq[rows])

    def answer(self, snapshot: Snapshot) -> Array:
        return _joined(self._seqs(part, snapshot) for part in snapshot.parts)


class LiveSeqs(NamedTuple):
    def answer(self, snapshot: Snapshot) -> Array:
        return _joined(at.rows.seq[bitmaps.to_rows(live)] for at, live, _ in snapshot.parts)
