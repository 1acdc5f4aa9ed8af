"""The limit on how much a packed file may unpack to, so that a tiny one cannot ask for gigabytes.

Real messages shrink about tenfold when they are packed. Only sheer repetition comes near the limit.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from stream_nb.errors import InputError, Reason

MAX_EXPANSION = 300
ALWAYS_FINE_BYTES = 64 << 20
CELL_BYTES = 8
"""What a table's cell counts for beside its text, since even an empty one has to be handled."""
_BYTES_AT_ONCE = 4096

Piece = TypeVar("Piece")


def limit_for(packed_bytes: int) -> int:
    """The most that so many packed bytes may unpack to."""
    return max(ALWAYS_FINE_BYTES, MAX_EXPANSION * packed_bytes)


def check_expansion(name: str, unpacked_bytes: int, packed_bytes: int) -> None:
    """Refuse a file that unpacks to more than the limit."""
    if unpacked_bytes > limit_for(packed_bytes):
        raise InputError(
            f"{name} unpacks to more than the limit, which is {ALWAYS_FINE_BYTES >> 20} MiB or "
            f"{MAX_EXPANSION} times its packed size: if you trust it, unpack it or save it as CSV",
            Reason.TOO_LARGE,
        )


class Meter:
    """Compares what a file has unpacked to so far with the packed bytes that it took."""

    def __init__(self, name: str, packed_bytes: Callable[[], int]) -> None:
        self._name = name
        self._packed_bytes = packed_bytes
        self._unpacked_bytes = 0

    def checked(self, pieces: Iterable[Piece], size: Callable[[Piece], int]) -> Iterator[Piece]:
        """Pass on a file's unpacked pieces, until they are over the limit.

        Pieces are held back while the file is on course for it, so that no work is spent on them.
        """
        held: list[Piece] = []
        for piece in pieces:
            held.append(piece)
            self._unpacked_bytes += size(piece)
            packed_bytes = self._packed_bytes()
            check_expansion(self._name, self._unpacked_bytes, packed_bytes)
            if self._unpacked_bytes <= MAX_EXPANSION * packed_bytes:
                yield from held
                held.clear()
        yield from held


class CountedFile:
    """A binary file that counts the bytes that are read from it."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.bytes_read = 0

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self.bytes_read += len(data)
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class PackedStream(CountedFile):
    """A counted file for a decompressor, whose reads are cut short so that it cannot read ahead."""

    def read(self, size: int = _BYTES_AT_ONCE) -> bytes:
        return super().read(min(size, _BYTES_AT_ONCE))

    def readinto(self, buffer: memoryview) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def bytes_used(self) -> int:
        """How many bytes have surely been unpacked: all but those of the last read."""
        return self.bytes_read - _BYTES_AT_ONCE
