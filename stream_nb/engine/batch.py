"""What the engine takes, and what it gives back."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.labels import Plan
from stream_nb.messages import Messages, Records, Rejection
from stream_nb.models.layout import Indices
from stream_nb.text import Tokens


@dataclass(slots=True)
class Batch:
    """A run of records, with the work done on them that needs neither model nor ledger."""

    records: Records
    messages: Messages
    action: int
    plan: Plan
    columns: dict[str, Any]
    """What goes into the answers as it is."""
    _scan: Callable[[list[Any]], Tokens]
    counting: threading.Event = field(default_factory=threading.Event)
    """Set as the model starts on it."""
    _tokens: Tokens | None = None
    _scanning: threading.Lock = field(default_factory=threading.Lock)

    def tokens(self) -> Tokens:
        """Those of the plan's texts. The first thread to ask finds them."""
        with self._scanning:
            self._tokens = self._tokens or self._scan(self.plan.texts)
            return self._tokens


@dataclass(slots=True)
class Outcome:
    """What came of a batch. The arrays have an item for each answer, but `mistakes`."""

    messages: Messages
    answered: Indices
    """The index of each answer's record."""
    answers: bytes = b""
    """JSON lines."""
    verdicts: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, object))
    """A label, or None."""
    unsure: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    mistakes: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """For each message that has just got its first label, late or not: was its verdict wrong?"""
    learned: int = 0
    waiting: list[int] = field(default_factory=list)
    """The index of each late label that has not met its message."""
    rejections: list[Rejection] = field(default_factory=list)
