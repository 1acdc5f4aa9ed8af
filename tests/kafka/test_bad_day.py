"""One app's bad day, with two workers, under the documented permissions."""

import orjson

from stream_nb import TextClassifier
from stream_nb.models.counting.model import CountingModel
from tests.kafka.clients.secured import grant
from tests.kafka.harness import Record, stream
from tests.kafka.using import clients, learned, status, stream_nb, succeed


@clients("librdkafka")
def test_a_bad_day(restricted, secured, tmp_path):
    app = restricted
    app.options += ["--reporter-field", "by"]
    an_erased_text_is_in_no_file_of_any_worker(app)
    grant(secured, ("TOPIC", app.input, "DESCRIBE_CONFIGS"))  # Texts are now left in the input.
    a_flood_of_false_labels_is_found_and_retracted_while_a_worker_is_killed(app)
    the_model_is_swapped_in_mid_stream_while_a_worker_is_killed(app, tmp_path)


def an_erased_text_is_in_no_file_of_any_worker(app):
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
    assert learned(app.run("after erasing")) == {"ham": 5}
    assert not has_secret("a", "b", "after erasing")
    assert "no message with the id" in stream_nb(app, "show", 0, *app.login).stderr


def a_flood_of_false_labels_is_found_and_retracted_while_a_worker_is_killed(app):
    def show(id):
        return orjson.loads(succeed(app, "show", id, "--json", *app.login).stdout)

    def digest():
        return orjson.loads(succeed(app, "inspect", "--json", *app.login).stdout)["digest"]

    app.send(stream(600, 2, late=0))
    codes = [{"id": f"code{i}", "text": f"Your login code is {i}7. Keep it."} for i in range(8)]
    app.send(Record(code, None, i % 2) for i, code in enumerate(codes))
    app.run()
    succeed(app, "label", "m0-0", "moderated", "--trusted", "--reporter", "mod", *app.login)
    app.run()
    before = digest()
    ids = [*(code["id"] for code in codes), *(f"m0-{i}" for i in range(300))]
    flood = [{"id": id, "label": "junk", "by": "eve"} for id in ids]
    app.send((Record(label, None, i // 2 % 2) for i, label in enumerate(flood)), app.feedback)
    workers = [app.start(state) for state in "ab"]
    app.wait(lambda: status(app)["class_counts"].get("junk") == 307, "the flood", workers)
    report = status(app)
    assert list(report["disputes"]["reporters"]) == ["eve"]
    [burst] = (burst for burst in report["bursts"] if burst["id"].startswith("code"))
    assert (burst["label"], burst["complaints"]) == ("junk", 8)
    moderated = show("m0-0")
    assert (moderated["label"], moderated["reporter"]) == ("moderated", "mod")
    assert moderated["text"] == stream(1)[0].value["text"]
    assert moderated["explanation"]["words"]

    done = succeed(app, "retract", "--reporter", "eve", "--yes", *app.login)
    assert "takes back 308 labels" in done.stderr
    workers[0].kill()
    workers[1].stop()
    app.run("after retracting")
    assert digest() == before
    assert "takes back 0" in succeed(app, "retract", "--reporter", "eve", *app.login).stderr
    assert (app.errors(), status(app)["disputes"]["reporters"]) == ([], {})


def the_model_is_swapped_in_mid_stream_while_a_worker_is_killed(app, tmp_path):
    def counts():
        return status(app)["class_counts"]

    retrained = TextClassifier()
    retrained.learn_many(["win a prize", "lunch"], ["retrained spam", "retrained ham"])
    retrained.save(tmp_path / "new.snb")
    records = stream(40_000, 2, seed=1, late=0)
    earlier = [answer["id"] for answer in app.answers()]
    app.send([Record({"id": "awaited", "label": "waited"}, None, 1)])
    sent_before = len(app.read(app.input))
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
    ids = [record.value["id"] for record in records[: len(app.read(app.input)) - sent_before]]
    app.send([{"id": "awaited", "text": "at last"}])
    app.wait(lambda: len(app.answers()) == len(earlier) + len(ids) + 1, "the answers", workers)
    assert {answer["id"] for answer in app.answers()} == {*earlier, *ids, "awaited"}

    app.send(({"id": id, "label": None} for id in ids), app.feedback)
    app.send([{"id": "m0-1", "label": "late"}], app.feedback)
    final = {"retrained spam": 1, "retrained ham": 1, "waited": 1, "late": 1}
    app.wait(lambda: counts() == final, "the unlearning", workers)
    app.send(({"id": id, "label": None} for id in ("m0-1", "awaited")), app.feedback)
    app.wait(lambda: all(len(learned(w) or ()) == 2 for w in workers), "the snapshots", workers)
    for worker in workers:
        worker.stop()
    for worker in [*workers, app.run("after swapping")]:
        assert CountingModel.from_state(worker.snapshot()).digest() == retrained.digest()
