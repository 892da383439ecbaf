"""The built-in lexicons are well formed, and say what a cook or a recruiter would."""

import re
import unicodedata
from collections import defaultdict
from typing import get_args

import pytest

from enfold.engine.custom_lexicon import NO_LEXICON
from enfold.engine.matching.lexicons.graph import graph_of
from enfold.engine.matching.lexicons.outlines import builtin, read_outline
from enfold.engine.matching.lexicons.translation import translated
from enfold.engine.matching.text.concepts import DIETS
from enfold.engine.matching.text.language import language_of
from enfold.engine.matching.text.words import name_key, name_key_in
from enfold.schema.lexicons import RELATIONS, BuiltinName, Lexicon

each_lexicon = pytest.mark.parametrize("name", get_args(BuiltinName))


def folded(name):
    """Without case, accents, gaps, hyphens or apostrophes."""
    return re.sub(r"[\s'\-\u0300-\u036f]", "", unicodedata.normalize("NFD", name.casefold()))


@each_lexicon
def test_no_link_dangles_and_none_runs_in_a_cycle(name):
    concepts = Lexicon(concepts=builtin(name)).concepts
    targets = {target for c in concepts for relation in RELATIONS for target in c.links(relation)}
    assert targets - {concept.name for concept in concepts} == set()


@each_lexicon
def test_no_name_belongs_to_two_concepts(name):
    owners = defaultdict(set)
    for place, concept in enumerate(builtin(name)):
        for spelling in (concept.name, *concept.synonyms):
            owners[name_key(spelling)].add(place)
    assert [key for key, places in owners.items() if len(places) > 1] == []


@pytest.mark.parametrize("code", ["de", "es", "fr"])
def test_a_translation_keeps_every_concept_apart(code):
    key, owners = name_key_in(language_of(code)), defaultdict(set)
    concepts = translated("food", code, key)
    for place, concept in enumerate(concepts):
        for spelling in (concept.name, *concept.synonyms):
            owners[key(spelling)].add(place)
    assert [name for name, places in owners.items() if len(places) > 1] == []
    # Diets and the page's buttons use these names in every language.
    shared = "gluten milk egg nut peanut soy sesame fish crustacean mollusc celery mustard lupin"
    assert all(key(name) in owners for name in [*shared.split(), "sulphite", *DIETS.values()])


@each_lexicon
def test_each_walk_mirrors_its_opposite(name):
    graph = graph_of((name,), NO_LEXICON, folded)
    concepts = sorted(set(graph.concept_of.values()))
    assert len(concepts) == len(builtin(name))
    for down, up in ((graph.narrower, graph.broader), (graph.containing, graph.contents)):
        pairs = {(top, below) for top in concepts for below in down(top)}
        assert pairs == {(top, below) for below in concepts for top in up(below)}


@pytest.mark.parametrize(
    ("excluded", "dropped", "kept"),
    [
        ("gluten", "spelt, soy sauce, panko, stout, udon", "buckwheat, rice noodle, tamari"),
        ("crustacean", "prawn, scampi, belacan", "crab apple, lobster mushroom, mussel"),
        ("egg", "yolk, aioli, meringue, e1105", "eggplant, vegan mayonnaise"),
        ("fish", "hake, caviar, worcestershire sauce, dashi", "shrimp, cuttlefish, kombu dashi"),
        ("peanut", "arachis oil, satay sauce", "pea, almond butter"),
        ("soy", "tofu, miso, edamame, hoisin", "sunflower lecithin, coconut aminos"),
        ("milk", "ghee, whey, manchego, pesto", "coconut milk, butter bean, cream of tartar"),
        ("dairy", "skim milk, paneer, milk chocolate", "peanut butter, egg, dark chocolate"),
        ("nut", "filbert, marzipan, groundnut", "nutmeg, water chestnut, butternut, coconut"),
        ("celery", "celeriac, celery salt, mirepoix", "fennel, celery cabbage"),
        ("mustard", "dijon, mustard seed, piccalilli", "custard, horseradish"),
        ("sesame", "tahini, hummus, za'atar", "poppy seed"),
        ("sulfite", "e223, sherry, dried apricot", "calcium sulphate, grape"),
        ("lupin", "lupin flour, lupini", "lentil"),
        ("mollusk", "calamari, escargot, oyster sauce", "oyster mushroom, crab"),
        ("shellfish", "lobster, clam", "salmon, pasta shell"),
        ("pork", "chorizo, lard, prosciutto", "turkey bacon, chicken sausage"),
    ],
)
def test_an_exclusion_reaches_its_foods_and_spares_their_look_alikes(excluded, dropped, kept):
    graph = graph_of(("food",), NO_LEXICON, folded)
    reached = graph.containing(graph.concept_of[excluded])
    names = f"{dropped}, {kept}".split(", ")
    assert [name for name in names if graph.concept_of[folded(name)] in reached] == dropped.split(
        ", "
    )


def test_look_alikes_in_tech_are_unrelated():
    graph = graph_of(("tech",), NO_LEXICON, folded)
    for names in (("java", "js"), ("c", "c++", "c#"), ("frontend", "backend"), ("mysql", "mssql")):
        concepts = {graph.concept_of[name] for name in names}
        assert len(concepts) == len(names)
        assert all(graph.narrower(concept) & concepts == {concept} for concept in concepts)


@pytest.mark.parametrize("line", [" almond", "    almond", "  almond; of nut", "a; is b; is c"])
def test_a_malformed_line_of_an_outline_is_refused(line):
    with pytest.raises(ValueError, match="not a line of an outline"):
        list(read_outline(f"nut\n{line}"))
