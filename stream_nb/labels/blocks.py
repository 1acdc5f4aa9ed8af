"""The layout of a block, which holds all that one batch added to the label store.

    size and version (4) | entries (4) | when it was written (8) | ENTRYs | labels | bodies

A block is padded to a multiple of 8 bytes, so the low bits of its size are free for the version.
A *place* is where an entry starts, counted in 8-byte words. An entry is a kept message, or a *note*
about an id. docs/formats.md has the details.
"""

import struct
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Indices, Structs

TEXT = 0
RAW_MAIL = 1
DOCUMENT = 5
"""The kinds of kept message whose body is the message itself."""
LOCATED = 7
"""The kind of kept message whose body is a LOCATION in its input."""
TEXT_KINDS = (TEXT, RAW_MAIL, DOCUMENT)
MESSAGE_KINDS = (*TEXT_KINDS, LOCATED)

LABELLED = 2
"""A note with the label that the id's message has now. Its body is any reporter's name."""
WAITING = 3
"""A note whose body is a late label that has not met its message."""
RELEASED = 4
"""A note that the id's waiting label has expired, or has gone to another partition."""
ALIAS = 6
"""A note that the id belongs to a tenant's message. Its `timestamp` is that message's key."""
PASSED = 8
"""A note of a label that the id's message was given, if no LABELLED note tells of it."""
RETRACTED = 9
"""A note that a label no longer counts. Its `timestamp` is the place of that label's entry."""
ERASED = 10
"""A note that the id's messages so far are erased. Their bodies are zeros, or soon will be."""
SWAPPED = 11
"""A note that the model was swapped, and so has counted no earlier entry. Its `timestamp` names the
swap."""
SIGNS = 12
"""A note whose body is the signs that a message was counted by. Its `timestamp` is that message's
key, and its own key also has the message's fingerprint in it."""
ASKED = 0x70
"""A note that a label for the id waits in another partition."""

DAMAGED = 0xFE
ABSENT = 0xFF
"""What reading gives for an entry that fails its checks, and where there is none."""

ENTRY = np.dtype(
    [
        ("key", "<i8"),
        ("timestamp", "<i8"),
        ("body_at", "<u4"),  # In bytes from the entry's own start, as is `label_at`.
        ("body_size", "<u4"),
        ("label_at", "<u4"),  # A 2-byte size, then UTF-8. Size 0 is no label.
        ("short_verdict", "<u2"),  # Before version 3, a 16-bit hash of the verdict. Now 0.
        ("flags", "u1"),  # The recipe that the message is read by, and the flags below.
        ("kind", "u1"),
        ("verdict", "<i8"),  # A hash of a message's verdict, or of a label's reporter, or 0.
        ("receipt", "<f4"),  # What the model needs to unlearn the label.
        ("checksum", "<u4"),  # Of all the above, the label and the body.
    ]
)
LOCATION = np.dtype([("offset", "<i8"), ("fingerprint", "<u8")])
"""The offset of a message's record, and the fingerprint that its body would have had."""
_LOCATION_BYTES = LOCATION.itemsize
AUTOLEARNED = 0x80
"""The flag of a label that was autolearned."""
TRUSTED = 0x40
"""The flag of a trusted label."""
REPEATED = 0x20
"""The flag of a message that was sent again, or of a note that repeats an earlier label."""
RECIPE_BITS = 0x1F

HEADER_WORDS = 2
WIDTH = ENTRY.itemsize // 8
"""The words in an entry."""
_FIRST_WIDTH = 4  # Version 1 ends at `kind`, and has a receipt in 64ths as its `flags`.
_SECOND_WIDTH = 5  # Version 2 has no `verdict`.
_VERSION_BITS = 0b110
_WIDTHS = {0b000: _FIRST_WIDTH, 0b101: _SECOND_WIDTH, _VERSION_BITS: WIDTH}
"""By a block's version bits. No single flipped bit turns one version into another."""
_HEADER = struct.Struct("<IIq")

Octets = NDArray[np.uint8]


