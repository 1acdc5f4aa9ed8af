"""Reading records whose header names are not UTF-8.

Fault in kafka-python: it calls the whole batch of such a record corrupt, though brokers take it. A
consumer could then never get past the record.
"""

from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch


class _LenientBytes(bytearray):
    """Bytes that decode whatever they hold, as do their slices."""

    def __getitem__(self, at: Any) -> Any:
        item = super().__getitem__(at)
        return _LenientBytes(item) if isinstance(at, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _LenientBatch(DefaultRecordBatch):
    """A batch of records that reads a record again, leniently, if a header's name is not UTF-8."""

    __slots__ = ()  # An object can change its class only to one with the same layout.

    def _read_msg(self) -> Any:
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer: bytearray = _LenientBytes(self._buffer)  # type: ignore[misc]
            return DefaultRecordBatch._read_msg(self)


class _LenientBatches:
    """Stands for the batches that one fetch brought from a partition, and makes each lenient."""

    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        if isinstance(batch, DefaultRecordBatch):  # The older formats have no headers.
            batch.__class__ = _LenientBatch
        return batch


def accept_any_header_name(consumer: KafkaConsumer) -> None:
    """Have this consumer, and no other, read the bad bytes of a header's name as U+FFFD."""

    def partition_records(offset: int, place: Any, batches: Any, **options: Any) -> Any:
        return Fetcher.PartitionRecords(offset, place, _LenientBatches(batches), **options)

    consumer._fetcher.PartitionRecords = partition_records
