"""Kernels that blend a stage's views into scores, and that learn the blend from labels.

The blend is a few dozen numbers. Unlearning takes back only its latest step, so judging.py lets it
learn little from a label that is probably false.
"""

import math

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.jit.intrinsics import move
from stream_nb.jit.types import Floats
from stream_nb.models.counting import subclasses
from stream_nb.models.counting.arrays import (
    BIASED_STAGES,
    BLENDED,
    FEATURE,
    FIELDS,
    FOLDED_PIECES,
    SHAPES,
    SIGNS,
    SPARE,
    TENANT,
    VIEWS,
    WORD_STAGE,
    WORDS,
    Counters,
)
from stream_nb.models.counting.reading import known, known_share
from stream_nb.models.counting.tuning import (
    BIAS_RATE,
    CARRIED_RATES,
    GAIN_RATES,
    RETURNS,
    RUN,
    SHARE_MEMORY,
    SLOPE_RATE,
    VARIETY_HASTE,
)

FIRST_GROUP = np.array([WORDS, FOLDED_PIECES, SIGNS, FIELDS, TENANT])
LAST_GROUP = np.array([WORDS, SHAPES, SIGNS, FIELDS, TENANT])
"""Stage s brings in the groups from FIRST_GROUP[s] to LAST_GROUP[s]."""
FIRST_VIEW = np.array([0, 3, 13, 17, 21, VIEWS])
"""Stage s blends the views from FIRST_VIEW[s] up to FIRST_VIEW[s + 1]. After the first stage, the
first of them is the previous stage's blend."""
GROUP_VIEW = np.array([0, 4, 7, 10, 18, 22, 14])
"""The first of each group's views."""
LIKENESS_VIEW, LEANING_VIEW = 25, 26
"""The last views of the tenant's stage: see tenants.py."""

RATES = np.repeat(GAIN_RATES, np.diff(FIRST_VIEW))
"""How fast each view's gain learns."""
RATES[FIRST_VIEW[1:-1]] = CARRIED_RATES
_GAIN_RANGE = 1e4
_EXACT_BITS = 2**52 - 1  # Of a hash that is kept in a float.


@helper
def apply(t: Counters, stage: int) -> None:
    """Write a stage's blend of its views."""
    size = relative_size(t, WORDS)
    for c in range(t.head[0].classes):
        t.work[BLENDED + stage, c] = of_class(t, stage, FIRST_VIEW[stage], size, c)


@helper
def of_class(t: Counters, stage: int, first_line: int, size: float, column: int) -> float:
    """A stage's blend for one class, of the views that lie in `t.work` from `first_line` on."""
    blended: float = -t.classes[column].handicap if stage == WORD_STAGE else 0.0
    if stage < BIASED_STAGES:
        blended += t.class_blend[column].bias[stage] + t.class_blend[column].slope[stage] * size
    for i in range(FIRST_VIEW[stage + 1] - FIRST_VIEW[stage]):
        blended += t.blend[0].gain[FIRST_VIEW[stage] + i] * t.work[first_line + i, column]
    return blended


@helper
def relative_size(t: Counters, span: int) -> float:
    """The logarithm of how many times more known words a span has than a usual message."""
    size: float = math.log(1 + known(t, span)) - t.blend[0].usual_size
    return size


@helper
def trust(t: Counters) -> float:
    """From 0 to 1. One-sided labels mislead the weighted counters, so it follows their mix."""
    blend = t.blend[0]
    least: float = min(1.0, 4 * blend.mixed / max(blend.labels, 1.0), blend.returns / RETURNS)
    return least * least


@helper
def take_turn(t: Counters, tenant: int) -> float:
    """Note whose label this is, and say how much say it has. A tenant's n-th in a row has 1 / n."""
    blend = t.blend[0]
    short = float(tenant & _EXACT_BITS)
    blend.turns = blend.turns + 1 if tenant and short == blend.tenant else 1.0
    blend.tenant = short
    say: float = 1 / blend.turns
    return say


