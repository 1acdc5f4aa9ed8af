"""Grouping a batch's records by their schema, and handing each group to that schema's reader.

A record starts with its *frame*: a zero byte, and the schema's id in four bytes. The rest is its
*payload*.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

from stream_nb.errors import InputError, Problem
from stream_nb.messages import Problems
from stream_nb.serde.deserializer import Columns, Deserializer, Values, problem_of
from stream_nb.serde.json import JsonDeserializer
from stream_nb.serde.limits import MemoryBudget
from stream_nb.serde.paths import ABSENT
from stream_nb.serde.registry import avro_kernel
from stream_nb.serde.registry.loading import Loader
from stream_nb.serde.registry.reader import SchemaReader
from stream_nb.serde.registry.schemas import SchemaSource, UnknownSchema

FRAME_BYTES = 5
PATIENCE_SECONDS = 5.0
"""The longest that a worker waits for schemas at a time, unless its session timeout is shorter."""
UNKNOWN_SECONDS = 60.0
"""How long to remember that the registry does not know a record's schema."""

_frame_of: Callable[[Any], bytes] = itemgetter(slice(FRAME_BYTES))
_payload_of: Callable[[Any], bytes] = itemgetter(slice(FRAME_BYTES, None))


class RegistryDeserializer(Deserializer):
    """Reads framed records by their schemas, and any others as plain JSON.

    While a schema cannot be fetched it raises RegistryUnavailable, and the batch can be retried.
    """

    def __init__(self, registry: SchemaSource, patience: float) -> None:
        """`patience` is the number of seconds that it waits for schemas at a time."""
        self.registry_address = registry.address
        self._registry = registry
        self._patience = patience
        self._loader = Loader(registry, patience)
        self._plain = JsonDeserializer()
        self._readers: dict[tuple[str | None, bytes], Deserializer] = {}
        """The reader for each topic and frame. In two topics, one id may mean two schemas."""
        self._unknown: dict[int, tuple[float, Deserializer]] = {}
        """For the hash of each record whose schema is unknown: until when, and what rejects it."""
        avro_kernel.warm_up()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the readers. They are built afresh from the client's cached schemas."""
        return type(self), (self._registry, self._patience)

    def fetched_schemas(self) -> dict[str, str]:
        return self._registry.answers.copy()  # Another thread may be adding to them.

    def parse(self, value: bytes) -> Mapping[str, Any]:
        if not _is_frame(_frame_of(value)):
            return self._plain.parse(value)
        return self._reader(value).parse(_payload_of(value))

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        budget = MemoryBudget()
        if all(values) and len(set(map(_frame_of, values))) == 1:
            return self._read_alike(values, names, problems, budget)
        columns: Columns = {name: [ABSENT] * len(values) for name in names}
        for indices in _by_frame(values):
            rejected = Problems()
            share = self._read_alike([values[i] for i in indices], names, rejected, budget)
            for name, column in columns.items():
                for index, value in zip(indices, share[name], strict=True):
                    column[index] = value
            for position, problem in rejected.items():
                problems.setdefault(indices[position], problem)
        return columns

    def _read_alike(
        self, values: Values, names: tuple[str, ...], problems: Problems, budget: MemoryBudget
    ) -> Columns:
        """Read records that all have the same frame, or none."""
        last = values[-1] or b""
        if not _is_frame(_frame_of(last)):
            return self._plain.columns(values, names, problems)
        reader = self._reader(last)
        payloads = list(map(_payload_of, values))
        if isinstance(reader, SchemaReader):
            return reader.columns(payloads, names, problems, budget)
        return reader.columns(payloads, names, problems)

    def _reader(self, value: bytes) -> Deserializer:
        frame = _frame_of(value)
        key = self.topic, frame
        if reader := self._readers.get(key):
            return reader
        # An unknown id is remembered, so that a batch with thousands gets through in several tries.
        # That is by record, since a newer record may bear an id that has been registered since.
        now = time.monotonic()
        if (unknown := self._unknown.get(hash(value))) and now < unknown[0]:
            return unknown[1]
        try:
            reader = self._readers[key] = self._loader.load(int.from_bytes(frame), self.topic)
        except UnknownSchema as error:
            reader = _Unreadable(error.problem)
            self._forget_unknown(now)
            self._unknown[hash(value)] = now + UNKNOWN_SECONDS, reader
        except Exception as error:
            reader = self._readers[key] = _Unreadable(problem_of(error))
        return reader

    def _forget_unknown(self, now: float) -> None:
        while self._unknown:
            oldest = next(iter(self._unknown))
            if self._unknown[oldest][0] > now:
                break
            del self._unknown[oldest]


class _Unreadable(Deserializer):
    """Stands for a schema that is unknown or invalid, and rejects each of its records."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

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
