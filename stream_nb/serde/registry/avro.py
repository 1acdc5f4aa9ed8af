"""The payload of an Avro record, read by the schema that it was written with."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypedDict
from uuid import UUID

import fastavro
import msgspec
import numpy as np
from fastavro.schema import SchemaParseException

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.messages import MAX_RECORD_BYTES, Problems
from stream_nb.serde.limits import MAX_VALUES, TOO_MANY_VALUES, MemoryBudget
from stream_nb.serde.registry import avro_kernel as kernel
from stream_nb.serde.registry.reader import SchemaReader
from stream_nb.serde.registry.schemas import Schema

GROWTH = 128
"""How many times larger a record may be with its fields' names and its numbers written out."""
MAX_ROOM = MAX_RECORD_BYTES + (1 << 20)
"""The most bytes that any record may take as MessagePack."""
CHUNK_BYTES = 1 << 20
"""About how much MessagePack is written before msgspec reads it."""

_INTEGER, _UUID = range(2)
"""The codes of the MessagePack extensions in which the kernel writes a whole decimal and a UUID."""
_MAX_INTEGER_BYTES = 1000
_SCALE = "stream-nb scale"
"""The key that a valid decimal's scale is moved to, out of fastavro's sight."""

_PRIMITIVES = {
    "null": (kernel.NULL, 0),
    "boolean": (kernel.BOOLEAN, 1),
    "int": (kernel.LONG, 0),
    "long": (kernel.LONG, 0),
    "float": (kernel.FLOAT, 4),
    "double": (kernel.DOUBLE, 8),
    "string": (kernel.STRING, -1),
    "bytes": (kernel.BYTES, -1),
}
"""For each primitive type of Avro, its kind of node and its size in bytes."""
_SCHEMA_ERRORS = (
    SchemaParseException,
    AttributeError,
    KeyError,
    OverflowError,
    TypeError,
    ValueError,
)
_MISFIT = "the record does not fit its Avro schema: "
_PROBLEMS = {
    kernel.CUT_SHORT: Problem(Reason.MALFORMED, _MISFIT + "it ends too soon"),
    kernel.INVALID: Problem(Reason.MALFORMED, _MISFIT + "a length or a choice is out of range"),
    kernel.LEFT_OVER: Problem(Reason.MALFORMED, _MISFIT + "bytes are left over"),
    kernel.TOO_DEEP: Problem(
        Reason.TOO_LARGE, f"the record is over {kernel.MAX_DEPTH} levels deep"
    ),
    kernel.TOO_LARGE: Problem(Reason.TOO_LARGE, "the record has too many values for its size"),
    kernel.TOO_MANY: TOO_MANY_VALUES,
}


class AvroDeserializer(SchemaReader):
    """Reads Avro into the values that JSON would give.

    A union gives its value, an enum its symbol, and a decimal its number. Dates and times stay the
    numbers that they are stored as.
    """

    def __init__(self, schema: Schema, referenced: Mapping[str, Schema]) -> None:
        named: dict[str, Any] = {}
        try:
            for part in (*referenced.values(), schema):
                written = json.loads(part.text, object_hook=_as_it_is_read)
                parsed = fastavro.parse_schema(written, named)
            tables = _Tables(named)
            tables.add(parsed)
            self._nodes = np.array(tables.nodes, kernel.NODE)
        except _SCHEMA_ERRORS as error:
            raise InputError(f"the Avro schema is not valid: {error}", Reason.MALFORMED) from None
        self._members = np.array(tables.members, kernel.MEMBER)
        self._names = np.frombuffer(bytes(tables.names), np.uint8)
        is_record = tables.nodes[0][0] == kernel.RECORD
        fields = _resolved(parsed, named)["fields"] if is_record else []
        self._fields = [str(field["name"]) for field in fields]

    def read(
        self,
        payloads: Sequence[bytes],
        keys: frozenset[str] | None,
        problems: Problems,
        budget: MemoryBudget,
    ) -> list[Mapping[str, Any]]:
        """Read as many payloads at a time as the buffer holds."""
        kind = _dict_of(keys)
        is_named = np.array([keys is None or name in keys for name in self._fields], bool)
        data = np.frombuffer(b"".join(payloads), np.uint8)
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        starts = np.concatenate([[0], np.cumsum(sizes)])
        rooms = np.minimum(GROWTH * (sizes + 8) + 2 * len(self._names), MAX_ROOM)
        out = np.empty(rooms.max() + CHUNK_BYTES, np.uint8)
        ends = np.empty(len(payloads) + 1, np.int64)
        counts = np.zeros(len(payloads), np.int64)
        levels = np.empty(kernel.MAX_DEPTH, kernel.LEVEL)
        schema = self._nodes, self._members, self._names, levels, is_named, MAX_VALUES
        documents: list[Mapping[str, Any]] = []
        while (first := len(documents)) < len(payloads):
            count = kernel.transcode(
                *schema, data, starts[first:], rooms[first:], out, ends, counts[first:]
            )
            budget.spend(int(counts[first : first + count].clip(0).sum()), int(ends[count]))
            try:
                documents += _decoder(list[kind])(out[: ends[count]].data)  # type: ignore[valid-type]
            except ValueError:  # One record spoils the array, so each is read alone.
                for i in range(count):
                    piece = out[ends[i] : ends[i + 1]].data
                    documents.append(_read_alone(piece, kind, first + i, problems))
        for index in np.flatnonzero(counts < 0).tolist():
            problems.setdefault(index, _PROBLEMS[int(counts[index])])
        return documents


