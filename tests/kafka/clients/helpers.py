"""What the tests of the client adapters share."""

import time

from stream_nb.kafka.clients import Membership, connect
from stream_nb.settings import ClusterSettings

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

    def producer(self, suffix=None, timeout=10, **options):
        return self.keep(
            self.client.producer(suffix and self.name + suffix, timeout=timeout, **options)
        )

    def consumer(self, *places):
        consumer = self.keep(self.client.assigned_consumer("readers"))
        for place in places:
            consumer.follow(*place)
        return consumer

    def member(self, name="a", session_timeout=6, poll_interval=30):
        terms = Membership(self.name, name, [self.name], session_timeout, poll_interval)
        return self.keep(self.client.group_consumer(terms))

    def fill(self, topic, by_partition):
        with self.client.producer(None, timeout=10) as producer:
            for partition, values in by_partition.items():
                producer.send_many(topic, partition, [None] * len(values), values)
            producer.flush()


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
        if all(generation and generation.places for generation in generations):
            owned = sorted(p for generation in generations for _, p in generation.places)
            return owned == list(range(partitions)) and generations
        return None

    return until(shared)


def poll_until_it_raises(consumer):
    until(lambda: consumer.poll(10, 0.05) and False)


def send_and_flush(producer, topic, values, partition=0):
    producer.send_many(topic, partition, [None] * len(values), values)
    producer.flush()
