"""The flat arrays that Python and the kernels share, and the constants that index them."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Indices, Structs
from stream_nb.text.tokens import Tokens

ADAPTIVE, MULTINOMIAL, BERNOULLI, COMPLEMENT = range(4)
VARIANTS = ("adaptive", "multinomial", "bernoulli", "complement")

PLAIN, WEIGHTED = 0, 1
"""The counters of a token in a class. Only `adaptive` has the second."""

GRAIN = 64
"""Text models count in 64ths, which add up exactly in any order."""

ESTABLISHED = 3
"""A class is *thin* until it has this many labels, and *established* from then on."""

WORDS, FOLDED_PIECES, CASED_PIECES, SHAPES, FIELDS, TENANT, SIGNS = range(7)
"""The groups of features. Each has totals of its own, and is scored apart from the others."""
GROUPS = 7
PASSAGE = GROUPS
"""The span of a part of the words, which follows the groups' spans: see passages.py."""

WORD_STAGE, PIECE_STAGE, SIGN_STAGE, FIELD_STAGE, TENANT_STAGE = range(5)
"""The stages of `adaptive`. Each refines the scores of the one before it, with more groups."""
STAGES = 5
ANSWER = STAGES
"""Stands for a further stage, with fixed priors, passages and familiarity. It learns nothing."""
BIASED_STAGES = 2
"""So many first stages learn a bias for each class."""
GROUP_VIEWS = 3
"""In how many ways each group is scored: see views.py."""
VIEWS = 27
"""How many scores the stages blend, in all. blend.py lays them out."""

PREDICT, LEARN, UNLEARN, EXPLAIN, AUTOLEARN = 1, 2, 4, 8, 16
"""A step's actions.

PREDICT | LEARN predicts first. PREDICT | AUTOLEARN learns the verdict on trust, unless a guard
declines, and UNLEARN | AUTOLEARN takes that back. PREDICT | EXPLAIN also fills in the evidence.
"""
SCORED = 32
"""With LEARN, says that the step before has just scored the same message, and nothing since."""
TRUSTED_LABEL = 64
"""With LEARN, says that the label is to be believed in full."""
RESTORE = 128
"""With LEARN, counts the message by the step's receipt again, as it was before an UNLEARN. With
AUTOLEARN too, that was a verdict."""
FORESEE = 256
"""With any action, takes none, but sets the receipt to 1 if the step would halt for signs now."""

STEP = np.dtype(
    [
        ("message", "i4"),  # Which of the batch's messages to act on.
        ("action", "i4"),
        ("label", "i4"),  # Its place in the batch's labels, or 0. AUTOLEARN sets it, if it learns.
        ("undoes", "i4"),  # For UNLEARN: the earlier step to take back, or -1.
        ("reporter", "i8"),  # The `reporter_hash` of whoever gave the label, or 0.
        ("familiarity", "f8"),  # adaptive: set by PREDICT.
        ("receipt", "f8"),  # What learning sets and unlearning needs: see lesson.py.
    ]
)


class Halt(IntEnum):
    """Why the loop handed control back to Python."""

    DONE = 0
    ROOM = 1  # An array is too small for the next step.
    NEW_CLASS = 2  # The next step has made its prediction, and learns a class with no column.
    UPKEEP = 3  # The last step emptied a class, passed a cap, or ended a period of forgetting.
    EMBED = 4  # The next step needs signs that its message does not have yet.


