"""Copying a database of either sort into a new data folder, while writes go on."""

import os
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from enfold.engine.progress import Progress, silent
from enfold.engine.storage.sqlite import FILE_NAME, SQLiteStore
from enfold.engine.storage.store import Store
from enfold.engine.storage.tables import schema
from enfold.schema.errors import InvalidInput, StorageError


def _copy(store: Store, folder: Path, progress: Progress) -> None:
    rows = 0
    with closing(SQLiteStore(folder)) as copy, store.read() as source, copy.write() as target:
        for table in schema.sorted_tables:
            for run in source.all_rows(table):
                target.add_rows(table, run)
                progress("Copying", rows := rows + len(run), None)
        target.end_leases()
        target.forget_dropped_ids()
    progress("Copying", rows, rows)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def back_up(store: Store, folder: Path, progress: Progress = silent) -> None:
    """The copy shows one moment. It appears in `folder` whole, and a failure leaves nothing."""
    made: list[Path] = []
    try:
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise InvalidInput(f"path: {folder} exists; name a new or empty folder")
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=folder) as draft:
            _copy(store, Path(draft), progress)
            # Closing moves the log into the file, unless the disk is full.
            if Path(draft, f"{FILE_NAME}-wal").exists():
                raise OSError("the copy could not be finished; is the disk full?")
            Path(draft, FILE_NAME).rename(folder / FILE_NAME)
        _sync(folder)
        _sync(folder.parent)
    except OSError as error:
        raise StorageError(f"cannot write a backup in {folder}: {error}") from error
    finally:
        for path in made:
            with suppress(OSError):  # It holds the copy.
                path.rmdir()
