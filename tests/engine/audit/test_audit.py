"""The audit, `enfold check`, `enfold eval`, and retraining when leakage drifts."""

import json
from dataclasses import replace

import numpy as np
import pytest

import enfold
from enfold.engine.audit.auditor import Auditor
from enfold.engine.audit.recall import Answer, AuditCounts, audit
from enfold.engine.collection import maintenance
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.segments.segment import Segment
from enfold.engine.segments.snapshot import Part
from enfold.engine.training import drift
from enfold.schema.base import parse
from enfold.schema.search import SearchRequest
from faults import drop_stand_ins, lose_first_row
from live import command, service
from support import bad_encoder, client_of, inside, install, metric, numbered, wait_until

DISHES = [
    ["tomatoes", "soy sauce"],
    ["cherry tomatoes", "8 gb ram"],
    ["tomato", "scallops", "eggplant"],
    ["16 gb ram", "no salt"],
    [],
]


def audited(folder, elements, meanwhile=lambda: None, **options):
    database = LocalDatabase(Config(data=folder))
    try:
        trace = database.traced(
            parse(SearchRequest, {"collection": "c", "elements": elements} | options)
        )
        meanwhile()
        [counts] = audit(database.store, database.collection("c").kind, [Answer.of(trace, 0)])
        return trace.funnel(0).matched, counts
    finally:
        database.close()


def test_an_audit_agrees_with_right_answers(each_database, db, tmp_path):
    sets = [new | {"metadata": {"n": new["id"]}} for new in numbered(DISHES)]
    db.create_collection("c", kind="text").insert(sets)
    for elements, options, total in (
        (["tomatos"], {}, 3),
        (["tomatoes"], {"exclude": ["sauce"], "filter": {"n": {"lt": 2}}}, 1),
        (["16 gb ram"], {}, 1),
        (["salt"], {}, 0),
        (["aubergine"], {"aliases": [["aubergine", "eggplant"]]}, 1),
        (["scallion"], {"never_match": [["scallion", "scallops"]]}, 0),
        (["tomatoes"], {"relation": "within", "assume": ["soy sauce"]}, 2),
        (["tomatoes", "cheese"], {"max_missing": 1, "limit": 1}, 3),
    ):
        assert audited(tmp_path / "data", elements, **options) == (total, AuditCounts(total, 0, 0))


def test_an_audit_ignores_sets_changed_since_the_search(each_database, db, tmp_path):
    points = db.create_collection("c", kind="vector", max_distance=0.1)
    points.insert(numbered([[[0, 0]], [[0, 0.05]], [[0.05, 0]], [[9, 9]]]))

    def change():
        points.delete(0)
        points.insert([{"id": id, "elements": [[x, 0]]} for id, x in ((1, 5), (3, 0), (4, 0))])

    assert audited(tmp_path / "data", [[0, 0]], change) == (3, AuditCounts(1, 0, 0))


def test_an_audit_finds_stand_ins_for_itself(db, tmp_path, monkeypatch):
    db.create_collection("c", kind="text").insert(numbered(DISHES[:1]))
    drop_stand_ins(monkeypatch)
    assert audited(tmp_path / "data", ["soya sauce"]) == (0, AuditCounts(0, 1, 0))


@pytest.mark.parametrize("change", ["drop", "swap"])
def test_an_audit_of_a_collection_that_has_gone_reports_nothing(db, monkeypatch, caplog, change):
    db.create_collection("c", kind="text").insert(numbered(DISHES))
    db.create_collection("next").insert(numbered([["a"]]))
    trace = db._engine.traced(SearchRequest(collection="c", elements=["tomatos"]))
    fetch, reports = db._engine.store.fetch, []

    def gone(query):
        monkeypatch.undo()
        if change == "drop":
            db.drop_collection("c")
        else:
            db.rename_collection("next", "c", replace=True)
        return fetch(query)

    monkeypatch.setattr(db._engine.store, "fetch", gone)
    auditor = Auditor(db._engine, 1, lambda *report: reports.append(report))
    auditor._audit(trace.snapshot.kind, [Answer.of(trace, 0)])
    assert not reports and not caplog.records and db._engine.store.fetch == fetch


