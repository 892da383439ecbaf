"""The statements on kept verdicts and on users' corrections."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from enfold.engine.storage.tables import corrections, sets, verdicts

_KEYS_PER_STATEMENT = 1000
_KEEP = sa.text("INSERT INTO verdicts (key, body) VALUES (:key, :body) ON CONFLICT DO NOTHING")


class VerdictRows:
    """They belong to no collection, since a key is a digest of all that a verdict depends on."""

    def __init__(self, connection: sa.Connection) -> None:
        self._execute = connection.execute

    def get(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        found, kept = dict[bytes, str](), sa.select(verdicts.c.key, verdicts.c.body)
        for at in range(0, len(keys), _KEYS_PER_STATEMENT):
            some = verdicts.c.key.in_(keys[at : at + _KEYS_PER_STATEMENT])
            found.update((bytes(key), body) for key, body in self._execute(kept.where(some)))
        return found

    def keep(self, bodies: Mapping[bytes, str], most: int) -> None:
        """One that is there already stays. The oldest go, so that at most `most` are left."""
        # In the order of their keys, so that two writers cannot deadlock.
        self._execute(_KEEP, [{"key": key, "body": bodies[key]} for key in sorted(bodies)])
        newest = self._execute(sa.select(sa.func.max(verdicts.c.number))).scalar_one()
        self._execute(verdicts.delete().where(verdicts.c.number <= newest - most))


class CorrectionRow(NamedTuple):
    set_id: str
    point: str
    verdict: str
    text_digest: str


def _digest(point: str) -> str:
    return hashlib.sha256(point.encode()).hexdigest()[:32]


class CorrectionRows:
    """Those of one collection, within one transaction."""

    def __init__(self, connection: sa.Connection, collection_id: int) -> None:
        self._execute, self._id = connection.execute, collection_id
        self._held = corrections.c.collection_id == collection_id

    def all(self) -> list[CorrectionRow]:
        columns = [corrections.c[name] for name in CorrectionRow._fields]
        rows = self._execute(sa.select(*columns).where(self._held))
        return sorted(map(CorrectionRow._make, rows))

    def seqs(self) -> Sequence[int]:
        """Of the documents that have any."""
        corrected = sets.c.set_id.in_(sa.select(corrections.c.set_id).where(self._held))
        chosen = sa.select(sets.c.seq).where(sets.c.collection_id == self._id, corrected)
        return self._execute(chosen).scalars().all()

    def put(self, row: CorrectionRow) -> None:
        self.delete(row.set_id, row.point)
        key = {"collection_id": self._id, "point_digest": _digest(row.point)}
        self._execute(corrections.insert().values(key | row._asdict()))

    def delete(self, id: str, point: str) -> bool:
        one = (self._held, corrections.c.set_id == id, corrections.c.point_digest == _digest(point))
        return bool(self._execute(corrections.delete().where(*one)).rowcount)

    def delete_orphans(self) -> None:
        """Those of documents that are gone."""
        is_stored = sa.exists().where(
            sets.c.collection_id == self._id, sets.c.set_id == corrections.c.set_id
        )
        self._execute(corrections.delete().where(self._held, ~is_stored))

    def take_over(self, collection_id: int) -> None:
        """Moves another collection's here, but for those that this one has of its own."""
        here = corrections.alias()
        taken = sa.exists().where(
            here.c.collection_id == self._id,
            here.c.set_id == corrections.c.set_id,
            here.c.point_digest == corrections.c.point_digest,
        )
        moving = corrections.update().where(corrections.c.collection_id == collection_id, ~taken)
        self._execute(moving.values(collection_id=self._id))
        self.delete_orphans()
