"""Several thresholds at once, and what stays true of a single one."""

import numpy as np
import pytest

from stream_nb import TextClassifier
from stream_nb.models.decision import Decider
from stream_nb.settings import DecisionSettings

CLASSES = ["ham", "spam", "phishing"]


def winners(classes, proba, **settings):
    return Decider(DecisionSettings(**settings)).decide(classes, np.array(proba))[0]


def generated(classes):
    """Rows of probabilities, many of which all but rule some classes out."""
    return np.random.default_rng(classes).dirichlet([0.1] * classes, 5000)


@pytest.mark.parametrize(
    ("proba", "expected"),
    [
        ([1e-13, 0.82, 0.18], "spam"),
        ([0, 0.18, 0.82], "phishing"),
        ([0.05, 0.5, 0.45], "spam"),
        ([0.06, 0.5, 0.44], "ham"),
        ([0.15, 0.84, 0.01], "ham"),
    ],
)
def test_labels_with_thresholds_do_not_hold_each_other_back(proba, expected):
    (winner,) = winners(CLASSES, [proba], threshold={"spam": 9, "phishing": 9})
    assert CLASSES[winner] == expected


@pytest.mark.parametrize("classes", [3, 30, 300])
def test_a_label_that_is_all_but_ruled_out_is_never_said(classes):
    proba = generated(classes)
    said = winners(range(classes), proba, threshold={str(c): 9 for c in range(1, classes)})
    assert (said >= 0).all()
    assert (9 * proba[np.arange(len(proba)), said] >= proba.max(axis=1)).all()


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("ratio", [0.01, 1, 9, 1e9])
def test_a_single_threshold_says_its_label_exactly_when_it_is_met(classes, ratio):
    proba = generated(classes)
    is_met = proba[:, 0] >= ratio * (proba.sum(axis=1) - proba[:, 0])
    expected = np.where(is_met, 0, 1 + proba[:, 1:].argmax(axis=1))
    assert (winners(range(classes), proba, threshold={"0": ratio}) == expected).all()


def test_an_explanation_is_of_the_same_verdict():
    model = TextClassifier("multinomial", threshold={"spam": 9, "phishing": 9})
    model.learn_many(["lunch " * 9, "win " * 9, "win " * 8], CLASSES)
    text = "win " * 20
    assert max(model.predict_proba_one(text).values()) < 0.9
    assert model.predict_one(text) == model.explain_one(text).label == "spam"
