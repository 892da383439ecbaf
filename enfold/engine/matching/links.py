"""The stand-ins of an element, as the floor and verification read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from enfold.index.search.program import link_words
from enfold.schema.arrays import Array

By: TypeAlias = Literal["equal", "alias", "similarity", "words", "spelling", "synonym", "narrower"]
RULES: tuple[By, ...] = get_args(By)
EQUAL = RULES.index("equal")


@dataclass(slots=True)
class Links:
    """The stand-ins of one element, or those of several concatenated."""

    terms: Array  # int32
    distances: Array  # float64
    rules: Array  # uint8, indexes into RULES
    words: tuple[int, int, int] = field(init=False, compare=False)  # for the pass

    def __post_init__(self) -> None:
        self.words = link_words(self.terms, self.distances)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process."""
        return Links, (self.terms, self.distances, self.rules)

    def among(self, frequencies: Array) -> "Links":
        """Those that some set holds."""
        counts = frequencies.take(self.terms)
        if np.count_nonzero(counts) == len(counts):
            return self
        held = counts.nonzero()
        return Links(self.terms[held], self.distances[held], self.rules[held])

    @classmethod
    def at_zero(cls, terms: Sequence[int] | Array, rule: int) -> "Links":
        return cls(np.array(terms, np.int32), np.zeros(len(terms)), np.full(len(terms), rule, "u1"))

    @classmethod
    def join(cls, several: Sequence["Links"]) -> "Links":
        columns = [(one.terms, one.distances, one.rules) for one in (NO_LINKS, *several)]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))


NO_LINKS = Links.at_zero([], EQUAL)
