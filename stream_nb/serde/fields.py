"""Named fields of JSON records, read without building the rest of each object."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import orjson

from stream_nb.errors import SettingsError

Errors = dict[int, str]
"""Why a record cannot be used, by its index."""
Values = Sequence[bytes | None]

NULL = type(None)
_JSON_TYPES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "a boolean",
    NULL: "null",
}


def columns(
    names: tuple[str, ...], values: Values, errors: Errors, absent: object = None
) -> list[list[Any]]:
    """Each named field of each record. A dot in a name may lead into a nested object."""
    shape, decode, getters = _reader(names, absent)
    rows = _parse(decode, values, errors, shape())
    return [_column(rows, getters, name, absent) for name in names]


def has(name: str, value: bytes) -> bool:
    """Whether a record has a field, if only as null."""
    return columns((name,), [value], {}, absent=...)[0][0] is not ...


def documents(values: Values, errors: Errors) -> list[dict[str, Any]]:
    """Each record whole. An error, or a tombstone, is an empty one."""
    return _parse(msgspec.json.Decoder(dict[str, Any]).decode, values, errors, {})


def describe(value: object) -> str:
    return _JSON_TYPES.get(type(value), "a number")


@lru_cache(maxsize=32)
def _reader(names: tuple[str, ...], absent: object) -> tuple[Any, Any, dict[str, Any]]:
    keys = dict.fromkeys(key for name in names for key in (name, name.partition(".")[0]))
    slots = {f"field{i}": key for i, key in enumerate(keys)}
    try:
        shape = msgspec.defstruct("Row", [(s, Any, absent) for s in slots], rename=slots, gc=False)
    except ValueError:
        raise SettingsError(
            f"a field's name cannot have a quote, a backslash or a control character: {names}"
        ) from None
    getters = {key: attrgetter(slot) for slot, key in slots.items()}
    return shape, msgspec.json.Decoder(shape).decode, getters


def _column(rows: list[Any], getters: dict[str, Any], name: str, absent: object) -> list[Any]:
    first, *steps = name.split(".")
    if not steps:
        return list(map(getters[name], rows))
    nested = list(map(getters[first], rows))
    for step in steps:
        nested = [own.get(step, absent) if type(own) is dict else absent for own in nested]
    pairs = zip(map(getters[name], rows), nested, strict=True)
    return [inner if flat is absent else flat for flat, inner in pairs]


def _parse(decode: Callable[[Any], Any], values: Values, errors: Errors, empty: Any) -> list[Any]:
    rows: list[Any] = []
    parsed = map(decode, values)
    while len(rows) < len(values):
        try:
            rows.extend(parsed)
        except (ValueError, RecursionError, TypeError) as error:  # `parsed` goes on after it.
            if (value := values[len(rows)]) is not None:
                errors.setdefault(len(rows), _problem(value, error))
            rows.append(empty)
    return rows


def _problem(value: bytes, error: Exception) -> str:
    """orjson tells a fault better: msgspec calls half of an emoji truncated input."""
    if isinstance(error, RecursionError):
        return "the record is over the depth limit of nested JSON"
    try:
        found = orjson.loads(value)
    except orjson.JSONDecodeError as fault:
        return f"the record is not valid JSON: {fault}"
    if type(found) is not dict:
        return f"a record must be a JSON object, not {describe(found)}"
    return f"the record is not valid JSON: {error}"
