"""A late label as it waits in the store, and as it travels between partitions."""

from typing import Annotated

import msgspec

from stream_nb.errors import Problem
from stream_nb.messages import NOBODY, Author, Headers, Records, Rejection
from stream_nb.serde.values import MAX_LABEL_BYTES

_KEPT_OF_A_RECORD = 4096  # Bytes of a waiting label's value, and of its key with its headers.
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class LateLabel(msgspec.Struct, array_like=True, gc=False):
    """A label for the message that has `key`, and for its error record, where it came from."""

    key: _Int64
    label: Annotated[str, msgspec.Meta(max_length=MAX_LABEL_BYTES)] | None
    timestamp: _Int64
    partition: int
    offset: int
    value: bytes
    origin: str
    topic: str | None = None
    record_key: bytes | None = None
    headers: Headers | None = None
    author: Author = NOBODY
    tenant: str | None = None
    time: int = 0
    """When it was given: its timestamp, or else when it was read. Releases did not note it."""
    id: str | None = None
    """The message's id. Releases did not note that either."""

    @staticmethod
    def of(records: Records, i: int, key: int, label: str | None, timestamp: int) -> "LateLabel":
        """The label that record `i` brought."""
        value = (records.values[i] or b"")[:_KEPT_OF_A_RECORD]
        source = records.partition, int(records.offsets[i]), value, records.origin, records.topic
        late = LateLabel(key, label, timestamp, *source)
        beside = records.keys and records.keys[i], records.headers and records.headers[i]
        if any(beside) and len(msgspec.msgpack.encode(beside)) <= _KEPT_OF_A_RECORD:
            late.record_key = beside[0] or None
            late.headers = beside[1] or None
        return late

    @staticmethod
    def bare(key: int, label: str | None) -> "LateLabel":
        """A label that no record brought."""
        return LateLabel(key, label, timestamp=0, partition=0, offset=0, value=b"", origin="")

    def rejection(self, problem: Problem) -> Rejection:
        """Its error record."""
        return Rejection(
            self.origin + problem.words,
            self.partition,
            self.offset,
            self.value,
            problem.reason,
            self.topic,
            self.record_key,
            self.headers,
            self.timestamp if self.topic and self.timestamp > 0 else None,
        )
