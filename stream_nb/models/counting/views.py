"""Kernels that score one group of a message's features in three ways, called views.

The plain counter of a token adds 1 for a message, and the weighted one adds how wrong the model
was about it. One view is naive Bayes on the plain counters. The other two are votes on either
counter, in which a token's say grows with how well it tells the classes apart. docs/models.md has
the formulas.
"""

import math

import numpy as np

from stream_nb.jit.compiler import helper, summing
from stream_nb.jit.intrinsics import on_stack
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.arrays import (
    GROUP_VIEWS,
    KNOWN_ROW,
    PLACE,
    PLAIN,
    SUM_LINES,
    SUMS,
    TENANT,
    WEIGHTED,
    Counters,
)
from stream_nb.models.counting.cells import prefetch_wide_row
from stream_nb.models.counting.tuning import (
    BLANK_BALLOT,
    EXTRA_LENGTH,
    PLAIN_ALPHA,
    RARITY,
    VARIETY_CAUTION,
)

BAYES, VOTE, PLAIN_VOTE = range(GROUP_VIEWS)
_PRODUCT, _SMOOTHED, _BALLOT, _IS_REGULAR, SCALE = range(GROUP_VIEWS, GROUP_VIEWS + 5)
"""The lines of the sums that follow the views. The last has a line for each counter."""

Constants = tuple[float, float, float, int]
"""The plain alpha, the blank ballot, the rarity, and the number of regular classes."""

_FACTORS, _LARGE = 12, 1e100  # So many counts can be multiplied into a product up to so large.


@helper
def fill(t: Counters, group: int, span: int, first_view: int) -> None:
    """Write the views of a span of a group's tokens to `t.work`, from the line `first_view` on."""
    classes = t.head[0].classes
    rows = t.message[KNOWN_ROW, t.spans[span].known_start : t.spans[span].known_end]
    views = t.work[first_view : first_view + GROUP_VIEWS]
    if classes == 2:
        # A literal lets the compiler unroll the loops, and keep the sums in registers.
        purity = _sum_views(t, group, rows, 2, on_stack(SUM_LINES, 2), views)
    else:
        purity = _sum_views(t, group, rows, classes, t.work[SUMS:], views)
    shrink = t.spans[span].shrink
    shrink[BAYES] = 1 / math.sqrt(max(len(rows), 1) + EXTRA_LENGTH[group])
    shrink[VOTE] = 1 / math.sqrt(1 + 4 * purity)
    shrink[PLAIN_VOTE] = shrink[VOTE] * t.head[0].variety  # It only helps with many classes.
    for view in range(GROUP_VIEWS):
        centre(t, views[view], shrink[view])


@helper
def centre(t: Counters, view: Floats, factor: float) -> None:
    """Make a view's mean over the regular classes 0, and multiply it."""
    head = t.head[0]
    total = 0.0
    for c in range(head.classes):
        total += view[c] if t.classes[c].handicap == 0 else 0.0
    mean = total / head.regular_classes
    for c in range(head.classes):
        view[c] = (view[c] - mean) * factor


@helper
def prepare(t: Counters, group: int, classes: int, sums: Floats) -> Constants:
    """Write what brings each class's counts towards the mean class's total.

    Returns the constants that the group's tokens are weighed with.
    """
    head = t.head[0]
    caution = 1 + VARIETY_CAUTION * head.variety
    plain_alpha = PLAIN_ALPHA[group] * head.alpha
    regular = 2 if classes == 2 else head.regular_classes  # Two classes are always regular.
    for c in range(classes):
        sums[_IS_REGULAR, c] = classes == 2 or t.classes[c].handicap == 0
    for plane in range(2):
        smoothing = 1.0 + (plane == PLAIN) * plain_alpha * head.group_vocabulary[group]
        mean = 0.0
        for c in range(classes):
            mean += sums[_IS_REGULAR, c] * (t.classes[c].totals[group, plane] + smoothing) / regular
        for c in range(classes):
            scale = mean / (t.classes[c].totals[group, plane] + smoothing)
            if group == TENANT:  # Its totals are those of all the tenants, who must not meet.
                scale = 1.0
            sums[SCALE + plane, c] = (
                scale if plane == PLAIN else math.sqrt(scale * math.sqrt(scale))
            )
    return (
        plain_alpha,
        BLANK_BALLOT[group] * head.alpha / regular,
        RARITY[group] * caution,
        regular,
    )


