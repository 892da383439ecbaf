"""ONNX Runtime stands in for torch only where it gives what torch gives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest
import transformers
from sentence_transformers.sentence_transformer import modules

from enfold.model.embedder import Embedder, locate
from enfold.model.runners import reference
from enfold.model.runners.converted import Converted
from enfold.model.runners.reference import Reference
from enfold.schema.collections import DEFAULT_TEXT_MODEL
from support import numbered, scrambled
from tiny_models import TEXTS, tiny, with_steps

SIZES = {"intermediate_size": 8, "max_position_embeddings": 32}


@pytest.fixture
def conversions(tmp_path, monkeypatch):
    """Lists those that are kept, of which there are none at first."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return lambda: sorted(tmp_path.glob("assets/enfold/*"))


def loaded(folder, **options):
    return Embedder(str(folder), Path(folder), "cpu", **options)


def assert_as_torch(folder, runner=Converted, texts=TEXTS, prompt=None):
    fast, slow = loaded(folder).prompted(prompt), loaded(folder, run_by=Reference).prompted(prompt)
    assert type(fast.runner) is runner
    assert (fast.digest, fast.dim, fast.is_plain) == (slow.digest, slow.dim, slow.is_plain)
    assert fast.tokenize(texts) == slow.tokenize(texts)
    (vectors, readable), (expected, known) = fast.embed(texts), slow.embed(texts)
    assert vectors.dtype == np.float32 and vectors == pytest.approx(expected, abs=5e-6)
    assert readable.tolist() == known.tolist()
    spans = [[(0, 3), (2, 9)][: place % 3] for place in range(len(texts))]
    found, expected = (model.embed_with_spans(texts, spans, id) for model in (fast, slow))
    assert np.concatenate(found) == pytest.approx(np.concatenate(expected), abs=5e-6)


def test_the_default_model_gives_the_tokens_and_vectors_of_torch():
    texts = ["", "\u200b", "a [SEP] b", "Crème fraîche 🍅", "東京", "plum tomatoes, rice " * 80]
    assert_as_torch(locate(DEFAULT_TEXT_MODEL, None, True), texts=texts + TEXTS * 3)


@pytest.mark.parametrize(
    "family", ["Bert", "Roberta", "XLMRoberta", "Camembert", "MPNet", "DistilBert"]
)
def test_each_family_gives_the_vectors_of_torch(conversions, tmp_path, family):
    network = getattr(transformers, f"{family}Model")
    folder = tiny(tmp_path / "model", family=network, **SIZES | {"max_position_embeddings": 200})
    # Fresh weights have biases of 0 and scales of 1, which would hide one that is left out.
    scrambled(network.from_pretrained(folder), seed=0, scale=0.5).save_pretrained(folder)
    assert_as_torch(folder, texts=[*TEXTS, "milk rice"])  # For RoBERTa, "milk" is padding.


def test_every_pooling_gives_the_vectors_of_torch(conversions, tmp_path):
    pooling = modules.Pooling(8, modules.Pooling.POOLING_MODES, include_prompt=False)
    folder = with_steps(tiny(tmp_path / "model"), pooling, modules.Normalize(), truncate_dim=44)
    assert_as_torch(folder, prompt="query: ")


def test_other_models_stay_with_torch(conversions, tmp_path, caplog):
    assert_as_torch(tiny(tmp_path / "relu", hidden_act="relu", **SIZES), Reference)
    dense = with_steps(tiny(tmp_path / "dense"), modules.Pooling(8), modules.Dense(8, 4))
    assert_as_torch(dense, Reference)
    assert conversions() == [] and "ONNX" not in caplog.text


def test_a_conversion_that_disagrees_is_not_kept(conversions, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Converted, "_positions", lambda _, tokens: np.arange(len(tokens)) % 20)
    assert_as_torch(tiny(tmp_path / "model"), Reference)
    assert conversions() == [] and "its vectors differ from torch's" in caplog.text


def test_a_conversion_lasts_as_long_as_its_files(conversions, tmp_path, monkeypatch):
    folder = tiny(tmp_path / "model")
    digest, [first] = loaded(folder).digest, conversions()
    with monkeypatch.context() as patch:
        patch.delattr(reference, "Reference")
        assert loaded(folder).digest == digest
    tiny(folder, seed=1)
    assert_as_torch(folder)
    assert loaded(folder).digest != digest and len(conversions()) == 1 and not first.exists()
    assert_as_torch(shutil.move(folder, tmp_path / "moved"))
    assert len(conversions()) == 1


@pytest.mark.parametrize("file", ["model.onnx", "weights", "tokenizer.json", "notes.json"])
def test_a_damaged_conversion_is_made_again(conversions, tmp_path, file):
    loaded(folder := tiny(tmp_path / "model"))
    damaged = conversions()[0] / file
    damaged.write_bytes(bytes(damaged.stat().st_size))
    assert_as_torch(folder)


def test_with_nowhere_to_keep_it_torch_serves(conversions, tmp_path, caplog):
    (tmp_path / "assets").touch()
    assert_as_torch(tiny(tmp_path / "model"), Reference)
    assert "torch is slower" in caplog.text


def test_new_texts_need_no_torch_and_a_forked_child_embeds_too(db, tmp_path):
    loaded(locate(DEFAULT_TEXT_MODEL, None, True))
    db.create_collection("c", kind="text", auto_train=False).insert(numbered([["tomatoes"]]))
    program = """if True:
        import os, signal, sys, enfold
        collection = enfold.open(sys.argv[1]).collection("c")
        assert collection.search(["tomato"]).total == 1
        assert not {"torch", "transformers", "onnx"} & set(sys.modules)
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        for texts in ([], ["a tomato"]):
            if not os.fork():
                signal.alarm(60)
                sys.exit(collection.search(texts).total != 1)
            assert os.wait()[1] == 0
    """
    outside = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    settings = outside | {"OMP_NUM_THREADS": "2", "ENFOLD_DEVICE": "cpu"}
    subprocess.run([sys.executable, "-c", program, tmp_path / "data"], env=settings, check=True)
