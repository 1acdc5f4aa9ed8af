"""The payload of an Avro record, read by the schema that it was written with."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypedDict

import fastavro
import msgspec
import numpy as np
from fastavro.schema import SchemaParseException

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.messages import MAX_RECORD_BYTES, Problems
from stream_nb.serde import paths
from stream_nb.serde.deserializer import Columns, Deserializer, Values
from stream_nb.serde.registry import avro_kernel as kernel
from stream_nb.serde.registry.client import Schema

GROWTH = 128
"""How many times larger a record may be with its fields' names and its numbers written out."""
MAX_ROOM = MAX_RECORD_BYTES + (1 << 20)
CHUNK_BYTES = 1 << 20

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
"""Each one's kind of node, and its size."""
_SCHEMA_FAULTS = (
    SchemaParseException,
    AttributeError,
    KeyError,
    OverflowError,
    TypeError,
    ValueError,
)
_MISFIT = "the record does not fit its Avro schema: "
_FAULTS = {
    kernel.CUT_SHORT: Problem(Reason.MALFORMED, _MISFIT + "it ends too soon"),
    kernel.INVALID: Problem(Reason.MALFORMED, _MISFIT + "a length or a choice is out of range"),
    kernel.LEFT_OVER: Problem(Reason.MALFORMED, _MISFIT + "bytes are left over"),
    kernel.TOO_DEEP: Problem(
        Reason.TOO_LARGE, f"the record is over {kernel.MAX_DEPTH} levels deep"
    ),
    kernel.TOO_LARGE: Problem(Reason.TOO_LARGE, "the record has too many values for its size"),
}


class AvroDeserializer(Deserializer):
    """Gives the values that JSON would: a union's own value, an enum's symbol, a decimal's float.

    Dates and times stay the numbers that they are stored as.
    """

    def __init__(self, schema: Schema, referenced: Mapping[str, Schema]) -> None:
        named: dict[str, Any] = {}
        try:
            for part in (*referenced.values(), schema):
                written = json.loads(part.text, object_hook=_without_default)
                parsed = fastavro.parse_schema(written, named)
            tables = _Tables(named)
            tables.add(parsed)
            self._nodes = np.array(tables.nodes, kernel.NODE)
        except _SCHEMA_FAULTS as error:
            raise InputError(f"the Avro schema is not valid: {error}", Reason.MALFORMED) from None
        self._members = np.array(tables.members, kernel.MEMBER)
        self._names = np.frombuffer(bytes(tables.names), np.uint8)

    def parse(self, value: bytes) -> Mapping[str, Any]:
        problems = Problems()
        [document] = self._read([value], dict[str, Any], problems)
        if problems:
            raise InputError(problems[0].words, problems[0].reason)
        return document

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        return paths.columns(self._read(values, _only(names), problems), names)

    def _read(self, values: Any, kind: Any, problems: Problems) -> list[Mapping[str, Any]]:
        """Read payloads into dicts of a `kind`, as many at a time as the buffer holds."""
        data = np.frombuffer(b"".join(values), np.uint8)
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        starts = np.concatenate([[0], np.cumsum(sizes)])
        rooms = np.minimum(GROWTH * (sizes + 8) + 2 * len(self._names), MAX_ROOM)
        out = np.empty(rooms.max() + CHUNK_BYTES, np.uint8)
        ends = np.empty(len(values) + 1, np.int64)
        faults = np.zeros(len(values), np.int64)
        schema = self._nodes, self._members, self._names, np.empty(kernel.MAX_DEPTH, kernel.LEVEL)
        documents: list[Mapping[str, Any]] = []
        while (first := len(documents)) < len(values):
            count = kernel.transcode(
                *schema, data, starts[first:], rooms[first:], out, ends, faults[first:]
            )
            try:
                documents += _decoder(list[kind])(out[: ends[count]].data)
            except ValueError:  # One record spoils the array, so each is read alone.
                for i in range(count):
                    piece = out[ends[i] : ends[i + 1]].data
                    documents.append(_read_alone(piece, kind, first + i, problems))
        for index in np.flatnonzero(faults).tolist():
            problems.setdefault(index, _FAULTS[int(faults[index])])
        return documents


def _without_default(part: dict[str, Any]) -> dict[str, Any]:
    """Drop a field's default. Reading needs none, and old schemas have some that do not fit."""
    part.pop("default", None)
    return part


def _read_alone(piece: memoryview, kind: Any, index: int, problems: Problems) -> Any:
    try:
        return _decoder(kind)(piece)
    except msgspec.ValidationError:
        words = "an Avro message must be a record or a map, with named fields"
    except ValueError:
        words = _MISFIT + "a string is not UTF-8"
    problems.setdefault(index, Problem(Reason.MALFORMED, words))
    return {}


@lru_cache(maxsize=32)
def _only(names: tuple[str, ...]) -> Any:
    """A type of dict for which msgspec passes over the top-level fields that no name leads to."""
    keys = {key: Any for name in names for key in (name, name.partition(".")[0])}
    return TypedDict("Fields", keys, total=False)  # type: ignore[operator]


@lru_cache(maxsize=64)
def _decoder(kind: Any) -> Callable[[memoryview], Any]:
    return msgspec.msgpack.Decoder(kind).decode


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
        if isinstance(schema, str):
            schema = {"type": schema} if schema in _PRIMITIVES else self._named[schema]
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
        if kind == kernel.BYTES and schema.get("logicalType") == "decimal":
            return kernel.DECIMAL, 0, 0, size, schema.get("scale", 0)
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
