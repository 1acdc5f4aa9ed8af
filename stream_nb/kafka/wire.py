"""Packets on a topic: cut into records that a broker takes, and put together again."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from stream_nb.kafka.clients import Fetched, Headers, Producer, Receipt
from stream_nb.state.packet import Packet, pack, unpack, validating

PIECE_BYTES = 900_000
_HEADER_FRAMING = 10


class PieceKey(NamedTuple):
    """The key of a record that holds one piece of a packet. It is stored as a JSON array."""

    tag: list[int] | None
    """Tells packets apart, on a partition where their pieces may be interleaved."""
    place: int
    last: int
    """The place of the packet's last piece."""


class Arrival(NamedTuple):
    """A packet that has been read whole."""

    packet: Packet
    size: int
    end: int
    """The offset after its last record."""


def size_beside_value(key: bytes | None, headers: Headers | None) -> int:
    """The most that a record's key and headers add to its size."""
    sizes = (len(name.encode()) + len(value or b"") for name, value in headers or ())
    return len(key or b"") + sum(size + _HEADER_FRAMING for size in sizes)


def cut(packet: Packet) -> list[bytes]:
    """Pack a packet into pieces of at most `PIECE_BYTES`, copying each byte once."""
    pieces: list[bytes] = []
    pending: list[memoryview] = []
    room = PIECE_BYTES
    for part in (memoryview(part) for part in pack(packet)):
        while len(part) >= room:
            pieces.append(b"".join([*pending, part[:room]]))
            part = part[room:]
            pending = []
            room = PIECE_BYTES
        pending.append(part)
        room -= len(part)
    return [*pieces, b"".join(pending)]


def keyed(pieces: list[bytes], tag: list[int] | None = None) -> Iterator[tuple[bytes, bytes]]:
    """Yield the key and the value of each piece's record."""
    for place, piece in enumerate(pieces):
        yield msgspec.json.encode(PieceKey(tag, place, len(pieces) - 1)), piece


def send(producer: Producer, topic: str, partition: int, pieces: list[bytes]) -> Receipt:
    """Queue a packet's pieces, and return the last one's receipt."""
    return [producer.send(topic, partition, piece, key) for key, piece in keyed(pieces)][-1]


def read_key(key: bytes | None) -> PieceKey:
    """Decode a piece's key. Anything else on the topic is damage."""
    with validating():
        return _decode_key(key or b"")


_decode_key = msgspec.json.Decoder(PieceKey).decode


class Assembler:
    """Puts packets together, from records among which no two packets are interleaved."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def feed(self, fetched: Fetched) -> Iterator[Arrival]:
        """Yield the packets that these records complete."""
        for offset, key, value in zip(fetched.offsets, fetched.keys, fetched.values, strict=True):
            if data := self.add(read_key(key), value):
                yield Arrival(unpack(data), len(data), offset + 1)

    def add(self, key: PieceKey, piece: bytes | None) -> bytes | None:
        """Take one piece. Returns the packet's bytes if that was its last."""
        if key.place != len(self._pieces):  # The packet's beginning has been deleted.
            return None
        self._pieces.append(piece or b"")
        if key.place < key.last:
            return None
        data = b"".join(self._pieces)
        self._pieces = []
        return data
