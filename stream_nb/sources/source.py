"""An opened input: what it was taken to hold, and its records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from msgspec import structs

from stream_nb.errors import Problem, Reason
from stream_nb.messages import MAX_RECORD_BYTES, Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import Config, Format, InputSettings, ReadingConfig
from stream_nb.settings.config import ROLES

BATCH_RECORDS = 10_000
BATCH_BYTES = 4 << 20
TOO_LONG = Problem(Reason.TOO_LARGE, f"longer than the limit of {MAX_RECORD_BYTES >> 20} MiB")
KEPT_OF_TOO_LONG = 1024

Item = tuple[int, bytes, Problem | None]
"""A record's number, its value, and why it cannot be used."""
Progress = Callable[[], float | None]
"""Tells the share of an input that has been read, or None for a pipe."""


@dataclass(frozen=True)
class Request:
    """What a caller wants of an input."""

    name: str
    config: ReadingConfig
    takes_rows: bool
    """Whether the model is tabular, so that a table's other columns are its features."""
    labelled: bool
    """Whether the messages must have labels, as they must for training."""

    @property
    def settings(self) -> InputSettings:
        """What the user said of the input's format and fields."""
        return self.config.input

    @property
    def extra_fields(self) -> dict[str, str]:
        """The fields of a message beside its text, label and id, with the setting of each."""
        model = self.config.model
        by_setting = {
            "tenant_field": model.tenant_field,
            "embedding_field": model.embedding_field,
            "source_field": self.settings.source_field,
            "reporter_field": self.settings.reporter_field,
            "trusted_field": self.settings.trusted_field,
        }
        named = {name: setting for setting, name in by_setting.items() if name}
        return dict.fromkeys(model.feature_field, "feature_field") | named

    @property
    def expected_names(self) -> list[str]:
        """The columns that the user has named, and those of the model's text, label and id."""
        settings = self.settings
        named = (*settings.text_field, settings.label_field, settings.id_field, *self.extra_fields)
        learned = (name for role in ROLES for name in self.config.model.columns.get(role, ()))
        return [*filter(None, named), *learned]

    def is_live(self, progress: Progress) -> bool:
        """Whether the input is a pipe whose lines are answered as they arrive."""
        return progress() is None and not self.labelled

    def decoding(self, record_format: Format) -> InputSettings:
        """The settings that decode the input's records, once their format is known."""
        return structs.replace(self.settings, format=record_format)


class Dialect(NamedTuple):
    """How a CSV file is written."""

    separator: str = ","
    has_bom: bool = False
    decimal_mark: str | None = "."
    """The point or comma in its numbers, or None if the file does not show which it is."""


@dataclass
class Source:
    """An input's records, in batches. As a context manager, it closes the input."""

    name: str
    settings: InputSettings
    """How its records decode. The format is `json`, `text` or `email`, whatever the file's was."""
    description: str
    """For the user: what was taken as text and label."""
    batches: Iterator[Records]
    progress: Progress
    is_ready: Callable[[], bool] = lambda: True
    """Whether more has come, or the end: False while a pipe is silent."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The input's name for each field that the records have under another."""
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Where the text, the label and the id come from, as `ModelSettings.columns` has it."""
    is_table: bool = False
    dialect: Dialect | None = None
    """How the input is written, if it is a CSV file or the like."""
    resources: ExitStack = field(default_factory=ExitStack)

    def labelled_as(self, label: str) -> Self:
        """This source, with one label on all of its records."""
        return replace(
            self,
            description=f"{self.description}; all labelled {label!r}",
            batches=(replace(batch, labels=[label] * len(batch.values)) for batch in self.batches),
        )

    def decoder(self, config: ReadingConfig, *, takes_rows: bool = False) -> Decoder:
        """The decoder of this source's records."""
        model = config.model
        if self.is_table:  # Its columns have been chosen already.
            model = structs.replace(model, columns={})
        return Decoder(ReadingConfig(self.settings, model, config.output), takes_rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()


def with_mail(config: Config, sources: Iterable[Source]) -> Config:
    """A model of sources that hold mail reads each text as a mail."""
    holds_mail = any(source.settings.holds_mail for source in sources)
    return config.stating(mail=True) if holds_mail else config


def batched(items: Iterable[Item | None], name: str) -> Iterator[Records]:
    """Gather items into batches. None ends one early, because the next item may be long coming."""
    pending: list[Item] = []
    size = 0
    for item in items:
        if item:
            if len(item[1]) > MAX_RECORD_BYTES:
                item = (item[0], item[1][:KEPT_OF_TOO_LONG], TOO_LONG)
            pending.append(item)
            size += len(item[1])
        if pending and (not item or size >= BATCH_BYTES or len(pending) == BATCH_RECORDS):
            yield _as_records(pending, name)
            pending = []
            size = 0
    if pending:
        yield _as_records(pending, name)


def _as_records(items: list[Item], name: str) -> Records:
    numbers, values, problems = map(list, zip(*items, strict=True))
    by_index = {i: problem for i, problem in enumerate(problems) if problem}
    return Records(values, numbers, source=name, problems=by_index)
