"""The store as one SQLite file in the data folder."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from enfold.engine.storage.store import BUSY_SECONDS, Latest, Store
from enfold.engine.storage.transaction import Transaction, no_such_collection
from enfold.schema.errors import StorageError


def _prepare(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # Transactions begin where the store says.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 67108864")


class SQLiteStore(Store):
    is_local = True

    def __init__(self, folder: Path) -> None:
        path = str(folder / "enfold.db")
        url = sa.URL.create("sqlite", database=path)
        engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1)
        sa.event.listen(engine, "connect", _prepare)
        super().__init__(engine, path)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "enfold.lock"), engine.begin() as connection:
                if not self._is_current(connection):
                    # Bulk loads take a quarter less time than with the usual 4 KiB.
                    connection.exec_driver_sql("PRAGMA page_size = 16384")
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    self._begin(connection, writing=True)
                    self._upgrade(connection)
            self._watcher = engine.raw_connection()
        except (OSError, sa.exc.DBAPIError) as error:
            raise self._failure(error) from error
        self._watch = self._watcher.cursor()
        self._watch_lock = threading.Lock()

    def _begin(self, connection: sa.Connection, writing: bool) -> Transaction:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
        return Transaction(connection)

    def latest(self, name: str) -> Latest:
        try:
            with self._watch_lock:
                self._watch.execute("SELECT id, version FROM collections WHERE name = ?", (name,))
                found = self._watch.fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error
        if not found:
            raise no_such_collection(name)
        return Latest._make(found[0])

    def check(self) -> None:
        [(verdict,)] = self.fetch(sa.text("PRAGMA integrity_check(1)"))
        if verdict != "ok":
            raise StorageError(f"{self._label} is damaged ({verdict}); restore it from an export")

    def close(self) -> None:
        with self._watch_lock:
            self._watch.close()
            self._watcher.close()
        super().close()
