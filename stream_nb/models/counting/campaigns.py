"""Kernels that recognise near-copies of a template. A campaign counts, and its copies do not.

A label that agrees with the model is a *copy* if its class already has nearly all its features many
times over. A label that disputes the model is a *report*. It leaves a few *signatures* in the
table, of which a near-copy shares some, so that reports of one template can corroborate each other.
The signatures' hashes are a stored format.
"""

from typing import Any

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.models.counting.arrays import FEATURE, PLACE, PLAIN, ROW, WORDS, Counters
from stream_nb.models.counting.cells import find_row
from stream_nb.models.counting.reading import FEATURES_IN_A_SIGNATURE, SIGNATURES, salted
from stream_nb.models.counting.tuning import NEW_WEIGHT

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
def read_signatures(t: Counters, tenant: int) -> int:
    """Lay out everyone's signatures of the message at hand, and then its tenant's own copies.

    Returns where they start in `t.message`. Reading the message's pieces overwrites them.
    """
    start: int = t.message.shape[1] - 2 * SIGNATURES
    for number in range(SIGNATURES):
        key = _make_signature(t, number)
        t.message[FEATURE, start + number] = key
        t.message[FEATURE, start + SIGNATURES + number] = salted(key, tenant)
    for i in range(start, start + 2 * SIGNATURES):
        t.message[ROW, i] = find_row(t.slots, t.message[FEATURE, i])
    return start


@helper
def reports(t: Counters, start: int, column: int) -> float:
    """How many reports of a class have had one of the signatures that lie from `start` on."""
    most = 0.0
    for position in range(start, start + SIGNATURES):
        most = max(most, _count(t, t.message[ROW, position], column))
    return most


@helper
def corroboration(t: Counters, start: int, column: int, verdict: int) -> float:
    """What the earlier reports with the signatures at `start` are worth against a verdict.

    They are worth less if the verdict's class has learned this message. They are also worth less if
    it has learned the signature, as with boilerplate that many different messages share.
    """
    most = 0.0
    for number in range(SIGNATURES):
        count = _count(t, t.message[ROW, start + number], column)
        if count > 0:
            most = max(most, count / (1 + _signatures_learned(t, number, verdict)))
    return most / (1 + _copies_learned(t, verdict))


@helper
def _copies_learned(t: Counters, column: int) -> float:
    """About how often a class has learned the message at hand: its rarest features tell."""
    words = t.spans[WORDS]
    known = inverses = 0.0
    for row in t.message[ROW, words.start : words.counted_end]:
        if row >= 0:
            known += 1
            inverses += 1 / (1 + t.counts[row, PLAIN, column])
    return known / inverses - 1 if known else 0.0


@helper
def _signatures_learned(t: Counters, number: int, column: int) -> float:
    """At most so many messages of a class have had this signature of the message at hand."""
    least = np.inf
    noted = _noted_at(t, number)
    for row in t.message[PLACE, noted : noted + FEATURES_IN_A_SIGNATURE]:
        least = min(least, _count(t, row, column))
    return least


@helper
def _count(t: Counters, row: int, column: int) -> float:
    count: float = t.counts[row, PLAIN, column] if row >= 0 else 0.0
    return count


@helper
def _noted_at(t: Counters, number: int) -> int:
    """Where, in the line PLACE, a signature notes the rows of the features that it was made of."""
    width: int = t.message.shape[1]
    return width - FEATURES_IN_A_SIGNATURE * (number + 1)


@helper
def _make_signature(t: Counters, number: int) -> Any:
    """Return one band of a MinHash of the words' features, which is never 0. Note their rows."""
    noted = _noted_at(t, number)
    key = np.uint64(number + 1)
    for i in range(FEATURES_IN_A_SIGNATURE):
        least, row = _min_hash(t, FEATURES_IN_A_SIGNATURE * number + i + 1)
        t.message[PLACE, noted + i] = row
        key = (key ^ least) * _ODD
        key ^= key >> np.uint64(29)
    return np.int64(max(key, np.uint64(1)))


@helper
def _min_hash(t: Counters, seed: int) -> tuple[Any, int]:
    """The least hash of the words' features under a seed, and that feature's row, if it has one."""
    words = t.spans[WORDS]
    salt = np.uint64(seed) * _ODD
    least = _LARGEST
    row = -1
    for position in range(words.start, words.counted_end):
        hashed = (np.uint64(t.message[FEATURE, position]) ^ salt) * _ODD
        if hashed < least:
            least = hashed
            row = t.message[ROW, position]
    return least, row
