"""One worker that dies or fails, and comes back as if nothing had happened."""

import random
import signal
import time

import pytest

from stream_nb.models.counting.model import CountingModel
from stream_nb.state import snapshot
from tests.kafka.harness import App, stream
from tests.kafka.using import clients

SAVING_OFTEN = ("--snapshot-every", 0.01)
LOOP = ["learn", "seal", "begin", "journal", "answers", "offsets", "commit", "acknowledge"]
MODELS = {
    "default": (),
    "capped": ("--max-tokens", 1500),
    "forgetting": ("--half-life", 300),
    "both": ("--max-tokens", 1500, "--half-life", 300),
    "bernoulli": ("--variant", "bernoulli", "--max-tokens", 500, "--half-life", 300),
}


@pytest.fixture
def app(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path) as app:
        yield app


@pytest.fixture
def as_unbroken(app, broker):
    """Checks the app against a run with large batches, no fault and no snapshot on the way."""

    def check(worker):
        assert worker.wait() == 0, worker.log
        with App(broker, app.client, f"{app.name}-twin", app.folder, 1, app.options) as twin:
            twin.send(app.read(app.input))
            unbroken = twin.run("twin", "--snapshot-every", 1000)
            ours, theirs = ([record[:2] for record in one.read(one.output)] for one in (app, twin))
            assert len(ours) == len(theirs) > 0
            assert [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]][:1] == []
            assert app.errors() == [error | {"topic": app.input} for error in twin.errors()]
        assert (
            len({CountingModel.from_state(one.snapshot()).digest() for one in (worker, unbroken)})
            == 1
        )

    return check


def die(app, fault):
    worker = app.sabotaged(f"kill {fault}", "a", *SAVING_OFTEN)
    assert worker.wait() == -signal.SIGKILL, worker.log


def test_a_kill_after_any_step_changes_no_byte_of_the_output(app, as_unbroken):
    records = stream(6000)
    app.send([*records[:70], b"{", None, *records[70:3000]])
    for step in LOOP:
        die(app, f"after {step} 3")
    app.send(records[3000:])
    die(app, "before half-snapshot 1")
    worker = app.start("a", "--until-end")
    as_unbroken(worker)
    app.check(worker)


@clients("librdkafka")
@pytest.mark.parametrize(
    "model", [m if m == "both" else pytest.param(m, marks=pytest.mark.slow) for m in MODELS]
)
def test_failures_and_a_kill_change_no_byte_whatever_the_model(app, as_unbroken, model):
    app.options = MODELS[model]
    app.send(stream(2000))
    die(app, "after commit 12")
    faults = ["fail after offsets 5", "fail after commit 12", "fail after learn 25"]
    worker = app.sabotaged(",".join(faults), "a", "--until-end", *SAVING_OFTEN)
    as_unbroken(worker)
    assert worker.log.count("Sabotage") == len(faults)


def test_a_snapshot_never_holds_what_is_not_committed(app):
    """While a commit hangs, snapshots are due all the time. Then the commit never happens."""
    app.send(stream(1000))
    worker = app.sabotaged("linger before begin 4,kill before offsets 4", "a", *SAVING_OFTEN)
    assert worker.wait() == -signal.SIGKILL, worker.log
    assert worker.snapshot().meta["bookmarks"][0]["input"] <= app.committed()[0]
    app.check(app.start())


@clients("kafka-python")
def test_sigterm_commits_and_snapshots_and_restarts_learn_nothing_again(app):
    app.options = ("--snapshot-every", 1000)
    for count, label in enumerate(["ham", "spam", "ham"], 1):
        app.send([{"id": count, "text": f"word{count} and more", "label": label}])
        worker = app.start()
        app.wait(lambda n=count: len(app.answers()) >= n, "the answer", [worker])
        assert count > 1 or worker.snapshot() is None
        worker.stop()
        assert [worker.snapshot().meta["bookmarks"][0]["input"]] == app.committed() == [count]
    app.check(worker)
    assert app.inspect("a")["class_counts"] == {"ham": 2, "spam": 1}


@pytest.mark.slow
def test_kills_around_snapshots_and_publishing_lose_nothing(app, as_unbroken):
    app.options = ("--variant", "multinomial")
    with app.load(stream(60_000)):
        for step in ("snapshot", "publish", "trim"):
            die(app, f"before {step} 1")
            die(app, f"after {step} 1")
    worker = app.start("empty", "--until-end")
    as_unbroken(worker)
    app.check(worker)


@pytest.mark.slow
def test_kills_at_random_times_change_no_byte_and_every_snapshot_loads(app, as_unbroken):
    chance, loaded = random.Random(0), 0
    with app.load(stream(100_000), 2000):
        for _ in range(8):
            worker = app.start("a", *SAVING_OFTEN)
            app.wait_for_log(worker, "Answering")
            time.sleep(chance.uniform(0, 1.5))
            worker.kill()
            for path in snapshot.SnapshotStore(worker.state).paths():
                loaded += CountingModel.from_state(snapshot.load(path)).tokens > 0
    assert loaded
    worker = app.start("a", "--until-end")
    as_unbroken(worker)
    app.check(worker)
