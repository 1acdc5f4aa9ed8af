"""One pass of `train` or `predict` over its input, with a model of any kind."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Self

from stream_nb.errors import SettingsError
from stream_nb.labels import LabelStore, LateLabel
from stream_nb.local.sinks import Sink
from stream_nb.messages import Messages, Records
from stream_nb.models.adapters import TextModel
from stream_nb.models.protocol import Model
from stream_nb.runtime import Batch, BatchPipeline, Outcome, StreamTask
from stream_nb.runtime.notices import UnknownClassNotice
from stream_nb.runtime.rows import RowTask
from stream_nb.runtime.wiring import open_engine
from stream_nb.settings import Config

Deliver = Callable[[Records, Outcome], None]


def task_for(
    model: Model[Any], config: Config, store: LabelStore | None = None
) -> StreamTask | RowTask:
    """Make the task that suits a model. A `Job` closes it."""
    if isinstance(model, TextModel):
        return StreamTask(open_engine(model.counters, config), store)
    if config.output.explain:
        raise SettingsError("--explain is for the models that take text")
    UnknownClassNotice(config.decisions, config.model.classes).check(model.classes)
    return RowTask(model, config.decisions)


class Job:
    """Feeds batches to a model's task, and writes their error records. Nothing is resumed.

    `deliver` gets each batch's outcome, in order, but maybe on another thread.
    """

    def __init__(
        self,
        task: StreamTask | RowTask,
        action: int,
        errors: Sink,
        *,
        deliver: Deliver = lambda records, outcome: None,
    ) -> None:
        self._action = action
        self._errors = errors
        self._deliver = deliver
        self._pipeline = BatchPipeline()
        self._task = task

    def put(self, records: Records, messages: Messages, *, wait: bool = False) -> None:
        """Start on a batch. `wait` for its end if the next may be long coming."""
        task = self._task
        if isinstance(task, RowTask):
            outcome = task.handle(records, messages, self._action)
            self._deliver(records, outcome)
            self._errors.reject(outcome.rejections)
            return

        def process(batch: Batch) -> None:
            self._deliver(records, task.process(batch))
            self._commit(task)

        batch = task.prepare_decoded(records, messages, self._action)
        self._pipeline.put(process, batch, wait=wait)

    def drain(self) -> None:
        """Wait until every batch is done."""
        self._pipeline.drain()

    def grant(self, labels: Sequence[LateLabel]) -> None:
        """Apply late labels that were taken from the store. No batch may be under way."""
        assert isinstance(self._task, StreamTask)
        self._task.grant(labels)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        task = self._task
        with task.engine if isinstance(task, StreamTask) else nullcontext():
            self._pipeline.__exit__(failure, *details)
        if not failure and isinstance(task, StreamTask) and task.store:
            task.reject(task.store.give_up())
            self._commit(task)

    def _commit(self, task: StreamTask) -> None:
        task.expire()
        self._errors.reject(task.checkpoint().rejections)
        task.committed()
