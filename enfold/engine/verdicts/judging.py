"""The verdicts that one request needs: corrected, kept, or reached now."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple, cast

import numpy as np
import xxhash

from enfold.engine import budget, replies
from enfold.engine.config import Config
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.lookups import looked_up
from enfold.engine.matching.criteria import Criteria
from enfold.engine.parallel import Mapper
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.verdict_rows import CorrectionRow
from enfold.engine.verdicts.deciding import (
    RULES_VERSION,
    Finding,
    by_words,
    inquiry_into,
    mentions_in,
)
from enfold.engine.verdicts.documents import Cosines, Document, text_digest
from enfold.engine.verdicts.judges import Judge
from enfold.engine.verdicts.keeping import KeptVerdicts
from enfold.engine.verdicts.local_judge import LocalJudge
from enfold.engine.verdicts.prose import plain
from enfold.engine.verdicts.words import Wording, criteria_for
from enfold.schema.arrays import Array
from enfold.schema.collections import DEFAULT_JUDGE_MODEL, REMOTE_JUDGE, Settings
from enfold.schema.errors import InvalidInput, TooCostly
from enfold.schema.verdicts import MAX_JUDGED, Verdict

ROUNDING = 1e-9  # of a cosine
_MARKUP = re.compile(r"[*_`~<&[\\|]")
CASES_PER_TASK = 64  # on a cluster


class Point(NamedTuple):
    value: str | tuple[float, ...]  # a text, or a vector
    threshold: float | None = None  # With one it goes by likeness, and otherwise by its verdict.


def judge_for(name: str | None, config: Config) -> Judge:
    if name != REMOTE_JUDGE:
        return LocalJudge(name or DEFAULT_JUDGE_MODEL, config.device)
    if not (config.judge_url and config.judge_model):
        raise InvalidInput("judge_model: 'remote' needs the operator to set ENFOLD_JUDGE_URL")
    from enfold.engine.verdicts.remote_judge import RemoteJudge

    return RemoteJudge(config.judge_url, config.judge_model, config.judge_key, config.judge_seconds)


@lru_cache(1 << 14)
def wording_of(point: str, criteria: Criteria) -> Wording:
    return Wording(point, criteria)


class Judging:
    """`fill` reaches verdicts for many documents together. The other methods then read them."""

    def __init__(
        self, snapshot: Snapshot, rules: Settings, kept: KeptVerdicts, workers: Mapper | None = None
    ) -> None:
        self.snapshot, self._kept = snapshot, kept
        self._workers = workers
        self.criteria = criteria_for(rules, snapshot.lexicon)
        self.judge = judge_for(rules.judge_model, kept.config)
        basis = (RULES_VERSION, self.judge.identity, self.criteria.key, snapshot.head.model_digest)
        self._basis = xxhash.xxh3_128_digest(repr((*basis, rules.text_prompt)).encode())
        self._found: dict[tuple[int, str], Finding] = {}  # by seq and point
        self.judged: set[int] = set()
        self.has_progressed = False  # Something was judged, so a next page would get further.

    @property
    def documents_at_once(self) -> int:
        """Enough to keep the judge busy, and so few that a page can end after any of them."""
        return MAX_JUDGED if self._workers else self.judge.cases_at_once

    def are_names(self, points: Sequence[Point]) -> bool:
        """Whether words alone give the verdicts on these points, with no model."""
        return all(
            threshold is None and wording_of(value, self.criteria).is_name
            for value, threshold in points
        )

    def check(self, points: Sequence[str]) -> None:
        """Refuses a point that the text model cannot read."""
        cast(DocumentKind, self.snapshot.kind).passage_vectors(points, "points")

    def corrected_seqs(self) -> Array:
        if not self.corrections():
            return np.zeros(0, np.int64)
        with self._kept.store.read() as transaction:
            return np.array(transaction.corrections(self.snapshot.head).seqs(), np.int64)

    def corrections(self) -> dict[tuple[str, str], CorrectionRow]:
        """By id and point. Each is a write, so a snapshot's stay the same."""
        if (known := self.snapshot.memo.get("corrections")) is None:
            with self._kept.store.read() as transaction:
                rows = transaction.corrections(self.snapshot.head).all()
            known = self.snapshot.memo["corrections"] = {row[:2]: row for row in rows}
        return cast(dict[tuple[str, str], CorrectionRow], known)

    def _key(self, document: Document, point: str) -> bytes:
        return xxhash.xxh3_128_digest(self._basis + document.digest + point.encode())

    def _without_model(self, document: Document, point: str) -> Finding | None:
        row = self.corrections().get((document.id, point))
        if row and row.text_digest == text_digest(document.passages.text):
            return Finding(cast(Verdict, row.verdict), 1.0, "user")
        if finding := self._kept.recent(key := self._key(document, point)):
            return finding
        budget.current().check_time()
        if finding := by_words(document, wording_of(point, self.criteria)):
            self._kept.remember({key: finding})
        return finding

    def _measure(self, pairs: Sequence[tuple[Document, Any]]) -> None:
        """Fills in the likeness of the documents' passages to the points."""
        if not (pairs := [pair for pair in pairs if pair[1] not in pair[0].likeness]):
            return
        documents, values = {one.seq: one for one, _ in pairs}, list({at: 0 for _, at in pairs})
        texts = [value for value in values if isinstance(value, str)]
        vectors = cast(DocumentKind, self.snapshot.kind).passage_vectors(texts, "points")
        vector_of = dict(zip(texts, vectors, strict=True))
        points = np.array([vector_of.get(value, value) for value in values], float)
        for some in self.snapshot.across(Cosines(np.array(list(documents)), points)):
            for seq, cosines in some.items():
                documents[seq].likeness.update(zip(values, cosines, strict=True))

    def _ask_judge(
        self, waiting: dict[bytes, tuple[Document, str]]
    ) -> Iterator[dict[bytes, Finding]]:
        """Yields the findings group by group, so that each is kept before time can run out."""
        self._measure(list(waiting.values()))
        size, keys = CASES_PER_TASK if self._workers else self.judge.cases_at_once, list(waiting)
        groups = [keys[at : at + size] for at in range(0, len(keys), size)]
        inquiries = {}

        def cases_of(group: list[bytes]) -> list[Any]:
            budget.current().check_time()
            for key in group:
                document, point = waiting[key]
                inquiries[key] = inquiry_into(document, point, document.likeness[point])
            return list(chain.from_iterable(inquiries[key].cases for key in group))

        ruled = (self._workers or Mapper()).map(self.judge.rule, map(cases_of, groups), "device")
        for group, rulings in zip(groups, map(iter, ruled), strict=True):
            asked = [(key, inquiries.pop(key)) for key in group]
            yield {key: one.conclude([*islice(rulings, len(one.cases))]) for key, one in asked}

    def _decide(self, pairs: Sequence[tuple[Document, str]]) -> None:
        waiting, keys = dict[bytes, tuple[Document, str]](), {}
        for document, point in pairs:
            if finding := self._without_model(document, point):
                self._found[document.seq, point] = finding
            else:
                keys[document.seq, point] = key = self._key(document, point)
                waiting[key] = document, point
        findings = self._kept.stored(list(waiting)) if waiting else {}
        waiting = {key: pair for key, pair in waiting.items() if key not in findings}
        looked_up("verdicts", len(pairs) - len(waiting), len(waiting))
        for reached in self._ask_judge(waiting) if waiting else ():
            findings |= self._kept.keep(reached)
            self.has_progressed = True
        self._found.update({pair: findings[key] for pair, key in keys.items()})
        self.judged.update(document.seq for document, _ in pairs)

    def fill(self, documents: Sequence[Document], points: Sequence[Point]) -> None:
        self._measure(
            [(one, at.value) for one in documents for at in points if at.threshold is not None]
        )
        texts = {str(point.value): 0 for point in points if point.threshold is None}
        pairs = ((document, point) for document in documents for point in texts)
        if new := [pair for pair in pairs if (pair[0].seq, pair[1]) not in self._found]:
            self._decide(new)

    def finding(self, document: Document, point: str) -> Finding:
        return self._found[document.seq, point]

    def holds(self, document: Document, point: Point) -> bool:
        value, threshold = point
        if threshold is None:
            return self.finding(document, str(value)).verdict == "met"
        if document.likeness[value].max(initial=-2) >= threshold - ROUNDING:
            return True
        if not isinstance(value, str):
            return False
        mentions = mentions_in(document, wording_of(value, self.criteria))
        return any(not mention.is_denied for mention in mentions)

    def shown(self, document: Document, point: str) -> dict[str, Any]:
        """The fields of a `PointVerdict`."""
        verdict, confidence, by, spans = self.finding(document, point)
        replies.make_room(1 + len(spans), characters=len(point) + sum(b - a for a, b in spans))
        evidence = []
        for start, end in spans:
            text = document.passages.text
            evidence.append({"start": start, "end": end, "text": text[start:end]})
            if _MARKUP.search(text, start, end):
                evidence[-1]["plain"] = plain(text, start, end)
            if text.endswith("\f"):  # Each page of a PDF does.
                evidence[-1]["page"] = 1 + text.count("\f", 0, start)
        fields = {"verdict": verdict, "confidence": confidence, "by": by, "evidence": evidence}
        return {"point": point} | fields

    def end_page(self, error: TooCostly) -> None:
        """Raises the error, unless it only says that time is up and the next page will get on."""
        if not (self.has_progressed and -math.inf < budget.current().seconds_left <= 0):
            raise error
