"""Warnings for the log, where a stream would otherwise go wrong in silence."""

import logging
import math
import time
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from stream_nb.labels.complaints import ComplaintsNotice
from stream_nb.messages import Rejection, class_key
from stream_nb.settings import DecisionSettings, flag

log = logging.getLogger(__name__)

REPEAT_EVERY = 60.0
"""Seconds between warnings about rejected records."""


class RejectionNotice:
    """Warns, now and then, while most records are being rejected.

    `where` names the file or topic that takes the error records. None stands for stderr.
    """

    def __init__(self, where: str | None) -> None:
        self._where = where
        self._warned_at = -math.inf
        self._counting_since = time.monotonic()
        self._records = 0
        self._rejected = 0

    def count(self, records: int, rejections: Sequence[Rejection]) -> None:
        """Take note of a batch. Error records that go to stderr need no warning beside them."""
        now = time.monotonic()
        if now - self._counting_since > REPEAT_EVERY and not self._is_failing:
            self._restart(now)
        self._records += records
        self._rejected += len(rejections)
        is_due = now - self._warned_at >= REPEAT_EVERY
        if self._where and rejections and is_due and self._is_failing:
            log.warning(
                "Warning: %d of the last %d records could not be used, and went to %s. "
                "The latest: %s.",
                self._rejected,
                max(self._records, self._rejected),
                self._where,
                rejections[-1].error,
            )
            self._warned_at = now
            self._restart(now)

    @property
    def _is_failing(self) -> bool:
        return 2 * self._rejected > self._records

    def _restart(self, now: float) -> None:
        self._counting_since = now
        self._records = 0
        self._rejected = 0


class UnknownClassNotice:
    """Warns, once, of each setting that names a class which the model does not have.

    `expected` are the classes that the user has listed, and `routed` those that have a topic.
    """

    def __init__(
        self, decisions: DecisionSettings, expected: Sequence[str], routed: Iterable[str] = ()
    ) -> None:
        loss = decisions.loss
        named = {
            "threshold": [*decisions.threshold],
            "loss": [*loss, *(said for costs in loss.values() for said in costs)],
            "route": [name for name in routed if class_key(name) != "unsure"],
        }
        self._unchecked = [
            (setting, name) for setting, names in named.items() for name in dict.fromkeys(names)
        ]
        self._expected = expected

    def check(self, classes: Sequence[Hashable]) -> None:
        """Call it as the model grows. It waits for two classes, since no verdict comes sooner."""
        if not self._unchecked or len(classes) < 2:
            return
        known = {*map(class_key, classes), *map(class_key, self._expected)}
        for setting, name in self._unchecked:
            if class_key(name) not in known:
                log.warning(
                    "Warning: the model has no class %r, so its %s does nothing until it has.",
                    name,
                    flag(setting),
                )
        self._unchecked = []


class Notices(NamedTuple):
    """All the warnings and hints that an engine logs about its stream."""

    rejections: RejectionNotice
    unknown_classes: UnknownClassNotice
    complaints: ComplaintsNotice
