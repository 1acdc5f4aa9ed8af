"""What a model learned, as sums that another model can add: the content of the journal."""

from collections.abc import Hashable, Sequence
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting import cells
from stream_nb.models.counting.arrays import (
    BLEND,
    CLASS_BLEND,
    GRAIN,
    PLAIN,
    SIGN_STAGE,
    VIEWS,
    WORDS,
)
from stream_nb.models.counting.blend import FIRST_VIEW
from stream_nb.models.counting.table import Subclass, Table
from stream_nb.models.counting.tuning import FIRST_GAINS
from stream_nb.state.packet import Packet, in_range, require, validating

MAX_COUNT = 2**53
"""No stream counts this far, and the kernels can multiply such counts without overflow."""
_PART = 1 << 16  # Cells added at a time, so that the table grows by what it needs.
_SIGNED = ("bias", "slope", "noise", "earlier", "class_earlier", "usual_share")
_SIGN_VIEWS = slice(FIRST_VIEW[SIGN_STAGE], FIRST_VIEW[SIGN_STAGE + 1])
_OF_SIGNS = (
    ("gain", _SIGN_VIEWS, FIRST_GAINS[_SIGN_VIEWS]),
    ("gain_squares", _SIGN_VIEWS, 0 * FIRST_GAINS[_SIGN_VIEWS]),
    ("earlier", _SIGN_VIEWS, FIRST_GAINS[_SIGN_VIEWS]),
    (
        "earlier",
        slice(VIEWS + _SIGN_VIEWS.start, VIEWS + _SIGN_VIEWS.stop),
        0 * FIRST_GAINS[_SIGN_VIEWS],
    ),
)
"""Where a blend has the numbers of the signs' stage, and what they start as. They are stored only
once that stage has learned."""

Label = Any
"""A class as JSON has it: a string, a number or a boolean."""
Difference = Annotated[int, msgspec.Meta(ge=-MAX_COUNT, le=MAX_COUNT)]

Blend = dict[str, list[float]]
"""Each field of BLEND and of CLASS_BLEND, flattened. Gains that are 0 start afresh."""


class ClassChanges(msgspec.Struct, array_like=True):
    """The part of a change that is not about single tokens. Its lists follow the columns."""

    classes: list[Label]
    learned: list[Difference]
    """Added to each class's count of real labels."""
    messages: list[Annotated[float, msgspec.Meta(ge=-MAX_COUNT, le=MAX_COUNT)]]
    """Added to each class's fading count of messages."""
    autolearned: list[Difference]
    """Added to each class's count of verdicts learned on trust."""
    clock: Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)]
    blend: Blend
    """The writer's blend, which replaces the reader's. If it is empty, the reader's stays."""
    subclasses: tuple[Subclass, ...] = ()
    """The columns that follow those of `classes`."""
    replaces: bool = False
    """Whether the change is a whole model, which takes the place of all that was learned."""


class _Header(msgspec.Struct):
    changes: list[ClassChanges]


class Change(NamedTuple):
    """How far some counters moved. The arrays have an item for each cell."""

    by_class: ClassChanges
    keys: Indices
    tags: Indices
    columns: Indices  # Places in the lists of `by_class`.
    amounts: Floats  # [cell, plane]

    @classmethod
    def whole(cls, table: Table, classes: Sequence[Hashable], *, with_blend: bool) -> Self:
        """Everything in a table, as one change."""
        by_class = ClassChanges(
            list(classes),
            table.classes["learned"].tolist(),
            table.classes["messages"].tolist(),
            table.classes["autolearned"].tolist(),
            int(table.head["clock"]),
            read_blend(table) if with_blend else {},
            table.subclasses,
        )
        rows, columns = np.nonzero(table.counts.any(axis=1))
        amounts = np.ascontiguousarray(table.counts[rows, :, columns])
        return cls(by_class, table.keys[rows], table.tags[rows], columns.copy(), amounts)

    @classmethod
    def removing(cls, table: Table, classes: Sequence[Hashable], tag: int) -> Self:
        """The change that takes away all the counts of the tokens that have a tag."""
        tagged = np.flatnonzero(table.tags == tag)
        places, columns = np.nonzero(table.counts[tagged].any(axis=1))
        rows = tagged[places]
        none = [0] * len(table.classes)
        by_class = ClassChanges(
            list(classes), none, list(map(float, none)), none, 0, {}, table.subclasses
        )
        amounts = np.ascontiguousarray(-table.counts[rows, :, columns])
        return cls(by_class, table.keys[rows], table.tags[rows], columns.copy(), amounts)

    def add_to(self, table: Table, columns: Sequence[int]) -> None:
        """Add to a table, in which our class i is columns[i], or -1 if it has been emptied."""
        require(self.amounts.shape[1] == table.planes)
        places = np.array(columns, np.int64)
        for start in range(0, len(self.keys), _PART):
            part = slice(start, start + _PART)
            keys = self.keys[part]
            table.reserve(len(keys), scratch=0)
            columns_here = places[self.columns[part]]
            cells.add_cells(table.arrays, keys, self.tags[part], columns_here, self.amounts[part])
        sums = self.by_class
        for i, column in enumerate(columns):
            if column >= 0:
                counted = table.classes[column]
                counted["learned"] = max(counted["learned"] + sums.learned[i], 0)
                counted["autolearned"] = max(counted["autolearned"] + sums.autolearned[i], 0)
                counted["messages"] = max(counted["messages"] + sums.messages[i], 1 / GRAIN)
                counted["absent"] = np.nan
        table.head["clock"] += sums.clock
        if sums.blend:
            write_blend(table, sums.blend, places)


