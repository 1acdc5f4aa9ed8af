"""Late labels on Kafka: on any topic and partition, early, late, repeated or never matched."""

import base64
import time

import orjson
import pytest

from tests.kafka.harness import App, Record, stream
from tests.kafka.using import DAY, clients, learned, stream_nb


def in_order(*records):
    """(partition, value) pairs, a millisecond apart."""
    start = int(time.time() * 1000) - len(records)
    return [Record(value, None, p, start + i) for i, (p, value) in enumerate(records)]


@clients("kafka-python")
def test_only_each_messages_last_label_counts(broker, client, name, tmp_path):
    def text(id):
        return {"id": id, "text": f"words of {id}"}

    def labels(id, *placed):
        return [(partition, {"id": id, "label": label}) for partition, label in placed]

    records = in_order(
        (0, text(7)),
        *labels(7, (0, "spam"), (0, "ham"), (0, "ham"), (0, None)),
        (0, text("twice")),
        *labels("twice", (0, "spam"), (1, "spam")),
        *labels("early", (1, "ham")),
        (1, text("early")),
        *labels("early elsewhere", (2, "ham")),
        (0, text("early elsewhere")),
        (1, text("a-b-a") | {"label": "spam"}),
        *labels("a-b-a", (2, "phish"), (0, "spam")),
        (2, text("unlearned") | {"label": "phish"}),
        *labels("unlearned", (0, None), (1, None)),
    )
    with App(broker, client, name, tmp_path, 3) as app:
        app.send(records)
        worker = app.run()
        app.check(worker)
        assert learned(worker) == {"spam": 2, "ham": 2}


@pytest.mark.parametrize(
    ("client", "inputs", "feedbacks"),
    [
        ("librdkafka", 2, 5),
        ("kafka-python", 3, 1),
        pytest.param("kafka-python", 2, 5, marks=pytest.mark.slow),
        pytest.param("librdkafka", 1, 3, marks=pytest.mark.slow),
    ],
)
def test_two_workers_leave_when_all_feedback_is_applied(
    broker, client, name, tmp_path, inputs, feedbacks
):
    feedback = f"{name}-labels"
    with App(broker, client, name, tmp_path, inputs, ["--feedback", feedback]) as app:
        app.create(feedback, feedbacks)
        records = stream(3000, inputs)
        apart = {i for i, record in enumerate(records) if "text" not in record.value and i % 4}
        app.send(record for i, record in enumerate(records) if i not in apart)
        app.send((records[i]._replace(partition=i % feedbacks) for i in sorted(apart)), feedback)
        app.send([{"id": "never sent", "label": "ham"}], feedback)
        workers = [app.start(state, "--until-end") for state in "ab"]
        assert [worker.wait() for worker in workers] == [0, 0]
        app.check(*workers, feedback=feedback)


@clients("librdkafka")
def test_a_label_expires_only_if_no_partition_has_its_message(broker, client, name, tmp_path):
    """Old input, whose time passes a whole window between two polls."""
    long_ago, unmatched = int(time.time() * 1000) - 3 * DAY, {"id": "none", "label": "ham"}
    with App(broker, client, name, tmp_path, 2, ["--window-days", 1]) as app:
        labels = [{"id": "m", "label": "spam"}, unmatched]
        app.send([Record(label, None, 0, long_ago) for label in labels])
        worker = app.start()
        app.wait(worker.snapshot, "a snapshot", [worker])
        time.sleep(5)  # Past the grace that a new label has.
        messages = [({"id": "m", "text": "win"}, long_ago + 1), ({"text": "today"}, 0)]
        app.send([Record(value, None, 1, timestamp) for value, timestamp in messages])
        app.wait(app.errors, "the expiry", [worker])
        worker.stop()

        [error] = app.errors()
        assert "expired" in error["error"]
        assert (error["partition"], error["offset"]) == (0, 1)
        assert orjson.loads(base64.b64decode(error["value"])) == unmatched
        assert learned(worker) == {"spam": 1}


@pytest.mark.slow
def test_until_end_waits_for_an_overdue_label_to_expire(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 2, ["--window-days", 1]) as app:
        label = Record({"id": "none", "label": "ham"}, None, 0, int(time.time() * 1000) - 2 * DAY)
        app.send([label, Record({"text": "today"}, None, 1)])
        app.run()
        assert ["expired" in error["error"] for error in app.errors()] == [True]


@clients("kafka-python")
def test_the_label_command_reaches_a_worker_with_an_empty_disk(broker, client, name, tmp_path):
    feedback, fields = f"{name}-labels", ["--id-field", "mail.id", "--label-field", "verdict"]
    with App(broker, client, name, tmp_path, 2, fields) as app:
        app.create(feedback)
        messages = [{"mail": {"id": i}, "text": f"text {i}", "verdict": "ham"} for i in range(4)]
        app.send(Record(message, None, i % 2) for i, message in enumerate(messages))
        app.run("a", "--feedback", feedback)
        for arguments in [
            (0, "spam", "--app", name),
            (1, "phish", "--feedback", feedback, *fields),
            (2, "--unlearn", "--topic", app.input, *fields),
        ]:
            done = stream_nb(app, "label", *arguments)
            assert done.returncode == 0, done.stderr
        assert learned(app.run("b")) == {"ham": 1, "spam": 1, "phish": 1}
        assert len(app.answers()) == 4
        assert not app.errors()

        for arguments, words in [
            ((0, "--app", name), "either a LABEL or --unlearn"),
            (("", "ham", "--app", name), "An ID has"),
            ((0, "ham", "--app", f"{name}x"), "no app called"),
            ((0, "ham", "--topic", f"{name}x"), "does not exist"),
        ]:
            done = stream_nb(app, "label", *arguments)
            assert done.returncode
            assert words in done.stderr
