"""Where compiled kernels are kept, how they load, and when one is out of date.

numba looks only at the file that defines a kernel. But a kernel holds the machine code of those
that it calls, so here an edit to any file of this package that it imports counts too. numba
also trusts what it reads back, and damaged machine code can crash or give wrong answers.
"""

import pickle
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import caching, serialize, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from xxhash import xxh3_128

_CHECKSUM_BYTES = 16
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
def _digest(file: str) -> bytes:
    files = sorted(_with_imports(Path(file).resolve()))
    return xxh3_128(b"".join(map(Path.read_bytes, files))).digest()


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
    """One file for each signature and processor: a checksum, and then the pickled kernel."""

    _impl_class = _Saving

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.lock_file = Path(self.cache_path, f"{self._impl.filename_base}.lock")
        self._source = function.__code__.co_filename
        self._stamp = _digest(self._source) + numba.__version__.encode()

    def _file_name(self, key: object) -> str:
        return f"{self._impl.filename_base}.{xxh3_128(repr(key).encode()).hexdigest()[:16]}.nbc"

    def _checksum(self, pickled: bytes) -> bytes:
        """It covers the source too, so an outdated file fails it just as a damaged one does."""
        return xxh3_128(self._stamp + pickled).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own would first import all of its compiler, which takes longer than the rest."""
        rtsys.initialize(context)
        key = self._index_key(signature, context.codegen())
        # An image holds compiled kernels beside the source, where its user cannot write.
        for folder in (self.cache_path, Path(self._source).with_name("__pycache__")):
            with suppress(OSError):
                content = Path(folder, self._file_name(key)).read_bytes()
                checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == self._checksum(pickled):
                    saved_key, compiled = pickle.loads(pickled)
                    if saved_key == key:
                        return self._impl.rebuild(context, compiled)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            key = self._index_key(signature, compiled.codegen)
            pickled = serialize.dumps((key, self._impl.reduce(compiled)))
            with suppress(OSError):  # On a full disk, the next process compiles it again.
                self._impl.locator.ensure_cache_path()
                file = Path(self.cache_path, self._file_name(key))
                file.write_bytes(self._checksum(pickled) + pickled)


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
        """One process at a time, so the others load the result.

        A kernel takes the locks of only those that it calls, so they cannot wait in a circle.
        """
        with global_compiler_lock, ExitStack() as held:
            if self.is_kept and signature not in self.overloads and not self.is_compiling:
                with suppress(OSError):
                    held.enter_context(FileLock(self._cache.lock_file))
            return super().compile(signature)
