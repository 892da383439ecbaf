"""What an exclusion cannot vouch for: texts that no lexicon knows, and categories with none."""

from collections.abc import Iterator
from functools import lru_cache
from typing import get_args

from enfold.engine import budget
from enfold.engine.custom_lexicon import NO_LEXICON
from enfold.engine.matching.criteria import text_reader
from enfold.engine.matching.text.concepts import Concepts
from enfold.engine.matching.text.reading import Reader, TextReader
from enfold.schema.base import fold_case
from enfold.schema.lexicons import BuiltinName

# The `food` lexicon has these names, but they do not say what the thing is made from.
_MIXTURES = """sauce, condiment, salad dressing, dip, stock, soup, spice, spice mix, curry paste,
    drink, dessert, candy, frosting, extract, flavouring, additive, fat"""


@lru_cache(16)
def _mixtures(concepts: Concepts) -> set[int | None]:
    return set(map(concepts.named, _MIXTURES.split(",")))


@lru_cache(1 << 16)
def is_known(key: str, reader: Reader) -> bool:
    """A lexicon has each thing that the text names, and its name has no strange word."""
    budget.current().check_may_wait()
    reading = reader.read(key)
    if not (isinstance(reader, TextReader) and reader.concepts):
        return bool(reading.mentions)
    named = {
        place
        for one in reading.mentions
        if one.concept not in _mixtures(reader.concepts)
        for place in range(one.start, one.end)
    }
    heads = [heads[0] for heads in reading.line.things]
    strange = set(reading.unknown).intersection(reading.line.name)
    return bool(heads) and named.issuperset([*heads, *strange])


def _categories(name: str, language: str) -> Iterator[tuple[str, frozenset[str]]]:
    for lexicon in get_args(BuiltinName):
        reader = text_reader((lexicon,), NO_LEXICON, language, False, False)
        assert reader.concepts
        if (concept := reader.concepts.named(name)) is not None:
            graph = reader.concepts.graph
            names = [one for held in graph.containing(concept) for one in graph.names(held)]
            if reader.concepts.reach(concept) > 1:
                forms = (form for one in names for form in (one, one.capitalize(), one.title()))
                spellings = {f"{form}{ending}" for form in forms for ending in ("", "s")}
                others = (one for one in spellings if fold_case(one) != fold_case(name))
                yield lexicon, frozenset(others)


@lru_cache(256)
def categories(name: str, language: str) -> list[tuple[str, frozenset[str]]]:
    """The built-in lexicons in which the name has kinds or products, and their usual spellings."""
    if name.isdigit():
        return []
    budget.current().check_may_wait()
    return list(_categories(name, language))
