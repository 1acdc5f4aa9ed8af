"""Kernels that say how familiar a text is. No evidence means no confidence."""

import math

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats
from stream_nb.models.counting import subclasses
from stream_nb.models.counting.arrays import ROW, WORDS, Counters
from stream_nb.models.counting.reading import known_share
from stream_nb.models.counting.tuning import (
    FAMILIAR,
    LEAST_CONFIDENCE,
    LONGEST_STRETCH,
    STRETCH_DISCOUNT,
)


@helper
def of_message(t: Counters) -> float:
    """From 0 to 1: the share of the text's features that are known, against the usual share.

    A familiar stretch counts too, or random words around a spam would make its answer unsure.
    """
    share = known_share(t)
    usual: float = t.blend[0].usual_share
    if share >= usual:
        return 1.0 if share > 0 else 0.0
    if share < FAMILIAR * usual:
        share = max(share, STRETCH_DISCOUNT * _best_stretch(t))
    return min(share / usual, 1.0)


@helper
def confidence(t: Counters) -> float:
    """The chance that the model applies to the message just scored."""
    if not t.blend[0].usual_share:  # The model is new, or goes by its fields alone.
        return 1.0
    share: float = t.head[0].familiarity / FAMILIAR
    return min(max(share, LEAST_CONFIDENCE), 1.0)


@helper
def temper(t: Counters, logits: Floats, probabilities: Floats) -> None:
    """Mix an answer with even odds, as far as the model may not apply."""
    kept = confidence(t)
    if kept == 1:
        return
    classes = subclasses.count_classes(t)
    shares = 0.0
    for c in range(classes):  # A marginal class gets next to nothing.
        shares += math.exp(-2 * t.classes[c].handicap)
    for c in range(classes):
        even = math.exp(-2 * t.classes[c].handicap) / shares
        probabilities[c] = kept * probabilities[c] + (1 - kept) * even
        logits[c] = math.log(probabilities[c])


@helper
def _best_stretch(t: Counters) -> float:
    """The largest share of known features in a stretch of the text."""
    rows = t.message[ROW, t.spans[WORDS].start : t.spans[WORDS].end]
    length = int(min(math.exp(t.blend[0].usual_size), LONGEST_STRETCH)) + 1
    known = most = 0
    for i in range(len(rows)):
        known += int(rows[i] >= 0) - int(i >= length and rows[i - length] >= 0)
        most = max(most, known)
    return most / length
