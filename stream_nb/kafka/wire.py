"""Packets on a topic: cut into records that a broker takes, and put together again."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import orjson

from stream_nb.kafka.clients import Fetched, Producer, Receipt
from stream_nb.state.packet import Packet, pack, unpack, validating

PIECE_BYTES = 900_000
_decode_key = msgspec.json.Decoder(tuple[list[int] | None, int, int]).decode


class Key(NamedTuple):
    tag: list[int]
    place: int
    last: int


class Arrival(NamedTuple):
    packet: Packet
    size: int
    end: int
    """The offset after its last record."""


def cut(packet: Packet) -> list[bytes]:
    pieces, held, room = [], list[memoryview](), PIECE_BYTES
    for part in (memoryview(part) for part in pack(packet)):
        while len(part) >= room:
            pieces.append(b"".join([*held, part[:room]]))
            part, held, room = part[room:], [], PIECE_BYTES
        held.append(part)
        room -= len(part)
    return [*pieces, b"".join(held)]


def send(
    writer: Producer, topic: str, partition: int, pieces: list[bytes], tag: object = None
) -> Receipt:
    """Each record's key is [tag, its place, the last one's]. Returns the last record's receipt."""
    for i, piece in enumerate(pieces):
        receipt = writer.send(topic, partition, piece, orjson.dumps([tag, i, len(pieces) - 1]))
    return receipt


class Assembler:
    """For a partition on which no two packets' committed records are interleaved."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def feed(self, fetched: Fetched) -> Iterator[Arrival]:
        for offset, key, value in zip(fetched.offsets, fetched.keys, fetched.values, strict=True):
            if data := self.add(read_key(key), value):
                yield Arrival(unpack(data), len(data), offset + 1)

    def add(self, key: Key, piece: bytes | None) -> bytes | None:
        if key.place != len(self._pieces):  # The packet's beginning has been deleted.
            return None
        self._pieces.append(piece or b"")
        if key.place < key.last:
            return None
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def read_key(key: bytes | None) -> Key:
    with validating():
        tag, place, last = _decode_key(key or b"")
    return Key(tag or [], place, last)
