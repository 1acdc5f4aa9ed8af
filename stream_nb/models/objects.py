"""Writing many small JSON objects at once, without a Python object for each key and number."""

import numpy as np
import orjson
from numpy import uint64

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.json_arrays import PADDING, Octets, copy_item
from stream_nb.jit.types import Floats, Indices
from stream_nb.text.spelling import END_OF_NAME

_OPEN, _CLOSE, _COLON, _COMMA, _NEWLINE = b"{}:,\n"


def objects(keys: str, numbers: Floats, sizes: Indices) -> list[bytes]:
    r"""Return an object for each of `sizes`, with so many keys and their numbers.

    Each of the keys is followed by END_OF_NAME.

    >>> objects('a\x7f"\x7f', np.array([1.5, -2.0]), np.array([2, 0]))
    [b'{"a":1.5,"\\"":-2.0}', b'{}']
    """
    written = orjson.dumps(keys)
    key_array = b"[%b]" % written.replace(END_OF_NAME.encode(), b'","')
    if len(key_array) != len(written) + 2 * len(numbers) + 2:
        raise RuntimeError("orjson has escaped the character that ends each key")
    number_array = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    arrays = np.frombuffer(b"".join([key_array, number_array, PADDING]), np.uint8)
    out = np.empty(len(arrays) + 3 * len(sizes), np.uint8)
    size = _pair_up(arrays, len(key_array), sizes, out)
    return out[:size].tobytes().split(b"\n")[:-1]


@kernel
def _pair_up(arrays: Octets, numbers_start: int, sizes: Indices, out: Octets) -> int:
    """Write each object on a line, and return where the last ends.

    `arrays` has the JSON array of the keys, and from `numbers_start` that of the numbers.
    """
    key_at = 1
    number_at = numbers_start + 1
    at = 0
    for size in sizes:
        at = _put(out, at, _OPEN)
        for pair in range(size):
            if pair:
                at = _put(out, at, _COMMA)
            at, key_at = copy_item(out, at, arrays, key_at)
            at = _put(out, at, _COLON)
            at, number_at = copy_item(out, at, arrays, number_at)
        at = _put(out, at, _CLOSE)
        at = _put(out, at, _NEWLINE)
    return at


@helper
def _put(out: Octets, at: int, byte: int) -> int:
    out[uint64(at)] = byte
    return at + 1
