"""The encoders of the BERT family as an ONNX graph, built from the weights that torch loaded.

The graph reads several texts as one row of tokens, and `apart` keeps each from attending to the
others. So texts of any lengths share one pass over the weights, with no padding.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from enfold.schema.arrays import Array

_FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators


class _Names(NamedTuple):
    """Of the modules in a layer, in the order in which they run."""

    layers: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    attended: str = "attention.output.dense"
    attended_norm: str = "attention.output.LayerNorm"
    widened: str = "intermediate.dense"
    narrowed: str = "output.dense"
    narrowed_norm: str = "output.LayerNorm"


_FAMILIES = dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert"), _Names()) | {
    "mpnet": _Names(
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        attended="attention.attn.o",
        attended_norm="attention.LayerNorm",
    ),
    "distilbert": _Names(
        layers="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        attended="attention.out_lin",
        attended_norm="sa_layer_norm",
        widened="ffn.lin1",
        narrowed="ffn.lin2",
        narrowed_norm="output_layer_norm",
    ),
}


def can_build(config: Any) -> bool:
    activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
    is_causal = getattr(config, "is_decoder", False)
    return config.model_type in _FAMILIES and activation == "gelu" and not is_causal


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def _name(self, given: Any) -> str:
        if isinstance(given, str):
            return given
        array = given if isinstance(given, np.ndarray) else given.detach().numpy()
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """The name of its result. An input is such a name, or weights."""
        result, names = f"n{len(self.nodes)}", [*map(self._name, inputs)]
        self.nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return result

    def normed(self, change: str, states: str, norm: Any, *bias: Any) -> str:
        inputs = (change, states, norm.weight, norm.bias, *bias)
        return self.add("SkipLayerNormalization", *inputs, domain=_FUSED, epsilon=norm.eps)


def _embedded(graph: _Graph, embeddings: Any) -> str:
    by_position = embeddings.position_embeddings.weight
    if kinds := getattr(embeddings, "token_type_embeddings", None):
        by_position = by_position + kinds.weight[0]
    words = graph.add("Gather", embeddings.word_embeddings.weight, "tokens")
    return graph.normed(words, graph.add("Gather", by_position, "positions"), embeddings.LayerNorm)


def _with_distances(graph: _Graph, model: Any) -> str:
    """MPNet adds to each attention score a number for how far apart its two tokens are."""
    far = model.config.max_position_embeddings
    buckets = model.encoder.relative_position_bucket(torch.arange(-far, far + 1))
    table: Array = model.encoder.relative_attention_bias(buckets).detach().numpy().T[None]
    places = graph.add("Squeeze", "places", np.array([0]))
    distances = graph.add("Sub", "places", graph.add("Unsqueeze", places, np.array([1])))
    shifted = graph.add("Add", distances, np.array(far))
    return graph.add("Add", "apart", graph.add("Gather", table, shifted, axis=2))


def _layer(graph: _Graph, layer: Any, names: _Names, heads: int, states: str, bias: str) -> str:
    *three, attended, attended_norm, widened, narrowed, norm = map(layer.get_submodule, names[1:])
    weights = np.concatenate([linear.weight.detach().numpy() for linear in three]).T
    biases = np.concatenate([linear.bias.detach().numpy() for linear in three])
    inputs = (states, weights, biases, "", "", bias)
    mixed = graph.add("Attention", *inputs, domain=_FUSED, num_heads=heads)
    change = graph.add("MatMul", mixed, attended.weight.T)
    states = graph.normed(change, states, attended_norm, attended.bias)
    wide = graph.add("MatMul", states, widened.weight.T)
    wide = graph.add("BiasGelu", wide, widened.bias, domain=_FUSED)
    return graph.normed(graph.add("MatMul", wide, narrowed.weight.T), states, norm, narrowed.bias)


def write(model: Any, file: Path) -> None:
    """From `tokens`, their `positions` and their `places` in their texts to the last layer."""
    graph, config = _Graph(), model.config
    names, states = _FAMILIES[config.model_type], _embedded(graph, model.embeddings)
    bias = _with_distances(graph, model) if config.model_type == "mpnet" else "apart"
    for layer in model.get_submodule(names.layers):
        states = _layer(graph, layer, names, config.num_attention_heads, states, bias)
    described = helper.make_tensor_value_info
    inputs = [
        *(
            described(name, TensorProto.INT64, [1, "n"])
            for name in ("tokens", "positions", "places")
        ),
        described("apart", TensorProto.FLOAT, [1, 1, "n", "n"]),
    ]
    outputs = [described(states, TensorProto.FLOAT, [1, "n", config.hidden_size])]
    whole = helper.make_model(
        helper.make_graph(graph.nodes, config.model_type, inputs, outputs, graph.weights),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    # Weights in a file of their own are mapped, so the vocabulary's rows are read as needed.
    onnx.save_model(whole, file, save_as_external_data=True, location="weights")
