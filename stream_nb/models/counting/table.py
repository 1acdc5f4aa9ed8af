"""The table of counters: its memory, its columns, and which tokens it keeps."""

import math

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices, Structs
from stream_nb.models.counting import cells
from stream_nb.models.counting.adaptive import FIRST_GAINS
from stream_nb.models.counting.arrays import (
    ADAPTIVE,
    BERNOULLI,
    BLEND,
    CLASS,
    CLASS_BLEND,
    GRAIN,
    HEAD,
    PLAIN,
    TOUCH,
    Counters,
)

BUDGET = 10**9
_WORK_ROWS = 9
_CHUNK = 1 << 20  # Counters handled at a time, where a temporary of them all would double memory.


def width_for(classes: int) -> int:
    """Columns to allocate: an eighth to spare, so that few new classes move the whole table."""
    step = 1 << max(classes.bit_length() - 4, 0)
    return max(2, -(-classes // step) * step)


def _aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """NumPy starts an array 16 bytes into a cache line, which would spread many rows over two."""
    flat = np.zeros(math.prod(shape) + 8)
    start = -flat.ctypes.data % 64 // 8
    return flat[start : start + math.prod(shape)].reshape(shape)


class Table:
    """Owns the arrays that the kernels work on, and replaces them as they fill."""

    def __init__(self, variant: int) -> None:
        self.planes = 2 if variant == ADAPTIVE else 1
        self.arrays = Counters(
            head=np.zeros(1, HEAD),
            classes=np.zeros(2, CLASS),
            blend=np.zeros(1, BLEND),
            class_blend=np.zeros(2, CLASS_BLEND),
            slots=np.zeros((2, 2), np.int64),
            keys=np.zeros(0, np.int64),
            counts=np.zeros((0, self.planes, 2)),
            levels=np.zeros((2, 0, 2)),
            marks=np.zeros((0, 2), np.uint8),
            touches=np.zeros(0, TOUCH),
            rows=np.zeros((2, 0), np.int64),
            work=np.zeros((_WORK_ROWS, 2)),
        )
        self.arrays.blend["gain"] = FIRST_GAINS
        self.head = self.arrays.head[0]
        self.head["variant"] = variant
        self.evicted = 0
        """Tokens dropped to hold the cap, since this table was made."""

    @property
    def keys(self) -> Indices:
        return self.arrays.keys[: self.head["rows"]]

    @property
    def counts(self) -> Floats:
        return self.arrays.counts[: self.head["rows"], :, : self.head["classes"]]

    @property
    def classes(self) -> Structs:
        return self.arrays.classes[: self.head["classes"]]

    @property
    def class_blend(self) -> Structs:
        return self.arrays.class_blend[: self.head["classes"]]

    def affordable_tokens(self, classes: int) -> int:
        """How many tokens fit the budget: up to 3 slots, a key, and each class's cell and mark."""
        return BUDGET // (3 * 16 + 8 + width_for(classes) * (8 * self.planes + 1))

    def live(self) -> NDArray[np.bool_]:
        """Which rows hold a token of the vocabulary."""
        if self.head["rows"] == self.head["vocabulary"]:
            return np.ones(self.head["rows"], bool)
        return np.asarray(self.counts.any(axis=(1, 2)))

    def reserve(self, tokens: int, *, scratch: int) -> None:
        """Make room to count `tokens` more tokens, and to look up a message of `scratch`."""
        t, head = self.arrays, self.head
        if scratch > t.rows.shape[1]:
            t = t._replace(rows=np.zeros((2, 2 * scratch), np.int64))
        if head["tracking"] and head["touched"] + scratch >= len(t.touches):
            touches = np.zeros(2 * (head["touched"] + scratch) + 1024, TOUCH)
            touches[: head["touched"]] = t.touches[: head["touched"]]
            t = t._replace(touches=touches)
        levels = t.classes["levels"].max() + tokens
        if head["variant"] == BERNOULLI and levels >= t.levels.shape[1]:
            t = t._replace(levels=np.zeros((len(t.classes), 2 * levels + 64, 2)))
            used = t.classes["levels"].max()
            t.levels[:, :used] = self.arrays.levels[:, :used]
        self.arrays = t
        if self.lacks_rows(tokens):
            self.keep(self.live())
            wanted = min(2 * head["rows"], head["cap"] + head["cap"] // 16) + tokens + 1024
            self._reallocate(int(max(wanted, head["rows"] + tokens)), np.arange(head["classes"]))

    def lacks_rows(self, tokens: int) -> bool:
        return bool(self.head["rows"] + tokens > len(self.arrays.keys))

    def add_column(self) -> None:
        classes = int(self.head["classes"])
        if classes == len(self.arrays.classes):
            rows = min(len(self.arrays.keys), max(self.head["rows"], self.head["cap"]))
            self.keep(self.live())
            self._reallocate(int(rows), np.arange(classes), width_for(classes + 1))
        self.head["classes"] += 1

    def keep_columns(self, columns: Indices) -> None:
        self._reallocate(len(self.arrays.keys), columns)
        self.recount()

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        """Drop the other rows, in place."""
        kept, t = np.flatnonzero(wanted), self.arrays
        if len(kept) == len(wanted):
            return
        t.keys[: len(kept)] = t.keys[kept]
        for part in self._chunks(len(kept)):
            t.counts[part] = t.counts[kept[part]]
        t.counts[len(kept) : len(wanted)] = 0
        self.head["rows"] = len(kept)
        t.slots[:] = 0
        self.head["vocabulary"] = cells.index_rows(t.slots, self.keys)

    def evict(self, target: int) -> None:
        """Keep the `target` most frequent tokens. Ties go by hash, never by place in the table."""
        frequency = self.counts[:, PLAIN].sum(axis=1)
        least = np.partition(frequency, -target)[-target]
        wanted, tied = frequency > least, np.flatnonzero(frequency == least)
        places = target - int(wanted.sum())
        wanted[tied[np.argpartition(self.keys[tied], places - 1)[:places]]] = True
        self.evicted += int(self.head["vocabulary"]) - target
        self.keep(wanted & self.live())
        self.recount()

    def fade(self, factor: float) -> None:
        """Multiply all counts, rounding down to 64ths. A token that reaches zero is dropped."""
        for part in self._chunks(self.head["rows"]):
            self.counts[part] = np.floor(self.counts[part] * (factor * GRAIN)) / GRAIN
        messages = np.floor(self.classes["messages"] * (factor * GRAIN))
        self.classes["messages"] = np.maximum(messages, 1) / GRAIN
        self.keep(self.counts[:, PLAIN].sum(axis=1) > 0)
        self.recount()

    def fill(self, keys: Indices, counts: Floats) -> None:
        """Load an empty table."""
        self._reallocate(len(keys) + len(keys) // 4, np.arange(0), width_for(counts.shape[2]))
        self.head["rows"], self.head["classes"] = len(keys), counts.shape[2]
        self.keys[:], self.counts[:] = keys, counts
        self.head["vocabulary"] = cells.index_rows(self.arrays.slots, self.keys)
        self.recount()

    def recount(self) -> None:
        """Derive the totals, and bernoulli's levels, from the counts."""
        self.classes["totals"][:, : self.planes] = np.einsum("rpc->cp", self.counts)
        self.classes["absent"] = np.nan
        if self.head["variant"] == BERNOULLI:
            columns = self.counts[:, PLAIN].T
            found = [np.unique(column[column > 0], return_counts=True) for column in columns]
            self.classes["levels"] = [len(counts) for counts, _ in found]
            levels = np.zeros((len(self.arrays.classes), self.arrays.classes["levels"].max(), 2))
            for column, pairs in enumerate(found):
                levels[column, : len(pairs[0])] = np.column_stack(pairs)
            self.arrays = self.arrays._replace(levels=levels)

    def _reallocate(self, rows: int, columns: Indices, width: int | None = None) -> None:
        """Move `columns` into arrays of another size. No cell may be marked as touched."""
        old, used, width = self.arrays, self.head["rows"], width or width_for(len(columns))
        new = old._replace(
            keys=np.zeros(rows, np.int64),
            counts=_aligned_zeros((rows, self.planes, width)),
            marks=np.zeros((rows, width), np.uint8),
            classes=np.zeros(width, CLASS),
            class_blend=np.zeros(width, CLASS_BLEND),
            levels=np.zeros((width, old.levels.shape[1], 2)),
            work=np.zeros((_WORK_ROWS, width)),
        )
        kept = len(columns)
        source = slice(kept) if kept == self.head["classes"] else columns  # A slice copies once.
        new.keys[:used] = old.keys[:used]
        new.counts[:used, :, :kept] = old.counts[:used, :, source]
        new.classes[:kept], new.class_blend[:kept] = old.classes[source], old.class_blend[source]
        new.levels[:kept] = old.levels[source]
        self.arrays, self.head["classes"] = new, kept
        if 3 * rows >= 2 * len(old.slots):
            slots = np.zeros((1 << (3 * rows // 2).bit_length(), 2), np.int64)
            self.arrays = new._replace(slots=slots)
            cells.index_rows(slots, self.keys)

    def _chunks(self, rows: int) -> list[slice]:
        step = _CHUNK // (self.planes * len(self.arrays.classes))
        return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
