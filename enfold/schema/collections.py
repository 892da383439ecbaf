"""A collection's settings and matching rules."""

from base64 import b64decode
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, model_validator

from enfold.schema.base import Request, Token
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import BuiltinName
from enfold.schema.options import option, options_of, setting

DEFAULT_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_JUDGE_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
REMOTE_JUDGE = "remote"
MULTILINGUAL_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LANGUAGES = ("en", "de", "es", "fr")  # those that have word rules and names for foods
MAX_DIM = 8192
MAX_VECTOR_WIDTH = 8192

KindName = Literal["token", "text", "vector", "document"]
Split = Literal["phrases", "clauses", "sentences", "paragraphs"]
WordRule = Literal["auto", "any", "head", "suffix", "off"]
Similarity = Annotated[float, Field(ge=-1, le=1)]
Distance = Annotated[float, Field(ge=0, le=1e18)]
Revision = Annotated[
    str,
    Field(max_length=200, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$"),
]
AliasGroup = Annotated[list[Token], Field(min_length=2, strict=False)]
Pair = Annotated[list[Token], Field(min_length=2, max_length=2, strict=False)]

Preset = Literal["ingredients", "skills"]
PRESETS: dict[str, dict[str, Any]] = {
    "ingredients": {
        "lexicons": ["food"],
        "match_words": "head",
        "ignore_amounts": True,
        "min_similarity": 0.85,
    },
    "skills": {"lexicons": ["tech"], "min_similarity": 0.72, "ignore_amounts": True},
}


class Rules(Request):
    """What counts as a match. A rule that is left out keeps the collection's value."""

    min_similarity: Similarity | None = setting(
        "The least cosine that matches.", text=0.8, cosine=0.8, document=None
    )
    max_distance: Distance | None = setting("The greatest distance that matches.", l2=None)
    one_to_one: bool | None = setting("Each element needs a partner of its own.")
    match_words: WordRule | None = setting("How texts match by their words.", text="auto")
    strict_terms: bool | None = setting("Numbers and negations must agree.", text=True)
    aliases: list[AliasGroup] | None = setting(
        "Groups of elements that match.", "--alias", token=[], text=[], document=None
    )
    never_match: list[Pair] | None = setting(
        "Pairs that never match.", token=[], text=[], document=None
    )
    typos: bool | None = setting(
        "A misspelt word matches its right spelling.", text=True, document=None
    )
    never_exclude: list[Pair] | None = setting(
        "Pairs of an exclusion and a text that it spares.", token=[], text=[]
    )
    lexicons: Annotated[list[BuiltinName], Field(max_length=8, strict=False)] | None = setting(
        "Built-in lexicons: food or tech.", "--lexicon", token=[], text=[], document=None
    )
    ignore_amounts: bool | None = setting("Amounts and remarks do not count.", text=False)
    judge_model: Token | None = setting(
        "What judges documents: an entailment model on the hub or in a folder, or 'remote'.",
        omit_null=True,
        document=None,
    )

    @classmethod
    def why_not(cls, field: str) -> str:
        if field not in Settings.model_fields:
            return super().why_not(field)
        return (
            "is fixed when a collection is created; build another with the new value, "
            "and rename that to this one with replace"
        )


RULE_NAMES = frozenset(Rules.model_fields)


class RuleKeywords(TypedDict, total=False):
    """The rules as type checkers see them in `update(**rules)`."""

    min_similarity: float | None
    max_distance: float | None
    one_to_one: bool | None
    match_words: WordRule | None
    strict_terms: bool | None
    aliases: Sequence[Sequence[str | int]] | None
    never_match: Sequence[Sequence[str | int]] | None
    never_exclude: Sequence[Sequence[str | int]] | None
    typos: bool | None
    lexicons: Sequence[str] | None
    ignore_amounts: bool | None
    judge_model: str | None


EncoderName = Literal["masnet", "onehot", "projection", "relu", "hat", "tri", "int"]
Layers = Annotated[list[Annotated[int, Field(ge=1, le=1024)]], Field(max_length=4, strict=False)]
NETWORKS = ("relu", "hat", "tri", "int")
ENCODERS = {
    "token": ("masnet", "onehot", "projection"),
    "text": ("masnet", "onehot", "projection", *NETWORKS),
    "vector": ("masnet", *NETWORKS),
    "document": ("masnet", *NETWORKS),
}


class EncoderChoice(Request):
    name: EncoderName = option("masnet", "The encoder's family.", flag="--encoder")
    width: Annotated[int, Field(ge=4, le=65536)] | None = option(None, "The length of the codes.")
    hidden: Layers | None = option(None, "The sizes of a network's hidden layers.")
    pooling: Literal["sum", "max"] | None = option(None, "How a dense encoder joins elements.")

    @property
    def is_dense(self) -> bool:
        """An element may light any number of coordinates, each to any height."""
        return self.name == "projection" or self.name in NETWORKS

    @property
    def summed(self) -> bool:
        """Of a dense encoder."""
        return self.pooling == "sum" if self.pooling else self.name == "projection"

    def check(self, kind: str) -> None:
        if self.name not in ENCODERS[kind]:
            needs = "elements that have vectors" if self.name in NETWORKS else "a vocabulary"
            raise ValueError(
                f"encoder.name: {self.name} needs {needs}; "
                f"for {kind}s, choose one of {', '.join(ENCODERS[kind])}"
            )
        for field, applies in (("hidden", self.name in NETWORKS), ("pooling", self.is_dense)):
            if getattr(self, field) is not None and not applies:
                raise ValueError(f"encoder.{field}: does not apply to {self.name}; leave it out")
        of_vectors = kind in ("vector", "document")
        if (of_vectors or self.is_dense) and (self.width or 0) > MAX_VECTOR_WIDTH:
            limited = f"{kind}s" if of_vectors else self.name
            raise ValueError(f"encoder.width: must be at most {MAX_VECTOR_WIDTH} for {limited}")


class Settings(Rules):
    """What a collection is created with. Fields that do not apply to its kind stay null."""

    kind: KindName = option("token", "What the elements are.")
    multiset: bool | None = setting(
        "Repeats count.", token=False, text=False, l2=True, cosine=True, document=False
    )
    ignore_case: bool | None = setting("Compare case-folded.", token=False, text=True)
    language: Annotated[str, Field(pattern=r"^[a-z]{2,3}$")] | None = setting(
        "The code of the language: en, de, es and fr have word rules and names for foods.",
        token="en",
        text="en",
    )
    text_model: Token | None = setting(
        "A hub name or a folder.", text=DEFAULT_TEXT_MODEL, document=DEFAULT_TEXT_MODEL
    )
    text_revision: Revision | None = setting(
        "The model's branch, tag or commit on the hub.", text=None, document=None
    )
    text_prompt: Annotated[str, Field(max_length=1000)] | None = setting(
        "What the model reads before each text, such as 'query: '.", text=None, document=None
    )
    dim: Annotated[int, Field(ge=1, le=MAX_DIM)] | None = setting(
        "The length of each vector.", l2=None, cosine=None, document=None
    )
    metric: Literal["l2", "cosine"] | None = setting(
        "How vectors are compared.", l2="l2", cosine="cosine", document="cosine"
    )
    dtype: Literal["float32", "float64", "int8"] | None = setting(
        "How vectors are stored.", l2="float32", cosine="float32", document="int8"
    )
    split: Split | None = setting(
        "How documents are cut into passages.", omit_null=True, document="phrases"
    )
    encoder: EncoderChoice = option(EncoderChoice(), "What turns sets into codes.")
    auto_train: bool = option(True, "Train the encoder again as the collection grows or drifts.")
    preset: Preset | None = setting("Fills in the rules that are left out.", omit_null=True)

    @property
    def holds(self) -> str:
        return f"vectors under {self.metric or 'l2'}" if self.kind == "vector" else f"{self.kind}s"

    @property
    def _sort(self) -> str:
        return (self.metric or "l2") if self.kind == "vector" else self.kind

    def _defaults(self) -> dict[str, Any]:
        """Of the fields that this sort of collection has and some other lacks."""
        return {name: each[self._sort] for name, each in _DEFAULTS.items() if self._sort in each}

    def takes(self, field: str) -> bool:
        return field not in _DEFAULTS or self._sort in _DEFAULTS[field]

    def _refuse_foreign(self, given: Rules) -> None:
        for name in sorted(given.model_fields_set):
            if not self.takes(name) and getattr(given, name) is not None:
                raise InvalidInput(f"{name}: does not apply to {self.holds}; leave it out")

    @model_validator(mode="after")
    def _fit_the_kind(self) -> Self:
        self._refuse_foreign(self)
        if self.holds == "vectors under l2" and self.max_distance is None:
            raise ValueError(
                "max_distance: vectors under l2 need the greatest distance that matches"
            )
        if self.preset and self.kind in ("vector", "document"):
            raise ValueError(f"preset: does not apply to {self.kind}s; leave it out")
        if self.kind == "document" and self.metric == "l2":
            raise ValueError("metric: is always cosine for documents; leave it out")
        if self.dtype == ("float64" if self.kind == "document" else "int8"):
            others = "int8 or float32" if self.kind == "document" else "float32 or float64"
            raise ValueError(f"dtype: must be {others} for {self.kind}s")
        self.encoder.check(self.kind)
        return self

    def _filled(self, values: dict[str, Any]) -> Self:
        """With those values that apply to the kind and are not given."""
        applying = values.keys() & {*self._defaults(), "one_to_one"}
        return self.model_copy(
            update={name: values[name] for name in applying if getattr(self, name) is None}
        )

    def with_preset(self) -> Self:
        """With the preset's rules in its place."""
        if self.preset is None:
            return self
        return self._filled(PRESETS[self.preset]).model_copy(update={"preset": None})

    def completed(self) -> Self:
        """With every default filled in."""
        defaults = self._defaults()
        defaults["one_to_one"] = defaults["multiset"] if self.multiset is None else self.multiset
        if self.language not in (None, "en"):
            defaults["text_model"] = MULTILINGUAL_TEXT_MODEL
        return self.with_preset()._filled(defaults)

    def demands(self) -> dict[str, Any]:
        """What an existing collection must agree with. A rule that is left out may differ."""
        given = self.with_preset()
        left_out = {name for name in RULE_NAMES if getattr(given, name) is None}
        if self.kind == "document" and self.dtype is None:  # Older collections have float32.
            left_out.add("dtype")
        return self.completed().model_dump(exclude=left_out)

    def with_rules(self, rules: Rules) -> Self:
        names = rules.model_fields_set & RULE_NAMES
        if not names:
            return self
        self._refuse_foreign(rules)
        given = {name: value for name in names if (value := getattr(rules, name)) is not None}
        return self.model_copy(update=given)

    def changed_by(self, rules: Rules) -> Self:
        """Documents need no threshold, so theirs can be taken off with a null."""
        is_null = "min_similarity" in rules.model_fields_set and rules.min_similarity is None
        removed = {"min_similarity": None} if is_null and self.kind == "document" else {}
        return self.with_rules(rules).model_copy(update=removed)


_DEFAULTS = {name: one.defaults for name, one in options_of(Settings).items() if one.defaults}


class EncoderInfo(BaseModel):
    name: str = Field(description="The encoder's family.")
    version: int = Field(description="Rises each time that the encoder is replaced.")
    width: int = Field(description="The length of the codes.")
    pooling: Literal["sum", "max"] | str = Field(
        description="How a code joins those of its elements."
    )
    trained: bool = Field(description="False while it is the one that a collection starts with.")


def _describe_settings(schema: dict[str, Any]) -> None:
    for name, declared in options_of(Settings).items():
        schema["properties"].get(name, {}).setdefault("description", declared.description)


class CollectionInfo(BaseModel):
    """A collection's settings, with its size and its current encoder."""

    model_config = ConfigDict(json_schema_extra=_describe_settings)
    name: str = Field(description="The name of the collection.")
    count: int = Field(description="How many sets it has.")
    encoder: EncoderInfo = Field(description="The encoder that makes the collection's codes.")
    kind: KindName | str
    multiset: bool
    auto_train: bool
    ignore_case: bool | None
    text_model: str | None
    text_revision: str | None = None
    text_commit: str | None = Field(
        default=None, description="The commit of the text model on the hub."
    )
    text_prompt: str | None = None
    split: str | None = None
    dim: int | None
    metric: str | None
    dtype: str | None
    min_similarity: float | None
    max_distance: float | None
    one_to_one: bool
    match_words: str | None
    strict_terms: bool | None
    aliases: list[list[str]] | None
    never_match: list[list[str]] | None
    never_exclude: list[list[str]] | None = None
    language: str | None = None
    typos: bool | None = None
    lexicons: list[str] | None = None
    ignore_amounts: bool | None = None
    judge_model: str | None = None


class CollectionList(BaseModel):
    collections: list[CollectionInfo] = Field(description="In the order of their names.")


class TrainingRequest(Request):
    """With `weights`, a saved MASNet in base64, the collection serves that and trains nothing."""

    weights: str | None = Field(default=None, description="A saved MASNet, in base64.")

    def decoded(self) -> bytes | None:
        if self.weights is None:
            return None
        try:
            return b64decode("".join(self.weights.split()), validate=True)
        except ValueError:
            raise InvalidInput("weights: must be the bytes of a saved MASNet in base64") from None


class TrainingReport(BaseModel):
    """Mean leakage of the old and the serving encoder, on queries that training did not see."""

    leakage_before: float | None = Field(description="Of the old encoder.")
    leakage_after: float | None = Field(
        description="Of the encoder that serves now. Both are null for documents that no code of "
        "their passages can rule out, where searches prune by words and by a scan instead."
    )
    queries: int = Field(description="How many queries they were measured on.")
    replaced: bool = Field(description="Whether a new encoder took over.")
    encoder: EncoderInfo = Field(description="The encoder that serves now.")
    seconds: float = Field(description="How long it took.")


class Evaluation(BaseModel):
    """Searches beside brute force: the true matches found and missed, and the wrong ones."""

    queries: int
    found: int
    missed: int
    wrong: int
    recall: float | None
    leakage: float
    mean_ms: float
    p50_ms: float
    p99_ms: float
    encoder: EncoderInfo


class StoredElement(BaseModel):
    element: str = Field(description="A token or text, as it is stored.")
    count: int = Field(description="How many sets hold it.")
    similarity: float | None = Field(description="Of a text: its cosine with `like`.")


class ElementList(BaseModel):
    elements: list[StoredElement] = Field(description="The stored elements that fit best.")
