"""Kernels that count a message as its lesson says, and that take it back."""

import math

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats
from stream_nb.models.counting import campaigns, reading, reporters, signs
from stream_nb.models.counting import lesson as lessons
from stream_nb.models.counting.arrays import (
    ADAPTIVE,
    BERNOULLI,
    FEATURE,
    FIELDS,
    FOLDED_PIECES,
    GRAIN,
    GROUPS,
    PLAIN,
    ROW,
    SHAPES,
    SIGNS,
    TENANT,
    WEIGHTED,
    Counters,
    Job,
)
from stream_nb.models.counting.cells import (
    admit,
    change,
    dismiss_if_empty,
    find_row,
    group_of,
    move_level,
    touch,
)

_LEANING, _SIGNATURES, _OWN_SIGNATURES, _REPORTER, _PARTS = range(GROUPS, GROUPS + 5)
"""A message is counted in parts: its groups, the one marker that takes the shared amounts, the
signatures of a report, and its reporter's markers. The last two are in the group TENANT, though
only a tenant's own signatures are of a tenant."""


@helper
def teach(
    t: Counters, job: Job, message: int, column: int, lesson: int, reporter: int, sign: int
) -> None:
    """Add the message at hand to a class's counters or, with a `sign` of -1, subtract it."""
    tenant = reading.tenant_of(job.tokens, message)
    if lessons.counts_pieces(lesson):
        reading.read_pieces(t, job, message)
        if t.head[0].has_embedding:
            signs.read(t, job, message)
    if tenant and lesson & lessons.WITH_TENANT:
        reading.read_tenant(t, tenant)
    values = job.values[job.tokens.bounds[message] : job.tokens.bounds[message + 1]]
    for part in range(_PARTS if reporter or lesson & lessons.REPORTED else _SIGNATURES):
        group = group_of(part)
        start, end = _counted(t, part, lesson, tenant, reporter)
        if start == end:
            continue
        plain, weighted = 1.0, 0.0
        if part < _SIGNATURES:
            plain, weighted = lessons.amounts(lesson, part == TENANT)
        if job.copies != 1:
            plain = max(_rounded(plain * job.copies), 1 / GRAIN)
            weighted = _rounded(weighted * job.copies)
        if sign > 0:
            is_tenants = tenant and group == TENANT and part not in (_SIGNATURES, _REPORTER)
            tag = tenant if is_tenants else group
            _add(t, group, tag, start, end, values, column, plain, weighted)
        else:
            _subtract(t, start, end, values, column, plain, weighted)
    counted = t.classes[column]
    if lesson != lessons.COPY:
        # A faded class keeps some prior.
        counted.messages = max(counted.messages + sign * job.copies, 1 / GRAIN)
    counted.absent = math.nan


@helper
def _counted(t: Counters, part: int, lesson: int, tenant: int, reporter: int) -> tuple[int, int]:
    """Which of the features in `t.message` a lesson counts, of one part."""
    span = t.spans[group_of(part)]
    is_report = lesson & lessons.REPORTED != 0
    if part == _REPORTER:
        if not reporter or lesson == lessons.COPY:
            return 0, 0
        start = reporters.read_markers(t, reporter)
        return start, start + 1 + is_report
    if part >= _SIGNATURES:
        speaker = tenant or reporter
        if not is_report or (part == _OWN_SIGNATURES and not speaker):
            return 0, 0
        start = campaigns.read_signatures(t, speaker) + reading.SIGNATURES * (part - _SIGNATURES)
        return start, start + reading.SIGNATURES
    if part == SIGNS:
        is_counted = t.head[0].has_embedding and lessons.counts_pieces(lesson)
        return (span.start, span.end) if is_counted else (0, 0)
    if part >= TENANT and not tenant:
        return 0, 0
    if part == _LEANING:
        marker = span.start + reading.LEANING_MARKER
        return marker, marker + (lesson & lessons.WITH_TENANT != 0)
    if part == TENANT:
        first = reading.DISSENT_MARKER if lesson & lessons.DISSENTS else reading.MESSAGE_MARKER
        end = span.counted_end if lesson & lessons.WITH_TENANT else span.start + reading.MARKERS
        return span.start + first, end
    is_of_pieces = FOLDED_PIECES <= part <= SHAPES
    if lesson & lessons.PRIVATE or (is_of_pieces and not lesson & lessons.WITH_PIECES):
        return 0, 0
    if part == FIELDS and lesson & lessons.WITHOUT_FIELDS:
        return 0, 0
    return span.start, span.counted_end


@helper
def _add(
    t: Counters,
    group: int,
    tag: int,
    start: int,
    end: int,
    values: Floats,
    column: int,
    plain: float,
    weighted: float,
) -> None:
    head = t.head[0]
    keys = t.message[FEATURE, start:end]
    rows = t.message[ROW, start:end]
    tracking = head.tracking
    touched = head.touched
    weighs = head.variant == ADAPTIVE and weighted > 0
    has_levels = head.variant == BERNOULLI
    total = 0.0
    for i in range(len(rows)):
        value = plain * values[i] if len(values) else plain
        if value > 0:
            row = np.uint64(rows[i] if rows[i] >= 0 else admit(t, keys[i], tag))
            if tracking:
                touched = touch(t, row, column, touched)
            count = t.counts[row, PLAIN, column]
            t.counts[row, PLAIN, column] = count + value
            total += value
            if weighs:
                t.counts[row, WEIGHTED, column] += weighted
            if has_levels:
                move_level(t, column, count, count + value)
    t.classes[column].totals[group, PLAIN] += total
    t.classes[column].totals[group, WEIGHTED] += weighted * len(rows) * weighs
    head.touched = touched


@helper
def _subtract(
    t: Counters, start: int, end: int, values: Floats, column: int, plain: float, weighted: float
) -> None:
    head = t.head[0]
    for i in range(start, end):
        row = find_row(t.slots, t.message[FEATURE, i])  # A repeat may have just emptied it.
        if row >= 0:
            if head.tracking:
                head.touched = touch(t, row, column, head.touched)
            value = plain * values[i - start] if len(values) else plain
            for plane in range(t.counts.shape[1]):
                change(t, row, plane, column, -value if plane == PLAIN else -weighted)
            dismiss_if_empty(t, row)


@helper
def _rounded(amount: float) -> float:
    return math.floor(0.5 + GRAIN * amount) / GRAIN
