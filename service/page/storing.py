"""Storing a file's sets as the user chose: in a new collection, added, or in place of all.

Each way stores all of the sets or none. What the page believed about the collections counts for
nothing, since its tab may be old.
"""

import secrets
from collections.abc import Set
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from enfold.engine.database import LocalDatabase
from enfold.engine.progress import silent
from enfold.engine.storage.transaction import Head, Transaction
from enfold.engine.writing.batch import checked_batch, in_request
from enfold.schema.changes import RenameRequest
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict, InvalidInput, NotFound
from enfold.schema.sets import InsertReply
from enfold.service.runtime import Runtime

Mode = Literal["new", "add", "replace"]
LONGEST_NEW_NAME = 100  # which leaves room for the ending that it has while it loads


class Outcome(BaseModel):
    added: int
    replaced: int
    removed: int = 0
    first_id: str | None = None  # of a file without ids, whose sets follow the collection's


class Incoming(NamedTuple):
    sets: list[dict[str, Any]]
    has_ids: bool  # Otherwise the reader has numbered them from 1.

    @property
    def ids(self) -> set[str]:
        return {str(fields["id"]) for fields in self.sets}

    def following(self, stored: Set[str]) -> "Incoming":
        last = max((int(id) for id in stored if id.isascii() and id.isdecimal()), default=0)
        sets = [fields | {"id": str(last + int(fields["id"]))} for fields in self.sets]
        return self._replace(sets=sets)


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
        try:
            database.rename(unfinished, RenameRequest(to=name))
        except Conflict:
            raise _taken(name) from None
    except Exception:
        with suppress(NotFound):  # The user has discarded it.
            database.drop(unfinished)
        raise
    return Outcome(added=added, replaced=0)


class Merge:
    """Of a file into a collection that exists."""

    def __init__(self, database: LocalDatabase, name: str, mode: Mode, incoming: Incoming) -> None:
        self._collection = database.collection(name)
        with database.store.read() as transaction:
            self._stored = transaction.set_ids(self._collection.follower.head(transaction))
        self._replaces_all, self._follows = (
            mode == "replace",
            mode == "add" and not incoming.has_ids,
        )
        self._incoming = incoming.following(self._stored) if self._follows else incoming
        self._removed = 0

    def forecast(self) -> Outcome:
        sets, replaced = self._incoming.sets, len(self._stored & self._incoming.ids)
        return Outcome(
            added=len(sets) - replaced,
            replaced=replaced,
            removed=len(self._stored) - replaced if self._replaces_all else 0,
            first_id=sets[0]["id"] if self._follows and sets else None,
        )

    def _settle(self, transaction: Transaction, head: Head, written: InsertReply) -> None:
        if self._follows and written.updated:
            raise Conflict(f"Someone has added numbered sets to {head.name} meanwhile; try again.")
        if self._replaces_all:
            others = transaction.set_ids(head) - self._incoming.ids
            self._removed = transaction.delete_sets(head, sorted(others))

    def store(self) -> Outcome:
        batch = checked_batch(self._incoming.sets, self._collection.packer(), in_request, silent)
        written = self._collection.write(batch, settle=self._settle)
        if self._removed:
            self._collection.reclaim_soon()
        return Outcome(added=written.inserted, replaced=written.updated, removed=self._removed)
