"""Filling topics, and reading a pipeline's progress off them."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from confluent_kafka import IsolationLevel, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec  # type: ignore[attr-defined]

_SAMPLES = 50


class Broker:
    def __init__(self, bootstrap: str) -> None:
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
        producer, partitions = Producer(self.config | {"linger.ms": 20}), self._partitions[topic]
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

    def count(self, topic: str) -> int:
        """Committed records. Each transaction's marker counts as one more."""
        return sum(found.offset for found in self._offsets(topic, OffsetSpec.latest()))

    def rate(self, topic: str) -> float:
        """Records a second: the slope of offsets over append times, after the first tenth.

        Records come in bursts, so a rate from the two ends alone would be a burst too high.
        """
        ends = [found.offset for found in self._offsets(topic, OffsetSpec.latest())]
        first, last = (
            pick(found.timestamp for found in self._offsets(topic, spec) if found.offset >= 0)
            for pick, spec in (
                (min, OffsetSpec.for_timestamp(1)),
                (max, OffsetSpec.max_timestamp()),
            )
        )
        times = np.linspace(first + (last - first) / 10, last, _SAMPLES).astype(int)
        counts = []
        for moment in times.tolist():
            pairs = zip(self._offsets(topic, OffsetSpec.for_timestamp(moment)), ends, strict=True)
            counts.append(sum(end if found.offset < 0 else found.offset for found, end in pairs))
        return float(np.polyfit((times - first) / 1000, counts, 1)[0])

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

    def _offsets(self, topic: str, spec: Any) -> list[Any]:
        asked = {TopicPartition(topic, p): spec for p in range(self._partitions[topic])}
        answers = self._admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)
        return [answers[partition].result() for partition in asked]
