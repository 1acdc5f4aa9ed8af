"""An operator's commands, and the recipe for trying a model, under the documented permissions."""

import base64
import re
import subprocess
import sys

import orjson
import pytest

from tests.kafka.clients.secured import documented_acls, grant
from tests.kafka.harness import PATIENCE, ROOT, App, Record, stream
from tests.kafka.using import SHORT_SESSIONS, clients, learned, refusal, status, stream_nb, succeed


@pytest.fixture
def app(restricted):
    return restricted


@clients("librdkafka")
def test_texts_are_kept_until_the_input_may_be_described(app, secured):
    app.send([{"id": 1, "text": "lunch"}])
    assert "will not say how long" in app.run().log
    grant(secured, ("TOPIC", app.input, "DESCRIBE_CONFIGS"))
    app.send([{"id": 2, "text": "dinner"}])
    assert "Keeping only where" in app.run().log
    app.send([{"id": 1, "label": "ham"}, {"id": 2, "label": "ham"}])
    assert learned(app.run()) == {"ham": 2}
    kept = b"".join(record.value for record in app.read(f"{app.name}-recent"))
    assert (b"lunch" in kept, b"dinner" in kept) == (True, False)


@clients("kafka-python")
def test_status_errors_replay_and_deletion(app, secured):
    name = app.name
    headers = [("label", b"spam"), ("trace", None)]
    app.send([{"text": "lunch", "label": "ham"}, {"id": "nobody's", "label": "ham"}])
    app.send([Record({"body": "win"}, b"sender", 1, 0, headers)])
    app.send([Record(b"{", b"click", 1)], app.feedback)
    worker = app.start()
    app.wait(lambda: len(app.errors()) == 2 and app.answers(), "the first records", [worker])

    report = status(app)
    assert [member["partitions"] for member in report["workers"]] == [[0, 1]]
    assert (report["lag"], report["waiting_labels"], report["class_counts"]) == (0, 1, {"ham": 1})
    assert report["errors"] == {"malformed": 1, "no_text": 1}
    assert report["topics"][f"{name}-config"] == {"records": 1, "bytes": None}
    refused = stream_nb(app, "delete-app", *app.login, *SHORT_SESSIONS, "--yes")
    assert refused.returncode == 1
    assert "has a worker running" in refused.stderr
    worker.stop()

    listed = map(orjson.loads, succeed(app, "errors", *app.login).stdout.splitlines())
    error = next(error for error in listed if error["topic"] == app.input)
    assert base64.b64decode(error["key"]) == b"sender"
    assert error["headers"] == [["label", "c3BhbQ=="], ["trace", None]]
    assert "no permission" in stream_nb(app, "errors", "--replay", *app.login).stderr
    grant(secured, ("TOPIC", app.input, "WRITE"), ("TOPIC", app.feedback, "WRITE"))
    assert "Replayed 2 records" in succeed(app, "errors", "--replay", *app.login).stderr
    assert "Replayed 0 records" in succeed(app, "errors", "--replay", *app.login).stderr
    for topic in (app.input, app.feedback):
        original, replayed = (record for record in app.read(topic) if record.partition == 1)
        assert original[:-1] == replayed[:-1]
    shown = succeed(app, "status", *app.login).stdout
    assert re.search(r"^errors +none$", shown, re.MULTILINE)
    assert re.search(rf"^lag +[1-9] in {app.input}$", shown, re.MULTILINE)
    worker = app.run("a", "--text-field", "body", "--label-header", "label")
    assert learned(worker) == {"ham": 1, "spam": 1}

    grant(secured, ("GROUP", name, "DELETE"))
    assert stream_nb(app, "delete-app", *app.login, stdin="n\n").returncode == 1
    assert app.partitions(f"{name}-journal")
    succeed(app, "delete-app", *app.login, stdin="y\n")
    topics = app.admin.list_topics(timeout=PATIENCE).topics
    left = {topic for topic in topics if topic.startswith(name)}
    assert left == {f"{name}-in", app.input, app.output, app.feedback}
    groups = app.admin.list_consumer_groups().result(PATIENCE).valid
    assert name not in [group.group_id for group in groups]


@clients("librdkafka")
def test_no_command_takes_another_programs_topics_for_an_app(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        for role in ("config", "errors"):
            app.create(f"{name}-{role}")
        for command in (["status"], ["errors"], ["delete-app", "--yes"]):
            assert "no app called" in stream_nb(app, *command, "--app", name).stderr
        assert app.partitions(f"{name}-errors")


@clients("kafka-python")
def test_a_replay_passes_over_what_it_cannot_repeat_faithfully(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        app.create(app.output, 1, {"max.message.bytes": 20_000})
        long = "x" * 30_000
        app.send([{"text": "a", "label": "ham", "note": long}, long.encode()])
        app.run("a", "--copy-field", "note")
        said = succeed(app, "errors", "--replay", "--app", name).stderr
        assert "Passed over 1 record: its label has been learned already" in said
        assert "Passed over 1 record: it was too large to keep whole" in said
        assert len(app.read(app.input)) == 2
        report = orjson.loads(succeed(app, "status", "--app", name, "--json").stdout)
        assert report["topics"][f"{name}-errors"]["bytes"] > 10_000


@pytest.mark.slow
@clients("librdkafka")
def test_the_recipe_for_trying_a_setting_beside_the_live_app(app, secured):
    trial, trial_output = f"{app.name}2", f"{app.name}.trial"
    app.create(trial_output, 2)
    grant(secured, *documented_acls(trial, trial_output, app.input, app.feedback))
    as_trial = ["--app", trial, "--ngrams", 1]
    records = stream(900, 2)

    def send(start, stop):
        part = records[start:stop]
        app.send(record for record in part if "text" in record.value)
        app.send((record for record in part if "text" not in record.value), app.feedback)

    send(0, 400)
    app.run("live")
    send(400, 500)
    app.run("trial", *as_trial, "--output", trial_output)
    assert "has read further than" in refusal(app, "trial", *as_trial, "--replace", app.name)

    send(500, 800)
    app.run("live")
    command = [sys.executable, ROOT / "docs/compare.py", app.bootstrap, app.output, trial_output]
    compared = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True)
    counts = [int(line.split()[0]) for line in compared.stdout.splitlines()]
    assert sum(counts) == len(app.read(trial_output)) > 0

    send(800, None)
    worker = app.run("trial", *as_trial, "--replace", app.name)
    truth = app.truth(app.feedback, name=trial)
    positions = [(answer["partition"], answer["offset"]) for answer in app.answers()]
    assert sorted(positions) == sorted(truth.positions)
    assert truth.mismatch(worker.snapshot()) is None
