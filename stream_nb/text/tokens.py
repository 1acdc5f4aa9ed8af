"""A batch of messages as the model sees it: what the tokenizer hands over."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_nb.jit.types import Hashes, Indices
from stream_nb.text.signs import SIGN_BYTES, vector_length

LEAD_LENGTH = 640  # Compiled in.
"""A text's *lead* is what the model may cut into pieces of words, and has at most this length.

It is the whole of a short text, and the beginning and the end of a longer one.
"""

_NO_HASHES = np.zeros(0, np.uint64)
_NO_BOUNDS = np.zeros(0, np.int64)
_NO_CHARACTERS = np.zeros(0, np.uint32)
_NO_BYTES = np.zeros(0, np.uint8)


class Tokens(NamedTuple):
    """The evidence of a batch of messages, in flat, contiguous and writable arrays.

    Message `i` has `hashes[bounds[i] : bounds[i + 1]]`, and likewise for leads, fields and
    signs. An array may go on past its last bound. Where no message needs an array that has an item
    for each message, it may be left empty. No feature's hash is 0.
    """

    hashes: Hashes
    """The features of the texts."""
    bounds: Indices
    leads: NDArray[np.uint32] = _NO_CHARACTERS
    """The code points of each lead, as the scanner read them. The alphabet knows them all."""
    lead_bounds: Indices = _NO_BOUNDS
    fields: Hashes = _NO_HASHES
    """The features of the feature fields, distinct within a message."""
    field_bounds: Indices = _NO_BOUNDS
    tenants: Hashes = _NO_HASHES
    """The `tenant_hash` of each message, or 0 for a message that has no tenant."""
    counted: Indices = _NO_BOUNDS
    """How many of a message's first hashes are ever learned. The others are only scored."""
    signs: NDArray[np.uint8] = _NO_BYTES
    """For each message that has an embedding, its signs, and then any text to embed, in UTF-8.
    The signs of a text are zeros until the model has needed them."""
    sign_bounds: Indices = _NO_BOUNDS

    @property
    def messages(self) -> int:
        """How many messages there are."""
        return len(self.bounds) - 1

    def part(self, start: int, stop: int) -> "Tokens":
        """Some messages as a batch of their own, whose bounds begin at 0."""
        return Tokens(
            *_cut_run(self.hashes, self.bounds[start : stop + 1]),
            *_cut_run(self.leads, self.lead_bounds[start : stop + 1]),
            *_cut_run(self.fields, self.field_bounds[start : stop + 1]),
            self.tenants[start:stop],
            self.counted[start:stop],
            *_cut_run(self.signs, self.sign_bounds[start : stop + 1]),
        )

    def signs_of(self, i: int) -> bytes:
        """A message's signs, or nothing if it has no embedding."""
        return self._embedding_of(i)[:SIGN_BYTES].tobytes()

    def lacks_signs(self, i: int) -> bool:
        """Whether a message has yet to be embedded."""
        signs = self.signs_of(i)
        return bool(signs) and not vector_length(signs)

    def text_to_embed(self, i: int) -> str:
        """What an embedding model is given of a message."""
        return self._embedding_of(i)[SIGN_BYTES:].tobytes().decode()

    def set_signs(self, i: int, signs: bytes) -> None:
        """Fill in the signs of a message's text."""
        self._embedding_of(i)[:SIGN_BYTES] = np.frombuffer(signs, np.uint8)

    def _embedding_of(self, i: int) -> NDArray[np.uint8]:
        start, end = self.sign_bounds[i : i + 2] if len(self.sign_bounds) else (0, 0)
        return self.signs[start:end]

    @staticmethod
    def of_one(hashes: Hashes) -> "Tokens":
        """A batch of one message that has only these features."""
        return Tokens(hashes, np.array([0, len(hashes)], np.int64))

    @staticmethod
    def joined(parts: "Sequence[Tokens]") -> "Tokens":
        """The messages of several batches, as one batch."""
        if len(parts) == 1:
            return parts[0]
        sizes = [part.messages for part in parts]
        return Tokens(
            *_join_runs([(part.hashes, part.bounds) for part in parts], sizes),
            *_join_runs([(part.leads, part.lead_bounds) for part in parts], sizes),
            *_join_runs([(part.fields, part.field_bounds) for part in parts], sizes),
            _join_tenants([part.tenants for part in parts], sizes),
            _join_counted(parts),
            *_join_runs([(part.signs, part.sign_bounds) for part in parts], sizes),
        )


def tenant_hash(name: str) -> int:
    """The number that stands for a tenant in a model. It is a stored format."""
    return xxh3_64_intdigest(name.encode("utf-8", "surrogatepass")) >> 2 | 1 << 62


def reporter_hash(name: str) -> int:
    """The number that stands for a reporter, which is no tenant's. It is a stored format."""
    return tenant_hash(name) >> 1


def _cut_run(items: NDArray[Any], bounds: Indices) -> tuple[NDArray[Any], Indices]:
    return (items[bounds[0] : bounds[-1]], bounds - bounds[0]) if len(bounds) else (items, bounds)


def _join_runs(
    runs: Sequence[tuple[NDArray[Any], Indices]], sizes: Sequence[int]
) -> tuple[NDArray[Any], Indices]:
    """Join arrays that are cut by bounds. `sizes` says how many messages each stands for."""
    if not any(len(bounds) for _, bounds in runs):
        return runs[0]
    filled = [
        bounds if len(bounds) else np.zeros(size + 1, np.int64)
        for (_, bounds), size in zip(runs, sizes, strict=True)
    ]
    used = [items[bounds[0] : bounds[-1]] for (items, _), bounds in zip(runs, filled, strict=True)]
    starts = accumulate(map(len, used), initial=0)
    ends = [bounds[1:] + (start - bounds[0]) for bounds, start in zip(filled, starts, strict=False)]
    return _join(used), _join([np.zeros(1, np.int64), *ends])


def _join_tenants(tenants: Sequence[Hashes], sizes: Sequence[int]) -> Hashes:
    if not any(map(len, tenants)):
        return _NO_HASHES
    filled = zip(tenants, sizes, strict=True)
    return _join([part if len(part) else np.zeros(n, np.uint64) for part, n in filled])


def _join_counted(parts: Sequence[Tokens]) -> Indices:
    if not any(len(part.counted) for part in parts):
        return _NO_BOUNDS
    return _join([p.counted if len(p.counted) else np.diff(p.bounds) for p in parts])


def _join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """`np.concatenate` lets the GIL go for each array, and then waits to get it back."""
    return np.frombuffer(bytearray().join(array.data for array in arrays), arrays[0].dtype)
