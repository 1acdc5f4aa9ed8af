"""A segment's index: a hash table from a key to the places of its newest entries.

The table is two arrays. `tags` has 16 bits of each key, or 0 for a free slot, so that a search for
a key that is not there seldom touches the segment itself. `places` has the entry's place.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.intrinsics import prefetch
from stream_nb.jit.types import Indices
from stream_nb.labels.blocks import (
    ALIAS,
    ASKED,
    HEADER_WORDS,
    MESSAGE_KINDS,
    PASSED,
    RETRACTED,
    WAITING,
    Octets,
    block_entries,
    block_words,
    is_sound,
    kind_at,
)

MESSAGES, NOTES, ALIASES, QUESTIONS = range(4)
"""The groups of entries. Only a key's newest entry in each group is indexed."""
GROUPS = 4

Tags = NDArray[np.uint16]
Places = NDArray[np.uint32]

_AHEAD = 16


@helper
def _tag(key: int) -> int:
    return ((key >> 48) & 0xFFFF) | 1


@helper
def _group(data: Indices, place: int) -> int:
    kind = kind_at(data, place)
    if kind in MESSAGE_KINDS:
        return MESSAGES
    return ALIASES if kind == ALIAS else QUESTIONS if kind == ASKED else NOTES


@kernel
def add(data: Indices, width: int, at: int, tags: Tags, places: Places, waiting: Places) -> int:
    """Enter the surveyed blocks from `at` on. Lists the WAITING notes, and returns how many."""
    mask = len(tags) - 1
    listed = 0
    while at < len(data):
        end = at + HEADER_WORDS + width * block_entries(data, at)
        for place in range(at + HEADER_WORDS, end, width):
            ahead = data[min(place + _AHEAD * width, end - width)] & mask
            prefetch(tags, ahead)
            prefetch(places, ahead)
            if kind_at(data, place) in (PASSED, RETRACTED):  # Only a history reads them.
                continue
            key = data[place]
            slot = key & mask
            while tags[slot] != 0:
                older: Any = np.int64(places[slot])
                is_same_key = tags[slot] == _tag(key) and data[older] == key
                if is_same_key and _group(data, older) == _group(data, place):
                    break
                slot = (slot + 1) & mask
            tags[slot] = _tag(key)
            places[slot] = place
            if kind_at(data, place) == WAITING:
                waiting[listed] = place
                listed += 1
        at += block_words(data, at)
    return listed


@kernel
def find(
    data: Octets, width: int, base: int, tags: Tags, places: Places, keys: Indices, out: Indices
) -> int:
    """Set out[i, group] to the place of keys[i] in that group, plus `base`. Returns the hits.

    An entry with the right tag whose own key is damaged is a hit too, so that it gets noticed.
    """
    as_words = data.view(np.int64)
    mask = len(tags) - 1
    hits = 0
    for i in range(len(keys)):
        prefetch(tags, keys[min(i + _AHEAD, len(keys) - 1)] & mask)
        slot = keys[i] & mask
        while tags[slot] != 0:
            if tags[slot] == _tag(keys[i]) and places[slot] + width <= len(as_words):
                place: Any = np.int64(places[slot])
                if as_words[place] == keys[i] or not is_sound(data, width, place):
                    out[i, _group(as_words, place)] = base + place
                    hits += 1
            slot = (slot + 1) & mask
    return hits
