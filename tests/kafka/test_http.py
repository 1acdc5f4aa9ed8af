import time
from itertools import count

import httpx
import pytest

from stream_nb.kafka.clients import MAX_VALUE_BYTES
from tests.browser import page  # noqa: F401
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


def test_moderators_work_on_the_dashboards_of_two_workers(broker, name, tmp_path, page):  # noqa: F811
    expect = pytest.importorskip("playwright.sync_api").expect
    options = ("--http", "127.0.0.1:0", "--unsure-below", "1", "--tenant-field", "user")
    with App(broker, "kafka-python", name, tmp_path, partitions=2, options=options) as app:
        app.send(LESSONS)
        workers = [app.start("a"), app.start("b")]
        urls = [app.wait(lambda w=w: address_in(w.log), "HTTP", workers) for w in workers]
        probes = count()

        def statuses():
            return [httpx.get(f"{url}/status", trust_env=False).json() for url in urls]

        def each_has_a_partition():
            before = [status["messages"] for status in statuses()]
            probe = {"text": "probe", "label": None}
            app.send([Record(probe | {"id": f"p{next(probes)}"}, partition=p) for p in (0, 1)])
            time.sleep(1)
            return [status["messages"] - 1 for status in statuses()] == before

        app.wait(each_has_a_partition, "a partition for each worker", workers)
        animals = [{"id": text, "text": text, "user": "u7"} for text in ("okapi", "zebra", "tapir")]
        app.send([Record(animal, partition=i % 2) for i, animal in enumerate(animals)])

        def shows(text):
            listed = ([row["text"] for row in status["unsure"]] for status in statuses())
            return [url for url, texts in zip(urls, listed, strict=True) if text in texts]

        homes = [app.wait(lambda a=a: shows(a["text"]), "a row", workers)[0] for a in animals]
        assert homes[0] == homes[2] != homes[1]
        for url, text, label in zip(homes, ("okapi", "zebra"), ("spam", "ham"), strict=False):
            page.goto(url)
            row = page.locator("#unsure li", has_text=text)
            row.get_by_role("button", name=label).click()
            expect(page.locator("#reviewed")).to_contain_text(f"Labelled {label}: queued")
            page.reload()
            expect(page.locator("#state")).to_have_text("ready")
            expect(row).to_have_count(0)

        # A label that the other worker takes clears the row too.
        labels = [{"id": "tapir", "label": "ham"}, {"id": "nobody", "label": "ham"}]
        httpx.post(f"{homes[1]}/learn", json=labels, trust_env=False).raise_for_status()
        app.wait(lambda: not shows("tapir"), "the row to leave", workers)
        page.fill("#text", "gnu")
        page.get_by_role("button", name="Explain").click()
        page.locator("#teach").get_by_role("button", name="spam").click()
        for url in urls:
            expect(page.locator("#facts")).to_contain_text("labels8")
            page.goto(url)
            expect(page.locator("#classes tbody td:first-of-type")).to_have_text(["4", "4"])

        # One id on two partitions: each dashboard teaches the text that it shows.
        twins = [{"id": "twin", "text": text, "user": "u7"} for text in ("ibex", "yak")]
        app.send([Record(twin, partition=i) for i, twin in enumerate(twins)])
        for url, twin, label in zip(homes, twins, ("spam", "ham"), strict=False):
            page.goto(url)
            row = page.locator("#unsure li", has_text=twin["text"])
            row.get_by_role("button", name=label).click()
            expect(row).to_have_count(0)
        expect(page.locator("#classes tbody td:first-of-type")).to_have_text(["5", "5"])
        replies = httpx.post(f"{homes[1]}/predict", json=twins, trust_env=False).json()
        assert [reply["label"] for reply in replies] == ["spam", "ham"]
        app.wait(lambda: sum(s["waiting_labels"] for s in statuses()) == 1, "a wait", workers)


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
