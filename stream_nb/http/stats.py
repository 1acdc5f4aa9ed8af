"""What the stream has been doing. A batch only adds to tallies; a tick a second does the rest."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.http.drift import Drift
from stream_nb.http.metrics import Metrics, Readings
from stream_nb.http.unsure import Unsure
from stream_nb.messages import Rejection
from stream_nb.runtime import Monitor, Outcome
from stream_nb.settings import StateSettings

ROLLING_LABELS = 1000
TICKS_KEPT = 300
_SAMPLED_VERDICTS = 64
_PLOTTED_CLASSES = 8


class StreamStats(Monitor):
    def __init__(self, settings: StateSettings) -> None:
        self.metrics = Metrics(self.readings)
        self.drift, self.unsure = Drift(), Unsure(settings.window_days)
        self._lock = threading.Lock()
        self._messages = self._predictions = self._labels = self._judged = self._mistakes = 0
        self._rolling: NDArray[np.bool_] = np.zeros(0, bool)
        self._history: deque[dict[str, Any]] = deque(maxlen=TICKS_KEPT)
        # Since the last tick:
        self._ticked_at = time.monotonic()
        self._verdicts = defaultdict[str | None, float](float)
        self._unexamined: list[NDArray[np.bool_]] = []

    def processed(self, outcome: Outcome, seconds: float) -> None:
        self.metrics.batch_seconds.observe(seconds)
        self.unsure.add(outcome)
        with self._lock:
            self._messages += len(outcome.answered)
            self._labels += outcome.learned
            self._count_verdicts(outcome)
            if len(mistakes := outcome.mistakes):
                self._judged += len(mistakes)
                self._mistakes += int(np.count_nonzero(mistakes))
                self._rolling = np.concatenate([self._rolling, mistakes])[-ROLLING_LABELS:]
                self._unexamined.append(mistakes)

    def predicted(self, outcome: Outcome) -> None:
        """Messages from outside the stream have been scored."""
        self.rejected(outcome.rejections)
        with self._lock:
            self._predictions += len(outcome.answered)
            self._count_verdicts(outcome)

    def rejected(self, rejections: list[Rejection]) -> None:
        self.metrics.count_errors(rejections)

    def committed(self, seconds: float) -> None:
        self.metrics.commit_seconds.observe(seconds)

    def readings(self) -> Readings:
        """Takes no lock of the engine's, so it never waits for a batch."""
        model, rolling = self.engine.model if self.engine else None, self._rolling
        return Readings(
            messages=self._messages,
            http_predictions=self._predictions,
            labels=self._labels,
            judged=self._judged,
            mistakes=self._mistakes,
            evictions=model.table.evicted if model else 0,
            drifts=self.drift.count,
            ready=self.ready,
            lag=self.lag,
            rolling_error=float(rolling.mean()) if len(rolling) else None,
            tokens=model.tokens if model else 0,
            classes=len(model.classes) if model else 0,
            snapshot_age_seconds=self.snapshot_at and max(time.time() - self.snapshot_at, 0),
        )

    def status(self) -> dict[str, Any]:
        """All that the dashboard shows."""
        return {
            **self.readings()._asdict(),
            "time": time.time(),
            "class_names": [*map(str, self.engine.model.classes)] if self.engine else [],
            "history": list(self._history),
            "alerts": [alert._asdict() for alert in list(self.drift.alerts)],
            "unsure": self.unsure.newest_first(),
        }

    def tick(self) -> None:
        with self._lock:
            verdicts, self._verdicts = self._verdicts, defaultdict(float)
            unexamined, self._unexamined = self._unexamined, []
            started, self._ticked_at = self._ticked_at, time.monotonic()
        total = sum(verdicts.values())
        verdicts.pop(None, None)
        commonest = Counter(verdicts).most_common(_PLOTTED_CLASSES)
        self._history.append(
            {
                "time": time.time(),
                "rate": total / (self._ticked_at - started),
                "lag": self.lag,
                "error": self.readings().rolling_error,
                "mix": [(label, count / total) for label, count in commonest],
            }
        )
        self.unsure.expire()
        if unexamined:
            self.drift.update(np.concatenate(unexamined))

    @contextmanager
    def ticking(self) -> Iterator[None]:
        def tick_until_done() -> None:
            while not done.wait(1):
                self.tick()

        done, thread = threading.Event(), threading.Thread(target=tick_until_done, name="watch")
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _count_verdicts(self, outcome: Outcome) -> None:
        """The end of a batch stands for all of it."""
        sample = outcome.verdicts[-_SAMPLED_VERDICTS:].tolist()
        for verdict in set(sample):
            self._verdicts[verdict] += sample.count(verdict) * len(outcome.verdicts) / len(sample)
