"""What reads evidence: an entailment model on this machine, or a service of the operator's."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import regex

from enfold.schema.verdicts import Verdict

PHRASE_WORDS = 7  # at most
_VERB = regex.compile(r"(?i)\b(?:is|are|was|were|shall|must|may|will|can|cannot|does|do)\b|\.$")


def is_statement(point: str) -> bool:
    """A whole sentence, and not a phrase such as "speaks German"."""
    return len(point.split()) > PHRASE_WORDS or bool(_VERB.search(point))


class Case(NamedTuple):
    point: str
    premises: Sequence[str]  # the likeliest evidence first
    are_pointed: Sequence[bool]  # Whether each premise is near enough to contradict the point.


class Judgement(NamedTuple):
    verdict: Verdict
    confidence: float
    premise: int | None = None  # the place of the one that decided


class Judge(Protocol):
    """It can be pickled, for other machines."""

    @property
    def identity(self) -> object:
        """Differs between judges that may rule differently. Asking for it loads nothing."""

    @property
    def cases_at_once(self) -> int:
        """As many as keep it busy. The clock is read, and verdicts are kept, between two calls."""

    def rule(self, cases: Sequence[Case]) -> list[Judgement]:
        """Raises ModelUnavailable. A failure is never a verdict."""
