"""From an embedding's vector to its *signs*, which a model counts as it counts words.

The vector is projected on fixed random directions, and each byte of the signs says on which side of
a few of them it lies. So the closer two vectors are, the more of their bytes are equal. The
arithmetic is in integers, so every processor gets the same signs from a vector. They are stored.

    the vector's length (2 bytes, little-endian) | a byte for each token
"""

from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Floats, Indices

MAX_VECTOR_LENGTH = 4096
LENGTH_BYTES = 2
SIGN_TOKENS = 768  # Compiled in, as is the next.
SIGN_BYTES = LENGTH_BYTES + SIGN_TOKENS

_BITS = 5
_SHORTEST_ROTATION = 64
_PRECISION = 2**15
_ROUNDS = 2
_RANDOM = np.frombuffer(shake_128(b"stream-nb").digest(_ROUNDS * MAX_VECTOR_LENGTH), np.uint8)
_FLIPS = np.where(_RANDOM & 1, 1, -1).reshape(_ROUNDS, -1)


def signs_of(vector: Floats) -> bytes:
    """Return the signs of a vector of finite numbers. Its scale plays no part.

    >>> signs_of(np.array([1.0, -2.0, 3.0])) == signs_of(np.array([10.0, -20.0, 30.0]))
    True
    """
    width = max(1 << (len(vector) - 1).bit_length(), _SHORTEST_ROTATION)
    padded = np.zeros(width, np.int64)
    padded[: len(vector)] = np.rint(vector / (np.abs(vector).max() or 1) * _PRECISION)
    tokens = np.zeros(SIGN_TOKENS, np.uint8)
    _project(padded, _FLIPS, np.empty_like(padded), tokens)
    return len(vector).to_bytes(LENGTH_BYTES, "little") + tokens.tobytes()


def are_signs(data: bytes) -> bool:
    """Whether some stored bytes could be a vector's signs. Blanked ones are not."""
    return len(data) == SIGN_BYTES and 0 < vector_length(data) <= MAX_VECTOR_LENGTH


def vector_length(signs: bytes) -> int:
    """How many numbers the vector had that these signs are of."""
    return int.from_bytes(signs[:LENGTH_BYTES], "little")


@kernel
def _project(vector: Indices, flips: Indices, rotated: Indices, tokens: NDArray[np.uint8]) -> None:
    """Each random rotation gives as many directions as the vector is long, all at right angles."""
    for first in range(0, _BITS * len(tokens), len(vector)):
        for i in range(len(vector)):
            rotated[i] = vector[i]
        for flip in flips:
            for i in range(len(vector)):
                rotated[i] *= flip[first + i]
            _hadamard(rotated)
        for i in range(min(len(vector), _BITS * len(tokens) - first)):
            tokens[(first + i) // _BITS] |= (rotated[i] > 0) << (first + i) % _BITS


@helper
def _hadamard(numbers: Indices) -> None:
    """The Walsh-Hadamard transform, in place, of numbers whose count is a power of 2."""
    half = 1
    while half < len(numbers):
        for start in range(0, len(numbers), 2 * half):
            for i in range(start, start + half):
                other = numbers[i + half]
                numbers[i + half] = numbers[i] - other
                numbers[i] += other
        half *= 2
