"""Keys: the 64-bit hashes by which the label store knows messages. They are a stored format."""

from collections.abc import Sequence

import numpy as np

from stream_nb.jit.compiler import kernel
from stream_nb.jit.types import Indices, Structs
from stream_nb.labels.blocks import ALIAS

_ODD = np.int64(0x5851F42D4C957F2D)
_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x20)} | {
    ord(character): f"\\{letter}"
    for character, letter in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)
}
"""An id is hashed as the UTF-8 of its shortest spelling in JSON, less the quotes."""
_NEWLINE = ord("\n")


def id_keys(ids: Sequence[str | int | None]) -> Indices:
    """The key of each id. 7 and "7" have the same one."""
    spellings = list(map(str, ids))
    joined = "".join(spellings)
    if '"' in joined or "\\" in joined or not joined.isprintable():
        spellings = [spelling.translate(_ESCAPES) for spelling in spellings]
    keys = np.empty(len(ids), np.int64)
    _hash_lines("\n".join([*spellings, ""]).encode(), keys)
    return keys


def with_tenants(keys: Indices, tenants: Sequence[str | None] | None) -> Indices:
    """The keys of the same ids within their tenants. An id without a tenant keeps its key."""
    if tenants is None:
        return keys
    has_tenant = np.fromiter(map(bool, tenants), bool, len(tenants))
    return np.where(has_tenant, keys * _ODD + id_keys(tenants), keys)


def keys_of_tenant(entries: Structs, tenant: str) -> Indices:
    """The keys of a tenant's messages, as the ALIAS notes among some entries give them."""
    aliases = entries[entries["kind"] == ALIAS]
    is_of_tenant = aliases["timestamp"] == aliases["key"] * _ODD + id_keys([tenant])
    keys: Indices = aliases["timestamp"][is_of_tenant]
    return keys


@kernel
def _hash_lines(lines: bytes, keys: Indices) -> None:
    at = 0
    for i in range(len(keys)):
        state = np.uint64(0x2545F4914F6CDD1D)
        while lines[at] != _NEWLINE:
            state = (state ^ np.uint64(lines[at])) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
            at += 1
        state *= np.uint64(0xD6E8FEB86659FD93)
        keys[i] = np.int64(state ^ (state >> np.uint64(32)))
        at += 1
