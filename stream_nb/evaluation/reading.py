"""Reading an experiment's records: from files and tables, or from pairs given in Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.estimators import inputs
from stream_nb.estimators.label_fields import LabelFields
from stream_nb.messages import NOBODY, Author, Messages, Records, Rejection
from stream_nb.models.classes import ClassRules
from stream_nb.models.protocol import Model
from stream_nb.models.tabular.rows import is_missing
from stream_nb.serde.values import clean_label
from stream_nb.settings import ReadingConfig
from stream_nb.sources import Source, interleave
from stream_nb.state.files import portable

_PAIRS_AT_ONCE = 10_000

OnRejection = Callable[[list[Rejection]], None]


@dataclass(frozen=True)
class Part:
    """A run of records, as parallel columns."""

    xs: list[Any]
    """What a model reads. None for a late label, and for a record that was rejected."""
    labels: list[str | None]
    ids: Sequence[str | int]
    sources: Sequence[str]
    lines: Sequence[int]
    tenants: Sequence[str | None]
    late: Sequence[int] = ()
    """The records that label an earlier message, or with None, unlearn it."""
    authors: Sequence[Author] = ()
    """Who gave each record's label, if records can say so."""


class SourceReader:
    """Decodes sources, mixed message by message, and keeps count of the unusable records.

    `row_models` are the models of rows that will be taught. A row that one refuses is rejected.
    """

    def __init__(
        self,
        config: ReadingConfig,
        row_models: Sequence[Model[Any]],
        on_rejection: OnRejection | None,
    ) -> None:
        self._config = config
        self._row_models = row_models
        self._on_rejection = on_rejection
        self._rules = ClassRules({}, config.model.classes)
        self.rejected = 0
        self.first_rejection = ""

    def parts(self, sources: Sequence[Source], seed: int) -> Iterator[Part]:
        """Read the sources to their ends. `seed` decides how they are mixed."""
        for mix in interleave(sources, seed):
            decoded = [self._decode(source, records) for source, records in mix.parts]
            late = []
            if any(messages.late for messages in decoded):
                late = [
                    i
                    for i, is_late in enumerate(mix.arrange([*map(_lateness, decoded)]))
                    if is_late
                ]
            authors = []
            if any(messages.authors for messages in decoded):
                authors = mix.arrange([m.authors or [NOBODY] * len(m.ids) for m in decoded])
            yield Part(
                xs=mix.arrange([messages.texts for messages in decoded]),
                labels=mix.arrange([messages.labels for messages in decoded]),
                ids=mix.arrange([messages.ids for messages in decoded]),
                sources=mix.arrange([[s.name] * len(records.offsets) for s, records in mix.parts]),
                lines=mix.arrange([records.offsets for _, records in mix.parts]),
                tenants=mix.arrange([m.tenants or [None] * len(m.ids) for m in decoded]),
                late=late,
                authors=authors,
            )

    def _decode(self, source: Source, records: Records) -> Messages:
        messages = source.decoder(self._config, takes_rows=bool(self._row_models)).decode(records)
        self._reject_unlearnable(messages)
        if rejections := records.rejections(messages.errors):
            name = portable(source.name)
            first = f"{name}:{rejections[0].offset}: {rejections[0].error}"
            self.first_rejection = self.first_rejection or first
            self.rejected += len(rejections)
            if self._on_rejection:
                named = [r._replace(error=f"{name}: {r.error}") for r in rejections]
                self._on_rejection(named)
        return messages

    def _reject_unlearnable(self, messages: Messages) -> None:
        """One bad row or label would have a model refuse its whole batch."""
        for model in self._row_models:
            for i, row in enumerate(messages.texts):
                try:
                    model.check(row or {})
                except InputError as error:
                    messages.reject(i, error.problem)
        for i, label in enumerate(messages.labels if self._rules.allowed else ()):
            if label is not None and (refusal := self._rules.refusal(label, 0)):
                messages.reject(i, Problem(Reason.CLASS_REFUSED, refusal))


def parts_of_pairs(pairs: Iterable[Any]) -> Iterator[Part]:
    """Read (message, label) pairs. A pair's id and its line are its place, counted from 1."""
    pairs = iter(pairs)
    label_fields = LabelFields()
    for first in count(1, _PAIRS_AT_ONCE):
        batch = list(islice(pairs, _PAIRS_AT_ONCE))
        if not batch:
            return
        if any(
            isinstance(pair, str | bytes) or not isinstance(pair, Sized) or len(pair) != 2
            for pair in batch
        ):
            raise InputError("evaluate takes (message, label) pairs, or a dict for each row")
        xs = [None if is_missing(x) else x for x, _ in batch]
        ys = inputs.labels([y for _, y in batch])
        label_fields.watch_all(xs, ys)
        xs = label_fields.strip_all(xs)
        labels = [None if y is None else clean_label(inputs.plain(y)) for y in ys]
        places = range(first, first + len(batch))
        yield Part(xs, labels, places, [""] * len(batch), places, [None] * len(batch))


def _lateness(messages: Messages) -> list[bool]:
    """Whether each record is a late label that was not rejected."""
    late = set(messages.late) - messages.errors.keys()
    return [i in late for i in range(len(messages.ids))]
