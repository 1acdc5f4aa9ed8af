"""An app's life: how it begins, who may join it, and what becomes of it when things change."""

import resource
import shutil

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from stream_nb import TextClassifier
from stream_nb.kafka.topology.app import ROLES
from stream_nb.models.loading import stored_decisions
from stream_nb.state import snapshot
from tests.commands import invoke
from tests.kafka.broker import free_ports
from tests.kafka.harness import PATIENCE, App, stream
from tests.kafka.using import (
    DAY,
    clients,
    labelled,
    learned,
    refusal,
    stream_nb,
    succeed,
    topic_config,
)


def reset_offset(app, offset):
    change = ConsumerGroupTopicPartitions(app.name, [TopicPartition(app.input, 0, offset)])
    done = app.admin.alter_consumer_group_offsets([change])[app.name]
    return not done.exception() and not done.result().topic_partitions[0].error


def offsets(app):
    return sorted(answer["offset"] for answer in app.answers())


def test_a_missing_topic_or_broker_is_named(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        nowhere = f"127.0.0.1:{free_ports(1)[0]}"
        unreachable = app.start("b", "--bootstrap", nowhere)
        assert f"{name}-typo does not exist" in refusal(app, "a", "--input", f"{name}-typo")
        assert "beginning, end or an app" in refusal(app, "a", "--start", f"{name}-typo")
        assert unreachable.wait() == 1
        assert f"no Kafka broker answers at {nowhere}" in unreachable.log
        assert not app.partitions(f"{name}-typo")
        assert not app.partitions(f"{name}-config")


@clients("librdkafka")
def test_a_new_app_makes_its_topics_and_keeps_its_settings(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 2, ["--window-days", 2, "--window-gb", 1]) as app:
        app.send(labelled(5))
        app.run("a", "--start", "end", "--variant", "bernoulli")
        for role, count in {"out": 2, "config": 1, "snapshots": 1, "journal": 2}.items():
            assert app.partitions(f"{name}-{role}") == count
        for role in ("config", "snapshots", "journal", "relay"):
            kept = topic_config(app, f"{name}-{role}")
            assert (kept["retention.ms"], kept["retention.bytes"]) == ("-1", "-1")
        for role, room in {"recent": 10**9, "errors": 10**9 / 2}.items():
            kept = topic_config(app, f"{name}-{role}")
            assert int(kept["retention.ms"]) == 2 * DAY
            assert int(kept["segment.ms"]) < DAY / 4
            assert int(kept["retention.bytes"]) == room

        assert "variant is 'bernoulli' there" in refusal(app, "a", "--variant", "complement")
        assert "without a --model" in refusal(app, "a", "--model", tmp_path / "a")
        assert "belongs to another app" in refusal(app, "a", "--app", f"{name}2")
        erasing = invoke("erase", "--id", "m1", "--state", tmp_path / "a", status=1)
        assert f"give --bootstrap and --app {name}," in erasing.stderr
        assert not app.partitions(f"{name}2-config")

        app.send([{"text": "private words", "label": "spam"}])
        worker = app.run("a", "--window-days", 1)
        assert f"{name}-recent keeps more or less" in worker.log
        assert f"retention.ms={DAY}" in worker.log
        assert offsets(app) == [5]
        assert worker.snapshot().meta["settings"]["variant"] == "bernoulli"
        for role in ("config", "snapshots", "journal", "recent"):
            values = b"".join(record.value for record in app.read(f"{name}-{role}"))
            assert b"private" not in values


@pytest.mark.slow
def test_without_a_window_no_text_is_kept(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 2, ["--window-days", 0]) as app:
        app.send([{"id": 1, "text": "private words", "label": "ham"}, {"id": 1, "label": "spam"}])
        assert learned(app.run()) == {"ham": 1}
        assert [error["offset"] for error in app.errors()] == [1]
        assert not app.read(f"{name}-recent")
        files = [path for path in (tmp_path / "a").rglob("*") if path.is_file()]
        assert not any(b"private" in path.read_bytes() for path in files)


@pytest.mark.slow
@clients("kafka-python")
def test_a_new_app_recovers_from_bad_teaching(broker, client, name, tmp_path):
    kept, new = tmp_path / "kept.snb", f"{name}2"
    with App(broker, client, name, tmp_path, 2) as app:
        app.create(feedback := f"{name}-clicks")
        app.send(labelled(3, "ham", 0) + labelled(3, "spam", 1))
        app.run()
        shutil.copy(max((tmp_path / "a/snapshots").iterdir()), kept)
        app.send(labelled(4, "nonsense", 1))
        app.send(labelled(2, "nonsense"), feedback)
        app.run("a", "--feedback", feedback)

        app.send(labelled(2, "ham", 0))
        app.run("b", "--app", new, "--model", kept, "--start", name)
        app.send(labelled(1, "spam", 1))
        app.send([{"id": "0:4", "label": "spam"}], feedback)
        later = app.run("c", "--app", new)
        assert learned(later) == {"ham": 4, "spam": 5}
        positions = sorted((answer["partition"], answer["offset"]) for answer in app.answers())
        assert positions == [(0, i) for i in range(5)] + [(1, i) for i in range(8)]

        saved = stream_nb(app, "inspect", "--app", new, "--model", tmp_path / "saved.snb")
        assert saved.returncode == 0, saved.stderr
        assert app.inspect("saved.snb")["digest"] == app.inspect("c")["digest"]


@clients("librdkafka")
def test_a_gap_stops_a_worker_and_a_lost_offset_does_not(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 1, ["--session-timeout", 2]) as app:
        app.send(labelled(10))
        app.run()
        app.send(labelled(50))
        [deleted] = app.admin.delete_records([TopicPartition(app.input, 0, 50)]).values()
        deleted.result(PATIENCE)
        words = refusal(app, "a")
        assert "offsets 10 to 49" in words
        assert "--skip-gaps" in words
        app.run("a", "--skip-gaps")

        app.wait(lambda: reset_offset(app, 50), "an empty group")
        app.send(labelled(1))
        worker = app.run()
        assert "was reset" in worker.log
        assert offsets(app) == [*range(10), *range(50, 61)]
        assert learned(worker) == {"ham": 21}


@pytest.mark.slow
def test_a_deleted_group_goes_on_from_the_journal(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 2) as app:
        app.send(stream(300, 2))
        app.run()
        app.wait(lambda: not app.admin.delete_consumer_groups([name])[name].exception())
        app.send(stream(300, 2, seed=1))
        app.check(app.run("b"))


@clients("kafka-python")
def test_partitions_are_added_and_the_input_is_created_again(broker, client, name, tmp_path):
    def grow(count):
        app.grow(count)
        app.send(stream(100, count, seed=count))

    # The session outlasts the restart, so the group has no reason of its own to rebalance.
    with App(broker, client, name, tmp_path, 1, ["--session-timeout", 30]) as app:
        app.send(stream(100))
        app.run()
        grow(2)
        worker = app.start()
        app.wait(lambda: len(app.answers()) == 200, "the added partition", [worker])
        grow(3)
        app.check(worker)

        worker = app.start()
        app.wait_for_log(worker, "Answering")
        app.admin.delete_topics([app.input])[app.input].result(PATIENCE)
        app.wait(lambda: not app.partitions(app.input))
        app.create(app.input, 3)
        assert worker.wait() == 1
        assert f"the topic {app.input} was deleted" in worker.log
        words = refusal(app, "a")
        assert "created again" in words
        assert "--model" in words


@pytest.mark.parametrize(
    "damage",
    [
        "corrupt",
        *(pytest.param(damage, marks=pytest.mark.slow) for damage in ("missing", "old", "foreign")),
    ],
)
@clients("librdkafka")
def test_a_bad_snapshot_costs_only_time(broker, client, name, tmp_path, damage):
    shelf = tmp_path / "a/snapshots"
    with App(broker, client, name, tmp_path, 2) as app:
        records = stream(600, 2)
        app.send(records[:400])
        app.run()
        if damage == "old":
            shutil.copytree(shelf, tmp_path / "other/snapshots")
            app.send(records[400:600])
            app.run()
        elif damage == "foreign":
            app.run("other", "--app", f"{name}2", "--output", f"{name}2-out", "--start", "end")
        if damage == "corrupt":
            for path in [*shelf.iterdir(), *(tmp_path / "a/recent").glob("*/head")]:
                path.write_bytes(path.read_bytes()[:-9] + b"corrupted")
        else:
            shutil.rmtree(shelf)
            if damage != "missing":
                shutil.copytree(tmp_path / "other/snapshots", shelf)
        app.send(records[600 if damage == "old" else 400 :])
        app.check(app.run())


@clients("kafka-python")
def test_a_full_disk_loses_nothing(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        records = stream(3000)
        app.send(records[:300])
        worker = app.start()
        app.wait(app.answers, "an answer", [worker])
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (60_000, 60_000))
        app.send(records[300:])
        assert worker.wait() == 1
        assert str(worker.state) in worker.log.splitlines()[-1]
        assert "Traceback" not in worker.log
        app.check(app.run())


def test_a_worker_may_change_its_client(broker, name, tmp_path):
    with App(broker, "librdkafka", name, tmp_path) as app:
        for client in ("librdkafka", "kafka-python", "librdkafka"):
            app.send([{"text": "hello", "label": "ham"}])
            worker = app.run("a", "--client", client)
        assert learned(worker) == {"ham": 3}


@clients("kafka-python")
def test_an_app_keeps_its_decisions_for_workers_that_join(broker, client, name, tmp_path):
    def verdict(state, *options):
        app.send([{"text": "spam"}])
        app.run(state, *options)
        return app.answers()[-1]["label"], app.answers()[-1]["unsure"]

    model = TextClassifier(variant="multinomial", threshold={"spam": 99}, unsure_below=0)
    for label in ("ham", "spam"):
        model.learn_one(label, label)
    model.save(tmp_path / "model.snb")
    with App(broker, client, name, tmp_path, 1, ["--session-timeout", 2]) as app:
        assert verdict("a", "--model", tmp_path / "model.snb") == ("ham", False)
        assert verdict("b") == ("ham", False)
        assert verdict("b", "--threshold", "spam=1.5") == ("spam", False)
        assert verdict("b") == ("spam", False)
        succeed(app, "inspect", "--app", name, "--model", tmp_path / "saved.snb")
        assert stored_decisions(snapshot.load(tmp_path / "saved.snb")).threshold == {"spam": 1.5}


@clients("librdkafka")
def test_a_group_that_outlived_its_topics_is_named_and_stops_nothing(
    broker, client, name, tmp_path
):
    with App(broker, client, name, tmp_path, 2) as app:
        app.send(stream(300, 2))
        app.run()
        own_topics = [f"{name}-{role}" for role in ROLES]
        for deleting in app.admin.delete_topics([*own_topics, app.output]).values():
            deleting.result(PATIENCE)
        app.wait(lambda: not any(map(app.partitions, [*own_topics, app.output])))
        assert "which was deleted" in refusal(app, "a")
        worker = app.run("b")
        assert f"The group {name} has an offset for partition 0 from an earlier app" in worker.log
        app.check(worker)
