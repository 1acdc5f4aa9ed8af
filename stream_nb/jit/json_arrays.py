"""Taking the items of a JSON array one at a time, in a kernel.

A library writes a whole column of values as one array, far quicker than one call for each. An
item's end is found by JSON's grammar alone, so it does not matter how the library lays them out.
"""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper
from stream_nb.jit.intrinsics import STRIDE, copy_stride

Octets = NDArray[np.uint8]

PADDING = bytes(STRIDE)
"""Must follow the last array, since bytes are read a STRIDE at a time."""

_QUOTE, _BACKSLASH, _COMMA, _OPEN_ARRAY, _OPEN_OBJECT = b'"\\,[{'


@helper
def copy_item(out: Octets, to: int, data: Octets, at: int) -> tuple[int, int]:
    """Copy the item at `data[at]` to `out[to]`. Return the copy's end, and the next item's start.

    Up to STRIDE bytes after the copy are overwritten.
    """
    depth = 0
    is_in_string = False
    while True:
        length = copy_stride(out, to, data, at)
        to += length
        at += length
        if length == STRIDE:
            continue
        mark = data[uint64(at)]
        if mark == 0:  # The padding.
            return to, at
        if mark == _QUOTE:
            is_in_string = not is_in_string
        elif mark == _BACKSLASH:
            to += 1
            at += 1
            out[to] = data[at]
        elif is_in_string:
            pass
        elif mark in (_OPEN_ARRAY, _OPEN_OBJECT):
            depth += 1
        elif depth == 0:
            return to, at + 1
        elif mark != _COMMA:
            depth -= 1
        to += 1
        at += 1
