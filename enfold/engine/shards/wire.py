"""Messages between a front and a shard: instances of declared types, and never code.

Both sides have the collection at the same version, so a message refers to its vocabulary and other
large objects by their place in `shared_by`, and does not copy them.
"""

import io
import pickle
from collections.abc import Sequence
from typing import Any

from enfold.engine.segments.snapshot import Snapshot

_PACKAGES = ("builtins", "collections", "enfold", "numpy")  # whose types a message may hold
_NUMPY_MAKERS = frozenset(
    {"_frombuffer", "_reconstruct", "scalar"}
    | {"__generator_ctor", "__bit_generator_ctor", "__pyx_unpickle_SeedSequence"}
)


def shared_by(snapshot: Snapshot) -> tuple[object, ...]:
    return snapshot.kind, snapshot.frequencies, snapshot.lexicon, snapshot.head.settings


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, shared: Sequence[object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._places = {id(one): place for place, one in enumerate(shared)}

    def persistent_id(self, value: object) -> int | None:
        return self._places.get(id(value))


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, shared: Sequence[object]) -> None:
        super().__init__(io.BytesIO(packed))
        self._shared = shared

    def persistent_load(self, place: int) -> object:
        return self._shared[place]

    def find_class(self, module: str, name: str) -> Any:
        if (package := module.partition(".")[0]) in _PACKAGES:
            found = super().find_class(module, name)
            if isinstance(found, type) or (package == "numpy" and name in _NUMPY_MAKERS):
                return found
        raise pickle.UnpicklingError(f"a message cannot hold {module}.{name}")


def pack(message: object, shared: Sequence[object] = ()) -> bytes:
    if not shared:
        return pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    _Packer(file := io.BytesIO(), shared).dump(message)
    return file.getvalue()


def unpack(packed: bytes, shared: Sequence[object] = ()) -> Any:
    return _Unpacker(packed, shared).load()
