"""ONNX Runtime stands in for torch only where it gives what torch gives."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import huggingface_hub.constants
import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer import modules

from enfold.engine.kinds.terms.text_model import load_embedder
from enfold.model.embedder import Embedder, locate
from enfold.model.entailment import Entailment
from enfold.model.runners import conversion, export, reference, session
from enfold.model.runners.classifier import TorchClassifier
from enfold.model.runners.converted import Converted
from enfold.model.runners.reference import Reference
from enfold.schema.collections import DEFAULT_TEXT_MODEL
from support import numbered, scrambled
from tiny_models import TEXTS, tiny, with_steps

SIZES = {"intermediate_size": 8, "max_position_embeddings": 32}
WIDE = SIZES | {"intermediate_size": 64}  # Its weights go into a file of their own.
RELATIVE = {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]}


@pytest.fixture(scope="module")
def write_graph(tmp_path_factory):
    """An export takes seconds, so a network with the same weights gets a copy of the first."""
    export_now, graphs = export.write_graph, {}

    def write(model, output, file):
        weights = b"".join(tensor.numpy().tobytes() for tensor in model.state_dict().values())
        if (key := (type(model), output, weights)) not in graphs:
            export_now(model, output, (folder := tmp_path_factory.mktemp("graph")) / file.name)
            graphs[key] = folder
        shutil.copytree(graphs[key], file.parent, dirs_exist_ok=True)

    return write


@pytest.fixture
def conversions(tmp_path, monkeypatch, write_graph):
    """Lists those that are kept, of which there are none at first.

    They are made in this process, which has imported torch already.
    """
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(conversion, "_export", export.convert)
    monkeypatch.setattr(export, "write_graph", write_graph)
    return lambda: sorted(tmp_path.glob("assets/enfold/*-*"))


def loaded(folder):
    return Embedder(str(folder), Path(folder), "cpu")


def in_torch(folder):
    with patch.object(conversion, "_MOST_BYTES", 0):
        embedder = loaded(folder)
    assert type(embedder.runner) is Reference
    return embedder


def assert_as_torch(folder, runner=Converted, texts=TEXTS, prompt=None):
    fast, slow = loaded(folder).prompted(prompt), in_torch(folder).prompted(prompt)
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


# A conversion takes ten seconds. Other tests here convert BERT and DeBERTa, and XLM-RoBERTa and
# CamemBERT have RoBERTa's network.
@pytest.mark.parametrize("family", ["Roberta", "MPNet", "DistilBert"])
def test_each_family_gives_the_vectors_of_torch(conversions, tmp_path, family):
    network = getattr(transformers, f"{family}Model")
    sizes = SIZES | {"max_position_embeddings": 200}
    folder = tiny(tmp_path / "model", family=network, **sizes)
    # Fresh weights have biases of 0 and scales of 1, which would hide one that is left out.
    scrambled(network.from_pretrained(folder), seed=0, scale=0.5).save_pretrained(folder)
    assert_as_torch(folder, texts=[*TEXTS, "milk rice"])  # For RoBERTa, "milk" is padding.


def test_every_pooling_gives_the_vectors_of_torch(conversions, tmp_path):
    pooling = modules.Pooling(8, modules.Pooling.POOLING_MODES, include_prompt=False)
    folder = with_steps(
        tiny(tmp_path / "model", **WIDE), pooling, modules.Normalize(), truncate_dim=44
    )
    assert_as_torch(folder, prompt="query: ")


def test_a_classifier_of_pairs_converts_too(tmp_path):
    family = transformers.DebertaV2ForSequenceClassification
    folder = tiny(tmp_path, family=family, pooler_hidden_size=8, **SIZES | RELATIVE)
    model = scrambled(family.from_pretrained(folder), seed=0, scale=0.5)
    export.write_graph(model, "logits", tmp_path / "graph")
    tokens = [[2, 5, 3, 7, 3], [2, 6, 7, 8, 9, 3, 10, 10, 3]]
    expected = torch.cat([model(torch.tensor([pair])).logits for pair in tokens]).detach().numpy()
    assert session.Session(tmp_path / "graph").run(tokens) == pytest.approx(expected, abs=1e-5)


def test_batches_hold_each_text_once_and_little_padding():
    lengths = np.random.default_rng(0).zipf(1.5, 3000).clip(max=600)
    batches = list(session.batches(lengths))
    assert sorted(np.concatenate(batches)) == list(range(3000)) and len(batches) < 400
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.05 * lengths.sum()
    assert list(session.batches(lengths[:0])) == []


def test_a_model_with_dense_layers_stays_with_torch(conversions, tmp_path, caplog):
    dense = with_steps(tiny(tmp_path / "dense"), modules.Pooling(8), modules.Dense(8, 4))
    assert_as_torch(dense, Reference)
    assert conversions() == [] and "ONNX" not in caplog.text


def test_a_conversion_that_disagrees_is_not_kept_or_tried_again(
    conversions, tmp_path, monkeypatch, caplog
):
    """ConvBERT's convolutions reach the padding."""
    family = transformers.ConvBertModel
    folder = tiny(tmp_path / "model", family=family, embedding_size=8, **SIZES)
    scrambled(family.from_pretrained(folder), seed=0, scale=0.5).save_pretrained(folder)
    caplog.set_level("INFO", "enfold")
    assert_as_torch(folder, Reference)
    assert not list(conversions()[0].glob("model.onnx*"))
    assert "its vectors differ from torch's" in caplog.text
    monkeypatch.setattr(conversion, "_export", lambda *_: pytest.fail("converted again"))
    assert_as_torch(folder, Reference)


