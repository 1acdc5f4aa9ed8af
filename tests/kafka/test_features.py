"""Avro, tenants and feature fields through faults, and the commands that carry those fields."""

import signal
import time

import orjson

from tests.kafka.harness import FIELD_OPTIONS, App, Record, stream, with_fields
from tests.kafka.using import clients, learned, stream_nb, succeed
from tests.registry.server import Gateway


@clients("librdkafka")
def test_kills_change_no_byte_with_every_feature_on(broker, registry, client, name, tmp_path):
    records = with_fields(stream(1500))
    options = (*FIELD_OPTIONS, "--autolearn")
    with (
        App(broker, client, name, tmp_path, 1, options) as app,
        App(broker, client, f"{name}-twin", tmp_path, 1, options) as twin,
    ):
        for one in (app, twin):
            one.use_avro(registry)
            one.send(records)
        for fault in ("kill after offsets 8", "kill after commit 8"):
            killed = app.sabotaged(fault, "a", "--snapshot-every", 0.01)
            assert killed.wait() == -signal.SIGKILL, killed.log
        worker = app.run()
        twin.run("twin")
        assert app.answers() == twin.answers()
        app.check(worker)
        assert app.inspect("a")["digest"] == twin.inspect("twin")["digest"]


@clients("kafka-python")
def test_a_worker_keeps_its_partitions_while_the_registry_is_down(
    broker, registry, client, name, tmp_path
):
    """The outage is longer than the four session timeouts that a worker has between polls."""
    with Gateway(registry) as gateway, App(broker, client, name, tmp_path, 3, FIELD_OPTIONS) as app:
        app.use_avro(registry)
        app.send(with_fields(stream(300, 3)))
        gateway.is_open = False
        worker = app.start("a", "--schema-registry", gateway.url, "--session-timeout", 2)
        app.wait_for_log(worker, "Waiting for the schema registry")
        time.sleep(9)
        gateway.is_open = True
        app.check(worker)
        assert worker.log.count("Answering") == 1


@clients("kafka-python")
def test_send_label_and_forget_reach_one_tenant(broker, client, name, tmp_path):
    rows = "".join(f"{i},prize number {i},u{i % 2},s{i},x\n" for i in range(4))
    (tmp_path / "in.csv").write_text("id,text,user,sender,unused\n" + rows)
    with App(broker, client, name, tmp_path, 1, (*FIELD_OPTIONS, "--id-from-key")) as app:
        succeed(app, "send", tmp_path / "in.csv", "--topic", app.input, *FIELD_OPTIONS)
        sent = orjson.loads(app.read(app.input)[1].value)
        assert (sent["user"], sent["sender"], "unused" in sent) == ("u1", "s1", False)
        app.send([Record({"text": "lunch", "label": "ham", "user": "u0"}, b"by key")])
        app.run()
        assert app.answers()[-1]["id"] == "by key"

        succeed(app, "label", 1, "spam", "--app", name, "--tenant", "u1")
        succeed(app, "label", 2, "spam", "--app", name, "--tenant", "u1")
        assert learned(app.run()) == {"ham": 1, "spam": 1}

        before = app.inspect("a")["digest"]
        succeed(app, "forget", "--tenant", "u1", "--app", name)
        app.run()
        assert app.inspect()["digest"] == app.inspect("a")["digest"] != before
        assert "no app called" in stream_nb(app, "forget", "--tenant", "u1", "--app", "x").stderr
