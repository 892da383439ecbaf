"""What `index` and `join` do with `--url`. Files are read here; sets and queries go over HTTP."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from enfold.backend import Backend, CollectionBackend
from enfold.corpus.load import Announce, BaseLoad, Loaded, Opener, settings_for, staged_from
from enfold.corpus.modes import Target, delete_all, incoming_name
from enfold.corpus.staging import as_inserted
from enfold.schema.base import parse, shown
from enfold.schema.collections import Settings, TrainingReport
from enfold.schema.errors import Conflict, EnfoldError, Forbidden, InvalidInput, TooCostly
from enfold.schema.search import MAX_BATCH, Alike
from enfold.schema.search_reply import SearchReply
from enfold.schema.sets import InsertReply

HITS_PER_BATCH = 100_000  # what a service allows by default


class Sending(BaseLoad[Backend]):
    """A load into a service. It cannot resume: run again, it sends every set again."""

    def run_on(self, opener: Opener, announce: Announce, train: bool) -> Loaded:
        target = Target(self.database, self.name, self.given, self.mode)
        staging = staged_from(opener, target.settings, self.workers, self.progress)
        with staging as (files, staged), self._written(target) as collection:
            if files.dump:
                raise InvalidInput("--url: a dump is restored where the data is; use --data there")
            is_new = target.version is None or self.mode == "replace"
            effects = self._decide(target, files, staged, announce)
            if is_new:
                settings = parse(Settings, settings_for(files, target.settings))
                self.database.create(collection.name, settings)
            if target.lexicon:
                collection.set_lexicon(target.lexicon)
            self.progress("Storing", 0, staged.count)
            with effects.storing(collection):
                for sets in staged.batches():
                    self._send(collection, list(as_inserted(sets)), staged.count)
            prunes, done = self.mode == "prune" and effects.stale, self.checkpoint
            pruned = delete_all(collection, effects.stale, target.version) if prunes else 0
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
        before, overwrite = self.checkpoint, self.checkpoint.numbering.overwrites

        def sent(_: str, count: float, __: float | None) -> None:
            self.checkpoint = before.after(int(count), InsertReply(inserted=0, updated=0))
            self.progress("Storing", self.checkpoint.stored, total)

        def where(place: int) -> str:
            return f"the set {shown(sets[place]['id'])}: "

        try:
            reply = collection.insert(sets, where, sent, overwrite, self.skips_unchanged)
        except InvalidInput as error:  # Its count of stored sets is of this batch alone.
            raise InvalidInput(str(error).partition(". The first ")[0]) from None
        self.checkpoint = before.after(len(sets), reply)


def _train_once(collection: CollectionBackend) -> TrainingReport | str | None:
    """Later the service retrains by itself."""
    try:
        return None if collection.describe().encoder.trained else collection.train()
    except Forbidden:  # A key with a filter leaves the shared encoder to the service.
        return None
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
