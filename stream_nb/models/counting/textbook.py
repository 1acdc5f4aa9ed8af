"""Kernels that score the textbook variants.

A token's factors are multiplied up, with one logarithm for every few of them.
"""

import math

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.arrays import (
    BERNOULLI,
    COMPLEMENT,
    FIELDS,
    PLAIN,
    SPARE,
    WORDS,
    Counters,
)
from stream_nb.models.counting.cells import find_row, prefetch_wide_row

FACTORS = 16  # So many counts, or their ratios, multiply without leaving a float's range,
SAFE_ALPHA = 1e-6  # provided that alpha is at least this.


@helper
def score(t: Counters, rows: Indices, values: Floats, classes: int, logits: Floats) -> None:
    """Write each class's joint log likelihood. A negative row is a token never seen."""
    head = t.head[0]
    product = t.work[SPARE]
    variant = head.variant
    alpha = head.alpha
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

    everything = _grand_total(t, classes)
    for c in range(classes):
        if variant == BERNOULLI:
            logits[c] += _all_absent(t, c)
        elif variant == COMPLEMENT:
            # -sum(log((count elsewhere + alpha) / (total elsewhere + alpha V)))
            logits[c] = length * _log_denominator(t, c, everything) - logits[c]
        else:
            # sum(log((count + alpha) / (total + alpha V)))
            logits[c] -= length * _log_denominator(t, c, everything)
        if head.fixed_priors:
            logits[c] += math.log(t.classes[c].prior)
        elif variant != COMPLEMENT or head.prior_alpha > 0:
            logits[c] += math.log(t.classes[c].messages + head.prior_alpha)


@helper
def _log_denominator(t: Counters, column: int, everything: float) -> float:
    """The logarithm of a class's smoothed total or, for `complement`, of all the others'."""
    head = t.head[0]
    total = max(_total(t, column), 0.0)
    if head.variant == COMPLEMENT:
        total = max(everything - total, 0.0)
    return math.log(total + head.alpha * max(head.vocabulary, 1))


@helper
def _grand_total(t: Counters, classes: int) -> float:
    everything = 0.0
    for c in range(classes):
        everything += _total(t, c)
    return everything


@helper
def _total(t: Counters, column: int) -> float:
    """The textbook variants count a feature field as they count a word."""
    total: float = t.classes[column].totals[WORDS, PLAIN] + t.classes[column].totals[FIELDS, PLAIN]
    return total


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
    head = t.head[0]
    counted = t.classes[column]
    messages = counted.messages
    alpha = head.alpha
    if math.isnan(counted.absent):
        levels = t.levels[column]
        scale = 1 / (messages + alpha)
        total = 0.0
        product = 1.0
        for i in range(counted.levels):
            factor = (max(messages - levels[i, 0], 0) + alpha) * scale
            if levels[i, 1] <= 2 and factor > 1e-30 and product > 1e-200:
                product *= factor if levels[i, 1] == 1 else factor * factor
            else:
                total += levels[i, 1] * math.log(factor)
        counted.absent = total + math.log(product)
    absent: float = counted.absent - head.vocabulary * math.log1p(alpha / (messages + alpha))
    return absent


@helper
def contrast(t: Counters, row: int, first: int, second: int) -> float:
    """What one occurrence of a token adds to the log odds of the class `first` against `second`."""
    head = t.head[0]
    product = t.work[SPARE]
    for c in range(head.classes):
        product[c] = 1.0
    _multiply(t, row, head.variant, head.alpha, head.classes, product)
    odds = math.log(product[first]) - math.log(product[second])
    if head.variant == BERNOULLI:
        return odds
    everything = _grand_total(t, head.classes)
    odds -= _log_denominator(t, first, everything) - _log_denominator(t, second, everything)
    return -odds if head.variant == COMPLEMENT else odds


@kernel
def likelihoods(t: Counters, key: int, out: Floats) -> None:
    """Write each class's smoothed probability of a feature. For `complement`, that of the rest."""
    head = t.head[0]
    row = find_row(t.slots, key)
    everywhere = 0.0
    for c in range(head.classes):
        out[c] = t.counts[row, PLAIN, c] if row >= 0 else 0.0
        everywhere += out[c]
    everything = _grand_total(t, head.classes)
    for c in range(head.classes):
        count = everywhere - out[c] if head.variant == COMPLEMENT else out[c]
        if head.variant == BERNOULLI:
            out[c] = (count + head.alpha) / (t.classes[c].messages + 2 * head.alpha)
        else:
            out[c] = (count + head.alpha) / math.exp(_log_denominator(t, c, everything))
