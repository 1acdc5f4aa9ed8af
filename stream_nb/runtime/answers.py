"""Answers as JSON, or as the dicts that it would be read into.

orjson writes each column of numbers in one call, and a template puts each answer together.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from stream_nb.jit.types import Floats

_SCORES_AT_ONCE = 200_000


class Verdicts(NamedTuple):
    """The verdicts on some messages, with a row of `proba` for each."""

    classes: Sequence[Hashable]
    proba: Floats
    labels: list[str | None]
    unsure: NDArray[np.bool_]
    familiarity: Floats | None = None


Writer = Callable[[Verdicts, int, Mapping[str, Any]], list[Any]]
"""`encode`, or `as_dicts`."""


def most_at_once(classes: int) -> int:
    """How many records make a batch whose answers take a few megabytes."""
    return _SCORES_AT_ONCE // max(classes, 4)


def encode(verdicts: Verdicts, partition: int, columns: Mapping[str, Any]) -> list[bytes]:
    """Write each answer as JSON. The columns are `id`, `offset`, and any more to follow those.

    Each is a range, or a list of scalars or of fragments that have no newline.
    """
    classes, proba, labels, unsure, familiarity = verdicts
    by_class = [orjson.dumps(str(name)).replace(b"%", b"%%") + b":%b" for name in classes]
    label_json = {label: orjson.dumps(label) for label in set(labels)}
    scores = _numbers(proba.reshape(-1))
    fields = [b'"id":%b', b'"label":%b', b'"proba":{%b}' % b",".join(by_class), b'"unsure":%b']
    cells = [
        _cells(columns["id"]),
        map(label_json.__getitem__, labels),
        *(scores[column :: len(classes)] for column in range(len(classes))),
        _numbers(unsure),
    ]
    if familiarity is not None:
        fields.append(b'"familiarity":%b')
        cells.append(_numbers(familiarity.round(2)))
    fields.append(b'"partition":%d' % partition)
    for name, values in columns.items():
        if name != "id":
            fields.append(b'"%b":%%b' % name.encode())
            cells.append(_cells(values))
    template = b"{%b}" % b",".join(fields)
    return list(map(template.__mod__, zip(*cells, strict=False)))


def as_dicts(verdicts: Verdicts, _: int, columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Do as `encode` does, for a Python caller, who is told no partition and no offset."""
    classes, proba, labels, unsure, familiarity = verdicts
    by_class = _rows(dict(zip(map(str, classes), proba.T.tolist(), strict=True)), len(proba))
    fields = {"id": columns["id"], "label": labels, "proba": by_class, "unsure": unsure.tolist()}
    if familiarity is not None:
        fields["familiarity"] = familiarity.round(2).tolist()
    for name, values in columns.items():
        if name not in ("id", "offset"):  # These may be fragments of JSON.
            fields[name] = msgspec.json.decode(orjson.dumps(values))
    return _rows(fields, len(proba))


def _rows(columns: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """Turn columns into dicts, with no list or tuple for a row, which would set off collections."""
    rows = list(map(dict.copy, repeat(dict.fromkeys(columns), count)))
    for name, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            row[name] = value
    return rows


def _cells(values: Any) -> Iterable[bytes]:
    """Write each value of a column as JSON."""
    if isinstance(values, range):
        return _numbers(np.arange(values.start, values.stop, values.step))
    # Each result has a large buffer, so it is better used and freed before the next is made.
    return map(orjson.dumps, values)


def _numbers(values: NDArray[Any]) -> list[bytes]:
    """Write each number or boolean as JSON. None of them has a comma."""
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
