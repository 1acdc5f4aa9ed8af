"""One file of the label store's log, with its index."""

import logging
import mmap
import os
from array import array
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from stream_nb.errors import DamagedError
from stream_nb.jit.types import Indices
from stream_nb.labels import blocks, index
from stream_nb.state import files, snapshot
from stream_nb.state.packet import Bytes, Packet, in_range, require, unpack, validating

log = logging.getLogger(__name__)

FEWEST_SLOTS = 1 << 16


class _IndexHeader(msgspec.Struct):
    """What an index file says of its segment: size, entries, and the first and last time."""

    of: tuple[int, int, int, int]


class Segment:
    """Blocks of one version, in a file that is named after the position of its first byte.

    Its index is in memory while it grows. Once it is *sealed*, that is a mapped file too.
    """

    def __init__(self, path: Path, slots: int, width: int) -> None:
        self.path = path
        self.start = int(path.stem)
        self.width = width
        self.size = self.entries = self.first_written = self.last_written = 0
        self.data: mmap.mmap | bytes = b""
        self.waiting = array("I")
        """The places of its WAITING notes."""
        self.sealed = False
        self._tags = np.zeros(slots, np.uint16)
        self._places = np.zeros(slots, np.uint32)

    @property
    def slots(self) -> int:
        """The size of the index."""
        return len(self._tags)

    @property
    def end(self) -> int:
        """The position after its last byte."""
        return self.start + self.size

    @classmethod
    def open(cls, path: Path) -> "Segment":
        """Open a file that is not empty, and index it again if need be. A torn end is cut off."""
        segment = cls.read(path, path.stat().st_size)
        if not segment.sealed:
            path.with_suffix(".index").unlink(missing_ok=True)
            os.truncate(path, segment.size)
        return segment

    @classmethod
    def read(cls, path: Path, size: int) -> "Segment":
        """Open the whole blocks among a file's first `size` bytes. It changes no file."""
        data = _mapped(path, size)
        width = blocks.width_of(data)
        segment = cls(path, 0, width)
        with suppress(FileNotFoundError, DamagedError, ValueError):
            segment._load_index(size)
            return segment
        whole_words, entries, _, _ = blocks.survey(blocks.words(data), 0, width)
        segment = cls(path, max(FEWEST_SLOTS, 1 << (2 * entries).bit_length()), width)
        if whole_words:
            segment._take_in(8 * whole_words)
            if damaged := blocks.count_damaged(blocks.octets(segment.data), width):
                log.warning("Warning: %d of the entries in %s are damaged.", damaged, path)
            segment.release_pages()
        return segment

    def append(self, block: Bytes) -> None:
        """Write a block at the end of the file, and index it."""
        files.append(self.path, [block])
        self._take_in(self.size + len(block))

    def find(self, keys: Indices, places: Indices) -> None:
        """Write into `places`, by key and group, where this segment has the keys."""
        table = self._tags.view(), self._places.view()
        for column in table:
            column.flags.writeable = False  # As they are once mapped, so one compilation serves.
        data = blocks.octets(self.data)
        if index.find(data, self.width, self.start // 8, *table, keys, places):
            self.release_pages()

    def blank(self, places: Indices) -> None:
        """Overwrite the bodies of some entries in the file, and wait until that is on the disk."""
        with self.path.open("r+b") as file, mmap.mmap(file.fileno(), self.size) as data:
            blocks.blank(np.frombuffer(data, np.uint8), self.width, places)
            data.flush()

    def release_pages(self) -> None:
        """Keep what was just read from counting as this process's memory."""
        if isinstance(self.data, mmap.mmap):
            self.data.madvise(mmap.MADV_DONTNEED)

    def seal(self) -> None:
        """Move the index of a segment that will not grow again from memory to a file."""
        header = _IndexHeader((self.size, self.entries, self.first_written, self.last_written))
        waiting = np.array(self.waiting)
        packet = Packet.of(header, {"tags": self._tags, "places": self._places, "waiting": waiting})
        snapshot.save(self.path.with_suffix(".index"), packet, files.PRIVATE)
        self._load_index(self.size)

    def delete(self) -> None:
        """Remove its files."""
        self.path.with_suffix(".index").unlink(missing_ok=True)
        self.path.unlink()

    def _take_in(self, size: int) -> None:
        """Index the blocks by which the file has grown to `size`."""
        self.data = _mapped(self.path, size)
        data = blocks.words(self.data)
        _, entries, first, last = blocks.survey(data, self.size // 8, self.width)
        waiting = np.empty(entries, np.uint32)
        listed = index.add(data, self.width, self.size // 8, self._tags, self._places, waiting)
        self.waiting.frombytes(waiting[:listed].tobytes())
        self.size = size
        self.entries += entries
        self.first_written = self.first_written or first
        self.last_written = last
        self.release_pages()

    def _load_index(self, size: int) -> None:
        mapped = _mapped(self.path.with_suffix(".index"))
        packet = unpack(memoryview(mapped))
        summary = packet.header(_IndexHeader).of
        with validating():
            tags, places, waiting = (packet.arrays[name] for name in ("tags", "places", "waiting"))
            require(tags.dtype == np.uint16 and places.dtype == waiting.dtype == np.uint32)
            require(tags.shape == places.shape == (tags.size,))
            require(len(tags).bit_count() == 1 and not tags.all())
            require(summary[0] == size)
            require(in_range(waiting, 0, summary[0] / 8 - self.width))
        self.size, self.entries, self.first_written, self.last_written = summary
        self.waiting = array("I", waiting.tobytes())
        mapped.madvise(mmap.MADV_DONTNEED)
        self.data = _mapped(self.path)
        self._tags = tags
        self._places = places
        self.sealed = True


def _mapped(path: Path, size: int = 0) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
