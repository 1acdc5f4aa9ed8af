"""Pages in headless Chromium. A test module gets one with `from tests.browser import page`."""

import shutil
from contextlib import contextmanager

import pytest

DESKTOP = {"viewport": {"width": 1200, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    installed = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    executable = next(installed, None) or pytest.skip("Chromium is not on PATH")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def watched(browser, device=DESKTOP):
    """A Playwright page. The test fails if it logs an error, but for an HTTP status, or throws."""
    errors = []

    def note(line):
        if line.type == "error" and "Failed to load resource" not in line.text:
            errors.append(line.text)

    page = browser.new_page(**device)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", note)
    try:
        yield page
    finally:
        page.close()
    assert not errors


@pytest.fixture
def page():
    with chromium() as browser, watched(browser) as page:
        yield page
