from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import Any
from uuid import UUID

from confluent_kafka import IsolationLevel, KafkaError, TopicCollection, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    OffsetSpec,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from stream_nb.kafka.clients.base import Edge, Topic
from stream_nb.kafka.clients.failures import ANSWER_SECONDS, Code, close_quietly
from stream_nb.kafka.clients.librdkafka.link import Link
from stream_nb.kafka.clients.topics import PatientAdmin


class RdAdmin(PatientAdmin):
    def __init__(self, link: Link) -> None:
        self._link = link
        self._admin = link.open(AdminClient, {"socket.timeout.ms": ANSWER_SECONDS * 1000})

    def close(self) -> None:
        # The library closes a handle when its last reference goes.
        close_quietly(lambda: delattr(self, "_admin"))

    def _describe(self, topics: list[str]) -> dict[str, Topic]:
        found = {}
        for name, future in self._admin.describe_topics(TopicCollection(topics)).items():
            if topic := self._results(name, {name: future}, Code.UNKNOWN_TOPIC).get(name):
                high = topic.topic_id.get_most_significant_bits() % 2**64
                low = topic.topic_id.get_least_significant_bits() % 2**64
                found[name] = Topic(str(UUID(int=high << 64 | low)), len(topic.partitions))
        return found

    def _create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        futures = self._admin.create_topics([NewTopic(topic, partitions, config=config)])
        self._results(topic, futures, Code.TOPIC_EXISTS)

    def _grow(self, topic: str, partitions: int) -> None:
        futures = self._admin.create_partitions([NewPartitions(topic, partitions)])
        self._results(topic, futures, Code.INVALID_PARTITIONS)

    def _trim(self, topic: str, before: dict[int, int]) -> None:
        edges = [TopicPartition(topic, partition, offset) for partition, offset in before.items()]
        self._results(topic, self._admin.delete_records(edges))

    def _offsets(self, topic: str, partitions: int, which: Edge) -> list[int]:
        spec = OffsetSpec.earliest() if which == "start" else OffsetSpec.latest()
        level = IsolationLevel["READ_COMMITTED" if which == "stable" else "READ_UNCOMMITTED"]
        wanted = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        found = self._results(topic, self._admin.list_offsets(wanted, isolation_level=level))
        return [found[partition].offset for partition in wanted]

    def _setting(self, topic: str, name: str) -> str:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        found = self._results(topic, self._admin.describe_configs([resource]))
        return str(found[resource][name].value)

    def _results(
        self, topic: str, futures: Mapping[Any, Future[Any]], harmless: Code | None = None
    ) -> dict[Any, Any]:
        """Wait for futures, which end at the socket's timeout, unless the connection is refused."""
        while True:
            waiting = wait(futures.values(), 0.05).not_done
            self._admin.poll(0)
            if not waiting:
                break
            self._link.check()
        results = {}
        for key, future in futures.items():
            if not (error := future.exception()):
                results[key] = future.result()
            elif error.args[0].code() == KafkaError._TIMED_OUT:
                raise self._link.unreachable()
            elif harmless is None or error.args[0].code() != harmless:
                raise self._link.failure(error.args[0], f"topic {topic}")
        return results
