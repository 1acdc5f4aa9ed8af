"""Predictions as JSON lines.

orjson formats a whole column in one call, one value to a line, and a kernel deals the values
into a template. No Python object is made for a probability.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from stream_nb.compiled import kernel
from stream_nb.models.layout import Floats, Indices

_ONE_TO_A_LINE = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
_HOLE = b"\0"  # JSON never has this byte.


def encode(columns: Mapping[str, Any], classes: Sequence[Hashable], proba: Floats) -> bytes:
    """A line for each row of `proba`, with a field for each column.

    A column is a list or array of scalars or compact fragments, or an int that all rows share.
    `proba` goes where its name is among the columns.
    """
    fields, sources, lists = [], [], list[bytes]()
    for name, values in columns.items():
        if isinstance(values, int):
            fields.append(b'"%b":%d' % (name.encode(), values))
            continue
        holes = _HOLE
        if name == "proba":
            holes = b"{%b}" % b",".join(orjson.dumps(str(c)) + b":" + _HOLE for c in classes)
            values = proba.reshape(-1)
        fields.append(b'"%b":%b' % (name.encode(), holes))
        sources += [len(lists)] * holes.count(_HOLE)
        lists.append(orjson.dumps(values, option=_ONE_TO_A_LINE))
    template, data = b"{%b}\n" % b",".join(fields), b"".join(lists)
    cursors = np.cumsum([len(b"[\n  "), *map(len, lists)])
    out = np.empty(len(proba) * len(template) + len(data), np.uint8)
    size = _deal(template, np.array(sources), data, cursors, len(proba), out)
    return out[:size].tobytes()


@kernel
def _deal(
    template: bytes,
    sources: Indices,
    data: bytes,
    cursors: Indices,
    rows: int,
    out: NDArray[np.uint8],
) -> int:
    """Repeat a template, filling hole h with the next line of list sources[h]."""
    size = 0
    for _ in range(rows):
        hole = 0
        for i in range(len(template)):
            if template[i]:
                out[size] = template[i]
                size += 1
                continue
            at = cursors[sources[hole]]
            while data[at] != 10:
                out[size] = data[at]
                size += 1
                at += 1
            size -= data[at - 1] == 44  # The comma between two values.
            cursors[sources[hole]] = at + 3
            hole += 1
    return size
