"""The one numeric path: predict, learn and unlearn, strictly one message at a time."""

from typing import Any

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Floats
from stream_nb.models.counting import (
    adaptive,
    blend,
    evidence,
    familiarity,
    judging,
    lesson,
    reading,
    signs,
    subclasses,
    textbook,
)
from stream_nb.models.counting.arrays import (
    ADAPTIVE,
    ANSWER,
    AUTOLEARN,
    BERNOULLI,
    EXPLAIN,
    FIELDS,
    FORESEE,
    KNOWN_ROW,
    LEARN,
    LOGITS,
    PREDICT,
    PROBABILITIES,
    RESTORE,
    ROW,
    SCORED,
    SPARE,
    TRUSTED_LABEL,
    UNLEARN,
    WORDS,
    Counters,
    Halt,
    Job,
)
from stream_nb.models.counting.teaching import teach
from stream_nb.models.counting.tuning import TRUSTED
from stream_nb.models.counting.verdicts import verdict

DONE, ROOM, NEW_CLASS, UPKEEP, EMBED = map(int, Halt)


@kernel
def run(t: Counters, job: Job, first: int, scores: Floats) -> tuple[int, int]:
    """Take the steps from `first` on, and write step i's prediction to scores[i - first].

    Returns the first step not finished, and a `Halt`.
    """
    head = t.head[0]
    classes = subclasses.count_classes(t)
    for i in range(first, len(job.steps)):
        step = job.steps[i]
        action = step.action
        if step.undoes >= 0 and action & UNLEARN:
            step.receipt = job.steps[step.undoes].receipt
            step.label = job.steps[step.undoes].label
        column = job.columns[step.label] if action & (LEARN | UNLEARN) else -1
        if action & FORESEE and not signs.are_missing(job.tokens, step.message):
            step.receipt = 0
            continue
        if not _has_room(t, job, step.message, column >= 0 or action & AUTOLEARN != 0):
            return i, ROOM
        tenant = reading.tenant_of(job.tokens, step.message)
        if not action & SCORED:
            reading.read_shared(t, job.tokens, step.message)
            head.has_embedding = signs.has_embedding(job.tokens, step.message)
            if tenant:
                reading.read_markers(t, tenant)

        is_known = column >= 0 and t.classes[column].learned > 0
        is_judged = head.variant == ADAPTIVE and action & (LEARN | RESTORE) == LEARN
        corrects = is_judged and is_known and classes > 1
        reporter = step.reporter if head.variant == ADAPTIVE else 0
        is_ready = True
        if action & PREDICT or (corrects and not action & SCORED):
            is_ready = _score(t, job, step.message)
        if is_ready and signs.are_missing(job.tokens, step.message):
            is_ready = not _may_count_signs(t, step, column, corrects)
        if action & FORESEE:
            step.receipt = not is_ready
            continue
        if not is_ready:
            return i, EMBED
        if action & PREDICT:
            for c in range(classes):
                scores[i - first, c] = t.work[PROBABILITIES + ANSWER, c]
            step.familiarity = head.familiarity
            if action & EXPLAIN and classes > 1:
                evidence.explain(t, job, step.message)

        if action & LEARN:
            if column < 0:
                return i, NEW_CLASS
            if action & RESTORE:
                _restore(t, step, column)
            else:
                _take_label(t, step, column, corrects, tenant)
        elif action & UNLEARN:
            column = _take_back(t, step, column, tenant)
        elif action & AUTOLEARN:
            column = _take_verdict(t, job, step)
        if column >= 0:
            sign = -1 if action & UNLEARN else 1
            teach(t, job, step.message, column, int(step.receipt * lesson.UNIT), reporter, sign)
            if _needs_upkeep(t, column):
                return i + 1, UPKEEP
    return len(job.steps), DONE


@helper
def _has_room(t: Counters, job: Job, message: int, may_count: bool) -> bool:
    """Whether the arrays are large enough for a step. If not, `t.head` says what it needs."""
    head = t.head[0]
    to_read, to_count = reading.most_features(job.tokens, message)
    head.features_to_read = to_read
    head.features_to_count = to_count if may_count else 0
    if to_read > t.message.shape[1]:
        return False
    if not may_count:
        return True
    for c in range(head.classes if head.variant == BERNOULLI else 0):
        if t.classes[c].levels + to_count >= t.levels.shape[1]:
            return False
    has_touches = not head.tracking or head.touched + to_count < len(t.touches)
    return bool(has_touches and head.rows + to_count <= len(t.keys))


