"""How kernels are compiled, cached and called.

A kernel allocates nothing: its caller passes every array. That lets it run without reference
counting and without the GIL, and load from the cache without most of numba.
"""

import functools
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator

from stream_nb import watchdog
from stream_nb.jit.linking import HelperCompiler

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {
    **_OPTIONS,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "pipeline_class": HelperCompiler,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may use the helpers of its folder, and of `jit`."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # No folder is writable.
        dispatcher._cache = _ReadOnlyCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that is inlined into them."""
    return cast(Function, numba.njit(**_INLINED)(function))


def summing(function: Function) -> Function:
    """Compile a helper whose sums may be taken in any order, so that they can use vectors."""
    return cast(Function, numba.njit(fastmath={"reassoc"}, **_INLINED)(function))


def unchecked(compiled: Function, *arguments: object) -> Function:
    """Return a kernel's machine code for the types of `arguments`.

    A call then costs 0.1 µs instead of 0.8, but nothing checks that later arguments have the
    same dtype, rank and layout. Pass it only arrays that the caller built itself.
    """
    signature = tuple(map(numba.typeof, arguments))
    return cast(Function, cast(Any, compiled).compile(signature))


class _Cache(FunctionCache):
    """numba's cache, made to notice edits in other files and to load quickly."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        folder = Path(self._py_func.__code__.co_filename).parent
        stock = super()._index_key(signature, codegen)
        return stock, _fingerprint(folder), numba.config.BOUNDSCHECK

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The stock method first imports all of numba's library, which only compiling needs.
        try:
            loaded = self._load_overload(signature, context)
        except Exception:  # Its pickles are damaged, or name a type that an upgrade has renamed.
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _announce_compiling()
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # The next process will compile for itself.
            super().save_overload(signature, compiled)


class _Installed(InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """Reading needs no folder that can be written."""


class _ReadOnlyCache(_Cache):
    """Whatever `stream-nb compile` left beside the source."""

    class _impl_class(CompileResultCacheImpl):
        _locator_classes = (_Installed,)


class _Compiling(event.Listener):
    """Tells the watchdog that a long wait for the compiler is no stall."""

    def on_start(self, _: object) -> None:
        watchdog.begin_excuse()

    def on_end(self, _: object) -> None:
        watchdog.end_excuse()


event.register("numba:compile", _Compiling())


@functools.cache
def _fingerprint(folder: Path) -> str:
    """A hash of the files that define kernels, helpers or the layouts that they share.

    A constant that kernels import from any other file needs the comment "# Compiled in".
    """
    shared = Path(__file__).parent.glob("*.py")
    sources = (path.read_bytes() for path in sorted({*folder.glob("*.py"), *shared}))
    marks = (b"@kernel", b"@helper", b"@summing", b"np.dtype(", b"intrinsic(", b"# Compiled in")
    compiled = [source for source in sources if any(mark in source for mark in marks)]
    return hashlib.sha256(b"".join(compiled)).hexdigest()


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine. It takes up to a minute, the first time only.")
