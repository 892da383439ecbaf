"""Connections to PostgreSQL. They keep no state, so a pooler may share them between clients."""

import threading
from contextlib import suppress
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

MOST_KEPT = 64
IDLE_SECONDS = 5.0  # One unused connection is closed in each such span, down to none.
WAIT_SECONDS = 0.25  # for a connection from the pool


class _Pooled(psycopg.Connection[Any]):
    def add_notice_handler(self, callback: Any) -> None:
        """SQLAlchemy would add one each time that it borrows the connection."""


class Pool:
    """Opens when it is used. After `close`, each use has a connection of its own."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        # Behind a pooler, the next statement may reach a server that has not prepared it.
        self._arguments: dict[str, Any] = dict(arguments, autocommit=True, prepare_threshold=None)
        self._kept: ConnectionPool[_Pooled] | None = None
        self._opening, self._closed = threading.Lock(), False

    def _opened(self) -> ConnectionPool[_Pooled]:
        with self._opening:
            if self._kept is None:
                _Pooled.connect(**self._arguments).close()  # A wrong URL fails here, only once.
                self._kept = ConnectionPool(
                    connection_class=_Pooled,
                    kwargs=self._arguments,
                    min_size=0,
                    max_size=MOST_KEPT,
                    max_idle=IDLE_SECONDS,
                    close_returns=True,
                    timeout=WAIT_SECONDS,
                    reconnect_timeout=0,  # Backing off would slow requests after an outage.
                    num_workers=1,
                    open=True,
                )
            return self._kept

    def _take(self) -> _Pooled:
        if not self._closed:
            with suppress(PoolTimeout, PoolClosed):
                return self._opened().getconn()
        # The pool does not say why it has none. This raises the cause, if there is one.
        return _Pooled.connect(**self._arguments)

    def _run(
        self, query: str, arguments: tuple[Any, ...], again: bool = True
    ) -> psycopg.Cursor[Any]:
        connection = self._take()
        try:
            return connection.execute(query, arguments)
        except BaseException as error:
            was_cut = connection.broken and isinstance(error, psycopg.Error)
            connection.close()
            if not (was_cut and again):
                raise
        if kept := self._kept:
            kept.drain()  # What cut one connection has usually cut them all.
        return self._run(query, arguments, again=False)

    def borrow(self) -> psycopg.Connection[Any]:
        """One that has just answered. Closing it gives it back."""
        return self._run("", ()).connection

    def ask(self, query: str, *arguments: Any) -> Any:
        """The first row of a query that changes nothing, or None."""
        cursor = self._run(query, arguments)
        try:
            return cursor.fetchone()
        finally:
            cursor.connection.close()

    def close(self) -> None:
        self._closed = True
        self.empty()

    def empty(self) -> None:
        """Ends its connections and its threads, until the next use."""
        with self._opening:
            kept, self._kept = self._kept, None
        if kept:
            kept.close()
