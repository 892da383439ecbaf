"""Lexicons: the names of concepts, which are kinds of which, and what they are made from."""

from collections import Counter
from collections.abc import Sequence
from operator import not_
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import BaseModel, Field, PlainValidator, model_validator

from enfold.schema.base import Request, clean_token, fold_case, shown
from enfold.schema.cycles import cut_cycles, describe_cycle

MAX_CONCEPTS = 500_000
MAX_NAMES = 2_000_000  # in all: names, synonyms, and the names in links
MAX_NAME_LENGTH = 512

BuiltinName = Literal["food", "tech"]
Relation = Literal["broader", "made_from", "counts_as"]
RELATIONS: tuple[Relation, ...] = ("broader", "made_from", "counts_as")


def clean_name(value: object) -> str:
    name = clean_token(value)
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"must be at most {MAX_NAME_LENGTH} characters long")
    return name


Name = Annotated[str, PlainValidator(clean_name, json_schema_input_type=str | int)]
Names = Annotated[list[Name], Field(max_length=MAX_NAMES, strict=False)]


def _names(description: str) -> Any:
    return Field(default_factory=list, exclude_if=not_, description=description)


class Concept(Request):
    """A thing and its names. A link may use any name of its target, which need not be listed.

    A concept is made from all that a `broader` one is. `counts_as` is `broader` without that: a
    rice noodle counts as a noodle, and holds no wheat.

    A concept that a built-in lexicon has too gains these names and links. With `replace` it has
    only these, and keeps what is narrower than it or made from it.
    """

    name: Name = Field(description="What the concept is called.")
    synonyms: Names = _names("Its other names.")
    broader: Names = _names("What it is a kind of. Asking for those finds it.")
    made_from: Names = _names("What it contains. Excluding those drops it.")
    counts_as: Names = _names("As `broader`, but it is not made from what those are.")
    replace: bool = Field(
        default=False,
        exclude_if=not_,
        description="Discard what a built-in lexicon says of this concept.",
    )

    def links(self, relation: Relation) -> list[str]:
        names: list[str] = getattr(self, relation)
        return names

    @property
    def link_count(self) -> int:
        return len(self.broader) + len(self.made_from) + len(self.counts_as)


def shared_synonyms(concepts: Sequence[Concept]) -> set[str]:
    """The synonyms that several concepts claim, and that are the name of none."""
    claims = {(synonym, concept.name) for concept in concepts for synonym in concept.synonyms}
    counts = Counter(synonym for synonym, _ in claims)
    shared = {synonym for synonym, count in counts.items() if count > 1}
    return shared - {concept.name for concept in concepts}


class Referents:
    """The concept that a link means: by name before synonym, and as spelt before caseless."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._spelt = {concept.name: concept.name for concept in concepts}
        self._spelt |= {synonym: synonym for synonym in shared_synonyms(concepts)}
        for concept in concepts:
            for synonym in concept.synonyms:
                self._spelt.setdefault(synonym, concept.name)
        self._caseless = {fold_case(text): name for text, name in reversed(self._spelt.items())}

    def name(self, link: str) -> str:
        return self._spelt.get(link) or self._caseless.get(fold_case(link), link)


class ConceptList(Request):
    """The body of a lexicon, without the checks of the whole."""

    concepts: Annotated[list[Concept], Field(max_length=MAX_CONCEPTS, strict=False)] = Field(
        description="Links are transitive, and may not run in a cycle."
    )


class Lexicon(ConceptList):
    """A collection's own concepts. They add to the built-in lexicons, and win over them."""

    @model_validator(mode="after")
    def _refuse_too_many_names(self) -> Self:
        count = sum(1 + len(concept.synonyms) + concept.link_count for concept in self.concepts)
        if count > MAX_NAMES:
            raise ValueError(
                f"concepts: they hold {count:,} names, synonyms and links; "
                f"the most is {MAX_NAMES:,}"
            )
        return self

    @model_validator(mode="after")
    def _refuse_cycles(self) -> Self:
        referents = Referents(self.concepts)
        for relation in RELATIONS:

            def refuse(cycle: list[str], relation: Relation = relation) -> NoReturn:
                path = describe_cycle([shown(name) for name in cycle])
                raise ValueError(f"concepts: {relation} runs in a cycle, {path}; remove one link")

            links: dict[str, list[str]] = {}
            for concept in self.concepts:
                if targets := concept.links(relation):
                    links.setdefault(concept.name, []).extend(map(referents.name, targets))
            cut_cycles(links, refuse)
        return self


class LexiconInfo(BaseModel):
    """What was stored. `ambiguous` has the first 100 synonyms that another concept has too."""

    concepts: int = Field(description="How many concepts were stored.")
    synonyms: int = Field(description="How many synonyms they have.")
    links: int = Field(description="How many links they have.")
    ambiguous_count: int = Field(description="How many synonyms another concept has too.")
    ambiguous: list[str] = Field(description="The first 100 of those.")

    @classmethod
    def of(cls, lexicon: Lexicon) -> Self:
        concepts = lexicon.concepts
        names = {concept.name for concept in concepts}
        claims = {(concept.name, synonym) for concept in concepts for synonym in concept.synonyms}
        # Two concepts that call each other synonyms are one concept.
        overruled = {
            synonym
            for name, synonym in claims
            if synonym in names and (synonym, name) not in claims
        }
        ambiguous = sorted(overruled | shared_synonyms(concepts))
        return cls(
            concepts=len(concepts),
            synonyms=sum(len(concept.synonyms) for concept in concepts),
            links=sum(concept.link_count for concept in concepts),
            ambiguous_count=len(ambiguous),
            ambiguous=ambiguous[:100],
        )
