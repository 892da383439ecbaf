"""The statements on keys."""

import sqlalchemy as sa

from enfold.engine.storage.tables import deleted_keys, keys
from enfold.schema.keys import KeyInfo


class KeyRows:
    """Within one transaction. A row is never changed, so it can be cached until one is deleted."""

    def __init__(self, connection: sa.Connection) -> None:
        self._execute = connection.execute

    def where(self, **values: str) -> list[KeyInfo]:
        chosen = sa.select(keys.c.body).filter_by(**values)
        return list(map(KeyInfo.model_validate_json, self._execute(chosen).scalars()))

    def add(self, digest: str, key: KeyInfo) -> None:
        self._execute(keys.insert().values(id=key.id, digest=digest, body=key.model_dump_json()))

    def delete(self, id: str) -> bool:
        digest = self._execute(keys.delete().filter_by(id=id).returning(keys.c.digest)).scalar()
        if digest:
            self._execute(deleted_keys.insert().values(digest=digest))
        return bool(digest)
