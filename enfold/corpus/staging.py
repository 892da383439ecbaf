"""Files that have been read to the end and checked, and whose sets wait on disk to be stored."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enfold.corpus.advice import blaming, option, use
from enfold.corpus.formats import pieces
from enfold.corpus.formats.pieces import flattened
from enfold.corpus.grouping import Grouper, buckets_for, field_names, first_repeat
from enfold.corpus.plans import FilePlan
from enfold.corpus.reading import Preview, Reading, ShownSet
from enfold.corpus.rows import Parsed, PieceTask, read_piece
from enfold.corpus.sizes.room import check_size
from enfold.corpus.values.cells import PLACEHOLDERS
from enfold.engine.collection.bulk import CleanSets
from enfold.engine.kinds.documents.splitting import outline
from enfold.engine.parallel import THREADS, Result, map_prefetching
from enfold.engine.progress import Progress
from enfold.engine.writing.workers import Workers
from enfold.schema.arrays import Ragged, offsets_of
from enfold.schema.base import fold_case, shown
from enfold.schema.collections import Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.files import replacing

SHOWN_SETS, SHOWN_ELEMENTS, SHOWN_FAULTS, SHOWN_TEXT = 5, 8, 10, 200
TEXT_BYTES = 1 << 16  # of a batch of documents: some seconds of embedding on one core
DOUBTED_AMONG = 10_000  # spellings

_HALF_A_LIST = re.compile(r"""^\w*[\[({]+["']|["'][\])}]+$|^\[[^\]]*$|^[^\[]*\]$""")
_WHOLE_FLOAT = re.compile(r"[0-9]+\.0")
_LINE_BITS = 40  # A place is a file's number, then a line.


class _Piece(NamedTuple):
    path: Path  # where it is kept, once parsed
    file: int  # the number of the file that it is part of
    done: float  # bytes of all the files, up to its end


class _Span(NamedTuple):
    """Some sets of a kept piece, by their numbers among all the sets."""

    path: Path
    start: int  # the number of the piece's first set
    first: int
    end: int


def _save(path: Path, table: Any) -> None:
    with replacing(path) as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def _load(path: Path) -> Any:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()


def _elements(table: Any) -> tuple[Ragged, list[str]]:
    """Vectors; or places in a list of spellings, and that list."""
    offsets, values = flattened(table["elements"].combine_chunks())
    if pa.types.is_fixed_size_list(values.type):
        vectors = values.flatten().to_numpy().reshape(-1, values.type.list_size)
        return Ragged(offsets, vectors), []
    if pa.types.is_dictionary(values.type):  # It may list tokens that these rows do not use.
        used = values.indices.dictionary_encode()
        spellings = values.dictionary.take(used.dictionary)
    else:
        used = values.dictionary_encode()
        spellings = used.dictionary
    return Ragged(offsets, used.indices.to_numpy()), spellings.to_pylist()


def _metadata(table: Any) -> list[str | None]:
    fields = [table[name].fill_null("") for name in field_names(table)]
    if not fields:
        return [None] * len(table)
    joined = pc.binary_join_element_wise(*fields, "").to_pylist()
    return [f"{{{text[1:]}}}" if text else None for text in joined]


def as_inserted(sets: CleanSets) -> Iterator[dict[str, Any]]:
    for row, id in enumerate(sets.ids):
        metadata = json.loads(sets.metadata[row] or "{}")
        values = sets.elements.row(row).tolist()
        elements = [sets.spellings[place] for place in values] if sets.spellings else values
        content = {"text": elements[0]} if sets.are_texts else {"elements": elements}
        yield {"id": id, **content, "metadata": metadata}


class Staged:
    """Pieces that are already in `folder` are not parsed again."""

    def __init__(
        self,
        plans: Sequence[FilePlan],
        reading: Reading,
        settings: Settings,
        folder: Path,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self._plans, self._reading, self._settings, self._folder = plans, reading, settings, folder
        self._warnings = [f"{plan.source.name}: {text}" for plan in plans for text in plan.warnings]
        self.faults: list[str] = []
        self.bad_rows = 0
        self.numbered_after = 0  # Sets without ids get the numbers that follow this.
        self._fields: dict[str, None] = {}
        self.unread, self.unreadable = plans[0].unread, plans[0].faults
        self._paths = self._read(workers, progress)
        self.faults += self.unreadable.values()
        self.bad_rows += len(self.unreadable)
        self._gather(progress)
        self.count = self._empty = self.largest = self._element_count = 0
        spellings: dict[str, None] = {}
        self._are_texts = plans[0].shape.is_text
        self._spans: list[_Span] = []  # one for each batch
        read = map_prefetching(lambda path: _elements(_load(path)), self._paths, THREADS)
        for path, (elements, used) in zip(self._paths, read, strict=True):
            cuts = self._note_texts(elements, used) if self._are_texts else []
            spellings.update(dict.fromkeys(() if self._are_texts else used))
            bounds = pairwise(self.count + row for row in (0, *cuts, elements.rows))
            self._spans += [_Span(path, self.count, *ends) for ends in bounds]
            self.count += elements.rows
            self._element_count += int(elements.sizes.sum())
            self._empty += int((elements.sizes == 0).sum())
            self.largest = max(self.largest, int(elements.sizes.max(initial=0)))
        self.spellings = list(spellings)  # in the order of their first use

    @property
    def mean_size(self) -> float:
        """A document counts as one element, unless it is empty."""
        return (self._element_count - self._empty * self._are_texts) / max(1, self.count)

    def _note_texts(self, elements: Ragged, texts: list[str]) -> list[int]:
        """The rows that start a batch. The files alone decide, so a resumed load embeds alike."""
        in_rows = [texts[place] for place in elements.values[elements.offsets[:-1]]]
        self._empty += sum(not text.strip() for text in in_rows)
        batches = offsets_of(list(map(len, in_rows)))[:-1] // TEXT_BYTES
        return [int(row) + 1 for row in np.flatnonzero(np.diff(batches))]

    def _where(self, place: int) -> str:
        plan = self._plans[place >> _LINE_BITS]
        return f"{plan.source.name}: {plan.tables.unit} {place & ((1 << _LINE_BITS) - 1)}"

    def _keep(self, piece: _Piece, parsed: Parsed) -> None:
        start = piece.file << _LINE_BITS
        faults = [
            (start + line, fault) for line, fault in islice(parsed.faults.items(), SHOWN_FAULTS)
        ]
        notes = {"faults": faults, "bad_rows": len(parsed.faults), "texts": parsed.strays}
        table = parsed.sets.set_column(0, "place", pc.add(parsed.sets["line"], start))
        _save(piece.path, table.replace_schema_metadata({"notes": json.dumps(notes)}))

    def _note(self, path: Path, plan: FilePlan, texts: set[str]) -> None:
        table = _load(path)
        notes = json.loads(table.schema.metadata[b"notes"])
        self._fields.update(dict.fromkeys(field_names(table)))
        self.bad_rows += notes["bad_rows"]
        self.faults += [f"{self._where(place)}: {fault}" for place, fault in notes["faults"]]
        del self.faults[SHOWN_FAULTS:]
        for name in [name for name in notes["texts"] if name not in texts]:
            line, text = notes["texts"][name]
            texts.add(name)
            kind = plan.shape.forms[name].holds
            self._warnings.append(
                f"{plan.source.name}: {plan.tables.unit} {line}: {shown(text)} stays a text among "
                f"the {kind} of {shown(name)}, and so do others like it."
            )
        if self.faults and not self._reading.skip_bad_rows:
            more = self.bad_rows - len(self.faults)
            advice = f"And {more:,} more. " * bool(more)
            advice += f"Mend such rows, or {use('skip_bad_rows')}"
            raise InvalidInput("\n".join([*self.faults, advice]))

    def _room(self) -> int | None:
        """For all the sets, written out. Their metadata repeats the names of its columns."""
        sources = [plan.source for plan in self._plans]
        if self._reading.most_bytes is None:
            return None
        return sum((source.room or 0) + 4 * source.size for source in sources)

    def _read(self, workers: Workers, progress: Progress) -> list[Path]:
        total = sum(plan.source.size for plan in self._plans)
        found: list[_Piece] = []
        room, size, texts = self._room(), 0, set[str]()

        def tasks() -> Iterator[PieceTask | None]:
            done = 0
            for file, plan in enumerate(self._plans):
                with blaming(plan.source.name):
                    for piece in plan.tables.pieces():
                        path = self._folder / f"piece-{len(found)}"
                        found.append(_Piece(path, file, done + piece.share * plan.source.size))
                        yield None if path.exists() else PieceTask(piece.parse, plan.shape, room)
                done += plan.source.size

        progress("Reading", 0, total)
        work = partial(read_piece, self._settings, frozenset(self._reading.skip))
        for number, parsed in enumerate(workers.map(work, tasks())):
            piece = found[number]
            if parsed:
                check_size(size := size + parsed.size, room)
                self._keep(piece, parsed)
            self._note(piece.path, self._plans[piece.file], texts)
            progress("Reading", piece.done, total)
        progress("Reading", total, total)
        return [piece.path for piece in found]

    def _gather(self, progress: Progress) -> None:
        """Leaves one row for each id."""
        shape, paths = self._plans[0].shape, self._paths
        if not shape.ids:
            return
        task = "Grouping" if shape.grouped else "Checking ids"

        def tables() -> Iterator[Any]:
            for number, path in enumerate(paths):
                progress(task, number, 2 * len(paths))
                yield _load(path)

        if shape.grouped:
            self._group(
                Grouper(list(self._fields), buckets_for(len(paths)), self._folder), tables()
            )
        elif repeat := first_repeat(tables(), buckets_for(len(paths)), self._folder):
            where = self._where(repeat.place)
            before = self._where(repeat.earlier).removeprefix(where.rpartition(": ")[0] + ": ")
            raise InvalidInput(
                f"{where}: {before} has the id {shown(repeat.id)} too. Give each set its "
                f"own, name a further column with {option('id')}, or {use('shape', 'long')} to "
                "join such rows"
            )
        progress(task, 2 * len(paths), 2 * len(paths))

    def _group(self, grouper: Grouper, tables: Iterator[Any]) -> None:
        self._paths = []
        for table in grouper.sets(tables):
            rows = max(1, 2 * pieces.PIECE_BYTES * len(table) // table.nbytes)
            for start in range(0, len(table), rows):
                self._paths.append(self._folder / f"grouped-{len(self._paths)}")
                _save(self._paths[-1], table[start : start + rows])

    def _batch(self, span: _Span, most: int | None = None) -> CleanSets:
        table = _load(span.path)[span.first - span.start : span.end - span.start][:most]
        numbers = np.arange(span.first, span.end)[:most] + self.numbered_after + 1
        ids = table["id"] if "id" in table.column_names else pa.array(numbers)
        named = ids.cast(pa.string()).to_pylist()
        return CleanSets(named, _metadata(table), *_elements(table), self._are_texts)

    def _spans_after(self, start: int) -> list[_Span]:
        spans = (span._replace(first=max(start, span.first)) for span in self._spans)
        return [span for span in spans if span.first < span.end]

    def prepared(self, prepare: Callable[[CleanSets], Result], start: int = 0) -> Iterator[Result]:
        """For each batch of the sets after the first `start`, in order, and one batch ahead."""
        return map_prefetching(lambda span: prepare(self._batch(span)), self._spans_after(start), 1)

    def batches(self, start: int = 0) -> Iterator[CleanSets]:
        return self.prepared(lambda sets: sets, start)

    def sets(self) -> Iterator[dict[str, Any]]:
        """As `insert` takes them."""
        return chain.from_iterable(map(as_inserted, self.batches()))

    def where_is(self, spelling: str) -> str:
        """The first set that holds it."""
        for table in map(_load, self._paths):
            elements, spellings = _elements(table)
            if spelling in spellings:
                row = elements.row_of_value[np.argmax(elements.values == spellings.index(spelling))]
                return self._where(table["place"][row].as_py())
        raise LookupError(spelling)

    def _doubts(self) -> Iterator[str]:
        """What is allowed, and often not meant."""
        by_key: dict[str, list[str]] = {}
        for spelling in self.spellings:
            by_key.setdefault(fold_case(spelling), []).append(spelling)
        alike = [spellings for spellings in by_key.values() if len(spellings) > 1]
        if alike and not self._settings.ignore_case:
            examples = "; ".join(" and ".join(map(shown, group[:3])) for group in alike[:3])
            yield (
                f"Some tokens differ only in case, such as {examples} ({len(alike):,} in all). "
                f"They stay apart unless the collection is made with {option('ignore_case')}."
            )
        for key in sorted(PLACEHOLDERS & by_key.keys()):
            spelling = by_key[key][0]
            yield f"{spelling!r} is an element; if it means none, {use('skip', repr(spelling))}."
        yield from self._doubts_of_splitting()
        if self.largest == 1 and self.count > 1 and not self._are_texts:
            yield f"No set has more than one element; if cells hold lists, {use('separator')}."
        if self._empty:
            yield f"{self._empty:,} of the sets {'is' if self._empty == 1 else 'are'} empty."

    def _doubts_of_splitting(self) -> Iterator[str]:
        first = self.spellings[:DOUBTED_AMONG]
        if len(halves := list(filter(_HALF_A_LIST.search, first))) > 0.1 * len(first):
            yield (
                f"Elements such as {shown(halves[0])} look like parts of lists in a form that is "
                f"not known; save them as JSON lists, or {use('separator')}."
            )
        floats = filter(_WHOLE_FLOAT.fullmatch, first)
        if twice := {text.removesuffix(".0") for text in floats}.intersection(first):
            whole = min(twice)
            yield f"'{whole}' and '{whole}.0' are different elements; save whole numbers alike."

    def _shown(self, fields: dict[str, Any]) -> ShownSet:
        if self._are_texts:
            visible = outline(fields["text"][: 20 * SHOWN_TEXT]).visible
            elements = [" ".join(visible.split())[:SHOWN_TEXT]]
        else:
            elements = fields["elements"]
        if self.spellings and not self._settings.multiset:
            elements = list(dict.fromkeys(elements))
        first = {"size": len(elements), "elements": elements[:SHOWN_ELEMENTS]}
        return ShownSet.model_validate(fields | first)

    def preview(self) -> Preview:
        batches = (self._batch(span, SHOWN_SETS) for span in self._spans_after(0))
        first = islice(chain.from_iterable(map(as_inserted, batches)), SHOWN_SETS)
        return Preview(
            files=[plan.understood for plan in self._plans],
            kind=self._settings.kind,
            sets=self.count,
            first=list(map(self._shown, first)),
            warnings=[*self._warnings, *self._doubts()],
            bad_rows=self.bad_rows,
            faults=self.faults,
        )
