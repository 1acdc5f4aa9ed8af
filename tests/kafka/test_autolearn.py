"""Autolearn, tenants and feature fields together, through crashes and across partitions."""

import signal

import pytest

from tests.kafka.harness import App, Record, stream
from tests.kafka.using import clients

OPTIONS = ("--autolearn", "--tenant-field", "user", "--feature-field", "channel")


def in_service(records):
    """Give each message a tenant and a field. Every other late label names its tenant too."""
    for i, record in enumerate(records):
        number = int(record.value["id"].partition("-")[2])
        more = {"user": f"u{number % 5}"} if "text" in record.value or i % 2 else {}
        if "text" in record.value:
            more["channel"] = ["web", "app"][number % 2]
        yield record._replace(value=record.value | more)


@pytest.mark.slow
@clients("librdkafka")
def test_kills_change_no_byte_of_the_output(broker, client, name, tmp_path):
    with (
        App(broker, client, name, tmp_path, 1, OPTIONS) as app,
        App(broker, client, f"{name}-twin", tmp_path, 1, OPTIONS) as twin,
    ):
        app.send(in_service(stream(3000)))
        for state, step in [("a", "learn"), ("a", "commit"), ("b", "offsets")]:
            worker = app.sabotaged(f"kill after {step} 4", state, "--snapshot-every", 0.01)
            assert worker.wait() == -signal.SIGKILL, worker.log
        app.run("a")
        twin.send(app.read(app.input))
        twin.run("twin")
        assert app.answers() == twin.answers()
        assert app.inspect() == twin.inspect()
        assert sum(app.inspect()["autolearned"].values()) > 100


@clients("kafka-python")
def test_workers_converge_and_labels_on_any_partition_take_all_back(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 3, OPTIONS) as app:
        app.send(in_service(stream(1000, 3)))
        workers = [app.start(state, "--until-end") for state in "ab"]
        assert [worker.wait() for worker in workers] == [0, 0]
        app.check_digests(*workers)
        assert sum(app.inspect()["autolearned"].values()) > 0
        unlearning = (Record({"id": f"m0-{i}", "label": None}, None, i % 3) for i in range(1000))
        app.send(in_service(unlearning))
        app.run("c")
        assert (app.inspect()["class_counts"], app.inspect()["tokens"]) == ({}, 0)
        assert not app.errors()
