"""Measuring a Protobuf message before it is parsed.

The parser builds all fields, named or not, and gives a message room for every field of its type.
So two bytes, an empty message, can take kilobytes.
"""

from contextlib import suppress
from typing import Any

from stream_nb.serde.limits import VALUE_BYTES

_VARINT, _FIXED64, _DELIMITED, _START_GROUP, _END_GROUP, _FIXED32 = range(6)
_SLOT_BYTES = 16
"""The most that the parser sets aside for a field, or for a number in a packed list."""


def most_values_a_byte(widest: int) -> float:
    """The most that `unpacked_values` counts for a byte, if no type has over `widest` fields."""
    return 1 + widest * _SLOT_BYTES / VALUE_BYTES


def unpacked_values(payload: bytes, descriptor: Any, limit: int) -> int:
    """Say how many values' worth of memory a message takes. It stops counting past `limit`.

    It also stops where the message is damaged. The parser will go no further, and says why.
    """
    size = 0
    at = 0
    end = len(payload)
    fields = descriptor.fields_by_number
    outer: list[tuple[Any, int]] = []
    with suppress(IndexError):
        while size <= limit * VALUE_BYTES:
            while at >= end:
                fields, end = outer.pop()
            tag, at = varint(payload, at)
            wire_type = tag & 7
            size += VALUE_BYTES
            if wire_type == _VARINT:
                _, at = varint(payload, at)
            elif wire_type in (_FIXED32, _FIXED64):
                at += 4 if wire_type == _FIXED32 else 8
            elif wire_type == _END_GROUP:
                fields, end = outer.pop()
            elif wire_type == _START_GROUP:
                outer.append((fields, end))
                field = fields.get(tag >> 3)
                is_group = field and field.type == field.TYPE_GROUP
                fields = field.message_type.fields_by_number if is_group else {}
                size += _SLOT_BYTES * len(fields)
            elif wire_type == _DELIMITED:
                length, at = varint(payload, at)
                if at + length > end:
                    break
                field = fields.get(tag >> 3)
                if field and field.type == field.TYPE_MESSAGE:
                    outer.append((fields, end))
                    fields = field.message_type.fields_by_number
                    end = at + length
                    size += _SLOT_BYTES * len(fields)
                    continue
                if field and field.type not in (field.TYPE_STRING, field.TYPE_BYTES):
                    size += _SLOT_BYTES * length // _least_bytes(field)
                at += length
            else:
                break
    return -(-size // VALUE_BYTES)


def varint(payload: bytes, at: int) -> tuple[int, int]:
    """Read an unsigned varint, and the position after it. Raises IndexError if it has no end."""
    number = payload[at]
    if number < 0x80:
        return number, at + 1
    number &= 0x7F
    for length in range(1, 10):
        byte = payload[at + length]
        number |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return number, at + length + 1
    raise IndexError


def _least_bytes(field: Any) -> int:
    """The fewest bytes that a number of a packed list is written in."""
    return {field.TYPE_FLOAT: 4, field.TYPE_DOUBLE: 8}.get(field.type, 1)
