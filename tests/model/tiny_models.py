"""Text models that take no time to make."""

import json
from pathlib import Path

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", "query", "soy", "Soy", "sauce", "rice"]
TEXTS = ["rice", "Soy sauce", "soy rice sauce", "rice sauce " * 9]


def tiny(folder, seed=0, family=transformers.BertModel, **sizes):
    """A transformer with random weights, and no sentence-transformers files."""
    torch.manual_seed(seed)
    sizes = sizes or {"intermediate_size": 8, "max_position_embeddings": 32}
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    family(family.config_class(vocab_size=len(WORDS), **shape, **sizes)).save_pretrained(folder)
    vocabulary = {word: place for place, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    return str(folder)


def with_steps(folder, *steps, **options):
    """The library itself writes its files into the folder."""
    model = SentenceTransformer(modules=[modules.Transformer(folder), *steps], **options)
    model.save(folder, create_model_card=False)
    return folder


def rewrite(folder, file, content):
    Path(folder, file).write_text(json.dumps(content))
