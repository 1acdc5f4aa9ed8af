"""The payload of a Protobuf record: the path to its type in the schema, and then the message."""

from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from stream_nb.errors import InputError, Reason
from stream_nb.messages import Problems
from stream_nb.serde import paths
from stream_nb.serde.deserializer import Columns, Deserializer, Values
from stream_nb.serde.registry.client import Schema
from stream_nb.serde.registry.descriptors import file_descriptor

MAX_VALUES = 100_000
"""The most that the named fields of one record may hold."""
_MAX_NESTING = 100
_NO_CHOICE = ("UNSPECIFIED", "UNKNOWN", "UNSET")
_WRITTEN_AS_JSON = {f"google/protobuf/{name}.proto" for name in ("struct", "timestamp", "duration")}


class ProtobufDeserializer(Deserializer):
    """Gives the values that JSON would, under the names that the schema gives its fields.

    A field that is not set is null. Where proto3 cannot tell, an empty string and an enum's
    `…UNSPECIFIED` count as not set, while zero and false are values.
    """

    def __init__(self, schema: Schema, referenced: Mapping[str, Schema]) -> None:
        self._types = list(file_descriptor(schema, referenced).message_types_by_name.values())

    def parse(self, value: bytes) -> Mapping[str, Any]:
        message = self._message(value)
        return _Converter().fields(message, message.DESCRIPTOR.fields_by_name)

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        keys = {name.partition(".")[0] for name in names}
        documents: list[Mapping[str, Any]] = []
        for index, value in enumerate(values):
            try:
                message = self._message(value or b"")
                documents.append(_Converter().fields(message, keys))
            except InputError as error:
                problems.setdefault(index, error.problem)
                documents.append({})
        return paths.columns(documents, names)

    def _message(self, payload: bytes) -> Any:
        """The payload starts with a count and that many indices. A lone 0 means the first type."""
        try:
            count, at = _natural(payload, 0)
            if count > _MAX_NESTING:
                raise IndexError
            descriptor = self._types[0]
            choices = self._types
            for _ in range(count):
                choice, at = _natural(payload, at)
                descriptor = choices[choice]
                choices = descriptor.nested_types
            return GetMessageClass(descriptor).FromString(payload[at:])
        except IndexError:
            detail = "it names no type of the schema"
        except DecodeError as error:
            detail = str(error)
        raise InputError(f"the record does not fit its Protobuf schema: {detail}", Reason.MALFORMED)


def _natural(payload: bytes, at: int) -> tuple[int, int]:
    """Read a zigzag varint that must be small and not negative, and the position after it."""
    bits = 0
    for length in range(3):
        bits |= (payload[at + length] & 0x7F) << 7 * length
        if payload[at + length] < 0x80:
            break
    if bits & 1 or payload[at + length] >= 0x80:
        raise IndexError
    return bits >> 1, at + length + 1


class _Converter:
    """Turns one record's values into dicts, lists and scalars, and refuses too many."""

    def __init__(self) -> None:
        self._left = MAX_VALUES

    def fields(self, message: Any, keys: Iterable[str]) -> dict[str, Any]:
        known = message.DESCRIPTOR.fields_by_name
        return {key: self._field(message, known[key]) for key in keys if key in known}

    def _field(self, message: Any, field: Any) -> Any:
        self._count()
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            of_values = field.message_type.fields_by_name["value"]
            return {str(key): self._value(value[key], of_values) for key in sorted(value)}
        if field.is_repeated:
            return [self._value(item, field) for item in value]
        if field.has_presence:
            return self._value(value, field) if message.HasField(field.name) else None
        converted = self._value(value, field)
        is_no_choice = field.enum_type and not value and converted.upper().endswith(_NO_CHOICE)
        return None if is_no_choice or converted in ("", b"") else converted

    def _value(self, value: Any, field: Any) -> Any:
        self._count()
        if field.enum_type:
            symbol = field.enum_type.values_by_number.get(value)
            return symbol.name if symbol else value
        if not field.message_type:
            return value
        file = field.message_type.file.name
        if file == "google/protobuf/wrappers.proto":
            return value.value
        if file in _WRITTEN_AS_JSON:
            try:
                return json_format.MessageToDict(value)
            except (json_format.Error, ValueError) as error:
                raise InputError(f"{field.name} is not valid: {error}") from None
        return self.fields(value, field.message_type.fields_by_name)

    def _count(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise InputError(f"the record has over {MAX_VALUES:,} values", Reason.TOO_LARGE)
