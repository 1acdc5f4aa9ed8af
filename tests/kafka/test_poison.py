"""No record stops a worker. The faults are planted by tests/injected."""

import signal

import orjson
import pytest

from tests.hostile_mail import hostile_mails
from tests.kafka.harness import App, Record, stream
from tests.kafka.using import clients, learned


@clients("librdkafka")
def test_each_hostile_mail_is_answered_and_can_be_taken_back(
    broker, client, name, tmp_path, faults
):
    mails = [mail for mail in hostile_mails().values() if len(mail) < 950_000]
    mails += [b"Subject: a\n\nprize fault:%b" % fault for fault in (b"crash", b"spin", b"hog")]
    lessons = [(b"\nprize", b"spam"), (b"\nlunch", b"ham")] * 3
    options = ("--format", "email", "--id-from-key", "--label-header", "label")
    with App(broker, client, name, tmp_path, 1, options) as app:
        app.create(feedback := f"{name}-labels")
        app.options += ("--feedback", feedback)
        app.send(Record(mail, headers=[("label", label)]) for mail, label in lessons)
        app.run()
        digest = app.inspect("a")["digest"]

        spam = [("label", b"spam")]
        app.send(Record(mail, b"%d" % i, headers=spam) for i, mail in enumerate(mails))
        assert learned(app.run()) == {"spam": 3 + len(mails), "ham": 3}
        assert [answer["label"] for answer in app.answers()[6:]] == ["spam"] * len(mails)

        faults.touch()
        app.send(({"id": str(i), "label": None} for i in range(len(mails))), feedback)
        app.run("empty")
        assert (app.inspect("empty")["digest"], app.errors()) == (digest, [])


@clients("librdkafka")
@pytest.mark.parametrize("fault", ["crash", pytest.param("spin", marks=pytest.mark.slow)])
def test_a_poison_record_is_set_aside(broker, client, name, tmp_path, faults, monkeypatch, fault):
    monkeypatch.setenv("STREAM_NB_TEST_DEADLINE", "6" if fault == "spin" else "30")
    records = stream(200, 2)
    with App(broker, client, name, tmp_path, 2) as app:
        app.send([*records[:100], Record(f"poison:{fault}".encode(), None, 1), *records[100:]])
        for _ in range(2):
            assert app.start("a").wait() in (-signal.SIGSEGV, -signal.SIGPROF)
        app.check(app.run())
        assert [error["reason"] for error in app.errors()] == ["poison"]


@clients("librdkafka")
def test_a_stalled_worker_says_why_and_ends_on_sigterm(
    broker, client, name, tmp_path, faults, monkeypatch
):
    monkeypatch.setenv("STREAM_NB_TEST_DEADLINE", "1000")
    with App(broker, client, name, tmp_path) as app:
        app.send([orjson.dumps({"text": "poison:sleep"})])
        worker = app.start()
        app.wait_for_log(worker, f"in reading the records 0 to 0 of {app.input}, partition 0")
        worker.signal(signal.SIGTERM)
        assert worker.wait() == 1
