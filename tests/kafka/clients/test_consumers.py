"""Reading records, on Apache Kafka, with both clients."""

import time

import pytest

from stream_nb.kafka.clients import (
    MAX_VALUE_BYTES,
    OutOfRange,
)
from tests.kafka.clients.helpers import (
    Kafka,
    column,
    numbered,
    send_and_flush,
    take,
    until,
)


def test_records_come_back_as_columns_by_partition(kafka):
    one, other = kafka.topic(2), kafka.topic(1, "-other")
    producer, start = kafka.producer(), time.time() * 1000
    producer.send_many(one, 1, [b"k", None, b"", None], [b"a", b"", None, None])
    producer.send_many(one, 0, [], [])
    producer.send(other, 0, b"b", b"key")
    producer.flush()
    fetched = take(kafka.consumer((one, 0, 0), (one, 1, 0), (other, 0, 0)), 5, timeout=0)
    fetched.sort(key=lambda run: run.topic)
    assert {(run.topic, run.partition) for run in fetched} == {(one, 1), (other, 0)}
    assert column(fetched, "offsets") == [0, 1, 2, 3, 0]
    assert column(fetched, "keys") == [b"k", None, b"", None, b"key"]
    assert column(fetched) == [b"a", b"", None, None, b"b"]
    assert all(start - 1 <= at <= time.time() * 1000 + 1 for at in column(fetched, "timestamps"))
    assert column(fetched, "headers") == [None] * 5


def test_position_passes_markers_and_aborted_records_but_no_unread_one(kafka):
    topic, producer = kafka.topic(), kafka.producer("-w")
    for values in ([b"a", b"b"], [b"c"]):
        producer.begin()
        producer.send_many(topic, 0, [None] * len(values), values)
        producer.commit()
    producer.begin()
    send_and_flush(producer, topic, [b"aborted"] * 2)
    assert kafka.admin.offsets(topic, 1, "stable") == [5]
    assert kafka.admin.offsets(topic, 1, "end") == [7]
    kafka.producer("-w")
    consumer = kafka.consumer((topic, 0, 0))
    assert consumer.position(topic, 0) == 0
    for value, offset, next_record in [(b"a", 0, 1), (b"b", 1, 3), (b"c", 3, 8)]:
        [run] = take(consumer, 1, limit=1)
        assert (list(run.values), list(run.offsets)) == ([value], [offset])
        assert offset < consumer.position(topic, 0) <= next_record
    until(lambda: not consumer.poll(10, 0.05) and consumer.position(topic, 0) == 8)
    assert kafka.admin.offsets(topic, 1, "end") == [8]
    consumer.follow(topic, 0, 1)
    assert column(take(consumer, 2), "offsets") == [1, 3]


def test_follow_seeks_and_drop_stops(kafka):
    topic = kafka.topic(2)
    kafka.fill(topic, {0: numbered(100), 1: numbered(100)})
    consumer = kafka.consumer((topic, 0, 90), (topic, 0, 50))
    for offset in (50, 10, 70, 70, 0):
        consumer.follow(topic, 0, offset)
        assert consumer.position(topic, 0) == offset
        assert column(take(consumer, 1, limit=1), "offsets") == [offset]
    consumer.drop(topic, 0)
    assert consumer.poll(10, 0.05) == []
    consumer.follow(topic, 1, 98)
    assert [(run.partition, list(run.offsets)) for run in take(consumer, 2)] == [(1, [98, 99])]


@pytest.mark.parametrize("offset", [2, 50])
def test_an_offset_out_of_range_is_never_reset_and_loses_nothing_else(kafka, offset):
    topic = kafka.topic(2)
    kafka.fill(topic, {0: numbered(3), 1: numbered(10)})
    kafka.admin.trim(topic, {1: 8})
    consumer, fetched = kafka.consumer((topic, 0, 0), (topic, 1, offset)), []
    with pytest.raises(OutOfRange) as raised:
        until(lambda: fetched.extend(consumer.poll(10, 0.05)))
    assert (raised.value.topic, raised.value.partition) == (topic, 1)
    consumer.follow(topic, 1, 8)
    fetched += take(consumer, 5 - len(column(fetched)))
    assert sorted(column(fetched)) == [b"0", b"1", b"2", b"8", b"9"]


def test_the_largest_records_pass_a_full_queue_and_polls_stay_bounded(kafka):
    topic, count = kafka.topic(), 150
    kafka.fill(topic, {0: [bytes(MAX_VALUE_BYTES)] * count})
    consumer = kafka.consumer((topic, 0, 0))
    fetched = consumer.poll(1, 0)
    time.sleep(0.5)
    fetched += take(consumer, count)
    assert column(fetched, "offsets") == list(range(count))
    assert max(len(run.values) for run in fetched) <= 64


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_topics_are_read(stack, broker, kafka, client, name, codec):
    topic, values = kafka.topic(), [b"again and " * 50] * 20
    properties = {"compression.type": codec}
    Kafka(stack, broker.bootstrap, client, name, client_property=properties).fill(
        topic, {0: values}
    )
    assert column(take(kafka.consumer((topic, 0, 0)), 20)) == values
