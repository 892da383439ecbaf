"""Texts to unit vectors, through a transformers model."""

import copy
import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers

from enfold.model import hub
from enfold.model.gpu.device import choose_device, working_on
from enfold.model.sentence_steps import SentenceSteps, Unusable
from enfold.schema.arrays import Array
from enfold.schema.errors import EnfoldError, ModelUnavailable

_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}
_MAX_CHARACTERS_PER_TOKEN = 100  # lets a huge text be refused without reading it


class TextTooLong(ValueError):
    def __init__(self, text: str, limit: int) -> None:
        super().__init__(f"is longer than the {limit} tokens that the text model reads; split it")
        self.text = text


def _cause(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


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
            f"text_model: cannot load {name!r} ({_cause(error)}). To work offline, run "
            "`hf download NAME --local-dir FOLDER` where there is a connection, "
            "and give that folder as text_model (--text-model FOLDER)"
        ) from error


def locate(name: str, revision: str | None, with_steps: bool) -> Path:
    """The model's folder. Downloads what the cache lacks."""
    with _loading(name):
        return hub.folder_of(name, revision, with_steps)


def _transformer(source: Path | str, only_encoder: bool) -> Any:
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    loader: Any = transformers.AutoModel
    if only_encoder and config.model_type in ("t5", "mt5", "umt5"):
        loader = transformers.AutoModelForTextEncoding
    model, report = loader.from_pretrained(
        source,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if lacking := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise Unusable(f"lacks weights, such as {lacking[0]}, which would be drawn at random")
    return model


def _digest(model: torch.nn.Module, steps: SentenceSteps | None) -> str:
    digest = hashlib.sha256()
    for key, weights in sorted(model.state_dict().items()):
        if not key.startswith("pooler."):  # unused, and random when a checkpoint lacks it
            digest.update(weights.contiguous().numpy().data)
    if steps:
        digest.update(steps.fingerprint())
    return digest.hexdigest()


class Embedder:
    """Gives the vectors that sentence-transformers gives, in float32.

    Without `with_steps` it ignores that library's files, as the collections of format 1 did.
    """

    def __init__(self, name: str, folder: Path, device: str, with_steps: bool = True) -> None:
        self._device = choose_device(device)
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        with _loading(name):
            self._steps = steps = SentenceSteps.read(folder) if with_steps else SentenceSteps()
            files = folder / steps.subfolder
            # For a model on the hub that has no safetensors, transformers finds a converted copy.
            source = files if hub.has_weights(files) or Path(name).is_dir() else name
            has_modules = with_steps and (folder / hub.MODULES).exists()
            self._model = _transformer(source, has_modules)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                files, trust_remote_code=False
            )
        self.is_plain = not has_modules and steps == SentenceSteps()
        self.digest = _digest(self._model, None if self.is_plain else steps)
        self.commit = None if Path(name).is_dir() else folder.name
        with working_on(self._device):
            for module in (self._model, *steps.layers):
                module.to(self._device).eval()
        positions = getattr(self._model.config, "max_position_embeddings", 512)
        self._limit = max(steps.most_tokens or 0, min(self._tokenizer.model_max_length, positions))
        self._tokenizer_lock = threading.Lock()
        with _loading(name):
            self._set_prompt(steps.prompt)
            self.dim = self._tried_dim()

    def _tried_dim(self) -> int:
        try:
            with working_on(self._device):
                return int(self._pooled(self.tokenize(["a text"])).shape[1])
        except (ValueError, TypeError, AttributeError) as error:
            if self._model.config.is_encoder_decoder:
                raise Unusable("is an encoder-decoder: it writes texts, not vectors") from None
            raise Unusable(f"does not turn a text into a vector ({_cause(error)})") from None

    def _set_prompt(self, prompt: str) -> None:
        self._prompt = prompt
        [self._blank] = self._token_ids([""])
        closed = bool(self._blank) and self._blank[-1] in self._tokenizer.all_special_ids
        self._prompt_tokens = len(self._blank) - closed if prompt else 0

    def prompted(self, prompt: str | None) -> Self:
        """The same weights, reading `prompt` before each text. None keeps the model's prompt."""
        if prompt is None:
            return self
        other = copy.copy(self)
        other._set_prompt(prompt)
        return other

    def _encoded(self, texts: Sequence[str], cut_at: int | None, **options: bool) -> Any:
        read = [self._prompt + text for text in texts]
        if self._steps.lower_case:  # by character, as a tokenizer does it
            read = ["".join(map(str.lower, text)) for text in read]
        with self._tokenizer_lock:
            return self._tokenizer(
                read,
                split_special_tokens=True,  # A text that spells "[SEP]" is only a text.
                truncation=cut_at is not None,
                max_length=cut_at,
                verbose=False,
                **options,
            )

    def _token_ids(self, texts: Sequence[str], cut_at: int | None = None) -> list[list[int]]:
        tokens: list[list[int]] = self._encoded(texts, cut_at)["input_ids"]
        return tokens

    def reads_whole(self, text: str) -> bool:
        most = self._steps.most_tokens or self._limit
        # No token is less than a byte.
        is_short = len(text.encode()) + len(self._blank) < most
        return is_short or len(self._token_ids([text])[0]) <= most

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """What the model reads of each text, its prompt included. Equal tokens, equal vectors."""
        for text in texts:
            if len(text) > _MAX_CHARACTERS_PER_TOKEN * self._limit:
                raise TextTooLong(text, self._limit)
        tokens: list[list[int]] = []
        for at in range(0, len(texts), 1024):
            tokens += self._token_ids(texts[at : at + 1024])
        most = self._steps.most_tokens or self._limit
        for place, text in enumerate(texts):
            if len(tokens[place]) > self._limit:
                raise TextTooLong(text, self._limit)
            if len(tokens[place]) > most:
                [tokens[place]] = self._token_ids([text], most)
        return tokens

    def _pooled(self, tokens: list[list[int]], shares: Sequence[Array] = ()) -> Array:
        """Of equally long texts. A batch that does not fit the device's memory is halved.

        With `shares`, [means, tokens] for each text, those means follow the text's own vector.
        """
        try:
            with torch.inference_mode():
                ids = torch.tensor(tokens, device=self._device)
                states = self._model(input_ids=ids).last_hidden_state
                vectors = self._steps.vectors(states, self._prompt_tokens)
                if shares:
                    vectors = torch.cat([*map(self._with_means, vectors, states, shares)])
                return vectors.cpu().numpy()
        except torch.OutOfMemoryError:
            if len(tokens) == 1:
                raise
        # Outside the handler, whose traceback holds the failed batch's tensors.
        half = len(tokens) // 2
        halves = (slice(half), slice(half, None))
        return np.concatenate([self._pooled(tokens[some], shares[some]) for some in halves])

    def _with_means(
        self, vector: torch.Tensor, states: torch.Tensor, shares: Array
    ) -> torch.Tensor:
        means = torch.from_numpy(shares).to(states) @ states
        return torch.cat([vector[None], self._steps.vectors(means[:, None], 0)])

    def _batches(self, tokens: Sequence[list[int]]) -> Iterator[Array]:
        """The places of texts of equal length, which need no padding."""
        lengths = np.array([len(ids) for ids in tokens])
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            step = max(1, _TOKENS_PER_BATCH[self._device.type] // length)
            yield from np.array_split(alike, -(-len(alike) // step))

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
        most = self._steps.most_tokens or self._limit
        for at in range(0, len(texts), 1024):
            encoded = self._encoded(texts[at : at + 1024], most, return_offsets_mapping=True)
            tokens += encoded["input_ids"]
            offsets += map(np.array, encoded["offset_mapping"])
        found: dict[int, Array] = {}
        for batch in self._batches(tokens):
            shares = [self._shares(offsets[place], spans[place]) for place in batch]
            with working_on(self._device):
                vectors = self._pooled([tokens[place] for place in batch], shares)
            ends = np.cumsum([1 + len(means) for means in shares])
            found.update(zip(batch.tolist(), np.split(vectors, ends[:-1]), strict=True))
            advance(len(found))
        return [found[place] for place in range(len(texts))]

    def embed(
        self, texts: Sequence[str], advance: Callable[[int], None] | None = None
    ) -> tuple[Array, Array]:
        """float32 [texts, dim], and whether the model knows all the words of each text."""
        tokens = self.tokenize(texts)
        blank, unknown = self._blank, self._tokenizer.unk_token_id
        readable = np.array(
            [ids != blank and ids.count(unknown) <= blank.count(unknown) for ids in tokens], bool
        )
        vectors = np.empty((len(texts), self.dim), np.float32)
        done = 0
        for batch in self._batches(tokens):
            with working_on(self._device):
                vectors[batch] = self._pooled([tokens[place] for place in batch])
            done += len(batch)
            if advance:
                advance(done)
        return vectors, readable
