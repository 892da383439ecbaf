"""The saved searches of one collection: stored in SQL, and indexed in each process that matches."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from enfold.engine import budget
from enfold.engine.metadata.plain import satisfies
from enfold.engine.protocols import Kind
from enfold.engine.saved.documents import EverySearch, NewDocument
from enfold.engine.saved.owners import Owner
from enfold.engine.saved.prefilter import Prefilter, is_decided_by_counting
from enfold.engine.saved.probes import probes_for
from enfold.engine.saved.scratch import finds, scratch_of
from enfold.engine.search.plan import plan_search
from enfold.engine.search.prepare import prepare
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.store import Store
from enfold.engine.verdicts.keeping import KeptVerdicts
from enfold.schema.base import parse
from enfold.schema.errors import InvalidInput
from enfold.schema.filters import Conditions
from enfold.schema.saved import MatchRequest, SavedSearch, SearchToSave
from enfold.schema.search import OPTIONS
from enfold.schema.sets import content_of

# These play no part in whether a set's elements satisfy a search.
_SET_ASIDE = frozenset(name for name in OPTIONS if OPTIONS[name].effect != "pairing")
_BYTES_PER_MATCH = 600
_LEAST_WASTE = 1024  # removed groups, before the index is built again to free their probes


def _as_list(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def checked_body(fields: Mapping[str, Any], snapshot: Snapshot, owner: Owner) -> str:
    """The JSON to store. It refuses whatever a search would."""
    plan = plan_search(parse(SearchToSave, fields), snapshot)
    prepare(plan, snapshot)
    fields = owner.stored_fields(fields)
    try:
        body = to_json(fields, fallback=_as_list)
        from_json(body, allow_inf_nan=False)
    except ValueError:
        raise InvalidInput("filter: must hold only finite numbers and valid Unicode") from None
    return body.decode()


def shown_search(id: str, body: str, owner: Owner) -> SavedSearch:
    return SavedSearch.model_validate(
        {"id": id, "elements": []} | owner.own_fields(from_json(body))
    )


def is_stored_as(fields: Mapping[str, Any], body: str, owner: Owner) -> bool:
    def given(search: Mapping[str, Any]) -> dict[str, Any]:
        return {"elements": []} | {name: one for name, one in search.items() if one is not None}

    return given(fields) == given(owner.own_fields(from_json(body)))


class _Group(NamedTuple):
    """Searches that pair elements in the same way. One test of a set's elements serves them all."""

    pairing: bytes  # the JSON of their elements, and of the options that bear on pairing
    is_decided: bool  # by the prefilter alone
    filters: dict[str, Conditions | None]  # by id


class _Index:
    """Valid while the collection's rules, lexicon and term numbers stay the same."""

    def __init__(self, snapshot: Snapshot, new_kind: Callable[[], Kind]) -> None:
        self.rules = snapshot.head.settings, snapshot.lexicon.digest, snapshot.head.generation
        kind = snapshot.head.settings.kind
        self.prefilter = (
            EverySearch() if kind == "document" else Prefilter(probes_for(kind, new_kind))
        )
        self.groups: dict[int, _Group] = {}  # by their number in the prefilter
        self._numbers: dict[bytes, int] = {}  # by `_Group.pairing`
        self.number_of: dict[str, int] = {}  # by id; -1 for a search that the rules now refuse
        self.version = self.removed = 0

    def put(self, id: str, body: str, snapshot: Snapshot) -> None:
        self.remove(id)
        fields, self.number_of[id] = from_json(body), -1
        pairing = to_json({name: fields[name] for name in sorted(fields.keys() - _SET_ASIDE)})
        with suppress(InvalidInput):
            request = parse(SearchToSave, fields)
            if pairing not in self._numbers:
                plan = plan_search(request, snapshot)
                number = self._numbers[pairing] = self.prefilter.add(plan, snapshot)
                self.groups[number] = _Group(pairing, is_decided_by_counting(plan, snapshot), {})
            number = self.number_of[id] = self._numbers[pairing]
            self.groups[number].filters[id] = request.filter

    def remove(self, id: str) -> None:
        """The prefilter keeps its number until the index is built again."""
        if group := self.groups.get(number := self.number_of.pop(id, -1)):
            del group.filters[id]
            if not group.filters:
                del self.groups[number], self._numbers[group.pairing]
                self.removed += 1


class Percolator:
    """Says which saved searches would find a set: a prefilter, and then each search itself."""

    def __init__(self, store: Store, new_kind: Callable[[], Kind], verdicts: KeptVerdicts) -> None:
        self._store, self._new_kind, self._verdicts = store, new_kind, verdicts
        self._index: _Index | None = None
        self._lock = threading.Lock()

    def _caught_up(self, snapshot: Snapshot) -> _Index:
        index, head = self._index, snapshot.head
        if (
            index is None
            or index.rules != (head.settings, snapshot.lexicon.digest, head.generation)
            or index.removed > max(_LEAST_WASTE, len(index.groups))
        ):
            index = self._index = _Index(snapshot, self._new_kind)
        if index.version < head.searches_version:
            with self._store.read() as transaction:
                head = transaction.head(head.name, head.id)
                rows = transaction.searches(head)
                saved = rows.saved_since(index.version)
                # A deletion leaves no row. The count shows that there was one.
                known = len(index.number_of) + len(saved.keys() - index.number_of.keys())
                gone = index.number_of.keys() - rows.ids() if known != rows.count() else ()
            for id in gone:
                index.remove(id)
            for id, body in saved.items():
                index.put(id, body, snapshot)
            index.version = head.searches_version
        return index

    def match(self, request: MatchRequest, snapshot: Snapshot, owner: Owner) -> list[str]:
        head, metadata = snapshot.head, request.metadata or {}
        is_document = head.settings.kind == "document"
        content = content_of(request, "text" if is_document else "elements")
        scratch, limits = scratch_of(content, snapshot, self._new_kind()), budget.current()
        with ExitStack() as held:
            with limits.paused():  # Catching up serves every request after this one too.
                held.enter_context(self._lock)
                index = self._caught_up(snapshot)
            groups = filter(None, map(index.groups.get, index.prefilter.candidates(scratch)))
            candidates = [(group, owner.own_filters(group.filters)) for group in groups]
        found: list[str] = []
        document = NewDocument(scratch, self._verdicts) if is_document else None

        def is_found_by(search: SearchToSave) -> bool:
            return document.is_found_by(search) if document else finds(search, scratch)

        for group, filters in candidates:
            passed = []
            for id, conditions in filters.items():
                if conditions:
                    limits.check_time()
                if not conditions or satisfies(metadata, conditions):
                    passed.append(id)
            if passed and (
                group.is_decided or is_found_by(parse(SearchToSave, from_json(group.pairing)))
            ):
                limits.take(_BYTES_PER_MATCH * len(passed), "too many saved searches match")
                found += passed
        return sorted(found)
