"""What the engine takes, and what it gives back."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.labels import Plan
from stream_nb.messages import Messages, Records, Rejection
from stream_nb.models.layout import Indices
from stream_nb.text import Tokens

_SHARES, _LEAST_SHARE = 4, 50


class Scanning:
    """Texts that are tokenised a share at a time, by each thread that has nothing else to do."""

    def __init__(self, texts: list[Any], scan: Callable[[list[Any]], Tokens]) -> None:
        size = max(len(texts) // _SHARES + 1, _LEAST_SHARE)
        shares = [texts[start : start + size] for start in range(0, len(texts) or 1, size)]
        self._found = [Future[Tokens]() for _ in shares]
        self._scan, self._untaken = scan, deque(zip(shares, self._found, strict=True))

    def help(self) -> None:
        """Return once no share is left to take."""
        with suppress(IndexError):
            while True:
                texts, found = self._untaken.popleft()
                try:
                    found.set_result(self._scan(texts))
                except Exception as error:
                    found.set_exception(error)

    def tokens(self) -> list[Tokens]:
        self.help()
        return [found.result() for found in self._found]


@dataclass(slots=True)
class Batch:
    """A run of records, with the work done on them that needs neither model nor ledger."""

    records: Records
    messages: Messages
    action: int
    plan: Plan
    columns: dict[str, Any]
    """What goes into the answers as it is."""
    scanning: Scanning
    counting: threading.Event = field(default_factory=threading.Event)
    """Set as the model starts on it."""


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
