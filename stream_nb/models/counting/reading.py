"""Kernels that lay a message's features out in `Counters.message`, and find their rows.

The groups follow each other: FIELDS, WORDS, TENANT, the three of pieces, then SIGNS. Fields and
words are always read. The others cost more, and are read only when they are needed.
"""

from typing import Any

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.jit.intrinsics import prefetch
from stream_nb.jit.types import Hashes, Indices
from stream_nb.models.counting import pieces
from stream_nb.models.counting.arrays import (
    FEATURE,
    FIELDS,
    FOLDED_PIECES,
    KNOWN_ROW,
    PLACE,
    ROW,
    SHAPES,
    SIGNS,
    TENANT,
    WORDS,
    Counters,
    Job,
)
from stream_nb.models.counting.cells import AHEAD, as_key, find_row
from stream_nb.models.counting.tuning import ENOUGH_WORDS
from stream_nb.text.signs import SIGN_TOKENS
from stream_nb.text.tokens import Tokens

UNREAD = -1
"""The `end` of a group that has not been read for the message at hand."""

_STRIDE = 16

LEANING_MARKER, DISSENT_MARKER, MESSAGE_MARKER = range(3)
"""The first features of TENANT, which stand for the tenant itself.

They count how wrong the shared model was about its labels, those of its labels that disputed the
shared model, and all its messages.
"""
MARKERS = 3
MARKER_KEYS = (0x1B03738712FAD5C9, 0x2545F4914F6CDD1D, 0x3C6EF372FE94F82B)

REPORTER_MARKERS = 2
"""How many features stand for the reporter of a label: see reporters.py."""

SIGNATURES = 4
"""How many signatures a report leaves for everyone, and again for its tenant: see campaigns.py."""
FEATURES_IN_A_SIGNATURE = 3
"""Two texts that share 80% of their features then share a signature 94 times in 100."""


@helper
def tenant_of(tokens: Tokens, message: int) -> int:
    """The hash of a message's tenant, or 0."""
    return int(as_key(tokens.tenants[message])) if len(tokens.tenants) else 0


@helper
def run_of(bounds: Indices, message: int) -> tuple[int, int]:
    """Where a message's items start and end, by bounds that may have been left empty."""
    return (bounds[message], bounds[message + 1]) if len(bounds) else (0, 0)


@helper
def most_features(tokens: Tokens, message: int) -> tuple[int, int]:
    """The room that a message may need in `Counters.message`, and in the table."""
    start, end = run_of(tokens.bounds, message)
    scored_only = end - start - tokens.counted[message] if len(tokens.counted) else 0
    fields_start, fields_end = run_of(tokens.field_bounds, message)
    most = end - start + fields_end - fields_start
    if tenant_of(tokens, message):
        most = 2 * most + MARKERS
        scored_only *= 2
    lead_start, lead_end = run_of(tokens.lead_bounds, message)
    most += 3 * pieces.most_pieces(lead_end - lead_start)
    most += SIGN_TOKENS + 1 if len(tokens.sign_bounds) else 0
    most += 2 * SIGNATURES + REPORTER_MARKERS
    scratch = pieces.SEEN_SLOTS + SIGNATURES * FEATURES_IN_A_SIGNATURE
    return most + scratch, most - scored_only


@helper
def read_shared(t: Counters, tokens: Tokens, message: int) -> None:
    """Start on a message: read its fields and its words."""
    fields = t.spans[FIELDS]
    words = t.spans[WORDS]
    start, end = run_of(tokens.field_bounds, message)
    fields.counted_end = fields.end = end - start
    fields.known_end = look_up(t, tokens.fields[start:], 0, fields.end, 0)

    start, end = run_of(tokens.bounds, message)
    words.start = words.end = fields.end
    words.known_start = words.known_end = fields.known_end
    all_end = words.start + end - start
    stop = words.counted_end = (
        words.start + tokens.counted[message] if len(tokens.counted) else all_end
    )
    while words.end < all_end and known(t, WORDS) < ENOUGH_WORDS:
        onward = tokens.hashes[start + words.end - words.start :]
        words.known_end = look_up(t, onward, words.end, stop, words.known_end)
        words.end = stop
        stop = min(stop + _STRIDE, all_end)
    t.spans[TENANT].end = t.spans[FOLDED_PIECES].end = t.spans[SIGNS].end = UNREAD


