"""Editing a collection's rules, an entry at a time. The routes are not in the API.

`PATCH` replaces whole lists, so a tab with an old copy would undo other people's work.
Here each edit is applied to what is stored, under the collection's lock.
"""

from collections.abc import Callable
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, JsonValue, model_validator

from enfold.engine.collection import LocalCollection
from enfold.schema.base import CollectionName, Request, Token, fold_case, parse, shown
from enfold.schema.collections import Rules, Settings
from enfold.schema.errors import Conflict, InvalidInput
from enfold.service.bodies import Reply
from enfold.service.routes.declaring import Routes

MOST_ENTRIES = 100  # in one edit

SingleRule = Literal[
    "min_similarity",
    "max_distance",
    "match_words",
    "typos",
    "strict_terms",
    "ignore_amounts",
    "one_to_one",
]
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
    undoing: bool = False  # What it adds is then older than any rule that contradicts it.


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
        kept = set(entries.held)
        for entry in edit.add:
            entries.add(entry)
        if edit.undoing and not kept <= entries.held.keys():
            raise Conflict("Someone has saved a rule that says the opposite meanwhile.")
        transaction.update(head, settings=head.settings.with_rules(entries.as_rules()))
    return {
        "added": [entry for key, entry in entries.held.items() if key not in before],
        "removed": [entry for key, entry in before.items() if key not in entries.held],
    }


class RuleChange(Request):
    """Of a rule with one value. If `old` is given, no other value is overwritten."""

    collection: CollectionName
    rule: SingleRule
    old: JsonValue = None
    new: JsonValue


def _change_rule(collection: LocalCollection, change: RuleChange) -> Reply:
    rules = parse(Rules, {change.rule: change.new})
    with collection.follower.write() as (transaction, head):
        held = getattr(head.settings, change.rule)
        if "old" in change.model_fields_set and held not in (change.old, change.new):
            raise Conflict("Someone has changed that rule meanwhile.")
        transaction.update(head, settings=head.settings.changed_by(rules))
    return {"old": held}


def add_routes(routes: Routes) -> None:
    named = routes.runtime.database.collection

    @routes.add("POST", "/page/rules", "writing", is_public=False)
    def edit_rules(edit: RuleEdit) -> Reply:
        return _edit_rules(named(edit.collection), edit)

    @routes.add("POST", "/page/rule", "writing", is_public=False)
    def change_rule(change: RuleChange) -> Reply:
        return _change_rule(named(change.collection), change)
