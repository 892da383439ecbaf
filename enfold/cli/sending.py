"""What `index` and `join` do with `--url`. Files are read here; sets and queries go over HTTP."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from enfold.backend import Backend, CollectionBackend
from enfold.corpus.load import Announce, BaseLoad, Loaded, settings_for, staged_files
from enfold.corpus.modes import Target, incoming_name
from enfold.corpus.reading import Reading
from enfold.corpus.staging import as_inserted
from enfold.schema.base import parse, shown
from enfold.schema.collections import Settings, TrainingReport
from enfold.schema.errors import Conflict, EnfoldError, InvalidInput, TooCostly, TooLarge
from enfold.schema.search import MAX_BATCH, Alike
from enfold.schema.search_reply import SearchReply

HITS_PER_BATCH = 100_000  # what a service allows by default


class Sending(BaseLoad[Backend]):
    """A load into a service. It cannot resume: run again, it sends every set again."""

    def run(
        self, paths: Sequence[Path], reading: Reading, announce: Announce, train: bool
    ) -> Loaded:
        target = Target(self.database, self.name, self.given, self.mode)
        staging = staged_files(paths, reading, target.settings, self.workers, self.progress)
        with staging as (files, staged), self._written(target) as collection:
            if files.dump:
                raise InvalidInput("--url: a dump is restored where the data is; use --data there")
            is_new = target.version is None or self.mode == "replace"
            new = parse(Settings, settings_for(files, target.settings)) if is_new else None
            effects = self._decide(target, files, staged, announce)
            if new:
                self.database.create(collection.name, new)
            if target.lexicon:
                collection.set_lexicon(target.lexicon)
            self.progress("Storing", 0, staged.count)
            with effects.storing(collection):
                for sets in staged.batches():
                    self._send(collection, list(as_inserted(sets)), staged.count)
            prunes, done = self.mode == "prune" and effects.stale, self.checkpoint
            pruned = _delete(collection, effects.stale, target.version) if prunes else 0
            training = _train_once(collection) if train else None
        return Loaded(effects.preview, done.inserted, done.updated, 0, training, pruned)

    @contextmanager
    def _written(self, target: Target) -> Iterator[CollectionBackend]:
        """The collection to write to. A replacement is swapped in at the end, or else dropped."""
        if self.mode != "replace":
            yield self.database.collection(self.name)
            return
        incoming = incoming_name(self.name, secrets.token_hex(4))
        try:
            yield self.database.collection(incoming)
            target.swap_in(incoming, target.version)
        except BaseException:
            with suppress(EnfoldError):
                self.database.drop(incoming)
            raise

    def _send(self, collection: CollectionBackend, sets: list[dict[str, Any]], total: int) -> None:
        done, overwrite = self.checkpoint, self.checkpoint.numbering.overwrites
        before = done.inserted

        def sent(_: str, count: float, __: float | None) -> None:
            done.inserted = before + int(count)
            self.progress("Storing", done.stored, total)

        try:
            reply = collection.insert(
                sets, lambda place: f"the set {shown(sets[place]['id'])}: ", sent, overwrite
            )
        except InvalidInput as error:  # Its count of stored sets is of this batch alone.
            raise InvalidInput(str(error).partition(". The first ")[0]) from None
        done.inserted, done.updated = before + reply.inserted, done.updated + reply.updated


def _delete(collection: CollectionBackend, ids: list[str], since: int | None) -> int:
    try:
        return collection.delete(ids, since)
    except TooLarge:
        if (half := len(ids) // 2) == 0:
            raise
        return _delete(collection, ids[:half], since) + _delete(collection, ids[half:], since)


def _train_once(collection: CollectionBackend) -> TrainingReport | str | None:
    """Later the service retrains by itself."""
    try:
        return None if collection.describe().encoder.trained else collection.train()
    except (Conflict, InvalidInput) as reason:
        return str(reason)


def searched_by(service: Backend, searches: Alike) -> Iterator[SearchReply]:
    step = min(MAX_BATCH, HITS_PER_BATCH // max(1, searches.request.limit))
    for start in range(0, len(searches.queries), step):
        some = Alike(searches.request, searches.queries[start : start + step])
        try:
            yield from service.search_batch(some)
        except (InvalidInput, TooCostly):  # One at a time they may fit, or the bad one shows.
            yield from map(service.search, some.requests())
