"""Filling topics, and reading a pipeline's progress off them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec  # type: ignore[attr-defined]

from stream_nb.kafka.clients import connect
from stream_nb.settings import ClusterSettings


class Broker:
    def __init__(self, bootstrap: str, batch_bytes: int) -> None:
        """`batch_bytes` is the most that a producer puts into one batch of records."""
        self._batch_bytes = batch_bytes
        self.bootstrap = bootstrap
        self.config: dict[str, Any] = {"bootstrap.servers": bootstrap, "log_level": 2}
        self._admin = AdminClient(self.config)
        self._partitions: dict[str, int] = {}

    @contextmanager
    def topic(self, name: str, partitions: int = 1) -> Iterator[str]:
        """A topic stamped with append times. An app of the same name has its topics deleted too."""
        config = {"message.timestamp.type": "LogAppendTime"}
        self._admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        self._partitions[name] = partitions
        self._await_leaders(name)
        yield name
        topics = self._admin.list_topics(timeout=30).topics
        own = [topic for topic in topics if topic.partition("-")[0] == name]
        for deletion in self._admin.delete_topics(own).values():
            deletion.result()

    def fill(self, topic: str, values: Iterable[bytes], first: int = 0, step: int = 1) -> None:
        """Deal the values out to the partitions, from `first` on, `step` apart."""
        producer = Producer(self.config | {"linger.ms": 20, "batch.size": self._batch_bytes})
        partitions = self._partitions[topic]
        for i, value in enumerate(values):
            while True:
                try:
                    producer.produce(topic, value, partition=(first + i * step) % partitions)
                    break
                except BufferError:
                    producer.poll(0.02)
            if not i % 10_000:
                producer.poll(0)
        if producer.flush(120):
            raise RuntimeError(f"could not fill {topic}")

    def stored_bytes(self, name: str) -> int:
        """The size of a topic or, if the name ends in a hyphen, of all whose names start so."""
        topics = self._admin.list_topics(timeout=30).topics
        chosen = [own for own in topics if own.startswith(name)] if name[-1] == "-" else [name]
        return sum(connect(ClusterSettings(bootstrap=self.bootstrap)).stored_bytes(chosen).values())

    def await_empty_group(self, group: str) -> None:
        """Wait until the sessions of a group's stopped members have timed out."""
        while self._admin.describe_consumer_groups([group])[group].result().members:
            time.sleep(0.2)

    def ends(self, topic: str) -> list[int]:
        """How far each partition is committed. A transaction's marker counts as a record."""
        asked = {
            TopicPartition(topic, p): OffsetSpec.latest() for p in range(self._partitions[topic])
        }
        answers = self._admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)
        return [answers[partition].result().offset for partition in asked]

    def count(self, topic: str) -> int:
        return sum(self.ends(topic))

    def rate(self, topic: str, earlier: Sequence[int], later: Sequence[int]) -> float:
        """Records a second between two readings of `ends`, by the broker's append times."""
        milliseconds = self._appended_at(topic, later) - self._appended_at(topic, earlier)
        return 1000 * (sum(later) - sum(earlier)) / max(milliseconds, 1)

    def _appended_at(self, topic: str, ends: Sequence[int]) -> int:
        """The time of the newest record before `ends`. The last offset may be a marker's."""
        times, reading = [], {"group.id": "clock", "fetch.wait.max.ms": 10}
        with closing(Consumer(self.config | reading | {"enable.auto.commit": False})) as consumer:
            for partition, end in enumerate(ends):
                if end:
                    consumer.assign([TopicPartition(topic, partition, max(end - 2, 0))])
                    times += [record.timestamp()[1] for record in consumer.consume(1, 30)]
        return max(times)

    def _await_leaders(self, topic: str) -> None:
        """A new topic's partitions take a moment to open."""
        for _ in range(600):
            # Asked for offsets too early, the client would remember that there is no such topic.
            if self._admin.list_topics(topic, timeout=30).topics[topic].partitions:
                with suppress(KafkaException):
                    self.count(topic)
                    return
            time.sleep(0.05)
        raise RuntimeError(f"the topic {topic} did not open")
