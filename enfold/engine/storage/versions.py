"""Versions as users see them. No number is given out twice, even after a backup is restored.

Inside, each write raises a collection's version by one. Users see that plus an offset, which holds
for an **era**. An era begins at the time in microseconds: when the collection is made, and at a
write by a process that has started since its last one. A restore needs a restart, so the numbers
of the writes that it undid lie in no era.
"""

import time

import sqlalchemy as sa

from enfold.engine.storage.tables import collections, eras, past_names


def microseconds() -> int:
    return time.time_ns() // 1000


class VersionRows:
    """Those of one collection, within one transaction."""

    def __init__(self, connection: sa.Connection, collection_id: int) -> None:
        self._execute, self._id = connection.execute, collection_id

    def begin_era(self, version: int, above: int) -> int:
        """From `version` on, users see numbers greater than `above`. Returns the offset."""
        offset = max(microseconds(), above + 1) - version
        era = {"collection_id": self._id, "first_version": version, "version_offset": offset}
        self._execute(eras.insert().values(era))
        collection = collections.update().where(collections.c.id == self._id)
        self._execute(collection.values(version_offset=offset))
        return offset

    def inner(self, seen: int) -> int | None:
        """The version that users see as `seen`. None if the collection has had no such version."""
        era = self._execute(
            sa.select(eras.c.first_version, eras.c.version_offset)
            .where(eras.c.collection_id == self._id)
            .where(eras.c.first_version + eras.c.version_offset <= min(seen, 2**63 - 1))
            .order_by(eras.c.first_version.desc())
            .limit(1)
        ).first()
        if era is None:
            return None
        later = (eras.c.collection_id == self._id, eras.c.first_version > era.first_version)
        last = sa.select(sa.func.min(eras.c.first_version) - 1).where(*later).scalar_subquery()
        end = sa.select(sa.func.coalesce(last, collections.c.version))
        version: int = seen - era.version_offset
        reached = self._execute(end.where(collections.c.id == self._id)).scalar()
        return version if reached is not None and version <= reached else None

    def last_under(self, name: str) -> int:
        """The last number that users saw of an earlier collection of that name, or else -1."""
        past = sa.select(past_names.c.version).where(past_names.c.name == name)
        version: int | None = self._execute(past).scalar()
        return -1 if version is None else version

    def give_up(self, name: str, seen: int) -> None:
        self._execute(past_names.delete().where(past_names.c.name == name))
        self._execute(past_names.insert().values(name=name, version=seen))
