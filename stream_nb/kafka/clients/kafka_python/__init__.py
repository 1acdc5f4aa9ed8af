"""The adapter for kafka-python.

Where the library's public API would give a wrong result or wait for ever, the adapter reaches into
one client's parts, and never changes the library for the rest of the process. Each such place has
a note that starts with "Fault", and says what goes wrong without it.
"""

from collections.abc import Iterable

from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.base import (
    MAX_VALUE_BYTES,
    Admin,
    AssignedConsumer,
    Client,
    GroupConsumer,
    Membership,
    Producer,
    Refused,
    Unavailable,
)
from stream_nb.kafka.clients.kafka_python.admin import PyAdmin
from stream_nb.kafka.clients.kafka_python.consumers import PyAssignedConsumer, PyGroupConsumer
from stream_nb.kafka.clients.kafka_python.link import Link
from stream_nb.kafka.clients.kafka_python.producer import PyProducer


class KafkaPython(Client):
    """The client that is pure Python, and always installed."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def admin(self) -> Admin:
        return PyAdmin(Link(self._access))

    def check_broker_hosts(self) -> None:
        """Refuse a cluster whose brokers name a host that must not get the login."""
        link = Link(self._access)
        with PyAdmin(link):
            for broker in link.network.cluster.brokers():
                if refused := self._access.refusal_for(broker.host):
                    raise refused

    def stored_bytes(self, topics: Iterable[str]) -> dict[str, int]:
        try:
            with PyAdmin(Link(self._access)) as admin:
                return admin.stored_bytes(topics)
        except (Refused, Unavailable):
            return {}

    def assigned_consumer(self, group: str, *, seeks: bool = False) -> AssignedConsumer:
        return PyAssignedConsumer(Link(self._access), seeks)

    def group_consumer(self, terms: Membership) -> GroupConsumer:
        return PyGroupConsumer(Link(self._access), terms)

    def producer(
        self, transactional_id: str | None, *, timeout: float, batch_bytes: int = MAX_VALUE_BYTES
    ) -> Producer:
        return PyProducer(Link(self._access), transactional_id, timeout, batch_bytes)
