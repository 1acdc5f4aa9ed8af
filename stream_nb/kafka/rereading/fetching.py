"""Fetching records of the input by their offsets."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from stream_nb.kafka.clients import AssignedConsumer, OutOfRange, Unavailable
from stream_nb.kafka.topology.app import Topology

_LONGEST_GAP = 1000
"""Reading through so many unwanted records takes about as long as seeking past them."""
_POLL_RECORDS = 4096
_POLL_SECONDS = 0.1

Found = dict[int, bytes | None]
"""Records' values, by offset. A record that the topic has lost has None."""


class Fetcher:
    """Reads a topic's records in runs, with a consumer of its own. For one thread at a time."""

    def __init__(self, topology: Topology, topic: str, timeout: float) -> None:
        """`timeout` is the number of seconds for which the cluster may send nothing."""
        self._topology = topology
        self._topic = topic
        self._timeout = timeout
        self._consumer: AssignedConsumer | None = None
        self._starts = [0] * topology.topics[topic].partitions
        """For each partition, the offset before which all is known to be deleted."""

    def values(self, partition: int, offsets: list[int]) -> list[bytes | None]:
        """The value at each offset, or None if the topic has lost it. May raise Unavailable."""
        found = Found()
        wanted = sorted({offset for offset in offsets if offset >= self._starts[partition]})
        while wanted and not self._read(partition, wanted, found):
            held = self._offsets_held(partition)
            left = [offset for offset in wanted if offset not in found]
            wanted = [offset for offset in left if offset in held]
            if wanted == left:
                raise Unavailable(f"offset {left[0]} of {self._topic} cannot be read again")
        return list(map(found.get, offsets))

    def close(self) -> None:
        """Close the consumer, if one was needed."""
        if self._consumer:
            self._consumer.close()

    def _read(self, partition: int, wanted: list[int], found: Found) -> bool:
        """Add the records at ascending offsets to `found`. Returns whether it got to the last."""
        consumer = self._consumer = self._consumer or self._topology.app.consumer(seeks=True)
        is_done = False
        with suppress(OutOfRange):
            is_done = all(self._read_run(consumer, partition, run, found) for run in _runs(wanted))
        consumer.drop(self._topic, partition)
        return is_done

    def _read_run(
        self, consumer: AssignedConsumer, partition: int, run: list[int], found: Found
    ) -> bool:
        position = run[0]
        consumer.follow(self._topic, partition, position)
        done = 0
        deadline = time.monotonic() + self._timeout
        while position <= run[-1] and time.monotonic() < deadline:
            arrived = Found()
            for fetched in consumer.poll(min(run[-1] + 1 - position, _POLL_RECORDS), _POLL_SECONDS):
                arrived.update(zip(fetched.offsets, fetched.values, strict=True))
                deadline = time.monotonic() + self._timeout
            position = consumer.position(self._topic, partition)
            passed = run[done : bisect_right(run, position - 1)]
            found.update(zip(passed, map(arrived.get, passed), strict=True))
            done += len(passed)
        return done == len(run)

    def _offsets_held(self, partition: int) -> range:
        """Ask the cluster, through a new connection, since the app's belongs to another thread."""
        partitions = len(self._starts)
        with self._topology.app.client.admin() as admin:
            self._starts = admin.offsets(self._topic, partitions, "start")
            ends = admin.offsets(self._topic, partitions, "end")
        return range(self._starts[partition], ends[partition])


def _runs(offsets: list[int]) -> Iterator[list[int]]:
    """Cut ascending offsets at each gap that is quicker to seek past than to read through."""
    cuts = np.flatnonzero(np.diff(offsets) > _LONGEST_GAP) + 1
    return (offsets[start:end] for start, end in pairwise([0, *cuts.tolist(), len(offsets)]))
