"""Snapshots on disk: written atomically, thinned out with age, and passed over if damaged."""

import io
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from stream_nb.errors import DamagedError, InputError
from stream_nb.state.files import PRIVATE, UNFINISHED, write_all, write_atomically
from stream_nb.state.packet import CHECKSUM_SIZE, Packet, pack, unpack

log = logging.getLogger(__name__)

KEPT = 3
DAYS_KEPT = 7
_DAY = 86_400

File = str | os.PathLike[str] | IO[bytes]
"""A path, or a file object that is open in binary mode."""


def save(target: File, state: Packet, mode: int = 0o666) -> None:
    """Write a packet to a path, atomically, or to a file object, which is left open."""
    if isinstance(target, str | os.PathLike):
        write_atomically(Path(target), pack(state), mode)
    else:
        _require_binary(target, "write")
        write_all(target, b"".join(pack(state)))


def load(source: File) -> Packet:
    """Read a packet from a file, or the newest sound snapshot of a state folder."""
    if not isinstance(source, str | os.PathLike):
        _require_binary(source, "read")
        return _unpack(source.read(), "the file")
    path = Path(source)
    if path.is_dir():
        for state in SnapshotStore(path).newest_first():
            return state
        raise InputError(f"{path} holds no snapshot that can be read")
    return _unpack(path.read_bytes(), str(path))


def _require_binary(file: object, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise InputError(f"give a path, or a file in binary mode, not {type(file).__name__}")


def _unpack(data: bytes, name: str) -> Packet:
    try:
        return unpack(data)
    except DamagedError as error:
        raise DamagedError(f"{name} cannot be loaded: {error}") from None


def checksum(path: str | os.PathLike[str]) -> str:
    """What tells a model file, or a state folder's newest snapshot, from any other.

    It is read from the file, so it stays the same when the format moves on. A folder that has
    no snapshot yet has an empty one.
    """
    path = Path(path)
    newest_first = SnapshotStore(path).paths() if path.is_dir() else [path]
    if not newest_first:
        return ""
    with newest_first[0].open("rb") as file:
        file.seek(-CHECKSUM_SIZE, os.SEEK_END)
        return file.read().hex()


class SnapshotStore:
    """The snapshots of a state folder: the last few, and one a day for a week."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "snapshots"

    def paths(self) -> list[Path]:
        """Newest first."""
        return sorted(self._folder.glob("[0-9]" * 12 + "-*Z.snb"), reverse=True)

    def newest_first(self) -> Iterator[Packet]:
        """The snapshots that can be read."""
        for path in self.paths():
            try:
                yield load(path)
            except DamagedError as error:
                log.warning("%s. Falling back to what came before it.", error)
            except FileNotFoundError:  # A running worker has just thinned it out.
                continue

    def numbers(self) -> list[int]:
        """The number that each was added under, newest first."""
        return [int(path.name.partition("-")[0]) for path in self.paths()]

    def add(self, state: Packet, number: int | None = None) -> None:
        """Write a snapshot, and delete those that it makes needless."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for leftover in self._folder.glob(f".*{UNFINISHED}"):
            leftover.unlink()
        number = number or max(self.numbers(), default=0) + 1
        name = f"{number:012}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.snb"
        save(self._folder / name, state, PRIVATE)
        self._thin()

    def _thin(self) -> None:
        paths = self.paths()
        today = time.time() // _DAY
        first_of_day = {path.stat().st_mtime // _DAY: path for path in paths}
        daily = {path for day, path in first_of_day.items() if today - day <= DAYS_KEPT}
        for path in paths[KEPT:]:
            if path not in daily:
                path.unlink()
