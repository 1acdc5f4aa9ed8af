"""Administering topics and groups, on Apache Kafka, with both clients."""

from contextlib import suppress

import pytest

from stream_nb.kafka.clients import (
    Member,
    Refused,
    TopicRefused,
    Unavailable,
)
from tests.kafka.clients.helpers import (
    BOTH,
    Kafka,
    numbered,
    send_and_flush,
    settle,
    until,
)


def test_topics_are_created_grown_and_trimmed(kafka):
    admin, topic = kafka.admin, kafka.topic(2, max_message_bytes=50_000)
    admin.create(topic, 5, {})
    [(listed, described)] = admin.describe([topic, topic + "-missing"]).items()
    assert (listed, described.partitions) == (topic, 2)
    assert admin.max_record_bytes(topic) == 50_000
    admin.grow(topic, 3)
    admin.grow(topic, 2)
    kafka.fill(topic, {0: numbered(5), 2: numbered(3)})
    admin.trim(topic, {0: 4, 2: 1})
    assert admin.offsets(topic, 3, "start") == [4, 0, 1]
    assert admin.offsets(topic, 3, "end") == [5, 0, 3]


def test_both_clients_agree_on_a_topic_id_which_a_new_topic_changes(stack, broker, name):
    one, other = (Kafka(stack, broker.bootstrap, client, name) for client in BOTH)
    before = one.admin.describe([one.topic()])
    assert other.admin.describe([name]) == before
    one.admin.delete([name])
    until(lambda: not other.admin.describe([name]))
    assert other.admin.describe([other.topic()]) != before


def test_a_bad_topic_name_or_setting_is_refused(kafka):
    with pytest.raises(Refused, match="name is not valid"):
        kafka.admin.create("no spaces", 1, {})
    with pytest.raises(Refused, match="rejects a topic's settings"):
        kafka.topic(retention_ms="soon")


def test_no_topic_is_created_by_using_it(kafka, name):
    consumers = [kafka.consumer((name, 0, 0)), kafka.member()]
    for consumer in consumers:
        with suppress(Unavailable):
            assert consumer.poll(1, 0.3) == []
    with pytest.raises(Unavailable):
        send_and_flush(kafka.producer(timeout=1), name, [b"x"])
    assert kafka.admin.describe([name]) == {}


def test_a_policy_refuses_a_topic_with_an_error_of_its_own(kafka, name):
    topic = f"cloud-{name}"
    with pytest.raises(TopicRefused, match=r"'segment\.bytes' must be at least 52428800"):
        kafka.admin.create(topic, 1, {"segment.bytes": str(4 << 20)})
    kafka.admin.create(topic, 1, {})
    assert kafka.admin.settings(topic)["segment.bytes"] == str(1 << 30)


def test_topics_are_measured_and_deleted(kafka, name):
    full = kafka.topic(2)
    empty = kafka.topic(1, "-empty")
    kafka.fill(full, {0: [bytes(30_000)], 1: [bytes(20_000)]})
    topics = [full, empty, f"{name}-missing"]
    assert kafka.client.stored_bytes(topics) == {full: pytest.approx(50_000, abs=500), empty: 0}
    kafka.admin.delete(topics)
    assert kafka.admin.describe(topics) == {}


def test_a_group_is_described_and_deleted_once_it_is_empty(kafka, name):
    admin = kafka.admin
    assert admin.members(name) == []
    admin.delete_group(name)
    topic = kafka.topic(2)
    member = kafka.member(session_timeout=2)
    [generation] = settle(member, partitions=2)
    assert admin.members(name) == [Member("a", "127.0.0.1", ((topic, 0), (topic, 1)))]
    producer = kafka.producer("-w")
    producer.begin()
    producer.send_offsets({(topic, 1): (7, "note")}, generation)
    producer.commit()
    assert until(lambda: member.committed([(topic, 1)])) == {(topic, 1): (7, "note")}
    with pytest.raises(Refused, match="still has members"):
        admin.delete_group(name)
    member.close()
    until(lambda: not admin.members(name))
    admin.delete_group(name)
    onlooker = kafka.member("b")
    until(lambda: onlooker.committed([(topic, 1)]) == {})


def test_one_config_is_changed_and_the_others_stay(kafka):
    topic = kafka.topic(retention_ms=60_000, retention_bytes=12_345)
    kafka.admin.configure(topic, {"retention.ms": "-1"})
    until(lambda: kafka.admin.setting(topic, "retention.ms") == "-1")
    assert kafka.admin.setting(topic, "retention.bytes") == "12345"
    kafka.admin.check_coordinators()
