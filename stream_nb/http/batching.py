"""Requests become batches: a call to the engine, or an fsync, costs the same for one or many."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from stream_nb.http.intake import MAX_MESSAGES, Replies, Values

_Waiter = tuple[Values, asyncio.Future[Replies]]


class Batcher:
    """Hands `work` the requests of one turn of the event loop, or all that came while it ran."""

    def __init__(self, work: Callable[[list[Values]], Awaitable[Replies]]) -> None:
        self._work = work
        self._queue: deque[_Waiter] = deque()
        self._worker: asyncio.Task[None] | None = None

    def submit(self, values: Values) -> Awaitable[Replies]:
        """Queue one request's messages. Requests are worked on in the order that they came."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._queue.append((values, future))
        if not self._worker or self._worker.done():
            self._worker = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while batch := self._take_batch():
            try:
                replies = await self._work([values for values, _ in batch])
            except Exception as error:
                for _, future in batch:
                    if not future.cancelled():
                        future.set_exception(error)
                continue
            start = 0
            for values, future in batch:
                if not future.cancelled():
                    future.set_result(replies[start : start + len(values)])
                start += len(values)

    def _take_batch(self) -> list[_Waiter]:
        batch = []
        size = 0
        while self._queue and size < MAX_MESSAGES:
            batch.append(self._queue.popleft())
            size += len(batch[-1][0])
        return batch