def test_recall_is_absent_until_it_is_measured(tmp_path):
    with service(tmp_path, audit_share=0.5) as url, client_of(url) as http:
        http.put("/collections/c", json={})
        http.post("/containment/insert", json={"collection": "c", "sets": numbered([["a"], []])})
        assert metric(http, "enfold_sets") == 2 and metric(http, "enfold_recall") is None
        http.post("/containment/search", json={"collection": "c", "elements": ["a"]})
        wait_until(lambda: metric(http, "enfold_audits_total", outcome="done"))
        assert (metric(http, "enfold_recall"), metric(http, "enfold_leakage")) == (1, 0)
        assert metric(http, "enfold_candidates_total", stage="matched") == 1


def test_labels_are_bounded(http, monkeypatch):
    monkeypatch.setattr("enfold.service.metrics.counts.MOST_COLLECTIONS", 2)
    for name in ("aaa", "bbb", "zzz"):
        http.put(f"/collections/{name}", json={})
        http.post("/containment/search", json={"collection": name, "elements": []})
        http.request("ZZZ", f"/collections/{name}/zzz")
    text = http.get("/metrics").text
    assert "zzz" not in text.lower() and 'collection="(others)"' in text


def _with_other_codes(snapshot):
    [(segment, _, _)] = snapshot.parts
    reversed_rows = segment.rows.take(np.arange(len(segment.seq))[::-1])
    layout = Segment.build(reversed_rows, snapshot.coder).layout
    return replace(snapshot, parts=(Part.whole(Segment(segment.rows, layout)),))


@pytest.mark.parametrize(
    ("damage", "named"),
    [(lose_first_row, "sets missing from the index: 1"), (_with_other_codes, "wrong codes: 1")],
)
def test_check_repairs_the_index_of_every_process(each_database, db, tmp_path, damage, named):
    with enfold.open(tmp_path / "data") as earlier:
        collection = earlier.create_collection("c")
        collection.insert(numbered([["a"], ["a"], ["b"]]))
        inside(collection).follower.cache.save(damage(inside(collection).snapshot()))
    assert [hit.id for hit in db.collection("c").search(["a"]).hits] != ["0", "1"]
    assert named in command("check", "--data", tmp_path / "data").stdout
    assert [hit.id for hit in db.collection("c").search(["a"]).hits] == ["0", "1"]
    assert command("check", "--data", tmp_path / "data").stdout == "c: 3 sets; no faults.\n"


def baskets(count, seed, prefix=""):
    drawn = np.random.default_rng(seed).zipf(1.2, (count, 6)) % 400
    return [[f"{prefix}{token}" for token in basket] for basket in drawn.tolist()]


def test_eval_measures_and_plots(db, tmp_path, brief_training):
    collection = db.create_collection("c", auto_train=False)
    collection.insert(numbered(baskets(300, 0)))
    install(collection, bad_encoder(collection, 0))
    plot = ("--plot", tmp_path / "leakage.svg", "--width", 16, "--width", 64)
    done = command("eval", "c", "--queries", 20, "--json", *plot, "--data", tmp_path / "data")
    report = json.loads(done.stdout)
    assert (report["recall"], report["leakage"], report["wrong"]) == (1, 1, 0)
    assert report["found"] >= 20 and "code width" in (tmp_path / "leakage.svg").read_text()


def test_an_outgrown_or_drifting_encoder_is_replaced_between_searches(
    each_database, db, monkeypatch, brief_training
):
    monkeypatch.setattr(maintenance, "QUIET_SECONDS", 0)
    monkeypatch.setattr(drift, "WINDOW", 10)
    monkeypatch.setattr(drift, "LOOK_SECONDS", 0)
    collection = db.create_collection("c", encoder={"width": 64})

    def is_served_by(version, sets):
        for token in sets[0] + sets[1]:
            assert collection.search([token]).total == sum(token in basket for basket in sets)
        return collection.info().encoder.version >= version

    few = [[f"{n % 7}", f"{n % 11}"] for n in range(300)]
    collection.insert(numbered(few))
    wait_until(lambda: is_served_by(2, few))
    assert collection.info().encoder.trained
    others = baskets(300, 1, "new")  # as many sets as before, of tokens that it never saw
    collection.insert(numbered(others))
    wait_until(lambda: is_served_by(3, others))


def test_a_worse_encoder_is_not_kept(db, monkeypatch, brief_training):
    collection = db.create_collection("c", auto_train=False, encoder={"width": 64})
    collection.insert(numbered(baskets(300, 0)))
    first = collection.train()
    worse = bad_encoder(collection, 0)
    monkeypatch.setattr("enfold.engine.training.tables.TokenRecipe.starts", lambda _: [worse])
    second = collection.train()
    assert first.replaced and first.leakage_after < first.leakage_before
    assert not second.replaced and second.encoder == first.encoder
