"""The table or query that a sync follows. It is only ever read, and its password never shown."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from enfold.corpus.formats.pieces import find_column
from enfold.schema.base import shown
from enfold.schema.errors import InvalidInput, Unreachable

ROWS_PER_FETCH = 2_000

_POSTGRES = ("postgres:", "postgresql:", "postgresql+psycopg:")


def _engine(url: str) -> tuple[sa.Engine, dict[str, Any]]:
    """Also the URL's parts, by libpq's names. It keeps no connection, so none can go stale."""
    if url.startswith(_POSTGRES):
        from enfold.engine.storage.postgres_url import parameters_of

        given = parameters_of(url, "URL")
        engine = sa.create_engine(
            "postgresql+psycopg://", connect_args=given, poolclass=sa.NullPool
        )
        return engine, given
    try:
        parts = sa.make_url(url)
        if "@" in (parts.host or ""):  # The rest of a password, which errors would quote.
            raise ValueError
        engine = sa.create_engine(parts, poolclass=sa.NullPool)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise InvalidInput(f"URL: its driver is not installed ({error})") from None
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInput(
            "URL: write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, sqlite:///FILE or in "
            "another of SQLAlchemy's forms, with special characters percent-encoded"
        ) from None
    is_file = engine.name == "sqlite" and "uri" not in parts.query
    if is_file and not Path(parts.database or "").is_file():  # SQLite would make one.
        raise InvalidInput(f"URL: there is no file {shown(parts.database)}")
    return engine, parts.translate_connect_args(database="dbname")


def _selection(table: str | None, query: str | None) -> sa.FromClause:
    if (table is None) == (query is None):
        raise InvalidInput("give either --table or --query")
    if table is not None:
        schema, _, name = table.rpartition(".")
        return sa.table(name, schema=schema or None)
    # A colon would name a parameter, and a comment at the end would hide the closing bracket.
    written = str(query).strip().rstrip(";").replace(":", r"\:")
    return sa.text(f"{written}\n").columns().subquery("source")


class SourceView:
    """The source as it was at one moment, if its database can show that."""

    def __init__(self, connection: sa.Connection, selection: sa.FromClause) -> None:
        self.dialect, self._connection, self._selection = connection.dialect, connection, selection
        with connection.execute(self.select().where(sa.false())) as nothing:
            self.names = list(nothing.keys())
        for name in self.names:
            if self.names.count(name) > 1:
                raise InvalidInput(f"--query: two columns are named {shown(name)}; rename one")

    def column(self, name: str, named_by: str) -> sa.ColumnClause[Any]:
        return sa.column(find_column(name, self.names, named_by))

    def select(self, *columns: Any) -> sa.Select[Any]:
        """By default of all the columns."""
        return sa.select(*columns or [sa.literal_column("*")]).select_from(self._selection)

    def all(self, query: sa.Select[Any]) -> Sequence[Any]:
        return self._connection.execute(query).all()

    def stream(self, query: sa.Select[Any]) -> Iterator[Any]:
        with self._connection.execute(query.execution_options(yield_per=ROWS_PER_FETCH)) as result:
            for rows in result.partitions():
                yield from rows


class Source:
    def __init__(self, url: str, table: str | None, query: str | None) -> None:
        self._selection, self.name = _selection(table, query), table or "the query"
        self._engine, parts = _engine(url)
        self._password = parts.get("password")
        self.definition = [table, query, *map(parts.get, ("host", "port", "dbname"))]

    def _cause(self, error: Exception) -> str:
        # A further line quotes the statement, or suggests what a user has no way to do here.
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        return cause.replace(self._password, "***") if self._password else cause

    def _only_read(self, connection: sa.Connection) -> None:
        if self._engine.name == "sqlite":
            connection.exec_driver_sql("PRAGMA query_only = ON")
            connection.exec_driver_sql("BEGIN")
            return
        with suppress(sa.exc.ArgumentError, NotImplementedError):  # Not every database has it.
            connection.execution_options(isolation_level="REPEATABLE READ")
        if self._engine.name == "postgresql":
            connection.execution_options(postgresql_readonly=True)
            # It would plan a cursor for its first rows, and walk an index through the whole table.
            connection.exec_driver_sql("SET LOCAL cursor_tuple_fraction = 1")

    @contextmanager
    def view(self) -> Iterator[SourceView]:
        """In a transaction that is never committed."""
        connection = None
        try:
            with self._engine.connect() as connection:
                self._only_read(connection)
                yield SourceView(connection, self._selection)
        except sa.exc.SQLAlchemyError as error:
            is_lost = connection is None or getattr(error, "connection_invalidated", False)
            sort = Unreachable if is_lost else InvalidInput
            raise sort(f"cannot read {self.name}: {self._cause(error)}") from None