def test_a_conversion_lasts_as_long_as_its_files(conversions, tmp_path, monkeypatch):
    folder = tiny(tmp_path / "model", **WIDE)
    digest, [first] = loaded(folder).digest, conversions()
    with monkeypatch.context() as without_torch:
        without_torch.delattr(reference, "Reference")
        without_torch.delattr(conversion, "_export")
        assert loaded(folder).digest == digest
    tiny(folder, seed=1, **WIDE)
    assert_as_torch(folder)
    assert loaded(folder).digest != digest and len(conversions()) == 1 and not first.exists()
    assert_as_torch(shutil.move(folder, tmp_path / "moved"))
    assert len(conversions()) == 1


def zero_a_block(file, at):
    with file.open("r+b") as opened:
        opened.seek(at)
        opened.write(bytes(16))


def test_a_damaged_conversion_is_made_again(conversions, tmp_path, monkeypatch):
    """Wherever the damage is: most of the weights are read only for some texts."""
    loaded(folder := tiny(tmp_path / "model", **WIDE))
    [place], made = conversions(), []
    whole = shutil.copytree(place, tmp_path / "whole")

    def as_before(source, with_steps, into):
        made.append(shutil.copytree(whole, into, dirs_exist_ok=True))

    monkeypatch.setattr(conversion, "_export", as_before)
    for file in sorted(place.iterdir()):
        content = file.read_bytes()
        used = np.flatnonzero(np.frombuffer(content, np.uint8))
        for damage in (
            *(partial(zero_a_block, file, at) for at in used[[0, len(used) // 2, -1]]),
            partial(file.write_bytes, content[:-1]),
            file.unlink,
        ):
            made.clear()
            damage()
            assert type(loaded(folder).runner) is Converted
            assert len(made) == 1 and file.read_bytes() == content
    assert_as_torch(folder)


def test_weights_that_are_damaged_while_in_use_are_loaded_again(conversions, tmp_path):
    folder = tiny(tmp_path / "model", **WIDE)
    before = load_embedder(folder, "cpu").embed(TEXTS)[0]
    weights = conversions()[0] / "model.onnx.data"
    for at in range(0, weights.stat().st_size, 16):
        zero_a_block(weights, at)
    assert load_embedder(folder, "cpu").embed(TEXTS)[0] == pytest.approx(before, abs=1e-6)


def test_the_working_folder_plays_no_part(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.chdir(tmp_path)
    for name in ("weights", "model.onnx", "model.onnx.data", "torch.py"):
        Path(name).write_text("mine")
    assert_as_torch(tiny("model"))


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


def test_a_judge_that_needs_token_types_runs_in_torch(conversions, tmp_path):
    """As on a GPU. The default judge converts, and every test of verdicts runs that."""
    labels = {"id2label": {0: "CONTRADICTION", 1: "neutral", 2: "Entailment"}}
    family = transformers.BertForSequenceClassification
    folder = Path(tiny(tmp_path / "m", family=family, initializer_range=1.0, **SIZES, **labels))
    judge, pairs = Entailment("m", folder, "cpu"), [(text, "soy rice") for text in TEXTS * 2]
    assert type(judge.classifier) is TorchClassifier
    assert "logits differ" in (conversions()[0] / "refusal.txt").read_text()
    expected = CrossEncoder(str(folder), max_length=32).predict(pairs, apply_softmax=True)
    assert judge.probabilities(pairs) == pytest.approx(expected[:, [2, 0]], abs=1e-5)
