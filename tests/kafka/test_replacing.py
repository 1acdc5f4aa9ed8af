"""One app taking over from another, whatever the other's workers do meanwhile."""

import signal

import pytest

from stream_nb import TextClassifier
from stream_nb.kafka.clients import Membership, connect
from stream_nb.kafka.topology.app import App as StoredApp
from stream_nb.settings import ClusterSettings
from tests.kafka.clients.helpers import settle
from tests.kafka.harness import PATIENCE, App
from tests.kafka.using import clients, labelled, learned, refusal

SLOW = pytest.mark.slow


@pytest.fixture
def app(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 1, ["--session-timeout", 3]) as app:
        app.successor = f"{name}2"
        app.trial = ["--app", app.successor, "--output", f"{name}-trial"]
        app.switch = ["--app", app.successor, "--replace", name]
        yield app


def offsets(app):
    return sorted(answer["offset"] for answer in app.answers())


def last_words(worker):
    worker.signal(signal.SIGCONT)
    assert worker.wait() == 1, worker.log
    return worker.log.splitlines()[-1]


@pytest.mark.parametrize(
    ("client", "place"),
    [
        ("librdkafka", "before offsets"),
        pytest.param("kafka-python", "before join", marks=SLOW),
        pytest.param("kafka-python", "before offsets", marks=SLOW),
        pytest.param("librdkafka", "before join", marks=SLOW),
        *(
            pytest.param(client, place, marks=SLOW)
            for client in ("librdkafka", "kafka-python")
            for place in ("after takeover", "before poll", "after acknowledge")
        ),
    ],
)
def test_a_frozen_worker_of_a_replaced_app_stops_when_it_wakes(app, place):
    app.run("new", *app.trial)
    app.send(labelled(120))
    old = app.sabotaged(f"freeze {place} 1", "old")
    app.wait_for_log(old, "Sabotage")
    app.run("new", *app.switch)
    assert f"was replaced by {app.successor}" in last_words(old)
    assert f"was replaced by {app.successor}" in refusal(app, "old")
    assert offsets(app) == list(range(120))


@SLOW
def test_a_replacement_waits_for_a_transaction_that_may_still_commit(app):
    """The broker has taken its offsets, and its journal entry and its answers come late."""
    app.run("new", *app.trial)
    app.run("old")
    app.send(labelled(1))
    client = connect(ClusterSettings(bootstrap=app.bootstrap, client=app.client))
    with client.producer(f"{app.name}-late", timeout=PATIENCE) as producer:
        with client.group_consumer(Membership(app.name, "late", [app.input], 3, 30)) as member:
            [generation] = settle(member, partitions=1)
            producer.begin()
            producer.send_offsets({(app.input, 0): (0, "")}, generation)
        new = app.start("new", *app.switch, "--until-end")
        app.wait_for_log(new, "has left a transaction open")
        assert not app.answers()
        producer.commit()
    assert new.wait() == 0, new.log
    assert offsets(app) == [0]


@SLOW
def test_a_frozen_worker_of_the_trial_takes_no_answers_from_the_live_output(app):
    app.run("old")
    trial = app.start("trial", *app.trial)
    app.wait_for_log(trial, "Answering")
    trial.signal(signal.SIGSTOP)
    app.run("new", *app.switch)
    app.send(labelled(10))
    assert f"has taken over from {app.name}" in last_words(trial)
    app.run("new", "--app", app.successor)
    assert offsets(app) == list(range(10))


@SLOW
def test_two_apps_may_take_turns(app):
    app.run("new", *app.trial)
    app.run("old")
    for _ in range(2):
        app.send(labelled(5))
        app.run("new", *app.switch)
        app.send(labelled(5))
        app.run("old", "--replace", app.successor)
    assert f"was replaced by {app.name}" in refusal(app, "new", "--app", app.successor)
    assert offsets(app) == list(range(20))


def save_model(path, label):
    model = TextClassifier()
    model.learn_one("some words", label)
    model.save(path)
    return path


@clients("librdkafka")
def test_another_model_is_refused_and_the_advice_swaps_it(app, tmp_path):
    first = save_model(tmp_path / "first.snb", "first")
    second = save_model(tmp_path / "second.snb", "second")
    app.send(labelled(3))
    app.run("old", "--model", first)
    words = refusal(app, "old", "--model", second)
    assert "began with another --model" in words
    assert f"this --model and --start {app.name}" in words
    app.run("old", "--model", first)

    app.send(labelled(2))
    new = app.run("new", "--app", app.successor, "--model", second, "--start", app.name)
    assert learned(new) == {"second": 1, "ham": 2}
    assert f"was replaced by {app.successor}" in refusal(app, "old")
    assert offsets(app) == list(range(5))


@SLOW
def test_an_app_that_stored_no_digest_knows_its_model_by_its_first_snapshot(app, tmp_path):
    first = save_model(tmp_path / "first.snb", "first")
    app.run("a", "--model", first)
    with StoredApp.open(connect(ClusterSettings(bootstrap=app.bootstrap)), app.name) as stored:
        stored.amend(stored.existing_manifest(), seed_digest=None)
    second = save_model(tmp_path / "second.snb", "second")
    assert "began with another --model" in refusal(app, "a", "--model", second)
    assert "no effect" not in app.run("a", "--model", first).log
