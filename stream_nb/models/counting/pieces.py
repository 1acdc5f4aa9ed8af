"""Kernels that cut a message's lead into pieces of words: short runs of characters.

Pieces catch what whole words miss: other forms of a word, misspellings, and the look of a text.
Their hashes are a stored format.
"""

from typing import Any

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Indices, Structs
from stream_nb.models.counting.arrays import CASED_PIECES, FOLDED_PIECES, GROUPS, SHAPES
from stream_nb.text.tokens import LEAD_LENGTH
from stream_nb.text.words import BLANK, DIGIT, LETTER, MARK, UNSPACED

SEEN_SLOTS = 1024
"""The size of the set that finds repeats: a power of 2, above the length of a lead."""
_REACH = {FOLDED_PIECES: 200, CASED_PIECES: LEAD_LENGTH, SHAPES: 320}
REACH = np.array([_REACH.get(group, 0) for group in range(GROUPS)])
"""How much of the lead each group reads. A text's subject shows early, and its tricks anywhere."""

_SPACE, _ZERO, _SMALL, _CAPITAL, _UNSPACED = map(ord, " 0aAu")
_ODD = np.uint64(0x9E3779B97F4A7C15)


@helper
def most_pieces(lead_length: int) -> int:
    """How many pieces of one group a lead can have."""
    return lead_length + 1 if lead_length else 0


@helper
def cut(
    lead: Any, alphabet: Structs, group: int, keys: Indices, places: Indices, seen: Indices
) -> int:
    """Write the distinct pieces of one group, and the place of a character of each.

    The lead is read with a blank at either end. `seen` is scratch. Returns how many there are.
    """
    lead = lead[: REACH[group]]
    size = 3 if group == CASED_PIECES else 4
    for slot in range(SEEN_SLOTS):
        seen[slot] = 0
    fourth = third = second = 0
    last = _SPACE
    count = last_place = 0
    symbols_read = 1
    for place in range(most_pieces(len(lead))):
        symbol = _symbol(lead[place], alphabet, group) if place < len(lead) else _SPACE
        is_repeat = symbol == last and (symbol == _SPACE or (group == SHAPES and symbol == second))
        if symbol == 0 or is_repeat:
            continue
        fourth, third, second, last = third, second, last, symbol
        symbols_read += 1
        if symbols_read >= size:
            key = _hash(group, fourth if size == 4 else 0, third, second, last)
            keys[count] = key
            places[count] = place if second == _SPACE else last_place
            count += _is_new(seen, key)
        last_place = place
    return count


@helper
def _symbol(point: Any, alphabet: Structs, group: int) -> int:
    """What a character counts as in a group's pieces, or 0 if it is passed over."""
    character = alphabet[point]
    if character.kind & BLANK:
        return _SPACE
    if character.kind & MARK and not character.kind & UNSPACED:
        return 0 if group == SHAPES else int(np.int64(point))
    if group == FOLDED_PIECES:
        return int(np.int64(character.base))
    if character.kind & DIGIT:
        return _ZERO
    if group == SHAPES and character.kind & LETTER:
        return _SMALL if point == character.base else _CAPITAL
    if group == SHAPES and character.kind & UNSPACED:
        return _UNSPACED
    return int(np.int64(point))


@helper
def _hash(group: int, fourth: int, third: int, second: int, last: int) -> Any:
    """Mix four code points, of 21 bits each, into a key that is never 0."""
    mixed = np.uint64(fourth << 42 | third << 21 | second) * _ODD
    mixed = (mixed ^ (mixed >> np.uint64(32)) ^ np.uint64(last << 3 | group)) * _ODD
    mixed = (mixed ^ (mixed >> np.uint64(29))) * _ODD
    return np.int64(max(mixed ^ (mixed >> np.uint64(32)), np.uint64(1)))


@helper
def _is_new(seen: Indices, key: int) -> bool:
    slot = np.uint64(key & (SEEN_SLOTS - 1))
    while seen[slot] != 0 and seen[slot] != key:
        slot = (slot + np.uint64(1)) & np.uint64(SEEN_SLOTS - 1)
    is_new = seen[slot] == 0
    seen[slot] = key
    return bool(is_new)
