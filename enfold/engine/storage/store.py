"""The database: migrating it, and its transactions."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa

from enfold import migrations
from enfold.engine import forks
from enfold.engine.storage.tables import collections
from enfold.engine.storage.transaction import Transaction
from enfold.engine.storage.versions import microseconds
from enfold.schema.errors import StorageError

BUSY_SECONDS = 120  # for which a write waits on another

_migrating = threading.Lock()  # Alembic keeps the migration that is under way in globals.


class Latest(NamedTuple):
    """Where a collection stands."""

    id: int
    version: int


LATEST = f"SELECT {', '.join(Latest._fields)} FROM collections WHERE name = {{}}"
DELETED_KEYS = "SELECT count(*) FROM deleted_keys"


class Store(forks.Inherited, ABC):
    is_local: ClassVar[bool]  # reading it never waits on a network
    only: Sequence[sa.ColumnElement[bool]] = ()  # A shard follows and scans just these sets.

    def __init__(self, engine: sa.Engine, label: str) -> None:
        self._engine, self._label, self._opened_at = engine, label, microseconds()
        with forks.busy:
            forks.inherited.add(self)

    def _failure(self, error: Exception) -> StorageError:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        return StorageError(f"cannot use {self._label}: {cause}")

    def _is_current(self, connection: sa.Connection) -> bool:
        """Refuses a newer format before anything is written."""
        if not sa.inspect(connection).has_table(migrations.TABLE):
            return False
        found = connection.scalar(sa.text(f"SELECT version_num FROM {migrations.TABLE}"))
        if found is not None and found > migrations.HEAD:
            raise StorageError(
                f"{self._label} has format {found}, and this Enfold reads up to "
                f"{migrations.HEAD}; upgrade Enfold"
            )
        return bool(found == migrations.HEAD)

    @staticmethod
    def _upgrade(connection: sa.Connection) -> None:
        import alembic.command
        import alembic.config

        config = alembic.config.Config(attributes={"connection": connection})
        config.set_main_option("script_location", "enfold:migrations")
        with _migrating:
            alembic.command.upgrade(config, "head")

    @abstractmethod
    def _begin(self, connection: sa.Connection, writing: bool) -> Transaction: ...

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with forks.busy, self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._failure(error) from error

    @contextmanager
    def _transaction(self, writing: bool) -> Iterator[Transaction]:
        with self._connected() as connection:
            transaction = self._begin(connection, writing)
            transaction.only, transaction.opened_at = self.only, self._opened_at
            yield transaction

    def read(self) -> AbstractContextManager[Transaction]:
        """Sees one state of the database throughout."""
        return self._transaction(writing=False)

    def write(self, patience: float | None = None) -> AbstractContextManager[Transaction]:
        """Excludes other writers of a collection whose head it reads. On disk when it ends.

        Where one writer excludes all others, it waits `patience` seconds, or BUSY_SECONDS.
        """
        return self._transaction(writing=True)

    def fetch(self, statement: sa.Executable) -> Sequence[Any]:
        """The rows of one query, in a transaction of its own."""
        with self._connected() as connection:
            return connection.execute(statement).all()

    @abstractmethod
    def latest(self, name: str) -> Latest:
        """Every search asks, so this goes straight to the driver."""

    @abstractmethod
    def deleted_keys(self) -> int:
        """How many there have ever been. A search under a stored key may ask this too."""

    def all_latest(self) -> dict[str, Latest]:
        wanted = sa.select(collections.c.name, collections.c.id, collections.c.version)
        return {name: Latest(id, version) for name, id, version in self.fetch(wanted)}

    @abstractmethod
    def check(self) -> None:
        """Raises StorageError if the database finds its own files damaged."""

    @abstractmethod
    def close(self) -> None: ...
