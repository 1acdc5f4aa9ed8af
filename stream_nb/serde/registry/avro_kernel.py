"""Rewriting Avro as MessagePack, which msgspec then reads a whole batch at a time.

Avro libraries take a call for each record, build fields that nobody asked for, and can be kept busy
for ever by six bytes that promise an array of nulls. Here every value writes at least one byte, so
the room that a record is given also bounds its time. With fastavro in its place, a worker loses 26%
of its speed on records of three fields, and 44% on records of ten.

A schema comes as two tables. A *node* is a type. A *member* is a record's field, an enum's symbol
or a union's branch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Indices, Structs

Bytes = NDArray[np.uint8]

NULL, BOOLEAN, LONG, FLOAT, DOUBLE, STRING, BYTES, DECIMAL, EXTENSION = range(9)
ENUM, UNION, RECORD, ARRAY, MAP = range(9, 14)

NODE = np.dtype([("kind", "i8"), ("first", "i8"), ("count", "i8"), ("size", "i8"), ("scale", "i8")])
"""One type of a schema. Its members are the `count` rows of the table of members from `first`.

`size` is its number of bytes, or -1 if each value states its own. `scale` is that of a decimal.
An EXTENSION is bytes that Python interprets, by the code in `first`.
"""
MEMBER = np.dtype([("node", "i8"), ("name_start", "i8"), ("name_end", "i8")])
"""One member of a type: its own type, and the span of its name, as MessagePack, in `names`."""
LEVEL = np.dtype([("node", "i8"), ("left", "i8"), ("count", "i8"), ("header", "i8")])
"""A record, array or map that is being read: the items left and read, and where its count goes."""

MAX_DEPTH = 100
HEADER_BYTES = 5
_SLACK = 2 * HEADER_BYTES
"""Room for any one value that copies no bytes."""

# The tags that MessagePack's specification gives to the widest form of each type.
_NIL, _FALSE, _BIN, _FLOAT, _DOUBLE, _INT = 0xC0, 0xC2, 0xC6, 0xCA, 0xCB, 0xD3
_EXT, _STR, _ARRAY, _MAP = 0xC9, 0xDB, 0xDD, 0xDF
EMPTY_MAP = 0x80

CUT_SHORT, INVALID, LEFT_OVER, TOO_DEEP, TOO_LARGE, TOO_MANY = range(-1, -7, -1)
"""Why a record cannot be read. Helpers return these in place of a position."""


@helper
def _long(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read a zigzag varint. Returns it, and the position after it."""
    bits = np.uint64(0)
    for shift in range(0, 70, 7):
        if at >= end:
            return 0, CUT_SHORT
        byte = data[at]
        at += 1
        bits |= np.uint64(byte & 0x7F) << np.uint64(shift)
        if byte < 0x80:
            return np.int64(bits >> np.uint64(1)) ^ -np.int64(bits & np.uint64(1)), at  # type: ignore[return-value]
    return 0, INVALID


@helper
def _put(out: Bytes, to: int, tag: int, number: int, size: int) -> int:
    """Write a tag, and a number in big-endian order."""
    out[to] = tag
    for i in range(size):
        out[to + size - i] = (number >> 8 * i) & 0xFF
    return to + 1 + size


@helper
def _copy(source: Bytes, start: int, end: int, out: Bytes, to: int) -> int:
    piece = source[start:end]
    target = out[to : to + end - start]
    for i in range(len(piece)):
        target[i] = piece[i]
    return to + end - start


@helper
def _span(data: Bytes, at: int, end: int, size: int) -> tuple[int, int]:
    """Find the start and end of a fixed of this size, or else of bytes that state their own."""
    if size < 0:
        size, at = _long(data, at, end)
        if at < 0:
            return at, at
    if size < 0:
        return at, INVALID
    return at, at + size if size <= end - at else CUT_SHORT


@helper
def _blob(
    tag: int, size: int, data: Bytes, at: int, end: int, out: Bytes, to: int, limit: int
) -> tuple[int, int]:
    """Rewrite a string, bytes or a fixed. Returns the next positions to read and to write."""
    start, at = _span(data, at, end, size)
    if at < 0:
        return at, to
    if to + at - start + _SLACK > limit:
        return TOO_LARGE, to
    return at, _copy(data, start, at, out, _put(out, to, tag, at - start, 4))


@helper
def _decimal(data: Bytes, start: int, end: int, scale: int) -> float:
    """Read a two's complement integer of any length, and move its point."""
    number = -1.0 if start < end and data[start] >= 0x80 else 0.0
    for i in range(start, end):
        number = number * 256 + data[i]
    return float(number / 10.0**scale)


@helper
def _scalar(
    node: Any, data: Bytes, at: int, end: int, out: Bytes, to: int, limit: int
) -> tuple[int, int]:
    """Rewrite a value that has no members. Returns the next positions to read and to write."""
    kind = node["kind"]
    if kind == NULL:
        return at, _put(out, to, _NIL, 0, 0)
    if kind == LONG:
        number, at = _long(data, at, end)
        return at, _put(out, to, _INT, number, 8)
    if kind in (STRING, BYTES):
        return _blob(_STR if kind == STRING else _BIN, node["size"], data, at, end, out, to, limit)
    if kind == EXTENSION:  # Its header is that of bytes, and then the code.
        at, after = _blob(_EXT, node["size"], data, at, end, out, to + 1, limit)
        _put(out, to, _EXT, (after - to - 1 - HEADER_BYTES) << 8 | node["first"], HEADER_BYTES)
        return at, after
    start, at = _span(data, at, end, node["size"])
    if at < 0:
        return at, to
    if kind == BOOLEAN:
        return at if data[start] <= 1 else INVALID, _put(out, to, _FALSE + data[start], 0, 0)
    if kind == DECIMAL:
        bits = np.float64(_decimal(data, start, at, node["scale"])).view(np.int64)
        return at, _put(out, to, _DOUBLE, bits, 8)  # type: ignore[arg-type]
    out[to] = _FLOAT if kind == FLOAT else _DOUBLE
    for i in range(at - start):  # Avro's are little-endian.
        out[to + 1 + i] = data[at - 1 - i]
    return at, to + 1 + at - start


