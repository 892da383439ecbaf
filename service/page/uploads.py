"""Previewing and indexing a file that was dropped on the page. The routes are not part of the API.

The body is the file. The query parameter `asked` holds an `Upload` as JSON.
"""

import asyncio
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from fastapi import FastAPI, Response
from fastapi import Request as HttpRequest
from pydantic import BaseModel

from enfold.corpus.advice import worded
from enfold.corpus.reading import Preview, Reading, UnclearFile
from enfold.schema.base import CollectionName, Request, Token, parse
from enfold.schema.collections import DEFAULT_TEXT_MODEL, Distance, Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.sets import InsertReply
from enfold.service.guard.limits import check_sets
from enfold.service.page.wording import DialogWording
from enfold.service.routes.bodies import read
from enfold.service.runtime import Runtime

if TYPE_CHECKING:
    from enfold.corpus.load import Files

LONGEST_NAME = 60  # characters, which is within any file system's limit in bytes


class Chosen(Request):
    """The settings that the page offers."""

    kind: Literal["token", "text", "vector"] | None = None
    ignore_case: bool | None = None
    metric: Literal["l2", "cosine"] | None = None
    max_distance: Distance | None = None


class Upload(Request):
    filename: Token
    collection: CollectionName | None = None
    settings: Chosen = Chosen()
    reading: Reading = Reading()


class PreviewReply(BaseModel):
    """A file that cannot be read yet is an ordinary outcome: the page then asks how to read it."""

    preview: Preview | None = None
    problem: str | None = None
    columns: list[str]
    options: list[str]  # those that the problem or the warnings advise


def _file_name(given: str) -> str:
    """The reader goes by the name's ending, and quotes the name in its messages."""
    name = Path(given).name[-LONGEST_NAME:]
    return name if name.strip(".") else "upload"


class _Contents(NamedTuple):
    files: "Files"
    preview: Preview
    sets: list[dict[str, Any]]


class _Saved:
    """One file, saved in `folder` for the reader, whose messages must not show that folder."""

    def __init__(self, runtime: Runtime, asked: Upload, content: bytes, folder: str) -> None:
        self._runtime, self._asked, self._folder = runtime, asked, folder
        self._given = asked.settings.model_dump(exclude_none=True)
        self._path = Path(folder, _file_name(asked.filename))
        self._path.write_bytes(content)
        self.wording = DialogWording()

    def _told(self, message: object) -> str:
        return str(message).replace(self._folder + os.sep, "")

    def _read(self) -> _Contents:
        # The readers take long to import, and most services never see an upload.
        from enfold.corpus.load import known_settings, staged_files

        policy, name, settings = self._runtime.policy, self._asked.collection, self._given
        if name:
            settings = known_settings(self._runtime.database, name, settings)
        reading = self._asked.reading.model_copy(update={"most_bytes": policy.max_body_bytes})
        with staged_files([self._path], reading, settings) as (files, staged):
            if files.dump:  # It brings settings and weights that the operator has not allowed.
                raise InvalidInput(f"{self._path}: is a dump; restore it with `enfold index`")
            if staged.count > policy.max_sets:
                raise InvalidInput(
                    f"{self._path}: has {staged.count:,} sets, and the page takes at most "
                    f"{policy.max_sets:,} (ENFOLD_MAX_SETS); load it with `enfold index`"
                )
            check_sets(policy, sets := list(staged.sets()))
            return _Contents(files, staged.preview(), sets)

    def preview(self) -> PreviewReply:
        try:
            seen = self._read().preview
        except InvalidInput as error:
            columns = error.columns if isinstance(error, UnclearFile) else []
            return PreviewReply(
                problem=self._told(error), columns=columns, options=list(self.wording.named)
            )
        seen.warnings = list(map(self._told, seen.warnings))
        seen.faults = list(map(self._told, seen.faults))
        for file in seen.files:
            file.file = self._told(file.file)
        return PreviewReply(
            preview=seen, columns=seen.files[0].columns, options=list(self.wording.named)
        )

    def index(self) -> InsertReply:
        """All of the sets, or none, and then no new collection either."""
        from enfold.corpus.load import settings_for

        database, name = self._runtime.database, self._asked.collection
        if name is None:
            raise InvalidInput("collection: name the collection to fill")
        try:
            contents = self._read()
        except InvalidInput as error:
            raise InvalidInput(self._told(error)) from None
        if name in database.names():
            return database.collection(name).insert(contents.sets)
        settings, policy = settings_for(contents.files, self._given), self._runtime.policy
        if settings["kind"] == "text" and not policy.allows_model(DEFAULT_TEXT_MODEL):
            settings["text_model"], settings["text_revision"] = policy.models[0]
        collection = self._runtime.create(name, parse(Settings, settings))
        try:
            return collection.insert(contents.sets)
        except Exception:
            database.drop(name, only_if_unwritten=True)
            raise


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    turn = asyncio.Lock()  # A file can take many times its size in memory.

    async def handle(
        request: HttpRequest, asked: str, step: Callable[[_Saved], BaseModel]
    ) -> Response:
        upload, content = read(Upload, asked.encode()), await request.body()

        def work() -> BaseModel:
            with tempfile.TemporaryDirectory(prefix="enfold-upload-") as folder:
                saved = _Saved(runtime, upload, content, folder)
                with worded(saved.wording):
                    return step(saved)

        async with turn:
            return await runtime.writing(work)

    @app.post("/page/preview", include_in_schema=False)
    async def preview(request: HttpRequest, asked: str) -> Response:
        return await handle(request, asked, _Saved.preview)

    @app.post("/page/index", include_in_schema=False)
    async def index(request: HttpRequest, asked: str) -> Response:
        return await handle(request, asked, _Saved.index)
