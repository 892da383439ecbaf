"""The awaited client behind plain calls, so that it takes the tests of the other two."""

import inspect
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal

import enfold


class _Blocking:
    def __init__(self, awaited, portal):
        self._awaited, self._portal = awaited, portal

    @property
    def __class__(self):
        return type(self._awaited)

    def __getattr__(self, name):
        method = getattr(self._awaited, name)
        if inspect.isasyncgenfunction(method):
            return partial(self._iterate, method)
        return partial(self._call, method) if callable(method) else method

    def _call(self, method, /, *arguments, **options):
        assert inspect.iscoroutinefunction(method)
        result = self._portal.call(partial(method, *arguments, **options))
        is_handle = isinstance(result, enfold.AsyncCollection)
        return _Blocking(result, self._portal) if is_handle else result

    def _iterate(self, method, /, *arguments, **options):
        async def gathered():
            return [item async for item in method(*arguments, **options)]

        return iter(self._portal.call(gathered))


@contextmanager
def blocking_connection(url, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(enfold.connect_async(url, **options)) as database,
    ):
        yield _Blocking(database, portal)
