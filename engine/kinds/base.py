"""The interface behind which the three kinds of element live."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from enfold.engine.progress import Progress
from enfold.engine.storage.transaction import Head, Transaction, Weights
from enfold.index.layout import Layout
from enfold.index.verify.pairing import Goal, Matches
from enfold.schema.arrays import Array, Ceiling, Codes, Floor, Ragged
from enfold.schema.base import parse
from enfold.schema.collections import Settings, StoredElement
from enfold.schema.errors import InvalidInput
from enfold.schema.search import Match, OwnThreshold, Unknown

Where: TypeAlias = Callable[[int], str]
"""Names the set at a place in a batch for an error message, up to its field: "sets[3]."."""


class Question(NamedTuple):
    """The elements of a search, as the caller gave them, and the rules for matching them."""

    elements: Sequence[Any]
    staples: Sequence[Any]
    rules: Settings
    within: bool
    field: str = "elements"

    def label(self, place: int) -> str:
        """Of a place in the elements followed by the staples."""
        extra = place - len(self.elements)
        return f"{self.field}[{place}]" if extra < 0 else f"assume[{extra}]"


def own_threshold(element: dict[str, Any], rule: str | None) -> tuple[Any, float | None]:
    """The value of a `{"value": ...}` element and its threshold, which must be for `rule`."""
    given = parse(OwnThreshold, element)
    for name in given.model_fields_set - {"value", rule}:
        raise InvalidInput(f"{name} does not apply to this collection; leave it out")
    return given.value, getattr(given, rule) if rule else None


class Query(Protocol):
    """A question made ready for the index. It does not depend on the encoder."""

    @property
    def size(self) -> int:
        """The number of elements, once repeats have collapsed and without staples."""

    @property
    def identity(self) -> object:
        """Plain values that differ between queries with different answers."""

    @property
    def pairs_once(self) -> bool:
        """No element or staple can account for two stored elements."""

    @property
    def tolerance(self) -> float | None:
        """The greatest distance that matches, or None if elements are only equal or not."""

    def widened(self, tolerance: float) -> "Query":
        """The same query, matching at any distance up to `tolerance`. Staples keep theirs."""

    def verify(self, sets: Ragged, rows: Array, goal: Goal) -> Matches: ...

    def explain(
        self, elements: Array, spellings: str, goal: Goal
    ) -> tuple[list[Match], list[str | int]]:
        """The pairs with one stored set, and the contained side's unpaired elements."""

    def unknown(self) -> list[Unknown] | None: ...

    def found_in(self, sets: Ragged, rows: Array) -> list[str]:
        """The names of the stored elements in `rows` that match an element."""

    def anchor(self, elements: Array) -> list[int]:
        """What a cursor must keep of a hit to find its distance again, if that can drift."""


class Encoder(Protocol):
    @property
    def family(self) -> str: ...

    @property
    def width(self) -> int: ...

    @property
    def summed(self) -> bool: ...

    def arrays(self) -> dict[str, Array]: ...


class Coder(Protocol):
    """An encoder, joined to the vocabulary or geometry that it works on."""

    @property
    def encoder(self) -> Encoder: ...

    @property
    def layout(self) -> type[Layout]: ...

    def encode(self, sets: Ragged) -> Codes:
        """Of stored sets."""

    def embed(self, sets: Sequence[Any], settings: Settings) -> Codes:
        """Of sets as a caller gives them, stored or not."""

    def floor(self, query: Any, whole: bool) -> Floor:
        """With `whole`, every clause must be met, and so they may be merged."""

    def ceiling(self, query: Any) -> Ceiling: ...


Packed: TypeAlias = tuple[Ragged, dict[int, str]]
"""The elements as they are stored, and the spellings of the sets that need any."""


class Packer(Protocol):
    """Turns the elements of one batch into rows of SQL."""

    def add(self, elements: Any) -> None:
        """Raises ValueError, with a message that starts at the field."""

    def fill(self, sets: Ragged, spellings: Sequence[str]) -> None:
        """In place of `add`, for elements that are already checked and clean.

        They are vectors, or places in `spellings`, which come in the order of their first use.
        """

    def prepare(self, where: Where, progress: Progress) -> None:
        """Does the slow work, before the database is locked."""

    def pack(self, transaction: Transaction, head: Head) -> Packed: ...

    def pack_ahead(self) -> Packed | None:
        """What `pack` will give, if that is sure without a transaction."""


class Kind(Protocol):
    """The elements of one collection. It and its coders can be pickled, for other machines."""

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        """A new collection's seeded encoder, and the digest of the model that embeds for it."""

    def coder(self, weights: Weights) -> Coder: ...

    def follow(self, transaction: Transaction, head: Head) -> None:
        """Reads what writes have added besides sets."""

    def packer(self, settings: Settings) -> Packer: ...

    def unpack(self, packed: Sequence[bytes], settings: Settings) -> Ragged: ...

    def show(self, elements: Array, spellings: str) -> list[Any]: ...

    def tally(self, sets: Ragged, head: Head) -> Array:
        """How many of the sets hold each term."""

    def query(self, question: Question, frequencies: Array) -> Query: ...

    def is_quick(self, question: Question, frequencies: Array) -> bool:
        """`query`, and verifying it, need no slow work."""

    def anticipate(self, questions: Sequence[Question], frequencies: Array) -> None:
        """Does in one go the work that the questions share."""

    def like(self, text: str, limit: int, frequencies: Array) -> list[StoredElement]: ...


def weights_of(encoder: Encoder, trained: bool) -> Weights:
    return Weights(encoder.family, trained, encoder.arrays())
