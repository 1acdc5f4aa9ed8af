"""What the committed blocks of `<app>-recent` say of each message.

The layouts are spelled out here, from docs/formats.md, so that the product cannot vouch for itself.
"""

import struct
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import orjson

from stream_nb.state.packet import unpack

MESSAGE_KINDS = (0, 1, 5, 7)
LABELLED = 2
ON_TRUST = 0x80
HEADER = struct.Struct("<IIq")
ENTRIES = {
    0: struct.Struct("<q16xI2xBB"),
    5: struct.Struct("<q16xI2xBBf4x"),
    6: struct.Struct("<q16xI2xBB8xf4x"),
}
"""By a block's version bits: an entry's key, where its label is, its flags, kind and weight."""


class Lesson(NamedTuple):
    """What a message adds to the plain and the weighted counter of a feature, in 64ths."""

    words: tuple[int, int]
    fields: tuple[int, int]
    tenant: tuple[int, int]
    """Of the copy of each word and field in its tenant's layer."""

    @staticmethod
    @cache
    def of(weight):
        """Unpack the `weight` of an entry."""
        bits = int(weight * 2**24)
        is_private, with_tenant, without_fields = bits & 32, bits & 8, bits & 1
        words = (0, 0) if is_private else (64 - (bits >> 12 & 63), bits >> 18)
        fields = (0, 0) if without_fields else words
        return Lesson(words, fields, (64, bits >> 6 & 63) if with_tenant else (0, 0))


@dataclass(slots=True)
class Kept:
    """A message, as the latest entry under its key has left it."""

    recipe: int
    label: str | None
    is_on_trust: bool
    weight: float


class Recent:
    """Follows the topic. Nothing may have expired from it."""

    def __init__(self, read):
        """`read` returns all the committed records so far, with the new ones at the end."""
        self.messages = defaultdict(list)
        """By partition, in the order of the input."""
        self.records = 0
        self._read = read
        self._by_key = defaultdict(dict)
        self._pieces = defaultdict(list)

    def catch_up(self):
        for record in self._read()[self.records :]:
            self.records += 1
            self._pieces[record.partition].append(record.value)
            _, place, last = orjson.loads(record.key)
            if place == last:
                packet = unpack(b"".join(self._pieces.pop(record.partition)))
                self._apply(packet.arrays["block"].tobytes(), record.partition)

    def _apply(self, block, partition):
        for key, kind, kept in _entries(block):
            if kind in MESSAGE_KINDS:
                self.messages[partition].append(kept)
                self._by_key[partition][key] = kept
            elif kind == LABELLED:
                message = self._by_key[partition][key]
                message.label = kept.label
                message.is_on_trust = kept.is_on_trust
                message.weight = kept.weight


def _entries(block):
    size, count, _ = HEADER.unpack_from(block)
    entry = ENTRIES[size % 8]
    for start in range(HEADER.size, HEADER.size + count * entry.size, entry.size):
        key, label_at, flags, kind, *weight = entry.unpack_from(block, start)
        if not weight:  # Version 1 has it in the place of the flags, and only one recipe.
            weight, flags = [flags / 64], 1
        [length] = struct.unpack_from("<H", block, start + label_at)
        first = start + label_at + 2
        label = block[first : first + length].decode() or None
        yield key, kind, Kept(flags & ~ON_TRUST, label, bool(flags & ON_TRUST), *weight)
