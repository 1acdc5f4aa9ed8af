"""The features of a message's feature fields: one for each value, salted with the field's name."""

import math
from functools import lru_cache

from xxhash import xxh3_64_intdigest

from stream_nb.messages import Document, Scalar
from stream_nb.text.recipes import salt

_LONGEST_SPELLED = 80
_salt = lru_cache(maxsize=1024)(salt)


def field_features(document: Document) -> dict[int, tuple[str, Scalar]]:
    """Map the hash of each distinct feature to a field's name and value that give it."""
    return {
        xxh3_64_intdigest(key.encode("utf-8", "surrogatepass"), _salt(name)) or 1: (name, value)
        for name, value in document.fields
        if (key := _category(value))
    }


def spell_field(name: str, value: Scalar) -> str:
    """Write a feature as explanations show it.

    >>> spell_field("channel", "SMS"), spell_field("verified", True), spell_field("links", 20)
    ('channel: SMS', 'verified: true', 'links: 16 to 24')
    """
    if isinstance(value, str):
        return f"{name}: {' '.join(value.strip()[:_LONGEST_SPELLED].split())}"
    if isinstance(value, bool):
        return f"{name}: {_category(value)}"
    near, far = _size_range(value)
    return f"{name}: {near:g}" if near == far else f"{name}: {near:g} to {far:g}"


def _category(value: Scalar) -> str:
    """Return what values of one category share, or "" if one is missing. It is stored."""
    if isinstance(value, (str, bool)):
        return str(value).strip().casefold()
    if value != value:
        return ""
    return f"\0{_size_range(value)[0].hex()}"


def _size_range(number: float) -> tuple[float, float]:
    """Return the ends of a number's range, the nearer to 0 first.

    A range starts at each power of two and halfway to the next: 1, 1.5, 2, 3, 4, 6, 8 and so on.
    """
    if not 0 < abs(number) < 1e300:
        limit = math.inf if number > 0 else -math.inf if number else 0.0
        return limit, limit
    fraction, exponent = math.frexp(number)
    quarters = math.trunc(4 * fraction)
    outward = 1 if number > 0 else -1
    return math.ldexp(quarters, exponent - 2), math.ldexp(quarters + outward, exponent - 2)
