"""Kernels that decide how far the adaptive variant believes a label, and so what its lesson is.

No label vouches for the next one: the more that labels of a class dispute the model, the less each
such label counts, unless it reports a template that others have reported too.
"""

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats
from stream_nb.models.counting import (
    blend,
    campaigns,
    familiarity,
    lesson,
    passages,
    reporters,
    subclasses,
    tenants,
)
from stream_nb.models.counting.arrays import (
    PROBABILITIES,
    TENANT_STAGE,
    WORD_STAGE,
    Counters,
)
from stream_nb.models.counting.reading import SIGNATURES
from stream_nb.models.counting.tuning import (
    BLEND_DOUBT,
    BLEND_NOISE,
    COPY_PROBABILITY,
    COPY_RULE,
    COPY_RULE_ON_TRUST,
    CORROBORATION,
    COUNT_DOUBT,
    NOISE_MEMORY,
    RUN,
    SURE,
    SURE_FOR_TENANTS,
    SURE_OF_OTHERS,
    TRUST_SHARE,
    TRUST_WEIGHT,
    TRUSTED,
    TRUSTED_CONFIDENCE,
    USUAL_NOISE,
    WEIGHT_NOISE,
    YOUNG_CLASS,
    YOUNG_FOR_SIGNS,
)


@helper
def lesson_unscored(t: Counters, column: int, has_tenant: bool) -> int:
    """The lesson for a label that the model could not have got right, or could not have got wrong.

    That is a class's first message, or any message while there is only one class.
    """
    if t.classes[column].learned:
        return lesson.pack(0.0, 0.0, 0.0, lesson.WITH_PIECES * (t.classes[column].learned < RUN))
    return lesson.pack(
        1.0, 0.0, 1.0 * has_tenant, lesson.WITH_PIECES | lesson.WITH_TENANT * has_tenant
    )


@helper
def lesson_on_trust(t: Counters, column: int) -> int:
    """The lesson for the verdict on the message just scored, or 0 if it is not to be learned.

    Anyone can send unlabelled messages. So a verdict counts for a part of a real label, gives its
    sender no good name, and must be the shared model's verdict on a familiar text as a whole.
    """
    probability = t.work[PROBABILITIES + t.head[0].last_shared_stage, column]
    if probability < TRUSTED or familiarity.confidence(t) < TRUSTED_CONFIDENCE:
        return 0
    if campaigns.is_copy(t, column, COPY_RULE_ON_TRUST):
        return 0
    flags = lesson.WITHOUT_FIELDS | pieces_flag(t, column)
    return lesson.pack(TRUST_WEIGHT * (1 - probability), 1 - TRUST_SHARE, 0.0, flags)


@helper
def is_labelled_copy(t: Counters, column: int) -> bool:
    """Whether the message just scored is one more of a kind that the model has mastered."""
    head = t.head[0]
    for stage in (WORD_STAGE, head.last_shared_stage, head.last_stage):
        if t.work[PROBABILITIES + stage, column] < COPY_PROBABILITY:
            return False
    return head.passage_lead <= 0 and campaigns.is_copy(t, column, COPY_RULE)


