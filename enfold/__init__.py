"""Enfold answers "which stored sets contain my set?" for tokens, texts and vectors.

>>> db = enfold.open("enfold-data")  # or enfold.connect("http://127.0.0.1:8000")
>>> baskets = db.create_collection("baskets")
>>> baskets.insert([{"id": "1", "elements": ["milk", "eggs"]}])
InsertReply(inserted=1, updated=0)
>>> baskets.search(["milk"]).hits[0].id
'1'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from enfold.awaited import AsyncCollection, AsyncDatabase, connect_async
    from enfold.facade import Collection, Database, connect
    from enfold.local import open
    from enfold.schema.changes import UpdateReply
    from enfold.schema.collections import CollectionInfo, StoredElement, TrainingReport
    from enfold.schema.comparing import Comparison
    from enfold.schema.errors import (
        Conflict,
        EnfoldError,
        Forbidden,
        InvalidInput,
        ModelUnavailable,
        NotFound,
        Overloaded,
        StorageError,
        TooCostly,
        TooLarge,
        Unauthorized,
        Unavailable,
        Unreachable,
    )
    from enfold.schema.keys import KeyInfo, NewKey
    from enfold.schema.lexicons import Concept, LexiconInfo
    from enfold.schema.overlap import OverlapReply
    from enfold.schema.saved import MatchReply, SavedSearch, SearchPage
    from enfold.schema.search_reply import Hit, SearchReply
    from enfold.schema.sets import EmbedReply, InsertReply, SetPage, StoredSet
    from enfold.schema.verdicts import ReviewReply, ReviewRow, StoredCorrection

__all__ = [
    "AsyncCollection",
    "AsyncDatabase",
    "Collection",
    "CollectionInfo",
    "Comparison",
    "Concept",
    "Conflict",
    "Database",
    "EmbedReply",
    "EnfoldError",
    "Forbidden",
    "Hit",
    "InsertReply",
    "InvalidInput",
    "KeyInfo",
    "LexiconInfo",
    "MatchReply",
    "ModelUnavailable",
    "NewKey",
    "NotFound",
    "OverlapReply",
    "Overloaded",
    "ReviewReply",
    "ReviewRow",
    "SavedSearch",
    "SearchPage",
    "SearchReply",
    "SetPage",
    "StorageError",
    "StoredCorrection",
    "StoredElement",
    "StoredSet",
    "TooCostly",
    "TooLarge",
    "TrainingReport",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "UpdateReply",
    "connect",
    "connect_async",
    "open",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """A name is loaded when it is first used, so that `connect` never loads the engine."""
        if name not in __all__:
            raise AttributeError(f"module 'enfold' has no attribute {name!r}")
        # The facade has every type that its methods return.
        for source in ("local",) if name == "open" else ("schema.errors", "facade", "awaited"):
            if value := getattr(import_module(f"enfold.{source}"), name, None):
                globals()[name] = value
                return value


def __dir__() -> list[str]:
    return __all__
