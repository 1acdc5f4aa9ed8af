"""Brokers that freeze or die, on Apache Kafka, with both clients."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from stream_nb.kafka.clients import (
    MAX_VALUE_BYTES,
    Unavailable,
)
from tests.kafka.broker import Cluster
from tests.kafka.clients.helpers import (
    BOTH,
    Kafka,
    send_and_flush,
    settle,
    take,
    until,
)


def test_no_call_waits_for_ever_on_a_frozen_broker(java, stack, name):
    def prepare(client):
        kafka = Kafka(stack, cluster.bootstrap, client, f"{name}-{client}")
        topic, member = kafka.topic(), kafka.member()
        [generation] = settle(member, partitions=1)
        consumer = kafka.consumer((topic, 0, 0))
        producers = [kafka.producer(f"-{number}", timeout=3) for number in range(4)]
        for producer in producers:
            producer.begin()
        send_and_flush(producers[0], topic, [b"a"])
        flood = [bytes(MAX_VALUE_BYTES)] * 100
        failing = [
            producers[0].commit,
            lambda: send_and_flush(producers[1], topic, [b"a", b"b"]),
            lambda: producers[2].send_offsets({(topic, 0): (1, "")}, generation),
            lambda: producers[3].send_many(topic, 0, [None] * 100, flood),
            lambda: kafka.admin.describe([topic]),
        ]
        return failing, member, consumer, topic

    cluster = stack.enter_context(Cluster())
    pool = stack.enter_context(ThreadPoolExecutor(10))
    prepared = list(pool.map(prepare, BOTH))
    cluster.pause(0)
    calls = [pool.submit(call) for failing, *_ in prepared for call in failing]
    for _, member, consumer, topic in prepared:
        assert member.committed([(topic, 0)]) is None
        assert member.poll(1, 0.1) == consumer.poll(1, 0.1) == []
    assert [type(call.exception(60)) for call in calls] == [Unavailable] * 10


@pytest.mark.slow
def test_losing_any_of_three_brokers_is_never_mistaken_for_a_taken_name(java, stack, client, name):
    cluster = stack.enter_context(Cluster(3))
    kafka = Kafka(stack, cluster.bootstrap, client, name)
    topic = kafka.topic(3)
    consumer = kafka.consumer(*[(topic, partition, 0) for partition in range(3)])

    def write():
        with suppress(Unavailable), kafka.client.producer(name, timeout=6) as producer:
            producer.begin()
            for partition in range(3):
                producer.send(topic, partition, b"a")
            producer.commit()
            return True

    for node in cluster.nodes:
        with kafka.member(session_timeout=3) as member:
            settle(member, partitions=3)
            cluster.kill(node)
            until(write, 90)
            take(consumer, 3)
            time.sleep(2)
            with suppress(Unavailable):
                member.poll(1, 0.5)
                settle(member, partitions=3)
        cluster.start(node)
