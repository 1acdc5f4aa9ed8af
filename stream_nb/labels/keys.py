"""Keys: the 64-bit hashes by which the label store knows messages. They are a stored format."""

from collections.abc import Sequence

import numpy as np
import orjson

from stream_nb.jit.compiler import kernel
from stream_nb.jit.types import Indices

_ODD = np.int64(0x5851F42D4C957F2D)
_NEWLINE = ord("\n")
_QUOTE = ord('"')


def id_keys(ids: Sequence[str | int | None]) -> Indices:
    """The key of each id. 7 and "7" have the same one."""
    keys = np.empty(len(ids), np.int64)
    _hash_lines(orjson.dumps(ids, option=orjson.OPT_INDENT_2), keys)
    return keys


def with_tenants(keys: Indices, tenants: Sequence[str | None] | None) -> Indices:
    """The keys of the same ids within their tenants. An id without a tenant keeps its key."""
    if tenants is None:
        return keys
    has_tenant = np.fromiter(map(bool, tenants), bool, len(tenants))
    return np.where(has_tenant, keys * _ODD + id_keys(tenants), keys)


@kernel
def _hash_lines(array: bytes, keys: Indices) -> None:
    """Hash each item of a JSON array that has one to a line, less its quotes."""
    start = 4
    for i in range(len(keys)):
        end = start
        while array[end] != _NEWLINE:
            end += 1
        quoted = array[start] == _QUOTE
        state = np.uint64(0x2545F4914F6CDD1D)
        for at in range(start + quoted, end - (i + 1 < len(keys)) - quoted):
            state = (state ^ np.uint64(array[at])) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
        state *= np.uint64(0xD6E8FEB86659FD93)
        keys[i] = np.int64(state ^ (state >> np.uint64(32)))
        start = end + 3
