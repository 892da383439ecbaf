"""Editing a collection's rules and lexicon, an entry at a time. The routes are not in the API.

`PATCH` and `PUT` replace whole lists, so a tab with an old copy would undo other people's work.
Here each edit is applied to what is stored, under the collection's lock.
"""

from collections.abc import Callable
from typing import Annotated, Literal, Self, get_args

from fastapi import FastAPI, Response
from fastapi import Request as HttpRequest
from pydantic import Field, model_validator

from enfold.engine import budget
from enfold.engine.collection import LocalCollection
from enfold.engine.custom_lexicon import NO_LEXICON, CustomLexicon
from enfold.schema.base import CollectionName, Request, Token, fold_case, parse, shown
from enfold.schema.collections import Rules, Settings
from enfold.schema.errors import Conflict, InvalidInput
from enfold.schema.lexicons import Concept, Lexicon
from enfold.service.bodies import Reply, body_of, read
from enfold.service.runtime import Runtime

MOST_ENTRIES = 100  # in one edit
MOST_CONCEPTS = 50  # that are listed

ListedRule = Literal["aliases", "never_match", "never_exclude", "lexicons"]
_LISTED: tuple[ListedRule, ...] = get_args(ListedRule)


class RuleEntry(Request):
    """A group of aliases, a forbidden pair, or the one name of a built-in lexicon."""

    rule: ListedRule
    names: Annotated[list[Token], Field(min_length=1)]

    @model_validator(mode="after")
    def _fit_the_rule(self) -> Self:
        wanted = {"never_match": 2, "never_exclude": 2, "lexicons": 1}.get(
            self.rule, len(self.names)
        )
        if len(self.names) != wanted:
            raise ValueError(f"names: {self.rule} takes {wanted}")
        return self


RuleEntries = Annotated[list[RuleEntry], Field(default_factory=list, max_length=MOST_ENTRIES)]


class RuleEdit(Request):
    collection: CollectionName
    remove: RuleEntries
    add: RuleEntries


class _Entries:
    """A collection's lists. Entries that differ only in order, or in ignored case, are one."""

    def __init__(self, settings: Settings) -> None:
        self._key: Callable[[str], str] = fold_case if settings.ignore_case else str
        self.held: dict[tuple[ListedRule, str, frozenset[str]], RuleEntry] = {}
        for rule in _LISTED:
            for names in getattr(settings, rule) or ():
                self._put(rule, [names] if rule == "lexicons" else names)

    def _keys(self, names: list[str]) -> frozenset[str]:
        return frozenset(map(self._key, names))

    def _identity(
        self, rule: ListedRule, names: list[str]
    ) -> tuple[ListedRule, str, frozenset[str]]:
        """Only in `never_exclude` does it matter which name is first."""
        return rule, self._key(names[0]) if rule == "never_exclude" else "", self._keys(names)

    def _put(self, rule: ListedRule, names: list[str]) -> None:
        entry = RuleEntry.model_construct(rule=rule, names=names)
        self.held.setdefault(self._identity(rule, names), entry)

    def remove(self, entry: RuleEntry) -> None:
        self.held.pop(self._identity(entry.rule, entry.names), None)

    def add(self, entry: RuleEntry) -> None:
        """The newer of two rules that contradict each other wins."""
        keys = self._keys(entry.names)
        if entry.rule != "lexicons" and len(keys) < 2:
            raise InvalidInput(f"{shown(entry.names[0])} is on both sides; name two elements")
        for (rule, _, held_keys), held in list(self.held.items()):
            if (entry.rule, rule) == ("aliases", "never_match") and held_keys <= keys:
                self.remove(held)
            elif (entry.rule, rule) == ("never_match", "aliases") and keys <= held_keys:
                self._split(held, entry.names)
        self._put(entry.rule, entry.names)

    def _split(self, group: RuleEntry, pair: list[str]) -> None:
        """Each of the pair stays an alias of the group's other names."""
        self.remove(group)
        for left_out in map(self._key, reversed(pair)):
            rest = [name for name in group.names if self._key(name) != left_out]
            if len(self._keys(rest)) > 1:
                self._put("aliases", rest)

    def as_rules(self) -> Rules:
        lists: dict[ListedRule, list[object]] = {rule: [] for rule in _LISTED}
        for entry in self.held.values():
            lists[entry.rule].append(entry.names[0] if entry.rule == "lexicons" else entry.names)
        return parse(Rules, lists)


def _edit_rules(collection: LocalCollection, edit: RuleEdit) -> Reply:
    """Replies with all that the edit did, so that the reverse edit undoes it."""
    with collection.follower.write() as (transaction, head):
        entries = _Entries(head.settings)
        before = entries.held.copy()
        for entry in edit.remove:
            entries.remove(entry)
        for entry in edit.add:
            entries.add(entry)
        transaction.update(head, settings=head.settings.with_rules(entries.as_rules()))
    return {
        "added": [entry for key, entry in entries.held.items() if key not in before],
        "removed": [entry for key, entry in before.items() if key not in entries.held],
    }


class ConceptEdit(Request):
    """Replaces `old` with `concept`. Leave out `old` to add, and `concept` to delete."""

    collection: CollectionName
    old: Concept | None = None
    concept: Concept | None = None


def _edited(concepts: list[Concept], edit: ConceptEdit) -> list[Concept]:
    old, new, place = edit.old, edit.concept, len(concepts)
    if old and old not in concepts:
        raise Conflict(f"Someone has changed {shown(old.name)} meanwhile; reload to see it.")
    if old:
        del concepts[place := concepts.index(old)]
    is_named_anew = new and not (old and old.name == new.name)
    if new and is_named_anew and any(concept.name == new.name for concept in concepts):
        raise Conflict(f"The lexicon has {shown(new.name)} already; edit that concept.")
    return [*concepts[:place], *([new] if new else []), *concepts[place:]]


def _edit_lexicon(collection: LocalCollection, edit: ConceptEdit) -> Reply:
    with collection.follower.write() as (transaction, head):
        if head.settings.metric:
            kind = head.settings.kind
            raise InvalidInput(f"concept: {kind}s have no names, so they take no lexicon")
        concepts = _edited(list(transaction.lexicon(head).concepts), edit)
        lexicon = CustomLexicon.of(parse(Lexicon, {"concepts": concepts}))
        transaction.put_lexicon(head, lexicon if concepts else NO_LEXICON)
    return {"saved": edit.concept}


def _concepts_like(collection: LocalCollection, like: str) -> Reply:
    """The newest of them, and their number."""
    wanted, found = fold_case(like), []
    for concept in reversed(collection.lexicon().concepts):
        budget.current().check_time()
        if any(wanted in fold_case(name) for name in (concept.name, *concept.synonyms)):
            found.append(concept)
    found.sort(key=lambda concept: fold_case(concept.name) != wanted)
    return {"concepts": found[:MOST_CONCEPTS], "total": len(found)}


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    named = runtime.database.collection

    @app.post("/page/rules", include_in_schema=False)
    async def edit_rules(request: HttpRequest) -> Response:
        edit = read(RuleEdit, await body_of(request))
        return await runtime.writing(lambda: _edit_rules(named(edit.collection), edit))

    @app.post("/page/concepts", include_in_schema=False)
    async def edit_lexicon(request: HttpRequest) -> Response:
        edit = read(ConceptEdit, await body_of(request))
        return await runtime.writing(lambda: _edit_lexicon(named(edit.collection), edit))

    @app.get("/page/concepts", include_in_schema=False)
    async def concepts(collection: CollectionName, like: str = "") -> Response:
        return await runtime.reading(lambda: _concepts_like(named(collection), like))
