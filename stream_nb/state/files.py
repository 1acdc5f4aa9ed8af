"""Writing files that are private, outlast a power failure, and are named in their errors."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from stream_nb.state.packet import Bytes

PRIVATE = 0o600
UNFINISHED = ".unfinished"
"""The suffix of a file that is still being written."""


def portable(path: str | Path) -> str:
    """A file's name as JSON can hold it, even if it is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Give an OSError the path that the user knows. That of a full disk comes with none."""
    try:
        yield
    except OSError as error:
        if error.errno is not None:
            error.filename = str(path)
        raise


def append(path: Path, pieces: Iterable[Bytes]) -> None:
    """Add to the end of a file, which is made private if it is new."""
    with naming(path), open(path, "ab", opener=_open_privately) as file:
        file.writelines(pieces)


def write_all(file: IO[bytes], data: bytes) -> None:
    """Write all of the data, of which a file without a buffer may take only a part at a time."""
    written = file.write(data)
    while isinstance(file, io.RawIOBase) and written < len(data):
        written += file.write(memoryview(data)[written:])


def sync(path: Path) -> None:
    """Wait until a file's contents, or the names in a folder, are on the disk."""
    with naming(path):
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def write_atomically(path: Path, pieces: Iterable[Bytes], mode: int = PRIVATE) -> None:
    """Leave either the old file or the whole new one, whenever the power fails."""
    temporary = path.with_name(f".{secrets.token_hex(8)}{UNFINISHED}")
    with naming(path):
        handle = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with os.fdopen(handle, "wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(handle)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    sync(path.parent)


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, PRIVATE)
