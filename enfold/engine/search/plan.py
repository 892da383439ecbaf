"""What a search asks. Making a plan embeds and reads nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from enfold.engine.kinds.choices import Wanted, has_choices, read_wanted
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.protocols import Question
from enfold.engine.search.asking import Asking, may_be_split, read_request, with_food
from enfold.engine.segments.snapshot import Snapshot
from enfold.index.verify.pairing import UNLIMITED, Goal
from enfold.schema.errors import InvalidInput
from enfold.schema.search import Alike, SearchRequest


@dataclass(slots=True, eq=False)
class Plan:
    """Searches of a batch that differ only in plain elements share the plan of the first."""

    memo: dict[str, Any] = field(default_factory=dict, init=False)  # what their replies share
    request: SearchRequest
    question: Question
    exclusion: Question | None
    goal: Goal
    choices: list[Wanted] | None  # the question's elements, if any has any_of or required
    has_pages: bool  # False if the caller asked for `closest`
    asking: Asking | None  # how the request's tokens or texts were read

    def question_for(self, given: Sequence[Any]) -> Question:
        """For the elements of any search that has this plan."""
        is_reread = self.asking and self.asking.elements is not None
        return self.question if is_reread else Question(given, *self.question[1:])

    @property
    def is_narrowed(self) -> bool:
        """Something besides its plain elements may take sets out."""
        request = self.request
        return bool(request.filter or request.changed_since or self.exclusion or self.choices)

    @property
    def shows_leakage(self) -> bool:
        """Only dominance and verification take sets out, so their counts measure the encoder."""
        return self.request.verify and not (self.request.closest or self.is_narrowed)


@lru_cache(256)
def _goal(
    within: bool,
    one_to_one: bool | None,
    max_missing: int | None,
    min_overlap: int | None,
    ranks_by_missing: bool,
    has_elements: bool,
) -> Goal:
    if max_missing is None:
        max_missing = UNLIMITED if ranks_by_missing or min_overlap is not None else 0
    if min_overlap is not None:
        return Goal(within, bool(one_to_one), max_missing, min_overlap)
    # A near miss shares something with the query. A set that misses nothing need not, or allowing
    # one more missing element would remove it.
    min_overlap = int(max_missing > 0 and (within or has_elements))
    return Goal(within, bool(one_to_one), max_missing, min_overlap, within and max_missing > 0)


def plan_search(request: SearchRequest, snapshot: Snapshot) -> Plan:
    rules, kind = snapshot.head.settings.with_rules(request), snapshot.kind
    has_pages = not request.closest
    if isinstance(kind, DocumentKind):
        request = kind.completed(request, rules)
    elif request.judge is not None:
        raise InvalidInput(f"judge: does not apply to {rules.holds}; leave it out")
    elements, within, lexicon = request.elements, request.relation == "within", snapshot.lexicon
    staples, excluded, excluding = request.assume, request.exclude, rules
    if asking := read_request(request, rules, lexicon):
        elements, staples = elements if asking.elements is None else asking.elements, asking.staples
        excluded = [*asking.exclude, *asking.also_excluded]
        excluding = with_food(rules) if asking.diet else rules
    # Where elements are only equal or not, the closest sets are those that lack the fewest.
    ranks_by_missing = request.closest and not kind.has_distances
    asked = (request.max_missing, request.min_overlap, ranks_by_missing, len(elements) > 0)
    exclusion = None
    if len(excluded):
        exclusion = Question(excluded, (), excluding, False, "exclude", lexicon)
    return Plan(
        request,
        Question(elements, staples, rules, within, "elements", lexicon),
        exclusion,
        _goal(within, rules.one_to_one, *asked),
        read_wanted(elements, "elements", refused="weight") if has_choices(elements) else None,
        has_pages,
        asking,
    )


def plans_of(searches: Alike, snapshot: Snapshot) -> Iterator[Plan]:
    """One for each query."""
    request, shared = searches.request, None
    # A cursor and a ranking are of one query, and a document's points complete its request.
    can_share = not (request.cursor or request.closest or isinstance(snapshot.kind, DocumentKind))
    rules = snapshot.head.settings.with_rules(request)
    for elements in searches.queries:
        is_plain = len(elements) and not (has_choices(elements) or may_be_split(elements, rules))
        if can_share and is_plain:
            yield (shared := shared or plan_search(request.asking(elements), snapshot))
        else:
            yield plan_search(request.asking(elements), snapshot)
