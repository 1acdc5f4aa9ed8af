import json
import re

import pytest

from stream_nb import TextClassifier, evaluate
from tests.browser import page  # noqa: F401

MARKUP = '<img src=x onerror="document.title=1"></blockquote><script>document.title=1</script>'
LABEL = r"</text><b>$\x$ 垃圾"

PHONE = {"width": 390, "height": 740}
A4_WITHIN_MARGINS = {"width": 718, "height": 1047}  # In CSS pixels, with margins of 1 cm
CLIPPED = """() => [
    ...document.querySelectorAll('th, td, blockquote, svg, code')
].filter(element => {
    const range = document.createRange();
    range.selectNodeContents(element);
    const box = element.getBoundingClientRect();
    const content = element.matches('svg') ? box : range.getBoundingClientRect();
    const scrolls = element.matches('blockquote') && element.scrollHeight > element.clientHeight;
    return scrolls || content.left < 0 || content.right > Math.min(box.right + 1, innerWidth);
}).map(element => element.textContent)"""
LEFT_EDGES = """(element, parts) => parts.map(part => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(part));
    const range = document.createRange();
    const start = walker.currentNode.data.indexOf(part);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + 1);
    return range.getBoundingClientRect().left;
})"""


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


@pytest.mark.parametrize("classes", [2, 77])
def test_no_figure_is_lost_on_a_phone_or_on_paper(show, classes):
    names = ["spam", *(f"{'unbroken' * (1 + n % 12)}_{n}" for n in range(1, classes))]
    pairs = [
        (f"w{(n + n // 500) % classes} {'long ' * 150}", names[n % classes]) for n in range(900)
    ]
    compare = ["multinomial,alpha=0.123456789,half_life=100000", "threshold=spam=9"]
    tab, found = show(pairs, compare=compare, shuffle=True, seeds=2)
    for medium, size in ("screen", PHONE), ("print", A4_WITHIN_MARGINS):
        tab.emulate_media(media=medium)
        tab.set_viewport_size(size)
        assert tab.evaluate(CLIPPED) == []
        assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert f"{found['models'][2]['caught_pct']:.3f}" in tab.inner_text("#overview")
        assert sorted(tab.locator("#classes td.name").all_inner_texts()) == sorted(names)
    heading = "cell => getComputedStyle(cell, '::before').content"
    assert tab.locator("#overview td").last.evaluate(heading) == '"Caught % at 1% FPR"'


def test_the_answer_and_its_model_are_on_the_first_screen(show, generate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = TextClassifier(loss={"ham": {"spam": 2}})
    model.learn_many(*zip(*generate(), strict=True))
    model.save("filter.snb")
    settings = {"compare": ["alpha=50"], "shuffle": True, "trusted_field": "mod"}
    tab, found = show(generate(seed=1), model="filter.snb", **settings)
    tab.set_viewport_size(PHONE)
    answer = tab.locator("#answer")
    assert answer.bounding_box()["y"] + answer.bounding_box()["height"] < PHONE["height"]
    assert "filter.snb" in tab.inner_text("h1")
    least = min(model["verdicts"]["error_pct"] for model in found["models"])
    assert f"a wrong verdict on {least:.2f}% of 400 messages" in answer.inner_text()
    assert answer.locator("code").all_inner_texts() == [
        f"--threshold spam={found['threshold']:g}",
        f"--unsure-below {found['unsure_below']:g}",
    ]
    flags = ["--loss ham:spam=2", "--compare alpha=50", "--shuffle", "--trusted-field mod"]
    assert tab.locator("#method code").all_inner_texts() == flags
    for section in "coverage", "confusion", "classes", "tokens", "mistakes":
        assert "adaptive" in tab.inner_text(f"#{section}")


@pytest.mark.parametrize("name", ["ספאם", "بريد مزعج", "\N{RIGHT-TO-LEFT OVERRIDE}spam"])
def test_a_right_to_left_name_leaves_flags_and_numbers_in_their_order(show, generate, name):
    tab, found = show(generate(labels=("ham", name)), positive=name, threshold={name: 7})
    letter = name.strip("\N{RIGHT-TO-LEFT OVERRIDE}")[-1]
    for place, number in ("#answer", f"{found['threshold']:g}"), ("#method", "7"):
        flag = tab.locator(f"{place} code").first
        assert flag.text_content() == f"--threshold '{name}={number}'"
        edges = flag.evaluate(LEFT_EDGES, ["--", letter, "=", number])
        assert edges == sorted(edges)


def test_the_matrix_has_whole_names_and_a_column_for_no_answer(show, generate):
    names = [f"{'customer_support_billing_question_' * 2}{end}_form" for end in "ab"]
    tab, found = show(generate(labels=names), label_delay=100)
    texts = tab.locator("#confusion svg text").all_text_contents()
    assert all(name in "".join(texts) for name in names)
    assert {"(no answer)", *map(str, found["unanswered"].values())} <= set(texts)


def test_a_drift_after_an_archive_is_placed_in_the_whole_input(show):
    pairs = [("red", "a"), ("green", "b")] * 750 + [("red", "b"), ("green", "a")] * 250
    tab, found = show(pairs, variant="multinomial", complaints=0.5, archive=1000)
    assert "at message 1,5" in tab.inner_text("#rolling figcaption")
    assert "2,000" in tab.text_content("#rolling svg")
    assert f"drew {found['complaints']} in all" in tab.inner_text("#method")


def test_errors_that_nothing_explains_are_not_called_none(show):
    model = TextClassifier()
    model.learn_many(["win", "lunch"], ["spam", "ham"])
    with pytest.warns(UserWarning, match="the model has no class '1', '0'"):
        tab, _ = show([("win", 1), ("lunch", 0)], model=model)
    assert "wrong on 100.00%" in tab.inner_text("#answer")
    assert tab.locator("#answer code").count() == 0
    assert "class the model did not have" in tab.inner_text("#mistakes")
