"""A worker on a real broker, whose registry is slow."""

import pytest

from tests.kafka.conftest import broker  # noqa: F401
from tests.kafka.harness import App
from tests.registry.reading import frame
from tests.registry.scripted import avro
from tests.registry.server import record


@pytest.mark.slow
def test_a_worker_keeps_its_group_and_stops_while_the_registry_drips(
    broker,  # noqa: F811
    scripted,
    name,
    tmp_path,
):
    """The first request runs to its deadline, which is longer than a worker has between polls."""
    subjects = []

    def answer(path, query):
        subjects.append(query["subject"])
        return avro(record("Message", text="string"))

    scripted.answer = answer
    scripted.drip = "body"
    with App(broker, "librdkafka", name, tmp_path) as app:
        app.send([frame(1, b"\4hi")])
        worker = app.start("a", "--schema-registry", scripted.url, "--session-timeout", 2)
        app.wait(lambda: len(subjects) == 2, "a second request", [worker])
        scripted.drip = None
        app.wait(app.answers, "an answer", [worker])
        scripted.drip = "head"
        asked = len(subjects)
        app.send([frame(2, b"\4hi")])
        app.wait(lambda: len(subjects) > asked, "a request for the next schema", [worker])
        worker.stop()
        assert worker.log.count("Answering") == 1
        assert (len(app.answers()), app.errors()) == (1, [])
        assert set(subjects) == {f"{app.input}-value"}
