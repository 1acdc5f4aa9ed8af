"""Predictions from the live model. Nothing is learned, and no text is kept."""

import asyncio

import msgspec

from stream_nb.http.batching import Failure, Intake, Replies, Values, fields_of
from stream_nb.http.guard import Refusal
from stream_nb.http.stats import StreamStats
from stream_nb.messages import Messages
from stream_nb.models.counting.arrays import PREDICT
from stream_nb.runtime import Engine
from stream_nb.runtime.engine import WORDS_EXPLAINED
from stream_nb.settings import Given, OutputSettings

# What the event loop may score itself, in about a millisecond. More goes to a thread.
_SMALL_BYTES, _SMALL_SCORES = 64 << 10, 4000


class Predictor:
    def __init__(self, intake: Intake, watcher: StreamStats, given: Given) -> None:
        self._intake, self._watcher = intake, watcher
        self._explains = OutputSettings.pick(given).explain
        self._quick = False  # The first call may have to compile.

    async def predict(self, requests: list[Values]) -> Replies:
        engine, sizes = self._engine(), [len(value) for values in requests for value in values]
        small = sum(sizes) < _SMALL_BYTES and len(sizes) * len(engine.model.classes) < _SMALL_SCORES
        if self._quick and small and engine.lock.acquire(blocking=False):
            try:
                return self._score(engine, requests)[1]
            finally:
                engine.lock.release()
        _, replies = await asyncio.to_thread(self._score, engine, requests)
        self._quick = not self._explains
        return replies

    def explain(self, value: bytes) -> bytes | Failure:
        """A prediction, with the words behind it. Waits for the engine."""
        engine = self._engine()
        with engine.lock:
            messages, (reply,) = self._score(engine, [[value]])
            if isinstance(reply, Failure):
                return reply
            explanation = engine.explain(messages.texts[0]).as_json(WORDS_EXPLAINED)
        return msgspec.json.encode(fields_of(reply) | {"explanation": explanation})

    def _engine(self) -> Engine:
        if not self._watcher.engine:
            raise Refusal(503, "the model is still loading: try again")
        return self._watcher.engine

    def _score(self, engine: Engine, requests: list[Values]) -> tuple[Messages, Replies]:
        messages, records = self._intake.decode(requests)
        for i in messages.late:
            messages.reject(i, "the record has no text to predict; labels go to /learn")
        records.offsets = [place for values in requests for place in range(len(values))]
        outcome = engine.process(engine.prepare(records, messages, PREDICT))
        self._watcher.predicted(outcome)
        replies: Replies = [*outcome.answers.splitlines()]
        for i, error in sorted(messages.errors.items()):
            replies.insert(i, Failure(error))
        return messages, replies