@helper
def lesson_from_label(
    t: Counters, column: int, tenant: int, reporter: int, is_trusted: bool
) -> int:
    """Correct the blend by the label of the message just scored, and return the lesson.

    A label speaks for its tenant or, if it has none, for its reporter. No trusted one is doubted.
    """
    head = t.head[0]
    shared = t.work[PROBABILITIES + head.last_shared_stage]
    probability = shared[column]
    verdict = subclasses.likeliest_class(t, shared, -1)
    others = subclasses.count_classes(t) - 1
    flags = pieces_flag(t, column)
    support = 0.0
    is_lone = False
    is_in_bounds = True
    speaker = tenant or reporter
    if probability < shared[verdict]:
        flags |= lesson.REPORTED
        signatures = campaigns.read_signatures(t, speaker)
        support = CORROBORATION * campaigns.corroboration(t, signatures, column, verdict)
        flags |= lesson.DISSENTS if tenant else 0
        if speaker and not is_trusted:
            reports = campaigns.reports(t, signatures, column)
            is_young = t.classes[column].learned < YOUNG_CLASS
            is_repeat = campaigns.reports(t, signatures + SIGNATURES, column) > 0 and not is_young
            is_lone = shared[verdict] >= SURE_OF_OTHERS and not reports and not is_young
            is_in_bounds = not reporter or reporters.may_dissent(t, reporter, column)
            has_say = is_in_bounds and (not tenant or tenants.may_dissent(t, column))
            flags |= 0 if has_say and not is_repeat else lesson.PRIVATE

    doubt = 0.0 if is_trusted else max(t.class_blend[column].noise - USUAL_NOISE, 0.0)
    blend_noise = 0.0 if is_trusted else BLEND_NOISE / others
    weight_noise = 0.0 if is_trusted else WEIGHT_NOISE / others
    turn = blend.take_turn(t, speaker)
    pace = credence(probability, blend_noise + BLEND_DOUBT * doubt)
    pace *= 0.0 if flags & lesson.PRIVATE else turn if is_lone else 1.0
    error = tenant_error = 0.0
    for stage in range(head.last_stage + 1):
        if stage == TENANT_STAGE:
            pace = (
                is_in_bounds * turn * credence(t.work[PROBABILITIES + stage, column], blend_noise)
            )
        if head.stage_ran[stage]:
            tenant_error = 1 - blend.correct(t, stage, column, pace)
            error = error if stage == TENANT_STAGE else tenant_error
    if is_lone:  # It only leaves its signatures, for someone else to corroborate.
        flags |= lesson.PRIVATE
    if not flags & lesson.PRIVATE:
        if not is_trusted:
            _note_noise(t, shared, verdict, column)
        blend.note_message(t)
        if not flags & lesson.REPORTED and column != head.spam_column:
            passages.fit_margin(t)

    if tenant and is_in_bounds and max(1 - probability, tenant_error) > 1 - SURE_FOR_TENANTS:
        flags |= lesson.WITH_TENANT  # In its own layer, a tenant can mislead only itself.
    weight = error * credence(probability, weight_noise + COUNT_DOUBT * doubt)
    # Under doubt, the probability may itself be the work of false labels.
    amount = credence((1 - doubt) ** 2 * probability + support, COUNT_DOUBT * doubt)
    tenant_weight = tenant_error if flags & lesson.WITH_TENANT else 0.0
    return lesson.pack(weight, 1 - amount, tenant_weight, flags)


@helper
def credence(probability: float, noise: float) -> float:
    """The chance that a label is true, if the model gave it `probability` and `noise` are false."""
    return probability / (probability + noise) if noise else 1.0


@helper
def _note_noise(t: Counters, probabilities: Floats, verdict: int, column: int) -> None:
    """Bring each class's *noise* up to date.

    That is the recent share of labels which named the class against the verdict, less the share
    that the model expected to. It is near 0 on a fair sample, and near 1 under false reports.
    """
    for c in range(subclasses.count_classes(t)):
        is_disputing = probabilities[c] < probabilities[verdict]
        excess = (c == column) - probabilities[c] if is_disputing else 0.0
        t.class_blend[c].noise += (excess - t.class_blend[c].noise) / NOISE_MEMORY


@helper
def pieces_flag(t: Counters, column: int) -> int:
    """Whether the message just scored is to teach a class its pieces, and with them its signs."""
    is_young = t.head[0].has_embedding and t.classes[column].learned < YOUNG_FOR_SIGNS
    is_sure = t.work[PROBABILITIES + WORD_STAGE, column] >= SURE
    return 0 if is_sure and not is_young else lesson.WITH_PIECES
