"""Other programs' topics that have an app's names, and their records in an app's topics."""

import time
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest
from confluent_kafka import TopicPartition

from stream_nb.errors import DamagedError, StateError
from stream_nb.kafka import wire
from stream_nb.kafka.clients import Fetched, connect
from stream_nb.kafka.error_value import is_error_value
from stream_nb.kafka.operations import deletion
from stream_nb.kafka.topology.app import ROLES
from stream_nb.kafka.topology.app import App as StoredApp
from stream_nb.kafka.topology.foreign import ForeignRecords
from stream_nb.kafka.worker.joining import join
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime.wiring import with_saved_settings
from stream_nb.settings import ClusterSettings, resolve
from stream_nb.state.packet import Packet
from tests.kafka.harness import PATIENCE, App, Record
from tests.kafka.using import clients, labelled, learned, stream_nb, succeed

FOREIGN = [
    Record({"error": "card declined", "version": 99}, b"order-1"),
    Record(b"\xff\x00"),
    Record(None, b"order-2"),
]


@pytest.fixture
def app(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 1, ["--session-timeout", 2]) as app:
        yield app


def stored(app, name=None):
    client = connect(ClusterSettings(bootstrap=app.bootstrap, client=app.client))
    return StoredApp.open(client, name or app.name)


def join_as_a_worker(app, own, seed=None):
    config = resolve({"input": app.input, "output": app.output})
    topology, _ = join(own, with_saved_settings(config, seed) if seed else config, seed)
    return topology


def topics_of(app, name):
    return {role for role in ROLES if app.partitions(f"{name}-{role}")}


@pytest.mark.parametrize("role", ROLES)
def test_a_topic_in_use_is_neither_adopted_nor_deleted(app, role):
    topic = f"{app.name}-{role}"
    app.create(topic, 2)
    app.send([record._replace(partition=len(role) % 2) for record in FOREIGN], topic)
    with stored(app) as own:
        with pytest.raises(StateError, match=f"{topic}.*use another --app"):
            join_as_a_worker(app, own)
        with pytest.raises(StateError):
            deletion.own_topics(own)
    assert topics_of(app, app.name) == {role}


@pytest.mark.parametrize("role", ["config", "snapshots", "errors"])
@clients("librdkafka")
def test_nor_is_one_whose_records_have_expired(app, role):
    topic = f"{app.name}-{role}"
    app.create(topic)
    app.send(FOREIGN, topic)
    [deleted] = app.admin.delete_records([TopicPartition(topic, 0, len(FOREIGN))]).values()
    deleted.result(PATIENCE)
    with stored(app) as own, pytest.raises(StateError, match=f"{topic}.*use another --app"):
        join_as_a_worker(app, own)


def test_nor_is_an_empty_one_that_is_compacted(app):
    app.create(f"{app.name}-journal", 1, {"cleanup.policy": "compact"})
    with stored(app) as own, pytest.raises(StateError, match=f"{app.name}-journal is compacted"):
        join_as_a_worker(app, own)


def test_workers_that_create_an_app_together_do_not_take_each_other_for_strangers(app):
    seed = CountingModel(resolve().model).state()

    def join_after(seconds):
        time.sleep(seconds)
        with stored(app) as own:
            return join_as_a_worker(app, own, seed).manifest.id

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(join_after, [0, 0, 0.2, 0.4, 0.6, 0.8]))) == 1


@clients("librdkafka")
def test_an_administrators_topics_are_the_apps_until_another_program_writes_to_one(app):
    for role in ROLES:
        app.create(f"{app.name}-{role}")
    with stored(app) as own:
        join_as_a_worker(app, own)
        assert len(deletion.own_topics(own)) == len(ROLES)
    app.send(FOREIGN, f"{app.name}-errors")
    said = succeed(app, "delete-app", "--app", app.name, "--yes").stderr
    assert f"Keeping the topic {app.name}-errors" in said
    assert topics_of(app, app.name) == {"errors"}


@clients("kafka-python")
def test_foreign_records_are_skipped_and_counted(app):
    name = app.name
    app.send([*labelled(2), b"{"])
    app.run()
    for role in ROLES:
        app.send(FOREIGN, f"{name}-{role}")
    report = orjson.loads(succeed(app, "status", "--app", name, "--json").stdout)
    assert report["errors"] == {"malformed": 1}
    assert report["foreign_records"] == {f"{name}-{role}": 3 for role in ROLES if role != "recent"}
    assert f"3 foreign records in {name}-journal" in succeed(app, "inspect", "--app", name).stderr

    app.send([{"id": "0:0", "label": "spam"}, b"{"])
    log = app.run().log
    for role in ("config", "journal", "relay"):
        assert f"Skipped 3 foreign records in {name}-{role}" in log
    worker = app.run("empty")
    assert f"Skipped 3 foreign records in {name}-recent" in worker.log
    assert learned(worker) == {"ham": 1, "spam": 1}
    listed = succeed(app, "errors", "--app", name)
    assert len(listed.stdout.splitlines()) == 2
    assert f"Skipped 3 foreign records in {name}-errors" in listed.stderr

    lookalike = {"error": "x", "topic": app.output, "partition": 0, "offset": 0, "value": ""}
    app.send([lookalike], f"{name}-errors")
    said = succeed(app, "errors", "--replay", "--app", name).stderr
    assert "Replayed 2 records" in said
    assert "Passed over 1 record: the app does not read its topic" in said

    cut_short = app.read(f"{name}-errors")[0].value[:-4]
    assert is_error_value(cut_short)
    app.send([cut_short], f"{name}-errors")
    assert f"{name}-errors is damaged" in stream_nb(app, "errors", "--app", name).stderr

    succeed(app, "delete-app", "--app", name, "--yes")
    assert not topics_of(app, name)


def read_journal(records):
    keys, values = zip(*records, strict=True)
    fetched = Fetched("shop-journal", 0, range(len(keys)), keys, values, [0] * len(keys))
    foreign, assembler = ForeignRecords(), wire.Assembler()
    runs = foreign.skip("journal", fetched)
    return [one.packet.meta for run in runs for one in assembler.feed(run)], foreign.counts


def pieces():
    [data] = wire.cut(Packet({"entry": 1}, {}))
    return list(wire.keyed([data[:20], data[20:]]))


def test_a_foreign_record_between_the_pieces_of_a_packet_harms_nothing():
    first, last = pieces()
    assert read_journal([first, (b"key", b"value"), last]) == ([{"entry": 1}], {"shop-journal": 1})


@pytest.mark.parametrize("piece", [0, 1])
@pytest.mark.parametrize("part", [0, 1], ids=["key", "value"])
def test_a_damaged_piece_does_not_pass_for_a_foreign_record(piece, part):
    records = [list(record) for record in pieces()]
    records[piece][part] = b"garbled"
    with pytest.raises(DamagedError, match="of shop-journal is damaged"):
        read_journal(records + pieces())
