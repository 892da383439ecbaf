"""A shard's view of the database: only the sets that hash to it, indexed in a folder of its own."""

from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple, cast

import sqlalchemy as sa

from enfold.engine.collection import LocalCollection
from enfold.engine.config import Config
from enfold.engine.database import LocalDatabase
from enfold.engine.segments.follower import Follower
from enfold.engine.storage.sqlite import FILE_NAME
from enfold.engine.storage.tables import sets
from enfold.engine.storage.transaction import Head, Transaction
from enfold.schema.errors import StorageError

# Their product fits in 64 bits. Changing either would put saved segments in the wrong shards.
_PRIME, _MULTIPLIER = 2_147_483_647, 1_327_217_885


class ReplicaId(NamedTuple):
    """Which replica of which shard, both counted from 0."""

    shard: int
    replica: int


def belongs_to(shard: int, shards: int) -> sa.ColumnElement[bool]:
    """A set keeps its `seq` when it is replaced or deleted, so all its changes reach one shard.

    It is hashed, because collections share one sequence: if two took turns to insert, `seq % 2`
    would put all of each in one shard.
    """
    prime, multiplier, count, wanted = (
        sa.literal_column(str(number), sa.BigInteger)
        for number in (_PRIME, _MULTIPLIER, shards, shard)
    )
    return (sets.c.seq % prime * multiplier % prime * count) // prime == wanted


def _reads_alike(was: Head, now: Head) -> bool:
    """Whether an encoder that was made at one of them can encode the sets of the other."""
    return (was.generation, was.settings.dim) == (now.generation, now.settings.dim)


class ShareFollower(Follower):
    """After a training, it keeps the old encoder until `adopt` has encoded the sets again.

    Answers do not depend on the encoder, so shards need not change at one moment.
    """

    def head(self, transaction: Transaction) -> Head:
        head, held = super().head(transaction), self._snapshot
        if held is None or not held.parts or held.head.encoder_version >= head.encoder_version:
            return head
        was, saved = held.head, self.cache.pointer()
        if not _reads_alike(was, head) or held.version > head.version:
            return head
        if saved and saved.encoder_version > was.encoder_version:  # Its new index is saved.
            return head
        return head._replace(encoder_version=was.encoder_version)

    def adopt(self) -> None:
        held = self.follow()
        with self._store.read() as transaction:
            head = super().head(transaction)
            if head.encoder_version == held.head.encoder_version:
                return
            weights = transaction.encoder(head)
        if _reads_alike(held.head, head):
            fresh = held.reencoded(held.kind.coder(weights))
            encoded = held.head._replace(encoder_version=head.encoder_version)
            with self._following:
                if self._snapshot and self._snapshot.kind is held.kind:
                    self._snapshot = replace(fresh, head=encoded, trained=weights.trained)
        self.follow()


class ShareOfCollection(LocalCollection):
    follower_type = ShareFollower

    def tidy(self) -> None:
        cast(ShareFollower, self.follower).adopt()
        super().tidy()

    def rebuild(self) -> None:
        """Only this replica's index. A shard never writes to the database."""
        self.follower.cache.clear()
        self._follower = self._new_follower()


class Share(LocalDatabase):
    collection_type = ShareOfCollection

    def __init__(self, config: Config, replica_id: ReplicaId) -> None:
        assert config.shards
        if config.database_url is None and not (config.data / FILE_NAME).exists():
            raise StorageError(
                f"this node has no {config.data / FILE_NAME}; shards on several hosts need "
                "PostgreSQL (ENFOLD_DATABASE_URL)"
            )
        super().__init__(
            config, f"shards/{replica_id.shard}-of-{config.shards}.{replica_id.replica}"
        )
        self.store.only = [belongs_to(replica_id.shard, config.shards)]

    def named(self, name: str, id: int) -> LocalCollection | None:
        """None if another has taken the name. An open one is found without asking SQL."""
        collection = self._collection(name, id)
        return collection if collection.id == id else None

    def keep_only(self, names: Set[str]) -> None:
        """Frees the memory and the files of the other collections."""
        for name in self._open.keys() - names:
            self._open.pop(name, None)
        self.remove_orphaned_indexes()