class Draft(NamedTuple):
    """Entries that are not in a block yet.

    `body_at` counts from the start of `bodies`, and `label_at` is an index in a list of labels.
    """

    entries: Structs
    bodies: bytes = b""

    @staticmethod
    def of_notes(kind: int, keys: Indices) -> "Draft":
        """Notes of one kind that have no body."""
        entries = np.zeros(len(keys), ENTRY)
        entries["key"] = keys
        entries["kind"] = kind
        return Draft(entries)


def pack(drafts: Sequence[Draft], labels: Sequence[Hashable], written: int) -> bytes:
    """Make one block of the drafts. A label of None is no label."""
    names = [b"" if label is None else str(label).encode() for label in labels]
    names = [len(name).to_bytes(2, "little") + name for name in names]
    name_starts = np.array([0, *accumulate(map(len, names))], np.uint32)
    count = sum(len(draft.entries) for draft in drafts)
    size = _HEADER.size + count * ENTRY.itemsize + int(name_starts[-1])
    size += sum(len(draft.bodies) for draft in drafts)
    padding = bytes(-size % 8)
    header = _HEADER.pack(size + len(padding) | _VERSION_BITS, count, written)
    columns = [draft.entries.view(np.uint8).data for draft in drafts]
    bodies = [draft.bodies for draft in drafts]
    block = bytearray().join([header, *columns, *names, *bodies, padding])

    entries = np.frombuffer(block, ENTRY, count, _HEADER.size)
    to_names = np.arange(count, 0, -1, dtype=np.uint32) * ENTRY.itemsize
    entries["label_at"] = to_names + name_starts[entries["label_at"]]
    entries["body_at"] += to_names + name_starts[-1]
    first = 0
    for draft in drafts[:-1]:
        first += len(draft.entries)
        entries["body_at"][first:] += len(draft.bodies)
    _add_checksums(octets(block), entries)
    return bytes(block)


