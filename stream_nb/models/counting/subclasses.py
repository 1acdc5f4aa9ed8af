"""Kernels that pool the subclasses of a model whose classes were joined.

`adaptive` cannot add two classes' counters: its weights and its blend were learned for telling
the two apart. So each keeps its column, and a class's probability is the sum over its columns.
The classes' own columns come first, and new labels are counted there. The subclasses follow.
"""

import math

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats
from stream_nb.models.counting.arrays import Counters


@helper
def count_classes(t: Counters) -> int:
    """How many of the columns are classes, rather than subclasses."""
    return int(t.head[0].classes - t.head[0].subclasses)


@helper
def pool(t: Counters, amounts: Floats) -> None:
    """Add each subclass's amount to its class's."""
    for c in range(count_classes(t), t.head[0].classes):
        amounts[t.classes[c].parent] += amounts[c]


@helper
def pool_logits(t: Counters, logits: Floats) -> None:
    """Give each class the logit of all its columns together, and each subclass probability 0."""
    for c in range(count_classes(t), t.head[0].classes):
        parent = t.classes[c].parent
        gap = abs(logits[parent] - logits[c])
        logits[parent] = max(logits[parent], logits[c]) + math.log1p(math.exp(-gap))
        logits[c] = -math.inf


@helper
def subtract_label(t: Counters, probabilities: Floats, column: int) -> float:
    """Turn the columns' probabilities into the log loss's gradient, and return the label's.

    A label does not say which of its class's columns is right, so they share it by their odds.
    """
    total: float = probabilities[column]
    for c in range(count_classes(t), t.head[0].classes):
        total += probabilities[c] if t.classes[c].parent == column else 0.0
    rest = 1.0
    for c in range(count_classes(t), t.head[0].classes):
        if t.classes[c].parent == column and total > 0:
            rest -= probabilities[c] / total
            probabilities[c] -= probabilities[c] / total
    probabilities[column] -= rest
    return total


@helper
def likeliest_column(t: Counters, scores: Floats, column: int) -> int:
    """Which of a class's columns has the highest score."""
    likeliest = column
    for c in range(count_classes(t), t.head[0].classes):
        if t.classes[c].parent == column and scores[c] > scores[likeliest]:
            likeliest = c
    return likeliest


@helper
def likeliest_class(t: Counters, scores: Floats, other_than: int) -> int:
    """The class with the highest score, but for one. A tie goes to the first."""
    likeliest = -1
    for c in range(count_classes(t)):
        if c != other_than and (likeliest < 0 or scores[c] > scores[likeliest]):
            likeliest = c
    return likeliest
