"""Undo takes back the latest label, stays until it works, and is not offered where it cannot."""

import subprocess

import orjson

from tests.browser import SCREENS, is_in_sight, watched
from tests.commands import invoke
from tests.http.pages import expect, explain, teach, texts, undo_button
from tests.http.servers import LESSONS, command, in_process, wait

UNCHANGED = {"spam": 2, "ham": 2}


def test_the_latest_label_is_the_one_that_is_taken_back(screen, doubter):
    doubter.learn({"text": "zebra"}, {"text": "okapi"})
    screen.goto(doubter.url)
    expect(texts(screen)).to_have_count(2)
    screen.keyboard.type("j/spam\n")
    expect(screen.locator("#receipt")).to_contain_text("Labelled spam. okapi")
    teach(screen, "tapir", "ham")
    screen.keyboard.press("u")
    expect(screen.locator("#receipt")).to_have_text("The label was taken back. tapir")
    assert doubter.model.class_counts == {"spam": 3, "ham": 2}

    teach(screen, "gnu", "ham")
    screen.keyboard.type("j/spam\n")
    expect(screen.locator("#receipt")).to_contain_text("Labelled spam. zebra")
    screen.keyboard.press("u")
    expect(texts(screen)).to_have_text(["zebra"])
    assert doubter.model.class_counts == {"spam": 3, "ham": 3}


def test_undo_outlasts_a_dead_network_and_a_changed_form(screen, tmp_path):
    with in_process(tmp_path, tenant_field="user") as server:
        server.learn(*LESSONS)
        screen.goto(server.url)
        screen.fill("#fields [name=user]", "ann")
        teach(screen, "tapir", "ham")
        screen.fill("#fields [name=user]", "bob")
        screen.press("#text", "x")
        screen.context.set_offline(True)
        undo_button(screen).click()
        expect(screen.locator("#failure")).to_contain_text("may not have been taken back")
        expect(screen.locator("#state")).to_have_text("cut off")
        assert is_in_sight(undo_button(screen))
        screen.context.set_offline(False)
        undo_button(screen).click()
        expect(screen.locator("#receipt")).to_contain_text("The label was taken back.")
        expect(screen.locator("#failure")).to_be_hidden()
        assert server.model.class_counts == UNCHANGED


def test_a_restart_is_named_and_undo_outlasts_it(screen, tmp_path):
    with in_process(tmp_path, unsure_below=1) as server:
        server.learn(*LESSONS, {"text": "zebra"}, {"text": "okapi"})
        screen.goto(server.url)
        expect(texts(screen)).to_have_count(2)
        screen.keyboard.type("j1")
        expect(undo_button(screen)).to_be_visible()
    with in_process(tmp_path, http=server.url.removeprefix("http://")) as server:
        expect(screen.locator("#unsure .notice")).to_contain_text("the server has restarted")
        assert is_in_sight(screen.locator("#unsure .notice"))
        screen.keyboard.press("u")
        expect(screen.locator("#receipt")).to_contain_text("The label was taken back.")
        assert server.model.class_counts == UNCHANGED


def test_an_undo_that_can_never_work_goes(page, doubter):
    doubter.learn({"id": "a", "text": "zebra"})
    page.goto(doubter.url)
    page.locator("#unsure").get_by_role("button", name="spam").click()
    expect(undo_button(page)).to_be_visible()
    doubter.learn({"id": "a", "text": "okapi", "label": "ham"})
    undo_button(page).click()
    expect(page.locator("#failure")).to_contain_text("a newer one has taken its id")
    expect(undo_button(page)).to_have_count(0)
    assert doubter.model.class_counts == {"spam": 3, "ham": 3}


def test_the_undo_of_a_typed_text_goes_once_that_is_erased(page, server, tmp_path):
    page.goto(server.url)
    with page.expect_request("**/learn") as taught:
        teach(page, "tapir", "ham")
    id = taught.value.post_data_json["id"]
    invoke("erase", "--id", id, "--yes", "--state", tmp_path / "state")
    undo_button(page).click()
    expect(page.locator("#failure")).to_contain_text("That message is no longer kept.")
    expect(undo_button(page)).to_have_count(0)


def test_the_second_moderator_is_told_of_the_first(screen, browser, doubter):
    doubter.learn({"text": "zebra"})
    frozen = doubter.status()
    screen.route("**/status*", lambda route: route.fulfill(json=frozen))
    screen.goto(doubter.url)
    with watched(browser, SCREENS["laptop"]) as first:
        first.goto(doubter.url)
        first.locator("#unsure").get_by_role("button", name="spam").click()
        expect(undo_button(first)).to_be_visible()
    screen.locator("#unsure").get_by_role("button", name="ham").click()
    expect(screen.locator("#failure")).to_contain_text(
        "Someone else has labelled that message spam"
    )
    assert is_in_sight(screen.locator("#failure"))
    expect(screen.locator("#receipt")).to_be_hidden()
    screen.unroute("**/status*")
    expect(screen.locator("#unsure .notice")).to_contain_text("someone has labelled it spam")
    assert doubter.model.class_counts == {"spam": 3, "ham": 2}


def test_without_a_window_nothing_is_offered_that_needs_one(screen, tmp_path):
    with in_process(tmp_path, window_days=0) as server:
        server.learn(*LESSONS)
        screen.goto(server.url)
        teach(screen, "tapir", "ham")
        expect(screen.locator("#receipt")).to_contain_text("since --window-days is 0")
        expect(screen.locator("#teach")).to_contain_text("It has been taught")
        expect(screen.locator("#lookup")).to_contain_text("since --window-days is 0")
        assert screen.locator(":is(#receipt, #teach, #lookup) button:visible").count() == 0


def test_a_pipe_with_no_line_yet_is_named(page, tmp_path):
    arguments = ("run", "--input", "-", "--output", tmp_path / "out.jsonl")
    with command(tmp_path / "log", *arguments, stdin=subprocess.PIPE) as (process, http):
        page.goto(str(http.base_url))
        expect(page.locator("#trouble")).to_contain_text("once the first line of its input")
        explain(page, "zebra")
        expect(page.locator("#verdict")).to_contain_text("once the first line of its input")
        process.stdin.write(orjson.dumps(LESSONS[0]) + b"\n")
        process.stdin.flush()
        wait(lambda: http.get("/readyz").is_success)
        expect(page.locator("#trouble")).to_be_hidden()
        expect(page.locator("#lookup")).to_contain_text("needs a --state")
        process.stdin.close()
        assert process.wait(60) == 0
