"""Kernels that blend a stage's views into scores, and that learn the blend from labels.

The blend is a few dozen numbers, and unlearning does not take its steps back. So it learns little
from a label that is probably false, and nothing from labels that are mostly complaints.
"""

import math

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats
from stream_nb.models.counting import subclasses
from stream_nb.models.counting.arrays import (
    BIASED_STAGES,
    BLENDED,
    FIELDS,
    FOLDED_PIECES,
    GROUPS,
    SPARE,
    TENANT,
    VIEWS,
    WORD_STAGE,
    WORDS,
    Counters,
)
from stream_nb.models.counting.reading import known

FIRST_GROUP = np.array([WORDS, FOLDED_PIECES, FIELDS, TENANT, GROUPS])
"""Stage s brings in the groups from FIRST_GROUP[s] up to FIRST_GROUP[s + 1],"""
FIRST_VIEW = np.array([0, 4, 17, 22, VIEWS])
"""and blends these views. After the first stage, the first view is the previous stage's blend."""
GROUP_VIEW = np.array([0, 5, 9, 13, 18, 23])
"""The first of each group's views."""
LIKENESS_VIEW, LEANING_VIEW = 27, 28
"""The last views of the tenant's stage: see tenants.py."""

FIRST_GAINS = np.array(
    [
        *(0.25, 0.17, 5.5, 0.6),  # Words.
        1.15,  # The blend so far.
        *(0.055, 0.015, 0.75, 1.4),  # Folded pieces.
        *(0.06, 0.017, 0.85, 1.4),  # Cased pieces.
        *(0.16, 0.045, 2.2, 4.0),  # Shapes.
        1.0,  # The blend so far.
        *(0.7, 0.1, 0.3, 0.3),  # Fields.
        1.0,  # The blend so far.
        *(0.006, 0.02, 0.5, 0.1),  # The tenant's layer.
        *(0.2, 0.4),  # The likeness and the leaning.
    ]
)
GAIN_RATES = np.repeat([0.1, 0.65, 0.3, 0.8], np.diff(FIRST_VIEW))  # By stage,
GAIN_RATES[FIRST_VIEW[1:-1]] = 0.25, 0.1, 0.03  # but slower for the blend so far.
BIAS_RATE, SLOPE_RATE = 0.22, 0.25
GAIN_RANGE = 1e4
VARIETY_HASTE = 1.2
"""With many classes, the gains start further from their best, so they learn faster."""

RUN = 32
"""So many labels of one class in a row still count as mixed."""
RETURNS = 2
"""Labels must come back to an earlier class this often for the blend to be trusted."""
LABEL_NOISE = 0.008
"""The share of labels that the blend takes to be false."""
SURPRISE_MEMORY = 8
"""About so many of the latest labels decide whether the blend learns."""
LEAST_SURPRISE, MOST_SURPRISE = 0.25, 0.5
"""Between these, the blend's pace falls from 1 to 0."""


@helper
def apply(t: Counters, stage: int) -> None:
    """Write a stage's blend of its views."""
    blend = t.blend[0]
    size = relative_size(t)
    for c in range(t.head[0].classes):
        blended = -t.classes[c].handicap if stage == WORD_STAGE else 0.0
        if stage < BIASED_STAGES:
            blended += t.class_blend[c].bias[stage] + t.class_blend[c].slope[stage] * size
        for view in range(FIRST_VIEW[stage], FIRST_VIEW[stage + 1]):
            blended += blend.gain[view] * t.work[view, c]
        t.work[BLENDED + stage, c] = blended


@helper
def relative_size(t: Counters) -> float:
    """The logarithm of how many times more known words the message has than is usual."""
    size: float = math.log(1 + known(t, WORDS)) - t.blend[0].usual_size
    return size


@helper
def trust(t: Counters) -> float:
    """From 0 to 1. One-sided labels mislead the weighted counters, so it follows their mix."""
    blend = t.blend[0]
    least: float = min(1.0, 4 * blend.mixed / max(blend.labels, 1.0), blend.returns / RETURNS)
    return least * least


@helper
def pace(t: Counters, layer: int, probabilities: Floats, column: int) -> float:
    """Note how a label compares with the model's answer, and say how fast the blend may learn.

    The surprise is the recent share of labels that disputed the answer, less the share that the
    model itself expected to get wrong. It is near 0 on a fair sample, and near 1 on complaints,
    from which the blend would conclude that the model is always wrong.
    """
    surprise = t.blend[0].surprise
    likeliest = largest(probabilities, t.head[0].classes)
    excess = (probabilities[column] < likeliest) - (1 - likeliest)
    surprise[layer] += (excess - surprise[layer]) / SURPRISE_MEMORY
    share: float = (MOST_SURPRISE - surprise[layer]) / (MOST_SURPRISE - LEAST_SURPRISE)
    return min(max(share, 0.0), 1.0)


@helper
def credence(probability: float, noise: float, classes: int) -> float:
    """The chance that a label is true, if the model gave it `probability` and `noise` are false."""
    return probability / (probability + noise / (classes - 1))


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
        error[c] *= pace * credence(probability, LABEL_NOISE, subclasses.count_classes(t))

    haste = 1 + VARIETY_HASTE * t.head[0].variety
    for view in range(FIRST_VIEW[stage], FIRST_VIEW[stage + 1]):
        gradient = 0.0  # With respect to the gain's logarithm, so that the gain stays positive.
        for c in range(classes):
            gradient += blend.gain[view] * t.work[view, c] * error[c]
        blend.gain_squares[view] += gradient * gradient
        step = haste * GAIN_RATES[view] * _adagrad(gradient, blend.gain_squares[view])
        blend.gain[view] = min(max(blend.gain[view] * math.exp(-step), 1 / GAIN_RANGE), GAIN_RANGE)
    if stage < BIASED_STAGES:
        size = relative_size(t) if blend.steps else 0.0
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
def note_size(t: Counters, size: float) -> None:
    """Take a message's `relative_size` into the usual size."""
    blend = t.blend[0]
    blend.steps += 1
    blend.usual_size += size / blend.steps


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
