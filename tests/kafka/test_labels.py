"""Late labels on Kafka: on any topic and partition, early, late, repeated or never matched."""

import base64
import time

import orjson
import pytest

from tests.kafka.harness import App, Record, stream
from tests.kafka.using import DAY, clients, first_offsets, learned, stream_nb, succeed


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
    """The window is 13 seconds. The timestamps are days old, and that counts for nothing."""
    long_ago = int(time.time() * 1000) - 3 * DAY
    unmatched = {"id": "none", "label": "ham"}
    with App(broker, client, name, tmp_path, 2, ["--window-days", 0.00015]) as app:
        app.send([Record({"id": "m", "text": "win"}, None, 1, long_ago)])
        labels = [{"id": "m", "label": "spam"}, unmatched]
        app.send(Record(label, b"key", 0, long_ago, [("trace", b"t")]) for label in labels)
        worker = app.start()
        app.wait(app.errors, "the expiry", [worker])
        worker.stop()

        [error] = app.errors()
        assert (error["reason"], error["partition"], error["offset"]) == ("label_expired", 0, 1)
        assert orjson.loads(base64.b64decode(error["value"])) == unmatched
        [record] = app.read(f"{name}-errors")
        assert (record.key, record.headers) == (b"key", [("trace", b"t")])
        assert learned(worker) == {"spam": 1}


@pytest.mark.slow
@clients("librdkafka")
def test_a_waiting_label_costs_traffic_once_and_still_meets_its_message(
    broker, client, name, tmp_path
):
    def relayed_bytes():
        return sum(len(record.value) for record in app.read(f"{name}-relay"))

    def trickle(count):
        for i in range(count):
            app.send([Record({"text": "hello"}, None, i % partitions)])
            time.sleep(0.5)

    partitions, waiting = 12, 1000
    with App(broker, client, name, tmp_path, partitions, ["--snapshot-every", 1000]) as app:
        app.send(Record({"id": i, "label": "spam"}, None, i % partitions) for i in range(waiting))
        worker = app.start()
        asked_and_announced = 2 * 16 * waiting * (partitions - 1)
        app.wait(lambda: relayed_bytes() >= asked_and_announced, "the announcements", [worker])
        trickle(6)
        assert (
            orjson.loads(succeed(app, "status", "--app", name, "--json").stdout)["waiting_labels"]
            == waiting
        )
        assert relayed_bytes() < 1.05 * asked_and_announced
        worker.kill()

        app.send(Record({"id": i, "text": "win"}, None, (i + 5) % partitions) for i in range(100))
        assert learned(app.run("empty")) == {"spam": 100}
        assert all(first_offsets(app, "relay"))


@pytest.mark.slow
def test_a_partition_that_is_added_hears_of_the_labels_that_wait(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, 2) as app:
        app.send([{"id": "m", "label": "spam"}])
        app.run()
        app.grow(3)
        app.send([Record({"id": "m", "text": "win"}, None, 2)])
        assert learned(app.run()) == {"spam": 1}


@pytest.mark.slow
@clients("librdkafka")
def test_a_busy_partition_has_the_room_that_others_leave_and_no_more(
    broker, client, name, tmp_path
):
    def send(first, count):
        for id in range(first, first + count):
            app.send([{"id": id, "text": "word " * 20_000}])

    with App(broker, client, name, tmp_path, 12, ["--window-gb", 0.01, "--keep-text"]) as app:
        send(0, 50)
        app.run()
        app.send([Record({"id": 0, "label": "spam"}, None, 7)])
        assert learned(app.run("empty")) == {"spam": 1}

        for first in range(50, 250, 50):
            send(first, 50)
            app.run("empty")
        [start, *_] = first_offsets(app, "recent")
        kept = [record for record in app.read(f"{name}-recent") if record.offset >= start]
        assert 2e6 < sum(len(record.value) for record in kept) < 1.2e7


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
