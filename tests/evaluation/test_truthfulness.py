"""What is printed and reported says what was done, adds up, and advises only where it can."""

import json
import re

import pytest

from stream_nb import TextClassifier, evaluate
from stream_nb.evaluation import sentences, tables
from tests.commands import invoke


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, generate):
    monkeypatch.chdir(tmp_path)
    model = TextClassifier()
    model.learn_many(*zip(*generate(), strict=True))
    model.save("filter.snb")


@pytest.fixture
def printed(tmp_path):
    def printed(pairs, *options):
        lines = (json.dumps({"text": text, "label": label}) + "\n" for text, label in pairs)
        (tmp_path / "in.jsonl").write_text("".join(lines))
        return invoke("evaluate", "in.jsonl", *options)

    return printed


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ([], "started empty, and learned an archive of 100 labelled messages"),
        (["--model", "filter.snb"], "started from filter.snb."),
        (["--model", "filter.snb", "--archive", 7], "filter.snb, and learned an archive of 7 "),
    ],
)
def test_complaints_are_described_and_counted(printed, generate, options, start):
    figures = json.loads(printed(generate(), "--complaints", 1, *options, "--json").stdout)
    said = printed(generate(), "--complaints", 1, *options).stdout
    wrong = round(figures["verdicts"]["error_pct"] * figures["messages"] / 100)
    assert figures["complaints"] == wrong > 0
    assert figures["archive"] + figures["messages"] == 400
    assert start in said
    assert f"adaptive drew {wrong} in all" in said
    assert "before its label was taught" not in said


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "Each message was scored before its label was taught."),
        ({"labelled_share": 0.2}, "about 20% of the labels were taught"),
        ({"label_noise": 0.1, "shuffle": True}, "random order.* 10% of the labels .* were wrong"),
        ({"label_delay": 5}, "Labels came 5 messages late."),
        (
            {"model": "filter.snb", "autolearn": True},
            "none of their labels .* on trust by adaptive",
        ),
    ],
)
def test_each_way_of_teaching_is_described(generate, settings, words):
    assert re.search(words, " ".join(sentences.method(evaluate(generate(), **settings))))


@pytest.mark.parametrize("change", ["threshold=spam=9", "loss=ham:spam=9", "unsure_below=0.6"])
@pytest.mark.parametrize("labels", [("ham", "spam"), ("ham", "spam", *"abcdefghij")])
def test_each_model_shows_its_own_verdicts(printed, generate, change, labels):
    pairs = generate(labels=labels)
    name, _, value = change.partition("=")
    alone = evaluate(pairs, **{name: value})["verdicts"]
    said = printed(pairs, "--compare", change).stdout
    _, plain, changed = said.split("\n\n")[2].splitlines()[1:]
    figures = [alone[key] for key in ("error_pct", "caught_pct", "false_alarms_pct", "unsure_pct")]
    assert changed.split()[-4:] == [f"{figure:.3f}" for figure in figures] != plain.split()[-4:]
    assert ("Of the verdicts of adaptive, " in said) == (name != "unsure_below")


def test_the_verdicts_figures_are_their_counts_and_are_averaged_over_seeds(generate):
    settings = {"threshold": {"spam": 9}, "shuffle": True}
    singles = [evaluate(generate(), seed=seed, **settings) for seed in (0, 1)]
    counts, verdicts = singles[0]["class_counts"], singles[0]["verdicts"]
    said_spam = {
        true: 100 * row["spam"] / counts[true] for true, row in verdicts["confusion"].items()
    }
    assert verdicts["caught_pct"] == pytest.approx(said_spam["spam"])
    assert verdicts["false_alarms_pct"] == pytest.approx(said_spam["ham"])
    both = evaluate(generate(), seeds=2, **settings)["verdicts"]["error_pct"]
    assert both == pytest.approx(sum(single["verdicts"]["error_pct"] for single in singles) / 2)


@pytest.mark.parametrize(
    ("renamed", "cause", "obstacle"),
    [
        ({"ham": "0", "spam": "1"}, "400 of the errors. Its classes are '", "fewer than two"),
        ({"ham": "ham", "spam": "junk"}, "the model has no class 'junk'", "fewer than two"),
        ({"ham": "ham", "spam": "ham"}, "every message is labelled 'ham'", "of one class"),
    ],
)
def test_a_held_out_file_that_does_not_fit_gets_the_cause_and_no_advice(
    printed, generate, renamed, cause, obstacle
):
    pairs = [(text, renamed[label]) for text, label in generate()]
    done = printed(pairs, "--model", "filter.snb")
    assert cause in done.stderr
    assert obstacle in done.stdout.splitlines()[-1]
    assert not re.search("--threshold|--unsure-below", done.stdout)
    figures = json.loads(printed(pairs, "--model", "filter.snb", "--json").stdout)
    assert (figures["threshold"], figures["unsure_below"]) == (None, None)


def test_a_positive_class_that_one_side_lacks_gets_no_threshold(printed, generate):
    pairs = [*generate(), ("hello", "phish")]
    *_, alarms, precision = printed(
        pairs, "--model", "filter.snb", "--positive", "phish"
    ).stdout.splitlines()
    assert alarms.endswith(": the model has no class 'phish'.")
    assert "--unsure-below" in precision


def test_sorted_messages_get_no_advice(printed, generate):
    said = printed(sorted(generate(), key=lambda pair: pair[1]), "--precision", 0.9).stdout
    assert said.endswith("can be advised: the messages are sorted by class.\n")


@pytest.mark.parametrize("delay", [0, 100, 1000])
def test_a_matrix_has_every_message_and_every_error(generate, delay):
    result = evaluate(generate(2000), label_delay=delay, threshold={"spam": 9, "ham": 9})
    assert sum(result["unanswered"].values()) == delay + 1
    assert f"{delay + 1:,} had no answer" in " ".join(sentences.method(result))
    for figures in result.summary, result["verdicts"]:
        header, *rows = tables.matrix("", figures)
        counts = [[int(cell.replace(",", "")) for cell in row[1:]] for row in rows]
        assert header[1:] == ["ham", "spam", "(no answer)"]
        assert dict(zip(header[1:3], map(sum, counts), strict=True)) == result["class_counts"]
        assert (2000 - counts[0][0] - counts[1][1]) / 20 == pytest.approx(figures["error_pct"])
