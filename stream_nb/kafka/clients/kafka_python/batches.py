"""The library calls a whole batch corrupt if one header's name is not UTF-8. Brokers take those."""

from typing import Any

from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch


class _Lenient(bytearray):
    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _Lenient(found) if isinstance(at, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch(DefaultRecordBatch):
    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer = _Lenient(self._buffer)
            return DefaultRecordBatch._read_msg(self)


def accept_any_header() -> None:
    memory_records.DefaultRecordBatch = _Batch
