"""What `open` and `connect` both return. Keyword arguments are the fields of the HTTP requests."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from inspect import getdoc
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, Unpack
from uuid import UUID

from enfold.backend import Backend, CollectionBackend, pages
from enfold.inputs import is_table, plain_sets, several, table_sets, with_plain_filter
from enfold.schema.base import Named, Request, parse
from enfold.schema.changes import DeleteRequest, RenameRequest, UpdateReply
from enfold.schema.collections import (
    CollectionInfo,
    RuleKeywords,
    Rules,
    Settings,
    StoredElement,
    TrainingReport,
)
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.errors import InvalidInput
from enfold.schema.keys import KeyInfo, KeyRequest, NewKey, OneKey
from enfold.schema.lexicons import Concept, Lexicon, LexiconInfo
from enfold.schema.options import options_of
from enfold.schema.overlap import OverlapReply, OverlapRequest
from enfold.schema.plain import plain
from enfold.schema.saved import MatchReply, MatchRequest, SavedSearch, SearchPage, SearchToSave
from enfold.schema.search import ELEMENT_LISTS, Alike, SearchKeywords, SearchRequest
from enfold.schema.search_reply import Hit, SearchReply
from enfold.schema.sets import (
    MAX_PAGE,
    ElementsRequest,
    EmbedReply,
    EmbedRequest,
    InsertReply,
    ListRequest,
    OneSet,
    SetPage,
    StoredSet,
)
from enfold.schema.verdicts import (
    CorrectedPoint,
    Correction,
    ReviewReply,
    ReviewRequest,
    ReviewRow,
    StoredCorrection,
    Verdict,
)

Method = TypeVar("Method", bound=Callable[..., Any])


def _documenting(model: type[Request]) -> Callable[[Method], Method]:
    """Lists the model's options in the docstring of a method that takes them as keywords."""

    def document(method: Method) -> Method:
        lines = (f"    {name}: {one.description}" for name, one in options_of(model).items())
        method.__doc__ = "\n".join([getdoc(method) or "", "", "Keywords:", *lines])
        return method

    return document


def _checked_page_size(size: int) -> int:
    if type(size) is not int or not 1 <= size <= MAX_PAGE:
        raise InvalidInput(f"page_size: must be a whole number from 1 to {MAX_PAGE:,}")
    return size


