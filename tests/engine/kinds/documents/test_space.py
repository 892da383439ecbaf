"""How passages' vectors are stored, and what a write reads and embeds."""

import io

import numpy as np
import pytest

import enfold
from enfold.corpus.dump import export
from enfold.corpus.load import Load
from enfold.corpus.reading import Reading
from enfold.engine import budget
from enfold.engine.kinds.documents import embedding
from enfold.engine.kinds.vectors import coders
from enfold.engine.storage.transaction import Transaction
from enfold.model.embedder import Embedder
from enfold.schema.arrays import Ragged
from live import service
from support import embedded, inside

TEXT = (
    "You will drive a forklift in our cold warehouse. We expect fluent Danish and English. "
    "Night shifts are paid double. We expect fluent Danish and English."
)


def vectors_of(collection):
    [part] = inside(collection).snapshot().parts
    return part.segment.rows.elements.values


def holding(db, name, text=TEXT, **settings):
    collection = db.create_collection(name, kind="document", **settings)
    collection.insert([{"id": 1, "text": text}])
    return collection


def test_a_passage_takes_a_byte_a_coordinate_and_that_is_what_is_compared(db):
    small, exact = holding(db, "small"), holding(db, "exact", dtype="float32")
    [part] = inside(small).snapshot().parts
    stored = vectors_of(small)
    assert sum(array.nbytes for array in part.segment.arrays().values()) < 1.5 * stored.size
    units = stored / np.linalg.norm(stored.astype(float), axis=1, keepdims=True)
    assert (units * vectors_of(exact)).sum(axis=1).min() > 0.9995
    best = (units @ embedded("speaks Danish")[0]).max()
    for least, total in ((best - 2e-6, 1), (best + 2e-6, 0)):
        assert small.search(["speaks Danish"], min_similarity=least).total == total
    within = {"relation": "within", "min_similarity": (units @ embedded("a job")[0]).min() - 2e-6}
    assert small.search(["a job"], **within).total == 1


def test_a_collection_in_float32_stays_so_and_restores_so(db, tmp_path):
    exact = holding(db, "exact", dtype="float32")
    assert db.create_collection("exact", kind="document").info().dtype == "float32"
    export(inside(exact), dump := io.BytesIO())
    (path := tmp_path / "dump.jsonl").write_bytes(dump.getvalue())
    Load(db._engine, "copy").run([path], Reading())
    assert vectors_of(db.collection("copy")).tobytes() == vectors_of(exact).tobytes()
    with pytest.raises(enfold.InvalidInput, match="dtype: must be float32 or float64"):
        db.create_collection("x", kind="vector", metric="cosine", dtype="int8")


def test_a_text_that_is_read_in_pieces_gets_the_same_vectors(db, monkeypatch):
    whole = vectors_of(holding(db, "whole", dtype="float32"))
    monkeypatch.setattr(embedding, "PASSAGES_AT_ONCE", 2)
    assert vectors_of(holding(db, "pieces", dtype="float32")) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize(
    ("dim", "encoder"), [(3, {}), (16, {}), (16, {"name": "relu", "pooling": "sum"})]
)
def test_a_long_set_has_the_code_of_its_pieces_together(db, monkeypatch, dim, encoder):
    collection = db.create_collection("c", kind="vector", dim=dim, max_distance=1, encoder=encoder)
    coder, rng = inside(collection).snapshot().coder, np.random.default_rng(0)
    sets = Ragged.of(
        [rng.standard_normal((size, dim), np.float32) for size in (0, 300, 0, 9, 2, 0)]
    )
    whole = coder.encode(sets).dense()
    monkeypatch.setattr(coders, "NUMBERS_AT_ONCE", 4 * dim)
    assert whole.any() and (coder.encode(sets).dense() == whole).all()


def test_an_edit_embeds_only_new_sentences(db, monkeypatch):
    collection, read = holding(db, "edited"), []
    embed = Embedder.embed_with_spans

    def noting(self, texts, *others):
        read.extend(texts)
        return embed(self, texts, *others)

    monkeypatch.setattr(Embedder, "embed_with_spans", noting)
    collection.update_sets([{"id": 1, "remove": [TEXT[:48]], "add": ["Dogs are welcome."]}])
    assert read == ["Dogs are welcome."]
    afresh = vectors_of(holding(db, "afresh", collection.get(1).text))
    assert np.abs(afresh.astype(int) - vectors_of(collection)).max() <= 1


def test_an_edit_of_metadata_writes_no_elements(each_database, db, monkeypatch):
    collection = holding(db, "c")
    before = vectors_of(collection).tobytes()
    monkeypatch.setattr("enfold.engine.writing.batch.Batch.write", None)
    get_sets, rows = Transaction.get_sets, []

    def noting(*arguments, **options):
        rows.extend((found := get_sets(*arguments, **options)).values())
        return found

    monkeypatch.setattr(Transaction, "get_sets", noting)
    assert collection.update_sets([{"id": 1, "metadata": {"open": True}}]).updated == 1
    assert {row._fields for row in rows} == {("set_id", "metadata")}
    assert collection.search(["a job"], filter={"open": True}).hits[0].metadata == {"open": True}
    assert vectors_of(collection).tobytes() == before


def test_a_write_past_its_budget_changes_nothing(tmp_path):
    with service(tmp_path, max_write_bytes=20_000) as url, enfold.connect(url) as db:
        collection = holding(db, "c", "Dogs are welcome.")
        with pytest.raises(enfold.TooCostly, match=r"ENFOLD_MAX_WRITE_BYTES.*less text"):
            collection.insert([{"id": 2, "text": "Fine."}, {"id": 3, "text": TEXT}])
        with pytest.raises(enfold.TooCostly, match="ENFOLD_MAX_WRITE_BYTES"):
            collection.update_sets([{"id": 1, "add": [TEXT]}])
        assert [one.text for one in collection.iter_sets()] == ["Dogs are welcome."]


def test_time_that_runs_out_stops_a_write_only_before_its_commit(db):
    collection = db.create_collection("c", kind="document")
    with pytest.raises(enfold.TooCostly, match="ENFOLD_WRITE_SECONDS"), budget.WriteBudget(-1):
        collection.insert([{"id": 1, "text": TEXT}])
    engine = inside(collection)
    with budget.WriteBudget() as spent:
        engine.insert(
            [{"id": 2, "text": TEXT}],
            progress=lambda task, *_: task == "Encoding" and spent.cancel(),
        )
    assert [one.id for one in collection.iter_sets()] == ["2"]
