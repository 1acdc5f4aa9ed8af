from collections.abc import Callable
from functools import partial
from typing import Any

from kafka import IsolationLevel, KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResourceType, NewPartitions
from kafka.protocol.admin import DescribeConfigsRequest

from stream_nb.kafka.clients.base import Edge, Topic
from stream_nb.kafka.clients.failures import ANSWER_SECONDS, Code, close_quietly, ms, within
from stream_nb.kafka.clients.kafka_python.link import Link
from stream_nb.kafka.clients.topics import PatientAdmin


class PyAdmin(PatientAdmin):
    def __init__(self, link: Link) -> None:
        self._link = link
        self._admin = link.open(KafkaAdminClient, {"request_timeout_ms": ms(ANSWER_SECONDS)})

    def close(self) -> None:
        close_quietly(self._admin.close)

    def _describe(self, topics: list[str]) -> dict[str, Topic]:
        found = self._ask(", ".join(topics), lambda: self._admin.describe_topics(topics))
        return {
            topic["name"]: Topic(str(topic["topic_id"]), len(topic["partitions"]))
            for topic in found
            if self._succeeded(topic["name"], topic, Code.UNKNOWN_TOPIC)
        }

    def _create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        wanted = {topic: {"num_partitions": partitions, "configs": config}}
        answer = self._ask(topic, lambda: self._admin.create_topics(wanted, raise_errors=False))
        self._succeeded(topic, answer["topics"][0], Code.TOPIC_EXISTS)

    def _grow(self, topic: str, partitions: int) -> None:
        wanted = {topic: NewPartitions(partitions)}
        answer = self._ask(topic, lambda: self._admin.create_partitions(wanted, raise_errors=False))
        self._succeeded(topic, answer.results[0].to_dict(), Code.INVALID_PARTITIONS)

    def _trim(self, topic: str, before: dict[int, int]) -> None:
        # For several partitions at once, the library's error would not carry the broker's code.
        for partition, offset in before.items():
            self._ask(
                topic,
                partial(self._admin.delete_records, {TopicPartition(topic, partition): offset}),
            )

    def _offsets(self, topic: str, partitions: int, which: Edge) -> list[int]:
        self._describe([topic])  # Otherwise a forbidden topic is reported as an unknown one.
        spec = OffsetSpec.EARLIEST if which == "start" else OffsetSpec.LATEST
        level = IsolationLevel["READ_COMMITTED" if which == "stable" else "READ_UNCOMMITTED"]
        wanted = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        found = self._ask(topic, lambda: self._admin.list_partition_offsets(wanted, level))
        return [found[partition].offset for partition in wanted]

    def _setting(self, topic: str, name: str) -> str:
        # describe_configs() drops the broker's error.
        request = DescribeConfigsRequest(resources=[(ConfigResourceType.TOPIC, topic, [name])])
        network = self._link.network
        [result] = self._ask(topic, lambda: network.run(network.send, request)).results
        self._succeeded(topic, result.to_dict())
        return str(result.configs[0].value)

    def _ask(self, topic: str, call: Callable[[], Any]) -> Any:
        with self._link.translating(f"topic {topic}"):
            return within(ANSWER_SECONDS, call)

    def _succeeded(self, topic: str, result: dict[str, Any], harmless: Code | None = None) -> bool:
        code = result["error_code"]
        if code and code != harmless:
            error = errors.for_code(code)(result.get("error_message") or topic)
            raise self._link.failure(error, f"topic {topic}")
        return not code
