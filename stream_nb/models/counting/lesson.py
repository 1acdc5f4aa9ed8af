"""A lesson: how one message was counted, packed into the one number that unlearning needs.

From the top, its bits hold the weight (7), the discount (6), the weight in the tenant's layer (6)
and flags (6), with the three amounts in 64ths.

Outside the model, a lesson travels as a *receipt*: learning returns it, the label store keeps it,
and unlearning takes it. A receipt is the lesson divided by `UNIT`. It fits a float32, and reads as
the weight and a small fraction, so the bare weights that earlier releases kept are receipts too.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper
from stream_nb.jit.types import Floats
from stream_nb.models.counting.arrays import GRAIN

UNIT = GRAIN << 18
"""The lesson of weight 1 and nothing else, which is every lesson of the textbook variants."""

WITHOUT_FIELDS = 1
"""The message's feature fields were not counted."""
REPORTED = 2
"""The label disputed the shared model, and the message's signatures were counted."""
WITH_PIECES = 4
"""The message's pieces were counted, and any signs of its embedding."""
WITH_TENANT = 8
"""The message's words and fields were counted in its tenant's layer."""
DISSENTS = 16
"""The label disputed the shared model, and the message has a tenant."""
PRIVATE = 32
"""None of the message's features was counted in the shared model."""

COPY = PRIVATE
"""The whole lesson of a near-copy. It alone is private without dissenting."""


def is_receipt(number: float) -> bool:
    """Whether learning could have returned this number."""
    return 0 <= number <= 1 and not number * UNIT % 1


def have_pieces(receipts: Floats) -> NDArray[np.bool_]:
    """Do as `counts_pieces` does, for each of some receipts."""
    return np.asarray((receipts * UNIT).astype(np.int64) & (WITH_PIECES | PRIVATE) == WITH_PIECES)


@helper
def counts_pieces(lesson: int) -> bool:
    """Whether a lesson counts the message's pieces and signs."""
    return lesson & (WITH_PIECES | PRIVATE) == WITH_PIECES


@helper
def pack(weight: float, discount: float, tenant_weight: float, flags: int) -> int:
    """The plain counters gain `1 - discount`. Each amount is rounded, and kept under 1."""
    return (
        _in_64ths(weight) << 18 | _in_64ths(discount) << 12 | _in_64ths(tenant_weight) << 6 | flags
    )


@helper
def amounts(lesson: int, of_tenant: bool) -> tuple[float, float]:
    """What a lesson adds to each plain and each weighted counter."""
    if of_tenant:
        return 1.0, (lesson >> 6 & GRAIN - 1) / GRAIN
    return 1 - (lesson >> 12 & GRAIN - 1) / GRAIN, (lesson >> 18) / GRAIN


@helper
def _in_64ths(amount: float) -> int:
    return min(math.floor(0.5 + GRAIN * amount), GRAIN - 1)
