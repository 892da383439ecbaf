"""Choices, preferences, filters and facets: what the small worlds are too small to show."""

import json
import math

import numpy as np
import pytest

import enfold
from enfold.engine.metadata.entries import LONG_TEXT, Entries
from enfold.engine.metadata.plain import satisfies
from enfold.engine.search.run import STAGES
from enfold.schema.base import parse
from enfold.schema.search import SearchRequest
from oracle_metadata import passes
from support import CORPORA, ids, inside, numbered, walk

CASES = CORPORA.parent / "cases" / "queries.json"


def with_metadata(db, everything):
    collection = db.create_collection("c", auto_train=False)
    collection.insert(
        {"id": id, "elements": ["x"], "metadata": fields} for id, fields in enumerate(everything)
    )
    return collection


@pytest.mark.skipif(not CASES.exists(), reason="needs the cases beside the public corpora")
def test_the_cases_of_queries(db):
    for number, case in enumerate(json.loads(CASES.read_text("utf-8"))["cases"]):
        collection = db.create_collection(f"c{number}", **case["settings"])
        collection.insert(case["sets"])
        for step in case["steps"]:
            found = [hit.id for hit in collection.iter_hits(**step["search"])]
            assert sorted(found) == sorted(step["ids"]), case["name"]


@pytest.mark.parametrize("kind", ["token", "vector"])
def test_one_more_missing_never_removes_a_hit(db, kind):
    named = {"salt": "salt", "egg": "egg", "ham": "ham"}
    if kind == "vector":
        named = {"salt": [0], "egg": [5], "ham": [9]}
    collection = db.create_collection("c", kind=kind, max_distance=1 if kind == "vector" else None)
    salt, egg, ham = named.values()
    collection.insert(numbered([[salt], [], [egg, ham], [ham]]))
    fridge = {"elements": [egg], "relation": "within", "assume": [salt]}
    assert ids(collection.search(**fridge)) == ["0", "1"]
    assert ids(collection.search(**fridge, max_missing=1)) == ["0", "1", "2"]
    assert ids(collection.search(**fridge, max_missing=1, min_overlap=1)) == ["2"]
    assert collection.search([], max_missing=1).total == 4


def test_a_required_element_is_paired_though_another_is_nearer(db):
    collection = db.create_collection("c", kind="vector", max_distance=2)
    collection.insert(numbered([[[0]]]))
    asked = [[0.5], {"value": [1.5], "required": True}]
    [hit] = collection.search(asked, max_missing=1, explain=True).hits
    assert (hit.distance, hit.matches[0].query, hit.unmatched) == (1.5, 1, [0])


def test_choices_prune_in_the_index_and_are_proven(db, brief_training):
    collection = db.create_collection("c", auto_train=False)
    collection.insert(numbered([[f"a{n % 5}", f"b{n % 7}", f"c{n % 2}"] for n in range(700)]))
    collection.train()
    traces = []
    db._engine.observers.append(traces.append)
    either = collection.search([{"any_of": ["a0", "a1"]}, "b0"])
    must = collection.search([{"value": "a0", "required": True}, "b0", "c0"], max_missing=1)
    assert (either.total, either.stats.dominated) == (40, 40)
    assert (must.total, must.stats.dominated) == (80, 80)
    assert [trace.seconds[STAGES.index("verification")] for trace in traces] == [0, 0]


def test_many_sets_agree_with_plain_python(db, brief_training):
    """Enough for proven rows, whole blocks of a field, and two segments."""
    rng = np.random.default_rng(0)
    stored = [set(rng.zipf(1.4, 5).clip(max=40).tolist()) for _ in range(3000)]
    fields = [{"n": rng.integers(99, size=rng.integers(3)).tolist()} for _ in stored]
    sets = [given | {"metadata": fields[given["id"]]} for given in numbered(stored)]
    collection = db.create_collection("c", auto_train=False)
    collection.insert(sets[:2900])
    collection.train()
    collection.insert(sets[2900:])
    assert len(inside(collection).snapshot().parts) == 2
    wanted = {"n": {"gt": 10, "lte": 80}, "$not": {"n": 50}}
    prefer = [{"value": 4, "weight": 0.5}, {"any_of": [5, 6]}]
    options = {"filter": wanted, "sort": "-n", "prefer": prefer, "facets": {"elements": 1}}
    first, hits = walk(collection, [1, 2, 3], max_missing=1, limit=37, **options)
    expected = sorted(
        (-max(fields[n]["n"]), len({1, 2, 3} - held), -0.5 * (4 in held) - bool(held & {5, 6}), n)
        for n, held in enumerate(stored)
        if len({1, 2, 3} - held) <= 1 and passes(fields[n], wanted)
    )
    assert [int(hit.id) for hit in hits] == [rank[-1] for rank in expected] and len(hits) > 300
    [commonest] = first.facets.elements
    counts = {term: sum(term in stored[int(hit.id)] for hit in hits) for term in range(4, 41)}
    assert commonest.count == counts[int(commonest.value)] == max(counts.values())


