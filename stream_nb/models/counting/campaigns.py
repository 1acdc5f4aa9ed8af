"""Kernels that recognise near-copies of a template. A campaign counts, and its copies do not.

A label that agrees with the model is a *copy* if its class already has nearly all its features many
times over. A label that disputes the model is a *report*. It leaves a few *signatures* in the
table, of which a near-copy shares some, so that reports of one template can corroborate each other.
The signatures' hashes are a stored format.
"""

from typing import Any

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.models.counting.arrays import FEATURE, PLAIN, ROW, WORDS, Counters
from stream_nb.models.counting.cells import find_row
from stream_nb.models.counting.reading import SIGNATURES, salted
from stream_nb.models.counting.tuning import NEW_WEIGHT

_HASHES_IN_A_SIGNATURE = 3
"""Two texts that share 80% of their features then share a signature 94 times in 100."""
_ODD = np.uint64(0x9E3779B97F4A7C15)
_LARGEST = np.uint64(2**64 - 1)


@helper
def is_copy(t: Counters, column: int, rule: tuple[float, float, float]) -> bool:
    """Whether the message at hand would teach a class nothing new. tuning.py explains `rule`."""
    words = t.spans[WORDS]
    common_count, most_rare, rare_share = rule
    most_rare = min(most_rare, rare_share * (words.counted_end - words.start))
    common = rare = new = 0
    for row in t.message[ROW, words.start : words.counted_end]:
        if row < 0:
            new += 1
        elif t.counts[np.uint64(row), PLAIN, column] >= common_count:
            common += 1
        else:
            rare += 1
            if rare > most_rare:
                return False
    uncommon = rare + NEW_WEIGHT * new
    return uncommon < rare_share * (uncommon + common)


@helper
def copies_learned(t: Counters, column: int) -> float:
    """About how often a class has learned the message at hand: its rarest features tell."""
    words = t.spans[WORDS]
    known = inverses = 0.0
    for row in t.message[ROW, words.start : words.counted_end]:
        if row >= 0:
            known += 1
            inverses += 1 / (1 + t.counts[row, PLAIN, column])
    return known / inverses - 1 if known else 0.0


@helper
def read_signatures(t: Counters, tenant: int) -> int:
    """Lay out everyone's signatures of the message at hand, and then its tenant's own copies.

    Returns where they start in `t.message`. Reading the message's pieces overwrites them.
    """
    start: int = t.message.shape[1] - 2 * SIGNATURES
    for number in range(SIGNATURES):
        key = _signature(t, number)
        t.message[FEATURE, start + number] = key
        t.message[FEATURE, start + SIGNATURES + number] = salted(key, tenant)
    for i in range(start, start + 2 * SIGNATURES):
        t.message[ROW, i] = find_row(t.slots, t.message[FEATURE, i])
    return start


@helper
def reports(t: Counters, start: int, column: int) -> float:
    """How many reports of a class have had one of the signatures that lie from `start` on."""
    most = 0.0
    for row in t.message[ROW, start : start + SIGNATURES]:
        most = max(most, t.counts[row, PLAIN, column] if row >= 0 else 0.0)
    return most


@helper
def _signature(t: Counters, number: int) -> Any:
    """One band of a MinHash of the words' features. It is never 0."""
    words = t.spans[WORDS]
    key = np.uint64(number + 1)
    for i in range(_HASHES_IN_A_SIGNATURE):
        salt = np.uint64(_HASHES_IN_A_SIGNATURE * number + i + 1) * _ODD
        least = _LARGEST
        for feature in t.message[FEATURE, words.start : words.counted_end]:
            least = min(least, (np.uint64(feature) ^ salt) * _ODD)
        key = (key ^ least) * _ODD
        key ^= key >> np.uint64(29)
    return np.int64(max(key, np.uint64(1)))
