"""The independent count: what must come of an app's input, with no help from its model."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import orjson

from stream_nb.messages import Document
from stream_nb.models.counting.arrays import FIELDS, GRAIN, PLAIN, WEIGHTED, WORDS
from stream_nb.models.counting.stored import settings_of
from stream_nb.text import RECIPE, Tokenizer
from tests.kafka.recent import Kept, Lesson, Recent

WHOLE = Lesson(*[(GRAIN, GRAIN)] * 3)
"""The lesson of every message in a textbook variant, and the most that any lesson can be."""


class Count(NamedTuple):
    """The counters of every feature that the messages have, whether it was learned or not."""

    keys: np.ndarray
    """In ascending order."""
    by_class: dict[str, np.ndarray]
    """[key, plain or weighted], in 64ths."""


class Truth:
    """The answers and the counters that some records call for. Ids must be distinct.

    Each message's final label comes from the input alone. What the model chose to make of it, its
    lesson, comes from `<app>-recent`, and so do the verdicts that were learned on trust. Words,
    pairs and fields are counted, in the shared model and in each tenant's layer. Pieces, markers
    and signatures are left to the digests.

    An app that keeps no window has no record of its lessons. Its class counts are still exact, and
    so are the counters of a textbook variant, but those of `adaptive` have only an upper bound.
    """

    def __init__(self, records, feedback=(), read_recent=None):
        """`read_recent` returns the records of `<app>-recent`, if the app keeps a window."""
        self.positions = set()
        self._recent = read_recent and Recent(read_recent)
        self._counts = {}
        messages, labels = {}, {}
        for record in sorted([*records, *feedback], key=lambda record: record.timestamp):
            if record.value is None:
                continue
            document, position = _document(record.value), (record.partition, record.offset)
            id = document.get("id", position)
            if isinstance(document.get("text"), str):
                self.positions.add(position)
                messages[position] = id, document
                if document.get("label"):
                    labels[id] = document["label"]
            elif document.keys() == {"id", "label"}:
                labels[id] = document["label"]
            else:
                self.positions.add(position)
        in_order = [messages[position] for position in sorted(messages)]
        self._documents = [document for _, document in in_order]
        self._labels = [labels.get(id) for id, _ in in_order]
        self._never_labelled = [id not in labels for id, _ in in_order]
        self._class_counts = Counter(filter(None, self._labels))

    def mismatch(self, state):
        """The first way in which a snapshot differs from the count, in words, or None."""
        if state is None:
            return "there is no snapshot"
        if (learned := _by_class(state, "learned")) != self._class_counts:
            return f"the class counts are {learned}, not {self._class_counts}"
        kept = self._kept()
        if len(kept) != len(self._labels):
            return f"{len(kept)} messages are kept, not {len(self._labels)}"
        for i, message in enumerate(kept):
            label = self._labels[i]
            if not (self._never_labelled[i] if message.is_on_trust else message.label == label):
                return f"{self._documents[i]} has the final label {label!r}, but is {message}"
        on_trust = Counter(message.label for message in kept if message.is_on_trust)
        if (autolearned := _by_class(state, "autolearned")) != on_trust:
            return f"the verdicts learned on trust are {autolearned}, not {on_trust}"
        return self._wrong_counter(state, kept)

    def _kept(self):
        """What is kept of each message, in the order of `_documents`."""
        if not self._recent:
            return [Kept(RECIPE, label, False, 1.0) for label in self._labels]
        self._recent.catch_up()
        by_partition = self._recent.messages
        return [message for p in sorted(by_partition) for message in by_partition[p]]

    def _wrong_counter(self, state, kept):
        settings = settings_of(state)
        is_adaptive = settings.variant == "adaptive"
        has_lessons = is_adaptive and self._recent
        version = self._recent.records if self._recent else 0
        if version not in self._counts:
            lessons = [Lesson.of(message.weight) if has_lessons else WHOLE for message in kept]
            self._counts = {version: _count(settings, self._documents, kept, lessons)}
        expected = self._counts[version]

        keys, counts = state.arrays["keys"], state.arrays["counts"]
        is_expected = np.isin(keys, expected.keys, assume_unique=True)
        if strangers := np.isin(state.arrays["tags"][~is_expected], (WORDS, FIELDS)).sum():
            return f"{strangers} words or fields are in no message"
        rows = expected.keys.searchsorted(keys[is_expected])
        for column, label in enumerate(state.meta["classes"]):
            wanted = expected.by_class[label][:, : counts.shape[1]]
            found = np.zeros(wanted.shape)
            found[rows] = GRAIN * counts[is_expected, :, column]
            is_wrong = found > wanted if is_adaptive and not has_lessons else found != wanted
            if is_wrong.any():
                row = is_wrong.any(axis=1).argmax()
                return (
                    f"{is_wrong.sum()} counters of {label!r} are wrong: "
                    f"{expected.keys[row]} has {found[row]} 64ths, not {wanted[row]}"
                )
        return None


def _count(settings, documents, kept, lessons):
    contents = [
        Document(
            document["text"],
            tuple((name, document[name]) for name in settings.feature_field if name in document),
            document.get(settings.tenant_field),
        )
        for document in documents
    ]
    parts, hashes, messages = zip(*_occurrences(Tokenizer(settings).scan(contents)), strict=True)
    keys, rows = np.unique(np.concatenate(hashes), return_inverse=True)
    classes = list({message.label for message in kept})
    columns = np.array([classes.index(message.label) for message in kept], np.int64)
    cells = rows * len(classes) + columns[np.concatenate(messages)]
    planes = []
    for plane in (PLAIN, WEIGHTED):
        amounts = [
            np.array([getattr(lesson, part)[plane] for lesson in lessons], np.int8)[owners]
            for part, owners in zip(parts, messages, strict=True)
        ]
        planes.append(np.bincount(cells, np.concatenate(amounts), len(keys) * len(classes)))
    counts = np.column_stack(planes)
    return Count(keys, {label: counts[i :: len(classes)] for i, label in enumerate(classes)})


def _occurrences(tokens):
    """Yield the name of a part of a lesson, the keys that it applies to, and each one's message."""
    for part, hashes, bounds in [
        ("words", tokens.hashes, tokens.bounds),
        ("fields", tokens.fields, tokens.field_bounds),
    ]:
        messages = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        hashes = hashes[: len(messages)]
        if part == "words" and len(tokens.counted):  # The others are only scored.
            is_counted = np.arange(len(hashes)) < (bounds[:-1] + tokens.counted)[messages]
            hashes, messages = hashes[is_counted], messages[is_counted]
        yield part, hashes.view(np.int64), messages
        if len(tokens.tenants):
            tenants = tokens.tenants[messages]
            yield "tenant", (hashes ^ tenants)[tenants > 0].view(np.int64), messages[tenants > 0]


def _by_class(state, name):
    return +Counter(dict(zip(state.meta["classes"], state.arrays[name].tolist(), strict=True)))


def _document(value):
    with suppress(ValueError):
        if isinstance(document := orjson.loads(value), dict):
            return document
    return {}
