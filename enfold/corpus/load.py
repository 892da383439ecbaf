"""Loading files into a collection. All are checked first; then their sets are stored in batches."""

import json
import secrets
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import xxhash
from filelock import Timeout
from pydantic import BaseModel

from enfold.backend import Backend
from enfold.corpus.advice import option, use
from enfold.corpus.documents.gathering import plan_documents
from enfold.corpus.dump import Dump
from enfold.corpus.formats import pieces
from enfold.corpus.formats.sources import unpacked
from enfold.corpus.modes import Effects, Mode, Numbering, Target, incoming_name, record_of
from enfold.corpus.plans import FilePlan, make_plans
from enfold.corpus.reading import Preview, Reading
from enfold.corpus.staging import Staged
from enfold.engine.collection import LocalCollection
from enfold.engine.collection.bulk import BulkWriter, embedded, store_terms
from enfold.engine.database import LocalDatabase
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.progress import Progress, silent
from enfold.engine.segments.segment import encode_here
from enfold.engine.vocabulary import RefusedKey
from enfold.engine.writing.workers import HERE, Workers
from enfold.index.allowance import start_numba
from enfold.schema.base import Named, fold_case, parse, shown
from enfold.schema.collections import Settings, TrainingReport
from enfold.schema.errors import Conflict, InvalidInput
from enfold.schema.files import replacing
from enfold.schema.loads import LastLoad
from enfold.schema.sets import InsertReply

STAGING_FORMAT = 1
_UNPACKED = "unpacked"
_OF_THE_MODEL = frozenset({"text_model", "text_revision", "text_prompt"})

Announce = Callable[[Preview], None]
Database = TypeVar("Database", bound=Backend)


@dataclass
class Files:
    """Opened and understood, and not yet read."""

    plans: list[FilePlan]
    reading: Reading
    settings: Settings  # by which elements are checked
    dump: Dump | None = None

    @classmethod
    def open(
        cls, paths: Sequence[Path], reading: Reading, known: dict[str, Any], scratch: Path
    ) -> "Files":
        """`known` holds the settings that the collection has, or is to have."""
        if documents := plan_documents(paths, reading, known, scratch):
            return cls([documents[0]], reading, documents[1])
        sources = unpacked(paths, scratch, reading.most_bytes)
        dump = next(filter(None, map(Dump.of, sources)), None)
        if dump is None:
            plans, settings = make_plans(sources, reading, known)
            return cls(plans, reading, settings)
        if len(sources) > 1 or reading.named or reading.skip or reading.skip_bad_rows:
            raise InvalidInput(f"{dump.source.name}: a dump is restored alone and whole")
        return cls([dump.plan()], reading, dump.header.settings, dump)

    def under(self, given: dict[str, Any], device: str) -> "Files":
        """A dump is embedded again if the settings name another model than its own."""
        if not (self.dump and self.settings.text_model and given.keys() & _OF_THE_MODEL):
            return self
        dump = self.dump.under(parse(Settings, settings_for(self, given)), device)
        return replace(self, plans=[dump.plan()], dump=dump)

    def stage(self, folder: Path, workers: Workers = HERE, progress: Progress = silent) -> Staged:
        staged = Staged(self.plans, self.reading, self.settings, folder, workers, progress)
        if self.dump:
            self.dump.check(staged.count, staged.spellings)
        return staged

    @property
    def record(self) -> LastLoad | None:
        """How they read, unless they are a dump."""
        return None if self.dump else record_of(self.plans, lambda: self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides what the staged pieces hold."""
        code = (STAGING_FORMAT, version("enfold"), pieces.PIECE_BYTES)
        checked_by = self.settings.model_dump(include={"kind", "ignore_case", "metric", "dtype"})
        checks = (checked_by, self.reading.model_dump())
        files = [(plan.source.digest(), plan.tables.description, plan.shape) for plan in self.plans]
        return xxhash.xxh3_128_hexdigest(json.dumps([code, checks, files]).encode())


Opener = Callable[[dict[str, Any], Path], Files]
"""Takes the last two arguments of `Files.open`."""


@contextmanager
def staged_from(
    opener: Opener, known: dict[str, Any], workers: Workers = HERE, progress: Progress = silent
) -> Iterator[tuple[Files, Staged]]:
    """In a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="enfold-") as folder:
        files = opener(known, Path(folder))
        yield files, files.stage(Path(folder), workers, progress)


