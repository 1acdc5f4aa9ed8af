"""The three kinds of model that an experiment can teach, behind one call."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from stream_nb.errors import InputError, SettingsError
from stream_nb.evaluation.dataset import NO_LABEL, StepBatch
from stream_nb.jit.types import Floats, Indices
from stream_nb.messages import Author, Messages, Records, text_of
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.protocol import Model, Row
from stream_nb.runtime import StreamTask

Convert = Callable[[list[Any]], list[Any]]
"""Turns a batch's inputs into what a model takes."""


class Answers(NamedTuple):
    """The probabilities of some messages that were all answered with the same classes known."""

    steps: Indices
    """The places of the answered messages in their batch."""
    classes: Sequence[Hashable]
    proba: Floats


class Learner(Protocol):
    def take(self, batch: StepBatch) -> list[Answers]:
        """Take a batch's steps in order, and return the answers to its messages."""


class RowLearner:
    """A model of rows. It learns a late label as one more row.

    `labels` has the model's label for each class number.
    """

    def __init__(self, model: Model[Row], labels: Sequence[Hashable]) -> None:
        self._model = model
        self._labels = [*labels, None]  # The last is for NO_LABEL.

    def take(self, batch: StepBatch) -> list[Answers]:
        labels = [*map(self._labels.__getitem__, batch.taught.tolist())]
        known = len(self._model.classes)
        proba = self._model.run_batch(batch.xs, labels, PREDICT | LEARN)
        classes = self._model.classes
        ends = [labels.index(label) + 1 for label in classes[known:]]
        answers = []
        for count, steps in enumerate(np.split(np.arange(len(batch)), ends), known):
            messages = steps[~batch.is_late[steps]]
            answers.append(Answers(messages, classes[:count], proba[messages, :count]))
        return answers


class StreamLearner:
    """A text model, as `run` drives it. Late labels and `autolearn` need a task with a store.

    A message whose label the model refuses gets no answer, and is listed in `refusals`.
    """

    def __init__(
        self,
        task: StreamTask,
        labels: Sequence[Hashable],
        authors: Sequence[Author],
        convert: Convert,
    ) -> None:
        self._task = task
        self._authors = authors
        self.refusals: list[str] = []
        self._labels = [*map(str, labels), None]
        self._convert = convert

    def take(self, batch: StepBatch) -> list[Answers]:
        late = np.flatnonzero(batch.is_late).tolist()
        texts = list(self._convert(batch.xs))
        for step in late:
            texts[step] = None
        labels = [*map(self._labels.__getitem__, batch.taught.tolist())]
        ids = batch.records.tolist()
        messages = Messages(ids, texts, labels, late=late)
        if batch.authors.any():
            messages.authors = [*map(self._authors.__getitem__, batch.authors.tolist())]
        records = Records([b""] * len(batch), ids)
        outcome = self._task.process(self._task.prepare_decoded(records, messages, PREDICT | LEARN))
        self.refusals += [rejection.error for rejection in self._task.checkpoint().rejections]
        self._task.committed()
        return [
            Answers(outcome.answered[first : first + len(proba)], classes, proba)
            for first, classes, proba in outcome.scores
        ]


class RiverLearner:
    """Any classifier with river's calls. It learns a late label as one more message.

    One that takes only two classes is taught `positive` as True. One that cannot read `sample`,
    if that is a text, is given a bag of words.
    """

    def __init__(
        self, classifier: Any, names: Sequence[str], positive: int | None, sample: Any
    ) -> None:
        self._names = names
        self._labels: Sequence[Hashable] = names
        if not getattr(classifier, "_multiclass", True):
            if len(names) > 2:
                raise SettingsError(f"{classifier} takes two classes, and there are {len(names)}")
            self._labels = [number == (positive or 0) for number in range(len(names))]
        self._classifier = classifier.clone()
        if isinstance(sample := readable(sample), str) and not self._reads(classifier, sample):
            from river.feature_extraction import BagOfWords

            self._classifier = BagOfWords() | self._classifier
        self._taught: list[int] = []

    def take(self, batch: StepBatch) -> list[Answers]:
        rows: dict[int, dict[int, list[float]]] = {}  # By how many classes were known, and step.
        for step, (x, taught) in enumerate(
            zip(map(readable, batch.xs), batch.taught.tolist(), strict=True)
        ):
            if not batch.is_late[step]:
                rows.setdefault(len(self._taught), {})[step] = self._predict(x)
            if taught != NO_LABEL:
                self._classifier.learn_one(x, self._labels[taught])
                if taught not in self._taught:
                    self._taught.append(taught)
        classes = [self._names[number] for number in self._taught]
        return [
            Answers(np.array([*by_step]), classes[:known], np.nan_to_num([*by_step.values()]))
            for known, by_step in rows.items()
        ]

    def _predict(self, x: Any) -> list[float]:
        if not self._taught:
            return []
        try:
            proba = self._classifier.predict_proba_one(x)
        except NotImplementedError:
            proba = {self._classifier.predict_one(x): 1.0}
        return [proba.get(self._labels[number], 0.0) for number in self._taught]

    def _reads(self, classifier: Any, text: str) -> bool:
        """river has no reliable tag for this, so a copy is tried."""
        try:
            classifier.clone().learn_one(text, self._labels[0])
        except (AttributeError, TypeError, InputError):
            return False
        return True


def readable(x: Any) -> Any:
    """A message as other libraries take it: a text has no fields, and a mail is a string."""
    x = text_of(x)
    return x.decode(errors="replace") if isinstance(x, bytes) else x
