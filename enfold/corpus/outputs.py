"""Writing results. A file appears whole, or not at all."""

import gzip
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pydantic_core import from_json, to_json

from enfold.schema.controls import escape_controls
from enfold.schema.errors import InvalidInput
from enfold.schema.files import replacing

OutputFormat: TypeAlias = Literal["csv", "jsonl", "parquet"]

STANDARD_OUTPUT = Path("-")
ROWS_PER_GROUP = 1 << 17

_BY_SUFFIX: dict[str, OutputFormat] = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}
# Columns of a join:
_AS_JSON = ("metadata", "elements", "unmatched", "matches", "assumed", "preferred")
FORMULA = r"^(\s*[=+\-@]|[\t\r])"


class _Terminal(io.RawIOBase):
    """Shows data without letting it act. Each write holds whole characters."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(escape_controls(str(data, "utf-8", "replace")).encode())
        return len(data)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """Compressed if the name ends in .gz."""
    with ExitStack() as stack:
        file: IO[bytes]
        if path == STANDARD_OUTPUT:
            file = sys.stdout.buffer
            stack.callback(file.flush)
        elif path.exists() and not path.is_file():  # a pipe or a device
            file = stack.enter_context(path.open("wb"))
        else:
            try:
                file = stack.enter_context(replacing(path.resolve()))
            except OSError as error:
                raise InvalidInput(f"cannot write {path.resolve()}: {error.strerror}") from None
        if file.isatty():
            file = cast(IO[bytes], _Terminal(file))
        if path.suffix.lower() == ".gz":
            packing = gzip.GzipFile("", "wb", 3, file, mtime=0)
            file = cast(IO[bytes], stack.enter_context(packing))
        yield file


def format_of(path: Path) -> OutputFormat:
    if path == STANDARD_OUTPUT:
        return "csv"
    found = _BY_SUFFIX.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    if found is None:
        raise InvalidInput(f"--output: end {path} in .parquet, .csv or .jsonl, or pass --to")
    return found


def _as_text(column: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe stops that."""
    if not pa.types.is_string(column.type):
        return column
    return pc.replace_substring_regex(column, FORMULA, r"'\1", max_replacements=1)


def write_tables(file: IO[bytes], format: OutputFormat, schema: Any, tables: Iterable[Any]) -> None:
    if format == "csv":
        file.write(",".join(schema.names).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False)
        for table in tables:
            pyarrow.csv.write_csv(
                pa.table(list(map(_as_text, table.columns)), schema=schema), file, options
            )
    elif format == "jsonl":
        for table in tables:
            for row in table.to_pylist():
                nested = {name: from_json(row[name]) for name in _AS_JSON if name in row}
                file.write(to_json(row | nested) + b"\n")
    else:
        with pq.ParquetWriter(file, schema) as writer:
            waiting, rows = [schema.empty_table()], 0
            for table in tables:
                waiting.append(table)
                if (rows := rows + len(table)) >= ROWS_PER_GROUP:
                    writer.write_table(pa.concat_tables(waiting))
                    waiting, rows = [schema.empty_table()], 0
            writer.write_table(pa.concat_tables(waiting))
