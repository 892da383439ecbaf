"""The store in a PostgreSQL database, which several hosts may share."""

from collections.abc import Iterator
from typing import Any

import psycopg
import sqlalchemy as sa

from enfold.engine.storage.postgres_pool import Pool
from enfold.engine.storage.set_columns import SetColumns
from enfold.engine.storage.store import BUSY_SECONDS, Latest, Store
from enfold.engine.storage.transaction import Head, Transaction, no_such_collection
from enfold.schema.errors import InvalidInput, StorageError

# Unless the URL says otherwise, a server that has vanished is given up within half a minute.
_PATIENCE = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
_LOCKS = 0x456E666F  # sets Enfold's advisory locks apart from other programs'
_LATEST = "SELECT id, version FROM collections WHERE name = %s"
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


def _lock(connection: sa.Connection, name: str) -> None:
    """Held until the transaction ends."""
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCKS, sa.func.hashtext(name))))


class _Reading(Transaction):
    def changes(self, head: Head, since: int) -> Iterator[Any]:
        self._connection.execution_options(stream_results=True)
        yield from super().changes(head, since)


class _Writing(Transaction):
    def find(self, name: str) -> Head | None:
        # A collection's writers take turns from here until they commit, so its versions, terms
        # and sequence numbers become visible in order. Locking the name also covers creating it.
        _lock(self._connection, name)
        return super().find(name)

    def put_sets(self, head: Head, new: SetColumns) -> int:
        texts = map(list, (new.ids, new.metadata, new.spellings))
        arguments = (head.id, head.version, *texts, new.blobs())
        return int(self._connection.exec_driver_sql(_PUT_SETS, arguments).scalar_one())


def _parsed(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            return url.set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError):
        pass  # Their messages could quote the password.
    raise InvalidInput(
        "ENFOLD_DATABASE_URL: write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "or leave it unset for SQLite"
    )


def _prepare(connection: psycopg.Connection[Any], _record: Any) -> None:
    connection.execute(f"SET lock_timeout = '{BUSY_SECONDS}s'")
    connection.execute(
        "SELECT set_config('synchronous_commit', 'on', false) "
        "WHERE current_setting('synchronous_commit') = 'off'"
    )
    connection.commit()


class PostgresStore(Store):
    is_local = False

    def __init__(self, address: str) -> None:
        url = _parsed(address)
        defaults = {name: value for name, value in _PATIENCE.items() if name not in url.query}
        engine = sa.create_engine(
            url,
            connect_args=defaults | {"client_encoding": "utf8"},
            pool_pre_ping=True,
            max_overflow=-1,
        )
        sa.event.listen(engine, "connect", _prepare)
        super().__init__(engine, f"the PostgreSQL database {url.database or ''}".strip())
        arguments = engine.dialect.create_connect_args(url)[1]
        with self._connected() as connection:
            if connection.scalar(sa.text("SHOW server_encoding")) != "UTF8":
                raise StorageError(f"{self._label} must be created with ENCODING 'UTF8'")
            _lock(connection, "")  # Replicas may start together.
            if not self._is_current(connection):
                self._upgrade(connection)
        self._pool = Pool({**arguments, **defaults})

    def _begin(self, connection: sa.Connection, writing: bool) -> Transaction:
        level = "READ COMMITTED" if writing else "REPEATABLE READ, READ ONLY"
        connection.exec_driver_sql(f"SET TRANSACTION ISOLATION LEVEL {level}")
        return _Writing(connection) if writing else _Reading(connection)

    def latest(self, name: str) -> Latest:
        try:
            found = self._pool.ask(_LATEST, name)
        except psycopg.Error as error:
            raise self._failure(error) from error
        if found is None:
            raise no_such_collection(name)
        return Latest._make(found)

    def check(self) -> None:
        """The server looks after its own files."""

    def close(self) -> None:
        self._pool.close()
        super().close()
