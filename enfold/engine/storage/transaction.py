"""Every statement that Enfold runs on its tables.

Whatever finds a collection by its name or a set by its id obeys the caller's `Access`. The log of
changes does not, since the index that follows it serves every caller.
"""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import sqlalchemy as sa

from enfold.engine import access
from enfold.engine.custom_lexicon import NO_LEXICON, CustomLexicon
from enfold.engine.storage.key_rows import KeyRows
from enfold.engine.storage.search_rows import SearchRows
from enfold.engine.storage.set_columns import SetColumns
from enfold.engine.storage.tables import (
    collections,
    corrections,
    encoders,
    eras,
    lexicons,
    loads,
    searches,
    sets,
    terms,
)
from enfold.engine.storage.verdict_rows import CorrectionRows, VerdictRows
from enfold.engine.storage.versions import VersionRows
from enfold.schema.arrays import Array
from enfold.schema.base import shown
from enfold.schema.collections import Settings
from enfold.schema.errors import Forbidden, NotFound, StorageError
from enfold.schema.loads import LastLoad

ENCODER_FORMAT = 1
_IDS_PER_STATEMENT = 10_000
_ROWS_PER_RUN = 256
_RECEIPTS = ":receipts"  # after an owner in `loads`
_SET_FIELDS = (sets.c.set_id, sets.c.metadata, sets.c.spellings, sets.c.elements)
_NEWEST_ID = sa.select(sa.func.max(collections.alias().c.id)).scalar_subquery()

_PUT_SETS = """
    INSERT INTO sets (collection_id, version, set_id, metadata, spellings, elements) {}
    ON CONFLICT (collection_id, set_id) DO UPDATE SET version = excluded.version,
        metadata = excluded.metadata, spellings = excluded.spellings, elements = excluded.elements
"""


def no_such_collection(name: str) -> NotFound:
    return NotFound(f"collection: there is none named {shown(name)}; create it first")


class Head(NamedTuple):
    """A collection's row."""

    id: int
    uid: str
    name: str
    settings: Settings
    version: int
    term_count: int
    encoder_version: int
    trained_on: int
    model_digest: str | None
    generation: int
    reclaimed_version: int
    loading_until: float
    version_offset: int
    searches_version: int
    lexicon_digest: str
    changed_version: int
    changed_after_id: int

    @property
    def seen_version(self) -> int:
        """As users see it."""
        return self.version_offset + self.version


class Weights(NamedTuple):
    family: str
    trained: bool
    arrays: dict[str, Array]


def _tombstones_of(head: Head) -> tuple[sa.ColumnElement[bool], ...]:
    return sets.c.collection_id == head.id, sets.c.set_id.is_(None)


