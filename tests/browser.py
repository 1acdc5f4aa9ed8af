"""Pages in headless Chromium. A test module gets one with `from tests.browser import page`."""

import shutil
from contextlib import contextmanager

import pytest

DESKTOP = {"viewport": {"width": 1200, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
SCREENS = {
    "laptop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 720}, "has_touch": True},
}

_IS_IN_SIGHT = """element => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    return [top + 2, bottom - 2].every((y) =>
        element.contains(document.elementFromPoint((left + right) / 2, y)));
}"""
_CLIPPED = """() => [...document.querySelectorAll("body *")].filter((element) => {
    const { left, right } = element.getBoundingClientRect();
    const spills = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
    const isBox = element.matches("input, textarea");
    return element.checkVisibility() && (left < 0 || right > innerWidth || (spills && !isBox));
}).map((element) => element.outerHTML.slice(0, 120))"""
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


def is_in_sight(locator):
    """Whether an element is in the viewport from its top to its bottom, and nothing covers it."""
    return locator.evaluate(_IS_IN_SIGHT)


def clipped(page):
    """The elements that reach past the sides of the viewport, or whose content is cut at theirs."""
    return page.evaluate(_CLIPPED)


@pytest.fixture
def page():
    with chromium() as browser, watched(browser) as page:
        yield page
