"""Shuffle a source that is sorted by class, since a model that learns online depends on order.

Any other source keeps its order, which may be that of time.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, count, pairwise

from xxhash import xxh3_64_intdigest

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.messages import MAX_CLASSES, Messages, Records, class_key
from stream_nb.serde.decoder import Decoder
from stream_nb.sources.source import Source, batched

_HEAD_RECORDS = 20_000
_HEAD_BATCHES = 16
_LAST_SORT_KEY = 2**63 - 1


class LabelOrder:
    """Compares how often a sequence of labels changes class with how often a shuffle would."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.changes = 0
        self._last: list[str] = []

    def add(self, labels: Iterable[str | None]) -> None:
        """Take the next labels. None is a message without one."""
        classes = list(map(class_key, filter(None, labels)))
        if len(self.counts) <= MAX_CLASSES:  # A column of ids, taken for labels, takes no memory.
            self.counts.update(classes)
            self.changes += sum(a != b for a, b in pairwise(self._last + classes))
            self._last = classes[-1:] or self._last

    def is_sorted(self) -> bool:
        """Whether the labels are sorted by class. Bursts, or a handful of labels, do not count."""
        total = self.counts.total()
        by_chance = total - sum(n * n for n in self.counts.values()) / max(total, 1)
        is_grouped = self.changes < len(self.counts) < total
        return by_chance >= 10 and (is_grouped or self.changes < by_chance / 5)


class Shuffler:
    """Passes a source's records on: in a random order if it is sorted by class.

    A source whose beginning is plainly mixed is streamed. Any other goes through a temporary
    database, which sorts on disk. Records with one id stay in their order, so a late label or a
    correction still follows its message.
    """

    def __init__(self, source: Source, decoder: Decoder, seed: int) -> None:
        self._source = source
        self._decoder = decoder
        self._seed = seed % 2**64
        self._labels = LabelOrder()
        self._late_labels = LabelOrder()
        self._numbers = count()
        self._progress: float | None = None
        self.has_shuffled = False

    def source(self) -> Source:
        """The source to read in place of the original."""

        def progress() -> float | None:
            return self._source.progress() if self._progress is None else self._progress

        return replace(self._source, batches=self._batches(), progress=progress)

    @property
    def _order(self) -> LabelOrder:
        return max(self._labels, self._late_labels, key=lambda order: order.counts.total())

    def _batches(self) -> Iterator[Records]:
        batches = self._source.batches
        if self._source.settings.format != "json":  # It has one class, or is a mixed folder.
            yield from batches
            return
        head: list[tuple[Records, Messages, float | None]] = []
        is_whole = True
        for records in batches:
            head.append((records, self._survey(records), self._source.progress()))
            if len(head) == _HEAD_BATCHES or sum(len(h[0].values) for h in head) >= _HEAD_RECORDS:
                is_whole = False
                break
        if not self._order.is_sorted() and (is_whole or self._order.changes >= 100):
            while head:
                records, _, self._progress = head.pop(0)
                yield records
            self._progress = None
            yield from batches
        else:
            rest = ((records, self._survey(records)) for records in batches)
            yield from self._through_disk(chain((entry[:2] for entry in head), rest))

    def _survey(self, records: Records) -> Messages:
        """Decode records, and take note of their labels."""
        messages = self._decoder.decode(records)
        labels = list(messages.labels)
        self._late_labels.add([labels[i] for i in messages.late])
        for i in messages.late:
            labels[i] = None
        self._labels.add(labels)
        return messages

    def _through_disk(self, batches: Iterable[tuple[Records, Messages]]) -> Iterator[Records]:
        name = self._source.name
        try:
            with closing(sqlite3.connect("")) as database:  # It has no name, and is deleted.
                database.execute("CREATE TABLE records (sort_key, number, value, reason, words)")
                for records, messages in batches:
                    rows = self._rows(records, messages)
                    database.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", rows)
                self.has_shuffled = self._order.is_sorted()
                order = "sort_key, rowid" if self.has_shuffled else "rowid"
                query = f"SELECT number, value, reason, words FROM records ORDER BY {order}"
                total = database.total_changes
                self._progress = 0.0
                items = (
                    (number, value, reason and Problem(Reason(reason), words))
                    for number, value, reason, words in database.execute(query)
                )
                for records in batched(items, name):
                    self._progress += len(records.values) / total
                    yield records
        except sqlite3.OperationalError as error:
            raise InputError(
                f"cannot shuffle {name}: {error}. Set TMPDIR to a folder with room for it twice"
            ) from None

    def _rows(self, records: Records, messages: Messages) -> Iterator[tuple[object, ...]]:
        rows = zip(self._sort_keys(messages), records.offsets, records.values, strict=True)
        return (row + records.problems.get(i, (None, None)) for i, row in enumerate(rows))

    def _sort_keys(self, messages: Messages) -> Iterator[int]:
        """A random key for each record, which is the same for records with the same id.

        A message without an id is called `file:line`. Its key must not depend on how its file
        was named or saved, so the late labels that call it so go last.
        """
        unnamed = self._source.name.encode(errors="replace").decode() + ":"
        late = set(messages.late)
        for i, message_id in enumerate(map(str, messages.ids)):
            if not message_id.startswith(unnamed):
                yield xxh3_64_intdigest(message_id.encode(), self._seed) >> 1
            elif i in late:
                yield _LAST_SORT_KEY
            else:
                yield xxh3_64_intdigest(b"#%d" % next(self._numbers), self._seed) >> 1
