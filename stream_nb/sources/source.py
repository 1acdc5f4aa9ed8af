"""An opened input: what it was taken to hold, and its records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Self

from stream_nb.messages import MAX_RECORD_BYTES, Records
from stream_nb.settings import Given, InputSettings

BATCH_RECORDS = 10_000
BATCH_BYTES = 4 << 20
TOO_LONG = f"longer than the limit of {MAX_RECORD_BYTES >> 20} MiB"
KEPT_OF_TOO_LONG = 1024

Item = tuple[int, bytes, str | None]
"""A record's number, its value, and why it cannot be used."""


@dataclass(frozen=True)
class Request:
    """What a caller wants of a file."""

    name: str
    settings: InputSettings
    features: bool
    labelled: bool
    tables: bool = True


@dataclass
class Source:
    name: str
    settings: InputSettings
    """How its values decode: the resolved format and field names."""
    description: str
    """What was taken as text and label."""
    batches: Iterator[Records]
    progress: Callable[[], float | None]
    """The share of bytes read, or None for a pipe."""
    is_ready: Callable[[], bool] = lambda: True
    """Whether more has come, or the end: False while a pipe is silent."""
    resources: ExitStack = field(default_factory=ExitStack)

    def labelled_as(self, label: str) -> Self:
        return replace(
            self,
            description=f"{self.description}; all labelled {label!r}",
            batches=(replace(batch, labels=[label] * len(batch.values)) for batch in self.batches),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()


def with_mail(given: Given, sources: Iterable[Source]) -> Given:
    """A model of sources that hold mail reads each text as a mail."""
    formats = [given.get("format"), *(source.settings.format for source in sources)]
    return {**given, "mail": True} if "email" in formats else given


def batched(items: Iterable[Item | None], name: str) -> Iterator[Records]:
    """Gather items into batches. None ends one early, because the next item may be long coming."""
    values: list[bytes] = []
    offsets: list[int] = []
    problems: dict[int, str] = {}
    size = 0
    for item in items:
        if item:
            offset, value, problem = item
            if len(value) > MAX_RECORD_BYTES:
                value, problem = value[:KEPT_OF_TOO_LONG], TOO_LONG
            if problem:
                problems[len(values)] = problem
            values.append(value)
            offsets.append(offset)
            size += len(value)
        if values and (not item or size >= BATCH_BYTES or len(values) == BATCH_RECORDS):
            yield Records(values, offsets, source=name, problems=problems)
            values, offsets, problems, size = [], [], {}, 0
    if values:
        yield Records(values, offsets, source=name, problems=problems)
