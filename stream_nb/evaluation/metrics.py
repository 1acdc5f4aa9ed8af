"""Exact metrics of a finished run. Classes are numbers here, and -1 is no answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices

LEAST_PROBABILITY = 1e-15

OUTCOME = np.dtype([
    ("truth", np.int16),
    ("likeliest", np.int16),
    ("verdict", np.int16),  # after losses and thresholds
    ("unsure", np.bool_),
    ("foreseeable", np.bool_),  # whether its class had come up, and been taught, before
    ("p_truth", np.float64),
    ("p_likeliest", np.float64),
    ("p_watched", np.float64, 2),  # of the classes that may turn out to be the positive one
])  # fmt: skip
Outcomes = NDArray[np.void]


@dataclass(frozen=True)
class Roc:
    """The rates of false and true positives at every distinct score, from the highest.

    >>> roc = Roc.of(np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False]))
    >>> roc.area(), roc.caught(0.01)
    (0.875, 0.5)
    """

    false: Floats
    true: Floats

    @classmethod
    def of(cls, scores: Floats, positive: NDArray[np.bool_]) -> "Roc":
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
        true = np.cumsum(positive[order])[ends]
        false = ends + 1 - true
        return cls(np.append(0, false / false[-1]), np.append(0, true / true[-1]))

    def area(self) -> float:
        return float(np.trapezoid(self.true, self.false))

    def caught(self, false_positive_rate: float) -> float:
        return float(self.true[self.false <= false_positive_rate][-1])


def mistakes(outcomes: Outcomes) -> NDArray[np.bool_]:
    return np.asarray(outcomes["likeliest"] != outcomes["truth"])


def log_loss(outcomes: Outcomes) -> float | None:
    chances = outcomes["p_truth"][outcomes["foreseeable"]]
    return float(-np.log(chances.clip(LEAST_PROBABILITY)).mean()) + 0.0 if len(chances) else None


def confusion(truth: Indices, said: Indices, classes: int) -> Indices:
    """Counts by [true class, answer]. The last column counts messages without an answer."""
    cells = truth.astype(np.int64) * (classes + 1) + said % (classes + 1)
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def per_class(matrix: Indices) -> dict[str, Floats]:
    """Precision, recall and F1. A class that was never said has a precision of 0."""
    right, said, true = matrix.diagonal(), matrix[:, :-1].sum(axis=0), matrix.sum(axis=1)
    return {
        "precision": right / said.clip(1),
        "recall": right / true,
        "f1": 2 * right / (said + true),
    }


def summary(outcomes: Outcomes, names: list[str]) -> dict[str, Any]:
    truth, verdict = outcomes["truth"], outcomes["verdict"]
    matrix = confusion(truth, outcomes["likeliest"], len(names))
    rates = per_class(matrix)
    return {
        "error_pct": 100 * float(mistakes(outcomes).mean()),
        "log_loss": log_loss(outcomes),
        "macro_f1": float(rates["f1"].mean()),
        "per_class": {
            name: {rate: float(values[i]) for rate, values in rates.items()}
            for i, name in enumerate(names)
        },
        "confusion": _by_name(matrix, names),
        "verdicts": {
            "error_pct": 100 * float((verdict != truth).mean()),
            "unsure_pct": 100 * float(outcomes["unsure"].mean()),
            "confusion": _by_name(confusion(truth, verdict, len(names)), names),
        },
    }


def _by_name(matrix: Indices, names: list[str]) -> dict[str, dict[str, int]]:
    rows = (dict(zip(names, row, strict=True)) for row in matrix[:, :-1].tolist())
    return dict(zip(names, rows, strict=True))


def is_sorted(truth: Indices) -> bool:
    """Whether classes come in blocks: the label changes far less often than chance would have it.

    >>> is_sorted(np.repeat([0, 1], 10)), is_sorted(np.tile([0, 0, 1], 10))
    (True, False)
    """
    counts = np.bincount(truth)
    changes = np.count_nonzero(np.diff(truth))
    expected = len(truth) - (counts @ counts) / len(truth)
    return bool(changes < expected / (3 if changes < len(counts) else 20))


def calibration(outcomes: Outcomes, bins: int = 10) -> tuple[Floats, Floats]:
    """The mean confidence, and the share of right answers, in each bin with ten answers or more."""
    answered = outcomes[outcomes["likeliest"] >= 0]
    confidence = answered["p_likeliest"]
    where = np.minimum((confidence * bins).astype(np.int64), bins - 1)
    sizes = np.bincount(where)
    kept = sizes >= 10
    right = np.bincount(where, ~mistakes(answered))
    return np.bincount(where, confidence)[kept] / sizes[kept], right[kept] / sizes[kept]


def drifts(outcomes: Outcomes) -> list[int]:
    """The messages, counted from 1, at which ADWIN finds that the error has risen."""
    from river.drift import ADWIN

    detector, found = ADWIN(), []
    for number, wrong in enumerate(mistakes(outcomes).tolist(), 1):
        before = detector.estimation
        detector.update(wrong)
        if detector.drift_detected and detector.estimation > before:
            found.append(number)
    return found
