"""The table of counters: its memory, its columns, and which tokens it keeps."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices, Structs
from stream_nb.models.counting import cells
from stream_nb.models.counting.arrays import (
    ADAPTIVE,
    BERNOULLI,
    BLEND,
    CLASS,
    CLASS_BLEND,
    GRAIN,
    GROUPS,
    HEAD,
    PASSAGE,
    PLAIN,
    SPAN,
    TENANT,
    TOUCH,
    WORK_LINES,
    Counters,
)
from stream_nb.models.counting.row_space import RowSpace
from stream_nb.models.counting.tuning import FIRST_GAINS

BUDGET = 10**9
"""The bytes that a table takes, about, when it is at the default cap."""
_MOST_SHIFTED = 32
_CHUNK = 1 << 20  # Counters handled at a time, where a temporary of them all would double memory.


def width_for(classes: int) -> int:
    """Columns to allocate: an eighth to spare, so that few new classes move the whole table."""
    step = 1 << max(classes.bit_length() - 4, 0)
    return max(2, -(-classes // step) * step)


def _slots_for(rows: int) -> int:
    """The least power of 2 of which so many rows fill under two thirds."""
    return 1 << (3 * int(rows) // 2).bit_length()


class Subclass(NamedTuple):
    """A class that was joined to another, and has kept its column."""

    parent: int
    """The column of the class that it now belongs to."""
    name: str
    """Its former label."""


class Table:
    """Owns the arrays that the kernels work on, and replaces them as they fill."""

    def __init__(self, variant: int) -> None:
        self.planes = 2 if variant == ADAPTIVE else 1
        self._space = RowSpace(self.planes, 2)
        self.arrays = Counters(
            head=np.zeros(1, HEAD),
            classes=np.zeros(2, CLASS),
            blend=np.zeros(1, BLEND),
            class_blend=np.zeros(2, CLASS_BLEND),
            slots=np.zeros((2, 2), np.int64),
            levels=np.zeros((2, 0, 2)),
            touches=np.zeros(0, TOUCH),
            message=np.zeros((4, 0), np.int64),
            spans=np.zeros(PASSAGE + 1, SPAN),
            work=np.zeros((WORK_LINES, 2)),
            **self._space.first(0),
        )
        self.arrays.blend["gain"] = FIRST_GAINS
        self.head = self.arrays.head[0]
        self.head["variant"] = variant
        self.subclasses: tuple[Subclass, ...] = ()
        """What the last columns are. The ones before them are the classes."""
        self.evicted = 0
        """Tokens dropped to hold the cap, since this table was made."""

    @property
    def keys(self) -> Indices:
        return self.arrays.keys[: self.head["rows"]]

    @property
    def tags(self) -> Indices:
        return self.arrays.tags[: self.head["rows"]]

    @property
    def counts(self) -> Floats:
        return self.arrays.counts[: self.head["rows"], :, : self.head["classes"]]

    @property
    def classes(self) -> Structs:
        return self.arrays.classes[: self.head["classes"]]

    @property
    def class_blend(self) -> Structs:
        return self.arrays.class_blend[: self.head["classes"]]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    def columns_of(self, column: int) -> list[int]:
        """A class's own column, and then those of its subclasses."""
        placed = enumerate(self.subclasses, self._first_subclass)
        return [column, *(place for place, subclass in placed if subclass.parent == column)]

    def pooled(self, by_column: NDArray[Any]) -> NDArray[Any]:
        """Add up an array whose last axis is the columns, so that its last axis is the classes."""
        if not self.subclasses:
            return by_column
        by_class = by_column[..., : self._first_subclass].copy()
        for place, subclass in enumerate(self.subclasses, self._first_subclass):
            by_class[..., subclass.parent] += by_column[..., place]
        return by_class

    def set_subclasses(self, subclasses: Iterable[Subclass]) -> None:
        """Say what the last columns are."""
        self.subclasses = tuple(subclasses)
        self.head["subclasses"] = len(self.subclasses)
        self.classes["parent"][self._first_subclass :] = [each.parent for each in self.subclasses]

    @property
    def _first_subclass(self) -> int:
        return int(self.head["classes"]) - len(self.subclasses)

    def affordable_tokens(self, classes: int) -> int:
        """How many tokens fit the budget: up to 3 slots, a key, and each class's cell and mark.

        Replaying a journal repeats its evictions, so this formula is part of the stored format.
        """
        return BUDGET // (3 * 16 + 8 + width_for(classes) * (8 * self.planes + 1))

    def live(self) -> NDArray[np.bool_]:
        """Which rows hold a token of the vocabulary."""
        if self.head["rows"] == self.head["vocabulary"]:
            return np.ones(self.head["rows"], bool)
        return np.asarray(self.counts.any(axis=(1, 2)))

    def reserve(self, tokens: int, *, scratch: int) -> None:
        """Make room to count `tokens` more tokens, and to look up a message of `scratch`."""
        self._reserve_scratch(tokens, scratch)
        if self.lacks_rows(tokens):
            self.keep(self.live())
            self._grow(tokens)

    def _reserve_scratch(self, tokens: int, scratch: int) -> None:
        t = self.arrays
        head = self.head
        if scratch > t.message.shape[1]:
            t = t._replace(message=np.zeros((4, scratch + min(scratch, 1 << 16)), np.int64))
        if scratch and head["tracking"] and head["touched"] + tokens >= len(t.touches):
            touches = np.zeros(2 * (head["touched"] + tokens) + 1024, TOUCH)
            touches[: head["touched"]] = t.touches[: head["touched"]]
            t = t._replace(touches=touches)
        levels = t.classes["levels"].max() + tokens
        if head["variant"] == BERNOULLI and levels >= t.levels.shape[1]:
            t = t._replace(levels=np.zeros((len(t.classes), 2 * levels + 64, 2)))
            used = t.classes["levels"].max()
            t.levels[:, :used] = self.arrays.levels[:, :used]
        self.arrays = t

    def lacks_rows(self, tokens: int) -> bool:
        """Whether the table has to grow before it counts so many new tokens. Rows may move then."""
        return bool(self.head["rows"] + tokens > len(self.arrays.keys))

    def add_column(self, subclass: Subclass | None = None) -> None:
        """Make room for one more class, after the other classes, or else for a subclass."""
        classes = int(self.head["classes"])
        if classes == len(self.arrays.classes):
            rows = min(len(self.arrays.keys), max(self.head["rows"], self.head["cap"]))
            self.keep(self.live())
            self._reallocate(int(rows), width_for(classes + 1))
        first = self._first_subclass
        self.head["classes"] += 1
        if subclass:
            self.set_subclasses([*self.subclasses, subclass])
        elif self.subclasses:
            self._swap_columns(first, classes)
            self.set_subclasses(self.subclasses[1:] + self.subclasses[:1])

    def drop_column(self, column: int) -> list[int]:
        """Remove a column. Returns the columns that the remaining classes had.

        A class stays as long as it has a subclass, which then takes the empty place.
        """
        first = self._first_subclass
        subclasses = dict(enumerate(self.subclasses, first))
        if heirs := self.columns_of(column)[1:]:
            heir = min(heirs, key=subclasses.__getitem__)
            self._swap_columns(column, heir)
            column = heir
        order = self._remove_column(column, may_reorder=not subclasses)
        kept = [subclasses[old] for old in order if old >= first]
        self.set_subclasses(Subclass(order.index(parent), name) for parent, name in kept)
        return [old for old in order if old < first]

    def _swap_columns(self, first: int, second: int) -> None:
        """No cell may be marked."""
        for by_column in (self.counts.T, self.arrays.classes, self.arrays.class_blend):
            by_column[[first, second]] = by_column[[second, first]]

    def _remove_column(self, column: int, may_reorder: bool) -> list[int]:
        """Remove a column, in place. Returns the columns that the remaining ones had.

        They keep their order, unless many follow: then the last takes the empty place, so that
        taking back a flood of classes does not move the whole table once for each.
        """
        last = int(self.head["classes"]) - 1
        t = self.arrays
        counts = t.counts[: self.head["rows"]]
        has_counts = bool(t.classes[column]["totals"].any())
        order = list(range(last + 1))
        takes_last = may_reorder and last - column > _MOST_SHIFTED
        moved = slice(last if takes_last else column + 1, last + 1)
        target = slice(column, column + moved.stop - moved.start)
        for part in self._chunks(len(counts)) if moved.start <= last else ():
            counts[part, :, target] = counts[part, :, moved]
        counts[:, :, last] = 0
        order[target] = order[moved]
        for by_class in (t.classes, t.class_blend, t.levels):
            by_class[target] = by_class[moved]
            by_class[last] = 0
        self.head["classes"] = last
        if has_counts:
            self.keep(np.asarray(self.counts.any(axis=(1, 2))))
            self.recount()
        if 2 * width_for(last) <= len(t.classes):
            self._reallocate(len(t.keys), width_for(last))
        return order[:last]

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        """Drop the other rows, in place."""
        if wanted.all():
            return
        kept = np.flatnonzero(wanted)
        t = self.arrays
        t.keys[: len(kept)] = t.keys[kept]
        t.tags[: len(kept)] = t.tags[kept]
        for part in self._chunks(len(kept)):
            t.counts[part] = t.counts[kept[part]]
        t.counts[len(kept) : len(wanted)] = 0
        self.head["rows"] = len(kept)
        t.slots[:] = 0
        self._index()

    def evict(self, target: int, tag: int | None = None) -> None:
        """Keep the `target` most frequent tokens, of all or of those that have `tag`.

        Ties go by hash, never by place in the table.
        """
        frequency = self.counts[:, PLAIN].sum(axis=1)
        if tag is not None:
            target += int(np.count_nonzero(others := self.tags != tag))
            frequency[others] = np.inf
        least = np.partition(frequency, -target)[-target]
        wanted = frequency > least
        tied = np.flatnonzero(frequency == least)
        places = target - int(wanted.sum())
        wanted[tied[np.argpartition(self.keys[tied], places - 1)[:places]]] = True
        before = int(self.head["vocabulary"])
        self.keep(wanted & self.live())
        self.evicted += before - int(self.head["vocabulary"])
        self.recount()

    def fade(self, factor: float) -> None:
        """Multiply all counts, rounding down to 64ths. A token that reaches zero is dropped."""
        for part in self._chunks(self.head["rows"]):
            self.counts[part] = np.floor(self.counts[part] * (factor * GRAIN)) / GRAIN
        messages = np.floor(self.classes["messages"] * (factor * GRAIN))
        self.classes["messages"] = np.maximum(messages, 1) / GRAIN
        self.keep(self.counts[:, PLAIN].sum(axis=1) > 0)
        self.recount()

    def fill(self, keys: Indices, tags: Indices, counts: Floats) -> None:
        """Load an empty table."""
        self._reallocate(len(keys) + len(keys) // 4, width_for(counts.shape[2]))
        self.head["rows"] = len(keys)
        self.head["classes"] = counts.shape[2]
        self.keys[:] = keys
        self.tags[:] = tags
        self.counts[:] = counts
        self._index()
        self.recount()

    def recount(self) -> None:
        """Derive the totals, and bernoulli's levels, from the counts."""
        totals = np.zeros((GROUPS, self.planes, self.head["classes"]))
        cells.sum_by_group(self.arrays, totals)
        self.classes["totals"][:, :, : self.planes] = totals.transpose(2, 0, 1)
        self.classes["absent"] = np.nan
        if self.head["variant"] == BERNOULLI:
            columns = self.counts[:, PLAIN].T
            tallies = [np.unique(column[column > 0], return_counts=True) for column in columns]
            self.classes["levels"] = [len(counts) for counts, _ in tallies]
            levels = np.zeros((len(self.arrays.classes), self.arrays.classes["levels"].max(), 2))
            for column, pairs in enumerate(tallies):
                levels[column, : len(pairs[0])] = np.column_stack(pairs)
            self.arrays = self.arrays._replace(levels=levels)

    def _index(self) -> None:
        """Fill the free slots from the rows, none of which is emptied."""
        self.head["vocabulary"] = cells.index_rows(self.arrays.slots, self.keys)
        groups = np.where(self.tags < GROUPS, self.tags, TENANT)
        self.head["group_vocabulary"] = np.bincount(groups, minlength=GROUPS)

    def _grow(self, tokens: int) -> None:
        """Add half as many rows again, or as many more as the slots for those can serve."""
        used = int(self.head["rows"])
        cap = int(self.head["cap"])
        most = max(cap + cap // 16 + 1024, used) + tokens
        wanted = used + used // 2 + tokens + 1024
        rows = int(min(2 * _slots_for(wanted) // 3, most))
        self._fit_slots(rows)
        granted = len(self.arrays.keys)
        # Let go of the rows, so that the system can move them without a copy.
        self.arrays = self.arrays._replace(**RowSpace(self.planes, 2).first(0))
        try:
            self._space.first(rows)
            granted = rows
        finally:
            self.arrays = self.arrays._replace(**self._space.first(granted))

    def _reallocate(self, rows: int, width: int) -> None:
        """Move into a space of another width. No cell may be marked."""
        self._fit_slots(rows)
        old = self.arrays
        space = RowSpace(self.planes, width)
        new = old._replace(
            classes=np.zeros(width, CLASS),
            class_blend=np.zeros(width, CLASS_BLEND),
            levels=np.zeros((width, old.levels.shape[1], 2)),
            work=np.zeros((WORK_LINES, width)),
            **space.first(rows),
        )
        used = self.head["rows"]
        classes = self.head["classes"]
        new.keys[:used] = old.keys[:used]
        new.tags[:used] = old.tags[:used]
        new.counts[:used, :, :classes] = old.counts[:used, :, :classes]
        new.classes[:classes] = old.classes[:classes]
        new.class_blend[:classes] = old.class_blend[:classes]
        new.levels[:classes] = old.levels[:classes]
        self.arrays = new
        self._space = space

    def _fit_slots(self, rows: int) -> None:
        """Spread the tokens, none of which is emptied, over enough slots for so many rows."""
        if _slots_for(rows) > len(self.arrays.slots):
            self.arrays = self.arrays._replace(slots=np.zeros((_slots_for(rows), 2), np.int64))
            cells.index_rows(self.arrays.slots, self.keys)

    def _chunks(self, rows: int) -> list[slice]:
        step = _CHUNK // (self.planes * len(self.arrays.classes))
        return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
