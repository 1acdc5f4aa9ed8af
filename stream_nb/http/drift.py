"""Drift alerts: the error has risen or, which takes no label, a class's share of the verdicts."""

import logging
import time
from collections import Counter, deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from river.drift import ADWIN

from stream_nb.jit.types import Floats

log = logging.getLogger(__name__)

_MOST_UPDATES = 1000

_LEAST_BLOCK = 50
_BLOCK_SECONDS = 10
_BLOCK_SHARE = 1 / 200
_BLOCKS_KEPT = 360
_LEAST_EARLIER_BLOCKS = 4
_LEAST_RISE = 0.05
_STANDARD_ERRORS = {2: 8.0, 4: 7.0, 8: 6.0, 16: 5.5, 32: 5.0, 64: 5.0}
"""How many standard errors make a rise an alert, by the number of blocks that it has lasted.

Real messages come in bursts, so a short rise has to be a steep one.
"""


class Alert(NamedTuple):
    """A rise that is too large for chance."""

    time: float
    label: str | None
    """The class whose share of the verdicts rose, or None if it was the error."""
    before: float
    after: float


class ErrorDetector:
    """Finds a rise in the error, by river's ADWIN."""

    def __init__(self) -> None:
        self._adwin = ADWIN()

    def update(self, mistakes: NDArray[np.bool_]) -> list[Alert]:
        """Take whether each verdict was wrong. A great many are taken as the means of blocks."""
        edges = np.linspace(0, len(mistakes), min(len(mistakes), _MOST_UPDATES) + 1).astype(int)
        means = np.add.reduceat(mistakes, edges[:-1], dtype=float) / np.diff(edges)
        alerts = []
        for mean in means.tolist():
            before = self._adwin.estimation
            self._adwin.update(mean)
            # A fall is a change too, but it is only the model learning.
            if self._adwin.drift_detected and (after := self._adwin.estimation) > before:
                alerts.append(Alert(time.time(), None, before, after))
        return alerts


class VerdictDetector:
    """Finds a rise in a class's share of the verdicts, by comparing the latest with earlier ones.

    Verdicts are counted in blocks. These grow with the stream, to at most ten seconds of it, so
    that a fast stream is compared with its last hour and not with its last moment.
    """

    def __init__(self) -> None:
        self._seen = 0
        self._columns: dict[str, int] = {}
        self._blocks: Floats = np.zeros((0, 0))
        """The count of each class in each closed block, oldest first."""
        self._open = Counter[str | None]()
        self._opened_at = 0.0

    def update(self, verdicts: list[str | None], now: float) -> list[Alert]:
        """Take the next verdicts, in their order. `now` is in seconds."""
        alerts: list[Alert] = []
        start = 0
        while True:
            is_overdue = now - self._opened_at >= _BLOCK_SECONDS
            size = max(_LEAST_BLOCK, int(self._seen * _BLOCK_SHARE))
            stop = start + size - self._open.total()
            self._open.update(verdicts[start:stop])
            start = stop
            if self._open.total() < (_LEAST_BLOCK if is_overdue else size):
                return alerts
            self._close_block(now)
            if alert := self._steepest_rise():
                alerts.append(alert)
                self._blocks = self._blocks[:0]  # What comes next is the new normal.

    def _close_block(self, now: float) -> None:
        self._seen += self._open.total()
        counts = {name: count for name, count in self._open.items() if name is not None}
        self._open.clear()
        self._opened_at = now
        if not counts:  # A model that cannot answer yet has no shares to depart from.
            return
        columns = [self._columns.setdefault(name, len(self._columns)) for name in counts]
        growth = ((0, 1), (0, len(self._columns) - self._blocks.shape[1]))
        self._blocks = np.pad(self._blocks, growth)[-_BLOCKS_KEPT:]
        self._blocks[-1, columns] = list(counts.values())

    def _steepest_rise(self) -> Alert | None:
        for length, needed in _STANDARD_ERRORS.items():
            earlier = self._blocks[:-length]
            if len(earlier) < max(_LEAST_EARLIER_BLOCKS, length // 2):
                break
            before, after, standard_errors = _compare(earlier, self._blocks[-length:])
            rises = np.where(standard_errors >= needed, after - before, 0)
            if rises[column := int(rises.argmax())] >= _LEAST_RISE:
                name = list(self._columns)[column]
                return Alert(time.time(), name, before.item(column), after.item(column))
        return None


def _compare(earlier: Floats, latest: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each class's share before and after, and the difference in standard errors.

    The variance is the binomial one, times as much as the earlier blocks swung beyond that.
    """
    before = earlier.sum(axis=0) / earlier.sum()
    after = latest.sum(axis=0) / latest.sum()
    sizes = earlier.sum(axis=1, keepdims=True)
    observed = ((earlier - sizes * before) ** 2 / sizes).sum(axis=0) / (len(earlier) - 1)
    binomial = np.maximum(before * (1 - before), 1e-9)
    dispersion = np.maximum(observed / binomial, 1)
    variance = dispersion * np.maximum(binomial, after * (1 - after))
    standard_error = np.sqrt(variance * (1 / earlier.sum() + 1 / latest.sum()))
    return before, after, (after - before) / standard_error


class Drift:
    """Runs both detectors, and logs and keeps their alerts."""

    def __init__(self) -> None:
        self.count = 0
        self.alerts: deque[Alert] = deque(maxlen=5)
        self._errors = ErrorDetector()
        self._verdicts = VerdictDetector()

    def watch_mistakes(self, mistakes: NDArray[np.bool_]) -> None:
        for alert in self._errors.update(mistakes):
            self._report(alert, "the error")

    def watch_verdicts(self, verdicts: list[str | None], now: float) -> None:
        for alert in self._verdicts.update(verdicts, now):
            self._report(alert, f"the share of verdicts that say {alert.label!r}")

    def _report(self, alert: Alert, subject: str) -> None:
        self.count += 1
        self.alerts.append(alert)
        percents = (100 * alert.before, 100 * alert.after)
        log.warning("Drift: %s rose from %.1f%% to %.1f%%.", subject, *percents)
