"""The adapter for kafka-python. Its traps can be avoided only by reaching into its parts."""

from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.base import (
    MAX_VALUE_BYTES,
    Admin,
    Client,
    Member,
    Membership,
    Reader,
    Writer,
)
from stream_nb.kafka.clients.kafka_python.admin import PyAdmin
from stream_nb.kafka.clients.kafka_python.consumers import PyMember, PyReader
from stream_nb.kafka.clients.kafka_python.link import Link
from stream_nb.kafka.clients.kafka_python.writer import PyWriter


class KafkaPython(Client):
    def __init__(self, access: Access) -> None:
        self._access = access

    def admin(self) -> Admin:
        return PyAdmin(Link(self._access))

    def reader(self, group: str) -> Reader:
        return PyReader(Link(self._access))

    def member(self, terms: Membership) -> Member:
        return PyMember(Link(self._access), terms)

    def writer(
        self, transactional_id: str | None, *, timeout: float, batch_bytes: int = MAX_VALUE_BYTES
    ) -> Writer:
        return PyWriter(Link(self._access), transactional_id, timeout, batch_bytes)
