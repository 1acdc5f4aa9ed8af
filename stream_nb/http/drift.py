"""Alerts when the live error rises, by river's ADWIN."""

import logging
import time
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from river.drift import ADWIN

log = logging.getLogger(__name__)

MOST_UPDATES = 1000


class Alert(NamedTuple):
    time: float
    before: float
    after: float


class Drift:
    def __init__(self) -> None:
        self.count = 0
        self.alerts: deque[Alert] = deque(maxlen=5)
        self._detector = ADWIN()

    def update(self, mistakes: NDArray[np.bool_]) -> None:
        """Beyond `MOST_UPDATES` labels, the detector gets the means of that many blocks."""
        edges = np.linspace(0, len(mistakes), min(len(mistakes), MOST_UPDATES) + 1).astype(int)
        means = np.add.reduceat(mistakes, edges[:-1], dtype=float) / np.diff(edges)
        for mean in means.tolist():
            before = self._detector.estimation
            self._detector.update(mean)
            # A fall is a change too, but it is only the model learning.
            if self._detector.drift_detected and (after := self._detector.estimation) > before:
                self.count += 1
                self.alerts.append(Alert(time.time(), before, after))
                log.warning(
                    "Drift: the error rose from %.1f%% to %.1f%%.", 100 * before, 100 * after
                )
