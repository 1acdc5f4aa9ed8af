"""The adapter for kafka-python. Its traps can be avoided only by reaching into its parts."""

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
from stream_nb.kafka.clients.kafka_python.admin import PyAdmin
from stream_nb.kafka.clients.kafka_python.consumers import PyAssignedConsumer, PyGroupConsumer
from stream_nb.kafka.clients.kafka_python.link import Link
from stream_nb.kafka.clients.kafka_python.writer import PyProducer


class KafkaPython(Client):
    def __init__(self, access: Access) -> None:
        self._access = access

    def admin(self) -> Admin:
        return PyAdmin(Link(self._access))

    def reader(self, group: str) -> AssignedConsumer:
        return PyAssignedConsumer(Link(self._access))

    def member(self, terms: Membership) -> GroupConsumer:
        return PyGroupConsumer(Link(self._access), terms)

    def writer(
        self, transactional_id: str | None, *, timeout: float, batch_bytes: int = MAX_VALUE_BYTES
    ) -> Producer:
        return PyProducer(Link(self._access), transactional_id, timeout, batch_bytes)