def _as_it_is_read(part: dict[str, Any]) -> dict[str, Any]:
    """Drop from a part of a schema what fastavro may refuse, though it is no obstacle to reading.

    Old schemas have defaults that do not fit, and Avro says to ignore an invalid logical type.
    """
    part.pop("default", None)
    if part.get("logicalType") == "decimal":
        del part["logicalType"]
        if _is_valid_decimal(part):
            part[_SCALE] = part.get("scale", 0)
    return part


def _is_valid_decimal(part: dict[str, Any]) -> bool:
    precision = part.get("precision")
    scale = part.get("scale", 0)
    if type(precision) is not int or type(scale) is not int:
        return False
    most_digits = 2.0**31
    if part.get("type") == "fixed":
        most_digits = math.log10(2) * (8 * part["size"] - 1)
    return 0 < precision <= most_digits and 0 <= scale <= precision


def _resolved(schema: Any, named: dict[str, Any]) -> Any:
    """Return the definition of a type that is given by its name. Any other is its own."""
    if not isinstance(schema, str):
        return schema
    return {"type": schema} if schema in _PRIMITIVES else named[schema]


def _logical_value(code: int, data: memoryview) -> int | str:
    """Read a UUID or a whole decimal. One of over 64 bits becomes its digits, as ids can be."""
    if code == _UUID:
        return str(UUID(bytes=bytes(data)))
    if len(data) > _MAX_INTEGER_BYTES:
        words = f"a decimal is over the limit of {_MAX_INTEGER_BYTES:,} bytes"
        raise InputError(words, Reason.TOO_LARGE)
    number = int.from_bytes(data, signed=True)
    return number if -(2**63) <= number < 2**64 else str(number)


def _read_alone(piece: memoryview, kind: Any, index: int, problems: Problems) -> Any:
    try:
        return _decoder(kind)(piece)
    except InputError as error:
        problems.setdefault(index, error.problem)
        return {}
    except msgspec.ValidationError:
        words = "an Avro message must be a record or a map, with named fields"
    except ValueError:
        words = _MISFIT + "a string is not UTF-8"
    problems.setdefault(index, Problem(Reason.MALFORMED, words))
    return {}


@lru_cache(maxsize=32)
def _dict_of(keys: frozenset[str] | None) -> Any:
    """A type of dict for which msgspec builds only these top-level fields, or else all."""
    if keys is None:
        return dict[str, Any]
    return TypedDict("Fields", dict.fromkeys(keys, Any), total=False)  # type: ignore[operator]


@lru_cache(maxsize=64)
def _decoder(kind: Any) -> Callable[[memoryview], Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_logical_value).decode


class _Tables:
    """Lays a parsed schema out as the kernel's tables. The first node is the whole schema."""

    def __init__(self, named: dict[str, Any]) -> None:
        self.nodes: list[tuple[int, int, int, int, int]] = []
        self.members: list[tuple[int, int, int]] = []
        self.names = bytearray()
        self._named = named
        self._node_of: dict[str, int] = {}

    def add(self, schema: Any) -> int:
        """Add a type and all that it holds, and return its node."""
        if isinstance(schema, str) and schema in self._node_of:
            return self._node_of[schema]
        schema = _resolved(schema, self._named)
        index = len(self.nodes)
        self.nodes.append((kernel.NULL, 0, 0, 0, 0))  # Its members may refer back to it.
        if isinstance(schema, list):
            self.nodes[index] = self._parent(kernel.UNION, [("", branch) for branch in schema])
            return index
        if schema["type"] in ("record", "error", "enum", "fixed"):
            self._node_of[schema["name"]] = index
        self.nodes[index] = self._node(schema)
        return index

    def _node(self, schema: dict[str, Any]) -> tuple[int, int, int, int, int]:
        match schema["type"]:
            case "record" | "error":
                fields = [(field["name"], field["type"]) for field in schema["fields"]]
                return self._parent(kernel.RECORD, fields)
            case "enum":
                return self._parent(kernel.ENUM, [(symbol, None) for symbol in schema["symbols"]])
            case "array":
                return self._parent(kernel.ARRAY, [("", schema["items"])])
            case "map":
                return self._parent(kernel.MAP, [("", schema["values"])])
        is_fixed = schema["type"] == "fixed"
        kind, size = (kernel.BYTES, schema["size"]) if is_fixed else _PRIMITIVES[schema["type"]]
        if kind == kernel.BYTES and _SCALE in schema:
            if schema[_SCALE] == 0:
                return kernel.EXTENSION, _INTEGER, 0, size, 0
            return kernel.DECIMAL, 0, 0, size, schema[_SCALE]
        if is_fixed and size == 16 and schema.get("logicalType") == "uuid":
            return kernel.EXTENSION, _UUID, 0, size, 0
        return kind, 0, 0, size, 0

    def _parent(self, kind: int, members: list[tuple[str, Any]]) -> tuple[int, int, int, int, int]:
        """Add named members side by side, after all that their types hold. A symbol has no type."""
        nodes = [0 if kind == kernel.ENUM else self.add(schema) for _, schema in members]
        first = len(self.members)
        for (name, _), node in zip(members, nodes, strict=True):
            start = len(self.names)
            self.names += msgspec.msgpack.encode(str(name))
            self.members.append((node, start, len(self.names)))
        return kind, first, len(members), 0, 0
