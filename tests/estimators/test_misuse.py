"""Habits from other libraries either work, or are refused with their remedy."""

import numpy as np
import pandas as pd
import pytest
from river.feature_extraction import TFIDF, BagOfWords
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.pipeline import make_pipeline

import stream_nb
from stream_nb import GaussianNB, InputError, SettingsError, TextClassifier, sklearn
from stream_nb.sources import generated

TEXTS = ["win a prize", "lunch at noon"]
LABELS = ["spam", "ham"]


@pytest.mark.parametrize("variant", ["adaptive", "multinomial"])
@pytest.mark.parametrize(
    "extractor",
    [BagOfWords, TFIDF, lambda: BagOfWords(ngram_range=(1, 2))],
    ids=["counts", "tf-idf", "pairs"],
)
def test_a_bag_of_words_is_read_as_its_words(variant, extractor):
    pipeline = extractor() | TextClassifier(variant)
    messages = list(generated.messages(600))
    right = 0
    for message in messages:
        is_spam = message["label"] == "spam"
        right += pipeline.predict_one(message["text"]) == is_spam
        pipeline.learn_one(message["text"], is_spam)
    raw = TextClassifier(variant)
    labels = [message["label"] for message in messages]
    proba = raw.predict_then_learn([message["text"] for message in messages], labels)
    assert right >= (np.array(raw.classes)[proba.argmax(axis=1)] == labels).sum() - 20


def test_a_frame_of_counts_is_read_as_its_words():
    counted, raw = TextClassifier("multinomial"), TextClassifier("multinomial")
    counted.learn_many(pd.DataFrame({"win": [2, 0], "noon": [0, 1]}), [1, 0])
    raw.learn_many(["win win", "noon"], [1, 0])
    assert counted.digest() == raw.digest()


def test_a_matrix_has_no_words_to_read():
    with pytest.raises(InputError, match="raw text"):
        sklearn.TextClassifier().fit(np.eye(2), LABELS)
    with pytest.raises(InputError, match="raw text"):
        make_pipeline(CountVectorizer(), sklearn.TextClassifier()).fit(TEXTS, LABELS)


def test_a_number_may_be_a_text_or_stand_beside_one():
    model, raw = TextClassifier(), TextClassifier()
    rows = [{"text": 12}, {"body": 12345}, {"body": None, "id": 7}, {"body": "hi", "id": 8}]
    model.learn_many(rows, [*"abcd"])
    raw.learn_many(["12", "12345", "7", "hi\n8"], [*"abcd"])
    assert model.digest() == raw.digest()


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
