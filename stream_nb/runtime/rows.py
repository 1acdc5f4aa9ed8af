"""The task for a tabular model, which takes rows, and keeps none for late labels."""

from collections.abc import Callable

import numpy as np

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.messages import ClassNames, Messages, Records
from stream_nb.models.counting.arrays import PREDICT
from stream_nb.models.counting.steps import Scores
from stream_nb.models.decision import Decider
from stream_nb.models.protocol import Model, Row
from stream_nb.runtime import answers
from stream_nb.runtime.batch import Outcome
from stream_nb.settings import DecisionSettings

_NAMES_SHOWN = 12


class RowTask:
    """Runs batches of rows through a model: to PREDICT them, or to LEARN them."""

    def __init__(self, model: Model[Row], decisions: DecisionSettings) -> None:
        self._model = model
        self._decider = Decider(decisions)
        self._class_names = ClassNames(model.classes)

    def handle(self, records: Records, messages: Messages, action: int) -> Outcome:
        """A row that the model refuses becomes an error record, and spoils no other."""
        labels = self._class_names.resolve(messages.labels)
        if action == PREDICT:
            _keep_known_names(messages, self._model.knows)
        runs = []

        def attempt(indices: list[int]) -> None:
            """The model refuses a batch whole, so halve it until the bad rows are alone."""
            rows = [messages.texts[i] for i in indices]
            try:
                runs.append(self._model.run_batch(rows, [labels[i] for i in indices], action))
            except InputError as error:
                if len(indices) == 1:
                    messages.reject(indices[0], error.problem)
                else:
                    attempt(indices[: len(indices) // 2])
                    attempt(indices[len(indices) // 2 :])

        if usable := _with_rows(messages):
            attempt(usable)
        outcome = Outcome(messages, np.array(_with_rows(messages), np.int64))
        if action == PREDICT and runs:
            self._answer(records, outcome, Scores(0, self._model.classes, np.concatenate(runs)))
        outcome.rejections = records.rejections(messages.errors)
        return outcome

    def _answer(self, records: Records, outcome: Outcome, scores: Scores) -> None:
        winners, outcome.unsure = self._decider.decide(scores.classes, scores.proba)
        outcome.verdicts = np.array([*map(str, scores.classes), None], object)[winners]
        outcome.scores = [scores]
        messages = outcome.messages
        columns = {"id": messages.ids, "offset": records.offsets, "input": messages.copies}
        answered = outcome.answered.tolist()
        chosen = {name: [cells[i] for i in answered] for name, cells in columns.items() if cells}
        labels = outcome.verdicts.tolist()
        verdicts = answers.Verdicts(scores.classes, scores.proba, labels, outcome.unsure)
        outcome.answers = answers.encode(verdicts, records.partition, chosen)


def _with_rows(messages: Messages) -> list[int]:
    return [i for i, row in enumerate(messages.texts) if row is not None]


def _keep_known_names(messages: Messages, knows: Callable[[str], bool]) -> None:
    """Keep of each row what the model knows, in any case, and reject a row with none of that."""
    names = {name for row in messages.texts for name in row or ()}
    if all(map(knows, names)):
        return
    known = {name: next(filter(knows, _cases(name)), None) for name in names}
    for i, row in enumerate(messages.texts):
        if row and any(map(known.get, row)):
            exact = {name: value for name, value in row.items() if known[name] == name}
            messages.texts[i] = {known[name]: row[name] for name in row if known[name]} | exact
        elif row:
            shown = ", ".join(repr(name[:40]) for name in list(row)[:_NAMES_SHOWN])
            words = f"the model knows none of these features: {shown}"
            messages.reject(i, Problem(Reason.NO_TEXT, words))


def _cases(name: str) -> tuple[str, ...]:
    return name, name.lower(), name.capitalize(), name.title(), name.upper()
