"""The memory behind a table's rows, which lets the table grow without being copied."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices


class RowSpace(NamedTuple):
    """The arrays of `Counters` that have an item for each row.

    They may be far longer than the table is, since a page takes no memory until it is written to.
    """

    keys: Indices
    tags: Indices
    counts: Floats
    marks: NDArray[np.uint8]

    @classmethod
    def zeros(cls, rows: int, planes: int, width: int) -> Self:
        """Make so many empty rows."""
        return cls(
            keys=np.zeros(rows, np.int64),
            tags=np.zeros(rows, np.int64),
            counts=_aligned_zeros((rows, planes, width)),
            marks=np.zeros((rows, width), np.uint8),
        )

    def first(self, rows: int) -> "RowSpace":
        """Return views of the first rows."""
        return RowSpace(self.keys[:rows], self.tags[:rows], self.counts[:rows], self.marks[:rows])


def _aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """NumPy starts an array 16 bytes into a cache line, which would spread many rows over two."""
    flat = np.zeros(math.prod(shape) + 8)
    start = -flat.ctypes.data % 64 // 8
    return flat[start : start + math.prod(shape)].reshape(shape)