def staged_files(
    paths: Sequence[Path],
    reading: Reading,
    known: dict[str, Any],
    workers: Workers = HERE,
    progress: Progress = silent,
) -> AbstractContextManager[tuple[Files, Staged]]:
    return staged_from(partial(Files.open, paths, reading), known, workers, progress)


def preview(
    paths: Sequence[Path], reading: Reading, settings: dict[str, Any] | None = None
) -> Preview:
    """Reads and checks the files as `Load` does, and stores nothing."""
    with staged_files(paths, reading, settings or {}) as (_, staged):
        return staged.preview()


class Checkpoint(BaseModel):
    """How far a load has come. It is written after each commit, and a batch may be stored twice."""

    uid: str = ""  # of the collection
    version: int = 0  # that it had reached
    asked: str = ""  # the mode, with any settings that it depends on
    numbering: Numbering = Numbering()
    replaced_version: int | None = None  # of the collection to replace, when the load began
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0

    @property
    def stored(self) -> int:
        return self.inserted + self.updated + self.unchanged

    def after(self, count: int, reply: InsertReply) -> "Checkpoint":
        """With a batch of `count` sets more."""
        counts = {
            "inserted": self.inserted + reply.inserted,
            "updated": self.updated + reply.updated,
            "unchanged": self.unchanged + count - reply.inserted - reply.updated,
        }
        return self.model_copy(update=counts)


class Loaded(NamedTuple):
    preview: Preview
    inserted: int
    updated: int
    resumed_after: int  # sets that an earlier run had stored
    training: TrainingReport | str | None  # a text says why it failed; None if it was not due
    pruned: int = 0


def train_if_due(collection: LocalCollection, progress: Progress) -> TrainingReport | str | None:
    if collection.snapshot().trained and not collection.outgrown:
        return None
    try:
        return collection.train(progress)
    except (Conflict, InvalidInput) as reason:
        return str(reason)


def settings_for(files: Files, given: dict[str, Any]) -> dict[str, Any]:
    """Those of a collection that is made for these files."""
    if files.dump is None:
        if files.settings.holds == "vectors under l2" and given.get("max_distance") is None:
            raise InvalidInput(
                f"vectors need {option('max_distance')}, the greatest that matches; or "
                f"{use('metric', 'cosine')}"
            )
        return {"kind": files.settings.kind} | given
    dumped = files.settings.model_dump()
    for name in sorted(given.keys() - _OF_THE_MODEL - {"min_similarity"}):
        if given[name] != dumped[name]:
            raise InvalidInput(
                f"{name}: the dump has {dumped[name]!r}, and brings its own settings"
            )
    if given.get("text_model", dumped["text_model"]) != dumped["text_model"]:
        dumped["text_revision"] = None
        if files.dump.embeds_again:
            dumped["text_prompt"] = None
    if files.dump.embeds_again:
        dumped["dim"] = None
    return dumped | given