@helper
def _score(t: Counters, job: Job, message: int) -> bool:
    """Write the message's logits and probabilities to the lines of ANSWER.

    Returns False if the message has to be embedded first.
    """
    head = t.head[0]
    if head.variant == ADAPTIVE:
        head.familiarity = familiarity.of_message(t)
    logits = t.work[LOGITS + ANSWER]
    if subclasses.count_classes(t) < 2:
        t.work[PROBABILITIES + ANSWER, 0] = 1.0
    elif head.variant == ADAPTIVE:
        return adaptive.score(t, job, message)
    else:
        words = t.spans[WORDS]  # The fields come just before them.
        values = job.values[job.tokens.bounds[message] : job.tokens.bounds[message + 1]]
        rows = (
            t.message[ROW, : words.end] if len(values) else t.message[KNOWN_ROW, : words.known_end]
        )
        if head.classes == 2:  # A literal lets the compiler unroll the loops.
            textbook.score(t, rows, values, 2, logits)
        else:
            textbook.score(t, rows, values, head.classes, logits)
        blend.softmax(logits, t.work[PROBABILITIES + ANSWER], head.classes)
    return True


@helper
def _may_count_signs(t: Counters, step: Any, column: int, is_scored: bool) -> bool:
    """Whether a step could add the signs of the message at hand to a class, or take them away."""
    if step.action & (UNLEARN | RESTORE):
        return lesson.counts_pieces(int(step.receipt * lesson.UNIT))
    if step.action & LEARN:
        return not is_scored or judging.pieces_flag(t, column) != 0
    classes = subclasses.count_classes(t)
    if not step.action & AUTOLEARN or classes < 2:
        return False
    likeliest = subclasses.likeliest_class(t, t.work[PROBABILITIES + ANSWER], -1)
    return judging.pieces_flag(t, likeliest) != 0


@helper
def _take_label(t: Counters, step: Any, column: int, is_scored: bool, tenant: int) -> None:
    """Decide how a real label is to be counted. A copy changes nothing but the count of labels."""
    is_trusted = step.action & TRUSTED_LABEL != 0
    if t.head[0].variant != ADAPTIVE:
        chosen = lesson.UNIT
    elif is_scored and not is_trusted and judging.is_labelled_copy(t, column):
        chosen = lesson.COPY
    else:
        blend.remember(t, column, tenant)
        if is_scored:
            chosen = judging.lesson_from_label(t, column, tenant, step.reporter, is_trusted)
        else:
            chosen = judging.lesson_unscored(t, column, tenant != 0)
        if not chosen & lesson.PRIVATE:
            blend.note_label(t, column)
    step.receipt = chosen / lesson.UNIT
    t.classes[column].learned += 1
    t.head[0].clock += chosen != lesson.COPY


@helper
def _restore(t: Counters, step: Any, column: int) -> None:
    """Give a class back the message that `_take_back` took from it."""
    if step.action & AUTOLEARN:
        t.classes[column].autolearned += 1
    else:
        t.classes[column].learned += 1


@helper
def _take_verdict(t: Counters, job: Job, step: Any) -> int:
    """Decide whether and how the verdict is to be learned on trust. Returns its column, or -1.

    A class takes on trust at most the square of its real labels: a handful of labels cannot steer
    thousands of verdicts, and a thousand labels hardly limit them.
    """
    head = t.head[0]
    classes = subclasses.count_classes(t)
    if classes < 2:
        return -1
    probabilities = t.work[PROBABILITIES + ANSWER, :classes]
    column = verdict(probabilities, job.costs, t.work[SPARE])
    if column < 0 or probabilities[column] < TRUSTED:
        return -1
    counted = t.classes[column]
    if counted.autolearned >= float(counted.learned) ** 2:
        return -1
    chosen = judging.lesson_on_trust(t, column) if head.variant == ADAPTIVE else lesson.UNIT
    if not chosen:
        return -1
    step.receipt = chosen / lesson.UNIT
    step.label = job.places[column]
    counted.autolearned += 1
    return column


@helper
def _take_back(t: Counters, step: Any, column: int, tenant: int) -> int:
    """Returns the column, or -1 if it has no message of that kind to give back."""
    if column < 0:
        return -1
    counted = t.classes[column]
    if step.action & AUTOLEARN:
        if not counted.autolearned:
            return -1
        counted.autolearned -= 1
    else:
        if not counted.learned:
            return -1
        counted.learned -= 1
        if t.head[0].variant == ADAPTIVE and step.receipt * lesson.UNIT != lesson.COPY:
            blend.restore(t, column, tenant)
    return column


@helper
def _needs_upkeep(t: Counters, column: int) -> bool:
    head = t.head[0]
    return bool(
        t.classes[column].learned + t.classes[column].autolearned == 0
        or head.vocabulary > head.cap
        or head.group_vocabulary[FIELDS] > head.field_cap
        or head.clock >= head.next_decay
    )
