"""Messages as the bodies of the label store's entries, and back."""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from stream_nb.jit.compiler import kernel
from stream_nb.jit.types import Hashes, Indices, Structs
from stream_nb.labels.blocks import (
    DAMAGED,
    DOCUMENT,
    ENTRY,
    LOCATED,
    LOCATION,
    RAW_MAIL,
    TEXT,
    Draft,
    Octets,
    hash_of,
)
from stream_nb.messages import Content, Document, Scalar
from stream_nb.text.signs import SIGN_BYTES


class _KeptDocument(msgspec.Struct, array_like=True, gc=False):
    """A Document, whose text may be of either type."""

    text: Any
    fields: tuple[tuple[str, Scalar], ...]
    tenant: str | None
    signs: Annotated[bytes, msgspec.Meta(min_length=SIGN_BYTES, max_length=SIGN_BYTES)] = b""


def _encode_document(document: Document) -> bytes:
    """A message without signs keeps the body, and so the fingerprint, that it has always had."""
    parts = astuple(document)
    return msgspec.msgpack.encode(parts if document.signs else parts[:-1])


_decode_document = msgspec.msgpack.Decoder(_KeptDocument).decode
_KINDS = {str: TEXT, bytes: RAW_MAIL, Document: DOCUMENT}
_ENCODERS: dict[type, Any] = {str: str.encode, bytes: bytes, Document: _encode_document}
_DECODERS: dict[int, Any] = {
    TEXT: bytes.decode,
    RAW_MAIL: bytes,
    DOCUMENT: lambda body: Document(*astuple(_decode_document(body))),
}


def draft_of(contents: list[Any]) -> Draft:
    """An entry for each string, bytes or Document, with that as its body."""
    entries = np.zeros(len(contents), ENTRY)
    types = set(map(type, contents))
    if len(types) == 1:
        [only] = types
        encoded = list(map(_ENCODERS[only], contents))
        entries["kind"] = _KINDS[only]
    else:
        encoded = [_ENCODERS[type(content)](content) for content in contents]
        entries["kind"] = [_KINDS[type(content)] for content in contents]
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    entries["body_size"] = sizes
    entries["body_at"] = sizes.cumsum() - sizes
    return Draft(entries, b"".join(encoded))


def contents_of(kinds: Indices, bodies: list[bytes]) -> list[Content]:
    """The messages that entries of these kinds hold."""
    return [_DECODERS[kind](body) for kind, body in zip(kinds.tolist(), bodies, strict=True)]


def located(draft: Draft, offsets: Indices) -> Draft:
    """Entries that only say where the messages of a draft are: at these offsets of their input."""
    locations = np.empty(len(offsets), LOCATION)
    locations["offset"] = offsets
    locations["fingerprint"] = fingerprints(draft)
    entries = np.zeros(len(offsets), ENTRY)
    entries["kind"] = LOCATED
    entries["body_at"] = LOCATION.itemsize * np.arange(len(offsets))
    entries["body_size"] = LOCATION.itemsize
    return Draft(entries, locations.tobytes())


def fingerprints(draft: Draft) -> Hashes:
    """A hash of each entry's message, which tells whether two messages are the same."""
    entries = draft.entries
    return _fingerprints(draft.bodies, entries["body_at"], entries["body_size"], entries["kind"])


def fingerprint_of(content: Content) -> int:
    """The fingerprint that a message has once it is kept."""
    return int(fingerprints(draft_of([content]))[0])


def _fingerprints(data: Any, starts: Indices, sizes: Indices, kinds: Indices) -> Hashes:
    hashes = np.empty(len(starts), np.uint64)
    octets = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    _hash_all(octets, starts.astype(np.int64), sizes.astype(np.int64), kinds == LOCATED, hashes)
    return hashes


class Extract(NamedTuple):
    """The label and the body of each of some entries, copied out of the log."""

    data: Octets
    edges: Indices
    """Row i has its label from edges[2i], and its body from edges[2i + 1] to the next edge."""

    @staticmethod
    def with_room_for(entries: Structs) -> "Extract":
        """`entries` are as `blocks.read` gives them. One that is damaged gets no room."""
        is_sound = entries["kind"] < DAMAGED
        edges = np.zeros(2 * len(entries) + 1, np.int64)
        edges[1::2] = entries["label_at"] * is_sound
        edges[2::2] = entries["body_size"] * is_sound
        edges = edges.cumsum()
        return Extract(np.empty(edges[-1], np.uint8), edges)

    def labels(self) -> list[str | None]:
        """Each row's label, if it has one."""
        labels = np.full(len(self.edges) // 2, None)
        rows = np.flatnonzero(np.diff(self.edges)[::2])
        labels[rows] = list(map(bytes.decode, self._cut(2 * rows)))
        return list(labels)

    def bodies(self, rows: Indices) -> list[bytes]:
        """The bodies of some rows."""
        return self._cut(2 * rows + 1)

    def locations(self, rows: Indices) -> Structs:
        """The bodies of some rows whose kind is LOCATED."""
        places = self.edges[2 * rows + 1, None] + np.arange(LOCATION.itemsize)
        locations: Structs = self.data[places.ravel()].view(LOCATION)
        return locations

    def fingerprints(self, kinds: Indices) -> Hashes:
        """The fingerprint of each row's message, given the kind of each."""
        return _fingerprints(self.data, self.edges[1::2], np.diff(self.edges)[1::2], kinds)

    def _cut(self, parts: Indices) -> list[bytes]:
        data = self.data.tobytes() if len(parts) else b""
        extents = zip(self.edges[parts].tolist(), self.edges[parts + 1].tolist(), strict=True)
        return [data[start:end] for start, end in extents]


@kernel
def _hash_all(
    data: Octets, starts: Indices, sizes: Indices, is_located: NDArray[np.bool_], hashes: Hashes
) -> None:
    for i in range(len(starts)):
        body = data[starts[i] : starts[i] + sizes[i]]
        hashes[i] = body.view(np.uint64)[1] if is_located[i] else hash_of(body)
