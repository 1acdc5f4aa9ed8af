"""The calls that look inside a model give what river's do."""

import pytest
from river import naive_bayes

import stream_nb
from stream_nb import InputError, TextClassifier

ROWS = [
    {"win": 2, "now": 1},
    {"lunch": 1, "now": 3},
    {"win": 1},
    {"lunch": 2, "win": 1},
    {"now": 1},
]
LABELS = ["spam", "ham", "spam", "ham", "ham"]


def both(name):
    models = getattr(stream_nb, name)(), getattr(naive_bayes, name)()
    for model in models:
        for row, label in zip(ROWS, LABELS, strict=True):
            model.learn_one(row, label)
    return models


@pytest.mark.parametrize(
    "name", ["MultinomialNB", "BernoulliNB", "ComplementNB", "GaussianNB", "CategoricalNB"]
)
@pytest.mark.parametrize("label", ["ham", "spam", "unknown"])
def test_p_class(name, label):
    ours, rivers = both(name)
    assert ours.p_class(label) == pytest.approx(rivers.p_class(label))


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        *(
            (name, [f])
            for name in ("MultinomialNB", "BernoulliNB")
            for f in ("win", "lunch", "new")
        ),
        *(("CategoricalNB", ["now", value]) for value in (1, 3, 9)),
    ],
)
def test_p_feature_given_class(name, feature):
    ours, rivers = both(name)
    for label in ("ham", "spam"):
        expected = rivers.p_feature_given_class(*feature, label)
        assert ours.p_feature_given_class(*feature, label) == pytest.approx(expected)


def test_a_text_classifier_is_asked_about_a_word():
    texts = [" ".join(word for word in row for _ in range(row[word])) for row in ROWS]
    model, adaptive = TextClassifier("multinomial"), TextClassifier()
    model.learn_many(texts, LABELS)
    adaptive.learn_many(texts, LABELS)
    expected = both("MultinomialNB")[1].p_feature_given_class("win", "spam")
    assert model.p_feature_given_class("WIN", "spam") == pytest.approx(expected)
    assert adaptive.p_feature_given_class("win", "spam") > adaptive.p_feature_given_class(
        "win", "ham"
    )
    adaptive.learn_one("congratulations", "ham")
    long, unseen = (adaptive.p_feature_given_class(w, "ham") for w in ("congratulations", "new"))
    assert long == 2 * unseen
    with pytest.raises(InputError, match="one word"):
        model.p_feature_given_class("win now", "spam")
