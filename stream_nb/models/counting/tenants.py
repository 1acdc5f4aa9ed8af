"""Kernels for the tenants' layers: what each tenant has taught beyond the shared model.

A layer is a salted copy of some of the tenant's features, in the one table. It holds the messages
that the shared model was unsure or wrong about, so a tenant who agrees costs almost nothing.
"""

import math

from stream_nb.jit.compiler import helper
from stream_nb.models.counting import blend, views
from stream_nb.models.counting.arrays import (
    BLENDED,
    PLAIN,
    ROW,
    TENANT,
    TENANT_STAGE,
    WEIGHTED,
    WORDS,
    Counters,
)
from stream_nb.models.counting.reading import (
    DISSENT_MARKER,
    LEANING_MARKER,
    MARKERS,
    MESSAGE_MARKER,
)
from stream_nb.models.counting.tuning import (
    FREE_DISSENT,
    LEANING_PRIOR,
    LIKENESS_PRIOR,
    OVERRIDE_POWER,
    OVERRIDE_PRIOR,
    SHARED_DISSENT,
)

_LARGEST_OVERRIDE = 30.0


@helper
def has_taught(t: Counters) -> bool:
    """Whether the tenant of the message at hand has a layer."""
    return bool(t.message[ROW, t.spans[TENANT].start + MESSAGE_MARKER] >= 0)


@helper
def has_dissented(t: Counters) -> bool:
    return bool(t.message[ROW, t.spans[TENANT].start + DISSENT_MARKER] >= 0)


@helper
def may_dissent(t: Counters, column: int) -> bool:
    """Whether one more label of the tenant that disputes the shared model may teach it."""
    labels = _marked(t, MESSAGE_MARKER, PLAIN, column)
    return is_within_allowance(t, column, labels, _marked(t, DISSENT_MARKER, PLAIN, column))


@helper
def is_within_allowance(t: Counters, column: int, labels: float, disputes: float) -> bool:
    """Whether someone who has given so many labels of a class, and disputes, may dispute again.

    The allowance grows with the others' messages alone, so nothing that one sends earns it.
    """
    of_others = max(t.classes[column].messages - labels, 0.0)
    allowance: float = FREE_DISSENT + SHARED_DISSENT * of_others
    return disputes < allowance


@helper
def fill_views(t: Counters, shared_stage: int) -> None:
    """Write the three views that only the tenant's stage has.

    The *leaning* is towards the classes that the tenant chose where the shared model was unsure.
    The *likeness* says how much more the message resembles those that the tenant had to correct
    to a class than it resembles everyone's messages. The first view is the shared blend, with a
    floor under each class that rises with the likeness and with the tenant's dissent. So a tenant
    can override a verdict of which the shared model is sure, above all for messages of that kind.
    """
    classes = t.head[0].classes
    likeness = t.work[blend.LIKENESS_VIEW]
    known = 0
    for c in range(classes):
        likeness[c] = 0.0
    for i in range(t.spans[WORDS].end):
        is_in_layer = t.message[ROW, t.spans[TENANT].start + MARKERS + i] >= 0
        known += is_in_layer or t.message[ROW, i] >= 0
        if is_in_layer:
            rarity = rarity_of(t, i)
            for c in range(classes):
                likeness[c] += likeness_of(t, i, rarity, c)
    shrink = t.head[0].likeness_shrink = 1 / math.sqrt(known + 1)

    messages = OVERRIDE_PRIOR
    for c in range(classes):
        likeness[c] -= known * math.log1p(_marked(t, MESSAGE_MARKER, WEIGHTED, c) / LIKENESS_PRIOR)
        messages += _marked(t, MESSAGE_MARKER, PLAIN, c)
    floored = t.work[blend.FIRST_VIEW[TENANT_STAGE]]
    blend.softmax(t.work[BLENDED + shared_stage], floored, classes)
    for c in range(classes):
        dissent = (_marked(t, DISSENT_MARKER, PLAIN, c) / messages) ** OVERRIDE_POWER
        rise = min(max(OVERRIDE_POWER * shrink * likeness[c], 0.0), _LARGEST_OVERRIDE)
        floor = dissent * math.exp(rise)
        floored[c] = math.log(floored[c] + floor + 1e-200)
    views.centre(t, likeness, shrink)

    leaning = t.work[blend.LEANING_VIEW]
    for c in range(classes):
        leaning[c] = math.log(_marked(t, LEANING_MARKER, WEIGHTED, c) + LEANING_PRIOR)
    views.centre(t, leaning, 1.0)


@helper
def rarity_of(t: Counters, i: int) -> float:
    """One in how many of everyone's messages has the message's feature `i`."""
    row = t.message[ROW, i]
    messages = 0.0
    with_feature = 0.3  # So that a feature which only the layer has is rare, but not endlessly.
    for c in range(t.head[0].classes):
        messages += t.classes[c].messages
        with_feature += t.counts[row, PLAIN, c] if row >= 0 else 0.0
    return messages / with_feature


@helper
def likeness_of(t: Counters, i: int, rarity: float, column: int) -> float:
    """What the message's feature `i`, which the layer must have, adds to a class's likeness."""
    corrected = t.counts[t.message[ROW, t.spans[TENANT].start + MARKERS + i], WEIGHTED, column]
    return math.log1p(corrected * rarity / LIKENESS_PRIOR) if corrected else 0.0


@helper
def _marked(t: Counters, marker: int, plane: int, column: int) -> float:
    row = t.message[ROW, t.spans[TENANT].start + marker]
    return t.counts[row, plane, column] if row >= 0 else 0.0
