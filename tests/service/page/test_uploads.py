"""The page's own routes obey the keys, the origin guard, the limits and the list of models."""

import gzip
import io
import json
from contextlib import contextmanager
from itertools import combinations

import httpx2
import pytest
from huggingface_hub import snapshot_download

import enfold
from enfold.corpus import dump
from enfold.engine.collection import LocalCollection
from enfold.schema.collections import DEFAULT_TEXT_MODEL
from live import service
from support import CORPORA, embedded, inside, needs_corpora

LINES = b'["a", "b"]\n["c"]\n'
DETAILS = {"search": {"collection": "c", "elements": ["a"]}, "ids": ["1", "gone"]}


@contextmanager
def client_of(folder, **policy):
    with service(folder, **policy) as url, httpx2.Client(base_url=url, timeout=120) as client:
        yield client


def send(client, step, content=LINES, headers=None, **asked):
    asked = json.dumps({"filename": "a.jsonl", "mode": "new", "collection": "c"} | asked)
    return client.post(f"/page/{step}", params={"asked": asked}, content=content, headers=headers)


def statuses(client, **headers):
    replies = [send(client, step, headers=headers) for step in ("preview", "index")]
    replies.append(client.post("/page/details", json=DETAILS, headers=headers))
    doubts = client.post("/page/doubts", json=DETAILS["search"], headers=headers)
    assert doubts.status_code == replies[-1].status_code
    for path, fields in {"/page/rules": {}, "/page/concepts": {"changes": []}}.items():
        edit = client.post(path, json={"collection": "c"} | fields, headers=headers)
        assert edit.status_code == replies[1].status_code
    return [reply.status_code for reply in replies]


def test_keys(tmp_path):
    with client_of(tmp_path, api_key="full", read_key="reading") as client:
        assert statuses(client) == statuses(client, Authorization="Bearer wrong") == [401] * 3
        assert statuses(client, Authorization="Bearer reading") == [403, 403, 404]
        assert statuses(client, Authorization="Bearer full") == [200] * 3
        assert statuses(client, Authorization="Bearer reading") == [403, 403, 200]


def test_without_keys_only_its_own_page_is_answered(tmp_path):
    with client_of(tmp_path) as client:
        assert statuses(client, Origin="http://127.0.0.1:1") == [403] * 3
        assert statuses(client, Origin=str(client.base_url).rstrip("/")) == [200] * 3
        [detail] = client.post("/page/details", json=DETAILS).json()["details"]
        assert detail["elements"] == ["a", "b"] and detail["picture"]["clauses"][0]["met"]


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_sets": 3, "max_elements": 3, "max_text_length": 9, "max_dim": 2}
    folder = tmp_path_factory.mktemp("data")
    with client_of(folder, max_body_bytes=99_000, max_nesting=2, **limits) as client:
        yield client


