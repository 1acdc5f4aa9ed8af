"""The journal of a stream without Kafka: what was learned since the last few snapshots."""

import logging
import os
import sys
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from stream_nb.errors import DamagedError
from stream_nb.state.packet import Packet, pack, unpack
from stream_nb.state.snapshot import private

log = logging.getLogger(__name__)


class Journal:
    """Each snapshot starts a file, named after its first entry. An entry follows its size."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None

    def paths(self) -> list[Path]:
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

    def start_file(self, first: int) -> None:
        """Write from entry number `first` on in a new file, in place of any entries from there."""
        for path in self.paths():
            if int(path.stem) >= first:
                path.unlink()
        self._path = self._folder / f"{first:020}.journal"

    def append(self, entry: Packet, *, sync: bool) -> int:
        assert self._path
        pieces = pack(entry)
        size = sum(map(len, pieces))
        with open(self._path, "ab", opener=private) as file:
            file.writelines([size.to_bytes(8, "little"), *pieces])
            if sync:
                file.flush()
                os.fsync(file.fileno())
        return size

    def trim(self, oldest_snapshot: int) -> None:
        """Delete the files that end at or before the entry of the oldest snapshot kept."""
        for path, following in pairwise(self.paths()):
            if int(following.stem) <= oldest_snapshot + 1:
                path.unlink()


def _read(path: Path) -> Iterator[Packet]:
    with path.open("rb") as file:
        left = path.stat().st_size
        while (size := int.from_bytes(file.read(8), "little")) and size < left:
            try:
                yield unpack(file.read(size))
            except DamagedError as error:  # Most likely the power failed as it was written.
                log.warning("Passing over the rest of %s: %s.", path, error)
                return
