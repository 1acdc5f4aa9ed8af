"""Where answers and error records are written."""

import io
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from stream_nb.messages import Rejection
from stream_nb.state.files import naming, portable, write_all

log = logging.getLogger(__name__)


@contextmanager
def errors_sink(path: str | None) -> Iterator["Sink"]:
    """The sink for the error records of a command that starts afresh each time."""
    with closing(Sink(path)) as sink:
        sink.cut()
        yield sink


class Sink:
    """A pipe, or a file that can be cut back to where the last commit left it."""

    def __init__(self, path: str | None, pipe: BinaryIO | None = None) -> None:
        """Without a `path`, or with `-`, it writes to the `pipe`, or else to standard error."""
        self._path = None if path in (None, "-") else Path(str(path))
        self.existed = bool(self._path and self._path.is_file())
        # It has no buffer, in which a write that failed could stay and come out later.
        file = self._path.open("ab", buffering=0) if self._path else pipe
        self._file: BinaryIO = file or sys.stderr.buffer
        self.name = portable(self._path.resolve()) if self._path and self._path.is_file() else ""
        """The file's absolute path. It is empty for a pipe."""
        self._pipe_name = "standard output" if pipe else "standard error"

    @property
    def size(self) -> int:
        """The bytes in the file."""
        return os.fstat(self._file.fileno()).st_size

    def cut(self, size: int = 0) -> None:
        """Drop all that a file has past a size."""
        if self.name and self.size > size:
            self._file.truncate(size)

    def resume(self, committed: int | None, *, crashed: bool) -> None:
        """Drop what a crash left uncommitted. A file that the stream never wrote is added to."""
        if committed is not None and self.size < committed:
            log.warning("%s has lost lines since they were written. None is repeated.", self.name)
        elif committed is not None and crashed:
            self.cut(committed)

    def write(self, lines: bytes) -> None:
        """Write all of the lines, though a signal or a full disk cuts one attempt short."""
        with naming(self._path or self._pipe_name):
            write_all(self._file, lines)
            self._file.flush()

    def reject(self, rejections: Iterable[Rejection]) -> None:
        """Write error records."""
        self.write(b"".join(rejection.encode() + b"\n" for rejection in rejections))

    def sync(self) -> None:
        """Wait until a file is on the disk."""
        if self.name:
            with naming(self.name):
                os.fsync(self._file.fileno())

    def close(self) -> None:
        """Close a file, and leave a pipe open."""
        if self._path:
            self._file.close()


class LogSink(Sink):
    """Logs a line in place of error records, for a program whose stderr is not ours to fill."""

    def __init__(self) -> None:
        super().__init__(None, io.BytesIO())

    def reject(self, rejections: Iterable[Rejection]) -> None:
        if errors := [rejection.error for rejection in rejections]:
            log.warning("Records that were not used: %d. The latest: %s.", len(errors), errors[-1])
