"""Kernels of the adaptive variant: score a message in stages, and decide how to count it.

The words give a first answer. Each later stage refines the answer so far with more groups of
features, and runs only if it has something to add. docs/models.md has the formulas.
"""

import math

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.models.counting import blend, lesson, reading, subclasses, tenants, views
from stream_nb.models.counting.arrays import (
    BLENDED,
    CASED_PIECES,
    ESTABLISHED,
    FALLBACK,
    FIELD_STAGE,
    FIELDS,
    FOLDED_PIECES,
    LOGITS,
    OF_TENANT,
    PIECE_STAGE,
    PLAIN,
    PRIOR_STAGE,
    PROBABILITIES,
    SHARED,
    SPARE,
    STAGES,
    TENANT_STAGE,
    WORD_STAGE,
    Counters,
    Job,
)

SURE = 0.98
"""At this probability, an answer needs no pieces, and a label teaches none. They are many."""
SURE_FOR_TENANTS = 0.998
"""The same, for a tenant's layer."""

YOUNG_GAINS = np.array([0.3, 0.25, 0.25, 0.25, 0.6, 0.6])
"""By group: the gain of its plain view while the blend has too few labels to be trusted,"""
ONE_SIDED_GAINS = np.array([1.0, 0.0, 0.0, 0.0, 1.0, 1.0])
"""and while its labels are one-sided. Then the pieces that were counted are no fair sample."""

WEIGHT_NOISE = 0.04
"""The share of labels that a message's weight takes to be false."""
LEAST_CREDENCE = 0.02
"""Even a label that is surely false keeps this much weight, so that enough of them teach."""
LEAST_TENANT_CREDENCE = 0.7
"""A tenant is believed more readily in its own layer, where it can mislead only itself."""

MARGINAL = 200
"""A thin class is marginal if the largest class has over so many times its labels."""

TRUST_SHARE = 0.25
"""What a verdict that is learned on trust counts for, beside a real label."""

LONG = 0.8
"""A message is long if its `relative_size` is above this: 2.2 times the usual known words."""
LEAST_LENGTH_FACTOR = 1 / 16
SIZE_KNOWN_AFTER = 16
"""So many labels tell what the usual size is."""


@helper
def score(t: Counters, job: Job, message: int) -> None:
    """Fill in `t.work` for each stage that runs, and `t.head` with which ones did."""
    head = t.head[0]
    classes = head.classes
    trust = blend.trust(t)
    _rank_classes(t)
    for c in range(classes):
        t.work[FALLBACK, c] = 0.0
    for stage in range(STAGES):
        head.stage_ran[stage] = _read_if_needed(t, job, message, stage)
        if not head.stage_ran[stage]:
            continue
        for group in range(blend.FIRST_GROUP[stage], blend.FIRST_GROUP[stage + 1]):
            views.fill(t, group, blend.GROUP_VIEW[group])
            for c in range(classes):
                plain = t.work[blend.GROUP_VIEW[group] + PLAIN, c]
                t.work[FALLBACK, c] += fallback_gain(t, group) * plain
        if stage == TENANT_STAGE:
            tenants.fill_views(t, head.last_stage)
        else:
            for c in range(classes if stage != WORD_STAGE else 0):
                t.work[blend.FIRST_VIEW[stage], c] = t.work[BLENDED + head.last_stage, c]
            head.last_shared_stage = stage
        head.last_stage = stage
        blend.apply(t, stage)

        logits = t.work[LOGITS + stage]
        for c in range(classes):
            logits[c] = trust * t.work[BLENDED + stage, c] + (1 - trust) * t.work[FALLBACK, c]
        subclasses.pool_logits(t, logits)
        blend.softmax(logits, t.work[PROBABILITIES + stage], classes)

    head.answer_stage = PRIOR_STAGE if head.fixed_priors else head.last_stage
    if head.fixed_priors:
        logits = t.work[LOGITS + PRIOR_STAGE]
        messages = t.work[SPARE]
        for c in range(classes):
            messages[c] = t.classes[c].messages
        subclasses.pool(t, messages)
        for c in range(classes):  # Only the blend has learned the stream's own prior.
            shift = math.log(t.classes[c].prior) - trust * math.log(messages[c])
            logits[c] = t.work[LOGITS + head.last_stage, c] + shift
        blend.softmax(logits, t.work[PROBABILITIES + PRIOR_STAGE], classes)


@helper
def fallback_gain(t: Counters, group: int) -> float:
    """The gain of a group's plain view, in the logits that stand in for an untrusted blend."""
    gain: float = YOUNG_GAINS[group] if t.blend[0].labels <= blend.RUN else ONE_SIDED_GAINS[group]
    return gain


