"""A worker on topics with schemas, through an outage of the registry."""

from tests.kafka.harness import App
from tests.kafka.using import clients
from tests.registry.reading import frame
from tests.registry.server import Gateway, record


@clients("kafka-python")
def test_a_worker_waits_for_the_registry_and_learns_from_both_topics(
    broker, registry, client, name, tmp_path
):
    feedback = f"{name}-clicks"
    old = registry.avro(name)
    new = registry.avro(name, record(f"M{name}", lang="string", text="string", id="string"))
    click = registry.avro(feedback, record(f"Click{name}", id="string", label="string"))
    with Gateway(registry) as gateway, App(broker, client, name, tmp_path) as app:
        app.create(feedback)
        worker = app.start("a", "--schema-registry", gateway.url, "--feedback", feedback)
        app.send([old({"id": "m1", "text": "win a prize", "label": "spam"})])
        app.wait(app.answers, "an answer", [worker])
        gateway.is_open = False
        good = new({"id": "m2", "text": "lunch at noon", "lang": "en"})
        app.send([good, good[:-1], frame(999_999), old({"id": "m3", "text": "hello"})])
        app.send([click({"id": "m2", "label": "ham"})], feedback)
        app.wait_for_log(worker, "does not answer")
        assert (len(app.answers()), app.errors()) == (1, [])
        gateway.is_open = True
        app.wait(lambda: len(app.answers()) == 3, "the other answers", [worker])
        app.wait(lambda: len(app.inspect()["class_counts"]) == 2, "the label", [worker])
        worker.stop()
        assert [answer["id"] for answer in app.answers()] == ["m1", "m2", "m3"]
        assert [error["offset"] for error in app.errors()] == [2, 3]
        assert app.inspect()["class_counts"] == {"spam": 1, "ham": 1}
