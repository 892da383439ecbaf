"""What `index` and `join` do with `--url`. Files are read here; sets and queries go over HTTP."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from enfold.backend import Backend
from enfold.corpus.load import Announce, Checkpoint, Loaded, settings_for, staged_files
from enfold.corpus.modes import Mode, Target, incoming_name, numbered_after
from enfold.corpus.reading import Reading
from enfold.corpus.staging import as_inserted
from enfold.engine.progress import Progress
from enfold.engine.writing.workers import Workers
from enfold.facade import Collection
from enfold.schema.base import parse, shown
from enfold.schema.collections import Settings, TrainingReport
from enfold.schema.errors import Conflict, EnfoldError, InvalidInput, TooCostly, TooLarge
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchReply

HITS_PER_BATCH = 100_000  # what a service allows by default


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
        force: bool = False,
    ) -> None:
        self._service, self._target, self._given = service, name, settings
        mark = secrets.token_hex(4)
        self._name = incoming_name(name, mark) if mode == "replace" else name  # that it writes to
        self._workers, self._progress, self._mode, self._force = workers, progress, mode, force
        self.checkpoint = Checkpoint()

    def run(
        self, paths: Sequence[Path], reading: Reading, announce: Announce, train: bool
    ) -> Loaded:
        target = Target(self._service, self._target, self._given, self._mode)
        if self._mode != "replace":
            return self._load(target, paths, reading, announce, train)
        try:
            loaded = self._load(target, paths, reading, announce, train)
            target.swap_in(self._name, target.version)
        except BaseException:
            with suppress(EnfoldError):
                self._service.drop(self._name)
            raise
        return loaded

    def _load(
        self,
        target: Target,
        paths: Sequence[Path],
        reading: Reading,
        announce: Announce,
        train: bool,
    ) -> Loaded:
        staging = staged_files(paths, reading, target.settings, self._workers, self._progress)
        with staging as (files, staged):
            if files.dump:
                raise InvalidInput("--url: a dump is restored where the data is; use --data there")
            is_new = target.version is None or self._mode == "replace"
            new = parse(Settings, settings_for(files, target.settings)) if is_new else None
            seen = staged.preview()
            effects = target.effects(files.record(), staged, seen, self._stored_ids)
            if not self._force:
                effects.refuse_doubts()
            announce(seen)
            if new:
                self._service.create(self._name, new)
            collection, (after, overwrite) = self._service.collection(self._name), effects.numbering
            if target.lexicon:
                collection.set_lexicon(target.lexicon)
            self._progress("Storing", 0, staged.count)
            with effects.storing(collection):
                for sets in staged.batches():
                    numbered = list(as_inserted(numbered_after(after, sets)))
                    self._send(numbered, overwrite, staged.count)
        prunes, done = self._mode == "prune" and effects.stale, self.checkpoint
        pruned = self._delete(effects.stale, target.version) if prunes else 0
        return Loaded(
            seen, done.inserted, done.updated, 0, self._train() if train else None, pruned
        )

    def _stored_ids(self) -> Iterator[str]:
        return (stored.id for stored in Collection(self._service, self._target).iter_sets())

    def _delete(self, ids: list[str], since: int | None) -> int:
        try:
            return self._service.collection(self._name).delete(ids, since)
        except TooLarge:
            if (half := len(ids) // 2) == 0:
                raise
            return self._delete(ids[:half], since) + self._delete(ids[half:], since)

    def _send(self, sets: list[dict[str, Any]], overwrite: bool, total: int) -> None:
        before = self.checkpoint

        def sent(_: str, count: float, __: float | None) -> None:
            self.checkpoint = before.model_copy(update={"inserted": before.inserted + int(count)})
            self._progress("Storing", self.checkpoint.stored, total)

        collection = self._service.collection(self._name)
        try:
            reply = collection.insert(
                sets, lambda place: f"the set {shown(sets[place]['id'])}: ", sent, overwrite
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
