"""Labels that come by HTTP. Each is on disk, or in Kafka, before it is acknowledged."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
import orjson

from stream_nb.errors import StreamNBError
from stream_nb.http.guard import Refusal
from stream_nb.http.intake import Failure, Intake, Replies, Values, fields_of
from stream_nb.http.shown import Shown
from stream_nb.kafka.clients import connect
from stream_nb.kafka.sending import LabelSender
from stream_nb.local.app import LocalApp
from stream_nb.local.receipts import problems, statuses
from stream_nb.messages import Author, Messages, Records
from stream_nb.models.counting.arrays import LEARN
from stream_nb.runtime import Monitor, Outcome
from stream_nb.settings import ClusterSettings

log = logging.getLogger(__name__)


class LearnBatch(NamedTuple):
    """A batch that came to /learn."""

    records: Records
    messages: Messages
    partition: int | None = None
    """On Kafka, the partition of the message that its late label is for, if that is known."""


Receipts = list[dict[str, Any]]
Teach = Callable[[LearnBatch], Receipts]
"""Stores a batch's messages, and says what became of each. It rejects those that it cannot use."""


class Learner:
    """Answers /learn, through whatever way of keeping labels the stream has lent it."""

    def __init__(self, intake: Intake, monitor: Monitor) -> None:
        self._lock = threading.Lock()
        """Held while a batch is being learned."""
        self._intake = intake
        self._monitor = monitor
        self._teach: Teach | None = None

    @contextmanager
    def through(self, teach: Teach) -> Iterator[None]:
        """Take labels for the length of the block. None is under way once it has ended."""
        self._teach = teach
        try:
            yield
        finally:
            with self._lock:
                self._teach = None

    def beside(self, app: LocalApp) -> AbstractContextManager[None]:
        """Learn without predicting, so that a stream's output answers its input alone."""
        return self.through(partial(teach_locally, app, LEARN))

    @contextmanager
    def by_kafka(self, cluster: ClusterSettings, app: str) -> Iterator[None]:
        """Hand labels to a Kafka app, so that exactly one of its workers learns each."""
        with (
            closing(LabelSender(connect(cluster), app)) as sender,
            self.through(partial(self._relay, sender)),
        ):
            yield

    async def learn_on_a_thread(self, requests: list[Values]) -> Replies:
        """Keep the messages of several requests, and leave the event loop free meanwhile."""
        return await asyncio.to_thread(self.learn, requests)

    def learn(self, requests: list[Values]) -> Replies:
        """Keep the messages of several requests, and return a receipt for each. It blocks."""
        return self._keep(lambda: LearnBatch(*self._intake.decode(requests)))

    def label(self, message: Shown, label: str | None, author: Author) -> bytes:
        """Keep a late label that is for one message alone. Return its receipt, or refuse."""

        def batch() -> LearnBatch:
            names = self._intake.field_names
            late_label = {names.id: message.id, names.label: label}
            if names.tenant and message.tenant is not None:
                late_label[names.tenant] = message.tenant
            records, messages = self._intake.decode([[msgspec.json.encode(late_label)]])
            messages.only_for = dict.fromkeys(messages.late, message.fingerprint)
            messages.authors = [author]
            return LearnBatch(records, messages, message.partition)

        (reply,) = self._keep(batch)
        if isinstance(reply, Failure):
            raise Refusal(400, reply.error)
        return reply

    def _keep(self, decode: Callable[[], LearnBatch]) -> Replies:
        with self._lock:
            # Until a model is there, it is not known which fields it reads.
            if not (self._intake.engine and self._teach):
                raise Refusal(503, "the stream is starting or stopping: try again")
            batch = decode()
            try:
                receipts = self._teach(batch)
            except (StreamNBError, OSError) as error:
                log.error("Labels could not be kept: %s", error)
                raise Refusal(503, f"labels cannot be kept: {error}") from None
        replies: Replies = [
            msgspec.json.encode({"id": id, **receipt})
            for id, receipt in zip(batch.messages.ids, receipts, strict=True)
        ]
        for index, problem in batch.messages.errors.items():
            replies[index] = Failure(problem.words)
        return replies

    def _relay(self, sender: LabelSender, batch: LearnBatch) -> Receipts:
        records, messages, partition = batch
        sender.send_messages(messages, partition)
        self._monitor.rejected(records.rejections(messages.errors))
        return [{"status": "queued"}] * len(messages.ids)


def teach_locally(app: LocalApp, action: int, batch: LearnBatch) -> Receipts:
    """Teach a model on local disk. With PREDICT in `action`, a text's receipt has its answer."""
    records, messages, _ = batch
    # Error records go to stderr, so they get no more of a message than a late label's id.
    values = [b""] * len(messages.ids)
    for index in messages.late:
        values[index] = orjson.dumps({"id": messages.ids[index], "label": messages.labels[index]})
    records = replace(records, values=values)
    outcome = app.learn(records, messages, action)
    for index, problem in problems(records, outcome).items():
        messages.reject(index, problem)
    return _receipts(outcome)


def _receipts(outcome: Outcome) -> Receipts:
    receipts: Receipts = [{"status": status} for status in statuses(outcome)]
    for index, line in zip(outcome.answered, outcome.answers, strict=False):
        receipts[index] |= fields_of(line)
        del receipts[index]["partition"]
        del receipts[index]["offset"]
    for index in outcome.answered[outcome.autolearned.nonzero()]:
        receipts[index]["autolearned"] = True
    return receipts
