"""A query of points: a query over vectors that can say which words cover which point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from enfold.engine.kinds.documents.passages import Passages
from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.protocols import Explanation, Question, value_and_threshold
from enfold.engine.vocabulary import RefusedKey
from enfold.index.geometry import cosines
from enfold.index.verify.pairing import Goal, Groups
from enfold.schema.arrays import Array
from enfold.schema.base import clean_token, shown
from enfold.schema.collections import Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.search_reply import Match

COVERS = 0.5
"""The cosine at which a passage covers a point, where one is needed and none is given."""


def with_threshold(rules: Settings) -> Settings:
    is_set = rules.min_similarity is not None
    return rules if is_set else rules.model_copy(update={"min_similarity": COVERS})


@dataclass(frozen=True)
class QueryPoint:
    value: Any  # a text, or a vector of the model's
    threshold: float | None


def points_of(question: Question) -> list[QueryPoint]:
    """Its elements, and then its staples."""
    points: list[QueryPoint] = []
    try:
        for value in (*question.elements, *question.staples):
            threshold = None
            if type(value) is dict:
                value, threshold = value_and_threshold(value, "min_similarity")
            is_vector = isinstance(value, list | np.ndarray)
            points.append(QueryPoint(value if is_vector else clean_token(value), threshold))
    except ValueError as error:
        raise InvalidInput(f"{question.label(len(points))}: {error}") from None
    return points


@dataclass(frozen=True)
class DocumentQuery(VectorQuery):
    labels: Sequence[str | int] = ()  # of the probes: a text, or the place of a vector
    asked: object = None

    @classmethod
    def embedded(
        cls, question: Question, vectors_of: Callable[[list[str]], list[Array]]
    ) -> "DocumentQuery":
        points, size = points_of(question), len(question.elements)
        texts = [point.value for point in points if isinstance(point.value, str)]
        try:
            vector_of = dict(zip(texts, vectors_of(texts), strict=True))
        except RefusedKey as error:
            place = next(at for at, point in enumerate(points) if str(point.value) == error.key)
            raise InvalidInput(f"{question.label(place)}: {shown(error.key)} {error}") from None
        labels = [one.value if isinstance(one.value, str) else at for at, one in enumerate(points)]
        values = [
            {"value": vector_of[label] if isinstance(label, str) else point.value}
            | ({} if point.threshold is None else {"min_similarity": point.threshold})
            for point, label in zip(points, labels, strict=True)
        ]
        rules = with_threshold(question.rules)
        plain = VectorQuery.read(
            question._replace(elements=values[:size], staples=values[size:], rules=rules)
        )
        # The last digits of a text's vector depend on its batch, so a cursor goes by the text.
        asked = (labels, [point.threshold for point in points], size)
        return cls(
            plain.probes,
            plain.positions,
            plain.one_to_one,
            labels=[labels[place] for place in plain.positions],
            asked=asked if len(texts) == len(points) else (asked, plain.identity),
        )

    @property
    def identity(self) -> object:
        return self.asked

    def _name(self, values: range) -> str | int:
        labels = [self.labels[value] for value in values]
        return labels[0] if len(labels) == 1 else " or ".join(map(str, labels))

    def explain(
        self, elements: Array, spellings: str, goal: Goal, groups: Groups | None = None
    ) -> Explanation:
        """Without `spellings`, it only says which points are left uncovered."""
        groups = groups or Groups.singles(self.size)
        values = [range(*ends) for ends in pairwise(groups.offsets.tolist())]
        pairs, unpaired = self.pairs(elements, goal, groups)
        unmatched = [] if goal.within else [self._name(values[place]) for place in unpaired]
        if not spellings:
            return Explanation([], unmatched)
        passages, matches = Passages.read(spellings), []
        for asked, stored, distance in pairs:
            likeness = cosines(elements[stored], self.probes.points, np.array(values[asked]))
            reached = likeness >= self.probes.thresholds[values[asked]] - 1e-9
            matches.append(
                Match(
                    query=self.labels[values[asked][int(np.argmax(likeness + 2 * reached))]],
                    stored=passages.at(stored),
                    distance=distance,
                    by="similarity",
                    start=passages.starts[stored],
                    end=passages.ends[stored],
                    sentence=passages.at(passages.around(stored)),
                )
            )
        return Explanation(matches, [*map(passages.at, unpaired)] if goal.within else unmatched)
