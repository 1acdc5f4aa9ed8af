"""Kernels that say what each feature added to the log odds of the message just scored."""

from stream_nb.jit.compiler import helper
from stream_nb.models.counting import adaptive, blend, reading, subclasses, tenants, textbook, views
from stream_nb.models.counting.arrays import (
    ADAPTIVE,
    ANSWER,
    BLENDED,
    FIELDS,
    GROUP_VIEWS,
    LOGITS,
    OF_TENANT,
    PASSAGE,
    PLACE,
    PROBABILITIES,
    ROW,
    SHARED,
    SIGNS,
    SPARE,
    STAGES,
    SUMS,
    TENANT,
    TENANT_STAGE,
    WORDS,
    Counters,
    Job,
)
from stream_nb.models.counting.verdicts import verdict


@helper
def explain(t: Counters, job: Job, message: int) -> None:
    """Fill in `job.evidence` for the verdict, or else the likeliest class, against another."""
    head = t.head[0]
    contrast = job.evidence.contrasts[message]
    classes = subclasses.count_classes(t)
    logits = t.work[LOGITS + ANSWER, :classes]
    first = verdict(t.work[PROBABILITIES + ANSWER, :classes], job.costs, t.work[SPARE])
    first = first if first >= 0 else subclasses.likeliest_class(t, logits, -1)
    is_given = 0 <= contrast.second != first
    second = contrast.second if is_given else subclasses.likeliest_class(t, logits, first)
    contrast.first = first
    contrast.second = second
    contrast.log_odds = logits[first] - logits[second]
    contrast.tenant = contrast.embedding = 0.0

    if head.variant != ADAPTIVE:
        for i in range(t.spans[WORDS].end):
            if t.message[ROW, i] >= 0:
                amount = textbook.contrast(t, t.message[ROW, i], first, second)
                job.evidence.amounts[SHARED, _place_of(t, job, message, i)] = amount
        return
    if head.passage_decides and head.spam_column in (first, second):
        _explain_group(t, job, message, WORDS, PASSAGE, 1.0, 0.0)
        return
    layered = t.work[LOGITS + head.last_stage]
    shared = t.work[LOGITS + head.last_shared_stage]
    contrast.tenant = (layered[first] - layered[second]) - (shared[first] - shared[second])
    trust = blend.trust(t)
    carried = trust  # What the later stages multiply this one's blend by.
    for stage in range(STAGES - 1, -1, -1):
        if not head.stage_ran[stage]:
            continue
        for group in range(blend.LAST_GROUP[stage], blend.FIRST_GROUP[stage] - 1, -1):
            _explain_group(t, job, message, group, group, carried, 1 - trust)
        if stage != TENANT_STAGE:  # Its effect on the shared blend counts as the tenant's own part.
            carried *= t.blend[0].gain[blend.FIRST_VIEW[stage]]


@helper
def _explain_group(
    t: Counters, job: Job, message: int, group: int, part: int, carried: float, distrust: float
) -> None:
    """Explain those of a group's features that are in the span `part`.

    A joined class is explained by its likeliest column. What the others add is in the base.
    """
    contrast = job.evidence.contrasts[message]
    blended = t.work[BLENDED + t.head[0].last_stage]
    first = subclasses.likeliest_column(t, blended, contrast.first)
    second = subclasses.likeliest_column(t, blended, contrast.second)
    span = t.spans[group]
    shrink = t.spans[part].shrink
    fallback_gain = distrust * adaptive.fallback_gain(t, group)
    gain = t.blend[0].gain[blend.GROUP_VIEW[group] :]
    likeness_gain = carried * t.blend[0].gain[blend.LIKENESS_VIEW] * t.head[0].likeness_shrink
    classes = t.head[0].classes
    constants = views.prepare(t, group, classes, t.work[SUMS:])
    start = span.start + reading.MARKERS if group == TENANT else span.start
    place = span.known_start
    for i in range(start, span.end):
        if t.message[ROW, i] < 0:
            continue
        place += 1
        if not t.spans[part].known_start < place <= t.spans[part].known_end:
            continue
        emphasis = views.contest(t, t.message[ROW, i - start], classes) if group == TENANT else 1.0
        added = views.contrast(t, t.message[ROW, i], constants, emphasis, first, second)
        amount = fallback_gain * shrink[views.BAYES] * added[views.BAYES]
        for view in range(GROUP_VIEWS):
            amount += carried * gain[view] * shrink[view] * added[view]
        if group == TENANT:
            rarity = tenants.rarity_of(t, i - start)
            amount += likeness_gain * tenants.likeness_of(t, i - start, rarity, first)
            amount -= likeness_gain * tenants.likeness_of(t, i - start, rarity, second)
            job.evidence.amounts[OF_TENANT, _place_of(t, job, message, i - start)] = amount
        elif group == SIGNS:
            contrast.embedding += amount
        elif group in (WORDS, FIELDS):
            job.evidence.amounts[SHARED, _place_of(t, job, message, i)] = amount
        else:
            character = _place_in_leads(job, message, t.message[PLACE, i])
            job.evidence.amounts[SHARED, character] += amount


@helper
def _place_of(t: Counters, job: Job, message: int, i: int) -> int:
    """Where the amount of a field's or a word's feature goes."""
    tokens = job.tokens
    if i < t.spans[WORDS].start:
        return int(tokens.bounds[-1] + tokens.field_bounds[message] + i)
    return int(tokens.bounds[message] + i - t.spans[WORDS].start)


@helper
def _place_in_leads(job: Job, message: int, character: int) -> int:
    """Where the amount of a piece goes. The blank that ends a lead counts as its last character."""
    tokens = job.tokens
    fields = tokens.field_bounds[-1] if len(tokens.field_bounds) else 0
    place = min(tokens.lead_bounds[message] + character, tokens.lead_bounds[message + 1] - 1)
    return int(tokens.bounds[-1] + fields + place)
