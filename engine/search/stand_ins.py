"""From a plan to its matchers. This is where texts are embedded and stand-ins are found."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enfold.engine.kinds.base import Query
from enfold.engine.kinds.choices import ChoiceQuery, query_of
from enfold.engine.search.execute import Matcher
from enfold.engine.search.plan import Plan
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.verify.pairing import Goal


class Resolved(NamedTuple):
    """A plan's elements with their stand-ins, but with no floor for its own query yet."""

    query: Query
    exclusion: Query | None
    required: Matcher | None

    def matcher(self, snapshot: Snapshot, goal: Goal, verifies: bool = True) -> Matcher:
        matcher = Matcher.of(snapshot.coder, self.query, goal, self.exclusion, verifies)
        return matcher._replace(required=self.required) if self.required else matcher


class Preference(NamedTuple):
    matcher: Matcher
    weight: float


def _required(query: ChoiceQuery, plan: Plan, snapshot: Snapshot) -> Matcher | None:
    """A set must contain these elements, whichever way round the search is."""
    goal = plan.goal
    wanted = [one._replace(required=False) for one in query.wanted if one.required]
    if not wanted or not (goal.within or goal.max_missing or plan.request.closest):
        return None
    held = query_of(wanted, plan.question._replace(staples=()), snapshot.kind, snapshot.frequencies)
    return Matcher.of(snapshot.coder, held, Goal(one_to_one=goal.one_to_one))


def resolve(plan: Plan, snapshot: Snapshot, query: Query | None = None) -> Resolved:
    """`query` is that of the plan's question, if a batch has made it."""
    frequencies, required = snapshot.frequencies, None
    if plan.choices:
        query = query_of(plan.choices, plan.question, snapshot.kind, frequencies)
    query = query or snapshot.kind.query(plan.question, frequencies)
    if isinstance(query, ChoiceQuery):
        required = _required(query, plan, snapshot)
        if plan.request.closest:  # The least distance must not depend on what is paired first.
            query = replace(
                query, groups=query.groups._replace(required=np.zeros(query.size, bool))
            )
    return Resolved(
        query, plan.exclusion and snapshot.kind.query(plan.exclusion, frequencies), required
    )


def preferences(plan: Plan, snapshot: Snapshot) -> list[Preference]:
    """The query wants these, also under `within`."""
    like, found = plan.question._replace(staples=(), within=False, field="prefer"), []
    for wanted in plan.preferred:
        query = query_of([wanted], like, snapshot.kind, snapshot.frequencies)
        found.append(Preference(Matcher.of(snapshot.coder, query, Goal()), wanted.weight))
    return found
