"""Labels that come by HTTP. Each is on disk, or in Kafka, before it is acknowledged."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from typing import Any

import msgspec
import orjson

from stream_nb.errors import StreamNBError
from stream_nb.http.batching import Failure, Intake, Replies, Values, fields_of
from stream_nb.http.guard import Refusal
from stream_nb.http.stats import StreamStats
from stream_nb.kafka.clients import MAX_VALUE_BYTES, connect
from stream_nb.kafka.sending import LabelSender, standard_json
from stream_nb.local.app import LocalApp
from stream_nb.messages import Messages, Records
from stream_nb.models.counting.arrays import LEARN
from stream_nb.settings import ClusterSettings, Given

log = logging.getLogger(__name__)

Receipts = list[dict[str, Any]]
Teach = Callable[[Messages, Records], Receipts]
"""Makes messages last, and says what became of each. It rejects those that it cannot use."""


class Learner:
    def __init__(self, intake: Intake, watcher: StreamStats) -> None:
        self._intake, self._watcher = intake, watcher
        self._teach: Teach | None = None
        self._lock = threading.Lock()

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
        return self.through(locally(app, LEARN))

    @contextmanager
    def by_kafka(self, given: Given) -> Iterator[None]:
        with (
            closing(LabelSender(connect(ClusterSettings.pick(given)), given["app"])) as sender,
            self.through(_relayed(sender, self._watcher)),
        ):
            yield

    async def learn(self, requests: list[Values]) -> Replies:
        return await asyncio.to_thread(self._learn, requests)

    def _learn(self, requests: list[Values]) -> Replies:
        messages, records = self._intake.decode(requests)
        with self._lock:
            if not self._teach:
                raise Refusal(503, "the stream is starting or stopping: try again")
            try:
                receipts = self._teach(messages, records)
            except (StreamNBError, OSError) as error:
                log.error("Labels could not be kept: %s", error)
                raise Refusal(503, f"labels cannot be kept: {error}") from None
        errors = messages.errors
        self._watcher.unsure.mark(
            {str(messages.ids[i]): messages.labels[i] for i in messages.late if i not in errors}
        )
        return [
            Failure(errors[i]) if i in errors else msgspec.json.encode({"id": id, **receipt})
            for i, (id, receipt) in enumerate(zip(messages.ids, receipts, strict=True))
        ]


def locally(app: LocalApp, action: int) -> Teach:
    """With PREDICT in `action`, a text's receipt has its prediction too."""

    def teach(messages: Messages, records: Records) -> Receipts:
        # Error records go to stderr, so they get no more of a message than a late label's id.
        values = [b""] * len(messages.ids)
        for i in messages.late:
            values[i] = orjson.dumps({"id": messages.ids[i], "label": messages.labels[i]})
        outcome = app.submit(app.prepare(replace(records, values=values), messages, action))
        for rejection in outcome.rejections:
            if rejection.offset in records.offsets:
                messages.reject(records.offsets.index(rejection.offset), rejection.error)

        receipts = [{"status": "learned" if label else "unlabelled"} for label in messages.labels]
        for i in messages.late:
            receipts[i]["status"] = "learned" if messages.labels[i] else "unlearned"
        for i in outcome.waiting:
            receipts[i]["status"] = "waiting"
        for i, line in zip(outcome.answered, outcome.answers.splitlines(), strict=False):
            receipts[i] |= fields_of(line)
            del receipts[i]["partition"], receipts[i]["offset"]
        return receipts

    return teach


def _relayed(sender: LabelSender, watcher: StreamStats) -> Teach:
    def teach(messages: Messages, records: Records) -> Receipts:
        values = standard_json(messages)
        for i, value in enumerate(values):
            if len(value) > MAX_VALUE_BYTES - 1000:
                messages.reject(i, f"the message is over Kafka's limit of {MAX_VALUE_BYTES} bytes")
        watcher.rejected(records.rejections(messages.errors))
        lessons = enumerate(zip(messages.ids, values, strict=True))
        sender.send([(str(id).encode(), v) for i, (id, v) in lessons if i not in messages.errors])
        return [{"status": "queued"}] * len(values)

    return teach
