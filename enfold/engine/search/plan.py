"""What a search asks, as a frozen value. Making one embeds and reads nothing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from enfold.engine.kinds.choices import Wanted, has_choices, read_wanted
from enfold.engine.protocols import Kind, Question
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

# Rough, and on the high side. They only have to tell a millisecond from ten.
SECONDS_PER_CLAUSE_AND_SET = 3e-11
SECONDS_PER_HIT = 1e-5

# The fields whose work `Plan.cost` counts. Any other makes the cost unknown when it is used, so a
# new option is never taken for a cheap one.
_COUNTED = frozenset({"collection", "elements", "relation", "limit", "cursor", "max_missing"})
_DEFAULTS = {name: field.default for name, field in SearchRequest.model_fields.items()}


def uses_only(request: SearchRequest, fields: frozenset[str]) -> bool:
    """All its other fields are as if they had been left out."""
    for field in request.__pydantic_fields_set__ - fields:
        value, default = getattr(request, field), _DEFAULTS[field]
        if len(value) > 0 if default == () else value != default:
            return False
    return True


def seconds_to_find(request: SearchRequest, snapshot: Snapshot) -> float:
    """Roughly those of dominance and of the reply."""
    dominance = SECONDS_PER_CLAUSE_AND_SET * len(request.elements) * snapshot.count
    return dominance + SECONDS_PER_HIT * request.limit


class Plan(NamedTuple):
    request: SearchRequest
    question: Question
    exclusion: Question | None
    goal: Goal
    choices: list[Wanted] | None = None  # the question's elements, if any has any_of or required
    preferred: Sequence[Wanted] = ()
    has_pages: bool = True  # False if the caller asked for `closest`

    @property
    def is_narrowed(self) -> bool:
        """Something besides its plain elements may take sets out."""
        request = self.request
        return bool(request.filter or request.changed_since or self.exclusion or self.choices)

    @property
    def shows_leakage(self) -> bool:
        """Only dominance and verification take sets out, so their counts measure the encoder."""
        return self.request.verify and not (self.request.closest or self.is_narrowed)

    def cost(self, snapshot: Snapshot) -> float:
        """Roughly its seconds, or inf if they cannot be foreseen."""
        request = self.request
        if not uses_only(request, _COUNTED):
            return math.inf
        if self.choices or self.goal.max_missing:  # Any number of sets may need verifying.
            return math.inf
        layouts = (part.segment.layout for part in snapshot.parts)
        if self.goal.within and not all(layout.is_ready_below for layout in layouts):
            return math.inf
        stand_ins = snapshot.kind.cost(self.question, snapshot.frequencies)
        return stand_ins + seconds_to_find(request, snapshot)


def _goal(request: SearchRequest, rules: Settings, kind: Kind) -> Goal:
    max_missing, min_overlap = request.max_missing, request.min_overlap
    if max_missing is None and min_overlap is None and not request.closest:
        return Goal(request.relation == "within", bool(rules.one_to_one))
    if max_missing is None:
        # Where elements are only equal or not, the closest sets are those that lack the fewest.
        unlimited = min_overlap is not None or (request.closest and not kind.has_distances)
        max_missing = UNLIMITED if unlimited else 0
    within, or_complete = request.relation == "within", False
    if min_overlap is None:
        # A near miss shares something with the query. A set that misses nothing need not, or
        # allowing one more missing element would remove it.
        min_overlap = int(max_missing > 0 and (within or len(request.elements) > 0))
        or_complete = within and max_missing > 0
    return Goal(within, bool(rules.one_to_one), max_missing, min_overlap, or_complete=or_complete)


def plan_search(request: SearchRequest, snapshot: Snapshot) -> Plan:
    rules, kind = snapshot.head.settings.with_rules(request), snapshot.kind
    has_pages = not request.closest
    if kind.whole_texts:
        request = kind.whole_texts.completed(request, rules)
    goal, exclusion = _goal(request, rules, kind), None
    elements, lexicon = request.elements, snapshot.lexicon
    question = Question(elements, request.assume, rules, goal.within, "elements", lexicon)
    if len(request.exclude):
        exclusion = Question(
            request.exclude, (), rules, within=False, field="exclude", lexicon=lexicon
        )
    choices = None
    if has_choices(elements):
        choices = read_wanted(elements, "elements", refused="weight")
    preferred = read_wanted(request.prefer, "prefer", "required") if len(request.prefer) else ()
    return Plan(request, question, exclusion, goal, choices, preferred, has_pages)
