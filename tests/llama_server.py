"""A real llama.cpp server on loopback, with a small instruction-tuned model."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import gguf
import httpx2
from safetensors.torch import load_file

from enfold.model import hub
from support import wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_SERVER = shutil.which("llama-server") or shutil.which(
    "llama-server", path=Path(sys.prefix, "llama/bin")
)


def _add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary, marks = tokenizer["model"]["vocab"], {at["id"] for at in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    types = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    writer.add_token_types([types[id in marks] for id in range(len(tokens))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def _write_gguf(file):
    """The hub has the model only as safetensors."""
    folder, writer = hub.folder_of(MODEL, None, False), gguf.GGUFWriter(file, "llama")
    config = json.loads((folder / "config.json").read_bytes())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in load_file(folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).flatten(0, 2)
        array = (weights.half() if weights.ndim == 2 else weights.float()).numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(folder, key):
    """Gives its address."""
    _write_gguf(file := folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key {key} --threads 1 --ctx-size 1024"
    command = [LLAMA_SERVER, "--model", file, *options.split(), "--parallel", "1", "--offline"]
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        assert server.poll() is None, (folder / "log").read_text()
        try:
            return httpx2.get(f"{url}/health").status_code == 200
        except httpx2.TransportError:
            return False

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until(is_ready)
            yield url
        finally:
            server.kill()
            file.unlink()
