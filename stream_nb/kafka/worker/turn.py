"""One turn of a worker: the polls whose records go into one transaction."""

import time

from stream_nb.kafka.clients import Fetched, Generation
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint
from stream_nb.kafka.transaction import Transaction
from stream_nb.kafka.worker.partition import Partition
from stream_nb.kafka.worker.poll_sizer import batch_bytes
from stream_nb.runtime import BatchPipeline


class Turn:
    """Hands records to their partitions, and credits each with what the model learns from them."""

    def __init__(self, generation: Generation, pipeline: BatchPipeline) -> None:
        self.transaction = Transaction(generation)
        self.started = time.monotonic()
        self.records = 0
        self.bytes = 0
        self.positions: dict[int, PartitionCheckpoint] = {}
        """Where the consumers stand, in each partition that has had records."""
        self.is_postponed = False
        """Whether records had to be put back, since the schema registry has failed."""
        self._pipeline = pipeline
        self._latest: Partition | None = None

    def take(self, partition: Partition, fetched: Fetched, *, wait: bool) -> None:
        """Start on the records of one poll, or with `wait`, finish them. May raise Postponed."""
        if self._latest and self._latest is not partition:
            self._pipeline.then(self._latest.task.claim_changes)
        self._latest = partition
        self.records += len(fetched.values)
        self.bytes += batch_bytes([fetched])
        partition.take(fetched, self.transaction, wait=wait)

    def finish(self) -> float:
        """Wait until all is learned, and return how many seconds that took in all."""
        self._pipeline.drain()
        if self._latest:
            self._latest.task.claim_changes()
        return time.monotonic() - self.started
