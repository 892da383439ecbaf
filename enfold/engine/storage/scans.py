"""Reading a collection straight from SQL, for those who must not trust the index.

Each page is a transaction of its own, so a slow reader holds nothing back.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from enfold.engine.storage.store import Store
from enfold.engine.storage.tables import collections, sets, terms
from enfold.engine.storage.transaction import Head, no_such_collection
from enfold.schema.arrays import Array
from enfold.schema.errors import Conflict

MOST_ROWS = 1024  # of a page
PAGE_BYTES = 1 << 18


class Reclaimed(Conflict):
    """SQL can no longer say what the collection held at that version."""


def _fetch(store: Store, head: Head, query: sa.Executable) -> Sequence[Any]:
    rows = store.fetch(query)
    overtaken = sa.or_(
        collections.c.generation != head.generation, collections.c.reclaimed_version > head.version
    )
    if not (found := store.fetch(sa.select(overtaken).where(collections.c.id == head.id))):
        raise no_such_collection(head.name)
    if found[0][0]:
        raise Reclaimed(f"{head.name} reclaimed space while it was being read; try again")
    return rows


def set_pages(store: Store, head: Head) -> Iterator[Sequence[Any]]:
    """Rows of `sets` that nothing has changed since `head.version`, in no order."""
    held = sa.select(sets).where(sets.c.collection_id == head.id, *store.only)
    by_id = held.order_by(sets.c.set_id)
    after, size = "", 1
    while page := _fetch(store, head, by_id.where(sets.c.set_id > after).limit(size)):
        if unchanged := [row for row in page if row.version <= head.version]:
            yield unchanged
        mean_bytes = 1 + sum(len(row.elements) for row in page) // len(page)
        after, size = page[-1].set_id, max(1, min(MOST_ROWS, 4 * size, PAGE_BYTES // mean_bytes))


def changed_since(store: Store, head: Head) -> Array:
    """The sequence numbers of the sets added, replaced or deleted after `head.version`."""
    later = (sets.c.collection_id == head.id, sets.c.version > head.version)
    return np.array(
        [row.seq for row in _fetch(store, head, sa.select(sets.c.seq).where(*later))], np.int64
    )


def term_pages(store: Store, head: Head) -> Iterator[Sequence[Any]]:
    """Rows of `terms`, in order."""
    in_order = sa.select(terms).where(terms.c.collection_id == head.id).order_by(terms.c.term)
    for start in range(0, head.term_count, MOST_ROWS):
        end = min(start + MOST_ROWS, head.term_count)
        yield _fetch(store, head, in_order.where(terms.c.term >= start, terms.c.term < end))


def terms_named(store: Store, head: Head, keys: Sequence[str]) -> Sequence[Any]:
    return _fetch(
        store, head, sa.select(terms).where(terms.c.collection_id == head.id, terms.c.key.in_(keys))
    )
