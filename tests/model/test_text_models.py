"""A model's sentence-transformers files, its revisions, and loading it without the hub."""

import hashlib
import io
import json
import shutil
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from fastapi import FastAPI, Response
from fastapi.testclient import TestClient
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import enfold
from enfold.corpus import dump
from enfold.engine.config import Config
from enfold.engine.kinds.terms import text_model
from enfold.engine.kinds.terms.text_model import load_embedder
from enfold.model import hub
from enfold.model.embedder import TextTooLong
from enfold.model.runners import conversion
from enfold.schema.collections import DEFAULT_TEXT_MODEL
from enfold.service.app import create_app
from enfold.service.guard.policy import Policy
from live import command, listening
from support import inside, numbered
from tiny_models import TEXTS, rewrite, tiny, with_steps

OLD_COMMIT, NEW_COMMIT = "a" * 40, "b" * 40


def assert_as_the_library(folder, texts=TEXTS, prompt=None, method="encode"):
    encode = getattr(SentenceTransformer(str(folder), device="cpu"), method)
    vectors, readable = load_embedder(str(folder), "auto").prompted(prompt).embed(texts)
    assert vectors == pytest.approx(
        encode(texts, prompt=prompt, normalize_embeddings=True), abs=1e-5
    )
    assert readable.all()


def vectors_of(collection, texts=TEXTS):
    return inside(collection).kind.model.embed(texts)[0]


@pytest.fixture(autouse=True)
def _models_of_other_tests_stay_loaded():
    loaded = dict(text_model._embedder.cache)
    yield
    text_model._embedder.cache.update(loaded)


@pytest.fixture(autouse=True)
def _tiny_models_run_in_torch(tmp_path, monkeypatch):
    """A conversion takes seconds, and test_conversion.py holds it to torch."""
    suits = conversion._suits_onnx
    monkeypatch.setattr(
        conversion,
        "_suits_onnx",
        lambda folder, *others: not folder.is_relative_to(tmp_path) and suits(folder, *others),
    )


def test_the_default_model_gives_the_librarys_vectors():
    texts = ["tomatoes", "Crème fraîche, 30% fat", "plum tomatoes and rice " * 80]
    library = SentenceTransformer(str(hub.folder_of(DEFAULT_TEXT_MODEL, None, True)), device="cpu")
    vectors = load_embedder(DEFAULT_TEXT_MODEL, "auto").embed(texts)[0]
    assert vectors == pytest.approx(library.encode(texts), abs=1e-5)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_and_layer_gives_the_librarys_vectors(tmp_path, include_prompt):
    folder = with_steps(
        tiny(tmp_path),
        modules.Pooling(8, modules.Pooling.POOLING_MODES, include_prompt=include_prompt),
        modules.Normalize(),
        modules.Dense(48, 12, use_residual=True),
        modules.LayerNorm(12),
        modules.Dense(12, 12, bias=False, activation_function=torch.nn.GELU(), use_residual=True),
        prompts={"query": "query: "},
        default_prompt_name="query",
        truncate_dim=9,
    )
    for prompt in (None, "", "rice : soy "):
        assert_as_the_library(folder, prompt=prompt)


def test_older_files_give_the_librarys_vectors(tmp_path):
    folder = with_steps(tiny(tmp_path), modules.Pooling(8))
    switches = {"pooling_mode_max_tokens": True, "pooling_mode_cls_token": True}
    rewrite(folder, "1_Pooling/config.json", {"word_embedding_dimension": 8} | switches)
    rewrite(folder, "sentence_bert_config.json", {"max_seq_length": 8, "do_lower_case": True})
    prompts = {"query": "query: ", "passage": "rice: "}
    rewrite(folder, "config_sentence_transformers.json", {"prompts": prompts})
    assert_as_the_library(folder, method="encode_query")
    assert load_embedder(folder, "auto").embed(["\u200b", "milk"])[1].tolist() == [False, False]


