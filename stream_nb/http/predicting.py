"""Predictions from the live model. Nothing is learned, and no text is kept."""

import asyncio

import msgspec

from stream_nb.errors import Problem, Reason
from stream_nb.http.intake import Failure, Intake, Replies, Values, fields_of
from stream_nb.http.stats import StreamStats
from stream_nb.messages import Content
from stream_nb.models.counting.arrays import PREDICT
from stream_nb.runtime import Engine, Outcome, StreamTask
from stream_nb.runtime.explaining import WORDS_EXPLAINED

# What the event loop may score itself, in about a millisecond. More goes to a thread.
_SMALL_BYTES = 64 << 10
_SMALL_SCORES = 4000

_LATE_LABEL = Problem(Reason.NO_TEXT, "the record has no text to predict; labels go to /learn")


class Predictor:
    """Answers /predict and /explain, between the batches of whatever else uses the engine."""

    def __init__(self, intake: Intake, stats: StreamStats) -> None:
        self._intake = intake
        self._stats = stats
        self._is_quick = False  # The first call may have to compile.

    async def predict(self, requests: list[Values]) -> Replies:
        """Score a batch: on the event loop if that is quick and the engine is free."""
        engine = self._intake.engine
        if self._is_quick and _is_small(requests, engine) and engine.lock.acquire(blocking=False):
            try:
                outcome = self._score(engine, requests)
            finally:
                engine.lock.release()
        else:
            outcome = await asyncio.to_thread(self._score, engine, requests)
            self._is_quick = not engine.explains
        self._stats.predicted(outcome)
        return _replies(outcome)

    def explain(self, value: bytes) -> bytes | Failure:
        """Score one message, and add the words behind its verdict. It waits for the engine."""
        engine = self._intake.engine
        with engine.lock:
            outcome = self._score(engine, [[value]])
            self._stats.explained(outcome)
            (reply,) = _replies(outcome)
            if isinstance(reply, Failure):
                return reply
            explanation = self.explanation(outcome.messages.texts[0])
        return msgspec.json.encode(fields_of(reply) | explanation)

    def explanation(self, content: Content) -> dict[str, object]:
        """Return the field of a reply that explains a message. It waits for the engine."""
        return {"explanation": self._intake.engine.explain(content).as_json(WORDS_EXPLAINED)}

    def _score(self, engine: Engine, requests: list[Values]) -> Outcome:
        records, messages = self._intake.decode(requests)
        for index in messages.late:
            messages.reject(index, _LATE_LABEL)
        records.offsets = [place for values in requests for place in range(len(values))]
        task = StreamTask(engine)  # It has no label store, and so nothing to commit.
        return task.process(task.prepare_decoded(records, messages, PREDICT))


def _is_small(requests: list[Values], engine: Engine) -> bool:
    settings = engine.model.settings
    if settings.mail or settings.embedding:  # Parsing or embedding a few texts may take a second.
        return False
    sizes = [len(value) for values in requests for value in values]
    return sum(sizes) < _SMALL_BYTES and len(sizes) * len(engine.model.classes) < _SMALL_SCORES


def _replies(outcome: Outcome) -> Replies:
    replies: Replies = [*outcome.answers]
    for index, problem in sorted(outcome.messages.errors.items()):
        replies.insert(index, Failure(problem.words))
    return replies
