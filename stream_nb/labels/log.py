"""An append-only log of blocks on disk, in segments that expire one by one.

Everything large is a mapped file, so the memory that the process holds does not follow the
window. A *position* counts the bytes ever appended, and is the same in every worker's copy.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import blocks, index
from stream_nb.labels.bodies import Extract
from stream_nb.labels.segment import FEWEST_SLOTS, Segment
from stream_nb.state import files
from stream_nb.state.packet import Bytes, require

SEGMENTS = 16
"""A segment spans at most this share of the window, in time and in size."""

_SCANNED_AT_ONCE = 1 << 18
_MOST_SLOTS = 1 << 24
_LARGEST_SEGMENT = 1 << 34  # Its index has places of 32 bits.


class Log:
    """The blocks of the last `window_ms`, or as many as fit in `room` bytes."""

    def __init__(
        self, folder: Path, end: int, window_ms: int, room: int, *, read_only: bool = False
    ) -> None:
        """Open a folder's log as it was at the position `end`, and discard what came later.

        With `read_only`, no file is changed, so another process may be writing the log.
        """
        self.folder = folder
        self.end = end
        self.room = room
        self._window_ms = window_ms
        self._segments: list[Segment] = []
        paths = sorted(folder.glob("[0-9]" * 20 + ".log"))
        if read_only:
            for path in paths:
                with suppress(FileNotFoundError):  # It has expired.
                    if (size := min(path.stat().st_size, end - int(path.stem))) > 0:
                        self._segments.append(Segment.read(path, size))
            return
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in paths:
            if path.stat().st_size > end - int(path.stem):
                os.truncate(path, max(end - int(path.stem), 0))
            segment = Segment.open(path) if path.stat().st_size else Segment(path, 0, blocks.WIDTH)
            if segment.size:
                self._segments.append(segment)
            else:
                segment.delete()

    @property
    def start(self) -> int:
        """The first position that is still on disk."""
        return self._segments[0].start if self._segments else self.end

    def is_whole(self) -> bool:
        """Whether there are blocks, and none is missing between `start` and `end`."""
        starts = [segment.start for segment in self._segments[1:]]
        return [segment.end for segment in self._segments] == [*starts, self.end]

    def append(self, block: Bytes) -> None:
        """Write blocks of one version at the position `end`."""
        require(len(block))
        width = blocks.width_of(block)
        size, entries, written, _ = blocks.survey(blocks.words(block), 0, width)
        require(8 * size == len(block))
        last = self._segments[-1] if self._segments else None
        if last is None or last.width != width or not self._has_room(last, entries, written):
            # Each index is twice as large as the one before needed, so a lookup visits few.
            slots = min(4 * last.entries, _MOST_SLOTS - 1) if last else 0
            slots = 1 << max(slots, 2 * entries, FEWEST_SLOTS - 1).bit_length()
            last = Segment(self.folder / f"{self.end:020}.log", slots, width)
            self._segments.append(last)
        last.append(block)
        self.end += len(block)

    def find(self, keys: Indices) -> Indices:
        """The place of each key's newest entry in each of the index's groups, or -1."""
        places = np.full((len(keys), index.GROUPS), -1)
        for segment in self._segments:
            segment.find(keys, places)
        return places

    def read(self, places: Indices) -> Structs:
        """The entry at each place. Its kind is ABSENT for -1, or DAMAGED if it fails its checks."""
        entries = np.zeros(len(places), blocks.ENTRY)
        entries["kind"] = blocks.ABSENT
        for segment, within, rows in self._by_segment(places):
            blocks.read(blocks.octets(segment.data), segment.width, within, rows, entries)
        return entries

    def read_bodies(self, places: Indices, entries: Structs) -> Extract:
        """The labels and bodies of the entries that `read` gave for these places."""
        extract = Extract.with_room_for(entries)
        sound = np.where(entries["kind"] < blocks.DAMAGED, places, -1)
        for segment, within, rows in self._by_segment(sound):
            blocks.copy_out(blocks.octets(segment.data), within, rows, extract.edges, extract.data)
        return extract

    def scan(self) -> Iterator[tuple[Indices, Indices, Structs]]:
        """Every entry, oldest first and in runs: their places, when they were written, and they."""
        for segment in self._segments:
            places, written = np.empty((2, segment.entries), np.int64)
            count = blocks.list_places(blocks.words(segment.data), segment.width, places, written)
            for start in range(0, count, _SCANNED_AT_ONCE):
                run = slice(start, min(start + _SCANNED_AT_ONCE, count))
                in_log = places[run] + segment.start // 8
                yield in_log, written[run], self.read(in_log)

    def blank(self, places: Indices) -> None:
        """Overwrite the bodies of the sound entries at some places with zeros."""
        for segment, within, rows in self._by_segment(places):
            segment.blank(within[rows])

    def waiting(self) -> Iterator[tuple[Indices, Indices, Indices]]:
        """The keys, timestamps and places of all WAITING notes, hidden ones too, by segment."""
        for segment in self._segments:
            data = blocks.words(segment.data)
            places = np.array(segment.waiting, np.int64)
            yield data[places], data[places + 1], places + segment.start // 8

    def horizon(self, now: int) -> tuple[int, bool]:
        """The first position that the window covers, and whether lack of room moved it on."""
        is_full = False
        for segment in self._segments:
            if now - segment.last_written <= self._window_ms:
                if self.end - segment.start <= self.room or segment is self._segments[-1]:
                    return segment.start, is_full
                is_full = True
        return self.end, is_full

    def drop_before(self, position: int) -> None:
        """Delete the segments that end at or before a position."""
        while self._segments and self._segments[0].end <= position:
            self._segments.pop(0).delete()

    def syncer(self) -> Callable[[], None]:
        """A function, for any thread, that makes the log durable as far as it is."""
        unsealed = [segment for segment in self._segments if not segment.sealed]
        full = set(self._segments[:-1])

        def sync() -> None:
            for segment in unsealed:
                with suppress(FileNotFoundError):  # It has expired.
                    files.sync(segment.path)
                    if segment in full:
                        segment.seal()
            files.sync(self.folder)

        return sync

    def _has_room(self, segment: Segment, entries: int, written: int) -> bool:
        return (
            not segment.sealed
            and segment.end == self.end
            and 3 * (segment.entries + entries) <= 2 * segment.slots
            and segment.size < min(self.room // SEGMENTS, _LARGEST_SEGMENT)
            and written - segment.first_written < self._window_ms // SEGMENTS
        )

    def _by_segment(self, places: Indices) -> Iterator[tuple[Segment, Indices, Indices]]:
        """Each segment that has some of the places, all counted from its start, and which."""
        newest = places.max(initial=-1)
        for segment in self._segments:
            if segment.start // 8 > newest:
                return
            within = places - segment.start // 8
            rows = np.flatnonzero((within >= 0) & (within < segment.size // 8))
            if len(rows):
                yield segment, within, rows
                segment.release_pages()
