"""When a compiled kernel is out of date.

numba looks only at the file that defines a kernel. But a kernel holds the machine code of those
that it calls, so here an edit to any file of this package counts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba.core import caching, config


@cache
def _package_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


class _Stamped:
    def get_source_stamp(self) -> Any:
        return super().get_source_stamp(), _package_digest()  # type: ignore[misc]


class InChosenFolder(_Stamped, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """In NUMBA_CACHE_DIR."""


class BesideSource(_Stamped, caching.InTreeCacheLocator):  # type: ignore[misc]
    """In __pycache__."""


class InHomeFolder(_Stamped, caching.UserWideCacheLocator):  # type: ignore[misc]
    """For a read-only install."""


@contextmanager
def cached_until_any_kernel_changes() -> Iterator[None]:
    """For the kernels defined inside. Those of the user's own program keep numba's rule."""
    before, places = config.CACHE_LOCATOR_CLASSES, (InChosenFolder, BesideSource, InHomeFolder)
    config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{place.__name__}" for place in places)
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = before
