"""What a model learned, as sums that another model can add: the content of the journal."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting import cells
from stream_nb.models.counting.arrays import BLEND, CLASS_BLEND, GRAIN
from stream_nb.models.counting.table import Table
from stream_nb.state.packet import Packet, in_range, require, validating

MAX_COUNT = 2**53
"""No stream counts this far, and the kernels can multiply such counts without overflow."""
_PART = 1 << 16  # Cells added at a time, so that the table grows by what it needs.


class Change(NamedTuple):
    classes: Sequence[Hashable]
    learned: list[int]  # Added to each class's `learned`,
    messages: list[float]  # and to its `messages`.
    clock: int
    blend: list[float]  # The writer's BLEND, then each class's CLASS_BLEND. Replaces ours.
    keys: Indices
    columns: Indices  # Places in `classes`.
    amounts: Floats  # [cell, plane]

    @classmethod
    def whole(cls, table: Table, classes: Sequence[Hashable], *, with_blend: bool) -> Self:
        """Everything in a table, as one change."""
        rows, columns = np.nonzero(table.counts.any(axis=1))
        return cls(
            classes,
            table.classes["learned"].tolist(),
            table.classes["messages"].tolist(),
            int(table.head["clock"]),
            read_blend(table) if with_blend else [],
            table.keys[rows],
            columns,
            np.ascontiguousarray(table.counts[rows, :, columns]),
        )

    def add_to(self, table: Table, columns: Sequence[int]) -> None:
        """Add to a table, in which our class i is columns[i], or -1 if it has been emptied."""
        require(self.amounts.shape[1] == table.planes)
        places = np.array(columns, np.int64)
        for start in range(0, len(self.keys), _PART):
            part = slice(start, start + _PART)
            keys = self.keys[part]
            table.reserve(len(keys), scratch=0)
            cells.add_cells(table.arrays, keys, places[self.columns[part]], self.amounts[part])
        classes = table.classes
        for column, learned, messages in zip(columns, self.learned, self.messages, strict=True):
            if column >= 0:
                own = classes[column]
                own["learned"] = max(own["learned"] + learned, 0)
                own["messages"] = max(own["messages"] + messages, 1 / GRAIN)
                own["absent"] = np.nan
        table.head["clock"] += self.clock
        if self.blend:
            write_blend(table, self.blend, places)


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
        table, cells_touched = self._table, self._table.head["touched"]
        learned, messages = table.classes["learned"].copy(), table.classes["messages"].copy()
        learned[: len(self._before)] -= self._before["learned"]
        messages[: len(self._before)] -= self._before["messages"]
        clock = int(table.head["clock"]) - self._clock
        if clock or learned.any():
            keys, columns = np.empty(cells_touched, np.int64), np.empty(cells_touched, np.int64)
            amounts = np.empty((cells_touched, table.planes))
            cells.take_touches(table.arrays, keys, columns, amounts)
            sums = (learned.tolist(), messages.tolist(), clock, read_blend(table))
            self.changes.append(Change(classes, *sums, keys, columns, amounts))
            self.restart()

    def take(self) -> list[Change]:
        changes, self.changes = self.changes, []
        return changes


def read_blend(table: Table) -> list[float]:
    parts = (table.arrays.blend, table.class_blend)
    return [number for part in parts for number in part.view(np.float64).tolist()]


def write_blend(table: Table, numbers: Sequence[float], columns: Indices) -> None:
    flat, size = np.array(numbers, np.float64), BLEND.itemsize // 8
    require(flat.shape == (size + len(columns) * CLASS_BLEND.itemsize // 8,))
    by_class, present = flat[size:].view(CLASS_BLEND), columns >= 0
    squares = by_class["bias_squares"].tolist() + by_class["slope_squares"].tolist()
    require(abs(flat).max() <= 1e100 and min(*numbers[:size], *squares) >= 0)
    table.arrays.blend.view(np.float64)[:] = flat[:size]
    own = table.class_blend
    own["run"], own[columns[present]] = 0, by_class[present]


def to_packet(changes: Sequence[Change]) -> Packet:
    """Amounts are stored in 64ths, and all integers in the narrowest type that holds them."""
    arrays: dict[str, NDArray[Any]] = {}
    for i, change in enumerate(changes):
        arrays[f"keys{i}"] = change.keys
        arrays[f"columns{i}"] = change.columns.astype(np.min_scalar_type(len(change.classes)))
        largest = max(change.amounts.max(initial=0), -change.amounts.min(initial=0)) * GRAIN
        arrays[f"amounts{i}"] = (change.amounts * GRAIN).astype(np.min_scalar_type(~int(largest)))
    return Packet({"changes": [change[:5] for change in changes]}, arrays)


def from_packet(packet: Packet) -> list[Change]:
    changes = []
    with validating():
        for i, (classes, learned, messages, clock, blend) in enumerate(packet.meta["changes"]):
            keys = packet.arrays[f"keys{i}"].astype(np.int64, casting="equiv")
            columns = packet.arrays[f"columns{i}"].astype(np.int64, casting="safe")
            amounts = packet.arrays[f"amounts{i}"].astype(np.int64, casting="safe") / GRAIN
            require(keys.ndim == 1 and keys.shape == columns.shape == amounts.shape[:-1])
            require(keys.all() and in_range(columns, 0, len(classes) - 1))
            require(len({*classes}) == len(classes) == len(learned) == len(messages))
            require(all(abs(count) <= MAX_COUNT for count in (*learned, *messages)))
            require(in_range(amounts, -MAX_COUNT, MAX_COUNT))
            sums = [*map(int, learned)], [*map(float, messages)], int(np.uint32(clock))
            changes.append(Change([*classes], *sums, [*map(float, blend)], keys, columns, amounts))
    return changes
