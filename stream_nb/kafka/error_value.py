"""The value of a record on `<app>-errors`, and how to tell it from another program's."""

import re

import msgspec

from stream_nb.state.packet import NONSENSE


class ErrorValue(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An error record's JSON. Those of format 1 have no reason, topic or timestamp."""

    error: str
    reason: str | None = None
    topic: str | None = None
    partition: int
    offset: int
    timestamp: int | None = None
    value: bytes
    truncated: bool = False


decode_error_value = msgspec.json.Decoder(ErrorValue).decode

_OPENING = re.compile(rb'\{"error":"(?:[^"\\]|\\.)*+","reason":"\w+","topic":"[^"]+","partition":')


def is_error_value(value: bytes) -> bool:
    """Whether a worker wrote this. One that only opens as a worker's do is a damaged one."""
    if _OPENING.match(value):
        return True
    try:
        decode_error_value(value)
    except (*NONSENSE, msgspec.DecodeError):
        return False
    return True
