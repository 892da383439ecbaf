"""Rows of the source as a file, so that a load checks and stores them as it does any other."""

import datetime
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from enfold.corpus.advice import use
from enfold.corpus.formats.opening import open_tables
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.load import Files
from enfold.corpus.plans import FilePlan, make_plans
from enfold.corpus.reading import Reading
from enfold.corpus.shapes import Shape
from enfold.corpus.values.cells import as_written, json_value
from enfold.engine.progress import Progress
from enfold.schema.base import parse, shown
from enfold.schema.collections import Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.loads import LastLoad
from enfold.schema.plain import plain

_ROWS_PER_REPORT = 1 << 12


def _as_json(value: object) -> object:
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC)  # The session's time zone must make no difference.
    simple = plain(value)
    return json_value(value) if simple is value else simple


_encode = json.JSONEncoder(separators=(",", ":"), default=_as_json).encode


def _id_part(value: object) -> str:
    is_json = value is None or isinstance(value, str | int | float)
    return str(as_written(value if is_json else _as_json(value)))


def id_of(values: Sequence[object]) -> str:
    """Of the set that a load makes of a row with these values in its columns of ids."""
    return "/".join(map(_id_part, values))


@dataclass
class ExportedFiles(Files):
    kept: dict[str, Any] = field(default_factory=dict)  # what earlier syncs have noted

    @property
    def record(self) -> LastLoad | None:
        record = super().record
        return record and record.model_copy(update=self.kept)


class Export:
    def __init__(self, name: str, path: Path, reading: Reading) -> None:
        self._file, self._reading = InputFile(name, path, "jsonl"), reading
        self.columns: list[str] = []
        self.shape: Shape | None = None  # Unless it is set, the first rows decide.
        self.ids: list[str] = []  # of each row
        self._has_repeats = False

    def write(
        self, names: Sequence[str], ids: Sequence[str], rows: Iterable[Any], progress: Progress
    ) -> None:
        """Rows with one id must come together."""
        self.columns = list(names)
        # SQL has types, so no text is taken for a date. Other rows would otherwise decide that.
        as_they_are = {"as_text": tuple(names), "id": tuple(ids), "format": "jsonl"}
        self._reading = self._reading.model_copy(update=as_they_are)
        id_in = itemgetter(*map(names.index, ids))
        with self._file.path.open("w", encoding="ascii") as file:
            for id, alike in groupby(rows, id_in):
                # In one order, whatever the database's is, or a set would seem to have changed.
                lines = sorted(_encode(dict(zip(names, row, strict=True))) + "\n" for row in alike)
                file.writelines(lines)
                self.ids += [id_of(id if len(ids) > 1 else [id])] * len(lines)
                self._has_repeats |= len(lines) > 1
                if len(self.ids) % _ROWS_PER_REPORT < len(lines):
                    progress("Fetching", len(self.ids), None)
        progress("Fetching", len(self.ids), len(self.ids))

    def _refuse_unclear(self, shape: Shape) -> None:
        """Later rows are read in this shape, so it must not rest on there being so few yet."""
        holds_lists = shape.lists or shape.bracketed or shape.from_r or shape.separator
        is_clear = holds_lists or shape.is_text or shape.flags or self._has_repeats
        if not is_clear and self._reading.shape != "long":
            raise InvalidInput(
                f"{self._file.name}: each set has one element in {shown(shape.elements)} so far; "
                f"{use('separator')} if a cell may list several, or {use('shape', 'long')} if "
                "each has a row"
            )

    def opened(self, kept: dict[str, Any], known: dict[str, Any], scratch: Path) -> Files:
        """With `kept` given, it is an `Opener`."""
        if (shape := self.shape) is None:
            [plan], settings = make_plans([self._file], self._reading, known)
            self._refuse_unclear(plan.shape)
            self.shape = plan.shape
        else:
            plan = FilePlan(self._file, open_tables(self._file, self._reading), shape)
            settings = parse(Settings, known)
        plan = plan._replace(tables=plan.tables._replace(description="SQL", unit="row"))
        return ExportedFiles([plan], self._reading, settings, kept=kept)

    def in_own_terms(self, message: str) -> str:
        """A load's message. The number of a row in the file would tell a user nothing."""
        numbered = re.compile(rf"(?m)^({re.escape(self._file.name)}: )row (\d+):")
        message = numbered.sub(lambda at: f"{at[1]}id {shown(self.ids[int(at[2]) - 1])}:", message)
        message = re.sub(r": row \d+ has the id .* too\.", ": several rows have it.", message)
        message = message.replace("The files read", "The rows read")
        return message.replace(use("skip_bad_rows"), "leave them out with --query")
