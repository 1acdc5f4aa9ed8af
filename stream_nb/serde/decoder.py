"""From records to messages: a column at a time, and value by value only where one is amiss."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import orjson

from stream_nb.errors import InputError
from stream_nb.messages import MAX_RECORD_BYTES, Messages, Records
from stream_nb.serde import fields
from stream_nb.serde.fields import NULL, Errors, describe
from stream_nb.settings import InputSettings

MAX_ID_LENGTH = 1024
MAX_LABEL_BYTES = 200
MAX_COPIED_BYTES = 64 << 10


class Decoder:
    def __init__(self, settings: InputSettings, features: bool = False) -> None:
        self.text_fields = ("features",) if features else settings.text_field or ("text",)
        self.label_field = settings.label_field or "label"
        self.id_field = settings.id_field or "id"
        self._format = settings.format or "json"
        self._text_type = dict if features else str
        self._names = (self.id_field, self.label_field, *self.text_fields)

    def decode(self, records: Records) -> Messages:
        errors, values = dict(records.problems), records.values
        longest = max(map(len, filter(None, values)), default=0)
        if errors or longest > MAX_RECORD_BYTES:
            values = [None if i in errors else value for i, value in enumerate(values)]
            values = _convert(_within_limit, values, errors)

        ids: list[Any]
        if self._format == "json":
            ids, labels, *parts = fields.columns(self._names, values, errors)
            texts, json = self._texts(parts, errors), values
        else:
            texts = _convert(_utf8, values, errors) if self._format == "text" else list(values)
            ids = labels = json = [None] * len(values)
        if records.labels is not None:
            pairs = zip(labels, records.labels, strict=True)
            labels = [beside if own is None else own for own, beside in pairs]

        messages = Messages(
            _ids(ids, records, errors, longest), texts, _labels(labels, errors), json, errors
        )
        if not all(texts):
            self._sort_out_textless(messages, ids, labels)
        for i in errors:
            messages.texts[i] = messages.labels[i] = None
        return messages

    def _texts(self, parts: list[list[Any]], errors: Errors) -> list[Any]:
        for name, texts in zip(self.text_fields, parts, strict=True):
            for i in _other_than({self._text_type, NULL}, texts):
                wanted = describe(self._text_type())
                errors.setdefault(i, f"{name} must be {wanted}, not {describe(texts[i])}")
                texts[i] = None
        if len(parts) == 1:
            return parts[0]
        rows = ([text for text in row if text is not None] for row in zip(*parts, strict=True))
        return ["\n".join(row) if row else None for row in rows]

    def _sort_out_textless(self, messages: Messages, ids: list[Any], labels: list[Any]) -> None:
        """Each is a late label, or an error."""
        names, errors = " or ".join(self.text_fields), messages.errors
        for i, (text, value) in enumerate(zip(messages.texts, messages.json, strict=True)):
            if text is not None or value is None or i in errors:
                continue
            if labels[i] is None and not fields.has(self.label_field, value):
                errors[i] = f"the record has neither {names} nor {self.label_field}"
            elif self._text_type is dict:
                errors[i] = f"a label without {names}: put a row's values in an object of that name"
            elif ids[i] is None or ids[i] == "":
                errors[i] = f"a label without {names} needs the {self.id_field} of a message"
            elif labels[i] is not None and messages.labels[i] is None:
                errors[i] = "the label is empty; to unlearn a message, send null"
            else:
                messages.late.append(i)


def copied_fields(messages: Messages, names: tuple[str, ...]) -> list[Any]:
    """The named fields of each message, as JSON. A message with too much in them is rejected."""

    def encode(row: tuple[Any, ...]) -> orjson.Fragment:
        try:
            encoded = msgspec.json.encode(dict(zip(names, row, strict=True)))
        except RecursionError:
            raise InputError("a field to copy is nested too deep") from None
        if len(encoded) > MAX_COPIED_BYTES:
            raise InputError(f"the fields to copy are over the limit of {MAX_COPIED_BYTES} bytes")
        return orjson.Fragment(encoded)

    errors: Errors = {}
    pairs = zip(messages.json, messages.texts, strict=True)
    found = fields.columns(names, [None if text is None else own for own, text in pairs], errors)
    copies = _convert(encode, list(zip(*found, strict=True)), errors)
    for i, reason in errors.items():
        messages.reject(i, reason)
    return copies


def _convert(function: Callable[[Any], Any], values: Sequence[Any], errors: Errors) -> list[Any]:
    """Apply a function to each value but None. One that it refuses becomes None, and an error."""
    results = []
    for i, value in enumerate(values):
        try:
            results.append(None if value is None else function(value))
        except InputError as error:
            errors.setdefault(i, str(error))
            results.append(None)
    return results


def _other_than(types: set[type], values: Sequence[Any]) -> list[int]:
    if types.issuperset(map(type, values)):
        return []
    return [i for i, value in enumerate(values) if type(value) not in types]


def _within_limit(value: bytes) -> bytes:
    if len(value) > MAX_RECORD_BYTES:
        raise InputError(f"the record is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    return value


def _utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise InputError(f"the record is not UTF-8, at byte {error.start}") from None


def _ids(ids: list[Any], records: Records, errors: Errors, longest_record: int) -> list[Any]:
    named = not _other_than({str}, ids) and all(ids)
    if named and (longest_record <= MAX_ID_LENGTH or max(map(len, ids)) <= MAX_ID_LENGTH):
        return ids
    prefix = records.source.encode(errors="replace").decode() + ":"  # A file's name is any bytes.
    if ids.count(None) < len(ids):
        ids = _convert(_id, ids, errors)
    pairs = zip(ids, records.offsets, strict=True)
    return [f"{prefix}{offset}" if id is None else id for id, offset in pairs]


def _id(value: object) -> str | int | None:
    if type(value) is int and -(2**63) <= value < 2**64:
        return value
    if type(value) is not str:
        raise InputError(f"an id must be a string or a 64-bit integer, not {describe(value)}")
    if len(value) > MAX_ID_LENGTH:
        raise InputError(f"the id is over the limit of {MAX_ID_LENGTH} characters")
    return value or None


def _labels(labels: list[Any], errors: Errors) -> list[str | None]:
    """Clean each distinct label once, unless some are equal across types, as 1 and true are."""
    try:
        distinct, problems = list(set(labels)), Errors()
    except TypeError:  # An array or an object.
        return _convert(clean_label, labels, errors)
    if not _other_than({str, NULL}, distinct) or not _other_than({str, int, NULL}, labels):
        cleaned = _convert(clean_label, distinct, problems)
        if not problems:
            found = dict(zip(distinct, cleaned, strict=True))
            return list(labels if cleaned == distinct else map(found.__getitem__, labels))
    return _convert(clean_label, labels, errors)


def clean_label(value: object) -> str | None:
    """A label as the trimmed string that it stands for; None if that is empty."""
    if isinstance(value, dict | list):
        raise InputError(f"a label must be a string or a number, not {describe(value)}")
    if isinstance(value, bytes):
        value = _utf8(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    label = value.strip() if isinstance(value, str) else str(value).lower()
    if len(label.encode()) > MAX_LABEL_BYTES:
        raise InputError(f"the label is over the limit of {MAX_LABEL_BYTES} bytes")
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in label):
        raise InputError("the label has a control character in it")
    return label or None
