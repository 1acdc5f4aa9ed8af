"""What a moderator can see, on a laptop and on a phone."""

import gzip
import time
from collections import Counter

import orjson
import pytest

from stream_nb.http.drift import Alert
from stream_nb.http.stats import PLOTTED_CLASSES
from tests.browser import clipped, is_in_sight
from tests.http.pages import expect, explain, look_up, texts, undo_button
from tests.http.servers import in_process, unlike_texts, wait


@pytest.fixture(scope="module")
def questions(data):
    with gzip.open(data / "harder/banking77.jsonl.gz") as lines:
        return [orjson.loads(line) for line in lines][:3000]


@pytest.fixture
def bank(questions, tmp_path):
    """A server of 77 classes, with a full list."""
    with in_process(tmp_path) as server:
        server.learn(*questions[:1000], *[{"text": q["text"]} for q in questions[1000:1200]])
        yield server


def open_list(page, server):
    page.goto(server.url)
    expect(texts(page)).to_have_count(20)
    return page.locator("#unsure li:focus-within")


def test_what_enter_would_teach_is_in_sight_and_every_match_can_be_reached(screen, bank):
    row = open_list(screen, bank)
    screen.keyboard.type("jjjj/card")
    matches = [name for name in bank.model.classes if "card" in name]
    highlighted = row.locator("[aria-selected=true]")
    reached = []
    for _ in matches:
        assert is_in_sight(highlighted)
        assert is_in_sight(row.locator(".text"))
        reached.append(highlighted.inner_text())
        screen.keyboard.press("ArrowDown")
    assert len(matches) > 20
    assert sorted(reached) == sorted(matches)

    screen.keyboard.press("ArrowUp")
    before = bank.model.class_counts
    screen.locator("#errors").evaluate("element => element.scrollIntoView()")
    row.get_by_role("listbox").evaluate("element => element.scrollTo(0, 0)")
    screen.keyboard.press("Enter")  # It only brings the match back.
    assert is_in_sight(highlighted)
    expect(screen.locator("#receipt")).to_be_hidden()
    screen.keyboard.press("Enter")
    expect(screen.locator("#receipt")).to_contain_text(f"Labelled {reached[-1]}.")
    assert Counter(bank.model.class_counts) - Counter(before) == {reached[-1]: 1}


def test_rows_receipts_and_errors_stay_in_sight_down_a_full_list(screen, bank):
    row = open_list(screen, bank)
    screen.keyboard.press("j")
    for _ in range(5):
        screen.keyboard.type("jj")
        assert is_in_sight(row)
        text = row.locator(".text").inner_text()
        screen.keyboard.press("1")
        expect(screen.locator("#receipt")).to_contain_text(text.strip()[:30])
        assert is_in_sight(undo_button(screen))
        wait(lambda: is_in_sight(row))

    screen.route("**/unsure/label", lambda route: route.abort())
    screen.keyboard.press("1")
    expect(screen.locator("#failure")).to_contain_text("may not have been kept")
    assert is_in_sight(screen.locator("#failure"))
    assert is_in_sight(undo_button(screen))
    wait(lambda: is_in_sight(row))


def test_a_key_labels_no_row_that_has_been_scrolled_away(screen, doubter):
    doubter.learn(*[{"text": text} for text in unlike_texts(30)])
    row = open_list(screen, doubter)
    sent = []
    screen.on("request", lambda request: request.method == "POST" and sent.append(request))
    screen.keyboard.press("j")
    screen.locator("#unsure li").last.scroll_into_view_if_needed()
    assert not is_in_sight(row)
    screen.keyboard.press("1")
    assert is_in_sight(row)
    screen.keyboard.press("1")
    expect(undo_button(screen)).to_be_visible()
    assert len(sent) == 1


