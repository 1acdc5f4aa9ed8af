"""The memory behind a table's rows, which lets a large table grow without being copied."""

import math
import mmap
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_HUGE_PAGE = 2 << 20
"""An array of this size or more has pages of its own, in multiples of it."""
_CACHE_LINE = 64


class RowSpace:
    """Holds the arrays of `Counters` that have an item for each row."""

    def __init__(self, planes: int, width: int) -> None:
        self._arrays = {
            "keys": GrowingArray(np.int64),
            "tags": GrowingArray(np.int64),
            "counts": GrowingArray(np.float64, planes, width),
            "marks": GrowingArray(np.uint8, width),
        }

    def first(self, rows: int) -> dict[str, Any]:
        """Return the first rows of each array, by name. See `GrowingArray.first`."""
        return {name: array.first(rows) for name, array in self._arrays.items()}


class GrowingArray:
    """An array that starts as zeros, and takes no more addresses than its rows need."""

    def __init__(self, dtype: type[np.generic], *row_shape: int) -> None:
        self._dtype = np.dtype(dtype)
        self._row_shape = row_shape
        self._memory = _zeros(0)

    def first(self, rows: int) -> NDArray[Any]:
        """Return a view of so many rows. Drop the earlier views first, or growing must copy."""
        items = rows * math.prod(self._row_shape)
        if items * self._dtype.itemsize > len(self._memory):
            self._grow(items * self._dtype.itemsize)
        return np.frombuffer(self._memory, self._dtype, items).reshape(rows, *self._row_shape)

    def _grow(self, size: int) -> None:
        if isinstance(self._memory, mmap.mmap):
            # Linux moves the pages. macOS cannot, and no system may while a view is left.
            with suppress(BufferError, SystemError, OSError):
                self._memory.resize(_in_huge_pages(size))
                return
        larger = _zeros(size)
        memoryview(larger)[: len(self._memory)] = memoryview(self._memory)
        self._memory = larger


def _zeros(size: int) -> Any:
    """Return at least so many zero bytes, which start a cache line so that few rows span two."""
    if size < _HUGE_PAGE:
        padded = np.zeros(size + _CACHE_LINE, np.uint8)
        return padded[-padded.ctypes.data % _CACHE_LINE :][:size]
    try:  # Private, or a forked child would change its parent's counters.
        pages = mmap.mmap(-1, _in_huge_pages(size), mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"no room for {size >> 20} MiB more of counters") from error
    with suppress(AttributeError, OSError):  # As NumPy does for its own large arrays.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


def _in_huge_pages(size: int) -> int:
    return size + -size % _HUGE_PAGE
