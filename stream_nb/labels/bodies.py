"""Python's strings as the bodies of entries, and back, with one call of MessagePack for a batch."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Hashes, Indices, Structs
from stream_nb.labels.blocks import DOCUMENT, ENTRY, RAW_MAIL, TEXT, Draft, Octets, hash_of
from stream_nb.messages import Content, Document, Scalar

# MessagePack's tags. The two after BIN_8 and STR_8 have sizes of 2 and of 4 bytes.
_SHORT_STR = 0xA0
_BIN_8 = 0xC4
_STR_8 = 0xD9
_ARRAY_32 = 0xDD
_TAGGED_SIZE = 5  # A tag, and a size of 4 bytes.

_encode = msgspec.msgpack.Encoder().encode
_decode_document = msgspec.msgpack.Decoder(
    tuple[Any, tuple[tuple[str, Scalar], ...], str | None]
).decode


def draft_of(contents: list[Any]) -> Draft:
    """An entry for each string, bytes or Document, with that as its body."""
    entries = np.zeros(len(contents), ENTRY)
    if not contents or type(contents[0]) is not Document:
        draft = Draft(entries, _encode(contents))
        if _locate(*draft):
            return draft
    is_document = [type(content) is Document for content in contents]
    pairs = zip(contents, is_document, strict=True)
    draft = draft_of([_encode(content) if nested else content for content, nested in pairs])
    draft.entries["kind"][is_document] = DOCUMENT
    return draft


def document_of(body: bytes) -> Content:
    """The message that an entry of the kind DOCUMENT holds."""
    return Document(*_decode_document(body))


def fingerprints(data: Any, starts: Indices, sizes: Indices) -> Hashes:
    """A hash of each of some bodies, which tells whether a message has been sent before."""
    hashes = np.empty(len(starts), np.uint64)
    _hash_all(np.frombuffer(memoryview(data).toreadonly(), np.uint8), starts, sizes, hashes)
    return hashes


def fingerprint_of(content: Content) -> int:
    """The fingerprint that a message has once it is kept."""
    draft = draft_of([content])
    extents = (draft.entries[name].astype(np.int64) for name in ("body_at", "body_size"))
    return int(fingerprints(draft.bodies, *extents)[0])


class Frame(NamedTuple):
    """A MessagePack array with room for the label and the body of each of some entries."""

    data: Octets
    starts: Indices
    """Where each label has to be copied to, and each body, by turns."""

    @staticmethod
    def around(entries: Structs) -> "Frame":
        """`entries` are as `blocks.read` gives them."""
        size = _TAGGED_SIZE * (1 + 2 * len(entries))
        size += int(entries["label_at"].sum()) + int(entries["body_size"].sum())
        frame = Frame(np.empty(size, np.uint8), np.empty(2 * len(entries), np.int64))
        _write_tags(entries, *frame)
        return frame

    def items(self) -> tuple[list[str], list[Any]]:
        """The labels, and the bodies: a string for the kind TEXT, and bytes for any other."""
        items = msgspec.msgpack.decode(self.data.data)
        return items[0::2], items[1::2]


@kernel
def _locate(entries: Structs, array: bytes) -> bool:
    """Step through a MessagePack array. Returns whether it holds only strings and bytes."""
    at = 1 if len(entries) < 16 else 3 if len(entries) < 1 << 16 else 5
    for entry in entries:
        tag = array[at]
        if tag < _SHORT_STR:
            return False
        size = tag & 0x1F
        at += 1
        if tag >= _BIN_8:
            size = 0
            for _ in range(1 << (tag - (_STR_8 if tag >= _STR_8 else _BIN_8))):
                size = size << 8 | array[at]
                at += 1
        entry.body_at = at
        entry.body_size = size
        entry.kind = RAW_MAIL if _BIN_8 <= tag < _STR_8 else TEXT
        at += size
    return True


@kernel
def _hash_all(data: Octets, starts: Indices, sizes: Indices, hashes: Hashes) -> None:
    for i in range(len(starts)):
        hashes[i] = hash_of(data[starts[i] : starts[i] + sizes[i]])


@kernel
def _write_tags(entries: Structs, data: Octets, starts: Indices) -> None:
    at = _write_tag(data, 0, _ARRAY_32, 2 * len(entries))
    for i, entry in enumerate(entries):
        starts[2 * i] = _write_tag(data, at, _STR_8 + 2, entry.label_at)
        tag = (_STR_8 if entry.kind == TEXT else _BIN_8) + 2
        starts[2 * i + 1] = _write_tag(data, starts[2 * i] + entry.label_at, tag, entry.body_size)
        at = starts[2 * i + 1] + entry.body_size


@helper
def _write_tag(data: Octets, at: int, tag: int, size: int) -> int:
    """Returns where the item's own bytes start."""
    data[at] = tag
    for i in range(4):
        data[at + 4 - i] = (np.int64(size) >> 8 * i) & 0xFF
    return at + _TAGGED_SIZE
