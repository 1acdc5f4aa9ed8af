"""Records that are JSON objects. Fields that nobody named are passed over, and never built."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from stream_nb.errors import InputError, Reason, SettingsError
from stream_nb.messages import Problems
from stream_nb.serde import paths
from stream_nb.serde.deserializer import Columns, Deserializer, Values
from stream_nb.serde.limits import MAX_VALUES, TOO_MANY_VALUES
from stream_nb.serde.values import describe

_FAULTS = (ValueError, RecursionError, TypeError)
_FRAME_BYTES = 5  # A schema registry's framing: a zero, and the schema's id.
_HARMLESS_BYTES = 2 * MAX_VALUES  # No value is written in fewer than two.
_decode_whole = msgspec.json.Decoder(dict[str, Any]).decode


class JsonDeserializer(Deserializer):
    """Reads one JSON object from each record."""

    def parse(self, value: bytes) -> Mapping[str, Any]:
        if len(value) > _HARMLESS_BYTES and _count_values(value) > MAX_VALUES:
            raise InputError(TOO_MANY_VALUES.words, TOO_MANY_VALUES.reason)
        try:
            return _decode_whole(value)
        except _FAULTS as error:
            raise _explained(value, error) from None

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        if sum(map(len, filter(None, values))) > _HARMLESS_BYTES:
            values = _within_limit(values, names, problems)
        reader = _reader_of(names)
        rows: list[Any] = []
        parsed = map(reader.decode, values)
        while len(rows) < len(values):
            try:
                rows.extend(parsed)
            except _FAULTS as error:  # `parsed` goes on with the next record.
                if (value := values[len(rows)]) is not None:
                    problems.setdefault(len(rows), _explained(value, error).problem)
                rows.append(reader.empty)

        def top_level(key: str) -> list[Any]:
            return list(map(reader.getters[key], rows))

        return {name: paths.column(name, top_level) for name in names}


class _Reader(NamedTuple):
    """Decodes only some top-level keys, into a struct that is made for them."""

    decode: Callable[[Any], Any]
    getters: dict[str, Callable[[Any], Any]]
    empty: Any


@lru_cache(maxsize=32)
def _reader_of(names: tuple[str, ...], kind: Any = Any) -> _Reader:
    slots = {f"field{i}": key for i, key in enumerate(paths.top_level_keys(names))}
    fields = [(slot, kind, paths.ABSENT) for slot in slots]
    try:
        row = msgspec.defstruct("Row", fields, rename=slots, gc=False)
    except ValueError:
        raise SettingsError(
            f"a field's name cannot have a quote, a backslash or a control character: {names}"
        ) from None
    getters: dict[str, Any] = {key: attrgetter(slot) for slot, key in slots.items()}
    return _Reader(msgspec.json.Decoder(row).decode, getters, row())


def _within_limit(values: Values, names: tuple[str, ...], problems: Problems) -> Values:
    """Return the records, with None for each whose named fields hold too many values."""
    if max(map(len, filter(None, values))) <= _HARMLESS_BYTES:
        return values
    unparsed = _reader_of(names, msgspec.Raw)
    usable = list(values)
    for index, value in enumerate(values):
        if not value or len(value) <= _HARMLESS_BYTES:
            continue
        try:
            named = msgspec.structs.astuple(unparsed.decode(value))
        except _FAULTS as error:
            problems.setdefault(index, _explained(value, error).problem)
            usable[index] = None
            continue
        if sum(_count_values(bytes(field)) for field in named if field) > MAX_VALUES:
            problems.setdefault(index, TOO_MANY_VALUES)
            usable[index] = None
    return usable


def _count_values(text: bytes) -> int:
    """Count the values in JSON without building any: the commas and brackets outside strings."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    others = bytes(set(range(256)) - set(b'",[{'))
    is_quote = np.frombuffer(unescaped.translate(None, others), np.uint8) == ord('"')
    is_in_string = np.logical_xor.accumulate(is_quote)
    is_in_string |= is_quote
    return len(is_in_string) - int(np.count_nonzero(is_in_string))


def _explained(value: bytes, error: Exception) -> InputError:
    """Say what is wrong with a record. orjson tells that better than msgspec does."""
    if isinstance(error, RecursionError):
        return InputError("the record is over the depth limit of nested JSON", Reason.TOO_LARGE)
    if len(value) >= _FRAME_BYTES and value[0] == 0:
        words = "the record is in a schema registry's framing, not JSON: give --schema-registry URL"
        return InputError(words, Reason.MALFORMED)
    if len(value) > _HARMLESS_BYTES:  # orjson would build all of it.
        return InputError(f"the record is not a valid JSON object: {error}", Reason.MALFORMED)
    try:
        document = orjson.loads(value)
    except orjson.JSONDecodeError as fault:
        return InputError(f"the record is not valid JSON: {fault}", Reason.MALFORMED)
    if type(document) is not dict:
        words = f"a record must be a JSON object, not {describe(document)}"
        return InputError(words, Reason.MALFORMED)
    return InputError(f"the record is not valid JSON: {error}", Reason.MALFORMED)
