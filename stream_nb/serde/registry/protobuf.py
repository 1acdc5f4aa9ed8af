"""The payload of a Protobuf record: the path to its type in the schema, and then the message."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from stream_nb.errors import InputError, Reason
from stream_nb.messages import Problems
from stream_nb.serde import limits
from stream_nb.serde.registry.descriptors import file_descriptor
from stream_nb.serde.registry.protobuf_size import most_values_a_byte, unpacked_values, varint
from stream_nb.serde.registry.reader import SchemaReader
from stream_nb.serde.registry.schemas import Schema

MAX_NAMED_VALUES = 100_000
"""The most values that one record may hold in the fields that the settings name."""
_MAX_NESTING = 100
_NO_CHOICE = ("UNSPECIFIED", "UNKNOWN", "UNSET")
_STRUCT = "google/protobuf/struct.proto"
_WRITTEN_AS_JSON = {_STRUCT, "google/protobuf/timestamp.proto", "google/protobuf/duration.proto"}


class _Type(NamedTuple):
    """What is needed to read one type of message.

    A field hides any attribute of its name, such as DESCRIPTOR or HasField. So methods are taken
    from the class, and no attribute of a message is used.
    """

    message_class: Any
    unset: dict[str, Any]
    """The value of each field when it is not set."""
    counts_as: int
    """How many values such a message counts as in the limits, without what its fields hold."""


class ProtobufDeserializer(SchemaReader):
    """Reads Protobuf into the values that JSON would give, under the schema's names for fields.

    A field that is not set is null. Where proto3 cannot tell, an empty string and an enum's
    `…UNSPECIFIED` count as not set, while zero and false are values.
    """

    def __init__(self, schema: Schema, referenced: Mapping[str, Schema]) -> None:
        self._top_level = list(file_descriptor(schema, referenced).message_types_by_name.values())
        self._types = _types_within(self._top_level)
        widest = max((len(kind.unset) for kind in self._types.values()), default=0)
        self._harmless_bytes = limits.MAX_VALUES / most_values_a_byte(widest)

    def read(
        self,
        payloads: Sequence[bytes],
        keys: frozenset[str] | None,
        problems: Problems,
        budget: limits.MemoryBudget,
    ) -> list[Mapping[str, Any]]:
        documents: list[Mapping[str, Any]] = []
        for index, payload in enumerate(payloads):
            converter = _Converter(self._types)
            try:
                documents.append(converter.fields(*self._message(payload), keys))
            except InputError as error:
                problems.setdefault(index, error.problem)
                documents.append({})
            else:
                budget.spend(converter.values)
        return documents

    def _message(self, payload: bytes) -> tuple[Any, Any]:
        """Parse a payload, and return its message and that message's descriptor."""
        try:
            descriptor, at = self._descriptor(payload)
            body = payload[at:]
            is_large = len(body) > self._harmless_bytes
            if (
                is_large
                and unpacked_values(body, descriptor, limits.MAX_VALUES) > limits.MAX_VALUES
            ):
                raise InputError(limits.TOO_MANY_VALUES.words, Reason.TOO_LARGE)
            return self._types[descriptor].message_class.FromString(body), descriptor
        except IndexError:
            detail = "it names no type of the schema"
        except DecodeError as error:
            detail = str(error)
        raise InputError(f"the record does not fit its Protobuf schema: {detail}", Reason.MALFORMED)

    def _descriptor(self, payload: bytes) -> tuple[Any, int]:
        """Find a payload's type of message, and the position at which the message starts.

        A payload starts with a count and that many indices. A lone 0 means the first type.
        """
        count, at = _natural(payload, 0)
        if count > _MAX_NESTING:
            raise IndexError
        descriptor = self._top_level[0]
        choices = self._top_level
        for _ in range(count):
            choice, at = _natural(payload, at)
            descriptor = choices[choice]
            choices = descriptor.nested_types
        return descriptor, at


