"""A page in headless Chromium. A test module gets it with `from tests.browser import page`."""

import shutil

import pytest

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def page():
    """A Playwright page. The test fails if the page logs an error or a script of it throws one."""
    playwright = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    executable = next(found, None) or pytest.skip("Chromium is not on PATH")
    errors = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=_QUIET)
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
        browser.close()
    assert not errors
