"""Faults that users of other engines have met, each asked over HTTP."""

import json

import pytest

from support import CORPORA

MORE_CASES = CORPORA.parent / "cases.json"


class Scene:
    def __init__(self, http, settings, sets):
        self._http = http
        assert http.put("/collections/c", json=settings).status_code == 200
        assert self.insert(sets).status_code == 200

    def insert(self, sets):
        if isinstance(sets, dict):
            sets = [{"id": id, "elements": elements} for id, elements in sets.items()]
        return self._http.post("/containment/insert", json={"collection": "c", "sets": sets})

    def delete(self, id):
        assert self._http.delete(f"/collections/c/sets/{id}").status_code == 200

    def ask(self, elements, **options):
        asked = {"collection": "c", "elements": elements} | options
        return self._http.post("/containment/search", json=asked)

    def find(self, elements, **options):
        """The ids on all pages, sorted."""
        found, cursor = [], None
        while True:
            reply = self.ask(elements, **options, cursor=cursor).raise_for_status().json()
            found += [hit["id"] for hit in reply["hits"]]
            if not (cursor := reply["next_cursor"]):
                assert reply["total"] == len(found)
                return sorted(found)

    def within(self, elements, **options):
        return self.find(elements, relation="within", **options)


@pytest.fixture
def scene(http):
    return lambda sets, **settings: Scene(http, settings, sets)


def test_empty_sets_and_queries(scene):
    s = scene({"full": ["x"], "empty": []})
    assert s.find([]) == ["empty", "full"]
    assert s.find(["x"]) == ["full"]
    assert s.within([]) == s.within(["other"]) == ["empty"]


def test_repeats_collapse_in_sets(scene):
    s = scene({"mixed": ["pin", "cog"], "twice": ["pin", "pin"]})
    assert s.find(["pin", "pin"]) == ["mixed", "twice"]
    assert s.within(["pin"]) == ["twice"]


def test_repeats_count_in_multisets_past_a_byte(scene):
    s = scene({"1": ["pin"], "2": ["pin"] * 2, "300": ["pin"] * 300}, multiset=True)
    assert s.find(["pin"] * 2) == ["2", "300"]
    assert s.find(["pin"] * 300) == ["300"]
    assert s.find(["pin"] * 301) == []


def test_an_unknown_element_stays_in_the_query(scene):
    s = scene({"flag": ["green", "white"]})
    assert s.find(["green", "whyte"]) == []
    assert s.ask(["green", "whyte"]).json()["unknown"] == [{"element": "whyte", "nearest": "white"}]
    assert s.find(["green", "whyte"], max_missing=1) == ["flag"]
    assert s.within(["green", "white", "whyte"]) == ["flag"]


def test_punctuation_and_inner_spaces_matter(scene):
    tokens = ["C", "C++", "C#", "new york", "york"]
    s = scene({token: [token] for token in tokens} | {"split": ["new", "york"]})
    assert [s.find([token]) for token in tokens[:4]] == [[token] for token in tokens[:4]]
    assert s.find(["york"]) == ["split", "york"]


def test_an_integer_is_its_decimal_string(scene):
    s = scene({"number": [1], "string": ["1"], "padded": ["01"]})
    assert s.find([1]) == s.find(["1"]) == ["number", "string"]
    assert [s.ask([other]).status_code for other in (True, 1.5, None, " ")] == [422] * 4


def test_accents_are_normalised_and_kept(scene):
    s = scene({"accent": ["ros\u00e9"], "plain": ["rose"]})
    assert s.find(["rose\u0301"]) == ["accent"]


def test_large_integer_ids_stay_apart(scene):
    ids = [2**53, 2**53 + 1, 2**80]
    s = scene([{"id": id, "elements": ["x"]} for id in ids])
    assert s.find(["x"]) == sorted(map(str, ids))


def test_replacing_and_deleting_leave_nothing_behind(scene):
    s = scene({"p": ["stale", "same"], "q": ["stale"]})
    s.insert({"p": ["fresh", "same"]})
    assert (s.find(["stale"]), s.find(["fresh", "same"])) == (["q"], ["p"])
    s.delete("q")
    assert (s.find(["stale"]), s.find([])) == ([], ["p"])
    s.insert({"q": ["fresh"]})
    assert s.find(["stale"]) == []


def test_one_bad_set_refuses_its_batch(scene):
    s = scene({"p": ["x"]})
    refusal = s.insert({"q": ["x"], "r": ["x", None]})
    assert refusal.status_code == 422
    assert refusal.json()["message"].startswith("sets[1].elements[1]")
    assert s.find(["x"]) == ["p"]


