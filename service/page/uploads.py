"""Previewing and indexing a file that was dropped on the page. The routes are not part of the API.

The body is as files.py says. The query parameter `asked` holds an `Upload` as JSON.
"""

import os
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import xxhash
from pydantic import BaseModel, Field

from enfold.corpus.advice import worded
from enfold.corpus.known_formats import DOCUMENT_SUFFIXES
from enfold.corpus.load import settings_for, staged_files
from enfold.corpus.modes import Target
from enfold.corpus.reading import Preview, Reading
from enfold.schema.base import CollectionName, Request, Token, parse
from enfold.schema.collections import Distance, KindName, Preset, Settings
from enfold.schema.errors import Conflict, EnfoldError, InvalidInput, NotFound, TooLarge
from enfold.service.bodies import read
from enfold.service.guard.limits import check_sets
from enfold.service.page import storing
from enfold.service.page.columns import ShownColumn, columns_of
from enfold.service.page.files import save
from enfold.service.page.storing import Existing, Forecast, Incoming, Mode, Outcome, check_new_name
from enfold.service.page.suggesting import are_from_fixed_list, are_worded
from enfold.service.page.wording import DialogWording, in_dialog
from enfold.service.runtime import Runtime


class Chosen(Request):
    """The settings that the page offers."""

    kind: KindName | None = None
    ignore_case: bool | None = None
    preset: Preset | None = None
    language: Literal["en", "de", "es", "fr"] | None = None
    metric: Literal["l2", "cosine"] | None = None
    max_distance: Distance | None = None


class Upload(Request):
    id: Annotated[Token, Field(max_length=64)] | None = None  # the same if it is sent again
    filename: Token
    several: bool = False
    mode: Mode
    collection: CollectionName | None = None
    settings: Chosen = Chosen()
    reading: Reading = Reading()
    agreed: Annotated[tuple[str, ...], Field(strict=False)] = ()  # doubts that the user accepts
    existing: Existing = "update"


class PreviewReply(BaseModel):
    """A file that cannot be read yet is an ordinary outcome: the page then asks how to read it."""

    preview: Preview | None = None
    problem: str | None = None
    forecast: Forecast | None = None  # for a collection that exists
    is_fixed_list: bool = False  # which is why tokens are suggested
    columns: list[ShownColumn]
    options: list[str]  # those that the problem or the warnings advise


