"""How many records to poll, so that their transaction ends well before its timeout.

A *batch* here is all that one transaction takes in, which under a backlog is several polls.
"""

import time
from collections import deque
from collections.abc import Iterable

from stream_nb.kafka.clients.base import Consumer, Fetched

_LEAST_BYTES = 64 << 10  # Below this, a commit's time no longer follows its size.
_FIRST_BYTES = 2 << 20
_MOST_BYTES = 32 << 20
_WRITTEN_BYTES = 200  # About what a worker writes for a record, beyond keeping its text.
_QUOTA_SECONDS = 10  # Brokers average a client's rate over this long.

_FIRST_RECORDS = 256  # Enough for a new app to notice a wrong text field before it commits.
_GROWTH = 8
_SAMPLED = 64

_POLL_BYTES = 6 << 20
"""So much stays in the processor's cache from decoding to encoding."""
_OBJECT_BYTES = 400  # What Python adds to a record, beyond _WRITTEN_BYTES.


class BatchBudget:
    """How many bytes a batch may have, if it is to take a sixth of the transaction timeout.

    A batch that took longer shrinks the next. That alone comes too late under a quota, where the
    broker lets ten seconds' worth through at full speed and only then holds the client up. So a
    batch is also held to the rate that has been proven over the last ten seconds.
    """

    def __init__(self, timeout: float) -> None:
        self._seconds = timeout / 6
        self._ceiling = float(_MOST_BYTES)
        self._committed = deque[tuple[float, int]]()
        """When each batch of the last ten seconds was committed, and its size."""
        self._committed_bytes = 0
        self.has_failed = False

    @property
    def bytes(self) -> int:
        """The size of the next batch."""
        while self._committed and self._committed[0][0] < time.monotonic() - _QUOTA_SECONDS:
            self._committed_bytes -= self._committed.popleft()[1]
        proven = self._committed_bytes / _QUOTA_SECONDS * self._seconds
        return int(max(min(self._ceiling, max(proven, _FIRST_BYTES), _MOST_BYTES), _LEAST_BYTES))

    def committed(self, size: int, seconds: float) -> None:
        """Note a batch's size, and the time of the slower of its learning and its commit."""
        self._committed.append((time.monotonic(), size))
        self._committed_bytes += size
        if seconds > self._seconds:
            self._ceiling = size * self._seconds / seconds
        elif 2 * seconds < self._seconds:
            self._ceiling = max(self._ceiling, 2 * size)

    def failed(self) -> None:
        """Note that a session has failed, for which too large a batch may be to blame."""
        self._ceiling = self.bytes / 4
        self.has_failed = True


class PollSizer:
    """Turns the budget into a number of records, for one consumer.

    Clients limit a fetch by its compressed size, which says little. So the sizes in the last poll
    set the next one's limit. A sudden run of large records may still fail one transaction.
    """

    def __init__(self, budget: BatchBudget, *, in_parts: bool = False) -> None:
        """With `in_parts`, a large batch takes several polls. Otherwise each poll may fill one."""
        self._budget = budget
        self._in_parts = in_parts
        self._limit = 1 if budget.has_failed else _FIRST_RECORDS
        self._record_bytes = 1
        self.has_backlog = False
        """Whether the last poll got all that it asked for, so that more is likely to be ready."""

    def poll(self, consumer: Consumer, most: int, timeout: float, spent: int = 0) -> list[Fetched]:
        """Poll for no more than `most` records, for a batch that has `spent` some of its bytes."""
        affordable = max(self._budget.bytes - spent, 0) // self._record_bytes + 1
        limit = min(most, self._limit, affordable)
        if self._in_parts:
            limit = min(limit, _POLL_BYTES // (self._record_bytes + _OBJECT_BYTES) + 1)
        polled = consumer.poll(limit, timeout)
        records = sum(len(fetched.values) for fetched in polled)
        self.has_backlog = records >= limit
        if polled:
            self._record_bytes = batch_bytes(polled) // records
            self._limit = min(_GROWTH * self._limit, _MOST_BYTES)
        return polled


def batch_bytes(polled: Iterable[Fetched]) -> int:
    """Estimate how much some records will make a worker write."""
    return sum(len(fetched.values) * (_mean_size(fetched) + _WRITTEN_BYTES) for fetched in polled)


def _mean_size(fetched: Fetched) -> int:
    sample = fetched.values[:: len(fetched.values) // _SAMPLED + 1]
    return sum(map(len, filter(None, sample))) // len(sample) + 1
