"""Kernels that turn probabilities into a verdict: the label of least expected loss."""

import math

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.arrays import Costs


@helper
def verdict(probabilities: Floats, costs: Costs, merit: Floats) -> int:
    """The winning column, or -1 if no label may be said. `merit` is scratch.

    A tie goes to the first class, and a class with probability 0 never wins. A class that passes
    its threshold wins over all that do not, and one that fails its threshold is never said.
    """
    total = 0.0
    for c in range(len(probabilities)):
        merit[c] = probabilities[c]  # 1 less the expected loss, if every mistake costs 1.
        total += probabilities[c]
    for i in range(len(costs.surcharges)):
        surcharge = costs.surcharges[i]
        merit[int(surcharge[1])] -= surcharge[2] * probabilities[int(surcharge[0])]
    any_passes = False
    for c in range(len(costs.ratios)):
        any_passes |= _passes(probabilities[c], total, costs.ratios[c])

    winner = -1
    best = -math.inf
    for c in range(len(probabilities)):
        ratio = costs.ratios[c] if len(costs.ratios) else 0.0
        may_be_said = _passes(probabilities[c], total, ratio) if any_passes else ratio == 0
        if may_be_said and probabilities[c] > 0 and merit[c] > best:
            winner = c
            best = merit[c]
    return winner


@helper
def _passes(probability: float, total: float, ratio: float) -> bool:
    return ratio > 0 and probability >= ratio * (total - probability)


@kernel
def verdicts(probabilities: Floats, costs: Costs, merit: Floats, winners: Indices) -> None:
    """Write the verdict on each row."""
    for i in range(len(winners)):
        winners[i] = verdict(probabilities[i], costs, merit)
