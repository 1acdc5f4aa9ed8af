"""Records as they arrive, and the messages that they decode to."""

import base64
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple

import orjson

from stream_nb.errors import InputError
from stream_nb.settings import InputSettings

MAX_RECORD_BYTES = 32 << 20
MAX_ID_LENGTH = 1024
MAX_LABEL_BYTES = 200
MAX_COPIED_BYTES = 64 << 10
MAX_CLASSES = 1000

_NULL = type(None)
_JSON_TYPES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "a boolean",
    _NULL: "null",
}


@dataclass(slots=True)
class Records:
    """A run of raw records from one partition, file or request, as parallel columns."""

    values: Sequence[bytes | None]
    """None is a tombstone."""
    offsets: Sequence[int]
    """Kafka offsets, or line numbers from 1."""
    partition: int = 0
    source: str = "0"
    """A message without an id is called `source:offset`."""
    timestamps: Sequence[int] | None = None
    """In milliseconds. None means now."""
    labels: Sequence[str | bytes | None] | None = None
    """Labels that came beside the values: in a header, or as a folder's name."""
    problems: dict[int, str] = field(default_factory=dict)
    """Why the reader could not use a record, by its index."""
    origin: str = ""
    """Starts each error's reason, if the records are not the input's own."""

    def rejections(self, errors: dict[int, str]) -> list["Rejection"]:
        return [
            Rejection(
                self.origin + reason, self.partition, int(self.offsets[i]), self.values[i] or b""
            )
            for i, reason in sorted(errors.items())
        ]

    def sliced(self, start: int, stop: int) -> "Records":
        if start == 0 and stop >= len(self.values):
            return self
        return replace(
            self,
            values=self.values[start:stop],
            offsets=self.offsets[start:stop],
            timestamps=self.timestamps and self.timestamps[start:stop],
            labels=self.labels and self.labels[start:stop],
            problems={i - start: why for i, why in self.problems.items() if start <= i < stop},
        )


@dataclass(slots=True)
class Messages:
    """What each of a run of records means, as parallel columns."""

    ids: list[str | int]
    texts: list[Any]
    """A string, a raw mail or a dict of features. None for late labels, errors and tombstones."""
    labels: list[str | None]
    documents: list[dict[str, Any]]
    errors: dict[int, str]
    late: list[int] = field(default_factory=list)
    """The records that label an earlier message, or with None, unlearn it."""
    tokens: Any = None
    """The `Tokens` of the texts that are not None, if they were found ahead."""

    def reject(self, index: int, reason: str) -> None:
        self.errors.setdefault(index, reason)
        self.texts[index] = self.labels[index] = None


class Rejection(NamedTuple):
    """A record that could not be used."""

    error: str
    partition: int
    offset: int
    value: bytes

    def encode(self, limit: int = MAX_RECORD_BYTES) -> bytes:
        """As JSON of at most `limit` bytes, with the value cut to fit."""
        record: dict[str, object] = {**self._asdict(), "value": "", "truncated": True}
        room = max(limit - len(orjson.dumps(record)), 0) // 4 * 3
        if len(self.value) <= room:
            del record["truncated"]
        return orjson.dumps(record | {"value": base64.b64encode(self.value[:room]).decode()})


def class_key(label: object) -> str:
    """What two labels share if, outside Python, they name the same class."""
    return unicodedata.normalize("NFKC", str(label)).strip().casefold()


def lookalikes(names: Iterable[str]) -> Iterator[str]:
    """A warning for each class that looks like a slip in the spelling of another."""
    first: dict[str, str] = {}
    for name in names:
        look = class_key(name).rstrip(".")
        if first.setdefault(look, name) != name:
            yield f"{first[look]!a} and {name!a} are two classes; spell them alike to make one"


class ClassNames:
    """Turns labels into classes: one for all spellings, shown as first spelled."""

    def __init__(self, classes: Iterable[Hashable] = ()) -> None:
        self._classes = {class_key(label): label for label in classes}

    def resolve(self, labels: Sequence[str | None]) -> list[Any]:
        found = {
            label: None if label is None else self._classes.setdefault(class_key(label), label)
            for label in dict.fromkeys(labels)
        }
        return list(map(found.__getitem__, labels))