@dataclass
class BaseLoad(ABC, Generic[Database]):
    """Makes the collection if need be. If it exists, only the settings given must agree."""

    database: Database
    name: str
    given: dict[str, Any] = field(default_factory=dict)
    workers: Workers = HERE
    progress: Progress = silent
    mode: Mode | None = None
    force: bool = False
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    is_sync: bool = False

    @property
    def skips_unchanged(self) -> bool:
        return self.is_sync or self.mode == "prune"

    def run(
        self,
        paths: Sequence[Path],
        reading: Reading,
        announce: Announce = lambda preview: None,
        train: bool = True,
    ) -> Loaded:
        return self.run_on(partial(Files.open, paths, reading), announce, train)

    @abstractmethod
    def run_on(self, opener: Opener, announce: Announce, train: bool) -> Loaded:
        """`announce` is called before the first set is stored."""

    def _decide(self, target: Target, files: Files, staged: Staged, announce: Announce) -> Effects:
        resumed = self.checkpoint.numbering if self.checkpoint.uid else None
        effects = target.effects(files.record, staged, resumed)
        if not self.force:
            effects.refuse_doubts()
        self.checkpoint.numbering = effects.numbering
        announce(effects.preview)
        return effects


@dataclass
class Load(BaseLoad[LocalDatabase]):
    """Bad input stores nothing. After any other stop, an equal load goes on where this one was."""

    def __post_init__(self) -> None:
        self._written = parse(Named, {"name": self.name}).name  # the collection that it writes to
        self._asked = json.dumps([self.mode, self.given], sort_keys=True) if self.mode else ""
        self._home, self._lock = self.database.staging(self.name)

    def run_on(self, opener: Opener, announce: Announce, train: bool) -> Loaded:
        with self._turn() as scratch:
            if self.mode == "replace":
                self._written = incoming_name(self.name, self._mark())
            target = Target(self.database, self.name, self.given, self.mode)
            files = opener(target.settings, scratch)
            files = files.under(self.given, self.database.config.device)
            with self._staging(self._home / files.fingerprint), self._swapping(target):
                return self._load(target, files, announce, train)

    @contextmanager
    def _turn(self) -> Iterator[Path]:
        """Loads into one collection share a folder, and so take turns. Yields one to unpack to."""
        lock, scratch = self._lock, self._home / _UNPACKED
        try:
            turn = lock.acquire(blocking=False)
        except Timeout:
            self.progress("Waiting for another load", 0, None)
            turn = lock.acquire()
            self.progress("Waiting for another load", 1, 1)
        with turn:
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch)
                with suppress(OSError):  # It stays while there is a load to resume.
                    self._home.rmdir()

    def _mark(self) -> str:
        """The data folder's own. Hosts that share a database do not take turns."""
        if not (path := self._home.with_name(f".{self.name}.mark")).exists():
            with replacing(path) as file:
                file.write(secrets.token_hex(4).encode())
        return path.read_text()

    @contextmanager
    def _swapping(self, target: Target) -> Iterator[None]:
        """A replacement is built beside the old collection, which is searched until it is whole."""
        if self.mode == "replace" and not self.checkpoint.uid:
            self.checkpoint = Checkpoint(replaced_version=target.version)
            if self._existing():  # what a load of other files has left
                self.database.drop(self._written)
        yield
        if self.mode == "replace":
            done, self.checkpoint = self.checkpoint, Checkpoint()
            target.swap_in(self._written, done.replaced_version)

    def _existing(self) -> LocalCollection | None:
        exists = self._written in self.database.names()
        return self.database.collection(self._written) if exists else None

    @contextmanager
    def _staging(self, folder: Path) -> Iterator[None]:
        """Keeps the files' pieces in `folder`, which an earlier load may have begun to fill.

        That load's checkpoint is followed only if the collection still holds the sets it stored.
        """
        self._folder = folder
        for other in self._home.iterdir():
            if other.name not in (folder.name, _UNPACKED):
                shutil.rmtree(other)
        folder.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            saved = Checkpoint.model_validate_json((folder / "checkpoint").read_bytes())
            head = collection.snapshot().head if (collection := self._existing()) else None
            is_held = head and head.uid == saved.uid and head.version >= saved.version
            if is_held and saved.asked == self._asked:
                self.checkpoint = saved
        try:
            yield
        except InvalidInput:
            shutil.rmtree(folder)
            raise
        shutil.rmtree(folder)

    def _reach(self, **changes: Any) -> None:
        self.checkpoint = self.checkpoint.model_copy(update=changes)
        with replacing(self._folder / "checkpoint") as file:
            file.write(self.checkpoint.model_dump_json().encode())

    def _load(self, target: Target, files: Files, announce: Announce, train: bool) -> Loaded:
        existing, resumed_after = self._existing(), self.checkpoint.stored
        head = existing.snapshot().head if existing else None
        if head and files.dump and head.version and not self.checkpoint.uid:
            raise InvalidInput(
                f"the collection {self._written} exists; a dump is restored into a new one, so "
                "pass --collection with another name, or --replace"
            )
        given = self.given if files.dump else target.settings
        settings = None if head and not files.dump else parse(Settings, settings_for(files, given))
        staged = files.stage(self._folder, self.workers, self.progress)
        effects = self._decide(target, files, staged, announce)
        if effects.preview.preset:
            settings = parse(Settings, settings_for(files, target.settings))
        resumes = bool(self.checkpoint.uid)

        if settings is None or (existing and resumes):
            collection = self.database.collection(self._written)
        else:
            dumped_model = files.dump.model_for(settings) if files.dump else None
            collection = self.database.create(self._written, settings, dumped_model)
        collection.follower.encode = self.workers.encode
        try:
            self._prepare(collection, files, staged, made=existing is None)
            if target.lexicon and not files.dump:
                collection.set_lexicon(target.lexicon)
            train = train and (not files.dump or files.dump.embeds_again)
            before_training = train and not collection.snapshot().trained
            with effects.storing(collection):
                self._store(collection, staged, before_training, resumes)
            prunes = self.mode == "prune" and effects.stale
            pruned = collection.delete(effects.stale, target.version) if prunes else 0
            training = train_if_due(collection, self.progress) if train else None
            collection.tidy()
            collection.reclaim_soon()
        finally:
            collection.follower.encode = encode_here
        done = self.checkpoint
        return Loaded(effects.preview, done.inserted, done.updated, resumed_after, training, pruned)

    def _prepare(
        self, collection: LocalCollection, files: Files, staged: Staged, made: bool
    ) -> None:
        """Stores what the sets will refer to."""
        head = collection.snapshot().head
        self._reach(uid=head.uid, asked=self._asked)
        try:
            if files.dump and not head.version:
                files.dump.begin(collection)
            store_terms(collection, staged.spellings, self.workers, self.progress)
        except (RefusedKey, Conflict) as error:
            if made:
                self.database.drop(self._written, only_if_unwritten=True)
            if not isinstance(error, RefusedKey):
                raise
            text = next(text for text in staged.spellings if error.key in (text, fold_case(text)))
            raise InvalidInput(f"{staged.where_is(text)}: {shown(text)} {error}") from None

    def _store(
        self, collection: LocalCollection, staged: Staged, before_training: bool, resumes: bool
    ) -> None:
        start, overwrites = self.checkpoint.stored, self.checkpoint.numbering.overwrites
        skips = self.skips_unchanged
        writer = BulkWriter(collection, self.database.store, overwrites, resumes, skips)
        self.progress("Storing", start, staged.count)
        if not isinstance(kind := collection.kind, DocumentKind):
            batches = staged.prepared(writer.prepared, start)
        else:
            embed = partial(embedded, kind, collection.snapshot().head.settings.dim)
            documents = map(writer.with_stored_vectors, staged.batches(start))
            batches = map(writer.prepared, self.workers.map(embed, documents, "device"))
        with ThreadPoolExecutor(1) as beside:
            for batch in batches:
                self.checkpoint = self.checkpoint.after(len(batch.batch), writer.write(batch))
                self._reach(version=max(writer.version, self.checkpoint.version))
                self.progress("Storing", self.checkpoint.stored, staged.count)
                beside.submit(start_numba)  # SQL leaves the interpreter free for it.
        self.progress("Encoding", 0, None)
        writer.index(before_training)
        writer.finish()
        self.progress("Encoding", 1, 1)
