"""Kernels of the adaptive variant: score a message in stages.

The words give a first answer. Each later stage refines the answer so far with more groups of
features, and runs only if it has something to add. docs/models.md has the formulas.
"""

import math

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.models.counting import (
    blend,
    familiarity,
    passages,
    reading,
    signs,
    subclasses,
    tenants,
    views,
)
from stream_nb.models.counting.arrays import (
    ANSWER,
    BLENDED,
    CASED_PIECES,
    ESTABLISHED,
    FALLBACK,
    FIELD_STAGE,
    FIELDS,
    FOLDED_PIECES,
    LOGITS,
    PIECE_STAGE,
    PROBABILITIES,
    SIGN_STAGE,
    SIGNS,
    SPARE,
    STAGES,
    TENANT_STAGE,
    WORD_STAGE,
    Counters,
    Job,
)
from stream_nb.models.counting.tuning import (
    MARGINAL,
    ONE_SIDED_GAINS,
    RUN,
    SURE,
    SURE_FOR_TENANTS,
    SURE_WITHOUT_SIGNS,
    YOUNG_FOR_SIGNS,
    YOUNG_GAINS,
)


@helper
def score(t: Counters, job: Job, message: int) -> bool:
    """Fill in `t.work` for each stage that runs, and `t.head` with which ones did.

    Returns False if the message has to be embedded first.
    """
    head = t.head[0]
    classes = head.classes
    trust = blend.trust(t)
    _rank_classes(t)
    for c in range(classes):
        t.work[FALLBACK, c] = 0.0
    for stage in range(STAGES):
        if stage == SIGN_STAGE and signs.are_missing(job.tokens, message) and _needs_signs(t):
            return False
        head.stage_ran[stage] = _read_if_needed(t, job, message, stage)
        if not head.stage_ran[stage]:
            continue
        for group in range(blend.FIRST_GROUP[stage], blend.LAST_GROUP[stage] + 1):
            views.fill(t, group, group, blend.GROUP_VIEW[group])
            for c in range(classes):
                plain = t.work[blend.GROUP_VIEW[group] + views.BAYES, c]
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

    _answer(t, trust)
    return True


@helper
def _answer(t: Counters, trust: float) -> None:
    """Write the lines of ANSWER, from those of the last stage."""
    head = t.head[0]
    logits = t.work[LOGITS + ANSWER]
    probabilities = t.work[PROBABILITIES + ANSWER]
    for c in range(head.classes):
        logits[c] = t.work[LOGITS + head.last_stage, c]
        probabilities[c] = t.work[PROBABILITIES + head.last_stage, c]
    if head.fixed_priors:
        messages = t.work[SPARE]
        for c in range(head.classes):
            messages[c] = t.classes[c].messages
        subclasses.pool(t, messages)
        for c in range(head.classes):  # Only the blend has learned the stream's own prior.
            logits[c] += math.log(t.classes[c].prior) - trust * math.log(messages[c])
    passages.uncover(t, logits)
    if head.fixed_priors or head.passage_decides:
        blend.softmax(logits, probabilities, head.classes)
    familiarity.temper(t, logits, probabilities)


@helper
def fallback_gain(t: Counters, group: int) -> float:
    """The gain of a group's plain view, in the logits that stand in for an untrusted blend."""
    gain: float = YOUNG_GAINS[group] if t.blend[0].labels <= RUN else ONE_SIDED_GAINS[group]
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
    if stage == SIGN_STAGE:
        if not signs.has_embedding(job.tokens, message) or not _needs_signs(t):
            return False
        signs.read(t, job, message)
        return reading.known(t, SIGNS) > 0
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
def _needs_signs(t: Counters) -> bool:
    """Whether the answer so far is unsure, or is a young class, of which it is often too sure."""
    probabilities = t.work[PROBABILITIES + t.head[0].last_stage]
    likeliest = np.argmax(probabilities[: t.head[0].classes])
    is_young = t.classes[likeliest].learned < YOUNG_FOR_SIGNS
    return bool(is_young or probabilities[likeliest] < SURE_WITHOUT_SIGNS)
