"""The window on Kafka: where a message is if the input will hold it, and otherwise its text."""

import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.kafka.harness import PATIENCE, App, Record
from tests.kafka.using import DAY, clients, learned, succeed
from tests.registry.server import Gateway

WHOLE_WINDOW = {"retention.ms": 7 * DAY}


def messages(count, first=0, field="text", timestamp=0):
    values = ({"id": i, field: f"private words {i}"} for i in range(first, first + count))
    return [Record(value, str(value["id"]).encode(), 0, timestamp) for value in values]


def labels(ids, label="spam"):
    return [Record({"id": id, "label": label}, f"label {id}".encode()) for id in ids]


def has_text(app):
    """Whether any of the app's own topics, or of its workers' files, has a message's words."""
    topics = [f"{app.name}-{role}" for role in ("config", "snapshots", "journal", "recent")]
    stored = [record.value for topic in topics for record in app.read(topic)]
    stored += [path.read_bytes() for path in app.folder.glob("*/**/*") if path.is_file()]
    return any(b"private" in data for data in stored)


@clients("librdkafka")
def test_labels_in_any_order_fetch_their_texts_after_a_lost_disk(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, input_config=WHOLE_WINDOW) as app:
        app.send(messages(20_000))
        assert "Keeping only where each message is" in app.run().log
        app.send(labels([19_999, 0, *range(7000, 7100), 3, 15_000]))
        app.check(app.run("empty"))
        assert not has_text(app)


@clients("librdkafka")
@pytest.mark.parametrize(
    ("config", "options", "age", "words"),
    [
        ({"cleanup.policy": "compact"}, [], 0, "is compacted"),
        ({"retention.ms": 6 * DAY}, [], 0, "for less than --window-days"),
        ({"retention.bytes": 10**9}, [], 0, "by their size"),
        (WHOLE_WINDOW, ["--keep-text"], 0, "--keep-text says so"),
        (WHOLE_WINDOW, [], DAY, "would delete it within the window"),
    ],
)
def test_a_text_that_the_input_may_lose_is_kept(
    broker, client, name, tmp_path, config, options, age, words
):
    with App(broker, client, name, tmp_path, 1, options, config) as app:
        app.send(messages(3, timestamp=int(time.time() * 1000) - age))
        assert words in app.run().log
        assert has_text(app)
        if "cleanup.policy" not in config:
            delete_before(app, 3)
        app.send(labels(range(3)))
        assert learned(app.run("empty")) == {"spam": 3}


def delete_before(app, offset):
    [deletion] = app.admin.delete_records([TopicPartition(app.input, 0, offset)]).values()
    deletion.result(PATIENCE)


def test_a_text_that_has_gone_gives_one_expired_label(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, input_config=WHOLE_WINDOW) as app:
        app.send(messages(5000))
        app.run()
        delete_before(app, 4000)
        app.send(labels([4999, 10, 3999, 4000]))
        assert learned(app.run()) == {"spam": 2}
        expired = [(error["reason"], error["offset"]) for error in app.errors()]
        assert expired == [("label_expired", 5001), ("label_expired", 5002)]


@clients("kafka-python")
def test_a_message_is_read_again_by_the_field_names_of_its_time(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, input_config=WHOLE_WINDOW) as app:
        app.send(messages(2))
        app.run()
        app.send(messages(2, 2, "body"))
        app.run("a", "--text-field", "body")
        app.send([Record(b"private and raw", b"4")])
        app.run("a", "--format", "text", "--id-from-key")
        app.send(labels(range(5)))
        assert learned(app.run("empty", "--text-field", "other")) == {"spam": 5}
        assert (app.errors(), has_text(app)) == ([], False)


@clients("librdkafka")
def test_a_late_label_needs_no_registry(broker, client, registry, name, tmp_path):
    with (
        App(broker, client, name, tmp_path, input_config=WHOLE_WINDOW) as app,
        Gateway(registry) as gateway,
    ):
        app.use_avro(registry)
        fields = {"text": "private words", "user": "", "sender": ""}
        app.send({"id": f"m{i}", "label": None} | fields for i in range(2))
        app.run("a", "--schema-registry", gateway.url)
        gateway.is_open = False
        succeed(app, "label", "m0", "spam", "--app", name)
        assert learned(app.run("empty", "--schema-registry", gateway.url)) == {"spam": 1}
        app.options = ()
        succeed(app, "label", "m1", "ham", "--app", name)
        assert learned(app.run("no registry")) == {"spam": 1, "ham": 1}
        assert (app.errors(), has_text(app)) == ([], False)


@pytest.mark.slow
def test_a_running_worker_notices_a_shorter_retention(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, input_config=WHOLE_WINDOW) as app:
        worker = app.start()
        app.wait_for_log(worker, "Keeping only where")
        shorter = ConfigEntry("retention.ms", str(DAY), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("TOPIC", app.input, incremental_configs=[shorter])
        app.admin.incremental_alter_configs([resource])[resource].result(PATIENCE)
        app.wait_for_log(worker, "for less than --window-days")
        app.send(messages(1))
        app.wait(lambda: has_text(app), "a kept text", [worker])
        worker.stop()