def test_keys_go_on_working_while_the_pointer_rests_on_the_list(screen, doubter):
    doubter.learn(*[{"text": text} for text in unlike_texts(30)])
    row = open_list(screen, doubter)
    listed = texts(screen).all_text_contents()
    screen.locator("#unsure li").first.get_by_role("button", name="ham").click()
    for text in listed[1:4]:
        expect(row.locator(".text")).to_have_text(text)
        screen.keyboard.press("1")
    expect(row.locator(".text")).to_have_text(listed[4])
    assert sum(doubter.model.class_counts.values()) == 8

    row.get_by_role("button", name="ham").click()
    expect(row.locator(".text")).to_have_text(listed[5])
    screen.mouse.move(1, 1)
    expect(screen.locator("#pause")).to_contain_text("Live")


def test_a_drift_alert_is_on_a_laptop_s_first_screen(page, server):
    page.goto(server.url)
    expect(page.locator("#state")).to_have_text("ready")
    expect(page.locator("#alerts")).to_be_hidden()
    server.stats.drift.alerts.append(Alert(time.time(), "spam", 0.1, 0.6))
    expect(page.locator("#alerts li")).to_contain_text("The share of spam rose from 10% to 60%.")
    assert is_in_sight(page.locator("#alerts li"))


def test_a_list_that_is_live_again_shows_its_newest_row(page, doubter):
    *earlier, newest = unlike_texts(30)
    doubter.learn(*[{"text": text} for text in earlier])
    open_list(page, doubter)
    page.keyboard.type("j" * 15)
    page.keyboard.press("Escape")
    doubter.learn({"text": newest})
    expect(texts(page).first).to_have_text(newest)
    assert is_in_sight(texts(page).first)


def test_no_name_is_cut_and_nothing_is_wider_than_the_screen(screen, questions, tmp_path):
    long = "a_class_with_a_long_name_" * 7
    alike = [{"text": "okapi", "label": f"{long}{n}", "by": "r" * 300} for n in (1, 2)]
    with in_process(tmp_path, reporter_field="by", feature_field=["from"]) as server:
        server.learn(*questions[:1000], *alike * 10)
        server.learn(*[{"text": q["text"]} for q in questions[1000:1100]])
        server.learn(*[{"id": f"{n:0900}", "text": "okapi", "from": "f" * 99} for n in range(99)])
        row = open_list(screen, server)
        expect(screen.locator("#mix .key", has_text=long)).not_to_have_count(0)
        explain(screen, "okapi")
        expect(screen.locator("#words")).to_contain_text(f"{long}2")
        look_up(screen, "0" * 900)
        expect(screen.locator("#found")).to_contain_text(f"{long}1")
        screen.locator("#unsure li").first.focus()
        screen.keyboard.type("1")
        expect(undo_button(screen)).to_be_visible()
        screen.keyboard.type("w/name")
        expect(row.locator(".evidence")).to_be_visible()
        expect(row.get_by_role("option")).not_to_have_count(0)
        assert clipped(screen) == []


def test_the_plot_has_the_true_shares_of_the_classes_that_it_shows(page, bank, questions):
    stats = bank.stats
    for start in range(1200, 3000, 200):
        bank.learn(*[{"text": question["text"]} for question in questions[start : start + 200]])
        stats.tick(time.monotonic())
    # The rarest class surges, so that it is plotted now and was far from it before.
    said = stats.history[-1].verdicts
    receipts = bank.http.post("/predict", json=questions[:1000]).json()
    rarest, text = min(
        ((receipt["label"], q["text"]) for receipt, q in zip(receipts, questions, strict=False)),
        key=lambda pair: said[pair[0]] or 10**6,
    )
    bank.learn(*[{"text": text}] * 500)
    stats.tick(time.monotonic())
    status = bank.status()
    page.route("**/status*", lambda route: route.fulfill(json=status))
    page.goto(bank.url)
    expect(page.locator("#mix .key")).to_have_count(PLOTTED_CLASSES + 1)
    plotted = page.locator("#mix .key bdi").all_inner_texts()[:-1]
    assert rarest in plotted
    before = next(
        p
        for p, kept in zip(status["history"], stats.history, strict=False)
        if kept.verdicts is said
    )
    assert dict(before["mix"]) == {name: said[name] / said.total() for name in plotted}
    assert 0 < dict(before["mix"])[rarest] < 0.01
