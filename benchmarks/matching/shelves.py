"""Collections in which each text is a set of its own, and has itself as its id."""

import gzip
import json
from collections.abc import Iterable
from typing import Any

import enfold
from benchmarks.corpora import FOLDER


def read(path: str) -> Any:
    return json.loads(gzip.decompress((FOLDER / path).read_bytes()))


def shelf(
    db: enfold.Database, name: str, texts: Iterable[str], preset: str | None, **settings: Any
) -> enfold.Collection:
    """One that an earlier run filled is used as it is."""
    collection = db.create_collection(
        name, kind="text", preset=preset, auto_train=False, **settings
    )
    if not collection.info().count:
        collection.insert({"id": text, "elements": [text]} for text in set(texts))
    return collection


def found(collection: enfold.Collection, elements: list[str], **options: Any) -> set[str]:
    return {hit.id for hit in collection.iter_hits(elements, **options)}


def dropped(collection: enfold.Collection, **options: Any) -> set[str]:
    """The texts that `exclude` or `diet` leaves out, in lower case."""
    return {text.casefold() for text in collection.search([], limit=0, **options).excluded or ()}
