"""Kernels that find spam which hides in ordinary prose.

The *passage* is the stretch of a text that leans most towards spam. It is scored as if it were the
whole message, and decides the answer if it passes a *margin*. That is fitted to the stream's good
messages, since long ones nearly always have some stretch that looks bad.
"""

import math

import numpy as np

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats
from stream_nb.models.counting import blend, subclasses, views
from stream_nb.models.counting.arrays import (
    KNOWN_ROW,
    LOGITS,
    PASSAGE,
    PASSAGE_VIEWS,
    PIECE_STAGE,
    PLAIN,
    SIGN_STAGE,
    SUMS,
    WORD_STAGE,
    WORDS,
    Counters,
)
from stream_nb.models.counting.reading import known
from stream_nb.models.counting.tuning import (
    LEAST_MARGIN,
    LEAST_PADDING,
    PASSAGE_ALARMS,
    PASSAGE_RARITY,
    PASSAGE_STEEPNESS,
    YOUNG_MARGIN,
)


@helper
def uncover(t: Counters, logits: Floats) -> None:
    """Raise the logit of spam to what the passage gives it, if that is more."""
    head = t.head[0]
    head.passage_lead = -math.inf
    head.passage_decides = False
    spam = head.spam_column
    if spam < 0 or known(t, WORDS) <= LEAST_PADDING or blend.trust(t) < 1:
        return
    rival = subclasses.likeliest_class(t, logits, spam)
    odds = logits[spam] - logits[rival]
    if odds >= PASSAGE_STEEPNESS:
        return
    _find(t, spam, rival)
    length = known(t, PASSAGE)
    if not length or known(t, WORDS) - length < LEAST_PADDING:
        return

    views.fill(t, WORDS, PASSAGE, PASSAGE_VIEWS)
    size = blend.relative_size(t, PASSAGE)
    lead = blend.of_class(t, WORD_STAGE, PASSAGE_VIEWS, size, spam)
    lead -= blend.of_class(t, WORD_STAGE, PASSAGE_VIEWS, size, rival)
    lead -= math.log(known(t, WORDS) / length)  # It is the best of about so many passages.
    lead -= LEAST_MARGIN + YOUNG_MARGIN / math.sqrt(t.blend[0].steps + 1) + t.blend[0].margin
    last = PIECE_STAGE if head.stage_ran[PIECE_STAGE] else WORD_STAGE
    of_text = t.work[LOGITS + (SIGN_STAGE if head.stage_ran[SIGN_STAGE] else last)]
    lead += min(odds - (of_text[spam] - of_text[rival]), 0.0)  # Fields, a tenant or a prior vouch.
    head.passage_lead = lead
    if PASSAGE_STEEPNESS * min(lead, 1.0) > odds:
        logits[spam] = logits[rival] + PASSAGE_STEEPNESS * min(lead, 1.0)
        head.passage_decides = True


@helper
def fit_margin(t: Counters) -> None:
    """Take in the message just scored, which is no spam by its label and by its whole text."""
    margin = t.blend[0].margin + (t.head[0].passage_lead > 0) - PASSAGE_ALARMS
    t.blend[0].margin = max(margin, 0.0)


@helper
def _find(t: Counters, spam: int, rival: int) -> None:
    """Make the span PASSAGE the known words whose leans have the largest sum."""
    words = t.spans[WORDS]
    sums = t.work[SUMS:]
    alpha = views.prepare(t, WORDS, t.head[0].classes, sums)[0]
    spam_scale = sums[views.SCALE + PLAIN, spam]
    rival_scale = sums[views.SCALE + PLAIN, rival]
    best = total = 0.0
    start = best_start = best_end = words.known_start
    for i in range(words.known_start, words.known_end):
        row = np.uint64(t.message[KNOWN_ROW, np.uint64(i)])
        for_spam = (t.counts[row, PLAIN, np.uint64(spam)] + alpha) * spam_scale
        against = (t.counts[row, PLAIN, np.uint64(rival)] + alpha) * rival_scale
        lean = (for_spam - against) / (for_spam + against + PASSAGE_RARITY)
        start = start if total > 0 else i
        total = max(total, 0.0) + lean * abs(lean)
        if total > best:
            best = total
            best_start = start
            best_end = i + 1
    t.spans[PASSAGE].known_start = best_start
    t.spans[PASSAGE].known_end = best_end
