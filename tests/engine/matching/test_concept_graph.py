import pickle
import random
from graphlib import TopologicalSorter
from itertools import pairwise

import pytest

from enfold.engine.custom_lexicon import NO_LEXICON, CustomLexicon
from enfold.engine.matching.lexicons.graph import ConceptGraph, graph_of
from enfold.engine.matching.lexicons.merging import Merged
from enfold.engine.matching.lexicons.outlines import read_outline
from enfold.schema import lexicons
from enfold.schema.base import parse
from enfold.schema.cycles import cut_cycles
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import Concept, Lexicon

BUILT_IN = list(
    read_outline(
        """
nut
  tree nut
    almond = badam
  peanut = groundnut, monkey nut
marzipan = almond paste; from almond
  coloured marzipan
cake
  battenberg; from marzipan
herb
  coriander = cilantro, dhania
coriander seed
"""
    )
)


def singular(name):
    return name.lower().removesuffix("s").strip("?")


class Graph:
    """A graph that is asked, and answers, in names."""

    def __init__(self, *concepts, builtins=(BUILT_IN,)):
        custom = parse(Lexicon, {"concepts": concepts}).concepts
        self.graph = ConceptGraph(Merged(builtins, custom, singular))

    def names(self, name):
        return set(self.graph.names(self.graph.concept_of[singular(name)]))

    def walk(self, direction, name):
        start = self.graph.concept_of[singular(name)]
        return {self.graph.names(at)[0] for at in getattr(self.graph, direction)(start) - {start}}


def test_broader_is_transitive_and_made_from_counts_only_for_containing():
    graph = Graph()
    assert graph.walk("narrower", "Nuts") == {"tree nut", "almond", "peanut"}
    assert graph.walk("broader", "badam") == {"tree nut", "nut"}
    made = {"almond", "marzipan", "coloured marzipan", "battenberg"}
    assert graph.walk("containing", "tree nut") == made
    assert graph.walk("contents", "battenberg") == {"cake", "marzipan", "almond", "tree nut", "nut"}


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "Almonds", "synonyms": ["mandel"]},
        {"name": "badam", "synonyms": ["mandel"]},
        {"name": "mandel", "synonyms": ["almond"]},
        {"name": "mandel", "synonyms": ["badam"]},
    ],
)
def test_a_custom_concept_adds_to_the_built_in_one_that_it_shares_a_name_with(entry):
    graph = Graph(entry | {"broader": ["snack"]})
    assert graph.names("mandel") >= {"almond", "badam", "mandel"}
    assert graph.walk("broader", "almond") == {"snack", "tree nut", "nut"}
    assert "battenberg" in graph.walk("containing", "mandel")


def test_what_counts_as_a_concept_is_found_with_it_and_lacks_its_ingredients():
    graph = Graph({"name": "persipan", "counts_as": ["marzipan"]})
    assert "persipan" in graph.walk("narrower", "marzipan") & graph.walk("containing", "marzipan")
    assert "persipan" not in graph.walk("containing", "almond")
    assert graph.walk("contents", "persipan") == graph.walk("broader", "persipan") == {"marzipan"}


def test_custom_names_win():
    graph = Graph({"name": "coriander seed", "synonyms": ["dhania"]})
    assert graph.names("dhania") == {"coriander seed", "dhania"}
    assert graph.names("cilantro") == {"coriander", "cilantro"}
    apart = Graph({"name": "cilantro"}, {"name": "coriander"})
    assert apart.names("cilantro") == {"cilantro"}
    assert Graph({"name": "dhania", "replace": True}).names("coriander") == {
        "coriander",
        "cilantro",
    }


def test_a_synonym_that_is_split_off_is_still_excluded_with_its_family():
    graph = Graph({"name": "almond"}, {"name": "badam"})
    assert "badam" in graph.walk("containing", "nut") - graph.walk("containing", "almond")
    disowned = Graph({"name": "almond"}, {"name": "badam", "replace": True})
    assert "badam" not in disowned.walk("containing", "nut")


def test_replace_drops_the_built_in_links_and_synonyms_of_that_concept_only():
    graph = Graph({"name": "marzipan", "made_from": ["peanut"], "replace": True})
    assert graph.walk("containing", "almond") == set()
    assert graph.walk("containing", "peanut") == {"marzipan", "coloured marzipan", "battenberg"}
    assert "almond paste" not in graph.graph.concept_of


