"""The journal of a stream without Kafka: what was learned since the last few snapshots."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from stream_nb.errors import DamagedError
from stream_nb.state import files
from stream_nb.state.packet import Bytes, Packet, pack, unpack

log = logging.getLogger(__name__)


class Journal:
    """Numbered entries in files. Each snapshot starts a file, named after its first entry.

    An entry is its size in 8 bytes, and then a packet.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None
        self._unsynced = set(self.paths())
        self._synced_path: Path | None = None

    def paths(self) -> list[Path]:
        """The files, oldest first."""
        return sorted(self._folder.glob("[0-9]" * 20 + ".journal"))

    def entries(self, first: int) -> Iterator[Packet]:
        """The entries from number `first` on, as far as they are whole and in sequence."""
        paths = self.paths()
        ends = [*(int(path.stem) for path in paths[1:]), sys.maxsize]
        for path, end in zip(paths, ends, strict=False):
            if int(path.stem) <= first < end:
                for entry in islice(_read(path), first - int(path.stem), end - int(path.stem)):
                    yield entry
                    first += 1

    def start_with(self, snapshot: Packet) -> None:
        """Begin a new journal, whose entry 0 is there whole or not at all."""
        files.write_atomically(self._folder / f"{0:020}.journal", _framed(snapshot))

    def start_file(self, first: int) -> None:
        """Write from entry number `first` on in a new file, in place of any entries from there."""
        for path in self.paths():
            if int(path.stem) >= first:
                path.unlink()
        self._unsynced &= set(self.paths())
        self._synced_path = None
        self._path = self._folder / f"{first:020}.journal"

    def append(self, entry: Packet) -> int:
        """Add an entry, and return its size."""
        assert self._path
        pieces = _framed(entry)
        files.append(self._path, pieces)
        self._unsynced.add(self._path)
        return sum(map(len, pieces))

    def sync(self) -> None:
        """Wait until all entries are on the disk: a restart needs every one, not only the last."""
        for path in self._unsynced:
            with suppress(FileNotFoundError):  # It has been trimmed.
                files.sync(path)
        if self._unsynced - {self._synced_path}:
            files.sync(self._folder)
            files.sync(self._folder.parent)
        self._unsynced = set()
        self._synced_path = self._path

    def trim(self, oldest_snapshot: int) -> None:
        """Delete the files that end at or before the entry of the oldest snapshot kept."""
        for path, following in pairwise(self.paths()):
            if int(following.stem) <= oldest_snapshot + 1:
                path.unlink()


def _framed(entry: Packet) -> list[Bytes]:
    pieces = pack(entry)
    return [sum(map(len, pieces)).to_bytes(8, "little"), *pieces]


def _read(path: Path) -> Iterator[Packet]:
    with path.open("rb") as file:
        end = os.fstat(file.fileno()).st_size  # An entry past it is still being written.
        while 0 < (size := int.from_bytes(file.read(8), "little")) <= end - file.tell():
            try:
                yield unpack(file.read(size))
            except DamagedError as error:  # Most likely the power failed as it was written.
                log.warning("Passing over the rest of %s: %s.", path, error)
                return
