"""Whether an input topic keeps its records for as long as the window does."""

import logging
import math
import time

from stream_nb.kafka.clients import Admin, Refused
from stream_nb.labels.store import now_ms
from stream_nb.settings import StateSettings

log = logging.getLogger(__name__)

_DAY_MS = 86_400_000
_UNLIMITED = -1
_REFRESH_SECONDS = 30
_SLACK = 0.01
"""The share of the window by which the topic may fall short. Kafka counts a record's age from its
timestamp, and the window from its answer, so with equal settings the topic always does a little."""


class Retention:
    """What the cluster says of an input's retention. It logs which way the window then takes."""

    def __init__(self, admin: Admin, topic: str, settings: StateSettings) -> None:
        self._admin = admin
        self._topic = topic
        self._keeps_text = settings.keep_text
        self._needed_ms = settings.window_days * _DAY_MS * (1 - _SLACK)
        self._retention_ms = 0.0
        """It is 0 if the topic cannot be relied on."""
        self._asked_at = -math.inf
        self._said = ""

    def covers(self, timestamp: int) -> bool:
        """Whether the topic will hold a record of this timestamp for a whole window from now."""
        if not self._retention_ms:
            return False
        return timestamp + self._retention_ms >= now_ms() + self._needed_ms

    def refresh(self) -> None:
        """Ask the cluster again, if that is due and the app has a window."""
        if not self._needed_ms or time.monotonic() - self._asked_at < _REFRESH_SECONDS:
            return
        self._retention_ms, obstacle = self._ask()
        self._asked_at = time.monotonic()
        words = f"Keeping each message's text for late labels, since {obstacle}."
        if not obstacle:
            words = (
                f"Keeping only where each message is in {self._topic}, for late labels. The text "
                "is kept too if that topic would delete it within the window."
            )
        if words != self._said:
            log.info("%s", words)
            self._said = words

    def _ask(self) -> tuple[float, str | None]:
        """How many milliseconds the topic keeps a record, or else why it cannot be relied on."""
        if self._keeps_text:
            return 0, "--keep-text says so"
        try:
            settings = self._admin.settings(self._topic)
            policy = settings["cleanup.policy"]
            most_bytes = int(settings["retention.bytes"])
            retention = int(settings["retention.ms"])
        except (Refused, KeyError, TypeError, ValueError):
            return 0, f"the cluster will not say how long {self._topic} keeps its records"
        if "compact" in policy:
            return 0, f"{self._topic} is compacted"
        if most_bytes != _UNLIMITED:
            return 0, f"{self._topic} deletes records by their size"
        if retention == _UNLIMITED:
            return math.inf, None
        if retention < self._needed_ms:
            return 0, f"{self._topic} keeps its records for less than --window-days"
        return retention, None
