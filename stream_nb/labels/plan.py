"""From a run of messages and late labels to the steps that the model must take."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_nb.labels import blocks
from stream_nb.labels.ledger import NEVER, UNMATCHED, Case, LateLabel, Ledger, now_ms
from stream_nb.messages import MAX_CLASSES, Messages, Records, Rejection, class_key
from stream_nb.models.layout import GRAIN, LEARN, PREDICT, STEP, UNLEARN, Indices
from stream_nb.models.model import make_steps

_KEPT_OF_A_LABEL = 4096  # Bytes of its record, for the error if it is never matched.

Refusal = Callable[[str], str | None]
"""Says why a label cannot be learned, or else counts it as a class."""


@lru_cache(maxsize=4 * MAX_CLASSES, typed=True)
def short_hash(label: Hashable) -> int:
    """Stands for a verdict in the ledger, so that a late label can tell whether it was right."""
    return xxhash.xxh32_intdigest(class_key(label).encode()) % 0xFFFF + 1


class Plan:
    """Most messages have an id that nobody has seen, and get their steps wholesale.

    The others, and all late labels, are taken case by case, and their steps slotted in between.
    """

    def __init__(self, records: Records, messages: Messages, action: int, ledger: Ledger | None):
        """Does all that can be done before the ledger may be read."""
        self.ledger, self._records, self._messages = ledger, records, messages
        self.texts: list[Any] = messages.texts
        self.answered: Indices = np.arange(len(self.texts))
        """Which of the records have a text."""
        labels = messages.labels
        if not all(self.texts):
            has_text = [text is not None for text in self.texts]
            self.texts, labels = list(compress(self.texts, has_text)), [*compress(labels, has_text)]
            self.answered = np.flatnonzero(has_text)
        self.steps, self.labels = make_steps(labels, action)
        self.message_steps: Indices = np.arange(len(self.steps))
        self.recalled: list[Any] = []
        """Earlier texts that a label calls for. Steps number them after `texts`."""
        self.rejections: list[Rejection] = []
        self.waiting: list[int] = []
        """Which of the records are late labels that have not met their message."""
        self._judged: list[tuple[int, int, str]] = []  # First labels: message, verdict, label.
        self._places = {label: place for place, label in enumerate(self.labels)}
        self._cases: dict[int, Case] = {}
        self._extra: list[tuple[int, int, int, int, float]] = []
        self._extra_after: list[int] = []
        self._messages_seen = 0
        if ledger:
            self._keys, self._bodies = blocks.id_keys(messages.ids), blocks.bodies_of(self.texts)
            self._timestamps = np.full(len(self._keys), -1)
            if records.timestamps is not None:
                self._timestamps = np.fromiter(records.timestamps, np.int64, len(self._keys))

    def reject_refused(self, refusal: Refusal) -> bool:
        """Reject each text whose label cannot be a class. If any, this plan is out of date."""
        refused = {label: reason for label in self.labels[1:] if (reason := refusal(label))}
        for i in self.answered.tolist() if refused else ():
            if reason := refused.get(self._messages.labels[i]):
                self._messages.reject(i, reason)
        return bool(refused)

    def consult(self, refusal: Refusal) -> None:
        """Add what the ledger implies: late labels, relabels, and labels that were waiting."""
        if not (ledger := self.ledger):
            return
        self._refusal, records, messages = refusal, self._records, self._messages
        keys, timestamps, now = self._keys, self._timestamps, max(now_ms(), ledger.clock)
        timestamps[timestamps < 0] = now
        latest = int(timestamps[self.answered].max(initial=0))
        ledger.clock = max(ledger.clock, min(latest, now))  # The future must not expire everything.

        places, ordered = ledger.find(keys), np.sort(keys)
        special = (places[:, 0] >= 0) | (places[:, 1] >= 0)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            special |= np.isin(keys, repeated)
        special[messages.late] = True
        chosen, late = np.flatnonzero(special), set(messages.late)
        seen = np.searchsorted(self.answered, chosen, side="right")
        columns = (chosen, seen, keys[chosen], timestamps[chosen], places[chosen])
        for i, before, key, timestamp, found in zip(*(c.tolist() for c in columns), strict=True):
            label, self._messages_seen = messages.labels[i], before
            if i in late:
                value = (records.values[i] or b"")[:_KEPT_OF_A_LABEL]
                record = (records.partition, int(records.offsets[i]), value, records.origin)
                self._take_label(ledger, found, LateLabel(key, label, timestamp, *record))
            elif messages.texts[i] is not None:
                self._take_message(ledger, found, key, label, timestamp)
        self.waiting = [i for i in messages.late if self._cases[keys.item(i)].waiting]
        self._slot_in()

    def grant(self, labels: Sequence[LateLabel], refusal: Refusal) -> None:
        """Add labels that came to other partitions."""
        assert self.ledger
        self._refusal = refusal
        places = self.ledger.find(np.array([late.key for late in labels], np.int64))
        for late, found in zip(labels, places.tolist(), strict=True):
            self._take_label(self.ledger, found, late)
        self._slot_in()

    def record(self, said: NDArray[np.uint16]) -> None:
        """Write in the ledger what the steps did, and what was said of each message."""
        if not self.ledger:
            return
        weights, entries = self.steps["weight"], self._bodies.entries
        entries["key"], entries["said"] = self._keys[self.answered], said
        entries["timestamp"] = self._timestamps[self.answered]
        entries["label_at"] = self.steps["label"][self.message_steps]
        entries["weight"] = weights[self.message_steps] * GRAIN
        for case in self._cases.values():
            if case.step >= 0:
                case.weight = weights[case.step]
        notes = [case.note(key) for key, case in self._cases.items()]
        self.ledger.write(self._bodies, self.labels, notes)

    def mistakes(self, said: NDArray[np.uint16]) -> NDArray[np.bool_]:
        """Whether each verdict was wrong, for the messages that have just got their first label."""
        truths = np.array([0, *map(short_hash, self.labels[1:])])
        truth = truths[self.steps["label"][self.message_steps]]
        wrong = (said != truth)[(truth > 0) & (said > 0)]
        late = [
            verdict != truths[self._places[label]]
            for message, earlier, label in self._judged
            if (verdict := said[message] if 0 <= message < len(said) else earlier)
        ]
        return np.concatenate([wrong, late]) > 0 if late else wrong

    def _case(self, ledger: Ledger, key: int, places: list[int]) -> Case:
        return self._cases.get(key) or self._cases.setdefault(key, ledger.case(*places))

    def _take_message(
        self, ledger: Ledger, places: list[int], key: int, label: str | None, timestamp: int
    ) -> None:
        case, message = self._case(ledger, key, places), self._messages_seen - 1
        waiting, step = case.waiting, self.steps[message]
        step["action"], step["label"] = step["action"] & PREDICT, 0
        if case.text != self.texts[message] or timestamp - case.timestamp > ledger.window:
            case = self._cases[key] = Case(self.texts[message])
        case.message, case.timestamp = message, timestamp
        if waiting and timestamp - waiting.timestamp > ledger.window:
            self.rejections.append(waiting.rejection(UNMATCHED))
        elif waiting and (label is None or waiting.timestamp > timestamp):
            self._apply(case, waiting)
        if label is not None:
            self._relabel(case, label, timestamp)

    def _take_label(self, ledger: Ledger, places: list[int], late: LateLabel) -> None:
        case = self._case(ledger, late.key, places)
        if case.text is not None and late.timestamp - case.timestamp <= ledger.window:
            self._apply(case, late)
        elif not case.waiting or late.timestamp >= case.waiting.timestamp:
            self._cases[late.key] = Case(waiting=late)

    def _apply(self, case: Case, late: LateLabel) -> None:
        if late.label is not None and (refusal := self._refusal(late.label)):
            self.rejections.append(late.rejection(refusal))
        else:
            self._relabel(case, late.label, late.timestamp)

    def _relabel(self, case: Case, label: str | None, timestamp: int) -> None:
        if timestamp < case.labelled_at:
            return
        if label is not None and case.labelled_at == NEVER:
            self._judged.append((case.message, case.said, label))
        case.labelled_at = timestamp
        if label and case.label and class_key(label) == class_key(case.label):
            return
        if case.label is not None:
            self._add_step(case, UNLEARN, case.label)
        case.label, case.step, case.weight = label, -1, 0.0
        if label is not None:
            case.step = self._add_step(case, LEARN, label)

    def _add_step(self, case: Case, action: int, label: str) -> int:
        """Returns the place that the step will have among all the steps."""
        if case.message < 0:
            case.message = len(self.texts) + len(self.recalled)
            self.recalled.append(case.text)
        place = self._places.setdefault(label, len(self.labels))
        if place == len(self.labels):
            self.labels.append(label)
        self._extra.append((case.message, action, place, case.step, case.weight))
        self._extra_after.append(self._messages_seen)
        return self._messages_seen + len(self._extra) - 1

    def _slot_in(self) -> None:
        if self._extra:
            self.message_steps += np.searchsorted(self._extra_after, self.message_steps, "right")
            self.steps = np.insert(self.steps, self._extra_after, np.array(self._extra, STEP))
