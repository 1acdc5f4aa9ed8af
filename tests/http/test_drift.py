import gzip
import random
import time
from itertools import count

import numpy as np
import orjson
import pytest

from stream_nb.http.drift import Drift, VerdictDetector
from stream_nb.http.stats import StreamStats
from stream_nb.local.app import LocalApp
from stream_nb.messages import Records
from stream_nb.settings import resolve
from stream_nb.sources import generated
from tests.http.servers import metrics, wait

ARCHIVE = 1000


class Filter:
    """A filter in service that has learned an archive. Each 50 messages take it one second."""

    def __init__(self, app):
        self.app = app
        self.stats = app.monitor
        self._seconds = count(time.monotonic() + 1)
        self._chance = random.Random(0)

    def send(self, documents):
        records = Records([orjson.dumps(document) for document in documents], range(len(documents)))
        return self.app.submit(self.app.task.prepare(records))

    def run(self, messages, *, labelled=False, complaints=False):
        """With `complaints`, 30% of wrong verdicts are disputed, and 0.5% of right ones."""
        for start in range(0, len(messages), 50):
            part = messages[start : start + 50]
            outcome = self.send(part if labelled else [m | {"label": None} for m in part])
            disputes = [
                {"id": message["id"], "label": "ham" if verdict == "spam" else "spam"}
                for message, verdict in zip(part, outcome.verdicts, strict=True)
                if self._chance.random() < (0.005 if verdict == message["label"] else 0.3)
            ]
            if complaints and disputes:
                self.send(disputes)
            self.stats.tick(next(self._seconds))


@pytest.fixture
def corpus(data):
    def read(name):
        with gzip.open(data / "corpora" / f"{name}.jsonl.gz") as lines:
            return [orjson.loads(line) | {"id": f"{name}-{i}"} for i, line in enumerate(lines)]

    return read


@pytest.fixture
def in_service(tmp_path):
    config = resolve({"state": str(tmp_path / "state")})
    with LocalApp(config, None, StreamStats(config.state)) as app:
        yield Filter(app)


@pytest.mark.parametrize("name", ["sms_spam", "enron1", "zh_sms"])
def test_a_steady_stream_of_complaints_raises_no_alert_and_shows_no_error(corpus, in_service, name):
    messages = corpus(name)
    in_service.run(messages[:ARCHIVE], labelled=True)
    in_service.run(messages[ARCHIVE:], complaints=True)
    readings = in_service.stats.readings()
    assert list(in_service.stats.drift.alerts) == []
    assert readings.rolling_error is None
    assert max(point.error or 0 for point in list(in_service.stats.history)[20:]) < 0.15
    assert readings.mistakes > 20
    assert max(row.complaints_per_verdict for row in readings.by_class) < 0.1


@pytest.mark.parametrize(("name", "other"), [("sms_spam", "enron1"), ("enron1", "youtube_spam")])
def test_good_mail_going_to_spam_raises_an_alert_with_no_label(corpus, in_service, name, other):
    messages = corpus(name)
    in_service.run(messages[:ARCHIVE], labelled=True)
    in_service.run(messages[ARCHIVE:3000])
    assert in_service.stats.drift.count == 0
    unfamiliar = (message for message in corpus(other) if message["label"] == "ham")
    in_service.run([next(unfamiliar) if m["label"] == "ham" else m for m in messages[3000:3400]])
    alert = in_service.stats.drift.alerts[0]
    assert alert.label == "spam"
    assert alert.after > alert.before + 0.15


def test_an_archive_that_is_sorted_by_class_sets_no_expectation(corpus, in_service):
    messages = corpus("sms_spam")
    archive = sorted(messages[:ARCHIVE], key=lambda message: message["label"] == "ham")
    in_service.run(archive, labelled=True)
    in_service.run(messages[ARCHIVE:3000])
    assert [alert for alert in in_service.stats.drift.alerts if alert.label] == []


@pytest.mark.parametrize(("per_second", "seconds"), [(1, 20_000), (100, 1000), (20_000, 100)])
@pytest.mark.parametrize("classes", [2, 77])
def test_chance_raises_no_alert_at_any_speed_and_a_real_rise_does(per_second, seconds, classes):
    detector = VerdictDetector()
    chance = np.random.default_rng(0)
    names = np.array([f"class-{i}" for i in range(classes)], object)
    clock = count()

    def alerts(seconds, diverted):
        verdicts = chance.choice(names, (seconds, per_second))
        verdicts[chance.random(verdicts.shape) < diverted] = "class-1"
        return [alert for row in verdicts for alert in detector.update(row.tolist(), next(clock))]

    assert alerts(seconds, 0) == []
    assert {alert.label for alert in alerts(max(1000 // per_second, 30), 0.4)} == {"class-1"}
    assert alerts(seconds // 10, 0.4) == []


def test_a_small_shift_in_a_fast_stream_is_no_alert():
    detector = VerdictDetector()
    for second in range(60):
        spam = 20 if second < 30 else 23
        assert detector.update((["spam"] * spam + ["ham"] * (100 - spam)) * 300, second) == []


@pytest.mark.parametrize("labels_a_tick", [20, 300_000])
def test_only_a_rise_in_the_error_is_an_alert(labels_a_tick, caplog):
    drift = Drift()
    chance = np.random.default_rng(0)
    for error, alerted in ((0.3, False), (0.02, False), (0.3, True)):
        for _ in range(3 if labels_a_tick > 1000 else 100):
            drift.watch_mistakes(chance.random(labels_a_tick) < error)
        assert bool(drift.count) == ("Drift: the error rose" in caplog.text) == alerted


def test_a_rise_in_the_error_reaches_the_metrics_and_the_dashboard(server):
    server.learn(*list(generated.messages(1000))[:330])
    swapped = [{"text": f"claim your prize {i}", "id": i} for i in range(200)]
    server.learn(*swapped, *[{"id": i, "label": "ham"} for i in range(200)])
    assert wait(lambda: metrics(server.http)["drifts_total"]) >= 1
    alert = server.status()["alerts"][0]
    assert alert["label"] is None
    assert alert["after"] > alert["before"]


def test_the_verdicts_of_predict_are_watched_too(server, caplog):
    ham = {"text": "lunch with the team"}
    spam = {"text": "free prize"}
    server.http.post("/predict", json=[ham, ham, ham, spam] * 250)
    server.http.post("/predict", json=[ham, spam, spam, spam] * 50)
    wait(lambda: "Drift" in caplog.text)
    assert "the share of verdicts that say 'spam' rose from 25.0% to" in caplog.text
    assert metrics(server.http)["drifts_total"] == 1
