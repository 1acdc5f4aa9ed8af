"""Reading records whose header names are not UTF-8.

Brokers take those, but the library calls the whole batch corrupt.
"""

from typing import Any

from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch


class _Lenient(bytearray):
    """Bytes that decode whatever they hold, as do their slices."""

    def __getitem__(self, at: Any) -> Any:
        item = super().__getitem__(at)
        return _Lenient(item) if isinstance(at, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch(DefaultRecordBatch):
    """A batch that turns lenient at its first bad name, so that the others cost nothing more."""

    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer = _Lenient(self._buffer)
            return DefaultRecordBatch._read_msg(self)


def accept_any_header() -> None:
    """Patch the library, for all its consumers in this process."""
    memory_records.DefaultRecordBatch = _Batch
