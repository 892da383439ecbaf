"""Saving a MASNet as safetensors, with its shape and the format's version in the metadata."""

import json
import os
from pathlib import Path

import safetensors.torch
import torch

from enfold.model.nn.masnet import MASNet
from enfold.schema.errors import InvalidInput
from enfold.schema.files import replacing

FORMAT = 1
MOST_LAYERS = 64  # of M1 and M2 together
_MARK = "enfold_masnet"


def to_bytes(net: MASNet) -> bytes:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in net.state_dict().items()}
    notes = {_MARK: str(FORMAT), "arguments": json.dumps(net.arguments)}
    return safetensors.torch.save(tensors, notes)


def from_bytes(data: bytes, source: str = "weights") -> MASNet:
    try:
        tensors = safetensors.torch.load(data)
        # The library reads metadata only from files. The header follows its 8-byte length.
        notes = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        version = int(notes[_MARK])
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError):
        raise InvalidInput(
            f"{source}: is not a whole saved MASNet; write one with enfold.model.save"
        ) from None
    if version > FORMAT:
        raise InvalidInput(f"{source}: has a newer format; upgrade Enfold")
    try:
        arguments = json.loads(notes["arguments"])
        if len(arguments["hidden"]) + len(arguments["outer"]) > MOST_LAYERS:
            raise ValueError
        with torch.device("meta"):  # Takes no memory, whatever sizes the file claims.
            net = MASNet(**arguments)
        net.load_state_dict(tensors, assign=True)
    except (LookupError, RuntimeError, TypeError, ValueError):
        raise InvalidInput(
            f"{source}: its tensors are not those of the network that it describes, "
            f"or that has over {MOST_LAYERS} layers; save it again"
        ) from None
    if len({tensor.dtype for tensor in tensors.values()}) > 1:
        raise InvalidInput(f"{source}: mixes number types; call net.float() and save it again")
    if not (all(tensor.double().isfinite().all() for tensor in tensors.values()) and net.unit > 0):
        raise InvalidInput(f"{source}: holds NaN, infinity or a unit of 0; train it again")
    return net


def save(net: MASNet, path: str | os.PathLike[str]) -> None:
    """An earlier file at `path` stays whole until the new one is."""
    with replacing(Path(path)) as file:
        file.write(to_bytes(net))


def load(path: str | os.PathLike[str]) -> MASNet:
    """On the CPU. No code in the file is run."""
    return from_bytes(Path(path).read_bytes(), os.fspath(path))
