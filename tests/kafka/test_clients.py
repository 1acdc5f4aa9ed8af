"""Each promise of the client adapters, on Apache Kafka, with both clients."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from stream_nb.errors import SettingsError
from stream_nb.kafka import clients
from stream_nb.kafka.clients import (
    MAX_VALUE_BYTES,
    Membership,
    NameTaken,
    OutOfRange,
    Refused,
    Unavailable,
    connect,
)
from stream_nb.settings import ClusterSettings
from tests.kafka.broker import Cluster, free_ports

BOTH = ["librdkafka", "kafka-python"]


class Kafka:
    """One client's connections, all closed when the test ends."""

    def __init__(self, stack, bootstrap, client, name, **settings):
        self.client = connect(ClusterSettings(bootstrap=bootstrap, client=client, **settings))
        self.keep = stack.enter_context
        self.name = name
        self.admin = self.keep(self.client.admin())

    def topic(self, partitions=1, suffix="", **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create(self.name + suffix, partitions, config)
        return self.name + suffix

    def writer(self, suffix=None, timeout=10, **options):
        return self.keep(
            self.client.writer(suffix and self.name + suffix, timeout=timeout, **options)
        )

    def reader(self, *places):
        reader = self.keep(self.client.reader("readers"))
        for place in places:
            reader.follow(*place)
        return reader

    def member(self, name="a", session_timeout=6, poll_interval=30, headers=False):
        terms = Membership(self.name, name, self.name, session_timeout, poll_interval, headers)
        return self.keep(self.client.member(terms))

    def fill(self, topic, by_partition):
        with self.client.writer(None, timeout=10) as writer:
            for partition, values in by_partition.items():
                writer.send_many(topic, partition, [None] * len(values), values)
            writer.flush()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def kafka(stack, broker, client, name):
    return Kafka(stack, broker.bootstrap, client, name)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def take(consumer, count, limit=50_000, timeout=0.05):
    fetched = []

    def enough():
        fetched.extend(consumer.poll(limit, timeout))
        return sum(len(one.values) for one in fetched) >= count

    until(enough)
    return fetched


def column(fetched, name="values"):
    return [item for one in fetched for item in getattr(one, name)]


def numbered(count):
    return [b"%d" % number for number in range(count)]


def settle(*members, partitions):
    """Poll, never waiting and with work in between, until the members share the partitions."""

    def shared():
        for member in members:
            assert member.poll(10, 0) == []
        generations = [member.generation() for member in members]
        if all(generation and generation.partitions for generation in generations):
            owned = sorted(p for generation in generations for p in generation.partitions)
            return owned == list(range(partitions)) and generations
        return None

    return until(shared)


def poll_until_it_raises(consumer):
    until(lambda: consumer.poll(10, 0.05) and False)


def send_and_flush(writer, topic, values, partition=0):
    writer.send_many(topic, partition, [None] * len(values), values)
    writer.flush()


# Choosing a client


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


# Topics


def test_topics_are_created_grown_and_trimmed(kafka):
    admin, topic = kafka.admin, kafka.topic(2, max_message_bytes=50_000)
    admin.create(topic, 5, {})
    [(found, described)] = admin.describe([topic, topic + "-missing"]).items()
    assert (found, described.partitions) == (topic, 2)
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
    broker.tool("TopicCommand", "--delete", "--topic", name)
    until(lambda: not other.admin.describe([name]))
    assert other.admin.describe([other.topic()]) != before


def test_a_bad_topic_name_or_setting_is_refused(kafka):
    with pytest.raises(Refused, match="name is not valid"):
        kafka.admin.create("no spaces", 1, {})
    with pytest.raises(Refused, match="rejects a topic's settings"):
        kafka.topic(retention_ms="soon")


def test_no_topic_is_created_by_using_it(kafka, name):
    consumers = [kafka.reader((name, 0, 0)), kafka.member()]
    for consumer in consumers:
        with suppress(Unavailable):
            assert consumer.poll(1, 0.3) == []
    with pytest.raises(Unavailable):
        send_and_flush(kafka.writer(timeout=1), name, [b"x"])
    assert kafka.admin.describe([name]) == {}


# Reading


def test_records_come_back_as_columns_by_partition(kafka):
    one, other = kafka.topic(2), kafka.topic(1, "-other")
    writer, start = kafka.writer(), time.time() * 1000
    writer.send_many(one, 1, [b"k", None, b"", None], [b"a", b"", None, None])
    writer.send_many(one, 0, [], [])
    writer.send(other, 0, b"b", b"key")
    writer.flush()
    fetched = take(kafka.reader((one, 0, 0), (one, 1, 0), (other, 0, 0)), 5, timeout=0)
    fetched.sort(key=lambda run: run.topic)
    assert {(run.topic, run.partition) for run in fetched} == {(one, 1), (other, 0)}
    assert column(fetched, "offsets") == [0, 1, 2, 3, 0]
    assert column(fetched, "keys") == [b"k", None, b"", None, b"key"]
    assert column(fetched) == [b"a", b"", None, None, b"b"]
    assert all(start - 1 <= at <= time.time() * 1000 + 1 for at in column(fetched, "timestamps"))
    assert all(run.headers is None for run in fetched)


def test_position_passes_markers_and_aborted_records_but_no_unread_one(kafka):
    topic, writer = kafka.topic(), kafka.writer("-w")
    for values in ([b"a", b"b"], [b"c"]):
        writer.begin()
        writer.send_many(topic, 0, [None] * len(values), values)
        writer.commit()
    writer.begin()
    send_and_flush(writer, topic, [b"aborted"] * 2)
    assert kafka.admin.offsets(topic, 1, "stable") == [5]
    assert kafka.admin.offsets(topic, 1, "end") == [7]
    kafka.writer("-w")
    reader = kafka.reader((topic, 0, 0))
    assert reader.position(topic, 0) == 0
    for value, offset, next_record in [(b"a", 0, 1), (b"b", 1, 3), (b"c", 3, 8)]:
        [run] = take(reader, 1, limit=1)
        assert (list(run.values), list(run.offsets)) == ([value], [offset])
        assert offset < reader.position(topic, 0) <= next_record
    until(lambda: not reader.poll(10, 0.05) and reader.position(topic, 0) == 8)
    assert kafka.admin.offsets(topic, 1, "end") == [8]
    reader.follow(topic, 0, 1)
    assert column(take(reader, 2), "offsets") == [1, 3]


def test_follow_seeks_and_drop_stops(kafka):
    topic = kafka.topic(2)
    kafka.fill(topic, {0: numbered(100), 1: numbered(100)})
    reader = kafka.reader((topic, 0, 90), (topic, 0, 50))
    for offset in (50, 10, 70, 70, 0):
        reader.follow(topic, 0, offset)
        assert reader.position(topic, 0) == offset
        assert column(take(reader, 1, limit=1), "offsets") == [offset]
    reader.drop(topic, 0)
    assert reader.poll(10, 0.05) == []
    reader.follow(topic, 1, 98)
    assert [(run.partition, list(run.offsets)) for run in take(reader, 2)] == [(1, [98, 99])]


@pytest.mark.parametrize("offset", [2, 50])
def test_an_offset_out_of_range_is_never_reset_and_loses_nothing_else(kafka, offset):
    topic = kafka.topic(2)
    kafka.fill(topic, {0: numbered(3), 1: numbered(10)})
    kafka.admin.trim(topic, {1: 8})
    reader, fetched = kafka.reader((topic, 0, 0), (topic, 1, offset)), []
    with pytest.raises(OutOfRange) as raised:
        until(lambda: fetched.extend(reader.poll(10, 0.05)))
    assert (raised.value.topic, raised.value.partition) == (topic, 1)
    reader.follow(topic, 1, 8)
    fetched += take(reader, 5 - len(column(fetched)))
    assert sorted(column(fetched)) == [b"0", b"1", b"2", b"8", b"9"]


def test_the_largest_records_pass_a_full_queue_and_polls_stay_bounded(kafka):
    topic, count = kafka.topic(), 150
    kafka.fill(topic, {0: [bytes(MAX_VALUE_BYTES)] * count})
    reader = kafka.reader((topic, 0, 0))
    fetched = reader.poll(1, 0)
    time.sleep(0.5)
    fetched += take(reader, count)
    assert column(fetched, "offsets") == list(range(count))
    assert max(len(run.values) for run in fetched) <= 64


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_topics_are_read(stack, broker, kafka, client, name, codec):
    topic, values = kafka.topic(), [b"again and " * 50] * 20
    properties = {"compression.type": codec}
    Kafka(stack, broker.bootstrap, client, name, client_property=properties).fill(
        topic, {0: values}
    )
    assert column(take(kafka.reader((topic, 0, 0)), 20)) == values


# Writing


def test_keys_go_to_the_partitions_that_java_chooses(stack, broker, name):
    keys = [b"key-%d" % 7**power for power in range(20)]
    one, other = (Kafka(stack, broker.bootstrap, client, name) for client in BOTH)
    topic = one.topic(5)
    lines = "".join(f"{key.decode()}\tjava\n" for key in keys)
    broker.tool("ConsoleProducer", "--topic", topic, "--property", "parse.key=true", stdin=lines)
    for kafka in (one, other):
        writer = kafka.writer()
        writer.send_many(topic, None, keys, keys)
        writer.flush()
    fetched = take(one.reader(*[(topic, partition, 0) for partition in range(5)]), 60)
    assert len({(key, run.partition) for run in fetched for key in run.keys}) == len(keys)


def test_receipts_and_order_hold_across_batches_and_transactions(kafka):
    topic = kafka.topic(max_message_bytes=5000)
    writer, values = kafka.writer("-w", batch_bytes=5000), numbered(3000)
    receipts = []
    for _ in range(2):
        writer.begin()
        writer.send_many(topic, None, [None] * len(values), values)
        receipts.append(writer.send(topic, 0, b"last"))
        writer.commit()
    assert [receipt.offset for receipt in receipts] == [3000, 6002]
    assert column(take(kafka.reader((topic, 0, 0)), 6002)) == [*values, b"last"] * 2


@pytest.mark.parametrize("size", [20_000, 2 * MAX_VALUE_BYTES])
@pytest.mark.parametrize("transactional", [True, False])
def test_a_record_too_large_fails_the_flush_and_the_commit(kafka, size, transactional):
    topic = kafka.topic(2, max_message_bytes=10_000)
    writer = kafka.writer("-w" if transactional else None)
    if transactional:
        writer.begin()

    def send():
        # These keys fall on different partitions, so the last record may well be delivered.
        writer.send_many(topic, None, [b"a", b"d"], [bytes(size), b"small"])
        writer.flush()

    with pytest.raises(Refused, match=r"too large.*max\.message\.bytes"):
        send()
    with pytest.raises(Refused):
        writer.commit()


def test_a_partition_that_is_not_there_fails_the_flush(kafka):
    topic, writer = kafka.topic(), kafka.writer("-w", timeout=2)
    writer.begin()
    with pytest.raises(Unavailable):
        send_and_flush(writer, topic, [b"a", b"b"], partition=3)


@pytest.mark.parametrize("cause", ["fenced", "timed out"])
@pytest.mark.parametrize("sends_more", [True, False])
def test_a_transaction_that_the_broker_ended_cannot_commit(kafka, cause, sends_more):
    topic = kafka.topic()
    writer = kafka.writer("-w", timeout=10 if cause == "fenced" else 1)
    writer.begin()
    send_and_flush(writer, topic, [b"a"])
    if cause == "fenced":
        kafka.writer("-w")
    until(lambda: kafka.admin.offsets(topic, 1, "stable") == [2])
    if sends_more:
        with pytest.raises(Unavailable):
            send_and_flush(writer, topic, [b"b", b"c"])
    with pytest.raises(Unavailable):
        writer.commit()


def test_close_commits_nothing(kafka):
    topic, writer = kafka.topic(), kafka.writer("-w")
    writer.begin()
    send_and_flush(writer, topic, [b"a"])
    writer.close()
    assert kafka.admin.offsets(topic, 1, "stable") == [0]


# Groups


def test_a_partition_delivers_only_from_where_it_is_resumed(kafka):
    topic, writer = kafka.topic(2), kafka.writer()
    headers = [[("label", b"spam"), ("empty", None)], None, [("label", b"")]]
    writer.send_many(topic, 0, [None] * 3, numbered(3), headers)
    send_and_flush(writer, topic, numbered(10), partition=1)
    kafka.admin.trim(topic, {1: 5})
    member = kafka.member(headers=True)
    assert member.generation() is None
    settle(member, partitions=2)
    assert member.poll(10, 0.3) == []
    member.resume(0, 0)
    assert column(take(member, 1, limit=1), "headers") == headers[:1]
    member.resume(1, 9)
    assert (member.position(topic, 0), member.position(topic, 1)) == (1, 9)
    fetched = sorted(take(member, 3), key=lambda run: run.partition)
    assert column(fetched, "offsets") == [1, 2, 9]
    assert column(fetched, "headers") == [*headers[1:], None]
    member.resume(1, 2)
    with pytest.raises(OutOfRange):
        poll_until_it_raises(member)


def test_offsets_are_unknown_while_pending_and_only_a_transaction_commits_them(kafka):
    topic, member, writer = kafka.topic(2), kafka.member(), kafka.writer("-w")
    kafka.fill(topic, {1: numbered(3)})
    [generation] = settle(member, partitions=2)
    assert member.committed([0, 1]) == {}
    member.resume(1, 0)
    take(member, 3)
    writer.begin()
    writer.send_offsets({(topic, 0): (7, "journal=é")}, generation)
    assert member.committed([0, 1]) is None
    writer.commit()
    member.close()
    onlooker = kafka.member("b")
    assert until(lambda: onlooker.committed([0, 1])) == {0: (7, "journal=é")}


def test_a_rebalance_holds_every_partition_and_fences_the_old_generation(kafka):
    topic, first, writer = kafka.topic(2), kafka.member(), kafka.writer("-w")
    kafka.fill(topic, {0: numbered(10), 1: numbered(10)})
    [old] = settle(first, partitions=2)
    first.resume(0, 0)
    first.resume(1, 0)
    take(first, 20)
    second = kafka.member("b")
    new, _ = settle(first, second, partitions=2)
    assert new.serial != old.serial
    kafka.fill(topic, {0: [b"late"], 1: [b"late"]})
    assert first.poll(10, 0.3) == []
    first.resume(new.partitions[0], 9)
    assert column(take(first, 2)) == [b"9", b"late"]
    writer.begin()
    with pytest.raises(Unavailable):
        writer.send_offsets({(topic, 0): (10, "")}, old)
    with pytest.raises(Unavailable):
        writer.commit()


def test_a_member_that_stalls_loses_its_generation_and_joins_again(kafka):
    topic, writer = kafka.topic(), kafka.writer("-w")
    member = kafka.member(session_timeout=1, poll_interval=1)
    [old] = settle(member, partitions=1)
    member.resume(0, 0)
    kafka.fill(topic, {0: numbered(3)})
    time.sleep(3)
    assert member.poll(10, 0) == []
    assert member.generation() != old
    [new] = settle(member, partitions=1)
    assert new.serial != old.serial
    writer.begin()
    with pytest.raises(Unavailable):
        writer.send_offsets({(topic, 0): (3, "")}, old)


def test_a_name_keeps_its_partitions_and_its_earlier_holder_is_told(kafka):
    kafka.topic(2)
    first, peer = kafka.member(), kafka.member("b")
    held, undisturbed = settle(first, peer, partitions=2)
    taken, after = settle(kafka.member(), peer, partitions=2)
    assert (taken.partitions, after.serial) == (held.partitions, undisturbed.serial)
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
    assert [len(generation.partitions) for generation in generations] == [2, 2]


# Outages


def test_no_call_waits_for_ever_on_a_frozen_broker(java, stack, name):
    def prepare(client):
        kafka = Kafka(stack, cluster.bootstrap, client, f"{name}-{client}")
        topic, member = kafka.topic(), kafka.member()
        [generation] = settle(member, partitions=1)
        reader = kafka.reader((topic, 0, 0))
        writers = [kafka.writer(f"-{number}", timeout=3) for number in range(4)]
        for writer in writers:
            writer.begin()
        send_and_flush(writers[0], topic, [b"a"])
        flood = [bytes(MAX_VALUE_BYTES)] * 100
        failing = [
            writers[0].commit,
            lambda: send_and_flush(writers[1], topic, [b"a", b"b"]),
            lambda: writers[2].send_offsets({(topic, 0): (1, "")}, generation),
            lambda: writers[3].send_many(topic, 0, [None] * 100, flood),
            lambda: kafka.admin.describe([topic]),
        ]
        return failing, member, reader

    cluster = stack.enter_context(Cluster())
    pool = stack.enter_context(ThreadPoolExecutor(10))
    prepared = list(pool.map(prepare, BOTH))
    cluster.pause(0)
    calls = [pool.submit(call) for failing, _, _ in prepared for call in failing]
    for _, member, reader in prepared:
        assert member.committed([0]) is None
        assert member.poll(1, 0.1) == reader.poll(1, 0.1) == []
    assert [type(call.exception(60)) for call in calls] == [Unavailable] * 10


@pytest.mark.slow
def test_losing_any_of_three_brokers_is_never_mistaken_for_a_taken_name(java, stack, client, name):
    cluster = stack.enter_context(Cluster(3))
    kafka = Kafka(stack, cluster.bootstrap, client, name)
    topic = kafka.topic(3)
    reader = kafka.reader(*[(topic, partition, 0) for partition in range(3)])

    def write():
        with suppress(Unavailable), kafka.client.writer(name, timeout=6) as writer:
            writer.begin()
            for partition in range(3):
                writer.send(topic, partition, b"a")
            writer.commit()
            return True

    for node in cluster.nodes:
        with kafka.member(session_timeout=3) as member:
            settle(member, partitions=3)
            cluster.kill(node)
            until(write, 90)
            take(reader, 3)
            time.sleep(2)
            with suppress(Unavailable):
                member.poll(1, 0.5)
                settle(member, partitions=3)
        cluster.start(node)
