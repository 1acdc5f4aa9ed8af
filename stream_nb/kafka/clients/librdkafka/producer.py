"""Writing records and transactions with librdkafka."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from stream_nb.kafka.clients.base import Generation, Headers, Offsets, Receipt
from stream_nb.kafka.clients.failures import (
    CHANGE_SECONDS,
    StrictProducer,
    close_quietly,
    failure,
    ms,
    no_coordinator,
    within,
)
from stream_nb.kafka.clients.librdkafka.link import Link

ANY_PARTITION = -1


class RdProducer(StrictProducer):
    """A producer that asks for few delivery reports, since one costs as much as sending does.

    When a batch fails, the transaction's state shows it. When a whole topic does, a report on
    the first or last record sent to it does. The library itself refuses to commit after either.
    """

    def __init__(
        self, link: Link, transactional_id: str | None, timeout: float, batch_bytes: int
    ) -> None:
        self._link = link
        self._timeout = timeout
        self._in_transaction = False
        self._outcomes: dict[KafkaError | None, Any] = {}
        """A report for each kind of error, filled without running Python code. None is success."""
        config: dict[str, Any] = {
            "enable.idempotence": True,
            "acks": "all",
            "partitioner": "murmur2_random",
            "message.timeout.ms": ms(timeout),
            "message.max.bytes": 1 << 20,
            "batch.size": batch_bytes,
            "batch.num.messages": 100_000,
            "linger.ms": 5,
            "queue.buffering.max.messages": 500_000,
            "queue.buffering.max.kbytes": 64 << 10,
            # A transaction that follows another closely is told to try again.
            "retry.backoff.ms": 2,
        }
        if transactional_id is None:
            config["on_delivery"] = self._outcomes.__setitem__
        else:
            config |= {"transactional.id": transactional_id, "transaction.timeout.ms": ms(timeout)}
        self._producer = link.open(Producer, config)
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
        self._in_transaction = True

    def send_many(
        self,
        topic: str,
        partition: int | None,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        headers: Sequence[Headers | None] | None = None,
        timestamps: Sequence[int] | None = None,
    ) -> None:
        if not values:
            return
        where = ANY_PARTITION if partition is None else partition
        report = self._outcomes.__setitem__
        with self._step(f"topic {topic}"):
            if headers is not None or timestamps is not None:
                for index, value in enumerate(values):
                    details = {
                        "headers": headers[index] if headers else None,
                        "timestamp": max(timestamps[index], 0) if timestamps else 0,
                    }
                    self._put(topic, value, keys[index], where, report, **details)
            else:
                self._put(topic, values[0], keys[0], where, report)
                self._put_all(topic, where, keys[1:-1], values[1:-1])
                if len(values) > 1:
                    self._put(topic, values[-1], keys[-1], where, report)
            if not self._in_transaction:
                self._producer.poll(0)

    def send(
        self, topic: str, partition: int | None, value: bytes | None, key: bytes | None = None
    ) -> Receipt:
        receipt = Receipt()
        where = ANY_PARTITION if partition is None else partition
        with self._step(f"topic {topic}"):
            self._put(topic, value, key, where, partial(_fill_receipt, receipt, self._outcomes))
        return receipt

    def flush(self) -> None:
        with self._step("writing"):
            waiting = self._producer.flush(self._timeout)
            self._check()
            if waiting:
                raise failure(None, f"not delivered within {self._timeout:g} seconds")

    def send_offsets(self, offsets: Offsets, generation: Generation) -> None:
        places = [TopicPartition(*place, at, note) for place, (at, note) in offsets.items()]
        send = self._producer.send_offsets_to_transaction
        with self._step("sending offsets"):
            # If its connection breaks at the wrong moment, the library waits past its timeout.
            within(self._timeout, partial(send, places, generation.metadata, self._timeout))

    def commit(self) -> None:
        self.flush()
        with self._step("committing"):
            self._producer.commit_transaction(self._timeout)
        self._in_transaction = False

    def close(self) -> None:
        def discard() -> None:
            # Producer.close() would flush without a deadline. Dropping the handle does not.
            self._producer.purge(blocking=False)
            self._producer.poll(0)
            del self._producer

        close_quietly(discard)

    def _init_transactions(self) -> None:
        """Take the transactional id, in short waits so that a refusal is noticed at once."""
        deadline = time.monotonic() + CHANGE_SECONDS
        while time.monotonic() < deadline:
            try:
                self._producer.init_transactions(0.25)
                return
            except KafkaException as error:
                if not error.args[0].retriable():
                    raise
            self._producer.poll(0)
            self._link.check()
        try:
            self._producer.list_topics(timeout=1.0)
        except KafkaException:
            raise self._link.unreachable() from None
        raise no_coordinator(f"none within {CHANGE_SECONDS:g} seconds")

    @contextmanager
    def _translating(self, subject: str) -> Iterator[None]:
        with self._link.translating(subject):
            try:
                yield
            except KafkaException:
                self._check()  # An earlier failure is the better explanation.
                raise

    def _put_all(
        self, topic: str, where: int, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None:
        # produce_batch() would need a dict for each record, and look six names up in it.
        produce = self._producer.produce
        for key, value in zip(keys, values, strict=True):
            try:
                produce(topic, value, key, where)
            except BufferError:
                self._put(topic, value, key, where)

    def _put(self, *record: Any, **options: Any) -> None:
        """Queue a record. The wait for room ends, because queued records time out."""
        while True:
            try:
                self._producer.produce(*record, **options)
                return
            except BufferError:
                self._producer.poll(0.005)
                self._check()

    def _check(self) -> None:
        """Raise the first failure so far: of the connection, the transaction or a delivery."""
        self._link.check()
        if self._in_transaction:
            try:
                # Beginning again changes nothing, and is the only way to read the state.
                self._producer.begin_transaction()
            except KafkaException as raised:
                if raised.args[0].txn_requires_abort() or raised.args[0].fatal():
                    raise self._link.failure(raised.args[0], "writing") from None
        for error, message in self._outcomes.items():
            if error is not None:
                raise self._link.failure(error, f"topic {message.topic()}")


def _fill_receipt(
    receipt: Receipt, outcomes: dict[KafkaError | None, Any], error: KafkaError | None, message: Any
) -> None:
    """The delivery report of a record whose offset is wanted."""
    outcomes[error] = message
    if error is None:
        receipt.offset = message.offset()
