"""Open Food Facts' taxonomies: an object of entries by id, each with its names by language."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from enfold.corpus.advice import blaming
from enfold.corpus.lexicons.options import FileConcepts
from enfold.corpus.lexicons.taxonomy import TaxonomyEntry, concepts_of, fit, refuse_language
from enfold.schema.base import fold_case, parse, shown

_ANY_LANGUAGE = "xx"


class _Published(BaseModel):
    name: dict[str, str | None] = Field(default_factory=dict)
    synonyms: dict[str, list[str]] = Field(default_factory=dict)
    parents: list[str] = Field(default_factory=list)
    allergens: dict[str, str] = Field(default_factory=dict)  # {"en": "en:milk, en:eggs"}

    def entry(self, language: str) -> TaxonomyEntry:
        fits = {tag: fit(tag, language) for tag in [*self.name, *self.synonyms]}
        tags = [tag for rank in (0, 1) for tag in fits if fits[tag] == rank]
        labels = [
            label.strip()
            for tag in (*tags, _ANY_LANGUAGE)
            for label in (self.name.get(tag) or "", *self.synonyms.get(tag, ()))
            if label.strip()
        ]
        ids = self.allergens.get("en", "").split(",")
        allergens = [id.rpartition(":")[2].strip().replace("-", " ") for id in ids]
        itself = {"", *map(fold_case, labels)}
        return TaxonomyEntry(
            labels, self.parents, [name for name in allergens if name not in itself]
        )


def is_food_facts(document: Mapping[str, Any]) -> bool:
    return any(
        isinstance(entry, dict) and isinstance(entry.get("name"), dict)
        for entry in document.values()
    )


def read_food_facts(document: Mapping[str, Any], language: str) -> FileConcepts:
    entries, tags = {}, list[str]()
    for id, fields in document.items():
        with blaming(shown(id)):
            published = parse(_Published, fields)
        entries[id] = published.entry(language)
        tags += published.name
    if all(fit(tag, language) is None for tag in set(tags)):
        raise refuse_language(language, tags)
    return concepts_of(entries, "a taxonomy of Open Food Facts", language)
