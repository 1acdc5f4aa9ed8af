"""Somebody else's cluster: its topic policy, its quotas, its defaults and its retention."""

import random

import pytest

from tests.kafka.broker import Cluster
from tests.kafka.harness import App, Record, stream
from tests.kafka.using import clients, first_offsets, learned, succeed, topic_config

RESTART = "Starting again"


@pytest.mark.parametrize(
    ("client", "service", "days"),
    [
        ("librdkafka", "cloud", "7.44"),
        ("kafka-python", "serverless", "14"),
        pytest.param("kafka-python", "cloud", "7.44", marks=pytest.mark.slow),
        pytest.param("librdkafka", "serverless", "14", marks=pytest.mark.slow),
    ],
)
def test_a_policy_on_segments_only_lets_text_stay_longer(
    broker, client, name, tmp_path, service, days
):
    """The broker's policy goes by the start of a topic's name."""
    with App(broker, client, f"{service}-{name}", tmp_path, 12) as app:
        app.send(stream(200, 12))
        worker = app.run()
        app.check(worker)
        assert f"Text may stay on the brokers for up to {days} days" in worker.log


@pytest.mark.parametrize(
    ("client", "megabytes"),
    [
        ("librdkafka", 18),
        pytest.param("librdkafka", 80, marks=pytest.mark.slow),
        pytest.param("kafka-python", 80, marks=pytest.mark.slow),
    ],
)
def test_a_backlog_under_a_quota_causes_no_restart(broker, client, name, tmp_path, megabytes):
    chance = random.Random(0)
    count = megabytes * 1000
    broker.limit(name, producer_byte_rate=1 << 20)
    options = ["--client-property", f"client.id={name}", "--session-timeout", 8]
    with App(broker, client, name, tmp_path, 2, options) as app:
        app.send(Record({"text": chance.randbytes(495).hex()}, None, i % 2) for i in range(count))
        worker = app.start()
        while (read := sum(app.committed())) < count:
            app.wait(lambda n=read: sum(app.committed()) > n, "a commit", [worker])
            assert RESTART not in worker.log
        app.check(worker)


@clients("kafka-python")
def test_a_broker_that_compacts_by_default(java, client, name, tmp_path):
    (tmp_path / "lines.txt").write_text("no key here\n")
    with (
        Cluster(1, {"log.cleanup.policy": "compact"}) as cluster,
        App(cluster, client, name, tmp_path) as app,
    ):
        topic = f"{name}-keyless"
        succeed(app, "send", tmp_path / "lines.txt", "--format", "text", "--topic", topic)
        app.send([b"\xff"], topic)
        app.run("a", "--input", topic, "--format", "text", "--route", f"unsure={name}-unsure")
        assert len(app.read(f"{name}-unsure")) == len(app.errors()) == 1
        assert topic_config(app, app.output)["cleanup.policy"] == "delete"


@clients("librdkafka")
def test_the_relay_keeps_a_label_until_it_is_read_whatever_the_window(
    broker, client, name, tmp_path
):
    """The topic is made as the first release made it, and the worker lifts its retention."""
    relay = f"{name}-relay"
    with App(broker, client, name, tmp_path, 1, ["--window-days", 0]) as app:
        app.create(relay, 1, {"retention.ms": 60_000})
        app.run()
        kept = topic_config(app, relay)
        assert (kept["retention.ms"], kept["retention.bytes"]) == ("-1", "-1")

        long_ago = 1_000_000_000_000
        app.send([Record({"id": 1, "text": "win", "label": "spam"}, b"learn", 0, long_ago)], relay)
        assert learned(app.run()) == {"spam": 1}
        assert first_offsets(app, "relay") == [1]
