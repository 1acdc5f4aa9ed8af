"""The last few unsure messages, for the dashboard. They are in memory only, and cut short."""

import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stream_nb.runtime import Outcome

KEPT = 12
KEPT_CHARACTERS = 280


@dataclass(slots=True)
class Doubt:
    time: float
    id: str
    text: str
    verdict: str | None
    label: str | None


class Unsure:
    def __init__(self, window_days: float) -> None:
        self._window = window_days * 86_400
        self._doubts: deque[Doubt] = deque(maxlen=KEPT)
        self._lock = threading.Lock()

    def add(self, outcome: Outcome) -> None:
        if not self._window:
            return
        messages, now = outcome.messages, time.time()
        with self._lock:
            for answer in np.flatnonzero(outcome.unsure)[-KEPT:].tolist():
                i = outcome.answered[answer]
                start = messages.texts[i][:KEPT_CHARACTERS]
                text = start.decode(errors="replace") if isinstance(start, bytes) else start
                id, verdict = str(messages.ids[i]), outcome.verdicts[answer]
                self._doubts.append(Doubt(now, id, text, verdict, messages.labels[i]))

    def mark(self, labels: Mapping[str, str | None]) -> None:
        """Note the labels that these ids have been given since."""
        with self._lock:
            for doubt in self._doubts:
                doubt.label = labels.get(doubt.id, doubt.label)

    def expire(self) -> None:
        with self._lock:
            while self._doubts and self._doubts[0].time < time.time() - self._window:
                self._doubts.popleft()

    def newest_first(self) -> list[Doubt]:
        """An id names the newest message that has it, so only that one is listed."""
        self.expire()
        with self._lock:
            newest = {doubt.id: doubt for doubt in self._doubts}
        return [*reversed(newest.values())]
