"""Previewing and indexing a file that was dropped on the page. The routes are not part of the API.

The body is the file; or, for several, a line of JSON with their names and sizes, then their bytes.
The query parameter `asked` holds an `Upload` as JSON.
"""

import os
import re
import tempfile
import zipfile
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, ValidationError

from enfold.corpus.advice import worded
from enfold.corpus.known_formats import DOCUMENT_SUFFIXES
from enfold.corpus.load import settings_for, staged_files
from enfold.corpus.modes import Target
from enfold.corpus.reading import Preview, Reading
from enfold.engine.matching.recognising import recognise
from enfold.schema.base import CollectionName, Request, Token, parse
from enfold.schema.collections import Distance, KindName, Preset, Settings
from enfold.schema.errors import InvalidInput, TooLarge
from enfold.service.bodies import read
from enfold.service.guard.limits import check_sets
from enfold.service.page import storing
from enfold.service.page.columns import ShownColumn, columns_of
from enfold.service.page.storing import Incoming, Mode, Outcome, check_new_name
from enfold.service.page.wording import DialogWording
from enfold.service.runtime import Runtime

LONGEST_NAME = 60  # characters, which is within any file system's limit in bytes
PHRASES_IN_TEXTS = 0.3  # Above this share of the distinct elements, texts are suggested.

_LISTING = TypeAdapter(list[tuple[Annotated[Token, Field(max_length=1000)], NonNegativeInt]])
_TWO_WORDS = re.compile(r"[^\W\d_]{2} +[^\W\d_]{2}")


class Chosen(Request):
    """The settings that the page offers."""

    kind: KindName | None = None
    ignore_case: bool | None = None
    preset: Preset | None = None
    language: Literal["en", "de", "es", "fr"] | None = None
    metric: Literal["l2", "cosine"] | None = None
    max_distance: Distance | None = None


class Upload(Request):
    filename: Token
    several: bool = False
    mode: Mode
    collection: CollectionName | None = None
    settings: Chosen = Chosen()
    reading: Reading = Reading()
    agreed: Annotated[tuple[str, ...], Field(strict=False)] = ()  # doubts that the user accepts


class PreviewReply(BaseModel):
    """A file that cannot be read yet is an ordinary outcome: the page then asks how to read it."""

    preview: Preview | None = None
    problem: str | None = None
    forecast: Outcome | None = None  # for a collection that exists
    columns: list[ShownColumn]
    options: list[str]  # those that the problem or the warnings advise


def _file_name(given: str) -> str:
    """The reader goes by the name's ending, and quotes the name in its messages."""
    name = Path(given).name[-LONGEST_NAME:]
    return name if name.strip(".") else "upload"


def _save_several(content: bytes, path: Path) -> None:
    """As an archive, so that their names never become paths on this machine."""
    end = content.find(b"\n") + 1
    try:
        listed = dict(_LISTING.validate_json(content[:end]))
    except ValidationError:
        listed = {}
    if not listed or end + sum(listed.values()) != len(content):
        raise InvalidInput("several: the body must list distinct names with sizes, and hold those")
    with zipfile.ZipFile(path, "w") as archive:
        for name, size in listed.items():
            archive.writestr(name, content[end : (end := end + size)])


def _are_phrases(spellings: Collection[str]) -> bool:
    """People word a phrase in many ways, and a code or a tag in one."""
    phrases = sum(bool(_TWO_WORDS.search(spelling)) for spelling in spellings)
    return phrases > PHRASES_IN_TEXTS * len(spellings)


