"""What the stream has been doing. A batch only adds to tallies; a tick a second does the rest."""

import threading
import time
from collections import Counter, deque
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import Reason
from stream_nb.http.drift import Drift
from stream_nb.http.metrics import ClassReadings, Metrics, Readings
from stream_nb.http.tally import RateMeter, RecentTally, Tally
from stream_nb.http.unsure import UnsureQueue
from stream_nb.jit.types import Indices
from stream_nb.messages import Rejection
from stream_nb.runtime import Monitor, Outcome
from stream_nb.runtime.bursts import Bursts
from stream_nb.runtime.disputers import Disputes
from stream_nb.settings import StateSettings

ROLLING_LABELS = 1000
TICKS_KEPT = 300
PLOTTED_CLASSES = 5


class Point(NamedTuple):
    """The figures at one tick, for the dashboard's plots."""

    time: float
    rate: float
    lag: int
    error: float | None
    unsure: float | None
    complaints: float | None
    """The number of complaints for each verdict given."""
    verdicts: Counter[str | None]
    """The recent ones, of every class: any may be among those plotted later."""


@dataclass(slots=True)
class _Second:
    """What has come since the last tick."""

    tally: Tally = field(default_factory=Tally)
    mistakes: list[NDArray[np.bool_]] = field(default_factory=list)
    unlabelled_verdicts: list[NDArray[np.object_]] = field(default_factory=list)
    """The verdicts that drift is judged by. A labelled archive has a mix of its own."""


