"""The flat arrays that Python and the kernels share."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Floats, Hashes, Indices, Structs

ADAPTIVE, MULTINOMIAL, BERNOULLI, COMPLEMENT = range(4)
VARIANTS = ("adaptive", "multinomial", "bernoulli", "complement")

PLAIN, WEIGHTED = 0, 1
"""The counters of a token in a class. Only `adaptive` has the second."""

GRAIN = 64
"""Text models count in 64ths, which add up exactly in any order."""

PREDICT, LEARN, UNLEARN, EXPLAIN, AUTOLEARN = 1, 2, 4, 8, 16
"""A step's actions. PREDICT | LEARN predicts first."""

STEP = np.dtype(
    [
        ("message", "i4"),  # Which of the batch's messages to act on.
        ("action", "i4"),
        ("label", "i4"),  # Its place in the batch's labels.
        ("undoes", "i4"),  # For UNLEARN: the earlier step whose weight to take back, or -1.
        ("weight", "f8"),  # Set by LEARN, read by UNLEARN. For EXPLAIN: the message's length.
    ]
)


class Halt(IntEnum):
    """Why the loop handed control back to Python."""

    DONE = 0
    ROOM = 1  # An array is too small for the next step.
    NEW_CLASS = 2  # The next step has made its prediction, and learns a class with no column.
    UPKEEP = 3  # The last step emptied a class, passed the cap, or ended a period of forgetting.


HEAD = np.dtype(
    [
        ("variant", "i8"),
        ("alpha", "f8"),
        ("prior_alpha", "f8"),
        ("fixed_priors", "i8"),
        ("classes", "i8"),
        ("rows", "i8"),  # Rows in use, emptied ones too.
        ("vocabulary", "i8"),
        ("cap", "i8"),
        ("clock", "i8"),  # Labels ever learned.
        ("next_decay", "i8"),
        ("tracking", "i8"),
        ("touched", "i8"),
    ]
)

CLASS = np.dtype(
    [
        ("totals", "f8", 2),  # Of each counter, over all tokens.
        ("messages", "f8"),  # Fades with forgetting.
        ("learned", "i8"),  # Never fades.
        ("prior", "f8"),  # If fixed.
        ("levels", "i8"),  # bernoulli: how many of `Counters.levels` are in use.
        ("absent", "f8"),  # bernoulli: the sum over those levels; NaN when out of date.
    ]
)

BLEND = np.dtype(
    [
        ("gain", "f8", 3),
        ("gain_squares", "f8", 3),
        ("usual_size", "f8"),  # The mean of log(1 + known tokens) over the gradient steps.
        ("steps", "f8"),
        ("labels", "f8"),
        ("mixed", "f8"),  # Labels outside long runs of one class.
        ("returns", "f8"),  # Times the labels came back to an earlier class.
    ]
)

CLASS_BLEND = np.dtype(
    [
        ("bias", "f8"),
        ("bias_squares", "f8"),
        ("slope", "f8"),
        ("slope_squares", "f8"),
        ("run", "f8"),  # How many of the latest labels in a row were this class.
    ]
)

TOUCH = np.dtype([("row", "i4"), ("column", "i4"), ("before", "f8", 2)])


class Counters(NamedTuple):
    head: Structs  # One HEAD.
    classes: Structs  # A CLASS per column.
    blend: Structs  # One BLEND.
    class_blend: Structs  # A CLASS_BLEND per column.
    slots: Indices  # Open addressing: (key, row). Key 0 is free; an emptied row is stored as ~row.
    keys: Indices  # [row]
    counts: Floats  # [row, PLAIN or WEIGHTED, column]
    levels: Floats  # bernoulli: [column, i] = (a count, how many tokens have it), ascending.
    marks: NDArray[np.uint8]  # [row, column]: whether `touches` has the cell.
    touches: Structs  # The cells changed since the journal last took them.
    rows: Indices  # Scratch: [0] the row of each of a message's tokens, [1] the known ones.
    work: Floats  # Scratch: a few numbers per column.


ALL_ONES = np.zeros(0)
"""As the values of some hashes: each counts once."""


class Job(NamedTuple):
    hashes: Hashes
    bounds: Indices  # Message i is hashes[bounds[i] : bounds[i + 1]].
    values: Floats  # Each hash's count, or ALL_ONES.
    steps: Structs
    columns: Indices  # The column of each of the batch's labels, or -1.
