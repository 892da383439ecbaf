"""A data folder and its collections. The service, the library and the command line all use this."""

import atexit
import logging
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from enfold.engine import access, budget, forks
from enfold.engine.collection import LocalCollection, reembedding, repair
from enfold.engine.config import Config
from enfold.engine.keys import Keys
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.kinds.terms.texts import TextKind
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.kinds.vectors.kind import VectorKind
from enfold.engine.parallel import cores
from enfold.engine.progress import Progress, silent
from enfold.engine.protocols import Kind, weights_of
from enfold.engine.search.plan import plan_search
from enfold.engine.search.prepare import Search
from enfold.engine.search.results import at_fault
from enfold.engine.search.run import Batch, Trace, run, search_for
from enfold.engine.search.scope import written_since
from enfold.engine.search.views import view_of
from enfold.engine.segments.generations import Generations
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.backup import back_up
from enfold.engine.storage.scans import Reclaimed
from enfold.engine.storage.sqlite import SQLiteStore
from enfold.engine.storage.store import Store
from enfold.engine.storage.transaction import Head, no_such_collection
from enfold.engine.swaps import across_swaps, retried
from enfold.engine.upkeep import Upkeep
from enfold.engine.verdicts.keeping import KeptVerdicts
from enfold.engine.verdicts.search import search_documents
from enfold.engine.writing.replacing import check_swap
from enfold.model.gpu.driver import gpu_of, names_gpu
from enfold.schema.base import gc_paused
from enfold.schema.changes import RenameRequest
from enfold.schema.collections import RULE_NAMES, CollectionInfo, Settings
from enfold.schema.errors import (
    Conflict,
    EnfoldError,
    InvalidInput,
    NotFound,
    StorageError,
    TooCostly,
)
from enfold.schema.search import Alike, Searches, SearchRequest, runs_of
from enfold.schema.search_reply import SearchReply

QUICK_SECONDS = 0.002  # that a search may keep the event loop from other requests

_parsed: Callable[[bytes], SearchReply] = SearchReply.__pydantic_validator__.validate_json

log = logging.getLogger("enfold")


def refuse_other_settings(collection: str, settings: Settings, wanted: dict[str, Any]) -> None:
    have = settings.model_dump()
    # Defaults follow from the kind, and rules' from other settings, so the cause comes first.
    for name in sorted(wanted, key=lambda name: (name != "kind", name in RULE_NAMES)):
        value = have[name] | wanted[name] if name == "encoder" else wanted[name]  # may be a part
        if value != have[name] and (name, value) != ("dim", None):
            raise Conflict(
                f"{name}: the collection {collection} exists with {have[name]!r}, not {value!r}; "
                "use the same settings or another name"
            )


def _open_store(config: Config, folder: Path) -> Store:
    if config.database_url is None:
        return SQLiteStore(folder)
    from enfold.engine.storage.postgres import PostgresStore

    return PostgresStore(config.database_url.get_secret_value())


@across_swaps
def _with_snapshot(
    collection: LocalCollection, id: int, version: int
) -> tuple[LocalCollection, Snapshot]:
    """`version` is the latest of the collection that has this `id`."""
    return collection, collection.snapshot(version if collection.id == id else None)


