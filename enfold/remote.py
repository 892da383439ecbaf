"""Enfold over HTTP. It loads neither the engine nor torch, FAISS or NumPy."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from pydantic_core import to_json

from enfold.engine.progress import Progress, silent
from enfold.schema.base import Model, parse, shown
from enfold.schema.changes import RenameRequest, UpdateReply, checked_edits
from enfold.schema.collections import (
    CollectionInfo,
    CollectionList,
    ElementList,
    Rules,
    Settings,
    TrainingReport,
)
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.errors import EnfoldError, InvalidInput, TooLarge
from enfold.schema.keys import KeyInfo, KeyList, KeyRequest, NewKey
from enfold.schema.lexicons import Lexicon, LexiconInfo
from enfold.schema.loads import LastLoad, LoadState
from enfold.schema.overlap import OverlapReply, OverlapRequest
from enfold.schema.saved import MatchReply, MatchRequest, SavedSearch, SearchPage
from enfold.schema.search import Alike, SearchRequest
from enfold.schema.search_reply import BatchReply, SearchReply
from enfold.schema.sets import (
    DeleteReply,
    ElementsRequest,
    EmbedReply,
    InsertReply,
    ListRequest,
    NewSet,
    SetPage,
    StoredSet,
)
from enfold.schema.verdicts import (
    CorrectedPoint,
    Correction,
    ReviewReply,
    ReviewRequest,
    StoredCorrection,
)
from enfold.transport import Transport, encoded

BATCH_SETS = 50_000
BATCH_BYTES = 16 << 20
TEXT_WEIGHT = 128  # A document is embedded while the client waits, so it fills a batch sooner.


def _encoded_sets(sets: Iterable[Any], where: Callable[[int], str]) -> Iterator[tuple[bytes, int]]:
    """Each with the bytes that it counts for.

    Refuses here what the service could not: an id in two batches, or what JSON would blur.
    """
    places: dict[str, int] = {}
    for place, fields in enumerate(sets):
        try:
            if not isinstance(fields, dict):
                raise ValueError(
                    f"id: a set is an object with id and elements, not {shown(fields)}"
                )
            new = parse(NewSet, fields)
            if (first := places.setdefault(new.id, place)) != place:
                earlier = where(first).rstrip(".: ")
                raise ValueError(f"id: {earlier} has {shown(new.id)} too; give each set its own")
            piece = encoded(new)
        except ValueError as error:
            raise InvalidInput(f"{where(place)}{error}") from None
        yield piece, len(piece) + (TEXT_WEIGHT * len(new.text) if type(new.text) is str else 0)


class _Insertion:
    """Sends sets in batches, which shrink until they fit the service's limits."""

    def __init__(
        self, post: Callable[[bytes], InsertReply], where: Callable[[int], str], progress: Progress
    ) -> None:
        self._post, self._where, self._progress = post, where, progress
        self._most_sets = BATCH_SETS
        self._sent = self._inserted = self._updated = 0

    def run(self, sets: Iterable[Any]) -> InsertReply:
        batch: list[bytes] = []
        size = 0
        try:
            for piece, weight in _encoded_sets(sets, self._where):
                if batch and (len(batch) >= self._most_sets or size + weight > BATCH_BYTES):
                    self._send(batch)
                    batch, size = [], 0
                batch.append(piece)
                size += weight
            self._send(batch)
        except EnfoldError as error:
            if self._sent:
                raise type(error)(f"{error}. The first {self._sent:,} sets were stored") from None
            raise
        return InsertReply(inserted=self._inserted, updated=self._updated)

    def _send(self, batch: list[bytes]) -> None:
        try:
            reply = self._post(b",".join(batch))
        except TooLarge:
            if len(batch) < 2:
                raise
            self._most_sets = min(self._most_sets, (len(batch) + 1) // 2)
            while batch:
                size = self._most_sets
                self._send(batch[:size])
                batch = batch[size:]
            return
        except InvalidInput as error:
            raise InvalidInput(re.sub(r"^sets\[(\d+)\]\.", self._placed, str(error))) from None
        self._sent += len(batch)
        self._inserted += reply.inserted
        self._updated += reply.updated
        self._progress("Sending", self._sent, None)

    def _placed(self, in_batch: re.Match[str]) -> str:
        return self._where(self._sent + int(in_batch[1]))


class RemoteCollection:
    def __init__(self, transport: Transport, name: str) -> None:
        self._call, self._write = transport.call, partial(transport.call, writes=True)
        self.name, self._path = name, f"collections/{name}"

    def _path_of(self, things: str, id: str) -> str:
        # An id of dots would otherwise be a step up the path, to the collection itself.
        return f"{self._path}/{things}/{quote(id, safe='').replace('.', '%2E')}"

    def _list(self, what: str, reply: type[Model], asked: ListRequest | ElementsRequest) -> Model:
        fields = {name: value for name, value in vars(asked).items() if value is not None}
        query = urlencode(
            fields | {name: encoded(fields[name]) for name in fields.keys() & {"filter"}}
        )
        return self._call("GET", f"{self._path}/{what}?{query}", reply)

    def describe(self) -> CollectionInfo:
        return self._call("GET", self._path, CollectionInfo)

    def change_rules(self, rules: Rules) -> CollectionInfo:
        return self._write("PATCH", self._path, CollectionInfo, rules)

    def set_lexicon(self, lexicon: Lexicon) -> LexiconInfo:
        return self._write("PUT", f"{self._path}/lexicon", LexiconInfo, to_json(lexicon))

    def compare(self, request: CompareRequest) -> Comparison:
        return self._call("POST", f"{self._path}/compare", Comparison, request)

    def lexicon(self) -> Lexicon:
        return self._call("GET", f"{self._path}/lexicon", Lexicon)

    def delete_lexicon(self) -> bool:
        return bool(self._write("DELETE", f"{self._path}/lexicon", DeleteReply).deleted)

    def insert(
        self,
        sets: Iterable[Any],
        where: Callable[[int], str] = "sets[{}].".format,
        progress: Progress = silent,
        overwrite: bool = True,
        skip_unchanged: bool = False,
    ) -> InsertReply:
        """`where` names the set at a place for an error message, up to its field."""
        options = {} if overwrite else {"overwrite": False}
        options |= {"skip_unchanged": True} if skip_unchanged else {}
        fields = encoded({"collection": self.name, **options})

        def post(batch: bytes) -> InsertReply:
            body = b'%s,"sets":[%s]}' % (fields[:-1], batch)
            return self._write("POST", "containment/insert", InsertReply, body)

        return _Insertion(post, where, progress).run(sets)

    def update_sets(self, edits: Iterable[Any]) -> UpdateReply:
        body = {"collection": self.name, "sets": checked_edits(edits)}
        return self._write("POST", "containment/update", UpdateReply, body)

    def get(self, id: str) -> StoredSet:
        return self._call("GET", self._path_of("sets", id), StoredSet)

    def delete(self, ids: Sequence[str], unchanged_since: int | None = None) -> int:
        return self._delete({"ids": ids}, unchanged_since)

    def delete_where(self, conditions: dict[str, Any], unchanged_since: int | None = None) -> int:
        return self._delete({"filter": conditions}, unchanged_since)

    def _delete(self, chosen: dict[str, Any], unchanged_since: int | None) -> int:
        if unchanged_since is not None:
            chosen["unchanged_since"] = unchanged_since
        body = {"collection": self.name} | chosen
        return self._write("POST", "containment/delete", DeleteReply, body).deleted

    def delete_one(self, id: str) -> None:
        self._write("DELETE", self._path_of("sets", id), DeleteReply)

    def load_state(self) -> LoadState:
        return self._call("GET", f"{self._path}/load", LoadState)

    def note_load(self, load: LastLoad) -> LoadState:
        return self._call("PUT", f"{self._path}/load", LoadState, load)

    def list_sets(self, request: ListRequest) -> SetPage:
        return self._list("sets", SetPage, request)

    def list_elements(self, request: ElementsRequest) -> ElementList:
        return self._list("elements", ElementList, request)

    def embed(self, sets: Sequence[Any]) -> EmbedReply:
        body = {"collection": self.name, "sets": sets}
        return self._call("POST", "containment/embed", EmbedReply, body)

    def embed_overlap(self, request: OverlapRequest) -> OverlapReply:
        return self._call("POST", "overlap/embed", OverlapReply, request)

    def save_search(self, id: str, fields: Mapping[str, Any]) -> SavedSearch:
        return self._write("PUT", self._path_of("searches", id), SavedSearch, fields)

    def get_search(self, id: str) -> SavedSearch:
        return self._call("GET", self._path_of("searches", id), SavedSearch)

    def delete_search(self, id: str) -> None:
        self._write("DELETE", self._path_of("searches", id), DeleteReply)

    def list_searches(self, request: ListRequest) -> SearchPage:
        return self._list("searches", SearchPage, request)

    def match(self, request: MatchRequest) -> MatchReply:
        return self._call("POST", "containment/match", MatchReply, request)

    def review(self, request: ReviewRequest) -> ReviewReply:
        return self._call("POST", "containment/review", ReviewReply, request)

    def set_verdict(self, correction: Correction) -> StoredCorrection:
        return self._write("PUT", f"{self._path}/verdicts", StoredCorrection, correction)

    def delete_verdict(self, corrected: CorrectedPoint) -> None:
        self._write("DELETE", f"{self._path}/verdicts", DeleteReply, corrected)

    def train(self, progress: Progress = silent, weights: bytes | None = None) -> TrainingReport:
        body = b"" if weights is None else b'{"weights":"%s"}' % b64encode(weights)
        # The service bounds the time that training takes.
        return self._write("POST", f"{self._path}/train", TrainingReport, body, patient=True)


class RemoteDatabase:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._call = transport, transport.call

    def create(self, name: str, settings: Settings) -> RemoteCollection:
        # Repeating it is harmless, so it is retried as a read is.
        self._call("PUT", f"collections/{name}", CollectionInfo, settings)
        return self.collection(name)

    def collection(self, name: str) -> RemoteCollection:
        """If there is none, the first use of it raises `NotFound`."""
        return RemoteCollection(self._transport, name)

    def describe_all(self) -> list[CollectionInfo]:
        return self._call("GET", "collections", CollectionList).collections

    def drop(self, name: str) -> None:
        self._call("DELETE", f"collections/{name}", DeleteReply, writes=True)

    def rename(self, name: str, request: RenameRequest) -> CollectionInfo:
        body = request.model_dump(exclude_defaults=True)
        return self._call("POST", f"collections/{name}/rename", CollectionInfo, body, writes=True)

    def search(self, request: SearchRequest) -> SearchReply:
        return self._call("POST", "containment/search", SearchReply, request)

    def search_batch(self, searches: Alike) -> list[SearchReply]:
        body = {"searches": searches.requests()}
        return self._call("POST", "containment/search/batch", BatchReply, body).results

    def create_key(self, request: KeyRequest) -> NewKey:
        return self._call("POST", "keys", NewKey, request.model_dump(mode="json"), writes=True)

    def keys(self) -> list[KeyInfo]:
        return self._call("GET", "keys", KeyList).keys

    def delete_key(self, id: str) -> None:
        self._call("DELETE", f"keys/{id}", DeleteReply, writes=True)

    def backup(self, folder: Path) -> None:
        raise InvalidInput(
            "backup: a connection cannot reach the service's database; run `enfold backup` "
            "on its host, or with its ENFOLD_DATABASE_URL"
        )

    def close(self) -> None:
        self._transport.close()
