"""What `index` and `join` do with `--url`. Files are read here; sets and queries go over HTTP."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from enfold.backend import Backend
from enfold.corpus.load import Checkpoint, Loaded, settings_for, staged_files
from enfold.corpus.modes import (
    Inheritance,
    Mode,
    incoming_name,
    lacking,
    last_number,
    numbered_after,
    refuse_if_incomplete,
    show_numbered_after,
)
from enfold.corpus.reading import Preview, Reading
from enfold.corpus.staging import as_inserted
from enfold.engine.progress import Progress
from enfold.engine.writing.workers import Workers
from enfold.schema.base import parse, shown
from enfold.schema.changes import RenameRequest
from enfold.schema.collections import Settings, TrainingReport
from enfold.schema.errors import Conflict, EnfoldError, InvalidInput, NotFound, TooCostly, TooLarge
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchReply
from enfold.schema.sets import ListRequest

HITS_PER_BATCH = 100_000  # what a service allows by default


def served_settings(service: Backend, name: str, given: dict[str, Any]) -> dict[str, Any] | None:
    """The collection's settings, if it exists. Raises Conflict if those given differ."""
    try:
        info = service.collection(name).describe()
    except NotFound:
        return None
    have = info.model_dump(exclude={"name", "count"})
    have["encoder"] = info.encoder.model_dump(include={"name", "width"})
    for setting, value in given.items():
        value = have[setting] | value if setting == "encoder" else value  # It may be given in part.
        if value != have[setting]:
            raise Conflict(f"{setting}: the service's {name} has {have[setting]!r}, not {value!r}")
    return have | {"encoder": {"name": info.encoder.name}}


def served_inheritance(service: Backend, name: str, given: dict[str, Any]) -> Inheritance:
    if (old := served_settings(service, name, {})) is None:
        return Inheritance({})
    return Inheritance.of(name, old, service.collection(name).lexicon(), given)


class Sending:
    """A `Load` into a service. It cannot resume: run again, it sends every set again."""

    def __init__(
        self,
        service: Backend,
        name: str,
        settings: dict[str, Any],
        workers: Workers,
        progress: Progress,
        mode: Mode | None = None,
    ) -> None:
        self._mode, self._inherited = mode, Inheritance({})
        self._service, self._name, self._given = service, name, settings
        self._workers, self._progress = workers, progress
        self.checkpoint = Checkpoint()

    def run(
        self,
        paths: Sequence[Path],
        reading: Reading,
        announce: Callable[[Preview], None],
        train: bool,
    ) -> Loaded:
        if self._mode != "replace":
            return self._load(paths, reading, announce, train)
        target, self._name = self._name, incoming_name(self._name, f"-{secrets.token_hex(4)}")
        self._inherited = served_inheritance(self._service, target, self._given)
        self._given = self._inherited.settings | self._given
        try:
            loaded = self._load(paths, reading, announce, train)
            self._service.rename(self._name, RenameRequest(to=target, replace=True))
        except BaseException:
            with suppress(EnfoldError):
                self._service.drop(self._name)
            raise
        return loaded

    def _load(
        self,
        paths: Sequence[Path],
        reading: Reading,
        announce: Callable[[Preview], None],
        train: bool,
    ) -> Loaded:
        known = served_settings(self._service, self._name, self._given)
        staging = staged_files(paths, reading, known or self._given, self._workers, self._progress)
        with staging as (files, staged):
            if files.dump:
                raise InvalidInput("--url: a dump is restored where the data is; use --data there")
            new = None if known else parse(Settings, settings_for(files, self._given))
            refuse_if_incomplete(self._mode, seen := staged.preview())
            seen.warnings += self._inherited.warnings
            appends = known and self._mode == "append" and not seen.files[0].id
            show_numbered_after(last := last_number(self._stored_ids()) if appends else 0, seen)
            stale = lacking(staged, self._stored_ids()) if known and self._mode == "prune" else []
            announce(seen)
            if new:
                self._service.create(self._name, new)
            if self._inherited.lexicon:
                self._service.collection(self._name).set_lexicon(self._inherited.lexicon)
            self._progress("Storing", 0, staged.count)
            for sets in staged.batches():
                self._send(list(as_inserted(numbered_after(last, sets))), staged.count)
        done, pruned = self.checkpoint, self._delete(stale) if stale else 0
        return Loaded(
            seen, done.inserted, done.updated, 0, self._train() if train else None, pruned
        )

    def _stored_ids(self) -> Iterator[str]:
        collection, cursor, limit = self._service.collection(self._name), None, 1000
        while True:
            page = collection.list_sets(ListRequest(limit=limit, cursor=cursor))
            yield from (stored.id for stored in page.sets)
            if (cursor := page.next_cursor) is None:
                return

    def _delete(self, ids: list[str]) -> int:
        try:
            return self._service.collection(self._name).delete(ids)
        except TooLarge:
            if (half := len(ids) // 2) == 0:
                raise
            return self._delete(ids[:half]) + self._delete(ids[half:])

    def _send(self, sets: list[dict[str, Any]], total: int) -> None:
        before = self.checkpoint

        def sent(_: str, count: float, __: float | None) -> None:
            self.checkpoint = before.model_copy(update={"inserted": before.inserted + int(count)})
            self._progress("Storing", self.checkpoint.stored, total)

        collection = self._service.collection(self._name)
        try:
            reply = collection.insert(
                sets, lambda place: f"the set {shown(sets[place]['id'])}: ", sent
            )
        except InvalidInput as error:  # Its count of stored sets is of this batch alone.
            raise InvalidInput(str(error).partition(". The first ")[0]) from None
        inserted, updated = before.inserted + reply.inserted, before.updated + reply.updated
        self.checkpoint = Checkpoint(inserted=inserted, updated=updated)

    def _train(self) -> TrainingReport | str | None:
        """Only the first time. Later the service retrains by itself."""
        collection = self._service.collection(self._name)
        try:
            trained = collection.describe().encoder.trained
            return None if trained else collection.train(self._progress)
        except (Conflict, InvalidInput) as reason:
            return str(reason)


def searched_by(service: Backend, requests: list[SearchRequest]) -> Iterator[SearchReply]:
    step = HITS_PER_BATCH // max(1, *(request.limit for request in requests))
    for start in range(0, len(requests), step):
        some = requests[start : start + step]
        try:
            yield from service.search_batch(some)
        except (InvalidInput, TooCostly):  # One at a time they may fit, or the bad one shows.
            yield from map(service.search, some)
