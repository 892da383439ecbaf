"""Work on its way from a front to a shard.

Both have the collection at the same version, so its large objects travel as names.
"""

import io
import pickle
from typing import Any

from enfold.engine.protocols import Coder
from enfold.engine.search.collect.ranking import BEFORE_ALL
from enfold.engine.search.execute import Matcher
from enfold.engine.search.screen import OPEN, screen_for
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store


def _shared(snapshot: Snapshot, store: Store) -> tuple[object, ...]:
    of_snapshot = (snapshot.kind, snapshot.coder, snapshot.frequencies, snapshot.lexicon)
    return (*of_snapshot, snapshot.head.settings, store, BEFORE_ALL)


def _screened(coder: Coder | None, fields: tuple[Any, ...]) -> Matcher:
    matcher = Matcher._make(fields)
    return matcher._replace(
        screen=screen_for(coder, matcher.query, matcher.goal) if coder else OPEN
    )


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, snapshot: Snapshot, store: Store) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._coder = snapshot.coder
        self._places = {id(one): place for place, one in enumerate(_shared(snapshot, store))}

    def persistent_id(self, value: object) -> int | None:
        return self._places.get(id(value))

    def reducer_override(self, value: object) -> Any:
        """A floor is made again where it is used, since a shard may have another encoder."""
        if type(value) is not Matcher:
            return NotImplemented
        fields = (value.query, value.goal, None, *value[3:])
        return _screened, (None if value.screen is OPEN else self._coder, fields)


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, snapshot: Snapshot, store: Store) -> None:
        super().__init__(io.BytesIO(packed))
        self._shared = _shared(snapshot, store)

    def persistent_load(self, place: int) -> object:
        return self._shared[place]


def pack(value: object, snapshot: Snapshot, store: Store) -> bytes:
    _Packer(file := io.BytesIO(), snapshot, store).dump(value)
    return file.getvalue()


def unpack(packed: bytes, snapshot: Snapshot, store: Store) -> Any:
    return _Unpacker(packed, snapshot, store).load()
