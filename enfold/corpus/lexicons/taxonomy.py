"""From a published taxonomy, whose entries go by ids and have many languages, to concepts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from enfold.corpus.advice import blaming, use
from enfold.corpus.formats.pieces import listed
from enfold.corpus.lexicons.options import FileConcepts, noted
from enfold.schema.base import parse, shown
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import Concept


class TaxonomyEntry(NamedTuple):
    labels: Sequence[str]  # in the chosen language, the preferred one first
    parents: Sequence[str]  # ids
    made_from: Sequence[str] = ()  # names


def fit(tag: str, language: str) -> int | None:
    """0 for the language itself and 1 for a regional form of it, such as en-GB for en."""
    tag, language = (text.lower().replace("_", "-") for text in (tag, language))
    if tag == language:
        return 0
    return 1 if tag.startswith(f"{language}-") or language.startswith(f"{tag}-") else None


def refuse_language(language: str, tags: Iterable[str]) -> InvalidInput:
    commonest = [tag for tag, _ in Counter(tags).most_common()]
    return InvalidInput(
        f"it has no names in the language {shown(language)}; {use('language')} with one of "
        f"{listed(commonest)}"
    )


def _nearest_named(entry: TaxonomyEntry, entries: Mapping[str, TaxonomyEntry]) -> list[str]:
    """The names of its parents. One that has no name passes on its own parents."""
    names, seen, waiting = list[str](), set[str](), list(reversed(entry.parents))
    while waiting:
        if (id := waiting.pop()) in entries and id not in seen:
            seen.add(id)
            names += entries[id].labels[:1]
            waiting += [] if entries[id].labels else entries[id].parents
    return names


def concepts_of(
    entries: Mapping[str, TaxonomyEntry], description: str, language: str | None = None
) -> FileConcepts:
    concepts = []
    for id, entry in entries.items():
        if entry.labels:
            name, *synonyms = dict.fromkeys(entry.labels)
            # A parent that shares its child's name becomes one concept with it.
            broader = [parent for parent in _nearest_named(entry, entries) if parent != name]
            fields = {"synonyms": synonyms, "broader": broader, "made_from": entry.made_from}
            with blaming(shown(id)):
                concepts.append(parse(Concept, {"name": name, **fields}))
    parents = dict.fromkeys(parent for entry in entries.values() for parent in entry.parents)
    unnamed = [id for id, entry in entries.items() if not entry.labels]
    absent = [parent for parent in parents if parent not in entries]
    return FileConcepts(
        f"{description}, in {language}" if language else description,
        concepts,
        noted(f"Left out, having no name in {language}", unnamed)
        + noted("Parents that the file lacks, whose links were dropped", absent),
    )
