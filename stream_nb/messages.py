"""Records as they arrive, and the messages that they decode to."""

import base64
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import orjson

from stream_nb.errors import Problem, Reason

MAX_RECORD_BYTES = 32 << 20
MAX_CLASSES = 1000

Problems = dict[int, Problem]
"""Why records cannot be used, by their index in a batch."""
Headers = list[tuple[str, bytes | None]]
Scalar = str | int | float | bool


class Document(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What the model reads of a message that has feature fields, a tenant or a vector."""

    text: str | bytes
    fields: tuple[tuple[str, Scalar], ...] = ()
    """The name and value of each feature field. A list gives its name once for each item."""
    tenant: str | None = None
    signs: bytes = b""
    """The signs of the vector in its embedding field."""


Content = str | bytes | Document
"""What the model reads of a message. A text alone, or a raw mail, needs no Document around it."""


def text_of(content: Content) -> str | bytes:
    """Return a message's text, without its other fields."""
    return content.text if isinstance(content, Document) else content


class Author(NamedTuple):
    """Who gave a label."""

    reporter: str | None = None
    trusted: bool = False
    """Whether the label is believed in full, and stands against any that is not."""


NOBODY = Author()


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
    """Labels that came beside the values, as a folder's name does."""
    problems: Problems = field(default_factory=dict)
    """The records that their reader could not use."""
    origin: str = ""
    """Starts the words of each error, if the records are not the input's own."""
    keys: Sequence[bytes | None] | None = None
    headers: Sequence[Headers | None] | None = None
    topic: str | None = None
    """The topic that they came from, if any."""
    columns: Mapping[str, Sequence[Any]] | None = None
    """The records' fields by name, if their reader has parsed them already, as for a table.
    `values` is then read only for error records."""
    task: int | None = None
    """In an app with several inputs, the number of the stream task that reads this partition.
    The answers then name their topic."""

    def rejections(self, problems: Problems) -> list["Rejection"]:
        """Make the error records for these problems, in the order of the records."""
        return [self._rejection(index, problems[index]) for index in sorted(problems)]

    def sliced(self, start: int, stop: int) -> "Records":
        """Return the records from `start` up to `stop`."""
        if start == 0 and stop >= len(self.values):
            return self
        part = slice(start, stop)
        return replace(
            self,
            values=self.values[part],
            offsets=self.offsets[part],
            timestamps=self.timestamps and self.timestamps[part],
            labels=self.labels and self.labels[part],
            problems={i - start: why for i, why in self.problems.items() if start <= i < stop},
            keys=self.keys and self.keys[part],
            headers=self.headers and self.headers[part],
            columns=self.columns and {name: cells[part] for name, cells in self.columns.items()},
        )

    def _rejection(self, index: int, problem: Problem) -> "Rejection":
        return Rejection(
            self.origin + problem.words,
            self.partition,
            int(self.offsets[index]),
            self.values[index] or b"",
            problem.reason,
            self.topic,
            self.keys[index] if self.keys else None,
            self.headers[index] if self.headers else None,
            self.timestamps[index] if self.topic and self.timestamps else None,
        )


@dataclass(slots=True)
class Messages:
    """What each of a run of records means, as parallel columns."""

    ids: list[str | int]
    texts: list[Any]
    """A Content, or a row for a tabular model. None for late labels, errors and tombstones."""
    labels: list[str | None]
    errors: Problems = field(default_factory=dict)
    late: list[int] = field(default_factory=list)
    """The records that label an earlier message, or with None, unlearn it."""
    tenants: list[str | None] | None = None
    """The tenant that each record names, if there is a tenant field."""
    authors: list[Author] | None = None
    """Who gave each record's label, if any record can say so."""
    copies: list[orjson.Fragment | None] | None = None
    """The fields that go into each answer, as JSON, if there are any to copy."""
    only_for: dict[int, int] = field(default_factory=dict)
    """For a late label that was given beside a text, the fingerprint of that message."""

    def reject(self, index: int, problem: Problem) -> None:
        """Turn a message into an error. The first problem found is the one reported."""
        self.errors.setdefault(index, problem)
        self.texts[index] = None
        self.labels[index] = None


class Rejection(NamedTuple):
    """A record that could not be used, and why."""

    error: str
    partition: int
    offset: int
    value: bytes
    reason: Reason = Reason.OTHER
    topic: str | None = None
    key: bytes | None = None
    headers: Headers | None = None
    timestamp: int | None = None

    def encode(self, limit: int = MAX_RECORD_BYTES) -> bytes:
        """Write the error record, as JSON of at most `limit` bytes: the value is cut to fit."""
        record: dict[str, object] = {"error": self.error, "reason": self.reason}
        if self.topic:
            record["topic"] = self.topic
        record |= {"partition": self.partition, "offset": self.offset}
        if self.timestamp is not None:
            record["timestamp"] = self.timestamp
        record |= {"value": "", "truncated": True}
        room = max(limit - len(orjson.dumps(record)), 0) // 4 * 3
        if len(self.value) <= room:
            del record["truncated"]
        record["value"] = base64.b64encode(self.value[:room]).decode()
        return orjson.dumps(record)


@lru_cache(maxsize=4 * MAX_CLASSES, typed=True)
def class_key(label: Hashable) -> str:
    """Return what two labels share if they name the same class.

    >>> class_key(" Spam"), class_key(1.0), class_key("1.0"), class_key("1.10")
    ('spam', '1', '1', '1.10')
    """
    key = unicodedata.normalize("NFKC", str(label)).strip().casefold()
    return key.removesuffix(".0") if re.fullmatch(r"-?[0-9]+\.0", key) else key


def lookalikes(names: Iterable[str]) -> Iterator[str]:
    """A warning for each class that looks like a slip in the spelling of another."""
    first: dict[str, str] = {}
    for name in names:
        look = class_key(name).rstrip(".")
        if first.setdefault(look, name) != name:
            yield f"{first[look]!a} and {name!a} are two classes; spell them alike to make one"


class ClassNames:
    """Turns labels into classes: one for all spellings, shown as first spelled.

    A model of an earlier release may have two classes with one `class_key`, such as `A` and `a`.
    So a class's own spelling always means that class.
    """

    def __init__(self, classes: Sequence[Hashable] = ()) -> None:
        self._exact = {label: label for label in classes}
        self._by_key = {class_key(label): label for label in reversed(classes)}

    def find(self, label: Hashable) -> Any:
        """Return the class that a label names, or the label if it names none."""
        if label in self._exact:
            return self._exact[label]
        return self._by_key.get(class_key(label), label)

    def add(self, label: Hashable) -> Any:
        """Return the class that a label names. One that names none becomes a class."""
        found = self.find(label)
        self._by_key.setdefault(class_key(found), found)
        return self._exact.setdefault(found, found)

    def resolve(self, labels: Sequence[Hashable]) -> list[Any]:
        """Do as `add` does, for each label. None stays None."""
        classes = {label: self.add(label) for label in dict.fromkeys(labels) if label is not None}
        return list(map(classes.get, labels))

    def match(self, classes: Sequence[Hashable]) -> list[Any]:
        """Return the class for each of another model's classes. No two of those become one."""
        spellings = Counter(map(class_key, classes))
        return [self.find(c) if spellings[class_key(c)] == 1 else c for c in classes]
