"""The points of a search of documents, and the conditions that they put on its hits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from enfold.engine.kinds.choices import read_wanted
from enfold.engine.kinds.documents.query import COVERS, points_of
from enfold.engine.protocols import Question
from enfold.engine.search.plan import Plan
from enfold.engine.verdicts.documents import Document
from enfold.engine.verdicts.judging import Judging, Point
from enfold.index.verify.pairing import UNLIMITED
from enfold.schema.collections import Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.verdicts import MAX_POINTS

NEAREST = 20  # documents that a ranking judges, unless it says otherwise
# What a sure verdict takes off a distance, or adds to it. Counting verdicts would rank worse.
WEIGHTS = {"met": -0.15, "contradicted": 0.5, "not_stated": 0.0}


class Item(NamedTuple):
    """An element of the request. It holds if any of its points does."""

    points: tuple[Point, ...]
    required: bool = False
    weight: float = 1.0

    @property
    def label(self) -> str:
        return " or ".join(str(point.value) for point in self.points)

    @property
    def is_judged(self) -> bool:
        return any(point.threshold is None for point in self.points)

    @property
    def texts(self) -> list[str]:
        return [point.value for point in self.points if isinstance(point.value, str)]


def _items(given: Sequence[Any], field: str, rules: Settings) -> list[Item]:
    """The request has been checked. A vector cannot be judged, so it always has a threshold."""
    items = []
    for wanted in read_wanted(list(given), field, "required" if field == "prefer" else "weight"):
        points = []
        for one in points_of(Question(wanted.values, (), rules, False, field)):
            least = rules.min_similarity if one.threshold is None else one.threshold
            if isinstance(one.value, str):
                points.append(Point(one.value, least))
            else:
                points.append(Point(tuple(one.value), COVERS if least is None else least))
        items.append(Item(tuple(points), wanted.required, wanted.weight))
    return items


def _distinct(items: list[Item]) -> list[Item]:
    required = {item.points for item in items if item.required}
    return [Item(points, points in required) for points in {item.points: 0 for item in items}]


class Standing(NamedTuple):
    """What a document that passes the conditions lacks, and its score under `prefer`."""

    unmatched: list[str]
    preferred: list[Item]

    @property
    def score(self) -> float:
        return sum((item.weight for item in self.preferred), 0.0)


class Checklist:
    def __init__(self, plan: Plan) -> None:
        request, rules, is_ranking = plan.request, plan.question.rules, plan.request.closest
        self.items = _distinct(_items(request.elements, "elements", rules))
        self.exclusions = _items(request.exclude, "exclude", rules)
        self.preferences = _items(request.prefer, "prefer", rules)
        # Under `within` it is passages that are counted, and only likeness can pair those.
        contains = request.relation == "contains"
        limits = (request.max_missing, request.min_overlap)
        self.counts = contains and (not is_ranking or limits != (None, None))
        unlimited = request.max_missing is None and request.min_overlap is not None
        self._most_missing = UNLIMITED if unlimited else request.max_missing or 0
        # A near miss shares something with the query.
        shares = int(self._most_missing > 0 and bool(self.items))
        self._least_met = shares if request.min_overlap is None else request.min_overlap
        self.tested = [item for item in self.items if item.required or self.counts]
        conditions = (*self.tested, *self.exclusions, *self.preferences)
        self.needs_verdicts = any(item.is_judged for item in conditions)

        self.judged = [item for item in self.items if item.texts] if contains else []
        self._judged_texts = [item.texts for item in self.judged]
        usual = NEAREST if is_ranking and plan.has_pages else 0
        self.nearest = (usual if request.judge is None else request.judge) if self.judged else 0
        judged = [
            *(conditions if self.needs_verdicts else ()),
            *(self.judged if self.nearest else ()),
        ]
        if len({text for item in judged for text in item.texts}) > MAX_POINTS:
            raise InvalidInput(
                f"elements: at most {MAX_POINTS} points are judged at once; "
                "give fewer, or ask for likeness alone with judge 0 and a min_similarity"
            )

    @property
    def musts(self) -> list[Item]:
        """The elements that a document must hold to be a hit."""
        return [item for item in self.tested if item.required or not self._most_missing]

    @property
    def tests_every_point(self) -> bool:
        """Passing the conditions leaves a document with a verdict on each."""
        return self.needs_verdicts and all(
            item in self.tested and item.is_judged and len(item.points) == 1 for item in self.items
        )

    @property
    def best_score(self) -> float:
        return sum((item.weight for item in self.preferences if item.weight > 0), 0.0)

    @staticmethod
    def _holding(item: Item, documents: Sequence[Document], judging: Judging) -> set[int]:
        """The seqs of those that hold it. An alternative is tried only where none has held."""
        holding: set[int] = set()
        for point in item.points:
            judging.fill(others := [one for one in documents if one.seq not in holding], [point])
            holding.update(one.seq for one in others if judging.holds(one, point))
        return holding

    def passing(self, documents: Sequence[Document], judging: Judging) -> dict[int, Standing]:
        """By seq. A document is read no further once it has failed, and names are tried first."""
        unmatched: dict[int, list[Item]] = {document.seq: [] for document in documents}
        most = min(self._most_missing, len(self.items) - self._least_met) if self.counts else 0
        tests = [(item, True) for item in self.tested] + [(item, False) for item in self.exclusions]
        documents = documents if most >= 0 else ()
        tests.sort(key=lambda test: not judging.are_names(test[0].points))
        for item, is_wanted in tests:
            holding = self._holding(item, documents, judging)
            if not is_wanted or item.required:
                documents = [one for one in documents if (one.seq in holding) == is_wanted]
                continue
            for seq in unmatched.keys() - holding:
                unmatched[seq].append(item)
            documents = [one for one in documents if len(unmatched[one.seq]) <= most]
        held = [(item, self._holding(item, documents, judging)) for item in self.preferences]
        return {
            one.seq: Standing(
                [item.label for item in self.items if item in unmatched[one.seq]],
                [item for item, holding in held if one.seq in holding],
            )
            for one in documents
        }

    def judge(self, documents: Sequence[Document], judging: Judging) -> None:
        """Reaches their verdicts on all the points."""
        judging.fill(documents, [Point(text) for texts in self._judged_texts for text in texts])

    def deciding(self, document: Document, judging: Judging) -> list[str]:
        """For each element, the alternative that gives its verdict: the best of them."""

        def cost(text: str) -> float:
            verdict, confidence, *_ = judging.finding(document, text)
            return WEIGHTS[verdict] * confidence

        return [min(texts, key=cost) if texts[1:] else texts[0] for texts in self._judged_texts]

    def penalty(self, document: Document, judging: Judging) -> float:
        findings = (judging.finding(document, text) for text in self.deciding(document, judging))
        return sum(WEIGHTS[finding.verdict] * finding.confidence for finding in findings)
