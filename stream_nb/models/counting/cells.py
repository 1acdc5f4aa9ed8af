"""Kernels that find a token's row and change its counters."""

from typing import Any

import numpy as np

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.intrinsics import move, prefetch
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.arrays import BERNOULLI, GROUPS, PLAIN, TENANT, Counters

AHEAD = 32  # How many tokens ahead to ask for memory.
_ROWS_AHEAD = 5
DUST = 2.0**-40  # What rounding leaves of a fractional count that was taken back in full.


@helper
def as_key(hashed: Any) -> Any:
    """Keys are signed, because arithmetic that mixes uint64 and int64 loses bits."""
    return np.int64(hashed)


@helper
def find_slot(slots: Indices, key: int) -> Any:
    """The slot that holds `key`, or the free one where it belongs."""
    mask = np.uint64(len(slots) - 1)  # numba checks every signed index for a negative value.
    slot = np.uint64(key) & mask
    while min(np.uint64(slots[slot, 0]), np.uint64(slots[slot, 0] ^ key)):  # One branch for both.
        slot = (slot + np.uint64(1)) & mask
    return slot


@helper
def find_row(slots: Indices, key: int) -> int:
    """The row of a token in the vocabulary; otherwise, a negative number."""
    slot = find_slot(slots, key)
    row: int = slots[slot, 1] if slots[slot, 0] else -1
    return row


@helper
def prefetch_wide_row(t: Counters, rows: Indices, i: Any, classes: int) -> None:
    """Ask for a row that comes soon after rows[i]. Looking it up fetched only its first line."""
    if classes > 2:
        ahead = min(int(np.int64(i)) + _ROWS_AHEAD, len(rows) - 1)
        row = t.counts[max(rows[ahead], 0), PLAIN]
        for cell in range(8, t.counts.shape[1] * len(row), 8):
            prefetch(row, cell)


@helper
def group_of(tag: int) -> int:
    """The group of a token that has this tag."""
    return tag if tag < GROUPS else TENANT


@helper
def admit(t: Counters, key: int, tag: int) -> int:
    """Make sure that a token is in the vocabulary, and return its row."""
    head = t.head[0]
    slot = find_slot(t.slots, key)
    if t.slots[slot, 0] == 0:
        t.slots[slot, 0] = key
        t.slots[slot, 1] = ~head.rows
        t.keys[head.rows] = key
        head.rows += 1
    row: int = t.slots[slot, 1]
    if row < 0:
        row = t.slots[slot, 1] = ~row
        t.tags[row] = tag
        head.vocabulary += 1
        head.group_vocabulary[group_of(tag)] += 1
    return row


@helper
def dismiss_if_empty(t: Counters, row: int) -> None:
    """Take a token that has no count left out of the vocabulary. It keeps its row for now."""
    head = t.head[0]
    for plane in range(t.counts.shape[1]):
        for column in range(head.classes):
            if t.counts[row, plane, column] > 0:
                return
    t.slots[find_slot(t.slots, t.keys[row]), 1] = ~row
    head.vocabulary -= 1
    head.group_vocabulary[group_of(t.tags[row])] -= 1


@helper
def touch(t: Counters, row: Any, column: Any, touched: int) -> int:
    """Note a cell's counters before their first change. Returns how many cells are noted."""
    if t.marks[row, column]:
        return touched
    t.marks[row, column] = 1
    note = t.touches[touched]
    note.row = row
    note.column = column
    note.before[0] = t.counts[row, 0, column]
    note.before[1] = t.counts[row, -1, column]
    return touched + 1


@helper
def change(t: Counters, row: int, plane: int, column: int, amount: float) -> None:
    """Add to one counter, stopping at zero."""
    old = t.counts[row, plane, column]
    new = old + amount if old + amount > old * DUST else 0.0
    t.counts[row, plane, column] = new
    t.classes[column].totals[group_of(t.tags[row]), plane] += new - old
    if t.head[0].variant == BERNOULLI and new != old:
        move_level(t, column, old, new)


