"""Where answers and error records are written."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from stream_nb.messages import Rejection

log = logging.getLogger(__name__)


class Sink:
    """A pipe, or a file that can be cut back to where the last commit left it."""

    def __init__(self, path: str | None, pipe: BinaryIO) -> None:
        self._owned = path not in (None, "-")
        self._file = Path(path).open("ab") if path and self._owned else pipe  # noqa: SIM115
        self.name = (
            str(Path(path).resolve()) if path and self._owned and Path(path).is_file() else ""
        )
        """Empty for a pipe."""

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def resume(self, committed: int | None, *, crashed: bool) -> None:
        """Start a file that is new to the stream afresh, and drop what a crash left uncommitted."""
        if not self.name:
            return
        if committed is not None and self.size < committed:
            log.warning(
                "%s has lost lines since they were written. They are not repeated.", self.name
            )
        elif (committed is None or crashed) and self.size:
            self._file.truncate(committed or 0)

    def write(self, lines: bytes) -> None:
        self._file.write(lines)
        self._file.flush()

    def reject(self, rejections: Iterable[Rejection]) -> None:
        self.write(b"".join(rejection.encode() + b"\n" for rejection in rejections))

    def sync(self) -> None:
        if self.name:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._owned:
            self._file.close()
