"""The statements on saved searches."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from enfold.engine.storage.tables import collections, searches


class SearchRows:
    """Those of one collection, within one transaction. A body is JSON."""

    def __init__(self, connection: sa.Connection, collection_id: int) -> None:
        self._execute, self._id = connection.execute, collection_id
        self._held = searches.c.collection_id == collection_id

    def _bodies(
        self, *conditions: sa.ColumnElement[bool], limit: int | None = None
    ) -> dict[str, str]:
        chosen = sa.select(searches.c.search_id, searches.c.body).where(self._held, *conditions)
        rows = self._execute(chosen.order_by(searches.c.search_id).limit(limit))
        return {row.search_id: row.body for row in rows}

    def get(self, id: str) -> str | None:
        return self._bodies(searches.c.search_id == id).get(id)

    def page(self, prefix: str, after: str, limit: int) -> dict[str, str]:
        """Those whose ids start with the prefix, in the database's order of ids."""
        ids = searches.c.search_id
        return self._bodies(ids > after, sa.func.substr(ids, 1, len(prefix)) == prefix, limit=limit)

    def saved_since(self, version: int) -> dict[str, str]:
        later = sa.select(searches.c.search_id, searches.c.body).where(searches.c.version > version)
        return {row.search_id: row.body for row in self._execute(later.where(self._held))}

    def count(self) -> int:
        return int(self._execute(sa.select(sa.func.count()).where(self._held)).scalar_one())

    def ids(self) -> Sequence[str]:
        return self._execute(sa.select(searches.c.search_id).where(self._held)).scalars().all()

    def _changed_at(self, version: int) -> None:
        collection = collections.update().where(collections.c.id == self._id)
        self._execute(collection.values(searches_version=version))

    def put(self, bodies: Mapping[str, str], version: int) -> None:
        if not bodies:
            return
        same_id = searches.c.search_id == sa.bindparam("id")
        self._execute(searches.delete().where(self._held, same_id), [{"id": id} for id in bodies])
        shared = {"collection_id": self._id, "version": version}
        rows = [shared | {"search_id": id, "body": body} for id, body in bodies.items()]
        self._execute(searches.insert(), rows)
        self._changed_at(version)

    def delete(self, id: str, version: int) -> bool:
        deleting = searches.delete().where(self._held, searches.c.search_id == id)
        self._changed_at(version)
        return bool(self._execute(deleting).rowcount)

    def take_over(self, collection_id: int, version: int) -> None:
        """Moves another collection's searches here, but for those whose ids are taken."""
        here = searches.alias()
        taken = sa.exists().where(
            here.c.collection_id == self._id, here.c.search_id == searches.c.search_id
        )
        moving = searches.update().where(searches.c.collection_id == collection_id, ~taken)
        self._execute(moving.values(collection_id=self._id, version=version))
        self._changed_at(version)
