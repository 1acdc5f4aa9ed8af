"""Consumer groups, on Apache Kafka, with both clients."""

import time

import pytest

from stream_nb.kafka.clients import (
    NameTaken,
    OutOfRange,
    Unavailable,
)
from tests.kafka.clients.helpers import (
    BOTH,
    Kafka,
    column,
    numbered,
    poll_until_it_raises,
    send_and_flush,
    settle,
    take,
    until,
)


def test_a_partition_delivers_only_from_where_it_is_resumed(kafka):
    topic, producer = kafka.topic(2), kafka.producer()
    headers = [[("label", b"spam"), ("empty", None)], None, [("label", b"")]]
    producer.send_many(topic, 0, [None] * 3, numbered(3), headers)
    send_and_flush(producer, topic, numbered(10), partition=1)
    kafka.admin.trim(topic, {1: 5})
    member = kafka.member()
    assert member.generation() is None
    settle(member, partitions=2)
    assert member.poll(10, 0.3) == []
    member.resume(topic, 0, 0)
    assert column(take(member, 1, limit=1), "headers") == headers[:1]
    member.resume(topic, 1, 9)
    assert (member.position(topic, 0), member.position(topic, 1)) == (1, 9)
    fetched = sorted(take(member, 3), key=lambda run: run.partition)
    assert column(fetched, "offsets") == [1, 2, 9]
    assert column(fetched, "headers") == [*headers[1:], None]
    member.resume(topic, 1, 2)
    with pytest.raises(OutOfRange):
        poll_until_it_raises(member)


def test_offsets_are_unknown_while_pending_and_only_a_transaction_commits_them(kafka):
    topic, member, producer = kafka.topic(2), kafka.member(), kafka.producer("-w")
    kafka.fill(topic, {1: numbered(3)})
    [generation] = settle(member, partitions=2)
    both = [(topic, 0), (topic, 1)]
    assert member.committed(both) == {}
    member.resume(topic, 1, 0)
    take(member, 3)
    producer.begin()
    producer.send_offsets({(topic, 0): (7, "journal=é")}, generation)
    assert member.committed(both) is None
    producer.commit()
    member.close()
    onlooker = kafka.member("b")
    assert until(lambda: onlooker.committed(both)) == {(topic, 0): (7, "journal=é")}


def test_a_rebalance_holds_every_partition_and_fences_the_old_generation(kafka):
    topic, first, producer = kafka.topic(2), kafka.member(), kafka.producer("-w")
    kafka.fill(topic, {0: numbered(10), 1: numbered(10)})
    [old] = settle(first, partitions=2)
    first.resume(topic, 0, 0)
    first.resume(topic, 1, 0)
    take(first, 20)
    second = kafka.member("b")
    new, _ = settle(first, second, partitions=2)
    assert new.serial != old.serial
    kafka.fill(topic, {0: [b"late"], 1: [b"late"]})
    assert first.poll(10, 0.3) == []
    first.resume(*new.places[0], 9)
    assert column(take(first, 2)) == [b"9", b"late"]
    producer.begin()
    with pytest.raises(Unavailable):
        producer.send_offsets({(topic, 0): (10, "")}, old)
    with pytest.raises(Unavailable):
        producer.commit()


def test_a_member_that_stalls_loses_its_generation_and_joins_again(kafka):
    topic, producer = kafka.topic(), kafka.producer("-w")
    member = kafka.member(session_timeout=1, poll_interval=1)
    [old] = settle(member, partitions=1)
    member.resume(topic, 0, 0)
    kafka.fill(topic, {0: numbered(3)})
    time.sleep(3)
    assert member.poll(10, 0) == []
    assert member.generation() != old
    [new] = settle(member, partitions=1)
    assert new.serial != old.serial
    producer.begin()
    with pytest.raises(Unavailable):
        producer.send_offsets({(topic, 0): (3, "")}, old)


def test_a_name_keeps_its_partitions_and_its_earlier_holder_is_told(kafka):
    kafka.topic(2)
    first, peer = kafka.member(), kafka.member("b")
    held, undisturbed = settle(first, peer, partitions=2)
    taken, after = settle(kafka.member(), peer, partitions=2)
    assert (taken.places, after.serial) == (held.places, undisturbed.serial)
    with pytest.raises(NameTaken, match="--state"):
        poll_until_it_raises(first)


def test_partitions_added_while_a_member_was_away_are_shared_out_on_request(kafka):
    topic, member = kafka.topic(), kafka.member()
    settle(member, partitions=1)
    member.close()
    kafka.admin.grow(topic, 2)
    member = kafka.member()
    settle(member, partitions=1)
    member.rebalance()
    assert member.generation() is None
    settle(member, partitions=2)


def test_a_member_that_came_back_notices_new_partitions(stack, broker, client, name):
    often = {"metadata.max.age.ms": "200"}
    if client == "librdkafka":
        often = {"topic.metadata.refresh.interval.ms": "200"}
    kafka = Kafka(stack, broker.bootstrap, client, name, client_property=often)
    topic, member = kafka.topic(), kafka.member()
    settle(member, partitions=1)
    member.close()
    member = kafka.member()
    settle(member, partitions=1)
    kafka.admin.grow(topic, 2)
    settle(member, partitions=2)


def test_the_two_clients_share_a_group(stack, broker, name):
    one, other = (Kafka(stack, broker.bootstrap, client, name) for client in BOTH)
    one.topic(4)
    generations = settle(one.member("a"), other.member("b"), partitions=4)
    assert [len(generation.places) for generation in generations] == [2, 2]