HEAD = np.dtype(
    [
        ("variant", "i8"),
        ("alpha", "f8"),
        ("prior_alpha", "f8"),
        ("fixed_priors", "i8"),
        ("spam_column", "i8"),  # That of the class called spam, or -1.
        ("classes", "i8"),  # Columns in use.
        ("subclasses", "i8"),  # How many of them, at the end, are subclasses: see subclasses.py.
        ("rows", "i8"),  # Rows in use, emptied ones too.
        ("vocabulary", "i8"),
        ("group_vocabulary", "i8", GROUPS),
        ("cap", "i8"),
        ("field_cap", "i8"),  # The cap on the vocabulary of FIELDS alone.
        ("clock", "i8"),  # Labels ever learned, but for copies.
        ("next_decay", "i8"),
        ("tracking", "i8"),
        ("touched", "i8"),
        ("features_to_read", "i8"),  # At Halt.ROOM: the most that the step may look up,
        ("features_to_count", "i8"),  # and the most that it may count.
        ("stage_ran", "i8", STAGES),  # The rest is about the message that was scored last.
        ("has_embedding", "i8"),
        ("last_stage", "i8"),
        ("last_shared_stage", "i8"),
        ("regular_classes", "i8"),  # Those that are not marginal.
        ("variety", "f8"),  # 0 for two established classes, and near 1 for many.
        ("likeness_shrink", "f8"),
        ("familiarity", "f8"),
        ("passage_lead", "f8"),  # How far its passage's log odds of spam are past the margin.
        ("passage_decides", "i8"),
    ]
)

CLASS = np.dtype(
    [
        ("totals", "f8", (GROUPS, 2)),  # Of each counter, over all tokens of a group.
        ("messages", "f8"),  # But for copies. Fades with forgetting.
        ("learned", "i8"),  # Real labels. Never fades.
        ("autolearned", "i8"),  # Verdicts learned on trust. Never fades.
        ("parent", "i8"),  # Of a subclass: the column of its class.
        ("prior", "f8"),  # If fixed.
        ("handicap", "f8"),  # adaptive: what a marginal class's logit is lowered by, or else 0.
        ("levels", "i8"),  # bernoulli: how many of `Counters.levels` are in use.
        ("absent", "f8"),  # bernoulli: the sum over those levels; NaN when out of date.
    ]
)

_OF_BLEND = [
    ("gain", "f8", VIEWS),
    ("gain_squares", "f8", VIEWS),
    ("usual_size", "f8"),  # The mean of log(1 + known words) over the gradient steps.
    ("usual_share", "f8"),  # The recent mean of the share of words that are known.
    ("margin", "f8"),  # What fitting has added to the margin of a passage.
    ("steps", "f8"),
    ("labels", "f8"),
    ("mixed", "f8"),  # Labels outside long runs of one class.
    ("returns", "f8"),  # Times the labels came back to an earlier class.
    ("tenant", "f8"),  # A short hash of the latest label's tenant,
    ("turns", "f8"),  # and how many labels in a row it has given.
]
_OF_CLASS_BLEND = [
    ("bias", "f8", BIASED_STAGES),
    ("bias_squares", "f8", BIASED_STAGES),
    ("slope", "f8", BIASED_STAGES),
    ("slope_squares", "f8", BIASED_STAGES),
    ("run", "f8"),  # How many of the latest labels in a row were this class.
    ("noise", "f8"),  # See judging.py.
]


