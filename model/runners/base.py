"""What the embedder needs of whatever runs its model."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

from enfold.model.sentence_steps import SentenceSteps
from enfold.schema.arrays import Array

Use: TypeAlias = Literal["steps", "mean", "pairs"]
"""Of a model: to embed with its sentence-transformers files or without, or to classify pairs."""


class Traits(NamedTuple):
    digest: str  # of the weights and the steps
    is_plain: bool  # The mean of the last layer is all that its files ask for.
    dim: int
    limit: int  # the most tokens that the transformer can read. A longer text is refused.
    cut_at: int  # the most tokens that the model's files have it read
    unknown_token: int | None
    special_tokens: Sequence[int]


class Encoded(NamedTuple):
    tokens: list[list[int]]
    offsets: list[list[tuple[int, int]]]  # each token's characters, if they were asked for


class Runner(Protocol):
    traits: Traits
    steps: SentenceSteps

    def is_intact(self) -> bool:
        """False once its weights may have changed. It must then be loaded again."""

    def encode(self, texts: list[str], cut_at: int | None, with_offsets: bool = False) -> Encoded:
        """A text that spells "[SEP]" is only a text."""

    def batches(self, lengths: Array) -> Iterator[Array]:
        """The places of the texts that go through the model together."""

    def vectors(
        self, tokens: list[list[int]], prompt_tokens: int, shares: Sequence[Array] = ()
    ) -> Array:
        """The unit vectors of one batch, float32 [texts, dim].

        With `shares`, [means, tokens] for each text, those means follow the text's own vector.
        """


def cause_of(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
