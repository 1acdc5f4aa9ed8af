"""Packets on a topic: cut into records that a broker takes, and put together again."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from stream_nb.errors import DamagedError
from stream_nb.kafka.clients import Fetched, Headers, Producer, Receipt
from stream_nb.state.packet import MAGIC, Packet, pack, unpack, validating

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


def is_piece(key: bytes | None, value: bytes | None) -> bool:
    """Whether a record is part of a packet: it has a piece's key, or opens as a packet does."""
    try:
        read_key(key)
    except DamagedError:
        return (value or b"").startswith(MAGIC)
    return True


def read_key(key: bytes | None) -> PieceKey:
    """Decode a piece's key. One that cannot be decoded is damage."""
    with validating():
        return _decode_key(key or b"")


_decode_key = msgspec.json.Decoder(PieceKey).decode


def damaged(fetched: Fetched, offset: int, cause: object) -> DamagedError:
    """The error for one of an app's own records that cannot be read."""
    place = f"offset {offset} of partition {fetched.partition} of {fetched.topic}"
    return DamagedError(f"the record at {place} is damaged: {cause}")


class Assembler:
    """Puts packets together, from records among which no two packets are interleaved."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def feed(self, fetched: Fetched) -> Iterator[Arrival]:
        """Yield the packets that these records complete."""
        for offset, key, value in zip(fetched.offsets, fetched.keys, fetched.values, strict=True):
            try:
                piece_key = read_key(key)
                if self._pieces and piece_key.place != len(self._pieces):
                    raise DamagedError("a piece before it is missing")
                data = self.add(piece_key, value)
                arrival = Arrival(unpack(data), len(data), offset + 1) if data is not None else None
            except DamagedError as error:
                raise damaged(fetched, offset, error) from None
            if arrival:
                yield arrival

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