class StreamStats(Monitor):
    """The monitor behind the metrics and the dashboard. Reading it never waits for a batch."""

    def __init__(self, settings: StateSettings) -> None:
        self.metrics = Metrics(self.readings)
        self.drift = Drift()
        self.unsure = UnsureQueue(settings.window_days)
        self.history: deque[Point] = deque(maxlen=TICKS_KEPT)
        self.bursts = Bursts()
        self._disputes = Disputes()
        self._lock = threading.Lock()
        self._messages = 0
        self._http_predictions = 0
        self._labels = 0
        self._errors = dict.fromkeys(Reason, 0)
        self._second = _Second()
        self._total = Tally()
        self._recent = RecentTally()
        self._since_last_label = Tally()
        self._latest_mistakes: NDArray[np.bool_] = np.zeros(0, bool)
        self._rate = RateMeter(time.monotonic())
        self._model_counts: dict[Hashable, tuple[int, int]] = {}

    def processed(self, outcome: Outcome, seconds: float) -> None:
        self.metrics.batch_seconds.observe(seconds)
        unlabelled = _unlabelled_answers(outcome)
        self.unsure.update(outcome, unlabelled)
        if outcome.disputers and self.engine:
            with self.engine.lock:
                self._disputes = self.engine.rank(self._disputes.names, outcome.disputers)
        first_labels = outcome.first_labels
        self.bursts.add(first_labels.complaints())
        with self._lock:
            self._messages += len(outcome.answered)
            self._labels += outcome.learned
            tally = self._second.tally
            tally.streamed += self._count_verdicts(outcome)
            self._second.unlabelled_verdicts.append(outcome.verdicts[unlabelled])
            if len(mistakes := first_labels.wrong):
                tally.judged += len(mistakes)
                tally.complaints.update(first_labels.verdicts[mistakes].tolist())
                self._second.mistakes.append(mistakes)
                latest = np.concatenate([self._latest_mistakes, mistakes])
                self._latest_mistakes = latest[-ROLLING_LABELS:]

    def predicted(self, outcome: Outcome) -> None:
        """Count what /predict has scored."""
        self.explained(outcome)
        with self._lock:
            self._second.tally.predicted += self._count_verdicts(outcome)
            self._second.unlabelled_verdicts.append(outcome.verdicts)

    def explained(self, outcome: Outcome) -> None:
        """Count what /explain has scored. Those are someone's trials, and so no verdicts."""
        self.rejected(outcome.rejections)
        with self._lock:
            self._http_predictions += len(outcome.answered)

    def rejected(self, rejections: list[Rejection]) -> None:
        with self._lock:
            for rejection in rejections:
                self._errors[rejection.reason] += 1

    def disputes(self) -> Disputes:
        """Who disputes the model the most. They are counted afresh, unless a batch is under way."""
        engine = self.engine
        if engine and self._disputes.names and engine.lock.acquire(blocking=False):
            try:
                self._disputes = engine.rank(self._disputes.names)
            finally:
                engine.lock.release()
        return self._disputes

    def erased(self, keys: Indices) -> None:
        self.unsure.erase(keys)

    def reassigned(self, stayed: Collection[int]) -> None:
        self.unsure.keep_only(stayed)

    def committed(self, seconds: float) -> None:
        self.metrics.commit_seconds.observe(seconds)

    def readings(self) -> Readings:
        """Return every figure as it stands now."""
        model = self.engine.model if self.engine else None
        with self._lock:
            total = self._total + self._second.tally
            recent = self._recent.total + self._second.tally
            errors = dict(self._errors)
        return Readings(
            messages=self._messages,
            http_predictions=self._http_predictions,
            labels=self._labels,
            judged=total.judged,
            mistakes=total.complaints.total(),
            unsure=total.unsure,
            evictions=model.table.evicted if model else 0,
            drifts=self.drift.count,
            ready=self.ready,
            lag=self.lag,
            waiting_labels=self.waiting,
            rolling_error=self._error_of(recent),
            unsure_share=recent.per_verdict(recent.unsure),
            tokens=model.tokens if model else 0,
            classes=len(model.classes) if model else 0,
            snapshot_age_seconds=self.snapshot_at and max(time.time() - self.snapshot_at, 0),
            errors=errors,
            by_class=self._by_class(total, recent),
        )

    def plotted(self, classes: list[str]) -> list[dict[str, Any]]:
        """Return the plots' points. Each has the shares of the classes now said most."""
        points = [point._asdict() for point in list(self.history)]
        latest = points[-1]["verdicts"] if points else Counter()
        commonest = sorted(classes, key=latest.__getitem__, reverse=True)[:PLOTTED_CLASSES]
        names = [name for name in classes if name in commonest]
        for point in points:
            verdicts = point.pop("verdicts")
            total = verdicts.total()
            point["mix"] = [(name, verdicts[name] / total) for name in names if total]
        return points

    def tick(self, now: float) -> None:
        """Close the second that has passed: add a point to the plots, and look for drift."""
        with self._lock:
            second = self._second
            self._second = _Second()
            self._total += second.tally
            self._recent.add(second.tally, now)
        recent = self._recent.total
        point = Point(
            time=time.time(),
            rate=self._rate.update(second.tally.verdicts.total(), now),
            lag=self.lag,
            error=self._error_of(recent),
            unsure=recent.per_verdict(recent.unsure),
            complaints=recent.per_verdict(recent.complaints.total()),
            verdicts=recent.verdicts,
        )
        self.history.append(point)
        self.unsure.expire()
        if second.unlabelled_verdicts:
            self.drift.watch_verdicts(np.concatenate(second.unlabelled_verdicts).tolist(), now)
        self._watch_mistakes(second, recent)

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """Tick once a second, on a thread of its own, for the length of the block."""
        done = threading.Event()

        def tick_until_done() -> None:
            while not done.wait(1):
                self.tick(time.monotonic())

        thread = threading.Thread(target=tick_until_done, name="stats")
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _count_verdicts(self, outcome: Outcome) -> int:
        """Add a batch's answers to the tally, and return how many of them named a class."""
        tally = self._second.tally
        abstentions = tally.verdicts[None]
        tally.verdicts.update(outcome.verdicts.tolist())
        tally.unsure += int(np.count_nonzero(outcome.unsure))
        return len(outcome.verdicts) - (tally.verdicts[None] - abstentions)

    def _error_of(self, recent: Tally) -> float | None:
        if not recent.shows_error:
            return None
        return float(self._latest_mistakes[-recent.judged :].mean())

    def _watch_mistakes(self, second: _Second, recent: Tally) -> None:
        """Pass on labels that cover the verdicts. Complaints alone would look like a rise.

        The span since the last label shows at once that labels have stopped, as `recent` cannot.
        """
        self._since_last_label += second.tally
        if not second.mistakes:
            return
        if recent.is_mostly_labelled and self._since_last_label.is_mostly_labelled:
            self.drift.watch_mistakes(np.concatenate(second.mistakes))
        self._since_last_label = Tally()

    def _by_class(self, total: Tally, recent: Tally) -> list[ClassReadings]:
        if self.engine:
            model = self.engine.model
            with suppress(ValueError, KeyError):  # A class is coming or going: keep the last.
                on_trust = model.autolearned
                counts = model.class_counts.items()
                self._model_counts = {name: (n, on_trust[name]) for name, n in counts}
        return [
            ClassReadings(
                name=(name := str(label)),
                labels=labels,
                autolearned=autolearned,
                verdicts=total.verdicts[name],
                complaints=total.complaints[name],
                verdict_share=recent.per_verdict(recent.verdicts[name]),
                complaints_per_verdict=recent.complaints_per_verdict(name),
            )
            for label, (labels, autolearned) in self._model_counts.items()
        ]


def _unlabelled_answers(outcome: Outcome) -> Indices:
    """Return the places, among a batch's verdicts, of the messages that came without a label."""
    labels = outcome.messages.labels
    if not len(outcome.verdicts) or all(labels):
        return np.arange(0)
    if not any(labels):
        return np.arange(len(outcome.verdicts))
    return np.flatnonzero(~np.array(labels, object)[outcome.answered].astype(bool))
