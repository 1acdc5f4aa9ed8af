"""Writing many small JSON objects at once, without a Python object for each key and number."""

import numpy as np
import orjson
from numpy import uint64
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.intrinsics import STRIDE, copy_line
from stream_nb.jit.types import Floats, Indices
from stream_nb.text.spelling import END_OF_NAME

Octets = NDArray[np.uint8]

_OPEN, _CLOSE, _QUOTE, _COLON, _COMMA, _NEWLINE = b'{}":,\n'
_INDENT = len(b"\n  ")


def objects(keys: str, numbers: Floats, sizes: Indices) -> list[bytes]:
    r"""Return an object for each of `sizes`, with so many keys and their numbers.

    Each of the keys is followed by END_OF_NAME.

    >>> objects('a\x7f"\x7f', np.array([1.5, -2.0]), np.array([2, 0]))
    [b'{"a":1.5,"\\"":-2.0}', b'{}']
    """
    key_lines = orjson.dumps(keys)[1:].replace(END_OF_NAME.encode(), b"\n")
    number_lines = orjson.dumps(numbers, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY)
    lines = np.frombuffer(b"".join([key_lines, number_lines, bytes(STRIDE)]), np.uint8)
    out = np.empty(len(lines) + 3 * (len(numbers) + len(sizes)), np.uint8)
    size = _pair_up(lines, len(key_lines) + 1 + _INDENT, sizes, out)
    return out[:size].tobytes().split(b"\n")[:-1]


@kernel
def _pair_up(lines: Octets, number_at: int, sizes: Indices, out: Octets) -> int:
    """Write each object on a line, and return where the last ends. The keys begin `lines`."""
    key_at = at = 0
    for size in sizes:
        at = _put(out, at, _OPEN)
        for _ in range(size):
            at = _put(out, at, _QUOTE)
            length = _copy(out, at, lines, key_at)
            key_at += length + 1
            at = _put(out, _put(out, at + length, _QUOTE), _COLON)
            length = _copy(out, at, lines, number_at)
            number_at += length + _INDENT
            at = _put(out, at + length - (out[at + length - 1] == _COMMA), _COMMA)
        at = _put(out, _put(out, at - (size > 0), _CLOSE), _NEWLINE)
    return at


@helper
def _copy(out: Octets, to: int, lines: Octets, at: int) -> int:
    """Copy a line without its end, and return its length."""
    length = 0
    copied = STRIDE
    while copied == STRIDE:
        copied = copy_line(out, to + length, lines, at + length)
        length += copied
    return length


@helper
def _put(out: Octets, at: int, byte: int) -> int:
    out[uint64(at)] = byte
    return at + 1