LONG = "z" * LONG_TEXT
AWKWARD = [
    {"t": "2025-01-01T00:00:00.0000001Z"},
    {"t": "2025-01-01T00:00:00.0000002Z"},
    {"t": "2025-01-01t01:00:00+01:00"},
    {"t": "2025-13-01T00:00:00Z"},
    {"t": f"{LONG}a", "$not": 5, "$and": "x"},
    {"t": [f"{LONG}b", "2025-01-01"], "n": 2**53 + 1},
    {"n": 2**53},
]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"t": "2025-01-01T00:00:00.00000010Z"}, [0]),
        ({"t": "2025-01-01T00:00:00Z"}, [2]),
        ({"t": {"gt": "2025-01-01T00:00:00Z", "lt": "2025-01-01t"}}, [0, 1]),
        ({"t": {"gte": "2025-02", "lt": "a"}}, [3]),
        ({"t": f"{LONG}b"}, [5]),
        ({"t": {"gt": LONG}}, [4, 5]),
        ({"n": 2**53}, [6]),
        ({"$not": {"gte": 5}}, [4]),  # Fields with these names were filtered on from the start.
        ({"$and": "x"}, [4]),
        ({"$not": {"t": {"exists": True}}}, [6]),
    ],
)
def test_awkward_values_in_the_index_and_without_it(db, conditions, expected):
    reply = with_metadata(db, AWKWARD).search(["x"], filter=conditions)
    assert list(map(int, ids(reply))) == expected
    parsed = parse(SearchRequest, {"collection": "c", "elements": [], "filter": conditions}).filter
    assert [at for at, fields in enumerate(AWKWARD) if satisfies(fields, parsed)] == expected


def test_metadata_is_read_once_for_all_fields_and_searches(db, monkeypatch):
    collection, rows_read = with_metadata(db, [{"a": n, "b": -n} for n in range(9)]), []
    add = Entries._add
    monkeypatch.setattr(Entries, "_add", lambda *given: rows_read.append(given[1]) or add(*given))
    assert collection.search(["x"], filter={"a": {"gt": 6}}).total == 2
    assert ids(collection.search(["x"], sort="b", limit=1)) == ["8"]
    assert rows_read == list(range(9))


def test_warnings_name_what_had_no_effect(db):
    collection = db.create_collection("c")
    collection.insert([{"id": 1, "elements": ["peanuts", "rice"], "metadata": {"cuisine": "x"}}])
    reply = collection.search(["rice"], exclude=["penuts"], filter={"Cuisine": {"ne": "y"}})
    assert [(warning.code, warning.message) for warning in reply.warnings] == [
        ("unknown_field", "filter: no set has the field 'Cuisine'; some have 'cuisine'"),
        (
            "unmatched_exclusion",
            "exclude: no set has 'penuts', so it excludes nothing; the nearest is 'peanuts'",
        ),
    ]
    assert collection.search(["rice"], exclude=["peanuts"], sort="cuisine").warnings == []


def test_a_preference_that_no_set_has_is_named(db):
    [warning] = with_metadata(db, [{}]).search(["x"], prefer=["x", "kafak"]).warnings
    assert warning.message == "prefer: no set has 'kafak', so it adds nothing"


def test_two_exclusions_in_one_text_both_count(db):
    collection = db.create_collection("c", kind="text", ignore_amounts=True)
    collection.insert(numbered([["nuts"], ["milk"], ["rice"]]))
    assert collection.search([], exclude=["nuts, milk"]).excluded == ["milk", "nuts"]


