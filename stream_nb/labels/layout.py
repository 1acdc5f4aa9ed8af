"""Laying a batch's arrivals, and all that the store has on them, out for rules.py."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from stream_nb.jit.types import Hashes, Indices, Structs
from stream_nb.labels import blocks
from stream_nb.labels.blocks import AUTOLEARNED, LABELLED, TRUSTED
from stream_nb.labels.index import MESSAGES, NOTES
from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.rules import KEY, MESSAGE, NEVER, RECORD, UNCOUNTED, UNDATED
from stream_nb.labels.store import LabelStore, now_ms
from stream_nb.messages import Author, Records
from stream_nb.models.counting.arrays import AUTOLEARN
from stream_nb.text.tokens import reporter_hash


class Arrivals(NamedTuple):
    """The messages and late labels of a batch that need resolving, as columns, in their order."""

    keys: Indices
    id_keys: Indices
    """The keys of their ids alone, without their tenants."""
    texts: Indices
    """Each message's index among the batch's texts. -1 for a late label."""
    afters: Indices
    """How many of the batch's texts have come by the end of each."""
    labels: Sequence[str | None]
    timestamps: Indices
    fingerprints: Hashes
    late_label: Callable[[int], LateLabel]
    """Gives one of them whole, for it to wait or to be rejected."""
    authors: Sequence[Author] | None = None
    restored: Structs | None = None
    """For the labels that a retraction puts back, RECORDs with their `restores` and receipts."""


