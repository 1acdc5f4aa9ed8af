"""From a run of messages and late labels to the steps that the model must take."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_nb.jit.types import Indices
from stream_nb.labels import blocks
from stream_nb.labels.resolver import ClassAdmission, LabelResolver
from stream_nb.labels.store import LabelStore, LateLabel, now_ms
from stream_nb.messages import MAX_CLASSES, Messages, Records, Rejection, class_key
from stream_nb.models.counting.arrays import GRAIN, PREDICT, STEP
from stream_nb.models.counting.model import make_steps

_KEPT_OF_A_LABEL = 4096  # Bytes of its record, for the error if it is never matched.


@lru_cache(maxsize=4 * MAX_CLASSES, typed=True)
def short_hash(label: Hashable) -> int:
    """Stands for a verdict in the ledger, so that a late label can tell whether it was right."""
    return xxhash.xxh32_intdigest(class_key(label).encode()) % 0xFFFF + 1


class Plan:
    """Most messages have an id that nobody has seen, and get their steps wholesale.

    The others, and all late labels, go to `LabelResolver`, whose steps are slotted in between.
    """

    def __init__(
        self, records: Records, messages: Messages, action: int, ledger: LabelStore | None
    ):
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
        self.waiting: list[int] = []
        """Which of the records are late labels that have not met their message."""
        self._cases: LabelResolver | None = None
        if ledger:
            self._keys, self._bodies = blocks.id_keys(messages.ids), blocks.bodies_of(self.texts)
            self._timestamps = np.full(len(self._keys), -1)
            if records.timestamps is not None:
                self._timestamps = np.fromiter(records.timestamps, np.int64, len(self._keys))

    @property
    def recalled(self) -> list[Any]:
        """Earlier texts that a label calls for. Steps number them after `texts`."""
        return self._cases.recalled if self._cases else []

    @property
    def rejections(self) -> list[Rejection]:
        """Late labels that expired or were refused."""
        return self._cases.rejections if self._cases else []

    def reject_refused(self, gate: ClassAdmission) -> bool:
        """Reject each text whose label cannot be a class. If any, this plan is out of date."""
        refused = {label: reason for label in self.labels[1:] if (reason := gate(label))}
        for i in self.answered.tolist() if refused else ():
            if reason := refused.get(self._messages.labels[i]):
                self._messages.reject(i, reason)
        return bool(refused)

    def consult(self, gate: ClassAdmission) -> None:
        """Add what the ledger implies: late labels, relabels, and labels that were waiting."""
        if not (ledger := self.ledger):
            return
        timestamps, now = self._timestamps, max(now_ms(), ledger.clock)
        timestamps[timestamps < 0] = now
        latest = int(timestamps[self.answered].max(initial=0))
        ledger.clock = max(ledger.clock, min(latest, now))  # The future must not expire everything.

        places, ordered = ledger.find(self._keys), np.sort(self._keys)
        special = (places[:, 0] >= 0) | (places[:, 1] >= 0)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            special |= np.isin(self._keys, repeated)
        special[self._messages.late] = True
        if special.any():
            cases = LabelResolver(ledger, gate, self.texts, self.labels)
            self._hand_over(cases, np.flatnonzero(special), places)
            self._slot_in(cases)

    def grant(self, labels: Sequence[LateLabel], gate: ClassAdmission) -> None:
        """Add labels that came to other partitions."""
        assert self.ledger
        cases = LabelResolver(self.ledger, gate, self.texts, self.labels)
        places = self.ledger.find(np.array([late.key for late in labels], np.int64))
        for late, found in zip(labels, places.tolist(), strict=True):
            cases.take_label(found, 0, late)
        self._slot_in(cases)

    def record(self, said: NDArray[np.uint16]) -> None:
        """Write in the ledger what the steps did, and what was said of each message."""
        if not self.ledger:
            return
        weights, entries = self.steps["weight"], self._bodies.entries
        entries["key"], entries["said"] = self._keys[self.answered], said
        entries["timestamp"] = self._timestamps[self.answered]
        entries["label_at"] = self.steps["label"][self.message_steps]
        entries["weight"] = weights[self.message_steps] * GRAIN
        notes = self._cases.notes(weights) if self._cases else []
        self.ledger.write(self._bodies, self.labels, notes)

    def mistakes(self, said: NDArray[np.uint16]) -> NDArray[np.bool_]:
        """Whether each verdict was wrong, for the messages that have just got their first label."""
        truths = np.array([0, *map(short_hash, self.labels[1:])])
        truth = truths[self.steps["label"][self.message_steps]]
        wrong = (said != truth)[(truth > 0) & (said > 0)]
        late = [
            verdict != short_hash(label)
            for message, earlier, label in (self._cases.judged if self._cases else ())
            if (verdict := said.item(message) if 0 <= message < len(said) else earlier)
        ]
        return np.concatenate([wrong, late]) if late else wrong

    def _hand_over(self, cases: LabelResolver, chosen: Indices, places: Indices) -> None:
        records, messages, late = self._records, self._messages, set(self._messages.late)
        afters = np.searchsorted(self.answered, chosen, side="right")
        columns = (chosen, afters, self._keys[chosen], self._timestamps[chosen], places[chosen])
        for i, after, key, timestamp, found in zip(*(c.tolist() for c in columns), strict=True):
            if i in late:
                value = (records.values[i] or b"")[:_KEPT_OF_A_LABEL]
                record = (records.partition, int(records.offsets[i]), value, records.origin)
                cases.take_label(
                    found, after, LateLabel(key, messages.labels[i], timestamp, *record)
                )
            elif messages.texts[i] is not None:
                cases.take_message(found, after, key, messages.labels[i], timestamp)
        self.waiting = [i for i in messages.late if cases.is_waiting(self._keys.item(i))]
        handed = np.isin(self.answered, chosen)  # What those teach is now among the cases' steps.
        self.steps["action"][handed] &= PREDICT
        self.steps["label"][handed] = 0

    def _slot_in(self, cases: LabelResolver) -> None:
        self._cases = cases
        if cases.steps:
            self.message_steps += np.searchsorted(cases.steps_after, self.message_steps, "right")
            self.steps = np.insert(self.steps, cases.steps_after, np.array(cases.steps, STEP))
