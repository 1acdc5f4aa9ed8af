"""What a field's value may be, as an id, a label, a tenant, a text, a feature field or a vector.

Each `clean_` function takes one value that is not null, and raises InputError if it is bad.
"""

import math
from contextlib import suppress
from numbers import Real

import numpy as np
import orjson

from stream_nb.errors import InputError, Reason
from stream_nb.messages import Scalar
from stream_nb.serde.paths import Items
from stream_nb.text.signs import MAX_VECTOR_LENGTH, are_signs, signs_of

MAX_ID_LENGTH = 1024
MAX_LABEL_BYTES = 200
MAX_FIELD_ITEMS = 1000

_LEAST_INTEGER = -(2**63)
_GREATEST_INTEGER = 2**64 - 1
_TYPE_NAMES = {
    dict: "an object",
    list: "an array",
    Items: "an array",
    str: "a string",
    bytes: "bytes",
    bool: "a boolean",
    type(None): "null",
}


def describe(value: object) -> str:
    """Name a value's type as JSON does, for an error's words."""
    return _TYPE_NAMES.get(type(value), "a number")


def clean_id(value: object, what: str = "an id") -> str | int | None:
    """Return an id as it was written, or None if it is empty."""
    value = _single(value)
    if type(value) is int and _LEAST_INTEGER <= value <= _GREATEST_INTEGER:
        return value
    if type(value) is not str:
        raise InputError(f"{what} must be a string or a 64-bit integer, not {describe(value)}")
    if len(value) > MAX_ID_LENGTH:
        noun = what.partition(" ")[2]
        words = f"the {noun} is over the limit of {MAX_ID_LENGTH} characters"
        raise InputError(words, Reason.TOO_LARGE)
    return value or None


def clean_tenant(value: object) -> str | None:
    """Return a tenant's name, or None if it is empty. As with ids, 7 and "7" are the same."""
    name = clean_id(value, "a tenant")
    return None if name is None else str(name)


def clean_reporter(value: object) -> str | None:
    """Return a reporter's name, or None if it is empty. As with ids, 7 and "7" are the same."""
    name = clean_id(value, "a reporter")
    return None if name is None else str(name)


def is_trusted(value: object) -> bool:
    """Read the field that marks a trusted label. A table has it as a word or a digit."""
    value = _single(value)
    word = str(value).strip().lower() if type(value) in (bool, int, str) else None
    if word not in ("true", "1", "false", "0", ""):
        raise InputError(f"the trusted field must be true or false, not {describe(value)}")
    return word in ("true", "1")


def clean_label(value: object) -> str | None:
    """Return the trimmed string that a label stands for, or None if that is empty."""
    value = _single(value)
    if isinstance(value, dict | list):
        raise InputError(f"a label must be a string or a number, not {describe(value)}")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    label = value.strip() if isinstance(value, str) else str(value).lower()
    if len(label.encode()) > MAX_LABEL_BYTES:
        words = f"the label is over the limit of {MAX_LABEL_BYTES} bytes"
        raise InputError(words, Reason.TOO_LARGE)
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in label):
        raise InputError("the label has a control character in it")
    return label or None


def clean_text(name: str, value: object, *, is_mail: bool = False) -> str | bytes:
    """Return the text under a name. Bytes are read as UTF-8, unless they are a raw mail."""
    if type(value) is str or (is_mail and type(value) is bytes):
        return value
    if type(value) is bytes:
        return _utf8(value)
    if type(value) is Items:
        return "\n".join(str(clean_text(name, item)) for item in value)
    raise InputError(f"{name} must be a string, not {describe(value)}")


def clean_feature(name: str, value: object) -> tuple[tuple[str, Scalar], ...]:
    """Return a feature field as pairs of its name and each value. Null and NaN are left out."""
    items = value if isinstance(value, list | tuple) else [value]
    if type(value) is Items:  # Such as `posts.*.tags`, in which each item is a list again.
        items = [inner for item in items for inner in (item if type(item) is list else [item])]
    if len(items) > MAX_FIELD_ITEMS:
        raise InputError(f"{name} is over the limit of {MAX_FIELD_ITEMS} items", Reason.TOO_LARGE)
    scalars = (_scalar(name, item) for item in items)
    return tuple((name, scalar) for scalar in scalars if scalar is not None)


class Signs(bytes):
    """Stands for a vector whose signs are known already."""


def clean_vector(name: str, value: object) -> bytes:
    """Return the signs of an array of numbers, which a table's cell has as JSON text."""
    if type(value) is Signs and are_signs(value):
        return bytes(value)
    if type(value) is str:
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value)
    if not isinstance(value, list | tuple):
        raise InputError(f"{name} must be an array of numbers, not {describe(value)}")
    if len(value) > MAX_VECTOR_LENGTH:
        words = f"{name} is over the limit of {MAX_VECTOR_LENGTH} numbers"
        raise InputError(words, Reason.TOO_LARGE)
    kinds = set(map(type, value))
    if bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        with suppress(OverflowError):
            vector = np.array(value, np.float64)
            if vector.any() and np.isfinite(vector).all():
                return signs_of(vector)
    raise InputError(f"{name} must have only finite numbers, and some that are not 0")


def _scalar(name: str, item: object) -> Scalar | None:
    if type(item) is int and not _LEAST_INTEGER <= item <= _GREATEST_INTEGER:
        return str(item)  # No amount is so large: it is a name.
    if isinstance(item, float):
        return item if math.isfinite(item) else None
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if item is None or isinstance(item, str | int):
        return item
    allowed = "a string, a number, a boolean or a list of them"
    raise InputError(f"{name} must be {allowed}, and has {describe(item)}")


def _single(value: object) -> object:
    """Unwrap what stands for one value: the only item that `*` found, or a string's bytes."""
    if type(value) is Items and len(value) == 1:
        value = value[0]
    return _utf8(value) if isinstance(value, bytes) else value


def _utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        words = f"the record is not UTF-8, at byte {error.start}"
        raise InputError(words, Reason.MALFORMED) from None
