"""Finding the rows that have changed, without reading the others.

Rows are dealt into buckets by their ids, and each bucket has a checksum of its rows' ids and their
values of `--changed`. A sync reads the buckets whose checksums differ from the last one's. Asking
for the rows above the greatest value so far would miss one that commits late with a lesser value.
"""

import base64
import datetime
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from xxhash import xxh32_intdigest

from enfold.corpus.sync.source import SourceView
from enfold.schema.arrays import Array
from enfold.schema.errors import InvalidInput

BUCKETS = 1 << 14
_IDS_PER_STATEMENT = 500
_DAY = 24 * 3600  # more than any time zone is off


def packed(checksums: Array) -> str:
    return base64.b64encode(zlib.compress(checksums.astype("<u4").tobytes(), 1)).decode()


def unpacked(text: str) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4")


def _is_recent_second(value: str) -> bool:
    """Whether it is a time in whole seconds, and could be the present one in some time zone."""
    if value.isdecimal():
        return abs(int(value) - int(time.time())) < _DAY
    try:
        moment = datetime.datetime.fromisoformat(value)
    except ValueError:
        return False
    if len(value) == len("2001-01-31"):
        raise InvalidInput(
            "--changed: a date cannot tell two changes on one day apart; "
            "name a column with a time or a version number"
        )
    with suppress(ValueError, OverflowError):  # The year 1, say.
        return not moment.microsecond and abs(moment.timestamp() - time.time()) < _DAY
    return False


class Buckets:
    """Those of one view of the source."""

    def __init__(
        self, view: SourceView, ids: Sequence[sa.ColumnClause[Any]], changed: str, grouped: bool
    ) -> None:
        """If rows are `grouped`, several may have one id."""
        self._view, self._ids = view, ids
        self._members: dict[int, dict[Any, None]] = defaultdict(dict)
        # hash_record_extended came with PostgreSQL 14.
        version = view.dialect.server_version_info or ()
        self._in_sql = view.dialect.name == "postgresql" and version >= (14,)
        column = view.column(changed, "changed")
        found = self._summed_in_sql(column, grouped) if self._in_sql else self._summed_here(column)
        self.checksums, self.sizes = np.zeros(BUCKETS, np.uint32), np.zeros(BUCKETS, np.int64)
        self._newest = np.full(BUCKETS, "", object)
        for bucket, checksum, size, newest in found:
            self.checksums[bucket], self.sizes[bucket] = checksum & 0xFFFFFFFF, size
            self._newest[bucket] = newest

    @staticmethod
    def _hash(*columns: sa.ColumnClause[Any]) -> Any:
        return sa.func.hash_record_extended(sa.func.row(*columns), sa.literal_column("0"))

    @property
    def _bucket(self) -> Any:
        return self._hash(*self._ids).op("&")(sa.literal_column(str(BUCKETS - 1)))

    def _summed_in_sql(self, changed: sa.ColumnClause[Any], grouped: bool) -> Sequence[Any]:
        # A record's hash is linear in those of its fields, so it is hashed again before the sum.
        checksum = sa.func.sum(sa.func.hashint8(self._hash(*self._ids, changed)))
        size = sa.func.count(sa.distinct(self._hash(*self._ids))) if grouped else sa.func.count()
        sums = self._view.select(self._bucket, checksum, size, sa.func.max(changed))
        return self._view.all(sums.group_by(self._bucket))

    def _summed_here(self, changed: sa.ColumnClause[Any]) -> Sequence[Any]:
        checksums, newest = defaultdict[int, int](int), defaultdict[int, str](str)
        for row in self._view.stream(self._view.select(*self._ids, changed)):
            id, value = row[:-1], str(row[-1] or "")
            bucket = xxh32_intdigest(written := repr(id).encode()) % BUCKETS
            checksums[bucket] += xxh32_intdigest(written + value.encode())
            newest[bucket] = max(newest[bucket], value)
            self._members[bucket][id] = None
        return [(at, checksums[at], len(ids), newest[at]) for at, ids in self._members.items()]

    def may_change_unseen(self, chosen: Array) -> bool:
        """Whether a row in the chosen buckets could change again within this second."""
        return any(_is_recent_second(str(value)) for value in self._newest[chosen])

    def rows_in(self, chosen: Array) -> Iterator[Any]:
        """Of the buckets that `chosen` marks. Rows with one id come together."""
        ordered = self._view.select().order_by(*self._ids)
        numbers = np.flatnonzero(chosen & (self.sizes > 0)).tolist()
        if self._in_sql and numbers:
            listed: Any = sa.bindparam("buckets", numbers, expanding=True, literal_execute=True)
            yield from self._view.stream(ordered.where(self._bucket.in_(listed)))
            return
        ids = list(chain.from_iterable(map(self._members.__getitem__, numbers)))
        for start in range(0, len(ids), _IDS_PER_STATEMENT):
            some = ids[start : start + _IDS_PER_STATEMENT]
            yield from self._view.all(ordered.where(sa.tuple_(*self._ids).in_(some)))
