"""A script that reads a file only to weigh its cells. Its exit status says whether they fit."""

import sys
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

TOO_LARGE = 3
CELL_BYTES = 8  # that each cell or item counts for, besides its text


def _weight(column: Any) -> int:
    """Of an Arrow array, with every value and every field's name written out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind, cells = column.type, CELL_BYTES * len(column)
    if isinstance(kind, pa.BaseExtensionType):
        return _weight(column.storage)
    if pa.types.is_dictionary(kind):
        try:
            lengths = pc.binary_length(column.dictionary)
        except pa.ArrowNotImplementedError:  # Its values are no texts.
            return cells
        return cells + int(pc.sum(lengths.take(column.indices), min_count=0).as_py())
    if pa.types.is_struct(kind):
        names = len(column) * sum(len(field.name) for field in kind)
        return names + sum(map(_weight, column.flatten()))
    if pa.types.is_nested(kind):
        return cells + _weight(column.values)
    return max(cells, int(column.nbytes))


def _parquet(path: str) -> Iterator[int]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, pre_buffer=False) as file:
        for batch in file.iter_batches(1024, use_threads=False):
            yield from map(_weight, batch.columns)


def _workbook(path: str) -> Iterator[int]:
    from python_calamine import CalamineWorkbook

    with open(path, "rb") as file:  # noqa: PTH123
        book = CalamineWorkbook.from_filelike(file)
    for sheet in map(book.get_sheet_by_name, book.sheet_names):
        if sheet.start:
            yield CELL_BYTES * (sheet.total_height + 1) * sheet.width
            for row in sheet.iter_rows():
                yield sum(len(cell) for cell in row if type(cell) is str)


def main(format: str, path: str, room: str) -> int:
    try:
        weights = _parquet(path) if format == "Parquet" else _workbook(path)
        return TOO_LARGE if any(total > int(room) for total in accumulate(weights)) else 0
    except MemoryError:
        return TOO_LARGE
    except Exception as error:
        print(error)
        return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
