"""Storing a collection's own lexicon, from a folder and through a service on the same folder."""

import json

import pytest

import enfold
from enfold.engine.storage.transaction import Transaction
from live import command, service
from support import inside, numbered

CONCEPTS = [
    {"name": "almond", "synonyms": ["badam", "amande"], "broader": ["nut"]},
    {"name": "marzipan", "made_from": ["almond"], "replace": True},
    {"name": "dog cockle", "synonyms": ["amande", "marzipan"]},
]


def written(concepts):
    return [concept.model_dump() for concept in concepts]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with enfold.open(folder) as opened, service(folder) as url, enfold.connect(url) as connected:
        yield [opened, connected]


@pytest.fixture(params=[1, -1], ids=["open", "connect"])
def pair(request, both):
    """One collection, as a writer and another reader have it."""
    both[0].create_collection("c").insert(numbered([["almond"]] * 3))
    yield [database.collection("c") for database in both[:: request.param]]
    both[0].drop_collection("c")


def test_each_change_is_seen_by_the_other_side(pair):
    writer, reader = pair
    assert reader.lexicon() == [] and not writer.delete_lexicon()
    assert writer.set_lexicon(iter(CONCEPTS)) == enfold.LexiconInfo(
        concepts=3, synonyms=4, links=2, ambiguous_count=2, ambiguous=["amande", "marzipan"]
    )
    assert written(reader.lexicon()) == CONCEPTS
    writer.set_lexicon(reader.lexicon()[:1])
    assert written(reader.lexicon()) == CONCEPTS[:1]
    assert writer.delete_lexicon() and reader.lexicon() == []


@pytest.mark.parametrize(
    ("concepts", "said"),
    [
        ([{"name": "a", "broader": ["a"]}], "cycle, 'a' → 'a'"),
        ([{"name": "a", "synonyms": "b"}], r"concepts\[0\].synonyms"),
        ([{"name": "a", "parents": ["b"]}], r"concepts\[0\].parents: there is no such field"),
        ([{"name": " "}], "must not be blank"),
        ({"concepts": []}, "must be a list"),
    ],
)
def test_a_bad_lexicon_changes_nothing(pair, concepts, said):
    writer, reader = pair
    writer.set_lexicon(CONCEPTS)
    with pytest.raises(enfold.InvalidInput, match=said):
        writer.set_lexicon(concepts)
    assert written(reader.lexicon()) == CONCEPTS


def test_a_cursor_notices_another_lexicon(pair):
    writer, reader = pair
    cursor = reader.search(["almond"], limit=1).next_cursor
    writer.set_lexicon(CONCEPTS)
    with pytest.raises(enfold.InvalidInput, match="cursor"):
        reader.search(["almond"], limit=1, cursor=cursor)
    cursor = reader.search(["almond"], limit=1).next_cursor
    writer.set_lexicon(CONCEPTS)
    assert len(reader.search(["almond"], limit=5, cursor=cursor).hits) == 2


def test_vectors_take_none(both):
    points = both[1].create_collection("points", kind="vector", max_distance=1)
    with pytest.raises(enfold.InvalidInput, match="take no lexicon"):
        points.set_lexicon(CONCEPTS)


def test_it_is_read_once_indexes_nothing_and_goes_with_its_collection(
    each_database, db, monkeypatch
):
    reads, read = [], Transaction.lexicon
    monkeypatch.setattr(Transaction, "lexicon", lambda *given: reads.append(1) or read(*given))
    collection = db.create_collection("c")
    collection.insert(numbered([["almond"]]))
    [before] = inside(collection).snapshot().parts
    collection.set_lexicon(CONCEPTS)
    assert inside(collection).snapshot().parts[0].segment is before.segment
    collection.insert(numbered([["a"], ["b"]]))
    collection.update(aliases=[["a", "b"]])
    assert collection.search(["a"]).total == 2
    assert written(collection.lexicon()) == CONCEPTS and len(reads) == 1
    db.drop_collection("c")
    assert db.create_collection("c").lexicon() == []


@pytest.mark.parametrize("way", ["--data", "--url"])
def test_the_command(tmp_path, way):
    (table := tmp_path / "nuts.csv").write_text("word,synonyms,broader\nalmond,badam|amande,nut\n")
    with enfold.open(tmp_path) as db, service(tmp_path) as url:
        collection = db.create_collection("c")

        def lexicon(*arguments):
            return command("lexicon", "c", *arguments, way, url if way == "--url" else tmp_path)

        assert "pass --name" in lexicon(table).stderr
        loaded = lexicon(table, "--name", "word").stdout
        assert loaded.endswith("c: 1 concepts, with 2 synonyms and 1 links.\n")
        assert written(collection.lexicon()) == CONCEPTS[:1]
        (saved := tmp_path / "saved.json").write_text(lexicon().stdout)
        assert lexicon(saved, "--delete").returncode == 1
        assert lexicon("--delete").stdout == "c: lexicon deleted.\n" and not collection.lexicon()
        assert json.loads(lexicon(saved, "--json").stdout)["synonyms"] == 2
        assert written(collection.lexicon()) == CONCEPTS[:1]
        collection.set_lexicon({"name": name} for name in "xyz")
        assert "--force" in lexicon(saved).stderr and len(collection.lexicon()) == 3
        assert not lexicon(saved, "--force").returncode and len(collection.lexicon()) == 1