def octets(data: Any) -> Octets:
    """Any buffer as the kernels take it: read-only, so that each is compiled once."""
    return np.frombuffer(memoryview(data).toreadonly(), np.uint8, len(data) // 8 * 8)


def words(data: Any) -> Indices:
    """The same, as 8-byte words."""
    return octets(data).view(np.int64)


def width_of(data: Any) -> int:
    """The words in each entry of the block that `data` starts with."""
    return _WIDTHS.get(data[0] % 8, WIDTH)


@helper
def block_words(data: Indices, at: int) -> int:
    """The size of the block that starts at a word."""
    size: int = (data[at] & 0xFFFFFFFF) >> 3
    return size


@helper
def block_entries(data: Indices, at: int) -> int:
    """How many entries the block has that starts at a word."""
    count: int = (data[at] >> 32) & 0xFFFFFFFF
    return count


@helper
def kind_at(data: Indices, place: int) -> int:
    """The kind of the entry at a place."""
    kind: int = (data[place + 3] >> 56) & 0xFF
    return kind


@kernel
def survey(data: Indices, at: int, width: int) -> tuple[int, int, int, int]:
    """Walk the whole blocks from `at`: where they end, their entries, the first and last time."""
    entries = first = last = 0
    while at + HEADER_WORDS <= len(data):
        size = block_words(data, at)
        count = block_entries(data, at)
        if size < HEADER_WORDS + width * count or at + size > len(data):
            break
        first = first if entries else data[at + 1]
        last = max(last, data[at + 1])
        entries += count
        at += size
    return at, entries, first, last


@kernel
def list_places(data: Indices, width: int, places: Indices, written: Indices) -> int:
    """List the place of each entry of surveyed blocks, and its block's time. Returns how many."""
    at = count = 0
    while at + HEADER_WORDS <= len(data):
        for i in range(min(block_entries(data, at), len(places) - count)):
            places[count] = at + HEADER_WORDS + width * i
            written[count] = data[at + 1]
            count += 1
        at += max(block_words(data, at), HEADER_WORDS)
    return count


@helper
def hash_of(data: Octets) -> np.uint64:
    """A hash that any change within one word alters. It reads a word at a time."""
    whole = len(data) // 8 * 8
    tail = np.uint64(len(data))
    for byte in data[whole:]:
        tail = tail << np.uint64(8) | np.uint64(byte)
    total = _mix(tail)
    salt = np.uint64(0)
    for word in data[:whole].view(np.uint64):
        salt += np.uint64(0x2545F4914F6CDD1D)
        total += _mix(word ^ salt)
    return total


@helper
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return word ^ (word >> np.uint64(29))


@helper
def _extent(data: Octets, place: int) -> tuple[int, int, int, int]:
    """Where an entry's label starts and ends, and where its body does. Nothing is checked."""
    fields = data[8 * place + 16 : 8 * place + 28].view(np.uint32)
    body = 8 * place + np.int64(fields[0])
    label = 8 * place + np.int64(fields[2]) + 2
    size = np.int64(data[label - 2]) + 256 * np.int64(data[label - 1]) if label <= len(data) else 0
    return label, label + size, body, body + np.int64(fields[1])  # type: ignore[return-value]


@helper
def _checksum(data: Octets, width: int, place: int) -> np.uint32:
    label, label_end, body, body_end = _extent(data, place)
    total = hash_of(data[8 * place : 8 * (place + width) - 4])
    total = _mix(total) + hash_of(data[label:label_end])
    return np.uint32(_mix(_mix(total) + hash_of(data[body:body_end])) >> np.uint64(32))


@kernel
def _add_checksums(block: Octets, entries: Structs) -> None:
    for i in range(len(entries)):
        entries[i].checksum = _checksum(block, WIDTH, HEADER_WORDS + WIDTH * i)


@helper
def is_sound(data: Octets, width: int, place: int) -> bool:
    """Whether an entry lies within the data, and passes its checksum if it has one."""
    end = 8 * (place + width)
    if end > len(data):
        return False
    _, label_end, _, body_end = _extent(data, place)
    if max(label_end, body_end) > len(data):
        return False
    if width == _FIRST_WIDTH:
        return True
    return bool(_checksum(data, width, place) == data[end - 4 : end].view(np.uint32)[0])


@kernel
def blank(data: Octets, width: int, places: Indices) -> None:
    """Overwrite the bodies of some sound entries with zeros. The entries stay sound."""
    for place in places:
        _, _, body, body_end = _extent(data, place)
        for at in range(body, body_end):
            data[at] = 0
        if width != _FIRST_WIDTH:
            end = 8 * (place + width)
            data[end - 4 : end].view(np.uint32)[0] = _checksum(data, width, place)


@kernel
def count_damaged(data: Octets, width: int) -> int:
    """Check every entry of surveyed blocks."""
    as_words = data.view(np.int64)
    at = damaged = 0
    while at < len(as_words):
        for i in range(block_entries(as_words, at)):
            damaged += not is_sound(data, width, at + HEADER_WORDS + width * i)
        at += block_words(as_words, at)
    return damaged


@kernel
def read(data: Octets, width: int, places: Indices, rows: Indices, entries: Structs) -> None:
    """Check the entry at places[row], and copy it to entries[row] in today's version.

    Its `label_at` becomes the size of its label.
    """
    for row in rows:
        place = places[row]
        entry = entries[row]
        if not is_sound(data, width, place):
            entry.kind = DAMAGED
            continue
        target = entries[row : row + 1].view(np.int64)
        for i, word in enumerate(data[8 * place : 8 * (place + width)].view(np.int64)):
            target[i] = word
        label, label_end, _, _ = _extent(data, place)
        entry.label_at = label_end - label
        if width == _SECOND_WIDTH:
            target[WIDTH - 1] = target[_SECOND_WIDTH - 1]
        if width < WIDTH:
            entry.verdict = entry.short_verdict
        if width == _FIRST_WIDTH:
            entry.receipt = entry.flags / 64
            entry.flags = 1
        if entry.kind == LOCATED and entry.body_size != _LOCATION_BYTES:
            entry.kind = DAMAGED


@kernel
def copy_out(data: Octets, places: Indices, rows: Indices, starts: Indices, out: Octets) -> None:
    """Copy the label and body of each entry at places[row] to starts[2 row] and the next start.

    A body is cut off at the start after that.
    """
    for row in rows:
        label, label_end, body, body_end = _extent(data, places[row])
        _copy(data[label:label_end], out[starts[2 * row] :])
        room = out[starts[2 * row + 1] : starts[2 * row + 2]]
        _copy(data[body:body_end][: len(room)], room)


@helper
def _copy(source: Octets, target: Octets) -> None:
    for i in range(len(source)):
        target[i] = source[i]
