"""What a model is asked and taught, in what order, when labels are late, scarce or wrong."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Indices
from stream_nb.settings import ExperimentSettings

_LESSON_MESSAGES = 4096


@dataclass(frozen=True)
class Examples:
    """Labelled messages. Classes are numbered in the order in which they first come."""

    xs: list[Any]
    truth: Indices


@dataclass(frozen=True)
class Lesson:
    """Steps for `predict_then_learn`, of which some are tests."""

    xs: list[Any]
    taught: Indices
    """The class that each step teaches, or -1."""
    tests: Indices
    """The steps whose predictions count, one for each message."""
    truth: Indices
    known: Indices
    """How many classes had been taught before each test."""
    foreseeable: NDArray[np.bool_]

    def labels(self, names: Sequence[str]) -> list[str | None]:
        return list(map([*names, None].__getitem__, self.taught.tolist()))


class LabelSchedule:
    """Its random choices go by a message's place in the stream, so batching changes none."""

    def __init__(self, settings: ExperimentSettings) -> None:
        self.settings = settings
        self.random = np.random.default_rng([settings.seed, 1])
        self.waiting: deque[tuple[Any, int]] = deque()
        self.classes_seen = 0
        self.classes_taught: set[int] = set()

    def lessons(self, batches: Iterable[Examples]) -> Iterator[Lesson]:
        for batch in batches:
            for start in range(0, len(batch.xs), _LESSON_MESSAGES):
                part = slice(start, start + _LESSON_MESSAGES)
                yield self._lesson(batch.xs[part], batch.truth[part])

    def _lesson(self, xs: list[Any], truth: Indices) -> Lesson:
        seen = np.maximum.accumulate(np.append(self.classes_seen, truth + 1))
        self.classes_seen = int(seen[-1])
        taught, tests = self._corrupted(truth, seen[1:]), np.arange(len(xs))
        if self.settings.label_delay:
            xs, taught, tests = self._delayed(xs, taught)
        first_taught = self._first_taught(taught)
        known = np.searchsorted(np.sort(first_taught), tests)
        foreseeable = (truth < seen[:-1]) & (first_taught[truth] < tests)
        return Lesson(xs, taught, tests, truth, known, foreseeable)

    def _corrupted(self, truth: Indices, seen: Indices) -> Indices:
        """A wrong label is any other class of those `seen` so far."""
        keep, flip, pick = self.random.random((len(truth), 3)).T
        other = (truth + 1 + (pick * (seen - 1)).astype(np.int64)) % seen
        labels = np.where(flip < self.settings.label_noise, other, truth)
        return np.where(keep < self.settings.labelled_share, labels, -1)

    def _delayed(self, xs: list[Any], taught: Indices) -> tuple[list[Any], Indices, Indices]:
        """Each message comes twice: without its label to be tested, and later with it."""
        steps: list[tuple[Any, int]] = []
        tests = []
        for x, label in zip(xs, taught.tolist(), strict=True):
            tests.append(len(steps))
            steps.append((x, -1))
            self.waiting.append((x, label))
            if len(self.waiting) > self.settings.label_delay:
                due = self.waiting.popleft()
                if due[1] >= 0:
                    steps.append(due)
        return [x for x, _ in steps], np.array([label for _, label in steps]), np.array(tests)

    def _first_taught(self, taught: Indices) -> Indices:
        """The step that first teaches each class: -1 if an earlier lesson did."""
        first = np.full(self.classes_seen, len(taught))
        classes, steps = np.unique(taught, return_index=True)
        first[classes[classes >= 0]] = steps[classes >= 0]
        first[list(self.classes_taught)] = -1
        self.classes_taught.update(classes[classes >= 0].tolist())
        return first
