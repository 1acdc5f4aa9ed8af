"""The byte layout of everything stored: snapshots, journal entries and recent messages.

    magic (4) | format version (4) | header size (8) | JSON header | arrays | XXH3 checksum (8)

Numbers are little-endian. The header and each array are padded to a multiple of 8 bytes.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
import numpy as np
import orjson
import xxhash
from numpy.typing import ArrayLike

from stream_nb.errors import DamagedError, StateError
from stream_nb.state.migrations import FORMAT_VERSION, Arrays, upgrade

MAGIC = b"SNB\x00"
_PREAMBLE = struct.Struct("<4sIQ")
CHECKSUM_SIZE = 8

Bytes = bytes | memoryview
NONSENSE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading raises where the bytes are not what they should be."""

Header = TypeVar("Header", bound=msgspec.Struct)


class Packet(NamedTuple):
    """A JSON header and named arrays, in today's format.

    Several parts of the program may add to one header: a snapshot has the model's keys and the
    stream's position. Each part declares its keys as a `msgspec.Struct`, and reads only those.
    """

    meta: dict[str, Any]
    arrays: Arrays

    @classmethod
    def of(cls, header: msgspec.Struct, arrays: Arrays | None = None) -> Self:
        """A new packet, whose header has the fields of `header` as its keys."""
        return cls(msgspec.to_builtins(header), arrays or {})

    def with_header(self, header: msgspec.Struct) -> "Packet":
        """This packet, with the fields of `header` added to its keys."""
        return Packet(self.meta | msgspec.to_builtins(header), self.arrays)

    def header(self, kind: type[Header]) -> Header:
        """Read the keys that `kind` declares. One that is missing or ill-typed is damage."""
        with validating():
            return msgspec.convert(self.meta, kind)


def pack(packet: Packet) -> list[Bytes]:
    """Lay a packet out, in pieces, so that large arrays are written without being copied."""
    arrays = {name: np.ascontiguousarray(array) for name, array in packet.arrays.items()}
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = orjson.dumps({"meta": packet.meta, "arrays": layout})
    header += b" " * (-len(header) % 8)
    pieces: list[Bytes] = [_PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(header)) + header]
    for array in arrays.values():
        pieces += [array.reshape(-1).view(np.uint8).data, bytes(-array.nbytes % 8)]
    checksum = xxhash.xxh3_64()
    for piece in pieces:
        checksum.update(piece)
    return [*pieces, checksum.digest()]


def unpack(data: Bytes) -> Packet:
    """Check and open packed bytes of any version so far. The arrays are read-only views of them."""
    view = memoryview(data)
    if len(view) < _PREAMBLE.size + CHECKSUM_SIZE or view[: len(MAGIC)] != MAGIC:
        raise DamagedError("it was not written by stream-nb")
    body = view[:-CHECKSUM_SIZE]
    if xxhash.xxh3_64_digest(body) != view[-CHECKSUM_SIZE:]:
        raise DamagedError("it fails its checksum")
    _, version, header_size = _PREAMBLE.unpack_from(body)
    if version > FORMAT_VERSION:
        raise StateError(f"format version {version} needs a newer stream-nb: upgrade it")
    with validating():
        require(version >= 1)
        at = _PREAMBLE.size + header_size
        header = orjson.loads(body[_PREAMBLE.size : at])
        arrays = {}
        for name, (dtype, shape) in header["arrays"].items():
            require(np.dtype(dtype).kind in "uif" and min(shape, default=0) >= 0)
            arrays[name] = np.frombuffer(body, dtype, math.prod(shape), at).reshape(shape)
            at += arrays[name].nbytes + -arrays[name].nbytes % 8
        require(at == len(body) and header_size % 8 == 0)
        packet = Packet(dict(header["meta"]), arrays)
        upgrade(version, *packet)
        return packet


@contextmanager
def validating() -> Iterator[None]:
    """Report as damage whatever goes wrong in making sense of a packet."""
    try:
        yield
    except (*NONSENSE, SyntaxError) as error:
        raise DamagedError(f"its contents make no sense ({error})") from error


def require(condition: object) -> None:
    """Report damage unless something that was read holds true."""
    if not condition:
        raise DamagedError("its contents do not agree with each other")


def in_range(numbers: ArrayLike, least: float, most: float) -> bool:
    """Whether all are in a range. NaN is in none."""
    values = np.asarray(numbers)
    return not values.size or least <= values.min().item() <= values.max().item() <= most
