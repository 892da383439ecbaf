"""Where compiled kernels are kept, how they load, and when one is out of date.

numba looks only at the file that defines a kernel. But a kernel holds the machine code of those
that it calls, so here an edit to any file of this package that it imports counts too.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core import caching, config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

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
def _cached_until_its_source_changes() -> Iterator[None]:
    """For the kernels defined inside. Those of the user's own program keep numba's rule."""
    before, places = config.CACHE_LOCATOR_CLASSES, (InChosenFolder, BesideSource, InHomeFolder)
    config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{place.__name__}" for place in places)
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = before


class _WithoutModule:
    """Saves the environment of one of numba's NumPy functions, so that loading imports nothing.

    Its module would bring in SciPy's BLAS, for globals that compiled code never reads.
    """

    def __init__(self, environment: Any) -> None:
        self._environment = environment

    def __reduce__(self) -> Any:
        rebuild, (module, *others) = self._environment.__reduce__()
        return rebuild, ("numba" if module.startswith("numba.np.") else module, *others)


class _Saving(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, compiled: Any) -> Any:
        *others, environments = super().reduce(compiled)
        return *others, tuple(map(_WithoutModule, environments))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Saving

    def __init__(self, function: Callable[..., Any]) -> None:
        with _cached_until_its_source_changes():
            super().__init__(function)
        name, locator = self._impl.filename_base, self._impl.locator
        self.lock_file = Path(self.cache_path, f"{name}.lock")
        # An image holds compiled kernels beside the source, where its user cannot write.
        installed = Path(function.__code__.co_filename).with_name("__pycache__")
        self._installed = caching.IndexDataCacheFile(installed, name, locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own would first import all of its compiler, which takes longer than the rest."""
        rtsys.initialize(context)
        key = self._index_key(signature, context.codegen())
        for file in (self._cache_file, self._installed):
            with suppress(OSError):
                if (data := file.load(key)) is not None:
                    return self._impl.rebuild(context, data)
        return None


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """What `numba.njit(cache=True)` makes, but compiled less often and loaded sooner."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        with suppress(RuntimeError):  # No folder for the cache is writable.
            self._cache = _Cache(self.py_func)

    @property
    def is_kept(self) -> bool:
        return isinstance(self._cache, _Cache)

    def _compilation_chain_init_hook(self) -> None:
        """It looks through all installed packages for extensions. Compiling does so anyway."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile a kernel once more for each constant that another passes to it."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def compile(self, signature: Any) -> Any:
        """One process at a time, so the others load the result, and none reads half of it.

        A kernel takes the locks of only those that it calls, so they cannot wait in a circle.
        """
        with global_compiler_lock, ExitStack() as held:
            if self.is_kept and signature not in self.overloads and not self.is_compiling:
                with suppress(OSError):
                    held.enter_context(FileLock(self._cache.lock_file))
            return super().compile(signature)
