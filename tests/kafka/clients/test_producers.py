"""Writing records and transactions, on Apache Kafka, with both clients."""

import time

import pytest

from stream_nb.kafka.clients import (
    MAX_VALUE_BYTES,
    Refused,
    Unavailable,
)
from tests.kafka.clients.helpers import (
    BOTH,
    Kafka,
    column,
    numbered,
    send_and_flush,
    take,
    until,
)


def test_keys_go_to_the_partitions_that_java_chooses(stack, broker, name):
    keys = [b"key-%d" % 7**power for power in range(20)]
    one, other = (Kafka(stack, broker.bootstrap, client, name) for client in BOTH)
    topic = one.topic(5)
    lines = "".join(f"{key.decode()}\tjava\n" for key in keys)
    broker.tool("ConsoleProducer", "--topic", topic, "--property", "parse.key=true", stdin=lines)
    for kafka in (one, other):
        producer = kafka.producer()
        producer.send_many(topic, None, keys, keys)
        producer.flush()
    fetched = take(one.consumer(*[(topic, partition, 0) for partition in range(5)]), 60)
    assert len({(key, run.partition) for run in fetched for key in run.keys}) == len(keys)


def test_receipts_and_order_hold_across_batches_and_transactions(kafka):
    topic = kafka.topic(max_message_bytes=5000)
    producer, values = kafka.producer("-w", batch_bytes=5000), numbered(3000)
    receipts = []
    for _ in range(2):
        producer.begin()
        producer.send_many(topic, None, [None] * len(values), values)
        receipts.append(producer.send(topic, 0, b"last"))
        producer.commit()
    assert [receipt.offset for receipt in receipts] == [3000, 6002]
    assert column(take(kafka.consumer((topic, 0, 0)), 6002)) == [*values, b"last"] * 2


@pytest.mark.parametrize("size", [20_000, 2 * MAX_VALUE_BYTES])
@pytest.mark.parametrize("transactional", [True, False])
def test_a_record_too_large_fails_the_flush_and_the_commit(kafka, size, transactional):
    topic = kafka.topic(2, max_message_bytes=10_000)
    producer = kafka.producer("-w" if transactional else None)
    if transactional:
        producer.begin()

    def send():
        # These keys fall on different partitions, so the last record may well be delivered.
        producer.send_many(topic, None, [b"a", b"d"], [bytes(size), b"small"])
        producer.flush()

    with pytest.raises(Refused, match=r"too large.*max\.message\.bytes"):
        send()
    with pytest.raises(Refused):
        producer.commit()


def test_a_partition_that_is_not_there_fails_the_flush(kafka):
    topic, producer = kafka.topic(), kafka.producer("-w", timeout=2)
    producer.begin()
    with pytest.raises(Unavailable):
        send_and_flush(producer, topic, [b"a", b"b"], partition=3)


@pytest.mark.parametrize("cause", ["fenced", "timed out"])
@pytest.mark.parametrize("sends_more", [True, False])
def test_a_transaction_that_the_broker_ended_cannot_commit(kafka, cause, sends_more):
    topic = kafka.topic()
    producer = kafka.producer("-w", timeout=10 if cause == "fenced" else 1)
    producer.begin()
    send_and_flush(producer, topic, [b"a"])
    if cause == "fenced":
        kafka.producer("-w")
    until(lambda: kafka.admin.offsets(topic, 1, "stable") == [2])
    if sends_more:
        with pytest.raises(Unavailable):
            send_and_flush(producer, topic, [b"b", b"c"])
    with pytest.raises(Unavailable):
        producer.commit()


def test_close_commits_nothing(kafka):
    topic, producer = kafka.topic(), kafka.producer("-w")
    producer.begin()
    send_and_flush(producer, topic, [b"a"])
    producer.close()
    assert kafka.admin.offsets(topic, 1, "stable") == [0]


def test_records_keep_the_times_and_headers_that_they_are_given(kafka):
    topic = kafka.topic()
    producer = kafka.producer()
    now = int(time.time() * 1000)
    headers = [[("a", b"1")], None, [("b", None)]]
    producer.send_many(topic, 0, [None] * 3, numbered(3), headers, [now - 9000, now - 20_000, -1])
    producer.flush()
    [fetched] = take(kafka.consumer((topic, 0, 0)), 3)
    assert fetched.timestamps[:2] == [now - 9000, now - 20_000]
    assert fetched.timestamps[2] >= now
    assert list(fetched.headers) == headers
    assert fetched.part(slice(1, 3)).headers[1] == [("b", None)]
