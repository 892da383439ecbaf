"""From a plan to its matchers. This is where texts are embedded and stand-ins are found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.choices import ChoiceQuery, query_of
from enfold.engine.protocols import Query
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.verify.pairing import Goal


class Preference(NamedTuple):
    matcher: Matcher
    weight: float


class Resolved(NamedTuple):
    """A plan's elements with their stand-ins, but with no floor for its own query yet."""

    query: Query
    exclusion: Query | None
    required: Matcher | None
    preferences: Sequence[Preference]
    made: Matcher | None = None  # ahead, by a batch on the GPU or by a front

    def matcher(self, snapshot: Snapshot, goal: Goal, verifies: bool = True) -> Matcher:
        matcher = Matcher.of(snapshot.coder, self.query, goal, self.exclusion, verifies)
        return matcher._replace(required=self.required) if self.required else matcher


def _required(query: ChoiceQuery, plan: Plan, snapshot: Snapshot) -> Matcher | None:
    """A set must contain these elements, whichever way round the search is."""
    goal = plan.goal
    wanted = [one._replace(required=False) for one in query.wanted if one.required]
    if not wanted or not (goal.within or goal.max_missing or plan.request.closest):
        return None
    held = query_of(wanted, plan.question._replace(staples=()), snapshot.kind, snapshot.frequencies)
    return Matcher.of(snapshot.coder, held, Goal(one_to_one=goal.one_to_one))


def _preferences(plan: Plan, snapshot: Snapshot) -> list[Preference]:
    """The query wants these, also under `within`."""
    like, found = plan.question._replace(staples=(), within=False, field="prefer"), []
    for wanted in plan.preferred:
        query = query_of([wanted], like, snapshot.kind, snapshot.frequencies)
        found.append(Preference(Matcher.of(snapshot.coder, query, Goal()), wanted.weight))
    return found


def resolve(plan: Plan, snapshot: Snapshot, ahead: Query | Matcher | None = None) -> Resolved:
    """`ahead` is what a batch has made of the plan's question."""
    preferences = _preferences(plan, snapshot) if plan.preferred else ()
    if isinstance(ahead, Matcher):
        return Resolved(ahead.query, ahead.exclusion, ahead.required, preferences, ahead)
    frequencies, required = snapshot.frequencies, None
    if plan.choices:
        ahead = query_of(plan.choices, plan.question, snapshot.kind, frequencies)
    query = ahead or snapshot.kind.query(plan.question, frequencies)
    if isinstance(query, ChoiceQuery):
        required = _required(query, plan, snapshot)
        if plan.request.closest:  # The least distance must not depend on what is paired first.
            query = replace(
                query, groups=query.groups._replace(required=np.zeros(query.size, bool))
            )
    exclusion = plan.exclusion and snapshot.kind.query(plan.exclusion, frequencies)
    return Resolved(query, exclusion, required, preferences)