class Decoder:
    """Decodes a column at a time, and looks at single values only in a column that needs it."""

    def __init__(self, settings: InputSettings, features: bool = False) -> None:
        self.text_fields = ("features",) if features else settings.text_field or ("text",)
        self.label_field = settings.label_field or "label"
        self.id_field = settings.id_field or "id"
        self._format = settings.format or "json"
        self._text_type = dict if features else str

    def decode(self, records: Records) -> Messages:
        errors, values = dict(records.problems), records.values
        if errors or not all(values) or sum(map(len, values)) > MAX_RECORD_BYTES:  # type: ignore[arg-type]
            values = [None if i in errors else value for i, value in enumerate(values)]
            values = _convert(_within_limit, values, errors)

        documents: list[Any] = [{}] * len(values)
        texts: list[Any]
        if self._format == "json":
            documents = _parse(values, errors)
            texts = self._texts(documents, errors)
        elif self._format == "text":
            texts = _convert(_utf8, values, errors)
        else:
            texts = list(values)
        labels = column(documents, self.label_field)
        if records.labels is not None:
            pairs = zip(labels, records.labels, strict=True)
            labels = [beside if own is None else own for own, beside in pairs]
        ids = column(documents, self.id_field)

        messages = Messages(
            _ids(ids, records, errors), texts, _labels(labels, errors), documents, errors
        )
        if not all(texts):
            for i, text in enumerate(texts):
                if text is None and values[i] is not None and i not in errors:
                    self._without_text(messages, i, ids[i], labels[i])
        for i in errors:
            messages.texts[i] = messages.labels[i] = None
        return messages

    def _texts(self, documents: list[dict[str, Any]], errors: dict[int, str]) -> list[Any]:
        columns = []
        for name in self.text_fields:
            texts = column(documents, name)
            for i in _other_than({self._text_type, _NULL}, texts):
                wanted = _JSON_TYPES[self._text_type]
                errors.setdefault(i, f"{name} must be {wanted}, not {_describe(texts[i])}")
                texts[i] = None
            columns.append(texts)
        if len(columns) == 1:
            return columns[0]
        parts = ([text for text in row if text is not None] for row in zip(*columns, strict=True))
        return ["\n".join(part) if part else None for part in parts]

    def _without_text(self, messages: Messages, i: int, id: object, label: object) -> None:
        texts = " or ".join(self.text_fields)
        if label is None and _lookup(messages.documents[i], self.label_field, ...) is ...:
            messages.errors[i] = f"the record has neither {texts} nor {self.label_field}"
        elif id is None or id == "":
            messages.errors[i] = f"a label without {texts} needs the {self.id_field} of a message"
        elif label is not None and messages.labels[i] is None:
            messages.errors[i] = "the label is empty; to unlearn a message, send null"
        else:
            messages.late.append(i)


def column(documents: list[dict[str, Any]], name: str) -> list[Any]:
    """A field of each document, or None. A dot in the name may lead into a nested object."""
    if "." not in name:
        return list(map(dict.get, documents, repeat(name)))
    return [_lookup(document, name, None) for document in documents]


def copied_fields(messages: Messages, names: Sequence[str]) -> list[Any]:
    """The named fields of each message, as JSON. A message with too much in them is rejected."""

    def encode(document: dict[str, Any]) -> orjson.Fragment:
        try:
            encoded = orjson.dumps({name: _lookup(document, name, None) for name in names})
        except orjson.JSONEncodeError:
            raise InputError("a field to copy is nested more than 254 deep") from None
        if len(encoded) > MAX_COPIED_BYTES:
            raise InputError(f"the fields to copy are over the limit of {MAX_COPIED_BYTES} bytes")
        return orjson.Fragment(encoded)

    errors: dict[int, str] = {}
    pairs = zip(messages.documents, messages.texts, strict=True)
    copies = _convert(encode, [None if text is None else found for found, text in pairs], errors)
    for i, reason in errors.items():
        messages.reject(i, reason)
    return copies


def _lookup(document: dict[str, Any], name: str, missing: object) -> Any:
    if name in document:
        return document[name]
    value: Any = document
    for step in name.split("."):
        if type(value) is not dict or step not in value:
            return missing
        value = value[step]
    return value


def _convert(
    function: Callable[[Any], Any], values: Sequence[Any], errors: dict[int, str]
) -> list[Any]:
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


def _describe(value: object) -> str:
    return _JSON_TYPES.get(type(value), "a number")


def _within_limit(value: bytes) -> bytes:
    if len(value) > MAX_RECORD_BYTES:
        raise InputError(f"the record is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    return value


def _utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise InputError(f"the record is not UTF-8, at byte {error.start}") from None


def _parse(values: Sequence[Any], errors: dict[int, str]) -> list[Any]:
    """Each value's object. An error, or a tombstone, has an empty one."""
    documents: list[Any] = []
    parsed = map(orjson.loads, values)
    while len(documents) < len(values):
        try:
            documents.extend(parsed)
        except orjson.JSONDecodeError as error:  # `parsed` goes on after the value that failed.
            if values[len(documents)] is not None:
                errors[len(documents)] = f"the record is not valid JSON: {error}"
            documents.append({})
    for i in _other_than({dict}, documents):
        errors[i] = f"a record must be a JSON object, not {_describe(documents[i])}"
        documents[i] = {}
    return documents


def _ids(ids: list[Any], records: Records, errors: dict[int, str]) -> list[Any]:
    if not _other_than({str}, ids) and all(ids) and max(map(len, ids), default=0) <= MAX_ID_LENGTH:
        return ids
    prefix = records.source.encode(errors="replace").decode() + ":"  # A file's name is any bytes.
    if ids.count(None) < len(ids):
        ids = _convert(_id, ids, errors)
    pairs = zip(ids, records.offsets, strict=True)
    return [f"{prefix}{offset}" if id is None else id for id, offset in pairs]


def _id(value: object) -> str | int | None:
    if type(value) is int:
        return value
    if type(value) is not str:
        raise InputError(f"an id must be a string or a 64-bit integer, not {_describe(value)}")
    if len(value) > MAX_ID_LENGTH:
        raise InputError(f"the id is over the limit of {MAX_ID_LENGTH} characters")
    return value or None


def _labels(labels: list[Any], errors: dict[int, str]) -> list[str | None]:
    if not _other_than({str, int, _NULL}, labels):
        distinct, problems = list(set(labels)), dict[int, str]()
        cleaned = _convert(clean_label, distinct, problems)
        if not problems:
            found = dict(zip(distinct, cleaned, strict=True))
            return list(labels if cleaned == distinct else map(found.__getitem__, labels))
    return _convert(clean_label, labels, errors)


def clean_label(value: object) -> str | None:
    """A label as the trimmed string that it stands for; None if that is empty."""
    if isinstance(value, dict | list):
        raise InputError(f"a label must be a string or a number, not {_describe(value)}")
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
