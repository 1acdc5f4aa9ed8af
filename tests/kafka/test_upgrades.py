"""Apps of each release: what they stored, and their workers beside new ones."""

import base64

import orjson
import pytest

from stream_nb.errors import StateError
from stream_nb.kafka.topology.manifest import read_manifest
from stream_nb.state.migrations import FORMAT_VERSION
from tests.kafka import golden
from tests.kafka.harness import App, Record, stream
from tests.kafka.release import NEWEST, RELEASES, release_source
from tests.kafka.using import clients, learned, refusal, succeed


def released_manifest(version):
    [partition] = golden.load(version)["topics"]["config"]["partitions"]
    *_, value = partition["records"][0]
    return base64.b64decode(value)


@pytest.mark.parametrize(("version", "recipe"), [(1, 1), (2, 2)])
def test_a_released_manifest_opens_and_takes_amendments(version, recipe):
    manifest = read_manifest("golden", released_manifest(version), [b'{"feedback": "clicks"}'])
    assert (manifest.input, manifest.feedback) == ("golden-in", "clicks")
    assert (manifest.model.alpha, manifest.model.recipe) == (0.5, recipe)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": FORMAT_VERSION + 1, "starts": "anything"}, "needs a newer stream-nb"),
        ({"version": FORMAT_VERSION, "model": {"recipe": 99}}, "newer stream-nb"),
        ({"starts": "anything"}, "not a stream-nb app's"),
        ({"version": None}, "not a stream-nb app's"),
    ],
)
@pytest.mark.parametrize("version", RELEASES)
def test_a_manifest_that_cannot_be_understood_is_refused(version, change, words):
    fields = orjson.loads(released_manifest(version)) | change
    with pytest.raises(StateError, match=words):
        read_manifest("golden", orjson.dumps(fields), [])


@clients("kafka-python")
@pytest.mark.parametrize(("version", "reason"), [(1, "other"), (2, "malformed")])
def test_a_worker_goes_on_from_the_topics_of_a_released_app(
    broker, client, name, tmp_path, version, reason
):
    saved = golden.load(version)
    feedback = f"{name}-labels"
    with App(broker, client, name, tmp_path, 2, golden.WINDOW) as app:
        golden.restore(app, saved)
        stored = app.inspect()
        for key in ("class_counts", "tokens", "digest", "offsets"):
            assert stored[key] == saved["inspect"][key]
        [error] = map(orjson.loads, succeed(app, "errors", "--app", name).stdout.splitlines())
        assert (error["topic"], error["reason"], error["value"]) == (app.input, reason, "ew==")

        app.send(Record({"id": f"awaited-{p}", "text": "at last"}, None, 1) for p in range(2))
        app.send(Record({"id": f"m0-{i}", "label": "junk"}, None, i % 2) for i in range(10, 20))
        app.send([{"id": "m0-3", "label": None}], feedback)
        app.send(stream(20, 2, seed=1, late=0))
        worker = app.run()
        assert learned(worker)["junk"] == 10
        app.check(worker, feedback=feedback, relayed=[{"id": "m0-2", "label": "phish"}])
        assert "alpha is 0.5 there" in refusal(app, "a", "--alpha", 1)

        ids = [answer["id"] for answer in app.answers()]
        app.send(({"id": id, "label": None} for id in ids), feedback)
        app.run()
        emptied = app.inspect()
        assert (emptied["class_counts"], emptied["tokens"]) == ({}, 0)


@clients("librdkafka")
@pytest.mark.parametrize(
    "version",
    [NEWEST, *(pytest.param(old, marks=pytest.mark.slow) for old in RELEASES if old != NEWEST)],
)
def test_released_workers_are_replaced_in_mid_stream(broker, client, name, tmp_path, version):
    """One is replaced on its folder. The other runs on, until it meets the new journal."""
    source = release_source(version)
    early = [Record({"id": f"early-{i}", "label": "spam"}, None, i % 3) for i in range(30)]
    awaited = [Record({"id": f"early-{i}", "text": f"win {i}"}, None, 0) for i in range(30)]
    with App(broker, client, name, tmp_path, 3) as app:
        app.send(early)
        with app.load(stream(60_000, 3, delay=300), 200):
            replaced = app.start("a", source=source)
            app.wait_for_progress(replaced)
            remaining = app.start("b", source=source)
            app.wait_for_log(remaining, "Answering")
            app.wait_for_progress(replaced, remaining)
            replaced.stop()
            new = app.start("a")
            assert remaining.wait() == 1
            assert "needs a newer stream-nb" in remaining.log.splitlines()[-1]
            app.wait_for_progress(new)
            second = app.start("b")
            app.wait_for_log(second, "Answering")
        app.send(awaited)
        app.send(Record({"id": f"m0-{i}", "label": "junk"}, None, i % 3) for i in range(50))
        app.check(new, second)
        app.check_digests(new, second)


@clients("kafka-python")
def test_a_worker_never_adds_to_the_counts_of_a_later_recipe(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        app.send(stream(10))
        later = app.sabotaged("next recipe", "a", "--until-end")
        assert later.wait() == 0, later.log
        for state in ("a", "empty"):
            assert "needs a newer stream-nb" in refusal(app, state)