def _natural(payload: bytes, at: int) -> tuple[int, int]:
    """Read a zigzag varint that must be small and not negative, and the position after it."""
    bits, at = varint(payload, at)
    if bits & 1 or bits >> 31:
        raise IndexError
    return bits >> 1, at


def _types_within(descriptors: list[Any]) -> dict[Any, _Type]:
    """Describe these types of message and all that they lead to, by descriptor."""
    types = {}
    waiting = list(descriptors)
    while waiting:
        descriptor = waiting.pop()
        if descriptor in types:
            continue
        unset = {field.name: _unset_value(field) for field in descriptor.fields}
        counts_as = sum(map(_values_in_name, unset))
        types[descriptor] = _Type(GetMessageClass(descriptor), unset, counts_as)
        waiting += descriptor.nested_types
        waiting += [field.message_type for field in descriptor.fields if field.message_type]
    return types


def _values_in_name(name: str) -> int:
    """How many values a field's name or a symbol counts as. A schema can make it very long."""
    return 1 + len(name) // limits.VALUE_BYTES


def _is_repeated(field: Any) -> bool:
    """Whether a field is a list or a map.

    Protobuf 5 has no `is_repeated` and 7 has no `label`, but both give such a field this default.
    """
    return bool(field.default_value == [])


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _unset_value(field: Any) -> Any:
    if _is_repeated(field):
        return {} if _is_map(field) else []
    if field.has_presence or field.default_value in ("", b""):
        return None
    if field.enum_type:
        symbol = field.enum_type.values[0].name
        return None if symbol.upper().endswith(_NO_CHOICE) else symbol
    return field.default_value


class _Converter:
    """Turns one record's values into dicts, lists and scalars, and refuses too many."""

    def __init__(self, types: Mapping[Any, _Type]) -> None:
        self._types = types
        self.values = 0

    def fields(
        self, message: Any, descriptor: Any, keys: frozenset[str] | None = None
    ) -> dict[str, Any]:
        """Convert the fields with these names, or all of them."""
        message_class, unset, counts_as = self._types[descriptor]
        if keys is None:
            self._count(counts_as)
            converted = unset.copy()
        else:
            converted = {key: unset[key] for key in keys if key in unset}
        for field, value in message_class.ListFields(message):
            if (name := field.name) in converted:
                converted[name] = value if type(value) is str else self._field(value, field)
        return converted

    def _field(self, value: Any, field: Any) -> Any:
        if not _is_repeated(field):
            return self._value(value, field)
        self._count(len(value))
        if not _is_map(field):
            return [self._value(item, field) for item in value]
        of_values = field.message_type.fields_by_name["value"]
        keys = list(value)
        if bytes in map(type, keys):  # The parser lets those through in proto2.
            raise InputError(f"a key of {field.name} is not UTF-8", Reason.MALFORMED)
        return {str(key): self._value(value[key], of_values) for key in sorted(keys)}

    def _value(self, value: Any, field: Any) -> Any:
        if field.enum_type:
            symbol = field.enum_type.values_by_number.get(value)
            if not symbol:
                return value
            self._count(_values_in_name(symbol.name) - 1)
            return symbol.name
        descriptor = field.message_type
        if not descriptor:
            return value
        file = descriptor.file.name
        if file == "google/protobuf/wrappers.proto":
            return value.value
        if file not in _WRITTEN_AS_JSON:
            return self.fields(value, descriptor)
        if file == _STRUCT:
            self._count(unpacked_values(value.SerializeToString(), descriptor, MAX_NAMED_VALUES))
        try:
            return json_format.MessageToDict(value)
        except (json_format.Error, ValueError) as error:
            raise InputError(f"{field.name} is not valid: {error}") from None

    def _count(self, values: int) -> None:
        self.values += values
        if self.values > MAX_NAMED_VALUES:
            words = f"the named fields are over the limit of {MAX_NAMED_VALUES:,} values"
            raise InputError(words, Reason.TOO_LARGE)
