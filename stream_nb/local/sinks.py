"""Where answers and error records are written."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from stream_nb.messages import Rejection

log = logging.getLogger(__name__)


def portable(path: str | Path) -> str:
    """A file's name as JSON can hold it, even if it is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def errors_sink(path: str | None) -> Iterator["Sink"]:
    """For a command that starts afresh each time."""
    with closing(Sink(path, sys.stderr.buffer)) as sink:
        sink.cut()
        yield sink


class Sink:
    """A pipe, or a file that can be cut back to where the last commit left it."""

    def __init__(self, path: str | None, pipe: BinaryIO) -> None:
        self._path = None if path in (None, "-") else Path(str(path))
        self.existed = bool(self._path and self._path.is_file())
        self._file = self._path.open("ab") if self._path else pipe
        self.name = portable(self._path.resolve()) if self._path and self._path.is_file() else ""
        """Empty for a pipe."""

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def cut(self, size: int = 0) -> None:
        if self.name and self.size > size:
            self._file.truncate(size)

    def resume(self, committed: int | None, *, crashed: bool) -> None:
        """Drop what a crash left uncommitted. A file that the stream never wrote is added to."""
        if committed is not None and self.size < committed:
            log.warning("%s has lost lines since they were written. None is repeated.", self.name)
        elif committed is not None and crashed:
            self.cut(committed)

    def write(self, lines: bytes) -> None:
        unwritten = memoryview(lines)
        # With PYTHONUNBUFFERED, a signal or a reader's leaving cuts a write short.
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        self._file.flush()

    def reject(self, rejections: Iterable[Rejection]) -> None:
        self.write(b"".join(rejection.encode() + b"\n" for rejection in rejections))

    def sync(self) -> None:
        if self.name:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._path:
            self._file.close()
