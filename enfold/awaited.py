"""`connect`, awaited.

There is one client. Here its code runs through greenback, which suspends it wherever it would
wait for the network. No thread is used, and cancelling a task cancels its request.
"""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterator
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpcore2
from anyio import Semaphore, sleep
from greenback import async_context, await_, with_portal_run_sync

from enfold.connections import Connections, Response
from enfold.facade import Collection, Database
from enfold.remote import RemoteDatabase
from enfold.transport import Transport

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MOST_CONNECTIONS = 100
_END: Any = object()


class _AwaitingConnections(Connections):
    _network = httpcore2.AnyIOBackend()

    @cached_property
    def _turns(self) -> Semaphore:
        """Tasks are so cheap that a program may start more of them than it may open sockets."""
        return Semaphore(MOST_CONNECTIONS)

    def _wait(self, result: Any) -> Any:
        return await_(result)

    def _close(self, stream: Any) -> None:
        await_(stream.aclose())

    def request(self, method: str, path: str, body: bytes, timeout: float | None) -> Response:
        with async_context(self._turns):
            return super().request(method, path, body, timeout)


class _AwaitingTransport(Transport):
    _connections_type = _AwaitingConnections

    def _sleep(self, seconds: float) -> None:
        await_(sleep(seconds))


def _as_iterator(values: AsyncIterable[Any]) -> Iterator[Any]:
    source = aiter(values)
    while (value := await_(anext(source, _END))) is not _END:
        yield value


def _blocking(argument: Any) -> Any:
    return _as_iterator(argument) if isinstance(argument, AsyncIterable) else argument


def _awaited(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call(self: Any, /, *arguments: Any, **options: Any) -> Result:
        given = map(_blocking, arguments)
        named = {name: _blocking(value) for name, value in options.items()}
        run: Callable[..., Result] = method
        return await with_portal_run_sync(lambda: run(self._blocking, *given, **named))

    return call


def _iterated(
    method: Callable[Concatenate[Any, Arguments], Iterator[Result]],
) -> Callable[Concatenate[Any, Arguments], AsyncIterator[Result]]:
    @wraps(method)
    async def call(self: Any, /, *arguments: Any, **options: Any) -> AsyncIterator[Result]:
        items = method(self._blocking, *arguments, **options)
        while (item := await with_portal_run_sync(next, items, _END)) is not _END:
            yield item

    return call


class AsyncCollection:
    """The methods of `enfold.Collection`, awaited. Those named `iter_...` go in `async for`."""

    def __init__(self, blocking: Collection) -> None:
        self._blocking = blocking

    def __repr__(self) -> str:
        return f"<enfold.AsyncCollection {self.name}>"

    @property
    def name(self) -> str:
        return self._blocking.name

    info = _awaited(Collection.info)
    update = _awaited(Collection.update)
    set_lexicon = _awaited(Collection.set_lexicon)
    lexicon = _awaited(Collection.lexicon)
    compare = _awaited(Collection.compare)
    delete_lexicon = _awaited(Collection.delete_lexicon)
    insert = _awaited(Collection.insert)
    update_sets = _awaited(Collection.update_sets)
    get = _awaited(Collection.get)
    delete = _awaited(Collection.delete)
    delete_many = _awaited(Collection.delete_many)
    delete_where = _awaited(Collection.delete_where)
    sets = _awaited(Collection.sets)
    iter_sets = _iterated(Collection.iter_sets)
    elements = _awaited(Collection.elements)
    search = _awaited(Collection.search)
    iter_hits = _iterated(Collection.iter_hits)
    search_batch = _awaited(Collection.search_batch)
    save_search = _awaited(Collection.save_search)
    get_search = _awaited(Collection.get_search)
    delete_search = _awaited(Collection.delete_search)
    searches = _awaited(Collection.searches)
    iter_searches = _iterated(Collection.iter_searches)
    match = _awaited(Collection.match)
    review = _awaited(Collection.review)
    iter_review = _iterated(Collection.iter_review)
    set_verdict = _awaited(Collection.set_verdict)
    delete_verdict = _awaited(Collection.delete_verdict)
    embed = _awaited(Collection.embed)
    embed_overlap = _awaited(Collection.embed_overlap)
    train = _awaited(Collection.train)


def _giving_collection(
    method: Callable[Concatenate[Any, Arguments], Collection],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, AsyncCollection]]:
    @wraps(method)
    def call(database: Database, /, *arguments: Any, **options: Any) -> AsyncCollection:
        return AsyncCollection(method(database, *arguments, **options))

    return _awaited(call)


class AsyncDatabase:
    """The methods of `enfold.Database`, awaited. Use it in one event loop."""

    def __init__(self, blocking: Database) -> None:
        self._blocking = blocking

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    create_collection = _giving_collection(Database.create_collection)
    collection = _giving_collection(Database.collection)
    rename_collection = _giving_collection(Database.rename_collection)
    collections = _awaited(Database.collections)
    drop_collection = _awaited(Database.drop_collection)
    backup = _awaited(Database.backup)
    create_key = _awaited(Database.create_key)
    keys = _awaited(Database.keys)
    delete_key = _awaited(Database.delete_key)
    close = _awaited(Database.close)


def connect_async(
    url: str, *, key: str | None = None, timeout: float | None = 120, retries: int = 3
) -> AsyncDatabase:
    """`enfold.connect`, for an event loop. Nothing is sent until the first call."""
    return AsyncDatabase(Database(RemoteDatabase(_AwaitingTransport(url, key, timeout, retries))))
