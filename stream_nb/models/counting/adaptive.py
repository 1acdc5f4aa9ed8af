"""Kernels of the adaptive variant: three views of two counters, and a learned blend of them.

The plain counter adds 1 for a message, and the weighted one adds how wrong the model was about
it. Two views are naive Bayes on either counter. The third is a vote on the weighted counter, in
which a token's say grows with how well it tells the classes apart. docs/models.md has the formulas.
"""

import math

import numpy as np

from stream_nb.jit.compiler import helper, summing
from stream_nb.jit.intrinsics import on_stack
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.arrays import GRAIN, PLAIN, WEIGHTED, Counters
from stream_nb.models.counting.cells import prefetch_wide_row

VOTE = 2  # Rows of `Counters.work`: the views, PLAIN and WEIGHTED among them,
BLENDED, PRODUCT, SCALE = 3, 4, 6  # their blend, and two rows each of products and scales.

PLAIN_ALPHA = 0.1
WEIGHTED_ALPHA = 0.8  # Shared out among the classes.
DOUBT = 2.0  # Shrinks the purity of rare tokens.
FIRST_GAINS = (0.3, 0.5, 4.0)
GAIN_RATE, BIAS_RATE, SLOPE_RATE = 0.3, 0.2, 0.3
GAIN_RANGE = 1e4
RUN = 32  # So many labels of one class in a row still count as mixed.
RETURNS = 4  # Labels must come back to an earlier class this often for the blend to be trusted.
FACTORS, LARGE = 12, 1e100  # So many counts can be multiplied into a product up to so large.


@helper
def score(t: Counters, rows: Indices, length: float, classes: int, logits: Floats) -> None:
    """Write each class's logit, for the known tokens `rows` of a message that has `length`."""
    blend, work = t.blend[0], t.work
    if classes == 2:
        # A literal lets the compiler unroll the loops, and keep the sums in registers.
        _fill_views(t, rows, 2, on_stack(8, 2))
    else:
        _fill_views(t, rows, classes, work)
    shrink = 1 / math.sqrt(max(length, 1.0))
    for view in range(3):
        mean = 0.0
        for c in range(classes):
            mean += work[view, c]
        for c in range(classes):
            work[view, c] = (work[view, c] - mean / classes) * shrink

    # One-sided labels mislead the weighted counters, so trust in them follows the labels' mix.
    trust = min(1.0, 4 * blend.mixed / max(blend.labels, 1.0), blend.returns / RETURNS) ** 2
    size = math.log(1 + length) - blend.usual_size
    for c in range(classes):
        blended = t.class_blend[c].bias + t.class_blend[c].slope * size
        for view in range(3):
            blended += blend.gain[view] * work[view, c]
        work[BLENDED, c] = blended
        logits[c] = trust * blended + (1 - trust) * work[PLAIN, c]
        if t.head[0].fixed_priors:  # Only the blend has learned the stream's own prior.
            logits[c] += math.log(t.classes[c].prior) - trust * math.log(t.classes[c].messages)


@helper
def _fill_views(t: Counters, rows: Indices, classes: int, sums: Floats) -> None:
    """`sums` is scratch, with the rows of `t.work`."""
    head = t.head[0]
    plain_alpha, weighted_alpha = PLAIN_ALPHA * head.alpha, WEIGHTED_ALPHA * head.alpha / classes
    _fill_scales(t, PLAIN, plain_alpha * head.vocabulary + 1, classes, sums)
    _fill_scales(t, WEIGHTED, 1.0, classes, sums)
    for c in range(classes):
        sums[PLAIN, c] = sums[WEIGHTED, c] = sums[VOTE, c] = 0.0
        sums[PRODUCT + PLAIN, c] = sums[PRODUCT + WEIGHTED, c] = 1.0
    for start in range(0, len(rows), FACTORS):
        for i in range(np.uint64(start), np.uint64(min(start + FACTORS, len(rows)))):
            prefetch_wide_row(t, rows, i, classes)
            counts = t.counts[np.uint64(rows[i])]
            plain_sum, plain_squares, weighted_sum = _multiply(
                counts, plain_alpha, weighted_alpha, classes, sums
            )
            # Purity is 0 for a token spread evenly, and near 1 for a frequent one of one class.
            spread = classes * plain_squares - plain_sum * plain_sum
            say = spread / ((classes - 1) * (plain_sum + DOUBT) ** 2 * weighted_sum)
            for c in range(classes):
                sums[VOTE, c] += say * sums[BLENDED, c]
        is_last = start + FACTORS >= len(rows)
        for c in range(classes):
            for view in range(2):
                if is_last or not 1 / LARGE < sums[PRODUCT + view, c] < LARGE:
                    sums[view, c] += math.log(sums[PRODUCT + view, c])
                    sums[PRODUCT + view, c] = 1.0
    for c in range(classes):
        for view in range(3):
            t.work[view, c] = sums[view, c]


