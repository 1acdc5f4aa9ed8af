"""The adapter for kafka-python reaches into the library. An upgrade that moves a part fails here.

Most of these names are replaced rather than read, so their loss would raise no error of its own.
"""

import re
from functools import reduce
from pathlib import Path

import pytest
from kafka import KafkaConsumer, KafkaProducer
from kafka.net.manager import KafkaConnectionManager
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.record.default_records import DefaultRecordBatch

from stream_nb.kafka.clients import kafka_python

OF_CONSUMER = [
    "_subscription.position",
    "_fetcher.PartitionRecords",
    "_coordinator.poll",
    "_coordinator.is_dynamic_member",
    "_coordinator._offset_fetch_futures",
    "_coordinator._assignment_snapshot",
    "_coordinator._metadata_snapshot",
]
OF_PRODUCER = [
    "_closed",
    "_transaction_manager.last_error",
    "_accumulator._tp_lock",
    "_accumulator._batches",
    "_accumulator._incomplete",
    "_sender._can_split",
]
OF_CLASSES = [
    (KafkaConnectionManager, "bootstrap"),
    (KafkaConnectionManager, "get_connection"),
    (KafkaConnectionManager, "send"),
    (KafkaConnectionManager, "_connect"),
    (KafkaConnectionManager, "_build_transport"),
    (KafkaTCPTransport, "_sock_recv"),
    (KafkaSSLTransport, "_sock_recv"),
    (KafkaTCPTransport(None, None), "_sock"),
    (DefaultRecordBatch, "_read_msg"),
    (DefaultRecordBatch, "_buffer"),
]


@pytest.mark.parametrize(
    ("kind", "paths"), [(KafkaConsumer, OF_CONSUMER), (KafkaProducer, OF_PRODUCER)]
)
def test_the_parts_of_a_plain_client_exist(broker, name, kind, paths):
    identity = {"group_id": name} if kind is KafkaConsumer else {"transactional_id": name}
    client = kind(bootstrap_servers=broker.bootstrap, **identity)
    try:
        for path in paths:
            reduce(getattr, path.split("."), client)
    finally:
        client.close()


def test_the_methods_that_are_overridden_exist():
    assert [name for owner, name in OF_CLASSES if not hasattr(owner, name)] == []


def test_these_lists_have_every_private_name_that_the_adapter_uses():
    source = "".join(map(Path.read_text, Path(kafka_python.__file__).parent.glob("*.py")))
    used = set(re.findall(r"(?<!\bself)\.(_[a-z]\w*)", source))
    listed = {name for path in OF_CONSUMER + OF_PRODUCER for name in path.split(".")}
    assert used - listed - {name for _, name in OF_CLASSES} == set()
    assert len(used) > 10
