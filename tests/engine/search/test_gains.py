"""The facet `gains` gives what adding each element to the query would."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import enfold
from enfold.engine.search import gains
from support import assert_agrees, numbered, oracle_for
from worlds import LEXICON_WORLDS, METADATA, WORLDS

NAMED = {name: world for name, world in WORLDS.items() if world.settings["kind"] != "vector"}
NAMED |= {f"{name} with a lexicon": world for name, world in LEXICON_WORLDS.items()}


def gained(collection, elements, **options):
    reply = collection.search(elements, relation="within", facets={"gains": 3}, **options)
    return [(entry.value, entry.count) for entry in reply.facets.gains]


@pytest.mark.parametrize("name", NAMED)
def test_gains_equal_brute_force(db, name):
    world, oracle = NAMED[name], oracle_for(NAMED[name].settings)
    collection = db.create_collection("c", **world.settings)
    if world.concepts:
        collection.set_lexicon(world.concepts)
        oracle.concepts = world.concepts

    @settings(max_examples=settings().max_examples // 2)
    @given(data=st.data())
    def check(data):
        stored = data.draw(st.lists(world.sets(4), min_size=8, max_size=8))
        sets = [new | {"metadata": data.draw(METADATA)} for new in numbered(stored)]
        collection.insert(sets)
        oracle.insert(sets)
        for _ in range(3):
            elements, options = data.draw(world.searches(stored))
            facets = {"gains": data.draw(st.sampled_from([1, 3, 100])), "metadata": [], "values": 1}
            facets["distinct"] = data.draw(st.booleans())
            options = {name: options[name] for name in options.keys() - {"closest", "verify"}}
            options |= {"relation": "within", "facets": facets}
            assert_agrees(collection, oracle, elements, **options)

    check()


def test_one_text_may_complete_a_set_that_lacks_several(db):
    dishes = db.create_collection("c", kind="text")
    recipes = [["ghee", "flour"], ["wheat flour"], ["wheat", "flour"], ["rice"]]
    dishes.insert(numbered([*recipes, ["whole wheat flour", "saffron"]]))

    assert gained(dishes, ["ghee"])[0] == ("wheat flour", 3)


def test_nothing_excluded_or_filtered_out_is_offered(db):
    dishes = db.create_collection("c", kind="text", match_words="any", strict_terms=False)
    dishes.insert(numbered([["oil"], ["peanut oil", "rice"], ["olive oil", "salt"]]))
    dishes.insert([{"id": "x", "elements": ["secret oil", "salt"], "metadata": {"hidden": True}}])

    offered = gained(dishes, [], exclude=["peanut"], filter={"hidden": {"exists": False}})
    assert offered == [("oil", 1), ("olive oil", 1)]


def test_a_stored_list_is_not_offered_as_one_thing(db):
    dishes = db.create_collection("c", kind="text", preset="ingredients")
    dishes.insert(numbered([["chicken, rice"], ["rice"]]))

    offered = gained(dishes, [])
    assert offered and all(
        dishes.search([name], relation="within").total == count for name, count in offered
    )
    assert "chicken, rice" not in dict(offered)


def test_where_gains_do_not_apply(db, monkeypatch):
    points = db.create_collection("points", kind="vector", max_distance=1)
    points.insert(numbered([[[0, 0]]]))
    dishes = db.create_collection("dishes", kind="text")
    dishes.insert(numbered([["rice", "ghee"]]))
    monkeypatch.setattr(gains, "MOST_TEXTS", 1)

    with pytest.raises(enfold.InvalidInput, match=r"facets\.gains: stored vectors have no names"):
        gained(points, [[0, 0]])
    with pytest.raises(enfold.InvalidInput, match=r'facets\.gains: applies only with relation "w'):
        dishes.search(["rice"], facets={"gains": 1})
    with pytest.raises(enfold.TooCostly, match="over 1 distinct texts"):
        gained(dishes, ["rice"])
