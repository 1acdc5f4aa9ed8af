"""The layout of the ledger's blocks, and the kernels that index them by id.

    size (4) | entries (4) | when it was written (8) | the ENTRYs | their labels and bodies

A block is padded to a multiple of 8 bytes. Positions in the kernels count 8-byte words.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.intrinsics import prefetch
from stream_nb.jit.types import Indices, Structs
from stream_nb.models.counting.arrays import GRAIN
from stream_nb.state.packet import Bytes

TEXT, RAW_MAIL, LABEL, WAITING, SETTLED = range(5)
"""An entry's kind: a message, or a note that overrides what came before under its id."""

ENTRY = np.dtype(
    [
        ("key", "<i8"),
        ("timestamp", "<i8"),
        ("body_at", "<u4"),  # From the entry's own start, as is `label_at`.
        ("body_size", "<u4"),
        ("label_at", "<u4"),  # A 2-byte size, then UTF-8. Size 0 is no label.
        ("said", "<u2"),  # A short hash of the verdict that the message got, or 0.
        ("weight", "u1"),  # In 64ths.
        ("kind", "u1"),
    ]
)
_ENTRY = struct.Struct("<qqIIIHBB")
_HEADER = struct.Struct("<IIq")
_BIN_8, _STR_8 = 0xC4, 0xD9  # MessagePack's tags. The next two of each have wider sizes.

Tags = NDArray[np.uint16]
Places = NDArray[np.uint32]


class Entry(NamedTuple):
    key: int
    kind: int
    timestamp: int
    label: str | None
    weight: float
    said: int
    body: bytes


class Bodies(NamedTuple):
    """Texts, raw mails or notes, and an ENTRY for each that says where in `data` it is."""

    data: bytes
    entries: Structs

    def followed_by(self, other: "Bodies") -> "Bodies":
        entries = np.concatenate([self.entries, other.entries])
        entries["body_at"][len(self.entries) :] += len(self.data)
        return Bodies(self.data + other.data, entries)


def bodies_of(texts: list[Any]) -> Bodies:
    """MessagePack lays all the texts out as UTF-8 in one call, with no object made for each."""
    bodies = Bodies(msgspec.msgpack.encode(texts), np.zeros(len(texts), ENTRY))
    _locate(*bodies)
    return bodies


def pack(bodies: Bodies, labels: Sequence[str | None], written: int) -> bytes:
    """Make a block of entries whose `label_at` is so far a place in `labels`."""
    data, entries = bodies
    encoded = [(label or "").encode() for label in labels]
    names = [len(name).to_bytes(2, "little") + name for name in encoded]
    starts = np.array([0, *accumulate(map(len, names))], np.uint32)
    to_names = np.arange(len(entries), 0, -1, dtype=np.uint32) * ENTRY.itemsize
    entries["label_at"] = to_names + starts[entries["label_at"]]
    entries["body_at"] += to_names + starts[-1]
    size = _HEADER.size + entries.nbytes + int(starts[-1]) + len(data)
    header = _HEADER.pack(size + -size % 8, len(entries), written)
    return b"".join([header, entries.view(np.uint8).data, *names, data, bytes(-size % 8)])


def read(data: Any, word: int) -> Entry:
    at = 8 * word
    key, timestamp, body_at, size, label_at, said, weight, kind = _ENTRY.unpack_from(data, at)
    label_at += at + 2
    label = data[label_at : label_at + data[label_at - 2] + 256 * data[label_at - 1]].decode()
    body = data[at + body_at : at + body_at + size]
    return Entry(key, kind, timestamp, label or None, weight / GRAIN, said, body)


def id_keys(ids: list[str | int]) -> Indices:
    """A 64-bit hash of each id. 7 and "7" have the same one."""
    keys = np.empty(len(ids), np.int64)
    _hash_lines(orjson.dumps(ids, option=orjson.OPT_INDENT_2), keys)
    return keys


