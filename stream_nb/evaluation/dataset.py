"""An experiment's records, read once and replayed for each model and seed."""

import pickle
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import InputError
from stream_nb.evaluation.reading import Part
from stream_nb.jit.types import Indices
from stream_nb.labels.files import FileRecord, match_in_files
from stream_nb.messages import MAX_CLASSES, NOBODY, Author, class_key
from stream_nb.sources.shuffling import LabelOrder

NO_LABEL = -1
_KEPT_IN_MEMORY = 128 << 20


class Step(NamedTuple):
    """One row of a `StepBatch`."""

    record: int
    x: Any
    taught: int
    is_late: bool
    author: int = 0


@dataclass(frozen=True)
class StepBatch:
    """Steps for a model to take in order, as parallel columns.

    A step is a message, which is answered and then learned if it has a label, or a late label for
    an earlier message. A message goes by the number of its record, and a class by its number.
    """

    records: Indices
    xs: list[Any]
    taught: Indices
    """The class that each step teaches, or NO_LABEL. A late NO_LABEL unlearns its message."""
    is_late: NDArray[np.bool_]
    authors: Indices
    """Who gave each label, as a place in the dataset's `authors`. 0 is nobody."""

    @classmethod
    def of(
        cls, records: Any, xs: list[Any], taught: Any, is_late: Any = False, authors: Any = 0
    ) -> "StepBatch":
        """Make a batch from lists. Each of the last three may be one value for all steps."""
        return cls(
            np.asarray(records, np.int64),
            xs,
            np.broadcast_to(np.asarray(taught, np.int64), len(xs)),
            np.broadcast_to(np.asarray(is_late, np.bool_), len(xs)),
            np.broadcast_to(np.asarray(authors, np.int64), len(xs)),
        )

    @classmethod
    def from_steps(cls, steps: list[Step]) -> "StepBatch":
        records, xs, *others = zip(*steps, strict=True)
        return cls.of(records, list(xs), *others)

    def __len__(self) -> int:
        return len(self.xs)

    def __add__(self, other: "StepBatch") -> "StepBatch":
        return StepBatch(
            np.append(self.records, other.records),
            self.xs + other.xs,
            np.append(self.taught, other.taught),
            np.append(self.is_late, other.is_late),
            np.append(self.authors, other.authors),
        )

    def __getitem__(self, part: slice) -> "StepBatch":
        return StepBatch(*(column[part] for column in vars(self).values()))


class Origin(NamedTuple):
    """A message, and where a user can find it."""

    x: Any
    source: str
    line: int
    id: str | int


