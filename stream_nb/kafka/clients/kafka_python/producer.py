"""Writing records and transactions with kafka-python."""

import random
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.partitioner.default import murmur2
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from stream_nb.kafka.clients.base import Generation, Headers, Offsets, Receipt
from stream_nb.kafka.clients.failures import (
    CHANGE_SECONDS,
    StrictProducer,
    close_quietly,
    failure,
    ms,
    no_coordinator,
)
from stream_nb.kafka.clients.kafka_python.link import Link, check_topic_name

Record = tuple[int, bytes | None, bytes | None, Headers | None]
"""What is written of one record: its timestamp, key, value and headers."""
MAX_WAITING_BATCHES = 64


class PyProducer(StrictProducer):
    """A producer that fills the library's batches itself.

    The library's send() spends most of its time on a future for each record. With it a worker
    loses 49% of its speed, and is only 7.5 times as fast as a river loop. It also has a fault: it
    refuses a record with neither key nor value, and a header with no value.
    """

    def __init__(
        self, link: Link, transactional_id: str | None, timeout: float, batch_bytes: int
    ) -> None:
        config = {
            "transactional_id": transactional_id,
            "enable_idempotence": True,
            "acks": "all",
            "transaction_timeout_ms": ms(timeout),
            "delivery_timeout_ms": ms(timeout + CHANGE_SECONDS),
            "request_timeout_ms": ms(timeout),
            "max_block_ms": ms(timeout),
            "batch_size": batch_bytes,
            "max_request_size": 4 << 20,
            # A transaction that follows another closely is told to try again.
            "retry_backoff_ms": 2,
        }
        self._link = link
        self._timeout = timeout
        self._producer = link.open(KafkaProducer, config)
        self._transactions = self._producer._transaction_manager
        self._queue = self._producer._accumulator
        self._sender = self._producer._sender
        # The library splits a batch that is too large, and tells only the futures of its records.
        self._sender._can_split = lambda *_: False
        self._waiting: deque[ProducerBatch] = deque()
        self._receipts: list[tuple[Receipt, ProducerBatch, int]] = []
        if transactional_id is not None:
            try:
                with self._step(transactional_id):
                    self._init_transactions()
            except BaseException:
                self.close()
                raise

    def begin(self) -> None:
        with self._step("beginning a transaction"):
            self._producer.begin_transaction()

    def send_many(
        self,
        topic: str,
        partition: int | None,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        headers: Sequence[Headers | None] | None = None,
        timestamps: Sequence[int] | None = None,
    ) -> None:
        if values:
            now = ms(time.time())
            count = len(values)
            stamps = [at if at > 0 else now for at in timestamps] if timestamps else [now] * count
            records = zip(stamps, keys, values, headers or [None] * count, strict=True)
            with self._step(f"topic {topic}"):
                for place, share in self._spread(topic, partition, records):
                    self._append(place, share)

    def send(
        self, topic: str, partition: int | None, value: bytes | None, key: bytes | None = None
    ) -> Receipt:
        receipt = Receipt()
        with self._step(f"topic {topic}"):
            [(place, records)] = self._spread(
                topic, partition, [(ms(time.time()), key, value, None)]
            )
            batch = self._append(place, records)
        self._receipts.append((receipt, batch, batch.record_count - 1))
        return receipt

    def flush(self) -> None:
        with self._step("writing"):
            self._settle(0)
        for receipt, batch, index in self._receipts:
            receipt.offset = batch.produce_future.value[0] + index
        self._receipts.clear()

    def send_offsets(self, offsets: Offsets, generation: Generation) -> None:
        places = {
            TopicPartition(*place): OffsetAndMetadata(*at, -1) for place, at in offsets.items()
        }
        with self._step("sending offsets"):
            if places:
                request = self._transactions.send_offsets_to_transaction(
                    places, generation.metadata
                )
                self._await(request, self._timeout)

    def commit(self) -> None:
        self.flush()
        with self._step("committing"):
            self._await(self._transactions.begin_commit(), self._timeout)

    def close(self) -> None:
        def discard() -> None:
            # Fault: the library's close() flushes first, and stays open if that times out.
            self._sender.force_close()
            self._producer._closed = True
            self._producer.close()
            self._sender.join()

        close_quietly(discard)

    @contextmanager
    def _translating(self, subject: str) -> Iterator[None]:
        with self._link.translating(subject):
            try:
                yield
            except errors.KafkaError as error:
                # Fault: after a transaction has failed, later errors lack the broker's code.
                raise self._transactions.last_error or error from None

    def _init_transactions(self) -> None:
        try:
            self._await(self._transactions.initialize_transactions(), CHANGE_SECONDS)
        except errors.KafkaTimeoutError as error:
            if not self._link.network.least_used_connections():  # That lists the open ones.
                raise
            raise no_coordinator(str(error)) from None

    def _await(self, request: Any, seconds: float) -> None:
        """Wait for a step of a transaction.

        Fault: the library's methods that send offsets and commit take no timeout, and wait for ever
        while the cluster is away.
        """
        self._sender.wakeup()
        if not request.wait(ms(seconds)):
            raise errors.KafkaTimeoutError(f"no answer within {seconds:g} seconds")

    def _spread(
        self, topic: str, partition: int | None, records: Iterable[Record]
    ) -> list[tuple[TopicPartition, Iterable[Record]]]:
        """Share records among partitions, hashing their keys as the Java client does."""
        check_topic_name(topic)
        count = len(self._producer.partitions_for(topic))
        if partition is not None and partition >= count:
            raise failure(None, f"topic {topic} has no partition {partition}")
        if partition is not None or count == 1:
            return [(TopicPartition(topic, partition or 0), records)]
        keyless = random.randrange(count)
        shares = defaultdict(list)
        for record in records:
            key = record[1]
            shares[keyless if key is None else (murmur2(key) & 0x7FFFFFFF) % count].append(record)
        return [(TopicPartition(topic, number), share) for number, share in shares.items()]

    def _append(self, place: TopicPartition, records: Iterable[Record]) -> ProducerBatch:
        """Add records to a partition's batches, and return the batch that holds the last."""
        transactional = self._transactions.is_transactional()
        if transactional:
            self._transactions.maybe_add_partition_to_transaction(place)
        records = iter(records)
        first = next(records, None)
        while first:
            with self._queue._tp_lock(place):
                batch = self._batch_with(place, first)
                append = batch.records.append
                first = None
                for stamp, key, value, headers in records:
                    if append(stamp, key, value, headers or ()) is None:
                        first = stamp, key, value, headers
                        break
            # A transaction's last batches wait for its flush, to be announced in one request.
            if first or not transactional or len(self._waiting) > MAX_WAITING_BATCHES:
                self._settle(MAX_WAITING_BATCHES)
        return batch

    def _batch_with(self, place: TopicPartition, record: Record) -> ProducerBatch:
        """Add a record to the partition's last unsent batch, or else to a new one."""
        stamp, key, value, headers = record
        unsent = self._queue._batches[place]
        if not unsent or unsent[-1].records.append(stamp, key, value, headers or ()) is None:
            config = self._producer.config
            builder = MemoryRecordsBuilder(2, config["compression_attrs"], config["batch_size"])
            builder.append(stamp, key, value, headers or ())
            unsent.append(ProducerBatch(place, builder))
            self._queue._incomplete.add(unsent[-1])
            self._waiting.append(unsent[-1])
        return unsent[-1]

    def _settle(self, keep: int) -> None:
        """Send, and check the oldest batches' delivery until only `keep` are waiting.

        The library's flush() raises nothing for a batch that it has given up on.
        """
        self._sender.wakeup()
        deadline = time.monotonic() + self._timeout
        while len(self._waiting) > keep:
            batch = self._waiting.popleft()
            if not batch.produce_future.wait(deadline - time.monotonic()):
                raise errors.KafkaTimeoutError(f"not delivered within {self._timeout:g} seconds")
            _, _, error_of = batch.produce_future.value
            if error_of:
                error = self._transactions.last_error or error_of(0)
                raise self._link.failure(error, f"topic {batch.topic_partition.topic}")
