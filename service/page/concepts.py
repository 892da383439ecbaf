"""Editing a collection's lexicon, a concept at a time. The routes are not in the API.

`PUT` replaces the whole lexicon, so a tab with an old copy would undo other people's work. Here
each edit is applied to what is stored, under the collection's lock.
"""

from collections.abc import Callable, Iterator, Sequence

from enfold.engine import budget
from enfold.engine.collection import LocalCollection
from enfold.engine.custom_lexicon import CustomLexicon
from enfold.schema.base import CollectionName, Request, fold_case, parse, shown
from enfold.schema.errors import Conflict, InvalidInput
from enfold.schema.lexicons import RELATIONS, Concept, Lexicon, Referents
from enfold.service.bodies import Reply
from enfold.service.routes.declaring import Routes

MOST_CONCEPTS = 50  # that are listed


class ConceptChange(Request):
    """Replaces `old` with `new`. Leave out `old` to add, and `new` to delete."""

    old: Concept | None = None
    new: Concept | None = None


class LexiconEdit(Request):
    """With `relink`, the links to the first change's concept follow its name, or go with it."""

    collection: CollectionName
    changes: list[ConceptChange]
    relink: bool = False


class _Concepts:
    """A lexicon under edit."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._listed: list[Concept | None] = list(concepts)
        self._places: dict[str, list[int]] = {}
        for place, concept in enumerate(concepts):
            self._places.setdefault(concept.name, []).append(place)

    @property
    def all(self) -> list[Concept]:
        return [concept for concept in self._listed if concept]

    def _place_of(self, concept: Concept) -> int | None:
        places = self._places.get(concept.name, ())
        return next((place for place in places if self._listed[place] == concept), None)

    def _is_made(self, old: Concept | None, new: Concept | None) -> bool:
        if old and self._place_of(old) is not None:
            return False
        return self._place_of(new) is not None if new else not (old and self._places.get(old.name))

    def apply(self, change: ConceptChange) -> bool:
        """False if it is made already, as when it is sent again after a lost reply."""
        old, new = change.old, change.new
        if self._is_made(old, new):
            return False
        if old is None:
            place = len(self._listed)
            self._listed.append(None)
        elif (found := self._place_of(old)) is None:
            raise Conflict(f"Someone has changed {shown(old.name)} meanwhile.")
        else:
            self._places[old.name].remove(place := found)
        if new:
            if self._places.get(new.name) and not (old and old.name == new.name):
                raise Conflict(f"The lexicon has {shown(new.name)} already; edit that concept.")
            self._places.setdefault(new.name, []).append(place)
        self._listed[place] = new
        return True


def _relinked(
    concepts: Sequence[Concept], is_stale: Callable[[str], bool], target: str | None
) -> Iterator[ConceptChange]:
    """Each stale link leads to `target`, or goes."""
    for concept in concepts:
        changed: dict[str, list[str]] = {}
        for relation in RELATIONS:
            if any(map(is_stale, links := concept.links(relation))):
                names = (target if is_stale(link) else link for link in links)
                changed[relation] = list(dict.fromkeys(filter(None, names)))
        if changed:
            yield ConceptChange(old=concept, new=concept.model_copy(update=changed))


def _following(
    change: ConceptChange, before: Sequence[Concept], after: Sequence[Concept]
) -> list[ConceptChange]:
    """What keeps the links to the changed concept from leading to one that is not listed."""
    if (old := change.old) is None:
        return []
    was, now, listed = Referents(before), Referents(after), {concept.name for concept in after}

    def is_stale(link: str) -> bool:
        return was.name(link) == old.name and now.name(link) not in listed

    others = [concept for concept in after if concept is not change.new]
    return list(_relinked(others, is_stale, change.new.name if change.new else None))


def _edit(collection: LocalCollection, edit: LexiconEdit) -> Reply:
    """Replies with all that the edit did, so that the reverse edit undoes it."""
    with collection.follower.write() as (transaction, head):
        if head.settings.metric:
            kind = head.settings.kind
            raise InvalidInput(f"changes: {kind}s have no names, so they take no lexicon")
        concepts = _Concepts(before := transaction.lexicon(head).concepts)
        made = list(filter(concepts.apply, edit.changes))
        if edit.relink and made:
            made += filter(concepts.apply, _following(made[0], before, concepts.all))
        transaction.put_lexicon(head, CustomLexicon.of(parse(Lexicon, {"concepts": concepts.all})))
    return {"changes": made}


def _named_like(concepts: Sequence[Concept], like: str) -> list[Concept]:
    """The newest first."""
    wanted, found = fold_case(like), []
    for concept in reversed(concepts):
        budget.current().check_time()
        if any(wanted in fold_case(name) for name in (concept.name, *concept.synonyms)):
            found.append(concept)
    return sorted(found, key=lambda concept: fold_case(concept.name) != wanted)


def _linking_to(concepts: Sequence[Concept], name: str) -> list[Concept]:
    referents, found = Referents(concepts), []
    for concept in concepts:
        budget.current().check_time()
        links = (link for relation in RELATIONS for link in concept.links(relation))
        if name in map(referents.name, links):
            found.append(concept)
    return found


def add_routes(routes: Routes) -> None:
    named = routes.runtime.database.collection

    @routes.add("POST", "/page/concepts", "writing", is_public=False)
    def edit_lexicon(edit: LexiconEdit) -> Reply:
        return _edit(named(edit.collection), edit)

    @routes.add("GET", "/page/concepts", "reading", is_public=False)
    def concepts(collection: CollectionName, like: str = "", link: str = "") -> Reply:
        """Those with a name like `like`, or those that link to the concept `link`."""
        held = named(collection).lexicon().concepts
        found = _linking_to(held, link) if link else _named_like(held, like)
        return {"concepts": found[:MOST_CONCEPTS], "total": len(found)}
