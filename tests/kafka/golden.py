"""Puts the app that a release left in tests/golden on a test cluster."""

import base64
from itertools import pairwise

import orjson
import xxhash
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from stream_nb.kafka.clients import connect
from stream_nb.settings import ClusterSettings
from tests.kafka.harness import PATIENCE, ROOT

WINDOW = ("--window-days", 36500)


def app_file(version):
    return ROOT / f"tests/golden/version-{version}/kafka.json"


def load(version):
    """The records of a release's app under "topics", and what it said of them under "inspect"."""
    return orjson.loads(app_file(version).read_bytes())


def restore(app, saved):
    """Give each record its offset and timestamp, under the name of `app`, whose input exists.

    Only the names and ids of topics are changed, since a broker chooses the ids.
    """
    topics = {role: f"{app.name}-{role}" for role in saved["topics"]}
    for role, topic in topics.items():
        if topic != app.input:
            app.create(topic, len(saved["topics"][role]["partitions"]))
    with connect(ClusterSettings(bootstrap=app.bootstrap)).admin() as admin:
        described = admin.describe(topics.values())
        for topic in topics.values():
            admin.configure(topic, {"retention.ms": "-1"})
    ids = {saved["topics"][role]["id"]: described[topic].id for role, topic in topics.items()}

    def translated(role, value):
        for old, new in ids.items():
            value = value.replace(old.encode(), new.encode())
        if role in ("config", "errors"):
            return value.replace(b'"golden-', f'"{app.name}-'.encode())
        if role in ("journal", "snapshots"):
            return value[:-8] + xxhash.xxh3_64_digest(value[:-8])
        return value

    config = {"bootstrap.servers": app.bootstrap, "log_level": 0}
    plain = Producer(config)
    transactional = Producer(config | {"transactional.id": f"{app.name}-golden"})
    transactional.init_transactions(PATIENCE)
    for role, topic in topics.items():
        for number, partition in enumerate(saved["topics"][role]["partitions"]):
            start = partition["start"]
            for run, has_marker in _runs(partition):
                producer = transactional if has_marker else plain
                if has_marker:
                    producer.begin_transaction()
                for _, timestamp, key, value in run:
                    value = translated(role, base64.b64decode(value))
                    key = key and base64.b64decode(key)
                    producer.produce(topic, value, key, number, timestamp=timestamp)
                assert not producer.flush(PATIENCE)
                if has_marker:
                    producer.commit_transaction(PATIENCE)
                _await_end(app, topic, number, run[-1][0] + 1 + has_marker)
            if start:
                [deleting] = app.admin.delete_records(
                    [TopicPartition(topic, number, start)]
                ).values()
                deleting.result(PATIENCE)


def _await_end(app, topic, partition, offset):
    """A commit returns before its marker is written, so the next record could overtake that."""

    def end():
        [asked] = app.admin.list_offsets(
            {TopicPartition(topic, partition): OffsetSpec.latest()}
        ).values()
        return asked.result(PATIENCE).offset

    app.wait(lambda: end() == offset, f"offset {offset} of {topic}")


def _runs(partition):
    """Yield the runs of records at consecutive offsets, and whether a marker follows each.

    Empty records stand in for those that were trimmed.
    """
    trimmed = [[offset, 0, None, ""] for offset in range(partition["start"])]
    run = []
    for record, following in pairwise([*trimmed, *partition["records"], [partition["end"]]]):
        run.append(record)
        assert following[0] - record[0] in (1, 2)
        if following[0] - record[0] == 2:
            yield run, True
            run = []
    if run:
        yield run, False
