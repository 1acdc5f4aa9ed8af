"""Run the compiled scanner: feed it text, and give it room when it asks."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import InputError
from stream_nb.jit.compiler import unchecked
from stream_nb.text import features
from stream_nb.text.alphabet import shared_alphabet
from stream_nb.text.features import NOTHING, Buffers, Recipe
from stream_nb.text.words import WORD, Array

_CHUNK = 1 << 18
"""Characters encoded at a time: few enough to still be in the processor's cache when scanned."""
_SMALL = 1024
_KEPT_BYTES = 32 << 20
"""A buffer that a long text grew past this is given back."""


class Tokens(NamedTuple):
    """The features of message `i` are `hashes[bounds[i] : bounds[i + 1]]`. No hash is 0."""

    hashes: NDArray[np.uint64]
    bounds: NDArray[np.int64]

    @staticmethod
    def joined(parts: "list[Tokens]") -> "Tokens":
        if len(parts) == 1:
            return parts[0]
        starts = accumulate((len(part.hashes) for part in parts), initial=0)
        bounds = [part.bounds[1:] + start for part, start in zip(parts, starts, strict=False)]
        return Tokens(np.concatenate([p.hashes for p in parts]), np.concatenate([[0], *bounds]))


class Scanner:
    """Finds the features of plain texts. Its buffers serve one thread at a time."""

    def __init__(self, recipe: Recipe, *, spelling: bool = False) -> None:
        self._recipe = recipe
        self._alphabet = shared_alphabet()
        self._small_buffers = self._buffers = Buffers(
            letters=np.empty(_SMALL, np.uint32),
            sums=np.empty(_SMALL, np.uint64),
            words=np.empty(_SMALL, WORD),
            slots=np.empty(_SMALL, np.uint64),
            hashes=np.empty(_SMALL, np.uint64),
            spans=np.empty(_SMALL if spelling else 0, np.int64),
        )
        self._edges, self._bounds = np.zeros((2, 2), np.int64)
        arguments = b"", self._edges, 0, self._alphabet.rows, recipe, self._buffers, self._bounds
        self._kernel = unchecked(features.scan, *arguments)

    def scan(self, texts: Sequence[Any]) -> Tokens:
        edges, bounds = np.zeros((2, len(texts) + 1), np.int64)
        try:
            np.fromiter(map(len, texts), np.int64, len(texts)).cumsum(out=edges[1:])
            cuts = edges.searchsorted(np.arange(_CHUNK, edges[-1], _CHUNK)).tolist()
            for first, last in pairwise([0, *cuts, len(texts)]):
                chunk = "".join(texts[first:last])
                self._run(chunk, edges[first : last + 1], bounds[first : last + 1])
        except TypeError:
            raise not_text(next(text for text in texts if not isinstance(text, str))) from None
        buffer, count = self._buffers.hashes, bounds[-1]
        is_well_filled = count > _SMALL + len(buffer) // 4
        if is_well_filled:  # A new buffer costs less than a copy.
            self._buffers = self._buffers._replace(hashes=np.empty_like(buffer))
        self._release_buffers()
        return Tokens(buffer[:count] if is_well_filled else buffer[:count].copy(), bounds)

    def scan_one(self, text: object) -> NDArray[np.uint64]:
        if isinstance(text, str) and len(text) < _CHUNK:
            self._edges[1] = len(text)
            utf32, buffers = text.encode("utf-32", "surrogatepass"), self._buffers
            _, lack, end = self._kernel(
                utf32, self._edges, 0, self._alphabet.rows, self._recipe, buffers, self._bounds
            )
            if lack == NOTHING:
                return buffers.hashes[:end]
        return self.scan([text]).hashes

    def spell(self, text: object) -> dict[int, str]:
        """Map each feature to the stretch of the text where it first appears."""
        if not isinstance(text, str):
            raise not_text(text)
        speller, bounds = self._speller, np.zeros(2, np.int64)
        speller._run(text, np.array([0, len(text)], np.int64), bounds)
        letters, *_, hashes, spans = speller._buffers
        speller._release_buffers()
        starts, ends = np.divmod(spans[: bounds[1]], 1 << 32)
        visible = letters[: ends.max(initial=0)].tobytes().decode("utf-32-le", "replace")
        spelled: dict[int, str] = {}
        for feature, start, end in zip(
            hashes[: bounds[1]].tolist(), starts.tolist(), ends.tolist(), strict=True
        ):
            if feature not in spelled:
                spelled[feature] = " ".join(visible[start:end].split())
        return spelled

    @cached_property
    def _speller(self) -> "Scanner":
        return Scanner(self._recipe._replace(distinct=False), spelling=True)

    def _run(self, chunk: str, edges: Array, bounds: Array) -> None:
        utf32, done = chunk.encode("utf-32", "surrogatepass"), 0
        while True:
            done, lack, amount = self._kernel(
                utf32, edges, done, self._alphabet.rows, self._recipe, self._buffers, bounds
            )
            if lack == NOTHING:
                return
            if lack == features.CHARACTERS:
                self._alphabet.learn(np.frombuffer(utf32, np.uint32))
            else:
                self._grow(lack, amount, keep=bounds[done] if lack == features.HASHES else 0)

    def _grow(self, index: int, size: int, keep: int) -> None:
        buffers = list(self._buffers)
        old = buffers[index]
        buffers[index] = np.empty(max(size, 2 * len(old)), old.dtype)
        buffers[index][:keep] = old[:keep]
        self._buffers = Buffers(*buffers)
        if index == features.HASHES and len(self._buffers.spans):
            self._buffers = self._buffers._replace(spans=np.empty(len(buffers[index]), np.int64))

    def _release_buffers(self) -> bool:
        oversized = any(buffer.nbytes > _KEPT_BYTES for buffer in self._buffers)
        if oversized:
            self._buffers = self._small_buffers
        return oversized


def not_text(value: object) -> InputError:
    return InputError(f"a text must be a string, not {type(value).__name__}")
