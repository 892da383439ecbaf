"""From a plan to a search that can run. This is where texts are embedded and stand-ins found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from enfold.engine.kinds.choices import ChoiceQuery, Wanted, query_of, read_wanted
from enfold.engine.metadata.values import Scalar
from enfold.engine.protocols import Query, Question
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.verify.pairing import Goal
from enfold.schema.arrays import Array


class Preference(NamedTuple):
    query: Query
    weight: float


class Rank(NamedTuple):
    """A hit's place in the order. Under `sort`, its value there comes before all else."""

    sorted_by: Scalar | None
    missing: float
    minus_score: float
    minus_overlap: float
    distance: float
    seq: float


@dataclass(slots=True)
class Search:
    """It does not depend on the segments or the encoder, so it can be sent to any shard."""

    plan: Plan
    asked: Query
    query: Query  # `closest` and `min_recall` change this one
    goal: Goal
    limit: int
    verifies: bool = True
    required: Query | None = None  # the elements that every match must hold
    exclusion: Query | None = None
    preferences: Sequence[Preference] = ()
    after: Rank | None = None  # the last hit of the page before
    changed: Array | None = None  # the seqs of the only sets to search
    screens: bool = True  # False lets every set pass dominance.
    is_widened: bool = False  # `closest` has found its tolerance.
    # These two are set only where the segments are:
    scope: Sequence[Array | None] | None = None  # for each part, a bitmap of the rows to search
    keeps_matches: bool = False

    def asking(self, query: Query) -> "Search":
        """Another search that shares its plan."""
        other = Search(self.plan, query, query, self.goal, self.limit, self.verifies)
        other.exclusion, other.preferences = self.exclusion, self.preferences
        other.changed = self.changed
        return other


def _required(query: ChoiceQuery, plan: Plan, snapshot: Snapshot) -> Query | None:
    """A set must contain these elements, whichever way round the search is."""
    goal = plan.goal
    if not (goal.within or goal.max_missing or plan.request.closest):
        return None
    wanted = [Wanted(one.values, one.place) for one in query.wanted if one.required]
    like = Question((), (), *plan.question[2:])
    return query_of(wanted, like, snapshot.kind, snapshot.frequencies) if wanted else None


def prepare(plan: Plan, snapshot: Snapshot, query: Query | None = None) -> Search:
    """`query` is what a batch has already made of a question without choices."""
    request, kind, frequencies, required = plan.request, snapshot.kind, snapshot.frequencies, None
    if plan.choices:
        query = query_of(plan.choices, plan.question, kind, frequencies)
        if isinstance(query, ChoiceQuery):
            required = _required(query, plan, snapshot)
            if request.closest:  # The least distance must not depend on what is paired first.
                query = replace(query, required=[False] * query.size)
    query = query or kind.query(plan.question, frequencies)
    search = Search(plan, query, query, plan.goal, request.limit, request.verify, required)
    if plan.exclusion:
        search.exclusion = kind.query(plan.exclusion, frequencies)
    if len(request.prefer):  # The query wants these, also under `within`.
        like = Question((), (), plan.question.rules, False, "prefer", snapshot.lexicon)
        search.preferences = [
            Preference(query_of([wanted], like, kind, frequencies), wanted.weight)
            for wanted in read_wanted(request.prefer, "prefer", refused="required")
        ]
    return search