class _Saved:
    """One file, saved in `folder` for the reader, whose messages must not show that folder."""

    def __init__(self, runtime: Runtime, asked: Upload, content: bytes, folder: str) -> None:
        self._runtime, self._asked, self._folder = runtime, asked, folder
        self._given = asked.settings.model_dump(exclude_none=True)
        self._reading = asked.reading.model_copy(
            update={"most_bytes": runtime.policy.max_body_bytes}
        )
        self._path = Path(folder, _file_name(asked.filename))
        if asked.several:
            self._path = self._path.with_name(self._path.name.replace(".", "_"))  # It is no .pdf.
            _save_several(content, self._path)
        else:
            self._path.write_bytes(content)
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
        database.collection(self._name)  # It has to exist.
        adds = self._asked.mode == "add"
        return Target(database, self._name, self._given, "append" if adds else "prune")

    def _read(self, settings: dict[str, Any]) -> Incoming:
        policy, reading = self._runtime.policy, self._reading
        if settings.get("kind") == "document":  # The dialog has one column to pick for both.
            reading = reading.model_copy(update={"text": reading.elements, "elements": None})
        with staged_files([self._path], reading, settings) as (files, staged):
            if files.dump:  # It brings settings and weights that the operator has not allowed.
                raise InvalidInput(f"{self._path}: is a dump; restore it with `enfold index`")
            if staged.count > policy.max_sets:
                raise InvalidInput(
                    f"{self._path}: has {staged.count:,} sets, and the page takes at most "
                    f"{policy.max_sets:,} (ENFOLD_MAX_SETS); load it with `enfold index`"
                )
            effects = self._target.effects(files.record, staged)
            try:
                check_sets(policy, sets := list(staged.sets()))
            except TooLarge as error:
                cause = str(error).removeprefix("sets: ")
                raise InvalidInput(f"{self._path}: {cause}; load it with `enfold index`") from None
            return Incoming(sets, effects, files, staged.spellings)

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
        if "kind" in settings or not (
            _are_phrases(incoming.spellings) or recognise(incoming.spellings)
        ):
            return incoming
        self.wording.named.clear()
        self._target.settings = settings = settings | {"kind": "text"}
        return self._read(settings)

    @cached_property
    def _columns(self) -> list[ShownColumn]:
        if self._path.suffix.lower() in set(DOCUMENT_SUFFIXES) - {".txt"} or self._asked.several:
            return []
        with worded(DialogWording()):  # Its advice is never shown, so it must name no option.
            return columns_of(self._path, self._reading)

    def preview(self) -> PreviewReply:
        try:
            incoming = self._read_as_suggested()
        except InvalidInput as error:
            options = list(self.wording.named)
            return PreviewReply(problem=self._told(error), columns=self._columns, options=options)
        seen = incoming.effects.preview
        seen.warnings = list(map(self._told, seen.warnings))
        seen.faults = list(map(self._told, seen.faults))
        for file in seen.files:
            file.file = self._told(file.file)
        used, is_new = seen.files[0].columns, self._asked.mode == "new"
        return PreviewReply(
            preview=seen,
            forecast=None if is_new else storing.forecast(incoming, self._target.stored_ids()),
            columns=[one for one in self._columns if one.name in used or not self._reading.header],
            options=list(self.wording.named),
        )

    def index(self) -> Outcome:
        if self._asked.mode == "new":
            check_new_name(self._runtime.database, self._name)
        try:
            incoming = self._read(self._target.settings)
        except InvalidInput as error:
            raise InvalidInput(self._told(error)) from None
        if self._asked.mode != "new":
            if incoming.effects.doubts != list(self._asked.agreed):
                incoming.effects.refuse_doubts("Choose the file again to agree to that.")
            collection = self._runtime.database.collection(self._name)
            return storing.merge(collection, incoming, self._target.version)
        settings, policy = settings_for(incoming.files, self._given), self._runtime.policy
        usual = Settings.model_construct(**settings).completed().text_model
        if usual and not policy.allows_model(usual):
            settings["text_model"], settings["text_revision"] = policy.models[0]
        return storing.store_anew(self._runtime, self._name, parse(Settings, settings), incoming)


def answer(runtime: Runtime, asked: str, content: bytes, stores: bool) -> Outcome | PreviewReply:
    with tempfile.TemporaryDirectory(prefix="enfold-upload-") as folder:
        saved = _Saved(runtime, read(Upload, asked.encode()), content, folder)
        with worded(saved.wording):
            return saved.index() if stores else saved.preview()
