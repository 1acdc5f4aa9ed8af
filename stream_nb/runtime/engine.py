"""The path of a batch: decode, tokenise, plan, predict and count, encode."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from stream_nb.errors import Problem, Reason
from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import LabelStore, LateLabel, Plan
from stream_nb.labels.layout import picked
from stream_nb.labels.store import GONE
from stream_nb.labels.verdicts import verdict_hash
from stream_nb.messages import Content, Messages, Records
from stream_nb.models.classes import ClassAdmission
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.counting.model import EMBEDDED_AT_ONCE, CountingModel
from stream_nb.models.counting.steps import Scores
from stream_nb.models.decision import Decider
from stream_nb.models.explain import Explanation, explain
from stream_nb.runtime import answers, disputers
from stream_nb.runtime.batch import Batch, Outcome
from stream_nb.runtime.explaining import Explainer
from stream_nb.runtime.notices import Notices
from stream_nb.runtime.shares import Scanned, contents_of
from stream_nb.runtime.tokenizing import Tokenizing
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import DecisionSettings, ModelSettings, ReadingConfig, StateSettings
from stream_nb.text import Tokens
from stream_nb.text.signs import signs_of

_NO_STORE = Problem(Reason.OTHER, "a late label needs a stream that keeps its recent messages")


class Engine:
    """Runs batches of messages through a model, and writes their answers.

    Any thread may predict, and sees the model between two batches. Only one at a time may teach.
    With `explains`, each answer names the words that weighed most. Without `writes_json`, an
    outcome has verdicts and scores, but no `answers`. Without `notices`, it logs no warning or hint
    about the stream. It owns threads and processes, so close it.
    """

    def __init__(
        self,
        model: CountingModel,
        decisions: DecisionSettings,
        *,
        explains: bool = False,
        writes_json: bool = True,
        notices: Notices | None = None,
    ) -> None:
        self.model = model
        self.explains = explains
        self.lock = threading.RLock()
        self._writes_json = writes_json
        self._tokenizing = Tokenizing(model.settings)
        self._decider = Decider(decisions)
        self._explainer = Explainer(self._decider, self._tokenizing.tokenizer)
        self._notices = notices
        if notices:
            notices.unknown_classes.check(model.classes)

    @property
    def batch_limit(self) -> int:
        """The most records that a batch should have."""
        limit = answers.most_at_once(len(self.model.classes))
        if self.model.settings.embedding:
            limit = min(limit, EMBEDDED_AT_ONCE, self.model.embedder().most_at_once())
        return limit

    def prepare(
        self, records: Records, messages: Messages, action: int, store: LabelStore | None = None
    ) -> Batch:
        """Get ready to PREDICT messages, LEARN from them, or both. Late labels need a store.

        It takes no lock, so the next batch can be prepared while one is being processed.
        """
        columns: dict[str, Any] = {"id": messages.ids, "offset": records.offsets}
        if records.task is not None:
            columns["topic"] = [records.topic] * len(messages.ids)
        if messages.copies and action & PREDICT:
            columns["input"] = messages.copies
        if store is None:
            for i in messages.late:
                messages.reject(i, _NO_STORE)
        plan = Plan(records, messages, action, store)
        if len(plan.answered) < len(messages.ids):
            columns = {name: picked(cells, plan.answered) for name, cells in columns.items()}
        scanning = self._tokenizing.start(plan.texts, shares=1)  # Joining shares would copy them.
        return Batch(records, messages, action, plan, columns, scanning)

    def process(self, batch: Batch) -> Outcome:
        """Answer and learn a prepared batch."""
        batch.scanning.finish()
        if self.model.settings.embedding_field and self._reject_misfits(batch):
            batch = self._prepare_again(batch)
        admission = self._admission()
        if batch.action & LEARN and batch.plan.reject_refused(admission):
            batch = self._prepare_again(batch)
        return self._resolve_and_carry_out(batch, lambda plan: plan.consult(admission))

    def grant(
        self, labels: Sequence[LateLabel], store: LabelStore, restored: Structs | None = None
    ) -> Outcome:
        """Apply labels that came to other partitions or, with `restored`, that are put back."""
        batch = self.prepare(Records([], []), Messages([], [], []), LEARN, store)
        admission = self._admission()
        return self._resolve_and_carry_out(
            batch, lambda plan: plan.grant(labels, admission, restored)
        )

    def rank(self, *candidates: disputers.Disputers) -> disputers.Disputes:
        """Say which of some reporters and tenants dispute the model the most."""
        with self.lock:
            return disputers.leaders(self.model, candidates)

    def explain(self, text: Content) -> Explanation:
        """Say why a text gets its verdict. It gets none until two classes are known."""
        (content,) = self._tokenizing.parsed([text])
        with self.lock:
            explanation = explain(self.model, self._tokenizing.tokenizer(), content, self._decider)
        return explanation._replace(label=None) if explanation.runner_up is None else explanation

    def warm_up(self, folder: Path | None = None) -> None:
        """Compile now, if need be, rather than while a consumer group waits."""
        decisions = DecisionSettings(threshold={"1": 2.0})
        with Engine(CountingModel(ModelSettings()), decisions, explains=True) as scratch:
            scratch._rehearse(folder)
        self._tokenizing.parsed([""])
        if self.model.settings.embedding or self.model.settings.embedding_field:
            signs_of(np.ones(1))

    def close(self) -> None:
        """End the threads and the processes.

        It still works afterwards, since a server answers from it until it has a successor. What
        it then starts again ends once the engine is dropped.
        """
        self._explainer.close()
        self._tokenizing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rehearse(self, folder: Path | None) -> None:
        """Use every kernel once, on a model that is then thrown away."""
        self.model.track_changes()
        records = Records([b'{"text": "a", "label": 0}', b'{"text": "b", "label": 1}'], [0, 1])
        messages = Decoder(ReadingConfig()).decode(records)
        with TemporaryDirectory(dir=folder) as path:
            store = LabelStore(Path(path), 0, StateSettings())
            for _ in range(2):
                self.process(self.prepare(records, messages, PREDICT | LEARN, store))
            LabelStore(Path(path), store.end, StateSettings())  # Opening has a kernel of its own.
        self.explain("a")
        self.rank()
        self.model.apply(self.model.take_changes()[0])
        CountingModel.from_state(self.model.state())

    def _admission(self) -> ClassAdmission:
        with self.lock:
            return self.model.admission()

    def _reject_misfits(self, batch: Batch) -> bool:
        """Reject each message whose vector has the wrong length, and say if there was any."""
        tokens = Tokens.joined([share.tokens for share in batch.scanning.finish()])
        with self.lock:
            refusals = self.model.misfits(tokens, batch.plan.steps["action"] & LEARN)
        for i, words in refusals.items():
            batch.messages.reject(batch.plan.answered.item(i), Problem(Reason.BAD_FIELD, words))
        return bool(refusals)

    def _prepare_again(self, batch: Batch) -> Batch:
        again = self.prepare(batch.records, batch.messages, batch.action, batch.plan.store)
        return replace(again, offers=batch.offers, write=batch.write)

    def _resolve_and_carry_out(self, batch: Batch, resolve: Callable[[Plan], None]) -> Outcome:
        """`resolve` adds the late labels to a plan, which then calls for their kept messages.

        Getting those may be slow, so the lock is taken only afterwards. If one cannot be read as
        it was counted, the batch is planned again without it.
        """

        def without(keys: list[int], problem: Problem) -> Outcome:
            assert plan.store
            with plan.store.passing_over(keys, problem):
                return self._resolve_and_carry_out(self._prepare_again(batch), resolve)

        plan = batch.plan
        resolve(plan)
        recalled = []
        if contents := plan.recall():
            assert plan.store
            if gone := plan.gone(contents):
                return without(gone, GONE)
            scanning = self._tokenizing.start(contents, shares=2, again=True)
            batch.offers.put(scanning)
            recalled = scanning.finish()
            if misread := plan.misread(self._tokenizing.read_plainly(contents_of(recalled))):
                return without(misread, plan.store.damage)
        tokens = Tokens.joined([share.tokens for share in batch.scanning.finish() + recalled])
        if self.model.settings.embedding:
            self._embed_ahead(plan, tokens)
        with self.lock:
            return self._carry_out(batch, recalled, tokens)

    def _embed_ahead(self, plan: Plan, tokens: Tokens) -> None:
        """Embed the texts that are likely to need it, while other threads may use the model."""
        plan.recall_signs(tokens)
        with self.lock:
            messages = self.model.foresee(tokens, plan.steps, plan.labels)
        self.model.embed(tokens, messages)

    def _carry_out(self, batch: Batch, recalled: list[Scanned], tokens: Tokens) -> Outcome:
        plan = batch.plan
        contents = contents_of(batch.scanning.finish())
        batch.offers.put(None)  # Kernels do the most from here on, so others may run Python.
        if self.explains and batch.action & PREDICT:
            scored, batch.columns["explanation"] = self._explainer.run(
                self.model, plan, contents, tokens
            )
        else:
            scored = self.model.run(tokens, plan.steps, plan.labels, decider=self._decider)

        records = batch.records
        task = records.partition if records.task is None else records.task
        outcome = Outcome(batch.messages, plan.answered, task)
        verdict_hashes = np.zeros(len(plan.answered), np.int64)
        if batch.action & PREDICT:
            self._answer(batch, scored, outcome, verdict_hashes)
        plan.record(verdict_hashes, self._tokenizing.read_plainly(contents), tokens)
        outcome.contents = contents
        outcome.waiting = plan.waiting
        outcome.keys = plan.keys
        outcome.labelled = plan.labelled
        outcome.autolearned = plan.autolearned()
        acted_on = contents + contents_of(recalled) if recalled else contents
        outcome.first_labels = plan.first_labels(verdict_hashes, self.model.classes, acted_on)
        outcome.learned = int(np.count_nonzero(plan.steps["action"] & LEARN))
        if len(tokens.tenants) or plan.steps["reporter"].any():
            outcome.disputers = disputers.of_batch(plan, acted_on)
        outcome.rejections = records.rejections(batch.messages.errors) + plan.rejections
        if notices := self._notices:
            notices.rejections.count(len(batch.messages.ids), outcome.rejections)
            notices.unknown_classes.check(self.model.classes)
            notices.complaints.count(outcome.first_labels)
        return outcome

    def _answer(
        self, batch: Batch, scored: list[Scores], outcome: Outcome, verdict_hashes: Indices
    ) -> None:
        """Fill in the outcome's answers, and each verdict's hash."""
        steps = batch.plan.text_steps
        familiarity = batch.plan.steps["familiarity"]
        count = len(steps)
        outcome.verdicts = np.empty(count, object)
        outcome.unsure = np.empty(count, bool)
        for first, classes, proba in scored:
            part = slice(*steps.searchsorted((first, first + len(proba))))
            if part.stop - part.start < len(proba):
                proba = proba[steps[part] - first]
            if not len(proba):
                continue
            winners, outcome.unsure[part] = self._decider.decide(classes, proba)
            outcome.verdicts[part] = np.array([*map(str, classes), None], object)[winners]
            verdict_hashes[part] = np.array([*map(verdict_hash, classes), 0])[winners]
            outcome.scores.append(Scores(int(part.start), classes, proba))
            if not self._writes_json:
                continue
            columns = batch.columns
            if len(proba) < count:
                columns = {name: values[part] for name, values in columns.items()}
            verdicts = answers.Verdicts(
                classes, proba, outcome.verdicts[part].tolist(), outcome.unsure[part]
            )
            if self.model.settings.variant == "adaptive":
                verdicts = verdicts._replace(familiarity=familiarity[steps[part]])
            outcome.answers += batch.write(verdicts, batch.records.partition, columns)