def test_a_misspelt_field_deletes_nothing(db):
    collection = with_metadata(db, [{"cuisine": "thai"}, {"cuisine": "greek"}])
    with pytest.raises(
        enfold.InvalidInput, match="no set has the field 'cusine'; some have 'cuisine'"
    ):
        collection.delete_where({"cusine": {"ne": "thai"}})
    assert collection.delete_where({"cuisine": {"ne": "thai"}}) == 1


MISTAKEN = {
    "empty list": [
        {"k": {"nin": []}},
        {"$not": {"k": {"in": []}}},
        {"shop": "a", "k": {"exists": True, "nin": []}},
        {"$or": [{"k": 9}, {"$not": {"$not": {"k": {"nin": []}}}}]},
    ],
    "null": [{"k": {"ne": None}}, {"k": {"nin": [1, None]}}, {"$not": {"k": None}}],
    "no set has a string in 'k'": [
        {"k": {"ne": "1"}},
        {"k": {"nin": [1, "2"]}},
        {"shop": "a", "$not": {"k": {"gte": "2"}}},
    ],
    "no set has a boolean in 'k'": [{"k": {"ne": True}}],
    "no set has a number in 'shop'": [{"shop": {"ne": 1}}],
    "some sets have a string in 'mixed'": [{"mixed": {"ne": 1}}, {"$not": {"mixed": {"lt": 5}}}],
    "no set has the field": [{"shop": "a", "kk": {"ne": 1}}, {"k": 1, "kk": {"exists": False}}],
    "keeps none": [
        {"shop": {"ne": "A"}},
        {"$or": [{"k": {"ne": 1}}, {"k": {"ne": 2}}]},
        {"$not": {"k": {"gt": 2, "lt": 1}}},
    ],
}
SHOPS = [{"k": 1, "shop": "a", "mixed": 1}, {"k": 2, "shop": "a", "mixed": "1"}, {"shop": "b"}]


@pytest.mark.parametrize(
    ("cause", "conditions"), [(cause, one) for cause in MISTAKEN for one in MISTAKEN[cause]]
)
def test_a_condition_that_cannot_keep_what_it_names_deletes_nothing(db, cause, conditions):
    collection = with_metadata(db, SHOPS)
    with pytest.raises(enfold.InvalidInput, match=f"^filter: .*{cause}.*Nothing was deleted"):
        collection.delete_where(conditions)
    assert collection.info().count == 3


@pytest.mark.parametrize(
    ("conditions", "deleted"),
    [
        ({"k": {"in": []}}, 0),
        ({"k": "1"}, 0),
        ({"$not": {"k": {"ne": "1"}}}, 0),
        ({"k": {"ne": 1.0}}, 2),
        ({"k": {"exists": False}}, 1),
        ({"mixed": {"nin": [1, "1"]}}, 1),
        ({"shop": "a", "k": {"ne": 7}}, 2),
        ({"shop": {"in": ["a", "b"]}}, 3),
    ],
)
def test_a_sound_filter_deletes_what_it_matches(db, conditions, deleted):
    assert with_metadata(db, SHOPS).delete_where(conditions) == deleted


