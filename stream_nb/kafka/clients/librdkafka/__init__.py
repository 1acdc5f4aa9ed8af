"""The adapter for confluent-kafka."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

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
from stream_nb.kafka.clients.librdkafka.producer import RdProducer

if TYPE_CHECKING:
    from stream_nb.kafka.clients.kafka_python import KafkaPython


class Librdkafka(Client):
    """The faster client, which the extra `fast` installs."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._hosts_are_safe = not access.local_only

    def admin(self) -> Admin:
        return RdAdmin(self._link())

    def stored_bytes(self, topics: Iterable[str]) -> dict[str, int]:
        return self._kafka_python().stored_bytes(topics)

    def assigned_consumer(self, group: str, *, seeks: bool = False) -> AssignedConsumer:
        return RdAssignedConsumer(self._link(), group, seeks)

    def group_consumer(self, terms: Membership) -> GroupConsumer:
        return RdGroupConsumer(self._link(), terms)

    def producer(
        self, transactional_id: str | None, *, timeout: float, batch_bytes: int = MAX_VALUE_BYTES
    ) -> Producer:
        return RdProducer(self._link(), transactional_id, timeout, batch_bytes)

    def _link(self) -> Link:
        if not self._hosts_are_safe:
            # librdkafka logs in to the hosts that a broker names before we could look at them.
            self._kafka_python().check_broker_hosts()
            self._hosts_are_safe = True
        return Link(self._access)

    def _kafka_python(self) -> "KafkaPython":
        """The other client, for what this one cannot do. It would not know our properties."""
        from stream_nb.kafka.clients.kafka_python import KafkaPython

        return KafkaPython(replace(self._access, properties={}))
