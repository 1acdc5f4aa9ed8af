"""The faults of kafka-python that the adapter works round, shown on the library alone.

When one of these tests fails, the library has been mended, and the adapter's patch can go.
"""

import gc
import inspect
import socket
import warnings
from contextlib import closing
from unittest.mock import patch

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.net.inet import create_connection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaTCPTransport

from stream_nb.kafka.clients.kafka_python.network import keep_last_words
from stream_nb.kafka.clients.kafka_python.sockets import EventLoop
from tests.kafka.clients.helpers import column, take, until


class Latin1(str):
    """A header's name as a program in C might write it."""

    def encode(self, *_):
        return super().encode("latin-1")


@pytest.fixture
def client():
    return "kafka-python"


@pytest.fixture
def plain(stack, broker):
    """Opens one of the library's clients, with no adapter."""
    return lambda kind, **config: stack.enter_context(
        closing(kind(bootstrap_servers=broker.bootstrap, **config))
    )


def test_a_header_name_that_is_not_utf8_stops_a_plain_consumer_even_beside_ours(kafka, plain):
    topic = kafka.topic()
    producer = kafka.producer()
    producer.send_many(topic, 0, [None], [b"a"], [[(Latin1("café"), b"v")]])
    producer.flush()
    assert column(take(kafka.consumer((topic, 0, 0)), 1), "headers") == [[("caf\ufffd", b"v")]]
    consumer = plain(KafkaConsumer, auto_offset_reset="earliest")
    consumer.assign([TopicPartition(topic, 0)])
    with pytest.raises(errors.CorruptRecordError, match="UnicodeDecodeError"):
        until(lambda: consumer.poll(50))


def test_send_refuses_a_record_of_nulls_and_a_header_with_no_value(kafka, plain):
    topic = kafka.topic()
    producer = plain(KafkaProducer)
    with pytest.raises(ValueError, match="key or value"):
        producer.send(topic, None, None)
    with pytest.raises(TypeError, match="headers"):
        producer.send(topic, b"a", headers=[("trace", None)])


def test_close_flushes_first_and_stays_open_if_that_times_out(kafka, plain):
    topic = kafka.topic()
    producer = plain(KafkaProducer)
    stalled = patch.object(producer, "flush", side_effect=errors.KafkaTimeoutError)
    with stalled, pytest.raises(errors.KafkaTimeoutError):
        producer.close(timeout=0)
    assert producer.send(topic, b"a").get(30).offset == 0


def test_a_missing_topic_seems_to_have_no_configs(kafka, plain, name):
    configs = plain(KafkaAdminClient).describe_configs([ConfigResource("topic", name)])
    assert configs == {"topic": {name: {}}}


def test_the_steps_of_a_transaction_take_no_timeout():
    steps = KafkaProducer.send_offsets_to_transaction, KafkaProducer.commit_transaction
    parameters = [list(inspect.signature(step).parameters) for step in steps]
    assert parameters == [["self", "offsets", "group_metadata"], ["self"]]


def test_the_setting_against_creating_topics_is_not_passed_on():
    with closing(NetworkSelector()) as net:
        manager = KafkaConnectionManager(net, allow_auto_create_topics=False)
        assert manager.cluster.config["allow_auto_create_topics"] is True


def test_a_socket_that_fails_to_connect_is_left_open():
    def sockets_left_open(connect):
        gc.collect()
        with warnings.catch_warnings(record=True, action="always") as caught:
            with socket.socket() as deaf, closing(EventLoop()) as loop:
                deaf.bind(("127.0.0.1", 0))
                with pytest.raises(errors.KafkaConnectionError, match="ECONNREFUSED"):
                    loop.run(connect, loop, *deaf.getsockname())
            gc.collect()
        return [warning.category for warning in caught].count(ResourceWarning)

    assert sockets_left_open(create_connection) == 1
    assert sockets_left_open(EventLoop.connect) == 0


def test_bytes_that_arrive_with_a_hang_up_come_as_an_error():
    def first_read(mend):
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                theirs.sendall(b"last words")
            transport = KafkaTCPTransport(None, ours)
            mend(transport)
            return transport._sock_recv()

    _, error = first_read(lambda _: None)
    assert isinstance(error, errors.KafkaConnectionError)
    assert first_read(keep_last_words) == (b"last words", None)
