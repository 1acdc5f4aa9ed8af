"""Sorting a batch's records by their schema, and handing each share to that schema's reader.

A framed record is a zero byte, the schema's id in four bytes, and then the payload.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from operator import itemgetter
from typing import Any

from stream_nb.errors import InputError, Reason, RegistryUnavailable, SettingsError
from stream_nb.messages import Problems
from stream_nb.serde.deserializer import Columns, Deserializer, Values
from stream_nb.serde.json import JsonDeserializer
from stream_nb.serde.paths import ABSENT
from stream_nb.serde.registry import avro_kernel
from stream_nb.serde.registry.client import RegistryClient, UnknownSchema
from stream_nb.serde.registry.json_schema import JsonSchemaDeserializer

FRAME_BYTES = 5
PATIENCE_SECONDS = 2.0
"""How long one batch may go on asking the registry. Its worker must get back to its group."""
UNKNOWN_SECONDS = 60.0

_frame_of: Callable[[Any], bytes] = itemgetter(slice(FRAME_BYTES))
_payload_of: Callable[[Any], bytes] = itemgetter(slice(FRAME_BYTES, None))


class RegistryDeserializer(Deserializer):
    """Reads framed records by their schemas, and any others as plain JSON.

    While a schema cannot be fetched it raises RegistryUnavailable, and the batch can be retried.
    """

    def __init__(self, registry: RegistryClient) -> None:
        if not all(map(find_spec, ("fastavro", "grpc_tools"))):
            raise SettingsError("--schema-registry needs an extra: install stream-nb[registry]")
        self._registry = registry
        self._plain = JsonDeserializer()
        self._readers: dict[bytes, Deserializer] = {}
        self._unknown: dict[int, tuple[float, Deserializer]] = {}
        """By the hash of a record: until when to believe that its schema is unknown."""
        avro_kernel.warm_up()

    def parse(self, value: bytes) -> Mapping[str, Any]:
        if not _is_frame(_frame_of(value)):
            return self._plain.parse(value)
        return self._reader(value, time.monotonic() + PATIENCE_SECONDS).parse(_payload_of(value))

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        deadline = time.monotonic() + PATIENCE_SECONDS
        if all(values) and len(set(map(_frame_of, values))) == 1:
            return self._read_alike(values, names, problems, deadline)
        columns: Columns = {name: [ABSENT] * len(values) for name in names}
        for indices in _by_frame(values):
            rejected = Problems()
            share = self._read_alike([values[i] for i in indices], names, rejected, deadline)
            for name, column in columns.items():
                for index, value in zip(indices, share[name], strict=True):
                    column[index] = value
            for position, problem in rejected.items():
                problems.setdefault(indices[position], problem)
        return columns

    def _read_alike(
        self, values: Values, names: tuple[str, ...], problems: Problems, deadline: float
    ) -> Columns:
        """Read records that all have the same frame, or none."""
        last = values[-1] or b""
        if not _is_frame(_frame_of(last)):
            return self._plain.columns(values, names, problems)
        return self._reader(last, deadline).columns(list(map(_payload_of, values)), names, problems)

    def _reader(self, value: bytes, deadline: float) -> Deserializer:
        frame = _frame_of(value)
        if reader := self._readers.get(frame):
            return reader
        # An unknown id is remembered, so that a batch with thousands gets through in several tries.
        # That is by record, since a newer record may bear an id that has been registered since.
        now = time.monotonic()
        if (unknown := self._unknown.get(hash(value))) and now < unknown[0]:
            return unknown[1]
        if now > deadline:
            raise RegistryUnavailable("the schema registry is still being asked for new schemas")
        try:
            reader = self._readers[frame] = self._load(int.from_bytes(frame))
        except UnknownSchema as error:
            reader = _Unreadable(error)
            self._forget_unknown(now)
            self._unknown[hash(value)] = now + UNKNOWN_SECONDS, reader
        except InputError as error:
            reader = self._readers[frame] = _Unreadable(error)
        return reader

    def _forget_unknown(self, now: float) -> None:
        while self._unknown:
            oldest = next(iter(self._unknown))
            if self._unknown[oldest][0] > now:
                break
            del self._unknown[oldest]

    def _load(self, schema_id: int) -> Deserializer:
        schema = self._registry.schema(schema_id)
        if schema.type == "JSON":
            return JsonSchemaDeserializer()
        try:
            if schema.type in (None, "AVRO"):
                from stream_nb.serde.registry.avro import AvroDeserializer

                return AvroDeserializer(schema, self._registry.referenced(schema))
            if schema.type == "PROTOBUF":
                from stream_nb.serde.registry.protobuf import ProtobufDeserializer

                return ProtobufDeserializer(schema, self._registry.referenced(schema))
        except RecursionError:
            raise InputError("the schema is nested too deep", Reason.TOO_LARGE) from None
        words = f"the schema {schema_id} is {schema.type}, not Avro, Protobuf or JSON Schema"
        raise InputError(words, Reason.MALFORMED)


class _Unreadable(Deserializer):
    """Stands for a schema that is unknown or invalid, and rejects each of its records."""

    def __init__(self, error: InputError) -> None:
        self._problem = error.problem

    def parse(self, value: bytes) -> Mapping[str, Any]:
        raise InputError(self._problem.words, self._problem.reason)


def _is_frame(start: bytes) -> bool:
    return len(start) == FRAME_BYTES and start[0] == 0


def _by_frame(values: Values) -> list[list[int]]:
    """The indices of the records with each frame. Those with none are together."""
    shares = defaultdict(list)
    for index, value in enumerate(values):
        frame = _frame_of(value or b"")
        shares[frame if _is_frame(frame) else None].append(index)
    return list(shares.values())