class Layout:
    """The `keys`, `records` and `messages` of one batch.

    The first MESSAGEs are the kept ones, in the rows of their KEYs, and then come those that have
    arrived. The first RECORDs are the labels that were waiting, and then come the arrivals.
    """

    def __init__(
        self,
        store: LabelStore,
        arrivals: Arrivals,
        source: Records,
        steps: Structs,
        labels: list[Any],
    ) -> None:
        """It adds to `labels` each that an arrival or a kept message has."""
        self._arrivals = arrivals
        self._swapped_at = store.swapped_at()
        has_tenants = arrivals.id_keys is not arrivals.keys
        named = np.concatenate([arrivals.keys, arrivals.id_keys]) if has_tenants else arrivals.keys
        distinct, inverse = np.unique(named, return_inverse=True)
        self.standing = store.standing(distinct)
        rows = self.standing.keys.searchsorted(distinct)[inverse]
        self.kept = store.recall(self.standing)
        self._label_indices = defaultdict[Any, int](count(len(labels)).__next__)
        self._label_indices |= {label: i for i, label in enumerate(labels)}
        self.keys = self._lay_out_keys()
        self.records = self._lay_out_records(source, rows)
        self.messages = self._lay_out_messages(steps)
        labels += [label for label, i in self._label_indices.items() if i >= len(labels)]

    def _indices_of(self, labels: Sequence[Any]) -> Indices:
        return np.fromiter(map(self._label_indices.__getitem__, labels), np.int64, len(labels))

    def _lay_out_keys(self) -> Structs:
        standing = self.standing
        keys = np.empty(len(standing.keys), KEY)
        keys["waiting"] = -1
        has_message = (standing.messages["kind"] != blocks.ABSENT) | standing.damaged
        keys["message"] = np.where(has_message, np.arange(len(keys)), -1)
        keys["alias"] = standing.aliases
        return keys

    def _lay_out_records(self, source: Records, rows: Indices) -> Structs:
        """`rows` are the KEYs of the arrivals, and then of their ids if those differ."""
        arrivals = self._arrivals
        waiting = self.kept.waiting
        keys = self.standing.keys
        records = np.zeros(len(waiting) + len(arrivals.keys), RECORD)
        records["text"] = records["message"] = -1
        if waiting:
            waited = records[: len(waiting)]
            way = source.partition, source.origin
            waited["key"] = keys.searchsorted([late.key for late in waiting])
            waited["label"] = self._indices_of([late.label for late in waiting])
            waited["timestamp"] = believable(np.array([late.timestamp for late in waiting]))
            waited["elsewhere"] = [(late.partition, late.origin) != way for late in waiting]
            _fill_in_authors(waited, [late.author for late in waiting])
        arrived = records[len(waiting) :]
        arrived["key"] = rows[: len(arrived)]
        arrived["id_key"] = rows[len(rows) - len(arrived) :]
        arrived["text"] = arrivals.texts
        arrived["after"] = arrivals.afters
        arrived["label"] = self._indices_of(arrivals.labels)
        arrived["timestamp"] = arrivals.timestamps
        if arrivals.authors:
            _fill_in_authors(arrived, arrivals.authors)
        if arrivals.restored is not None:
            for name in "restores", "receipt", "reporter", "trusted":
                arrived[name] = arrivals.restored[name]
        is_message = arrivals.texts >= 0
        arrived["message"][is_message] = len(keys) + np.arange(np.count_nonzero(is_message))
        return records

    def _lay_out_messages(self, steps: Structs) -> Structs:
        is_message = self._arrivals.texts >= 0
        texts = self._arrivals.texts[is_message]
        messages = np.zeros(len(self.keys) + len(texts), MESSAGE)
        messages["assignment"] = -1

        kept = messages[: len(self.keys)]
        entries = self.standing.messages
        notes = self.standing.notes
        has_note = notes["kind"] == LABELLED
        kept["fingerprint"] = np.where(self.standing.damaged, 0, self.kept.fingerprints)
        kept["text"] = kept["answer"] = kept["step"] = -1
        kept["label"] = self._indices_of(self.kept.labels)
        kept["autolearned"] = np.where(has_note, notes["flags"], entries["flags"]) & AUTOLEARNED > 0
        kept["trusted"] = has_note & (notes["flags"] & TRUSTED > 0) & (kept["label"] > 0)
        kept["reporter"] = np.where(has_note, notes["verdict"], 0)
        kept["receipt"] = np.where(has_note, notes["receipt"], entries["receipt"])
        places = self.standing.places
        counted_at = np.where(has_note, places[:, NOTES], places[:, MESSAGES])
        kept["receipt"][counted_at < self._swapped_at] = UNCOUNTED

        new = messages[len(self.keys) :]
        new["fingerprint"] = self._arrivals.fingerprints
        new["text"] = new["answer"] = new["step"] = texts
        new["label"] = steps["label"][texts]
        new["autolearned"] = steps["action"][texts] & AUTOLEARN > 0

        # Any late label was made after its message, so it beats the label that came with that.
        has_real_label = (messages["label"] > 0) & (messages["autolearned"] == 0)
        messages["labelled_at"] = np.where(has_real_label, UNDATED, NEVER)
        noted_at = notes["timestamp"][has_note]
        kept["labelled_at"][has_note] = np.where(noted_at > now_ms(), UNDATED, noted_at)
        return messages


def reporters_of(authors: Sequence[Author]) -> Indices:
    """The hash of each author's reporter. It is 0 for a trusted label, whose say has no bound."""
    hashes = {
        author: reporter_hash(author.reporter) if author.reporter and not author.trusted else 0
        for author in set(authors)
    }
    return np.fromiter(map(hashes.__getitem__, authors), np.int64, len(authors))


def _fill_in_authors(records: Structs, authors: Sequence[Author]) -> None:
    records["reporter"] = reporters_of(authors)
    records["trusted"] = [author.trusted for author in authors]


def picked(items: Sequence[Any], indices: Indices) -> list[Any]:
    """The items at some indices, without a call for each."""
    if len(indices) < 2:  # itemgetter then gives no tuple.
        return [items[i] for i in indices]
    return list(itemgetter(*indices.tolist())(items))


def believable(timestamps: Indices) -> Indices:
    """The timestamps, with UNDATED in place of each that is missing or lies in the future."""
    return np.where((timestamps < 0) | (timestamps > now_ms()), UNDATED, timestamps)
