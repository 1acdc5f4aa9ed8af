"""Kernels that score the textbook variants.

A token's factors are multiplied up, with one logarithm for every few of them.
"""

import math

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.arrays import BERNOULLI, COMPLEMENT, PLAIN, Counters
from stream_nb.models.counting.cells import prefetch_wide_row

FACTORS = 16  # So many counts, or their ratios, multiply without leaving a float's range,
SAFE_ALPHA = 1e-6  # provided that alpha is at least this.


@helper
def score(t: Counters, rows: Indices, values: Floats, classes: int, logits: Floats) -> None:
    """Write each class's joint log likelihood. A negative row is a token never seen."""
    head, product = t.head[0], t.work[0]
    variant, alpha = head.variant, head.alpha
    stride = 1 if len(values) or alpha < SAFE_ALPHA else FACTORS
    for c in range(classes):
        logits[c] = 0.0
    length = 0.0
    for start in range(0, len(rows), stride):
        value = values[start] if len(values) else 1.0
        for c in range(classes):
            product[c] = 1.0
        for i in range(start, min(start + stride, len(rows))):
            prefetch_wide_row(t, rows, i, classes)
            if rows[i] >= 0:
                _multiply(t, rows[i], variant, alpha, classes, product)
                length += value
        for c in range(classes):
            logits[c] += value * math.log(product[c])

    everything = 0.0
    for c in range(classes):
        everything += t.classes[c].totals[PLAIN]
    smoothing = alpha * max(head.vocabulary, 1)
    for c in range(classes):
        total = max(t.classes[c].totals[PLAIN], 0.0)
        if variant == BERNOULLI:
            logits[c] += _all_absent(t, c)
        elif variant == COMPLEMENT:
            # -sum(log((count elsewhere + alpha) / (total elsewhere + alpha V)))
            logits[c] = length * math.log(max(everything - total, 0.0) + smoothing) - logits[c]
        else:
            # sum(log((count + alpha) / (total + alpha V)))
            logits[c] -= length * math.log(total + smoothing)
        if head.fixed_priors:
            logits[c] += math.log(t.classes[c].prior)
        elif variant != COMPLEMENT or head.prior_alpha > 0:
            logits[c] += math.log(t.classes[c].messages + head.prior_alpha)


@helper
def _multiply(
    t: Counters, row: int, variant: int, alpha: float, classes: int, product: Floats
) -> None:
    counts = t.counts[row, PLAIN]
    if variant == BERNOULLI:  # P(present) / P(absent), since every token starts out as absent.
        for c in range(classes):
            product[c] *= (counts[c] + alpha) / (max(t.classes[c].messages - counts[c], 0) + alpha)
    elif variant == COMPLEMENT:
        everywhere = 0.0
        for c in range(classes):
            everywhere += counts[c]
        for c in range(classes):
            product[c] *= everywhere - counts[c] + alpha
    else:
        for c in range(classes):
            product[c] *= counts[c] + alpha


@helper
def _all_absent(t: Counters, column: int) -> float:
    """The sum of log((N - count + alpha) / (N + 2 alpha)) over the vocabulary.

    Tokens with the same count share a term, so the cost follows the number of distinct counts.
    """
    head, own = t.head[0], t.classes[column]
    messages, alpha = own.messages, head.alpha
    if math.isnan(own.absent):
        levels, scale = t.levels[column], 1 / (messages + alpha)
        total, product = 0.0, 1.0
        for i in range(own.levels):
            factor = (max(messages - levels[i, 0], 0) + alpha) * scale
            if levels[i, 1] <= 2 and factor > 1e-30 and product > 1e-200:
                product *= factor if levels[i, 1] == 1 else factor * factor
            else:
                total += levels[i, 1] * math.log(factor)
        own.absent = total + math.log(product)
    absent: float = own.absent - head.vocabulary * math.log1p(alpha / (messages + alpha))
    return absent
