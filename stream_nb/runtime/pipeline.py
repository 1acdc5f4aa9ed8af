"""A second thread for a stream, so that one batch is learned while the next is being prepared."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from stream_nb.runtime.batch import Batch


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
        earlier = self._last
        if not wait:
            self._last = self._thread.submit(_after, earlier, process, batch)
        batch.scanning.help()
        if earlier:
            earlier.result()
        if wait:
            process(batch)  # That is quicker than changing threads.
        else:
            batch.counting.wait()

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


def _after(earlier: Future[None] | None, process: Callable[[Batch], object], batch: Batch) -> None:
    try:
        if earlier:
            earlier.result()
        process(batch)
    finally:
        batch.counting.set()
