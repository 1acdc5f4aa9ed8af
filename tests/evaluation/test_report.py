import json
import re

import pytest

from stream_nb import evaluate
from tests.browser import page  # noqa: F401

MARKUP = '<img src=x onerror="document.title=1"></blockquote><script>document.title=1</script>'
LABEL = r"</text><b>$\x$ 垃圾"


@pytest.fixture
def show(page, tmp_path):  # noqa: F811
    def show(pairs, **settings):
        path, fetched = tmp_path / "report.html", []
        found = evaluate(pairs, report=path, **settings)
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(path.as_uri())
        assert fetched == [path.as_uri()]
        return page, found

    return show


def test_the_page_has_every_part_and_shows_messages_as_text(show, generate):
    pairs = generate(labels=("ham", LABEL))
    clearest = " ".join(text for text, label in pairs[:30] if label == LABEL)
    tab, found = show([*pairs, (f"{MARKUP} {clearest}", "ham")], compare=["multinomial"])

    for name in ["learning", "rolling", "roc", "calibration", "confusion"]:
        assert tab.locator(f"#{name} svg").bounding_box()["height"] > 200
    assert f"{found['models'][1]['error_pct']:.3f}" in tab.inner_text("#overview")
    assert LABEL in tab.text_content("#confusion svg")
    assert "aaa" in tab.locator("#tokens dt", has_text=LABEL).locator("+ dd").inner_text()
    worst = tab.locator("#mistakes article").first
    assert worst.locator("blockquote").inner_text().startswith(MARKUP)
    assert worst.locator("li").count() > 3
    assert tab.locator("img, script").count() == 0

    tab.set_viewport_size({"width": 380, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_drift_is_found_and_a_mistake_is_explained_as_it_was_made(show):
    before = [("red", "a"), ("green", "b"), ("blue", "c")] * 200
    after = [("red", "b"), ("green", "a"), ("blue", "c")] * 400
    tab, _ = show(before + after, variant="multinomial", label_delay=2)
    assert "at message 6" in tab.inner_text("#rolling figcaption")
    assert tab.locator("#roc").count() == 0
    worst = tab.locator("#mistakes article").first.inner_text()
    assert "but was called" in worst
    assert "+5.3" in worst  # log(201), though the final model believes the opposite


def test_features_are_explained_too(show):
    rows = [({"x": n % 2 * 5 + n % 7 / 7}, n % 2) for n in range(60)]
    tab, _ = show([*rows, ({"x": 5.5}, 0)], variant="gaussian")
    assert "x = 5.5" in tab.locator("#mistakes article", has_text="Message 61 ").inner_text()


def test_many_classes_show_the_worst_and_each_mistake_by_its_line(show, tmp_path):
    pairs = [(f"word{n % 40}", f"class{n % 40}") for n in range(2000)]
    pairs += [("word1", "rare")] * 2 + [("word1 word2 word2", "rare")] + [("word39", "class38")] * 9
    lines = (json.dumps({"id": f"m{i}", "text": x, "label": y}) for i, (x, y) in enumerate(pairs))
    (tmp_path / "many.jsonl").write_text("\n".join(lines))
    tab, _ = show(tmp_path / "many.jsonl", variant="multinomial")
    largest = tab.locator("#confusions tbody tr").first.locator("td").all_inner_texts()
    assert largest[:3] == ["class38", "class39", "9"]
    assert tab.locator("#classes tbody td").first.inner_text() == "rare"
    assert "rare" in tab.text_content("#confusion svg")
    mistake = tab.locator("#mistakes article", has_text="many.jsonl:2003 (id m2002)").inner_text()
    assert "for class2, minus for rare" in mistake
    assert re.search(r"word1\s+-1\.", mistake)  # Against class1, the runner-up, it would be -3.9.


def test_a_threshold_shows_the_verdicts(show, generate):
    tab, result = show(generate(), threshold={"spam": 99}, shuffle=True, seeds=2)
    assert f"{result['verdicts']['error_pct']:.3f}" in tab.inner_text("#verdicts table")
    assert str(result["verdicts"]["confusion"]["spam"]["ham"]) in tab.text_content("#verdicts svg")
    assert "±" in tab.inner_text("#overview")


def test_a_single_message_makes_a_page_with_a_warning(show):
    with pytest.warns(UserWarning, match="mean nothing"):
        tab, _ = show([("hello", "ham")])
    assert "mean nothing" in tab.get_by_role("alert").inner_text()
