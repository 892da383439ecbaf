"""How well a collection's rules agree with labelled pairs, and at which threshold best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine.comparing import KeyPair, comparison, likenesses, refuse_vectors
from enfold.engine.matching.criteria import criteria_of
from enfold.engine.matching.rulebook import judge
from enfold.engine.segments.snapshot import Snapshot
from enfold.schema.arrays import Array
from enfold.schema.comparing import Agreement, Disagreement, PairsReport

THRESHOLDS = [hundredths / 100 for hundredths in range(101)]


class LabelledPair(NamedTuple):
    asked: str
    stored: str
    should_match: bool


def _agreement(threshold: float | None, matched: Array, labels: Array) -> Agreement:
    right, given, true = (
        int(np.count_nonzero(some)) for some in (matched & labels, matched, labels)
    )
    return Agreement(
        min_similarity=threshold,
        precision=right / given if given else None,
        recall=right / true if true else None,
        f1=2 * right / (given + true) if right else 0,
    )


def _best(tried: Sequence[Agreement]) -> Agreement:
    """The best F1. Of thresholds that tie, the middle one has the widest margin."""
    most = max(agreement.f1 for agreement in tried)
    tied = [agreement for agreement in tried if agreement.f1 == most]
    return tied[len(tied) // 2]


def score_pairs(labelled: Sequence[LabelledPair], snapshot: Snapshot) -> PairsReport:
    refuse_vectors(snapshot)
    rules, vocabulary = snapshot.head.settings, snapshot.kind.vocabulary
    criteria = criteria_of(rules, snapshot.lexicon, False, "search")
    pairs = [KeyPair(vocabulary.key(row.asked), vocabulary.key(row.stored)) for row in labelled]
    labels = np.array([row.should_match for row in labelled], np.bool_)
    found = likenesses(vocabulary, pairs, rules.min_similarity)
    compared = [comparison(pair, criteria, like) for pair, like in zip(pairs, found, strict=True)]
    matched = np.array([one.match for one in compared], np.bool_)
    current, suggested = _agreement(rules.min_similarity, matched, labels), None
    if criteria.is_text and labels.any() and not labels.all():
        # A pair matches by a rule at every threshold, or by similarity up to its cosine, or never.
        ceilings = np.full(len(pairs), -np.inf)
        for place, likeness in enumerate(likenesses(vocabulary, pairs, -1)):
            if judge(*pairs[place], criteria, likeness._replace(is_similar=False)).matches:
                ceilings[place] = np.inf
            elif judge(*pairs[place], criteria, likeness).matches:
                ceilings[place] = likeness.cosine
        best = _best([_agreement(least, ceilings >= least, labels) for least in THRESHOLDS])
        suggested = best if best.f1 > current.f1 else None
    disagreements = [
        Disagreement(asked=row.asked, stored=row.stored, comparison=one)
        for row, one in zip(labelled, compared, strict=True)
        if one.match != row.should_match
    ]
    return PairsReport(
        pairs=len(pairs), current=current, suggested=suggested, disagreements=disagreements
    )