class LocalDatabase(Keys, forks.Inherited):
    collection_type: Callable[..., LocalCollection] = LocalCollection

    def __init__(self, config: Config, indexes: str = "index") -> None:
        """`indexes` is the folder of the saved segments, within the data folder."""
        if names_gpu(config.device):
            gpu_of(config.device)  # One that is not there fails now, before anything is written.
        self.config = config
        self.observers: list[Callable[[Trace], None]] = []  # of each pass
        self._folder = config.data.expanduser().absolute()
        self._indexes = self._folder / indexes
        self.store = _open_store(config, self._folder)
        self._written_since = partial(written_since, self.store)
        self._closed = False
        self._start()
        with forks.busy:
            forks.inherited.add(self)
        atexit.register(self.close)

    def _start(self) -> None:
        self._open: dict[str, LocalCollection] = {}
        self._opening = threading.Lock()
        self._upkeep = (Upkeep("compaction"), Upkeep("training"))
        self._verdicts = KeptVerdicts(self.store, self.config)

    def after_fork_in_child(self) -> None:
        """The parent's threads are gone, and may have held locks, so collections open afresh."""
        self._start()

    def _kind(self, settings: Settings, model_digest: str | None) -> Kind:
        if settings.kind == "text":
            return TextKind(settings, model_digest, self.config.device)
        if settings.kind == "document":
            return DocumentKind(settings, model_digest, self.config.device)
        if settings.kind == "vector":
            return VectorKind(settings, self.config.device)
        return TokenKind(settings)

    def _cache_folder(self, head: Head) -> Path:
        return self._indexes / head.uid

    def _latest(self, name: str) -> tuple[int, int]:
        if self._closed:
            raise StorageError("the database is closed; open it again")
        if not access.current().sees_collection(name):
            raise no_such_collection(name)
        try:
            return self.store.latest(name)
        except NotFound:
            self._open.pop(name, None)
            raise

    def _collection(self, name: str, id: int) -> LocalCollection:
        """The one with this id, unless another has taken its name since."""
        collection = self._open.get(name)
        if collection is not None and collection.id == id:
            return collection
        with self._opening, self.store.read() as transaction:
            head = transaction.head(name)
            collection = self._open.get(name)
            if collection is None or collection.id != head.id:
                for renamed in [held for held in list(self._open.values()) if held.id == head.id]:
                    self._open.pop(renamed.name, None)
                kinds = Generations(partial(self._kind, head.settings, head.model_digest), head)
                folder = self._cache_folder(head)
                collection = self._open[name] = self.collection_type(
                    self.store,
                    head,
                    kinds,
                    folder,
                    self.config,
                    self._upkeep,
                    self.collection,
                    self._verdicts,
                )
            return collection

    def collection(self, name: str) -> LocalCollection:
        return self._collection(name, self._latest(name)[0])

    def names(self) -> list[str]:
        with self.store.read() as transaction:
            return transaction.names()

    def describe_all(self) -> list[CollectionInfo]:
        described = []
        for name in self.names():
            with suppress(NotFound):  # dropped meanwhile
                described.append(self.collection(name).describe())
        return described

    def create(
        self, name: str, settings: Settings, dumped_model: str | None = None
    ) -> LocalCollection:
        """Harmless if it exists with these settings. To restore a dump, give its model's digest."""
        demands, settings = settings.demands(), settings.completed()
        with self.store.read() as transaction:
            head = transaction.find(name)
        if head is None:
            encoder, model_digest = self._kind(settings, dumped_model).start(settings)
            with self.store.write() as transaction:
                if (head := transaction.find(name)) is None:
                    head = transaction.create(name, settings, model_digest)
                    transaction.add_encoder(head, weights_of(encoder, trained=False))
        refuse_other_settings(name, head.settings, demands)
        return self.collection(name)

    def drop(self, name: str, only_if_unwritten: bool = False) -> None:
        with self.store.write() as transaction:
            head = transaction.head(name)
            if only_if_unwritten and head.version:
                return
            transaction.drop(head)
        self._forget(head)
        staged, lock = self.staging(name)
        if staged.exists():
            with suppress(Timeout), lock.acquire(blocking=False):  # A load under way needs them.
                shutil.rmtree(staged, ignore_errors=True)

    def staging(self, name: str) -> tuple[Path, BaseFileLock]:
        """Where a load keeps the sets that it has read, and the lock that it holds meanwhile."""
        return self._folder / "loads" / name, FileLock(self._folder / "loads" / f".{name}.lock")

    def _forget(self, dropped: Head) -> None:
        self._open.pop(dropped.name, None)
        shutil.rmtree(self._cache_folder(dropped), ignore_errors=True)

    def rename(self, name: str, request: RenameRequest) -> CollectionInfo:
        """In one transaction, so that the new name never lacks a collection."""
        if request.to == name:
            raise InvalidInput(f"to: {name} has that name already; give another")
        if collection := self._open.get(name):
            with suppress(NotFound):
                collection.tidy()  # Whoever opens it under its new name then loads a saved index.
        with self.store.write() as transaction:
            # Finding a name locks it, and taking the two in order rules out a deadlock.
            found = {either: transaction.find(either) for either in sorted((name, request.to))}
            head, replaced = transaction.head(name), found[request.to]
            if replaced:
                check_swap(transaction, replaced, head, request)
            transaction.rename(head, request.to, replaced)
        self._open.pop(name, None)
        if replaced:
            self._forget(replaced)
        renamed = self.collection(request.to)
        renamed.train_soon()
        return renamed.describe()

    def remove_orphaned_indexes(self) -> None:
        """Removes this host's indexes of collections that another host has dropped."""
        folders = set(self._indexes.glob("*"))
        with self.store.read() as transaction:
            folders -= {self._cache_folder(transaction.head(name)) for name in transaction.names()}
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    def wait_until_ready(self, stopping: threading.Event | None = None) -> None:
        """A database in one process is ready at once. A front waits for its shards."""

    def check(self, name: str, progress: Progress = silent) -> repair.Findings:
        return repair.check(self.store, self.collection(name), progress)

    def mend_vectors(self, name: str, progress: Progress = silent) -> dict[str, int]:
        arguments = (self.store, self.collection(name), self.config.device, progress)
        return retried(lambda: reembedding.mend_vectors(*arguments), after=Reclaimed)

    def backup(self, folder: Path, progress: Progress = silent) -> None:
        if self._closed:
            raise StorageError("the database is closed; open it again")
        back_up(self.store, folder.expanduser().absolute(), progress)

    def _observe(self, trace: Trace, collection: LocalCollection) -> None:
        collection.watch(trace)
        for observer in self.observers:
            observer(trace)

    def _current(self, name: str) -> tuple[LocalCollection, Snapshot]:
        """All that a search needs. No later swap can take it away."""
        id, version = self._latest(name)
        collection = self._open.get(name)
        if collection and collection.id == id and (snapshot := collection.follower.ready(version)):
            return collection, view_of(snapshot, access.current().filter)
        budget.current().check_may_wait()
        return _with_snapshot(self._collection(name, id), id, version)

    def _answer(self, snapshot: Snapshot, searches: list[Search], preparing: float) -> Trace:
        if isinstance(snapshot.kind, DocumentKind):  # A batch hands over such searches one by one.
            return search_documents(searches[0], snapshot, preparing, self._verdicts)
        return run(searches, snapshot, preparing)

    def _run(
        self, request: SearchRequest, collection: LocalCollection, snapshot: Snapshot
    ) -> Trace:
        with forks.busy, budget.limited(self.config.search_seconds):
            started = perf_counter()
            search = search_for(plan_search(request, snapshot), snapshot, self._written_since)
            trace = self._answer(snapshot, [search], perf_counter() - started)
            self._observe(trace, collection)
        return trace

    def traced(self, request: SearchRequest) -> Trace:
        return self._run(request, *self._current(request.collection))

    def search(self, request: SearchRequest) -> SearchReply:
        return _parsed(self.traced(request).replies[0])

    def search_if_quick(self, request: SearchRequest, nbytes: float) -> bytes | None:
        """The reply's JSON; or None, as soon as the search would wait or has taken too long."""
        if not self.store.is_local or request.collection not in self._open:
            return None
        hurried = budget.Budget(min(QUICK_SECONDS, self.config.search_seconds), nbytes)
        hurried.may_wait = False
        try:
            with hurried:
                collection, snapshot = self._current(request.collection)
                if snapshot.head.settings.metric:  # Vectors are verified with no look at the clock.
                    return None
                return self._run(request, collection, snapshot).replies[0]
        except (budget.WouldWait, TooCostly):
            return None

    def search_batch_json(self, searches: Searches) -> list[bytes]:
        """In the order of the searches."""
        by_collection: dict[str, tuple[list[Alike], list[int]]] = {}
        count = 0
        for alike in runs_of(searches):
            runs, places = by_collection.setdefault(alike.request.collection, ([], []))
            runs.append(alike)
            places += range(count, count := count + len(alike.queries))
        replies, limits = [b""] * count, (self.config.search_seconds, self.config.device)
        for name, (runs, places) in by_collection.items():
            collection, snapshot = self._current(name)
            batch, answered = Batch(snapshot, self._written_since, *limits, cores()), iter(places)
            try:
                with forks.busy:
                    for trace in batch.map(partial(self._answer, snapshot), runs):
                        self._observe(trace, collection)
                        for reply, place in zip(trace.replies, answered, strict=False):
                            replies[place] = reply
            except EnfoldError as error:
                raise type(error)(f"searches[{places[at_fault(error)]}]: {error}") from None
        return replies

    def search_batch(self, searches: Searches) -> list[SearchReply]:
        replies = self.search_batch_json(searches)
        with gc_paused():
            return list(map(_parsed, replies))

    def close(self) -> None:
        """Stops training, and saves the index so that the next opening is quick."""
        if self._closed:
            return
        atexit.unregister(self.close)
        for upkeep in self._upkeep:
            upkeep.stop()
        self._closed = True
        for collection in list(self._open.values()):
            try:
                collection.reclaim()
                collection.tidy()
            except NotFound:
                continue
            except (OSError, EnfoldError) as error:
                log.warning("the index of %s was not saved: %s", collection.name, error)
        self._open.clear()
        self.store.close()
