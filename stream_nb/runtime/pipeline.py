"""A second thread for a stream, so that one batch is learned while the next is being prepared."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Self

from stream_nb.runtime.batch import Batch
from stream_nb.watchdog import busy


class BatchPipeline:
    """Processes batches in order. After one that fails, it takes no more, and `put` raises.

    Two threads can run Python only by turns. So the caller tokenises a batch, in a kernel, while
    this thread writes out the one before; and decodes the next while this one is in the model's.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "learn")
        self._last: Future[None] | None = None

    def put(self, process: Callable[[Batch], object], batch: Batch, *, wait: bool = False) -> None:
        """Return once the model is at work on the batch or, with `wait`, is done with it.

        Wait if the next batch may be long coming, or a failure would go unseen until it came.
        """
        with busy("tokenising"):
            batch.scanning.help()
        if wait:
            self.drain()
            process(batch)  # That is quicker than changing threads.
            return
        earlier = self._last
        offers = batch.offers
        self._submit(partial(process, batch)).add_done_callback(lambda _: offers.put(None))
        if earlier:
            earlier.result()
        while scanning := offers.get():
            scanning.help()

    def then(self, action: Callable[[], object]) -> None:
        """Do something after the batches so far, and before any later one."""
        if self._last and not self._last.done():
            self._submit(action)
        else:
            self.drain()
            action()

    def drain(self) -> None:
        """Wait until every batch has been processed, and raise if one failed."""
        if self._last:
            self._last.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._thread.shutdown()
        if not failure:
            self.drain()

    def _submit(self, action: Callable[[], object]) -> Future[None]:
        self._last = self._thread.submit(_after, self._last, action)
        return self._last


def _after(earlier: Future[None] | None, action: Callable[[], object]) -> None:
    if earlier:
        earlier.result()
    action()
