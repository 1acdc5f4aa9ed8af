"""The dashboards of an app with two workers, in a browser."""

import time
from itertools import count

import httpx
import pytest

from tests.browser import page  # noqa: F401
from tests.commands import invoke
from tests.http.pages import expect, look_up, teach, undo_button
from tests.http.servers import LESSONS, address_in
from tests.kafka.harness import App, Record
from tests.kafka.using import clients

OPTIONS = ("--http", "127.0.0.1:0", "--unsure-below", "1")
FIELDS = ("--tenant-field", "user", "--reporter-field", "by")

one_client = pytest.mark.parametrize("client", ["kafka-python"])


class Pair:
    """Two workers, once each has one of the two partitions."""

    def __init__(self, app):
        self.app = app
        self.workers = [app.start("a"), app.start("b")]
        self.urls = [self.wait(lambda w=w: address_in(w.log), "HTTP") for w in self.workers]
        self._probes = count()
        self.wait(self._has_a_partition_each, "a partition for each worker")

    def wait(self, condition, what):
        return self.app.wait(condition, what, self.workers)

    def statuses(self):
        return [httpx.get(f"{url}/status", trust_env=False).json() for url in self.urls]

    def listing(self, text):
        """The addresses of the dashboards that list a text."""
        listed = ([row["text"] for row in status["unsure"]] for status in self.statuses())
        return [url for url, texts in zip(self.urls, listed, strict=True) if text in texts]

    def home_of(self, text):
        return self.wait(lambda: self.listing(text), f"a row for {text}")[0]

    def await_labels(self, **labels):
        def counts():
            return [{c["name"]: c["labels"] for c in s["by_class"]} for s in self.statuses()]

        self.wait(lambda: counts() == [labels] * 2, f"{labels} in both models")

    def _has_a_partition_each(self):
        before = [status["messages"] for status in self.statuses()]
        probes = [{"id": f"p{next(self._probes)}", "text": "probe"} for _ in range(2)]
        self.app.send([Record(probe, partition=p) for p, probe in enumerate(probes)])
        time.sleep(1)
        return [status["messages"] - 1 for status in self.statuses()] == before


@pytest.fixture
def app(broker, name, tmp_path, client):
    with App(broker, client, name, tmp_path, partitions=2, options=OPTIONS + FIELDS) as app:
        app.send(LESSONS)
        yield app


def label_row(page, url, text, label):  # noqa: F811
    page.goto(url)
    row = page.locator("#unsure li", has_text=text)
    row.get_by_role("button", name=label).click()
    expect(page.locator("#receipt")).to_contain_text(f"Labelled {label}: queued")
    expect(row).to_have_count(0)
    return row


@one_client
def test_moderators_label_and_undo_on_the_dashboards_of_two_workers(app, page):  # noqa: F811
    pair = Pair(app)
    animals = [{"id": text, "text": text, "user": "u7"} for text in ("okapi", "zebra", "tapir")]
    app.send([Record(animal, partition=i % 2) for i, animal in enumerate(animals)])
    homes = [pair.home_of(animal["text"]) for animal in animals]
    assert homes[0] == homes[2] != homes[1]

    # A row comes back with its Undo, and stays once the worker has read both labels.
    row = label_row(page, homes[0], "okapi", "ham")
    pair.await_labels(spam=2, ham=3)
    page.keyboard.press("u")
    expect(page.locator("#receipt")).to_contain_text("The label is being taken back.")
    pair.await_labels(spam=2, ham=2)
    assert pair.listing("okapi") == homes[:1]
    expect(row.get_by_role("button", name="spam")).to_be_visible()
    label_row(page, homes[0], "okapi", "spam")
    label_row(page, homes[1], "zebra", "ham")

    # A label that the other worker takes clears the row too.
    labels = [{"id": "tapir", "label": "ham"}, {"id": "nobody", "label": "ham"}]
    httpx.post(f"{homes[1]}/learn", json=labels, trust_env=False).raise_for_status()
    pair.wait(lambda: not pair.listing("tapir"), "the row to leave")
    teach(page, "gnu", "spam")
    pair.await_labels(spam=4, ham=4)
    undo_button(page).click()
    pair.await_labels(spam=3, ham=4)

    # One id on two partitions: each dashboard teaches the text that it shows.
    twins = [{"id": "twin", "text": text, "user": "u7"} for text in ("ibex", "yak")]
    app.send([Record(twin, partition=i) for i, twin in enumerate(twins)])
    label_row(page, homes[0], "ibex", "spam")
    label_row(page, homes[1], "yak", "ham")
    pair.await_labels(spam=4, ham=5)
    replies = httpx.post(f"{homes[1]}/predict", json=twins, trust_env=False).json()
    assert [reply["label"] for reply in replies] == ["spam", "ham"]
    pair.wait(lambda: sum(s["waiting_labels"] for s in pair.statuses()) == 1, "a waiting label")


@clients("librdkafka")
def test_one_dashboard_looks_up_and_retracts_on_both_partitions(app, page):  # noqa: F811
    pair = Pair(app)
    texts = [f"lunch with the team at {n}" for n in range(8)]
    app.send([Record({"id": n, "text": text}, partition=n % 2) for n, text in enumerate(texts)])
    app.send([Record({"id": n, "label": "spam", "by": "eve"}, partition=n % 2) for n in range(8)])
    app.send([Record({"id": "far", "text": "okapi"}, partition=1)])
    (other,) = set(pair.urls) - {pair.home_of("okapi")}
    pair.await_labels(spam=10, ham=2)

    page.goto(other)
    page.locator("#bursts").get_by_role("button", name="Look up").click()
    expect(page.locator("#found .whole-text")).to_have_text(texts[6])
    expect(page.locator("#found")).to_contain_text("by eve")
    page.locator("#disputes").get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text("This takes back 8 labels by eve")
    page.get_by_role("dialog").get_by_role("button", name="Retract").click()
    pair.await_labels(spam=2, ham=2)
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#disputes")).to_be_hidden()

    look_up(page, "far")
    expect(page.locator("#found .whole-text")).to_have_text("okapi")
    page.locator("#found").get_by_role("button", name="ham").click()
    pair.await_labels(spam=2, ham=3)
    assert pair.listing("okapi") == []
    undo_button(page).click()
    pair.await_labels(spam=2, ham=2)
    assert app.errors() == []


@one_client
def test_a_former_owner_lists_no_message_that_is_erased_elsewhere(app):
    first = app.start("a")
    url = app.wait(lambda: address_in(first.log), "HTTP", [first])
    animals = {"okapi", "zebra"}
    app.send([Record({"id": text, "text": text}, partition=p) for p, text in enumerate(animals)])

    def listed():
        return {row["text"] for row in httpx.get(f"{url}/status", trust_env=False).json()["unsure"]}

    app.wait(lambda: listed() == animals, "both rows", [first])
    second = app.start("b")
    app.wait(lambda: len(listed()) == 1, "a partition to move", [first, second])
    (stayed,) = listed()
    (moved,) = animals - {stayed}
    invoke("erase", "--id", moved, "--yes", "--bootstrap", app.bootstrap, "--app", app.name)
    app.wait_for_log(second, "Erased 1 messages")
    assert listed() == {stayed}
