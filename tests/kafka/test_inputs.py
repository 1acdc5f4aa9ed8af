"""Several input topics that feed one model."""

from collections import Counter

import pytest

from tests.kafka.harness import App, Record, stream
from tests.kafka.truth import Truth
from tests.kafka.using import clients, labelled, learned, refusal, status, succeed


@pytest.fixture
def app(broker, client, name, tmp_path):
    """Its first input has two partitions. `chat` has three, and `forms` has one."""
    with App(broker, client, name, tmp_path, 2) as app:
        app.chat, app.forms = f"{name}.chat", f"{name}.forms"
        app.create(app.chat, 3)
        app.create(app.forms, 1)
        yield app


def spread(app, records, places):
    """Send each record to the place that its partition numbers."""
    for topic in {topic for topic, _ in places}:
        own = (record for record in records if places[record.partition][0] == topic)
        app.send((r._replace(partition=places[r.partition][1]) for r in own), topic)


def truth_of(app):
    """The independent count, in which each partition goes by its number in the app."""
    numbered = [
        record._replace(partition=number)
        for number, (topic, partition) in enumerate(status(app)["partitions"])
        for record in app.read(topic)
        if record.partition == partition
    ]
    return Truth(numbered, (), lambda: app.read(f"{app.name}-recent"))


def check_answered_once(app, *topics, first_named=None):
    sent = Counter(
        (topic, record.partition, record.offset)
        for topic in topics
        for record in app.read(topic)
        if b'"text"' in record.value
    )
    app.wait(lambda: len(app.answers()) >= sent.total(), "the answers")
    places = [(a.get("topic", first_named), a["partition"], a["offset"]) for a in app.answers()]
    assert Counter(places) == sent


@clients("kafka-python")
def test_an_app_gains_inputs_while_it_runs_and_a_worker_is_killed(app):
    places = [(app.input, 0), (app.input, 1), *[(app.chat, p) for p in range(3)], (app.forms, 0)]
    records = stream(3000, len(places))
    spread(app, records[:1500], places)
    first = app.start("a")
    app.wait(app.answers, "the first answers", [first])
    app.more_inputs = [app.chat, app.forms]
    second = app.start("b")
    app.wait(lambda: len(app.answers()) > 700, "the other inputs", [first, second])
    spread(app, records[1500:], places)
    second.kill()
    app.more_inputs = []
    third = app.start("empty")
    app.wait_for_log(third, "Answering")
    check_answered_once(app, app.input, app.chat, app.forms, first_named=app.input)
    truth = truth_of(app)
    for worker in first, third:
        app.wait(lambda w=worker: not truth.mismatch(w.snapshot()), "the counters", [worker])
    assert app.errors() == []
    assert status(app)["partitions"] == [list(place) for place in places]
    for worker in first, third:
        worker.stop()
    app.check_digests(first, third)


@clients("kafka-python")
def test_inputs_of_one_partition_each_are_shared_between_workers(app):
    app.input = f"{app.name}.single"
    app.create(app.input)
    app.more_inputs = [app.forms]
    workers = [app.start(state) for state in "ab"]

    def shares():
        return sorted(worker["partitions"] for worker in status(app)["workers"])

    for worker in workers:
        app.wait_for_log(worker, "Answering")
    app.wait(lambda: shares() == [[0], [1]], "a partition each", workers)
    for worker in workers:
        worker.stop()


@clients("librdkafka")
def test_the_topic_is_evidence_and_tells_equal_ids_apart(app):
    app.more_inputs = [app.chat]
    app.options = ["--feature-field", "topic", "--source-field", "topic"]
    for topic, label in (app.input, "ham"), (app.chat, "spam"):
        texts = ({"id": i, "text": f"hello {i}x", "label": label} for i in range(40))
        app.send(texts, topic)
    app.run()
    for topic in app.input, app.chat:
        app.send([{"text": "hello"}], topic)
    app.send([Record({"id": 7, "label": "moved"}, None, 2)], app.chat)
    assert learned(app.run()) == {"ham": 40, "spam": 39, "moved": 1}
    unnamed = {a["id"]: a["label"] for a in app.answers() if a["offset"] == 40}
    assert unnamed == {"0:40": "ham", f"{app.chat}:0:40": "spam"}


@clients("librdkafka")
def test_a_gained_input_begins_where_it_is_told_to_and_its_errors_go_back_to_it(app):
    app.send(labelled(2))
    app.send(labelled(5, "old"), app.chat)
    app.run()
    app.more_inputs = [app.chat]
    app.run("a", "--start", "end")
    app.grow(3)
    app.send([*labelled(1, "grown", 2)])
    app.send([*labelled(3, "spam", 1), Record({"body": "a", "label": "b"}, None, 2)], app.chat)
    assert "4 in " + app.chat in succeed(app, "status", "--app", app.name).stdout
    assert learned(app.run("empty")) == {"ham": 2, "grown": 1, "spam": 3}
    assert status(app)["partitions"][2:] == [*([app.chat, p] for p in range(3)), [app.input, 2]]
    assert [(error["topic"], error["partition"]) for error in app.errors()] == [(app.chat, 2)]
    succeed(app, "errors", "--replay", "--app", app.name)
    assert learned(app.run("a", "--text-field", "body"))["b"] == 1
    app.more_inputs = []
    assert "has other settings: input is" in refusal(app, "a", "--input", app.forms)


@pytest.mark.slow
@clients("kafka-python")
def test_a_successor_goes_on_in_each_input_whatever_their_order(app):
    app.more_inputs = [app.chat]
    app.send(labelled(3, partition=1))
    app.send(labelled(5, "spam", 2), app.chat)
    app.run()
    app.send(labelled(1, partition=1))
    app.send(labelled(2, "spam", 2), app.chat)
    app.send(labelled(4, "form"), app.forms)
    app.more_inputs = [app.forms, app.input]
    successor = app.run("b", "--app", f"{app.name}2", "--start", app.name, "--input", app.chat)
    assert learned(successor) == {"ham": 1, "spam": 2, "form": 4}
    check_answered_once(app, app.input, app.chat, app.forms)
