"""Hashes of feature names and values that are the same in every process.

A model keeps only these hashes, so they are a stored format.
"""

import functools
import math
import struct
from collections.abc import Hashable, Iterable
from decimal import Decimal

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.errors import InputError, StateError

_PROBE = ("é", b"b", 3, 0.5, None, frozenset("ab"), ("name",))


@functools.lru_cache(maxsize=1 << 16)
def hash_key(key: Hashable) -> int:
    """A hash from 1 to 2**63, so that two can be added. Equal keys, like 1 and 1.0, share it."""
    return xxh3_64_intdigest(_spell(key)) >> 1 or 1


def hashing_fingerprint() -> str:
    """Changes if any kind of key is hashed differently. It is stored with each model of rows."""
    return f"{hash_key(_PROBE):x}"


def check_hashing(fingerprint: str) -> None:
    """Refuse a model whose keys were hashed another way: it would seem to know no feature."""
    if fingerprint != hashing_fingerprint():
        raise StateError(
            "this model's feature names were hashed by another version of stream-nb: "
            "use that version, or train it again"
        )


def _spell(key: object) -> bytes:
    """A key as bytes, which start with a letter for its kind."""
    if isinstance(key, np.generic):
        key = key.item()
    if isinstance(key, str):
        return b"s" + key.encode(errors="surrogatepass")
    if isinstance(key, bytes):
        return b"b" + key
    if isinstance(key, tuple):
        return b"t" + _pack(map(hash_key, key))
    if isinstance(key, frozenset):
        return b"f" + _pack(sorted(map(hash_key, key)))
    if isinstance(key, float | Decimal) and not math.isfinite(key):
        raise InputError(f"{key} cannot name a feature or a category")
    if hasattr(key, "as_integer_ratio"):
        return b"n%x/%x" % key.as_integer_ratio()
    if type(key).__repr__ is object.__repr__:
        raise InputError(f"a {type(key).__name__} is not the same in every process; use a string")
    return b"r" + _spell(repr(key))


def _pack(hashes: Iterable[int]) -> bytes:
    return b"".join(struct.pack("<Q", value) for value in hashes)
