import time

import numpy as np
import orjson
import pytest

from stream_nb.http import unsure
from stream_nb.http.drift import Drift
from stream_nb.http.metrics import reason_for
from stream_nb.labels.store import UNMATCHED
from stream_nb.messages import Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import InputSettings
from stream_nb.sources import generated
from tests.http.servers import in_process, metrics, wait


def test_metrics_count_what_happened_late_labels_included(server):
    before = metrics(server.http)
    server.http.post("/learn", json=[{"id": id, "text": "free prize"} for id in "ab"])
    server.http.post("/learn", json=[{"id": "a", "label": "ham"}, {"id": "b", "label": "spam"}])
    server.http.post("/predict", json=[{"text": "x"}, {}])
    after = metrics(server.http)
    expected = {"messages": 2, "labels": 2, "judged": 2, "mistakes": 1, "http_predictions": 1}
    expected = {f"{name}_total": n for name, n in expected.items()}
    expected |= {"errors_total:no_text": 1, "batch_seconds_count": 2, "commit_seconds_count": 2}
    assert {name: after[name] - before[name] for name in expected} == expected
    assert after["rolling_error"] == after["mistakes_total"] / after["judged_total"]
    assert (after["tokens"], after["ready"], after["lag"]) == (server.model.tokens, 1, 0)


def test_evictions_and_snapshots_are_reported(tmp_path):
    with in_process(tmp_path, variant="multinomial", max_tokens=100, snapshot_every=0.1) as server:
        assert "snapshot_age_seconds" not in metrics(server.http)
        words = [a + b for a in "bcdfghjklm" for b in "abcdefghijklmnopqrstuvwxyz"]
        server.http.post("/learn", json=[{"text": word, "label": "ham"} for word in words])
        found = wait(lambda: "snapshot_age_seconds" in (now := metrics(server.http)) and now)
        assert found["tokens"] <= 100
        assert found["tokens"] + found["evictions_total"] == len(words)


def test_an_expired_label_is_counted(tmp_path):
    with in_process(tmp_path, window_days=0.2 / 86_400) as server:
        server.http.post("/learn", json={"id": "nobody", "label": "ham"})
        assert wait(lambda: metrics(server.http)["errors_total:label_expired"]) == 1


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"{", "malformed"),
        (b"5", "malformed"),
        (b"{}", "no_text"),
        (b'{"text": 5}', "bad_field"),
        (b'{"label": "a"}', "bad_field"),
        (b'{"id": 1, "label": ""}', "bad_field"),
        (b'{"text": "", "label": "a\\nb"}', "bad_field"),
        (orjson.dumps({"text": "", "id": "x" * 2000}), "too_large"),
    ],
    ids=lambda value: value[:30],
)
def test_the_decoders_errors_have_reasons(value, reason):
    assert reason_for(Decoder(InputSettings()).decode(Records([value], [0])).errors[0]) == reason


def test_a_label_cannot_choose_its_reason():
    assert reason_for("label 'not valid JSON' is one class too many") == "class_refused"
    assert reason_for(f"feedback: {UNMATCHED}") == "label_expired"


@pytest.mark.parametrize("labels_a_tick", [20, 300_000])
def test_only_a_rise_in_the_error_is_an_alert(labels_a_tick, caplog):
    drift, chance = Drift(), np.random.default_rng(0)
    for error, alerted in ((0.3, False), (0.02, False), (0.3, True)):
        for _ in range(3 if labels_a_tick > 1000 else 100):
            drift.update(chance.random(labels_a_tick) < error)
        assert bool(drift.count) == ("Drift: the error rose" in caplog.text) == alerted


def test_live_drift_reaches_the_metrics_and_the_plots(server):
    server.http.post("/learn", json=list(generated.messages(1000))[:330])
    swapped = [{"text": f"claim your prize {i}", "id": i} for i in range(200)]
    server.http.post("/learn", json=swapped + [{"id": i, "label": "ham"} for i in range(200)])
    assert wait(lambda: metrics(server.http)["drifts_total"]) >= 1
    status = server.http.get("/status").json()
    assert status["alerts"][0]["after"] > status["alerts"][0]["before"]
    busiest = max(status["history"], key=lambda point: point["rate"])
    assert dict(busiest["mix"]).keys() <= {"ham", "spam"}
    assert 0.5 < sum(dict(busiest["mix"]).values()) < 1.001


def test_few_unsure_messages_are_kept_and_cut_short_and_not_for_long(tmp_path, monkeypatch):
    with in_process(tmp_path) as server:
        for start in (0, 20):
            batch = [{"id": start + i, "text": "x " * 1000} for i in range(20)]
            server.http.post("/learn", json=batch)
        kept = server.http.get("/status").json()["unsure"]
        assert [one["id"] for one in kept] == [str(39 - i) for i in range(unsure.KEPT)]
        assert {len(one["text"]) for one in kept} == {unsure.KEPT_CHARACTERS}
        later = time.time() + 8 * 86_400
        monkeypatch.setattr(time, "time", lambda: later)
        assert server.http.get("/status").json()["unsure"] == []


def test_no_window_keeps_no_text(tmp_path):
    with in_process(tmp_path, window_days=0) as server:
        assert server.http.post("/learn", json={"id": "a", "text": "zebra"}).json()["unsure"]
        assert "zebra" not in server.http.get("/status").text
        assert server.http.post("/learn", json={"id": "a", "label": "ham"}).status_code == 400
