"""Reading the files that were found into one file of JSON Lines, which loads as any table does."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from enfold.corpus.advice import use
from enfold.corpus.documents.finding import File, Found, find
from enfold.corpus.documents.reader import MOST_FILE_BYTES, Reader
from enfold.corpus.formats.sources import DAMAGED, InputFile
from enfold.corpus.plans import FilePlan, make_plans
from enfold.corpus.reading import Reading
from enfold.corpus.sizes.room import check_size
from enfold.corpus.titles import front_matter, title_of, with_title
from enfold.engine import budget
from enfold.engine.kinds.documents.passages import checked_text
from enfold.schema.base import clean_id
from enfold.schema.collections import Settings
from enfold.schema.errors import InvalidInput

MOST_NAMED = 100  # of the files that cannot be read, and of those with warnings


def _content(file: File) -> bytes:
    try:
        stream = file.open()
        assert stream
        with stream:
            return stream.read(MOST_FILE_BYTES + 1)
    except (*DAMAGED, RuntimeError) as error:  # The last is for a password, or a compression.
        raise ValueError(f"cannot be unpacked ({error}); unpack it first") from None


def _document(file: File, reader: Reader, warnings: list[str]) -> dict[str, Any]:
    id, suffix = clean_id(file.name.as_posix()), file.name.suffix.lower()
    text, stated, remarks, is_verbatim = reader.read(_content(file), suffix)
    warnings += (f"{id} {remark}." for remark in remarks)
    metadata: dict[str, Any] = {}
    try:
        metadata = front_matter(text) if is_verbatim else {}
    except ValueError as error:
        warnings.append(f"The front matter of {id} is not stored, since {error}.")
    if title := title_of(text, stated):
        metadata.setdefault("title", title)
        text = text if is_verbatim else with_title(text, title)
    metadata["folder"] = file.name.parent.as_posix()
    return {"id": id, "text": checked_text(text), "metadata": metadata}


def _write(found: Found, reading: Reading, target: Path) -> dict[str, str]:
    """Returns what is wrong with the files that it leaves out, by their ids."""
    faults, warnings, size = dict[str, str](), list[str](), 0
    with Reader(reading.encoding) as reader, target.open("w", encoding="utf-8") as lines:
        for file in found.files:
            budget.current().check_time()
            try:
                size += lines.write(json.dumps(_document(file, reader, warnings)) + "\n")
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                faults[file.name.as_posix()] = f"{file.shown}: {cause}"
            check_size(size, reading.most_bytes)
    found.warnings += warnings[:MOST_NAMED]
    if faults and not (size and reading.skip_bad_rows):
        named = list(faults.values())[:MOST_NAMED]
        more = f"And {len(faults) - len(named):,} more. " * (len(faults) > len(named))
        advice = [f"{more}Mend such files, or {use('skip_bad_rows')}"] if size else [more]
        raise InvalidInput("\n".join(named + advice).strip())
    return faults


def plan_documents(
    paths: Sequence[Path], reading: Reading, known: dict[str, Any], scratch: Path
) -> tuple[FilePlan, Settings] | None:
    """None unless each file is a document. `known` is as `Files.open` takes it."""
    kind, target = known.get("kind"), scratch / "documents"
    if reading.is_of_table or kind not in (None, "document"):
        return None
    with ExitStack() as opened:
        if (found := find(paths, kind, reading.most_bytes, opened)) is None:
            return None
        faults = _write(found, reading, target)
    source = InputFile(", ".join(map(str, paths[:3])) + ", ..." * (len(paths) > 3), target, "jsonl")
    [plan], settings = make_plans([source], Reading(), known | {"kind": "document"})
    tables = plan.tables._replace(description="Each file is a document.", unit="file")
    folders = () if reading.most_bytes else tuple(sorted(found.roots))  # An upload has none.
    plan = FilePlan(source, tables, plan.shape, found.warnings, folders, found.unread, faults)
    return plan, settings
