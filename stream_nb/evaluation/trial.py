"""One model's way through an experiment, and the record of its answers."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec import structs

from stream_nb.estimators.documents import MessageReader
from stream_nb.evaluation.candidates import Candidate
from stream_nb.evaluation.dataset import NO_LABEL, Dataset, StepBatch
from stream_nb.evaluation.learners import (
    Answers,
    Learner,
    RiverLearner,
    RowLearner,
    StreamLearner,
)
from stream_nb.evaluation.metrics import OUTCOME, Outcomes
from stream_nb.evaluation.teaching import LabelSchedule
from stream_nb.jit.types import Indices
from stream_nb.labels import LabelStore
from stream_nb.messages import Document
from stream_nb.models.adapters import TextModel
from stream_nb.models.decision import Decider
from stream_nb.models.protocol import Model
from stream_nb.runtime import Engine, StreamTask


class Trial:
    """Teaches one candidate by one schedule. `model` is None for a river classifier."""

    def __init__(
        self, candidate: Candidate, dataset: Dataset, schedule: LabelSchedule, positive: int | None
    ) -> None:
        self._candidate = candidate
        self._dataset = dataset
        self._schedule = schedule
        self._positive = positive
        self._decider = Decider(candidate.config.decisions)
        self.model: Model[Any] | None = None
        if candidate.classifier is None:
            self.model = candidate.make_model(dataset.first_x)
        known = self.model.classes if self.model else ()
        self.labels = [*known, *dataset.names[len(known) :]]
        """The model's label for each class number. A saved model's labels need not be strings."""
        self.refusals: list[str] = []
        """Why the model would not learn some labels."""
        self.complaints = 0
        """How many complaints its verdicts drew."""
        self._reader: MessageReader | None = None
        if isinstance(self.model, TextModel):
            self._reader = MessageReader(self.model.settings, candidate.config.input.text_field)

    def convert(self, xs: list[Any]) -> list[Any]:
        """Turn messages into what the model takes, without any vectors that are for another."""
        contents = self._reader.read_all(xs) if self._reader else xs
        if self._candidate.config.model.embedding_field:
            return contents
        return [structs.replace(x, signs=b"") if type(x) is Document else x for x in contents]

    def run(
        self, stops: Collection[int] = (), on_stop: Callable[[int], None] = lambda record: None
    ) -> Outcomes:
        """Return the outcomes of the scored messages, in the order in which they were asked.

        `on_stop` is called just before each of the records in `stops` is answered.
        """
        parts = [np.zeros(0, OUTCOME)]
        with ExitStack() as resources:
            learner = self._learner(resources)

            def give(batch: StepBatch) -> Indices:
                first = len(parts)
                is_stop = np.isin(batch.records, [*stops]) & ~batch.is_late
                pauses = np.flatnonzero(is_stop).tolist()
                for start, end in pairwise(sorted({0, *pauses, len(batch)})):
                    if start in pauses:
                        on_stop(int(batch.records[start]))
                    parts.append(self._outcomes(batch[start:end], learner))
                return np.concatenate([part["verdict"] for part in parts[first:]], dtype=np.int64)

            is_ours = isinstance(learner, StreamLearner)  # Its engine does the autolearning.
            silence_agrees = self._autolearns and not is_ours
            self.complaints = self._schedule.teach(give, silence_agrees=silence_agrees)
        outcomes = np.concatenate(parts)
        return outcomes[np.isin(outcomes["record"], self._schedule.scored)]

    @property
    def _autolearns(self) -> bool:
        return self._candidate.config.state.autolearn

    def _learner(self, resources: ExitStack) -> Learner:
        candidate = self._candidate
        dataset = self._dataset
        if self.model is None:
            return RiverLearner(
                candidate.classifier, dataset.names, self._positive, dataset.first_x
            )
        if not isinstance(self.model, TextModel):
            return RowLearner(self.model, self.labels)
        store = None
        if self._schedule.has_late_labels or self._autolearns:
            folder = Path(resources.enter_context(TemporaryDirectory(prefix="stream-nb-")))
            store = LabelStore(folder, 0, candidate.config.state)
        engine = Engine(self.model.counters, candidate.config.decisions, writes_json=False)
        task = StreamTask(resources.enter_context(engine), store)
        learner = StreamLearner(task, self.labels, dataset.authors, self.convert)
        self.refusals = learner.refusals
        return learner

    def _outcomes(self, batch: StepBatch, learner: Learner) -> Outcomes:
        """Give a batch, and record how each of its messages was answered, if it was at all."""
        outcomes = np.zeros(len(batch), OUTCOME)
        outcomes["record"] = batch.records
        outcomes["truth"] = self._dataset.truth[batch.records]
        outcomes["likeliest"] = NO_LABEL
        outcomes["verdict"] = NO_LABEL
        outcomes["unsure"] = True
        outcomes["p_positive"] = 0.5
        for answers in learner.take(batch):
            if answers.proba.size:
                outcomes[answers.steps] = self._judged(outcomes[answers.steps], answers)
        return outcomes[~batch.is_late]

    def _judged(self, outcomes: Outcomes, answers: Answers) -> Outcomes:
        """Fill in the outcomes of some messages from their probabilities."""
        _, classes, proba = answers
        numbers = np.array([*map(self._dataset.number_of, classes), NO_LABEL])
        column_of = np.full(len(self._dataset.names) + 1, -1)
        column_of[numbers[:-1]] = np.arange(len(classes))
        rows = np.arange(len(proba))

        true_column = column_of[outcomes["truth"]]
        outcomes["foreseeable"] = true_column >= 0
        p_truth = np.where(true_column >= 0, proba[rows, true_column], 0)
        outcomes["p_truth"] = p_truth
        is_earlier = np.arange(len(classes)) < true_column[:, None]  # It wins a tie.
        is_ahead = (proba > p_truth[:, None]) | ((proba == p_truth[:, None]) & is_earlier)
        outcomes["in_top_3"] = (is_ahead.sum(axis=1) < 3) & (p_truth > 0)

        likeliest = proba.argmax(axis=1)
        outcomes["p_likeliest"] = proba[rows, likeliest]
        outcomes["likeliest"] = np.where(outcomes["p_likeliest"] > 0, numbers[likeliest], NO_LABEL)
        winners, outcomes["unsure"] = self._decider.decide(classes, proba)
        outcomes["verdict"] = numbers[winners]
        outcomes["p_verdict"] = np.where(winners >= 0, proba[rows, winners], 0)

        if self._positive is not None and len(classes) > 1:
            column = column_of[self._positive]
            p_positive = proba[:, column] if column >= 0 else np.zeros(len(proba))
            outcomes["p_positive"] = p_positive
            with np.errstate(divide="ignore", invalid="ignore"):
                outcomes["odds"] = np.fmax(p_positive / (proba.sum(axis=1) - p_positive), 0)
        return outcomes
