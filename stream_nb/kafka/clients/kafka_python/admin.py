"""Administering topics and groups with kafka-python."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from kafka import IsolationLevel, KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import AlterConfigOp, ConfigResourceType, NewPartitions
from kafka.protocol.admin import DescribeConfigsRequest, IncrementalAlterConfigsRequest

from stream_nb.kafka.clients.base import Edge, Member, Topic
from stream_nb.kafka.clients.failures import ANSWER_SECONDS, Code, close_quietly, ms, within
from stream_nb.kafka.clients.kafka_python.link import Link
from stream_nb.kafka.clients.patient_admin import NO_TOPIC_ID, PatientAdmin


class PyAdmin(PatientAdmin):
    """An admin client that gives each attempt a deadline, since the library's have none."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._admin = link.open(KafkaAdminClient, {"request_timeout_ms": ms(ANSWER_SECONDS)})

    def close(self) -> None:
        close_quietly(self._admin.close)

    def stored_bytes(self, topics: Iterable[str]) -> dict[str, int]:
        """Each topic's size on disk, taking the largest replica of each partition."""
        wanted = {name: list(range(t.partitions)) for name, t in self.describe(topics).items()}
        brokers = self._ask("topic sizes", lambda: self._admin.describe_log_dirs(wanted))
        folders = [folder for broker in brokers for folder in broker["log_dirs"]]
        largest: Counter[tuple[str, int]] = Counter()
        for topic in (topic for folder in folders for topic in folder["topics"]):
            for replica in topic["partitions"]:
                place = topic["name"], replica["partition_index"]
                largest[place] = max(largest[place], replica["partition_size"])
        sizes: Counter[str] = Counter()
        for (name, _), size in largest.items():
            sizes[name] += size
        return dict(sizes)

    def _describe(self, topics: list[str]) -> dict[str, Topic]:
        answer = self._ask(
            f"topic {', '.join(topics)}", lambda: self._admin.describe_topics(topics)
        )
        return {
            topic["name"]: Topic(
                str(topic.get("topic_id") or NO_TOPIC_ID), len(topic["partitions"])
            )
            for topic in answer
            if self._succeeded(f"topic {topic['name']}", topic, Code.UNKNOWN_TOPIC)
        }

    def _create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        subject = f"topic {topic}"
        wanted = {topic: {"num_partitions": partitions, "configs": config}}
        answer = self._ask(subject, lambda: self._admin.create_topics(wanted, raise_errors=False))
        self._succeeded(subject, answer["topics"][0], Code.TOPIC_EXISTS)

    def _grow(self, topic: str, partitions: int) -> None:
        subject = f"topic {topic}"
        wanted = {topic: NewPartitions(partitions)}
        answer = self._ask(
            subject, lambda: self._admin.create_partitions(wanted, raise_errors=False)
        )
        self._succeeded(subject, answer.results[0].to_dict(), Code.INVALID_PARTITIONS)

    def _delete(self, topic: str) -> None:
        subject = f"topic {topic}"
        answer = self._ask(subject, lambda: self._admin.delete_topics([topic], raise_errors=False))
        self._succeeded(subject, answer["topics"][0], Code.UNKNOWN_TOPIC)

    def _trim(self, topic: str, before: dict[int, int]) -> None:
        # For several partitions at once, the library's error would not carry the broker's code.
        for partition, offset in before.items():
            edge = {TopicPartition(topic, partition): offset}
            self._ask(f"topic {topic}", partial(self._admin.delete_records, edge))

    def _offsets(self, topic: str, partitions: int, which: Edge) -> list[int]:
        self._describe([topic])  # Otherwise a forbidden topic is reported as an unknown one.
        spec = OffsetSpec.EARLIEST if which == "start" else OffsetSpec.LATEST
        level = IsolationLevel["READ_COMMITTED" if which == "stable" else "READ_UNCOMMITTED"]
        wanted = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        edges = self._ask(
            f"topic {topic}", lambda: self._admin.list_partition_offsets(wanted, level)
        )
        return [edges[partition].offset for partition in wanted]

    def _settings(self, topic: str) -> dict[str, str]:
        return self._configs(ConfigResourceType.TOPIC, topic, None)

    def _configure(self, topic: str, config: dict[str, str]) -> None:
        subject = f"topic {topic}"
        changes = [(name, AlterConfigOp.SET, value) for name, value in config.items()]
        resource = ConfigResourceType.TOPIC, topic, changes
        request = IncrementalAlterConfigsRequest(resources=[resource], validate_only=False)
        self._succeeded(subject, self._send(subject, request).responses[0].to_dict())

    def _brokers(self) -> list[int]:
        return [broker.node_id for broker in self._link.network.cluster.brokers()]

    def _broker_settings(self, broker: int) -> dict[str, str]:
        return self._configs(ConfigResourceType.BROKER, str(broker), broker)

    def _members(self, group: str) -> list[Member]:
        subject = f"group {group}"
        answer = self._ask(subject, lambda: self._admin.describe_groups([group]))[group]
        if answer["error"]:
            # The library keeps only the error's words, which begin with "[Error 69]".
            code = int(answer["error"].removeprefix("[Error ").partition("]")[0])
            self._succeeded(subject, {"error_code": code}, Code.UNKNOWN_GROUP)
        return [_member(member) for member in answer["members"]]

    def _delete_group(self, group: str) -> None:
        subject = f"group {group}"
        outcome = self._ask(subject, lambda: self._admin.delete_groups([group]))[group]
        if outcome != "OK":  # Otherwise it is the name of an error's class.
            code = getattr(errors, outcome).errno
            self._succeeded(subject, {"error_code": code}, Code.UNKNOWN_GROUP)

    def _configs(self, kind: Any, name: str, broker: int | None) -> dict[str, str]:
        subject = f"{kind.name.lower()} {name}"
        request = DescribeConfigsRequest(resources=[(kind, name, None)])
        [result] = self._send(subject, request, broker).results
        self._succeeded(subject, result.to_dict())
        return {config.name: str(config.value) for config in result.configs}

    def _send(self, subject: str, request: Any, broker: int | None = None) -> Any:
        """Send a request about configs.

        Fault: the library's methods for those drop the broker's error code, so that a topic that is
        missing or forbidden seems to have no configs.
        """
        network = self._link.network
        return self._ask(subject, lambda: network.run(network.send, request, broker))

    def _ask(self, subject: str, call: Callable[[], Any]) -> Any:
        with self._link.translating(subject):
            return within(ANSWER_SECONDS, call)

    def _succeeded(
        self, subject: str, result: dict[str, Any], harmless: Code | None = None
    ) -> bool:
        """Whether a result has no error. Any error but the `harmless` one is raised."""
        code = result["error_code"]
        if code and code != harmless:
            error = errors.for_code(code)(result.get("error_message") or subject)
            raise self._link.failure(error, subject)
        return not code


def _member(described: dict[str, Any]) -> Member:
    # A member that is still joining has no assignment.
    assignment = described["member_assignment"] or {"assigned_partitions": []}
    topics = assignment["assigned_partitions"]
    return Member(
        name=described.get("group_instance_id") or described["member_id"],
        host=described["client_host"].lstrip("/"),
        places=tuple(sorted((topic["topic"], p) for topic in topics for p in topic["partitions"])),
    )
