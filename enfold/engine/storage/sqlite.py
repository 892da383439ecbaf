"""The store as one SQLite file in the data folder."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from os.path import samestat
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from filelock import FileLock

from enfold.engine import forks
from enfold.engine.storage.sqlite_files import OpenFiles, writing_turn
from enfold.engine.storage.store import BUSY_SECONDS, DELETED_KEYS, LATEST, Latest, Store
from enfold.engine.storage.transaction import Transaction, no_such_collection
from enfold.schema.errors import StorageError

FILE_NAME = "enfold.db"
_LATEST = LATEST.format("?")


def _prepare(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # Transactions begin where the store says.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 67108864")


class _Attached(NamedTuple):
    watcher: sa.PoolProxiedConnection  # stays open, and with it SQLite's log
    watch: Any  # its cursor
    files: OpenFiles
    known: dict[str, tuple[bytes, Latest]]  # by name, with the log's header from before the asking


class SQLiteStore(Store):
    is_local = True

    def __init__(self, folder: Path) -> None:
        self._path, self._writers_lock = folder / FILE_NAME, str(folder / "writing.lock")
        url = sa.URL.create("sqlite", database=str(self._path))
        engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1)
        sa.event.listen(engine, "connect", _prepare)
        self._attached: _Attached | None = None
        self._transactions, self._closed = 0, False
        self._make_locks()
        super().__init__(engine, str(self._path))
        with forks.busy, self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            with self._opening_turn, engine.begin() as connection:
                if not self._is_current(connection):
                    # Bulk loads take a quarter less time than with the usual 4 KiB.
                    connection.exec_driver_sql("PRAGMA page_size = 16384")
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    self._begin(connection, writing=True)
                    self._upgrade(connection)
                self._opened = self._path.stat()
                self._attach()

    def _make_locks(self) -> None:
        self._lock = threading.Lock()  # for the watcher, attaching and detaching
        self._opening_turn = FileLock(self._path.with_name("enfold.lock"))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, sa.exc.DBAPIError) as error:
            raise self._failure(error) from error

    def _moved(self) -> StorageError:
        return StorageError(
            f"the files of {self._label} were moved, replaced or deleted while it was open; "
            "open it again, and copy it with backup() or `enfold backup`"
        )

    def _attach(self) -> _Attached:
        if self._attached is None:
            if not (self._path.exists() and samestat(self._path.stat(), self._opened)):
                raise self._moved()
            with self._opening_turn:
                watcher = self._engine.raw_connection()
                watch = watcher.cursor()
                watch.execute("PRAGMA journal_mode = WAL")  # Another tool's copy may lack it.
                watch.execute("PRAGMA schema_version")
                watch.fetchall()
                self._attached = _Attached(watcher, watch, OpenFiles.hold(self._path), {})
        return self._attached

    def _detach(self) -> None:
        attached, self._attached = self._attached, None
        if attached is None:
            return self._engine.dispose()
        turn = self._opening_turn if attached.files.are_in_place() else nullcontext()
        with turn, attached.files.letting_go():
            attached.watch.close()
            attached.watcher.close()
            self._engine.dispose()

    @contextmanager
    def _in_use(self) -> Iterator[OpenFiles]:
        with forks.busy:
            with self._lock, self._explained():
                files = self._attach().files
                self._transactions += 1
            try:
                yield files
            finally:
                with self._lock, self._explained():
                    self._transactions -= 1
                    if self._closed and not self._transactions:
                        self._detach()

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        with self._in_use(), super()._connected() as connection:
            yield connection

    def _begin(self, connection: sa.Connection, writing: bool) -> Transaction:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
        return Transaction(connection)

    @contextmanager
    def write(self, patience: float | None = None) -> Iterator[Transaction]:
        patience = BUSY_SECONDS if patience is None else patience
        with self._in_use() as files, ExitStack() as held:
            if not files.are_in_place():
                raise self._moved()
            with self._explained():
                held.enter_context(writing_turn(self._writers_lock, patience))
            with super().write() as transaction:
                yield transaction
            if not files.are_in_place():
                raise self._moved()

    def latest(self, name: str) -> Latest:
        """Asks SQLite only if something has been committed since it last did."""
        with self._lock:
            if attached := self._attached:
                header, known = attached.files.log_header[:], attached.known.get(name)
                if known and known[0] == header:
                    return known[1]
                with self._explained():
                    found = attached.watch.execute(_LATEST, (name,)).fetchall()
                if not found:
                    attached.known.pop(name, None)
                    raise no_such_collection(name)
                attached.known[name] = header, Latest._make(found[0])
                return attached.known[name][1]
        with self._in_use():
            return self.latest(name)

    def deleted_keys(self) -> int:
        with self._in_use(), self._lock, self._explained():
            return int(self._attach().watch.execute(DELETED_KEYS).fetchall()[0][0])

    def check(self) -> None:
        [(verdict,)] = self.fetch(sa.text("PRAGMA integrity_check(1)"))
        if verdict != "ok":
            raise StorageError(f"{self._label} is damaged ({verdict}); restore it from a backup")

    def before_fork(self) -> None:
        with self._lock:
            self._detach()

    def after_fork_in_child(self) -> None:
        self._make_locks()
        # Only an interrupted fork leaves any. Using or closing it would harm the parent's files.
        self._parents, self._attached = self._attached, None

    def close(self) -> None:
        if not forks.busy.interrupted:
            with forks.busy, self._lock, self._explained():
                self._closed = True
                if not self._transactions:
                    self._detach()
