"""What a moderator does on the dashboard, for the tests that drive a browser."""

import pytest

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
TOKENS = {"http_token": "sesame", "http_read_token": "peek"}

expect = pytest.importorskip("playwright.sync_api").expect


def texts(page):
    return page.locator("#unsure li .text")


def explain(page, text):
    page.fill("#text", text)
    page.press("#text", "Control+Enter")


def teach(page, text, label):
    explain(page, text)
    page.locator("#teach").get_by_role("button", name=label).click()
    expect(page.locator("#receipt")).to_contain_text(f"Labelled {label}")
    expect(page.locator("#receipt")).to_contain_text(text)


def undo_button(page):
    return page.get_by_role("button", name="Undo")


def look_up(page, id):
    page.fill("#sought", id)
    page.press("#sought", "Enter")


def unlock(page, token):
    page.fill("#token", token)
    page.press("#token", "Enter")
