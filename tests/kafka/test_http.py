from stream_nb.kafka.clients import MAX_VALUE_BYTES
from tests.http import servers
from tests.http.servers import LESSONS, address_in, metrics
from tests.kafka.harness import App, Record


def test_labels_go_through_kafka_and_count_once(broker, name, tmp_path):
    options = ("--http", "127.0.0.1:0")
    with App(broker, "kafka-python", name, tmp_path, partitions=2, options=options) as app:
        app.send([*LESSONS, Record({"id": "a", "text": "okapi"}, partition=1), b"{"])
        workers = [app.start("a"), app.start("b")]
        urls = [app.wait(lambda w=w: address_in(w.log), "HTTP", workers) for w in workers]
        with servers.client(urls[0]) as first, servers.client(urls[1]) as second:
            app.wait(lambda: len(app.answers()) == 5, "the answers", workers)
            app.wait(lambda: first.get("/readyz").is_success, "readiness", workers)
            lessons = [
                {"id": "z", "text": "zebra", "label": "stripes"},
                {"id": "a", "label": "phish"},
                {},
                {"text": "x" * MAX_VALUE_BYTES, "label": "ham"},
            ]
            receipts = first.post("/learn", json=lessons).json()
            assert [one.get("status") for one in receipts] == ["queued", "queued", None, None]
            assert second.post("/learn", json=lessons[:2]).status_code == 200

            def labels_said(http):
                response = http.post("/predict", json=[{"text": "zebra"}, {"text": "okapi"}])
                return response.is_success and [one["label"] for one in response.json()]

            for http in (first, second):
                app.wait(lambda h=http: labels_said(h) == ["stripes", "phish"], "labels", workers)
            assert sum(metrics(http)["errors_total:malformed"] for http in (first, second)) >= 1
            assert metrics(first)["errors_total:too_large"] == 1
        for worker in workers:
            worker.stop()
        app.run("a")
        assert app.inspect()["class_counts"] == {"spam": 2, "ham": 2, "stripes": 1, "phish": 1}
        assert len(app.answers()) == 5


def test_a_row_s_label_that_is_overtaken_never_teaches_the_newer_text(broker, name, tmp_path):
    options = ("--http", "127.0.0.1:0", "--unsure-below", "1")
    with App(broker, "kafka-python", name, tmp_path, options=options) as app:
        app.send([*LESSONS, {"id": "reused", "text": "okapi"}])
        worker = app.start()
        with servers.client(app.wait(lambda: address_in(worker.log), "HTTP", [worker])) as http:
            [row] = app.wait(lambda: http.get("/status").json()["unsure"], "a row", [worker])
            http.post("/unsure/label", json={"row": row["row"], "label": "phish"})
            [sent] = app.wait(lambda: app.read(f"{name}-relay"), "the label", [worker])
        worker.stop()
        app.run()
        app.send([{"id": "reused", "text": "tapir"}])
        app.run()
        app.send([Record(sent.value, sent.key, 0)], f"{name}-relay")
        app.run()
        assert app.inspect()["class_counts"] == {"spam": 2, "ham": 2, "phish": 1}
        [error] = app.errors()
        assert "a newer one has taken its id" in error["error"]
