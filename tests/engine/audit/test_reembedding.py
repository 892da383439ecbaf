"""`enfold check` finds the vectors that a damaged model stored, and mends them."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import enfold
from enfold.engine.collection import reembedding
from enfold.model.embedder import Embedder
from live import command
from local_shards import shards_here
from support import numbered

SETS = [["physician", "rice"], ["sofa"], []]
TEXTS = ["The physician sees patients daily. She likes rice.", "A sofa is for sale.", ""]


@contextmanager
def damaged_model(damage=lambda vectors: np.roll(vectors, 1, axis=1)):
    sound = Embedder._vectors
    with patch.object(Embedder, "_vectors", lambda *arguments: damage(sound(*arguments))):
        yield


def checked(folder, *flags):
    done = command("check", "--data", folder, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def texts(db):
    collection = db.create_collection("c", kind="text", lexicons=[], min_similarity=0.7)
    with damaged_model():
        collection.insert(numbered(SETS[:1]))
    collection.insert(numbered(SETS))
    return collection, "doctor", "texts with wrong vectors: 2"


def documents(db):
    collection = db.create_collection("c", kind="document", min_similarity=0.5)
    stored = [{"id": id, "text": text, "metadata": {"n": id}} for id, text in enumerate(TEXTS)]
    with damaged_model():
        collection.insert(stored[:1])
    collection.insert(stored[1:])
    return collection, "a doctor who treats patients", "documents with wrong vectors: 1"


def assert_mends(db, folder, fill, *flags):
    collection, asked, named = fill(db)
    before = collection.sets().sets
    assert collection.search([asked]).total == 0
    assert checked(folder, *flags, "--no-vectors") == "c: 3 sets; no faults.\n"
    assert checked(folder, *flags) == f"c: 3 sets; repaired ({named}).\n"
    assert [hit.id for hit in collection.search([asked]).hits] == ["0"]
    assert collection.sets().sets == before
    assert checked(folder, *flags) == "c: 3 sets; no faults.\n"


@pytest.mark.parametrize("fill", [texts, documents])
def test_every_process_gets_the_mended_vectors(each_database, db, tmp_path, fill):
    assert_mends(db, tmp_path / "data", fill)


@pytest.mark.parametrize("fill", [texts, documents])
def test_shards_get_the_mended_vectors(tmp_path, fill):
    with shards_here() as here, here.open(tmp_path) as db:
        assert_mends(db, tmp_path, fill, "--ray", "here", "--shards", 3)


def test_saved_searches_get_the_mended_vectors(db, tmp_path):
    collection, asked, _ = texts(db)
    collection.save_search("s", ["physician"])
    assert not collection.match([asked]).searches
    checked(tmp_path / "data")
    assert [search.id for search in collection.match([asked]).searches] == ["s"]


@pytest.mark.parametrize("error", [1e-4, np.nan])
def test_a_slight_error_and_a_broken_number_are_both_found(db, tmp_path, error):
    collection = db.create_collection("c", kind="text")
    with damaged_model(lambda vectors: vectors + np.float32(error)):
        collection.insert(numbered([["rice"]]))
    assert "texts with wrong vectors: 1" in checked(tmp_path / "data")


def test_writes_during_the_check_are_kept(db, tmp_path, monkeypatch):
    collection = db.create_collection("c", kind="document")
    with damaged_model():
        collection.insert({"id": id, "text": TEXTS[0]} for id in range(4))
    replace = reembedding._replace

    def after_writes(*arguments):
        if [row.set_id for row, _ in arguments[1]] == ["1", "2", "3"]:
            collection.delete(1)
            collection.insert([{"id": 2, "text": TEXTS[1]}])
            collection.update_sets([{"id": 3, "metadata": {"new": True}}])
        replace(*arguments)

    monkeypatch.setattr(reembedding, "_replace", after_writes)
    assert "documents with wrong vectors: 4" in checked(tmp_path / "data")
    assert [(one.id, one.text, one.metadata) for one in collection.sets().sets] == [
        ("0", TEXTS[0], {}),
        ("2", TEXTS[1], {}),
        ("3", TEXTS[0], {"new": True}),
    ]
    assert "no faults" in checked(tmp_path / "data")


@pytest.mark.parametrize("sample", ["1.zip", "2.zip"])
def test_the_vectors_of_earlier_releases_fit_new_ones(tmp_path, sample):
    shutil.unpack_archive(Path(__file__).parents[2] / "formats" / sample, tmp_path)
    with enfold.open(tmp_path) as db:
        names = [info.name for info in db.collections() if info.text_model]
    assert names and checked(tmp_path, *names).count("no faults") == len(names)
