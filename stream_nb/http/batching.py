"""Requests become batches: a call to the engine, or an fsync, costs the same for one or many."""

import asyncio
import secrets
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec
import orjson

from stream_nb.http.guard import Refusal
from stream_nb.messages import Messages, Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import Given, InputSettings

MAX_MESSAGES = 1000

Values = list[bytes]
"""The messages of one request, as JSON."""


class Failure(NamedTuple):
    """Stands in the place of a message that could not be used."""

    error: str

    def encode(self) -> bytes:
        return orjson.dumps({"error": self.error})


Replies = list[bytes | Failure]


def fields_of(answer: bytes) -> dict[str, Any]:
    """Each stays JSON, since a copied field may be anything."""
    return msgspec.json.decode(answer, type=dict[str, msgspec.Raw])


def split_array(body: bytes) -> Values:
    try:
        items = msgspec.json.decode(body, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(400, f"the body is not valid JSON: {error}") from None
    if len(items) > MAX_MESSAGES:
        raise Refusal(413, f"the array has more than {MAX_MESSAGES:,} messages: split it")
    return list(map(bytes, items))


class Intake:
    """Decodes messages under numbers that never repeat, for a repeated id would relabel."""

    def __init__(self, given: Given) -> None:
        self.decoder = Decoder(InputSettings.pick({**given, "format": "json"}))
        self._source = f"http-{secrets.token_hex(4)}"
        self._next, self._lock = time.time_ns() // 1000, threading.Lock()

    def decode(self, requests: list[Values]) -> tuple[Messages, Records]:
        values = [value for request in requests for value in request]
        with self._lock:
            numbers = range(self._next, self._next + len(values))
            self._next = numbers.stop
        records = Records(values, numbers, source=self._source)
        return self.decoder.decode(records), records


class Batcher:
    """Hands `work` the requests of one turn of the event loop, or all that came while it ran."""

    def __init__(self, work: Callable[[list[Values]], Awaitable[Replies]]) -> None:
        self._work = work
        self._queue: deque[tuple[Values, asyncio.Future[Replies]]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def submit(self, values: Values) -> Awaitable[Replies]:
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._queue.append((values, future))
        if not self._worker or self._worker.done():
            self._worker = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._queue:
            batch, size = [], 0
            while self._queue and size < MAX_MESSAGES:
                batch.append(self._queue.popleft())
                size += len(batch[-1][0])
            try:
                replies, at = await self._work([values for values, _ in batch]), 0
            except Exception as error:
                for _, future in batch:
                    if not future.cancelled():
                        future.set_exception(error)
                continue
            for values, future in batch:
                if not future.cancelled():
                    future.set_result(replies[at : at + len(values)])
                at += len(values)