def test_models_without_those_files_give_the_librarys_vectors(tmp_path):
    assert_as_the_library(tiny(tmp_path / "bert"))
    assert_as_the_library(tiny(tmp_path / "llama", family=transformers.LlamaForCausalLM))


def test_a_model_that_the_library_saved_again_cuts_texts_where_it_did(tmp_path):
    folder = with_steps(tiny(tmp_path), modules.Pooling(8))
    library = SentenceTransformer(folder)
    library.max_seq_length = 8
    library.save(folder, create_model_card=False)
    assert_as_the_library(folder)
    assert not load_embedder(folder, "auto").reads_whole(TEXTS[-1])


@pytest.mark.parametrize(("family", "limit"), [("Bert", 32), ("Roberta", 30), ("MPNet", 30)])
@pytest.mark.parametrize("max_seq_length", [None, 34])
def test_a_text_is_refused_only_past_the_last_position(tmp_path, family, limit, max_seq_length):
    folder = tiny(tmp_path, family=getattr(transformers, f"{family}Model"))
    if max_seq_length:
        with_steps(folder, modules.Pooling(8))
        rewrite(folder, "sentence_bert_config.json", {"max_seq_length": max_seq_length})
    embedder, longest = load_embedder(folder, "auto"), "rice " * (limit - 2)
    assert embedder.reads_whole(longest) and np.isfinite(embedder.embed([longest])[0]).all()
    with pytest.raises(TextTooLong, match=f"the {limit} tokens"):
        embedder.embed([longest + "rice"])


def test_a_model_that_gives_no_vector_is_refused(db, tmp_path):
    t5 = tiny(tmp_path / "t5", family=transformers.T5ForConditionalGeneration, d_ff=8, d_kv=4)
    foreign = with_steps(tiny(tmp_path / "foreign"), modules.Pooling(8))
    listed = json.loads(Path(foreign, "modules.json").read_text())
    rewrite(foreign, "modules.json", [*listed, {"type": "custom.Dense", "path": ""}])
    cut = tiny(tmp_path / "cut")
    config = json.loads(Path(cut, "config.json").read_text())
    rewrite(cut, "config.json", config | {"num_hidden_layers": 2})
    for folder, cause in ((t5, "encoder-decoder"), (foreign, "custom.Dense"), (cut, "lacks")):
        with pytest.raises(enfold.ModelUnavailable, match=cause):
            db.create_collection("c", kind="text", text_model=folder)
    assert db.collections() == []
    encoder = with_steps(str(shutil.copytree(t5, tmp_path / "encoder")), modules.Pooling(8))
    assert_as_the_library(encoder)


def test_a_collection_and_its_dump_go_on_embedding_as_they_began(db, tmp_path):
    folder = tiny(tmp_path / "model")
    old = db.create_collection("old", kind="text", text_model=folder)
    old.insert(numbered([TEXTS]))
    means = vectors_of(old)
    with_steps(folder, modules.Pooling(8, "cls"), modules.Dense(8, 5))
    text_model._embedder.cache.clear()
    new = db.create_collection("new", kind="text", text_model=folder, text_prompt="query: ")
    new.insert(numbered([TEXTS]))
    assert vectors_of(old) == pytest.approx(means, abs=1e-6)
    expected = SentenceTransformer(folder).encode(
        TEXTS, prompt="query: ", normalize_embeddings=True
    )
    assert vectors_of(new) == pytest.approx(expected, abs=1e-5)

    moved = shutil.copytree(folder, tmp_path / "moved")
    for collection, vectors in ((old, means), (new, expected)):
        dump.export(inside(collection), file := io.BytesIO())
        (path := tmp_path / "dump.jsonl").write_bytes(file.getvalue())
        restoring = ("index", path, "--data", tmp_path / "data", "--text-model", moved)
        assert not command(*restoring, "--collection", f"{collection.name}-again").returncode
        again = db.collection(f"{collection.name}-again")
        assert vectors_of(again) == pytest.approx(vectors, abs=1e-5)

    rewrite(moved, "1_Pooling/config.json", {"embedding_dimension": 8, "pooling_mode": "max"})
    text_model._embedder.cache.clear()
    with pytest.raises(enfold.Conflict, match="other weights or sentence-transformers files"):
        again.search(["sauce"])
    assert not command(*restoring, "--collection", "third", "--no-train").returncode
    by_another_model = SentenceTransformer(str(moved)).encode(TEXTS, normalize_embeddings=True)
    assert vectors_of(db.collection("third")) == pytest.approx(by_another_model, abs=1e-5)