def words(data: Bytes | Any) -> Indices:
    return np.frombuffer(data, np.int64, len(data) // 8)


@kernel
def _locate(array: bytes, entries: Structs) -> None:
    """Step through a MessagePack array of strings and bytes."""
    at = 1 if len(entries) < 16 else 3 if len(entries) < 1 << 16 else 5
    for entry in entries:
        tag, size, at = array[at], array[at] & 0x1F, at + 1  # A short string's tag has its size.
        if tag >= _BIN_8:
            size, width = 0, 1 << (tag - (_STR_8 if tag >= _STR_8 else _BIN_8))
            for _ in range(width):
                size, at = size << 8 | array[at], at + 1
        entry.body_at, entry.body_size = at, size
        entry.kind = RAW_MAIL if _BIN_8 <= tag < _STR_8 else TEXT
        at += size


@kernel
def _hash_lines(array: bytes, keys: Indices) -> None:
    """Hash each item of a JSON array that has one to a line, less its quotes."""
    start = 4
    for i in range(len(keys)):
        end = start
        while array[end] != 10:
            end += 1
        quoted = array[start] == 34
        state = np.uint64(0x2545F4914F6CDD1D)
        for at in range(start + quoted, end - (i + 1 < len(keys)) - quoted):
            state = (state ^ np.uint64(array[at])) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
        state *= np.uint64(0xD6E8FEB86659FD93)
        keys[i] = np.int64(state ^ (state >> np.uint64(32)))
        start = end + 3


@helper
def _tag(key: int) -> int:
    return ((key >> 48) & 0xFFFF) | 1


@helper
def _kind(data: Indices, entry: int | np.int64) -> int:
    kind: int = (data[entry + 3] >> 56) & 0xFF
    return kind


@kernel
def survey(data: Indices, at: int) -> tuple[int, int, int, int]:
    """Walk the whole blocks from `at`: where they end, their entries, the first and last time."""
    entries, first, last = 0, 0, 0
    while at + 2 <= len(data):
        size, count = (data[at] & 0xFFFFFFFF) >> 3, (data[at] >> 32) & 0xFFFFFFFF
        if size < 2 + 4 * count or at + size > len(data):
            break
        first, last = first if entries else data[at + 1], max(last, data[at + 1])
        entries += count
        at += size
    return at, entries, first, last


@kernel
def index(data: Indices, at: int, tags: Tags, places: Places, waiting: Places) -> int:
    """Enter surveyed blocks in a table that keeps each key's newest message and newest note.

    Lists the WAITING entries in `waiting`, and returns how many there are.
    """
    mask, found = len(tags) - 1, 0
    while at < len(data):
        end = at + 2 + 4 * ((data[at] >> 32) & 0xFFFFFFFF)
        for entry in range(at + 2, end, 4):
            ahead = data[min(entry + 64, end - 4)] & mask
            prefetch(tags, ahead)
            prefetch(places, ahead)
            key, kind = data[entry], _kind(data, entry)
            slot = key & mask
            while tags[slot] != 0:
                same = tags[slot] == _tag(key) and data[places[slot]] == key
                if same and (_kind(data, np.int64(places[slot])) >= LABEL) == (kind >= LABEL):
                    break
                slot = (slot + 1) & mask
            tags[slot], places[slot] = _tag(key), entry
            if kind == WAITING:
                waiting[found] = entry
                found += 1
        at += (data[at] & 0xFFFFFFFF) >> 3
    return found


@kernel
def find(data: Indices, base: int, tags: Tags, places: Places, keys: Indices, out: Indices) -> int:
    """Set out[i] to where keys[i] has its message and its note, plus `base`. Returns the hits."""
    mask, hits = len(tags) - 1, 0
    for i in range(len(keys)):
        prefetch(tags, keys[min(i + 16, len(keys) - 1)] & mask)
        slot = keys[i] & mask
        while tags[slot] != 0:
            if tags[slot] == _tag(keys[i]) and places[slot] + 4 <= len(data):
                entry = np.int64(places[slot])
                if data[entry] == keys[i]:
                    out[i, 1 if _kind(data, entry) >= LABEL else 0] = base + entry
                    hits += 1
            slot = (slot + 1) & mask
    return hits
