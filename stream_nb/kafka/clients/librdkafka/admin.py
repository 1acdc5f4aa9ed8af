"""Administering topics and groups with librdkafka."""

from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import Any
from uuid import UUID

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from stream_nb.kafka.clients.base import Edge, Member, Topic
from stream_nb.kafka.clients.failures import ANSWER_SECONDS, Code, close_quietly
from stream_nb.kafka.clients.librdkafka.link import Link
from stream_nb.kafka.clients.patient_admin import PatientAdmin


class RdAdmin(PatientAdmin):
    """Single attempts. The library answers each with futures, which end at the socket's timeout."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._admin = link.open(AdminClient, {"socket.timeout.ms": ANSWER_SECONDS * 1000})

    def close(self) -> None:
        # The library closes a handle when its last reference goes.
        close_quietly(lambda: delattr(self, "_admin"))

    def _describe(self, topics: list[str]) -> dict[str, Topic]:
        described = {}
        for name, future in self._admin.describe_topics(TopicCollection(topics)).items():
            if topic := self._results(f"topic {name}", {name: future}, Code.UNKNOWN_TOPIC).get(
                name
            ):
                high = topic.topic_id.get_most_significant_bits() % 2**64
                low = topic.topic_id.get_least_significant_bits() % 2**64
                described[name] = Topic(str(UUID(int=high << 64 | low)), len(topic.partitions))
        return described

    def _create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        futures = self._admin.create_topics([NewTopic(topic, partitions, config=config)])
        self._results(f"topic {topic}", futures, Code.TOPIC_EXISTS)

    def _grow(self, topic: str, partitions: int) -> None:
        futures = self._admin.create_partitions([NewPartitions(topic, partitions)])
        self._results(f"topic {topic}", futures, Code.INVALID_PARTITIONS)

    def _delete(self, topic: str) -> None:
        self._results(f"topic {topic}", self._admin.delete_topics([topic]), Code.UNKNOWN_TOPIC)

    def _trim(self, topic: str, before: dict[int, int]) -> None:
        edges = [TopicPartition(topic, partition, offset) for partition, offset in before.items()]
        self._results(f"topic {topic}", self._admin.delete_records(edges))

    def _offsets(self, topic: str, partitions: int, which: Edge) -> list[int]:
        spec = OffsetSpec.earliest() if which == "start" else OffsetSpec.latest()
        level = IsolationLevel["READ_COMMITTED" if which == "stable" else "READ_UNCOMMITTED"]
        wanted = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        futures = self._admin.list_offsets(wanted, isolation_level=level)
        edges = self._results(f"topic {topic}", futures)
        return [edges[partition].offset for partition in wanted]

    def _settings(self, topic: str) -> dict[str, str]:
        return self._configs(ResourceType.TOPIC, topic)

    def _configure(self, topic: str, config: dict[str, str]) -> None:
        changes = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in config.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=changes)
        self._results(f"topic {topic}", self._admin.incremental_alter_configs([resource]))

    def _brokers(self) -> list[int]:
        [cluster] = self._results("the cluster", {None: self._admin.describe_cluster()}).values()
        return [node.id for node in cluster.nodes]

    def _broker_settings(self, broker: int) -> dict[str, str]:
        return self._configs(ResourceType.BROKER, str(broker))

    def _members(self, group: str) -> list[Member]:
        futures = self._admin.describe_consumer_groups([group])
        described = self._results(f"group {group}", futures, Code.UNKNOWN_GROUP)
        return [_member(member) for one in described.values() for member in one.members]

    def _delete_group(self, group: str) -> None:
        futures = self._admin.delete_consumer_groups([group])
        self._results(f"group {group}", futures, Code.UNKNOWN_GROUP)

    def _configs(self, kind: ResourceType, name: str) -> dict[str, str]:
        futures = self._admin.describe_configs([ConfigResource(kind, name)])
        [configs] = self._results(f"{kind.name.lower()} {name}", futures).values()
        return {key: str(config.value) for key, config in configs.items()}

    def _results(
        self, subject: str, futures: Mapping[Any, Future[Any]], harmless: Code | None = None
    ) -> dict[Any, Any]:
        """Wait for futures, and raise their errors. One with the `harmless` error is left out."""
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
                raise self._link.failure(error.args[0], subject)
        return results


def _member(described: Any) -> Member:
    assigned = described.assignment.topic_partitions
    return Member(
        name=described.group_instance_id or described.member_id,
        host=described.host.lstrip("/"),
        places=tuple(sorted((at.topic, at.partition) for at in assigned)),
    )
