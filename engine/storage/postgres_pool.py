"""Connections to PostgreSQL."""

from typing import Any

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

MOST_KEPT = 64
WAIT_SECONDS = 0.25  # for a connection from the pool


class Pool:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments: dict[str, Any] = arguments | {"autocommit": True}
        self._kept: ConnectionPool[psycopg.Connection[Any]] = ConnectionPool(
            kwargs=self._arguments,
            min_size=0,
            max_size=MOST_KEPT,
            close_returns=True,
            timeout=WAIT_SECONDS,
            reconnect_timeout=0,  # Backing off would keep requests failing after an outage.
            num_workers=1,
            open=True,
        )

    def _borrow(self) -> psycopg.Connection[Any]:
        """Closing the connection gives it back."""
        try:
            return self._kept.getconn()
        except PoolTimeout:
            # The pool does not say why it has none. This raises the cause, if there is one.
            return psycopg.connect(**self._arguments)

    def _ask_once(self, query: str, arguments: tuple[Any, ...]) -> Any:
        connection = self._borrow()
        try:
            return connection.execute(query, arguments).fetchone()
        finally:
            connection.close()

    def ask(self, query: str, *arguments: Any) -> Any:
        """The first row of a query that changes nothing, or None."""
        try:
            return self._ask_once(query, arguments)
        except psycopg.OperationalError:
            self._kept.drain()  # What cut one connection has usually cut them all.
            return self._ask_once(query, arguments)

    def close(self) -> None:
        self._kept.close()
