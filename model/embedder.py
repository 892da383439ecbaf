"""Texts to unit vectors, through a transformers model."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from enfold.model import hub
from enfold.model.runners.base import Encoded, cause_of
from enfold.model.runners.conversion import runner_for
from enfold.model.sentence_steps import Unusable
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError, ModelUnavailable

_MAX_CHARACTERS_PER_TOKEN = 100  # lets a huge text be refused without reading it


class TextTooLong(ValueError):
    def __init__(self, text: str, limit: int) -> None:
        super().__init__(f"is longer than the {limit} tokens that the text model reads; split it")
        self.text = text


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except EnfoldError:
        raise
    except Unusable as error:
        raise ModelUnavailable(
            f"text_model: {name!r} {error}. Choose a model that is made to embed sentences"
        ) from None
    except Exception as error:  # The hub client and the loaders share no narrower base.
        raise ModelUnavailable(
            f"text_model: cannot load {name!r} ({cause_of(error)}). To work offline, run "
            "`hf download NAME --local-dir FOLDER` where there is a connection, "
            "and give that folder as text_model (--text-model FOLDER)"
        ) from error


def locate(name: str, revision: str | None, with_steps: bool) -> Path:
    """The model's folder. Downloads what the cache lacks."""
    with _loading(name):
        return hub.folder_of(name, revision, with_steps)


class Embedder:
    """Gives the vectors that sentence-transformers gives, in float32.

    Without `with_steps` it ignores that library's files, as the collections of format 1 did.
    """

    def __init__(self, name: str, folder: Path, device: str, with_steps: bool = True) -> None:
        self.commit = None if Path(name).is_dir() else folder.name
        with _loading(name):
            self.runner = runner_for(name, folder, device, with_steps)
            self._steps, traits = self.runner.steps, self.runner.traits
            self.digest, self.is_plain = traits.digest, traits.is_plain
            self._limit, self._cut_at = traits.limit, traits.cut_at
            self._set_prompt(self._steps.prompt)

    @property
    def dim(self) -> int:
        return self.runner.traits.dim

    def _set_prompt(self, prompt: str) -> None:
        self._prompt = prompt
        [self._blank] = self._token_ids([""])
        closed = bool(self._blank) and self._blank[-1] in self.runner.traits.special_tokens
        self._prompt_tokens = len(self._blank) - closed if prompt else 0

    def prompted(self, prompt: str | None) -> Self:
        """The same weights, reading `prompt` before each text. None keeps the model's prompt."""
        if prompt is None:
            return self
        other = copy.copy(self)
        other._set_prompt(prompt)
        return other

    def _encoded(self, texts: Sequence[str], cut_at: int | None, with_offsets: bool) -> Encoded:
        read = [self._prompt + text for text in texts]
        if self._steps.lower_case:  # by character, as a tokenizer does it
            read = ["".join(map(str.lower, text)) for text in read]
        return self.runner.encode(read, cut_at, with_offsets)

    def _token_ids(self, texts: Sequence[str], cut_at: int | None = None) -> list[list[int]]:
        return self._encoded(texts, cut_at, with_offsets=False).tokens

    def reads_whole(self, text: str) -> bool:
        # No token is less than a byte.
        is_short = len(text.encode()) + len(self._blank) < self._cut_at
        return is_short or len(self._token_ids([text])[0]) <= self._cut_at

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """What the model reads of each text, its prompt included. Equal tokens, equal vectors."""
        for text in texts:
            if len(text) > _MAX_CHARACTERS_PER_TOKEN * self._limit:
                raise TextTooLong(text, self._limit)
        tokens: list[list[int]] = []
        for at in range(0, len(texts), 1024):
            tokens += self._token_ids(texts[at : at + 1024])
        for place, text in enumerate(texts):
            if len(tokens[place]) > self._limit:
                raise TextTooLong(text, self._limit)
            if len(tokens[place]) > self._cut_at:
                [tokens[place]] = self._token_ids([text], self._cut_at)
        return tokens

    def _batches(self, tokens: Sequence[list[int]]) -> Iterator[Array]:
        return self.runner.batches(np.array([len(ids) for ids in tokens]))

    def _vectors(
        self, tokens: list[list[int]], batch: Array, shares: Sequence[Array] = ()
    ) -> Array:
        return self.runner.vectors([tokens[place] for place in batch], self._prompt_tokens, shares)

    def _shares(self, offsets: Array, spans: Sequence[tuple[int, int]]) -> Array:
        """Of each token in each span's mean. A span without any takes the whole text's."""
        starts, ends = offsets.T - len(self._prompt)
        bounds = np.array(spans).reshape(-1, 2)
        inside = (starts < ends) & (starts < bounds[:, 1:]) & (ends > bounds[:, :1])
        inside[~inside.any(axis=1)] = True
        return np.asarray(inside / inside.sum(axis=1, keepdims=True), np.float32)

    def embed_with_spans(
        self,
        texts: Sequence[str],
        spans: Sequence[Sequence[tuple[int, int]]],
        advance: Callable[[int], None],
    ) -> list[Array]:
        """For each text, its vector and then one for each of its spans of characters.

        A span's is the mean of its tokens as they were read in the text, so it costs no more pass.
        """
        tokens, offsets = list[list[int]](), list[Array]()
        for at in range(0, len(texts), 1024):
            encoded = self._encoded(texts[at : at + 1024], self._cut_at, with_offsets=True)
            tokens += encoded.tokens
            offsets += map(np.array, encoded.offsets)
        found: dict[int, Array] = {}
        for batch in self._batches(tokens):
            shares = [self._shares(offsets[place], spans[place]) for place in batch]
            vectors = self._vectors(tokens, batch, shares)
            ends = np.cumsum([1 + len(means) for means in shares])
            found.update(zip(batch.tolist(), np.split(vectors, ends[:-1]), strict=True))
            advance(len(found))
        return [found[place] for place in range(len(texts))]

    def embed(
        self, texts: Sequence[str], advance: Callable[[int], None] | None = None
    ) -> tuple[Array, Array]:
        """float32 [texts, dim], and whether the model knows all the words of each text."""
        tokens = self.tokenize(texts)
        blank, unknown = self._blank, self.runner.traits.unknown_token
        readable = np.array([ids != blank for ids in tokens], np.bool_)
        if unknown is not None:
            readable &= np.array([ids.count(unknown) for ids in tokens]) <= blank.count(unknown)
        vectors = np.empty((len(texts), self.dim), np.float32)
        done = 0
        for batch in self._batches(tokens):
            vectors[batch] = self._vectors(tokens, batch)
            done += len(batch)
            if advance:
                advance(done)
        return vectors, readable
