"""Documents in saved searches, data frames and archives."""

import json
import zipfile

import pandas as pd
import pytest

import enfold
from live import command, service

TEXTS = {
    "depot": "You will drive a forklift. We expect fluent Danish.",
    "school": "You will teach Danish to adults. The hours are flexible.",
    "bakery": "Help us bake bread. Shifts start at four.",
    "blank": " ",
}
SEARCHES = {
    "both": {"elements": ["speaks Danish", "forklift"]},
    "either": {"elements": ["speaks Danish", "baking bread"], "max_missing": 1},
    "strict": {"elements": ["Danish"], "min_similarity": 0.99},
    "loose": {"elements": [{"value": "food", "min_similarity": 0.2}]},
    "choice": {"elements": [{"any_of": ["forklift", "bread"]}], "exclude": ["fluent Danish"]},
    "filtered": {"elements": ["Danish"], "filter": {"name": "school"}},
}


def test_a_new_text_matches_the_saved_searches_that_then_find_it(tmp_path):
    with service(tmp_path) as url, enfold.connect(url) as db:
        jobs = db.create_collection("jobs", kind="document")
        for id, search in SEARCHES.items():
            jobs.save_search(id, **search)
        matched = {
            (name, found.id)
            for name, text in TEXTS.items()
            for found in jobs.match(text=text, metadata={"name": name}).searches
        }
        jobs.insert(
            {"id": id, "text": text, "metadata": {"name": id}} for id, text in TEXTS.items()
        )
        assert matched == {
            (hit.id, id)
            for id, search in SEARCHES.items()
            for hit in jobs.search(**{"min_similarity": 0.5} | search).hits
        }
        assert {("depot", "both"), ("bakery", "choice"), ("school", "filtered")} <= matched
        with pytest.raises(enfold.InvalidInput, match="has text in its place"):
            jobs.match(["Danish"])
        reply = command("match", "jobs", "--text", TEXTS["depot"], "--json", "--url", url)
        assert {"id": "both"} in json.loads(reply.stdout)["searches"]


def test_a_data_frame_names_its_column_of_texts(db):
    jobs = db.create_collection("jobs", kind="document")
    frame = pd.DataFrame({"id": ["a", "b"], "body": [TEXTS["depot"], None], "pay": [3, 4]})
    with pytest.raises(enfold.InvalidInput, match=r"with text=\.\.\."):
        jobs.insert(frame, elements="body")
    jobs.insert(frame, text="body")
    stored = [(one.text, one.metadata) for one in jobs.iter_sets()]
    assert stored == [(TEXTS["depot"], {"pay": 3}), ("", {"pay": 4})]


def test_an_archive_of_texts_reads_as_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "notes.zip", "w") as archive:
        archive.writestr("a.md", TEXTS["depot"])
        archive.writestr("old/b: c.txt", TEXTS["school"])
    into = ("--collection", "notes", "--kind", "document", "--data", tmp_path / "data")
    command("index", tmp_path / "notes.zip", *into)
    with enfold.open(tmp_path / "data") as db:
        stored = {one.id: one.text for one in db.collection("notes").iter_sets()}
    assert stored == {"a.md": TEXTS["depot"], "old/b: c.txt": TEXTS["school"]}


def test_a_request_with_too_much_text_is_refused(tmp_path):
    with service(tmp_path, max_document_characters=60) as url, enfold.connect(url) as db:
        jobs = db.create_collection("jobs", kind="document")
        with pytest.raises(enfold.TooLarge, match="ENFOLD_MAX_DOCUMENT_CHARACTERS"):
            jobs.match(text="word " * 13)
        jobs.insert({"id": id, "text": text} for id, text in TEXTS.items())  # in smaller batches
        assert jobs.info().count == len(TEXTS)


def test_reading_documents_back_is_not_charged_for_their_vectors(tmp_path):
    advert = " ".join(TEXTS.values()) * 25
    texts = [advert * 14] + [advert] * 50
    with service(tmp_path) as url, enfold.connect(url) as db:
        jobs = db.create_collection("jobs", kind="document", auto_train=False)
        jobs.insert({"id": id, "text": text} for id, text in enumerate(texts))
        assert len(texts[0]) > 50_000 and jobs.get(0).text == texts[0]
        assert [stored.text for stored in jobs.iter_sets()] == texts
        hits = jobs.search(["forklift"], limit=51, include_elements=True).hits
        assert sum(len(hit.elements) for hit in hits) > 10_000
    with service(tmp_path, max_work_bytes=2 << 20) as url, enfold.connect(url) as db:
        with pytest.raises(enfold.TooCostly):
            db.collection("jobs").sets()
        assert [stored.text for stored in db.collection("jobs").iter_sets()] == texts
