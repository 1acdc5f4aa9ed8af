"""Late labels, complaints, and learning from silence."""

import json

import numpy as np
import pytest
from river import feature_extraction, naive_bayes

from stream_nb import SettingsError, TextClassifier, evaluate
from tests.commands import invoke


class Parrot:
    """Says the text, and writes down what it is taught."""

    def __init__(self):
        self.taught = []

    def clone(self):
        self.taught.clear()
        return self

    def learn_one(self, x, y):
        self.taught.append((x, y))

    def predict_proba_one(self, x):
        return {x.split()[0]: 1.0}


def taught_by(pairs, **settings):
    parrot = Parrot()
    evaluate(pairs, compare=[parrot], **settings)
    return parrot.taught[1:]  # The first is the test of whether it reads text.


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def error_of_run(path, truth, *options):
    """What `run` makes of a file, scored against the true labels by id."""
    answers = map(
        json.loads, invoke("run", "--input", path, "--output", "-", *options).stdout.splitlines()
    )
    likeliest = {a["id"]: max(a["proba"], key=a["proba"].get, default=None) for a in answers}
    return 100 * np.mean([likeliest[id] != label for id, label in truth.items()])


def test_share_and_noise_come_at_their_rates():
    pairs = [(label, label) for label in "abc" * 1400]
    taught = taught_by(pairs, labelled_share=0.5, label_noise=0.2)
    assert len(taught) / len(pairs) == pytest.approx(0.5, abs=0.03)
    assert np.mean([x != y for x, y in taught]) == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("autolearn", [[], ["--autolearn"]])
def test_late_labels_act_as_they_do_in_a_run(generate, tmp_path, autolearn):
    pairs = generate()
    records = [{"id": 0, "label": pairs[0][1]}]
    for i, (text, label) in enumerate(pairs):
        wrong = "spam" if label == "ham" else "ham"
        records.append({"id": i, "text": text} | ({"label": wrong} if i % 7 == 1 else {}))
        if i > 20:
            records.append({"id": i - 20, "label": pairs[i - 20][1]})
    records += [{"id": i, "label": pairs[i][1]} for i in range(380, 400)] + [
        {"id": 5, "label": None}
    ]
    path = write_lines(tmp_path / "late.jsonl", records)
    truth = {i: label for i, (_, label) in enumerate(pairs) if i != 5}
    result = json.loads(invoke("evaluate", path, "--json", *autolearn).stdout)
    assert result["messages"] == 399
    assert result["error_pct"] == pytest.approx(error_of_run(path, truth, *autolearn))
    assert result["error_pct"] != evaluate(pairs)["error_pct"]


def test_a_late_label_scores_as_a_delay_and_finds_its_tenant(generate, tmp_path):
    pairs = generate()
    records = []
    for i, (text, _) in enumerate([*pairs, *[(None, None)] * 3]):
        records += [{"id": i // 2, "user": i % 2, "text": text}] if text else []
        records += [{"id": (i - 3) // 2, "user": (i - 3) % 2, "label": pairs[i - 3][1]}] * (i >= 3)
    result = evaluate(write_lines(tmp_path / "late.jsonl", records), tenant_field="user")
    documents = [({"text": text, "user": i % 2}, label) for i, (text, label) in enumerate(pairs)]
    assert result["models"] == evaluate(documents, label_delay=3, tenant_field="user")["models"]
    assert result.warnings == []


def test_of_two_labels_that_wait_for_a_tenants_message_the_later_is_true(tmp_path):
    records = [
        {"id": 1, "label": "ham"},
        {"id": 1, "user": "ann", "label": "spam"},
        {"id": 2, "user": "ann", "text": "lunch", "label": "ham"},
        {"id": 3, "user": "ann", "text": "prize", "label": "spam"},
        {"id": 1, "user": "ann", "text": "prize"},
    ]
    result = evaluate(write_lines(tmp_path / "late.jsonl", records), tenant_field="user")
    truth = result.runs[0].outcomes["truth"]
    assert [result.names[number] for number in truth] == ["ham", "spam", "spam"]


def test_complaints_come_at_their_rates_and_name_any_other_class():
    truth = "abcd" * 2000
    pairs = [(f"{'a' if i % 8 > 4 else label} {label}", label) for i, label in enumerate(truth)]
    taught = taught_by(pairs, complaints=0.3, false_complaints=0.1, archive=40)
    assert taught[:40] == pairs[:40]
    true = [(x, y) for x, y in taught[40:] if x[0] != x[2]]
    false = [(x, y) for x, y in taught[40:] if x[0] == x[2]]
    assert len(true) == pytest.approx(0.3 * 3000, rel=0.1)
    assert len(false) == pytest.approx(0.1 * 5000, rel=0.1)
    assert all(y == x[2] for x, y in true)
    assert {y for x, y in false if x == "a a"} == set("bcd")


def test_every_wrong_verdict_is_taught_after_its_fifty(generate):
    pairs = generate()
    model, wrong = TextClassifier("multinomial"), 0
    model.learn_many(*zip(*pairs[:100], strict=True))
    for start in range(100, 400, 50):
        missed = [
            pair for pair in pairs[start : start + 50] if model.predict_one(pair[0]) != pair[1]
        ]
        model.learn_many(*zip(*missed, strict=True))
        wrong += len(missed)
    result = evaluate(pairs, variant="multinomial", complaints=1)
    assert (result["messages"], result["error_pct"]) == (300, pytest.approx(wrong / 3))


def test_without_complaints_a_model_is_frozen_unless_it_autolearns(generate):
    pairs = generate(2000)
    model = TextClassifier()
    model.learn_many(*zip(*pairs[:200], strict=True))
    frozen = evaluate(pairs[200:], model=model)["log_loss"]
    result = evaluate(pairs, complaints=0, archive=200, compare=["autolearn=true"])
    assert result["log_loss"] == frozen != result["models"][1]["log_loss"]
    assert (
        evaluate(pairs[200:], model=model, complaints=0, autolearn=True)["log_loss"]
        == result["models"][1]["log_loss"]
    )


def test_another_model_learns_the_verdicts_that_draw_no_complaint():
    pairs = [("a", "a"), ("b", "b"), ("a", "b")] * 40
    assert taught_by(pairs, complaints=1, autolearn=True, archive=2) == pairs
    assert set(taught_by(pairs, complaints=0, autolearn=True, archive=2)) == {
        ("a", "a"),
        ("b", "b"),
    }


def test_an_experiment_logs_no_hints_that_are_meant_for_a_stream(generate, caplog):
    with caplog.at_level("INFO"):
        evaluate(generate(2000), complaints=1)
    assert caplog.messages == []


def test_a_complaint_may_be_delayed():
    pairs = [("a", "a"), ("b", "b"), *[("a", "b")] * 100]
    assert len(taught_by(pairs, complaints=1, archive=2, label_delay=30)) == 72


def test_complaints_teach_models_of_rows_and_of_river(generate):
    rows = [({"x": n % 2 * 5 + n % 7 / 7}, n % 2) for n in range(200)]
    assert evaluate(rows, variant="gaussian", complaints=0.5)["error_pct"] == 0
    peer = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    ours, theirs = evaluate(generate(), variant="multinomial", compare=[peer], complaints=0.5)[
        "models"
    ]
    assert ours["error_pct"] == pytest.approx(theirs["error_pct"], abs=1)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"false_complaints": 0.1}, "needs --complaints"),
        ({"complaints": 0.3, "label_noise": 0.1}, "use --false-complaints"),
        ({"archive": 400}, "leaves none of 400"),
    ],
)
def test_conditions_that_conflict_are_refused(generate, settings, problem):
    with pytest.raises(SettingsError, match=problem):
        evaluate(generate(), **settings)


