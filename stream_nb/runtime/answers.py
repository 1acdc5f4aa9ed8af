"""Predictions as JSON lines.

orjson writes each column as one JSON array, and a kernel deals its items into a template. No
Python object is made for a probability.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from stream_nb.jit.compiler import kernel
from stream_nb.jit.intrinsics import STRIDE, copy_stride
from stream_nb.jit.json_arrays import PADDING, Octets, copy_item
from stream_nb.jit.types import Floats, Indices

_SCORES_AT_ONCE = 200_000
_HOLE = b"\0"  # JSON never has this byte.


class Verdicts(NamedTuple):
    """The verdicts on some messages, with a row of `proba` for each."""

    classes: Sequence[Hashable]
    proba: Floats
    labels: list[str | None]
    unsure: NDArray[np.bool_]
    familiarity: Floats | None = None


def most_at_once(classes: int) -> int:
    """How many records make a batch whose answers take a few megabytes."""
    return _SCORES_AT_ONCE // max(classes, 4)


def encode(verdicts: Verdicts, partition: int, columns: Mapping[str, Any]) -> bytes:
    """Write each answer's line. The columns are `id`, `offset`, and any more to follow those.

    Each is a range, or a list of scalars or of fragments that have no newline.
    """
    classes, proba, labels, unsure, familiarity = verdicts
    ordered = {"id": None, "label": labels, "proba": proba.reshape(-1), "unsure": unsure}
    if familiarity is not None:
        ordered["familiarity"] = familiarity.round(2)
    ordered |= columns
    by_class = b"{%b}" % b",".join(orjson.dumps(str(name)) + b":" + _HOLE for name in classes)
    fields = []
    sources = []
    arrays: list[bytes] = []
    for name, values in ordered.items():
        if name == "offset":
            fields.append(b'"partition":%d' % partition)
        holes = by_class if name == "proba" else _HOLE
        fields.append(b'"%b":%b' % (name.encode(), holes))
        sources += [len(arrays)] * holes.count(_HOLE)
        if isinstance(values, range):
            values = np.arange(values.start, values.stop, values.step)
        arrays.append(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))
    pieces = (b"{%b}\n" % b",".join(fields)).split(_HOLE)
    data = np.frombuffer(b"".join([*pieces, *arrays, PADDING]), np.uint8)
    edges = np.array([0, *accumulate(map(len, pieces + arrays))])
    out = np.empty(len(proba) * edges[len(pieces)] + len(data), np.uint8)
    cursors = edges[len(pieces) :] + len(b"[")
    return out[: _deal(data, edges, np.array(sources), cursors, len(proba), out)].tobytes()


@kernel
def _deal(
    data: Octets, edges: Indices, sources: Indices, cursors: Indices, rows: int, out: Octets
) -> int:
    """Fill a template in once for each row, and return the size of what was written.

    Its pieces lie between `edges`, and after piece h comes the next item of the JSON array
    sources[h], which starts at its cursor.
    Bytes go a STRIDE at a time, and what is copied in excess is overwritten.
    """
    size = 0
    for _ in range(rows):
        for hole in range(len(sources) + 1):
            for at in range(edges[hole], edges[hole + 1], STRIDE):
                copy_stride(out, size + at - edges[hole], data, at)
            size += edges[hole + 1] - edges[hole]
            if hole < len(sources):
                array = sources[hole]
                size, cursors[array] = copy_item(out, size, data, cursors[array])
    return size