class Collection:
    """Get one from `Database.collection` or `Database.create_collection`. It is thread-safe."""

    def __init__(self, engine: Backend, name: str) -> None:
        self._engine, self._name = engine, name

    def __repr__(self) -> str:
        return f"<enfold.Collection {self._name}>"

    @property
    def name(self) -> str:
        return self._name

    @property
    def _backend(self) -> CollectionBackend:
        return self._engine.collection(self._name)

    def info(self) -> CollectionInfo:
        """The settings, the number of sets and the encoder."""
        return self._backend.describe()

    @_documenting(Rules)
    def update(self, /, **rules: Unpack[RuleKeywords]) -> CollectionInfo:
        """Changes matching rules. Nothing is indexed again."""
        return self._backend.change_rules(parse(Rules, rules))

    def set_lexicon(self, concepts: Iterable[dict[str, Any] | Concept]) -> LexiconInfo:
        """Replaces the collection's own lexicon. Nothing is indexed again.

        Each concept is `{"name", "synonyms", "broader", "made_from"}`, and needs only its name.
        """
        lexicon = parse(Lexicon, {"concepts": list(several(concepts, "concepts"))})
        return self._backend.set_lexicon(lexicon)

    def compare(self, /, asked: str | int, stored: str | int, **options: Any) -> Comparison:
        """Whether a query's element would match a stored one, and by which rule or veto."""
        fields = options | {"asked": asked, "stored": stored}
        return self._backend.compare(parse(CompareRequest, fields))

    def lexicon(self) -> list[Concept]:
        """The collection's own concepts, without those of the built-in lexicons."""
        return self._backend.lexicon().concepts

    def delete_lexicon(self) -> bool:
        """Returns whether there was one."""
        return self._backend.delete_lexicon()

    def insert(
        self,
        sets: Any,
        *,
        id: str = "id",
        elements: str = "elements",
        text: str = "text",
        overwrite: bool = True,
        skip_unchanged: bool = False,
    ) -> InsertReply:
        """Adds or replaces sets, each `{"id", "elements", "metadata"}`: all of them, or none.

        A document has `text` in place of `elements`. It also takes `StoredSet`s, or a pandas,
        Polars or Arrow table. In a table, `id` and `elements` or `text` name two columns, and the
        others are metadata. Without `overwrite`, an id that is stored already is a `Conflict`.
        With `skip_unchanged`, a set that is stored just so is neither written nor counted.

        Over HTTP a large insert goes in batches, and that holds for each batch. An error then
        says how many sets were stored.
        """
        if is_table(sets):
            columns = {"elements": elements, "text": text}
            field = "text" if self.info().kind == "document" else "elements"
            for other in columns.keys() - {field}:
                if columns[other] != other:
                    raise InvalidInput(f"{other}: name this collection's column with {field}=...")
            sets = table_sets(sets, id, field, columns[field])
        elif (id, elements, text) != ("id", "elements", "text"):
            raise InvalidInput(
                "sets: id, elements and text name the columns of a table, and this is none"
            )
        else:
            sets = plain_sets(sets)
        return self._backend.insert(sets, overwrite=overwrite, skip_unchanged=skip_unchanged)

    def update_sets(self, edits: Iterable[dict[str, Any]]) -> UpdateReply:
        """Edits sets in place, each by `{"id", "add", "remove", "metadata"}`: all, or none.

        `metadata` is a JSON merge patch. No edit is lost to another that is made meanwhile.
        """
        return self._backend.update_sets(plain_sets(edits))

    def get(self, id: str | int | UUID) -> StoredSet:
        return self._backend.get(parse(OneSet, {"id": id}).id)

    def delete(self, id: str | int | UUID) -> None:
        """Raises `NotFound` if there is no such set."""
        self._backend.delete_one(parse(OneSet, {"id": id}).id)

    def _deletion(self, **fields: Any) -> DeleteRequest:
        return parse(DeleteRequest, with_plain_filter({"collection": self._name} | fields))

    def delete_many(
        self, ids: Iterable[str | int | UUID], *, unchanged_since: int | None = None
    ) -> int:
        """Returns how many sets it deleted. Those written after `unchanged_since` stay."""
        request = self._deletion(ids=list(several(ids, "ids")), unchanged_since=unchanged_since)
        return self._backend.delete(request.ids or (), request.unchanged_since)

    def delete_where(self, filter: dict[str, Any], *, unchanged_since: int | None = None) -> int:
        """Deletes the sets whose metadata matches, and counts them. An empty filter is refused."""
        request = self._deletion(filter=filter or {}, unchanged_since=unchanged_since)
        return self._backend.delete_where(request.filter or {}, request.unchanged_since)

    def sets(self, *, limit: int = 100, cursor: str | None = None) -> SetPage:
        """A page of the stored sets, in the order of insertion."""
        return self._backend.list_sets(parse(ListRequest, {"limit": limit, "cursor": cursor}))

    def iter_sets(self, *, page_size: int = 1000) -> Iterator[StoredSet]:
        """Every stored set, fetched a page at a time. Pages shrink to fit a service's budget."""
        for page in pages(self._backend.list_sets, _checked_page_size(page_size)):
            yield from page.sets

    def elements(
        self, like: str = "", *, limit: int = 20, filter: Mapping[str, Any] | None = None
    ) -> list[StoredElement]:
        """Stored elements that start with `like` or resemble it, with counts and similarities."""
        fields = with_plain_filter({"like": like, "limit": limit, "filter": filter})
        return self._backend.list_elements(parse(ElementsRequest, fields)).elements

    @_documenting(SearchRequest)
    def search(
        self, /, elements: Iterable[Any] | None = None, **options: Unpack[SearchKeywords]
    ) -> SearchReply:
        """The sets that contain `elements`; or, with `relation="within"`, that they contain."""
        return self._engine.search(self._request(elements, options))

    def _request(self, elements: Iterable[Any] | None, options: Mapping[str, Any]) -> SearchRequest:
        fields = {**options, "collection": self._name, "elements": elements}
        if elements is None:
            del fields["elements"]
        return parse(SearchRequest, with_plain_filter(fields))

    def iter_hits(
        self,
        /,
        elements: Iterable[Any] | None = None,
        *,
        page_size: int = 1000,
        **options: Unpack[SearchKeywords],
    ) -> Iterator[Hit]:
        """Every hit of a search, best first, fetched a page at a time. Options are `search`'s."""
        for name in sorted({"limit", "closest"} & options.keys()):
            raise InvalidInput(f"{name}: iter_hits gives every hit; use search for the first few")
        request = self._request(elements, {**options, "limit": _checked_page_size(page_size)})
        while True:
            reply = self._engine.search(request)
            yield from reply.hits
            if reply.next_cursor is None:
                return
            request = request.model_copy(update={"cursor": reply.next_cursor})

    def search_batch(
        self, /, queries: Iterable[Iterable[Any]], **options: Unpack[SearchKeywords]
    ) -> list[SearchReply]:
        """One search for each query, all with the same options, which are those of `search`."""
        searches = Alike.checked(self._request([], options), several(queries, "queries"))
        return self._engine.search_batch(searches)

    def save_search(
        self,
        /,
        id: str | int | UUID,
        elements: Iterable[Any] = (),
        **options: Unpack[SearchKeywords],
    ) -> SavedSearch:
        """Stores a search for `match`, in place of any that has this id. Options are `search`'s."""
        fields = with_plain_filter({"elements": elements, **options})
        request = parse(SearchToSave, fields)
        # Reading it may have used up an iterator.
        fields |= {name: getattr(request, name) for name in fields.keys() & ELEMENT_LISTS}
        return self._backend.save_search(parse(OneSet, {"id": id}).id, fields)

    def get_search(self, id: str | int | UUID) -> SavedSearch:
        return self._backend.get_search(parse(OneSet, {"id": id}).id)

    def delete_search(self, id: str | int | UUID) -> None:
        """Raises `NotFound` if there is no such search."""
        self._backend.delete_search(parse(OneSet, {"id": id}).id)

    def searches(self, *, limit: int = 100, cursor: str | None = None) -> SearchPage:
        """A page of the saved searches, in the order of their ids."""
        return self._backend.list_searches(parse(ListRequest, {"limit": limit, "cursor": cursor}))

    def iter_searches(self, *, page_size: int = 1000) -> Iterator[SavedSearch]:
        """Every saved search, fetched a page at a time."""
        for page in pages(self._backend.list_searches, _checked_page_size(page_size)):
            yield from page.searches

    def match(
        self,
        elements: Iterable[Any] | None = None,
        metadata: dict[str, Any] | None = None,
        *,
        text: str | None = None,
    ) -> MatchReply:
        """The saved searches that would find this set, or this document's text. Stores nothing."""
        content = {"elements": elements, "text": text}
        fields = {name: value for name, value in content.items() if value is not None}
        fields |= {"collection": self._name, "metadata": plain(metadata)}
        return self._backend.match(parse(MatchRequest, fields))

    def review(
        self,
        points: Iterable[str],
        *,
        filter: Mapping[str, Any] | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> ReviewReply:
        """A page of the documents, in the order of insertion, with their verdicts on the points."""
        fields = {"collection": self._name, "points": list(several(points, "points"))}
        options = with_plain_filter({"filter": filter, "limit": limit, "cursor": cursor})
        return self._backend.review(parse(ReviewRequest, fields | options))

    def iter_review(
        self,
        points: Iterable[str],
        *,
        filter: Mapping[str, Any] | None = None,
        page_size: int = 100,
    ) -> Iterator[ReviewRow]:
        """Every document's verdicts on the points, fetched a page at a time."""
        points, cursor = list(several(points, "points")), None
        while True:
            page = self.review(points, filter=filter, limit=page_size, cursor=cursor)
            yield from page.rows
            if (cursor := page.next_cursor) is None:
                return

    def set_verdict(self, id: str | int | UUID, point: str, verdict: Verdict) -> StoredCorrection:
        """Corrects a document's verdict on a point, until the document's text changes."""
        fields = {"id": id, "point": point, "verdict": verdict}
        return self._backend.set_verdict(parse(Correction, fields))

    def delete_verdict(self, id: str | int | UUID, point: str) -> None:
        """Takes a correction back. Raises `NotFound` if there is none."""
        self._backend.delete_verdict(parse(CorrectedPoint, {"id": id, "point": point}))

    def embed(self, sets: Iterable[Iterable[Any]]) -> EmbedReply:
        """The code of each set. A subset's code is nowhere greater than its superset's."""
        fields = {"collection": self._name, "sets": list(several(sets, "sets"))}
        return self._backend.embed(parse(EmbedRequest, fields).sets)

    def embed_overlap(
        self, /, sets: Iterable[Iterable[Any]], s: int, **options: Any
    ) -> OverlapReply:
        """Signed vectors, whose inner product is 0 for sets that share fewer than `s` tokens."""
        fields = {"collection": self._name, "sets": list(several(sets, "sets")), "s": s}
        return self._backend.embed_overlap(parse(OverlapRequest, options | fields))

    def train(self, *, weights: str | os.PathLike[str] | None = None) -> TrainingReport:
        """Trains a new encoder, and keeps it if it leaks less. Answers do not change.

        With `weights`, a file from `enfold.model.save`, it serves those instead.
        """
        try:
            given = None if weights is None else Path(weights).read_bytes()
        except (OSError, TypeError) as error:
            raise InvalidInput(f"weights: must be a file from enfold.model.save; {error}") from None
        return self._backend.train(weights=given)


class Database:
    """A data folder, from `enfold.open`, or a running service, from `enfold.connect`."""

    def __init__(self, engine: Backend) -> None:
        self._engine = engine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @_documenting(Settings)
    def create_collection(self, /, name: str, **settings: Any) -> Collection:
        """Repeating this with the same settings is harmless."""
        self._engine.create(parse(Named, {"name": name}).name, parse(Settings, settings))
        return Collection(self._engine, name)

    def collection(self, name: str) -> Collection:
        """Raises `NotFound` if there is no such collection."""
        self._engine.collection(parse(Named, {"name": name}).name).describe()
        return Collection(self._engine, name)

    def collections(self) -> list[CollectionInfo]:
        return self._engine.describe_all()

    def drop_collection(self, name: str) -> None:
        self._engine.drop(parse(Named, {"name": name}).name)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies all collections, as they are at one moment, into a new data folder.

        Writes may go on. A connection cannot do this; run `enfold backup` beside the service.
        """
        if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
            raise InvalidInput("path: must name a new or empty folder")
        self._engine.backup(Path(path))

    def rename_collection(
        self,
        name: str,
        to: str,
        *,
        replace: bool = False,
        unchanged_since: int | None = None,
        force: bool = False,
    ) -> Collection:
        """With `replace`, it takes the place of the collection `to`. No search of that fails.

        Unless forced, that is a `Conflict` if `to` was written to after this one was created, or
        after the version `unchanged_since`.
        """
        fields = {"replace": replace, "unchanged_since": unchanged_since, "force": force}
        request = parse(RenameRequest, {"to": to} | fields)
        self._engine.rename(parse(Named, {"name": name}).name, request)
        return Collection(self._engine, to)

    def create_key(
        self,
        name: str,
        *,
        access: Literal["read", "write"] = "read",
        collections: Iterable[str] | None = None,
        filter: Mapping[str, Any] | None = None,
        expires: date | str | None = None,
        id: str | None = None,
    ) -> NewKey:
        """A key that sees only these collections, and in them only the sets that pass the filter.

        The reply's `key` is the secret, which cannot be read again.
        """
        patterns = None if collections is None else list(several(collections, "collections"))
        scope = {"access": access, "collections": patterns, "filter": filter, "expires": expires}
        request = parse(KeyRequest, with_plain_filter({"name": name, "id": id} | scope))
        return self._engine.create_key(request)

    def keys(self) -> list[KeyInfo]:
        return self._engine.keys()

    def delete_key(self, id: str) -> None:
        """Once this returns, no service takes the key. Raises `NotFound` if there is none."""
        self._engine.delete_key(parse(OneKey, {"id": id}).id)

    def close(self) -> None:
        """Writes are on disk without it. It also happens when the process ends."""
        self._engine.close()


def connect(
    url: str, *, key: str | None = None, timeout: float | None = 120, retries: int = 3
) -> Database:
    """A running service, with the methods, types and exceptions that `enfold.open` gives.

    `key` defaults to ENFOLD_API_KEY, then ENFOLD_READ_KEY. `timeout` is the seconds to wait for
    each reply. A request that fails in passing is sent up to `retries` more times, where that
    is safe. Nothing is sent until the first call.
    """
    from enfold.remote import RemoteDatabase  # `open` does without the HTTP libraries.
    from enfold.transport import Transport

    return Database(RemoteDatabase(Transport(url, key, timeout, retries)))
