"""The stand-ins of an element, as the floor and verification read them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from enfold.schema.arrays import Array

By: TypeAlias = Literal["equal", "alias", "similarity", "words", "spelling", "synonym", "narrower"]
RULES: tuple[By, ...] = get_args(By)
EQUAL = RULES.index("equal")


class Links(NamedTuple):
    """The stand-ins of one element, or those of several concatenated."""

    terms: Array  # int32
    distances: Array  # float64
    rules: Array  # uint8, indexes into RULES

    @classmethod
    def at_zero(cls, terms: Sequence[int] | Array, rule: int) -> "Links":
        return cls(np.array(terms, np.int32), np.zeros(len(terms)), np.full(len(terms), rule, "u1"))

    @classmethod
    def join(cls, several: Sequence["Links"]) -> "Links":
        return cls(*map(np.concatenate, zip(NO_LINKS, *several, strict=True)))


NO_LINKS = Links.at_zero([], EQUAL)