def test_a_missing_or_null_field_hides_no_other_set(scene):
    metadata = {"dated": {"year": 2001}, "null": {"year": None}, "bare": None}
    s = scene(
        [{"id": id, "elements": ["x"], "metadata": fields} for id, fields in metadata.items()]
    )
    assert s.find(["x"], filter={"year": {"gte": 2000}}) == ["dated"]
    assert s.find(["x"]) == ["bare", "dated", "null"]


def test_vectors_without_a_direction_or_of_another_length(scene):
    s = scene({"east": [[1, 0]]}, kind="vector", dim=2, metric="cosine")
    assert [s.insert({"q": [bad]}).status_code for bad in ([0, 0], [1, 0, 0])] == [422, 422]
    assert s.find([[2, 0]]) == ["east"]


def test_pairing_is_optimal_and_one_to_one(scene):
    s = scene({"both": [[0], [1.25]], "one": [[0], [9]]}, kind="vector", max_distance=1)
    assert s.find([[0.5], [-0.75]]) == ["both"]
    assert s.find([[0.5], [-0.75]], one_to_one=False) == ["both", "one"]


def test_a_distance_at_the_tolerance_matches(scene):
    s = scene({"at": [[3, 4]], "past": [[3, 4.125]]}, kind="vector", max_distance=5)
    assert s.find([[0, 0]]) == ["at"]


def test_a_misspelt_pantry(scene):
    base = ["tomatoes", "soy sauce"]
    s = scene({"plain": base, "beefy": [*base, "beef"], "batter": ["flour", "milk"]}, kind="text")
    pantry = ["tomatos", "soya sauce", "rice"]
    assert s.within(pantry) == ["plain"]
    assert s.within(pantry, max_missing=1) == ["beefy", "plain"]


def test_users_overrule_the_model(scene):
    s = scene({name: [name] for name in ("eggplant", "scallops", "scallions")}, kind="text")
    assert (s.find(["aubergine"]), s.find(["scallion"])) == ([], ["scallions", "scallops"])
    assert s.find(["aubergine"], aliases=[["aubergine", "eggplant"]]) == ["eggplant"]
    assert s.find(["scallion"], never_match=[["scallion", "scallops"]]) == ["scallions"]


def test_a_short_name_finds_the_full_one(scene):
    excel = "Microsoft Excel"
    s = scene({"both": ["Adobe Systems Adobe Photoshop", excel], "one": [excel]}, kind="text")
    assert s.find(["photoshop", "excel"]) == ["both"]
    assert s.find(["photoshop", "excel"], match_words="off") == []
    assert s.find(["excel", "microsoft excel"]) == ["both", "one"]


def test_numbers_and_negations_are_not_blurred(scene):
    sets = {"big": ["16 gb ram", "dishwasher safe"], "small": ["8 gb ram", "not dishwasher safe"]}
    s = scene(sets, kind="text")
    for wanted in sets["big"]:
        assert s.find([wanted]) == ["big"]
        assert s.find([wanted], strict_terms=False) == ["big", "small"]


def test_unreadable_texts_match_only_themselves(scene):
    assert scene({"pizza": ["🍕"], "beer": ["🍺"]}, kind="text").find(["🍕"]) == ["pizza"]


def test_excluding_a_word_reaches_longer_texts(scene):
    s = scene({"satay": ["rice", "crunchy peanut butter"], "risi": ["rice", "peas"]}, kind="text")
    assert s.find(["rice"], exclude=["peanuts"]) == ["risi"]
    assert s.ask(["rice"], exclude=["peanuts"]).json()["excluded"] == ["crunchy peanut butter"]


def test_a_near_miss_shares_something_besides_staples(scene):
    s = scene({"fry": ["egg", "salt", "ham"], "fish": ["salt", "cod"], "jar": ["jam"]})
    assert s.within(["egg"], max_missing=1, assume=["salt"]) == ["fry"]


def test_pages_through_ties(scene):
    names = [f"s{number}" for number in range(7)]
    assert scene(dict.fromkeys(names, ("x",))).find(["x"], limit=2) == names


@pytest.mark.skipif(not MORE_CASES.exists(), reason="needs cases.json beside the corpora")
def test_the_cases_beside_the_corpora(http):
    for case in json.loads(MORE_CASES.read_text())["cases"]:
        s = Scene(http, case["settings"], case["sets"])
        for step in case["steps"]:
            if "delete" in step:
                s.delete(step["delete"])
            elif "insert" in step:
                assert s.insert(step["insert"]).status_code == step.get("status", 200), case["name"]
            elif "status" in step:
                assert s.ask(**step["search"]).status_code == step["status"], case["name"]
            else:
                assert s.find(**step["search"]) == sorted(step["ids"]), case["name"]
        http.delete("/collections/c")
