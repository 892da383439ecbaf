"""The engine, or a connection to a service in its place. The two have the same methods."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from enfold.schema.errors import TooCostly
from enfold.schema.saved import SearchPage
from enfold.schema.sets import ListRequest, SetPage

if TYPE_CHECKING:  # A connection never loads the engine.
    from enfold.engine.collection import LocalCollection
    from enfold.engine.database import LocalDatabase
    from enfold.remote import RemoteCollection, RemoteDatabase

Backend: TypeAlias = "LocalDatabase | RemoteDatabase"
CollectionBackend: TypeAlias = "LocalCollection | RemoteCollection"
Page = TypeVar("Page", SetPage, SearchPage)


def pages(fetch: Callable[[ListRequest], Page], limit: int = 1000) -> Iterator[Page]:
    """All of a listing. Pages shrink to fit a service's budget."""
    cursor = None
    while True:
        try:
            page = fetch(ListRequest(limit=limit, cursor=cursor))
        except TooCostly:
            if (limit := limit // 2) == 0:
                raise
            continue
        yield page
        if (cursor := page.next_cursor) is None:
            return
