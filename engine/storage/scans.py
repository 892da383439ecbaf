"""Reading a collection straight from SQL, for those who must not trust the index.

Each page is a transaction of its own, so a slow reader holds nothing back.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from enfold.engine.storage.store import Store
from enfold.engine.storage.tables import sets, terms
from enfold.engine.storage.transaction import Head
from enfold.schema.arrays import Array

MOST_ROWS = 1024  # of a page
PAGE_BYTES = 1 << 18


def set_pages(store: Store, head: Head) -> Iterator[Sequence[Any]]:
    """Rows of `sets` that nothing has changed since `head.version`, in no order."""
    by_id = sa.select(sets).where(sets.c.collection_id == head.id).order_by(sets.c.set_id)
    after, size = "", 1
    while page := store.fetch(by_id.where(sets.c.set_id > after).limit(size)):
        if unchanged := [row for row in page if row.version <= head.version]:
            yield unchanged
        mean_bytes = 1 + sum(len(row.elements) for row in page) // len(page)
        after, size = page[-1].set_id, max(1, min(MOST_ROWS, 4 * size, PAGE_BYTES // mean_bytes))


def changed_since(store: Store, head: Head) -> Array:
    """The sequence numbers of the sets added, replaced or deleted after `head.version`."""
    later = (sets.c.collection_id == head.id, sets.c.version > head.version)
    return np.array([row.seq for row in store.fetch(sa.select(sets.c.seq).where(*later))], np.int64)


def term_pages(store: Store, head: Head) -> Iterator[Sequence[Any]]:
    """Rows of `terms`, in order."""
    in_order = sa.select(terms).where(terms.c.collection_id == head.id).order_by(terms.c.term)
    for start in range(0, head.term_count, MOST_ROWS):
        end = min(start + MOST_ROWS, head.term_count)
        yield store.fetch(in_order.where(terms.c.term >= start, terms.c.term < end))


def terms_named(store: Store, head: Head, keys: Sequence[str]) -> Sequence[Any]:
    return store.fetch(
        sa.select(terms).where(terms.c.collection_id == head.id, terms.c.key.in_(keys))
    )
