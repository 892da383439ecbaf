"""When a compiled kernel is out of date.

numba looks only at the file that defines a kernel. But a kernel holds the machine code of those
that it calls, so here an edit to any file of this package that it imports counts too.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba.core import caching, config

_PACKAGE = Path(__file__).resolve().parent
# Parsing the files in full would add a tenth of a second to every start.
_IMPORT = re.compile(r"^from (enfold\.index[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _with_imports(file: Path) -> frozenset[Path]:
    """The file, and those of this package that it imports, directly or not."""
    names = [
        name
        for module, imported in _IMPORT.findall(file.read_text("utf-8"))
        for name in (module, *(f"{module}.{name}" for name in re.findall(r"\w+", imported)))
    ]
    files = [_PACKAGE.joinpath(*name.split(".")[2:]).with_suffix(".py") for name in names]
    return frozenset([file]).union(*map(_with_imports, filter(Path.is_file, files)))


@cache
def _digest(file: str) -> str:
    files = sorted(_with_imports(Path(file).resolve()))
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


class _Stamped:
    _py_file: str

    def get_source_stamp(self) -> Any:
        return _digest(self._py_file)


class InChosenFolder(_Stamped, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """In NUMBA_CACHE_DIR."""


class BesideSource(_Stamped, caching.InTreeCacheLocator):  # type: ignore[misc]
    """In __pycache__."""


class InHomeFolder(_Stamped, caching.UserWideCacheLocator):  # type: ignore[misc]
    """For a read-only install."""


@contextmanager
def cached_until_its_source_changes() -> Iterator[None]:
    """For the kernels defined inside. Those of the user's own program keep numba's rule."""
    before, places = config.CACHE_LOCATOR_CLASSES, (InChosenFolder, BesideSource, InHomeFolder)
    config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{place.__name__}" for place in places)
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = before
