"""Taking labels back wholesale: each message goes back to the label that it would have had."""

from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import rules
from stream_nb.labels.blocks import RETRACTED, Draft
from stream_nb.labels.history import History, Labels, Mask
from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.store import LabelStore
from stream_nb.models.counting.arrays import LEARN, RESTORE


class Retraction(msgspec.Struct, frozen=True, tag="retract"):
    """Which labels to take back: those that match every field. Times are in milliseconds."""

    reporter: str | None = None
    tenant: str | None = None
    since: int = 0
    until: int = 2**63 - 1
    """A label of exactly this time is left alone."""


class Undoing(NamedTuple):
    """What a retraction does to some messages."""

    labels: list[LateLabel]
    """For each message whose label changes, the one that it goes back to."""
    restored: Structs
    """A RECORD for each of those, which says how to count it."""
    notes: Draft
    """They mark the labels that were taken back, so that a second attempt finds none."""


def count_matches(store: LabelStore, retraction: Retraction) -> int:
    """How many labels a retraction would take back, with those that wait for their message."""
    _, matches = _find(store.history(), retraction)
    return int(np.count_nonzero(matches)) + len(waiting_matches(store, retraction))


def waiting_matches(store: LabelStore, retraction: Retraction) -> list[int]:
    """The keys of the waiting labels that a retraction takes back."""
    return [
        late.key
        for late in store.waiting_labels()
        if retraction.reporter in (None, late.author.reporter)
        and retraction.tenant in (None, late.tenant)
        and retraction.since <= late.time < retraction.until
    ]


def undoing(store: LabelStore, retraction: Retraction, most: int) -> Undoing | None:
    """Plan a retraction for at most so many messages. None means that it has nothing left to do."""
    history = store.history()
    labels, matches = _find(history, retraction)
    keys = np.unique(labels.entries["key"][matches])[:most]
    if not len(keys):
        return None
    is_now = np.isin(labels.entries["key"], keys)
    taken = labels.where(is_now & matches)
    notes = Draft.of_notes(RETRACTED, taken.entries["key"])
    notes.entries["timestamp"] = taken.places
    late_labels, restored = _changes(history, keys, labels.where(is_now), ~matches[is_now])
    return Undoing(late_labels, restored, notes)


def _find(history: History, retraction: Retraction) -> tuple[Labels, Mask]:
    """All the labels of the messages that may be concerned, and which of them match."""
    keys = history.keys_with_labels(retraction.reporter, retraction.tenant, retraction.since)
    labels = history.labels_of(keys)
    is_in_span = (retraction.since <= labels.times) & (labels.times < retraction.until)
    return labels, history.are_by(labels, retraction.reporter) & is_in_span


def _changes(
    history: History, keys: Indices, labels: Labels, remain: Mask
) -> tuple[list[LateLabel], Structs]:
    """The label that each message goes back to, if another stands once only some `remain`."""
    stood = history.replay(labels, keys).messages["assignment"]
    names, records, messages = history.replay(labels.where(remain), keys)
    changed = np.append(np.flatnonzero(remain), -1)[messages["assignment"]] != stood
    no_label = np.zeros(1, rules.RECORD)
    restored = np.concatenate([records, no_label])[messages["assignment"][changed]]
    restored["timestamp"] = messages["labelled_at"][changed]
    # A label that was once counted is counted the same way again. Any other is learned afresh.
    was_counted = ~np.isnan(restored["receipt"])
    restored["restores"] |= LEARN | RESTORE * was_counted
    restored["receipt"][~was_counted] = 0
    rows = zip(keys[changed].tolist(), restored["label"].tolist(), strict=True)
    return [LateLabel.bare(key, names[label]) for key, label in rows], restored
