import random
import re
import shutil
import subprocess
from pathlib import Path

import orjson
import pytest

from stream_nb.http.tally import RECENT_SECONDS, RECENT_VERDICTS, RateMeter, RecentTally, Tally
from tests.http.servers import LESSONS, in_process, metrics, wait

ROOT = Path(__file__).parents[2]
SPAM = "win a free prize now"
HAM = "lunch at noon with the team"


def unlabelled(prefix, text, count):
    return [{"id": f"{prefix}{i}", "text": text} for i in range(count)]


def test_metrics_count_what_happened_late_labels_included(server):
    before = metrics(server.http)
    server.learn(*[{"id": id, "text": "free prize"} for id in "ab"])
    server.learn({"id": "a", "label": "ham"}, {"id": "b", "label": "spam"})
    server.http.post("/predict", json=[{"text": HAM}, {}])
    server.http.post("/explain", json={"text": HAM})
    after = metrics(server.http)
    expected = {
        "messages_total": 2,
        "labels_total": 2,
        "judged_total": 2,
        "mistakes_total": 1,
        "http_predictions_total": 2,
        "verdicts_total:spam": 2,
        "verdicts_total:ham": 1,
        "complaints_total:spam": 1,
        "complaints_total:ham": 0,
        "model_labels:ham": 1,
        "errors_total:no_text": 1,
        "batch_seconds_count": 2,
    }
    assert {name: after[name] - before[name] for name in expected} == expected
    assert after["commit_seconds_count"] >= before["commit_seconds_count"] + 2
    assert after["rolling_error"] == after["mistakes_total"] / after["judged_total"]
    assert (after["tokens"], after["ready"], after["lag"]) == (server.model.tokens, 1, 0)


def test_complaints_give_no_error_rate_but_a_rate_for_each_class(server):
    before = metrics(server.http)
    receipts = server.learn(*unlabelled("s-", SPAM, 100), *unlabelled("h-", HAM, 300))
    server.learn(*[{"id": f"s-{i}", "label": "ham"} for i in range(5)])
    after = metrics(server.http)
    assert "rolling_error" not in after
    assert after["complaints_total:spam"] - before["complaints_total:spam"] == 5
    assert after["complaints_per_verdict:spam"] == pytest.approx(0.05, abs=0.01)
    assert after["verdict_share:ham"] == pytest.approx(0.75, abs=0.01)
    unsure = sum(receipt["unsure"] for receipt in receipts)
    assert after["unsure_total"] - before["unsure_total"] == unsure
    assert after["unsure_share"] == after["unsure_total"] / 404
    last = wait(lambda: [p for p in server.status()["history"][-1:] if p["complaints"]])[0]
    assert last["error"] is None


