"""Collections in which each text is a set of its own, and has itself as its id."""

from collections.abc import Iterable
from typing import Any

import enfold


def shelf(
    db: enfold.Database, name: str, texts: Iterable[str], preset: str | None
) -> enfold.Collection:
    collection = db.create_collection(name, kind="text", preset=preset, auto_train=False)
    collection.insert({"id": text, "elements": [text]} for text in set(texts))
    return collection


def found(collection: enfold.Collection, elements: list[str], **options: Any) -> set[str]:
    return {hit.id for hit in collection.iter_hits(elements, **options)}
