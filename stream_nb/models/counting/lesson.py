"""A lesson: how one message was counted, packed into the one number that unlearning needs.

From the top, its bits hold the weight (7), the discount (6), the weight in the tenant's layer (6)
and flags (4), with the three amounts in 64ths. Divided by `UNIT`, a lesson reads as the weight
and a small fraction. A bare weight, as earlier releases kept it, is a lesson too.
"""

import math

from stream_nb.jit.compiler import helper
from stream_nb.models.counting.arrays import GRAIN

UNIT = GRAIN << 16
"""The lesson of weight 1 and nothing else, which is every lesson of the textbook variants."""

WITH_PIECES = 1
"""The message's pieces were counted."""
WITH_TENANT = 2
"""Its words and fields were counted in its tenant's layer."""
DISSENTS = 4
"""Its label disputed the shared model, and it has a tenant."""
PRIVATE = 8
"""It was counted in its tenant's layer alone."""


@helper
def pack(weight: float, discount: float, tenant_weight: float, flags: int) -> int:
    """The plain counters gain `1 - discount`. Each amount is rounded, and kept under 1."""
    return (
        _in_64ths(weight) << 16 | _in_64ths(discount) << 10 | _in_64ths(tenant_weight) << 4 | flags
    )


@helper
def amounts(lesson: int, of_tenant: bool) -> tuple[float, float]:
    """What a lesson adds to each plain and each weighted counter."""
    if of_tenant:
        return 1.0, (lesson >> 4 & GRAIN - 1) / GRAIN
    return 1 - (lesson >> 10 & GRAIN - 1) / GRAIN, (lesson >> 16) / GRAIN


@helper
def _in_64ths(amount: float) -> int:
    return min(math.floor(0.5 + GRAIN * amount), GRAIN - 1)
