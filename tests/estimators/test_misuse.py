"""Habits from other libraries either work, or are refused with their remedy."""

import numpy as np
import pandas as pd
import pytest
from river import feature_extraction
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.pipeline import make_pipeline

import stream_nb
from stream_nb import GaussianNB, InputError, SettingsError, TextClassifier, sklearn

TEXTS = ["win a prize", "lunch at noon"]
LABELS = ["spam", "ham"]


@pytest.mark.parametrize("extractor", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_counts_are_not_read_as_text(extractor):
    pipeline = extractor() | TextClassifier()
    for call in (
        lambda: pipeline.learn_one(TEXTS[0], "spam"),
        lambda: pipeline.predict_one(TEXTS[0]),
        lambda: pipeline.learn_one("text me", "spam"),
    ):
        with pytest.raises(InputError, match="MultinomialNB"):
            call()


def test_a_matrix_of_counts_is_not_read_as_text():
    for X in (pd.DataFrame({"win": [1, 0], "noon": [0, 1]}), np.eye(2)):
        with pytest.raises(InputError, match="raw text"):
            sklearn.TextClassifier().fit(X, LABELS)
    with pytest.raises(InputError, match="raw text"):
        make_pipeline(CountVectorizer(), sklearn.TextClassifier()).fit(TEXTS, LABELS)


def test_a_number_may_be_a_text_or_stand_beside_one():
    model = TextClassifier()
    model.learn_many([{"text": 12345}, {"body": None, "id": 7}, {"body": "hi", "id": 8}], [*"abc"])
    assert model.classes == ["a", "b", "c"]


def test_stop_words_are_not_a_languages_name():
    model = TextClassifier(stop_words=ENGLISH_STOP_WORDS)
    for call in (
        lambda: TextClassifier(stop_words="english"),
        lambda: setattr(model, "stop_words", "english"),
        lambda: sklearn.TextClassifier(stop_words="english").fit(TEXTS, LABELS),
        lambda: stream_nb.evaluate(list(zip(TEXTS, LABELS, strict=True)), stop_words="english"),
    ):
        with pytest.raises(SettingsError, match="ENGLISH_STOP_WORDS"):
            call()


@pytest.mark.parametrize("label", [["a", "b"], {"a"}, {"a": 1}, np.array([0, 1])], ids=str)
def test_several_labels_are_not_one_class(label):
    for model, x in [(TextClassifier(), "hello"), (GaussianNB(), {"x": 1})]:
        with pytest.raises(InputError, match="a label must be"):
            model.learn_one(x, label)
        with pytest.raises(InputError, match="a label must be"):
            model.learn_many([x], [label])
        assert model.classes == []