def test_a_released_collection_goes_on_reading_long_texts_whole(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/1.zip", tmp_path)
    texts = ["rice " * 300 + ending * 100 for ending in ("soy ", "milk ")]
    with enfold.open(tmp_path) as db:
        assert np.dot(*vectors_of(db.collection("texts"), texts)) < 0.999
        assert np.dot(*vectors_of(db.create_collection("new", kind="text"), texts)) > 0.99999


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A hub on loopback with two commits of `a/b`, and an empty cache."""
    for seed, commit in enumerate((OLD_COMMIT, NEW_COMMIT)):
        with_steps(tiny(tmp_path / commit, seed), modules.Pooling(8, "cls"))
    app = FastAPI()
    app.state.refs, app.state.asked = {"main": OLD_COMMIT, "v2": NEW_COMMIT}, []
    app.state.paths = []

    @app.middleware("http")
    async def noted(request, answer):
        app.state.paths.append(request.url.path)
        return await answer(request)

    @app.get("/api/models/a/b")
    @app.get("/api/models/a/b/revision/{revision}")
    def listing(revision="main"):
        app.state.asked.append(revision)
        folder = tmp_path / app.state.refs.get(revision, revision)
        files = [{"rfilename": str(file.relative_to(folder))} for file in folder.rglob("*.*")]
        return {"id": "a/b", "sha": folder.name, "siblings": files} if files else Response("", 404)

    @app.api_route("/a/b/resolve/{revision}/{file:path}", methods=["GET", "HEAD"])
    def content(revision, file):
        app.state.asked.append(file)
        commit = app.state.refs.get(revision, revision)
        body = (tmp_path / commit / file).read_bytes()
        etag = hashlib.sha256(body).hexdigest()
        return Response(body, headers={"X-Repo-Commit": commit, "ETag": etag})

    with listening(app) as url:
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", url)
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield app.state
    restart()


def restart():
    text_model._folder.cache.clear()
    text_model._embedder.cache.clear()


def test_a_collection_keeps_its_commit_and_a_cached_model_needs_no_hub(db, served, tmp_path):
    first = db.create_collection("first", kind="text", text_model="a/b")
    (tmp_path / "sets.txt").write_text("rice\n")
    model = (
        "--kind",
        "text",
        "--text-model",
        "a/b",
        "--text-revision",
        "v2",
        "--text-prompt",
        "soy ",
    )
    for _ in range(2):
        indexing = ("index", tmp_path / "sets.txt", "--collection", "second", *model)
        assert not command(*indexing, "--data", tmp_path / "data").returncode
    assert [
        (info.text_revision, info.text_commit, info.text_prompt) for info in db.collections()
    ] == [
        (None, OLD_COMMIT, None),
        ("v2", NEW_COMMIT, "soy "),
    ]
    vectors = vectors_of(first)

    restart()
    served.asked.clear()
    db.create_collection("third", kind="text", text_model="a/b").insert(numbered([TEXTS]))
    assert db.collection("second").search(["sauce"]).guarantee == "exact"
    assert served.asked == []

    restart()
    shutil.rmtree(tmp_path / "cache")
    served.refs["main"] = NEW_COMMIT
    assert vectors_of(first) == pytest.approx(vectors, abs=1e-6)
    assert db.create_collection("4", kind="text", text_model="a/b").info().text_commit == NEW_COMMIT
    with pytest.raises(enfold.ModelUnavailable, match="cannot load 'a/b'"):
        db.create_collection("5", kind="text", text_model="a/b", text_revision="absent")
    with pytest.raises(enfold.InvalidInput, match="text_revision"):
        db.create_collection("5", kind="text", text_model="a/b", text_revision="../v2")
    with pytest.raises(enfold.InvalidInput, match="not to a folder"):
        db.create_collection("5", kind="text", text_model=str(tmp_path), text_revision="v2")


def test_a_commit_without_safetensors_gives_its_own_weights_or_none(db, served, tmp_path):
    weights = tmp_path / NEW_COMMIT / "model.safetensors"
    expected = load_embedder(str(weights.parent), "auto").embed(TEXTS)[0]
    tensors = safetensors.torch.load(weights.read_bytes())
    weights.unlink()
    settings = {"kind": "text", "text_model": "a/b", "text_revision": "v2"}
    with pytest.raises(enfold.ModelUnavailable, match=r"model\.safetensors"):
        db.create_collection("c", **settings)
    restart()
    torch.save(tensors, weights.with_name("pytorch_model.bin"))
    assert vectors_of(db.create_collection("c", **settings)) == pytest.approx(expected, abs=1e-6)
    assert all("v2" in path or NEW_COMMIT in path for path in served.paths)


def test_a_checkpoint_runs_no_code(db, tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    Path(folder := tiny(tmp_path / "model"), "model.safetensors").unlink()
    torch.save({"weight": Touching()}, Path(folder, "pytorch_model.bin"))
    with pytest.raises(enfold.ModelUnavailable):
        db.create_collection("c", kind="text", text_model=folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("filled_by_others", [False, True])
def test_the_hub_is_asked_once_whether_a_model_has_modules(db, served, tmp_path, filled_by_others):
    (tmp_path / OLD_COMMIT / "modules.json").unlink()
    (tmp_path / OLD_COMMIT / "pytorch_model.bin").touch()
    if filled_by_others:
        for file in ("config.json", "model.safetensors", "tokenizer.json"):
            huggingface_hub.hf_hub_download("a/b", file)
    db.create_collection("first", kind="text", text_model="a/b")
    assert not any(path.endswith(".bin") for path in served.paths)
    restart()
    served.paths.clear()
    db.create_collection("second", kind="text", text_model="a/b").insert(numbered([TEXTS]))
    assert served.paths == []


def test_a_cache_that_transformers_filled_is_completed_when_it_can_be(db, served, caplog):
    folder = hub.folder_of("a/b", None, True)
    (folder / "modules.json").unlink()
    served.refs[OLD_COMMIT] = "gone"
    plain = db.create_collection("plain", kind="text", text_model="a/b")
    means = vectors_of(plain)
    assert "takes the mean of its last layer" in caplog.text
    restart()
    del served.refs[OLD_COMMIT]
    assert_as_the_library(hub.folder_of("a/b", None, True))
    whole = db.create_collection("whole", kind="text", text_model="a/b")
    assert vectors_of(plain) == pytest.approx(means, abs=1e-6) != vectors_of(whole)


@pytest.mark.parametrize(
    ("allowed", "statuses"), [("a/b", [200, 200, 403, 403]), ("a/b@v2", [403, 403, 200, 403])]
)
def test_a_request_names_only_a_revision_that_the_operator_allows(
    served, tmp_path, allowed, statuses
):
    app = create_app(Config(data=tmp_path / "data"), Policy(text_models=allowed, audit_share=0))
    with TestClient(app, "http://127.0.0.1") as http:
        for place, revision in enumerate((None, OLD_COMMIT, "v2", "refs/pr/1")):
            settings = {"kind": "text", "text_model": "a/b", "text_revision": revision}
            assert http.put(f"/collections/{place}", json=settings).status_code == statuses[place]
    assert "refs/pr/1" not in served.asked
