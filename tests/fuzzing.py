"""What the fuzz tests share: ways to damage and forge input, and a seeded loop."""

import bisect
import copy
import functools
import random
import shutil

import msgspec
import numpy as np
import pytest

from stream_nb.errors import StreamNBError
from stream_nb.models.counting.arrays import VARIANTS
from stream_nb.state.packet import Packet, pack, unpack

with_effort = pytest.mark.parametrize("effort", [1, pytest.param(20, marks=pytest.mark.slow)])
"""Gives a test the number by which to multiply its runs."""

NUMBERS = [0, 1, -1, 2, 0.5, -0.5, 1001, 2**31, 2**62 - 1, 2**63 - 1, -(2**63), 2**64 - 1]
NUMBERS += [2**45, 5e-324, 1e-300, 1e18, 1e100, 1e200, 1.7e308, -1e18, -1.7e308]
JUNK = [None, True, "", "nan", "ham", "HAM", "a\nb", [], [[]], [0], {}, {"ham": 0}, *VARIANTS]


def accepted_share(case, runs, folder):
    """Call `case(pick, folder)` for each seed, and return the share that raised no StreamNBError.

    Assert on the share: a parser that refused everything would otherwise pass.
    """
    accepted = 0
    for seed in range(runs):
        scratch = folder / str(seed)  # A failure's folder names its seed.
        scratch.mkdir()
        try:
            case(random.Random(seed), scratch)
            accepted += 1
        except StreamNBError:
            pass
        shutil.rmtree(scratch)
    return accepted / runs


def mutated_json(pick, value):
    if not isinstance(value, list | dict) or not value or pick.random() < 0.1:
        return copy.deepcopy(pick.choice(pick.choice([NUMBERS, JUNK])))
    key = pick.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if pick.random() < 0.1:
        del value[key]
    else:
        value[key] = mutated_json(pick, value[key])
    return value


def mutated_array(pick, array):
    array, how = array.copy(), pick.randrange(9)
    with np.errstate(all="ignore"):
        if how < 5 and array.size:
            where = pick.choice([slice(None), pick.randrange(array.size)])
            number = pick.choice([*NUMBERS, np.nan, np.inf, array.flat[0]])
            array.flat[where] = np.array(number).astype(array.dtype)
            return array
        if how == 5:
            return array.astype(pick.choice(["u1", "i8", "u8", "f2", "f4", "f8", ">i8", ">f8"]))
    vast = np.zeros((0, 2**40), array.dtype)
    if how == 6 or not array.size:
        return pick.choice([vast, vast.T])
    return pick.choice([array[1:], array[..., :1], array[..., None], array.T, array.ravel()])


def mutated_bytes(pick, data):
    data = bytearray(data)
    for _ in range(pick.randint(1, 3)):
        at, size = pick.randrange(len(data) + 1), pick.choice([1, 1, 1, 4, 8, 64])
        put = pick.choice([pick.randbytes(size), bytes(size), b"\xff" * size, b"\1"])
        data[at : at + len(put) if pick.random() < 0.9 else None] = put
    return bytes(data)


def resealed(packet):
    return unpack(b"".join(pack(packet)))


def forged(pick, packet):
    """A packet with a sound checksum, and a change or two."""
    meta, arrays = resealed(packet)
    for _ in range(pick.choice([1, 1, 2])):
        if arrays and pick.random() < 0.5:
            name = pick.choice(list(arrays))
            arrays[name] = mutated_array(pick, arrays[name])
        else:
            meta = found if isinstance(found := mutated_json(pick, meta), dict) else {}
    return resealed(Packet(meta, arrays))


BITS = [
    *"\n\t\0@£ﷺ㌀ßİ\u0301\u200d\ud800한中😀<>",
    *["\n\n", "\r\n", "www.", "http://", ".com", "1,5", "&#x110000;", "<p>", "<a", "</", "<!--"],
    *["<table>", "<svg>", "<select>", "<template>", "<frameset>", "<style>"],
    *[" ", ' href="', " style=", "'", '"', ";", "=", "=?", "?=", "=?utf-16?b?2A==?=", "=?x?q?=F?="],
    *["\nContent-Type: ", "multipart/alternative", "multipart/digest", "message/rfc822"],
    *["message/delivery-status", "text/html", "; boundary=b", "\n--b\n", "\n--b--\n", "; name*="],
    *["; charset*0*=", "; charset*=", "utf-16''%ff", "; charset=", "iso-2022-kr", "\nSubject: "],
    *["\nContent-Transfer-Encoding: ", "base64", "quoted-printable", "x-uue", "\nbegin 644 a\n"],
]
HEADS = ["", "Content-Type: text/html\n\n", "Content-Type: multipart/mixed; boundary=b\n\n--b"]


def any_text(pick):
    def bit():
        if pick.random() < 0.8:
            return pick.choice(BITS)
        return chr(pick.randrange(pick.choice([0x80, 0x3400, 0x20000, 0x110000])))

    bits = (bit() * pick.choice([1] * 30 + [3, 300]) for _ in range(pick.randrange(40)))
    return pick.choice(HEADS) + "".join(bits)


def nested(field, depth):
    return b'{"text": "a", "%b": %b}' % (field.encode(), b"[" * depth + b"]" * depth)


@functools.cache
def depths_around_the_limit():
    """Depths of `nested` around the deepest that can be parsed, which varies by Python."""

    def is_too_deep(depth):
        try:
            msgspec.json.decode(nested("a", depth))
        except RecursionError:
            return True
        return False

    limit = bisect.bisect(range(10**6), False, key=is_too_deep)
    return [*range(limit - 60, limit + 70), 10**6]