@pytest.mark.parametrize("predicted", [0, 200])
def test_complaints_that_bring_their_text_give_no_error_rate(tmp_path, predicted):
    with in_process(tmp_path) as server:
        server.learn(*LESSONS * 5)
    with in_process(tmp_path) as server:
        server.http.post("/predict", json=[{"text": HAM}] * predicted)
        confirmed = [{"text": HAM, "label": "ham"}] * (predicted // 100)
        server.learn({"text": SPAM, "label": "ham"}, *confirmed)
        readings = metrics(server.http)
    assert readings["mistakes_total"] == 1
    assert "rolling_error" not in readings


def test_the_error_rate_returns_with_the_labels_and_forgets_the_complaints(server):
    server.learn(*unlabelled("s-", SPAM, 200))
    server.learn(*[{"id": f"s-{i}", "label": "phish"} for i in range(50)])
    assert "rolling_error" not in metrics(server.http)
    server.learn(*[{"text": HAM, "label": "ham"}] * 1100)
    assert metrics(server.http)["rolling_error"] == 0


def test_the_models_own_counts_outlast_a_restart(tmp_path):
    with in_process(tmp_path) as server:
        server.learn(*LESSONS, {"text": "zebra", "label": 'a "b"\\'}, {"id": "x", "label": "ham"})
    with in_process(tmp_path) as server:
        counts = {row["name"]: row["labels"] for row in server.status()["by_class"]}
        assert counts == {"spam": 2, "ham": 2, 'a "b"\\': 1}
        readings = metrics(server.http)
        assert (readings['model_labels:a "b"\\'], readings["waiting_labels"]) == (1, 1)


def test_waiting_labels_are_counted_until_their_messages_come(server):
    server.learn(*[{"id": id, "label": "ham"} for id in "abc"])
    assert metrics(server.http)["waiting_labels"] == 3
    server.learn({"id": "b", "text": HAM})
    assert metrics(server.http)["waiting_labels"] == server.status()["waiting_labels"] == 2


def test_evictions_and_snapshots_are_reported(tmp_path):
    with in_process(tmp_path, variant="multinomial", max_tokens=100, snapshot_every=0.1) as server:
        words = [a + b for a in "bcdfghjklm" for b in "abcdefghijklmnopqrstuvwxyz"]
        server.learn(*[{"text": word, "label": "ham"} for word in words])
        readings = wait(lambda: "snapshot_age_seconds" in (now := metrics(server.http)) and now)
        assert readings["tokens"] <= 100
        assert readings["tokens"] + readings["evictions_total"] == len(words)


def test_an_expired_label_is_counted(tmp_path):
    with in_process(tmp_path, window_days=0.2 / 86_400) as server:
        server.learn({"id": "nobody", "label": "ham"})
        assert wait(lambda: metrics(server.http)["errors_total:label_expired"]) == 1


def test_each_rejection_is_counted_under_its_reason_whatever_its_words(tmp_path):
    reasons = {
        b"{": "malformed",
        b"5": "malformed",
        b"{}": "no_text",
        b'{"text": 5}': "bad_field",
        b'{"label": "ham"}': "bad_field",
        b'{"text": "", "label": "a\\nb"}': "bad_field",
        b'{"text": "", "label": "not valid JSON"}': "class_refused",
        orjson.dumps({"text": "", "id": "x" * 2000}): "too_large",
    }
    with in_process(tmp_path, classes=["ham", "spam"]) as server:
        for body, reason in reasons.items():
            before = server.status()["errors"]
            assert server.http.post("/learn", content=body).status_code == 400
            assert server.status()["errors"] == before | {reason: before[reason] + 1}, body
        assert metrics(server.http)["errors_total:other"] == 0


@pytest.mark.parametrize("rate", [0.05, 0.3, 1, 1.5, 40, 5000])
def test_the_rate_is_true_at_any_speed_and_falls_when_the_stream_stops(rate):
    meter = RateMeter(now=0)
    counts = [int((second + 1) * rate) - int(second * rate) for second in range(300)]
    stream = [0] * 100 + [4] + [0] * 100 + counts + [0] * 300
    rates = [meter.update(count, now) for now, count in enumerate(stream, 1)]
    assert rates[480:501] == pytest.approx([rate] * 21, rel=0.15)
    assert rates[-1] < rate / 2


def test_recent_shares_are_true_for_a_slow_stream_and_take_bounded_room():
    recent = RecentTally()
    chance = random.Random(0)
    for second in range(3000):
        tally = Tally()
        tally.verdicts["ham" if chance.random() < 0.75 else "spam"] += 1
        recent.add(tally, second)
    assert recent.total.verdicts.total() == RECENT_VERDICTS
    assert recent.total.verdicts["ham"] == pytest.approx(0.75 * RECENT_VERDICTS, rel=0.06)
    for second in range(3000, 3100):
        tally = Tally(unsure=100)
        tally.verdicts["spam"] += 1000
        recent.add(tally, second)
    assert recent.total.verdicts == {"spam": 1000 * RECENT_SECONDS}
    assert recent.total.per_verdict(recent.total.unsure) == 0.1


def test_the_docs_and_the_alert_rules_name_the_metrics_that_exist(server):
    text = server.http.get("/metrics").text
    exported = {*re.findall(r"^# TYPE stream_nb_(\w+)", text, re.M)}
    exported = {name for name in exported if not name.endswith("_created")}
    page = (ROOT / "docs/http.md").read_text().partition("## Metrics")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", page, re.M))
    assert {*re.findall(r"`(\w+)", first_cells)} == exported
    watched = {*re.findall(r"stream_nb_(\w+)", (ROOT / "configs/alerts.yml").read_text())}
    assert watched <= exported


@pytest.fixture
def promtool():
    program = shutil.which("promtool") or pytest.skip("promtool is not on PATH")

    def run(*arguments, input=None):
        done = subprocess.run([program, *arguments], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_prometheus_accepts_the_metrics(server, promtool):
    promtool("check", "metrics", input=server.http.get("/metrics").text)


def test_each_alert_rule_passes_its_unit_test(promtool):
    rules = ROOT / "configs/alerts.yml"
    unit_tests = ROOT / "configs/alerts.test.yml"
    promtool("check", "rules", rules)
    promtool("test", "rules", unit_tests)
    names = re.findall(r"- alert: (\w+)", rules.read_text())
    assert names == re.findall(r"- alertname: (\w+)", unit_tests.read_text())
    assert all(f"`{name}`" in (ROOT / "docs/http.md").read_text() for name in names)
