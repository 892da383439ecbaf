"""The interface behind which the kinds of element live. The rest of the engine is built on it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

from enfold.engine.custom_lexicon import NO_LEXICON, CustomLexicon
from enfold.engine.progress import Progress
from enfold.engine.storage.transaction import Head, Transaction, Weights
from enfold.engine.vocabulary import Vocabulary
from enfold.index.dense.sketch import Sketch
from enfold.index.layout import Layout
from enfold.index.pointers import Pinned
from enfold.index.verify.pairing import Goal, Groups, Matches
from enfold.schema.arrays import Array, Ceiling, Codes, Floor, Ragged
from enfold.schema.base import parse
from enfold.schema.collections import Settings, StoredElement
from enfold.schema.errors import InvalidInput
from enfold.schema.search import OwnThreshold
from enfold.schema.search_reply import Match, Unknown

Where: TypeAlias = Callable[[int], str]
"""Names the set at a place in a batch for an error message, up to its field: "sets[3]."."""


class Question(NamedTuple):
    """The elements of a search, as the caller gave them, and the rules for matching them."""

    elements: Sequence[Any]
    staples: Sequence[Any]
    rules: Settings
    within: bool
    field: str = "elements"
    lexicon: CustomLexicon = NO_LEXICON

    def label(self, place: int) -> str:
        """Of a place in the elements followed by the staples."""
        extra = place - len(self.elements)
        return f"{self.field}[{place}]" if extra < 0 else f"assume[{extra}]"


def value_and_threshold(element: dict[str, Any], rule: str | None) -> tuple[Any, float | None]:
    """The value of a `{"value": ...}` element and its threshold, which must be for `rule`."""
    for name in sorted(element.keys() & {"any_of", "required", "weight"}):
        raise InvalidInput(f"{name} does not apply here; give each value as an element of its own")
    given = parse(OwnThreshold, element)
    for name in given.model_fields_set - {"value", rule}:
        raise InvalidInput(f"{name} does not apply to this collection; leave it out")
    return given.value, getattr(given, rule) if rule else None


class Explanation(NamedTuple):
    matches: list[Match]
    unmatched: list[str | int]  # the contained side's unpaired elements
    assumed: list[Match] | None = None  # the pairs that staples made, if it has staples with names


class Names(Protocol):
    """What a query can say only if its elements have names, as tokens and texts do."""

    @property
    def question(self) -> Question: ...

    @property
    def terms(self) -> Array:
        """Those of the stored elements that match an element or a staple."""

    def unknown(self, visible: Callable[[], Array] | None = None) -> list[Unknown]:
        """The elements that no stored set matches.

        `visible` gives the terms' frequencies in the sets from which suggestions may come.
        """

    def anchor(self, elements: Array) -> list[str]:
        """What a cursor must keep of a hit to find its distance again, if that can drift."""


Sameness: TypeAlias = tuple[Hashable, float]
"""A key and a strictness. Outside multisets, elements with one key collapse to the strictest."""


class Query(Protocol):
    """A question made ready for the index. It does not depend on the encoder."""

    @property
    def size(self) -> int:
        """The number of elements, once repeats have collapsed and without staples."""

    @property
    def staples(self) -> int: ...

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

    def explain(self, elements: Array, spellings: str, goal: Goal) -> Explanation:
        """How the query pairs with one stored set."""

    @property
    def names(self) -> Names | None: ...

    @property
    def words(self) -> list[int] | None:
        """Its part of a program, or None if the pass must leave verification to `verify`."""


class FlatQuery(Query, Protocol):
    """What a kind makes: each element is one value. `Groups` may join values into elements."""

    @property
    def sameness(self) -> Sequence[Sameness]:
        """Of each element."""

    def widened(self, tolerance: float) -> "FlatQuery": ...

    def verify(
        self, sets: Ragged, rows: Array, goal: Goal, groups: Groups | None = None
    ) -> Matches: ...

    def explain(
        self, elements: Array, spellings: str, goal: Goal, groups: Groups | None = None
    ) -> Explanation: ...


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

    layout: ClassVar[type[Layout]]
    gains_from_gpu: ClassVar[bool]

    @property
    def encoder(self) -> Encoder: ...

    def table(self) -> Pinned | None:
        """φ of every term so far, if the pass can look floors and ceilings up in that."""

    def encode(self, sets: Ragged) -> Codes:
        """Of stored sets."""

    def sketch(self, sets: Ragged) -> Sketch | None:
        """Their compressed copy, if they are vectors so long that scanning one pays."""

    def embed(self, sets: Sequence[Any], settings: Settings) -> Codes:
        """Of sets as a caller gives them, stored or not."""

    def floor(self, query: Any, whole: bool) -> Floor:
        """With `whole`, every clause must be met, and so they may be merged."""

    def ceiling(self, query: Any) -> Ceiling: ...


class Packed(NamedTuple):
    elements: Ragged  # as they are stored
    spellings: dict[int, str]  # JSON, for the sets that spell a term in their own way, or a text


class Packer(Protocol):
    """Turns the elements of one batch into rows of SQL."""

    field: ClassVar[str]  # of a new set, whose value `add` takes

    @property
    def generation(self) -> int:
        """That of the collection, in which what `prepare` gave can be stored."""

    def add(self, elements: Any) -> None:
        """Raises ValueError, with a message that starts at the field."""

    def fill(self, sets: Ragged, spellings: Sequence[str]) -> None:
        """In place of `add`, for elements that are already checked and clean.

        They are vectors, or places in `spellings`, which come in the order of their first use.
        """

    def prepare(self, where: Where, progress: Progress) -> Packed | None:
        """Does the slow work, before the database is locked. None if `pack` must do the rest."""

    def pack(self, transaction: Transaction, head: Head) -> Packed:
        """Also stores what the sets need first: new terms, or the length of the vectors."""


class Kind(Protocol):
    """The elements of one collection. It and its coders can be pickled, for other machines."""

    has_distances: ClassVar[bool]  # False if elements are only equal or not.

    @property
    def vocabulary(self) -> Vocabulary:
        """It stays empty if the elements have no names."""

    @property
    def spellings(self) -> Sequence[str]:
        """How a reply spells each term. In a view that may differ from the vocabulary's."""

    def start(self, settings: Settings) -> tuple[Encoder, str | None]:
        """A new collection's seeded encoder, and the digest of the model that embeds for it."""

    def coder(self, weights: Weights) -> Coder: ...

    def packer(self, settings: Settings) -> Packer: ...

    def unpack(self, packed: Sequence[bytes], settings: Settings) -> Ragged: ...

    def show(self, elements: Array, spellings: str) -> list[Any]: ...

    def query(self, question: Question, frequencies: Array) -> FlatQuery: ...

    def queries(self, questions: Sequence[Question], frequencies: Array) -> Sequence[FlatQuery]:
        """`query` for each, with the work that they share done in one go."""

    def like(self, text: str, limit: int, frequencies: Array) -> list[StoredElement]: ...


def weights_of(encoder: Encoder, trained: bool) -> Weights:
    return Weights(encoder.family, trained, encoder.arrays())
