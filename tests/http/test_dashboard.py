import gzip
import signal
import time

import orjson

from tests.browser import PHONE, watched
from tests.http.pages import MARKUP, TOKENS, expect, explain, texts, unlock
from tests.http.servers import LESSONS, command, in_process, wait

ARABIC = "رسالة مزعجة"
_SHADES = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(60, 10, canvas.width - 60, 60);
    return new Set(new Uint32Array(data.buffer).filter((pixel) => pixel >>> 24 == 255)).size;
}"""
_IS_IN_READING_ORDER = """element => {
    const figure = element.lastChild, at = figure.data.indexOf("%");
    const lefts = [1, at - 1, at].map((i) => {
        const range = new Range();
        range.setStart(figure, i);
        range.setEnd(figure, i + 1);
        return range.getBoundingClientRect().left;
    });
    return element.firstChild.getBoundingClientRect().right <= lefts[0] && lefts[1] < lefts[2];
}"""


def test_text_stays_text_under_named_fields(page, tmp_path):
    names = {"text_field": ["mail.body"], "label_field": "kind", "id_field": "key"}
    with in_process(tmp_path, unsure_below=1, **names) as server:
        server.learn(*[{"mail": {"body": "okapi"}, "kind": name} for name in (MARKUP, "__proto__")])
        server.learn({"key": 2**63 - 1, "mail": {"body": MARKUP}})
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        assert "default-src 'none'" in page.goto(server.url).headers["content-security-policy"]
        expect(texts(page)).to_have_text([MARKUP])
        page.locator("#unsure").get_by_role("button", name=MARKUP).click()
        expect(page.locator("#receipt")).to_contain_text(f"Labelled {MARKUP}.")
        assert server.model.class_counts == {MARKUP: 2, "__proto__": 1}

        explain(page, MARKUP)
        expect(page.locator("#verdict strong")).to_have_text(MARKUP)
        expect(page.locator("#classes tbody th")).to_have_text([MARKUP, "__proto__"])
        assert (page.locator("img").count(), page.title()) == (0, "stream-nb")
        assert all(address.startswith(server.url) for address in asked)


def test_a_moderator_goes_through_the_list_by_keyboard(page, doubter):
    doubter.learn(*[{"id": text, "text": text} for text in ("prize", "team", "zebra", "lunch")])
    page.goto(doubter.url)
    expect(texts(page)).to_have_text(["lunch", "zebra", "team", "prize"])
    page.keyboard.press("j")
    expect(page.locator("#pause")).to_contain_text("Paused")
    page.keyboard.press("w")
    expect(page.locator("li:focus .reasons")).to_contain_text("lunch")
    page.keyboard.press("2")
    expect(page.locator("li:focus .text")).to_have_text("zebra")
    assert doubter.model.class_counts == {"spam": 3, "ham": 2}

    page.keyboard.press("u")
    expect(page.locator("li:focus .text")).to_have_text("lunch")
    assert doubter.model.class_counts == {"spam": 2, "ham": 2}
    page.keyboard.press("1")
    expect(page.locator("li:focus .text")).to_have_text("zebra")
    page.keyboard.press("j")
    page.keyboard.type("/HA\n")
    expect(texts(page)).to_have_text(["zebra", "prize"])
    assert doubter.model.class_counts == {"spam": 2, "ham": 4}

    doubter.learn({"text": "newer"})
    expect(texts(page)).to_have_text(["zebra", "prize", "newer"])
    page.keyboard.press("Escape")
    expect(texts(page)).to_have_text(["newer", "zebra", "prize"])
    page.reload()
    expect(texts(page)).to_have_text(["newer", "zebra", "prize"])
    expect(page.locator("#facts")).to_contain_text("labels6")


def test_only_what_is_shown_is_taught(page, doubter):
    doubter.learn({"id": "b", "text": "beneath"}, {"id": "a", "text": "shown"})
    page.goto(doubter.url)
    expect(texts(page)).to_have_text(["shown", "beneath"])
    frozen = doubter.status()
    page.route("**/status*", lambda route: route.fulfill(json=frozen))
    doubter.learn({"id": "a", "text": "never shown"})
    before = doubter.model.digest()
    page.locator("#unsure li").first.get_by_role("button", name="spam").click()
    expect(page.locator("#failure")).to_contain_text("a newer message has taken its id")
    assert doubter.model.digest() == before
    page.unroute("**/status*")
    expect(page.locator("#unsure .notice").first).to_be_visible()

    # After the first click another row moves under the pointer, which the second must not label.
    page.locator("#unsure li").nth(1).get_by_role("button", name="spam").dblclick(delay=200)
    expect(texts(page)).to_have_text(["never shown"])
    assert doubter.model.class_counts == {"spam": 3, "ham": 2}


def test_a_text_is_explained_taught_corrected_and_taken_back(page, server):
    page.goto(server.url)
    explain(page, "free")
    expect(page.locator("#words .evidence > :is(em, bdi)").first).to_have_text("base")
    expect(page.locator("#words")).to_contain_text("free")
    explain(page, "")
    expect(page.locator("#words")).to_contain_text("No word of this message is known")

    before = server.model.digest()
    explain(page, "zebra crossing")
    for name, counts in (("spam", {"spam": 3, "ham": 2}), ("ham", {"spam": 2, "ham": 3})):
        page.locator("#teach").get_by_role("button", name=name).click()
        expect(page.locator("#receipt")).to_contain_text(f"Labelled {name}.")
        expect(page.locator("#words")).to_contain_text("zebra")
        assert server.model.class_counts == counts
    page.locator("#receipt").get_by_role("button", name="Undo").click()
    expect(page.locator("#receipt")).to_contain_text("The label was taken back.")
    assert server.model.digest() == before

    page.fill("#text", "another text")
    expect(page.locator("#verdict")).to_be_empty()
    expect(page.locator("#teach")).to_be_empty()


def test_the_figures_under_complaints(page, server):
    cycle = ["lunch at noon with the team"] * 3 + ["win a free prize now"]
    server.learn(*[{"id": i, "text": text} for i, text in enumerate(cycle * 200)])
    server.learn(
        *[{"id": 4 * i + 3, "label": "ham"} for i in range(8)], {"id": "x", "label": "ham"}
    )
    server.http.post("/learn", content=b"{")
    page.goto(server.url)
    expect(page.locator("#mix .key")).to_have_text(["spam25%", "ham74.8%"])
    expect(page.locator("#error h2")).to_have_text("Complaints")
    expect(page.locator("#error strong")).to_have_text("1%")
    expect(page.locator("#facts")).to_contain_text("waiting labels1")
    expect(page.locator("#errors")).to_have_text("malformed1")


def test_77_classes(page, data, tmp_path):
    with gzip.open(data / "harder/banking77.jsonl.gz") as lines:
        questions = [orjson.loads(line) for line in lines][:1200]
    with in_process(tmp_path) as server:
        server.learn(*questions[:1000], *[{"text": q["text"]} for q in questions[1000:]])
        classes = len(server.model.classes)
        page.goto(server.url)
        rows = page.locator("#unsure li")
        expect(rows).to_have_count(20)
        offered = [row.locator(".picker button bdi").all_inner_texts() for row in rows.all()]
        assert offered == [[name for name, _ in row["likely"]] for row in server.status()["unsure"]]
        assert len({tuple(names) for names in offered}) > 10
        wait(lambda: page.locator("#mix canvas").evaluate(_SHADES) >= 6)

        before = server.model.class_counts["card_arrival"]
        rows.first.get_by_role("combobox").fill("card_arival")
        page.keyboard.press("Enter")
        expect(rows.first.get_by_role("alertdialog")).to_contain_text("Make a new one?")
        page.keyboard.press("Enter")  # The focus is on Cancel.
        rows.first.get_by_role("combobox").fill("arrival card")
        page.keyboard.press("Enter")
        expect(page.locator("#receipt")).to_contain_text("Labelled card_arrival.")
        assert server.model.class_counts["card_arrival"] == before + 1
        assert len(server.model.classes) == classes

        rows.first.get_by_role("combobox").fill("mortgage")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Make the class").click()
        page.get_by_label("Find a class").fill("mortg")
        expect(page.locator("#classes tbody th")).to_have_text(["mortgage"])


def test_on_a_phone_with_an_arabic_label(browser, doubter):
    doubter.learn({"text": "okapi", "label": ARABIC}, {"text": "x", "label": "long" * 50})
    doubter.learn({"id": "i" * 1000, "text": "w" * 2000}, {"text": "okapi okapi"})
    with watched(browser, PHONE) as page:
        page.goto(doubter.url)
        texts(page).first.tap()
        expect(page.locator("#pause")).to_contain_text("Paused")
        explain(page, "okapi okapi")
        expect(page.locator("#verdict strong")).to_have_text(ARABIC)
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        # The number and its % stand in that order, after the label.
        assert page.locator("#verdict").evaluate(_IS_IN_READING_ORDER)
        button = page.locator("#unsure li").first.get_by_role("button", name=ARABIC)
        assert button.bounding_box()["height"] >= 40
        button.tap()
        expect(texts(page)).to_have_count(1)
        assert doubter.model.class_counts[ARABIC] == 2
        page.get_by_role("button", name="Resume").tap()
        doubter.learn({"text": "newer"})
        expect(texts(page).first).to_have_text("newer")
        expect(page.locator("#pause")).to_contain_text("Live")

        # A tap just after the rows have moved was meant for another row, and only pauses.
        page.clock.install()
        page.clock.pause_at(time.time() + 1)
        doubter.learn({"text": "newest"})
        wait(lambda: page.clock.run_for(1000) or texts(page).count() == 3)
        page.locator("#unsure li").first.get_by_role("button").nth(1).tap()
        expect(page.locator("#pause")).to_contain_text("Paused")
        assert len(doubter.status()["unsure"]) == 3


def test_a_wrong_token_is_named_and_a_read_token_cannot_teach(page, tmp_path):
    with in_process(tmp_path, **TOKENS) as server:
        server.http.headers["Authorization"] = "Bearer sesame"
        server.learn(*LESSONS, {"text": "zebra"})
        page.goto(server.url)
        expect(page.locator("#state")).to_have_text("locked")
        unlock(page, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("That token is wrong")
        expect(page.locator("main")).to_be_hidden()
        unlock(page, "peek")
        expect(page.locator("#read-only")).to_be_visible()
        expect(texts(page)).to_have_text(["zebra"])
        expect(page.locator("#unsure .picker")).to_be_hidden()
        page.get_by_role("button", name="Lock").click()
        unlock(page, "sesame")
        expect(page.locator("#unsure .picker")).to_be_visible()
        expect(page.locator("#read-only")).to_be_hidden()


def test_it_says_when_it_is_cut_off_and_comes_back(page, tmp_path):
    with command(tmp_path / "log", "serve", "--state", tmp_path / "state") as (process, http):
        http.post("/learn", json=LESSONS)
        page.goto(str(http.base_url))
        explain(page, "free prize")
        expect(page.locator("#verdict")).to_contain_text("spam")
        process.send_signal(signal.SIGSTOP)
        explain(page, "team lunch")
        expect(page.get_by_role("alert")).to_contain_text("The server is not answering")
        expect(page.locator("#state")).to_have_text("cut off")
        expect(page.locator("#verdict")).not_to_contain_text("spam")
        process.send_signal(signal.SIGCONT)
        expect(page.locator("#state")).to_have_text("ready")

        page.route("**/*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
        explain(page, "free prize")
        for place in (page.get_by_role("alert"), page.locator("#verdict")):
            expect(place).to_contain_text("a proxy answered in its place, with status 502")
        page.unroute("**/*")
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")


def test_a_moderator_works_with_tenants_and_feature_fields(page, tmp_path):
    fields = {"tenant_field": "user", "feature_field": ["sender", "links"]}
    with in_process(tmp_path, unsure_below=1, classes=["ham", "spam", "phish"], **fields) as server:
        server.learn(*[m | {"sender": f"{m['label']}@example.org"} for m in LESSONS])
        server.learn({"text": "zebra", "user": "u7", "sender": "z@example.org", "links": 3})
        page.goto(server.url)
        facts = page.locator("#unsure .facts")
        for fact in ("for u7", "sender: z@example.org", "links: 3"):
            expect(facts).to_contain_text(fact)
        page.locator("#unsure").get_by_role("combobox").fill("scam")
        expect(page.locator("#unsure .popup")).to_contain_text("this model takes no new ones")
        page.locator("#unsure").get_by_role("combobox").fill("phi")
        page.keyboard.press("Enter")
        expect(page.locator("#receipt")).to_contain_text("Labelled phish.")

        page.fill("#fields [name=user]", "007")
        page.fill("#fields [name=sender]", "spam@example.org")
        page.fill("#fields [name=links]", "12")
        explain(page, "okapi")
        expect(page.locator("#words")).to_contain_text("spam@example.org")
        with page.expect_request("**/learn") as taught:
            page.locator("#teach").get_by_role("button", name="ham").click()
        expected = {"text": "okapi", "user": "007", "sender": "spam@example.org", "links": 12}
        assert taught.value.post_data_json.items() > expected.items()
        expect(page.locator("#words")).to_contain_text("comes from the tenant’s own labels")
        page.locator("#receipt").get_by_role("button", name="Undo").click()
        expect(page.locator("#receipt")).to_contain_text("The label was taken back.")
        assert server.model.class_counts == {"spam": 2, "ham": 2, "phish": 1}


def test_a_pasted_mail_is_read_as_mail(page, tmp_path):
    mail = "From: {0}@example.org\nSubject: {0}\nContent-Transfer-Encoding: base64\n\n{1}"
    with in_process(tmp_path, mail=True) as server:
        bodies = {"ham": "bHVuY2g=", "spam": "cHJpemU="}
        server.learn(*[{"text": mail.format(*pair), "label": pair[0]} for pair in bodies.items()])
        page.goto(server.url)
        expect(page.get_by_placeholder("Paste a raw e-mail")).to_be_visible()
        explain(page, mail.format("hello", bodies["spam"]))
        expect(page.locator("#verdict strong")).to_have_text("spam")
        expect(page.locator("#words")).to_contain_text("prize")


def test_a_reporter_who_disputes_is_listed_as_text(page, tmp_path):
    with in_process(tmp_path, reporter_field="by") as server:
        server.learn(*LESSONS)
        page.goto(server.url)
        expect(page.locator("#classes")).to_contain_text("spam")
        expect(page.locator("#disputes")).to_be_hidden()
        server.learn({"text": "lunch with the team", "label": "spam", "by": MARKUP})
        expect(page.locator("#disputes li")).to_have_text(f"reporter {MARKUP}1Retract…")