class Tracker:
    """Turns the cells that the kernels mark into changes."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.changes: list[Change] = []
        table.head["tracking"] = True
        self.restart()

    def restart(self) -> None:
        """Measure the next change from here."""
        self._before = self._table.classes.copy()
        self._clock = int(self._table.head["clock"])

    def cut(self, classes: Sequence[Hashable]) -> None:
        """End the change at hand, if anything has changed."""
        table = self._table
        learned, messages, autolearned = map(self._moved, ("learned", "messages", "autolearned"))
        clock = int(table.head["clock"]) - self._clock
        touched = table.head["touched"]
        if touched or clock or any(learned) or any(autolearned):
            keys, tags, columns = np.empty((3, touched), np.int64)
            amounts = np.empty((touched, table.planes))
            cells.take_touches(table.arrays, keys, tags, columns, amounts)
            blend = read_blend(table)
            by_class = ClassChanges(
                list(classes), learned, messages, autolearned, clock, blend, table.subclasses
            )
            self.changes.append(Change(by_class, keys, tags, columns, amounts))
            self.restart()

    def take(self) -> list[Change]:
        """Hand over the changes that have ended."""
        changes = self.changes
        self.changes = []
        return changes

    def _moved(self, field: str) -> list[Any]:
        return list((self._table.classes[field] - self._before[field]).tolist())


def read_blend(table: Table) -> Blend:
    """A table's blend, as it is stored."""
    parts = (table.arrays.blend, table.class_blend)
    blend = {name: part[name].ravel().tolist() for part in parts for name in part.dtype.names or ()}
    if not any(blend["gain_squares"][_SIGN_VIEWS]):
        for name, places, _ in reversed(_OF_SIGNS):
            del blend[name][places]
    return blend


def write_blend(table: Table, stored: Blend, columns: Indices) -> None:
    """Check a stored blend, and make it the table's. Its class i is columns[i], or -1."""
    blend = np.zeros(1, BLEND)
    by_class = np.zeros(len(columns), CLASS_BLEND)
    with validating():
        if len(stored["gain"]) < VIEWS:
            stored = {name: list(numbers) for name, numbers in stored.items()}
            for name, places, first in _OF_SIGNS:
                stored[name][places.start : places.start] = first.tolist()
        for part in (blend, by_class):
            for name in part.dtype.names or ():
                require(in_range(stored[name], -1e100 if name in _SIGNED else 0, 1e100))
                part[name] = np.reshape(stored[name], part[name].shape)
    blend["gain"] = np.where(blend["gain"] > 0, blend["gain"], FIRST_GAINS)
    if blend["usual_share"] < 0:  # An earlier release did not measure it, but its counts tell.
        counted = table.classes["totals"][:, WORDS, PLAIN].sum()
        blend["usual_share"] = max(1 - table.head["group_vocabulary"][WORDS] / max(counted, 1), 0)
    table.arrays.blend[:] = blend
    table.class_blend["run"] = 0
    table.class_blend[columns[columns >= 0]] = by_class[columns >= 0]


def count_columns(classes: Sequence[Label], subclasses: Sequence[Subclass]) -> int:
    """Check the stored classes and subclasses of a table, and return how many there are."""
    require(len({*classes}) == len(classes) and len({*subclasses}) == len(subclasses))
    require(all(0 <= subclass.parent < len(classes) for subclass in subclasses))
    return len(classes) + len(subclasses)


def narrow_tags(tags: Indices) -> NDArray[Any]:
    """Tags as they are stored: a byte each, unless some are tenants'."""
    return tags.astype(np.min_scalar_type(~int(tags.max(initial=0))))


def read_tags(stored: NDArray[Any], keys: Indices) -> Indices:
    """Check the stored tags of some keys."""
    tags = stored.astype(np.int64, casting="safe")
    require(tags.shape == keys.shape and tags.min(initial=0) >= 0)
    return tags


def to_packet(changes: Sequence[Change]) -> Packet:
    """A journal entry. Amounts are in 64ths, and integers of the narrowest type that holds them."""
    arrays: dict[str, NDArray[Any]] = {}
    for i, change in enumerate(changes):
        classes = len(change.by_class.learned)
        largest = max(change.amounts.max(initial=0), -change.amounts.min(initial=0)) * GRAIN
        arrays[f"keys{i}"] = change.keys
        arrays[f"tags{i}"] = narrow_tags(change.tags)
        arrays[f"columns{i}"] = change.columns.astype(np.min_scalar_type(classes))
        arrays[f"amounts{i}"] = (change.amounts * GRAIN).astype(np.min_scalar_type(~int(largest)))
    return Packet.of(_Header([change.by_class for change in changes]), arrays)


def from_packet(packet: Packet) -> list[Change]:
    """Check a journal entry, and return its changes."""
    changes = []
    with validating():
        for i, by_class in enumerate(packet.header(_Header).changes):
            keys = packet.arrays[f"keys{i}"].astype(np.int64, casting="equiv")
            tags = read_tags(packet.arrays[f"tags{i}"], keys)
            columns = packet.arrays[f"columns{i}"].astype(np.int64, casting="safe")
            amounts = packet.arrays[f"amounts{i}"].astype(np.int64, casting="safe") / GRAIN
            classes = count_columns(by_class.classes, by_class.subclasses)
            lists = (by_class.learned, by_class.messages, by_class.autolearned)
            require(all(len(items) == classes for items in lists))
            require(keys.ndim == 1 and keys.shape == columns.shape == amounts.shape[:-1])
            require(keys.all() and in_range(columns, 0, classes - 1))
            require(in_range(amounts, -MAX_COUNT, MAX_COUNT))
            changes.append(Change(by_class, keys, tags, columns, amounts))
    return changes
