"""Predictions as JSON lines.

orjson formats a whole column in one call, one value to a line, and a kernel deals the values
into a template. No Python object is made for a probability.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from stream_nb.compiled import kernel
from stream_nb.intrinsics import STRIDE, copy_line
from stream_nb.models.layout import Floats, Indices

_ONE_TO_A_LINE = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
_HOLE = b"\0"  # JSON never has this byte.
_COMMA, _INDENT = ord(","), len(b"\n  ")

Octets = NDArray[np.uint8]


def encode(columns: Mapping[str, Any], classes: Sequence[Hashable], proba: Floats) -> bytes:
    """A line for each row of `proba`, with a field for each column.

    A column is a list, range or array of scalars or compact fragments, or an int that all rows
    share. `proba` goes where its name is among the columns.
    """
    fields, sources, lists = [], [], list[bytes]()
    for name, values in columns.items():
        if isinstance(values, int):
            fields.append(b'"%b":%d' % (name.encode(), values))
            continue
        holes = _HOLE
        if isinstance(values, range):
            values = np.arange(values.start, values.stop, values.step)
        if name == "proba":
            holes = b"{%b}" % b",".join(orjson.dumps(str(c)) + b":" + _HOLE for c in classes)
            values = proba.reshape(-1)
        fields.append(b'"%b":%b' % (name.encode(), holes))
        sources += [len(lists)] * holes.count(_HOLE)
        lists.append(orjson.dumps(values, option=_ONE_TO_A_LINE))
    pieces = (b"{%b}\n" % b",".join(fields)).split(_HOLE)
    data = np.frombuffer(b"".join([*pieces, *lists, bytes(STRIDE)]), np.uint8)
    edges = np.array([0, *accumulate(map(len, pieces + lists))])
    out = np.empty(len(proba) * edges[len(pieces)] + len(data), np.uint8)
    cursors = edges[len(pieces) :] + len(b"[\n  ")
    return out[: _deal(data, edges, np.array(sources), cursors, len(proba), out)].tobytes()


@kernel
def _deal(
    data: Octets, edges: Indices, sources: Indices, cursors: Indices, rows: int, out: Octets
) -> int:
    """Repeat a template's pieces, which lie between `edges`, and after piece h the next line of
    list sources[h]. Bytes go a STRIDE at a time, and what is copied in excess is overwritten."""
    size = 0
    for _ in range(rows):
        for hole in range(len(sources) + 1):
            for at in range(edges[hole], edges[hole + 1], STRIDE):
                copy_line(out, size + at - edges[hole], data, at)
            size += edges[hole + 1] - edges[hole]
            if hole < len(sources):
                at, length = cursors[sources[hole]], STRIDE
                while length == STRIDE:
                    length = copy_line(out, size, data, at)
                    size, at = size + length, at + length
                size -= data[at - 1] == _COMMA
                cursors[sources[hole]] = at + _INDENT
    return size
