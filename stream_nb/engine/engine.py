"""The path of a batch: decode, plan, tokenise, predict and count, encode."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from stream_nb.engine import answers
from stream_nb.engine.ahead import Ahead
from stream_nb.engine.trial import Trial
from stream_nb.errors import SettingsError
from stream_nb.labels import LateLabel, Ledger, Plan
from stream_nb.labels.plan import short_hash
from stream_nb.messages import Decoder, Messages, Records, Rejection, class_key, copied_fields
from stream_nb.models.decision import Decider
from stream_nb.models.explain import Explanation, explain
from stream_nb.models.layout import LEARN, PREDICT, Indices
from stream_nb.models.model import Model, Scores
from stream_nb.settings import (
    DecisionSettings,
    Given,
    InputSettings,
    ModelSettings,
    OutputSettings,
    StateSettings,
)
from stream_nb.text import Tokenizer, Tokens

WORDS_EXPLAINED = 20
_SCORES_AT_ONCE = 200_000


@dataclass(slots=True)
class Outcome:
    """What came of a run of records. The arrays have an item for each answer, but `mistakes`."""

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


class Engine:
    """Safe to share between threads: each call sees the model between two batches."""

    def __init__(self, model: Model, given: Given, *, on_trial: bool = False) -> None:
        """`on_trial` marks a new stream, whose fields are still in doubt."""
        if len({*map(class_key, model.classes)}) < len(model.classes):
            raise SettingsError(f"outside Python, some of these classes are one: {model.classes}")
        self.model = model
        self.lock = threading.RLock()
        self._tokenizer = Tokenizer(model.settings)
        self.ahead = Ahead(Tokenizer(model.settings))
        self._decider = Decider(DecisionSettings.pick(given))
        self._output = OutputSettings.pick(given)
        is_sure = InputSettings.pick(given).text_field == ("text",)
        self.trial = Trial(passed=is_sure or not on_trial)

    @property
    def batch_limit(self) -> int:
        """How many records to pass at once, so that their answers take a few megabytes."""
        return _SCORES_AT_ONCE // max(len(self.model.classes), 4)

    def process(
        self, messages: Messages, records: Records, ledger: Ledger | None, action: int
    ) -> Outcome:
        """PREDICT the records' messages, LEARN from them, or both. Late labels need a ledger."""
        columns: dict[str, Any] = {"id": messages.ids, "offset": records.offsets}
        if self._output.copy_field and action & PREDICT:
            columns["input"] = copied_fields(messages, self._output.copy_field)
        if ledger is None:
            for i in messages.late:
                messages.reject(i, "a late label needs a stream that keeps its recent messages")
        with self.lock:
            refusal = self._gate()
            if action & LEARN:
                _refuse_labels(messages, refusal)
            plan = Plan(messages, action, refusal)
            if ledger:
                plan.consult(ledger, records)
            outcome = Outcome(messages, plan.answered)
            self._carry_out(
                plan, ledger, outcome, columns if action & PREDICT else None, records.partition
            )
        outcome.rejections[:0] = records.rejections(messages.errors)
        return outcome

    def warm_up(self, folder: Path | None = None) -> None:
        """Compile now, if need be, rather than while a consumer group waits."""
        scratch = Engine(Model(ModelSettings()), {})
        scratch.model.track_changes()
        records = Records([b'{"text": "a", "label": 0}', b'{"text": "b", "label": 1}'], [0, 1])
        messages = Decoder(InputSettings()).decode(records)
        with TemporaryDirectory(dir=folder) as path:
            ledger = Ledger(Path(path), 0, StateSettings())
            for _ in range(2):
                scratch.process(messages, records, ledger, PREDICT | LEARN)
        scratch.explain("a")
        scratch.model.apply(scratch.model.take_changes()[0])

    def grant(self, labels: Sequence[LateLabel], ledger: Ledger) -> Outcome:
        """Apply labels that came to other partitions."""
        messages = Messages([], [], [], [], {})
        with self.lock:
            plan = Plan(messages, LEARN, self._gate())
            plan.grant(ledger, labels)
            outcome = Outcome(messages, plan.answered)
            self._carry_out(plan, ledger, outcome, None, 0)
        return outcome

    def _carry_out(
        self,
        plan: Plan,
        ledger: Ledger | None,
        outcome: Outcome,
        columns: dict[str, Any] | None,
        partition: int,
    ) -> None:
        said = np.zeros(len(plan.answered), np.uint16)
        if columns is None:
            self.model.run(self._tokens(plan, outcome), plan.steps, plan.labels, key=class_key)
        else:
            said = self._answer(plan, outcome, columns, partition)
        if ledger:
            plan.record(ledger, said)
        outcome.mistakes = plan.mistakes(said)
        outcome.learned = int(np.count_nonzero(plan.steps["action"] & LEARN))
        outcome.waiting = plan.waiting
        outcome.rejections += plan.rejections

    def _answer(
        self, plan: Plan, outcome: Outcome, columns: dict[str, Any], partition: int
    ) -> NDArray[np.uint16]:
        """Run the plan, fill in the outcome's answers, and return each verdict's short hash."""
        count = len(plan.answered)
        if count < len(outcome.messages.ids):
            chosen = plan.answered.tolist()
            columns = {name: [values[i] for i in chosen] for name, values in columns.items()}
        scored, explanations = self._run(plan, self._tokens(plan, outcome))
        if explanations:
            columns["explanation"] = explanations
        outcome.verdicts, outcome.unsure = np.empty(count, object), np.empty(count, bool)
        said, lines = np.zeros(count, np.uint16), []
        for first, classes, proba in scored:
            part = slice(*np.searchsorted(plan.message_steps, (first, first + len(proba))))
            if part.stop - part.start < len(proba):
                proba = proba[plan.message_steps[part] - first]
            if not len(proba):
                continue
            winners, outcome.unsure[part] = self._decider.decide(classes, proba)
            outcome.verdicts[part] = np.array([*map(str, classes), None], object)[winners]
            said[part] = np.array([*map(short_hash, classes), 0])[winners]
            fields = {
                "id": None,
                "label": outcome.verdicts[part].tolist(),
                "proba": proba,
                "unsure": outcome.unsure[part],
                "partition": partition,
            }
            fields |= {name: _listed(values[part]) for name, values in columns.items()}
            lines.append(answers.encode(fields, classes, proba))
        outcome.answers = b"".join(lines)
        return said

    def _tokens(self, plan: Plan, outcome: Outcome) -> Tokens:
        ready: Tokens | None = outcome.messages.tokens
        if ready is None or len(ready.bounds) - 1 != len(plan.answered):  # Some were refused since.
            return self._tokenizer.scan(plan.texts)
        earlier = plan.texts[len(plan.answered) :]
        return ready.followed_by(self._tokenizer.scan(earlier)) if earlier else ready

    def _run(self, plan: Plan, tokens: Tokens) -> tuple[list[Scores], list[orjson.Fragment]]:
        if not self._output.explain:
            return self.model.run(tokens, plan.steps, plan.labels, key=class_key), []
        scored, explanations = [], []
        for i, step in enumerate(plan.steps):  # Each is explained by the model that answers it.
            if step["action"] & PREDICT:
                found = self.explain(plan.texts[step["message"]]).as_json(WORDS_EXPLAINED)
                explanations.append(orjson.Fragment(orjson.dumps(found)))
            if step["undoes"] >= 0:
                step["weight"], step["undoes"] = plan.steps["weight"][step["undoes"]], -1
            (scores,) = self.model.run(tokens, plan.steps[i : i + 1], plan.labels, key=class_key)
            scored.append(scores._replace(first=i))
        return scored, explanations

    def explain(self, text: str | bytes) -> Explanation:
        """As in an answer, there is no label until two classes are known."""
        with self.lock:
            found = explain(self.model, self._tokenizer, text, self._decider)
        return found._replace(label=None) if found.runner_up is None else found

    def _gate(self) -> Callable[[str], str | None]:
        """A function that admits a batch's new classes one by one, or says why not."""
        known = {*map(class_key, self.model.classes)}

        def refusal(label: str) -> str | None:
            key = class_key(label)
            reason = None if key in known else self.model.rules.refusal(label, len(known))
            if reason is None:
                known.add(key)
            return reason

        return refusal


def _refuse_labels(messages: Messages, refusal: Callable[[str], str | None]) -> None:
    labels: Sequence[str | None] = messages.labels
    if messages.late:  # Those are judged when they meet their message.
        labels = [
            None if text is None else label
            for label, text in zip(labels, messages.texts, strict=True)
        ]
    refused = {
        label: reason for label in dict.fromkeys(labels) if label and (reason := refusal(label))
    }
    if refused:
        for i, label in enumerate(labels):
            if label in refused:
                messages.reject(i, refused[label])


def _listed(values: Sequence[Hashable]) -> Any:
    return (
        np.arange(values.start, values.stop, values.step) if isinstance(values, range) else values
    )