@helper
def _rank_classes(t: Counters) -> None:
    """Find the *marginal* classes: thin ones, in a model whose other classes are far larger.

    They may well be slips. They have a handicap, and do not change how the others are scored.
    """
    head = t.head[0]
    established = largest = 0
    for c in range(head.classes):
        established += t.classes[c].learned >= ESTABLISHED
        largest = max(largest, t.classes[c].learned)
    head.variety = 1 - 2 / max(established, 2)
    head.regular_classes = 0
    for c in range(head.classes):
        labels = max(t.classes[c].learned, 1)
        is_marginal = established >= 2 and labels < ESTABLISHED and largest > MARGINAL * labels
        t.classes[c].handicap = math.log(largest / labels) / 2 if is_marginal else 0.0
        head.regular_classes += not is_marginal


@helper
def _read_if_needed(t: Counters, job: Job, message: int, stage: int) -> bool:
    """Say whether a stage has something to add to the stages so far, and read its features."""
    if stage == WORD_STAGE:
        return True
    if stage == FIELD_STAGE:
        return reading.known(t, FIELDS) > 0
    head = t.head[0]
    likeliest = blend.largest(t.work[PROBABILITIES + head.last_stage], head.classes)
    if stage == PIECE_STAGE:
        if likeliest >= SURE:
            return False
        reading.read_pieces(t, job, message)
        # Every text has a known shape, which by itself is no evidence.
        return reading.known(t, FOLDED_PIECES) + reading.known(t, CASED_PIECES) > 0
    tenant = reading.tenant_of(job.tokens, message)
    if not tenant or not tenants.has_taught(t):
        return False
    if likeliest >= SURE_FOR_TENANTS and not tenants.has_dissented(t):
        return False
    reading.read_tenant(t, tenant)
    return True


@helper
def lesson_unscored(t: Counters, column: int, has_tenant: bool) -> int:
    """The lesson for a label that the model could not have got right, or could not have got wrong.

    That is a class's first message, or any message while there is only one class.
    """
    if t.classes[column].learned:
        return lesson.pack(
            0.0, 0.0, 0.0, lesson.WITH_PIECES * (t.classes[column].learned < blend.RUN)
        )
    return lesson.pack(
        1.0, 0.0, 1.0 * has_tenant, lesson.WITH_PIECES | lesson.WITH_TENANT * has_tenant
    )


@helper
def lesson_on_trust(t: Counters, column: int) -> int:
    """The lesson for the verdict on the message just scored.

    It counts for a part of a real label, or wrong verdicts would feed on themselves.
    """
    weight = TRUST_SHARE * (1 - t.work[PROBABILITIES + t.head[0].last_shared_stage, column])
    is_sure = t.work[PROBABILITIES + WORD_STAGE, column] >= SURE
    return lesson.pack(weight, 1 - TRUST_SHARE, 0.0, 0 if is_sure else lesson.WITH_PIECES)


@helper
def lesson_from_label(t: Counters, column: int, has_tenant: bool) -> int:
    """Correct the blend by the label of the message just scored, and return the lesson."""
    head = t.head[0]
    shared = t.work[PROBABILITIES + head.last_shared_stage]
    flags = 0 if t.work[PROBABILITIES + WORD_STAGE, column] >= SURE else lesson.WITH_PIECES
    if has_tenant and shared[column] < blend.largest(shared, head.classes):
        flags |= lesson.DISSENTS | (0 if tenants.may_dissent(t, column) else lesson.PRIVATE)

    size = blend.relative_size(t)
    shared_pace = 0.0 if flags & lesson.PRIVATE else blend.pace(t, SHARED, shared, column)
    shared_chance = chance = 0.0
    for stage in range(STAGES):
        if head.stage_ran[stage] and stage == TENANT_STAGE:
            pace = blend.pace(t, OF_TENANT, t.work[PROBABILITIES + stage], column)
        else:
            pace = shared_pace
        if head.stage_ran[stage]:
            chance = blend.correct(t, stage, column, pace)
            shared_chance = shared_chance if stage == TENANT_STAGE else chance

    classes = subclasses.count_classes(t)
    tenant_weight = 0.0
    if has_tenant and min(shared[column], chance) < SURE_FOR_TENANTS:
        flags |= lesson.WITH_TENANT
        credence = blend.credence(chance, blend.LABEL_NOISE, classes)
        tenant_weight = (1 - chance) * max(credence, LEAST_TENANT_CREDENCE)

    # A long message would teach more than its share, as when spam is padded with good text.
    length_factor = 1.0
    if size > LONG and t.blend[0].steps >= SIZE_KNOWN_AFTER:
        length_factor = max(math.exp(2 * (LONG - size)), LEAST_LENGTH_FACTOR)
    if not flags & lesson.PRIVATE:
        blend.note_size(t, size)
    error = 1 - shared_chance
    credence = max(blend.credence(shared_chance, WEIGHT_NOISE, classes), LEAST_CREDENCE)
    weight = error * credence * length_factor
    amount = 1 - error * (1 - length_factor)
    if _has_autolearned(t):  # A label that is surely false must not outweigh the verdicts.
        amount *= max(credence, TRUST_SHARE)
    return lesson.pack(weight, 1 - amount, tenant_weight, flags)


@helper
def _has_autolearned(t: Counters) -> bool:
    autolearned = 0
    for c in range(t.head[0].classes):
        autolearned += t.classes[c].autolearned
    return autolearned > 0
