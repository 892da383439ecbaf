"""Finding what a write would store again as it is, so that it is neither embedded nor written."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from enfold.engine.kinds.documents.passages import EmbeddedDocument, Passages
from enfold.engine.segments.follower import Follower
from enfold.engine.storage.set_columns import SetColumns
from enfold.engine.storage.store import Store
from enfold.schema.base import as_text

_DOCUMENTS_PER_READ = 64


class NothingChanged(Exception):
    """Ends a write's transaction, so that the collection keeps its version."""


def _same_metadata(one: str | None, other: str | None) -> bool:
    """Loads and inserts spell some numbers differently. In Python, True would equal 1."""
    return one == other or to_json(from_json(one or "{}")) == to_json(from_json(other or "{}"))


def only_changed(new: SetColumns, stored: Mapping[str, Any]) -> SetColumns:
    """`stored` is what `Transaction.get_sets` gave."""
    columns = zip(new.ids, new.metadata, new.spellings, new.blobs(), strict=True)
    rows = [
        row
        for row, (id, metadata, spellings, elements) in enumerate(columns)
        if (old := stored.get(id)) is None
        or old[2:] != (spellings or None, elements)
        or not _same_metadata(old[1], metadata)
    ]
    return new if len(rows) == len(new.ids) else new.take(np.array(rows, np.int64))


def stored_documents(
    store: Store, follower: Follower, texts: Mapping[str, object]
) -> dict[str, EmbeddedDocument]:
    """Those of the documents that are stored with these very texts, by id."""
    with store.read() as transaction:
        head = follower.head(transaction)
        rows = transaction.get_sets(head, list(texts))
        kind = follower.kind_at(transaction, head)
    return {
        id: EmbeddedDocument(passages, kind.unpack([row.elements], head.settings).values)
        for id, row in rows.items()
        if (passages := Passages.read(row.spellings)).text == texts[id]
    }


def _id_of(fields: Any) -> str:
    """Empty for a set that its batch will refuse."""
    try:
        return as_text(fields["id"]) if isinstance(fields["text"], str) else ""
    except (TypeError, LookupError, ValueError):
        return ""


def with_stored_vectors(store: Store, follower: Follower, sets: Iterable[Any]) -> Iterator[Any]:
    """Documents as a caller gives them. One whose text is unchanged comes embedded already."""
    sets = iter(sets)
    while some := [(_id_of(fields), fields) for fields in islice(sets, _DOCUMENTS_PER_READ)]:
        held = stored_documents(store, follower, {id: fields["text"] for id, fields in some if id})
        yield from (fields | {"text": held[id]} if id in held else fields for id, fields in some)