@helper
def _block(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read how many items the next block of an array or a map has. Zero marks the end."""
    count, at = _long(data, at, end)
    if count < 0 and at >= 0:  # Then its size in bytes follows.
        _, at = _long(data, at, end)
        count = -count
    return count, at if count >= 0 or at < 0 else INVALID


@helper
def _record(
    nodes: Structs,
    members: Structs,
    names: Bytes,
    levels: Structs,
    is_named: NDArray[np.bool_],
    most_values: int,
    data: Bytes,
    at: int,
    end: int,
    out: Bytes,
    to: int,
    limit: int,
) -> tuple[int, int]:
    """Rewrite one record. Returns the next position to write, or why it cannot be read.

    With that comes the number of values in the top-level fields that are named.
    """
    values = 0
    is_counted = True
    depth = 0
    index = 0
    while True:
        # Start a value of the type nodes[index].
        if to + _SLACK > limit:
            return TOO_LARGE, 0
        node = nodes[index]
        if node["kind"] in (ENUM, UNION):
            choice, at = _long(data, at, end)
            if at < 0:
                return at, 0
            if not 0 <= choice < node["count"]:
                return INVALID, 0
            member = members[node["first"] + choice]
            if node["kind"] == UNION:
                index = member["node"]
                continue
            to = _name(member, names, out, to, limit)
        elif node["kind"] < ENUM:
            at, to = _scalar(node, data, at, end, out, to, limit)
        elif depth == MAX_DEPTH:
            return TOO_DEEP, 0
        else:
            level = levels[depth]
            level["node"] = index
            level["left"] = node["count"] if node["kind"] == RECORD else 0
            level["count"] = 0
            level["header"] = to
            to += HEADER_BYTES
            depth += 1

        # Close the levels that have no more items.
        while depth and min(at, to) >= 0:
            level = levels[depth - 1]
            kind = nodes[level["node"]]["kind"]
            if kind != RECORD and not level["left"]:
                level["left"], at = _block(data, at, end)
            if level["left"]:
                break
            _put(out, level["header"], _ARRAY if kind == ARRAY else _MAP, level["count"], 4)
            depth -= 1
        if min(at, to) < 0:
            return min(at, to), 0
        if not depth:
            return to if at == end else LEFT_OVER, values

        # Write the key of the next item, and find its type.
        level = levels[depth - 1]
        node = nodes[level["node"]]
        member = members[node["first"] + (level["count"] if node["kind"] == RECORD else 0)]
        if node["kind"] == RECORD:
            to = _name(member, names, out, to, limit)
        elif node["kind"] == MAP:
            at, to = _blob(_STR, -1, data, at, end, out, to, limit)
        if min(at, to) < 0:
            return min(at, to), 0
        if depth == 1 and len(is_named):
            is_counted = is_named[level["count"]]
        values += is_counted
        if values > most_values:
            return TOO_MANY, 0
        index = member["node"]
        level["left"] -= 1
        level["count"] += 1


@helper
def _name(member: Any, names: Bytes, out: Bytes, to: int, limit: int) -> int:
    """Write a field's name or an enum's symbol."""
    if to + member["name_end"] - member["name_start"] > limit:
        return TOO_LARGE
    return _copy(names, member["name_start"], member["name_end"], out, to)


@kernel
def transcode(
    nodes: Structs,
    members: Structs,
    names: Bytes,
    levels: Structs,
    is_named: NDArray[np.bool_],
    most_values: int,
    data: Bytes,
    starts: Indices,
    rooms: Indices,
    out: Bytes,
    ends: Indices,
    counts: Indices,
) -> int:
    """Write records as one MessagePack array, while `out` has each one's room. Returns how many.

    Record i is `data[starts[i]:starts[i + 1]]`, and becomes `out[ends[i]:ends[i + 1]]`. `counts[i]`
    is the number of its named values. If it is negative, it says why the record cannot be read,
    and that becomes an empty map.
    """
    done = 0
    ends[0] = HEADER_BYTES
    while done < len(rooms) and ends[done] + rooms[done] <= len(out):
        to = ends[done]
        limit = to + rooms[done]
        start, stop = starts[done], starts[done + 1]
        end, values = _record(
            nodes, members, names, levels, is_named, most_values, data, start, stop, out, to, limit
        )
        counts[done] = end if end < 0 else values
        done += 1
        ends[done] = end if end >= 0 else _put(out, to, EMPTY_MAP, 0, 0)
    _put(out, 0, _ARRAY, done, 4)
    return done


def warm_up() -> None:
    """Compile the kernel, or load it, before a worker joins its group."""
    no_bytes = np.frombuffer(b"", np.uint8)
    numbers = np.zeros(1, np.int64)
    tables = (
        np.zeros(1, NODE),
        np.zeros(1, MEMBER),
        no_bytes,
        np.zeros(1, LEVEL),
        np.zeros(0, bool),
        0,
    )
    transcode(
        *tables, no_bytes, numbers, numbers[:0], np.zeros(HEADER_BYTES, np.uint8), numbers, numbers
    )