@helper
def move_level(t: Counters, column: int, old: float, new: float) -> None:
    """Record that one token's count went from `old` to `new`. Zeros are not listed."""
    levels = t.levels[column]
    size = t.classes[column].levels
    at = _search(levels, size, old) if old > 0 else -1
    alone = old > 0 and levels[at, 1] == 1
    above = levels[at + 1, 0] if at + 1 < size else np.inf
    if alone and old < new < above:  # The usual move of a frequent token.
        levels[at, 0] = new
        return
    to = at + 1 if old < new <= above else _search(levels, size, new)
    if new > 0 and to < size and levels[to, 0] == new:
        levels[to, 1] += 1
    elif new > 0:
        move(levels[to + 1 : size + 1], levels[to:size])
        levels[to, 0] = new
        levels[to, 1] = 1
        size += 1
        at += to <= at
    if alone:
        size -= 1
        move(levels[at:size], levels[at + 1 : size + 1])
    elif old > 0:
        levels[at, 1] -= 1
    t.classes[column].levels = size


@helper
def _search(levels: Floats, size: int, count: float) -> int:
    """The first level that is at least `count`."""
    guess = int(min(count, size)) - 1  # The low levels are 1, 2, 3… without a gap.
    if guess >= 0 and levels[guess, 0] == count:
        return guess
    low = 0
    while size > 0:
        half = size >> 1
        low += (size - half) * (levels[low + half, 0] < count)
        size = half
    return low


@kernel
def add_cells(t: Counters, keys: Indices, tags: Indices, columns: Indices, amounts: Floats) -> None:
    """Add amounts[i] to the counters of keys[i] in columns[i]."""
    mask = len(t.slots) - 1
    for i in range(len(keys)):
        prefetch(t.slots, keys[min(i + 2 * AHEAD, len(keys) - 1)] & mask)
        prefetch(t.counts, t.slots[keys[min(i + AHEAD, len(keys) - 1)] & mask, 1])
        if columns[i] >= 0:
            row = admit(t, keys[i], tags[i])
            for plane in range(amounts.shape[1]):
                change(t, row, plane, columns[i], amounts[i, plane])
            if amounts[i, PLAIN] <= 0:
                dismiss_if_empty(t, row)


@kernel
def take_touches(
    t: Counters, keys: Indices, tags: Indices, columns: Indices, amounts: Floats
) -> None:
    """Report how far each noted cell has moved, and forget the notes."""
    for i in range(len(keys)):
        ahead = t.touches[min(i + AHEAD, len(keys) - 1)].row
        prefetch(t.keys, ahead)
        prefetch(t.tags, ahead)
        prefetch(t.counts, ahead)
        prefetch(t.marks, ahead)
        note = t.touches[i]
        keys[i] = t.keys[note.row]
        tags[i] = t.tags[note.row]
        columns[i] = note.column
        for plane in range(amounts.shape[1]):
            amounts[i, plane] = t.counts[note.row, plane, note.column] - note.before[plane]
        t.marks[note.row, note.column] = 0
    t.head[0].touched = 0


@kernel
def sum_by_key(t: Counters, keys: Indices, sums: Floats) -> None:
    """Add the plain counters of keys[i], over all classes, to sums[i]."""
    for i in range(len(keys)):
        row = find_row(t.slots, keys[i])
        for column in range(t.head[0].classes if row >= 0 else 0):
            sums[i] += t.counts[row, PLAIN, column]


@kernel
def index_rows(slots: Indices, keys: Indices) -> int:
    """Fill free slots with the rows of `keys`. Returns how many distinct keys there are."""
    distinct = 0
    for row in range(len(keys)):
        prefetch(slots, keys[min(row + AHEAD, len(keys) - 1)] & (len(slots) - 1))
        slot = find_slot(slots, keys[row])
        distinct += slots[slot, 0] != keys[row]
        slots[slot, 0] = keys[row]
        slots[slot, 1] = row
    return distinct


@kernel
def sum_by_group(t: Counters, totals: Floats) -> None:
    """Add every counter to totals[group, plane, column]."""
    for row in range(t.head[0].rows):
        of_group = totals[group_of(t.tags[row])]
        for plane in range(totals.shape[1]):
            for column in range(totals.shape[2]):
                of_group[plane, column] += t.counts[row, plane, column]