@helper
def contest(t: Counters, row: int, classes: int) -> float:
    """How often the shared model errs on the messages that have a token, times 10.

    Those are the tokens that tenants disagree on, so their copies in a layer get the most say.
    """
    if row < 0:
        return 1.0
    messages = 3.0  # So that a rare token is not too contested.
    errors = 0.0
    for c in range(classes):
        messages += t.counts[row, PLAIN, c]
        errors += t.counts[row, WEIGHTED, c]
    return 10 * errors / messages


@helper
def contrast(
    t: Counters,
    row: int,
    constants: Constants,
    emphasis: float,
    first: int,
    second: int,
) -> tuple[float, float, float]:
    """What one token adds to each view's sum, for the class `first` against `second`.

    `prepare` must have been called for its group, on `t.work[SUMS:]`.
    """
    classes = t.head[0].classes
    sums = t.work[SUMS:]
    if classes == 2:  # A literal, as in `fill`.
        _clear(2, sums)
        _add_token(t.counts[row], constants, emphasis, 2, sums)
    else:
        _clear(classes, sums)
        _add_token(t.counts[row], constants, emphasis, classes, sums)
    return (
        math.log(sums[_PRODUCT, first] / sums[_PRODUCT, second]),
        sums[VOTE, first] - sums[VOTE, second],
        sums[PLAIN_VOTE, first] - sums[PLAIN_VOTE, second],
    )


@helper
def _sum_views(
    t: Counters, group: int, rows: Indices, classes: int, sums: Floats, views: Floats
) -> float:
    """Sum each view over the tokens, and return the sum of their purities. `sums` is scratch."""
    constants = prepare(t, group, classes, sums)
    _clear(classes, sums)
    shared_rows = t.message[PLACE, t.spans[group].known_start :]
    purity = 0.0
    for start in range(0, len(rows), _FACTORS):
        for i in range(np.uint64(start), np.uint64(min(start + _FACTORS, len(rows)))):
            prefetch_wide_row(t, rows, i, classes)
            emphasis = contest(t, shared_rows[i], classes) if group == TENANT else 1.0
            purity += _add_token(t.counts[np.uint64(rows[i])], constants, emphasis, classes, sums)
        is_last = start + _FACTORS >= len(rows)
        for c in range(classes):
            if is_last or not 1 / _LARGE < sums[_PRODUCT, c] < _LARGE:
                sums[BAYES, c] += math.log(sums[_PRODUCT, c])
                sums[_PRODUCT, c] = 1.0
    for c in range(classes):
        for view in range(GROUP_VIEWS):
            views[view, c] = sums[view, c]
    return purity


@helper
def _clear(classes: int, sums: Floats) -> None:
    for c in range(classes):
        sums[BAYES, c] = sums[VOTE, c] = sums[PLAIN_VOTE, c] = 0.0
        sums[_PRODUCT, c] = 1.0


@summing
def _add_token(
    counts: Floats,
    constants: Constants,
    emphasis: float,
    classes: int,
    sums: Floats,
) -> float:
    """Multiply a token's likelihoods into the product, add its votes, and return its purity."""
    plain_alpha, blank_ballot, rarity, regular = constants
    plain_sum = plain_squares = ballots = 0.0
    for c in range(classes):
        sums[_PRODUCT, c] *= (counts[PLAIN, c] + plain_alpha) * sums[SCALE + PLAIN, c]
        # A marginal class takes no part in the votes of the tokens that it does not have.
        plain = (counts[PLAIN, c] + plain_alpha * sums[_IS_REGULAR, c]) * sums[SCALE + PLAIN, c]
        sums[_SMOOTHED, c] = plain
        plain_sum += plain
        plain_squares += plain * plain
        weighted = counts[WEIGHTED, c] * sums[SCALE + WEIGHTED, c]
        sums[_BALLOT, c] = weighted + blank_ballot * sums[_IS_REGULAR, c]
        ballots += sums[_BALLOT, c]

    # Purity is 0 for a token spread evenly, and near 1 for a frequent one of one class.
    spread = max(regular * plain_squares - plain_sum * plain_sum, 0.0)
    say = spread / ((regular - 1) * (plain_sum + rarity) ** 2 * ballots)
    for c in range(classes):
        sums[VOTE, c] += emphasis * say * sums[_BALLOT, c]
    purity = say * ballots
    if classes > 2:
        plain_say = emphasis * purity / (plain_sum + rarity)
        for c in range(classes):
            sums[PLAIN_VOTE, c] += plain_say * sums[_SMOOTHED, c]
    return purity
