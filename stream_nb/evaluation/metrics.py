"""Exact metrics of a finished run. Classes are numbers here, and -1 is no answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices

LEAST_PROBABILITY = 1e-15
_CONFUSIONS_LISTED = 20

OUTCOME = np.dtype([
    ("record", np.int64),
    ("truth", np.int16),
    ("likeliest", np.int16),
    ("verdict", np.int16),  # after losses and thresholds
    ("unsure", np.bool_),
    ("foreseeable", np.bool_),  # whether the model had its class
    ("in_top_3", np.bool_),
    ("p_truth", np.float64),
    ("p_likeliest", np.float64),
    ("p_verdict", np.float64),
    ("p_positive", np.float64),
    ("odds", np.float64),  # of the positive class against the rest, as a threshold sees them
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
        """The area under the curve. Ties count half."""
        return float(np.trapezoid(self.true, self.false))

    def caught(self, false_positive_rate: float) -> float:
        """The best rate of true positives within a rate of false ones."""
        return float(self.true[self.false <= false_positive_rate][-1])


def roc_of(outcomes: Outcomes, positive: int) -> Roc | None:
    """The curve of one class against the rest, if there were messages of both."""
    is_positive = outcomes["truth"] == positive
    has_both = is_positive.any() and not is_positive.all()
    return Roc.of(outcomes["p_positive"], is_positive) if has_both else None


def mistakes(outcomes: Outcomes) -> NDArray[np.bool_]:
    """Whether each message's likeliest class was wrong."""
    return np.asarray(outcomes["likeliest"] != outcomes["truth"])


def error_curve(outcomes: Outcomes, at: Indices, window: int | None = None) -> Floats:
    """The error % after so many messages: over all so far, or over the last `window`."""
    running = np.append(0, np.cumsum(mistakes(outcomes)))
    since = np.maximum(at - (window or len(outcomes)), 0)
    return np.asarray(100 * (running[at] - running[since]) / (at - since))


def recent_window(messages: int) -> int:
    """How many messages a rolling error is taken over."""
    return max(messages // 20, min(messages, 10))


def log_loss(outcomes: Outcomes) -> float | None:
    """The mean of -ln P(true class), over the messages whose class the model had."""
    chances = outcomes["p_truth"][outcomes["foreseeable"]]
    return float(-np.log(chances.clip(LEAST_PROBABILITY)).mean()) + 0.0 if len(chances) else None


def confusion(truth: Indices, said: Indices, classes: int) -> Indices:
    """Counts by [true class, answer]. The last column counts messages without an answer."""
    cells = truth.astype(np.int64) * (classes + 1) + said % (classes + 1)
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def per_class(matrix: Indices) -> dict[str, Floats]:
    """Precision, recall and F1. A class that was never said has a precision of 0."""
    right = matrix.diagonal()
    said = matrix[:, :-1].sum(axis=0)
    true = matrix.sum(axis=1)
    return {
        "precision": right / said.clip(1),
        "recall": right / true.clip(1),
        "f1": 2 * right / (said + true).clip(1),
    }


def summary(outcomes: Outcomes, names: list[str]) -> dict[str, Any]:
    """The figures that every run has. Those by class are of the classes that had a message."""
    truth = outcomes["truth"]
    verdict = outcomes["verdict"]
    matrix = confusion(truth, outcomes["likeliest"], len(names))
    of_verdicts = confusion(truth, verdict, len(names))
    rates = per_class(matrix)
    present = np.flatnonzero(matrix.sum(axis=1))
    return {
        "error_pct": 100 * float(mistakes(outcomes).mean()),
        "accuracy_pct": 100 * float((~mistakes(outcomes)).mean()),
        "top_3_pct": 100 * float(outcomes["in_top_3"].mean()),
        "log_loss": log_loss(outcomes),
        "macro_f1": float(rates["f1"][present].mean()),
        "per_class": {
            names[i]: {rate: float(values[i]) for rate, values in rates.items()} for i in present
        },
        **_counts(matrix, names),
        "verdicts": {
            "error_pct": 100 * float((verdict != truth).mean()),
            "unsure_pct": 100 * float(outcomes["unsure"].mean()),
            **_counts(of_verdicts, names),
        },
    }


def verdict_rates(outcomes: Outcomes, positive: int) -> dict[str, float]:
    """How often the verdict was the positive class: on its own messages, and on the others."""
    is_positive = outcomes["truth"] == positive
    is_said = outcomes["verdict"] == positive
    return {
        "caught_pct": 100 * float(is_said[is_positive].mean()),
        "false_alarms_pct": 100 * float(is_said[~is_positive].mean()),
    }


def known_classes(outcomes: Outcomes) -> list[int]:
    """The true classes of the messages that a model had when it answered at least one of theirs."""
    return list(np.unique(outcomes["truth"][outcomes["foreseeable"]]).tolist())


def _counts(matrix: Indices, names: list[str]) -> dict[str, Any]:
    """A confusion matrix by names. With `unanswered`, it counts every message once."""
    rows = (dict(zip(names, row, strict=True)) for row in matrix[:, :-1].tolist())
    unanswered = zip(names, matrix[:, -1].tolist(), strict=True)
    return {
        "confusion": dict(zip(names, rows, strict=True)),
        "unanswered": {name: count for name, count in unanswered if count},
        "confusions": _largest_confusions(matrix, names),
    }


def _largest_confusions(matrix: Indices, names: list[str]) -> list[dict[str, Any]]:
    wrong = matrix[:, :-1].copy()
    np.fill_diagonal(wrong, 0)
    largest = np.argsort(-wrong, axis=None, kind="stable")[:_CONFUSIONS_LISTED]
    return [
        {"true": names[true], "said": names[said], "messages": int(wrong[true, said])}
        for true, said in zip(*np.unravel_index(largest, wrong.shape), strict=True)
        if wrong[true, said]
    ]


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
    """The scored messages, counted from 1, at which ADWIN finds that the error has risen."""
    from river.drift import ADWIN

    detector = ADWIN()
    rises = []
    for number, wrong in enumerate(mistakes(outcomes).tolist(), 1):
        before = detector.estimation
        detector.update(wrong)
        if detector.drift_detected and detector.estimation > before:
            rises.append(number)
    return rises