@helper
def correct(t: Counters, stage: int, column: int, pace: float) -> float:
    """Step a stage down the log loss of the message just scored.

    Returns the probability that the stage gave the label.
    """
    blend = t.blend[0]
    classes = t.head[0].classes
    error = t.work[SPARE]
    for c in range(classes):  # A run makes its own class unsurprising.
        error[c] = t.work[BLENDED + stage, c] + t.class_blend[c].run / RUN
    softmax(error, error, classes)
    probability = subclasses.subtract_label(t, error, column)
    for c in range(classes):
        error[c] *= pace

    haste = 1 + VARIETY_HASTE * t.head[0].variety
    for view in range(FIRST_VIEW[stage], FIRST_VIEW[stage + 1]):
        gradient = 0.0  # With respect to the gain's logarithm, so that the gain stays positive.
        for c in range(classes):
            gradient += blend.gain[view] * t.work[view, c] * error[c]
        blend.gain_squares[view] += gradient * gradient
        step = haste * RATES[view] * _adagrad(gradient, blend.gain_squares[view])
        gain = blend.gain[view] * math.exp(-step)
        blend.gain[view] = min(max(gain, 1 / _GAIN_RANGE), _GAIN_RANGE)
    if stage < BIASED_STAGES:
        size = relative_size(t, WORDS) if blend.steps else 0.0
        # A second bias would follow a passing change in the labels' mix too eagerly, though with
        # many classes it is worth that.
        bias_rate = BIAS_RATE if stage == WORD_STAGE else BIAS_RATE * t.head[0].variety
        for c in range(classes):
            terms = t.class_blend[c]
            terms.bias_squares[stage] += error[c] * error[c]
            terms.bias[stage] -= bias_rate * _adagrad(error[c], terms.bias_squares[stage])
            terms.slope_squares[stage] += (error[c] * size) ** 2
            terms.slope[stage] -= SLOPE_RATE * _adagrad(error[c] * size, terms.slope_squares[stage])
    return probability


@helper
def note_message(t: Counters) -> None:
    """Take the message at hand into the usual size, and the usual share of known words."""
    blend = t.blend[0]
    blend.steps += 1
    blend.usual_size += relative_size(t, WORDS) / blend.steps
    blend.usual_share += (known_share(t) - blend.usual_share) / min(blend.steps, SHARE_MEMORY)


@helper
def remember(t: Counters, column: int, tenant: int) -> None:
    """Keep the blend as it is, before it learns a label of the message at hand."""
    t.blend[0].latest = _label_hash(t, column, tenant)
    earlier = t.blend[0].earlier
    move(earlier, t.blend.view(np.float64)[: len(earlier)])
    for c in range(t.head[0].classes):
        earlier = t.class_blend[c].class_earlier
        move(earlier, t.class_blend[c : c + 1].view(np.float64)[: len(earlier)])


@helper
def restore(t: Counters, column: int, tenant: int) -> None:
    """Undo the blend's latest step, if that learned this label of the message at hand."""
    if t.blend[0].latest != _label_hash(t, column, tenant):
        return
    t.blend[0].latest = 0.0
    earlier = t.blend[0].earlier
    move(t.blend.view(np.float64)[: len(earlier)], earlier)
    for c in range(t.head[0].classes):
        earlier = t.class_blend[c].class_earlier
        move(t.class_blend[c : c + 1].view(np.float64)[: len(earlier)], earlier)


@helper
def _label_hash(t: Counters, column: int, tenant: int) -> float:
    total = np.uint64(tenant) + np.uint64(column)
    for feature in t.message[FEATURE, : t.spans[WORDS].counted_end]:
        total += np.uint64(feature)
    return float(np.int64(total) & _EXACT_BITS) + 1


@helper
def note_label(t: Counters, column: int) -> None:
    """Keep count of how well the labels alternate."""
    blend = t.blend[0]
    run = t.class_blend[column].run + 1
    for c in range(t.head[0].classes):
        t.class_blend[c].run = 0
    t.class_blend[column].run = run
    blend.labels += 1
    blend.mixed += run <= RUN
    blend.returns += run == 1 and t.classes[column].learned > 0


@helper
def softmax(logits: Floats, probabilities: Floats, classes: int) -> None:
    """Turn logits into probabilities, in place or not. Odds under 1e-170 count as none."""
    top = largest(logits, classes)
    total = 0.0
    for c in range(classes):
        if logits[c] == top:
            probabilities[c] = 1.0
        else:
            probabilities[c] = math.exp(logits[c] - top) if logits[c] - top > -400 else 0.0
        total += probabilities[c]
    for c in range(classes):
        probabilities[c] /= total


@helper
def largest(numbers: Floats, classes: int) -> float:
    top = -math.inf
    for c in range(classes):
        top = max(top, numbers[c])
    return top


@helper
def _adagrad(gradient: float, squares: float) -> float:
    return gradient / math.sqrt(1 + squares)