@pytest.mark.parametrize(
    ("content", "asked", "said"),
    [
        (LINES * 2, {}, "ENFOLD_MAX_SETS"),
        (b"[1, 2, 3, 4]", {}, "ENFOLD_MAX_ELEMENTS"),
        (b'["0123456789"]', {}, "ENFOLD_MAX_TEXT_LENGTH"),
        (b"[[1, 2, 3]]", {"settings": {"max_distance": 1}}, "ENFOLD_MAX_DIM"),
        (b'{"elements": ["a"], "x": {"y": {"z": 1}}}', {}, "ENFOLD_MAX_NESTING"),
        (b" " * 99_001, {}, "ENFOLD_MAX_BODY_BYTES"),
        (gzip.compress(LINES + b" " * 99_001), {"reading": {"most_bytes": 10**9}}, "99,000 bytes"),
        (LINES, {"settings": {"kind": "text", "text_model": "other"}}, "text_model"),
        (LINES + b"[true]", {"filename": "../../b.jsonl"}, '"b.jsonl: line 3'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_past_a_limit_is_refused_already_in_the_preview(strict, content, asked, said):
    assert said in send(strict, "preview", content, **asked).text
    reply = send(strict, "index", content, **asked)
    assert reply.status_code in (413, 422) and said in reply.text
    assert strict.get("/collections").json() == {"collections": []}


@pytest.mark.parametrize(
    ("content", "said", "options"),
    [
        ("Order,--shape\n1,a\n1,b\n", "'--shape'; name them with “Id columns” and “Element column”",
         ["id", "elements", "shape"]),
        ("id,elements\n1,a\n2,b\n3,c\n4,a\n5,c,d\n", "tick “Leave out bad", ["skip_bad_rows"]),
        ("id,elements\n1,a|NONE\n", "set “Elements to leave out” to 'NONE'", ["skip"]),
    ],
)  # fmt: skip
def test_advice_names_the_fields_of_the_dialog(strict, content, said, options):
    reply = send(strict, "preview", content, filename="a.csv")
    assert said in reply.text and reply.json()["options"] == options
    assert "--" not in reply.text.replace("'--shape'", "").replace('"--shape"', "")


def test_details_obey_the_limits_of_a_search(strict):
    search = {"collection": "c", "elements": [1, 2, 3, 4]}
    assert "MAX_ELEMENTS" in strict.post("/page/details", json=DETAILS | {"search": search}).text


def test_a_dump_is_refused_since_it_brings_its_own_settings(strict, tmp_path):
    with enfold.open(tmp_path) as db:
        collection = db.create_collection("c")
        collection.insert([{"id": 1, "elements": ["a"]}])
        dump.export(inside(collection), file := io.BytesIO())
    assert "is a dump" in send(strict, "index", file.getvalue()).text


def test_texts_get_a_model_that_the_operator_allows(tmp_path):
    embedded("It is downloaded now.")
    folder = snapshot_download(DEFAULT_TEXT_MODEL, local_files_only=True)
    with client_of(tmp_path, text_models=f"{folder}, other") as client:
        assert send(client, "index", settings={"kind": "text"}).json()["added"] == 2
        assert client.get("/collections/c").json()["text_model"] == folder


def stored(client):
    sets = client.get("/collections/c/sets").json()["sets"]
    return {one["id"]: one["elements"] for one in sets}


def test_the_mode_is_enforced_whatever_the_tab_believes(http, monkeypatch):
    assert [send(http, "index", mode=mode).status_code for mode in (None, "add", "replace")] == [
        422,
        404,
        404,
    ]
    assert send(http, "index").json()["added"] == 2
    before = stored(http)
    # As if the name were taken, or the numbers were, while the file was being read.
    monkeypatch.setattr("enfold.service.page.uploads.check_new_name", lambda *_: None)
    assert send(http, "index", b'["z"]').status_code == 409
    with monkeypatch.context() as patch:
        patch.setattr("enfold.corpus.modes.Target.stored_ids", lambda _: set())
        assert send(http, "index", b'["z"]', mode="add").status_code == 409
    assert send(http, "index", b'["z"]\n[true]', mode="replace").status_code == 422
    assert stored(http) == before and len(http.get("/collections").json()["collections"]) == 1

    with_ids = b'{"id": 2, "elements": ["y"]}\n{"id": "x", "elements": []}'
    assert send(http, "index", with_ids, mode="add").status_code == 409
    assert stored(http) == before
    agreed = ["c already has 1 of the file's ids: '2'."]
    outcome = send(http, "index", with_ids, mode="add", agreed=agreed).json()
    assert (outcome["added"], outcome["replaced"]) == (1, 1)
    assert stored(http) == {"1": ["a", "b"], "2": ["y"], "x": []}


def test_replacing_needs_agreement_to_each_doubt_and_spares_new_writes(http, monkeypatch):
    send(http, "index", LINES * 2)
    before, failed = stored(http), {"content": b"ERROR 2002\n", "filename": "a", "mode": "replace"}
    doubts = send(http, "preview", **failed).json()["forecast"]["doubts"]
    assert doubts[0] == "3 of the 4 sets of c would go." and "another shape" in doubts[1]
    for agreed in ([], doubts[1:]):
        assert send(http, "index", **failed, agreed=agreed).status_code == 409
    skipping = {"mode": "replace", "reading": {"skip_bad_rows": True}}
    assert "mend the rows" in send(http, "index", LINES * 2 + b"[true]", **skipping).text
    assert stored(http) == before

    def meanwhile(collection, sets):
        monkeypatch.undo()
        new = [{"id": id, "elements": ["theirs"]} for id in ("2", "x")]
        http.post("/containment/insert", json={"collection": "c", "sets": new})
        return collection.batch_of(sets)

    monkeypatch.setattr(LocalCollection, "batch_of", meanwhile)
    assert send(http, "index", **failed, agreed=doubts).json()["removed"] == 2
    assert stored(http) == {"1": ["ERROR", "2002"], "2": ["theirs"], "x": ["theirs"]}


def test_several_files_come_with_their_names_and_sizes(tmp_path):
    with client_of(tmp_path) as client:
        body = b'[["../a.md", 5], ["b.html", 7]]\n# One<p>Two.'
        first = send(client, "preview", body, several=True).json()["preview"]["first"]
        assert {one["id"]: one["elements"] for one in first} == {
            "../a.md": ["One"],
            "b.html": ["Two."],
        }
        for wrong in (body[:-1], b"One", b'[["a.md", 1], ["a.md", 1]]\nab'):
            assert send(client, "preview", wrong, several=True).status_code == 422


def test_an_upload_that_another_worker_stores_meanwhile_is_stored_once(http, tmp_path, monkeypatch):
    def overtaken(**asked):
        def meanwhile(collection, sets):
            monkeypatch.undo()
            assert send(other, "index", **asked).json()["added"] == 2
            return collection.batch_of(sets)

        monkeypatch.setattr(LocalCollection, "batch_of", meanwhile)
        return send(http, "index", **asked).json()["added"]

    with client_of(tmp_path / "data") as other:
        assert overtaken(id="first", mode="new") == 2
        again = send(http, "preview", mode="add").json()["forecast"]["doubts"]
        assert overtaken(id="second", mode="add", agreed=again) == 2
    assert list(stored(http)) == ["1", "2", "3", "4"]
    assert [one["name"] for one in http.get("/collections").json()["collections"]] == ["c"]
    assert http.get("/metrics").status_code == 200  # It reads the rows beside the receipts.


FOODS = ["olive oil", "brown rice", "green tea", "goat cheese", "rye bread", "red onions"]
ROWS = "".join(f"{at // 2},{food}\n" for at, food in enumerate(FOODS))


def suggested(client, content, filename="a.csv", **reading):
    seen = send(client, "preview", content, filename=filename, reading=reading).json()["preview"]
    return seen["kind"], seen["preset"]


def test_elements_from_a_fixed_list_are_tokens_though_they_are_foods(http):
    tokens, texts = ("token", None), ("text", "ingredients")
    for key, kind in {"OrderID": tokens, "invoice_no": tokens, "recipe": texts}.items():
        assert suggested(http, f"{key},item\n{ROWS}", id=[key], elements="item") == kind
    one_hot = f"id,{','.join(FOODS)}\na,1,0,1,0,1,0\nb,0,1,0,1,0,1\n"
    assert suggested(http, one_hot) == tokens
    recurring = [json.dumps(pair) for pair in combinations(FOODS, 2)]
    assert suggested(http, "\n".join(recurring), "a.jsonl") == tokens
    assert suggested(http, "\n".join(recurring[:5]), "a.jsonl") == texts
    worded_freely = [*recurring * 2, '["basmati rice", "sourdough bread", "shallots"]']
    assert suggested(http, "\n".join(worded_freely), "a.jsonl") == texts


@needs_corpora
def test_the_kinds_of_real_files(http):
    for path, reading, kind in [
        ("user_files/Market_Basket_Optimisation.csv", {}, ("token", None)),
        ("user_files/elements-by-episode.csv", {"id": ["EPISODE"]}, ("token", None)),
        ("user_files/indian_food.csv", {"elements": "ingredients"}, ("text", "ingredients")),
    ]:
        assert suggested(http, (CORPORA / path).read_bytes(), **reading) == kind
