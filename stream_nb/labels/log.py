"""An append-only log of blocks on disk, in segments that each have an index by id.

Everything large is a mapped file, so the memory that the process holds does not follow the
window. A position counts the bytes ever appended, and is the same in every worker's copy.
"""

import bisect
import mmap
import os
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from stream_nb.errors import DamagedError
from stream_nb.jit.types import Indices
from stream_nb.labels import blocks
from stream_nb.state import snapshot
from stream_nb.state.packet import Bytes, Packet, in_range, require, unpack, validating

SEGMENTS = 16
"""A segment spans at most this share of the window, in time and in size."""

_FEWEST_SLOTS, _MOST_SLOTS = 1 << 16, 1 << 24
_LARGEST_SEGMENT = 1 << 34  # Places are 32-bit counts of words.


def _mapped(path: Path, size: int = 0) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)


class Segment:
    def __init__(self, path: Path, slots: int) -> None:
        self.path, self.start = path, int(path.stem)
        self.size = self.entries = self.first_written = self.last_written = 0
        self.data: mmap.mmap | bytes = b""
        self.waiting = array("I")
        self.sealed = False
        self._tags, self._places = np.zeros(slots, np.uint16), np.zeros(slots, np.uint32)

    @property
    def slots(self) -> int:
        return len(self._tags)

    @classmethod
    def open(cls, path: Path) -> "Segment":
        segment = cls(path, 0)
        with suppress(FileNotFoundError, DamagedError, ValueError):
            segment._load_index()
            return segment
        path.with_suffix(".index").unlink(missing_ok=True)
        size, entries = 0, 0
        if path.stat().st_size:
            size, entries, _, _ = blocks.survey(blocks.words(_mapped(path)), 0)
        os.truncate(path, 8 * size)
        segment = cls(path, max(_FEWEST_SLOTS, 1 << (2 * entries).bit_length()))
        if size:
            segment.take_in(8 * size)
        return segment

    def take_in(self, size: int) -> None:
        """Index the blocks by which the file has grown to `size`."""
        self.data = _mapped(self.path, size)
        data = blocks.words(self.data)
        _, entries, first, last = blocks.survey(data, self.size // 8)
        waiting = np.empty(entries, np.uint32)
        found = blocks.index(data, self.size // 8, self._tags, self._places, waiting)
        self.waiting.frombytes(waiting[:found].tobytes())
        self.size, self.entries = size, self.entries + entries
        self.first_written, self.last_written = self.first_written or first, last
        self.release_pages()

    def find(self, keys: Indices, out: Indices) -> None:
        tags, places = self._tags.view(), self._places.view()
        tags.flags.writeable = places.flags.writeable = False  # As once mapped: one compilation.
        if blocks.find(blocks.words(self.data), self.start // 8, tags, places, keys, out):
            self.release_pages()

    def release_pages(self) -> None:
        if isinstance(self.data, mmap.mmap):
            self.data.madvise(mmap.MADV_DONTNEED)

    def save_index(self) -> None:
        """Move the index of a segment that will not grow again from memory to a file."""
        meta = {"of": [self.size, self.entries, self.first_written, self.last_written]}
        arrays: dict[str, Any]
        arrays = {"tags": self._tags, "places": self._places, "waiting": np.array(self.waiting)}
        snapshot.save(self.path.with_suffix(".index"), Packet(meta, arrays), snapshot.PRIVATE)
        self._load_index()

    def _load_index(self) -> None:
        mapped = _mapped(self.path.with_suffix(".index"))
        meta, arrays = unpack(memoryview(mapped))
        with validating():
            tags, places, waiting = arrays["tags"], arrays["places"], arrays["waiting"]
            require(tags.dtype == np.uint16 and places.dtype == waiting.dtype == np.uint32)
            require(tags.shape == places.shape == (tags.size,))
            require(len(tags).bit_count() == 1 and not tags.all())
            self.size, self.entries, self.first_written, self.last_written = map(int, meta["of"])
            require(
                self.size == self.path.stat().st_size and in_range(waiting, 0, self.size / 8 - 4)
            )
            self.waiting = array("I", waiting.tobytes())
        mapped.madvise(mmap.MADV_DONTNEED)
        self.data, self._tags, self._places, self.sealed = _mapped(self.path), tags, places, True

    def delete(self) -> None:
        self.path.with_suffix(".index").unlink(missing_ok=True)
        self.path.unlink()


class Log:
    def __init__(self, folder: Path, end: int, window_ms: int, window_bytes: int) -> None:
        """Open a folder's log as it was at the position `end`, and discard what came later."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._window_ms, self._window_bytes = folder, window_ms, window_bytes
        self._segments: list[Segment] = []
        self.end = end
        for path in sorted(folder.glob("[0-9]" * 20 + ".log")):
            if path.stat().st_size > end - int(path.stem):
                os.truncate(path, max(end - int(path.stem), 0))
            segment = Segment.open(path)
            if segment.size:
                self._segments.append(segment)
            else:
                segment.delete()

    @property
    def start(self) -> int:
        return self._segments[0].start if self._segments else self.end

    def is_whole(self) -> bool:
        starts = [*map(_start, self._segments), self.end]
        return bool(self._segments) and starts[1:] == [s.start + s.size for s in self._segments]

    def append(self, block: Bytes) -> None:
        size, entries, written, _ = blocks.survey(blocks.words(block), 0)
        require(8 * size == len(block))
        last = self._segments[-1] if self._segments else None
        if last is None or not self._takes(last, entries, written):
            # Each index is twice as large as the one before needed, so a lookup visits few.
            slots = min(4 * last.entries, _MOST_SLOTS - 1) if last else 0
            slots = 1 << max(slots, 2 * entries, _FEWEST_SLOTS - 1).bit_length()
            last = Segment(self._folder / f"{self.end:020}.log", slots)
            self._segments.append(last)
        with open(last.path, "ab", opener=snapshot.private) as file:
            file.write(block)
        last.take_in(last.size + len(block))
        self.end += len(block)

    def _takes(self, segment: Segment, entries: int, written: int) -> bool:
        return (
            not segment.sealed
            and segment.start + segment.size == self.end
            and 3 * (segment.entries + entries) <= 2 * segment.slots
            and segment.size < min(self._window_bytes // SEGMENTS, _LARGEST_SEGMENT)
            and written - segment.first_written < self._window_ms // SEGMENTS
        )

    def find(self, keys: Indices) -> Indices:
        """The places of each key's newest message and newest note, or -1."""
        places = np.full((len(keys), 2), -1)
        for segment in self._segments:
            segment.find(keys, places)
        return places

    def read(self, place: int) -> blocks.Entry:
        segment = self._segments[bisect.bisect(self._segments, 8 * place, key=_start) - 1]
        return blocks.read(segment.data, place - segment.start // 8)

    def waiting(self) -> Iterator[tuple[Indices, Indices, Indices]]:
        """The keys, timestamps and places of all WAITING notes, overridden too, by segment."""
        for segment in self._segments:
            data, places = blocks.words(segment.data), np.array(segment.waiting, np.int64)
            yield data[places], data[places + 1], places + segment.start // 8

    def horizon(self, now: int) -> int:
        """The first place that the window still covers."""
        for segment in self._segments:
            fits = self.end - segment.start <= self._window_bytes or segment is self._segments[-1]
            if fits and now - segment.last_written <= self._window_ms:
                return segment.start // 8
        return self.end // 8

    def drop_before(self, place: int) -> None:
        while self._segments and self._segments[0].start + self._segments[0].size <= 8 * place:
            self._segments.pop(0).delete()

    def syncer(self) -> Callable[[], None]:
        """A function, for any thread, that makes the log durable as far as it is."""
        unsealed = [segment for segment in self._segments if not segment.sealed]
        full = set(self._segments[:-1])

        def sync() -> None:
            for segment in unsealed:
                with suppress(FileNotFoundError), segment.path.open("rb") as file:  # It expired.
                    os.fsync(file.fileno())
                    if segment in full:
                        segment.save_index()

        return sync


def _start(segment: Segment) -> int:
    return segment.start
