"""A copy of a stream as it stood at its last commit, for an operator to look at."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from stream_nb.labels import LabelStore
from stream_nb.labels.erasure import Erasure
from stream_nb.labels.keys import id_keys, with_tenants
from stream_nb.labels.retraction import Retraction
from stream_nb.labels.standing import Standing
from stream_nb.labels.verdicts import names_of
from stream_nb.messages import text_of
from stream_nb.runtime import commands
from stream_nb.runtime.engine import Engine
from stream_nb.runtime.explaining import WORDS_EXPLAINED


class GivenLabel(msgspec.Struct):
    """One label that a message was given. A `label` of None took an earlier one back."""

    label: str | None = None
    reporter: str | None = None
    trusted: bool = False
    autolearned: bool = False
    time: datetime | None = None


class KeptMessage(GivenLabel, kw_only=True):
    """What `stream-nb show --json` prints: the label that stands, and the rest of the story."""

    id: str
    partition: int
    verdict: str | None
    """None if it got none, or if the model no longer has that class."""
    labels: list[GivenLabel]
    """Every label that it was given, but for retracted ones."""
    text: str | None
    """None if its input has lost it. There is no explanation then."""
    explanation: dict[str, Any] | None
    """Why today's model gives it the verdict that it does."""


@dataclass(frozen=True)
class Replica:
    """A stream's model, and the label store of each of its partitions. Nothing here is written."""

    engine: Engine
    stores: list[LabelStore]

    def count_affected(self, command: Retraction | Erasure) -> int:
        """How many labels a command would take back, or how many messages it would erase."""
        return sum(commands.count_affected(store, command) for store in self.stores)

    def show(self, id: str, tenant: str | None) -> KeptMessage | None:
        """The message that a late label with this id and tenant would reach, if there is one."""
        key = with_tenants(id_keys([id]), [tenant]).item()
        found = [
            (standing.messages["timestamp"].item(), partition, standing)
            for partition, store in enumerate(self.stores)
            if (standing := store.message_for(key))
        ]
        if not found:
            return None
        _, partition, standing = max(found)
        store = self.stores[partition]
        labels, stands = _labels_of(store, standing)
        [content] = store.recall(standing).contents(np.zeros(1, np.int64), store.input_log)
        text = explanation = None
        if content is not None:
            text = text_of(content)
            explanation = self.engine.explain(content).as_json(WORDS_EXPLAINED)
        return KeptMessage(
            **msgspec.structs.asdict(labels[stands] if stands >= 0 else GivenLabel()),
            id=id,
            partition=partition,
            verdict=names_of(standing.messages["verdict"], self.engine.model.classes)[0],
            labels=labels,
            text=text.decode(errors="replace") if isinstance(text, bytes) else text,
            explanation=explanation,
        )


def _labels_of(store: LabelStore, standing: Standing) -> tuple[list[GivenLabel], int]:
    """The labels of one message, and the index of the one that stands, or -1."""
    history = store.history()
    labels = history.labels_of(standing.keys)
    columns = history.names(labels), history.authors(labels), labels.are_autolearned, labels.times
    given = [
        GivenLabel(name, *author, bool(autolearned), datetime.fromtimestamp(time / 1000, UTC))
        for name, author, autolearned, time in zip(*columns, strict=True)
    ]
    return given, history.replay(labels, standing.keys).messages["assignment"].item()
