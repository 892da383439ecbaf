"""From the concepts of a file to a lexicon, with a note on all that was changed."""

from collections import Counter
from collections.abc import Sequence

from enfold.corpus.advice import use
from enfold.corpus.lexicons.options import FileConcepts, Imported, noted
from enfold.schema.base import parse, shown
from enfold.schema.cycles import cut_cycles, describe_cycle
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import RELATIONS, Concept, Lexicon, Referents, Relation


def _joined(concepts: Sequence[Concept]) -> dict[str, Concept]:
    """One concept for each name, without repeats in its lists."""
    entries_of: dict[str, list[Concept]] = {}
    for concept in concepts:
        entries_of.setdefault(concept.name, []).append(concept)
    joined = {}
    for name, entries in entries_of.items():
        lists = {
            field: list(dict.fromkeys(item for entry in entries for item in getattr(entry, field)))
            for field in ("synonyms", *RELATIONS)
        }
        lists["synonyms"] = [synonym for synonym in lists["synonyms"] if synonym != name]
        replace = any(entry.replace for entry in entries)
        joined[name] = entries[0].model_copy(update=lists | {"replace": replace})
    return joined


def _cut(
    concepts: dict[str, Concept], relation: Relation, referents: Referents, allowed: bool
) -> list[str]:
    """Takes the last link of each cycle out of its concept, and describes those links."""
    cut = []

    def last(cycle: list[str]) -> int:
        if not allowed:
            raise InvalidInput(
                f"{relation} runs in a cycle, {describe_cycle([shown(name) for name in cycle])}; "
                f"remove one link, or {use('cut_cycles')}"
            )
        source, target = cycle[-2:]
        written = concepts[source].links(relation)
        written[:] = [link for link in written if referents.name(link) != target]
        cut.append(f"{source} → {target}")
        return len(cycle) - 2

    links = {
        name: list(dict.fromkeys(map(referents.name, concept.links(relation))))
        for name, concept in concepts.items()
    }
    cut_cycles(links, last)
    return cut


def tidied(found: FileConcepts, may_cut_cycles: bool) -> Imported:
    if not found.concepts:
        raise InvalidInput("holds no concepts")
    concepts = _joined(found.concepts)
    referents = Referents(list(concepts.values()))
    cut = [link for kind in RELATIONS for link in _cut(concepts, kind, referents, may_cut_cycles)]
    counts = Counter(concept.name for concept in found.concepts)
    repeated = [name for name, count in counts.items() if count > 1]
    linked = (link for c in concepts.values() for kind in RELATIONS for link in c.links(kind))
    unlisted = dict.fromkeys(link for link in linked if referents.name(link) not in concepts)
    return Imported(
        found.description,
        parse(Lexicon, {"concepts": list(concepts.values())}),
        found.notes
        + noted("Names with several entries, which were joined", repeated)
        + noted("Names that only links give, taken as built-in or new concepts", unlisted)
        + noted("Links that closed a cycle, and were cut", cut),
    )
