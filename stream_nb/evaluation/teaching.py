"""What a model is asked and taught, in what order, when labels are late, scarce or complaints.

Random choices go by a message's place in the stream, so neither batching nor the model changes any.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from stream_nb.evaluation.dataset import NO_LABEL, Dataset, Step, StepBatch
from stream_nb.jit.types import Floats, Indices
from stream_nb.settings import ExperimentSettings

_BATCH_STEPS = 4096
_ANSWERS_BETWEEN_COMPLAINTS = 50
_USUAL_ARCHIVE = 1000

Give = Callable[[StepBatch], Indices]
"""Has a model take a batch, and returns its verdict on each of the batch's messages."""


class LabelSchedule:
    """The teaching of one seed. `is_trained` says that the models start from a saved one."""

    def __init__(
        self, dataset: Dataset, settings: ExperimentSettings, seed: int, *, is_trained: bool = False
    ) -> None:
        self._dataset = dataset
        self._settings = settings
        self._seed = seed
        self.is_held_out = is_trained and settings.complaints is None
        """Whether no label is taught, but for those of an archive."""
        self._order = dataset.labelled
        if settings.shuffle:
            self._order = self._order[np.random.default_rng(seed).permutation(len(self._order))]
        self.archive = settings.archive or 0
        """How many messages come first with their labels, and are not scored."""
        if settings.archive is None and settings.complaints is not None and not is_trained:
            self.archive = min(_USUAL_ARCHIVE, len(self._order) // 4)
        self.scored = self._order[self.archive :]
        """The records whose answers count, in the order in which they are asked."""

    @property
    def has_late_labels(self) -> bool:
        """Whether any label may come after its message."""
        if self.is_as_recorded:
            return True
        return bool(self._settings.label_delay or self._settings.complaints is not None)

    @property
    def is_as_recorded(self) -> bool:
        """Late labels stay where they stand, unless the experiment decides when labels come."""
        settings = self._settings
        decides = settings.is_random or settings.label_delay or settings.complaints is not None
        return self._dataset.has_late_labels and not (decides or self.archive or self.is_held_out)

    def teach(self, give: Give, *, silence_agrees: bool = False) -> int:
        """Take one model through the whole experiment, and return how many complaints it drew.

        With `silence_agrees`, a verdict that draws no complaint is taught as a label.
        """
        if self.is_as_recorded:
            for batch in _cut(self._dataset.as_recorded(), _BATCH_STEPS):
                give(batch)
            return 0
        if self.archive:
            for batch in _cut(self._dataset.messages(self._order[: self.archive]), _BATCH_STEPS):
                give(batch)
        messages = self._dataset.messages(self.scored)
        if self._settings.complaints is not None:
            return self._teach_by_complaints(messages, give, silence_agrees)
        batches = self._with_labels(_cut(messages, _BATCH_STEPS))
        for batch in self._delayed(batches) if self._settings.label_delay else batches:
            give(batch)
        return 0

    def _with_labels(self, batches: Iterable[StepBatch]) -> Iterator[StepBatch]:
        """Put the labels that the experiment teaches in the place of the true ones."""
        taught = self._dataset.truth[self.scored]
        if self.is_held_out:
            taught = np.full(len(taught), NO_LABEL)
        elif self._settings.corrupts_labels:
            taught = self._corrupted(taught)
        done = 0
        for batch in batches:
            yield replace(batch, taught=taught[done : done + len(batch)])
            done += len(batch)

    def _corrupted(self, truth: Indices) -> Indices:
        """A wrong label is any other class of those seen so far."""
        keep, flip, pick = np.random.default_rng([self._seed, 1]).random((len(truth), 3)).T
        classes, firsts, where = np.unique(truth, return_index=True, return_inverse=True)
        by_arrival = firsts.argsort()
        rank = by_arrival.argsort()[where]
        other = classes[by_arrival][_another(rank, np.maximum.accumulate(rank + 1), pick)]
        labels = np.where(flip < self._settings.label_noise, other, truth)
        return np.where(keep < self._settings.labelled_share, labels, NO_LABEL)

    def _delayed(self, batches: Iterable[StepBatch]) -> Iterator[StepBatch]:
        """Send each message without its label, and the label `label_delay` messages later."""
        waiting: deque[Step] = deque()
        for batch in batches:
            steps = []
            columns = (batch.records.tolist(), batch.xs, batch.taught.tolist(), batch.authors)
            for record, x, taught, author in zip(*columns, strict=True):
                steps.append(Step(record, x, NO_LABEL, is_late=False))
                waiting.append(Step(record, x, taught, is_late=True, author=author))
                if len(waiting) > self._settings.label_delay:
                    due = waiting.popleft()
                    if due.taught != NO_LABEL:
                        steps.append(due)
            yield StepBatch.from_steps(steps)

    def _teach_by_complaints(
        self, messages: Iterable[StepBatch], give: Give, silence_agrees: bool
    ) -> int:
        """Ask for a few verdicts at a time, and teach and count the complaints that they draw."""
        drawn = 0
        random = np.random.default_rng([self._seed, 2])
        waiting: deque[Step] = deque()
        for batch in _cut(messages, _ANSWERS_BETWEEN_COMPLAINTS):
            verdicts = give(StepBatch.of(batch.records, batch.xs, NO_LABEL))
            taught = self._complaints(batch.taught, verdicts, random)
            drawn += int((taught != NO_LABEL).sum())
            if silence_agrees:
                taught = np.where(taught == NO_LABEL, verdicts, taught)
            columns = (batch.records.tolist(), batch.xs, taught.tolist())
            waiting += (Step(*step, is_late=True) for step in zip(*columns, strict=True))
            due = [waiting.popleft() for _ in range(len(waiting) - self._settings.label_delay)]
            if labels := [step for step in due if step.taught != NO_LABEL]:
                give(StepBatch.from_steps(labels))
        return drawn

    def _complaints(
        self, truth: Indices, verdicts: Indices, random: np.random.Generator
    ) -> Indices:
        """A true complaint names the true class, and a false one any other."""
        chance, pick = random.random((len(truth), 2)).T
        is_wrong = verdicts != truth
        rate = np.where(is_wrong, self._settings.complaints or 0, self._settings.false_complaints)
        named = np.where(is_wrong, truth, _another(truth, len(self._dataset.names), pick))
        return np.where(chance < rate, named, NO_LABEL)


def _another(number: Indices, among: Indices | int, pick: Floats) -> Indices:
    """Any other number below `among`, chosen by `pick`, which is from 0 to 1."""
    return (number + 1 + (pick * (among - 1)).astype(np.int64)) % among


def _cut(batches: Iterable[StepBatch], size: int) -> Iterator[StepBatch]:
    """Regroup the steps into batches of `size`. The last may be shorter."""
    rest = StepBatch.of([], [], NO_LABEL)
    for batch in batches:
        rest = rest + batch
        whole = len(rest) - len(rest) % size
        yield from (rest[start : start + size] for start in range(0, whole, size))
        rest = rest[whole:]
    if rest:
        yield rest
