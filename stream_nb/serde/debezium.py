"""Debezium's change events, some of which hold no message.

An event has its row under `after`, and the kind of change under `op`. An update leaves out a
large value that it did not change, and has a placeholder there.
"""

import base64
from collections.abc import Sequence
from typing import Any

from stream_nb.errors import Problem, Reason
from stream_nb.serde.deserializer import Columns
from stream_nb.serde.paths import ABSENT

NO_MESSAGE = Problem(Reason.NO_TEXT, "the change event has neither a text nor a label")
PLACEHOLDER = "__debezium_unavailable_value"
_PLACEHOLDERS = (
    PLACEHOLDER,
    [PLACEHOLDER],
    PLACEHOLDER.encode(),
    base64.b64encode(PLACEHOLDER.encode()).decode(),
)
"""Debezium's placeholder in a column of text, of arrays, of bytes, and of bytes in JSON."""
_UPDATE = "u"
_WITHOUT_ROW = ("d", "t", "m")  # A delete, a truncation, and a message in the database's log.


def operation_field(text_fields: Sequence[str]) -> str | None:
    """Return the name of an event's `op`, if the text's name leads into a change event."""
    for envelope in ("", "payload."):
        if text_fields[0].startswith(f"{envelope}after."):
            return f"{envelope}op"
    return None


def sort_out_events(
    fields: Columns, operations: list[Any], text_fields: Sequence[str], label_field: str
) -> set[int]:
    """Take the placeholders out of `fields`, and return the events that are to be passed over.

    An update that lacks any of its text loses all of it, and so becomes a late label.
    """
    passed_over = set()
    for index, operation in enumerate(operations):
        if operation == _UPDATE:
            left_out = [name for name, column in fields.items() if column[index] in _PLACEHOLDERS]
            _remove(fields, left_out, index)
            if any(name in text_fields for name in left_out):
                _remove(fields, text_fields, index)
                if fields[label_field][index] in (ABSENT, None, ""):
                    passed_over.add(index)
        elif operation in _WITHOUT_ROW and all(fields[n][index] is ABSENT for n in text_fields):
            passed_over.add(index)
    return passed_over


def sort_out_rows(fields: Columns, text_fields: Sequence[str], label_field: str) -> None:
    """Make a late label of each labelled row with a placeholder, where the envelope is gone.

    An unlabelled one stays a message: nothing shows that it is an event, and its sender may wait.
    """
    for name in text_fields:
        if PLACEHOLDER not in fields[name]:
            continue
        for index, text in enumerate(fields[name]):
            if text == PLACEHOLDER and fields[label_field][index] not in (ABSENT, None, ""):
                _remove(fields, text_fields, index)


def _remove(fields: Columns, names: Sequence[str], index: int) -> None:
    for name in names:
        fields[name][index] = ABSENT