@summing
def _multiply(
    counts: Floats, plain_alpha: float, weighted_alpha: float, classes: int, sums: Floats
) -> tuple[float, float, float]:
    plain_sum = plain_squares = weighted_sum = 0.0
    for c in range(classes):
        plain = (counts[PLAIN, c] + plain_alpha) * sums[SCALE + PLAIN, c]
        weighted = counts[WEIGHTED, c] * sums[SCALE + WEIGHTED, c] + weighted_alpha
        sums[PRODUCT + PLAIN, c] *= plain
        sums[PRODUCT + WEIGHTED, c] *= weighted
        sums[BLENDED, c] = weighted
        plain_sum += plain
        plain_squares += plain * plain
        weighted_sum += weighted
    return plain_sum, plain_squares, weighted_sum


@helper
def _fill_scales(t: Counters, plane: int, smoothing: float, classes: int, sums: Floats) -> None:
    """What brings each class's counts to the mean class's total."""
    mean = 0.0
    for c in range(classes):
        mean += (t.classes[c].totals[plane] + smoothing) / classes
    for c in range(classes):
        sums[SCALE + plane, c] = mean / (t.classes[c].totals[plane] + smoothing)


@helper
def correct(t: Counters, column: int, length: float) -> float:
    """Step the blend down the log loss of the message just scored, and return its weight."""
    blend, classes, error = t.blend[0], t.head[0].classes, t.work[BLENDED]
    for c in range(classes):
        error[c] += t.class_blend[c].run / RUN  # A run makes its own class unsurprising.
    softmax(error, classes)
    error[column] -= 1
    for view in range(3):
        gradient = 0.0
        for c in range(classes):
            gradient += t.work[view, c] * error[c]
        blend.gain_squares[view] += gradient * gradient
        gain = blend.gain[view] * math.exp(
            -GAIN_RATE * _adagrad(gradient, blend.gain_squares[view])
        )
        blend.gain[view] = min(max(gain, 1 / GAIN_RANGE), GAIN_RANGE)
    size = math.log(1 + length) - blend.usual_size
    for c in range(classes):
        own, gradient = t.class_blend[c], error[c] * size if blend.steps else 0.0
        own.bias_squares += error[c] * error[c]
        own.bias -= BIAS_RATE * _adagrad(error[c], own.bias_squares)
        own.slope_squares += gradient * gradient
        own.slope -= SLOPE_RATE * _adagrad(gradient, own.slope_squares)
    blend.steps += 1
    blend.usual_size += size / blend.steps
    weight: float = math.floor(0.5 - GRAIN * error[column]) / GRAIN
    return weight


@helper
def _adagrad(gradient: float, squares: float) -> float:
    return gradient / math.sqrt(1 + squares)


@helper
def watch_mix(t: Counters, column: int) -> None:
    """Keep count of how well the labels alternate."""
    blend, run = t.blend[0], t.class_blend[column].run + 1
    for c in range(t.head[0].classes):
        t.class_blend[c].run = 0
    t.class_blend[column].run = run
    blend.labels += 1
    blend.mixed += run <= RUN
    blend.returns += run == 1 and t.classes[column].learned > 0


@helper
def softmax(logits: Floats, classes: int) -> None:
    """Turn logits into probabilities, in place. Odds under 1e-170 count as none."""
    top, total = -math.inf, 0.0
    for c in range(classes):
        top = max(top, logits[c])
    for c in range(classes):
        if logits[c] == top:
            logits[c] = 1.0
        else:
            logits[c] = math.exp(logits[c] - top) if logits[c] - top > -400 else 0.0
        total += logits[c]
    for c in range(classes):
        logits[c] /= total
