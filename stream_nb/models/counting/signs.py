"""Kernels that read the signs of a message's embedding, and say when they are needed.

Embedding a text costs far more than all the rest. So the loop asks for signs only where they can
change the answer or the lesson: they are scored and counted when the words leave some doubt.
"""

from typing import Any

import numpy as np

from stream_nb.jit.compiler import helper, kernel
from stream_nb.models.counting import reading
from stream_nb.models.counting.arrays import FEATURE, SHAPES, SIGNS, Counters, Job
from stream_nb.models.counting.cells import find_row
from stream_nb.text.signs import LENGTH_BYTES, SIGN_TOKENS
from stream_nb.text.tokens import Tokens

_ODD = np.uint64(0x9E3779B97F4A7C15)


@helper
def has_embedding(tokens: Tokens, message: int) -> bool:
    """Whether a message has signs, or can get them."""
    start, end = reading.run_of(tokens.sign_bounds, message)
    return end > start


@helper
def are_missing(tokens: Tokens, message: int) -> bool:
    """Whether a message has yet to be embedded."""
    return has_embedding(tokens, message) and not _vector_length(tokens, message)


@helper
def read(t: Counters, job: Job, message: int) -> None:
    """Lay a message's signs out after its pieces, unless they are there already."""
    span = t.spans[SIGNS]
    if span.end != reading.UNREAD:
        return
    reading.read_pieces(t, job, message)
    start = span.start = span.known_start = t.spans[SHAPES].end
    span.end = span.counted_end = start + SIGN_TOKENS + 1
    signs = job.tokens.signs[job.tokens.sign_bounds[message] + LENGTH_BYTES :]
    length = _vector_length(job.tokens, message)
    keys = t.message[FEATURE, start : span.end]
    for i in range(SIGN_TOKENS):
        keys[i] = _key(length, i, signs[i])
    keys[SIGN_TOKENS] = _key(length, SIGN_TOKENS, 0)  # It marks the length as known.
    span.known_end = reading.look_up(t, keys, start, span.end, start)


@kernel
def knows_length(t: Counters, length: int) -> bool:
    """Whether the signs of some vector of this length have been counted."""
    return find_row(t.slots, _key(length, SIGN_TOKENS, 0)) >= 0


@helper
def _key(length: int, place: int, byte: int) -> Any:
    """The hash of a token, which is stored. Vectors of two lengths have no token in common."""
    key = np.uint64(length << 32 | place << 8 | np.int64(byte)) * _ODD
    key = (key ^ key >> np.uint64(32)) * _ODD
    return np.int64(key ^ key >> np.uint64(29))


@helper
def _vector_length(tokens: Tokens, message: int) -> int:
    start = tokens.sign_bounds[message]
    return int(np.int64(tokens.signs[start]) + 256 * np.int64(tokens.signs[start + 1]))
