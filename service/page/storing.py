"""Storing a file's sets as the user chose: in a new collection, added, or in place of all.

Each way stores all of the sets or none, and in the same transaction a receipt, so that an upload
which is sent again is not stored again. What the page believed about the collections counts for
nothing, since its tab may be old.
"""

import re
import secrets
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

from enfold.corpus.formats.pieces import listed
from enfold.corpus.load import Files
from enfold.corpus.modes import Effects
from enfold.engine.collection import LocalCollection
from enfold.engine.database import LocalDatabase
from enfold.engine.storage.transaction import Head, Transaction
from enfold.schema.changes import RenameRequest
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict, InvalidInput, NotFound
from enfold.service.runtime import Runtime

Mode = Literal["new", "add", "replace"]
# What adding does to a stored set whose id the file has too. "update" keeps the fields of its
# metadata to which the file gives no value.
Existing = Literal["update", "keep", "overwrite"]

LONGEST_NEW_NAME = 100  # which leaves room for the ending that it has while it loads
MOST_RECEIPTS = 100  # of a collection
NAMED_IDS = 5


class Outcome(BaseModel):
    added: int
    replaced: int
    removed: int = 0
    kept: int = 0  # stored sets that were left as they are, though the file has their ids


class Forecast(Outcome):
    first_id: str | None  # of a file without ids, whose sets follow the collection's
    doubts: list[str]  # what the user has to agree to


class Receipt(BaseModel):
    upload: str | None  # the id that the page gave it
    digest: str  # of the file
    outcome: Outcome


_RECEIPTS = TypeAdapter(list[Receipt])


class Incoming(NamedTuple):
    sets: list[dict[str, Any]]
    effects: Effects
    files: Files
    spellings: list[str]  # of the distinct elements
    upload: str | None  # as in its receipt
    digest: str

    @property
    def ids(self) -> list[str]:
        return [fields["id"] for fields in self.sets]


class Stored(NamedTuple):
    """What a collection holds under a file's ids, and the receipts of its uploads."""

    metadata: dict[str, str | None]  # by id, as JSON
    receipts: list[Receipt]

    @classmethod
    def read(cls, transaction: Transaction, head: Head, ids: list[str]) -> "Stored":
        rows = transaction.get_sets(head, ids, whole=False)
        metadata = {id: rows[id].metadata for id in ids if id in rows}
        return cls(metadata, _RECEIPTS.validate_json(transaction.receipts(head)))

    def outcome_of(self, upload: str | None) -> Outcome | None:
        return next((one.outcome for one in self.receipts if upload and one.upload == upload), None)


def stored_in(database: LocalDatabase, name: str, ids: list[str]) -> Stored:
    with database.store.read() as transaction:
        head = transaction.find(name)
        return Stored.read(transaction, head, ids) if head else Stored({}, [])


def forecast(name: str, mode: Mode, incoming: Incoming, stored: Stored) -> Forecast:
    sets, effects, held = incoming.sets, incoming.effects, len(stored.metadata)
    follows, doubts = sets and not effects.numbering.overwrites, list(effects.doubts)
    if mode == "add" and held:
        named = listed(stored.metadata, NAMED_IDS)
        doubts.append(f"{name} already has {held:,} of the file's ids: {named}.")
    if follows and any(receipt.digest == incoming.digest for receipt in stored.receipts):
        doubts.append(f"This file has been loaded into {name} before, and would be stored again.")
    return Forecast(
        added=len(sets) - held,
        replaced=held,
        removed=len(effects.stale),
        first_id=sets[0]["id"] if follows else None,
        doubts=doubts,
    )


def _to_write(sets: list[dict[str, Any]], stored: Stored, how: Existing) -> list[dict[str, Any]]:
    if how == "overwrite":
        return sets
    if how == "keep":
        return [new for new in sets if new["id"] not in stored.metadata]
    return [
        new | {"metadata": from_json(stored.metadata.get(new["id"]) or "{}") | new["metadata"]}
        for new in sets
    ]


def merge(
    collection: LocalCollection,
    incoming: Incoming,
    stored: Stored,
    existing: Existing,
    version: int | None = None,
) -> Outcome:
    """`stored` is what the user agreed to. A set written after `version` is not removed."""
    sets, effects = _to_write(incoming.sets, stored, existing), incoming.effects
    added = len(incoming.sets) - len(stored.metadata)
    outcome = Outcome(added=added, replaced=len(sets) - added, kept=len(incoming.sets) - len(sets))

    def begin(transaction: Transaction, head: Head) -> None:
        now = Stored.read(transaction, head, incoming.ids)
        if now.metadata != stored.metadata or now.outcome_of(incoming.upload):
            raise Conflict(f"Someone has written sets of these ids to {head.name} meanwhile.")
        outcome.removed = transaction.delete_sets(head, effects.stale, version)
        receipt = Receipt(upload=incoming.upload, digest=incoming.digest, outcome=outcome)
        receipts = [*now.receipts, receipt][-MOST_RECEIPTS:]
        transaction.put_receipts(head, _RECEIPTS.dump_json(receipts).decode())
        transaction.note_load(head, effects.record)

    batch = collection.batch_of(sets)
    collection.write(batch, overwrite=effects.numbering.overwrites, begin=begin)
    if outcome.removed:
        collection.reclaim_soon()
    return outcome


def _taken(name: str) -> Conflict:
    return Conflict(f"The collection {name} exists. Choose another name, or add to it.")


def check_new_name(database: LocalDatabase, name: str) -> None:
    """Before the work of a load, which checks again as it ends."""
    if len(name) > LONGEST_NEW_NAME:
        raise InvalidInput(f"collection: must be at most {LONGEST_NEW_NAME} characters long")
    if name in database.names():
        raise _taken(name)


def _drop_interrupted(database: LocalDatabase, name: str) -> None:
    """Other loads of this name can no longer end, now that it is taken."""
    for other in database.names():
        if re.fullmatch(rf"{re.escape(name)}\.loading-[0-9a-f]{{6}}", other):
            with suppress(NotFound):
                database.drop(other, only_if_unwritten=True)


def store_anew(runtime: Runtime, name: str, settings: Settings, incoming: Incoming) -> Outcome:
    """Under another name until it is whole. start.js knows an unfinished load by that name."""
    database, unfinished = runtime.database, f"{name}.loading-{secrets.token_hex(3)}"
    collection = runtime.create(unfinished, settings)
    try:
        outcome = merge(collection, incoming, Stored({}, []), "overwrite")
        try:
            database.rename(unfinished, RenameRequest(to=name))
        except Conflict:
            raise _taken(name) from None
    except NotFound:
        raise Conflict("This load was discarded before it ended.") from None
    except Exception:
        with suppress(NotFound):
            database.drop(unfinished)
        raise
    _drop_interrupted(database, name)
    return outcome
