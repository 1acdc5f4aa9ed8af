"""Odd, broken and huge records: each gets one answer or one error, and the stream goes on."""

import base64

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition

from stream_nb.kafka.clients import connect
from stream_nb.settings import ClusterSettings
from tests.kafka.harness import PATIENCE, App, Record
from tests.kafka.using import clients

GOOD = {"text": "lunch at noon", "label": "ham"}
LARGE = {"max.message.bytes": 8 << 20}


def group_offset(app):
    ask = ConsumerGroupTopicPartitions(app.name, [TopicPartition(app.input, 0)])
    found = app.admin.list_consumer_group_offsets([ask])[app.name].result(PATIENCE)
    return found.topic_partitions[0].offset


def producer(broker, **config):
    config = {key.replace("_", "."): value for key, value in config.items()}
    return Producer({"bootstrap.servers": broker.bootstrap, "log_level": 0} | config)


def by_offset(found):
    assert len({one["offset"] for one in found}) == len(found)
    return {one["offset"]: one for one in found}


def test_bad_records_tombstones_and_aborted_transactions(broker, client, name, tmp_path):
    broken = {
        b'{"text": "cut sh': "not valid JSON",
        b"": "not valid JSON",
        b"null": "must be a JSON object",
        b"{}": "neither text nor label",
        b'{"text": "\xff"}': "not valid JSON",
        b'{"text": 5}': "must be a string",
        b'{"text": "a", "label": ["b"]}': "a label must be",
        b"[" * 5000: "not valid JSON",
    }
    with App(broker, client, name, tmp_path) as app:
        app.send([Record(GOOD, b"sender"), None, *broken, {"text": ""}])
        writer = producer(broker, transactional_id=name)
        writer.init_transactions(PATIENCE)
        for label, end in [
            ("no", writer.abort_transaction),
            ("spam", writer.commit_transaction),
        ] * 2:
            writer.begin_transaction()
            writer.produce(app.input, b'{"text": "win", "label": "%b"}' % label.encode())
            writer.flush(PATIENCE)
            end(PATIENCE)
        app.wait(lambda: len(app.read(app.input)) == 13, "the last marker")
        worker = app.run()

        assert list(by_offset(app.answers())) == [0, 10, 13, 17]
        assert [record.key for record in app.read(app.output)] == [b"sender", None, None, None]
        errors = by_offset(app.errors())
        assert list(errors) == list(range(2, 10))
        for error, (value, reason) in zip(errors.values(), broken.items(), strict=True):
            assert base64.b64decode(error["value"]) == value
            assert reason in error["error"]
        assert group_offset(app) == 19
        assert worker.snapshot().meta["classes"] == ["ham", "spam"]
        assert "Starting again" not in worker.log


def test_no_value_key_or_header_is_too_large(broker, client, name, tmp_path):
    def text(size):
        return b'{"id": "long", "text": "%b"}' % (b"word " * (size // 5))

    with App(broker, client, name, tmp_path) as app:
        app.create(topic := f"{name}-large", 1, LARGE)
        writer = producer(broker, message_max_bytes=64 << 20, compression_type="zstd")
        good, filler = b'{"text": "hello"}', b"x" * (3 << 20)
        for value, key, headers in [
            (text(5 << 20), None, None),
            (text(33 << 20), None, None),
            (filler, None, None),
            (good, filler, None),
            (good, None, [("trace", filler)]),
            (good, b"k" * 200_000, [("trace", b"t" * 200_000)]),
            (good, b"k" * 100_000, [("trace", b"t" * 100_000), ("other", filler)]),
            (good, None, [("trace", None), ("label", None)]),
            (good, None, [("label", filler)]),
            (good, None, [("label", b"\xff")]),
            (None, filler, None),
            (b'{"id": "long", "label": "spam"}', None, None),
        ]:
            writer.produce(topic, value, key, headers=headers)
        assert not writer.flush(PATIENCE)
        options = ["--copy-header", "trace", "--label-header", "label", "--session-timeout", 20]
        worker = app.run("a", "--input", topic, *options)

        assert list(by_offset(app.answers())) == [0, 6, 7]
        errors = by_offset(app.errors())
        assert list(errors) == [1, 2, 3, 4, 5, 8, 9]
        assert "32 MiB" in errors[1]["error"]
        assert errors[2]["truncated"]
        assert filler.startswith(base64.b64decode(errors[2]["value"]))
        assert all("key and copied headers" in errors[offset]["error"] for offset in (3, 4, 5))
        assert worker.snapshot().meta["classes"] == ["spam"]


@pytest.mark.slow
def test_a_backlog_too_large_for_one_transaction(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        writer = producer(broker, message_max_bytes=64 << 20, compression_type="zstd")
        for _ in range(100):
            writer.produce(app.input, b'{"text": "%b"}' % (b"word " * (1 << 20)))
            assert not writer.flush(PATIENCE)
        app.run()
        assert list(by_offset(app.answers())) == list(range(100))


def test_answers_and_errors_fit_topics_with_a_small_limit(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        for topic in (app.output, f"{name}-errors"):
            app.create(topic, 1, {"max.message.bytes": 20_000})
        long = "x" * 30_000
        app.send(
            [Record(GOOD, long.encode()), GOOD | {"note": long}, long.encode(), *[GOOD] * 2000]
        )
        app.run("a", "--copy-field", "note")

        assert list(by_offset(app.answers())) == list(range(3, 2003))
        errors = by_offset(app.errors())
        assert sorted(errors) == [0, 1, 2]
        assert "the answer is over the limit" in errors[1]["error"]


class Latin1(str):
    """A header's name as a program in C might write it."""

    def encode(self, *_):
        return super().encode("latin-1")


def test_a_header_whose_name_is_not_utf8(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        with connect(ClusterSettings(bootstrap=broker.bootstrap, client="kafka-python")).producer(
            None, timeout=PATIENCE
        ) as writer:
            headers = [None, [(Latin1("café"), b"v")], [("trace", b"t")]]
            writer.send_many(app.input, 0, [None] * 3, [b'{"text": "hi"}'] * 3, headers)
            writer.flush()
        app.run("a", "--copy-header", "trace")
        assert list(by_offset(app.answers())) == [0, 1, 2]


@clients("librdkafka")
def test_a_new_app_stops_if_the_text_is_in_another_field(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        app.send([{"id": i, "body": "hello", "label": "ham"} for i in range(120)])
        worker = app.start()
        assert worker.wait() == 1
        assert "--text-field" in worker.log
        assert "Fields seen: 'body'" in worker.log

        app.run("a", "--text-field", "body")
        assert list(by_offset(app.answers())) == list(range(120))
        assert not app.errors()
