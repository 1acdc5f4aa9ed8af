"""Scoring a saved model."""

import json
import shlex

import numpy as np
import pytest
from sklearn import metrics

import stream_nb
from stream_nb import SettingsError, TextClassifier, evaluate
from tests.commands import invoke


def trained(pairs, **keywords):
    model = TextClassifier(**keywords)
    model.learn_many(*zip(*pairs, strict=True))
    return model


def test_the_figures_are_those_of_a_model_that_learns_nothing(generate):
    model, pairs = trained(generate(600, "abcdef")), generate(300, "abcdef", seed=1)
    before = model.digest()
    result = evaluate(sorted(pairs, key=lambda pair: pair[1]), model=model)
    texts, truth = zip(*pairs, strict=True)
    said = model.predict_many(texts)
    proba = model.predict_proba_many(texts)[:, np.argsort(model.classes)]
    assert result["accuracy_pct"] == pytest.approx(100 * metrics.accuracy_score(truth, said))
    assert result["top_3_pct"] == pytest.approx(
        100 * metrics.top_k_accuracy_score(truth, proba, k=3)
    )
    matrix = metrics.confusion_matrix(truth, said) * (1 - np.eye(6))
    assert [c["messages"] for c in result["confusions"][:5]] == sorted(matrix.flat)[::-1][:5]
    assert (model.digest(), result.warnings) == (before, [])


@pytest.mark.parametrize("rate", [0, 0.01, 0.1, 1])
def test_the_threshold_catches_all_that_the_rate_allows(generate, rate):
    model, pairs = trained(generate()), generate(1000, seed=1)
    result = evaluate(pairs, model=model, false_positive_rate=rate)
    verdicts = evaluate(pairs, model=model, threshold={"spam": result["threshold"]})["verdicts"]
    counts = result["class_counts"]
    assert verdicts["confusion"]["ham"]["spam"] <= rate * counts["ham"]
    assert 100 * verdicts["confusion"]["spam"]["spam"] / counts["spam"] == pytest.approx(
        result["caught_pct"]
    )


def test_no_threshold_and_no_cutoff_hold_back_a_certain_mistake():
    model = trained([("a", "ham"), ("b", "spam")], variant="multinomial", alpha=0)
    result = evaluate([("b", "ham"), ("b", "ham"), ("b", "spam")], model=model)
    assert (result["threshold"], result["unsure_below"]) == (None, None)


def test_the_command_prints_flags_that_meet_the_goals(generate, tmp_path):
    labels = ("ham", "ham", "junk mail")
    trained(generate(labels=labels)).save(model := tmp_path / "model")
    before, path = model.read_bytes(), tmp_path / "held-out.jsonl"
    pairs = generate(1000, labels, seed=1)
    path.write_text("".join(json.dumps({"text": x, "label": y}) + "\n" for x, y in pairs))
    *_, alarms, precision = invoke(
        "evaluate", path, "--model", model, "--precision", 0.97
    ).stdout.splitlines()

    def verdicts(advice):
        flag = shlex.split(advice.partition(": ")[2])[:2]
        lines = invoke("run", "--model", model, "--input", path, "--output", "-", *flag).stdout
        return list(zip(map(json.loads, lines.splitlines()), (y for _, y in pairs), strict=True))

    path.write_text("".join(json.dumps({"text": x}) + "\n" for x, _ in pairs))
    assert 0 < np.mean([a["label"] != y for a, y in verdicts(alarms) if y == "ham"]) <= 0.01
    sure = [answer["label"] == y for answer, y in verdicts(precision) if not answer["unsure"]]
    assert 0.97 <= np.mean(sure) < 0.975
    assert f"answers {len(sure) / 10:.1f}%" in precision
    assert model.read_bytes() == before


def test_saved_decisions_and_labels_of_any_type_hold(generate, tmp_path):
    pairs = [(text, label == "spam") for text, label in generate()]
    model = trained(pairs, threshold={True: 20})
    model.save(tmp_path / "model")
    result = evaluate(pairs, model=tmp_path / "model", compare=["alpha=50"])
    wrong = np.mean([model.predict_one(text) != label for text, label in pairs])
    assert result["verdicts"]["error_pct"] == pytest.approx(100 * wrong) != result["error_pct"]
    assert result["log_loss"] < result["models"][1]["log_loss"]


def test_classes_may_be_missing_on_either_side(generate):
    model = trained(generate(labels="abc"))
    with pytest.warns(UserWarning, match="the model has no class 'z'"):
        result = evaluate([("aaa", "a"), ("iii", "a"), ("aaa", "z")], model=model)
    assert result["class_counts"] == {"a": 2, "z": 1}
    assert result["confusion"]["a"] == {"a": 1, "b": 0, "c": 1, "z": 0}
    assert result["macro_f1"] == 0.25


def test_a_model_of_rows_is_scored_on_a_table(tmp_path):
    model = stream_nb.GaussianNB()
    model.learn_many([{"x": n} for n in (1, 2, 8, 9)], ["low", "low", "high", "high"])
    (tmp_path / "rows.csv").write_text("x,label\n0,low\n7,high\n3,high\n10,high\n")
    assert evaluate(tmp_path / "rows.csv", model=model)["accuracy_pct"] == 75


@pytest.mark.parametrize("settings", [{"label_noise": 0.1}, {"baseline": True}, {"ngrams": 3}])
def test_what_cannot_apply_to_a_saved_model_is_refused(generate, settings):
    with pytest.raises(SettingsError, match=r"--model|ngrams"):
        evaluate(generate(), model=trained(generate()), **settings)
