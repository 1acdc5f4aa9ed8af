"""The reporters and tenants whose labels dispute the model the most.

The model counts everyone's disputes, but only under hashes. So a stream keeps the names of the few
who lead, and looks their counts up when asked. A retraction thus lowers a count by itself.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from stream_nb.labels import Plan
from stream_nb.messages import Document
from stream_nb.models.counting import lesson
from stream_nb.models.counting.arrays import LEARN
from stream_nb.models.counting.model import CountingModel

LISTED = 10


class Disputers(msgspec.Struct, frozen=True, omit_defaults=True):
    """Some reporters and some tenants, by name."""

    reporters: tuple[str, ...] = ()
    tenants: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.reporters or self.tenants)


class Disputes(msgspec.Struct, frozen=True):
    """How many labels of each leader disputed the model, and still stand. The most come first."""

    reporters: dict[str, int] = {}
    tenants: dict[str, int] = {}

    @property
    def names(self) -> Disputers:
        return Disputers(tuple(self.reporters), tuple(self.tenants))


def of_batch(plan: Plan, contents: list[Any]) -> Disputers:
    """Those who may have disputed the model in a batch whose steps have been taken."""
    steps = plan.steps
    is_report = (steps["receipt"] * lesson.UNIT).astype(np.int64) & lesson.REPORTED > 0
    reports = steps[is_report & (steps["action"] & LEARN > 0)]
    reported = map(contents.__getitem__, reports["message"])
    tenants = {content.tenant for content in reported if type(content) is Document}
    reporters = plan.reporters() if reports["reporter"].any() else set()
    return Disputers(tuple(reporters), tuple(filter(None, tenants)))


def leaders(model: CountingModel, candidates: Iterable[Disputers]) -> Disputes:
    """Rank some candidates by the model's counts. Hold the lock of its engine."""
    groups = list(candidates)
    reporters = sorted({name for group in groups for name in group.reporters})
    tenants = sorted({name for group in groups for name in group.tenants})
    of_reporters, of_tenants = model.disputes(reporters, tenants)
    return Disputes(_highest(reporters, of_reporters), _highest(tenants, of_tenants))


def _highest(names: Sequence[str], counts: Sequence[int]) -> dict[str, int]:
    return dict((+Counter(dict(zip(names, counts, strict=True)))).most_common(LISTED))
