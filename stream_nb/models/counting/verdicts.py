"""Kernels that turn probabilities into a verdict: the label of least expected loss."""

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.arrays import Costs


@helper
def verdict(probabilities: Floats, costs: Costs, merit: Floats) -> int:
    """The winning column, or -1 if no label may be said. `merit` is scratch.

    The winner has the least expected loss among the first of these that has any class:

    1. The classes that pass their threshold against all the rest.
    2. The best class of all, if it passes its threshold against those that have none. So two
       classes that hold each other back do not hand the verdict to a third that is ruled out.
    3. The classes that have no threshold.

    A tie goes to the first class, and a class with probability 0 never wins.
    """
    total = 0.0
    for c in range(len(probabilities)):
        merit[c] = probabilities[c]  # 1 less the expected loss, if every mistake costs 1.
        total += probabilities[c]
    for i in range(len(costs.surcharges)):
        surcharge = costs.surcharges[i]
        merit[int(surcharge[1])] -= surcharge[2] * probabilities[int(surcharge[0])]

    favourite = passing = plain = -1
    has_plain = False
    p_plain = total
    for c in range(len(probabilities)):
        p = probabilities[c]
        ratio = costs.ratios[c] if len(costs.ratios) else 0.0
        if ratio == 0:
            has_plain = True
        else:
            p_plain -= p
        if not p > 0:
            continue
        favourite = _better(merit, favourite, c)
        if ratio == 0:
            plain = _better(merit, plain, c)
        elif p >= ratio * (total - p):
            passing = _better(merit, passing, c)

    if passing >= 0:
        return passing
    is_held_back = has_plain and favourite != plain
    if is_held_back and probabilities[favourite] >= costs.ratios[favourite] * p_plain:
        return favourite
    return plain


@helper
def _better(merit: Floats, best: int, column: int) -> int:
    """The column of more merit. `best` wins a tie, and is -1 if there is none yet."""
    return column if best < 0 or merit[column] > merit[best] else best


@kernel
def verdicts(probabilities: Floats, costs: Costs, merit: Floats, winners: Indices) -> None:
    """Write the verdict on each row."""
    for i in range(len(winners)):
        winners[i] = verdict(probabilities[i], costs, merit)
