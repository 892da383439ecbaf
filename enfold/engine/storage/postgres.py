"""The store in a PostgreSQL database, which several hosts may share."""

from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
import sqlalchemy as sa

from enfold.engine import forks
from enfold.engine.storage.postgres_pool import Pool
from enfold.engine.storage.postgres_url import parameters_of
from enfold.engine.storage.set_columns import SetColumns
from enfold.engine.storage.store import BUSY_SECONDS, DELETED_KEYS, LATEST, Latest, Store
from enfold.engine.storage.transaction import Head, Transaction, no_such_collection
from enfold.schema.collections import Settings
from enfold.schema.errors import StorageError

_LOCKS = 0x456E666F  # sets Enfold's advisory locks apart from other programs'
_MAKING_LOCK = sa.cast(_LOCKS, sa.BigInteger)  # Locks of one key are apart from those of two.
_LATEST = LATEST.format("%s")
# Settings last only for the transaction, since a pooler gives the session to others afterwards.
_BEGIN = f"BEGIN ISOLATION LEVEL {{}}; SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"
_BEGIN_READING = _BEGIN.format("REPEATABLE READ, READ ONLY")
_BEGIN_WRITING = f"""
    {_BEGIN.format("READ COMMITTED")};
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_PUT_SETS = """
    WITH written AS (
        INSERT INTO sets (collection_id, version, set_id, metadata, spellings, elements)
        SELECT %s, %s, id, metadata, spellings, elements
        FROM unnest(%b::text[], %b::text[], %b::text[], %b::bytea[])
            WITH ORDINALITY AS given (id, metadata, spellings, elements, place)
        ORDER BY place
        ON CONFLICT (collection_id, set_id) DO UPDATE SET version = excluded.version,
            metadata = excluded.metadata, spellings = excluded.spellings,
            elements = excluded.elements
        RETURNING xmax <> 0 AS replaced
    )
    SELECT count(*) FILTER (WHERE replaced) FROM written
"""
_PUT_ELEMENTS = """
    UPDATE sets SET elements = given.elements
    FROM unnest(%b::bigint[], %b::bytea[]) AS given (seq, elements) WHERE sets.seq = given.seq
"""


def _lock(connection: sa.Connection, name: str) -> None:
    """Held until the transaction ends."""
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCKS, sa.func.hashtext(name))))


class _Reading(Transaction):
    def _runs(self, query: sa.Executable, size: int) -> Iterator[Sequence[Any]]:
        return super()._runs(query.execution_options(stream_results=True), size)


class _Writing(Transaction):
    def lock(self, name: str) -> None:
        _lock(self._connection, name)  # Unlike a row's lock, it also covers creating the row.

    def create(self, name: str, settings: Settings, model_digest: str | None) -> Head:
        self._execute(sa.select(sa.func.pg_advisory_xact_lock(_MAKING_LOCK)))
        return super().create(name, settings, model_digest)

    def end_write(self, head: Head) -> None:
        # A change either commits before a collection is made, or sees that collection's id.
        if self.has_changes:
            self._execute(sa.select(sa.func.pg_advisory_xact_lock_shared(_MAKING_LOCK)))
        super().end_write(head)

    def put_sets(self, head: Head, new: SetColumns) -> int:
        texts = map(list, (new.ids, new.metadata, new.spellings))
        arguments = (head.id, head.version, *texts, new.blobs())
        return int(self._connection.exec_driver_sql(_PUT_SETS, arguments).scalar_one())

    def _renumber_terms(self, head: Head, number_of: list[int]) -> None:
        # Rows change in any order, so they pass through negative numbers, which are free.
        new = "(%(new)s::integer[])[term + 1]"
        arguments = {"id": head.id, "new": f"{{{','.join(map(str, number_of))}}}"}
        for statement in (
            f"DELETE FROM terms WHERE {new} < 0",
            f"UPDATE terms SET term = -1 - {new} WHERE {new} < term",
            "UPDATE terms SET term = -1 - term WHERE term < 0",
        ):
            self._connection.exec_driver_sql(f"{statement} AND collection_id = %(id)s", arguments)

    def _put_elements(self, by_seq: dict[int, bytes]) -> None:
        self._connection.exec_driver_sql(_PUT_ELEMENTS, (list(by_seq), list(by_seq.values())))


class PostgresStore(Store):
    is_local = False

    def __init__(self, address: str) -> None:
        parameters = parameters_of(address)
        self._pool = Pool(parameters)
        engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=self._pool.borrow,
            poolclass=sa.NullPool,
            use_native_hstore=False,
        )
        super().__init__(engine, f"the PostgreSQL database {parameters.get('dbname', '')}".strip())
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        with self._connected() as connection:
            if connection.scalar(sa.text("SHOW server_encoding")) != "UTF8":
                raise StorageError(f"{self._label} must be created with ENCODING 'UTF8'")
            self._begin(connection, writing=True)
            _lock(connection, "")  # Replicas may start together.
            if not self._is_current(connection):
                self._upgrade(connection)

    def _begin(self, connection: sa.Connection, writing: bool) -> Transaction:
        connection.exec_driver_sql(_BEGIN_WRITING if writing else _BEGIN_READING)
        return _Writing(connection) if writing else _Reading(connection)

    def _ask(self, query: str, *arguments: Any) -> Any:
        try:
            with forks.busy:
                return self._pool.ask(query, *arguments)
        except psycopg.Error as error:
            raise self._failure(error) from error

    def latest(self, name: str) -> Latest:
        if (found := self._ask(_LATEST, name)) is None:
            raise no_such_collection(name)
        return Latest._make(found)

    def deleted_keys(self) -> int:
        return int(self._ask(DELETED_KEYS)[0])

    def check(self) -> None:
        """The server looks after its own files."""

    def before_fork(self) -> None:
        self._pool.empty()

    def close(self) -> None:
        if not forks.busy.interrupted:
            with forks.busy:
                self._pool.close()
