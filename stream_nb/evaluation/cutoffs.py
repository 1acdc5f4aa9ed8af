"""The values of `--threshold` and `--unsure-below` that would have met a goal in a finished run."""

import math
from decimal import ROUND_FLOOR, Context

import numpy as np

from stream_nb.evaluation.metrics import Outcomes

_LEAST_RATIO = 1e-12
_GREATEST_RATIO = 1e12
_USUAL_CUTOFFS = (0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def threshold(outcomes: Outcomes, positive: int, false_positive_rate: float) -> float | None:
    """The ratio that catches most of the positive class within a rate of false alarms.

    It is None if the model is so sure of too many of the others that no threshold holds them back.
    """
    odds = outcomes["odds"]
    others = np.sort(odds[outcomes["truth"] != positive])[::-1]
    allowed = math.floor(false_positive_rate * len(others) + 1e-9)
    barred = max(others[allowed] if allowed < len(others) else 0, _LEAST_RATIO)
    if barred >= _GREATEST_RATIO:
        return None
    to_catch = odds[(outcomes["truth"] == positive) & (odds > barred)]
    return _short_number(barred, to_catch.min(initial=_GREATEST_RATIO))


def unsure_below(outcomes: Outcomes, precision: float) -> float | None:
    """The probability that leaves most verdicts sure, of which a share `precision` is right."""
    answered = outcomes[outcomes["verdict"] >= 0]
    ranked = answered[np.argsort(-answered["p_verdict"])]
    chances = np.append(ranked["p_verdict"], -1)
    right = np.cumsum(ranked["verdict"] == ranked["truth"])
    is_precise = right / np.arange(1, len(right) + 1) >= precision
    lasts = np.flatnonzero(is_precise & (np.diff(chances) < 0))
    if not len(lasts):
        return None
    last = lasts[-1]
    return 0.0 if last == len(ranked) - 1 else _short_number(chances[last + 1], chances[last])


def coverage(outcomes: Outcomes, cutoff: float) -> dict[str, float | None]:
    """How many verdicts would be sure with this `--unsure-below`, and how many of those right."""
    sure = outcomes[(outcomes["verdict"] >= 0) & (outcomes["p_verdict"] >= cutoff)]
    right = int((sure["verdict"] == sure["truth"]).sum())
    return {
        "unsure_below": cutoff,
        "coverage_pct": 100 * len(sure) / len(outcomes),
        "precision_pct": 100 * right / len(sure) if len(sure) else None,
    }


def coverage_table(outcomes: Outcomes, extra: float | None) -> list[dict[str, float | None]]:
    """`coverage` at the usual cutoffs, and at one more."""
    return [coverage(outcomes, cutoff) for cutoff in sorted({*_USUAL_CUTOFFS, extra or 0})]


def _short_number(low: float, high: float) -> float:
    """A number just above `low`, and at most `high`, with as few digits as will do from two up.

    >>> _short_number(12.34, 99), _short_number(0.61234, 0.6129)
    (13.0, 0.6124)
    """
    for digits in range(2, 16):
        context = Context(digits, ROUND_FLOOR)
        number = float(context.next_plus(context.create_decimal(float(low))))
        if low < number <= high:
            return number
    return float(high)
