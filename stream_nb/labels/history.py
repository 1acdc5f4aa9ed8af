"""All the labels that kept messages have been given, and not only those that stand.

The index knows only the newest entries, so a history is read by going through the whole log.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import blocks, bodies, rules
from stream_nb.labels.blocks import AUTOLEARNED, LABELLED, PASSED, REPEATED, RETRACTED, TRUSTED
from stream_nb.labels.keys import keys_of_tenant
from stream_nb.labels.log import Log
from stream_nb.messages import Author

Mask = NDArray[np.bool_]


class Labels(NamedTuple):
    """Labels of kept messages, as columns, in the order of the log. Autolearned ones are too."""

    places: Indices
    times: Indices
    """When each was given, in milliseconds: by its record's timestamp, or else when it was read."""
    entries: Structs

    def where(self, chosen: Mask) -> "Labels":
        """Some of them."""
        return Labels(self.places[chosen], self.times[chosen], self.entries[chosen])

    @property
    def are_autolearned(self) -> Mask:
        """Whether each is a verdict, which nobody gave."""
        return np.asarray(self.entries["flags"] & AUTOLEARNED > 0)


class Replayed(NamedTuple):
    """Where some messages stand, once they have been given some labels."""

    names: list[Any]
    """The distinct labels, which start with None."""
    records: Structs
    """A RECORD for each label."""
    messages: Structs
    """A MESSAGE for each key. Its `assignment` is the label that stands, or -1."""


class History:
    """Reads labels from a log. `patience` and `swapped_at` are those of its store."""

    def __init__(self, log: Log, patience: int, swapped_at: int) -> None:
        self._log = log
        self._patience = patience
        self._swapped_at = swapped_at

    def keys_with_labels(self, reporter: str | None, tenant: str | None, since: int) -> Indices:
        """The keys, ascending, under which the log has a label of this reporter and this tenant.

        None matches anyone. Labels that were read before the time `since` are passed over.
        """
        labelled = [np.zeros(0, np.int64)]
        of_tenant = [np.zeros(0, np.int64)]
        for places, written, entries in self._log.scan():
            labels = Labels(places, written, entries).where(
                _are_labels(entries) & (written >= since)
            )
            labelled.append(labels.entries["key"][self.are_by(labels, reporter)])
            if tenant:
                of_tenant.append(keys_of_tenant(entries, tenant))
        keys = np.unique(np.concatenate(labelled))
        return np.intersect1d(keys, np.concatenate(of_tenant)) if tenant else keys

    def labels_of(self, keys: Indices) -> Labels:
        """The labels of the newest message with each of some ascending keys, less any retracted."""
        places, written, entries = map(np.concatenate, zip(*self._entries_of(keys), strict=True))
        owners = keys.searchsorted(entries["key"])
        is_message = _are_messages(entries)
        # A message's history begins with its first entry or, if that has expired, with the log.
        firsts = np.full(len(keys), -1)
        is_first = is_message & (entries["flags"] & REPEATED == 0)
        is_first |= entries["kind"] == blocks.ERASED
        np.maximum.at(firsts, owners[is_first], np.flatnonzero(is_first))
        first = firsts[owners]
        is_current = (np.arange(len(places)) >= first) & np.isin(owners, owners[is_message])
        is_retracted = np.isin(places, entries["timestamp"][entries["kind"] == RETRACTED])

        came_with_message = (first >= 0) & (written == written[first])
        times = np.where(came_with_message, entries["timestamp"][first], rules.UNDATED)
        times = np.where(entries["timestamp"] > rules.UNDATED, entries["timestamp"], times)
        times = np.where(times > rules.UNDATED, times, written)
        return Labels(places, times, entries).where(
            _are_labels(entries) & is_current & ~is_retracted
        )

    def are_by(self, labels: Labels, reporter: str | None) -> Mask:
        """Whether a reporter gave each label. None stands for anyone, named or not."""
        is_by = ~labels.are_autolearned
        if reporter is not None:
            is_by &= ~_are_messages(labels.entries)
            notes = labels.where(is_by)
            names = self._log.read_bodies(notes.places, notes.entries)
            sought = bodies.fingerprint_of(reporter)
            is_by[is_by] = names.fingerprints(notes.entries["kind"]) == sought
        return is_by

    def names(self, labels: Labels) -> list[str | None]:
        """What each label says. None takes a label back."""
        without_texts = labels.entries.copy()
        without_texts["body_size"][_are_messages(labels.entries)] = 0
        return self._log.read_bodies(labels.places, without_texts).labels()

    def authors(self, labels: Labels) -> list[Author]:
        """Who gave each label."""
        extract = self._log.read_bodies(labels.places, labels.entries)
        reporters = extract.bodies(np.arange(len(labels.places)))
        is_note = (~_are_messages(labels.entries)).tolist()
        trusted = (labels.entries["flags"] & TRUSTED > 0).tolist()
        rows = zip(reporters, is_note, trusted, strict=True)
        return [
            Author(name.decode() or None if named else None, flag) for name, named, flag in rows
        ]

    def replay(self, labels: Labels, keys: Indices) -> Replayed:
        """Find which of some labels stand, by the rules that they met on arriving."""
        indices = defaultdict[Any, int](count(1).__next__, {None: 0})
        entries = labels.entries
        is_note = ~_are_messages(entries)
        records = np.zeros(len(entries), rules.RECORD)
        records["message"] = keys.searchsorted(entries["key"])
        records["label"] = [indices[name] for name in self.names(labels)]
        records["timestamp"] = np.where(is_note, entries["timestamp"], rules.UNDATED)
        records["reporter"] = np.where(is_note, entries["verdict"], 0)
        records["trusted"] = entries["flags"] & TRUSTED > 0
        records["receipt"] = entries["receipt"]
        records["receipt"][labels.places < self._swapped_at] = rules.UNCOUNTED
        records["restores"] = rules.RESTORES_VERDICT * labels.are_autolearned
        messages = np.zeros(len(keys), rules.MESSAGE)
        messages["assignment"] = -1
        messages["labelled_at"] = rules.NEVER
        rules.replay(records, rules.classes_of([*indices]), self._patience, messages)
        messages["labelled_at"][messages["autolearned"] > 0] = rules.NEVER
        return Replayed([*indices], records, messages)

    def _entries_of(self, keys: Indices) -> Iterator[tuple[Indices, Indices, Structs]]:
        yield np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, blocks.ENTRY)
        for places, written, entries in self._log.scan() if len(keys) else ():
            nearest = keys.searchsorted(entries["key"]) % len(keys)
            chosen = keys[nearest] == entries["key"]
            yield places[chosen], written[chosen], entries[chosen]


def _are_messages(entries: Structs) -> Mask:
    return np.isin(entries["kind"], blocks.MESSAGE_KINDS)


def _are_labels(entries: Structs) -> Mask:
    """Whether each entry is where a label was first written down."""
    is_new = entries["flags"] & (REPEATED | AUTOLEARNED) == 0
    is_new_note = np.isin(entries["kind"], (LABELLED, PASSED)) & is_new
    return np.asarray(is_new_note | (_are_messages(entries) & (entries["label_at"] > 0)))