class Transaction:
    only: Sequence[sa.ColumnElement[bool]] = ()  # as its store has it
    opened_at = 0  # when its store was opened, in microseconds
    has_changes = False  # to sets, rules or a lexicon

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def names(self) -> list[str]:
        names = self._execute(sa.select(collections.c.name).order_by("name")).scalars()
        return list(filter(access.current().sees_collection, names))

    def lock(self, name: str) -> None:
        """Writers who lock the same name take turns. In SQLite all writers do."""

    def find(self, name: str) -> Head | None:
        if not access.current().sees_collection(name):
            return None
        self.lock(name)  # So its versions, terms and sequence numbers become visible in order.
        columns = (collections.c[field] for field in Head._fields)
        row = self._execute(sa.select(*columns).where(collections.c.name == name)).first()
        if row is None:
            return None
        return Head._make(row)._replace(settings=Settings.model_validate_json(row.settings))

    def head(self, name: str, id: int | None = None) -> Head:
        """With `id`, a later collection of the same name does not count."""
        head = self.find(name)
        if head is None or id not in (None, head.id):
            raise no_such_collection(name)
        return head

    def create(self, name: str, settings: Settings, model_digest: str | None) -> Head:
        access.current().check_new_name(name)
        counters = {"version": 0, "term_count": 0, "encoder_version": 0, "trained_on": 0}
        self._execute(
            collections.insert().values(
                uid=uuid.uuid4().hex,
                name=name,
                settings=settings.model_dump_json(),
                model_digest=model_digest,
                **counters,
            )
        )
        versions = self.versions(self.head(name))
        versions.begin_era(0, above=versions.last_under(name))
        return self.head(name)

    def drop(self, head: Head) -> None:
        self.versions(head).give_up(head.name, head.seen_version)
        for table in (corrections, searches, sets, terms, encoders, lexicons, eras, loads):
            self._execute(table.delete().where(table.c.collection_id == head.id))
        self._execute(collections.delete().where(collections.c.id == head.id))

    def versions(self, head: Head) -> VersionRows:
        return VersionRows(self._connection, head.id)

    def next_version(self, head: Head, above: int = -1) -> Head:
        """Begins a write, whose version users will see as a number greater than `above`."""
        seen, head = head.seen_version, head._replace(version=head.version + 1)
        self.update(head, version=head.version)
        if seen >= max(self.opened_at, above):
            return head
        offset = self.versions(head).begin_era(head.version, max(seen, above))
        return head._replace(version_offset=offset)

    def end_write(self, head: Head) -> None:
        if self.has_changes:
            self.update(head, changed_version=head.version, changed_after_id=_NEWEST_ID)

    def version_seen_as(self, head: Head, seen: int) -> int | None:
        """None if it is of an earlier collection of this name, or of writes that were undone."""
        versions = self.versions(head)
        return versions.inner(seen) if seen > versions.last_under(head.name) else None

    def _noted(self, head: Head, suffix: str = "") -> str | None:
        own = {"collection_id": head.id, "owner": access.current().owner + suffix}
        return self._execute(sa.select(loads.c.body).filter_by(**own)).scalar()

    def _note(self, head: Head, body: str, suffix: str = "") -> None:
        own = {"collection_id": head.id, "owner": access.current().owner + suffix}
        self._execute(loads.delete().filter_by(**own))
        self._execute(loads.insert().values(**own, body=body))

    def last_load(self, head: Head) -> LastLoad:
        return LastLoad.model_validate_json(self._noted(head) or "{}")

    def oldest_sync(self, head: Head) -> float | None:
        """The earliest `synced_at`. Each key with a filter may follow a table of its own."""
        wanted = (loads.c.collection_id == head.id, ~loads.c.owner.endswith(_RECEIPTS))
        noted = self._execute(sa.select(loads.c.body).where(*wanted)).scalars()
        times = (LastLoad.model_validate_json(body).synced_at for body in noted)
        return min(filter(None, times), default=None)

    def note_load(self, head: Head, load: LastLoad) -> None:
        self._note(head, load.model_dump_json())

    def receipts(self, head: Head) -> str:
        """Of the caller's latest uploads, as a JSON list."""
        return self._noted(head, _RECEIPTS) or "[]"

    def put_receipts(self, head: Head, receipts: str) -> None:
        self._note(head, receipts, _RECEIPTS)

    def rename(self, head: Head, name: str, replaced: Head | None) -> None:
        """A write of its own. `replaced` leaves it that name, its searches and corrections."""
        access.current().check_new_name(name)
        versions = self.versions(head)
        if replaced:
            self.searches(head).take_over(replaced.id, head.version + 1)
            self.corrections(head).take_over(replaced.id)
            self.drop(replaced)
        versions.give_up(head.name, head.seen_version)
        self.next_version(head, above=versions.last_under(name))
        # A training under the old name cannot finish, so its lease ends too.
        self.update(head, name=name, lease_holder=None)

    def searches(self, head: Head) -> SearchRows:
        return SearchRows(self._connection, head.id)

    def keys(self) -> KeyRows:
        return KeyRows(self._connection)

    def corrections(self, head: Head) -> CorrectionRows:
        return CorrectionRows(self._connection, head.id)

    def verdicts(self) -> VerdictRows:
        return VerdictRows(self._connection)

    def update(self, head: Head, **changes: Any) -> None:
        if "settings" in changes:
            self.has_changes = True
            changes["settings"] = changes["settings"].model_dump_json()
        self._execute(collections.update().where(collections.c.id == head.id).values(changes))

    def put_lexicon(self, head: Head, lexicon: CustomLexicon) -> None:
        self.has_changes = True
        self._execute(lexicons.delete().where(lexicons.c.collection_id == head.id))
        if lexicon:
            self._execute(lexicons.insert().values(collection_id=head.id, body=lexicon.json))
        self.update(head, lexicon_digest=lexicon.digest)

    def lexicon(self, head: Head) -> CustomLexicon:
        if not head.lexicon_digest:
            return NO_LEXICON
        body = sa.select(lexicons.c.body).where(lexicons.c.collection_id == head.id)
        return CustomLexicon(head.lexicon_digest, self._execute(body).scalar_one())

    def add_encoder(self, head: Head, weights: Weights) -> None:
        version = head.encoder_version + 1
        self._execute(
            encoders.insert().values(
                collection_id=head.id,
                version=version,
                format=ENCODER_FORMAT,
                family=weights.family,
                trained=weights.trained,
                weights=safetensors.numpy.save(weights.arrays),
            )
        )
        older = (encoders.c.collection_id == head.id, encoders.c.version < version)
        self._execute(encoders.delete().where(*older))
        self.update(head, encoder_version=version)

    def encoder(self, head: Head) -> Weights:
        chosen = (encoders.c.collection_id == head.id, encoders.c.version == head.encoder_version)
        row = self._execute(encoders.select().where(*chosen)).one()
        if row.format > ENCODER_FORMAT:
            raise StorageError(f"the encoder of {head.name!r} has a newer format; upgrade Enfold")
        return Weights(row.family, row.trained, safetensors.numpy.load(row.weights))

    def lease(self, head: Head, holder: str, seconds: float) -> bool:
        """Takes or renews the right to train, unless another holds it. 0 seconds gives it up."""
        now = time.time()
        free = sa.or_(
            collections.c.lease_holder.is_(None),
            collections.c.lease_holder == holder,
            collections.c.lease_until <= now,
        )
        taking = collections.update().where(collections.c.id == head.id, free)
        return bool(
            self._execute(taking.values(lease_holder=holder, lease_until=now + seconds)).rowcount
        )

    def end_leases(self) -> None:
        self._execute(collections.update().values(lease_holder=None, lease_until=None))

    def forget_dropped_ids(self) -> None:
        """For a copy, which goes on numbering collections from the greatest id that it has."""
        beyond = collections.update().where(collections.c.changed_after_id > _NEWEST_ID)
        self._execute(beyond.values(changed_after_id=_NEWEST_ID))

    def add_terms(self, head: Head, rows: Sequence[dict[str, Any]]) -> None:
        """Numbers them from `head.term_count` on."""
        if rows:
            numbered = enumerate(rows, head.term_count)
            self._execute(
                terms.insert(),
                [row | {"collection_id": head.id, "term": term} for term, row in numbered],
            )
            self.update(head, term_count=head.term_count + len(rows))

    def replace_vectors(self, head: Head, by_term: dict[int, bytes]) -> None:
        """It begins a generation, so that every process reads the terms again."""
        one = terms.update().where(
            terms.c.collection_id == head.id, terms.c.term == sa.bindparam("number")
        )
        self._execute(one, [{"number": term, "vector": new} for term, new in by_term.items()])
        self.update(head, generation=head.generation + 1)

    def terms(self, head: Head, start: int) -> Sequence[Any]:
        """(key, spelling, readable, vector) of the terms from `start` on."""
        wanted = sa.select(terms.c.key, terms.c.spelling, terms.c.readable, terms.c.vector)
        later = wanted.where(terms.c.collection_id == head.id, terms.c.term >= start)
        return self._execute(later.order_by(terms.c.term)).all()

    def put_sets(self, head: Head, new: SetColumns) -> int:
        """Writes them at `head.version`, and counts those that replaced others."""
        last = sa.select(sa.func.coalesce(sa.func.max(sets.c.seq), 0))
        before = self._execute(last).scalar_one()
        for rows, runs in new.for_sqlite:
            arguments = [(head.id, head.version, *run) for run in runs]
            self._connection.exec_driver_sql(_PUT_SETS.format(rows), arguments)
        # SQLite numbers new rows without gaps, and a replaced one takes no number.
        return int(len(new.ids) - (self._execute(last).scalar_one() - before))

    def seq_span(self, head: Head) -> range:
        """From the least to the greatest number of the sets that `head.version` wrote."""
        written = (sets.c.collection_id == head.id, sets.c.version == head.version)
        least, greatest = (
            self._execute(sa.select(end(sets.c.seq)).where(*written)).scalar() or 0
            for end in (sa.func.min, sa.func.max)
        )
        return range(least, greatest + 1)

    def delete_sets(
        self, head: Head, ids: Sequence[str], unchanged_since: int | None = None
    ) -> int:
        """`unchanged_since` is a version as users see it. Sets that were written after it stay."""
        if access.current().filter:
            rows = self._named(head, ids, sets.c.set_id, sets.c.metadata)
            ids = [id for id, metadata in rows if access.current().sees_set(metadata)]
        tombstone = dict.fromkeys((field.name for field in _SET_FIELDS), None)
        deleting = sets.update().values(version=head.version, **tombstone)
        if unchanged_since is not None:
            written_by = self.version_seen_as(head, unchanged_since) or 0
            # With the sum, SQLite looks the rows up by id and not by version.
            deleting = deleting.where(sets.c.version + 0 <= written_by)
        deleted = 0
        for at in range(0, len(ids), _IDS_PER_STATEMENT):
            named = sets.c.set_id.in_(ids[at : at + _IDS_PER_STATEMENT])
            deleted += self._execute(
                deleting.where(sets.c.collection_id == head.id, named)
            ).rowcount
        self.has_changes |= deleted > 0
        if deleted and head.settings.kind == "document":
            self.corrections(head).delete_orphans()
        return deleted

    def put_metadata(self, head: Head, by_id: dict[str, str | None]) -> None:
        """Of sets that exist, at `head.version`. Their elements stay where they are."""
        self.check_writable(head, list(by_id), by_id.values())
        self.has_changes = True
        one = (sets.c.collection_id == head.id, sets.c.set_id == sa.bindparam("id"))
        rows = [{"id": id, "metadata": metadata} for id, metadata in by_id.items()]
        self._execute(sets.update().where(*one).values(version=head.version), rows)

    def _named(self, head: Head, ids: Sequence[str], *fields: sa.Column[Any]) -> Iterator[Any]:
        """Hidden sets too."""
        held = sa.select(*fields).where(sets.c.collection_id == head.id)
        for at in range(0, len(ids), _IDS_PER_STATEMENT):
            some = sets.c.set_id.in_(ids[at : at + _IDS_PER_STATEMENT])
            yield from self._execute(held.where(some)).all()

    def get_sets(self, head: Head, ids: Sequence[str], whole: bool = True) -> dict[str, Any]:
        """(set_id, metadata, spellings, elements) of those that exist, by id; or the first two."""
        fields = _SET_FIELDS if whole else _SET_FIELDS[:2]
        rows, sees = self._named(head, ids, *fields), access.current().sees_set
        return {row.set_id: row for row in rows if sees(row.metadata)}

    def set_versions(self, head: Head, ids: Sequence[str]) -> dict[str, int]:
        """Of the writes that last changed these sets, by id."""
        return dict(self._named(head, ids, sets.c.set_id, sets.c.version))

    def seqs_of(self, head: Head, ids: Sequence[str]) -> list[int]:
        """Of those that exist."""
        rows = self._named(head, ids, sets.c.seq, sets.c.metadata)
        return [seq for seq, metadata in rows if access.current().sees_set(metadata)]

    def check_writable(
        self, head: Head, ids: Sequence[str], new_metadata: Iterable[str | None]
    ) -> None:
        """Before `put_sets`. One refusal serves a set outside the filter and a hidden set's id."""
        if (caller := access.current()).filter:
            rows = self._named(head, ids, sets.c.set_id, sets.c.metadata)
            stored = {id: metadata or "{}" for id, metadata in rows}
            for id, metadata in zip(ids, new_metadata, strict=True):
                if not caller.may_write(metadata, stored.get(id)):
                    raise Forbidden(
                        f"sets: this key cannot write {shown(id)}; its metadata must pass the "
                        "key's filter, by each item of a list, and its id be free for this key"
                    )

    def set_ids(self, head: Head) -> set[str]:
        held = (sets.c.collection_id == head.id, sets.c.set_id.is_not(None))
        caller = access.current()
        metadata = sets.c.metadata if caller.filter else sa.null()
        runs = self._runs(sa.select(sets.c.set_id, metadata).where(*held), _IDS_PER_STATEMENT)
        return {id for run in runs for id, json in run if caller.sees_set(json)}

    def changes(self, head: Head, since: int) -> Iterator[Sequence[Any]]:
        """Runs of (seq, id, metadata, spellings, elements), written after version `since`."""
        later = (sets.c.collection_id == head.id, sets.c.version > since, *self.only)
        return self._runs(sa.select(sets.c.seq, *_SET_FIELDS).where(*later), _ROWS_PER_RUN)

    def written_between(self, head: Head, since: int, until: int) -> Iterator[list[int]]:
        """Runs of the sequence numbers of the sets last written after `since`, up to `until`."""
        between = (sets.c.collection_id == head.id, sets.c.version > since, sets.c.version <= until)
        written = sa.select(sets.c.seq).where(*between, *self.only)
        for run in self._runs(written, _IDS_PER_STATEMENT):
            yield [seq for (seq,) in run]

    def _runs(self, query: sa.Executable, size: int) -> Iterator[Sequence[Any]]:
        with self._execute(query) as result:
            yield from result.partitions(size)

    def live_seqs(self, head: Head) -> Array:
        """Ascending."""
        live = (sets.c.collection_id == head.id, sets.c.set_id.is_not(None), *self.only)
        runs = self._runs(sa.select(sets.c.seq).where(*live), _IDS_PER_STATEMENT)
        return np.sort(np.fromiter((seq for run in runs for (seq,) in run), np.int64))

    def tombstones(self, head: Head) -> int:
        counting = sa.select(sa.func.count()).where(*_tombstones_of(head))
        return int(self._execute(counting).scalar_one())

    def drop_tombstones(self, head: Head) -> None:
        """The last stays, since SQLite would otherwise give its number to another set."""
        ends = sa.select(sa.func.max(sets.c.seq), sa.func.max(sets.c.version))
        last, version = self._execute(ends.where(*_tombstones_of(head))).one()
        if last is not None:
            self._execute(sets.delete().where(*_tombstones_of(head), sets.c.seq < last))
            self.update(head, reclaimed_version=max(version, head.reclaimed_version))

    def keep_terms(self, head: Head, kept: Array) -> None:
        """Deletes the other terms, and numbers these by their places. `kept` is ascending.

        It begins a generation. The sets keep their versions, since they hold what they held.
        """
        number_of = np.full(head.term_count, -1, "<i4")
        number_of[kept] = np.arange(len(kept))
        seqs = self.live_seqs(head)
        for at in range(0, len(seqs), _ROWS_PER_RUN):
            first, last = seqs[at : at + _ROWS_PER_RUN][[0, -1]].tolist()
            self._renumber_sets(head, first, last, number_of)
        self._renumber_terms(head, number_of.tolist())
        self.update(head, term_count=len(kept), generation=head.generation + 1)

    def _renumber_terms(self, head: Head, number_of: list[int]) -> None:
        one, run = "WHERE collection_id = ? AND term = ?", self._connection.exec_driver_sql
        if unused := [(head.id, old) for old, new in enumerate(number_of) if new < 0]:
            run(f"DELETE FROM terms {one}", unused)
        # In this order, each term moves to a number that is free.
        if moves := [(new, head.id, old) for old, new in enumerate(number_of) if 0 <= new < old]:
            run(f"UPDATE terms SET term = ? {one}", moves)

    def _renumber_sets(self, head: Head, first: int, last: int, number_of: Array) -> None:
        changed: dict[int, bytes] = {}
        chosen = sa.select(sets.c.seq, sets.c.elements).where(
            sets.c.seq.between(first, last),
            sets.c.collection_id + 0 == head.id,  # Its index would be read whole for each run.
            sets.c.elements.is_not(None),
        )
        rows = self._execute(chosen).all()
        numbers = number_of[np.frombuffer(b"".join(elements for _, elements in rows), "<i4")]
        if (numbers < 0).any():
            raise StorageError(f"the index of {head.name} miscounts a term; run `enfold check`")
        packed, start = numbers.tobytes(), 0
        for seq, elements in rows:
            if (renumbered := packed[start : (start := start + len(elements))]) != elements:
                changed[seq] = renumbered
        if changed:
            self._put_elements(changed)

    def _put_elements(self, by_seq: dict[int, bytes]) -> None:
        statement = "UPDATE sets SET elements = ? WHERE seq = ?"
        self._connection.exec_driver_sql(statement, [(blob, seq) for seq, blob in by_seq.items()])

    def all_rows(self, table: sa.Table) -> Iterator[Sequence[Any]]:
        return self._runs(table.select(), _ROWS_PER_RUN)

    def add_rows(self, table: sa.Table, rows: Sequence[Any]) -> None:
        """Of what `all_rows` gave, into SQLite."""
        statement = str(table.insert().compile(self._connection))
        self._connection.exec_driver_sql(statement, list(map(tuple, rows)))
