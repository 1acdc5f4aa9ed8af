"""What the engine takes, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit.types import Indices
from stream_nb.labels import FirstLabels, Plan
from stream_nb.messages import Messages, Records, Rejection
from stream_nb.models.counting.steps import Scores
from stream_nb.runtime.answers import Writer, encode
from stream_nb.runtime.disputers import Disputers
from stream_nb.runtime.shares import Offers, Scanning


@dataclass(slots=True)
class Batch:
    """A run of records, with the work done on them that needs neither model nor store."""

    records: Records
    messages: Messages
    action: int
    plan: Plan
    columns: dict[str, Any]
    """What goes into the answers as it is."""
    scanning: Scanning
    offers: Offers = field(default_factory=Offers)
    """More tokenising that whoever waits for it may help with, and None once the model starts."""
    write: Writer = encode


@dataclass(slots=True)
class Outcome:
    """What came of a batch. The arrays have an item for each answer, unless they say otherwise."""

    messages: Messages
    answered: Indices
    """The index of each answer's record."""
    partition: int = 0
    """The number of the stream task that has the messages."""
    answers: list[Any] = field(default_factory=list)
    """Each as JSON, unless the batch has another way to `write` them."""
    contents: list[Any] = field(default_factory=list)
    """Each message as the model has read it. A raw mail has become a `ParsedMail`."""
    verdicts: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, object))
    """A label, or None."""
    unsure: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    autolearned: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """Whether the verdict was learned on trust."""
    keys: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """The label store's key of each message. There are none without a store."""
    labelled: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """The keys of the messages that a late label was for, whether it has met them or waits."""
    first_labels: FirstLabels = field(default_factory=FirstLabels)
    disputers: Disputers = field(default_factory=Disputers)
    scores: list[Scores] = field(default_factory=list)
    """The probabilities, a row for each answer, in runs that saw the same classes."""
    learned: int = 0
    """How many real labels were learned."""
    waiting: list[int] = field(default_factory=list)
    """The index of each late label that has not met its message."""
    rejections: list[Rejection] = field(default_factory=list)

    @property
    def lines(self) -> bytes:
        """The answers as JSON Lines."""
        return b"\n".join([*self.answers, b""])

    @property
    def mistakes(self) -> NDArray[np.bool_]:
        """For each message that has just got its first label: was its verdict wrong?"""
        return self.first_labels.wrong
