"""The one numeric path: predict, learn and unlearn, strictly one message at a time."""

import math

import numpy as np

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.intrinsics import prefetch
from stream_nb.jit.types import Floats, Hashes, Indices
from stream_nb.models.counting import adaptive, textbook
from stream_nb.models.counting.arrays import (
    ADAPTIVE,
    BERNOULLI,
    EXPLAIN,
    GRAIN,
    LEARN,
    PLAIN,
    PREDICT,
    UNLEARN,
    WEIGHTED,
    Counters,
    Halt,
    Job,
)
from stream_nb.models.counting.cells import (
    AHEAD,
    admit,
    as_key,
    change,
    dismiss_if_empty,
    find_row,
    move_level,
    touch,
)

DONE, ROOM, NEW_CLASS, UPKEEP = map(int, Halt)
LOGITS = 8  # The row of `Counters.work` for scores that nobody asked to see.


@kernel
def run(t: Counters, job: Job, first: int, scores: Floats) -> tuple[int, int]:
    """Take the steps from `first` on, and write step i's prediction to scores[i - first].

    Returns the first step not finished, and a `Halt`.
    """
    head = t.head[0]
    for i in range(first, len(job.steps)):
        step = job.steps[i]
        start, end = job.bounds[step.message], job.bounds[step.message + 1]
        hashes, values = job.hashes[start:end], job.values[start:end]
        column = job.columns[step.label] if step.action & (LEARN | UNLEARN) else -1
        if not _has_room(t, len(hashes), column):
            return i, ROOM
        known = _look_up(t, job.hashes, start, end)
        corrects = head.variant == ADAPTIVE and step.action & LEARN != 0 and column >= 0
        corrects = corrects and head.classes > 1 and t.classes[column].learned > 0

        if step.action & (PREDICT | EXPLAIN) or corrects:
            logits = scores[i - first] if step.action & (PREDICT | EXPLAIN) else t.work[LOGITS]
            length = step.weight if step.action & EXPLAIN else float(known)
            _score(t, t.rows[0, : len(hashes)], t.rows[1, :known], values, length, logits)
            if step.action & PREDICT:
                adaptive.softmax(logits, head.classes)

        if step.action & LEARN:
            if column < 0:
                return i, NEW_CLASS
            step.weight = 1.0
            if head.variant == ADAPTIVE:
                step.weight = 0.0 if t.classes[column].learned else 1.0
                if corrects:
                    step.weight = adaptive.correct(t, column, float(known))
                adaptive.watch_mix(t, column)
            _learn(t, hashes, values, column, step.weight)
        elif column >= 0:
            weight = step.weight if step.undoes < 0 else job.steps[step.undoes].weight
            _unlearn(t, hashes, values, column, weight)

        emptied = column >= 0 and t.classes[column].learned == 0
        if emptied or head.vocabulary > head.cap or head.clock >= head.next_decay:
            return i + 1, UPKEEP
    return len(job.steps), DONE


@helper
def _has_room(t: Counters, tokens: int, column: int) -> bool:
    head = t.head[0]
    if column < 0:
        return bool(tokens <= t.rows.shape[1])
    return bool(
        tokens <= t.rows.shape[1]
        and head.rows + tokens <= len(t.keys)
        and (not head.tracking or head.touched + tokens < len(t.touches))
        and (head.variant != BERNOULLI or t.classes[column].levels + tokens < t.levels.shape[1])
    )


@helper
def _look_up(t: Counters, hashes: Hashes, start: int, end: int) -> int:
    """Fill `t.rows` for one message, and return how many of its tokens are known."""
    mask, known, onward = len(t.slots) - 1, 0, hashes[start:]
    for i in range(end - start):
        prefetch(t.slots, as_key(onward[np.uint64(min(i + 2 * AHEAD, len(onward) - 1))]) & mask)
        row = find_row(t.slots, as_key(onward[i]))
        prefetch(t.counts, row)
        prefetch(t.marks, row)
        t.rows[0, i] = t.rows[1, np.uint64(known)] = row
        known += row >= 0
    return known


@helper
def _score(
    t: Counters, rows: Indices, known: Indices, values: Floats, length: float, logits: Floats
) -> None:
    classes = t.head[0].classes
    if classes < 2:
        logits[:classes] = 0.0
    elif t.head[0].variant != ADAPTIVE:
        rows = rows if len(values) else known
        if classes == 2:  # A literal lets the compiler unroll the loops.
            textbook.score(t, rows, values, 2, logits)
        else:
            textbook.score(t, rows, values, classes, logits)
    else:
        adaptive.score(t, known, length, classes, logits)


@helper
def _learn(t: Counters, hashes: Hashes, values: Floats, column: int, weight: float) -> None:
    head, own, rows = t.head[0], t.classes[column], t.rows[0]
    tracking, touched, total = head.tracking, head.touched, 0.0
    weighs, has_levels = head.variant == ADAPTIVE and weight > 0, head.variant == BERNOULLI
    for i in range(len(hashes)):
        value = values[i] if len(values) else 1.0
        if value > 0:
            row = np.uint64(rows[i] if rows[i] >= 0 else admit(t, as_key(hashes[i])))
            if tracking:
                touched = touch(t, row, column, touched)
            count = t.counts[row, PLAIN, column]
            t.counts[row, PLAIN, column] = count + value
            total += value
            if weighs:
                t.counts[row, WEIGHTED, column] += weight
            if has_levels:
                move_level(t, column, count, count + value)
    own.totals[PLAIN] += total
    own.totals[WEIGHTED] += weight * total * weighs
    own.messages += 1
    own.learned += 1
    own.absent = math.nan
    head.touched = touched
    head.clock += 1


@helper
def _unlearn(t: Counters, hashes: Hashes, values: Floats, column: int, weight: float) -> None:
    head, own = t.head[0], t.classes[column]
    for i in range(len(hashes)):
        row = find_row(t.slots, as_key(hashes[i]))  # A repeat may have just emptied it.
        if row >= 0:
            if head.tracking:
                head.touched = touch(t, row, column, head.touched)
            for plane in range(t.counts.shape[1]):
                value = values[i] if len(values) else 1.0
                change(t, row, plane, column, -value if plane == PLAIN else -weight)
            dismiss_if_empty(t, row)
    own.messages = max(own.messages - 1, 1 / GRAIN)  # A faded class keeps some prior.
    own.learned -= 1
    own.absent = math.nan
