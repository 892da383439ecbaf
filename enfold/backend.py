"""What the engine does, and what a connection to a service does in its place."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from enfold.engine.progress import Progress
from enfold.schema.changes import RenameRequest, UpdateReply
from enfold.schema.collections import (
    CollectionInfo,
    ElementList,
    Rules,
    Settings,
    TrainingReport,
)
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.lexicons import Lexicon, LexiconInfo
from enfold.schema.loads import LastLoad, LoadState
from enfold.schema.overlap import OverlapReply, OverlapRequest
from enfold.schema.saved import MatchReply, MatchRequest, SavedSearch, SearchPage
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchReply
from enfold.schema.sets import (
    ElementsRequest,
    EmbedReply,
    InsertReply,
    ListRequest,
    SetPage,
    StoredSet,
)


class CollectionBackend(Protocol):
    def describe(self) -> CollectionInfo: ...

    def change_rules(self, rules: Rules) -> CollectionInfo: ...

    def set_lexicon(self, lexicon: Lexicon) -> LexiconInfo: ...

    def lexicon(self) -> Lexicon: ...

    def delete_lexicon(self) -> bool: ...

    def insert(
        self,
        sets: Iterable[Any],
        where: Callable[[int], str] = ...,
        progress: Progress = ...,
        overwrite: bool = ...,
    ) -> InsertReply:
        """`where` names the set at a place for an error message, up to its field."""

    def update_sets(self, edits: Iterable[Any]) -> UpdateReply: ...

    def get(self, id: str) -> StoredSet: ...

    def delete(self, ids: Sequence[str], unchanged_since: int | None = ...) -> int: ...

    def delete_where(
        self, conditions: dict[str, Any], unchanged_since: int | None = ...
    ) -> int: ...

    def delete_one(self, id: str) -> None: ...

    def load_state(self) -> LoadState: ...

    def note_load(self, load: LastLoad) -> LoadState: ...

    def list_sets(self, request: ListRequest) -> SetPage: ...

    def compare(self, request: CompareRequest) -> Comparison: ...

    def list_elements(self, request: ElementsRequest) -> ElementList: ...

    def embed(self, sets: Sequence[Any]) -> EmbedReply: ...

    def embed_overlap(self, request: OverlapRequest) -> OverlapReply: ...

    def save_search(self, id: str, fields: Mapping[str, Any]) -> SavedSearch: ...

    def get_search(self, id: str) -> SavedSearch: ...

    def delete_search(self, id: str) -> None: ...

    def list_searches(self, request: ListRequest) -> SearchPage: ...

    def match(self, request: MatchRequest) -> MatchReply: ...

    def train(self, progress: Progress = ..., weights: bytes | None = ...) -> TrainingReport: ...


class Backend(Protocol):
    def create(self, name: str, settings: Settings) -> CollectionBackend: ...

    def collection(self, name: str) -> CollectionBackend:
        """If there is none, this or the first use of it raises `NotFound`."""

    def names(self) -> list[str]: ...

    def describe_all(self) -> list[CollectionInfo]: ...

    def drop(self, name: str) -> None: ...

    def rename(self, name: str, request: RenameRequest) -> CollectionInfo: ...

    def search(self, request: SearchRequest) -> SearchReply: ...

    def search_batch(self, requests: Sequence[SearchRequest]) -> list[SearchReply]: ...

    def backup(self, folder: Path) -> None: ...

    def close(self) -> None: ...
