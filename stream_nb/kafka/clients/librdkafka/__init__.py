"""The adapter for confluent-kafka."""

from collections.abc import Iterable
from dataclasses import replace

from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.base import (
    MAX_VALUE_BYTES,
    Admin,
    AssignedConsumer,
    Client,
    GroupConsumer,
    Membership,
    Producer,
)
from stream_nb.kafka.clients.librdkafka.admin import RdAdmin
from stream_nb.kafka.clients.librdkafka.consumers import RdAssignedConsumer, RdGroupConsumer
from stream_nb.kafka.clients.librdkafka.link import Link
from stream_nb.kafka.clients.librdkafka.writer import RdProducer


class Librdkafka(Client):
    def __init__(self, access: Access) -> None:
        self._access = access

    def admin(self) -> Admin:
        return RdAdmin(Link(self._access))

    def stored_bytes(self, topics: Iterable[str]) -> dict[str, int]:
        # librdkafka has no such request, and kafka-python would not know its properties.
        from stream_nb.kafka.clients.kafka_python import KafkaPython

        return KafkaPython(replace(self._access, properties={})).stored_bytes(topics)

    def assigned_consumer(self, group: str) -> AssignedConsumer:
        return RdAssignedConsumer(Link(self._access), group)

    def group_consumer(self, terms: Membership) -> GroupConsumer:
        return RdGroupConsumer(Link(self._access), terms)

    def producer(
        self, transactional_id: str | None, *, timeout: float, batch_bytes: int = MAX_VALUE_BYTES
    ) -> Producer:
        return RdProducer(Link(self._access), transactional_id, timeout, batch_bytes)