class _Saved:
    """An upload, saved in `folder` for the reader, whose messages must not show that folder."""

    def __init__(self, runtime: Runtime, asked: Upload, content: bytes, folder: str) -> None:
        self._runtime, self._asked, self._folder = runtime, asked, folder
        self._given = asked.settings.model_dump(exclude_none=True)
        self._reading = asked.reading.model_copy(
            update={"most_bytes": runtime.policy.max_body_bytes}
        )
        self._paths = save(content, asked.filename, asked.several, Path(folder))
        self._digest = xxhash.xxh3_128_hexdigest(content)
        self._is_fixed_list = False
        self.wording = DialogWording()

    def _told(self, message: object) -> str:
        return str(message).replace(self._folder + os.sep, "")

    @property
    def _name(self) -> str:
        if self._asked.collection is None:
            raise InvalidInput("collection: name the collection to fill")
        return self._asked.collection

    @cached_property
    def _target(self) -> Target:
        database = self._runtime.database
        if self._asked.mode == "new":
            return Target(None, "", self._given)
        if self._name not in database.names():
            raise NotFound(f"There is no collection called {self._name}. Choose another.")
        adds = self._asked.mode == "add"
        return Target(database, self._name, self._given, "append" if adds else "prune")

    def _read(self, settings: dict[str, Any]) -> Incoming:
        policy, reading, name = self._runtime.policy, self._reading, self._asked.filename
        if settings.get("kind") == "document":  # The dialog has one column to pick for both.
            reading = reading.model_copy(update={"text": reading.elements, "elements": None})
        with staged_files(self._paths, reading, settings) as (files, staged):
            if files.dump:  # It brings settings and weights that the operator has not allowed.
                raise InvalidInput(f"{name}: is a dump; restore it with `enfold index`")
            if staged.count > policy.max_sets:
                raise InvalidInput(
                    f"{name}: has {staged.count:,} sets, and the page takes at most "
                    f"{policy.max_sets:,} (ENFOLD_MAX_SETS); load it with `enfold index`"
                )
            effects = self._target.effects(files.record, staged)
            try:
                check_sets(policy, sets := list(staged.sets()))
            except TooLarge as error:
                cause = str(error).removeprefix("sets: ")
                raise InvalidInput(f"{name}: {cause}; load it with `enfold index`") from None
            return Incoming(sets, effects, files, staged.spellings, self._asked.id, self._digest)

    def _holds_documents(self) -> bool:
        columns = {column.name: column for column in self._columns}
        picked = columns.get(self._reading.elements or ("" if "elements" in columns else "text"))
        return picked is not None and picked.is_prose

    def _read_as_suggested(self) -> Incoming:
        """As the kind that the elements suggest, unless the kind is settled."""
        settings = self._target.settings
        if "kind" not in settings and self._holds_documents():
            settings = settings | {"kind": "document"}
        incoming = self._read(settings)
        if "kind" in settings or not incoming.spellings or not are_worded(incoming.spellings):
            return incoming
        sets = [fields["elements"] for fields in incoming.sets]
        self._is_fixed_list = are_from_fixed_list(incoming.effects.preview.files[0], sets)
        if self._is_fixed_list:
            return incoming
        self.wording.named.clear()
        self._target.settings = settings = settings | {"kind": "text"}
        return self._read(settings)

    @cached_property
    def _columns(self) -> list[ShownColumn]:
        """Of the first file."""
        path, is_archive = self._paths[0], self._asked.several and len(self._paths) == 1
        if path.suffix.lower() in set(DOCUMENT_SUFFIXES) - {".txt"} or is_archive:
            return []
        with worded(DialogWording()):  # Its advice is never shown, so it must name no option.
            return columns_of(path, self._reading)

    def preview(self) -> PreviewReply:
        try:
            incoming = self._read_as_suggested()
        except InvalidInput as error:
            problem, options = in_dialog(self._told(error)), list(self.wording.named)
            return PreviewReply(problem=problem, columns=self._columns, options=options)
        seen = incoming.effects.preview
        seen.warnings = list(map(self._told, seen.warnings))
        seen.faults = list(map(self._told, seen.faults))
        for file in seen.files:
            file.file = self._told(file.file)
        used, is_new = seen.files[0].columns, self._asked.mode == "new"
        return PreviewReply(
            preview=seen,
            forecast=None if is_new else self._forecast(incoming, self._stored(incoming.ids)),
            is_fixed_list=self._is_fixed_list,
            columns=[one for one in self._columns if one.name in used or not self._reading.header],
            options=list(self.wording.named),
        )

    def _stored(self, ids: list[str]) -> storing.Stored:
        return storing.stored_in(self._runtime.database, self._name, ids)

    def _forecast(self, incoming: Incoming, stored: storing.Stored) -> Forecast:
        return storing.forecast(self._name, self._asked.mode, incoming, stored)

    def index(self) -> Outcome:
        """An upload that is stored already gets the reply that it got then."""
        if earlier := self._stored([]).outcome_of(self._asked.id):
            return earlier
        try:
            return self._store_anew() if self._asked.mode == "new" else self._merge()
        except (Conflict, InvalidInput) as error:
            if earlier := self._stored([]).outcome_of(self._asked.id):  # by another process
                return earlier
            error.args = (self._told(error),)
            raise

    def _merge(self) -> Outcome:
        asked, incoming = self._asked, self._read(self._target.settings)
        stored = self._stored(incoming.ids)
        if (doubts := self._forecast(incoming, stored).doubts) != list(asked.agreed):
            raise Conflict("\n".join([f"{self._name} has changed since the preview.", *doubts]))
        collection = self._runtime.database.collection(self._name)
        existing = asked.existing if asked.mode == "add" else "overwrite"
        return storing.merge(collection, incoming, stored, existing, self._target.version)

    def _store_anew(self) -> Outcome:
        check_new_name(self._runtime.database, self._name)
        incoming = self._read(self._target.settings)
        settings, policy = settings_for(incoming.files, self._given), self._runtime.policy
        usual = Settings.model_construct(**settings).completed().text_model
        if usual and not policy.allows_model(usual):
            settings["text_model"], settings["text_revision"] = policy.models[0]
        return storing.store_anew(self._runtime, self._name, parse(Settings, settings), incoming)


def answer(runtime: Runtime, asked: str, content: bytes, stores: bool) -> Outcome | PreviewReply:
    try:
        with tempfile.TemporaryDirectory(prefix="enfold-upload-") as folder:
            saved = _Saved(runtime, read(Upload, asked.encode()), content, folder)
            with worded(saved.wording):
                return saved.index() if stores else saved.preview()
    except EnfoldError as error:
        error.args = (in_dialog(str(error)),)
        raise