@helper
def read_markers(t: Counters, tenant: int) -> None:
    """Read the features that say what a tenant has taught. The rest of TENANT stays unread."""
    start = t.spans[TENANT].start = t.spans[WORDS].end
    for marker in range(MARKERS):
        key = t.message[FEATURE, start + marker] = salted(MARKER_KEYS[marker], tenant)
        t.message[ROW, start + marker] = find_row(t.slots, key)


@helper
def read_tenant(t: Counters, tenant: int) -> None:
    """After the markers, read the tenant's own copy of each field and word, in the same order."""
    span = t.spans[TENANT]
    if span.end != UNREAD:
        return
    words = t.spans[WORDS]
    keys = t.message[FEATURE]
    copies = span.start + MARKERS
    for i in range(words.end):
        keys[copies + i] = salted(keys[i], tenant)
    span.counted_end = copies + words.counted_end
    span.end = copies + words.end
    span.known_start = at = copies
    span.known_end = look_up(t, keys[copies : span.end], copies, span.end, copies)
    for i in range(words.end):
        t.message[PLACE, at] = t.message[ROW, i]
        at += t.message[ROW, copies + i] >= 0


@helper
def read_pieces(t: Counters, job: Job, message: int) -> None:
    """Read the three groups of pieces."""
    if t.spans[FOLDED_PIECES].end != UNREAD:
        return
    lead_start, lead_end = run_of(job.tokens.lead_bounds, message)
    lead = job.tokens.leads[lead_start:lead_end]
    keys = t.message[FEATURE]
    start = t.spans[WORDS].end
    if tenant_of(job.tokens, message):
        start = 2 * start + MARKERS
    for group in range(FOLDED_PIECES, SHAPES + 1):
        seen = t.message[ROW, start:]  # No row has been written from here on.
        count = pieces.cut(lead, job.alphabet, group, keys[start:], t.message[PLACE, start:], seen)
        span = t.spans[group]
        span.start = span.known_start = start
        span.end = span.counted_end = start + count
        span.known_end = look_up(t, keys[start : span.end], start, span.end, start)
        start = span.end


@helper
def known(t: Counters, group: int) -> int:
    """How many of a group's features are in the vocabulary."""
    count: int = t.spans[group].known_end - t.spans[group].known_start
    return count


@helper
def known_share(t: Counters) -> float:
    """The share of the words' features that are in the vocabulary."""
    read: int = t.spans[WORDS].end - t.spans[WORDS].start
    return known(t, WORDS) / max(read, 1)


@helper
def look_up(t: Counters, onward: Hashes | Indices, start: int, end: int, known_end: int) -> int:
    """Lay the first hashes of `onward` out from `start` to `end`, and return the new `known_end`.

    The hashes after those are only fetched ahead: they are the next message's.
    """
    mask = len(t.slots) - 1
    for i in range(end - start):
        prefetch(t.slots, as_key(onward[np.uint64(min(i + 2 * AHEAD, len(onward) - 1))]) & mask)
        key = as_key(onward[np.uint64(i)])
        row = find_row(t.slots, key)
        prefetch(t.counts, row)
        prefetch(t.marks, row)
        t.message[FEATURE, np.uint64(start + i)] = key
        t.message[ROW, np.uint64(start + i)] = t.message[KNOWN_ROW, np.uint64(known_end)] = row
        known_end += row >= 0
    return known_end


@helper
def salted(key: int, tenant: int) -> Any:
    """A tenant's own copy of a feature. Both hashes look random, and no key may be 0."""
    return key ^ tenant or 1
