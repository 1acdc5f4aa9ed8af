import pytest

from tests.browser import page  # noqa: F401
from tests.http.servers import LESSONS, in_process, wait

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
_HAS_RED = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.some((value, i, data) => i % 4 == 0 && data[i + 3] && value - data[i + 2] > 100)"""

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


def test_text_stays_text_and_the_buttons_teach(page, tmp_path):  # noqa: F811
    names = {"text_field": ["mail.body"], "label_field": "kind", "id_field": "key"}
    lessons = [{"mail": {"body": m["text"]}, "kind": m["label"]} for m in LESSONS]
    lessons += [{"mail": {"body": "okapi"}, "kind": name} for name in (MARKUP, "__proto__")]
    with in_process(tmp_path, **names) as server:
        server.http.post("/learn", json=lessons)
        server.http.post("/learn", json={"key": 2**63 - 1, "mail": {"body": MARKUP}})
        url, asked = str(server.http.base_url), []
        page.on("request", lambda request: asked.append(request.url))
        assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
        expect(page.locator("#state")).to_have_text("ready")

        doubt = page.locator("#unsure li").first
        expect(doubt.locator("p")).to_have_text(MARKUP)
        doubt.get_by_role("button", name=MARKUP).click()
        expect(doubt.get_by_role("status")).to_have_text("learned")
        assert server.model.class_counts[MARKUP] == 2
        doubt.get_by_role("textbox").fill("phish")
        doubt.get_by_role("textbox").press("Enter")
        expect(page.locator("#mix")).to_contain_text("phish")
        assert server.model.class_counts[MARKUP] == server.model.class_counts["phish"] == 1

        page.fill("#text", f"win a free prize now {MARKUP[-11:]}")
        page.get_by_role("button", name="Explain").click()
        expect(page.locator("#verdict strong")).to_have_text("spam")
        expect(page.locator("#words")).to_contain_text("prize")
        expect(page.locator("#error strong")).to_contain_text("%")
        wait(lambda: page.locator("#error canvas").evaluate(_HAS_RED))
        assert (page.locator("img, b").count(), page.title()) == (0, "stream-nb")

        page.get_by_role("link", name="API").click()
        expect(page.locator("h3").first).to_have_text("POST /predict")
        expect(page.locator("main")).to_contain_text("mail.body")
        assert all(address.startswith(url) for address in asked)


def test_it_asks_for_the_token(page, tmp_path):  # noqa: F811
    tab = page.context.browser.new_page()  # Chromium logs a 401 as an error, which `page` forbids.
    with in_process(tmp_path, http_token="sesame") as server:
        tab.goto(str(server.http.base_url))
        for token, state in (("wrong", "locked"), ("sesame", "ready")):
            expect(tab.locator("main")).to_be_hidden()
            tab.fill("#token", token)
            tab.press("#token", "Enter")
            expect(tab.locator("#state")).to_have_text(state)
        expect(tab.locator("main")).to_be_visible()
    expect(tab.locator("#state")).to_have_text("unreachable")
