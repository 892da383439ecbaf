"""Storing a file's sets as the user chose: in a new collection, added, or in place of all.

Each way stores all of the sets or none. What the page believed about the collections counts for
nothing, since its tab may be old.
"""

import secrets
from collections.abc import Set
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from enfold.corpus.load import Files
from enfold.corpus.modes import Effects
from enfold.engine.collection import LocalCollection
from enfold.engine.database import LocalDatabase
from enfold.engine.progress import silent
from enfold.engine.storage.transaction import Head, Transaction
from enfold.schema.changes import RenameRequest
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict, InvalidInput, NotFound
from enfold.service.runtime import Runtime

Mode = Literal["new", "add", "replace"]
LONGEST_NEW_NAME = 100  # which leaves room for the ending that it has while it loads


class Outcome(BaseModel):
    added: int
    replaced: int
    removed: int = 0
    first_id: str | None = None  # of a file without ids, whose sets follow the collection's
    doubts: list[str] = []  # in a forecast: what the user has to agree to


class Incoming(NamedTuple):
    sets: list[dict[str, Any]]
    effects: Effects
    files: Files
    spellings: list[str]  # of the distinct elements


def _taken(name: str) -> Conflict:
    return Conflict(f"The collection {name} exists. Choose another name, or add to it.")


def check_new_name(database: LocalDatabase, name: str) -> None:
    """Before the work of a load, which checks again as it ends."""
    if len(name) > LONGEST_NEW_NAME:
        raise InvalidInput(f"collection: must be at most {LONGEST_NEW_NAME} characters long")
    if name in database.names():
        raise _taken(name)


def store_anew(runtime: Runtime, name: str, settings: Settings, incoming: Incoming) -> Outcome:
    """Under another name until it is whole. start.js knows a load under way by that name."""
    database, unfinished = runtime.database, f"{name}.loading-{secrets.token_hex(3)}"
    collection = runtime.create(unfinished, settings)
    try:
        added = collection.insert(incoming.sets).inserted
        collection.note_load(incoming.effects.record)
        try:
            database.rename(unfinished, RenameRequest(to=name))
        except Conflict:
            raise _taken(name) from None
    except Exception:
        with suppress(NotFound):  # The user has discarded it.
            database.drop(unfinished)
        raise
    return Outcome(added=added, replaced=0)


def forecast(incoming: Incoming, stored: Set[str]) -> Outcome:
    sets, effects = incoming.sets, incoming.effects
    replaced = sum(fields["id"] in stored for fields in sets)
    follows = sets and not effects.numbering.overwrites
    return Outcome(
        added=len(sets) - replaced,
        replaced=replaced,
        removed=len(effects.stale),
        first_id=sets[0]["id"] if follows else None,
        doubts=effects.doubts,
    )


def merge(collection: LocalCollection, incoming: Incoming, version: int | None) -> Outcome:
    """Into a collection that exists. A set that was written after `version` is not removed."""
    effects, removed = incoming.effects, 0

    def remove_stale(transaction: Transaction, head: Head) -> None:
        nonlocal removed
        removed = transaction.delete_sets(head, effects.stale, version)

    batch = collection.batch_of(incoming.sets)
    written = collection.write(batch, silent, effects.numbering.overwrites, remove_stale)
    collection.note_load(effects.record)
    if removed:
        collection.reclaim_soon()
    return Outcome(added=written.inserted, replaced=written.updated, removed=removed)