def test_suggestions_come_only_from_sets_that_the_filter_shows(db):
    collection = db.create_collection("c")
    collection.insert(
        {"id": owner, "elements": [secret], "metadata": {"owner": owner}}
        for owner, secret in (("a", "project-falcon"), ("b", "project-fulmar"), ("c", "tea"))
    )
    for owner, nearest in (("a", "project-falcon"), ("b", "project-fulmar"), ("c", None)):
        reply = collection.search(
            ["project-falco"], exclude=["project-falco"], filter={"owner": owner}
        )
        assert reply.unknown[0].nearest == nearest
        assert ("project-falcon" in reply.warnings[0].message) == (owner == "a")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"elements": [{"any_of": []}]}, r"elements\[0\]: any_of: must have at least one"),
        ({"elements": [{"any_of": "ab"}]}, r"elements\[0\]: any_of: must be a list"),
        ({"elements": [{"any_of": ["a", "b"]}, {"any_of": ["c", None]}]}, r"elements\[1\]: must"),
        ({"elements": [{"any_of": [{"any_of": ["a"]}]}]}, r"elements\[0\]"),
        ({"elements": [{"required": True}]}, "either value or any_of"),
        ({"elements": [{"value": "a", "weight": 2}]}, "weight does not apply in elements"),
        ({"elements": [{"any_of": ["a"] * 10_001}]}, "at most 10,000"),
        ({"prefer": ["a", {"value": "a", "required": True}]}, r"prefer\[1\]: required does not"),
        ({"prefer": ["a", None]}, r"prefer\[1\]: must be a string"),
        ({"exclude": [{"any_of": ["a"]}]}, "any_of does not apply here"),
        ({"facets": ["city"]}, "facets: must be an object"),
        ({"filter": {"shop": {"city": "York"}}}, "nested field is named as"),
        ({"prefer": ["a"] * 101}, "prefer: takes at most 100"),
        ({"sort": "a", "closest": True}, "closest: ranks by distance alone"),
        ({"facets": {"elements": 1}, "verify": False}, "facets are exact"),
        ({"filter": {"$or": [{"a": 1}, {"b": {"exists": 1}}]}}, r"filter.\$or\[1\].b: exists"),
        ({"filter": json.loads('{"$not":' * 18 + '{"a": 1}' + "}" * 18)}, "at most 16 deep"),
    ],
)
def test_a_bad_option_is_named(db, options, said):
    with pytest.raises(enfold.InvalidInput, match=said):
        db.create_collection("c").search(**{"elements": ["a"]} | options)


def test_a_cursor_belongs_to_its_order(db):
    collection = with_metadata(db, [{"n": n} for n in range(3)])
    cursor = collection.search(["x"], sort="n", limit=1).next_cursor
    for other in ({"sort": "-n"}, {}, {"sort": "n", "prefer": ["x"]}):
        with pytest.raises(enfold.InvalidInput, match="another query"):
            collection.search(["x"], cursor=cursor, **other)


def test_the_event_loop_keeps_only_searches_that_need_not_wait(db, monkeypatch):
    collection = with_metadata(db, [{"n": 1}])
    collection.search(["x"])
    monkeypatch.setattr("enfold.engine.database.QUICK_SECONDS", 60)

    def is_quick(**options):
        request = parse(SearchRequest, {"collection": "c", "elements": ["x"]} | options)
        return db._engine.search_if_quick(request, math.inf) is not None

    assert is_quick() and is_quick(explain=True, max_missing=1, elements=[{"any_of": ["x"]}])
    for options in ({"changed_since": 0}, {"facets": {}}):
        collection.search(["x"], **options)
        assert not is_quick(**options)
    assert is_quick(elements=["never stored"])  # So few spellings need no index.
    monkeypatch.setattr("enfold.engine.matching.suggestions.UNSORTED_KEYS", 0)
    for slow_once in (
        {"elements": ["nor this"]},
        {"filter": {"n": 1}},
        {"sort": "n"},
        {"relation": "within"},
        {"relation": "within", "max_missing": 1},
        {"aliases": [["y", "x"]]},
    ):
        assert not is_quick(**slow_once)
        collection.search(**{"elements": ["x"]} | slow_once)
        assert is_quick(**slow_once) or "aliases" in slow_once  # Each request has its own list.
    monkeypatch.setattr("enfold.engine.database.QUICK_SECONDS", 0)
    assert not is_quick()


@pytest.mark.parametrize("segments", [1, 3])
def test_texts_sort_as_in_a_dictionary(db, monkeypatch, segments):
    monkeypatch.setattr("enfold.engine.segments.snapshot.GROWTH", 0)
    names = [
        "apple",
        "Apple",
        "Banana",
        "eclair",
        "Éclair",
        "egg",
        "Łódź",
        "melon",
        "Øl",
        "zucchini",
    ]
    collection = db.create_collection("c")
    for start in range(segments):
        some = names[start::segments][::-1]
        collection.insert({"id": name, "elements": [], "metadata": {"n": name}} for name in some)
    for sort, expected in (("n", names), ("-n", names[::-1])):
        assert [hit.id for hit in walk(collection, [], sort=sort, limit=3)[1]] == expected