def _with_earlier(fields: list[Any], name: str) -> list[Any]:
    """Add room for a copy of all the fields, as they were before the latest label."""
    return [*fields, (name, "f8", np.dtype(fields).itemsize // 8)]


BLEND = np.dtype([*_with_earlier(_OF_BLEND, "earlier"), ("latest", "f8")])
"""The blend's state. `latest` is a hash of the label that `earlier` comes before, or 0."""
CLASS_BLEND = np.dtype(_with_earlier(_OF_CLASS_BLEND, "class_earlier"))

TOUCH = np.dtype([("row", "i4"), ("column", "i4"), ("before", "f8", 2)])

FEATURE, ROW, KNOWN_ROW, PLACE = range(4)
"""The lines of `Counters.message`.

They hold each feature's key; its row, which is negative if it is unknown; the rows of the known
ones, closed up; and where it comes from. For a piece, that is the place in the lead of the
character that it stands for. Beside a known row of TENANT, it is the row of the shared feature.
The end of the line PLACE has the rows of the features that the signatures were made of.
"""

SPAN = np.dtype(
    [
        ("start", "i8"),  # Where a group's features lie in `Counters.message`.
        ("counted_end", "i8"),  # Those from here on are scored, but never learned.
        ("end", "i8"),
        ("known_start", "i8"),  # Where its known ones lie in the line KNOWN_ROW.
        ("known_end", "i8"),
        ("shrink", "f8", GROUP_VIEWS),  # What the sum of each of its views was multiplied by.
    ]
)

PASSAGE_VIEWS = VIEWS
"""The first line of `Counters.work` that has a view of the passage. The message's views come before
it."""
SUMS = PASSAGE_VIEWS + GROUP_VIEWS
"""The first line of `Counters.work` that has the sums of views.py."""
SUM_LINES = 9
BLENDED = SUMS + SUM_LINES
"""The first line of `Counters.work` that has a stage's blend of its views."""
LOGITS = BLENDED + STAGES
"""The first line of `Counters.work` that has a stage's logits, which also mind how far the blend is
trusted."""
PROBABILITIES = LOGITS + STAGES + 1
"""The first line of `Counters.work` that has a stage's probabilities."""
FALLBACK = PROBABILITIES + STAGES + 1
"""The line of `Counters.work` whose logits stand in for a blend that is not trusted."""
SPARE = FALLBACK + 1
"""The line of `Counters.work` that is free for any passing use."""
WORK_LINES = SPARE + 1


class Counters(NamedTuple):
    """A model's whole state, and the scratch that its kernels work in."""

    head: Structs  # One HEAD.
    classes: Structs  # A CLASS per column.
    blend: Structs  # One BLEND.
    class_blend: Structs  # A CLASS_BLEND per column.
    slots: Indices  # Open addressing: (key, row). Key 0 is free; an emptied row is stored as ~row.
    keys: Indices  # [row]
    tags: Indices  # [row]: the token's group or, for TENANT, the tenant's far larger hash.
    counts: Floats  # [row, PLAIN or WEIGHTED, column]
    levels: Floats  # bernoulli: [column, i] = (a count, how many tokens have it), ascending.
    marks: NDArray[np.uint8]  # [row, column]: whether `touches` has the cell.
    touches: Structs  # The cells changed since the journal last took them.
    message: Indices  # Scratch: the features of the message at hand.
    spans: Structs  # Scratch: a SPAN per group, and the passage's.
    work: Floats  # Scratch: a few numbers per column.


ALL_ONES = np.zeros(0)
"""As the values of some hashes: each counts once."""


class Costs(NamedTuple):
    """What turns probabilities into a verdict, by column."""

    ratios: Floats  # Each class's threshold, or 0. Empty if no class has one.
    surcharges: Floats  # Lines of (true column, said column, the loss beyond the usual 0 or 1).


NO_COSTS = Costs(np.zeros(0), np.zeros((0, 3)))

CONTRAST = np.dtype(
    [
        ("first", "i8"),  # The column that is explained,
        ("second", "i8"),  # and the one that it is set against. If not negative, it is given.
        ("log_odds", "f8"),
        ("tenant", "f8"),  # The part of the log odds that the tenant's layer added.
        ("embedding", "f8"),  # And the part that the embedding's signs added.
    ]
)

SHARED, OF_TENANT = 0, 1


class Evidence(NamedTuple):
    """Where EXPLAIN writes what each feature added to a message's log odds."""

    contrasts: Structs  # A CONTRAST per message.
    # [SHARED or OF_TENANT, i], for the batch's hashes, then its fields, then its leads' characters.
    amounts: Floats


NO_EVIDENCE = Evidence(np.zeros(0, CONTRAST), np.zeros((2, 0)))


class Job(NamedTuple):
    """A batch of messages, and the steps to take on them."""

    tokens: Tokens
    values: Floats  # Each hash's count, or ALL_ONES.
    copies: float  # How many messages each lesson counts as.
    steps: Structs
    columns: Indices  # The column of each of the batch's labels, or -1.
    places: Indices  # For AUTOLEARN: the place in the batch's labels of each column.
    alphabet: Structs  # What the leads' characters are.
    costs: Costs
    evidence: Evidence