AUTHORS = {"reporter_field": "by", "trusted_field": "mod"}
AUTHOR_FLAGS = ["--reporter-field", "by", "--trusted-field", "mod"]


def log_loss_of_run(path, truth):
    lines = invoke("run", "--input", path, "--output", "-", *AUTHOR_FLAGS).stdout.splitlines()
    chances = (answer["proba"].get(truth[answer["id"]]) for answer in map(json.loads, lines))
    return -np.log([chance for chance in chances if chance is not None]).mean()


def test_reporters_and_trusted_labels_count_as_they_do_in_a_run(generate, tmp_path):
    other = {"ham": "spam", "spam": "ham"}
    records, truth = [], {}
    for i, (text, label) in enumerate(generate(1000)):
        truth[i] = other[label] if i % 10 == 9 else label
        message = {"id": i, "text": text}
        moderated = {"id": i, "label": label, "mod": True}
        vandalised = {"id": i, "label": other[label], "by": "eve"}
        records += {
            1: [message, moderated, vandalised],
            3: [message | moderated, vandalised],
            5: [message | vandalised, moderated],
            9: [message | vandalised],
        }.get(i % 10, [message | {"label": label, "by": f"user{i % 7}"}])
    path = write_lines(tmp_path / "reports.jsonl", records)
    result = evaluate(path, **AUTHORS)
    assert [result.names[number] for number in result.runs[0].outcomes["truth"]] == [
        *truth.values()
    ]
    assert result["log_loss"] == pytest.approx(log_loss_of_run(path, truth))


@pytest.mark.parametrize("delay", [0, 3])
def test_a_label_keeps_its_author_in_a_schedule_of_the_experiments_own(generate, tmp_path, delay):
    pairs = generate(1000)
    labels = [
        {"id": i, "label": "ham" if i % 5 == 0 else label, "by": f"user{i % 5}", "mod": i % 5 == 1}
        for i, (_, label) in enumerate(pairs)
    ]
    whole = [label | {"text": text} for label, (text, _) in zip(labels, pairs, strict=True)]
    apart = []
    for i, (text, _) in enumerate(pairs):
        apart += [{"id": i, "text": text}, *[labels[i - delay]] * (i >= delay)]
    path = write_lines(tmp_path / "whole.jsonl", whole)
    truth = [label["label"] for label in labels]
    expected = log_loss_of_run(write_lines(tmp_path / "apart.jsonl", apart), truth)
    assert evaluate(path, label_delay=delay, **AUTHORS)["log_loss"] == pytest.approx(expected)
    assert evaluate(path, label_delay=delay)["log_loss"] != pytest.approx(expected)


def test_a_trusted_label_that_waited_beats_the_messages_own(generate, tmp_path):
    records = [{"text": text, "label": label} for text, label in generate(20)]
    records += [{"id": 1, "label": "spam", "mod": True}, {"id": 1, "text": "hi", "label": "ham"}]
    result = evaluate(write_lines(tmp_path / "early.jsonl", records), **AUTHORS)
    assert result.names[result.runs[0].outcomes["truth"][-1]] == "spam"
