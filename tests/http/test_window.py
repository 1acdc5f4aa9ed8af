"""Looking a message up, and retracting labels, on the dashboard of `serve`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from stream_nb.runtime.replica import Replica
from tests import vectors
from tests.browser import clipped, is_in_sight
from tests.commands import invoke
from tests.http.pages import MARKUP, TOKENS, expect, look_up, texts, undo_button, unlock
from tests.http.servers import LESSONS, in_process, unlike_texts, wait

ROUTES = ["/window/show", "/window/label", "/window/count", "/window/retract"]


@pytest.fixture
def server(tmp_path):
    with in_process(tmp_path, reporter_field="by", tenant_field="user") as server:
        server.learn(*LESSONS)
        yield server


def show(server, id, **more):
    return server.http.post("/window/show", json={"id": id, **more})


def label(server, shown, name, page="ann"):
    body = {"message": shown["message"], "label": name, "page": page}
    return server.http.post("/window/label", json=body)


def test_a_look_up_gives_what_the_command_prints(server, tmp_path):
    server.learn({"id": 7, "text": "free lunch", "user": "u"}, {"id": 7, "label": "ham", "by": "r"})
    printed = orjson.loads(invoke("show", "7", "--json", "--state", tmp_path / "state").stdout)
    shown = show(server, "7").json()
    assert shown == printed | {"message": shown["message"]}
    assert show(server, "7", tenant="u").json()["text"] == "free lunch"
    assert show(server, "7", tenant="other").status_code == 404


def test_a_label_reaches_only_the_text_that_was_looked_up(server):
    shown = show(server, "s1").json()
    server.learn({"id": "s1", "text": "never shown"})
    assert "taken its id" in label(server, shown, "ham").json()["error"]
    assert server.model.class_counts == {"spam": 2, "ham": 2}


def test_only_a_moderator_who_has_seen_a_label_may_replace_it(server):
    for_ann, for_bob = show(server, "s1").json(), show(server, "s1").json()
    assert label(server, for_ann, "ham").status_code == 200
    assert label(server, for_bob, "phish", "bob").status_code == 409
    for_bob = show(server, "s1").json()
    assert label(server, for_bob, "phish", "bob").status_code == 200
    assert label(server, for_ann, None).status_code == 409
    assert label(server, for_bob, None, "bob").status_code == 200
    assert show(server, "s1").json().items() > {"label": "ham", "trusted": True}.items()


def test_bad_calls_get_a_reason_and_change_nothing(server, tmp_path):
    bodies = [b"", b"{}", b"[" * 10**5, b'{"id": "", "reporter": ""}', b'{"tenant": "\\ud800"}']
    bodies += [b'{"message": "{}", "label": "ham"}', b'{"reporter": "r", "since": 5}']
    for path in ROUTES:
        assert {server.http.post(path, content=body).status_code for body in bodies} == {400}
    assert not (tmp_path / "state" / "commands").exists()


def test_one_replica_is_open_at_a_time(server, monkeypatch):
    is_open, may_close = threading.Event(), threading.Event()
    monkeypatch.setattr(Replica, "show", lambda *_: (is_open.set(), may_close.wait(60), None)[-1])
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(show, server, "a")
        assert is_open.wait(60)
        assert server.http.post("/window/count", json={"reporter": "r"}).status_code == 503
        server.learn({"text": "the stream goes on", "label": "ham"})
        may_close.set()
        assert first.result().status_code == 404
    assert server.http.post("/window/count", json={"reporter": "r"}).json() == {"labels": 0}


def test_the_read_token_opens_no_replica_and_gives_no_command(page, tmp_path):
    with in_process(tmp_path, reporter_field="by", **TOKENS) as server:
        server.http.headers["Authorization"] = "Bearer sesame"
        server.learn(*LESSONS, {"text": "lunch with the team", "label": "spam", "by": "r"})
        server.http.headers["Authorization"] = "Bearer peek"
        assert {server.http.post(path, json={"id": "s1"}).status_code for path in ROUTES} == {403}
        page.goto(server.url)
        unlock(page, "peek")
        expect(page.locator("#disputes")).to_contain_text("reporter r")
        expect(page.locator("#lookup")).to_contain_text("it takes the token that can teach")
        assert page.locator(":is(#disputes, #lookup) button:visible").count() == 0


def test_a_message_is_looked_up_overruled_and_put_back(screen, server):
    server.learn({"id": "m", "text": f"free prize {MARKUP}", "user": "u"})
    server.learn(
        {"id": "m", "label": "spam", "by": "ann"}, {"id": "m", "label": "ham", "by": "eve"}
    )
    screen.goto(server.url)
    found = screen.locator("#found")
    look_up(screen, "nobody")
    expect(found).to_have_text("The window has no message with that id.")
    look_up(screen, "m")
    expect(found.locator(".whole-text")).to_have_text(f"free prize {MARKUP}")
    verdict, standing, history = found.locator("dd").all()
    expect(verdict).to_have_text("spam")
    expect(standing).to_contain_text("by eve")
    expect(history).to_contain_text("by ann")
    expect(found.locator(".evidence")).to_contain_text("prize")
    assert is_in_sight(found.locator(".whole-text"))
    assert clipped(screen) == []

    found.get_by_role("button", name="spam").click()
    expect(standing).to_have_text("spam, just now, trusted")
    assert show(server, "m").json().items() > {"label": "spam", "trusted": True}.items()
    undo_button(screen).click()
    expect(standing).to_contain_text("by eve")
    put_back = {"label": "ham", "reporter": "eve", "trusted": False}
    assert show(server, "m").json().items() > put_back.items()
    assert server.model.class_counts == {"spam": 2, "ham": 3}


@pytest.mark.parametrize("field", ["by", "user"])
def test_labels_are_retracted_after_a_count_and_a_question(screen, server, tmp_path, field):
    false = [{"text": f"lunch with the team {n}", "label": "spam", field: MARKUP} for n in "abc"]
    server.learn(*false, {"text": "zebra"})
    screen.goto(server.url)
    dialog = screen.get_by_role("dialog")
    screen.locator("#disputes").get_by_role("button").click()
    expect(dialog).to_contain_text("This takes back 3 labels")
    expect(dialog).to_contain_text(MARKUP)
    assert is_in_sight(dialog.get_by_role("button", name="Retract"))
    assert clipped(screen) == []
    screen.keyboard.type("j1\n")  # The list is out of the keys' reach, and the focus is on Cancel.
    expect(dialog).to_be_hidden()
    assert not (tmp_path / "state" / "commands").exists()
    assert server.model.class_counts == {"spam": 5, "ham": 2}

    screen.locator("#disputes").get_by_role("button").click()
    dialog.get_by_role("button", name="Retract").click()
    expect(dialog).to_contain_text("The stream will now take back 3 labels")
    wait(lambda: server.model.class_counts == {"spam": 2, "ham": 2})
    expect(screen.locator("#disputes")).to_be_hidden()


def test_an_erased_text_leaves_a_paused_list_and_takes_no_label(screen, doubter, tmp_path):
    doubter.learn(*[{"id": text, "text": text} for text in ("tapir", "zebra", "okapi", "gnu")])
    screen.goto(doubter.url)
    look_up(screen, "okapi")
    expect(screen.locator("#found .whole-text")).to_have_text("okapi")
    rows = screen.locator("#unsure li")
    rows.first.focus()
    screen.keyboard.press("1")
    expect(texts(screen)).to_have_text(["okapi", "zebra", "tapir"])
    doubter.learn({"id": "zebra", "label": "ham"})
    expect(rows.nth(1)).to_contain_text("labelled elsewhere")
    height = rows.first.bounding_box()["height"]
    ids = "--id", "gnu", "--id", "okapi", "--id", "zebra"
    invoke("erase", *ids, "--yes", "--state", tmp_path / "state")
    expect(rows.filter(has_text="it has been erased")).to_have_count(2)
    assert rows.first.bounding_box()["height"] == pytest.approx(height, abs=1)

    screen.keyboard.press("u")
    expect(screen.locator("#failure")).to_contain_text("The label was not taken back.")
    expect(texts(screen)).to_have_text(["", "", "tapir"])
    assert {"okapi", "zebra"}.isdisjoint(screen.locator("#unsure bdi").all_text_contents())
    screen.locator("#found").get_by_role("button", name="spam").click()
    expect(screen.locator("#failure span")).to_have_text(
        "The label's message is no longer kept, or a newer one has taken its id."
    )
    assert doubter.model.class_counts == {"spam": 2, "ham": 2}


def test_a_message_with_a_vector_is_labelled_with_it(tmp_path):
    *lessons, last = vectors.with_vectors(30)
    settings = {"embedding_field": "vector", "unsure_below": 1, "trusted_field": "trusted"}
    with in_process(tmp_path / "a", **settings) as server:
        server.learn(*lessons, vectors.unlabelled(last))
        (row,) = server.status()["unsure"]
        assert label(server, row, last["label"]).json()["status"] == "learned"
        assert label(server, show(server, last["id"]).json(), last["label"]).status_code == 200
        assert server.http.post("/explain", json={"text": "no vector"}).status_code == 200
        assert '"vector":{"type":"array"' in server.http.get("/openapi.json").text
        digest = server.model.digest()
    with in_process(tmp_path / "b", **settings) as server:
        late_label = {"id": last["id"], "label": last["label"], "trusted": True}
        server.learn(*lessons, vectors.unlabelled(last))
        server.learn(late_label)
        assert server.model.digest() == digest


def test_near_copies_and_unfamiliar_texts_are_set_apart(screen, tmp_path):
    (strange,) = unlike_texts(1)
    with in_process(tmp_path, unsure_below=1) as server:
        server.learn(*LESSONS * 10, *[{"text": "claim a free team lunch"}] * 2)
        server.learn(*[{"text": f"{strange} {n}"} for n in range(40)])
        screen.goto(server.url)
        expect(screen.locator("#unsure .kind")).to_have_text(["unfamiliar", "close call"])
        expect(screen.locator(".copies")).to_have_text(["and 39 near-copies", "and 1 near-copy"])
        screen.get_by_label("Close calls").check()
        expect(texts(screen)).to_have_text(["claim a free team lunch"])
        screen.get_by_label("Unfamiliar").check()
        expect(texts(screen)).to_have_text([f"{strange} 0"])
        screen.keyboard.press("j")
        server.learn({"text": f"{strange} 40"})
        expect(screen.locator("li:focus .copies")).to_have_text("and 40 near-copies")


def test_a_burst_of_complaints_is_looked_up_and_confirmed(screen, server):
    missed = [{"id": f"m{n}", "text": f"lunch with the team at {n}", "user": "u"} for n in range(5)]
    server.learn(*missed)
    server.learn({"id": "m4", "text": "another tenant's text", "user": "other"})
    server.learn(*[{"id": one["id"], "label": "spam", "user": "u"} for one in missed])
    screen.goto(server.url)
    burst = screen.locator("#bursts li")
    expect(burst).to_contain_text("5 complaints since")
    expect(burst).to_contain_text("texts like m4 are spam")
    burst.get_by_role("button", name="Look up").click()
    expect(screen.locator("#found .whole-text")).to_have_text("lunch with the team at 4")
    offered = screen.locator("#found .picker button").first
    assert is_in_sight(offered)
    assert clipped(screen) == []
    offered.click()
    expect(screen.locator("#receipt")).to_contain_text("Labelled spam.")
    confirmed = show(server, "m4", tenant="u").json()
    assert (confirmed["label"], confirmed["trusted"]) == ("spam", True)
