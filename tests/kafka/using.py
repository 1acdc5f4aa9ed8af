"""What the tests of the worker's features share."""

import subprocess
import sys

import orjson
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConfigResource, OffsetSpec

from tests.kafka.harness import PATIENCE, Record, last_wins

DAY = 86_400_000
SHORT_SESSIONS = ("--session-timeout", 2)


def clients(first):
    """One client by default, and the other among the slow tests."""
    [other] = {"librdkafka", "kafka-python"} - {first}
    return pytest.mark.parametrize("client", [first, pytest.param(other, marks=pytest.mark.slow)])


def stream_nb(app, command, *arguments, stdin=""):
    """Run a command on the app's cluster."""
    arguments = last_wins("--bootstrap", app.bootstrap, "--client", app.client, *arguments)
    return subprocess.run(
        [sys.executable, "-m", "stream_nb", command, *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def succeed(app, command, *arguments, stdin=""):
    """Run a command that must succeed."""
    done = stream_nb(app, command, *arguments, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return done


def status(app):
    return orjson.loads(succeed(app, "status", *app.login, "--json").stdout)


def refusal(app, state, *options):
    """The last words of a worker that must not go on."""
    worker = app.start(state, "--until-end", *options)
    assert worker.wait() == 1, worker.log
    assert "Traceback" not in worker.log
    return worker.log.splitlines()[-1]


def labelled(count, label="ham", partition=0):
    return [Record({"text": f"{label} {i}", "label": label}, None, partition) for i in range(count)]


def topic_config(app, topic):
    [described] = app.admin.describe_configs([ConfigResource("TOPIC", topic)]).values()
    return {name: entry.value for name, entry in described.result(PATIENCE).items()}


def first_offsets(app, role):
    """Where each partition of one of the app's own topics begins."""
    topic = f"{app.name}-{role}"
    places = [TopicPartition(topic, p) for p in range(app.partitions(topic))]
    offsets = app.admin.list_offsets(dict.fromkeys(places, OffsetSpec.earliest()))
    return [offsets[place].result(PATIENCE).offset for place in places]


def learned(worker):
    state = worker.snapshot()
    if state is None:
        return None
    counts = zip(state.meta["classes"], state.arrays["learned"].tolist(), strict=True)
    return {label: count for label, count in counts if count}
