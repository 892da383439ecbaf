"""A table with a concept in each row. Rows that repeat a name add to it."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

from enfold.corpus.advice import blaming, option, use
from enfold.corpus.formats.opening import open_tables
from enfold.corpus.formats.pieces import find_column, listed, records_of
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.lexicons.options import FileConcepts, LexiconReading, noted
from enfold.corpus.reading import spelt
from enfold.corpus.values.cells import as_written, flag, is_blank, plain
from enfold.corpus.values.lists import bracketed_list, find_separator, separated_list
from enfold.schema.base import parse, shown
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import MAX_NAMES, RELATIONS, Concept

HEADINGS = {
    "name": ("name", "preferredLabel", "prefLabel", "preferred label", "term", "concept", "label"),
    "synonyms": ("synonyms", "synonym", "altLabels", "altLabel", "aliases", "alias"),
    "broader": ("broader", "parents", "parent", "parent_id", "category"),
    "made_from": ("made_from",),
    "counts_as": ("counts_as",),
    "replace": ("replace",),
    "id": ("id",),
}
_LISTS = ("synonyms", *RELATIONS)


class _ConceptRow(NamedTuple):
    place: str
    cells: dict[str, Any]  # by field, without blank ones


def _squeezed(heading: str) -> str:
    return "".join(filter(str.isalnum, plain(heading)))


def _columns(present: list[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The column of each field that has one."""
    columns = {field: find_column(name, present, field) for field, name in chosen.items()}
    free = {_squeezed(name): name for name in reversed(present) if name not in columns.values()}
    for field, headings in HEADINGS.items():
        known = [free[heading] for heading in map(_squeezed, headings) if heading in free]
        if known:
            columns.setdefault(field, known[0])
    return columns


def _is_written_list(cell: str) -> bool:
    return cell.startswith("[") and cell.endswith("]")


def _separator(cells: Iterable[Any], names: Mapping[str, Any]) -> str | None:
    texts = [cell for cell in cells if isinstance(cell, str) and cell not in names]
    return find_separator([text for text in texts if not _is_written_list(text)])


def _items(cell: Any, separator: str | None, names: Mapping[str, Any]) -> list[Any]:
    """A cell that is some concept's whole name is one item, whatever marks it holds."""
    if not isinstance(cell, str) or cell in names:
        items = cell if isinstance(cell, list) else [cell]
    elif _is_written_list(cell):
        items = bracketed_list(cell)
    else:
        lines = cell.splitlines()
        items = [item for line in lines for item in separated_list(line, separator or "\n")]
    written = (as_written(item) for item in items if not is_blank(item))
    return [item.strip() if isinstance(item, str) else item for item in written]


def _concepts(rows: list[_ConceptRow], separators: Mapping[str, str | None]) -> Iterator[Concept]:
    names = _names(rows)
    for place, cells in rows:
        with blaming(place, ValueError):
            if "name" not in cells:
                raise ValueError("has no name; fill it in, or remove the row")
            fields = {"name": as_written(cells["name"]), "replace": flag(cells.get("replace"))}
            for field in cells.keys() & separators:
                items = _items(cells[field], separators[field], names)
                linked = field in RELATIONS
                fields[field] = [names.get(str(item), item) for item in items] if linked else items
            yield parse(Concept, fields)


def _names(rows: list[_ConceptRow]) -> dict[str, Any]:
    """What a link may call each concept: its name, or else its id."""
    return {
        str(as_written(row.cells[field])): as_written(row.cells["name"])
        for field in ("id", "name")
        for row in rows
        if field in row.cells and "name" in row.cells
    }


def headings(reading: LexiconReading) -> tuple[str, ...]:
    return (*reading.columns.given.values(), *chain.from_iterable(HEADINGS.values()))


def read_table(source: InputFile, reading: LexiconReading) -> FileConcepts:
    tables = open_tables(source, reading.table.model_copy(update={"headings": headings(reading)}))
    records = [
        _ConceptRow(place, {name: cell for name, cell in cells.items() if not is_blank(cell)})
        for place, cells in islice(records_of(tables), MAX_NAMES + 1)
    ]
    if len(records) > MAX_NAMES:
        raise InvalidInput(f"has more than {MAX_NAMES:,} rows, which no lexicon may")
    filled = list(dict.fromkeys(name for record in records for name in record.cells))
    present = list(dict.fromkeys([*tables.sample.columns, *filled]))
    columns = _columns(present, reading.columns.given)
    if "name" not in columns:
        raise InvalidInput(f"none of {listed(present)} is a column of names; {use('name')}")
    if not columns.keys() & _LISTS:
        raise InvalidInput(
            f"none of {listed(present)} holds synonyms or links; name such a column with "
            f"{option('synonyms')}, {option('broader')} or {option('made_from')}"
        )
    rows = [
        _ConceptRow(place, {field: cells[name] for field, name in columns.items() if name in cells})
        for place, cells in records
        if not cells.keys().isdisjoint(columns.values())
    ]
    names = _names(rows)
    separators = {
        field: reading.table.separator or _separator((row.cells.get(field) for row in rows), names)
        for field in _LISTS
        if field in columns
    }
    parts = [tables.description, f"names in {shown(columns['name'])}"] + [
        f"{field} in {shown(columns[field])}" + (f", split by {spelt(mark)}" if mark else "")
        for field, mark in separators.items()
    ]
    unread = [name for name in filled if name not in columns.values()]
    concepts = list(_concepts(rows, separators))
    return FileConcepts("; ".join(parts), concepts, noted("Columns that were not read", unread))
