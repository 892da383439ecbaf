"""Keeping a collection's saved searches, and matching a new set against them."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from typing import Any

from enfold.engine import budget, forks
from enfold.engine.collection.core import OpenCollection
from enfold.engine.saved.owners import Owner
from enfold.engine.saved.searches import Percolator, checked_body, is_stored_as, shown_search
from enfold.engine.swaps import across_swaps
from enfold.schema.base import clean_id, shown
from enfold.schema.errors import Conflict, InvalidInput, NotFound
from enfold.schema.saved import MatchedSearch, MatchReply, MatchRequest, SavedSearch, SearchPage
from enfold.schema.sets import ListRequest


class SavedSearches(OpenCollection):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._percolator = Percolator(self._store, self._kinds.make, self._verdicts)

    @across_swaps
    def save_search(self, id: str, fields: Mapping[str, Any]) -> SavedSearch:
        owner = Owner.current()
        body = self._checked_body(fields, owner)
        with self.follower.write() as (transaction, head):
            transaction.searches(head).put({owner.new_id(id): body}, head.version)
        return shown_search(id, body, owner)

    def _checked_body(self, fields: Mapping[str, Any], owner: Owner) -> str:
        with forks.busy, budget.limited(self._config.search_seconds):
            return checked_body(fields, self.snapshot(), owner)

    @across_swaps
    def change_search(
        self, id: str, old: Mapping[str, Any] | None, new: Mapping[str, Any] | None
    ) -> None:
        """Stores `new` only over `old`, or over itself. None stands for no search."""
        owner = Owner.current()
        body = None if new is None else self._checked_body(new, owner)
        with self.follower.write() as (transaction, head):
            searches, stored_id = transaction.searches(head), owner.new_id(id)
            stored = searches.get(stored_id)
            if stored and not any(
                is_stored_as(one, stored, owner) for one in (old, new) if one is not None
            ):
                raise Conflict(f"Someone has saved another search as {shown(id)} meanwhile.")
            if body is None:
                searches.delete(stored_id, head.version)
            else:
                searches.put({stored_id: body}, head.version)

    def _no_such_search(self, id: str) -> NotFound:
        return NotFound(f"id: {self.name} has no saved search {shown(id)}")

    @across_swaps
    def get_search(self, id: str) -> SavedSearch:
        owner = Owner.current()
        with self._store.read() as transaction:
            body = transaction.searches(self.follower.head(transaction)).get(owner.prefix + id)
        if body is None:
            raise self._no_such_search(id)
        return shown_search(id, body, owner)

    @across_swaps
    def delete_search(self, id: str) -> None:
        with self.follower.write() as (transaction, head):
            if not transaction.searches(head).delete(Owner.current().prefix + id, head.version):
                raise self._no_such_search(id)

    @across_swaps
    def list_searches(self, request: ListRequest) -> SearchPage:
        """A cursor is the last id of its page, in base64."""
        try:
            after = clean_id(urlsafe_b64decode(request.cursor).decode()) if request.cursor else ""
        except ValueError:
            raise InvalidInput("cursor: pass a reply's next_cursor unchanged") from None
        owner = Owner.current()
        with self._store.read() as transaction:
            rows = transaction.searches(self.follower.head(transaction))
            bodies = rows.page(owner.prefix, owner.prefix + after, request.limit + 1)
        page = [shown_search(id.removeprefix(owner.prefix), bodies[id], owner) for id in bodies]
        del page[request.limit :]
        cursor = (
            urlsafe_b64encode(page[-1].id.encode()).decode() if len(page) < len(bodies) else None
        )
        return SearchPage(searches=page, next_cursor=cursor)

    def search_bodies(self) -> dict[str, str]:
        """The JSON of every saved search, by id."""
        with self._store.read() as transaction:
            return transaction.searches(self.follower.head(transaction)).saved_since(0)

    @across_swaps
    def match(self, request: MatchRequest) -> MatchReply:
        snapshot = self.whole_snapshot()  # Only its rules are read.
        with forks.busy, budget.limited(self._config.search_seconds):
            found = self._percolator.match(request, snapshot, Owner.current())
        return MatchReply(searches=[MatchedSearch(id=id) for id in found])
