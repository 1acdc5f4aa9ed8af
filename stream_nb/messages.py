"""Records as they arrive, and the messages that they decode to."""

import base64
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

MAX_RECORD_BYTES = 32 << 20
MAX_CLASSES = 1000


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
    json: Sequence[bytes | None]
    """The record that each was read from, where that is JSON."""
    errors: dict[int, str]
    late: list[int] = field(default_factory=list)
    """The records that label an earlier message, or with None, unlearn it."""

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


@lru_cache(maxsize=4 * MAX_CLASSES, typed=True)
def class_key(label: Hashable) -> str:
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
