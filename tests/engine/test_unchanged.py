"""Inserts that leave alone what is stored already."""

import pytest

import enfold
from enfold.engine.kinds.documents.kind import DocumentKind
from live import command, service

CASES = {
    "token": ({"ignore_case": True}, ["a", "b"], ["A", "b"]),
    "vector": ({"kind": "vector", "max_distance": 1}, [[0.1, 2]], [[0.1, 3]]),
}


@pytest.mark.parametrize("kind", CASES)
def test_only_sets_that_differ_are_written(each_database, tmp_path, kind):
    settings, old, new = CASES[kind]
    sets = [{"id": id, "elements": old, "metadata": {"n": 1}} for id in range(3)]
    sets.append({"id": 3, "elements": []})
    with service(tmp_path) as url, enfold.connect(url) as db:
        live = db.create_collection("c", **settings)
        live.insert(sets)
        version = live.search([]).version
        assert dict(live.insert(sets, skip_unchanged=True)) == {"inserted": 0, "updated": 0}
        assert live.search([]).version == version
        sets[0]["elements"], sets[1]["metadata"] = new, {"n": True}
        reply = live.insert([*sets, {"id": 4, "elements": old}], skip_unchanged=True)
        assert dict(reply) == {"inserted": 1, "updated": 2}
        assert {hit.id for hit in live.search([], changed_since=version).hits} == {"0", "1", "4"}
        assert live.insert(sets).updated == 4


@pytest.mark.parametrize("place", ["--data", "--url"])
def test_only_texts_that_differ_are_embedded(tmp_path, file, monkeypatch, place):
    def load(*rows):
        embedded.clear()
        path = file("id,text,shop\n" + "".join(f"{row}\n" for row in rows))
        flags = "--collection", "c", "--text", "text", "--prune", "--no-train"
        return command("index", path, *flags, place, url if place == "--url" else tmp_path).stdout

    def noting(self, texts, *others):
        embedded.extend(texts)
        return embed(self, texts, *others)

    embedded, embed = [], DocumentKind._embed
    monkeypatch.setattr(DocumentKind, "_embed", noting)
    with service(tmp_path) as url, enfold.connect(url) as db:
        load("1,We bake bread.,north", "2,We drive lorries.,north", "3,We teach.,north")
        said = load("1,We bake bread.,north", "2,We drive lorries.,south", "3,We sing.,north")
        assert "0 sets added, 2 replaced" in said and embedded == ["We sing."]
        [hit] = db.collection("c").search(["driving a lorry"], limit=1).hits
        assert (hit.id, hit.metadata) == ("2", {"shop": "south"})
