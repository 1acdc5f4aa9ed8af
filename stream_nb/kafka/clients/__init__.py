"""Thin adapters that make kafka-python and librdkafka behave alike.

`connect` gives a Client, and base.py says what that promises. Each library has a folder, in which a
Link opens one of its clients and translates its errors.
"""

from importlib.util import find_spec

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.base import (
    MAX_VALUE_BYTES,
    Admin,
    AssignedConsumer,
    Client,
    Fenced,
    Fetched,
    Generation,
    GroupConsumer,
    Headers,
    LoginRefused,
    Member,
    Membership,
    NameTaken,
    OutOfRange,
    Place,
    Producer,
    Receipt,
    Refused,
    Topic,
    TopicRefused,
    Unavailable,
)
from stream_nb.settings import ClusterSettings

__all__ = [
    "MAX_VALUE_BYTES",
    "Admin",
    "AssignedConsumer",
    "Client",
    "Fenced",
    "Fetched",
    "Generation",
    "GroupConsumer",
    "Headers",
    "LoginRefused",
    "Member",
    "Membership",
    "NameTaken",
    "OutOfRange",
    "Place",
    "Producer",
    "Receipt",
    "Refused",
    "Topic",
    "TopicRefused",
    "Unavailable",
    "connect",
]


def connect(settings: ClusterSettings) -> Client:
    """Choose a client and check its settings. Nothing is sent yet."""
    access = Access.of(settings)
    if settings.client != "kafka-python" and find_spec("confluent_kafka"):
        from stream_nb.kafka.clients.librdkafka import Librdkafka

        return Librdkafka(access)
    if settings.client == "librdkafka":
        raise SettingsError(
            "librdkafka is not installed: install stream-nb[fast], or use --client kafka-python"
        )
    from stream_nb.kafka.clients.kafka_python import KafkaPython

    return KafkaPython(access)
