"""What only Python can give `evaluate`: frames, dicts and other classifiers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import feature_extraction, linear_model, naive_bayes, tree
from river.evaluate import progressive_val_score
from river.metrics import Accuracy

import stream_nb
from stream_nb import InputError, SettingsError, evaluate


def test_the_email_format_reads_pairs_as_mail(generate):
    mails = [(f"Subject: {text}\n\nhello".encode(), label) for text, label in generate()]
    result = evaluate(mails, format="email")
    assert result["models"] == evaluate(mails, mail=True)["models"]
    assert result["model"] == "adaptive, mail=true"


def test_dicts_of_counts_keep_their_names():
    pairs = [({"win": 2}, "s"), ({"lunch": 2}, "h")] * 20
    result = evaluate(pairs, variant="multinomial", compare=["complement"], baseline=True)
    assert [model["error_pct"] for model in result["models"]] == [5, 5, 5]
    with pytest.raises(InputError, match="variant='multinomial' for counts"):
        evaluate(pairs)


def test_a_frame_or_its_records_are_read_as_a_table(generate):
    pairs = generate()
    frame = pd.DataFrame(pairs, columns=["message", "label"])
    for table in (frame, frame.to_dict("records"), pl.DataFrame(frame.to_dict("list"))):
        assert evaluate(table)["models"] == evaluate(pairs)["models"]
    numbers = pd.DataFrame({"x": np.arange(60) % 2 * 5 + np.arange(60) / 60, "label": [0, 1] * 30})
    assert evaluate(numbers, variant="gaussian")["error_pct"] < 7


@pytest.mark.parametrize("mark", [None, np.nan, pd.NA], ids=repr)
def test_a_missing_label_is_passed_over_with_a_warning(generate, mark):
    pairs = [*generate(), ("hello", mark)]
    for data in (pairs, pd.DataFrame(pairs, columns=["text", "label"], dtype=object)):
        with pytest.warns(UserWarning, match="lack of a label or a text: 1") as caught:
            assert list(evaluate(data)["class_counts"]) == list(
                evaluate(generate())["class_counts"]
            )
        assert caught[0].filename == __file__


@pytest.mark.parametrize("data", [["ab", "cd"], [("a", "b", "c")], {"text": ["a"]}, 7])
def test_data_of_another_shape_is_refused(data):
    with pytest.raises(InputError, match="evaluate takes"):
        evaluate(data)


def test_feature_fields_work_alike_on_tables_and_on_pairs(generate):
    pairs = [({"text": text, "via": f"{label}.example"}, label) for text, label in generate()]
    result = evaluate(pairs, feature_fields=["via"])
    assert result["error_pct"] < evaluate(generate())["error_pct"] / 3
    rows = [x | {"label": label} for x, label in pairs]
    assert evaluate(rows, feature_field="via")["models"] == result["models"]


def test_any_river_classifier_scores_as_in_rivers_own_loop(generate):
    pairs = generate()
    binary = feature_extraction.TFIDF() | linear_model.LogisticRegression()
    accuracy = progressive_val_score(
        [(x, y == "spam") for x, y in pairs], binary.clone(), Accuracy()
    )
    others = [binary, naive_bayes.MultinomialNB(), stream_nb.TextClassifier()]
    ours, logistic, bare, again, baseline = evaluate(pairs, compare=others, baseline=True)["models"]
    assert logistic["error_pct"] == pytest.approx(100 - 100 * accuracy.get(), abs=0.6)
    assert bare["error_pct"] == baseline["error_pct"]
    assert again == ours | {"model": "adaptive (2)"}
    with pytest.raises(SettingsError, match="takes two classes, and there are 3"):
        evaluate(generate(labels="abc"), compare=binary)


def test_our_other_classifiers_compare_too_and_a_label_keeps_its_type(generate):
    pairs = [(text, label == "ham") for text, label in generate()]
    result = evaluate(
        pairs, variant="multinomial", compare=[stream_nb.MultinomialNB()], positive=True
    )
    assert result["models"][1]["log_loss"] == pytest.approx(result["log_loss"])
    assert result["positive"] == "true"


def test_a_river_classifier_gets_the_dicts_as_they_came(generate):
    pairs = [({"body": text}, label) for text, label in generate()]
    peer = feature_extraction.BagOfWords(on="body") | naive_bayes.MultinomialNB()
    _, theirs, baseline = evaluate(pairs, compare=[peer], baseline=True)["models"]
    assert theirs["error_pct"] == baseline["error_pct"] < 25
    rows = [({"x": n % 2 * 5 + n % 7 / 7}, n % 2) for n in range(200)]
    result = evaluate(rows, variant="gaussian", compare=[tree.HoeffdingTreeClassifier()])
    assert result["models"][1]["error_pct"] < 10


def test_seeds_give_the_mean_and_deviation_of_single_runs(generate):
    errors = [evaluate(generate(), shuffle=True, seed=seed)["error_pct"] for seed in (4, 5, 6)]
    result = evaluate(generate(), shuffle=True, seed=4, seeds=3)
    assert result["by_seed"]["error_pct"] == errors
    assert result["error_pct"] == pytest.approx(np.mean(errors))
    assert result["std"]["error_pct"] == pytest.approx(np.std(errors, ddof=1))
    assert "±" in repr(result)


def test_the_curves_are_a_frame_that_ends_at_the_error(generate):
    result = evaluate(generate(), compare=["multinomial"], shuffle=True, seeds=2)
    curve = result.curve(points=8)
    assert list(curve["messages"]) == [*range(50, 401, 50)] * 4
    last = curve[curve["messages"] == 400].groupby("model")["error_pct"].apply(list).to_dict()
    assert last == {m["model"]: pytest.approx(m["by_seed"]["error_pct"]) for m in result["models"]}
    assert result.curve(library="polars").shape == (1600, 5)


def test_a_pairs_dict_may_hold_its_label():
    labels = ["a", "b", "b", "a", "b"] * 60
    pairs = [({"same": 1, "label": label}, label) for label in labels]
    assert evaluate(pairs, variant="categorical")["error_pct"] >= 35