class Dataset:
    """Numbers the records and the classes, and finds each message's true class: its last label.

    The texts wait in a temporary file, so that a large input need not fit in memory.
    """

    def __init__(self, parts: Iterable[Part], classes: Iterable[Hashable] = ()) -> None:
        """`classes` are those of a saved model, which come first among `names`."""
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}
        for label in classes:
            self._add_class(str(label))
        self.saved_classes = len(self.names)
        self._spool = SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        self._part_count = 0
        written = [np.zeros(0, np.int64)]
        written_by = [np.zeros(0, np.int32)]
        authors = defaultdict[Author, int](count(1).__next__, {NOBODY: 0})
        late_ids: set[str] = set()
        self.first_x: Any = None
        try:
            for part in parts:
                pickle.dump(part, self._spool)
                self._part_count += 1
                written.append(self._number_labels(part))
                numbers = [authors[author] for author in part.authors] or [0] * len(part.xs)
                written_by.append(np.array(numbers, np.int32))
                late_ids.update(str(part.ids[i]) for i in part.late)
                if not self.first_x:
                    self.first_x = next(filter(None, part.xs), None)
        except BaseException:
            self.close()
            raise
        self._written = np.concatenate(written)
        self.truth = self._written.copy()
        """The true class of each record that is a labelled message, and else NO_LABEL."""
        self.authors = list(authors)
        """All who gave a label, of whom the first is nobody."""
        self._written_by = np.concatenate(written_by)
        self._truth_by = self._written_by.copy()
        self._message_of: dict[int, int] = {}
        """The message that each late label names, both as records."""
        self._matched_labels = 0
        if late_ids:
            self._match_late_labels(late_ids)
        self.labelled = np.flatnonzero(self.truth != NO_LABEL)
        """The records that can be scored."""

    def close(self) -> None:
        self._spool.close()

    @property
    def has_late_labels(self) -> bool:
        return bool(self._message_of)

    @property
    def unused(self) -> int:
        """How many records are neither a labelled message nor a late label of one."""
        return len(self.truth) - len(self.labelled) - self._matched_labels

    def is_sorted(self) -> bool:
        """Whether the messages come sorted by class."""
        order = LabelOrder()
        order.add(map(self.names.__getitem__, self.truth[self.labelled].tolist()))
        return order.is_sorted()

    def number_of(self, label: Hashable) -> int | None:
        """The number of the class that a label names, whatever its type and case."""
        return self._numbers.get(class_key(label))

    def as_recorded(self) -> Iterator[StepBatch]:
        """The messages that are ever labelled, and the late labels, each where it stands."""
        awaited: dict[int, Any] = dict.fromkeys(self._message_of.values())
        for first, part in self._parts():
            steps = []
            for record, x in enumerate(part.xs, first):
                if record in awaited:
                    awaited[record] = x
                message = self._message_of.get(record, record)
                if message in awaited or self.truth[record] != NO_LABEL:
                    text = awaited.get(message, x)
                    taught = self._written[record]
                    steps.append(Step(message, text, taught, x is None, self._written_by[record]))
            if steps:
                yield StepBatch.from_steps(steps)

    def messages(self, records: Indices) -> Iterator[StepBatch]:
        """Some messages, each with its true class. Out of their order, all are held in memory."""
        if (np.diff(records) < 0).any():
            xs = [x for _, part in self._parts() for x in part.xs]
            yield self._with_truth(records, [*map(xs.__getitem__, records.tolist())])
            return
        for first, part in self._parts():
            chosen = records[slice(*records.searchsorted((first, first + len(part.xs))))]
            xs = [*map(part.xs.__getitem__, (chosen - first).tolist())]
            yield self._with_truth(chosen, xs)

    def origins(self, records: Iterable[int]) -> dict[int, Origin]:
        """Look up a few messages, by their records."""
        wanted = list(records)
        return {
            record: Origin(part.xs[i], part.sources[i], part.lines[i], part.ids[i])
            for first, part in self._parts()
            for record in wanted
            if 0 <= (i := record - first) < len(part.xs)
        }

    def _with_truth(self, records: Indices, xs: list[Any]) -> StepBatch:
        return StepBatch.of(records, xs, self.truth[records], authors=self._truth_by[records])

    def _parts(self) -> Iterator[tuple[int, Part]]:
        """Each part, with the number of its first record. Only one pass can be under way."""
        self._spool.seek(0)
        first = 0
        for _ in range(self._part_count):
            part = pickle.load(self._spool)
            yield first, part
            first += len(part.xs)

    def _add_class(self, label: str) -> int:
        number = self._numbers.setdefault(class_key(label), len(self.names))
        if number == len(self.names):
            self.names.append(label)
        if len(self.names) > MAX_CLASSES:
            raise InputError(f"there are over {MAX_CLASSES} classes; is --label-field right?")
        return number

    def _number_labels(self, part: Part) -> Indices:
        """The class that each record states. A label beside a missing message states none."""
        labels = part.labels
        if not all(part.xs):
            late = set(part.late)
            pairs = enumerate(zip(part.xs, labels, strict=True))
            labels = [label if x is not None or i in late else None for i, (x, label) in pairs]
        numbers = {
            label: NO_LABEL if label is None else self._add_class(label)
            for label in dict.fromkeys(labels)
        }
        return np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))

    def _match_late_labels(self, late_ids: set[str]) -> None:
        """Give each message the last of its late labels as its true class.

        An ordinary label does not replace a trusted one. A label that came before its message
        counts as the message's own, if it has none or a less trusted one.
        """
        named = dict(self._named_records(late_ids))
        numbers = list(named)
        self.truth[[number for number, record in named.items() if record.is_late]] = NO_LABEL
        matches = match_in_files(list(named.values()))
        self._matched_labels = len(matches)
        unlabelled = self._written == NO_LABEL
        is_trusted = [author.trusted for author in self.authors]
        for label_place, message_place in matches.items():
            label = numbers[label_place]
            message = numbers[message_place]
            comes_trusted = is_trusted[self._written_by[label]]
            stands_trusted = is_trusted[self._truth_by[message]] and self.truth[message] != NO_LABEL
            if message < label:
                self._message_of[label] = message
            elif comes_trusted > stands_trusted or (
                unlabelled[message] and comes_trusted == stands_trusted
            ):
                self._written[message] = self._written[label]
                self._written_by[message] = self._written_by[label]
            else:
                continue
            if comes_trusted or not stands_trusted:
                self.truth[message] = self._written[label]
                self._truth_by[message] = self._written_by[label]

    def _named_records(self, late_ids: set[str]) -> Iterator[tuple[int, FileRecord]]:
        """The late labels, and the messages that have one of their ids, each with its number."""
        for first, part in self._parts():
            late = set(part.late)
            for i, id in enumerate(map(str, part.ids)):
                if i in late or (id in late_ids and part.xs[i] is not None):
                    yield first + i, FileRecord(part.sources[i], part.tenants[i], id, i in late)
