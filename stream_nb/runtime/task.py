"""The stream task: one partition's, file's or server's way from records to a commit."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from stream_nb.labels import LabelStore, LateLabel
from stream_nb.messages import Messages, Records, Rejection
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.counting.changes import Change
from stream_nb.runtime.batch import Batch, Outcome
from stream_nb.runtime.engine import Engine
from stream_nb.runtime.monitor import Monitor
from stream_nb.runtime.quarantine import Quarantine
from stream_nb.runtime.text_field_check import TextFieldCheck
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import ReadingConfig
from stream_nb.watchdog import busy


class Checkpoint(NamedTuple):
    """All that a task has done since its last checkpoint, but its answers."""

    changes: list[Change]
    """For the journal. There are none unless the model tracks its changes."""
    blocks: list[bytes]
    """What the label store has written,"""
    store_end: int
    """and the position where that ends."""
    rejections: list[Rejection]


class StreamTask:
    """Owns a decoder, an engine and a label store, and the order in which their work commits.

    Whoever drives it only moves bytes, in this order:

    1. `handle` records, or `prepare` them and `process` them on a `BatchPipeline`.
    2. Take a `checkpoint`, and store it atomically with the answers and the input's position.
    3. Call `committed`.

    Several tasks may share an engine and a `text_field_check`. A task without a store rejects
    late labels.
    """

    def __init__(
        self,
        engine: Engine,
        store: LabelStore | None = None,
        monitor: Monitor | None = None,
        *,
        decoder: Decoder | None = None,
        quarantine: Quarantine | None = None,
        text_field_check: TextFieldCheck | None = None,
    ) -> None:
        self.engine = engine
        self.store = store
        self.monitor = monitor or Monitor()
        if decoder:
            self.decoder = decoder
        self.swaps = 0
        """How often the stream's model has been swapped, as far as this task has followed."""
        self._quarantine = quarantine
        self._text_field_check = text_field_check
        self._changes: list[Change] = []
        self._rejections: list[Rejection] = []

    @cached_property
    def decoder(self) -> Decoder:
        """The decoder of the task's own input. Unless one is set, it reads the standard fields."""
        return Decoder(ReadingConfig(model=self.engine.model.settings))

    def prepare(
        self, records: Records, action: int = PREDICT | LEARN, decoder: Decoder | None = None
    ) -> Batch:
        """Decode records, and plan to PREDICT them, LEARN them, or both. It takes no lock.

        Give a `decoder` for records that are not the input's own, such as feedback.
        """
        with busy(f"reading {_place_of(records)}"):
            if self._quarantine:
                self._quarantine.screen(
                    records, decoder or self.decoder, self.engine.model.settings
                )
            messages = (decoder or self.decoder).decode(records)
        if self._text_field_check and decoder is None:
            self._text_field_check.check(records, messages, self.decoder)
        return self.prepare_decoded(records, messages, action)

    def prepare_decoded(self, records: Records, messages: Messages, action: int) -> Batch:
        """Do as `prepare` does, for messages that the caller has decoded or made itself."""
        return self.engine.prepare(records, messages, action, self.store)

    def process(self, batch: Batch) -> Outcome:
        """Answer and learn a prepared batch. Batches must come in their order."""
        started = time.perf_counter()
        with busy(f"answering {_place_of(batch.records)}"):
            outcome = self.engine.process(batch)
        return self._report(outcome, started)

    def handle(
        self, records: Records, action: int = PREDICT | LEARN, decoder: Decoder | None = None
    ) -> Outcome:
        """Prepare records and process them, on this thread."""
        return self.process(self.prepare(records, action, decoder))

    def grant(self, labels: Sequence[LateLabel]) -> Outcome:
        """Apply labels that came to another task, and whose messages this one has."""
        assert self.store
        started = time.perf_counter()
        return self._report(self.engine.grant(labels, self.store), started)

    def expire(self) -> bool:
        """Give up on the labels that have waited too long. Returns whether there were any."""
        expired = self.store.expire() if self.store else []
        self.reject(expired)
        return bool(expired)

    def reject(self, rejections: list[Rejection]) -> None:
        """Add error records to the next checkpoint."""
        self._rejections += rejections

    def take_rejections(self) -> list[Rejection]:
        """Hand over the error records so far, for a caller that writes them ahead of a commit."""
        rejections = self._rejections
        self._rejections = []
        if rejections:
            self.monitor.rejected(rejections)
        return rejections

    def claim_changes(self) -> None:
        """Take what the model has just learned as this task's, before another uses the engine."""
        with self.engine.lock:
            self._changes += self.engine.model.take_changes()

    def follow_swaps(self, swaps: int) -> None:
        """Catch up with swaps that another task has made. What this one had learned is gone."""
        if swaps > self.swaps:
            self.swaps = swaps
            self._changes = []
            if self.store:
                self.store.note_swap(0)

    def checkpoint(self) -> Checkpoint:
        """Hand over what has to be committed. No batch may be under way."""
        self.claim_changes()
        changes = self._changes
        self._changes = []
        if not self.store:
            return Checkpoint(changes, [], 0, self.take_rejections())
        return Checkpoint(changes, self.store.take_blocks(), self.store.end, self.take_rejections())

    def committed(self) -> None:
        """Delete the kept messages that have expired, now that their error records are safe."""
        if self.store:
            self.store.drop_expired()

    def _report(self, outcome: Outcome, started: float) -> Outcome:
        self.reject(outcome.rejections)
        self.monitor.processed(outcome, time.perf_counter() - started)
        return outcome


def _place_of(records: Records) -> str:
    if not len(records.offsets):
        return "no records"
    source = f"{records.topic}, partition {records.partition}" if records.topic else records.source
    return f"the records {records.offsets[0]} to {records.offsets[-1]} of {source}"
