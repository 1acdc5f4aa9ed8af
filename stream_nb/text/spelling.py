"""The words behind a batch's features, kept as spans of one array until they are shown.

A *span* is `start << 32 | end` in that array of letters. A *name* is a few spans, such as a field's
name and a pair of words, which are shown with one blank between any two words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Indices
from stream_nb.text.alphabet import shared_alphabet
from stream_nb.text.words import BLANK, LETTER, MARK, SPACE, STEP, UNSPACED, Array, finish

END_OF_NAME = "\x7f"
"""A control character that JSON does not escape. Within a name, it is shown as a blank."""

_DELETE = ord(END_OF_NAME)
_END = (1 << 32) - 1
_FIRST_SURROGATE = 0xD800
_LAST_SURROGATE = 0xDFFF
_REPLACEMENT = 0xFFFD


class Letters:
    """Collects the code points that spans point into."""

    def __init__(self) -> None:
        self._parts: list[Array] = []
        self._size = 0

    def add(self, points: Array, spans: Indices) -> Indices:
        """Take in some code points, and return spans of them as spans of the whole."""
        moved = spans + (self._size << 32 | self._size)
        self._parts.append(points)
        self._size += len(points)
        return moved

    def add_texts(self, texts: Sequence[str]) -> Indices:
        """Take in some texts, and return the span of each."""
        points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        shared_alphabet().learn(points)
        edges = np.cumsum([0, *map(len, texts)])
        return self.add(points, edges[:-1] << 32 | edges[1:])

    def add_words(self, points: Array, bounds: Indices) -> Indices:
        """Take in the texts between `bounds`, and return the span of each character's word."""
        spans = np.empty(bounds[-1], np.int64)
        _find_words(points, bounds, shared_alphabet().rows, spans)
        return self.add(points[: len(spans)], spans)

    def keys(self, names: Indices) -> Indices:
        """Hash names, each a row of spans. Those that are shown alike get the same key."""
        keys = np.empty(len(names), np.int64)
        scratch = np.empty(_room_for(names).max(initial=0) * names.shape[1], np.uint32)
        _hash_names(self._whole(), names, shared_alphabet().rows, scratch, keys)
        return keys

    def shown(self, names: Indices) -> list[str]:
        """Write names out, each a row of spans."""
        return self.listed(names).split(END_OF_NAME)[:-1]

    def listed(self, names: Indices) -> str:
        """Write names out in one text, each followed by END_OF_NAME."""
        out = np.empty(_room_for(names).sum(), np.uint32)
        size = _write_names(self._whole(), names, shared_alphabet().rows, out)
        return str(out[:size].data, "utf-32-le")

    def _whole(self) -> Array:
        self._parts = [np.concatenate(self._parts)]
        return self._parts[0]


class Spelling(NamedTuple):
    """The words of each feature in a batch's `Tokens`, as spans of `letters`."""

    letters: Letters
    words: Indices
    """For each of `hashes`, where the text first has it."""
    prefixes: Indices
    """For each of `hashes`, the name of its field, such as `subject:`. It is empty for the body."""
    fields: Indices
    """For each of `fields`, its name and value."""


def _room_for(names: Indices) -> Indices:
    """How many characters each span may take, with the blank or the ending after it."""
    room: Indices = (names & _END) - (names >> 32) + 1
    return room


@kernel
def _find_words(points: Array, bounds: Indices, alphabet: Array, spans: Indices) -> None:
    """A word is a run of letters, or one other character. A blank goes with the word after it."""
    for text in range(len(bounds) - 1):
        start = bounds[text]
        while start < bounds[text + 1]:
            end = start
            while end + 1 < bounds[text + 1] and alphabet[points[end]].kind & BLANK:
                end += 1
            is_run = alphabet[points[end]].kind & (LETTER | UNSPACED)
            joining = LETTER | UNSPACED | MARK if is_run else MARK
            end += 1
            while end < bounds[text + 1] and alphabet[points[end]].kind & joining:
                end += 1
            for place in range(start, end):
                spans[place] = start << 32 | end
            start = end


@kernel
def _hash_names(
    letters: Array, names: Indices, alphabet: Array, scratch: Array, keys: Indices
) -> None:
    for row in range(len(names)):
        state = uint64(1)
        for at in range(_write_name(letters, names[row], alphabet, scratch, 0)):
            state = (state + uint64(scratch[uint64(at)])) * STEP
        keys[row] = np.int64(finish(state))


@kernel
def _write_names(letters: Array, names: Indices, alphabet: Array, out: Array) -> int:
    """Follow each name with END_OF_NAME, and return where the last ends."""
    at = 0
    for row in range(len(names)):
        at = _write_name(letters, names[row], alphabet, out, at)
        out[at] = _DELETE
        at += 1
    return at


@helper
def _write_name(letters: Array, spans: Indices, alphabet: Array, out: Array, start: int) -> int:
    at = start
    for span in spans:
        follows_blank = True
        for place in range(uint64(span >> 32), uint64(span & _END)):
            point = letters[place]
            if point == 0 or point == _DELETE or alphabet[point].kind & BLANK:
                follows_blank = True
                continue
            if follows_blank and at > start:
                out[uint64(at)] = SPACE
                at += 1
            follows_blank = False
            is_surrogate = _FIRST_SURROGATE <= point <= _LAST_SURROGATE
            out[uint64(at)] = _REPLACEMENT if is_surrogate else point
            at += 1
    return at
