"""Choosing a client, and reaching a cluster, on Apache Kafka, with both clients."""

import subprocess
import sys

import pytest

from stream_nb.errors import SettingsError
from stream_nb.kafka import clients
from stream_nb.kafka.clients import (
    Unavailable,
    connect,
)
from stream_nb.settings import ClusterSettings
from tests.kafka.broker import free_ports
from tests.kafka.clients.helpers import (
    Kafka,
)


def test_librdkafka_is_the_default_and_only_the_chosen_library_is_imported():
    code = """if True:
        import sys
        from stream_nb.kafka.clients import connect
        from stream_nb.settings import ClusterSettings
        assert not {"kafka", "confluent_kafka"} & set(sys.modules)
        connect(ClusterSettings(bootstrap="127.0.0.1:1"))
        assert {"kafka", "confluent_kafka"} & set(sys.modules) == {"confluent_kafka"}
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_without_librdkafka_the_default_is_kafka_python(monkeypatch):
    monkeypatch.setattr(clients, "find_spec", lambda _: None)
    assert type(connect(ClusterSettings(bootstrap="127.0.0.1:1"))).__name__ == "KafkaPython"
    with pytest.raises(SettingsError, match=r"stream-nb\[fast\]"):
        connect(ClusterSettings(bootstrap="127.0.0.1:1", client="librdkafka"))


@pytest.mark.parametrize("bootstrap", [None, "", "127.0.0.1:port", "127.0.0.1:99999", "a b"])
def test_a_bad_address_is_refused(bootstrap):
    with pytest.raises(SettingsError, match="--bootstrap"):
        connect(ClusterSettings(bootstrap=bootstrap))


def test_an_unreachable_broker_is_named_and_nothing_is_printed(stack, client, name, capfd, caplog):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(Unavailable, match=f"{address}: check --bootstrap"):
        Kafka(stack, address, client, name).admin.describe([name])
    assert capfd.readouterr() == ("", "")
    assert not caplog.records
