"""The manual's consumer of Redis Streams, word for word, on a real server and under `kill -9`."""

import json
import random
import re
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import redis

import stream_nb
from tests.commands import started, wait_for
from tests.local.test_run import KILLED_AT
from tests.streams import late, wordy

MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
[CONSUMER] = re.findall(r"```python\n(import json\n.*?)```", MANUAL, re.S)
ROUND = 3000


@pytest.fixture
def queue(tmp_path, monkeypatch):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    monkeypatch.chdir(tmp_path)
    with TemporaryDirectory() as folder:  # A socket's path has to be short.
        socket = f"{folder}/socket"
        monkeypatch.setenv("REDIS_URL", f"unix://{socket}")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL) as server,
            redis.Redis(unix_socket_path=socket) as client,
        ):
            try:
                wait_for(lambda: is_up(client))
                yield client
            finally:
                server.kill()


def is_up(client):
    with suppress(redis.ConnectionError):
        return client.ping()


def records_and_final_labels(count):
    """Messages with and without ids, and labels that come late, change or are taken back."""
    pick = random.Random(0)
    records = []
    final = {}
    for i, message in enumerate(wordy(count)):
        final[message["id"]] = message["label"]
        if i % 3 == 0:
            del message["id"]
        records.append(message)
        if (earlier := pick.randrange(i + 1)) % 3 and i % 4 == 0:
            final[f"m{earlier}"] = pick.choice(["ham", "spam", "phish", None])
            records.append(late(final[f"m{earlier}"], f"m{earlier}"))
    return records, Counter(filter(None, final.values()))


def send(queue, records):
    with queue.pipeline() as pipeline:
        for record in records:
            pipeline.xadd("messages", {"record": json.dumps(record)})
        pipeline.execute()


def consume_until(condition, then_seconds=0.0):
    with started(launcher=("-c", CONSUMER)) as consumer:
        wait_for(lambda: condition() or consumer.poll() is not None, 120)
        time.sleep(then_seconds)
        assert consumer.poll() is None, consumer.stderr.read().decode()


def check(queue, records, final_labels):
    consume_until(lambda: queue.xlen("answers") == len(records))
    answers = queue.xrange("answers")
    assert [id for id, _ in answers] == [id for id, _ in queue.xrange("messages")]
    with stream_nb.Stream("unbroken") as unbroken:
        unbroken.process(records)
    model = stream_nb.load("state")
    assert model.class_counts == final_labels
    assert model.digest() == stream_nb.load("unbroken").digest()
    return Counter(json.loads(fields[b"result"])["status"] for _, fields in answers)


@pytest.mark.parametrize("kills", [4, pytest.param(40, marks=pytest.mark.slow)])
def test_every_label_is_counted_once_whenever_the_consumer_is_killed(queue, kills):
    records, final_labels = records_and_final_labels(kills * ROUND)
    pick = random.Random(kills)
    for start in range(0, kills * ROUND, ROUND):
        send(queue, records[start : start + ROUND])
        answered = queue.xlen("answers")
        consume_until(lambda before=answered: queue.xlen("answers") > before, pick.uniform(0, 0.08))
    send(queue, records[kills * ROUND :])
    check(queue, records, final_labels)


def test_a_batch_that_was_learned_but_not_answered_is_answered_after_the_restart(queue):
    records, final_labels = records_and_final_labels(1500)
    send(queue, records)
    kill = KILLED_AT.partition("from stream_nb.cli")[0]
    with started("redis.client:Pipeline:execute:1", launcher=("-c", kill + CONSUMER)) as consumer:
        assert consumer.wait(120) == -9
    assert check(queue, records, final_labels)["repeated"] == 1000
