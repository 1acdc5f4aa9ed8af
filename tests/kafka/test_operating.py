"""An operator's commands, and the recipe for trying a model, under the documented permissions."""

import base64
import re
import subprocess
import sys

import orjson
import pytest

from stream_nb import TextClassifier
from stream_nb.models.counting.model import CountingModel
from tests.kafka.clients.secured import documented_acls, grant, login_options
from tests.kafka.harness import PATIENCE, ROOT, App, Record, stream
from tests.kafka.using import clients, learned, refusal, stream_nb, succeed

SHORT_SESSIONS = ("--session-timeout", 2)


@pytest.fixture
def app(secured, pem, client, name, tmp_path):
    """An app whose workers and commands log in as a user with no more than the documented ACLs."""
    with App(secured, client, name, tmp_path, 2) as app:
        # These lie outside the prefix `<app>-`, which an app may do anything to.
        app.input, app.output, app.feedback = (f"{name}.{role}" for role in ("in", "out", "clicks"))
        for topic in (app.input, app.output, app.feedback):
            app.create(topic, 2)
        grant(secured, *documented_acls(name, app.output, app.input, app.feedback))
        app.login = [*login_options(secured, pem), "--app", name]
        app.options = [*app.login, "--feedback", app.feedback, *SHORT_SESSIONS]
        yield app


def status(app):
    return orjson.loads(succeed(app, "status", *app.login, "--json").stdout)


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


def test_a_flood_of_false_labels_is_retracted_while_a_worker_is_killed(app, secured):
    def show(id):
        return orjson.loads(succeed(app, "show", id, "--json", *app.login).stdout)

    def digest():
        return orjson.loads(succeed(app, "inspect", "--json", *app.login).stdout)["digest"]

    grant(secured, ("TOPIC", app.input, "DESCRIBE_CONFIGS"))
    app.options += ["--reporter-field", "by"]
    app.send(stream(600, 2, late=0))
    app.run()
    succeed(app, "label", "m0-0", "moderated", "--trusted", "--reporter", "mod", *app.login)
    app.run()
    before = digest()
    flood = [{"id": f"m0-{i}", "label": "junk", "by": "eve"} for i in range(300)]
    app.send((Record(label, None, i % 2) for i, label in enumerate(flood)), app.feedback)
    workers = [app.start(state) for state in "ab"]
    app.wait(lambda: status(app)["class_counts"].get("junk") == 299, "the flood", workers)
    assert list(status(app)["disputes"]["reporters"]) == ["eve"]
    moderated = show("m0-0")
    assert (moderated["label"], moderated["reporter"]) == ("moderated", "mod")
    assert moderated["text"] == stream(1)[0].value["text"]
    assert moderated["explanation"]["words"]

    done = succeed(app, "retract", "--reporter", "eve", "--yes", *app.login)
    assert "takes back 300 labels" in done.stderr
    workers[0].kill()
    workers[1].stop()
    app.run("empty")
    assert digest() == before
    assert "takes back 0" in succeed(app, "retract", "--reporter", "eve", *app.login).stderr
    assert (app.errors(), status(app)["disputes"]["reporters"]) == ([], {})


def test_an_erased_text_is_in_no_file_of_any_worker(app):
    def has_secret(*states):
        paths = [path for state in states for path in (app.folder / state).rglob("*")]
        return any(b"secret" in path.read_bytes() for path in paths if path.is_file())

    app.send(Record({"id": i, "text": f"secret {i}", "label": "spam"}, None, i % 2) for i in (0, 1))
    app.send(
        Record({"id": f"m{i}", "text": "lunch", "label": "ham"}, None, i % 2) for i in range(6)
    )
    workers = [app.start(state) for state in "ab"]
    app.wait(lambda: len(app.answers()) == 8, "the answers", workers)
    app.wait(lambda: len(status(app)["workers"]) == 2, "both workers", workers)
    app.wait(lambda: has_secret("a", "b"), "the kept texts", workers)
    said = succeed(app, "erase", "--id", 0, "--id", 1, "--yes", *app.login).stderr
    assert "erases 2 messages" in said
    assert f"in {app.input} and {app.feedback}, until you" in said
    assert f"in {app.name}-recent, if it was written there, until 2" in said
    app.wait(lambda: status(app)["class_counts"] == {"ham": 6}, "the unlearning", workers)
    app.wait(lambda: not has_secret("a", "b"), "the blanking", workers)
    for worker in workers:
        worker.stop()
    app.send([{"id": "m0", "label": None}])
    assert learned(app.run("empty")) == {"ham": 5}
    assert not has_secret("a", "b", "empty")
    assert "no message with the id" in stream_nb(app, "show", 0, *app.login).stderr


def test_the_model_is_swapped_in_mid_stream_while_a_worker_is_killed(app, tmp_path):
    def counts():
        return status(app)["class_counts"]

    retrained = TextClassifier()
    retrained.learn_many(["win a prize", "lunch"], ["retrained spam", "retrained ham"])
    retrained.save(tmp_path / "new.snb")
    records = stream(40_000, 2, late=0)
    app.send([Record({"id": "awaited", "label": "waited"}, None, 1)])
    with app.load(records, 200):
        workers = [app.start(state) for state in "ab"]
        for worker in workers:
            app.wait_for_log(worker, "Answering")
        app.wait_for_progress(*workers)
        succeed(app, "swap-model", tmp_path / "new.snb", "--yes", *app.login)
        workers[0].kill()
        workers[0] = app.start("a")
        app.wait(lambda: "retrained ham" in counts(), "the swap", workers)
        app.wait_for_progress(*workers)
    ids = [record.value["id"] for record in records[: len(app.read(app.input)) - 1]]
    app.send([{"id": "awaited", "text": "at last"}])
    app.wait(lambda: len(app.answers()) == len(ids) + 1, "the answers", workers)
    assert {answer["id"] for answer in app.answers()} == {*ids, "awaited"}

    app.send(({"id": id, "label": None} for id in ids), app.feedback)
    app.send([{"id": "m0-0", "label": "late"}], app.feedback)
    final = {"retrained spam": 1, "retrained ham": 1, "waited": 1, "late": 1}
    app.wait(lambda: counts() == final, "the unlearning", workers)
    app.send(({"id": id, "label": None} for id in ("m0-0", "awaited")), app.feedback)
    app.wait(lambda: all(len(learned(w) or ()) == 2 for w in workers), "the snapshots", workers)
    for worker in workers:
        worker.stop()
    for worker in [*workers, app.run("empty")]:
        assert CountingModel.from_state(worker.snapshot()).digest() == retrained.digest()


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
