"""Decoding a batch in parts, so that no record's fault or size falls on its neighbours."""

import math
from collections.abc import Callable

from stream_nb.messages import NOBODY, Messages, Records
from stream_nb.serde.deserializer import problem_of

_PARTS = 8  # With halves, a slow record would be read again three times as often.


def contained(decode: Callable[[Records], Messages], records: Records) -> Messages:
    """Decode records. Whatever one of them raises makes an error of that record alone.

    A batch that raises is cut into parts, and those likewise, until the record is by itself.
    """
    count = len(records.offsets)
    try:
        return decode(records)
    except Exception as error:
        problem = problem_of(error)
    if count == 1:
        return Messages(default_ids([None], records), [None], [None], errors={0: problem})
    size = max(math.ceil(count / _PARTS), 1)
    whole = Messages([], [], [])
    for start in range(0, count, size):
        _extend(whole, contained(decode, records.sliced(start, start + size)))
    return whole


def default_ids(ids: list[str | int | None], records: Records) -> list[str | int]:
    """Name each record that has no id by where it came from."""
    prefix = records.source.encode(errors="replace").decode()  # A file's name is any bytes.
    pairs = zip(ids, records.offsets, strict=True)
    return [f"{prefix}:{offset}" if id is None else id for id, offset in pairs]


def _extend(whole: Messages, part: Messages) -> None:
    start = len(whole.ids)
    whole.ids += part.ids
    whole.texts += part.texts
    whole.labels += part.labels
    whole.errors |= {start + index: problem for index, problem in part.errors.items()}
    whole.late += [start + index for index in part.late]
    # A part that is one error has none of these columns.
    for name, gap in ("tenants", None), ("copies", None), ("authors", NOBODY):
        before = getattr(whole, name)
        added = getattr(part, name)
        if before or added:
            setattr(whole, name, (before or [gap] * start) + (added or [gap] * len(part.ids)))