def test_a_custom_link_wins_over_built_in_ones_that_run_the_other_way():
    graph = Graph({"name": "nut", "broader": ["almond"]})
    assert "almond" in graph.walk("broader", "nut")
    assert "nut" not in graph.walk("broader", "almond")


def test_a_shared_synonym_means_either_and_joins_neither():
    graph = Graph(
        {"name": "sea bass", "synonyms": ["bass"], "broader": ["fish"]},
        {"name": "bass guitar", "synonyms": ["bass"]},
    )
    assert graph.walk("narrower", "bass") == {"sea bass", "bass guitar"}
    assert graph.walk("containing", "fish") >= {"sea bass", "bass"}
    assert graph.walk("broader", "sea bass") == {"fish", "bass"}
    assert graph.walk("containing", "bass") == {"sea bass", "bass guitar"}
    assert "bass guitar" not in graph.walk("containing", "fish")


def test_repeated_and_mutual_entries_are_one_concept_and_a_name_beats_a_synonym():
    graph = Graph(
        {"name": "swede", "synonyms": ["rutabaga", "turnip"]},
        {"name": "rutabaga", "synonyms": ["swede"]},
        {"name": "Swedes", "broader": ["root", "swede?"]},
        {"name": "turnip"},
        {"name": "?", "broader": ["root"]},
    )
    assert graph.names("rutabaga") == {"swede", "rutabaga", "Swedes"}
    assert graph.walk("narrower", "root") == {"swede"}


@pytest.mark.parametrize("relation", lexicons.RELATIONS)
def test_a_cycle_is_refused_and_named(relation):
    concepts = [
        {"name": "a", relation: ["b"]},
        {"name": "b", relation: ["see"]},
        {"name": "c", "synonyms": ["see"], relation: ["A"]},
    ]
    with pytest.raises(InvalidInput, match=f"{relation} runs in a cycle, 'a' → 'b' → 'c' → 'a'"):
        parse(Lexicon, {"concepts": concepts})


def test_limits(monkeypatch):
    with pytest.raises(InvalidInput, match=r"concepts\[0\].synonyms\[0\]: must be at most 512"):
        parse(Lexicon, {"concepts": [{"name": "a", "synonyms": ["b" * 513]}]})
    monkeypatch.setattr(lexicons, "MAX_NAMES", 2)
    with pytest.raises(InvalidInput, match="3 names, synonyms and links; the most is 2"):
        parse(Lexicon, {"concepts": [{"name": "a", "synonyms": ["b"], "broader": ["c"]}]})


def test_a_chain_far_deeper_than_the_stack():
    depth = 20_000
    chain = [Concept(name=f"n{level}", broader=[f"n{level + 1}"]) for level in range(depth)]
    graph = ConceptGraph(Merged([], Lexicon(concepts=chain).concepts, str))
    assert len(graph.narrower(graph.concept_of[f"n{depth}"])) == depth + 1
    with pytest.raises(InvalidInput, match=r"\(19,994 more\)"):
        parse(Lexicon, {"concepts": [*chain, Concept(name=f"n{depth}", broader=["n0"])]})


def test_cutting_leaves_no_cycle_and_removes_only_the_chosen_links():
    rng = random.Random(0)
    for _ in range(200):
        links = {node: rng.sample(range(12), rng.randrange(4)) for node in range(10)}
        left = {(source, target) for source in links for target in links[source]}

        def choose(cycle, left=left):
            assert cycle[0] == cycle[-1] and set(pairwise(cycle)) <= left
            place = rng.randrange(len(cycle) - 1)
            left.remove((cycle[place], cycle[place + 1]))
            return place

        cut_cycles(links, choose)
        TopologicalSorter(links).prepare()
        assert left == {(source, target) for source in links for target in links[source]}


def test_equal_lexicons_share_one_graph():
    lexicon = Lexicon(concepts=[Concept(name="a", synonyms=["b"])])
    custom = CustomLexicon.of(lexicon)
    assert custom.concepts == lexicon.concepts
    assert graph_of((), custom, str) is graph_of((), pickle.loads(pickle.dumps(custom)), str)
    assert custom and custom != NO_LEXICON and not CustomLexicon.of(Lexicon(concepts=[]))
